"""Average marginal effects, taken through the formula: x and I(x^2) move together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from linstat.core.block import Block, product, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.errors import DataError, listing, require_choice
from linstat.core.layout import Levels, Numbers
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.design import Design
from linstat.design.language.expression import parse_expression
from linstat.inference.estimate import Estimate
from linstat.inference.marginal.averages import Average, Jacobian, VariableTerms, stacked
from linstat.inference.marginal.strata import WHOLE, Stratum, as_record, equality_test, index_of, verdict

STEP = 6e-6
"""The cube root of the machine's precision, where a central difference errs least."""

Effect = Callable[[Block, DesignMatrix, Array, Array], Average]
"""Of a block, its working columns, its η and each row's weight in the average."""
Ends = Callable[[Array], tuple[Array, Array]]
"""From a variable's values in some rows, those that it has before a change and after it."""


def effects(
    estimate: Estimate,
    rows: Rows,
    variables: Sequence[str] | None,
    level: float,
    strata: Sequence[Stratum] = (WHOLE,),
    scale: str = "response",
) -> pd.DataFrame:
    """The mean's average slope in each number, and its average change from each factor's reference.

    A number that is only 0 or 1 changes from one to the other. Each effect is given in every stratum.
    On the "link" scale they are of the first linear predictor.
    """
    design, model, axes = estimate.design, estimate.solution.model, list(strata[0].labels)
    require_choice("scale", scale, ("response", "link"))
    if (linked := scale == "link") and model.owners.count(0) > 1:
        raise DataError(
            "Each class has a linear predictor of its own, so effects are of probabilities alone."
        )
    fixed = [name for name in axes if design.variables[name].levels or name in strata[0].within]
    names = [name for name in design.variables if name not in fixed] if variables is None else list(variables)
    for name in names:
        require_choice("The variable", name, design.variables)
    jumping = [name for name in names if jumps(design, name)]
    sample, beta = rows.sample(10_000), estimate.solution.beta
    indicators = _indicators([name for name in names if design.variables[name].levels is None], sample, rows)
    by_variable = {
        name: _effects_of(name, VariableTerms.of(estimate, name), beta, sample, linked, indicators)
        for name in names
        if name not in jumping
    }
    wanted = {key: effect for own in by_variable.values() for key, effect in own.items()}
    by_class = model.family.has_classes and not linked
    classes = len(design.response.levels or ()) if by_class else 1
    values = np.full((classes, len(wanted), len(strata)), np.nan)
    gradients = np.zeros((*values.shape, len(estimate.solution.gamma)))
    sums = _sums(estimate, rows, list(wanted.values()), strata, linked) if wanted else {}
    for place, (total, averages) in sums.items():
        own, slopes = stacked(list(averages))
        values[:, :, place] = own.reshape(classes, -1) / total
        gradients[:, :, place] = slopes.reshape(classes, len(wanted), -1) / total
    keys = [(key, *stratum.labels.values()) for key in wanted for stratum in strata]
    index = index_of(estimate, keys, ["term", *axes], by_class)
    table = estimate.table(values.ravel(), gradients.reshape(-1, gradients.shape[-1]), level, index)
    if len(strata) > 1:
        owners = np.array([name for name, own in by_variable.items() for _ in own])
        _add_tests(table, estimate, owners, values, gradients, linked)
    if jumping:
        table.attrs["notes"].append(
            f"No slope for {listing(jumping)}, which enters through a condition or as a factor."
        )
    return table


def average_changes(
    estimate: Estimate,
    rows: Rows,
    name: str,
    changes: Sequence[tuple[Ends, float]],
    level: float,
    linked: bool,
) -> pd.DataFrame:
    """What each change in a variable does on average, times its weight, in each class in turn."""
    part, beta = VariableTerms.of(estimate, name), estimate.solution.beta
    wanted: list[Effect] = [partial(_change, part, beta, linked, name, ends) for ends, _ in changes]
    total, averages = _sums(estimate, rows, wanted, (WHOLE,), linked)[0]
    values, gradients = stacked(list(averages))
    weights = np.resize([weight for _, weight in changes], len(values)) / total
    return estimate.table(values * weights, gradients * weights[:, None], level, pd.RangeIndex(len(values)))


