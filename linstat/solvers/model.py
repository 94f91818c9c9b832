"""A row likelihood on working columns: the likelihood of any rows, as a function of the coefficients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from linstat.core.block import Block, scaled
from linstat.core.compact import compacted
from linstat.core.design_matrix import DesignMatrices, DesignMatrix
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.row import Expansion, RowLikelihood
from linstat.solvers.columns.basis import Basis
from linstat.solvers.linear import inverse_root
from linstat.solvers.newton import Point


class RegressionModel(ABC):
    """Coefficients run predictor by predictor: gamma of the working columns, and beta of the design's.

    It holds no rows, so passes may carry it anywhere.
    """

    family: RowLikelihood
    bases: tuple[Basis, ...]
    """The working columns of each of the family's parts."""
    firth: bool = False
    absorbed: int = 0
    """The number of fixed effects that were fitted besides gamma."""

    @abstractmethod
    def design_matrix(self, block: Block) -> Any:
        """The block's working columns, with their products `times`, `back` and `gram`."""

    @abstractmethod
    def each(self, matrix: Any) -> Sequence[DesignMatrix]:
        """Those columns for each linear predictor."""

    @abstractmethod
    def predictor(self, block: Block, gamma: Array) -> tuple[Any, Array]:
        """The block's working columns, and its linear predictors η."""

    @abstractmethod
    def unit(self, eta: Array) -> Array | float:
        """A change in η over which the mean is far from straight."""

    @abstractmethod
    def estimable(self, block: Block) -> Array:
        """Which rows keep the dependencies among the columns, so that the fit determines their η."""

    @cached_property
    def owners(self) -> list[int]:
        """The part that each linear predictor belongs to."""
        return [place for place, part in enumerate(self.family.parts) for _ in range(part.predictors)]

    @cached_property
    def spans(self) -> list[slice]:
        """Each predictor's place in gamma."""
        return _end_to_end([self.bases[part].rank for part in self.owners])

    @cached_property
    def design_spans(self) -> list[slice]:
        """Each predictor's place in beta."""
        return _end_to_end([len(self.bases[part].unshift) for part in self.owners])

    @property
    def size(self) -> int:
        """The number of free coefficients."""
        return self.spans[-1].stop

    @property
    def cells(self) -> int:
        """The size of a row's information."""
        return self.family.predictors**2

    @cached_property
    def to_design(self) -> Array:
        """The matrix that turns gamma into beta."""
        return self.diagonal(lambda basis: basis.to_design)

    @cached_property
    def dependencies(self) -> Array:
        """A column for each direction of beta that changes no fitted row's η."""
        return self.diagonal(lambda basis: basis.dependencies)

    @property
    def has_units(self) -> bool:
        """Whether η is in the response's units or their inverse."""
        return False

    @property
    def has_limits(self) -> bool:
        """Whether some finite η gives an impossible mean."""
        return self.has_units

    def diagonal(self, of: Callable[[Basis], Array]) -> Array:
        """A block-diagonal matrix, with a block for each linear predictor."""
        blocks = [of(basis) for basis in self.bases]
        if len(self.owners) == 1:
            return blocks[0]
        return compacted(block_diag(*(np.asarray(blocks[part]) for part in self.owners)))

    def joined(self, of: Callable[[Basis], Array]) -> Array:
        """A vector with a stretch for each linear predictor."""
        return np.concatenate([of(self.bases[part]) for part in self.owners])

    def expand(self, block: Block, eta: Array) -> Expansion:
        """Each row's loss and its derivatives."""
        return self.family.expand(self.family.response(block), eta)

    def information(self, block: Block, eta: Array) -> Array:
        """Each row's part in the information that standard errors use: here the observed."""
        return self.expand(block, eta).curvature

    def variance(self, matrix: Any, covariance: Array) -> Array:
        """The covariance of each row's η, shaped as its information is, given that of gamma."""
        each, spans = self.each(matrix), self.spans
        found = np.empty((len(each), len(each), len(each[0].dense)))
        for a, b in combinations_with_replacement(range(len(each)), 2):
            found[a, b] = found[b, a] = each[a].quadratic(covariance[spans[a], spans[b]], each[b])
        return found.transpose(2, 0, 1)

    @property
    def unprojected(self) -> "RegressionModel":
        """With its working columns as they are before any absorbed effects are taken out."""
        return self

    def absorbed_variance(self, block: Block) -> Array | float:
        """What absorbed effects add to the variance of each row's η, at unit dispersion."""
        return 0.0

    def evaluate(self, rows: Rows, gamma: Array, curvature: str | None = "observed") -> Point:
        """One pass. With its rows given, this is an `Objective`."""

        def of(block: Block) -> Point:
            with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
                matrix, eta = self.predictor(block, gamma)
                loss, score, observed = self.expand(block, eta)
                mass = block.mass
                weights = self.information(block, eta) if curvature == "expected" else observed
                gram = matrix.gram(scaled(weights, mass)) if curvature else None
                return Point(scaled(loss, mass).sum(), matrix.back(scaled(score, mass)).ravel("F"), gram)

        with np.errstate(all="ignore"):
            point = rows.sum(of, cells=self.cells)
        possible = np.isfinite(point.loss) and np.isfinite(point.score).all()
        return point if possible else point._replace(loss=np.inf)


