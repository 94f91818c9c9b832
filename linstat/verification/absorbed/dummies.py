"""statsmodels' fit of the same model with a column for every effect, on all rows or on whole groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.slices import only
from linstat.core.types import Array
from linstat.models.absorbed.fit import AbsorbedFit
from linstat.solvers.absorbed.levels import LevelCodes, uninformative
from linstat.solvers.absorbed.within import SeparatedRows
from linstat.verification.audit.clusters import df_check
from linstat.verification.check import Check, compared, not_comparable
from linstat.verification.crosscheck.peer_regression import NoReference, Peer, peer_fit, quietly
from linstat.verification.crosscheck.regression import QUANTITIES, peer_covariance, unmatched
from linstat.verification.crosscheck.sample import on_sample

MOST_DUMMIES, MOST_ROWS = 400, 6_000
TOLERANCE = 1e-7
"""The effects are found by iteration."""


def against_dummies(fit: AbsorbedFit) -> list[Check]:
    with quietly():
        try:
            small = _within_reach(fit)
            return on_sample(list(_checks(small)), small, fit, ", of whole groups")
        except NoReference as failure:
            return unmatched(str(failure))


def _within_reach(fit: AbsorbedFit) -> AbsorbedFit:
    """The fit, or its refit to some levels of each factor, the largest last."""
    rows, rng = fit.rows, np.random.default_rng(0)
    if rows.size <= MOST_ROWS and fit.solution.rank <= MOST_DUMMIES:
        return fit
    levels, keep = LevelCodes.of(rows), np.ones(rows.size, dtype=bool)
    positive = rows.collect(lambda block: block.y > 0) if not fit.family.is_least_squares else None

    def prune() -> None:
        zero, alone = uninformative(levels.of_rows(keep), None, None if positive is None else positive[keep])
        keep[keep] = ~(zero | alone)

    *others, largest = np.argsort(levels.counts, kind="stable")
    for factor in (*others, largest):
        sizes = np.bincount(levels.codes[factor][keep], minlength=levels.counts[factor])
        chosen = rng.permutation(np.flatnonzero(sizes))
        if factor == largest:
            chosen = chosen[: max(np.searchsorted(sizes[chosen].cumsum(), MOST_ROWS), 2)]
        most = MOST_DUMMIES * 3 // 4 if factor == largest else MOST_DUMMIES // 4 // len(others)
        keep &= np.isin(levels.codes[factor], chosen[:most])
        prune()
    keep[keep] = rng.random(keep.sum()) * keep.sum() < 1.5 * MOST_ROWS  # a few groups may be vast
    prune()
    if keep.sum() < 4 * len(fit.design.names) or len(fit.design.names) > MOST_DUMMIES:
        raise NoReference(
            "There are too many effects to write out, and no small set of whole groups to refit."
        )
    while keep.any():
        try:
            return fit.refit(Rows.of(only(rows, keep).whole()))
        except SeparatedRows as found:  # a sample's groups are more thinly linked than the table's
            keep[keep] = ~found.rows
            prune()
        except LinstatError as failure:
            raise NoReference(f"A sample of whole groups has no fit to compare: {failure}") from None
    raise NoReference("The effects fit a sample of whole groups exactly.")


def _spanning(block: Block, keys: list[str]) -> Array:
    """Orthonormal columns that span pandas' dummies, with as many as the dummies' rank."""
    dummies = np.hstack([pd.get_dummies(block.groups[key]).to_numpy(float) for key in keys])
    sizes, axes = np.linalg.eigh(dummies.T @ dummies)
    return np.asarray(dummies @ (axes[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])))


def _cr2(block: Block, columns: Array, peer: Peer) -> tuple[Array, list[tuple[Array, Array]], Array]:
    """Bell and McCaffrey's sandwich from each cluster's rows of the hat matrix, with what its df need."""
    root, totals, clusters = np.linalg.cholesky(peer.bread), [], []
    whitened, leverage = columns @ root, scaled(np.asarray(peer.leverage), block.count)
    whitened *= np.sqrt(leverage / (whitened**2).sum(axis=1))[:, None]  # by the root of each row's weight
    scores = scaled(peer.scores @ root, block.count)
    for own in pd.Series(block.position).groupby(block.cluster).indices.values():
        _, pull, axes = np.linalg.svd(whitened[own], full_matrices=False)
        left = np.where(1 - pull**2 > 1e-9, 1 - pull**2, np.inf)  # its own dummies leave no residual
        totals.append(root @ (axes.T @ (axes @ scores[own].sum(axis=0) / np.sqrt(left))))
        clusters.append((pull**2, axes))
    return np.transpose(totals) @ totals, clusters, root


def _checks(fit: AbsorbedFit) -> Iterator[Check]:
    block, solution, known = fit.rows.whole(), fit.solution, fit.estimate.known
    if not known.any() or solution.is_exact:
        raise NoReference("These rows are fitted exactly, or leave no slope to compare.")
    keys = [factor.label for factor in fit.design.absorbed]
    effects, design = _spanning(block, keys), block.matrix()
    design -= np.median(design, axis=0)
    columns, triangle = np.linalg.qr(np.hstack([effects, design[:, known]]))
    to_design = linalg.solve_triangular(triangle, np.eye(len(triangle)))[effects.shape[1] :]
    offset = np.zeros(len(block)) if block.offset is None else block.offset
    eta = solution.model.predictor(block, solution.gamma)[1]
    peer = peer_fit(fit.family, replace(block, offset=offset), columns, eta[:, None])

    coef, shown = fit.coef[known], fit.estimate.determined[known]
    plain = np.sqrt(peer.dispersion * (to_design @ peer.bread * to_design).sum(axis=1))
    reason = f"statsmodels' {peer.how}, with columns that span a dummy for each effect."
    scale = (coef.abs() + plain)[shown]
    yield compared("Estimates", coef[shown], (to_design @ peer.params)[shown], TOLERANCE, reason, scale=scale)

    def errors(matrix: Array, reason: str, against: str = "statsmodels") -> Check:
        ours, se = fit.se[known], np.sqrt((to_design @ matrix * to_design).sum(axis=1))
        theirs = np.where(ours.isna(), np.nan, se)
        return compared("Standard errors", ours, theirs, TOLERANCE, reason, against=against)

    try:
        yield errors(*peer_covariance(fit, block, peer))
    except NoReference as failure:
        yield not_comparable(QUANTITIES[1], str(failure))
    if fit.covariance.kind == "CR2":
        matrix, clusters, root = _cr2(block, columns, peer)
        yield errors(
            matrix, "CR2, from the residuals and the hat matrix of the fit with dummies.", "the design"
        )
        yield replace(df_check(fit.estimate, clusters, (to_design @ root).T), against="the design")
    if fit.has_likelihood:
        yield compared(
            "Log-likelihood",
            fit.loglik,
            peer.loglik,
            TOLERANCE,
            peer.loglik_how,
            scale=abs(peer.loglik) + fit.nobs,
        )
    theirs = columns @ peer.params + offset
    reason = "In every row, with the effects. Differences are relative to the largest."
    yield compared("Fitted linear predictor", eta, theirs, TOLERANCE, reason, scale=np.abs(theirs).max())
    counts = {"free effects": (solution.model.absorbed, effects.shape[1])}
    if fit.covariance.clusters and fit.covariance.kind != "CR2":
        groups = pd.DataFrame(block.groups)
        nested = [
            key
            for key in keys
            if any(groups.groupby(key)[name].nunique().max() == 1 for name in fit.covariance.clusters)
        ]
        if not any(
            len(term.variables) == 1 and term.label in fit.design.references for term in fit.design.terms
        ):
            counts["nested effects"] = (
                fit.covariance.nested,
                _spanning(block, nested).shape[1] - 1 if nested else 0,
            )
    reason = "The rank of pandas' dummies and, with clusters, of those that are nested in them."
    ours, ranks = zip(*counts.values(), strict=True)
    yield compared(
        "Degrees of freedom", ours, ranks, 0.0, reason, against="the design", scale=1, labels=list(counts)
    )
    if not known.all():
        lost = design[:, ~known]
        left = np.linalg.norm(lost - columns @ (columns.T @ lost), axis=0)
        reason = "What is left of each column without an estimate, after the dummies and the other columns."
        labels, sizes = fit.coef.index[~known], np.linalg.norm(lost, axis=0) + 1e-300
        yield compared(
            "Aliased columns", 0, left, 1e-4, reason, against="the design", scale=sizes, labels=labels
        )
