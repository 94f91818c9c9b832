"""The report of several fits side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.diagnostics.commands import Call
from linstat.models.comparison import Comparison
from linstat.models.fit import Fit
from linstat.reporting import accuracy, summary, writeup
from linstat.reporting.content import (
    Cell,
    Code,
    Column,
    Content,
    Facts,
    Figure,
    Notice,
    Number,
    Page,
    Paragraph,
    Row,
    Section,
    Table,
    code,
    emphasis,
    status,
)
from linstat.reporting.estimates import classes_of, forest, lines
from linstat.reporting.goodness import STATISTICS, statistic
from linstat.reporting.numbers import fixed, p_clause, to_precision
from linstat.reporting.study import Study
from linstat.reporting.style import PALETTE
from linstat.reporting.wording import event, in_sentence, scale
from linstat.verification.check import Checks

MOST_IN_FOREST = 14

Studies = dict[str, Study[Fit]]


def page(comparison: Comparison, each: Sequence[Study[Fit]]) -> Page:
    studies = dict(zip(comparison.fits, each, strict=True))
    middle = [
        Section("estimates", "Estimates", list(estimates(comparison, each))),
        Section("fit", "Fit", list(_fit(comparison, studies))),
        Section("diagnostics", "Diagnostics", list(_diagnostics(studies))),
    ]
    checks = None if each[0].checks is None else Checks(c for study in each for c in study.checks or ())
    sections = [
        Section("summary", "Summary", [*_summary(comparison, studies), summary.verification(checks)]),
        *(section for section in middle if section.blocks),
        Section("cross-check", "Cross-check", list(_checks(studies))),
        Section("write-up", "Write-up", list(_write_up(studies))),
    ]
    return Page(
        each[0].title or f"{len(studies)} models of {event(each[0])}, compared",
        sections,
        banner=summary.banner(checks),
    )


def _summary(comparison: Comparison, studies: Studies) -> Iterator[Content]:
    first = next(iter(studies.values()))
    yield Paragraph(f"Every model is fitted to {summary.rows_fitted(first)}.")
    yield Facts(
        [
            (name, [code(summary.abridged(study.fit.formula)), f", {in_sentence(study.fit.title)}"])
            for name, study in studies.items()
        ]
    )
    table, sentences = comparison.statistics(), []
    if "aic" in table and np.isfinite(table["aic"]).all():
        best, second = table["aic"].nsmallest(2).index
        gap, strictest = table["aic"][second] - table["aic"][best], table["bic"].idxmin()
        close = ", too little to tell them apart" * bool(gap < 2)
        sentences.append(f"{best} has the lowest AIC, by {fixed(gap, 1)} from {second}{close}.")
        sentences.append(
            "BIC agrees."
            if strictest == best
            else f"BIC, which asks more of each parameter, prefers {strictest}."
        )
    for test in comparison.tests().head(4).itertuples():
        verdict = "fits better than" if test.p < 1 - first.level else "is not clearly better than"
        sentences.append(f"{test.larger} {verdict} {test.smaller}, which it contains ({p_clause(test.p)}).")
    if sentences:
        yield Paragraph(" ".join(sentences))
    for name, study in studies.items():
        if found := [finding.name.replace("_", " ") for finding in study.findings.concerns]:
            yield Notice("concern", f"{name}.", f"Diagnostics raise concerns about {listing(found)}.")


def _coefficients(study: Study[Any]) -> pd.DataFrame:
    fit = study.fit
    if not hasattr(fit, "coefficients"):
        return pd.DataFrame(columns=["estimate"])
    return fit.coefficients() if hasattr(fit, "path") else fit.coefficients(study.level)


def estimates(comparison: Comparison, each: Sequence[Study[Fit]]) -> Iterator[Content]:
    studies = dict(zip(comparison.fits, each, strict=True))
    frames = {name: frame for name, study in studies.items() if len(frame := _coefficients(study))}
    if not frames:
        return
    records = [frame.to_dict("index") for frame in frames.values()]
    terms: dict[str, dict[Any, Any]] = {}
    for term in (term for name in frames for term in studies[name].once(lines) if term):
        terms.setdefault(term[0].label, {}).update({(line.name, line.label): line for line in term})
    rows: list[Row] = []
    labels: dict[Any, str] = {}
    for group in dict.fromkeys(group for frame in frames.values() for group in classes_of(frame)):
        rows += [] if group is None else [Row([str(group)], "part")]
        for line in (line for term in terms.values() for line in term.values()):
            key = line.name if group is None else (group, line.name)
            if line.name is None:
                rows += [Row([line.label], "heading")] * (line.style == "heading")
            elif any(found := [table.get(key) for table in records]):
                rows += _estimate_rows(line.label, line.style, found)
                owner = next(study for study in each if line.name in study.fit.design.names)
                labels[key] = f"{group} · " * (group is not None) + owner.term(line.name)
    rows += _statistic_rows(comparison.statistics().loc[list(frames)])
    units = {name: scale(studies[name]).units for name in frames}
    notes = ["Standard errors are in brackets.", *_references(studies), *comparison.notes]
    if len(set(units.values())) > 1:
        notes.append(f"The units differ: {listing(f'{unit} in {name}' for name, unit in units.items())}.")
    yield Table(
        "estimates",
        "Coefficients side by side",
        [Column("Term", "text"), *map(Column, frames)],
        rows,
        " ".join(notes),
    )
    yield from _forest(each[0], frames, labels, set(units.values()))


def _estimate_rows(label: str, style: Any, found: list[dict[str, float] | None]) -> list[Row]:
    values: list[Cell] = []
    errors: list[Cell] = []
    for record in found:
        se = record.get("se", np.nan) if record else np.nan
        aliased = record and np.isnan(record["estimate"])
        values.append(
            emphasis("aliased") if aliased else to_precision(record["estimate"], se) if record else None
        )
        errors.append(Number(se, f"({to_precision(se, se).text})") if np.isfinite(se) else None)
    return [Row([label, *values], style), *([Row([None, *errors], "continued")] if any(errors) else [])]


def _statistic_rows(table: pd.DataFrame) -> list[Row]:
    return [
        Row([STATISTICS[key][0], *(statistic(key, value) for value in table[key])], "" if place else "total")
        for place, key in enumerate(table.columns)
    ]


def _references(studies: Studies) -> list[str]:
    pairs = dict.fromkeys(
        f"{level} for {study.term(name)}"
        for study in studies.values()
        for name, level in study.fit.design.references.items()
    )
    return [f"Reference levels: {listing(pairs)}."] if pairs else []


def _forest(
    study: Study[Fit], frames: dict[str, pd.DataFrame], labels: dict[Any, str], units: set[str]
) -> Iterator[Content]:
    keys = [key for key in labels if (key[1] if isinstance(key, tuple) else key) != "Intercept"]
    tables = {name: frame.to_dict("index") for name, frame in list(frames.items())[: len(PALETTE)]}
    shared = sorted(keys, key=lambda key: -sum(key in table for table in tables.values()))[:MOST_IN_FOREST]
    shown = [key for key in keys if key in shared]
    if not shown:
        return
    series = {name: pd.DataFrame([table.get(key, {}) for key in shown]) for name, table in tables.items()}
    caption = (
        f"Each point is an estimate and each line its {study.confidence} interval. A coefficient that moves "
    )
    caption += "when a term is added shares its association with that term."
    caption += f" Shown are the first {len(shown)} of the terms that most models share." * (
        len(shown) < len(keys)
    )
    axis = f"Coefficient, in {min(units)}" if len(units) == 1 else "Coefficient, in each model's own units"
    yield Figure(
        "forest",
        "Coefficients across the models",
        caption,
        [forest([labels[key] for key in shown], series, axis)],
    )


def _fit(comparison: Comparison, studies: Studies) -> Iterator[Content]:
    table = comparison.statistics()
    if "aic" in table and np.isfinite(table["aic"]).all():
        keys = ("parameters", "loglik", "aic", "bic")
        gaps = table[["aic", "bic"]] - table[["aic", "bic"]].min()
        weights = np.exp(-gaps["aic"] / 2) / np.exp(-gaps["aic"] / 2).sum()
        columns = [Column("Model", "text"), *(Column(STATISTICS[key][0]) for key in keys)]
        columns += [Column("ΔAIC", decimals=1), Column("ΔBIC", decimals=1), Column("Weight", decimals=3)]
        rows = [
            [name, *(statistic(key, row[key]) for key in keys), *gaps.loc[name], weights[name]]
            for name, row in table.iterrows()
        ]
        note = "Δ is the distance from the lowest; under 2 is a tie. Akaike's weights share the support among these models."
        yield Table("fit", "Information criteria", columns, rows, note)
    tests = comparison.tests()
    if len(tests):
        columns = [
            Column("Models", "text"),
            Column("df", "count"),
            Column("Statistic", decimals=2),
            Column("p", "p"),
        ]
        rows = [
            [f"{t.smaller} within {t.larger}", t.df, t.statistic, t.p, t.method] for t in tests.itertuples()
        ]
        note = "A small p-value means that the larger model's extra terms improve the fit by more than chance would."
        yield Table("tests", "Tests of nested models", [*columns, Column("Test", "text")], rows, note)
    else:
        yield Paragraph(
            " ".join(note for note in comparison.notes if "test" in note)
            or "No model is tested against another."
        )
    found = {
        name: each
        for name, study in studies.items()
        if not isinstance(each := study.once(accuracy.validation), str)
    }
    first, notes = next(iter(studies.values())), []
    scores = {name: each.scores["out_of_sample"] for name, each in found.items()}
    notes += [f"Out of sample, by {listing(dict.fromkeys(each.method for each in found.values()))}."] * bool(
        found
    )
    if first.held_out:
        scores |= {
            f"{name}, held out": study.held_out.scores for name, study in studies.items() if study.held_out
        }
        notes.append(f"Held out are the rows of {first.held_out.name or 'the test data'}.")
    if len({study.fit.design.response.label for study in studies.values()}) > 1:
        notes.append("Each is on the scale of its own model's response, so they do not compare.")
    if scores:
        yield accuracy.scores_table(first, scores, " ".join(notes))


def _diagnostics(studies: Studies) -> Iterator[Content]:
    severities = [{finding.name: finding for finding in study.findings} for study in studies.values()]
    names = dict.fromkeys(name for found in severities for name in found)
    rows = [
        [
            name.replace("_", " ").capitalize(),
            *(status(found[name].severity) if name in found else None for found in severities),
        ]
        for name in names
    ]
    note = "Each model's own report has the plots and the remedies."
    yield Table(
        "diagnostics",
        "Diagnostics by model",
        [Column(name, "text") for name in ("Question", *studies)],
        rows,
        note,
    )
    for name, study in studies.items():
        for finding in study.findings.concerns:
            yield Notice("concern", f"{name}.", f"{finding.message} {finding.remedy.advice}")


def _checks(studies: Studies) -> Iterator[Content]:
    if next(iter(studies.values())).checks is None:
        yield summary.verification(None)
        return
    kinds = ("agrees", "disagrees", "not_comparable")
    rows = [
        [name, *(sum(c.status == kind for c in study.checks or ()) for kind in kinds)]
        for name, study in studies.items()
    ]
    columns = [
        Column("Model", "text"),
        *(Column(header, "count") for header in ("Agree", "Disagree", "Not comparable")),
    ]
    note = "Each model's derivation and numbers were checked as in its own report, which lists every check."
    yield Table("checks", "Checks by model", columns, rows, note)
    for name, study in studies.items():
        for check in study.checks.disagreeing if study.checks else ():
            values = f"linstat has {check.value:.10g} and {check.against} {check.reference:.10g}."
            yield Notice("disagrees", f"{name}: {check.name}.", f"{values} {check.reason}")


def _write_up(studies: Studies) -> Iterator[Content]:
    first = next(iter(studies.values()))
    fits = "".join(f"    {Call.of(study.fit).python()},\n" for study in studies.values())
    numbered = list(studies) == [f"Model {place + 1}" for place in range(len(studies))]
    fits += f"    names={list(studies)!r},\n" * (not numbered)
    fits += "    jacobian=True,\n" * (len({study.fit.account.signature for study in studies.values()}) > 1)
    python = f"import linstat\n\nmodels = linstat.compare(\n{fits})\n{writeup.report_call('models', writeup.settings(first))}"
    yield Section(
        "remake",
        "To make this report again",
        [Code(python, "Python"), writeup.versions(first.checks is not None)],
    )
    yield from writeup.limits(first)