@dataclass(frozen=True, eq=False)
class PartsModel(RegressionModel):
    """Any row likelihood, with a design for each of its parts."""

    family: RowLikelihood
    bases: tuple[Basis, ...]
    layouts: tuple[Layout, ...]
    units: Array
    """Of each predictor: 1 through a link, and else about the standard error that one row would give it."""

    def design_matrix(self, block: Block) -> DesignMatrices:
        matrices = [basis.design_matrix(view) for basis, view in self._views(block)]
        return DesignMatrices(tuple(matrices[part] for part in self.owners))

    def each(self, matrix: DesignMatrices) -> Sequence[DesignMatrix]:
        return matrix.each

    def predictor(self, block: Block, gamma: Array) -> tuple[DesignMatrices, Array]:
        matrices = self.design_matrix(block)
        eta = matrices.times(gamma)
        if block.offset is not None:
            eta[:, 0] += block.offset
        return matrices, eta

    def unit(self, eta: Array) -> Array:
        return self.units

    def estimable(self, block: Block) -> Array:
        return np.asarray(np.all([basis.estimable(view) for basis, view in self._views(block)], axis=0))

    def _views(self, block: Block) -> list[tuple[Basis, Block]]:
        return [
            (basis, block if layout is block.layout else replace(block, layout=layout))
            for basis, layout in zip(self.bases, self.layouts, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class GlmModel(RegressionModel):
    """A family, whose predictors share one design."""

    family: Family
    basis: Basis
    firth: bool = False
    """Whether the likelihood is penalised by Jeffreys' prior: half the log determinant of the information."""

    @property
    def bases(self) -> tuple[Basis, ...]:  # type: ignore[override]
        return (self.basis,)

    @property
    def has_units(self) -> bool:
        return self.family.link in ("identity", "inverse")

    @property
    def has_limits(self) -> bool:
        return self.has_units or self.family.has_edge

    def for_each_predictor(self, matrix: Array) -> Array:
        """A block-diagonal matrix with a copy of `matrix` for each linear predictor."""
        return self.diagonal(lambda _: matrix)

    def arrange(self, coefficients: Array) -> Array:
        """Coefficients shaped to multiply a design: a vector, or a column a predictor for classes."""
        if self.family.has_classes:
            return coefficients.reshape(self.family.predictors, -1).T
        return coefficients

    def design_matrix(self, block: Block) -> DesignMatrix:
        return self.basis.design_matrix(block)

    def each(self, matrix: DesignMatrix) -> Sequence[DesignMatrix]:
        return [matrix] * self.family.predictors

    def predictor(self, block: Block, gamma: Array) -> tuple[DesignMatrix, Array]:
        matrix = self.basis.design_matrix(block)
        eta = matrix.times(self.arrange(gamma))
        return matrix, eta if block.offset is None else eta + block.offset

    def unit(self, eta: Array) -> Array | float:
        return np.abs(eta) if self.family.link == "inverse" else 1.0

    def estimable(self, block: Block) -> Array:
        return self.basis.estimable(block)

    def information(self, block: Block, eta: Array) -> Array:
        """The expected information, as is usual for these models."""
        return self.family.information(eta)

    def variance(self, matrix: DesignMatrix, covariance: Array) -> Array:
        if not self.family.has_classes:
            return matrix.quadratic(covariance)
        m, width = self.family.predictors, matrix.width
        if not matrix.is_thin_for(m):
            return super().variance(matrix, covariance)
        blocks, (i, j) = covariance.reshape(m, width, m, width), np.triu_indices(width)
        by_pair = (blocks[:, i, :, j] + blocks[:, j, :, i]).reshape(-1, m * m) / (1 + (i == j))[:, None]
        return (matrix.pairs() @ by_pair).reshape(-1, m, m)

    def evaluate(self, rows: Rows, gamma: Array, curvature: str | None = "observed") -> Point:
        """One pass, or two with Firth's penalty."""
        if not self.firth:
            return super().evaluate(rows, gamma, curvature)
        loss, score, information = super().evaluate(rows, gamma, "expected")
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


def _end_to_end(sizes: list[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
