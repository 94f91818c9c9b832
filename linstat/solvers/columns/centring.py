"""Central values, which every solver takes off the columns and the response before it squares them."""

from typing import NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array

LARGEST_SQUARE = 1e290


class OutOfRange(Exception):
    """A design column (or, as None, the response) is too large or too small to be squared."""

    def __init__(self, column: int | None, part: int = 0) -> None:
        self.column, self.part = column, part


class Medians(NamedTuple):
    """Of a few rows. Each is one of the values, so indicators stay exact and a constant column is zero."""

    columns: Array
    """For the dense columns of a `DesignMatrix`; zero for its ones."""
    response: float

    @classmethod
    def of(cls, rows: Rows) -> "Medians":
        glimpse = rows.glimpse(101)
        values = np.column_stack([glimpse.design_matrix().dense, response_of(glimpse)])
        largest = np.abs(values).max(axis=0)
        require_range((largest == 0) | (largest > 1e-140), rows.layout)
        middle = np.sort(values, axis=0)[len(values) // 2]
        return cls(np.append(0, middle[1:-1]), float(middle[-1]))


def response_of(block: Block) -> Array:
    """What least squares fits: the response less any offset."""
    return block.y if block.offset is None else block.y - block.offset


def require_range(fine: Array, layout: Layout) -> None:
    """`fine` has an entry for the first columns of a `DesignMatrix`, or all, and last for the response."""
    if not fine.all():
        first = int(np.argmin(fine))
        raise OutOfRange(None if first == len(fine) - 1 else int(layout.order[max(first, 1) - 1]))
