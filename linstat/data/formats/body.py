"""The rows under a header: which are data, and which are titles, repeated headers, totals or damage."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.data.columns.spelling import Notation, is_word, tidy
from linstat.data.formats.heading import Heading, Row
from linstat.data.formats.totals import Blocks, TotalRowJudge, is_labelled_total
from linstat.data.pieces import Piece

_REMARK = re.compile(r"[#`*]|.*[:：]|.*\w \w|[^\0-\u0fff]{6}")
"""A comment, a caption, or several words, which East Asian scripts do not space."""


@dataclass(frozen=True, eq=False)
class DataRows:
    """Consecutive rows of data."""

    cells: dict[int, pa.Array]
    """The text of some columns, by place."""
    lines: range | Array
    """Each row's line, or less than one where it is not known."""
    notes: tuple[str, ...] = ()

    def without_last(self, count: int, notes: Iterable[str] = ()) -> "DataRows":
        size = max(len(self.lines) - count, 0)
        cells = {place: column[:size] for place, column in self.cells.items()}
        return DataRows(cells, self.lines[:size], (*self.notes, *notes))


@dataclass(frozen=True)
class Body:
    """Turns the rows of one file or sheet into pieces."""

    name: str
    heading: Heading
    notation: Notation

    def sift(self, rows: Iterable[Row]) -> tuple[list[Row], list[str]]:
        """The rows that are data, and a note on each of the others that is not blank."""
        kept, notes = [], []
        header = [cell for cell in self.heading.header if cell]
        for line, cells in rows:
            filled = list(filter(None, map(str.strip, cells)))
            if not filled:
                continue
            if len(filled) == len(header) and filled[-1] == header[-1] and list(map(tidy, filled)) == header:
                notes.append(f"{self._line(line)} repeats the header, and is left out.")
            elif len(filled) == 1 and self._is_remark(cells):
                notes.append(f"{self._line(line)} is a title or a note, and is left out.")
            elif len(cells) == self.heading.width:
                kept.append((line, cells))
            else:
                raise self._ragged(line, cells)
        return kept, notes

    def data_rows(self, kept: list[Row], notes: list[str], places: Sequence[int]) -> DataRows:
        """What `sift` gave, in the columns at these places."""
        columns = {at: pa.array([cells[at] or None for _, cells in kept], pa.string()) for at in places}
        return DataRows(columns, np.array([line for line, _ in kept], dtype=np.int64), tuple(notes))

    def without_totals(self, rows: DataRows, tail: list[Row], blocks: Blocks, is_short: bool) -> DataRows:
        """The table's last `rows`, less any that sum it up. `tail` has all cells of the last few."""
        count = TotalRowJudge(self.heading, self.notation, blocks).count(
            [cells for _, cells in tail], is_short
        )
        lines = rows.lines[len(rows.lines) - count :]
        notes = [f"{self._line(line)} sums up the rows above it, and is left out." for line in lines]
        if not count and len(tail) > 1 and is_labelled_total(tail[-1][1]):
            where = self._line(rows.lines[-1])
            notes.append(
                f"{where} is labelled as a total or a mean, but is not one of all rows, and is kept."
            )
        return rows.without_last(count, notes)

    def places(self, names: Sequence[str]) -> list[int]:
        """The cells that these columns and the row names need."""
        labels = [] if self.heading.row_names is None else [self.heading.row_names]
        return labels + [self.heading.places[name] for name in names]

    def piece(self, place: int, rows: DataRows, names: Sequence[str]) -> Piece:
        cells = {name: rows.cells[self.heading.places[name]] for name in names}
        index = None if self.heading.row_names is None else _index(rows.cells[self.heading.row_names])
        lines = rows.lines if len(rows.lines) and rows.lines[0] > 0 else None
        return Piece((self.name, place), len(rows.lines), cells, self.notation, index, lines, rows.notes)

    def _line(self, line: int) -> str:
        return f"Line {line} of {self.name}" if line > 0 else f"A line of {self.name}"

    def _is_remark(self, cells: list[str]) -> bool:
        """Whether a row's only cell is prose, rather than what is left of an observation."""
        heading = self.heading
        if not any(cells[: max(heading.places.values()) + 1]):
            return True  # it lies beside the table
        first = min(self.places(list(heading.places)[:1]))
        text = tidy(cells[first]) if first < len(cells) else tidy(cells[0])
        if not is_word(text) or len(heading.places) == 1:
            return False
        if len(cells) < heading.width or first in heading.numeric:
            return bool(_REMARK.match(text))
        return first == heading.row_names and ":" in text.replace("：", ":")

    def _ragged(self, line: int, cells: list[str]) -> DataError:
        """In a row of another length, even by blank cells, the others may have moved."""
        width = self.heading.width
        if len(cells) < width:
            cause = "The file may be cut short, or a missing value may have no cell"
        elif len(cells) == width + 1 and line == self.heading.start:
            cause = "A cell may hold an unquoted separator, or the header may lack a name for row names"
        else:
            cause = "A cell may hold an unquoted separator"
        count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
        return DataError(
            f"{self._line(line)} has {count} where the table has {width}. "
            f"{cause}. Correct the line, or set --sep or --header."
        )


def _index(cells: pa.Array) -> pd.Index:
    """Row names, as integers where that changes none of them."""
    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    whole = pc.all(pc.match_substring_regex(cells, r"^(0|[1-9]\d{0,17})$"), min_count=0).as_py()
    return pd.Index(cells.cast(pa.int64()).to_numpy() if whole else cells.to_pandas())
