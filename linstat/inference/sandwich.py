"""Robust covariances: the spread of the scores themselves, by row, by cluster or along time."""

from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import DataError
from linstat.core.folds import uniform
from linstat.core.limits import GROUP_CELLS
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.covariance import Covariance, classical
from linstat.inference.influence import deleted_scores
from linstat.solvers.solution import GlmSolution

Totals = list[tuple[Array, Array]]
"""Pieces of (sorted group keys, the summed scores of each)."""


def covariance_of(solution: GlmSolution, rows: Rows, kind: str, lags: int | None = None) -> Covariance:
    """The covariance of this kind: one of `KINDS`, "cluster" or "survey"."""
    plain = classical(solution)
    if kind == "classical" or solution.is_exact:
        return plain
    n, p = solution.nobs, len(solution.gamma)
    if n <= p:
        raise DataError(
            f"A robust covariance needs more rows than coefficients, and there are {n} for {p}. "
            'Use fewer terms, or cov="classical".'
        )
    if kind == "cluster":
        totals = _group_scores(solution, rows, "cluster")
        groups = len(totals)
        if groups < 2:
            raise DataError("cluster has one value in the rows used; clustered errors need at least two.")
        meat = totals.T @ totals * (groups / (groups - 1) * (n - 1) / (n - p))
        robust = Covariance(kind, groups - 1, groups=groups)
    elif kind == "HAC":
        totals = _group_scores(solution, rows, "time")
        lags = int(4 * (len(totals) / 100) ** (2 / 9)) if lags is None else lags
        if not 0 <= lags < len(totals) - 1:
            raise DataError(f"lags is {lags}, but {len(totals)} distinct times allow 0 to {len(totals) - 2}.")
        meat = _bartlett(totals, lags)
        robust = Covariance(kind, plain.df, groups=len(totals), lags=lags)
    elif kind == "survey":
        meat = _row_scores(solution, rows, kind) * (n / (n - 1))
        robust = Covariance(kind, n - p)
    else:
        meat = _row_scores(solution, rows, kind) * (n / (n - p) if kind == "HC1" else 1)
        robust = Covariance(kind, plain.df)
    meat = solution.root.T @ meat @ solution.root
    spread = np.linalg.eigvalsh(meat)
    suspect = solution.model.firth or spread[0] < 1e-8 * solution.dispersion
    return replace(robust, meat=meat, blind=_blind(solution, rows, kind) if suspect else None)


def _row_scores(solution: GlmSolution, rows: Rows, kind: str) -> Array:
    model, gamma = solution.model, solution.gamma
    power, bread = {"HC2": 0.5, "HC3": 1.0}.get(kind), solution.bread

    def of(block: Block) -> Array:
        matrix, eta = model.predictor(block, gamma)
        score = scaled(model.family.expand(block.y, eta).score, block.precision)
        if power:
            weight = scaled(model.family.information(eta), block.precision)
            score = deleted_scores(score, weight, model.variance(matrix, bread), power)
        squares = score**2 if score.ndim == 1 else score[:, :, None] * score[:, None, :]
        return matrix.gram(scaled(squares, block.count))

    return rows.sum(of, cells=model.cells)


def _group_scores(solution: GlmSolution, rows: Rows, role: str) -> Array:
    """The summed score of each cluster or time, in order."""
    model, gamma = solution.model, solution.gamma
    most = np.inf if rows.parts.in_memory else GROUP_CELLS // len(gamma)

    def of(block: Block) -> Totals:
        matrix, eta = model.predictor(block, gamma)
        scores = scaled(model.family.expand(block.y, eta).score, block.mass).reshape(len(block), -1)
        keys, group = np.unique(getattr(block, role), return_inverse=True)
        return [(keys, np.hstack([matrix.totals(_grouping(group, score)) for score in scores.T]))]

    def join(left: Totals, right: Totals) -> Totals:
        pieces = left + right  # merging only when the tail outgrows the head keeps the work linear
        if len(pieces[0][0]) > most:
            raise DataError(
                f"Out of memory, {role} may have up to {most:,} different values with these coefficients. "
                "Use coarser ones, or raise memory until the table fits."
            )
        return [_merge(pieces)] if sum(len(keys) for keys, _ in pieces) > 4 * len(pieces[0][0]) else pieces

    return _merge(rows.sum(of, join, cells=model.cells))[1]


def _grouping(group: Array, weights: Array) -> object:
    from scipy.sparse import csc_array

    return csc_array((weights, group, np.arange(len(group) + 1)))


def _merge(pieces: Totals) -> tuple[Array, Array]:
    keys, group = np.unique(np.concatenate([keys for keys, _ in pieces]), return_inverse=True)
    return keys, _grouping(group, np.ones(len(group))) @ np.concatenate([sums for _, sums in pieces])


def _bartlett(totals: Array, lags: int) -> Array:
    """Bartlett's weights make the meat the sum of squares of all moving sums of lags + 1 scores."""
    running = np.cumsum(np.pad(totals, ((lags + 1, lags), (0, 0))), axis=0)
    windows = running[lags + 1 :] - running[: -lags - 1]
    return windows.T @ windows / (lags + 1)


def _blind(solution: GlmSolution, rows: Rows, kind: str) -> Array | None:
    """The directions that are fitted within single groups.

    Give each group a random number u. Multiplying a fitted direction by u leaves it inside the model
    exactly when the model can fit each group's part of it alone, so those directions are the null space
    of what remains of uZ after regressing it on Z.
    """
    model, gamma, root = solution.model, solution.gamma, solution.root

    def of(block: Block) -> tuple[Array, Array]:
        matrix, eta = model.predictor(block, gamma)
        weight = scaled(model.family.information(eta), block.mass)
        keys = np.asarray({"cluster": block.cluster, "HAC": block.time}.get(kind, block.position))
        u = uniform(keys.astype(float).view(np.uint64), seed=0)
        return matrix.gram(scaled(weight, u)), matrix.gram(scaled(weight, u**2))

    first, second = (root.T @ gram @ root for gram in rows.sum(of, cells=model.cells))
    remains, directions = np.linalg.eigh(second - first @ first)
    return directions[:, remains < 1e-10] if remains[0] < 1e-10 else None
