"""Adjusted means: a factor's levels compared with numbers at their means and other factors balanced."""

from itertools import combinations
from math import prod

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.errors import DataError, listing, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.averages import Average, index_by_class, jacobian, stacked, through_predictor
from linstat.inference.distributions import critical_value
from linstat.inference.estimate import Estimate
from linstat.inference.prediction import on_response_scale
from linstat.likelihood.family import ScalarFamily

MAX_GRID = 2_000_000
MAX_LEVELS = 200
METHODS = {
    "tukey": "Tukey's method",
    "holm": "Holm's method, with each interval at the level of the step that decides its pair",
    "bonferroni": "Bonferroni's method",
}
ADJUSTMENTS = (*METHODS, "none")


def adjusted_means(
    estimate: Estimate, rows: Rows, factor: str, adjust: str, level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The means and their pairwise contrasts. With several predictors, both are on the response's scale."""
    variables, model = estimate.design.variables, estimate.solution.model
    factors = [name for name, variable in variables.items() if variable.levels]
    if factor not in factors:
        hint = f"Its factors are {listing(factors)}." if factors else "Write C(x) to make one of a number."
        raise DataError(f"{factor!r} is not a factor of the model. {hint}")
    require_choice("adjust", adjust, ADJUSTMENTS)
    levels = list(variables[factor].levels or ())
    cells = prod(len(variables[name].levels or ()) for name in factors)
    if len(levels) > MAX_LEVELS or cells > MAX_GRID:
        raise DataError(
            f"Adjusted means take up to {MAX_LEVELS} levels and {MAX_GRID:,} combinations of all factors; "
            f"here there are {len(levels):,} and {cells:,}. Use effects() instead."
        )
    centre = _centre(estimate, rows)
    values, gradients = stacked(
        [_average(estimate, _grid(estimate, centre, factor, i)) for i in range(len(levels))]
    )
    means = estimate.table(values, gradients, level, index_by_class(estimate, levels, factor))
    if isinstance(model.family, ScalarFamily):
        means = on_response_scale(means, model.family)
    pairs = np.array(list(combinations(range(len(levels)), 2)))
    groups = np.arange(len(values)).reshape(-1, len(levels))
    first, second = groups[:, pairs[:, 0]].ravel(), groups[:, pairs[:, 1]].ravel()
    index = index_by_class(estimate, [f"{levels[a]} - {levels[b]}" for a, b in pairs], "contrast")
    contrasts = estimate.table(
        values[first] - values[second], gradients[first] - gradients[second], level, index
    )
    _adjust(contrasts, adjust, len(levels), contrasts.get("df", estimate.covariance.df), level)
    return means[["estimate", "se", "lower", "upper"]], contrasts


def _centre(estimate: Estimate, rows: Rows) -> dict[str | None, Array]:
    """The mean of each number, and under None that of the offset."""
    numbers = [name for name, variable in estimate.design.variables.items() if not variable.levels]

    def of(block: Block) -> dict[str | None, Array]:
        columns = {name: block.columns[name] for name in numbers} | {None: block.offset}
        return {name: scaled(v, block.count).sum(axis=0) for name, v in columns.items() if v is not None}

    return {name: total / estimate.solution.nobs for name, total in rows.sum(of).items()}


def _grid(estimate: Estimate, centre: dict[str | None, Array], factor: str, code: int) -> Block:
    """Every combination of the other factors' levels, with `factor` at one level."""
    design = estimate.design
    codes = {name: np.arange(len(v.levels)) for name, v in design.variables.items() if v.levels} | {
        factor: [code]
    }
    crossed = {name: axis.ravel() for name, axis in zip(codes, np.meshgrid(*codes.values()), strict=True)}
    size = len(crossed[factor])
    held = {name: np.broadcast_to(mean, (size, *np.shape(mean))) for name, mean in centre.items()}
    columns = design.evaluate(crossed | {name: values for name, values in held.items() if name is not None})
    return Block(
        design.layout, columns, np.arange(size), pd.RangeIndex(size), np.zeros(size), offset=held.get(None)
    )


def _average(estimate: Estimate, grid: Block) -> Average:
    model, gamma = estimate.solution.model, estimate.solution.gamma

    def of(block: Block) -> Average:
        matrix, eta = model.predictor(block, gamma)
        share = np.full(len(block), 1 / len(grid))
        breach = np.atleast_1d(np.count_nonzero(~model.estimable(block)))
        if eta.ndim == 1:
            return Average(np.atleast_1d(share @ eta), matrix.back(share)[None], breach)
        return Average(
            np.atleast_1d(share @ model.family.mean(eta)),
            through_predictor(model, matrix, jacobian(model, eta, share)),
            breach,
        )

    return Rows.of(grid).sum(of, cells=model.cells)


def _adjust(table: pd.DataFrame, adjust: str, levels: int, df: Array | float, level: float) -> None:
    """Widen the p-values and intervals alike, for the number of pairs (within each class)."""
    pairs = levels * (levels - 1) // 2
    if adjust == "none" or pairs == 1:
        return
    if adjust == "tukey":
        from scipy.stats import studentized_range

        known, each = table["statistic"].notna(), np.broadcast_to(df, len(table))
        ranges = table["statistic"][known].abs() * np.sqrt(2)
        table.loc[known, "p"] = studentized_range.sf(ranges, levels, each[known])
        cutoff = studentized_range.ppf(level, levels, df) / np.sqrt(2)
    else:
        p = table["p"].to_numpy().reshape(-1, pairs)
        adjusted, shares = _holm(p, 1 - level) if adjust == "holm" else (p * pairs, np.full(p.shape, pairs))
        table["p"] = np.minimum(adjusted, 1).ravel()
        cutoff = np.vectorize(critical_value)(1 - (1 - level) / shares.ravel(), df)
    table["lower"], table["upper"] = (table["estimate"] + sign * cutoff * table["se"] for sign in (-1, 1))
    table.attrs["notes"].append(f"Adjusted for {pairs} comparisons by {METHODS[adjust]}.")


def _holm(p: Array, alpha: float) -> tuple[Array, Array]:
    """Each row's adjusted p-values, and the number of tests that share `alpha` at the step that decides each.

    The first test that is not rejected decides all that come after it.
    """
    order, left = np.argsort(p, axis=1), np.arange(p.shape[1], 0, -1)
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, 1) * left, axis=1)
    retained = np.count_nonzero(~(adjusted < alpha), axis=1, keepdims=True)
    back = order.argsort(axis=1)
    return np.take_along_axis(adjusted, back, 1), np.take_along_axis(np.maximum(left, retained), back, 1)
