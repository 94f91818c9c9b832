"""A family on a basis: the likelihood of any block of rows, as a function of the coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.basis import Basis
from linstat.solvers.linear import inverse_root
from linstat.solvers.newton import Point


@dataclass(frozen=True, eq=False)
class GlmModel:
    """It holds no rows, so passes may carry it anywhere."""

    family: Family
    basis: Basis
    firth: bool = False
    """Whether the likelihood is penalised by Jeffreys' prior: half the log determinant of the information."""

    @property
    def size(self) -> int:
        """The number of free coefficients."""
        return self.basis.rank * self.family.predictors

    @property
    def cells(self) -> int:
        """The size of a row's information."""
        return self.family.predictors**2

    @cached_property
    def to_design(self) -> Array:
        """The matrix that turns gamma into beta."""
        return self.for_each_predictor(self.basis.to_design)

    def for_each_predictor(self, matrix: Array) -> Array:
        """A block-diagonal matrix with a copy of `matrix` for each linear predictor."""
        return matrix if self.family.predictors == 1 else np.kron(np.eye(self.family.predictors), matrix)

    def arrange(self, coefficients: Array) -> Array:
        """Coefficients shaped to multiply a matrix: a vector, or a column a predictor for classes."""
        if self.family.has_classes:
            return coefficients.reshape(self.family.predictors, -1).T
        return coefficients

    def predictor(self, block: Block, gamma: Array) -> tuple[DesignMatrix, Array]:
        """The block's working columns, and its linear predictor η."""
        matrix = self.basis.design_matrix(block)
        eta = matrix.times(self.arrange(gamma))
        return matrix, eta if block.offset is None else eta + block.offset

    def variance(self, matrix: DesignMatrix, covariance: Array) -> Array:
        """The covariance of each row's η, shaped as its information is, given that of gamma."""
        if not self.family.has_classes:
            return matrix.quadratic(covariance)
        m, rank = self.family.predictors, self.basis.rank
        blocks = covariance.reshape(m, rank, m, rank)
        each = np.empty((m, m, len(matrix.dense)))
        for a, b in zip(*np.triu_indices(m), strict=True):
            each[a, b] = each[b, a] = matrix.quadratic(blocks[a, :, b])
        return each.transpose(2, 0, 1)

    def evaluate(self, rows: Rows, gamma: Array, curvature: str | None = "observed") -> Point:
        """One pass (two with Firth's penalty). `curvature` is "observed", "expected" or None."""
        if not self.firth:
            return self._likelihood(rows, gamma, curvature)
        loss, score, information = self._likelihood(rows, gamma, "expected")
        root = None if information is None or loss == np.inf else inverse_root(information)
        if root is None:
            return Point(np.inf, score, None)
        covariance = root @ root.T

        def trend(block: Block) -> Array:
            matrix, eta = self.predictor(block, gamma)
            rises = self.family.information_trend(eta, self.variance(matrix, covariance))
            return matrix.back(scaled(rises, block.mass)).ravel("F")

        penalised_score = score + rows.sum(trend, cells=self.cells) / 2
        return Point(
            loss + np.log(root.diagonal()).sum(), penalised_score, information if curvature else None
        )

    def _likelihood(self, rows: Rows, gamma: Array, curvature: str | None) -> Point:
        def of(block: Block) -> Point:
            with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
                matrix, eta = self.predictor(block, gamma)
                loss, score, observed = self.family.expand(block.y, eta)
                mass = block.mass
                weights = self.family.information(eta) if curvature == "expected" else observed
                gram = matrix.gram(scaled(weights, mass)) if curvature else None
                return Point(scaled(loss, mass).sum(), matrix.back(scaled(score, mass)).ravel("F"), gram)

        with np.errstate(all="ignore"):
            point = rows.sum(of, cells=self.cells)
        return (
            point
            if np.isfinite(point.loss) and np.isfinite(point.score).all()
            else point._replace(loss=np.inf)
        )
