"""Rows at the end of a table that sum it up. A label alone could be a real level, so the numbers decide."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice, takewhile
from math import isclose, sqrt
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linstat.core.parts import add
from linstat.core.types import Array
from linstat.data.columns.casting import at_once
from linstat.data.columns.spelling import Notation, is_word, tidy
from linstat.data.formats.heading import Heading

_LABEL = re.compile(
    r"\b(grand )?(totals?|sum|summe|gesamt|totale|totaal|mean|average)\b|合计|总计|合計|平均|итого", re.I
)
_MOST_ROWS = 3
_COLUMNS_GLANCED_AT = 20
_VARIED = 5
"""With fewer different values than this, a mean may be matched by chance."""

TAIL_ROWS = 30
"""The last rows of a long table, which tell whether it is worth adding up."""

Blocks = Callable[[Sequence[int], int], Iterable[dict[int, pa.Array]]]
"""Gives the cells at some places, a block at a time, of all rows but the last so many."""


class _Sums(NamedTuple):
    """Of a column, beside the values that some last rows have in it. Those of two blocks add up."""

    total: float
    numbers: int
    nonzero: int
    some_values: list[float]
    equal_to_last: int


@dataclass(frozen=True)
class TotalRowJudge:
    """Judges the last rows of one table, in the same way however its rows are divided."""

    heading: Heading
    notation: Notation
    blocks: Blocks

    def count(self, tail: list[list[str]], is_short: bool) -> int:
        """How many of the `tail`'s last rows are sums or means of the whole table above them."""
        tail = [list(map(tidy, cells)) for cells in tail[-TAIL_ROWS:]]
        if len(tail) > 1 and not any(map(is_word, tail[-1])):
            return int((is_short or self._stands_out(tail)) and self._is_bare_sum(tail[-1]))
        labelled = list(takewhile(is_labelled_total, reversed(tail[1:][-_MOST_ROWS:])))
        counts = range(len(labelled), 0, -1)
        return next((count for count in counts if self._are_summaries(tail[-count:])), 0)

    def _stands_out(self, tail: list[list[str]]) -> bool:
        """Whether the last row dwarfs its neighbours. Adding up every long file would read each twice."""
        dwarfs = []
        for place, value in islice(self._values(tail[-1]).items(), _COLUMNS_GLANCED_AT):
            above = [abs(self.notation.number(cells[place]) or 0) for cells in tail[:-1]]
            dwarfs.append(abs(value) > 2 * max(above) > 0)
        return sum(dwarfs) >= max(2, len(dwarfs) / 2)

    def _is_bare_sum(self, row: list[str]) -> bool:
        """With no label, several columns must add up exactly, and be too long to do so by chance."""
        values = self._values(row)
        if len(values) < 2:
            return False
        sums = self._add_up([row], labels=[])[0]
        return all(
            sums[place].nonzero >= 5
            and not sums[place].equal_to_last
            and isclose(value, sums[place].total, rel_tol=1e-9)
            for place, value in values.items()
        )

    def _are_summaries(self, rows: list[list[str]]) -> bool:
        sums, namesakes = self._add_up(rows, labels=[_first_word(row) for row in rows])
        return not namesakes and all(self._is_summary(row, sums) for row in rows)

    def _is_summary(self, row: list[str], sums: dict[int, _Sums]) -> bool:
        """Whether a labelled row has the sum of any column, or the means of most, as far as it is rounded."""
        means = []
        for place, value in self._values(row).items():
            column, step = sums[place], _last_decimal(row[place])
            if column.nonzero < 2:
                continue
            if isclose(value, column.total, rel_tol=1e-3, abs_tol=step * sqrt(column.numbers)):
                return True
            is_mean = isclose(value, column.total / column.numbers, rel_tol=1e-3, abs_tol=step / 2)
            means.append(is_mean and len(set(column.some_values)) >= _VARIED)
        return sum(means) > len(means) / 2

    def _values(self, row: list[str]) -> dict[int, float]:
        """A row's numbers. A bare 0 may only stand for a blank."""
        places = sorted(self.heading.numeric & set(self.heading.places.values()))
        numbers = {place: self.notation.number(row[place]) for place in places if row[place] != "0"}
        return {place: number for place, number in numbers.items() if number is not None}

    def _add_up(self, rows: list[list[str]], labels: list[tuple[int, str]]) -> tuple[dict[int, _Sums], int]:
        """One pass above these last rows: the sums of their columns, and how often their labels occur."""
        last = {place: value for row in rows for place, value in self._values(row).items()}

        def of_block(cells: dict[int, pa.Array]) -> tuple[dict[int, _Sums], int]:
            sums = {place: _sums(self._numbers(cells[place]), value) for place, value in last.items()}
            return sums, sum(_occurrences(cells[place], label) for place, label in labels)

        places = list(dict.fromkeys([*last, *(place for place, _ in labels)]))
        return reduce(add, map(of_block, self.blocks(places, len(rows))))

    def _numbers(self, cells: pa.Array) -> Array:
        if converted := at_once(cells, self.notation):
            return converted[0]
        encoded = cells.fill_null("").dictionary_encode()
        numbers = [self.notation.number(tidy(text)) for text in encoded.dictionary.to_pylist()]
        return np.array(numbers, dtype=float)[encoded.indices.to_numpy()]


def is_labelled_total(row: list[str]) -> bool:
    """Whether a row's first word is one such as Total or Mean."""
    return bool(_LABEL.search(_first_word(row)[1]))


def _first_word(row: list[str]) -> tuple[int, str]:
    return next(((place, cell) for place, cell in enumerate(map(tidy, row)) if is_word(cell)), (0, ""))


def _sums(numbers: Array, last: float) -> _Sums:
    numbers = numbers[np.isfinite(numbers)]
    return _Sums(
        total=float(numbers.sum()),
        numbers=len(numbers),
        nonzero=int(np.count_nonzero(numbers)),
        some_values=np.unique(numbers)[:_VARIED].tolist(),
        equal_to_last=int(np.count_nonzero(numbers == last)),
    )


def _occurrences(cells: pa.Array, label: str) -> int:
    return pc.sum(pc.equal(pc.utf8_trim_whitespace(cells), label)).as_py() or 0


def _last_decimal(cell: str) -> float:
    """What the last decimal place of a number is worth, or 0 for a whole one.

    >>> _last_decimal("12.50"), _last_decimal("12"), _last_decimal("1,250")
    (0.01, 0, 0)
    """
    decimals = re.search(r"(?:\.|,(?!\d{3}\b))(\d+)\D*$", cell)
    return 10.0 ** -len(decimals[1]) if decimals else 0
