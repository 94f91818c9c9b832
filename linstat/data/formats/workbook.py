"""Excel and OpenDocument workbooks, whose cells calamine reads."""

import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from linstat.core.errors import DataError, listing, suggestion
from linstat.data.columns.spelling import COMMA, POINT, tidy
from linstat.data.formats.body import Body
from linstat.data.formats.heading import HEAD_ROWS, Heading, Row, find_heading
from linstat.data.formats.reader import Reader, Size, Task
from linstat.data.formats.sheets import Span, ods_merges, without_far_cells
from linstat.data.formats.stored import Stored, damaged
from linstat.data.options import Options
from linstat.data.pieces import Piece

Grid = list[list[Any]]


class Workbook(Reader):
    advice = "If the header was misread, set --header or --sheet."

    def __init__(self, stored: Stored, options: Options) -> None:
        options.allow("a workbook", "sheet", "header", "decimal", "na")
        self.stored = stored
        try:
            with stored.open() as stream:
                content, far = without_far_cells(stream.read(), stored.name)
                book = CalamineWorkbook.from_filelike(io.BytesIO(content))
                sheet, (grid, merges) = _choose(book, content, stored.name, options.sheet)
        except (CalamineError, ParseError) as error:
            raise damaged(stored.name, error) from error
        notation = options.notation(tidy(cell) for row in grid for cell in row if isinstance(cell, str))
        # True numbers are written, exactly, with the mark that the sheet's text uses.
        mark = COMMA if notation.point == COMMA else POINT
        self.lines = [(line, [_text(cell, mark) for cell in row]) for line, row in enumerate(grid, 1)]
        filled = _fill_down(self.lines, merges)
        first = self.lines[: HEAD_ROWS + (options.header or 0)]
        head = [*((line, list(map(tidy, cells))) for line, cells in first), (len(first) + 1, [])]
        heading = find_heading(stored.name, head, options.header, is_all=len(first) == len(grid))
        filled += _fill_across(self.lines, merges, heading)
        self.body, self.names = Body(stored.name, heading, notation), list(heading.places)
        self.has_row_names = heading.row_names is not None
        notes = [f"The sheet is {sheet!r}."] if len(book.sheet_names) > 1 else []
        if far:
            notes.append(f"What the workbook has in {listing(far)} is far from any table, and is left out.")
        if any(line >= heading.start for line in filled):
            notes.append("A merged cell gives its value to every cell that it covers.")
        self.notes = [*notes, *heading.notes]

    def rows(self) -> int:
        return len(self.lines)

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        yield partial(self._piece, names)

    def _piece(self, names: Sequence[str]) -> Piece:
        body = self.body
        kept, notes = body.sift(self.lines[body.heading.start - 1 :])

        def above_last(places: Sequence[int], count: int) -> Iterator[dict[int, pa.Array]]:
            yield body.data_rows(kept[:-count], [], places).cells

        rows = body.data_rows(kept, notes, body.places(names))
        return body.piece(0, body.without_totals(rows, kept, above_last, is_short=True), names)


def _fill_down(rows: list[Row], merges: Iterable[Span]) -> list[int]:
    """Copy each merged value into the rows that it covers, and give their lines.

    A row with nothing of its own is only the lower half of a tall one, and stays blank.
    """
    filled = []
    for (top, left), (bottom, _) in merges:
        for line, cells in rows[top + 1 : bottom + 1]:
            if any(cells) and left < len(cells):
                cells[left] = rows[top][1][left]
                filled.append(line)
    return filled


def _fill_across(rows: list[Row], merges: Iterable[Span], heading: Heading) -> list[int]:
    """The same sideways, in rows of data. A title stays in one cell, and text stays out of numbers."""
    filled = []
    for (top, left), (bottom, right) in merges:
        for line, cells in rows[max(top, heading.start - 1) : bottom + 1]:
            covered = range(left + 1, min(right + 1, len(cells)))
            if covered and len(cells) - cells.count("") > 1:
                for place in covered:
                    if (place in heading.numeric) == (left in heading.numeric):
                        cells[place] = cells[left]
                        filled.append(line)
    return filled


def _read_sheet(book: CalamineWorkbook, content: bytes, title: str) -> tuple[Grid, list[Span]]:
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        merges = list(ods_merges(content, title))
    return sheet.to_python(skip_empty_area=False, preserve_errors=True), merges


def _choose(
    book: CalamineWorkbook, content: bytes, name: str, sheet: str | int | None
) -> tuple[str, tuple[Grid, list[Span]]]:
    """The sheet that was asked for, or else the only one that holds a table."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    titles = [each.name for each in sheets]
    if sheet is not None:
        numbered = {str(number): title for number, title in enumerate(titles, 1)}
        title = sheet if sheet in titles else numbered.get(str(sheet), str(sheet))
        if title not in titles:
            hint = "Sheets are counted from 1." if sheet in (0, "0") else suggestion(str(sheet), titles)
            raise DataError(f"{name} has no sheet {sheet!r}. {hint}")
        return str(title), _read_sheet(book, content, str(title))
    shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    read = {title: _read_sheet(book, content, title) for title in shown}
    filled = [title for title, (grid, _) in read.items() if grid]
    tables = [title for title in filled if _is_table(read[title][0])] or filled
    if len(tables) > 1:
        raise DataError(
            f"{name} has several sheets. Choose {listing(map(repr, tables), 'or', 20)} with --sheet."
        )
    if not tables:
        raise DataError(f"{name} is empty.")
    return tables[0], read[tables[0]]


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
