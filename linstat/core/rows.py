"""The runner of passes. A pass over the data is a function of one block, summed over all blocks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from linstat.core.block import BLOCK_CELLS, Block, stack
from linstat.core.layout import Layout
from linstat.core.parts import InMemory, Parts, add
from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array

U = TypeVar("U")

RUNS = 16
"""Threads take runs of blocks. Their number is fixed, so that no sum depends on the number of cores."""


@dataclass(frozen=True, eq=False)
class Rows:
    """A model's rows, wherever they are.

    What a pass returns for a block should be small, or it defeats streaming; and a function given to
    it should hold arrays and small values only, because it may be sent to a cluster.
    """

    parts: Parts[Block]
    layout: Layout
    size: int
    """The number of rows."""
    span: int
    """The number of rows read, which bounds their positions."""
    foreseen: dict[Any, Any] = field(default_factory=dict, init=False)
    """Sums that were taken while the rows were counted, by their function. Changed rows have none."""

    @classmethod
    def of(cls, block: Block) -> "Rows":
        """The rows of one block in memory."""
        span = int(block.position[-1]) + 1 if len(block) else 0
        return cls(InMemory((block,)), block.layout, len(block), span)

    def sum(self, function: Callable[[Block], U], combine: Callable[[U, U], U] = add, cells: int = 0) -> U:
        """One pass: `function` of every block, combined in row order. No block is empty.

        A function that makes many more numbers a row than a matrix has says how many, in `cells`.
        """

        def join(left: Any, right: Any) -> Any:
            return right if left is None else left if right is None else combine(left, right)

        def over(part: Block) -> Any:
            step = min(max(BLOCK_CELLS // max(part.layout.dense_width, cells) // 64 * 64, 1024), 32768)
            if len(part) <= step:
                return function(part) if len(part) else None
            starts = np.arange(0, len(part), step)
            runs = np.array_split(starts, min(RUNS, len(starts)))
            sums = map_on_threads(lambda run: reduce(join, (function(part[i : i + step]) for i in run)), runs)
            return reduce(join, sums)

        return self.parts.sum(over, join)

    def collect(self, function: Callable[[Block], Array]) -> Array:
        """An array with an entry for every row, brought into memory."""
        return np.concatenate(self.sum(lambda block: [function(block)]))

    def labels(self) -> Any:
        """The pandas index of every row."""
        first, *rest = self.parts.sum(lambda part: [part.label])
        return first.append(rest) if rest else first

    def whole(self) -> Block:
        """All rows as one block in memory."""
        return stack(self.parts.sum(lambda part: [part]))

    def map(self, change: Callable[[Block], Block], layout: Layout | None = None) -> "Rows":
        """The same rows with other arrays or, if it is given, another layout."""
        layout = layout or self.layout
        parts = self.parts.map(lambda part: replace(change(part), layout=layout))
        return replace(self, parts=parts, layout=layout)

    def where(self, keep: Callable[[Block], Array]) -> "Rows":
        """The rows for which `keep` gives True. In memory they are copied."""
        parts = self.parts.map(lambda part: part[keep(part)])
        return replace(self, parts=parts, size=parts.sum(len))

    def without(self, positions: Array) -> "Rows":
        """All but the rows at these positions, which must be among them. It takes no pass.

        A large table in memory is cut around them, since a copy would double what it takes.
        """

        def runs(part: Block) -> list[Block]:
            gone = np.flatnonzero(np.isin(part.position, positions))
            starts, stops = [0, *(gone + 1)], [*gone, len(part)]
            return [part[start:stop] for start, stop in zip(starts, stops, strict=True) if start < stop]

        if self.parts.in_memory and self.size * self.layout.dense_width > BLOCK_CELLS:
            parts: Parts[Block] = InMemory(tuple(self.parts.sum(runs)))
        else:
            parts = self.parts.map(lambda part: part[~np.isin(part.position, positions)])
        return replace(self, parts=parts, size=self.size - len(np.unique(positions)))

    def take(self, positions: Array) -> Block:
        """The rows found at these ascending positions, in memory."""

        def pick(part: Block) -> list[Block]:
            places = np.searchsorted(part.position, positions)
            inside = places < len(part)
            return [part[places[inside][part.position[places[inside]] == positions[inside]]]]

        return stack(self.parts.sum(pick))

    def sample(self, size: int, seed: int = 0) -> Block:
        """About `size` rows from all over the table, in memory, and the same however it is split."""
        if size >= self.size:
            return self.whole()
        draws = round(size * self.span / self.size)
        return self.take(np.sort(np.random.default_rng(seed).choice(self.span, draws, replace=False)))

    def glimpse(self, size: int) -> Block:
        """Up to `size` evenly spaced rows of the first part that has any: a look that costs no pass."""
        seen = self.parts.first(lambda part: part[:: -(-len(part) // size)] if len(part) else None)
        assert seen is not None
        return seen
