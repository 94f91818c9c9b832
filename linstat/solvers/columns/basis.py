"""The working columns Z that solvers see in place of the design X.

Z spans what X spans, but has no aliased column and is well conditioned, so that Gram matrices and
Cholesky factors are safe for every model. Where X spans a constant, Z starts with a column of ones and
the others are shifted to their medians. A column that earlier ones nearly determine is replaced by what
is left of it. Coefficients of Z are called gamma, and those of X beta.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linstat.core import compensated
from linstat.core.block import Block
from linstat.core.compact import compacted, scattered
from linstat.core.design_matrix import DesignMatrix
from linstat.core.types import Array


@dataclass(frozen=True, eq=False)
class Basis:
    """Z as a selection and mixture of the columns of a block's shifted matrix."""

    shift: Array
    plain: Array
    """The matrix's columns that are used as they are, ascending."""
    mixed: Array
    """A column of weights on the matrix's columns for each replaced column."""
    exact: bool
    """Whether the mixtures cancel so heavily that they need compensated arithmetic."""
    unshift: Array
    """Turns coefficients of the matrix's columns into those of the design's."""
    aliased: Array
    """The design columns that were left out."""
    dependencies: Array
    """A column v for each of them, with Xv = 0 and 1 in the aliased column's place."""
    slack: Array
    """How far from zero each Xv may be in a row that still counts as keeping the dependency."""
    arbitrary: tuple[int, ...] = ()
    """The dependencies whose aliased column is one level among several that could have been chosen."""

    @property
    def rank(self) -> int:
        return len(self.plain) + self.mixed.shape[1]

    @property
    def has_constant(self) -> bool:
        """Whether Z's first column is ones."""
        return len(self.plain) > 0 and self.plain[0] == 0

    @property
    def kept(self) -> Array:
        """Which design columns are not aliased."""
        kept = np.ones(len(self.unshift), dtype=bool)
        kept[self.aliased] = False
        return kept

    @cached_property
    def confounded(self) -> Array:
        """Which design columns have a coefficient that such a choice decides, and so no estimate."""
        return np.asarray(self.dependencies[:, list(self.arbitrary)].any(axis=1))

    @cached_property
    def weights(self) -> Array:
        """Z's columns as weights on the matrix's: the plain dense ones, the mixed, then the sparse."""
        shape, mixtures = (len(self.mixed), self.rank), self.mixed.shape[1]
        is_sparse = self.plain >= len(self.shift)
        plain = scattered(shape, self.plain, np.arange(len(self.plain)) + mixtures * is_sparse)
        if not mixtures:
            return plain
        places = np.ix_(np.arange(len(self.mixed)), np.count_nonzero(~is_sparse) + np.arange(mixtures))
        return plain + scattered(shape, places[0], places[1], self.mixed)

    @cached_property
    def to_design(self) -> Array:
        """T, with Z = XT and beta = T gamma. An aliased column's row is zero."""
        return compacted(self.unshift) @ self.weights

    @cached_property
    def from_design(self) -> Array:
        """C, with X = ZC."""
        kept = np.flatnonzero(self.kept)
        coordinates = np.zeros((self.rank, len(self.unshift)))
        coordinates[:, kept] = np.linalg.inv(self.to_design[kept])
        coordinates[:, self.aliased] = -coordinates[:, kept] @ self.dependencies[kept]
        return coordinates

    def design_matrix(self, block: Block) -> DesignMatrix:
        """The block's rows of Z."""
        matrix = block.design_matrix(self.shift)
        if len(self.plain) == matrix.width:
            return matrix
        plain = matrix.select(self.plain)
        if not self.mixed.size:
            return plain
        if self.exact:
            high, low = block.layout.exact_matrix(block.columns, len(block), self.shift)
            scale = compensated.power_of_two(np.abs(high).max(axis=0, initial=0))
            mixed = compensated.matmul(high / scale, self.mixed * scale[:, None])[0] + low @ self.mixed
        else:
            mixed = matrix.times(self.mixed)
        return DesignMatrix(np.concatenate([plain.dense, mixed], axis=1), plain.sparse)

    def estimable(self, block: Block) -> Array:
        """Which rows keep the dependencies among the columns, so that the fit determines their value."""
        if not len(self.aliased):
            return np.ones(len(block), dtype=bool)
        layout, matrix = block.layout, block.design_matrix()
        ties = np.vstack([self.dependencies[:1] * layout.intercept, self.dependencies[layout.order]])
        size = DesignMatrix(np.abs(matrix.dense), matrix.sparse).times(np.abs(ties))
        return np.asarray((np.abs(matrix.times(ties)) <= 1e-8 * size + self.slack).all(axis=1))
