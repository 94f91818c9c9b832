"""Intervals for the mean response at some rows, and for a new observation there."""

from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import critical_value
from linstat.inference.estimate import Estimate
from linstat.inference.marginal.averages import index_by_class
from linstat.likelihood.family import Family, ScalarFamily
from linstat.likelihood.links import LINKS
from linstat.likelihood.row import RowLikelihood
from linstat.solvers.linear import lengths

COLUMNS = ["estimate", "se", "lower", "upper"]


def on_response_scale(table: pd.DataFrame, family: Family) -> pd.DataFrame:
    """Carry estimates of η through the inverse link: the interval's ends exactly, the error by its slope."""
    eta, se, lower, upper = (table[name].to_numpy() for name in COLUMNS)
    with np.errstate(over="ignore", divide="ignore"):
        if family.link == "inverse":  # it reverses the order, and the mean is unbounded as η nears zero
            lower, upper = upper, np.maximum(lower, 0)
        ends = {"lower": family.mean(lower), "upper": family.mean(upper)}
        table = table.assign(estimate=family.mean(eta), se=se * np.abs(family.slope(eta)), **ends)
    if family.has_edge:
        table = table.assign(**{name: end.clip(0, 1) for name, end in ends.items()})
        table.loc[is_no_probability(table["estimate"].to_numpy()), COLUMNS] = np.nan
    return table


def is_no_probability(mean: Array) -> Array:
    """Where a binomial's log or identity link has left its range, so that the model says nothing."""
    return (mean < 0) | (mean > 1)


def intervals(estimate: Estimate, block: Block, kind: str, level: float) -> pd.DataFrame:
    """A row for each of the block's. For classes, the columns are by class and then by quantity."""
    require_kind(estimate, block, kind)
    if isinstance(estimate.solution.model.family, ScalarFamily):
        return intervals_about(estimate, block, *_predictors(estimate, block), kind, level)
    if kind == "prediction":
        raise DataError('This model has no prediction interval. Use kind="confidence" for its mean.')
    return _delta_intervals(estimate, block, level)


def require_kind(estimate: Estimate, block: Block, kind: str) -> None:
    """Refuse a kind of interval that these rows cannot have."""
    require_choice("kind", kind, ("confidence", "prediction"))
    family = estimate.solution.model.family
    if kind == "prediction" and family.is_quasi:
        raise DataError('A quasi-likelihood has no distribution to predict from. Use kind="confidence".')
    is_outcome = family.name in ("binomial", "multinomial") and block.trials is None
    if kind == "prediction" and is_outcome:
        raise DataError(
            'A single outcome has no prediction interval. Use kind="confidence" for its probability'
            + (", or give the new rows their trials." if estimate.design.roles.trials else ".")
        )


def intervals_about(
    estimate: Estimate, block: Block, eta: Array, se: Array, kind: str, level: float
) -> pd.DataFrame:
    """The intervals of a family with one predictor, from each row's η and its standard error."""
    family, cutoff = estimate.solution.model.family, critical_value(level, estimate.covariance.df)
    assert isinstance(family, ScalarFamily)
    if estimate.covariance.small_sample is not None:
        cutoff = critical_value(level, estimate.df(estimate.solution.model.design_matrix(block).array()))
    table = pd.DataFrame({"estimate": eta, "se": se, "lower": eta - cutoff * se, "upper": eta + cutoff * se})
    table = on_response_scale(table, family)
    if kind == "confidence":
        return table
    if estimate.has_sampling_weights:  # they say nothing of a new row's spread
        block = replace(block, weight=None)
    elif (weights := estimate.design.roles.weights) and block.weight is None:
        raise DataError(
            f"A new row's spread depends on its weight, so the data needs the column {weights!r}."
        )
    precision = np.ones(len(block)) if block.precision is None else block.precision
    noise = estimate.solution.dispersion * family.variance(table["estimate"].to_numpy()) / precision
    table["se"] = np.sqrt(table["se"] ** 2 + noise)
    if family.name == "gaussian":
        return table.assign(
            lower=table["estimate"] - cutoff * table["se"], upper=table["estimate"] + cutoff * table["se"]
        )
    lower, upper = (
        _predictive_quantile(family, eta, se, precision, estimate.solution.dispersion, chance)
        for chance in ((1 - level) / 2, (1 + level) / 2)
    )
    return table.assign(lower=lower, upper=upper)


