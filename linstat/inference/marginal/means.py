"""Adjusted means: a factor's levels compared with numbers at their means and other factors balanced."""

from collections.abc import Sequence
from itertools import combinations, pairwise, product
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.errors import DataError, listing, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import critical_value
from linstat.inference.estimate import Estimate
from linstat.inference.marginal.averages import Average, Jacobian, stacked
from linstat.inference.marginal.grid import ABSENT, balanced_grid
from linstat.inference.marginal.strata import WHOLE, Stratum, as_record, equality_test, index_of, verdict
from linstat.inference.prediction import on_response_scale, within_range
from linstat.inference.testing.restriction import Test
from linstat.likelihood.family import ScalarFamily

MAX_LEVELS = 200
METHODS = {
    "tukey": "Tukey's method",
    "holm": "Holm's method, with each interval at its pair's adjusted level",
    "bonferroni": "Bonferroni's method",
}
ADJUSTMENTS = (*METHODS, "none")


def adjusted_means(
    estimate: Estimate,
    rows: Rows,
    factor: str,
    adjust: str,
    level: float,
    strata: Sequence[Stratum] = (WHOLE,),
    shared_variance: float = 0.0,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None]:
    """The means, their pairwise contrasts in each stratum, and the test that those differ between strata.

    With several predictors, means and contrasts are both on the response's scale. `shared_variance` is that
    of a further term in every mean, which is independent of the coefficients.
    """
    variables, family = estimate.design.variables, estimate.solution.model.family
    factors, axes = [name for name, variable in variables.items() if variable.levels], list(strata[0].labels)
    if factor not in factors:
        hint = f"Its factors are {listing(factors)}." if factors else "Write C(x) to make one of a number."
        raise DataError(f"{factor!r} is not a factor of the model. {hint}")
    if factor in axes:
        raise DataError(f"The means are of {factor}, so it cannot be in by or at as well.")
    require_choice("adjust", adjust, ADJUSTMENTS)
    levels = variables[factor].levels or ()
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"Adjusted means take up to {MAX_LEVELS} levels, and {factor} has {len(levels):,}. "
            "Use effects() instead."
        )
    centre, (codes, share, nests) = _centre(estimate, rows), balanced_grid(estimate, rows)
    # Where the factor is nested, a stratum has only some of its levels.
    cells: dict[tuple[int, int], Average] = {}
    for place, stratum in enumerate(strata):
        fixed = stratum.within | stratum.held
        inside = np.all([share > 0, *(codes[name] == fixed[name] for name in fixed if name in codes)], axis=0)
        numbers = centre | {name: np.array(value) for name, value in fixed.items() if name not in codes}
        for code in range(len(levels)):
            if (own := inside & (codes[factor] == code)).any():
                chosen = {name: values[own] for name, values in codes.items()}
                cells[place, code] = _average(estimate, chosen, numbers, share[own] / share[own].sum())
    if not cells:
        raise DataError(f"No row has these levels of {listing(axes)} together.")
    values, gradients = stacked(list(cells.values()))
    places = [tuple(stratum.labels.values()) for stratum in strata]
    keys = [(*places[place], levels[code]) for place, code in cells]
    means = estimate.table(
        values, gradients, level, index_of(estimate, keys, [*axes, factor], family.has_classes)
    )
    if shared_variance:
        means["se"] = np.sqrt(means["se"] ** 2 + shared_variance)
        margin = critical_value(level, estimate.covariance.df) * means["se"]
        means["lower"], means["upper"] = values - margin, values + margin
    if isinstance(family, ScalarFamily):
        means = on_response_scale(means, family)
    else:
        value, upper = means[["estimate", "upper"]].to_numpy().T
        means["lower"], means["upper"] = within_range(family, value, upper - value)
    means.attrs["notes"] += [
        f"{name} lies within {listing(outer)}, so only the combinations that occur are averaged."
        for name, outer in nests.items()
    ]
    by_cell = values.reshape(-1, len(cells)), gradients.reshape(-1, len(cells), gradients.shape[1])
    members: dict[tuple[Any, ...], dict[str, int]] = {}
    for cell, key in enumerate(keys):
        members.setdefault(key[:-1], {})[key[-1]] = cell
    contrasts, test = _contrasts(estimate, *by_cell, members, axes, adjust, level), None
    if isinstance(family, ScalarFamily) and family.link != "identity":
        contrasts.attrs["qualifier"] = f", on the {family.link} scale"
    if len(strata) > 1:
        found = _interaction(estimate, *by_cell, list(members.values()))
        contrasts.attrs["notes"].append(verdict(estimate, f"the contrasts at each {listing(axes)}", found))
        test = pd.Series(as_record(found), name="contrasts differ")
    return means[["estimate", "se", "lower", "upper"]], contrasts, test


