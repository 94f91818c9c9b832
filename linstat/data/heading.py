"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from linstat.core.errors import DataError
from linstat.data.spelling import meaning
from linstat.data.table import distinct

Row = tuple[int, list[str]]
"""A line's number from one, and its cells."""

HEAD_ROWS = 300
_JUDGED_ROWS = 40
_UNIT = re.compile(
    r"[(\[{（].*[)\]}）]|[kcmµn]?[gm]|m?s|min|h|years?|days?|m?[lL]|%|°[CF]|USD|EUR|[$€£]|\w+/\w+"
)
_RULE = re.compile(r":?[-=]{3,}:?|")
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


def find_heading(name: str, head: list[Row], line: int | None, is_all: bool) -> Heading:
    """The heading of tidy rows that are not blank. `line` is the header's if the user gave it, or 0."""
    if not head:
        raise DataError(f"{name} is empty.")
    recent = [cells for number, cells in head[-_JUDGED_ROWS:] if number > (line or 0)] or [head[-1][1]]
    width = Counter(map(len, reversed(recent))).most_common(1)[0][0]
    body = [cells for cells in recent if len(cells) == width]
    table = _Sample(body, width)
    if line:
        at = next((at for at, (number, _) in enumerate(head) if number == line), None)
        if at is None:
            raise DataError(f"Line {line} of {name} holds no header. Give --header the line with the names.")
        titles = table.block(head, at)
    else:
        titles = [] if line == 0 else table.header_block(head)
        at = max(titles, key=lambda at: table.merit(head[at][1])) if titles else None
    if at is None:
        first = next((at for at, (_, cells) in enumerate(head) if table.is_full(cells)), 0)
        header, notes = [], ["The file has no header, so its columns are x1, x2 and so on."]
        notes += [f"The table begins on line {head[first][0]}."] if first else []
    else:
        first, header = titles[-1] + 1, list(head[at][1])
        notes = [f"The header is on line {head[at][0]}; the lines above it are left out."] if at else []
        notes += [
            f"Line {head[i][0]}, under the header, holds no data and is left out." for i in titles if i > at
        ]
    rows = [cells for _, cells in head[first:]]
    if len(header) == width - 1 and _are_row_names([cells[0] for cells in rows if len(cells) == width]):
        header.insert(0, "")  # R's write.table gives the row names no cell in the header
    elif header:
        width = len(header)
    filled = [sum(place < len(cells) and cells[place] != "" for cells in rows) for place in range(width)]
    names = header or [""] * width
    used = [place for place in range(width) if names[place] or filled[place] or not (is_all or header)]
    row_names = None
    if header and len(used) > 1 and _UNNAMED.fullmatch(header[used[0]]):
        row_names = used.pop(0)
        notes.append("The first column has no name, and labels the rows.")
    others = [cells for _, cells in (head[i] for i in reversed(titles)) if len(cells) == width]
    chosen = [
        names[place] or next((cells[place] for cells in others if cells[place]), f"x{number}")
        for number, place in enumerate(used, 1)
    ]
    if repeated := [each for each, count in Counter(chosen).items() if count > 1]:
        notes.append(f"The header repeats {repeated[0]!r}, so the copies of a name are numbered.")
    return Heading(
        places=dict(zip(distinct(chosen), used, strict=True)),
        row_names=row_names,
        width=width,
        start=head[first - 1][0] + 1 if first else 1,
        header=tuple(head[at][1]) if at is not None else (),
        numeric=frozenset(table.numeric),
        fullest=max(range(width), key=lambda place: (filled[place], place)),
        notes=tuple(notes),
    )


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return bool(meaning(cell).values)


def is_word(cell: str) -> bool:
    """Whether a cell is neither a value nor missing."""
    return meaning(cell).kind in ("word", "measure")


