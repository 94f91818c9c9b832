"""What a report is made of. A new section, or what a model adds to one, is one function and one line here.

A piece takes a `Study` and yields content. Its module is imported only for a fit that it applies to.
"""

from collections.abc import Callable, Iterator
from pkgutil import resolve_name
from typing import Any

from linstat.reporting.content import Content
from linstat.reporting.study import Study

SECTIONS = {
    "summary": "Summary",
    "data": "Data",
    "estimates": "Estimates",
    "effects": "Effects",
    "fit": "Fit",
    "diagnostics": "Diagnostics",
    "likelihood": "Likelihood",
    "cross-check": "Cross-check",
    "write-up": "Write-up",
}

# The section, the piece, and the kinds of fit that get it (see `Study.kinds`), in the order of the page.
PIECES: list[tuple[str, str, str]] = [
    # summary
    ("summary", "sections.summary:opening", "all"),
    ("summary", "sections.summary:main_estimates", "regression"),
    ("summary", "models.lda:main", "lda"),
    ("summary", "models.local:main", "local"),
    ("summary", "sections.summary:largest_coefficients", "ridge lasso elastic_net"),
    ("summary", "sections.summary:trust", "all"),
    # data
    ("data", "sections.data:source", "all"),
    ("data", "sections.data:distributions", "all"),
    ("data", "sections.data:missing_codes", "all"),
    ("data", "sections.data:category_codes", "all"),
    # estimates
    ("estimates", "sections.coefficients:table", "regression"),
    ("estimates", "sections.coefficients:ratios", "regression"),
    ("estimates", "sections.contrasts:ratios", "regression"),
    ("estimates", "sections.coefficients:plot", "regression"),
    ("estimates", "sections.coefficients:profiles", "regression"),
    ("estimates", "sections.coefficients:sensitivity", "ols"),
    ("estimates", "sections.coefficients:reading", "regression"),
    ("estimates", "models.lda:scores", "lda"),
    ("estimates", "models.lda:classes", "lda"),
    ("estimates", "models.lda:directions", "lda"),
    ("estimates", "models.lda:log_odds", "lda"),
    ("estimates", "models.lda:scatter", "lda"),
    ("estimates", "models.local:curve", "local"),
    ("estimates", "models.local:neighbourhood", "local"),
    ("estimates", "models.ridge:estimates", "ridge"),
    ("estimates", "models.ridge:trace", "ridge"),
    ("estimates", "models.lasso:estimates", "lasso elastic_net"),
    ("estimates", "models.lasso:path", "lasso elastic_net"),
    ("estimates", "models.lasso:selection", "lasso elastic_net"),
    # effects
    ("effects", "figures.curves:adjusted", "regression ridge lasso elastic_net lda"),
    ("effects", "models.local:values", "local"),
    ("effects", "figures.surfaces:plane", "ols"),
    ("effects", "figures.surfaces:boundary", "regression lda"),
    ("effects", "sections.effects:marginal", "regression"),
    ("effects", "sections.effects:comparisons", "regression"),
    # fit
    ("fit", "sections.goodness:criteria", "all"),
    ("fit", "sections.goodness:terms", "regression"),
    ("fit", "sections.goodness:iterations", "regression"),
    ("fit", "models.lda:separation_tables", "lda"),
    ("fit", "models.local:width", "local"),
    ("fit", "sections.accuracy:out_of_sample", "all"),
    ("fit", "models.ridge:choice", "ridge"),
    ("fit", "models.lasso:choice", "lasso elastic_net"),
    # diagnostics
    ("diagnostics", "sections.diagnostics:findings", "all"),
    ("diagnostics", "sections.diagnostics:reference_tests", "regression"),
    # likelihood
    ("likelihood", "sections.likelihood:derivation", "all"),
    ("likelihood", "figures.profile:three_tests", "regression"),
    ("likelihood", "sections.likelihood:solver_path", "regression"),
    # cross-check
    ("cross-check", "sections.checks:cross_check", "all"),
    # write-up
    ("write-up", "sections.writeup:paragraphs", "all"),
    ("write-up", "sections.writeup:remaking", "all"),
    ("write-up", "sections.writeup:limits", "all"),
]


WITH_CHECKS = [("sections.diagnostics:classical", "gaussian")]
"""Work for `Study.once` that imports what the checks import, and so is done with them in their process."""

WAITING = (
    "sections.diagnostics:reference_tests",
    "sections.likelihood:derivation",
    "sections.summary:trust",
    "sections.checks:",
    "sections.writeup:",
)
"""The pieces that wait for that process, and so are written last."""


def pieces(study: Study[Any]) -> list[tuple[str, str]]:
    """The section and the name of each piece that this fit gets."""
    return [(section, piece) for section, piece, kinds in PIECES if study.kinds & set(kinds.split())]


def with_checks(study: Study[Any]) -> list[Callable[[Study[Any]], Any]]:
    return [function(work) for work, kinds in WITH_CHECKS if study.kinds & set(kinds.split())]


def function(name: str) -> Callable[[Study[Any]], Any]:
    return resolve_name(f"linstat.reporting.{name}")


def contents(study: Study[Any], section: str) -> Iterator[Content]:
    """What the pieces of one section say about this fit."""
    for place, piece in pieces(study):
        if place == section:
            yield from function(piece)(study)
