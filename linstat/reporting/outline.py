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
    ("summary", "summary:opening", "all"),
    ("summary", "summary:main_estimates", "regression"),
    ("summary", "lda:main", "lda"),
    ("summary", "local:main", "local"),
    ("summary", "summary:largest_coefficients", "ridge lasso elastic_net"),
    ("summary", "summary:trust", "all"),
    # data
    ("data", "data:source", "all"),
    ("data", "data:distributions", "all"),
    ("data", "data:missing_codes", "all"),
    ("data", "data:category_codes", "all"),
    # estimates
    ("estimates", "coefficients:table", "regression"),
    ("estimates", "coefficients:ratios", "regression"),
    ("estimates", "contrasts:ratios", "regression"),
    ("estimates", "coefficients:plot", "regression"),
    ("estimates", "coefficients:profiles", "regression"),
    ("estimates", "coefficients:sensitivity", "ols"),
    ("estimates", "coefficients:reading", "regression"),
    ("estimates", "lda:scores", "lda"),
    ("estimates", "lda:classes", "lda"),
    ("estimates", "lda:directions", "lda"),
    ("estimates", "lda:log_odds", "lda"),
    ("estimates", "lda:scatter", "lda"),
    ("estimates", "local:curve", "local"),
    ("estimates", "local:neighbourhood", "local"),
    ("estimates", "ridge:estimates", "ridge"),
    ("estimates", "ridge:trace", "ridge"),
    ("estimates", "lasso:estimates", "lasso elastic_net"),
    ("estimates", "lasso:path", "lasso elastic_net"),
    ("estimates", "lasso:selection", "lasso elastic_net"),
    # effects
    ("effects", "curves:adjusted", "regression ridge lasso elastic_net lda"),
    ("effects", "local:values", "local"),
    ("effects", "surfaces:plane", "ols"),
    ("effects", "surfaces:boundary", "regression lda"),
    ("effects", "effects:marginal", "regression"),
    ("effects", "effects:comparisons", "regression"),
    # fit
    ("fit", "goodness:criteria", "all"),
    ("fit", "goodness:terms", "regression"),
    ("fit", "goodness:iterations", "regression"),
    ("fit", "lda:separation_tables", "lda"),
    ("fit", "local:width", "local"),
    ("fit", "accuracy:out_of_sample", "all"),
    ("fit", "ridge:choice", "ridge"),
    ("fit", "lasso:choice", "lasso elastic_net"),
    # diagnostics
    ("diagnostics", "diagnostics:findings", "all"),
    ("diagnostics", "diagnostics:reference_tests", "regression"),
    # likelihood
    ("likelihood", "likelihood:derivation", "all"),
    ("likelihood", "profile:three_tests", "regression"),
    ("likelihood", "likelihood:solver_path", "regression"),
    # cross-check
    ("cross-check", "checks:cross_check", "all"),
    # write-up
    ("write-up", "writeup:paragraphs", "all"),
    ("write-up", "writeup:remaking", "all"),
    ("write-up", "writeup:limits", "all"),
]


WITH_CHECKS = [("diagnostics:classical", "gaussian")]
"""Work for `Study.once` that imports what the checks import, and so is done with them in their process."""

WAITING = ("diagnostics:reference_tests", "likelihood:derivation", "summary:trust", "checks:", "writeup:")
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
