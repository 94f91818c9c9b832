"""The centred and scaled columns Z on which penalties act. Z is never built: its sums are rescaled.

Coefficients of Z are called gamma. The first is always the intercept's, and stays zero where there is none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.aliasing import OutOfRange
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
    def charge(self) -> Array:
        """What turns gamma into the coefficients that are penalised. It is zero for the intercept."""
        charge = np.where(self.inverse > 0, self.unit * self.inverse, 1)
        charge[0] = 0
        return charge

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
class Scaled:
    """Z in terms of a block's panel, whose dense columns are shifted and whose sparse ones stay sparse."""

    layout: Layout
    scaling: Scaling
    origin: Array | None = None
    """The panel's shift, in the order of Z; by default the centres."""

    @cached_property
    def places(self) -> Array:
        return places(self.layout)

    @cached_property
    def shift(self) -> Array:
        origin = self.scaling.centre if self.origin is None else self.origin
        return origin[self.places[: self.layout.dense_width]]

    @cached_property
    def _rest(self) -> Array:
        """What the shift leaves of each centre."""
        rest = self.scaling.centre.copy()
        rest[self.places[: len(self.shift)]] -= self.shift
        return rest

    def panel(self, block: Block) -> DesignMatrix:
        return block.design_matrix(self.shift)

    def weights(self, gamma: Array) -> Array:
        """w, such that panel @ w is Z @ gamma."""
        weights = scaled(gamma, self.scaling.inverse)
        weights[0] -= self._rest @ weights
        return weights[self.places]

    def sums(self, of_panel: Array) -> Array:
        """Z′v, from panel′v."""
        sums = np.empty_like(of_panel)
        sums[self.places] = of_panel
        return scaled(sums - np.multiply.outer(self._rest, sums[0]), self.scaling.inverse)

    def gram(self, of_panel: Array) -> Array:
        """Z′WZ, from the panel's."""
        return self.sums(self.sums(of_panel).T.copy())


class Centre(NamedTuple):
    """Central values, taken off before anything is squared."""

    columns: Array
    """In the order of Z."""
    response: float

    @classmethod
    def of(cls, rows: Rows) -> "Centre":
        glimpse, layout = rows.glimpse(101), rows.layout
        values = np.column_stack([glimpse.design_matrix().dense, response_of(glimpse)])
        order = places(layout)[: layout.dense_width]
        largest = np.abs(values).max(axis=0)
        require_range((largest == 0) | (largest > 1e-140), layout, order)
        # A median that is one of the values keeps indicators exact, and makes a constant column zero.
        middle = np.sort(values, axis=0)[len(values) // 2]
        columns = np.zeros(1 + len(layout.order))
        columns[order[1:]] = middle[1:-1]
        return cls(columns, float(middle[-1]))

    def shifted(self, block: Block) -> tuple[DesignMatrix, Array]:
        """The block's panel and response, less these values."""
        shift = self.columns[places(block.layout)[: block.layout.dense_width]]
        return block.design_matrix(shift), response_of(block) - self.response

    def moments(self, block: Block) -> Array:
        """The Gram matrix of the shifted panel, with the response as its last column."""
        return bordered_gram(*self.shifted(block), block.mass)

    def scaled(self, layout: Layout, moments: Array, standardize: bool) -> Scaled:
        """The scaling of the rows that gave these moments."""
        return self.scaled_by(layout, moments[0, :-1], moments.diagonal(), standardize)

    def scaled_by(self, layout: Layout, sums: Array, squares: Array, standardize: bool) -> Scaled:
        """From the shifted panel's sums, and its squares followed by the response's."""
        order = places(layout)
        require_range(squares < 1e290, layout, order)
        means = np.empty((2, len(order)))
        means[:, order] = sums / sums[0], squares[:-1] / sums[0]
        scaling = Scaling.of(layout.intercept, standardize, self.columns, means[0], means[1])
        return Scaled(layout, scaling, self.columns)


def bordered_gram(panel: DesignMatrix, response: Array, mass: Array | None) -> Array:
    """The Gram matrix of a panel with the response as one more column."""
    weighted, moments = scaled(response, mass), np.empty((panel.width + 1,) * 2)
    with np.errstate(over="ignore", invalid="ignore"):
        moments[:-1, :-1] = panel.gram(mass)
        moments[-1, :-1] = moments[:-1, -1] = panel.back(weighted)
        moments[-1, -1] = response @ weighted
    return moments


def places(layout: Layout) -> Array:
    """The column of Z behind each of a panel's."""
    return np.append(0, layout.order + (not layout.intercept))


def response_of(block: Block) -> Array:
    """What least squares fits: the response less any offset."""
    return block.y if block.offset is None else block.y - block.offset


def rows_of(panel: DesignMatrix, used: Array) -> DesignMatrix:
    """These rows, in the panel's own memory order."""
    dense = panel.dense
    dense = dense.take(used, axis=0) if dense.flags.c_contiguous else dense.T.take(used, axis=1).T
    return DesignMatrix(dense, None if panel.sparse is None else panel.sparse[used])


def require_range(fine: Array, layout: Layout, order: Array) -> None:
    """`fine` has an entry for each of the columns of Z in `order`, then one for the response."""
    if not fine.all():
        first = int(np.argmin(fine[1:])) + 1
        raise OutOfRange(None if first == len(order) else int(order[first]) - (not layout.intercept))


def predictor(block: Block, beta: Array) -> Array:
    """η for the design's coefficients, given as a vector or as a column for each."""
    padded = beta if block.layout.intercept else np.insert(beta, 0, 0, axis=0)
    return with_offset(block.design_matrix().times(padded[places(block.layout)]), block)


def with_offset(eta: Array, block: Block) -> Array:
    return eta if block.offset is None else (eta.T + block.offset).T