def _sums(
    estimate: Estimate, rows: Rows, wanted: list[Effect], strata: Sequence[Stratum], linked: bool
) -> dict[int, tuple[float, tuple[Average, ...]]]:
    """For each stratum that has rows, their weight and the sum of each effect."""
    design, model, gamma = estimate.design, estimate.solution.model, estimate.solution.gamma
    sampled, is_linear = estimate.has_sampling_weights, linked or model.family.is_least_squares

    def within(stratum: Stratum, block: Block) -> tuple[float, tuple[Average, ...]]:
        if stratum.held:
            held = {name: np.full(len(block), value) for name, value in stratum.held.items()}
            given = {name: block.columns[name] for name in design.variables} | held
            block = replace(block, columns=block.columns | design.evaluate(given))
        matrix, eta = model.predictor(block, gamma)
        people = block.mass if sampled else product(block.count, block.trials)
        share = scaled(np.ones(len(block)), people)
        # Through a link, an effect depends on where it starts from, which must be determined too.
        unfounded = 0 if is_linear or not stratum.held else np.count_nonzero(~model.estimable(block))
        found = (effect(block, matrix, eta, share) for effect in wanted)
        return share.sum(), tuple(each._replace(breach=each.breach + unfounded) for each in found)

    def of(block: Block) -> dict[int, tuple[float, tuple[Average, ...]]]:
        sums = {}
        for place, stratum in enumerate(strata):
            own = block
            for name, value in stratum.within.items():
                own = own[own.columns[name] == value]
            if len(own):
                with np.errstate(all="ignore"):  # a slope that does not exist, as sqrt's at zero, is NaN
                    sums[place] = within(stratum, own)
        return sums

    return rows.sum(of, cells=model.cells)


def _add_tests(
    table: pd.DataFrame, estimate: Estimate, owners: Array, values: Array, gradients: Array, linked: bool
) -> None:
    """For each variable, the test that its effects differ between the strata."""
    strata, p = values.shape[-1], np.full(values.shape, np.nan)
    table.attrs["tests"] = {}
    for name in dict.fromkeys(owners.tolist()):
        own = owners == name
        slopes = gradients[:, own].reshape(-1, strata, gradients.shape[-1])
        test = equality_test(estimate, values[:, own].reshape(-1, strata), slopes)
        p[:, own], table.attrs["tests"][name] = test.p, as_record(test)
        table.attrs["notes"].append(verdict(estimate, f"the effects of {name}", test))
    table["p_differ"] = p.ravel()
    if not linked and estimate.solution.model.family.parts[0].link != "identity":
        table.attrs["notes"].append(
            "On the response's scale, effects can differ though the formula has no interaction."
        )


def jumps(design: Design, name: str) -> bool:
    """Whether a number enters through a comparison or as a factor, so that a slope would miss its effect."""
    if design.variables[name].levels is not None:
        return False
    expressions = [parse_expression(text) for text in design.computed.values()]
    tests = [
        node
        for root in expressions
        for node in root.walk()
        if node.is_operator("<", "<=", ">", ">=", "==", "!=")
    ]
    factors = [factor for part in design.parts for term in part.layout.terms for factor in term]
    as_factor = {factor.key for factor in factors if isinstance(factor, Levels)} & set(design.computed)
    tests += [parse_expression(design.computed[key]) for key in as_factor]
    return any(node.kind == "name" and node.value == name for test in tests for node in test.walk())


def _indicators(names: list[str], sample: Block, rows: Rows) -> set[tuple[str, int]]:
    """The numbers that are 0 or 1 in every row, by name and column. The sample rules most out."""

    def others(names: list[str], block: Block) -> dict[str, Array]:
        return {name: np.atleast_1d((~np.isin(block.columns[name], (0, 1))).sum(axis=0)) for name in names}

    likely = [name for name, counts in others(names, sample).items() if not counts.all()]
    found = rows.sum(partial(others, likely)) if likely else {}
    return {(name, int(column)) for name, counts in found.items() for column in np.flatnonzero(counts == 0)}


