"""Each row's level of each absorbed factor. This, and a weight a row, is all that must be in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.layout import Levels
from linstat.core.parts import add
from linstat.core.rows import Rows
from linstat.core.slices import sliced, stored
from linstat.core.types import Array

Tables = tuple[Array, ...]
"""For each factor, an array with a row for each of its levels."""

PROBED_LEVELS, PROBED_ROWS = 100, 10_000
"""A look at this many mostly spares a look at all."""


@dataclass(frozen=True, eq=False)
class LevelCodes:
    """A level may have no rows."""

    codes: tuple[Array, ...]
    counts: tuple[int, ...]
    """The number of levels of each factor."""

    @classmethod
    def of(cls, rows: Rows) -> "LevelCodes":
        factors = rows.layout.absorbed
        codes = stored(rows, lambda part: [np.asarray(part.groups[f.key], np.int32) for f in factors])
        return cls(tuple(codes), tuple(factor.count for factor in factors))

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

    @cached_property
    def present(self) -> Tables:
        """Which levels have rows."""
        return tuple(total > 0 for total in self.totals())

    def crossed(self, left: int, right: int, weights: Array | None) -> Any:
        """The total weight of each pair of two factors' levels, as a sparse matrix that may repeat a pair."""
        from scipy.sparse import coo_array

        values = np.ones(len(self.codes[left]), np.int32) if weights is None else weights
        pairs = coo_array(
            (values, (self.codes[left], self.codes[right])), (self.counts[left], self.counts[right])
        )
        pairs.has_canonical_format = True  # sorting to merge repeats pays only where there are many
        table = pairs.tocsr()
        probe = table[:: -(-self.counts[left] // PROBED_LEVELS)]
        before = probe.nnz
        probe.sum_duplicates()
        if probe.nnz < 0.9 * before:
            table.sum_duplicates()
        table.data = table.data.astype(float, copy=False)
        return table

    def lies_within(self, factor: int, groups: Array) -> bool:
        """Whether all the rows of each level of a factor are in one group."""
        seen = np.zeros(self.counts[factor], groups.dtype)
        for rows in (slice(PROBED_ROWS), slice(None)):
            codes = self.codes[factor][rows]
            seen[codes] = groups[rows]
            if (seen.take(codes) != groups[rows]).any():
                return False
        return True


def looked_up(tables: Tables, block: Block) -> Array:
    """For each row, the sum of its levels' entries."""
    each = zip(tables, block.layout.absorbed, strict=True)
    return reduce(iadd, (table.take(block.groups[factor.key], axis=0) for table, factor in each))


class _Sums(NamedTuple):
    waiting: list[tuple[list[Array], Array]]
    """The codes and the columns of blocks that are not yet in the totals."""
    totals: Tables | None
    others: Any


def sum_by_level(
    rows: Rows, function: Callable[[Block], tuple[Array, Any]], width: int, factors: Sequence[Levels] = ()
) -> tuple[Tables, Any]:
    """One pass. `function` gives `width` columns to be summed by level, and anything else to be summed."""
    factors = factors or rows.layout.absorbed
    most = max(factor.count for factor in factors)

    def settled(sums: _Sums, least: float) -> _Sums:
        """Each sum makes a table of all levels, so rows wait until that is a small part of the work."""
        if sum(len(columns) for _, columns in sums.waiting) < least:
            return sums
        (codes, columns), *more = sums.waiting
        if more:
            codes = list(np.concatenate([own for own, _ in sums.waiting], axis=1))
            columns = np.concatenate([own for _, own in sums.waiting])
        totals = tuple(
            _totals(own, factor.count, columns) for own, factor in zip(codes, factors, strict=True)
        )
        return _Sums([], plus(totals, sums.totals or ()), sums.others)

    def of(block: Block) -> _Sums:
        columns, others = function(block)
        codes = [block.groups[factor.key] for factor in factors]
        return settled(_Sums([(codes, np.ascontiguousarray(columns))], None, others), least=most / 4)

    def join(left: _Sums, right: _Sums) -> _Sums:
        if (
            rows.parts.in_memory and left.totals and right.totals
        ):  # a cluster may hand one result to two tasks
            left, right = left._replace(totals=plus(left.totals, right.totals)), right._replace(totals=None)
        return settled(_Sums(*add(tuple(left), tuple(right))), least=most / 2)

    _, totals, others = settled(sliced(rows).sum(of, join, cells=width), least=1)
    assert totals is not None
    return totals, others


def by_rows(columns: Array, weight: Array | None, last: Array | float) -> Array:
    """Weighted columns and one more, in the order in memory that `sum_by_level` needs."""
    found = np.empty((len(columns), columns.shape[1] + 1))
    np.multiply(columns, 1.0 if weight is None else weight[:, None], out=found[:, :-1], order="F")
    found[:, -1] = last
    return found


def _totals(codes: Array, count: int, columns: Array) -> Array:
    """A sparse product adds a whole row at a time, and lets other threads run, as `np.add.at` does not."""
    from scipy.sparse import csc_array

    starts = np.arange(len(codes) + 1, dtype=codes.dtype)
    return np.asarray(csc_array((np.ones(len(codes)), codes, starts), (count, len(codes))) @ columns)


def plus(tables: Tables, others: Tables) -> Tables:
    """Adds to the first, in place."""
    for table, other in zip(tables, others, strict=False):
        table += other
    return tables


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
