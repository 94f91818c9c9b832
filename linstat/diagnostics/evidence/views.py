"""The points and curves of the diagnostic plots, from the fit's sample. Only a report needs them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled, stack
from linstat.core.folds import uniform
from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    deletions,
    family_of,
    numeric_columns,
    once,
    precision_of,
    sample_of,
)
from linstat.diagnostics.evidence.groups import extreme_rows
from linstat.diagnostics.evidence.smoothing import local_line
from linstat.diagnostics.questions.normality import normal_scores
from linstat.inference.influence import Deletion
from linstat.inference.scores import Forecast
from linstat.likelihood.family import ScalarFamily
from linstat.likelihood.zeros import TwoPartCounts
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit

MOST_QUANTILES = 400
MOST_COUNTS = 40


class Bins(NamedTuple):
    x: Array
    y: Array
    se: Array


@once
def fitted_values(fit: Fit) -> Array:
    return fit.expected(sample_of(fit))


def pearson_residuals(fit: Fit) -> Array:
    """For any fit of a number. Under least squares without weights they are the plain residuals."""
    block, family = sample_of(fit), family_of(fit)
    residuals = family.pearson(block.y, family.predictor_of(fitted_values(fit).clip(*_range(fit))))
    precision = precision_of(fit, block)
    return scaled(residuals, None if precision is None else np.sqrt(precision))


def _range(fit: Fit) -> tuple[float, float]:
    return -np.inf if family_of(fit).link == "identity" else 1e-300, np.inf


def binned(x: Array, y: Array, weight: Array, variance: Array) -> Bins:
    """Weighted means in about √n bins of x that keep ties together. `variance` is that of each y."""
    distinct, count = np.unique(x), int(np.clip(np.sqrt(len(x)), 3, 40))
    edges = distinct if len(distinct) <= count else np.quantile(x, np.arange(1, count) / count)
    _, place = np.unique(np.searchsorted(edges, x), return_inverse=True)
    total = np.bincount(place, weight).clip(1e-300)
    across, up = (np.bincount(place, weight * values) / total for values in (x, y))
    return Bins(across, up, np.sqrt(np.bincount(place, weight**2 * variance)) / total)


def binned_residuals(fit: Fit, code: int) -> Bins:
    """The share of one outcome less its fitted probability, by that probability."""
    block, chance = sample_of(fit), fitted_values(fit)
    seen, chance = (block.y, chance) if chance.ndim == 1 else (1.0 * (block.y == code), chance[:, code])
    weight = scaled(np.ones(len(block)), block.precision)
    return binned(chance, seen - chance, weight, chance * (1 - chance) / weight)


def calibration_curve(forecast: Forecast, code: int) -> Bins:
    """How often a class is seen at each predicted probability: that probability, plus the smoothed error."""
    place, error = forecast.ranking[:, code].round(12), forecast.shares[:, code] - forecast.chances[:, code]
    curve = local_line(place, error, forecast.weight, span=0.75)
    return Bins(curve["x"], curve["x"] + curve["y"], curve["se"])


def quantile_residuals(fit: RegressionFit) -> Array:
    """Dunn and Smyth's residuals, which are normal under any right model. Steps are filled at random."""
    block, family, eta = sample_of(fit), fit.family, deletions(fit).eta
    assert isinstance(family, ScalarFamily)
    own = block.trials if family.discrete else precision_of(fit, block)
    precision, dispersion = 1.0 if own is None else own, fit.solution.dispersion
    chance = family.cdf(block.y, eta, precision, dispersion)
    if family.discrete:
        below = family.cdf(block.y - 1 / precision, eta, precision, dispersion)
        chance = below + (chance - below) * uniform(np.arange(len(block)), 0)
    return special.ndtri(chance.clip(1e-15, 1 - 1e-15))


def normal_quantiles(residuals: Array) -> tuple[Array, Array, Array, Array]:
    """Expected and seen quantiles, and a pointwise 95% envelope. Of many, the tails are all kept."""
    n, tail = len(residuals), np.arange(MOST_QUANTILES // 4)
    spaced = special.ndtr(np.linspace(-3, 3, MOST_QUANTILES // 2)) * n
    ranks = np.arange(n) if n <= MOST_QUANTILES else np.unique([*tail, *spaced.astype(int), *(n - 1 - tail)])
    lower, upper = (special.ndtri(special.betaincinv(ranks + 1, n - ranks, q)) for q in (0.025, 0.975))
    return normal_scores(n)[ranks], np.sort(residuals)[ranks], lower, upper


def partial_residuals(fit: RegressionFit, name: str) -> tuple[Array, Array, Array, Array]:
    """A predictor, its own terms' part of η, the residuals on that scale, and their weights."""
    block, design, eta, beta = sample_of(fit), fit.design, deletions(fit).eta, fit.solution.beta
    x, part = numeric_columns(fit, block)[name], np.zeros(len(block))
    for term, factors in zip(design.terms, design.layout.terms, strict=True):
        if term.variables == (name,):
            part += Layout(False, (factors,)).matrix(block.columns, len(block)) @ beta[term.span]
    if name not in design.variables and name in design.names:  # a column of a matrix
        part = x * beta[design.names.index(name)]
    information = fit.family.information(eta).clip(1e-12)
    residuals = fit.family.expand(block.y, eta).score / information
    return x, part - part.mean(), residuals, scaled(information, block.precision)


@once
def with_extremes(fit: RegressionFit) -> tuple[Block, Deletion]:
    """The sample, and the most extreme of all the rows that it lacks."""
    block = sample_of(fit)
    if len(block) >= fit.nobs:
        return block, deletions(fit)
    extreme = extreme_rows(fit)
    extreme = replace(extreme[~np.isin(extreme.position, block.position)], count=None)
    block = stack([block, extreme])
    return block, Deletion.of(fit.solution, block)


def added_variable(fit: RegressionFit, column: int) -> tuple[Array, Array]:
    """A column and the response, each less what the other columns explain, at the rows of `with_extremes`."""
    (block, deletion), solution = with_extremes(fit), fit.solution
    toward = solution.bread @ solution.model.to_design[column]
    x = deletion.matrix.times(toward) / (solution.model.to_design[column] @ toward)
    return x, block.y - deletion.eta + solution.beta[column] * x


def count_frequencies(fit: ParametricFit) -> tuple[Array, Array, Array]:
    """The first count of each bar of a rootogram, and how many observations are seen and expected in it."""
    block = sample_of(fit)
    eta = fit.solution.model.predictor(block, fit.solution.gamma)[1]
    family = fit.family
    assert isinstance(family, ScalarFamily | TwoPartCounts)
    top = max(np.quantile(block.y, 0.99, method="higher"), 3)
    step = np.ceil((top + 1) / MOST_COUNTS)
    starts = np.arange(0, top + 1, step)
    edges = np.append(starts, starts[-1] + step) - 1
    expected = np.diff([family.cdf(np.full(len(eta), edge), eta, 1.0, 1.0).sum() for edge in edges])
    return starts, np.histogram(block.y, edges + 0.5)[0], expected.clip(0)
