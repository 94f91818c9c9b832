"""Some rows of a model's data, clean and as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout
from linstat.core.types import Array

BLOCK_CELLS = 400_000
"""Dense cells in a block: enough to dwarf Python's overhead, and few enough to stay in cache."""

_PER_ROW = ("position", "y", "weight", "count", "trials", "offset", "cluster", "time", "fold")
_BY_NAME = ("columns", "groups", "measured")


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Rows with nothing missing. Its arrays may be the caller's own, so nothing writes to them."""

    layout: Layout
    columns: dict[str, Array]
    """The formula's variables and what it computes from them: float64, or integer level codes."""
    position: Array
    """Each row's place in the table as read, from zero and ascending."""
    label: Any
    """A pandas index of the rows."""
    y: Array
    """A number, 0/1 for an event, a share of `trials`, or an integer class code (0 is the reference)."""
    weight: Array | None = None
    """Precision: the row's variance is divided by it."""
    count: Array | None = None
    """Frequency: the row stands for this many identical observations."""
    trials: Array | None = None
    offset: Array | None = None
    """Added to the linear predictor; it includes the log of an exposure."""
    cluster: Array | None = None
    """Integer codes from zero."""
    clustered_by: tuple[str, ...] = ()
    """The names of that column and of any second one, whose codes are in `groups`."""
    time: Array | None = None
    fold: Array | None = None
    groups: dict[str, Array] = field(default_factory=dict)
    """Integer codes from zero, of each grouping column by name. The cluster is one of them."""
    measured: dict[str, Array] = field(default_factory=dict)
    """The columns that a density reads besides `y`, such as whether a time was censored."""
    _last: list[tuple[Array, DesignMatrix]] = field(default_factory=list, init=False, repr=False)
    """The last shift and its matrix, if small: a table of one block meets the same one pass after pass."""

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | Array) -> "Block":
        """The rows of a slice, a mask or an array of indices."""
        arrays: dict[str, Any] = {
            name: values[rows] for name in _PER_ROW if (values := getattr(self, name)) is not None
        }
        for name in _BY_NAME:
            arrays[name] = {key: values[rows] for key, values in getattr(self, name).items()}
        return Block(self.layout, label=self.label[rows], clustered_by=self.clustered_by, **arrays)

    @property
    def precision(self) -> Array | None:
        """Weight times trials, or None where every row has 1."""
        return product(self.weight, self.trials)

    @property
    def mass(self) -> Array | None:
        """What multiplies the row's score and information: precision times count, or None for 1."""
        return product(self.precision, self.count)

    def matrix(self) -> Array:
        """The design matrix, dense and in the formula's order."""
        return self.layout.matrix(self.columns, len(self))

    def design_matrix(self, shift: Array | None = None) -> DesignMatrix:
        """The design as passes use it: see `Layout.design_matrix`. A shifted one is shared, and read-only."""
        for known, matrix in self._last:
            if known is shift:
                return matrix
        matrix = self.layout.design_matrix(self.columns, len(self), shift)
        if shift is not None and matrix.dense.size <= BLOCK_CELLS:
            matrix.dense.flags.writeable = False
            self._last[:] = [(shift, matrix)]
        return matrix


def product(left: Array | None, right: Array | None) -> Array | None:
    """Multiply per-row factors, where None stands for ones."""
    return right if left is None else left if right is None else left * right


def scaled(values: Array, factor: Array | None) -> Array:
    """Each row of `values` times its factor, where None stands for ones."""
    return values if factor is None else values * factor.reshape(-1, *[1] * (values.ndim - 1))


def stack(blocks: Sequence[Block]) -> Block:
    """One block with the rows of all."""
    first, *rest = blocks
    if not rest:
        return first
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(block, name) for block in blocks])
        for name in _PER_ROW
        if getattr(first, name) is not None
    }
    for name in _BY_NAME:
        each = [getattr(block, name) for block in blocks]
        arrays[name] = {key: np.concatenate([columns[key] for columns in each]) for key in each[0]}
    return replace(first, label=first.label.append([block.label for block in rest]), **arrays)
