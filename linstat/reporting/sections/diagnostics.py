"""The Diagnostics section: each finding with its question, its size, its plots and its remedy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.diagnostics.classical import classical_tests
from linstat.diagnostics.collinearity import condition_indices
from linstat.diagnostics.evidence.examination import Unanswerable
from linstat.diagnostics.finding import Finding
from linstat.models.abilities import has_glm_residuals
from linstat.models.catalogue import located
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.content import Cell, Code, Column, Content, Paragraph, Section, Table, strong
from linstat.reporting.figures import diagnostic_plots, residuals
from linstat.reporting.models.categories import slope_tests
from linstat.reporting.models.likelihood import quantile_residuals
from linstat.reporting.prose.numbers import counted, to_precision
from linstat.reporting.steps import as_asked, with_step
from linstat.reporting.study import Study

MOST_ROWS = 20
FEW_ROWS = 5


def findings(study: Study[Any]) -> Iterator[Content]:
    found, fit = study.findings, study.fit
    concerns, notes = (sum(finding.severity == kind for finding in found) for kind in ("concern", "note"))
    tally = [counted(count, kind) for count, kind in ((concerns, "concern"), (notes, "note")) if count]
    text = (
        f"The diagnostics asked {counted(len(found), 'question')}, which raised "
        f"{listing(tally) or 'nothing'}."
    )
    if tally:
        text += (
            " A concern needs both evidence and a material effect on the estimates, their standard errors or "
            "the predictions; a note falls short of that, or could not be checked."
        )
    if max(concerns, notes) > 1:
        which = f" for the effect of {study.phrase(study.focus)}" if study.focus else ""
        text += f" The most consequential{which} come first."
    yield Paragraph(text)
    if study.focus:
        yield from located("reporting", "focus.pieces:under_remedies")(study)
    if any(finding.remedy.call for finding in found) and fit.account.origin.name is None:
        yield Paragraph("In the remedies, data.csv and data stand for the table that was fitted.", "aside")
    for finding in found:
        yield Section(finding.name, finding.question, list(_blocks(study, finding)), finding.severity)
    if has_glm_residuals(fit) and not fit.design.roles.time and not fit.design.absorbed:
        yield Paragraph(
            "Autocorrelation was not checked, because no time column was declared: the order of a file's "
            "rows may be arbitrary.",
            "aside",
        )


def classical(study: Study[RegressionFit]) -> pd.DataFrame | str:
    """The classical tests, or why there are none."""
    try:
        return classical_tests(study.fit)
    except Unanswerable as reason:
        return str(reason)


def reference_tests(study: Study[RegressionFit]) -> Iterator[Content]:
    if not study.fit.family.is_least_squares:
        return
    if isinstance(table := study.once(classical), str):
        yield Paragraph(f"The classical tests were not made: {table}.", "aside")
        return
    columns = {"against": Column("Against", "text"), "statistic": Column("Statistic")}
    columns |= {"df": Column("df", "count"), "p": Column("p", "p")}
    notes = [f"{name}: {note[0].lower()}{note[1:]}" for name, note in table["note"].items() if note]
    note = "Breusch-Pagan is Koenker's studentized form; RESET adds the fitted values' squares and cubes."
    blocks: list[Content] = [
        Paragraph(
            "Referees may ask for these. None decides a verdict above: with many rows they reject departures "
            "too slight to matter, and with few they miss large ones."
        ),
        Table.of("classical-tests", "Classical tests", table, columns, " ".join([note, *notes])).explaining(
            "A dash marks a test that has no degrees of freedom, or was not made."
        ),
    ]
    yield Section("reference-tests", "Classical tests, for reference", blocks)


def _blocks(study: Study[Any], finding: Finding) -> Iterator[Content]:
    yield Paragraph(study.glossed(finding.message))
    if remedy := finding.remedy:
        yield Paragraph([strong("What to do."), " ", remedy.advice])
    if remedy.call:
        yield Code(remedy.command, "Command")
        yield Code(remedy.python, "Python")
    if remedy.call and study.focus:
        yield Paragraph(located("reporting", "focus.words:under_remedy")(study, finding.name))
    own = study.fit.spec.exhibits.get(finding.name)
    extras = _EXTRAS.get(finding.name, ()) if own is None else [located("reporting", name) for name in own]
    for extra in extras if finding.computed else ():
        yield from extra(study, finding)


def _row_numbers(study: Study[Any], finding: Finding) -> Iterator[Content]:
    """The message names a few rows at most, and may do so by their ids."""
    numbers = [str(position + 1) for position in finding.plot.get("positions", ())]
    if numbers:
        subject = "rows in question are numbers" if len(numbers) > 1 else "row in question is number"
        listed = listing(numbers, most=len(numbers))
        yield Paragraph(f"The {subject} {listed}, counted from 1 in the table as read.", "aside")


def refit_table(study: Study[Any], finding: Finding) -> Iterator[Content]:
    if (table := finding.table) is None:
        return
    table = as_asked(study, table[table["estimate"].notna()])
    most = FEW_ROWS if finding.severity == "ok" else MOST_ROWS
    ranks = table["shift"].rank(ascending=False, method="first", na_option="bottom")
    shown = table[(ranks <= most) | table["quoted"]]
    rows: list[list[Cell]] = [
        [
            _term(study, label),
            *_beside(row["estimate"], row["se"], row["p"]),
            *_beside(row["estimate_without"], row["se_without"], row["p_without"]),
            row["shift"],
        ]
        for label, row in shown.iterrows()
    ]
    columns = [Column("Term", "text")]
    for group in ("All rows", f"Without {counted(len(finding.plot['positions']), 'row')}"):
        columns += [Column("Estimate", group=group), Column("SE", group=group), Column("p", "p", group=group)]
    columns.append(Column("Shift", decimals=2))
    notes = [f"The shift is in standard errors of the fit {finding.plot.get('unit', 'to all rows')}."]
    if shown.isna().any(axis=None):
        notes.append("An entry is missing where its rows cannot estimate it.")
    notes.append(_part(len(shown), len(table), "coefficients that move most"))
    title = "The fit with and without the influential rows"
    yield Table("without-influential-rows", title, columns, rows, " ".join(notes).strip())


def _inflation(study: Study[RegressionFit], finding: Finding) -> Iterator[Content]:
    if (table := finding.table) is None:
        return
    shown = table.nlargest(MOST_ROWS, "se_factor") if len(table) > MOST_ROWS else table
    columns = {"gvif": Column("GVIF", digits=3), "df": Column("df", "count")}
    columns["se_factor"] = Column("SE multiplied by", digits=3)
    note = (
        "The generalised variance inflation factor is 1 for a term that is unrelated to the others. The last "
        "column, GVIF to the power 1/(2·df), compares terms of any size."
    )
    if len(table) < len(study.fit.design.terms):
        note += (
            " A variable's overlap with its own powers and interactions is harmless, so its powers are "
            "counted with it, and interactions are left out."
        )
    note += f" {_part(len(shown), len(table), 'most inflated terms')}"
    yield Table.of(
        "variance-inflation", "Variance inflation", shown.rename(index=study.term), columns, note.strip()
    )
    indices = condition_indices(study.fit)
    rows = [
        (rank, index, listing((study.term(name) for name in shares.index[shares > 0.5]), most=5) or "none")
        for rank, (index, shares) in zip(
            ("Largest", "2nd", "3rd", "4th", "5th"), indices[::-1].iterrows(), strict=False
        )
        if rank == "Largest" or index >= 10
    ]
    yield Table(
        "condition-indices",
        "Scaled condition indices",
        [
            Column("Rank", "text"),
            Column("Index", digits=3),
            Column("Holds over half the variance of", "text"),
        ],
        rows,
        "Shown are the largest index and any from 10 up. Columns are scaled to unit length, so units do not "
        "matter. An index above 30 that involves two coefficients marks a near dependency; one with the "
        "intercept may only mean that a predictor is far from zero.",
    )


def _bias_reduced(study: Study[Any], finding: Finding) -> Iterator[Content]:
    if (table := finding.table) is None or finding.severity == "ok" or not len(table := table.dropna()):
        return
    shown = as_asked(study, table)[table["ratio"].rank(ascending=False, method="first") <= MOST_ROWS]
    rows = [(_term(study, label), *cells) for label, *cells in shown.itertuples(name=None)]
    columns = [Column("Term", "text"), Column("Clustered SE", digits=3), Column("CR2 SE", digits=3)]
    columns += [Column("df", decimals=1), Column("Width ratio", decimals=2)]
    note = (
        f"The clusters are of {study.label(study.fit.design.roles.cluster)}. CR2 corrects for each one's "
        "leverage, and Satterthwaite's df for the effective number of clusters. The ratio is the width of "
        f"its 95% interval over the present one. {_part(len(shown), len(table), 'largest ratios')}"
    )
    yield Table("cluster-cr2", "Clustered and CR2 standard errors", columns, rows, note.strip())


def _class_spreads(study: Study[Any], finding: Finding) -> Iterator[Content]:
    if (table := finding.table) is None or table.shape[1] > 8:
        return
    unevenness = (table.min(axis=1) / table.max(axis=1).replace(0, np.nan)).fillna(1)
    shown = table[unevenness.rank(method="first") <= MOST_ROWS].rename(index=study.term)
    columns = {name: Column(str(name), digits=3) for name in table.columns}
    note = (
        "The model assumes that each row of this table is constant. "
        f"{_part(len(shown), len(table), 'most uneven')}"
    )
    yield Table.of("class-spreads", "Standard deviations within each class", shown, columns, note.strip())


def _beside(estimate: float, se: float, p: float) -> tuple[Cell, Cell, Cell]:
    return to_precision(estimate, se), to_precision(se, se), p


def _term(study: Study[Any], label: Any) -> str:
    """A row's name in a table that `as_asked` gave."""
    column = label[1] if isinstance(label, tuple) else label
    return with_step(study, study.term(label), column) if study.per else study.term(label)


def _part(shown: int, whole: int, what: str) -> str:
    return f"Shown are the {shown} {what}, of {whole:,}." if shown < whole else ""


_EXTRAS: dict[str, tuple[Callable[[Study[Any], Finding], Iterator[Content]], ...]] = {
    "nonlinearity": (residuals.against_fitted, residuals.partial),
    "smoothing": (residuals.against_fitted,),
    "unequal_variance": (residuals.spread,),
    "non_normality": (residuals.normality,),
    "distribution": (quantile_residuals,),
    "influence": (_row_numbers, refit_table, diagnostic_plots.leverage, diagnostic_plots.added_variables),
    "collinearity": (_inflation,),
    "autocorrelation": (diagnostic_plots.correlogram,),
    "overdispersion": (residuals.dispersion,),
    "excess_zeros": (diagnostic_plots.rootogram,),
    "count_frequencies": (diagnostic_plots.rootogram,),
    "proportional_odds": (slope_tests,),
    "calibration": (diagnostic_plots.calibration,),
    "few_clusters": (_bias_reduced,),
    "unequal_covariances": (_class_spreads,),
}
"""The tables and figures that go with each finding."""
