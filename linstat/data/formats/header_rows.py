"""Which of a file's first rows are titles, names, labels or units, and where the data begins."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from linstat.core.errors import DataError
from linstat.data.columns.spelling import is_value, is_word, meaning

_JUDGED_ROWS = 40
_MOST_HEADER_ROWS = 5
_UNIT = re.compile(
    r"[(\[{（].*[)\]}）]|[kcmµn]?[gm]|m?s|min|h|k?Pa|ppm|mmHg|bpm|lbs?|in|ft|years?|days?|m?[lL]|%|°[CF]|[JKNVW]"
    r"|USD|EUR|[$€£]|\w+/\w+"
)
_RULE = re.compile(r":?[-=]+:?|")
_IDENTIFIER = re.compile(r"[A-Za-z][\w.]*", re.A)
_CODE_NAME = re.compile(r"[A-Za-z]([\w.]*[\d_][\w.]*)?", re.A)
"""As Y, Q1 and body_mass are, and no label is."""
_QUALTRICS_ID = re.compile(r"""\{["']ImportId""")


class HeadRow(NamedTuple):
    """One of a file's first rows that is not blank."""

    line: int
    cells: list[str]
    after_blank: bool


class HeaderRows(NamedTuple):
    """Places among the first rows."""

    header: list[int]
    """All the header's rows, or none."""
    names: int | None
    first_data: int


class Head:
    """A file's first rows. The last of them are surely data, and are a yardstick for the others."""

    def __init__(self, rows: list[HeadRow], header_line: int | None) -> None:
        """`header_line` is the user's: 0 for no header, and None to find it."""
        self.rows, self.header_line = rows, header_line
        recent = [row.cells for row in rows[-_JUDGED_ROWS:] if row.line > (header_line or 0)]
        recent = recent or [rows[-1].cells]
        self.width = Counter(map(len, reversed(recent))).most_common(1)[0][0]
        self.sample = [cells for cells in recent if len(cells) == self.width]
        columns = list(zip(*self.sample, strict=True))
        self.numeric = [place for place, cells in enumerate(columns) if _is_numeric(cells)]
        self.used = sum(any(cells) for cells in columns)

    def locate(self, name: str) -> HeaderRows:
        """The header of the file with this name."""
        lines = [row.line for row in self.rows]
        if self.header_line:
            if self.header_line not in lines:
                raise DataError(
                    f"Line {self.header_line} of {name} holds no header. "
                    "Give --header the line with the names."
                )
            names = lines.index(self.header_line)
            header = self._run_from(names)
        elif self.header_line is None and (header := self._find_header()):
            names = max(header, key=lambda at: self._merit(self.rows[at].cells))
        else:
            is_data = [self._is_full(row.cells) or self._is_data(row.cells) for row in self.rows]
            return HeaderRows([], None, is_data.index(True) if any(is_data) else 0)
        return HeaderRows(header, names, header[-1] + 1)

    def _find_header(self) -> list[int]:
        """The last run of rows of names before the data. Empty for no header."""
        full = [at for at, row in enumerate(self.rows) if self._may_begin_table(row.cells)] or [0]
        if self._names_one_column():
            return [0]
        first = self.rows[full[0]].cells
        only_row_names_are_numbers = self.numeric == [0] and (len(first) == self.width - 1 or not first[0])
        if not self.numeric or only_row_names_are_numbers:
            return self._run_from(full[0])
        found: list[int] = []
        for at in full:
            _, cells, after_blank = self.rows[at]
            if (found and at <= found[-1]) or (not found and _is_export_detail(cells)):
                continue
            if self._is_numbered_header(cells) or any(map(is_word, self._over_numbers(cells))):
                if found and not (after_blank and self._has_only_words(cells)):
                    break
                found = self._run_from(at)
            elif self._is_data(cells) and (found or not self._is_preamble(at)):
                break
        return found

    def _names_one_column(self) -> bool:
        """Whether a lone word stands right above two columns of data, as R's does beside row names."""
        if self.width != 2 or len(self.rows) < 3:
            return False
        (word, *others), (_, cells, after_blank) = self.rows[0].cells, self.rows[1]
        if others or " " in word or not is_word(word) or after_blank or len(cells) != 2:
            return False
        holds_value = any(cell and not is_word(cell) for cell in cells)
        return holds_value or any(row.cells[1:] == cells[1:] for row in self.rows[2:])

    def _run_from(self, first: int) -> list[int]:
        """A header row, with the rules, names, labels and units directly under it."""
        below = range(first + 1, min(first + _MOST_HEADER_ROWS, len(self.rows)))
        for at in below:
            if all(_QUALTRICS_ID.match(cell) for cell in self.rows[at].cells if cell):
                return list(range(first, at + 1))
        end = next((at for at in below if not self._describes_columns(self.rows[at])), below.stop)
        return list(range(first, end))

    def _describes_columns(self, row: HeadRow) -> bool:
        """Whether a row belongs to the header above it, and is not an observation with stray cells."""
        cells = row.cells
        if all(map(_RULE.fullmatch, cells)):
            return True
        if row.after_blank or not self._has_only_words(cells):
            return False
        data = [other.cells for other in self.rows if other.line > row.line and self._has_value(other.cells)]
        columns = list(zip(*(other for other in data if len(other) == len(cells)), strict=True))
        if any(is_word(cell) and cell in column for cell, column in zip(cells, columns, strict=False)):
            return False  # it shares a level, or a stray word, with the data
        words = list(filter(is_word, self._over_numbers(cells)))
        if _mostly(_UNIT, words):
            return True
        if all(meaning(word).kind == "measure" for word in words):
            return False  # such as <5
        if len(words) > 1 or self.header_line:
            return True
        # One word over the numbers shows little, unless the row lacks a level that the data keeps to.
        texts = [column for place, column in enumerate(columns) if place not in self.numeric]
        return any(len(set(column) - {""}) <= (len(column) - column.count("")) / 4 for column in texts)

    def _merit(self, cells: list[str]) -> tuple[bool, int, bool, bool]:
        """Of several header rows, the names are not units, are complete, and look most like names."""
        own = self._over_numbers(cells) if self.numeric else list(filter(None, cells))
        units = sum(bool(_UNIT.fullmatch(cell)) or not is_word(cell) for cell in own) > len(own) / 2
        repetitive = len(set(own)) < len(own) / 2
        return not units, len(own) - repetitive, _mostly(_IDENTIFIER, own), _mostly(_CODE_NAME, own)

    def _may_begin_table(self, cells: list[str]) -> bool:
        return self._is_full(cells) and not cells[0].startswith("# ") and not any(cells[self.width + 1 :])

    def _is_full(self, cells: list[str]) -> bool:
        """Whether a row is about as wide as the table, as a title is not."""
        filled = len(cells) - cells.count("")
        beside_row_names = self.used == 2 and filled == 1 and len(cells) > 1 and cells[-1] != ""
        return filled > self.used / 2 or beside_row_names

    def _over_numbers(self, cells: list[str]) -> list[str]:
        """A row's cells in the numeric columns."""
        cells = ["", *cells] if len(cells) == self.width - 1 else cells
        return [cells[place] for place in self.numeric if place < len(cells) and cells[place]]

    def _has_value(self, cells: list[str]) -> bool:
        return any(map(is_value, self._over_numbers(cells)))

    def _has_only_words(self, cells: list[str]) -> bool:
        return any(map(is_word, self._over_numbers(cells))) and not self._has_value(cells)

    def _is_data(self, cells: list[str]) -> bool:
        has_word = any(map(is_word, self._over_numbers(cells)))
        return len(cells) >= self.width and self._has_value(cells) and not has_word

    def _is_preamble(self, at: int) -> bool:
        """Two or three cells above a blank line and a header are details of the export."""
        return self.width <= 3 and any(
            row.after_blank and self._is_full(row.cells) and self._has_only_words(row.cells)
            for row in self.rows[at + 1 : at + 10]
        )

    def _is_numbered_header(self, cells: list[str]) -> bool:
        """Whether the columns are named for dates or consecutive years, or 0, 1, 2 as pandas numbers them."""
        own = self._over_numbers(cells)
        below = [cell for row in self.sample if row != cells for cell in self._over_numbers(row)[-len(own) :]]
        if own and below and all(meaning(cell).kind == "date" for cell in own):
            return not any(meaning(cell).kind == "date" for cell in below)
        if len(own) < 2 or not all(cell.isascii() and cell.isdigit() and len(cell) < 5 for cell in own):
            return False
        numbers = list(map(int, own))
        steps = {later - earlier for earlier, later in pairwise(numbers)}
        if numbers[0] == 0:
            return steps == {1} and (not cells[0] or not any(cell.isdigit() for cell in below))
        years = 1900 <= numbers[0] <= 2100 and len(steps) == 1 and steps <= {1, 5, 10}
        return years and sum(bool(re.fullmatch(r"(19|20)\d\d", cell)) for cell in below) < len(below) / 4


def _is_numeric(cells: tuple[str, ...]) -> bool:
    """In a short file the header is among these cells, so the first does not count against a column."""
    values = sum(map(is_value, cells))
    return values > 0 and values >= sum(map(is_word, cells[1:]))


def _is_export_detail(cells: list[str]) -> bool:
    """As in "Rows:,120"."""
    return cells[0].endswith(":") and len(cells) - cells.count("") == 2


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells) / 2
