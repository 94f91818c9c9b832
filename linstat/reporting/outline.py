"""What every report is made of. A model's own pieces are named in its entry of `models.catalogue`.

A piece takes a `Study` and yields content. Its module is imported only for a fit that it applies to.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from linstat.models.abilities import has_estimate, has_glm_residuals
from linstat.models.catalogue import located
from linstat.reporting.content import Content, Table, spans, words
from linstat.reporting.study import Study


class Outline(NamedTuple):
    """A section's heading, and the pieces that stand before and after the model's own."""

    heading: str
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


SECTIONS = {
    "summary": Outline(
        "Summary", ("focus.pieces:opening", "sections.summary:opening"), ("sections.summary:trust",)
    ),
    "data": Outline(
        "Data",
        (
            "sections.data:source",
            "focus.pieces:characteristics",
            "sections.data:distributions",
            "sections.data:missing_codes",
            "sections.data:category_codes",
        ),
    ),
    "estimates": Outline("Estimates", ("focus.pieces:table", "focus.pieces:in_subgroups")),
    "effects": Outline("Effects"),
    "fit": Outline(
        "Fit",
        ("sections.goodness:criteria",),
        ("sections.accuracy:out_of_sample", "sections.performance:as_a_prediction_model"),
    ),
    "diagnostics": Outline("Diagnostics", ("sections.diagnostics:findings",)),
    "likelihood": Outline("Likelihood", ("sections.likelihood:derivation",)),
    "cross-check": Outline("Cross-check", ("sections.checks:cross_check",)),
    "write-up": Outline(
        "Write-up", ("sections.writeup:paragraphs", "sections.writeup:remaking", "sections.writeup:limits")
    ),
}

WAITING = (
    "sections.diagnostics:reference_tests",
    "sections.likelihood:derivation",
    "sections.summary:trust",
    "sections.checks:",
    "sections.writeup:paragraphs",
    "sections.writeup:limits",
)
"""The pieces that wait for the checks, and so are written last."""


def pieces(study: Study[Any]) -> list[tuple[str, str]]:
    """The section and the name of each piece that this fit gets."""
    own = study.fit.spec.pieces
    return [
        (section, piece)
        for section, outline in SECTIONS.items()
        for piece in (*outline.before, *own.get(section, ()), *outline.after)
        if study.focus or not piece.startswith("focus.")
    ]


def with_checks(study: Study[Any]) -> list[Callable[[Study[Any]], Any]]:
    """Work for `Study.once` that imports what the checks import, and so is done with them."""
    least_squares = has_glm_residuals(study.fit) and study.fit.family.is_least_squares
    return [function("sections.diagnostics:classical")] if least_squares else []


def function(name: str) -> Callable[[Study[Any]], Any]:
    return located("reporting", name)


def contents(study: Study[Any], section: str) -> Iterator[Content]:
    """What the pieces of one section say about this fit."""
    for place, piece in pieces(study):
        if place == section:
            for content in function(piece)(study):
                yield _naming_clusters(study, content) if section in ("estimates", "effects") else content


def _naming_clusters(study: Study[Any], content: Content) -> Content:
    """A table may be exported alone, so it says what its errors are clustered by."""
    fit = study.fit
    if not (isinstance(content, Table) and has_estimate(fit) and fit.covariance.clusters):
        return content
    errors = fit.covariance.description
    if errors in words(content.note):
        return content
    return replace(content, note=[*spans(content.note), f" Standard errors are {errors}."])
