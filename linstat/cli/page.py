"""The options of a report."""

# ruff: noqa: RUF009  (`option` is `dataclasses.field`)

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import linstat
from linstat.cli.groups import given, option, pairs, steps
from linstat.core.errors import DataError

if TYPE_CHECKING:
    from linstat.reporting.reports import Report


@dataclass(frozen=True)
class PageOptions:
    heading = "Report"

    output: Path | None = option(
        None, "The file to write: .html, or .docx for a paper.", "--output", "-o", metavar="FILE"
    )
    focus: str | None = option(None, "The predictor that the study is about.", metavar="COLUMN")
    verify: bool | None = option(
        None, "Check the numbers and the derivation (the default).", "--verify/--no-verify"
    )
    title: str | None = option(None, "The report's title.", metavar="TEXT")
    label: list[str] | None = option(
        None, 'A column\'s label, as in "mass=Body mass". Repeat it for several.', metavar="TEXT"
    )
    per: list[str] | None = option(
        None, "A number's step, as in age=10. Repeat it for several.", metavar="TEXT"
    )
    text: Path | None = option(None, "A Markdown file of your own words, by section.", metavar="FILE")
    templates: Path | None = option(None, "A folder of your own Jinja templates.", metavar="FOLDER")
    figures: Path | None = option(None, "Also save every figure there.", metavar="FOLDER")
    figure_format: str | None = option(None, "svg (the default), pdf or png.", metavar="FORMAT")
    tables: Path | None = option(None, "Also save the tables as .csv, .md, .tex or .docx.", metavar="FILE")
    open: bool = option(False, "Open the report in the browser.")

    def __post_init__(self) -> None:
        if self.output:
            from linstat.reporting.exports.document import require_report_format

            require_report_format(self.output)
        if self.figure_format and not self.figures:
            raise DataError("--figure-format goes with --figures.")
        self._by_column()

    def _by_column(self) -> dict[str, Any]:
        return {"labels": pairs(self.label, "--label", "mass=Body mass"), "per": steps(self.per)}

    def write(self, subject: Any, path: Path | None, level: float, seed: int, test: Any = None) -> "Report":
        """Write the report of a fit or a comparison, with the figures and tables that were asked for."""
        options = {name: value for name, value in given(self).items() if name not in ("output", "label")}
        return linstat.report(subject, path, level=level, seed=seed, test=test, **options | self._by_column())
