"""The curves and interactions that a formula might lack."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice

import numpy as np

from linstat.core.block import Block
from linstat.core.layout import Numbers
from linstat.core.types import Array
from linstat.design.design import Design, Term
from linstat.design.language.tokens import quote
from linstat.diagnostics.evidence.examination import (
    deletions,
    numeric_columns,
)
from linstat.diagnostics.evidence.smoothing import spline_columns, standardized
from linstat.diagnostics.remedies import formulas
from linstat.models.regression.fit import RegressionFit

MOST_CURVES = 200
MOST_SPLINE_DF = 12
MOST_PAIRED = 10
"""Interactions are tried among this many terms: the strongest, in a model with more."""
MOST_PRODUCTS = 12
"""Columns in one interaction."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """Something that the formula may lack."""

    fault: str
    mend: str
    columns: Array
    formula: Callable[[], str] | None
    """Writes the mended formula. None where no formula can say it, as for a column of a matrix."""
    variables: tuple[str, ...] = ()
    replaces: int | None = None
    """A design column that it is to stand in for."""


def candidates(fit: RegressionFit, block: Block) -> Iterator[Candidate]:
    """One at a time, since each holds columns of the block's length."""
    for name, values in islice(numeric_columns(fit, block).items(), MOST_CURVES):
        yield from _curves(fit, NumericPredictor.of(fit.design, block, name, values))
    yield from _interactions(fit, block)
    yield from _link(fit, block)


@dataclass(frozen=True, eq=False)
class NumericPredictor:
    """A numeric predictor as the formula has it. A column of a matrix has no terms of its own."""

    design: Design
    name: str
    terms: list[Term]
    text: str
    """How a formula writes what is to be bent."""
    values: Array
    is_plain: bool
    """Whether it enters once, untransformed."""

    @classmethod
    def of(cls, design: Design, block: Block, name: str, values: Array) -> "NumericPredictor":
        terms = [term for term in design.terms if name in term.variables]
        text, factor = quote(name) if terms else name, None
        if len(terms) == 1 and terms[0].variables == (name,) and terms[0].stop - terms[0].start == 1:
            factor = design.layout.terms[design.terms.index(terms[0])][0]
        is_plain = factor == Numbers(name)
        if isinstance(factor, Numbers) and not is_plain:  # bend log(x), not x
            text, values = design.computed[factor.key], block.columns[factor.key]
        return cls(design, name, terms, text, values, is_plain)

    def adding(self, mend: str, columns: Array) -> Candidate:
        return self._candidate(mend, columns, partial(formulas.with_term, self.design, mend))

    def replaced_by(self, mend: str, columns: Array, column: int | None = None) -> Candidate:
        write = partial(formulas.replacing, self.design, self.terms, mend)
        return self._candidate(mend, columns, write, column)

    def _candidate(
        self, mend: str, columns: Array, write: Callable[[], str], replaces: int | None = None
    ) -> Candidate:
        shape = "curved" if self.is_plain or not self.terms else "not the shape that the formula gives it"
        fault = f"The relation with {self.name} is {shape}"
        return Candidate(fault, mend, columns, write if self.terms else None, (self.name,), replaces)


def _curves(fit: RegressionFit, x: NumericPredictor) -> Iterator[Candidate]:
    """A square, a logarithm, and a spline or else a cubic."""
    if (distinct := len(np.unique(x.values))) < 3:
        return
    square = f"I({x.text}^2)" if x.terms else f"the square of {x.name}"
    spanned = x.is_plain or x.text in fit.design.names
    yield x.adding(square, _powers(x.values, 2, spanned))
    if logarithm := _logarithm(fit, x):
        yield logarithm
    if spline := _spline(x, distinct):
        yield spline
    elif distinct > 3 and x.terms:
        if square in fit.design.computed:
            yield x.adding(f"I({x.text}^3)", _powers(x.values, 3, spanned=True)[:, 1:])
        else:
            yield x.adding(f"{square} + I({x.text}^3)", _powers(x.values, 3, spanned))


def _logarithm(fit: RegressionFit, x: NumericPredictor) -> Candidate | None:
    if not x.is_plain or x.values.min() <= 0 or fit.family.predictors > 1:
        return None
    column = x.terms[0].start
    if not fit.estimate.known[column]:
        return None
    return x.replaced_by(f"log({x.text})", standardized(np.log(x.values))[:, None], column)


def _spline(x: NumericPredictor, distinct: int) -> Candidate | None:
    """With three more degrees of freedom than the predictor has now, unless it is in an interaction."""
    df = 3 + (sum(term.stop - term.start for term in x.terms) or 1)
    interacts = any(term.variables != (x.name,) for term in x.terms)
    if interacts or distinct <= 2 * df or df > MOST_SPLINE_DF:
        return None
    if (columns := spline_columns(standardized(x.values), df)) is None:
        return None
    return x.replaced_by(f"ns({x.text}, {df})" if x.terms else f"a spline in {x.name}", columns)


def _powers(values: Array, degree: int, spanned: bool) -> Array:
    """From the square up. Centring keeps digits, and changes nothing if the model spans the values."""
    x = standardized(values) if spanned else values / np.abs(values).max()
    return np.column_stack([standardized(x * x), standardized(x * x * x)][: degree - 1])


def _interactions(fit: RegressionFit, block: Block) -> Iterator[Candidate]:
    design = fit.design
    present = {frozenset(term.variables) for term in design.terms}
    strength = np.nan_to_num(np.abs(fit.estimate.coef) / fit.estimate.se).reshape(fit.family.predictors, -1)
    mains = [
        (term, factors[0])
        for term, factors in zip(design.terms, design.layout.terms, strict=True)
        if len(factors) == len(term.variables) == 1
        and factors[0].width <= MOST_PRODUCTS
        and design.variables[term.variables[0]].width == 1
    ]
    mains = sorted(mains, key=lambda main: -strength[:, main[0].span].max())[:MOST_PAIRED]
    columns = {term: np.apply_along_axis(standardized, 0, f.expand(block.columns)) for term, f in mains}
    for left, right in combinations(sorted(columns, key=lambda term: term.start), 2):
        names = (*left.variables, *right.variables)
        if (
            frozenset(names) not in present
            and columns[left].shape[1] * columns[right].shape[1] <= MOST_PRODUCTS
        ):
            products = (columns[left][:, :, None] * columns[right][:, None, :]).reshape(len(block), -1)
            fault = f"The association with {names[0]} depends on {names[1]}"
            write = partial(_with_interaction, design, left, right)
            yield Candidate(fault, f"the interaction {left.label}:{right.label}", products, write, names)


def _with_interaction(design: Design, left: Term, right: Term) -> str:
    texts = formulas.spellings(design)
    return formulas.with_term(design, f"{texts[left]}:{texts[right]}")


def _link(fit: RegressionFit, block: Block) -> Iterator[Candidate]:
    """A bend in the whole linear predictor, which no one variable shows."""
    eta = deletions(fit).eta
    if eta.ndim == 1 and sum(variable.width for variable in fit.design.variables.values()) > 1:
        x = standardized(eta if block.offset is None else eta - block.offset)
        fault = "The effects do not add up on this scale"
        yield Candidate(fault, "letting their sum bend", standardized(x * x)[:, None], None)
