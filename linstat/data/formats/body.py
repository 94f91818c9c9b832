"""The rows under a header: which are data, and which are titles, repeated headers, totals or damage."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum, isclose

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linstat.core.errors import DataError
from linstat.data.columns.spelling import Notation, tidy
from linstat.data.formats.heading import Heading, Row, is_word
from linstat.data.pieces import Piece

TOTAL = re.compile(
    r"\b(grand )?(totals?|sum|summe|gesamt|totale|totaal|mean|average)\b|合计|总计|合計|平均|итого", re.I
)
_REMARK = re.compile(r"[#`*]|.*[:：]|.*\w \w|[^\0-\u0fff]{6}")
"""A comment, a caption, or several words, which East Asian scripts do not space."""


@dataclass(frozen=True)
class Body:
    """Turns the rows of one file or sheet into pieces."""

    name: str
    heading: Heading
    notation: Notation

    def piece(self, place: int, rows: Iterable[Row], names: Sequence[str], first: bool, last: bool) -> Piece:
        """Look at every row. `first` and `last` say whether these rows begin and end the table."""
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
        if last and kept and self._is_total([cells for _, cells in kept], is_all=first):
            notes.append(f"{self._line(kept.pop()[0])} sums up the rows above it, and is left out.")
        columns = {
            at: pa.array([cells[at] or None for _, cells in kept], pa.string()) for at in self.places(names)
        }
        lines = np.array([line for line, _ in kept]) if kept and kept[0][0] > 0 else None
        return replace(self.regular(place, len(kept), columns, names), lines=lines, notes=tuple(notes))

    def places(self, names: Sequence[str]) -> list[int]:
        """The cells that these columns and the row names need."""
        labels = [] if self.heading.row_names is None else [self.heading.row_names]
        return labels + [self.heading.places[name] for name in names]

    def regular(self, place: int, size: int, columns: dict[int, pa.Array], names: Sequence[str]) -> Piece:
        """The piece of rows that are all data."""
        cells = {name: columns[self.heading.places[name]] for name in names}
        index = None if self.heading.row_names is None else _index(columns[self.heading.row_names])
        return Piece((self.name, place), size, cells, self.notation, index)

    def _line(self, line: int) -> str:
        return f"Line {line} of {self.name}" if line > 0 else f"A line of {self.name}"

    def _is_remark(self, cells: list[str]) -> bool:
        """Whether a row's only cell is prose, rather than what is left of an observation."""
        heading = self.heading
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
        cause = (
            "A cell may hold an unquoted separator"
            if len(cells) > width
            else "The file may be cut short, or a missing value may have no cell"
        )
        return DataError(
            f"{self._line(line)} has {len(cells)} cell{'s' * (len(cells) > 1)} where the table has {width}. "
            f"{cause}. Correct the line, or set --sep or --header."
        )

    def _is_total(self, rows: list[list[str]], is_all: bool) -> bool:
        """Whether the last row is the sum or the mean of the others. A label alone could be a real level."""
        *above, last = rows
        words = [(at, cell) for at, cell in enumerate(map(tidy, last)) if is_word(cell)]
        if words and not (
            TOTAL.search(words[0][1]) and all(row[words[0][0]] != words[0][1] for row in above)
        ):
            return False
        sums, means = [], []
        for at in sorted(self.heading.numeric & set(self.heading.places.values())):
            if total := self.notation.number(tidy(last[at])):
                values = [x for row in above if (x := self.notation.number(tidy(row[at]))) is not None]
                if not is_all:  # the rest of the column is not at hand
                    sums.append(bool(words) and total > fsum(values) > 0)
                elif np.count_nonzero(values) < (2 if words else 5) or not np.isfinite(values).all():
                    sums.append(False)  # so few small counts may add up by chance
                else:
                    tolerance = 1e-3 if words else 1e-9
                    sums.append(isclose(total, fsum(values), rel_tol=tolerance) and total not in values)
                    means.append(
                        len(set(values)) > 4 and isclose(total, fsum(values) / len(values), rel_tol=tolerance)
                    )
        if words:
            return any(sums) or (any(means) and sum(means) > len(means) / 2)
        return len(sums) > 1 and all(sums)


def _index(cells: pa.Array) -> pd.Index:
    """Row names, as integers where that changes none of them."""
    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    whole = pc.all(pc.match_substring_regex(cells, r"^(0|[1-9]\d{0,17})$"), min_count=0).as_py()
    return pd.Index(cells.cast(pa.int64()).to_numpy() if whole else cells.to_pandas())
