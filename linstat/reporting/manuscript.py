"""A report cut down to what a paper has: Methods, Results, a few tables and figures, and an appendix."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from linstat.reporting.authored import Authored, split
from linstat.reporting.content import (
    Code,
    Content,
    Figure,
    Notice,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    link,
    spans,
    walk,
)

_TABLES = (
    (("characteristics", "numbers|categories"), "describes the sample"),
    (("focus",), "gives the association of interest"),
    ((r"(ratios|differences)(-.+)?", r"estimates(-.+)?"), "gives the estimates"),
    (("contrasts",), "gives ratios along curves and within strata"),
    (("variances",), "gives the variation between groups"),
    (("constants|cutpoints",), "gives its other parameters"),
    (("class-means",), "gives the classes' means"),
    (("fit",), "gives the information criteria"),
    (("tests",), "tests the models against each other"),
)
_FIGURES = (
    (("focus", r"forest(-.+)?"), "shows the estimates"),
    (("subgroups",), "shows the association within subgroups"),
    (("path|ridge-trace",), "shows how the estimates depend on the penalty"),
    (("scores",), "shows how the classes separate"),
    (("fitted-line|predictions|curve",), "shows what the model predicts"),
)
"""Patterns of names, of which the first that the report has is taken, and what Results says of it."""
_PLACES = {
    "summary": ("summary",),
    "methods": ("data", "methods", "write-up"),
    "results": ("results", "estimates", "effects", "fit"),
    "diagnostics": ("diagnostics",),
    "checks": ("likelihood", "cross-check"),
}
"""The report's sections whose words, if the author gave any, go in each of the paper's."""


def manuscript(page: Page, authored: Authored, extra: Sequence[Content] = ()) -> Page:
    """From a report's page, without the author's words in it, and any tables that only a paper needs."""
    blocks = [*extra, *page.walk()]
    sections = {block.name: block for block in blocks if isinstance(block, Section)}

    def section(name: str, title: str, content: Sequence[Content]) -> Section:
        opening, subsections = split([block for place in _PLACES[name] for block in authored.get(place, ())])
        if name == "methods" and subsections:
            return Section(
                name, title, [*opening, *subsections, Section("analysis", "Statistical analysis", content)]
            )
        return Section(name, title, [*opening, *content, *subsections])

    def prose(name: str) -> list[Content]:
        found = sections[name].blocks if name in sections else ()
        return [replace(block, style="") for block in found if isinstance(block, Paragraph)]

    tables = {block.name: block for block in blocks if isinstance(block, Table)}
    if "subgroups" in tables:  # whose figure gives the same strata, averaged as the main effect is
        tables.pop("contrasts", None)
    if "results" in sections:  # only a comparison's words rest on the information criteria
        tables.pop("fit", None)
    shown = [
        *_chosen(list(tables.values()), _TABLES),
        *_chosen([block for block in blocks if isinstance(block, Figure)], _FIGURES),
    ]
    results = [*(prose("results") or prose("summary")), *_pointers(shown)]
    verdict = [block for block in sections["summary"].blocks if isinstance(block, Notice)][-1:]
    checks = (
        [block for block in sections["cross-check"].blocks if isinstance(block, Table)]
        if "cross-check" in sections
        else []
    )
    appendix = [
        section("diagnostics", "Diagnostics", [*_findings(sections.get("diagnostics"))]),
        section("checks", "Checks of the calculations", [*map(_unlinked, verdict), *checks]),
        *(_for_paper(sections[name]) for name in ("unchecked", "remake") if name in sections),
    ]
    parts = [
        section("summary", "Summary", []),
        section("methods", "Methods", prose("methods")),
        section("results", "Results", [*results, *(block for found, _ in shown for block in found)]),
        Section("appendix", "Appendix", [part for part in appendix if part.blocks]),
    ]
    return Page(page.title, [part for part in parts if part.blocks], banner=page.banner)


Shown = tuple[Sequence[Table | Figure], str]


def _chosen(blocks: Sequence[Table | Figure], wanted: Sequence[tuple[Sequence[str], str]]) -> Iterator[Shown]:
    for patterns, purpose in wanted:
        matches = ([block for block in blocks if re.fullmatch(each, block.name)] for each in patterns)
        if found := next(filter(None, matches), None):
            yield found, purpose


def _pointers(shown: Sequence[Shown]) -> Iterator[Paragraph]:
    """A sentence for each table and figure, since a journal wants every one cited."""
    text: list[str | Span] = []
    for found, purpose in shown:
        for place, block in enumerate(found):
            kind = type(block).__name__
            text += [" and " if place else " " if text else "", link(kind, f"{kind.lower()}-{block.name}")]
        verb, _, rest = purpose.partition(" ")
        text.append(f" {verb.removesuffix('s') if len(found) > 1 else verb} {rest}.")
    if text:
        yield Paragraph(text)


def _findings(section: Section | None) -> Iterator[Content]:
    """Each question with its answer and advice, without the plots and commands that led to them."""
    for block in section.blocks if section else ():
        if not isinstance(block, Section):
            yield block
        elif block.status:
            said = [each for each in walk(block.blocks) if isinstance(each, Paragraph) and not each.style]
            yield replace(block, blocks=said)


def _for_paper(section: Section) -> Section:
    blocks = [
        replace(each, text=each.in_paper) if isinstance(each, Code) and each.in_paper else each
        for each in section.blocks
    ]
    return replace(section, blocks=blocks)


def _unlinked(notice: Notice) -> Notice:
    """A verdict without its directions to sections that the paper lacks."""
    return replace(notice, text=spans(notice.text)[:1])
