"""Excel and OpenDocument workbooks, whose cells calamine reads."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from linstat.core.errors import DataError, listing, suggestion
from linstat.data.columns.spelling import COMMA, POINT, tidy
from linstat.data.formats.body import Body
from linstat.data.formats.heading import HEAD_ROWS, find_heading
from linstat.data.formats.reader import Reader, Size, Task
from linstat.data.formats.stored import Stored, damaged
from linstat.data.options import Options

Grid = list[list[Any]]


class Workbook(Reader):
    advice = "If the header was misread, set --header or --sheet."

    def __init__(self, stored: Stored, options: Options) -> None:
        options.allow("a workbook", "sheet", "header", "decimal", "na")
        self.stored = stored
        try:
            with stored.open() as stream:
                book = CalamineWorkbook.from_filelike(stream)
                sheet, grid = _choose(book, stored.name, options.sheet)
        except CalamineError as error:
            raise damaged(stored.name, error) from error
        notation = options.notation(tidy(cell) for row in grid for cell in row if isinstance(cell, str))
        # True numbers are written, exactly, with the mark that the sheet's text uses.
        mark = COMMA if notation.point == COMMA else POINT
        self.lines = [(line, [_text(cell, mark) for cell in row]) for line, row in enumerate(grid, 1)]
        head = [
            (line, list(map(tidy, cells))) for line, cells in self.lines[: HEAD_ROWS + (options.header or 0)]
        ]
        head = [(line, cells) for line, cells in head if any(cells)]
        heading = find_heading(stored.name, head, options.header, len(grid) <= HEAD_ROWS)
        self.body, self.names = Body(stored.name, heading, notation), list(heading.places)
        self.has_row_names = heading.row_names is not None
        self.notes = [*([f"The sheet is {sheet!r}."] if len(book.sheet_names) > 1 else []), *heading.notes]

    def rows(self) -> int:
        return len(self.lines)

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        yield partial(self.body.piece, 0, self.lines[self.body.heading.start - 1 :], names, True, True)


def _choose(book: CalamineWorkbook, name: str, sheet: str | int | None) -> tuple[str, Grid]:
    """The sheet that was asked for, or else the only one that holds a table."""

    def grid(title: str) -> Grid:
        cells = book.get_sheet_by_name(title, load_merged_cells=False)
        return cells.to_python(skip_empty_area=False, preserve_errors=True)

    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    titles = [each.name for each in sheets]
    if sheet is not None:
        numbered = {str(number): title for number, title in enumerate(titles, 1)}
        title = sheet if sheet in titles else numbered.get(str(sheet), str(sheet))
        if title not in titles:
            hint = "Sheets are counted from 1." if sheet in (0, "0") else suggestion(str(sheet), titles)
            raise DataError(f"{name} has no sheet {sheet!r}. {hint}")
        return str(title), grid(str(title))
    shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    grids = {title: rows for title in shown if (rows := grid(title))}
    tables = [title for title, rows in grids.items() if _is_table(rows)] or list(grids)
    if len(tables) > 1:
        raise DataError(
            f"{name} has several sheets. Choose {listing(map(repr, tables), 'or', 20)} with --sheet."
        )
    if not tables:
        raise DataError(f"{name} is empty.")
    return tables[0], grids[tables[0]]


def _is_table(rows: Grid) -> bool:
    """Whether a sheet has several rows of several cells, as a page of notes does not."""
    return sum(len(row) - row.count("") > 1 for row in rows[:HEAD_ROWS]) > 2


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell).replace(POINT, mark)
    return str(cell)