class _Sample:
    """The last rows of the head, which are surely data, as a yardstick for the first."""

    def __init__(self, body: list[list[str]], width: int) -> None:
        self.body, self.width = body, width
        # In a short file the header is among these rows, so the first does not count against a column.
        self.columns = list(zip(*body, strict=True))
        self.numeric = [
            place
            for place, cells in enumerate(self.columns)
            if (values := sum(map(is_value, cells))) and values >= sum(map(is_word, cells[1:]))
        ]
        self.used = sum(any(cells) for cells in self.columns)

    def is_full(self, cells: list[str]) -> bool:
        """Whether a row is about as wide as the table, as a title is not."""
        filled = len(cells) - cells.count("")
        return filled > self.used / 2 or (
            self.used == 2 and len(cells) > 1 and cells[-1] != "" and filled == 1
        )

    def over_numbers(self, cells: list[str]) -> list[str]:
        """A row's cells in the numeric columns."""
        cells = ["", *cells] if len(cells) == self.width - 1 else cells
        return [cells[place] for place in self.numeric if place < len(cells) and cells[place]]

    def is_data(self, cells: list[str]) -> bool:
        own = self.over_numbers(cells)
        return len(cells) >= self.width and any(map(is_value, own)) and not any(map(is_word, own))

    def header_block(self, head: list[Row]) -> list[int]:
        """The rows that name the columns: the last run of them before the data. Empty for no header."""
        full = [at for at, (_, cells) in enumerate(head) if self.is_full(cells) and cells[0][:2] != "# "]
        full = [at for at in full if not any(head[at][1][self.width + 1 :])] or [0]
        if not self.numeric:
            return full[:1]
        found: list[int] = []
        for at in full:
            number, cells = head[at]
            if found and at <= found[-1]:
                continue
            if not found and cells[0].endswith(":") and len(cells) - cells.count("") == 2:
                continue  # a detail of the export, as in "Rows:,120"
            if self.is_data(cells) and not self.is_numbered_header(cells):
                # Two or three cells above a blank line and a header are details of the export.
                if found or self.width > 3 or not self.header_follows_gap(head, at):
                    break
            elif self.is_numbered_header(cells) or any(map(is_word, self.over_numbers(cells))):
                if found and not (number > head[at - 1][0] + 1 and self.names_all(cells)):
                    break
                found = self.block(head, at)
        return found

    def header_follows_gap(self, head: list[Row], at: int) -> bool:
        pairs = pairwise(head[at : at + 10])
        return any(
            b > a + 1 and self.is_full(cells) and self.names_all(cells) for (a, _), (b, cells) in pairs
        )

    def names_all(self, cells: list[str]) -> bool:
        """Whether a row has words, and no values, over the numeric columns."""
        own = self.over_numbers(cells)
        return any(map(is_word, own)) and not any(map(is_value, own))

    def block(self, head: list[Row], first: int) -> list[int]:
        """A header row, with the rows of other names or of units directly under it."""
        block = [first]
        for at in range(first + 1, min(first + 4, len(head))):
            number, cells = head[at]
            if all(map(_RULE.fullmatch, cells)):
                block.append(at)
                continue
            words = list(filter(is_word, self.over_numbers(cells)))
            recurs = any(
                is_word(c) and column.count(c) > (cells in self.body)
                for c, column in zip(cells, self.columns, strict=False)
            )
            # One word alone may be a stray cell in the first row of data, which must not vanish.
            plain = len(words) > 1 or all(map(_UNIT.fullmatch, words)) or (len(cells) > 1 and not cells[0])
            if number > head[at - 1][0] + 1 or not self.names_all(cells) or recurs or not plain:
                break
            block.append(at)
        return block

    def merit(self, cells: list[str]) -> tuple[bool, int, float]:
        """Of several header rows, the names are the one that is not units, is complete, and is shortest."""
        own = self.over_numbers(cells)
        units = sum(bool(_UNIT.fullmatch(cell)) or not is_word(cell) for cell in own) > len(own) / 2
        return not units, sum(map(bool, own)) - (len(set(own)) < len(own) / 2), -sum(map(len, own))

    def is_numbered_header(self, cells: list[str]) -> bool:
        """Whether the columns are named for consecutive years, or 0, 1, 2 as pandas numbers them."""
        own = self.over_numbers(cells)
        if len(own) < 2 or not all(cell.isascii() and cell.isdigit() and len(cell) < 5 for cell in own):
            return False
        numbers = list(map(int, own))
        steps = {later - earlier for earlier, later in pairwise(numbers)}
        below = [cell for row in self.body if row != cells for cell in self.over_numbers(row)[-len(own) :]]
        if numbers[0] == 0:
            return steps == {1} and (not cells[0] or not any(cell.isdigit() for cell in below))
        years = 1900 <= numbers[0] <= 2100 and len(steps) == 1 and steps <= {1, 5, 10}
        return years and sum(bool(re.fullmatch(r"(19|20)\d\d", cell)) for cell in below) < len(below) / 4


def _are_row_names(cells: list[str]) -> bool:
    """Whether a first column without a header is names or rising numbers, and not half of a split number."""
    if all(cell.isascii() and cell.isdigit() for cell in cells):
        return all(int(earlier) < int(later) for earlier, later in pairwise(cells))
    return len(set(cells)) == len(cells) and all(map(is_word, cells))
