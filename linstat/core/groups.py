"""Sums by group, over all blocks: of clusters, of times, or of a factor's levels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import DataError
from linstat.core.integers import distinct_integers
from linstat.core.limits import GROUP_CELLS
from linstat.core.rows import Rows
from linstat.core.types import Array


class RowGroups(NamedTuple):
    """Some rows, sorted into groups."""

    keys: Array
    """The distinct keys, ascending."""
    group: Array
    """Each row's place among them."""

    @classmethod
    def of(cls, keys: Array) -> "RowGroups":
        return cls(
            *(distinct_integers(keys) if keys.dtype.kind == "i" else np.unique(keys, return_inverse=True))
        )

    def weighing(self, weights: Array) -> Any:
        """The sparse matrix whose product with any columns gives each group's weighted sum of them."""
        from scipy.sparse import csc_array

        return csc_array((weights, self.group, np.arange(len(self.group) + 1)))

    def sum(self, values: Any) -> Any:
        """Each group's sum of a vector, or of the rows of a matrix, which may be sparse."""
        return self.weighing(np.ones(len(self.group))) @ values


class GroupSums(NamedTuple):
    """A row of `sums` for each key that occurs, in ascending order."""

    keys: Array
    sums: Array


def sum_by_group(
    rows: Rows, key: Callable[[Block], Array], total: Callable[[Block, RowGroups], Array], cells: int = 0
) -> GroupSums:
    """One pass, in memory that grows with the groups. `total` gives a block's sums, a row for each group.

    >>> import linstat
    >>> rows = linstat.ols("y ~ 1", {"y": [1, 2, 4, 8], "g": list("abab")}, cluster="g").rows
    >>> sum_by_group(rows, lambda block: block.cluster, lambda block, by: by.sum(block.y)).sums.tolist()
    [5.0, 10.0]
    """
    most = np.inf if rows.parts.in_memory else GROUP_CELLS

    def of(block: Block) -> list[GroupSums]:
        grouping = RowGroups.of(key(block))
        return [GroupSums(grouping.keys, total(block, grouping))]

    def join(left: list[GroupSums], right: list[GroupSums]) -> list[GroupSums]:
        pieces, head = left + right, left[0]
        if head.sums.size > most:
            groups = most * len(head.keys) // head.sums.size
            raise DataError(
                f"Out of memory, clusters, groups or times may have up to {groups:,} "
                "different values with these coefficients. Use coarser ones, or raise memory until the "
                "table fits."
            )
        # Merging only when the tail outgrows the head keeps the work linear.
        return [_merge(pieces)] if sum(len(piece.keys) for piece in pieces) > 4 * len(head.keys) else pieces

    return _merge(rows.sum(of, join, cells=cells))


def _merge(pieces: list[GroupSums]) -> GroupSums:
    from scipy.sparse import issparse, vstack

    grouping = RowGroups.of(np.concatenate([piece.keys for piece in pieces]))
    stacked = vstack if issparse(pieces[0].sums) else np.concatenate
    return GroupSums(grouping.keys, grouping.sum(stacked([piece.sums for piece in pieces])))
