"""A table with every cell spelt out and aligned, ready for a page or a document."""

import re
from dataclasses import dataclass
from itertools import groupby

from linstat.reporting.content import Bars, Cell, Column, Row, Span, Table, words
from linstat.reporting.prose.numbers import spelled

MOST_ROWS = 400
"""On a page. Exports have every row."""

MOST_PADDING = 4
"""In digits. Numbers are set flush right if aligning them would move one so far, or off its header."""

_AFTER_UNITS = re.compile(r"[(<>]?[−+-]?\d[\d,]*(\S*)")
_WIDTHS = {".": 0.5, ",": 0.5, ")": 0.6, "%": 1.5, "×": 1.2} | dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", 0.65)
"""In digits."""


@dataclass(frozen=True)
class Entry:
    text: str | Span
    numeric: bool
    pad: float = 0
    """The space to its right that puts its decimal point under the others, in digits."""
    outline: str = ""
    """The SVG path of its bars, in the unit square."""


@dataclass(frozen=True)
class Grid:
    groups: list[tuple[str, int]]
    """The upper headers with the number of columns under each; empty if there are none."""
    header: list[Entry]
    rows: list[tuple[str, list[Entry]]]
    """Each row's style and entries."""
    long_names: bool
    """Whether the rows' headers need a wide column, and may have to break within a word."""
    omitted: int
    """The number of further rows."""


def full_rows(table: Table) -> list[Row]:
    """Every row with a style, and with a cell for each column."""
    rows = [row if isinstance(row, Row) else Row(row) for row in table.rows]
    return [Row([*row.cells, *[None] * (len(table.columns) - len(row.cells))], row.style) for row in rows]


def grid(table: Table, most: int | None = MOST_ROWS) -> Grid:
    rows = full_rows(table)[:most]
    columns = [_entries([row.cells[j] for row in rows], column) for j, column in enumerate(table.columns)]
    groups = [(group, len(list(run))) for group, run in groupby(column.group for column in table.columns)]
    return Grid(
        groups if any(group for group, _ in groups) else [],
        [Entry(column.header, column.kind != "text") for column in table.columns],
        [(row.style, [column[i] for column in columns]) for i, row in enumerate(rows)],
        any(len(words(entry.text)) > 20 for entry in columns[0]),
        len(table.rows) - len(rows),
    )


def _entries(cells: list[Cell], column: Column) -> list[Entry]:
    if column.kind == "bars":
        return [Entry("", True, outline=_outline(cell) if isinstance(cell, Bars) else "") for cell in cells]
    texts = [cell if isinstance(cell, Span) else spelled(cell, column) for cell in cells]
    if column.kind == "text":
        return [Entry(text, False) for text in texts]
    tails = [_tail(text) for text in texts]
    if any(tail is not None and words(text).endswith("*") for text, tail in zip(texts, tails, strict=True)):
        marks = [_width(words(text)[len(words(text).rstrip("*)")) :]) for text in texts]
        most = max(marks)  # stars and brackets hang, so that the last digits are under one another
        return [
            Entry(text, True, round(most - own, 2) if text else 0)
            for text, own in zip(texts, marks, strict=True)
        ]
    known = [tail for tail in tails if tail is not None]
    longest = max(known, default=0)
    if longest - min(known, default=0) > min(max(len(column.header) - 1, 1.6), MOST_PADDING):
        return [Entry(text, True) for text in texts]
    return [
        Entry(text, True, 0 if tail is None else round(longest - tail, 2))
        for text, tail in zip(texts, tails, strict=True)
    ]


def _outline(bars: Bars) -> str:
    width = 1 / len(bars.heights)
    return "".join(
        f"M{place * width:.3f} 1v{-max(height, 0.05):.2f}h{0.84 * width:.3f}V1z"
        for place, height in enumerate(bars.heights)
        if height
    )


def _tail(text: str | Span) -> float | None:
    """The width of what follows a number's units digit; None for anything but a number."""
    match = _AFTER_UNITS.fullmatch(text) if isinstance(text, str) else None
    return _width(match[1]) if match else None


def _width(text: str) -> float:
    return sum(_WIDTHS.get(mark, 1) for mark in text)
