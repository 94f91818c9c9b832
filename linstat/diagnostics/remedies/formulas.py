"""A fit's formula with a change, for a remedy to paste."""

from collections.abc import Collection

from linstat.design.design import Design, Term
from linstat.design.language.bars import split_absorbed, with_terms
from linstat.design.language.expression import parse
from linstat.design.language.terms import ExpandedTerms
from linstat.design.language.tokens import quote
from linstat.diagnostics.evidence.examination import rows_of
from linstat.models.parametric import ParametricFit


def spellings(design: Design) -> dict[Term, str]:
    """How a formula writes each of the design's terms."""
    terms = ExpandedTerms(split_absorbed(parse(design.formula).args[1])[0], list(design.variables)).terms
    return {
        term: ":".join(node.text for node in nodes) for term, nodes in zip(design.terms, terms, strict=True)
    }


def with_term(design: Design, term: str) -> str:
    """The formula as it was written, and one more term."""
    return with_terms(design.formula.rstrip(), term)


def replacing(design: Design, old: Collection[Term], new: str = "") -> str:
    """The formula, written out term by term, with `new` where the first of the `old` terms stood."""
    first = next((term for term in design.terms if term in old), None)
    right = [] if design.layout.intercept or design.absorbed else ["0"]
    for term, text in spellings(design).items():
        if term not in old:
            right.append(text)
        elif term == first and new:
            right.append(new)
    right += [term.text for term in design.random]
    return f"{design.response.expression} ~ {' + '.join(right) or 1}{_after_bar(design)}"


def _after_bar(design: Design) -> str:
    factors = [":".join(map(quote, factor.columns)) for factor in design.absorbed]
    return f" | {' + '.join(factors)}" if factors else ""


def without_variable(design: Design, name: str) -> str | None:
    """The formula less every term that uses a variable, or None if that leaves nothing to estimate."""
    if any(
        name in term.grouping or any(name in own.variables for own in term.terms) for term in design.random
    ):
        return None
    old = {term for term in design.terms if name in term.variables}
    return replacing(design, old) if design.layout.intercept or len(old) < len(design.terms) else None


def with_response(design: Design, response: str) -> str:
    """The same predictors for another response."""
    return f"{response} ~ {design.formula[parse(design.formula).stop :].strip()}"


def logged_response(fit: ParametricFit) -> str | None:
    """The formula of a linear model for the log of its response, if that is positive in every row."""
    response = fit.design.response
    if not fit.family.is_least_squares or response.transformed:
        return None
    if rows_of(fit).sum(lambda block: block.y.min(), min) <= 0:
        return None
    return with_response(fit.design, f"log({response.expression})")
