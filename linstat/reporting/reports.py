"""The report of a fit or of a comparison, and any one of its figures."""

import webbrowser
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linstat.core.errors import DataError, read_count, require_choice
from linstat.core.system.progress import announce
from linstat.core.system.threads import single_threaded_blas
from linstat.data.sources import open_table
from linstat.design.design import Design
from linstat.diagnostics.evidence.holdout import Holdout
from linstat.inference.distributions import require_level
from linstat.models.adoption.subject import as_fit
from linstat.models.comparison import Comparison
from linstat.models.fit import Fit
from linstat.models.steps import checked_steps, powers
from linstat.reporting import outline
from linstat.reporting.authored import Authored, read_text, with_text
from linstat.reporting.background import beside
from linstat.reporting.content import Content, Figure, Page, Section, Table, walk
from linstat.reporting.exports.document import (
    FIGURE_FORMATS,
    Document,
    Location,
    is_word,
    require_report_format,
    table_suffix,
)
from linstat.reporting.exports.html import compile_ahead, draw_ahead, templates_in
from linstat.reporting.focus.changes import checked_focus
from linstat.reporting.focus.pieces import across_models, sample_table
from linstat.reporting.manuscript import manuscript
from linstat.reporting.sections import comparison, side_by_side, summary
from linstat.reporting.study import Study, verified
from linstat.reporting.tables.options import checked_labels
from linstat.verification.check import Checks

if TYPE_CHECKING:
    import matplotlib.figure

    from linstat.diagnostics.finding import Finding


@dataclass(frozen=True, eq=False, repr=False)
class Report(Document):
    """What `report` gives."""

    checks: Checks | None = None
    """None if verification was skipped."""
    concerns: Sequence["Finding"] = ()
    paper: Page | None = None
    """What a .docx file holds."""

    def save(self, path: Location) -> Path:
        """Write the HTML file or, to a .docx path, the sections of a paper."""
        require_report_format(path)
        if not is_word(path) or self.paper is None:
            return super().save(path)
        from linstat.reporting.exports.word import page_as_word

        return self._write(Path(path), page_as_word(self.paper))

    @property
    def disagreeing(self) -> Checks:
        return Checks() if self.checks is None else self.checks.disagreeing


