"""The centred and scaled columns Z on which penalties act. Z is never built: its sums are rescaled.

Coefficients of Z are called gamma. The first is always the intercept's, and stays zero where there is none.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.solvers.columns.centring import LARGEST_SQUARE, Medians, require_range, response_of
from linstat.solvers.linear import EPSILON


@dataclass(frozen=True, eq=False)
class Scaling:
    """An entry for the constant, then one for each other design column."""

    intercept: bool
    centre: Array
    """Zero throughout without an intercept."""
    inverse: Array
    """One over the root mean square about the centre; zero for a column with nothing in it."""
    unit: Array
    """The penalty acts on the design's coefficient times this: the standard deviation, or else 1."""

    @classmethod
    def of(cls, intercept: bool, standardize: bool, shift: Array, means: Array, squares: Array) -> "Scaling":
        """From the means and mean squares of the columns less `shift`, the constant first."""
        mean, variance = shift + means, squares - means**2
        varies = variance > np.maximum(1e-13 * squares, (4 * EPSILON * mean) ** 2)
        deviation = np.sqrt(np.where(varies, variance, 0))
        size = deviation.copy() if intercept else np.hypot(deviation, mean)
        size[0], mean[0] = intercept, 0
        unit = np.where(varies, deviation, size) if standardize else np.ones(len(size))
        inverse = np.divide(1, size, out=np.zeros(len(size)), where=size > 0)
        return cls(intercept, mean * intercept, inverse, np.where(unit > 0, unit, 1))

    @property
    def deviation(self) -> Array:
        """Each column's standard deviation; its root mean square if it is neither centred nor scaled."""
        filled = self.inverse > 0
        if (self.unit != 1).any():
            return self.unit * filled
        return np.divide(1, self.inverse, out=np.zeros(len(filled)), where=filled)

    @cached_property
    def penalty_factor(self) -> Array:
        """What turns gamma into the coefficients that are penalised. It is zero for the intercept."""
        return np.append(0, np.where(self.inverse > 0, self.unit * self.inverse, 1)[1:])

    def to_design(self, gamma: Array) -> Array:
        """The design's coefficients, from a vector gamma or a column for each."""
        beta = scaled(gamma, self.inverse)
        beta[0] -= self.centre @ beta
        return beta[1 - self.intercept :]

    def from_design(self, beta: Array) -> Array:
        padded = beta if self.intercept else np.append(0, beta)
        gamma = np.divide(padded, self.inverse, out=np.zeros(len(padded)), where=self.inverse > 0)
        gamma[0] += self.centre @ padded
        return gamma


@dataclass(frozen=True, eq=False)
class ScaledColumns:
    """Z in terms of M, a block's design matrix less `shift`. Folds with their own scalings share one M."""

    layout: Layout
    scaling: Scaling
    shift: Array

    @classmethod
    def of(cls, layout: Layout, scaling: Scaling) -> "ScaledColumns":
        """With the dense columns shifted to their centres."""
        return cls(layout, scaling, scaling.centre[positions_in_z(layout)[: layout.dense_width]])

    @classmethod
    def from_sums(
        cls, layout: Layout, shift: Array, sums: Array, squares: Array, standardize: bool
    ) -> "ScaledColumns":
        """From the sums of M's columns, and their sums of squares followed by the response's."""
        require_range(squares < LARGEST_SQUARE, layout)
        table = np.zeros((3, len(sums)))
        table[0, : len(shift)], table[1], table[2] = shift, sums / sums[0], squares[:-1] / sums[0]
        in_order = table[:, np.argsort(positions_in_z(layout))]
        return cls(layout, Scaling.of(layout.intercept, standardize, *in_order), shift)

    @cached_property
    def _order(self) -> Array:
        return positions_in_z(self.layout)

    @cached_property
    def _unshifted(self) -> Array:
        """What the shift leaves of each centre."""
        rest = self.scaling.centre.copy()
        rest[self._order[: len(self.shift)]] -= self.shift
        return rest

    def weights(self, gamma: Array) -> Array:
        """w, such that Mw is Z times gamma."""
        weights = scaled(gamma, self.scaling.inverse)
        weights[0] -= self._unshifted @ weights
        return weights[self._order]

    def sums(self, of_matrix: Array) -> Array:
        """Z′v, from M′v."""
        sums = np.empty_like(of_matrix)
        sums[self._order] = of_matrix
        return scaled(sums - np.multiply.outer(self._unshifted, sums[0]), self.scaling.inverse)

    def gram(self, of_matrix: Array) -> Array:
        """Z′WZ, from M′WM."""
        return self.sums(self.sums(of_matrix).T.copy())


def cross_products(medians: Medians, block: Block) -> Array:
    """`bordered_gram` of a block's design matrix and response, less their medians."""
    return bordered_gram(
        block.design_matrix(medians.columns), response_of(block) - medians.response, block.mass
    )


def bordered_gram(matrix: DesignMatrix, response: Array, mass: Array | None) -> Array:
    """The Gram matrix of a design matrix with the response as one more column."""
    weighted, products = scaled(response, mass), np.empty((matrix.width + 1,) * 2)
    with np.errstate(over="ignore", invalid="ignore"):
        products[:-1, :-1] = matrix.gram(mass)
        products[-1, :-1] = products[:-1, -1] = matrix.back(weighted)
        products[-1, -1] = response @ weighted
    return products


def linear_predictor(block: Block, beta: Array) -> Array:
    """η for the design's coefficients, given as a vector or as a column for each."""
    padded = beta if block.layout.intercept else np.insert(beta, 0, 0, axis=0)
    return with_offset(block.design_matrix().times(padded[positions_in_z(block.layout)]), block)


def with_offset(eta: Array, block: Block) -> Array:
    return eta if block.offset is None else (eta.T + block.offset).T


def positions_in_z(layout: Layout) -> Array:
    """The column of Z behind each of a design matrix's, whose sparse columns come last."""
    return np.append(0, layout.order + (not layout.intercept))
