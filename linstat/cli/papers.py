"""The commands that give a paper's tables: describe and table."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import linstat
from linstat.cli.groups import as_number, items, pairs, steps
from linstat.cli.modelling import Climbing, Modelling, Tuning, fit_formulas
from linstat.cli.reading import Data, FileOptions
from linstat.cli.terminal import Json, Level, progress, require_writable, say, show
from linstat.core.errors import DataError

if TYPE_CHECKING:
    from linstat.reporting.tables.paper_table import PaperTable


def _repeated(text: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{text} Repeat it for several.")


Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Save it as .csv, .md, .tex, .docx or .html."),
]
Labels = Annotated[list[str] | None, _repeated('A label, as in "mass=Body mass".', "TEXT")]
Digits = Annotated[int | None, typer.Option(help="Decimal places; by default they suit the numbers.")]
Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The table's title.")]


def describe(
    data: Data,
    reading: FileOptions,
    columns: Annotated[
        list[str] | None,
        typer.Argument(metavar="[COLUMN...]", help='All by default. "C(race)" makes a factor of codes.'),
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="The grouping column.")] = None,
    weights: Annotated[str | None, typer.Option(metavar="COLUMN", help="Sampling weights.")] = None,
    frequencies: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many observations each row stands for.")
    ] = None,
    summary: Annotated[
        list[str] | None, _repeated("mean, median or both; or for one column, as in stay=median.", "KIND")
    ] = None,
    overall: Annotated[bool, typer.Option(help="A column for all groups together.")] = True,
    differences: Annotated[bool, typer.Option(help="Standardised differences between the groups.")] = True,
    tests: Annotated[bool, typer.Option("--tests", help="P-values too.")] = False,
    label: Labels = None,
    digits: Digits = None,
    title: Title = None,
    output: Output = None,
    json: Json = False,
) -> None:
    """A paper's Table 1: means, quartiles, counts and missing values, by group."""
    _require_output(output)
    if not (overall or by):
        raise DataError("--no-overall goes with --by.")
    with progress(), reading.open(data) as source:
        kinds = pairs([text for text in summary or () if "=" in text], "--summary", "stay=median")
        general = next((text for text in summary or () if "=" not in text), "both")
        described = columns or [name for name in source.names if name not in (by, weights, frequencies)]
        made = linstat.describe(
            source,
            columns or None,
            by,
            weights=weights,
            frequencies=frequencies,
            summary=dict.fromkeys(described, general) | kinds if kinds else general,
            overall=overall,
            differences=differences,
            tests=tests,
            labels=pairs(label, "--label", "mass=Body mass"),
            digits=digits,
            title=title,
        )
    _deliver(made, output, json)


def table(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA FORMULA... | FIT...",
            help="Data and formulas in quotes, or files that --save wrote.",
        ),
    ],
    modelling: Modelling,
    tuning: Tuning,
    climbing: Climbing,
    reading: FileOptions,
    name: Annotated[list[str] | None, typer.Option(help="What to call a model. Give one for each.")] = None,
    ratios: Annotated[bool | None, typer.Option(help="Ratios; by default where a model has them.")] = None,
    uncertainty: Annotated[
        str | None, typer.Option(metavar="KIND", help="interval or se. By default ratios get intervals.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="P-values by wald or wild.")] = "wald",
    p: Annotated[bool, typer.Option("--p", help="P-values too.")] = False,
    stars: Annotated[bool, typer.Option("--stars", help="Mark p < 0.05, 0.01 and 0.001.")] = False,
    thresholds: Annotated[
        str | None, typer.Option(metavar="LIST", help="Stars at other p-values, as in 0.1,0.05,0.01.")
    ] = None,
    keep: Annotated[list[str] | None, _repeated("A variable, term or coefficient to show.", "NAME")] = None,
    hide: Annotated[list[str] | None, _repeated("One to leave out.", "NAME")] = None,
    indicate: Annotated[
        list[str] | None, _repeated("A term that gets a row of Yes and No, or Controls=age,sex.", "NAME")
    ] = None,
    per: Annotated[list[str] | None, _repeated("A number's step, as in age=10.", "TEXT")] = None,
    statistics: Annotated[str | None, typer.Option(metavar="LIST", help="As in nobs,r2,aic.")] = None,
    row: Annotated[list[str] | None, _repeated("A row of your own, as in Sample=All,Women.", "TEXT")] = None,
    label: Labels = None,
    level: Level = 0.95,
    digits: Digits = None,
    title: Title = None,
    output: Output = None,
    json: Json = False,
) -> None:
    """Set any fits side by side, each on its own rows. It tests nothing: compare does."""
    _require_output(output)
    if level != 0.95 and not json:
        if uncertainty == "se":
            raise DataError("--level goes with intervals, and --uncertainty se shows none.")
        uncertainty = uncertainty or "interval"
    indicators = [text if "=" in text else f"{text}={text}" for text in indicate or ()]
    wishes: dict[str, Any] = {
        "stars": [as_number(text, "--thresholds") for text in thresholds.split(",")] if thresholds else stars,
        "indicate": {key: items(text) for key, text in pairs(indicators, "--indicate", "firm").items()},
        "per": steps(per),
        "rows": {key: items(text) for key, text in pairs(row, "--row", "Sample=All,Women").items()},
        "statistics": None if statistics is None else list(filter(None, items(statistics))),
        "labels": pairs(label, "--label", "mass=Body mass"),
    }
    data, *formulas = sources
    with progress():
        if any("~" in text and not Path(text).expanduser().is_file() for text in formulas):
            with reading.open(data) as source:
                fitted = [fit_formulas(source, [each], modelling, tuning, climbing) for each in formulas]
            fits, saved = [each.fits[0] for each in fitted], []
            notes = [*fits[0].account.origin.notes, *(note for each in fitted for note in each.notes)]
        elif (replace(modelling, seed=None), tuning, climbing, reading) != (
            Modelling(),
            Tuning(),
            Climbing(),
            FileOptions(),
        ):
            raise DataError(
                "Options of a model or of reading need data and a formula, and a saved fit takes none."
            )
        else:
            fits, saved, notes = [linstat.load(path) for path in sources], list(map(Path, sources)), []
        made = linstat.table(
            *fits,
            names=name or None,
            ratios=ratios,
            uncertainty=uncertainty,
            method=method,
            seed=modelling.seed or 0,
            p=p,
            keep=keep,
            hide=hide,
            level=level,
            digits=digits,
            title=title,
            **wishes,
        )
    for note in dict.fromkeys(notes):
        say(note)
    _deliver(replace(made, inputs=(*made.inputs, *saved)), output, json)


def _require_output(output: Path | None) -> None:
    from linstat.reporting.tables.paper_table import require_format

    if output:
        require_format(output)
        require_writable([output])


def _deliver(made: "PaperTable", output: Path | None, json: bool) -> None:
    from linstat.cli.documents import dumps

    if output:
        made.save(output)
    content = made.content
    show(
        dumps({"title": content.title, "numbers": made.numbers, "note": content.note}) if json else str(made)
    )
    if output:
        say(f"Wrote {output}")
