"""The commands that fit: report, fit and compare."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import linstat
from linstat.cli.groups import steps
from linstat.cli.inference import PLAIN, Inference
from linstat.cli.modelling import Climbing, Modelling, Tuning, fit_formulas
from linstat.cli.page import PageOptions
from linstat.cli.reading import Data, FileOptions
from linstat.cli.terminal import Json, Level, conclude, progress, require_writable, say, scores_line, show
from linstat.core.errors import DataError

if TYPE_CHECKING:
    from linstat.design.rows.shared import SharedTable
    from linstat.models.fit import Fit

Formula = Annotated[str, typer.Argument(metavar="FORMULA", help='In quotes, as in "y ~ x + log(z) + g".')]
Save = Annotated[Path | None, typer.Option(metavar="FILE", help="Save the fit, for linstat predict.")]
Test = Annotated[
    str | None, typer.Option(metavar="DATA", help="Held-out data to score and diagnose the fit on.")
]


def report(
    data: Data,
    formula: Formula,
    page: PageOptions,
    modelling: Modelling,
    tuning: Tuning,
    climbing: Climbing,
    reading: FileOptions,
    level: Level = 0.95,
    test: Test = None,
    save: Save = None,
) -> None:
    """Fit a model and write its checked HTML report, by default to DATA-MODEL.html."""
    from linstat.models.abilities import has_estimate

    require_writable([page.output, page.tables, save])
    seed = modelling.seed or 0
    with progress(), ExitStack() as stack:
        source = stack.enter_context(reading.open(data))
        (model,), table, notes = fit_formulas(source, [formula], modelling, tuning, climbing)
        held_out, _ = _score(model, test, reading, stack)
        path = page.output or _default_path(model)
        require_writable([path, page.tables, save], table.paths | (held_out.paths if held_out else set()))
        written = page.write(model, path, level, seed, held_out)
        notes += _missing_codes(model)
        summary = PLAIN.text(model, level, seed) if has_estimate(model) else repr(model)
        if save:
            linstat.save(model, save)
    _print(notes, [summary, *map(repr, written.concerns)], [path, page.tables, save])
    conclude(written.checks)


def fit(
    data: Data,
    formula: Formula,
    modelling: Modelling,
    inference: Inference,
    tuning: Tuning,
    climbing: Climbing,
    reading: FileOptions,
    json: Json = False,
    level: Level = 0.95,
    test: Test = None,
    save: Save = None,
    diagnose: Annotated[
        bool | None, typer.Option(help="Look for concerns; by default unless --json.")
    ] = None,
    performance: Annotated[
        bool, typer.Option("--performance", help="For a binary outcome: AUC, calibration, Brier score.")
    ] = False,
    verify: Annotated[bool, typer.Option(help="Check the numbers and the derivation.")] = False,
) -> None:
    """Fit a model and print its estimates."""
    from linstat.cli import documents

    require_writable([save])
    wants_findings = not json if diagnose is None else diagnose
    seed = modelling.seed or 0
    with progress(), ExitStack() as stack:
        source = stack.enter_context(reading.open(data))
        (model,), table, notes = fit_formulas(source, [formula], modelling, tuning, climbing)
        held_out, scores = _score(model, test, reading, stack)
        require_writable([save], table.paths | (held_out.paths if held_out else set()))
        result = inference.tables(model, level, seed) if json else inference.text(model, level, seed)
        judged = linstat.performance(model, held_out, level=level, seed=seed) if performance else None
        findings = linstat.diagnose(model, held_out) if wants_findings else None
        notes += _missing_codes(model) if findings is not None else []
        checks = linstat.verify(model) if verify else None
        if save:
            linstat.save(model, save)
    if isinstance(result, str):
        extras = [] if scores is None else [f"On {test}: {scores_line(scores)}"]
        extras += [f"As a prediction model\n{judged}"] if judged else []
        parts = [result, *extras, *map(repr, findings.concerns if findings else ())]
    else:
        if judged:
            result["performance"] = judged.measures.copy()
            result["performance"].attrs["notes"] = list(judged.notes)
        parts = [
            documents.dumps(
                documents.of_fit(model, level, result) | documents.extras(scores, findings, checks)
            )
        ]
    _print([*model.account.origin.notes, *notes], parts, [save])
    conclude(checks)


def compare(
    data: Data,
    formulas: Annotated[list[str], typer.Argument(metavar="FORMULA FORMULA...", help="Each in quotes.")],
    page: PageOptions,
    modelling: Modelling,
    tuning: Tuning,
    climbing: Climbing,
    reading: FileOptions,
    json: Json = False,
    level: Level = 0.95,
    name: Annotated[list[str] | None, typer.Option(help="What to call a model. Give one for each.")] = None,
    jacobian: Annotated[
        bool,
        typer.Option("--jacobian", help="Compare transformations of one response, such as y and log(y)."),
    ] = False,
) -> None:
    """Fit several formulas to their common rows and set them side by side; with -o, in a report too."""
    from linstat.cli import documents
    from linstat.models.steps import powers

    if len(formulas) < 2:
        raise DataError("compare takes two or more formulas, each in quotes.")
    wanted = page.output or page.tables or page.figures
    if (
        not wanted
        and replace(page, verify=page.verify or None, per=page.per if json else None) != PageOptions()
    ):
        raise DataError("The report's options need a report. Name its file with -o.")
    require_writable([page.output, page.tables])
    with progress(), reading.open(data) as source:
        fits, table, notes = fit_formulas(source, formulas, modelling, tuning, climbing)
        comparison = linstat.compare(*fits, names=name or None, jacobian=jacobian)
        comparison = replace(comparison, notes=(*_common_rows(fits), *comparison.notes))
        require_writable([page.output, page.tables], table.paths)
        written = page.write(comparison, page.output, level, modelling.seed or 0) if wanted else None
    # A report also takes the step of a number in a curve, which has no one coefficient.
    sloped = {number for each in fits for number, _ in powers(each.design).values()}
    per = {number: step for number, step in steps(page.per).items() if number in sloped or not wanted}
    result = (
        documents.dumps(documents.of_comparison(comparison, level))
        if json
        else comparison.summary(level, per=per)
    )
    _print([*fits[0].account.origin.notes, *notes], [result], [page.output, page.tables])
    conclude(written.checks if written else None)


def _score(
    model: "Fit", test: str | None, reading: FileOptions, stack: ExitStack
) -> tuple["SharedTable | None", Any]:
    """The held-out table, read as the fitted one is, and the fit's scores on it."""
    from linstat.design.rows.shared import SharedTable

    if test is None:
        return None, None
    table = SharedTable(stack.enter_context(replace(reading, scheduler=None).open(test)))
    return table, model.score(table)


