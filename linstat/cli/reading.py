"""The data argument, and the options that say how to read it."""

# ruff: noqa: RUF009  (`option` is `dataclasses.field`)

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from linstat.cli.groups import given, option

if TYPE_CHECKING:
    from linstat.data.table import DataTable

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A text, Excel, Parquet, Stata, SPSS or SAS file, a folder, a glob, or - for standard input.",
    ),
]


@dataclass(frozen=True)
class FileOptions:
    heading = "Reading (detected unless given)"

    sep: str | None = option(None, "The separator: a character, or tab or space.", metavar="CHAR")
    decimal: str | None = option(None, "The decimal mark: a point or a comma.", metavar="CHAR")
    header: int | None = option(None, "The line with the column names, from 1; 0 for none.", metavar="LINE")
    encoding: str | None = option(None, "The text encoding, such as cp1252.", metavar="NAME")
    na: list[str] | None = option(None, "Another spelling of missing. Repeat it for several.", metavar="TEXT")
    sheet: str | None = option(None, "A workbook's sheet: its name, or its number from 1.", metavar="SHEET")
    memory: str | None = option(
        None, "The budget past which files are streamed, as in 500MB.", metavar="SIZE"
    )
    scheduler: str | None = option(None, "A Dask cluster whose workers read the files.", metavar="ADDRESS")

    def open(self, data: str) -> "DataTable":
        from linstat.data.sources import open_table

        return open_table(data, **given(self))
