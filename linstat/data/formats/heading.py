"""Finding the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from linstat.core.errors import DataError
from linstat.data.columns.spelling import meaning
from linstat.data.table import distinct

Row = tuple[int, list[str]]
"""A line's number from one, and its cells."""

HEAD_ROWS = 300
_JUDGED_ROWS = 40
_UNIT = re.compile(
    r"[(\[{（].*[)\]}）]|[kcmµn]?[gm]|m?s|min|h|k?Pa|ppm|mmHg|bpm|lbs?|in|ft|years?|days?|m?[lL]|%|°[CF]|USD|EUR|[$€£]|\w+/\w+"
)
_RULE = re.compile(r":?[-=]+:?|")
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
    name: str, head: list[Row], line: int | None, is_all: bool, may_be_short: bool = False
) -> Heading:
    """The heading of tidy rows that are not blank. `line` is the header's if the user gave it, or 0.

    If it `may_be_short`, a header that lacks one cell is R's, over a first column of row names.
    """
    if not head:
        raise DataError(f"{name} is empty.")
    recent = [cells for number, cells in head[-_JUDGED_ROWS:] if number > (line or 0)] or [head[-1][1]]
    width = Counter(map(len, reversed(recent))).most_common(1)[0][0]
    sample = _Sample([cells for cells in recent if len(cells) == width], width)
    titles, at, first = _locate(name, head, line, sample)
    rows = [cells for _, cells in head[first:]]
    if at is None:
        header, notes = [], ["The file has no header, so its columns are x1, x2 and so on."]
        notes += [f"The table begins on line {head[first][0]}."] if first else []
    else:
        header = _aligned(head[at][1], [cells for cells in rows if len(cells) == width], may_be_short)
        width = len(header)
        notes = [f"The header is on line {head[at][0]}; the lines above it are left out."] if at else []
        below = (head[other][0] for other in titles if other > at)
        notes += [f"Line {number}, under the header, holds no data and is left out." for number in below]
    filled = [sum(place < len(cells) and cells[place] != "" for cells in rows) for place in range(width)]
    names = header or [""] * width
    used = [place for place in range(width) if names[place] or filled[place] or not (is_all or header)]
    row_names = None
    if header and len(used) > 1 and _UNNAMED.fullmatch(header[used[0]]):
        row_names = used.pop(0)
        notes.append("The first column has no name, and labels the rows.")
    others = [cells for _, cells in (head[other] for other in reversed(titles)) if len(cells) == width]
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
        start=head[first - 1][0] + 1 if first else head[0][0],
        header=tuple(header),
        numeric=frozenset(sample.numeric),
        fullest=max(range(width), key=lambda place: (filled[place], place)),
        notes=tuple(notes),
    )


def _locate(
    name: str, head: list[Row], line: int | None, sample: "_Sample"
) -> tuple[list[int], int | None, int]:
    """The places in `head` of all the header's rows, of the one with the names, and of the first data."""
    if line:
        at = next((at for at, (number, _) in enumerate(head) if number == line), None)
        if at is None:
            raise DataError(f"Line {line} of {name} holds no header. Give --header the line with the names.")
        titles = sample.block(head, at)
    elif line is None and (titles := sample.header_block(head)):
        at = max(titles, key=lambda at: sample.merit(head[at][1]))
    else:
        data = (at for at, (_, cells) in enumerate(head) if sample.is_full(cells) or sample.is_data(cells))
        return [], None, next(data, 0)
    # Any other row under the names may be data with stray cells, which must not vanish.
    while titles[-1] > at and not sample.annotates(head[titles[-1]][1]):
        titles.pop()
    return titles, at, titles[-1] + 1


def _aligned(header: list[str], rows: list[list[str]], may_be_short: bool) -> list[str]:
    """The header with a cell for each of the rows' cells, if the difference has an innocent cause."""
    width = len(rows[0]) if rows else len(header)
    if not any(header[width:]) and not any(any(cells[len(header) :]) for cells in rows):
        return (header + [""] * width)[:width]  # only one of them ends in a separator
    if may_be_short and len(header) == width - 1 and len({cells[0] for cells in rows}) == len(rows):
        return ["", *header]
    return header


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
            plain = len(words) > 1 or self.annotates(cells)
            if number > head[at - 1][0] + 1 or not self.names_all(cells) or recurs or not plain:
                break
            block.append(at)
        return block

    def annotates(self, cells: list[str]) -> bool:
        """Whether a row under the header is a rule, units, questions, or has no label where the data does."""
        words = list(filter(is_word, self.over_numbers(cells)))
        units = sum(bool(_UNIT.fullmatch(word)) for word in words) > len(words) / 2
        prose = len(words) > 1 and sum(word.count(" ") > 1 for word in words) >= len(words) / 2
        unlabelled = not cells[0] and 0 not in self.numeric and len(words) == len(set(words)) > 1
        return not words or units or prose or unlabelled

    def merit(self, cells: list[str]) -> tuple[bool, int, float]:
        """Of several header rows, the names are the one that is not units, is complete, and is shortest."""
        own = self.over_numbers(cells)
        units = sum(bool(_UNIT.fullmatch(cell)) or not is_word(cell) for cell in own) > len(own) / 2
        return not units, sum(map(bool, own)) - (len(set(own)) < len(own) / 2), -sum(map(len, own))

    def is_numbered_header(self, cells: list[str]) -> bool:
        """Whether the columns are named for dates or consecutive years, or 0, 1, 2 as pandas numbers them."""
        own = self.over_numbers(cells)
        below = [cell for row in self.body if row != cells for cell in self.over_numbers(row)[-len(own) :]]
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
