"""Robust covariances: the spread of the scores themselves, by row, by cluster or along time."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.compact import beside, outer_products
from linstat.core.errors import DataError
from linstat.core.folds import uniform
from linstat.core.groups import GroupSums, RowGroups, sum_by_group
from linstat.core.layout import Levels
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.clusters.bell_mccaffrey import bias_reduced
from linstat.inference.clusters.nested_effects import nested_parameters
from linstat.inference.clusters.sums import (
    both_clusters,
    cluster_sums,
    first_cluster,
    second_cluster,
    split_pairs,
)
from linstat.inference.covariances.covariance import Covariance, classical
from linstat.inference.influence import deleted_scores, exactly_leveraged
from linstat.solvers.absorbed.levels import by_rows, sum_by_level
from linstat.solvers.linear import exceeds, flat_directions, whitening
from linstat.solvers.model import GlmModel
from linstat.solvers.solution import Solution


def covariance_of(solution: Solution, rows: Rows, kind: str, lags: int | None = None) -> Covariance:
    """The covariance of this kind: one of `KINDS`, "cluster", "two-way" or "survey"."""
    plain = classical(solution)
    if kind == "classical" or solution.is_exact:
        return plain
    n, p = solution.nobs, solution.rank
    if n <= p:
        raise DataError(
            f"A robust covariance needs more rows than coefficients, and there are {n} for {p}. "
            'Use fewer terms, or cov="classical".'
        )
    names = rows.glimpse(1).clustered_by
    if names and kind in ("cluster", "two-way", "CR2", "survey"):
        return _clustered(solution, rows, kind, names)
    if kind == "HAC":
        totals = group_scores(solution, rows, lambda block: block.time).sums
        totals = totals if isinstance(totals, np.ndarray) else totals.toarray()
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
    key = attrgetter("time" if kind == "HAC" else "position")
    return replace(robust, meat=meat, blind=_blind(solution, rows, meat, key))


def _clustered(solution: Solution, rows: Rows, kind: str, names: tuple[str, ...]) -> Covariance:
    keys = [first_cluster, second_cluster][: len(names)]
    if kind == "two-way":
        pairs, cells = group_scores(solution, rows, both_clusters)
        totals = [RowGroups.of(codes).sum(cells) for codes in split_pairs(pairs)]
    elif absorbed := [factor for factor in rows.layout.absorbed if factor.key == names[0]]:
        totals = [_level_scores(solution, rows, absorbed[0])]
    else:
        totals = [group_scores(solution, rows, first_cluster).sums]
    clusters = {name: each.shape[0] for name, each in zip(names, totals, strict=True)}
    if (count := min(clusters.values())) < 2:
        raise DataError("cluster has one value in the rows used; clustered errors need at least two.")
    meats = [solution.root.T @ outer_products(each) @ solution.root for each in totals]
    if rows.layout.absorbed:
        from linstat.inference.clusters.confined import confined_directions

        blinds = [confined_directions(solution, rows, key) for key in keys]
    else:
        blinds = [_blind(solution, rows, meat, key) for meat, key in zip(meats, keys, strict=True)]
    found = Covariance(kind, count - 1, blind=_spanning(blinds), groups=count, clusters=clusters)
    if kind == "CR2":
        meat, small_sample = bias_reduced(cluster_sums(solution, rows, first_cluster, count), len(meats[0]))
        return replace(found, meat=meat, small_sample=small_sample)
    n, p, nested = solution.nobs, solution.rank, nested_parameters(solution.model, rows, keys)
    meat = sum(meats[1:], meats[0])
    if kind == "survey":  # svyglm's, which takes a degree of freedom from the clusters for each coefficient
        return replace(found, meat=meat * (count / (count - 1)), df=max(count - p + nested, 1), nested=nested)
    if kind == "two-way":  # a pair's products are in both sums
        meat = meat - solution.root.T @ outer_products(cells) @ solution.root
    return replace(found, meat=meat * (count / (count - 1) * (n - 1) / (n - p + nested)), nested=nested)


def _spanning(each: list[Array | None]) -> Array | None:
    """Orthonormal columns that span all of these."""
    given = [directions for directions in each if directions is not None]
    if len(given) < 2:
        return given[0] if given else None
    fewer, more = sorted(given, key=lambda directions: directions.shape[1])
    axes, sizes, _ = np.linalg.svd(fewer - more @ (more.T @ fewer), full_matrices=False)
    return beside(more, axes[:, sizes > 1e-6])


def _row_scores(solution: Solution, rows: Rows, kind: str) -> Array:
    power, bread = {"HC2": 0.5, "HC3": 1.0}.get(kind), solution.bread
    if power and rows.layout.absorbed:
        solution = exactly_leveraged(solution, rows, f'cov="{kind}"', 'Use cov="HC1", or cluster.')
    model, gamma = solution.model, solution.gamma

    def of(block: Block) -> Array:
        matrix, eta = model.predictor(block, gamma)
        score = scaled(model.expand(block, eta).score, block.precision)
        if power:
            weight = scaled(model.information(block, eta), block.precision)
            variance = model.variance(matrix, bread) + model.absorbed_variance(block)
            score = deleted_scores(score, weight, variance, power)
        squares = score**2 if score.ndim == 1 else score[:, :, None] * score[:, None, :]
        return matrix.gram(scaled(squares, block.count))

    return rows.sum(of, cells=model.cells)


def group_scores(solution: Solution, rows: Rows, key: Callable[[Block], Any]) -> GroupSums:
    """The summed score of each group, in the order of the keys. A large factor makes them sparse."""
    model, gamma = solution.model, solution.gamma

    def total(block: Block, grouping: RowGroups) -> Array:
        matrix, eta = model.predictor(block, gamma)
        scores = scaled(model.expand(block, eta).score, block.mass).reshape(len(block), -1).T
        if len(scores) == 1:
            return model.each(matrix)[0].thrifty_totals(grouping.weighing(scores[0]))
        each = zip(model.each(matrix), scores, strict=True)
        return np.hstack([own.totals(grouping.weighing(score)) for own, score in each])

    return sum_by_group(rows, key, total, cells=model.cells)


def _level_scores(solution: Solution, rows: Rows, factor: Levels) -> Array:
    """The same for the levels of an absorbed factor, which may be too many to sort block by block."""
    model, gamma = solution.model, solution.gamma

    def of(block: Block) -> tuple[Array, None]:
        matrix, eta = model.predictor(block, gamma)
        score = scaled(model.expand(block, eta).score, block.mass)
        return by_rows(matrix.array(), score, last=1.0), None  # the last counts the rows

    (sums,), _ = sum_by_level(rows, of, len(gamma) + 1, (factor,))
    return sums[sums[:, -1] > 0, :-1]


def _bartlett(totals: Array, lags: int) -> Array:
    """Bartlett's weights make the meat the sum of squares of all moving sums of lags + 1 scores."""
    running = np.cumsum(np.pad(totals, ((lags + 1, lags), (0, 0))), axis=0)
    windows = running[lags + 1 :] - running[: -lags - 1]
    return windows.T @ windows / (lags + 1)