def report(
    subject: Fit | Comparison | Any,
    path: Location | None = None,
    *,
    focus: str | None = None,
    verify: bool = True,
    title: str | None = None,
    labels: Mapping[str, str] | None = None,
    per: Mapping[str, float] | None = None,
    text: Location | None = None,
    level: float = 0.95,
    test: Any = None,
    templates: Location | None = None,
    figures: Location | None = None,
    figure_format: str = "svg",
    tables: Location | None = None,
    seed: int = 0,
    open: bool = False,
) -> Report:
    """Write the report of a fit or of a comparison as one HTML file. What it returns displays in a notebook.

    Args:
        subject: A fit, a comparison, or a fitted statsmodels result, which is refitted.
        path: Where to write it; nowhere by default. A .docx file gets a paper's sections, in Word.
        focus: The predictor that the study is about. The report then opens with its effect.
        verify: Whether to check the derivation and the numbers. The page says so if they were not.
        labels: What to call columns, as in {"body_mass_g": "Body mass (g)"}.
        per: The step for which a number's effect is given, as in {"age": 10}.
        text: A Markdown file whose headings name sections, which then open with the words under them.
        level: The confidence level of every interval.
        test: Held-out data, on which the predictions are scored and diagnosed.
        templates: A folder whose report.html extends "linstat/report.html" and overrides some of its blocks.
        figures: A folder in which to save every figure as well, in `figure_format`: "svg", "pdf" or "png".
        tables: A .csv, .md, .tex or .docx file in which to save the tables as well.
        seed: Seeds the sample of a large table that the plots show.
        open: Whether to show the written file in the browser.

    >>> import linstat
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 8, 13, 12]}
    >>> page = report(linstat.ols("y ~ x", data), verify=False)
    >>> page.page.title, "estimates" in page.tables, "forest" in page.figures
    ('Linear regression of y', True, True)
    """
    fits = _fits_of(subject, "report")
    require_report_format(path)
    if is_word(path) and templates is not None:
        raise DataError("templates shape the HTML page, and mean nothing for a .docx file.")
    require_choice("figure_format", figure_format, FIGURE_FORMATS)
    if tables is not None:
        table_suffix(tables)
    if open and path is None:
        raise DataError("open shows the written file, so it needs a path to write it to.")
    own_files = [] if templates is None else templates_in(templates)
    authored: Authored = {}
    if text is not None:
        own_files.append(Path(text).expanduser())
        authored = read_text(own_files[-1])
    studies, inputs = _studies(fits, level, labels, test, seed, verify, title)
    places = {"text": text, "templates": templates, "figures": figures, "tables": tables}
    files = {name: _as_shown(place, fits[0]) for name, place in places.items() if place is not None}
    if figures is not None and figure_format != "svg":
        files["figure_format"] = figure_format
    studies = [replace(study, files={**study.files, **files}) for study in _asking(studies, focus, per)]
    # Beside other work, BLAS's own threads spend longer waiting for one another than they save.
    with single_threaded_blas(), _checking(studies, alone=not isinstance(subject, Comparison)):
        if isinstance(subject, Comparison):
            page, template = comparison.page(subject, studies), "comparison.html"
        else:
            page, template = _page(studies[0], draw=not is_word(path)), "report.html"
        checks = Checks(check for study in studies for check in study.checks or ()) if verify else None
    concerns = [finding for study in studies for finding in study.findings.concerns]
    has_first = any(isinstance(block, Table) and block.name == "characteristics" for block in page.walk())
    wants_first = (is_word(path) or studies[-1].has_focus) and not has_first
    sample = sample_table(studies[-1]) if wants_first else []
    paper = manuscript(page, authored, sample)
    made = Report(
        with_text(page, authored), template, templates, (*inputs, *own_files), checks, concerns, paper
    )
    if path is not None:
        made.save(path)
    if figures is not None:
        made.save_figures(figures, figure_format)
    if tables is not None:
        made.save_tables(tables)
    if open and path is not None:
        webbrowser.open(Path(path).expanduser().resolve().as_uri())
    return made


