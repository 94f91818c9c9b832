"""A design with too many columns for a Gram matrix: held in memory, and worked on in strips of columns."""

from dataclasses import dataclass

import numpy as np

from linstat.core.block import BLOCK_CELLS, Block, scaled
from linstat.core.errors import DataError
from linstat.core.layout import Numbers
from linstat.core.rows import Rows
from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.columns.centring import require_range, response_of
from linstat.solvers.penalised.scaling import Scaling, positions_in_z


def is_wide(rows: Rows) -> bool:
    """Whether there are no more rows than penalised columns."""
    return len(rows.layout.order) >= rows.size


@dataclass(frozen=True, eq=False)
class WideDesign:
    """All the rows, with the design's columns after the intercept. A lone matrix term is not copied."""

    block: Block
    matrix: Array

    @classmethod
    def of(cls, rows: Rows) -> "WideDesign":
        if not rows.parts.in_memory:
            raise DataError(
                f"With {len(rows.layout.order):,} columns and only {rows.size:,} rows, this fit needs the "
                "table in memory. Raise memory (--memory), or pass a pandas frame."
            )
        block, terms = rows.whole(), rows.layout.terms
        if len(terms) == len(terms[0]) == 1 and isinstance(terms[0][0], Numbers):
            return cls(block, terms[0][0].expand(block.columns))
        return cls(block, block.matrix()[:, int(rows.layout.intercept) :])

    @property
    def strips(self) -> list[slice]:
        """Runs of the matrix's columns that fit in cache."""
        size, width = self.matrix.shape
        step = max(BLOCK_CELLS // 2 // size, 16)
        return [slice(start, min(start + step, width)) for start in range(0, width, step)]

    def scalings(self, masses: Array, standardize: bool) -> list[Scaling]:
        """The scaling under each row of `masses`, which weighs the rows."""
        shares, width = masses / masses.sum(axis=1, keepdims=True), 1 + self.matrix.shape[1]
        shift, (means, squares) = np.zeros(width), np.ones((2, len(masses), width))
        some = self.matrix[:: -(-len(self.matrix) // 9)]
        shift[1:] = np.sort(some, axis=0)[len(some) // 2]

        def fill(strip: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                values = self.matrix[:, strip] - shift[1:][strip]
                means[:, 1:][:, strip] = shares @ values
                squares[:, 1:][:, strip] = shares @ np.square(values, out=values)

        map_on_threads(fill, self.strips)
        largest = np.append(np.append(1, np.abs(some).max(axis=0)), np.abs(response_of(self.block)).max())
        fine = (largest == 0) | ((largest > 1e-140) & (largest < 1e140))
        layout = self.block.layout
        fine[:-1] &= squares.max(axis=0) < 1e280
        require_range(fine[np.append(positions_in_z(layout), -1)], layout)
        return [
            Scaling.of(layout.intercept, standardize, shift, *pair)
            for pair in zip(means, squares, strict=True)
        ]

    @property
    def mass(self) -> Array:
        return scaled(np.ones(len(self.block)), self.block.mass)

    def columns(self, scaling: Scaling, which: slice | Array) -> Array:
        """Z at these columns of the matrix."""
        values = self.matrix[:, which] - scaling.centre[1:][which]
        values *= scaling.inverse[1:][which]
        return values
