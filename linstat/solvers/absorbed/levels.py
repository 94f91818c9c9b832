"""Each row's level of each absorbed factor. This, and a weight a row, is all that must be in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.layout import Levels
from linstat.core.parts import add
from linstat.core.rows import Rows
from linstat.core.slices import sliced
from linstat.core.types import Array

Tables = tuple[Array, ...]
"""For each factor, an array with a row for each of its levels."""


@dataclass(frozen=True, eq=False)
class LevelCodes:
    """A level may have no rows."""

    codes: tuple[Array, ...]
    counts: tuple[int, ...]
    """The number of levels of each factor."""

    @classmethod
    def of(cls, rows: Rows) -> "LevelCodes":
        factors = rows.layout.absorbed
        pieces = rows.parts.sum(lambda part: [[np.asarray(part.groups[f.key], np.int32) for f in factors]])
        codes = tuple(np.concatenate(each) if each[1:] else each[0] for each in zip(*pieces, strict=True))
        return cls(codes, tuple(factor.count for factor in factors))

    def of_rows(self, keep: Array) -> "LevelCodes":
        return LevelCodes(tuple(codes[keep] for codes in self.codes), self.counts)

    def of_factors(self, factors: list[int]) -> "LevelCodes":
        return LevelCodes(tuple(self.codes[f] for f in factors), tuple(self.counts[f] for f in factors))

    def totals(self, weights: Array | None = None) -> Tables:
        """Each level's sum of weights, or its number of rows."""
        found = tuple(np.zeros(count) for count in self.counts)
        for total, codes in zip(found, self.codes, strict=True):
            np.add.at(total, codes, 1.0 if weights is None else weights)  # bincount would widen the codes
        return found

    def crossed(self, left: int, right: int, weights: Array | None) -> Any:
        """The total weight of each pair of two factors' levels, as a sparse matrix."""
        from scipy.sparse import csr_array

        values = np.ones(len(self.codes[left]), np.int32) if weights is None else weights
        table = csr_array(
            (values, (self.codes[left], self.codes[right])), (self.counts[left], self.counts[right])
        )
        table.data = table.data.astype(float, copy=False)
        return table

    def lies_within(self, factor: int, groups: Array) -> bool:
        """Whether all the rows of each level of a factor are in one group."""
        seen = np.zeros(self.counts[factor], groups.dtype)
        seen[self.codes[factor]] = groups
        return bool((seen[self.codes[factor]] == groups).all())


def looked_up(tables: Tables, block: Block) -> Array:
    """For each row, the sum of its levels' entries."""
    each = zip(tables, block.layout.absorbed, strict=True)
    return reduce(iadd, (table.take(block.groups[factor.key], axis=0) for table, factor in each))


class _Sums(NamedTuple):
    """Rows wait in `pending` until they outnumber the levels, so that the work is linear in both."""

    pending: list[tuple[list[Array], Array]]
    totals: Tables | None
    others: Any


def sum_by_level(
    rows: Rows, function: Callable[[Block], tuple[Array, Any]], width: int, factors: Sequence[Levels] = ()
) -> tuple[Tables, Any]:
    """One pass. `function` gives `width` columns to be summed by level, and anything else to be summed."""
    factors = factors or rows.layout.absorbed

    def of(block: Block) -> _Sums:
        columns, others = function(block)
        codes = [block.groups[factor.key].astype(np.intp, copy=False) for factor in factors]
        return _Sums([(codes, np.asfortranarray(columns))], None, others)

    def flushed(sums: _Sums) -> Tables:
        totals = sums.totals or tuple(np.zeros((width, factor.count)) for factor in factors)
        # One total takes all the waiting rows before the next does, and so stays in the cache.
        for factor, column, (codes, columns) in product(range(len(factors)), range(width), sums.pending):
            np.add.at(totals[factor][column], codes[factor], columns[:, column])
        return totals

    def join(left: _Sums, right: _Sums) -> _Sums:
        both = _Sums(*add(tuple(left), tuple(right)))
        waiting = sum(len(columns) for _, columns in both.pending)
        if waiting < max(factor.count for factor in factors):
            return both
        if not rows.parts.in_memory and both.totals:  # a cluster may hand the same result to two tasks
            both = both._replace(totals=tuple(table.copy() for table in both.totals))
        return _Sums([], flushed(both), both.others)

    sums = sliced(rows).sum(of, join, cells=width)
    return tuple(np.ascontiguousarray(table.T) for table in flushed(sums)), sums.others


def uninformative(levels: LevelCodes, repeated: Array | None, positive: Array | None) -> tuple[Array, Array]:
    """The rows that their own effects fit exactly: those of all-zero groups, and singletons.

    Args:
        repeated: Which rows stand for several observations.
        positive: For counts, which rows are above zero.

    >>> levels = LevelCodes((np.array([0, 0, 1, 1, 2, 2, 2]), np.array([0, 1, 0, 1, 1, 0, 2])), (3, 3))
    >>> [np.flatnonzero(rows).tolist() for rows in uninformative(levels, None, np.arange(7) > 1)]
    [[0, 1], [6]]
    """
    size = len(levels.codes[0])
    observations = None if repeated is None else 1.0 + repeated
    sizes = levels.totals(observations)
    events = () if positive is None else levels.of_rows(positive).totals()
    zero, gone = np.zeros(size, dtype=bool), np.zeros(size, dtype=bool)

    def where(flags: list[Array]) -> Array:
        found = np.zeros(size, dtype=bool)
        for flag, codes in zip(flags, levels.codes, strict=False):
            if flag.any():
                found |= flag[codes]
        return np.flatnonzero(found & ~gone)

    # Dropping one group's rows may leave another with one row, or with zeros alone.
    while True:
        leaving = where([(own == 0) & (total > 0) for own, total in zip(events, sizes, strict=False)])
        zero[leaving] = True
        if not len(leaving) and not len(leaving := where([total == 1 for total in sizes])):
            return zero, gone & ~zero
        gone[leaving] = True
        for factor, codes in enumerate(levels.codes):
            np.subtract.at(
                sizes[factor], codes[leaving], 1 if observations is None else observations[leaving]
            )
            if positive is not None:
                np.subtract.at(events[factor], codes[leaving], positive[leaving])
