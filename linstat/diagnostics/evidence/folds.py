"""Predictions of a fit's sample from ten folds."""

from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError
from linstat.core.folds import with_folds
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import Unanswerable, deletions, has_outcomes, sample_of
from linstat.diagnostics.evidence.left_out import HeldOut
from linstat.inference.covariances.covariance import classical
from linstat.inference.scores import sort_key
from linstat.models.abilities import has_estimate, has_glm_residuals
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import root_of, whitening

FOLDS = 10
MOST_REFITTED = 1_000
MANY = 2_000
"""Observations from which one Newton step stands for a fold's refit, given ten for each coefficient."""


def by_folds(fit: Fit) -> HeldOut:
    """Each row's prediction from the fit that lacks its fold."""
    one_step = has_glm_residuals(fit) and _one_step_serves(fit)
    if has_estimate(fit) and not one_step:
        require_refits(fit)
    classes = len(fit.design.response.levels or ()) or 1
    block = with_folds(Rows.of(sample_of(fit)), FOLDS, 0, classes).whole()
    inside, folds = fit.expected(block), np.unique(np.asarray(block.fold))
    outside, ranking = np.full_like(inside, np.nan), np.full_like(inside, np.nan)
    announce("Cross-validating")
    for fold in folds if len(folds) > 1 else ():
        held = np.flatnonzero(block.fold == fold)
        if one_step and has_glm_residuals(fit):
            expected = _stepped(fit, block, held)
        else:
            expected = predictions_from(fit, Rows.of(block[block.fold != fold]), block)
        outside[held] = expected[held]
        if has_outcomes(fit):
            ranking[held] = aligned(expected, inside, held)
    method = f"{len(folds)}-fold cross-validation"
    if one_step:
        method = f"approximate {method}"
    if block.cluster is not None:
        method += ", with clusters kept whole"
    return HeldOut(block, inside, outside, method, ranking)


def aligned(chance: Array, inside: Array, held: Array) -> Array:
    """What the `held` rows get when the whole fit's probabilities are dealt out in a fold's fit's order.

    Holding out an event lowers the probability of all rows like it. So where the folds' own probabilities
    are pooled, events sink among rows that are otherwise tied, which drags down the ROC curve and bends the
    calibration curve. A row's rank among all rows under one fit has no such fault.

    >>> aligned(np.array([0.28, 0.61, 0.28, 0.55]), np.array([0.3, 0.5, 0.3, 0.6]), np.arange(4)).tolist()
    [0.3, 0.6, 0.3, 0.5]
    """
    if chance.ndim == 2:
        return np.column_stack([aligned(*pair, held) for pair in zip(chance.T, inside.T, strict=True)])
    known, result = np.isfinite(chance), np.full(len(held), np.nan)
    if known.any():
        keys = sort_key(chance)
        ties, sizes = np.unique(keys[known], return_counts=True)
        means = np.add.reduceat(np.sort(inside[known]), np.cumsum(sizes) - sizes) / sizes
        result[known[held]] = means[np.searchsorted(ties, keys[held[known[held]]])]
    return result


def _one_step_serves(fit: RegressionFit) -> bool:
    size = len(fit.solution.gamma)
    if fit.design.roles.cluster or fit.nobs < MANY:
        return False
    return fit.nobs >= 10 * size or size > MOST_REFITTED


def require_refits(fit: ParametricFit) -> None:
    if (cluster := fit.design.roles.cluster) in fit.design.references:
        raise Unanswerable(f"each cluster of {cluster} has a coefficient, so a new one cannot be predicted")
    if len(fit.solution.gamma) > MOST_REFITTED:
        raise Unanswerable(f"it takes many refits, which are limited to {MOST_REFITTED:,} coefficients")


def _stepped(fit: RegressionFit, block: Block, held: Array) -> Array:
    """Predictions of all rows, one Newton step toward the fit without the held ones."""
    solution, family, gone = fit.solution, fit.family, block[held]
    panel, eta = solution.model.predictor(gone, solution.gamma)
    # A trace of the rows stays, in case they alone determine a coefficient.
    lost = panel.gram(scaled(family.information(eta), gone.mass)) * (1 - 1e-6)
    root = root_of(solution.information - lost)
    score = panel.back(scaled(family.expand(gone.y, eta).score, gone.mass)).ravel("F")
    expected = _at(fit, solution.gamma - root @ (score @ root)).expected(block)
    expected[np.isnan(deletions(fit).moved)] = np.nan
    return expected


def predictions_from(fit: Fit, train: Rows, block: Block) -> Array:
    """Predictions of a block by the model fitted to other rows; NaN for any that these cannot predict."""
    if has_glm_residuals(fit) and (gamma := _nearby_maximum(fit, train)) is not None:
        return _at(fit, gamma).expected(block)
    if has_estimate(fit):
        fit = replace(fit, covariance=classical(fit.solution))
    try:
        refit = fit.refit(train)
    except LinstatError:
        return np.full_like(fit.expected(block), np.nan)
    expected = refit.expected(block)
    if has_estimate(refit):
        expected[~refit.solution.model.estimable(block)] = np.nan
    return expected


def _at(fit: RegressionFit, gamma: Array) -> RegressionFit:
    return replace(fit, solution=replace(fit.solution, gamma=gamma))


def _nearby_maximum(fit: RegressionFit, train: Rows) -> Array | None:
    """A few plain Newton steps from the fit spare most folds the full solver. None if they won't do."""
    model, gamma = fit.solution.model, fit.solution.gamma
    if model.firth or model.family.nuisance > model.family.has_dispersion:
        return None
    for _ in range(6):
        loss, score, curvature = model.evaluate(train, gamma, "expected")
        root = None if curvature is None or loss == np.inf else whitening(curvature)
        if root is None or (root.diagonal() > 1e3 * fit.solution.root.diagonal()).any():
            return None
        gamma = gamma + root @ (whitened := score @ root)
        if model.family.is_least_squares or whitened @ whitened < 1e-4 * fit.solution.dispersion:
            return gamma
    return None
