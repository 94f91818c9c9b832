"""Do a few rows drive the estimates? One Newton step chooses them, and a refit without them judges."""

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    refit_without,
    require_residuals,
    rows_of,
    sample_of,
)
from linstat.diagnostics.evidence.groups import Group
from linstat.diagnostics.finding import Finding
from linstat.diagnostics.questions.influence import judged
from linstat.diagnostics.wording import rows_named, slopes
from linstat.inference.influence import Deletion
from linstat.models.likelihood.fit import LikelihoodFit

TOGETHER = 3
"""Rows that pull the same way hide one another, so the strongest are also deleted together."""


def ask(fit: LikelihoodFit) -> Finding | None:
    if not fit.estimate.known.any():  # cutpoints alone
        return None
    require_residuals(fit, 4)
    strongest = _strongest(fit)
    sizes = {1, TOGETHER if fit.solution.residual_df >= 10 * TOGETHER else 1}
    groups = [
        _group(fit, rows_of(fit).take(np.sort(strongest[:size])))
        for size in sorted(sizes)
        if size <= len(strongest)
    ]
    return judged(fit, groups)


def _strongest(fit: LikelihoodFit) -> Array:
    """The positions of the single observations of greatest Cook's distance."""
    solution = fit.solution

    def top(found: Array) -> Array:
        return found[np.argsort(-found[:, 0], kind="stable")[:TOGETHER]]

    def of(block: Block) -> Array:
        single = scaled(np.ones(len(block)), block.count) == 1
        return top(np.column_stack([Deletion.of(solution, block).moved, block.position])[single])

    found = rows_of(fit).sum(of, lambda left, right: top(np.vstack([left, right])), solution.model.cells)
    return found[:, 1].astype(int)


def _group(fit: LikelihoodFit, rows: Block) -> Group:
    try:
        refit = refit_without(fit, rows.position)
    except LinstatError as error:
        raise Unanswerable(f"the refit without {rows_named(fit, rows)} failed. {error}") from None
    before, after = fit.estimate, refit.estimate
    moves = np.nan_to_num(np.abs(after.coef - before.coef)) * slopes(fit)
    information = _information(fit, rows)
    # Deleting several of the worst rows flatters the rest, so the bar rises with their number.
    outlying = bool(_least_likely(refit, rows, information) < EVIDENCE / fit.nobs / len(rows) ** 2.5)
    unit = after.se if outlying and refit.covariance.is_robust else np.fmax(before.se, after.se)
    shifts = np.nan_to_num(moves / np.maximum(unit, before.se / 1000))
    worst = shifts.argmax()
    # What deleting such rows does by chance: their information, passed through the inverse of the rest's.
    matrix, solution = fit.solution.model.design_matrix(rows), fit.solution
    lever = solution.bread @ before.contrasts[worst]
    widened = max((after.se[worst] / before.se[worst]) ** 2, 1)
    chance = np.sqrt((matrix.times(lever) ** 2 * information).sum() * widened) or np.inf
    changes = moves / np.nan_to_num(np.abs(before.coef)).clip(1e-100)
    ratios = (before.se / after.se)[np.isfinite(before.se / after.se)]
    inflation = float(np.median(ratios)) if len(ratios) else 1.0
    return Group(rows, refit, shifts, changes, outlying, moves[worst] / chance, inflation)


def _information(fit: LikelihoodFit, rows: Block) -> Array:
    """Each row's about each predictor: what it shows, or an average row's if that is more."""
    model, gamma = fit.solution.model, fit.solution.gamma
    own, sample = (
        np.einsum("nkk->nk", model.information(block, model.predictor(block, gamma)[1]))
        for block in (rows, sample_of(fit))
    )
    return scaled(np.maximum(own, sample.mean(axis=0)), rows.weight)


def _least_likely(refit: LikelihoodFit, rows: Block, information: Array) -> float:
    """The smallest two-sided chance of so extreme a response, allowing for the refit's own uncertainty."""
    solution, model = refit.solution, refit.solution.model
    matrix, eta = model.predictor(rows, solution.gamma)
    if (chances := refit.family.chances(refit.family.response(rows), eta)) is None:
        return 1.0
    scores = special.ndtri(np.minimum(chances[1], 1 - chances[0]))
    scores /= np.sqrt(1 + model.variance(matrix, solution.bread)[:, 0, 0] * information[:, 0])
    return float(2 * special.stdtr(solution.residual_df / 2, scores)[model.estimable(rows)].min(initial=1))
