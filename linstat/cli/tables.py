"""The commands that give a table: predictions, and the columns of a file."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import linstat
from linstat.cli.reading import Data, FileOptions
from linstat.cli.terminal import Json, Level, progress, require_writable, say, scores_line, show
from linstat.core.errors import DataError, listing, require_choice
from linstat.core.system.files import replacing

if TYPE_CHECKING:
    import pandas as pd

    from linstat.data.table import DataTable

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"(?![-+][\d.]+$)\s*[-+=@]")
"""Text that a spreadsheet would run. A class called -1 is only a number."""


def predict(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A file that --save wrote.")],
    data: Data,
    reading: FileOptions,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv, .tsv or .parquet file; else standard output."),
    ] = None,
    intervals: Annotated[
        str | None, typer.Option(metavar="KIND", help="Add confidence or prediction intervals.")
    ] = None,
    level: Level = 0.95,
    transform: Annotated[bool, typer.Option("--transform", help="LDA: add the discriminant scores.")] = False,
    score: Annotated[
        bool, typer.Option("--score", help="Say how well it predicts the data's response.")
    ] = False,
    id: Annotated[str | None, typer.Option(metavar="COLUMN", help="Labels the rows in the output.")] = None,
) -> None:
    """Predict from a saved fit: one row for each row of the data, empty where a predictor is missing."""
    from linstat.design.rows.shared import SharedTable
    from linstat.models.abilities import has_fixed_effects, has_glm_residuals

    if level != 0.95 and not intervals:
        raise DataError("--level goes with --intervals.")
    suffix = output.suffix.lower() if output else ""
    if suffix not in _SEPARATORS:
        require_choice("The output's extension", suffix, (".csv", ".tsv", ".parquet"))
    model: Any = linstat.load(fit)
    if reading.na is None and (codes := model.account.origin.options.get("na")):
        reading = replace(reading, na=codes)
        say(f"As in the fit, missing values are written {listing(map(repr, codes), 'or')}.")
    for member, wanted in (("intervals", intervals), ("transform", transform)):
        if wanted and not hasattr(model, member):
            raise DataError(f"--{member} means nothing for a {model.model} fit. Leave it out.")
    rows = gaps = 0
    with progress() if output else nullcontext(), reading.open(data) as source:
        table = SharedTable(source)
        id = id or (model.design.roles.id if model.design.roles.id in table.names else None)
        scores = model.score(table) if score else None
        predictions = partial(_predictions, model, id, intervals, level, transform)
        results = model.design.pieces(table, label=id).map(predictions)
        require_writable([output], [fit, *table.paths])
        with closing(results.results()) as each, _writer(output, suffix) as write:
            for result in each:
                write(result)
                rows, gaps = rows + len(result), gaps + int(result["prediction"].isna().sum())
    if output:
        say(f"Wrote {rows:,} rows to {output}")
    if (response := model.design.response).event:
        say(f"The prediction is the probability that {response.label} = {response.event}.")
    elif response.transformed:
        say(f"The prediction is of {response.label}.")
    if gaps:
        outside = " or a fitted fixed effect" if has_fixed_effects(model) else ""
        if has_glm_residuals(model) and model.family.has_edge:
            outside = " or get no probability from 0 to 1"
        say(f"{gaps:,} of {rows:,} rows lack a predictor{outside}, and so have no prediction.")
    if scores is not None:
        say(scores_line(scores))


def columns(
    data: Data,
    reading: FileOptions,
    json: Json = False,
) -> None:
    """Show how a file is read: each column's type, missing count, and range or levels."""
    from tabulate import tabulate

    from linstat.cli.documents import dumps
    from linstat.data.summary import summarise_columns
    from linstat.models.text import plain

    with progress(), reading.open(data) as table:
        found = summarise_columns(table)
    if json:
        described = [asdict(column) for column in found.columns]
        return show(dumps({"rows": found.rows, "columns": described, "notes": found.origin.notes}))
    headers = ["column", "type", "missing", "values"]
    if any(column.label for column in found.columns):
        headers.append("label")
    rows = [
        (c.name, c.kind, f"{c.missing:,}", c.detail, c.label or "")[: len(headers)] for c in found.columns
    ]
    cells = [[plain(cell) for cell in row] for row in rows]
    body = tabulate(cells, headers, disable_numparse=True, colalign=("left", "left", "right"))
    notes = [*found.origin.notes, *(column.problem for column in found.columns if column.problem)]
    heading = f"{found.origin.name}: {found.rows:,} rows, {len(rows):,} columns"
    show("\n\n".join(filter(None, [heading, body, "\n".join(notes)])))


def _predictions(
    fit: Any, id: str | None, intervals: str | None, level: float, transform: bool, table: "DataTable"
) -> "pd.DataFrame":
    import pandas as pd

    parts = [fit.predict(table).rename("prediction")]
    if fit.design.response.kind == "classes":
        parts.append(fit.probabilities(table).rename(columns="P({})".format))
    if intervals:
        bounds = fit.intervals(table, intervals, level)
        bounds = bounds.loc[:, bounds.columns.get_level_values(-1) != "estimate"]
        if bounds.columns.nlevels > 1:
            bounds.columns = [f"{name}({group})" for group, name in bounds.columns]
        parts.append(bounds)
    if transform:
        parts.append(fit.transform(table))
    result = pd.concat(parts, axis=1)
    _label_rows(result, table, id)
    return result


def _label_rows(result: "pd.DataFrame", table: "DataTable", name: str | None) -> None:
    """Put first the id column, or else the file's row names, if there is either."""
    import pandas as pd

    from linstat.data.index import load_with_index

    if name is not None:
        ids = load_with_index(table, [name], [name]).chunks.sum(
            lambda chunk: [pd.Series(chunk.columns[name]).convert_dtypes().astype("string")]
        )
        result.insert(0, "id" if name in result else name, pd.concat(ids).array)
    elif not table.load([]).origin.numbered:
        result.insert(0, "row", result.index.astype("str"))


@contextmanager
def _writer(output: Path | None, suffix: str) -> Iterator[Callable[["pd.DataFrame"], None]]:
    """A function that writes some more rows."""
    with ExitStack() as stack:
        file = stack.enter_context(replacing(output)) if output else None
        parquet, is_first = None, True

        def write(result: "pd.DataFrame") -> None:
            nonlocal parquet, is_first
            if suffix == ".parquet":
                import pyarrow as pa
                import pyarrow.parquet as pq

                cells = pa.Table.from_pandas(result, preserve_index=False)
                parquet = parquet or stack.enter_context(pq.ParquetWriter(file, cells.schema))
                parquet.write_table(cells)
            elif text := _text(result, _SEPARATORS[suffix], header=is_first):
                if file is None and sys.stdout.isatty():
                    show(text.removesuffix("\n"))
                else:
                    typer.echo(text.encode(), file, nl=False)
            is_first = False

        yield write


def _text(result: "pd.DataFrame", separator: str, header: bool) -> str:
    def inert(text: str) -> str:
        return f"'{text}" if _FORMULA.match(text) else text

    texts = result.select_dtypes(exclude="number")
    safe = result.assign(**{name: column.map(inert, na_action="ignore") for name, column in texts.items()})
    return safe.rename(columns=inert).to_csv(sep=separator, header=header, index=False, lineterminator="\n")
