"""The report of several fits side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from linstat.core.errors import listing
from linstat.design.language.shifts import shift_named
from linstat.diagnostics.remedies.commands import Call
from linstat.models.comparison import Comparison
from linstat.models.fit import Fit
from linstat.reporting.content import (
    Cell,
    Code,
    Column,
    Content,
    Facts,
    Notice,
    Page,
    Paragraph,
    Section,
    Table,
    code,
    status,
    strong,
)
from linstat.reporting.focus.pieces import across_models
from linstat.reporting.prose.methods import methods_of_several
from linstat.reporting.prose.numbers import fixed, p_clause
from linstat.reporting.prose.wording import in_sentence, topic
from linstat.reporting.sections import accuracy, summary, writeup
from linstat.reporting.sections.goodness import STATISTICS, statistic
from linstat.reporting.sections.side_by_side import estimates
from linstat.reporting.study import Study
from linstat.verification.check import Checks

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
        Section(
            "summary",
            "Summary",
            [
                *across_models(studies),
                *_summary(comparison, studies),
                summary.verification(checks, itemised=False),
            ],
        ),
        *(section for section in middle if section.blocks),
        Section("cross-check", "Cross-check", list(_checks(studies))),
        Section("write-up", "Write-up", list(_write_up(comparison, studies))),
    ]
    return Page(
        each[0].title or f"Comparison of {len(studies)} models of {each[0].outcome}",
        sections,
        banner=summary.banner(checks, itemised=False),
    )


def _summary(comparison: Comparison, studies: Studies) -> Iterator[Content]:
    first = next(iter(studies.values()))
    yield Paragraph(f"Every model is fitted to {summary.rows_fitted(first)}{writeup.events(first)}.")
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
        close = ", too little to distinguish them" if gap < 2 else ""
        sentences.append(f"{best} has the lowest AIC, by {fixed(gap, 1)} from {second}{close}.")
        sentences.append(
            "BIC agrees."
            if strictest == best
            else f"BIC, which penalises parameters more, prefers {strictest}."
        )
    for test in comparison.tests().head(4).itertuples():
        verdict = "fits better than" if test.p < 1 - first.level else "is not clearly better than"
        sentences.append(f"{test.larger} {verdict} {test.smaller}, which it contains ({p_clause(test.p)}).")
    if sentences:
        yield Paragraph(" ".join(sentences))
    for name, study in studies.items():
        if found := [topic(finding.name) for finding in study.findings.concerns]:
            yield Notice("concern", f"{name}.", f"Diagnostics raise concerns about {listing(found)}.")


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
        note = "Δ is the distance from the lowest, and under 2 is a tie. The weights are Akaike's."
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
        note = "A small p-value means that the extra terms improve the fit by more than chance would."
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
    if found:
        notes.append(f"Out of sample, by {listing(dict.fromkeys(each.method for each in found.values()))}.")
    if first.held_out:
        scores |= {
            f"{name}, held out": study.held_out.scores for name, study in studies.items() if study.held_out
        }
        notes.append(f"The test data are the rows of {first.held_out.name}.")
    if len({study.fit.design.response.label for study in studies.values()}) > 1:
        notes.append("Each is on the scale of its own model's response, so they are not comparable.")
    if scores:
        yield accuracy.scores_table(scores, " ".join(notes))


def _diagnostics(studies: Studies) -> Iterator[Content]:
    severities = [{finding.name: finding for finding in study.findings} for study in studies.values()]
    names = dict.fromkeys(name for found in severities for name in found)
    rows = [
        [
            topic(name).capitalize(),
            *(status(found[name].severity) if name in found else None for found in severities),
        ]
        for name in names
    ]
    note = "Each model's own report has the plots and the remedies."
    if any(None in row for row in rows):
        note += " A cell is blank where the question does not apply."
    yield Table(
        "diagnostics",
        "Diagnostics by model",
        [Column(name, "text") for name in ("Question", *studies)],
        rows,
        note,
    )
    for name, study in studies.items():
        for finding in study.findings.concerns:
            yield Notice("concern", f"{name}.", study.glossed(f"{finding.message} {finding.remedy.advice}"))


def _checks(studies: Studies) -> Iterator[Content]:
    if next(iter(studies.values())).checks is None:
        yield summary.verification(None)
        return
    kinds = ("agrees", "disagrees", "not_comparable")
    rows: list[list[Cell]] = [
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


def _write_up(comparison: Comparison, studies: Studies) -> Iterator[Content]:
    first = next(iter(studies.values()))
    own, shared = methods_of_several(list(studies.values()))
    parts = [*zip(studies, own, strict=True), ("All models", shared)]
    described = [Paragraph([strong(f"{name}."), " ", text], "quote") for name, text in parts if text]
    if len(tests := comparison.tests()):
        by = listing(tests["method"].unique())
        described.append(Paragraph(f"Nested models were tested against each other by {by}.", "quote"))
    yield Section("methods", "Methods", described)
    yield Section(
        "remake",
        "To make this report again",
        [_remake(studies), writeup.versions(first.checks is not None)],
    )
    yield from writeup.limits(first)


def _remake(studies: Studies) -> Code:
    fits, settings = [study.fit for study in studies.values()], next(iter(studies.values())).settings
    numbered = list(studies) == [f"Model {place + 1}" for place in range(len(studies))]
    jacobian = len({fit.account.signature for fit in fits}) > 1
    calls = [Call.of(fit) for fit in fits]
    gaps, lines = sorted({name for fit in fits for name in _gaps_of_others(fit)}), []
    if gaps and all(replace(call, formula=calls[0].formula) == calls[0] for call in calls):
        words = [f" {fit.formula}" if fit.formula.startswith("-") else fit.formula for fit in fits[1:]]
        words += [] if numbered else [f"--name={name}" for name in studies]
        words += ["--jacobian"] if jacobian else []
        return writeup.report_command(calls[0], settings, "compare", *words)
    if gaps:  # the command cuts a table to the common rows by itself, and Python does not
        lines += [
            f"table = {calls[0].read()}",
            f"incomplete = {_incomplete_rows(fits[0], gaps)}",
            "data = linstat.omit(table, incomplete)  # the common rows",
        ]
        calls = [replace(call, file=None, reading={}) for call in calls]
    arguments = [call.python() for call in calls]
    arguments += [] if numbered else [f"names={list(studies)!r}"]
    arguments += ["jacobian=True"] if jacobian else []
    lines += ["models = linstat.compare(", *(f"    {argument}," for argument in arguments), ")"]
    return writeup.report_python("models", "\n".join(lines), settings)


def _incomplete_rows(fit: Fit, gaps: list[str]) -> str:
    """An expression for their numbers. They are listed where a gap is in no column, as a lag's is not."""
    rows = fit.rows
    if not any(map(shift_named, gaps)):
        return f"table[{gaps!r}].isna().any(axis=1).to_numpy().nonzero()[0] + 1"
    return str((np.setdiff1d(np.arange(rows.span), rows.collect(lambda block: block.position)) + 1).tolist())


def _gaps_of_others(fit: Fit) -> set[str]:
    """The columns that it does not use, and yet dropped rows for gaps in."""
    design = fit.design
    lacking = {
        cause.removeprefix("missing ") for cause in fit.account.dropped if cause.startswith("missing ")
    }
    return lacking - {*design.variables, *design.response.variables, *design.roles.columns()}