def _predictors(estimate: Estimate, block: Block) -> tuple[Array, Array]:
    """Each row's η and its standard error."""
    model, gamma, dispersion = estimate.solution.model, estimate.solution.gamma, estimate.solution.dispersion
    covariance, blind = estimate.matrix, estimate.covariance.blind
    unseen = None if blind is None else estimate.solution.root @ blind

    def of(rows: Block) -> Array:
        matrix, eta = model.predictor(rows, gamma)
        variance = matrix.quadratic(covariance) + model.absorbed_variance(rows) * dispersion
        if unseen is not None:
            size = matrix.quadratic(estimate.solution.bread)
            variance[lengths(matrix.array(), unseen) ** 2 > 1e-12 * size] = np.nan
        return np.column_stack([eta, _root(estimate, variance)])

    return tuple(Rows.of(block).collect(of).T) if len(block) else (np.zeros(0), np.zeros(0))


def _root(estimate: Estimate, variance: Array) -> Array:
    """A negative variance is rounding, unless it is a two-way one."""
    return np.sqrt(np.where(variance < 0, np.nan if estimate.covariance.kind == "two-way" else 0, variance))


def _delta_intervals(estimate: Estimate, block: Block, level: float) -> pd.DataFrame:
    """The mean by the delta method."""
    model = estimate.solution.model
    matrix, eta = model.predictor(block, estimate.solution.gamma)
    chances, slopes = model.family.mean(eta), model.family.slope(eta)
    if not model.family.has_classes:
        slopes = slopes[:, None]
    se = _root(estimate, (slopes @ model.variance(matrix, estimate.matrix) * slopes).sum(axis=2))
    cutoff = critical_value(level, estimate.covariance.df)
    if estimate.covariance.small_sample is not None:
        each = [own.array()[:, None] * slopes[:, :, [place]] for place, own in enumerate(model.each(matrix))]
        gradients = np.concatenate(each, axis=2).reshape(se.size, model.size)
        cutoff = critical_value(level, estimate.df(gradients)).reshape(se.shape)
    if estimate.covariance.blind is not None:
        unseen = estimate.solution.root @ estimate.covariance.blind
        size = np.trace(model.variance(matrix, estimate.solution.bread), axis1=1, axis2=2)
        se[np.trace(model.variance(matrix, unseen @ unseen.T), axis1=1, axis2=2) > 1e-12 * size] = np.nan
    means = chances.reshape(se.shape)
    cells = np.stack([means, se, *within_range(model.family, means, cutoff * se)], axis=2)
    columns = index_by_class(estimate, COLUMNS, "quantity") if model.family.has_classes else COLUMNS
    return pd.DataFrame(cells.reshape(len(block), len(columns)), columns=columns)


def within_range(family: RowLikelihood, mean: Array, margin: Array) -> tuple[Array, Array]:
    """The ends of mean ± margin, taken on the first part's link or a class's log-odds, to stay possible."""
    link = LINKS["logit" if family.has_classes else family.parts[0].link]
    with np.errstate(divide="ignore", over="ignore"):
        eta = link.forward(mean)
        margin = margin / np.maximum(link.slope(eta), 1e-300)
        return link.inverse(eta - margin), link.inverse(eta + margin)


def _predictive_quantile(
    family: ScalarFamily, eta: Array, se: Array, precision: Array, dispersion: float, chance: float
) -> Array:
    """A quantile of a new response, with η as uncertain as its estimate is: bisection on a normal mixture."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    etas, weights = eta[:, None] + se[:, None] * nodes, weights / weights.sum()
    if family.link in ("identity", "inverse"):
        etas = np.maximum(etas, 1e-9 * eta[:, None])
    if family.has_edge:  # a probability stops short of 1, and a row that is past it has no interval
        etas = np.minimum(etas, (1.0 if family.link == "identity" else 0.0) - 1e-9)
        se = np.where(is_no_probability(family.mean(eta)), np.nan, se)
    per_unit = precision if family.name == "binomial" else 1.0  # a binomial's steps are 1/trials

    def reached(steps: Array) -> Array:
        below = family.cdf((steps / per_unit)[:, None], etas, precision[:, None], dispersion)
        return below @ weights >= chance

    with np.errstate(all="ignore"):
        high = np.ceil(family.mean(eta) * per_unit) + 1 if family.discrete else family.mean(eta)
        while (short := ~reached(high) & (high < 1e300) & np.isfinite(se + precision)).any():
            high = np.where(short, 4 * high, high)
        low = np.full(len(eta), -float(family.discrete))
        for _ in range(1100):
            if not (high - low > np.maximum(1e-10 * high, family.discrete)).any():
                break
            middle = np.ceil((low + high) / 2) if family.discrete else (low + high) / 2
            above = reached(middle)
            low, high = np.where(above, low, middle), np.where(above, middle, high)
    return np.where(np.isfinite(se + precision), high / per_unit, np.nan)