def plot(
    subject: Fit | Comparison | Any,
    name: str,
    *,
    focus: str | None = None,
    labels: Mapping[str, str] | None = None,
    per: Mapping[str, float] | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> "matplotlib.figure.Figure":
    """Any figure of the report, as a matplotlib `Figure`. An unknown name raises an error that lists them.

    >>> import linstat
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 8, 13, 12]}
    >>> plot(linstat.ols("y ~ x", data), "fitted-line").axes[0].get_xlabel()
    'x'
    """
    from linstat.reporting.figures.drawing import compose

    studies, _ = _studies(_fits_of(subject, "plot"), level, labels, None, seed)
    studies = _asking(studies, focus, per)
    blocks: Iterator[Content]
    if isinstance(subject, Comparison):
        blocks = chain(
            across_models(dict(zip(subject.fits, studies, strict=True))),
            side_by_side.estimates(subject, studies),
        )
    else:
        blocks = (block for section in outline.SECTIONS for block in outline.contents(studies[0], section))
    known = []
    for figure in (inner for block in blocks for inner in walk([block]) if isinstance(inner, Figure)):
        if figure.name == name:
            return compose(figure.panels)
        known.append(figure.name)
    raise DataError(f"This report has no figure {name!r}. Its figures are: {', '.join(known) or 'none'}.")


def _fits_of(subject: Fit | Comparison, function: str) -> list[Fit]:
    if isinstance(subject, Comparison):
        return list(subject.fits.values())
    return [as_fit(subject, function, takes="a fit or a comparison")]


def _studies(
    fits: list[Fit],
    level: float,
    labels: Mapping[str, str] | None,
    test: Any,
    seed: int,
    verify: bool = False,
    title: str | None = None,
) -> tuple[list[Study[Fit]], list[Path]]:
    """A study of each fit, and the files behind them."""
    require_level(level)
    seed, labels = read_count("seed", seed, 0), checked_labels(labels, _labelled_names(fits))
    inputs = [path for fit in fits if fit.dataset for path in fit.dataset.loaded.paths]
    if test is None:
        return [Study(fit, level, labels, None, seed, verify, title) for fit in fits], inputs
    studies, table = [], open_table(test, na=fits[0].design.na)
    for fit in fits:
        held_out = Holdout.of(fit, table)
        files = {"test": held_out.file or "test.csv"}
        studies.append(Study(fit, level, labels, held_out, seed, verify, title, files))
        inputs += held_out.paths
    return studies, inputs


def _asking(
    studies: list[Study[Fit]], focus: str | None, per: Mapping[str, float] | None
) -> list[Study[Fit]]:
    designs = [study.fit.design for study in studies]
    numbers = [name for design in designs for name, _ in powers(design).values()]
    numbers += [name for design in designs for name in _curved(design)]
    per = checked_steps(per, list(dict.fromkeys(numbers)))
    focus = None if focus is None else checked_focus(focus, designs)
    return [replace(study, focus=focus, per=per) for study in studies]


def _curved(design: Design) -> list[str]:
    """The numbers that enter by a basis, and so have an average slope."""
    return [
        name
        for term in design.terms
        if any(factor.startswith(("ns(", "bs(", "poly(")) for factor in term.factors)
        for name in term.variables
        if design.variables[name].levels is None
    ]


def _as_shown(place: Location, fit: Fit) -> str:
    """A path as seen from the data's folder, where commands are run. Of one elsewhere, only the last part."""
    path = Path(place).expanduser().resolve()
    sources = fit.dataset.loaded.paths if fit.dataset else ()
    if sources and path.is_relative_to(folder := sources[0].resolve().parent):
        return path.relative_to(folder).as_posix()
    return path.name


@contextmanager
def _checking(studies: list[Study[Fit]], alone: bool) -> Iterator[None]:
    """Start the checks beside the writing, where the rows are in memory for a child to share."""
    jobs = [
        (study, work)
        for study in studies
        for work in [*([verified] if study.verify else []), *(outline.with_checks(study) if alone else ())]
    ]
    shareable = bool(jobs) and all(study.rows.parts.in_memory for study in studies)
    with beside(lambda: [work(study) for study, work in jobs], shareable) as results:
        for place, (study, work) in enumerate(jobs):
            study.expect(work, partial(lambda place: results()[place], place))
        yield


def _labelled_names(fits: list[Fit]) -> list[str]:
    """All that `labels` may rename."""
    return [
        name
        for design in (fit.design for fit in fits)
        for name in (
            *design.response.variables,
            *design.variables,
            design.response.label,
            *design.roles.given.values(),
            *(factor for term in design.terms for factor in (term.label, *term.factors)),
            *design.names,
        )
    ]


def _page(study: Study[Fit], draw: bool) -> Page:
    pieces, written = outline.pieces(study), {}
    if draw:
        compile_ahead()
    for section, piece in sorted(pieces, key=lambda pair: pair[1].startswith(outline.WAITING)):
        announce(f"Writing the {outline.SECTIONS[section].heading} section")
        written[piece] = list(outline.function(piece)(study))
        if draw:
            draw_ahead(walk(written[piece]))
    sections = [
        Section(
            name,
            each.heading,
            [block for place, piece in pieces if place == name for block in written[piece]],
        )
        for name, each in outline.SECTIONS.items()
    ]
    return summary.page(study, [section for section in sections if section.blocks])
