"""Does the formula miss a curve or an interaction?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice

import numpy as np

from linstat.core.block import Block
from linstat.core.layout import Numbers
from linstat.core.types import Array
from linstat.design.design import Design, Term
from linstat.design.tokens import quote
from linstat.diagnostics import formulas
from linstat.diagnostics.additions import Addition, Working
from linstat.diagnostics.commands import Call
from linstat.diagnostics.examination import (
    EVIDENCE,
    Unanswerable,
    deletions,
    has_outcomes,
    numeric_columns,
    require_residuals,
    sample_of,
    sampling,
)
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.smoothing import spline_columns, standardized
from linstat.diagnostics.wording import change, evidence, percent, slopes
from linstat.models.regression import RegressionFit

MOST_CURVES = 200
MOST_PAIRED = 10
"""Interactions are tried among this many terms: the strongest, in a model with more."""
MOST_PRODUCTS = 12
"""Columns in one interaction."""
MATERIAL_SHIFT = 0.2
"""In residual standard deviations, or in log-odds. Half of it is material for the log of a count."""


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


def ask(fit: RegressionFit) -> Finding | None:
    block = sample_of(fit)
    if not fit.design.terms:
        return None
    require_residuals(fit, 4)
    working, tried = Working.of(fit), 0
    found: list[tuple[float, Candidate, Addition]] = []
    for source in (_curves, _interactions, _link):
        for candidate in source(fit, block):
            if addition := working.add(candidate.columns):
                tried += 1
                found.append((_merit(working, candidate, addition), candidate, addition))
                found = sorted(found, key=lambda entry: -entry[0])[:8]
    if not tried:
        if any(len(np.unique(x)) > 2 for x in numeric_columns(fit, block).values()):
            raise Unanswerable("the formula already bends as much as these rows can show")
        return Finding("ok", f"No predictor takes enough values to bend.{sampling(fit)}")
    tested = [(min(working.confirmed(addition) * tried, 1), c, addition) for _, c, addition in found]
    p, candidate, addition = next((entry for entry in tested if entry[0] < EVIDENCE), tested[0])
    size, effect = _effect(working, candidate, addition)
    plot = {"variables": candidate.variables}
    if p >= EVIDENCE:
        message = f"No curve or interaction clearly improves the fit, of {tried:,} tried."
        message += (
            f" The nearest is {candidate.mend} ({evidence(p)}, allowing for the search)." if p < 0.2 else ""
        )
        return Finding("ok", message + sampling(fit), plot=plot)
    message = f"{candidate.fault} ({evidence(p)}): {candidate.mend} {effect}."
    message += " That is too little to matter for most uses." if size < 1 else ""
    return Finding(
        severity(size), message + sampling(fit), _remedy(fit, candidate, addition), size, plot=plot
    )


def _merit(working: Working, candidate: Candidate, addition: Addition) -> float:
    """The gain in fit, less a price for each new coefficient, so that the simplest mend wins."""
    gain, df = addition.gain, addition.df
    if candidate.replaces is not None:  # dropping the old column gives back its Wald statistic
        solution = working.fit.solution
        row = solution.model.to_design[candidate.replaces]
        variance = row @ working.bread @ row + np.sum((row @ addition.along) ** 2)
        gain, df = gain - (row @ (solution.gamma + addition.moves)) ** 2 / variance, 0
    if working.fit.family.has_dispersion:
        return -len(working.score) * np.log(max(1 - gain / working.square, 1e-14)) - 4 * df
    return gain / working.dispersion() - 4 * df


def _effect(working: Working, candidate: Candidate, addition: Addition) -> tuple[float, str]:
    """How far the mend moves the fitted values, and the other coefficient that it moves most."""
    fit, gain = working.fit, addition.gain
    if fit.family.has_dispersion:
        shift = np.sqrt(gain / len(working.score) / working.dispersion(gain, addition.df))
        size = shift / MATERIAL_SHIFT
        words = f"moves the fitted values by typically {shift:,.2f} residual standard deviations"
        words = "leaves next to no residual" if shift > 100 else words
    else:
        shift = np.sqrt(gain / np.einsum("naa->", working.weight))
        size = shift / MATERIAL_SHIFT * (1 if has_outcomes(fit) else 2)
        what = "odds" if fit.family.link == "logit" else "risks" if has_outcomes(fit) else "means"
        words = f"moves the fitted {what} by typically {percent(np.expm1(min(shift, 5)))}"
    others = slopes(fit).reshape(fit.family.predictors, -1).copy()
    others[:, : fit.design.layout.intercept] = False
    for term in fit.design.terms:
        others[:, term.span] &= not {*term.variables} & {v.partition("[")[0] for v in candidate.variables}
    moves = fit.solution.model.to_design @ addition.moves
    errors = np.nan_to_num(np.abs(moves) / fit.estimate.se) * others.ravel()
    if candidate.variables and candidate.replaces is None and not sampling(fit) and errors.max() >= 1:
        worst, coef = errors.argmax(), fit.estimate.coef
        about = "" if fit.family.is_least_squares else "roughly "
        words += (
            f", and takes {fit.estimate.labels[worst]} {about}{change(coef[worst], (coef + moves)[worst])}"
        )
    return min(float(size), 100), words


def _remedy(fit: RegressionFit, candidate: Candidate, addition: Addition) -> Remedy:
    call = Call.of(fit)
    if candidate.formula:
        return Remedy(f"Refit with {candidate.mend}.", call.changed(formula=candidate.formula()))
    if candidate.variables:
        return Remedy(f"Add {candidate.mend} to the matrix as a column, and refit.")
    convex = (addition.whiten @ addition.step)[0] > 0
    if convex and (logged := formulas.logged_response(fit)):
        return Remedy(
            "Model the log of the response, on which effects multiply.", call.changed(formula=logged)
        )
    return Remedy(
        "Try another scale for the response, another link, or interactions among the main predictors."
    )


def _curves(fit: RegressionFit, block: Block) -> Iterator[Candidate]:
    design = fit.design
    for name, values in islice(numeric_columns(fit, block).items(), MOST_CURVES):
        terms = [term for term in design.terms if name in term.variables]
        alone = all(term.variables == (name,) for term in terms)
        text, single = quote(name) if terms else name, len(terms) == 1 and terms[0].stop - terms[0].start == 1
        factor = design.layout.terms[design.terms.index(terms[0])][0] if single and alone else None
        plain = factor == Numbers(name)
        if isinstance(factor, Numbers) and not plain:  # bend log(x), not x
            text, values = design.computed[factor.key], block.columns[factor.key]
        if (distinct := len(np.unique(values))) < 3:
            continue
        x, fault = (
            standardized(values),
            f"The relation with {name} is not the shape that the formula gives it",
        )
        if plain or not terms:
            fault = f"The relation with {name} is curved"

        def curve(
            mend: str, columns: Array, old: list[Term] | None = None, replaces: int | None = None
        ) -> Candidate:
            write = (
                partial(formulas.replacing, design, old, mend)
                if old
                else partial(formulas.with_term, design, mend)
            )
            return Candidate(fault, mend, columns, write if terms else None, (name,), replaces)

        square = f"I({text}^2)" if terms else f"the square of {name}"
        yield curve(square, _powers(values, 2, single or not terms))
        if plain and values.min() > 0 and fit.family.predictors == 1 and fit.estimate.known[terms[0].start]:
            yield curve(f"log({text})", standardized(np.log(values))[:, None], terms, terms[0].start)
        df = 3 + (sum(term.stop - term.start for term in terms if term.variables == (name,)) or 1)
        if alone and distinct > 2 * df and df <= 12 and (columns := spline_columns(x, df)) is not None:
            yield curve(f"ns({text}, {df})" if terms else f"a spline in {name}", columns, terms)
        elif distinct > 3 and terms and square not in design.computed:
            yield curve(f"{square} + I({text}^3)", _powers(values, 3, single))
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