def _blind(solution: Solution, rows: Rows, meat: Array, key: Callable[[Block], Any]) -> Array | None:
    """The directions that are fitted within single groups.

    Give each group a random number u. Multiplying a fitted direction by u leaves it inside the model
    exactly when the model can fit each group's part of it alone, so those directions are the null space
    of what remains of uZ after regressing it on Z. Two draws are made, since among thousands of levels some
    have two groups whose numbers all but tie.
    """
    model, gamma, root = solution.model, solution.gamma, solution.root
    if not (model.firth or solution.corner) and exceeds(meat, 1e-8 * solution.dispersion):
        return None

    def of(block: Block) -> tuple[Array, ...]:
        matrix, eta = model.predictor(block, gamma)
        weight = scaled(model.information(block, eta), block.mass)
        if not isinstance(model, GlmModel):  # a row's observed information may be indefinite
            weight = np.abs(weight) * np.eye(model.family.predictors)
        u, v = (uniform(np.asarray(key(block)).astype(float).view(np.uint64), seed) for seed in (0, 1))
        return tuple(matrix.gram(scaled(weight, each)) for each in (None, u**2 + v**2, u, v))

    plain, squares, *crossed = rows.sum(of, cells=model.cells)
    remains, regressors = root.T @ squares @ root, whitening(plain)
    assert regressors is not None
    for fitted in (regressors.T @ each @ root for each in crossed):
        remains = remains - fitted.T @ fitted
    found = flat_directions(remains / 2, 1e-10)
    return found if found.size else None
