"""A family on within columns: the working columns less what the fixed effects explain of them.

By Frisch, Waugh and Lovell, their scores and information give the slopes the covariance that dummies would.
The columns are not stored. A block's are its own less a few rows of small tables, one for each factor.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.design_matrix import DesignMatrix
from linstat.core.types import Array
from linstat.solvers.absorbed.levels import Tables, looked_up
from linstat.solvers.model import GlmModel


class Ties(NamedTuple):
    """A random equation that the fitted rows keep: the design times `weights` is the sum of the `tables`."""

    weights: Array
    tables: Tables
    """NaN for a level that has no fitted row."""


@dataclass(frozen=True, eq=False, kw_only=True)
class WithinModel(GlmModel):
    """η is the within columns times gamma, plus the `intercepts` of the row's levels and any offset."""

    means: Tables = field(default=(), metadata={"saved": False})
    """Each level's part of each working column. With none, the columns are as they stand."""
    intercepts: Tables
    absorbed: int = 0
    ties: Ties | None = None

    def entries(self, tables: Tables, block: Block) -> Array:
        """For each row, the sum of its levels' entries."""
        return looked_up(tables, block)

    def design_matrix(self, block: Block) -> DesignMatrix:
        matrix = self.basis.design_matrix(block)
        if not self.means:
            return matrix
        return DesignMatrix(np.subtract(matrix.array(), self.entries(self.means, block), order="F"))

    def predictor(self, block: Block, gamma: Array) -> tuple[DesignMatrix, Array]:
        matrix = self.design_matrix(block)
        eta = matrix.times(gamma) + self.entries(self.intercepts, block)
        return matrix, eta if block.offset is None else eta + block.offset

    @property
    def unprojected(self) -> GlmModel:
        return GlmModel(self.family, self.basis)

    def absorbed_variance(self, block: Block) -> Array:
        raise NotImplementedError("leverages take all the rows: see `hat.with_leverages`")

    def estimable(self, block: Block) -> Array:
        assert self.ties is not None
        gap, size = self.entries(self.ties.tables, block), 1.0
        if self.ties.weights.any():
            columns = block.matrix()
            gap, size = gap - columns @ self.ties.weights, 1 + np.abs(columns) @ np.abs(self.ties.weights)
        return np.asarray(np.abs(gap) <= 1e-6 * size)

    def at(self, gamma: Array) -> "WithinModel":
        """The same η for this gamma alone, with no `means`: all that a prediction needs."""
        if not self.means:
            return self
        each = zip(self.intercepts, self.means, strict=True)
        return replace(self, means=(), intercepts=tuple(own - means @ gamma for own, means in each))
