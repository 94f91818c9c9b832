"""Average marginal effects, taken through the formula: x and I(x^2) move together."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from linstat.core.block import Block, product, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.errors import listing, require_choice
from linstat.core.layout import Levels, Numbers
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.design import Design, Variable
from linstat.design.language.expression import parse_expression
from linstat.inference.averages import (
    Average,
    VariableTerms,
    index_by_class,
    jacobian,
    stacked,
    through_predictor,
)
from linstat.inference.estimate import Estimate

STEP = 6e-6
"""The cube root of the machine's precision, where a central difference errs least."""

Effect = Callable[[Block, DesignMatrix, Array, Array], Average]
"""Of a block, its working columns, its η and each row's weight in the average."""


def effects(estimate: Estimate, rows: Rows, variables: Sequence[str] | None, level: float) -> pd.DataFrame:
    """The mean's average slope in each number, and its average change from each factor's reference."""
    design, model, gamma = estimate.design, estimate.solution.model, estimate.solution.gamma
    names = list(design.variables) if variables is None else list(variables)
    for name in names:
        require_choice("The variable", name, design.variables)
    jumping = [name for name in names if _jumps(design, name)]
    sample, sampled = rows.sample(10_000), estimate.has_sampling_weights
    wanted: dict[str, Effect] = {}
    for name in (name for name in names if name not in jumping):
        wanted |= _effects_of(
            design.variables[name], VariableTerms.of(estimate, name), estimate.solution.beta, sample
        )

    def of(block: Block) -> tuple[float, tuple[Average, ...]]:
        matrix, eta = model.predictor(block, gamma)
        people = block.mass if sampled else product(block.count, block.trials)
        share = scaled(np.ones(len(block)), people)
        with np.errstate(all="ignore"):  # a slope that does not exist, as sqrt's at zero, comes out as NaN
            return share.sum(), tuple(effect(block, matrix, eta, share) for effect in wanted.values())

    values, gradients = np.zeros(0), np.zeros((0, len(gamma)))
    if wanted:
        total, sums = rows.sum(of, cells=model.cells)
        values, gradients = (part / total for part in stacked(list(sums)))
    table = estimate.table(values, gradients, level, index_by_class(estimate, list(wanted), "term"))
    if jumping:
        table.attrs["notes"].append(f"No slope for {listing(jumping)}, which the formula cuts into steps.")
    return table


def _jumps(design: Design, name: str) -> bool:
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


def _effects_of(variable: Variable, part: VariableTerms, beta: Array, sample: Block) -> dict[str, Effect]:
    name, design = variable.name, part.design
    if variable.levels is not None:
        terms = [term for own in design.parts for term in own.terms]
        factors = [f for term in terms if term.variables == (name,) for f in term.factors]
        declared = next((design.references[f] for f in [name, *factors] if f in design.references), None)
        base = variable.levels.index(declared) if declared in variable.levels else 0
        return {
            f"{name}[{level}]": partial(_change, part, beta, name, code, base)
            for code, level in enumerate(variable.levels)
            if code != base
        }
    spreads = np.atleast_1d(sample.columns[name].std(axis=0))
    matrix = sample.columns[name].ndim == 2
    return {
        f"{name}[{column}]" if matrix else name: partial(_slope, part, beta, name, column, spread or 1.0)
        for column, spread in enumerate(spreads)
    }


def _change(
    part: VariableTerms,
    beta: Array,
    name: str,
    code: int,
    base: int,
    block: Block,
    matrix: DesignMatrix,
    eta: Array,
    share: Array,
) -> Average:
    """The mean with every row at one level, less that with every row at the reference."""
    seen = part.design_matrix(block, {})

    def at(level: int) -> Average:
        change = part.design_matrix(block, {name: np.full(len(block), level)}).minus(seen)
        moved = eta + part.move(change, beta).reshape(eta.shape)
        slopes = jacobian(part.model, moved, share)
        gradient = through_predictor(part.model, matrix, slopes) + part.gradient(change, slopes)
        return Average(np.atleast_1d(share @ part.model.family.mean(moved)), gradient, part.breach(change))

    high, low = at(code), at(base)
    return Average(high.value - low.value, high.gradient - low.gradient, high.breach + low.breach)


def _slope(
    part: VariableTerms,
    beta: Array,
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
    rate = part.move(change, beta).reshape(eta.shape)
    slopes = jacobian(model, eta, share)
    gradient = part.gradient(change, slopes)
    if not model.family.is_least_squares:  # the mean's slope itself changes with η
        length = np.abs(rate / model.unit(eta)).reshape(len(block), -1).max(axis=1)
        nudge = STEP / np.where(length > 0, length, 1)
        ahead, behind = (
            jacobian(model, eta + scaled(rate, sign * nudge), share / nudge / 2) for sign in (1, -1)
        )
        gradient = gradient + through_predictor(model, matrix, ahead - behind)
    return Average(
        np.einsum("nkm,nm->k", slopes, rate.reshape(len(block), -1)), gradient, part.breach(change)
    )