def _missing_codes(model: "Fit") -> list[str]:
    """The report's warnings of values such as -99, for those who read only the terminal."""
    from linstat.reporting.content import words
    from linstat.reporting.sections.data import missing_codes
    from linstat.reporting.study import Study

    return [words(notice.text) for notice in missing_codes(Study(model))]


def _common_rows(fits: list["Fit"]) -> list[str]:
    """A sentence on the rows that some formula alone could have used, if there are any."""
    designs = [each.design for each in fits]
    shared = set.intersection(*({*d.variables, *d.response.variables, *d.roles.columns()} for d in designs))
    causes = [
        cause.removeprefix("missing ") for cause in fits[0].account.dropped if cause.startswith("missing ")
    ]
    if shared.issuperset(causes):
        return []
    return [f"All models are fitted to their {fits[0].account.used:,} common rows, for comparability."]


def _default_path(model: "Fit") -> Path:
    stem = re.sub(r"[\s*?\[\]]+", "-", (model.account.origin.name or "").split(".")[0]).strip("-")
    return Path(f"{stem or 'data'}-{model.model.replace('_', '-')}.html")


def _print(notes: list[str], parts: list[str], written: list[Path | None]) -> None:
    for note in notes:
        say(note)
    show("\n\n".join(parts))
    for path in filter(None, written):
        say(f"Wrote {path}")
