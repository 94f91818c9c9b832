"""The curves and interactions that a formula might lack."""

from collections.abc import Callable, Iterator, Sequence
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
        yield from _curves(fit, block, name, values)
    yield from _interactions(fit, block)
    yield from _link(fit, block)


def _curves(fit: RegressionFit, block: Block, name: str, values: Array) -> Iterator[Candidate]:
    """A square, a logarithm, and a spline or else a cubic. A column of a matrix has no terms of its own."""
    design = fit.design
    terms = [term for term in design.terms if name in term.variables]
    alone = all(term.variables == (name,) for term in terms)
    text, single = quote(name) if terms else name, len(terms) == 1 and terms[0].stop - terms[0].start == 1
    factor = design.layout.terms[design.terms.index(terms[0])][0] if single and alone else None
    plain = factor == Numbers(name)
    if isinstance(factor, Numbers) and not plain:  # bend log(x), not x
        text, values = design.computed[factor.key], block.columns[factor.key]
    if (distinct := len(np.unique(values))) < 3:
        return
    shape = "curved" if plain or not terms else "not the shape that the formula gives it"

    def curve(mend: str, columns: Array, old: Sequence[Term] = (), replaces: int | None = None) -> Candidate:
        write = partial(formulas.replacing, design, old) if old else partial(formulas.with_term, design)
        formula = partial(write, mend) if terms else None
        return Candidate(f"The relation with {name} is {shape}", mend, columns, formula, (name,), replaces)

    square, spanned = f"I({text}^2)" if terms else f"the square of {name}", text in design.names or plain
    yield curve(square, _powers(values, 2, spanned))
    if plain and values.min() > 0 and fit.family.predictors == 1 and fit.estimate.known[terms[0].start]:
        yield curve(f"log({text})", standardized(np.log(values))[:, None], terms, terms[0].start)
    df = 3 + (sum(term.stop - term.start for term in terms) or 1)
    smooth = alone and distinct > 2 * df and df <= MOST_SPLINE_DF
    if smooth and (columns := spline_columns(standardized(values), df)) is not None:
        yield curve(f"ns({text}, {df})" if terms else f"a spline in {name}", columns, terms)
    elif distinct > 3 and terms and square not in design.computed:
        yield curve(f"{square} + I({text}^3)", _powers(values, 3, spanned))
    elif distinct > 3 and terms:
        yield curve(f"I({text}^3)", _powers(values, 3, True)[:, 1:])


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