def _effects_of(
    name: str, part: VariableTerms, beta: Array, sample: Block, linked: bool, indicators: set[tuple[str, int]]
) -> dict[str, Effect]:
    design, variable = part.design, part.design.variables[name]
    if variable.levels is not None:
        terms = [term for own in design.parts for term in own.terms]
        factors = [f for term in terms if term.variables == (name,) for f in term.factors]
        declared = next((design.references[f] for f in [name, *factors] if f in design.references), None)
        base = variable.levels.index(declared) if declared in variable.levels else 0
        return {
            f"{name}[{level}]": partial(_change, part, beta, linked, name, partial(_levels, base, code))
            for code, level in enumerate(variable.levels)
            if code != base
        }
    spreads = np.atleast_1d(sample.columns[name].std(axis=0))
    matrix = sample.columns[name].ndim == 2
    return {
        f"{name}[{column}]" if matrix else name: (
            partial(_change, part, beta, linked, name, partial(_off_and_on, column))
            if (name, column) in indicators
            else partial(_slope, part, beta, linked, name, column, spread or 1.0)
        )
        for column, spread in enumerate(spreads)
    }


def _levels(base: int, code: int, values: Array) -> tuple[Array, Array]:
    return np.full(len(values), base), np.full(len(values), code)


def _off_and_on(column: int, values: Array) -> tuple[Array, Array]:
    chosen = np.arange(values[0].size) == column
    return np.where(chosen, 0.0, values), np.where(chosen, 1.0, values)


def _change(
    part: VariableTerms,
    beta: Array,
    linked: bool,
    name: str,
    ends: Ends,
    block: Block,
    matrix: DesignMatrix,
    eta: Array,
    share: Array,
) -> Average:
    """The mean with every row as it is after a change, less that with every row as it is before."""
    before, after = (part.design_matrix(block, {name: values}) for values in ends(block.columns[name]))
    if linked:
        return _in_predictor(part, beta, after.minus(before), share)
    seen = part.design_matrix(block, {})

    def at(columns: DesignMatrix) -> Average:
        change = columns.minus(seen)
        moved = eta + part.move(change, beta).reshape(eta.shape)
        slopes = Jacobian(part.model, moved, share)
        gradient = slopes.gradient(matrix) + part.gradient(slopes.sums(change))
        return Average(np.atleast_1d(share @ part.model.family.mean(moved)), gradient, part.breach(change))

    high, low = at(after), at(before)
    return Average(high.value - low.value, high.gradient - low.gradient, high.breach + low.breach)


def _slope(
    part: VariableTerms,
    beta: Array,
    linked: bool,
    name: str,
    column: int,
    spread: float,
    block: Block,
    matrix: DesignMatrix,
    eta: Array,
    share: Array,
) -> Average:
    """The derivative of the mean in one number."""
    values, model = block.columns[name], part.model
    if part.layout.terms == ((Numbers(name, part.layout.width),),):  # it enters as it is: nothing to differ
        part = VariableTerms(part.design, model, part.layout, part.places[[column]])
        change = DesignMatrix(np.ones((len(block), 1)))
    else:
        up, down = values.reshape(len(block), -1).copy(), values.reshape(len(block), -1).copy()
        # A step in proportion to a small value stays inside the domain of its logarithm.
        step = STEP * np.clip(np.abs(up[:, column]), 1e-3 * spread, spread)
        step = np.where(up[:, column] > 0, np.minimum(step, up[:, column] / 100), step)
        up[:, column] += step
        down[:, column] -= step
        above, below = (part.design_matrix(block, {name: side.reshape(values.shape)}) for side in (up, down))
        change = DesignMatrix(above.minus(below).array() / (up - down)[:, [column]])
    if linked:
        return _in_predictor(part, beta, change, share)
    rate = part.move(change, beta).reshape(eta.shape)
    sums = Jacobian(model, eta, share).sums(change)
    gradient = part.gradient(sums)
    if not model.family.is_least_squares:  # the mean's slope itself changes with η
        length = np.abs(rate / model.unit(eta)).reshape(len(block), -1).max(axis=1)
        nudge = STEP / np.where(length > 0, length, 1)
        ahead, behind = (
            Jacobian(model, eta + scaled(rate, sign * nudge), share * length / (2 * STEP)).gradient(matrix)
            for sign in (1, -1)
        )
        gradient = gradient + (ahead - behind)
    return Average(np.einsum("jkm,jm->k", sums, part.coefficients(beta)), gradient, part.breach(change))


def _in_predictor(part: VariableTerms, beta: Array, change: DesignMatrix, share: Array) -> Average:
    """What a change in a variable's columns adds to each linear predictor of the first part."""
    own = part.model.owners.count(0)
    sums = change.back(share)
    gradient = part.gradient(sums[:, None, None] * np.eye(own, len(part.model.owners)))
    return Average(sums @ part.coefficients(beta)[:, :own], gradient, part.breach(change))
