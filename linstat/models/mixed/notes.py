"""What a reader must be told about a mixed fit, wherever it is shown."""

import numpy as np

from linstat.core.errors import listing
from linstat.design.design import Design, RandomDesign
from linstat.design.language.bars import bar_text, with_bars
from linstat.models.mixed.groups import components_of
from linstat.solvers.mixed.solution import MixedSolution


def edges(design: Design, solution: MixedSolution) -> list[str]:
    """A clause for each term whose maximum is on the edge of what a covariance can be."""
    clauses = []
    for component, rank, covariance in zip(
        components_of(design), solution.ranks, solution.covariances, strict=True
    ):
        names, group = component.names, component.grouping
        if rank == 0:
            clauses.append(f"the variance of {listing(names)} between groups of {group} is zero")
        elif rank == 1 and len(names) == 2:
            sign = "+1" if covariance[0, 1] > 0 else "-1"
            clauses.append(f"the correlation of {listing(names)} between groups of {group} is {sign}")
        elif rank < len(names):
            ways = "one direction" if rank == 1 else f"{rank} directions"
            clauses.append(f"the {len(names)} effects of {component.term.text} vary in only {ways}")
    return clauses


def simpler_formula(design: Design, solution: MixedSolution) -> str:
    """The formula without what the edges show the data cannot support."""
    found = list(
        zip(components_of(design), solution.structure.terms, solution.roots, solution.ranks, strict=True)
    )
    bars = []
    for term in design.random:
        own = [each[1:] for each in found if each[0].term is term]
        if not term.correlated:
            bars.append(_keeping(term, np.array([rank > 0 for *_, rank in own])))
        elif (rank := own[0][2]) in (0, len(term.names)):
            bars.append(term.text if rank else "")
        else:
            # What each column's effect adds to the variance of η, beyond what the columns before it could.
            columns, root = own[0][:2]
            added = ((columns.to_design @ root) ** 2).sum(axis=1) / (columns.to_design**2).sum(axis=1)
            highest = [
                each for each in term.terms if not any(set(each.factors) < set(o.factors) for o in term.terms)
            ]
            weakest = min(highest, key=lambda each: added[each.span].mean())
            kept = np.ones(len(term.names), dtype=bool)
            kept[weakest.span] = False
            bars.append(_keeping(term, kept) or bar_text("1", term.grouping))
    return with_bars(design.formula, filter(None, bars))


def _keeping(term: RandomDesign, columns: np.ndarray) -> str:
    """The term with only the slopes that have one of these columns."""
    slopes = [text for text, each in zip(term.written, term.terms, strict=True) if columns[each.span].any()]
    intercept = term.layout.intercept and columns[0]
    if not slopes:
        return bar_text("1", term.grouping) if intercept else ""
    return bar_text(" + ".join(slopes if intercept else ["0", *slopes]), term.grouping, term.correlated)


def laplace_note(solution: MixedSolution) -> str:
    """For a fit in which Laplace's error is material."""
    error = solution.laplace_error
    assert error is not None
    if solution.nodes > 1:
        return (
            "Laplace's approximation is poor for these groups, so the likelihood was integrated by adaptive "
            f"quadrature with {solution.nodes} nodes. quadrature=1 gives Laplace's answer, as lme4 does."
        )
    size = f"the coefficients by about {error.coefficients:.1f} standard errors"
    if abs(error.sd) > 0.03:
        size = f"a standard deviation by about {abs(error.sd):.0%}"
    is_scalar = [term.width for term in solution.structure.terms] == [1]
    return (
        "These estimates maximise Laplace's approximation, which is poor for these groups, and not the "
        f"likelihood itself: a better integral would move {size}."
        f"{' Leave quadrature out to integrate it accurately.' if is_scalar else ''}"
    )


def mixed_notes(design: Design, solution: MixedSolution) -> list[str]:
    notes, family, error = [], solution.model.family, solution.laplace_error
    if clauses := edges(design, solution):
        simpler = simpler_formula(design, solution)
        plain = "" if "|" in simpler else f", by {'ols' if family.is_least_squares else 'glm'}"
        advice = f" A simpler model is {simpler}{plain}." if simpler != design.formula else ""
        notes.append(
            f"The fit is singular: {listing(clauses)}. That is the maximum, on the boundary, and not a "
            f"failure to converge.{advice}"
        )
    if error is not None and error.is_material:
        notes.append(laplace_note(solution))
    if not family.is_least_squares:
        notes.append(
            "Coefficients, ratios, means and effects are conditional: they hold within a group, at random "
            "effects of zero, and are not averaged over the groups."
        )
    return notes