def _contrasts(
    estimate: Estimate,
    values: Array,
    gradients: Array,
    members: dict[tuple[Any, ...], dict[str, int]],
    axes: list[str],
    adjust: str,
    level: float,
) -> pd.DataFrame:
    """`values` has a row a class and a column a cell, and `members` has each stratum's cells by level."""
    pairs = [(place, a, b) for place, own in members.items() for a, b in combinations(own, 2)]
    first = [members[place][a] for place, a, _ in pairs]
    second = [members[place][b] for place, _, b in pairs]
    keys = [(*place, f"{a} - {b}") for place, a, b in pairs]
    index = index_of(estimate, keys, [*axes, "contrast"], estimate.solution.model.family.has_classes)
    slopes = (gradients[:, first] - gradients[:, second]).reshape(-1, gradients.shape[2])
    table = estimate.table((values[:, first] - values[:, second]).ravel(), slopes, level, index)
    sizes = np.tile([len(members[place]) for place, *_ in pairs], len(values))
    for size in np.unique(sizes[sizes > 2]).tolist() if adjust != "none" else ():
        own = table[sizes == size].copy()
        _adjust(own, adjust, size, own.get("df", estimate.covariance.df), level)
        table[sizes == size] = own.to_numpy()
        where = f" at each {listing(axes)}" if axes else ""
        table.attrs["notes"].append(f"Adjusted for {comb(size, 2)} comparisons{where} by {METHODS[adjust]}.")
    return table


def _interaction(estimate: Estimate, values: Array, gradients: Array, members: list[dict[str, int]]) -> Test:
    """The test that contrasts are the same in every stratum that determines them."""
    members = [
        {name: cell for name, cell in own.items() if np.isfinite(values[:, cell]).all()} for own in members
    ]
    levels = list(dict.fromkeys(name for own in members for name in own))
    complete = all(len(own) == len(levels) for own in members)
    pairs = list(pairwise(levels) if complete else combinations(levels, 2))
    gaps = np.full((len(pairs), len(values), len(members)), np.nan)
    slopes = np.zeros((*gaps.shape, gradients.shape[2]))
    for (pair, (a, b)), (place, own) in product(enumerate(pairs), enumerate(members)):
        if a in own and b in own:
            gaps[pair, :, place] = values[:, own[a]] - values[:, own[b]]
            slopes[pair, :, place] = gradients[:, own[a]] - gradients[:, own[b]]
    return equality_test(estimate, gaps.reshape(-1, len(members)), slopes.reshape(-1, *slopes.shape[2:]))


def _centre(estimate: Estimate, rows: Rows) -> dict[str | None, Array]:
    """The mean of each number, and under None that of the offset."""
    numbers = [name for name, variable in estimate.design.variables.items() if not variable.levels]
    sampled = estimate.has_sampling_weights

    def of(block: Block) -> dict[str | None, Array]:
        columns = {name: block.columns[name] for name in numbers} | {None: block.offset}
        count = (
            scaled(np.asarray(block.weight), block.count) if sampled else block.count
        )  # the weights average 1
        return {name: scaled(v, count).sum(axis=0) for name, v in columns.items() if v is not None}

    return {name: total / estimate.solution.nobs for name, total in rows.sum(of).items()}


def _average(
    estimate: Estimate, codes: dict[str, Array], numbers: dict[str | None, Array], shares: Array
) -> Average:
    """Over some combinations of levels, with the numbers and the offset held."""
    design, model, gamma = estimate.design, estimate.solution.model, estimate.solution.gamma
    size = len(shares)
    held = {name: np.broadcast_to(value, (size, *np.shape(value))) for name, value in numbers.items()}
    variables = {name: values.clip(min=0) for name, values in codes.items()}
    columns = design.evaluate(variables | {name: values for name, values in held.items() if name is not None})
    grid = Block(
        design.layout, columns, np.arange(size), pd.RangeIndex(size), np.zeros(size), offset=held.get(None)
    )

    def of(block: Block) -> Average:
        matrix, eta = model.predictor(block, gamma)
        share = shares[block.position]
        breach = np.atleast_1d(np.count_nonzero(~model.estimable(block)))
        if eta.ndim == 1:
            return Average(np.atleast_1d(share @ eta), matrix.back(share)[None], breach)
        return Average(
            np.atleast_1d(share @ model.family.mean(eta)),
            Jacobian(model, eta, share).gradient(matrix),
            breach,
        )

    found = Rows.of(grid).sum(of, cells=model.cells)
    return found._replace(breach=found.breach + any(ABSENT in values for values in codes.values()))


def _adjust(table: pd.DataFrame, adjust: str, levels: int, df: Array | float, level: float) -> None:
    """Widen the p-values and intervals alike, for the number of pairs in each class and stratum."""
    pairs = levels * (levels - 1) // 2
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


def _holm(p: Array, alpha: float) -> tuple[Array, Array]:
    """Each row's adjusted p-values, and the number of tests that share `alpha` at the step that decides each.

    The first test that is not rejected decides all that come after it.
    """
    order, left = np.argsort(p, axis=1), np.arange(p.shape[1], 0, -1)
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, 1) * left, axis=1)
    retained = np.count_nonzero(~(adjusted < alpha), axis=1, keepdims=True)
    back = order.argsort(axis=1)
    return np.take_along_axis(adjusted, back, 1), np.take_along_axis(np.maximum(left, retained), back, 1)
