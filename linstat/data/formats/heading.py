"""The names and places of the columns of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from linstat.core.errors import DataError
from linstat.data.columns.spelling import is_word
from linstat.data.formats.header_rows import Head, HeaderRows, HeadRow
from linstat.data.table import distinct

Row = tuple[int, list[str]]
"""The number of a row's first line, from one, and its cells."""

RowNamesTest = Callable[[list[str], list[list[str]]], bool]
"""Of a header that is one cell short and its rows: whether their first cells are row names."""

HEAD_ROWS = 300
_UNNAMED = re.compile(r"Unnamed: 0|\.\.\.1|")
"""What pandas and R call a column of row names once it has been read and saved again."""


@dataclass(frozen=True)
class Heading:
    """The shape of a table, and where its rows begin."""

    places: dict[str, int]
    """Each column's place among a row's cells."""
    row_names: int | None
    width: int
    """The cells in a row."""
    start: int
    """The line on which the data begins."""
    header: tuple[str, ...]
    """The header's cells, to know it again further down."""
    numeric: frozenset[int]
    fullest: int
    """The column with the fewest blank cells."""
    notes: tuple[str, ...]


def find_heading(
    name: str,
    first_rows: list[Row],
    header_line: int | None,
    *,
    is_all: bool,
    has_row_names: RowNamesTest | None = None,
) -> Heading:
    """The heading of a file's first rows, which are tidy and end in a blank one. They may be all its rows."""
    rows = [
        HeadRow(line, cells, after_blank=not any(above))
        for (_, above), (line, cells) in pairwise([(0, []), *first_rows])
        if any(cells)
    ]
    if not rows:
        raise DataError(f"{name} is empty.")
    head = Head(rows, header_line)
    found = head.locate(name)
    data = [row.cells for row in rows[found.first_data :]]
    header: list[str] = []
    if found.names is not None:
        regular = [cells for cells in data if len(cells) == head.width]
        header = _aligned(rows[found.names].cells, regular, has_row_names)
    width = len(header) or head.width
    filled = [[cells[at] for cells in data if at < len(cells) and cells[at]] for at in range(width)]
    used = _used_places(header, filled, is_all)
    notes = list(_header_notes(rows, found))
    row_names = None
    if header and len(used) > 1 and _UNNAMED.fullmatch(header[used[0]]):
        row_names = used.pop(0)
        notes.append("The first column has no name, and labels the rows.")
    names = _names(used, header, [rows[at].cells for at in found.header])
    if repeated := [each for each, count in Counter(names).items() if count > 1]:
        notes.append(f"The header repeats {repeated[0]!r}, so the copies of a name are numbered.")
    above_data = rows[found.first_data - 1].line if found.first_data else 0
    return Heading(
        places=dict(zip(distinct(names), used, strict=True)),
        row_names=row_names,
        width=width,
        start=next(line for line, _ in first_rows if line > above_data),
        header=tuple(header),
        numeric=frozenset(head.numeric),
        fullest=max(range(width), key=lambda place: (len(filled[place]), place)),
        notes=tuple(notes),
    )


def _aligned(header: list[str], rows: list[list[str]], has_row_names: RowNamesTest | None) -> list[str]:
    """The header with a cell for each of the rows' cells, if the difference has an innocent cause."""
    width = len(rows[0]) if rows else len(header)
    if not any(header[width:]) and not any(any(cells[len(header) :]) for cells in rows):
        return (header + [""] * width)[:width]  # only one of them ends in a separator
    if has_row_names and len(header) == width - 1 and has_row_names(header, rows):
        return ["", *header]
    return header


def _used_places(header: list[str], filled: list[list[str]], is_all: bool) -> list[int]:
    """The places that hold a column, from the cells that are filled in each."""
    if not header:
        return [place for place, cells in enumerate(filled) if cells or not is_all]
    return [
        place
        for place, cells in enumerate(filled)
        if header[place] or (cells and not _is_margin_note(place, header, filled))
    ]


def _is_margin_note(place: int, header: list[str], filled: list[list[str]]) -> bool:
    """Whether an unnamed column is a word or two, past a blank column to the right of the table."""
    apart = place > 0 and not filled[place - 1] and not any(header[place - 1 :])
    return apart and len(filled[place]) <= 2 and all(map(is_word, filled[place]))


def _names(used: list[int], header: list[str], header_rows: list[list[str]]) -> list[str]:
    """Each column's name: the header's, or else the lowest of its other rows', or else x1, x2 and so on."""
    sources = [header, *(cells for cells in reversed(header_rows) if len(cells) == len(header))]
    return [
        next((cells[place] for cells in sources if cells and cells[place]), f"x{number}")
        for number, place in enumerate(used, 1)
    ]


def _header_notes(rows: list[HeadRow], found: HeaderRows) -> Iterator[str]:
    if found.names is None:
        yield "The file has no header, so its columns are x1, x2 and so on."
        if found.first_data:
            yield f"The table begins on line {rows[found.first_data].line}."
        return
    if found.names:
        yield f"The header is on line {rows[found.names].line}; the lines above it are left out."
    for row in rows[found.names + 1 : found.first_data]:
        yield f"Line {row.line}, under the header, holds no data and is left out."
