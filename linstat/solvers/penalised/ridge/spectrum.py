"""The principal axes of the penalised columns. Along them, ridge at any k only shrinks each coordinate.

The axes come from a Gram matrix where that keeps its digits, and else from stacked QR factors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import linalg

from linstat.core.block import Block, scaled
from linstat.core.limits import require_square
from linstat.core.rows import Rows
from linstat.core.system.threads import map_on_threads, stream_on_threads
from linstat.core.types import Array
from linstat.solvers.columns.centring import Medians, response_of
from linstat.solvers.linear import EPSILON
from linstat.solvers.penalised.scaling import ScaledColumns, Scaling, cross_products
from linstat.solvers.penalised.wide import WideDesign, is_wide

SAFE_CONDITION = 1e5
"""Up to this ratio of its eigenvalues, a Gram matrix keeps 11 digits."""
NEGLIGIBLE = 1e-13
"""A singular value this far below the largest is rounding error."""


@dataclass(frozen=True, eq=False)
class Spectrum(ABC):
    """Coordinates U that span the design, with U′WU = I. The intercept's, if any, comes first."""

    scaling: Scaling
    eigenvalues: Array
    """The eigenvalues of Z′WZ that are not zero, with Z in the penalty's units."""
    projections: Array
    """U′Wy."""
    rss: float
    """What the coordinates leave of the response."""

    def shrinkage(self, l2: Array | float) -> tuple[Array, Array]:
        """The shares of each coordinate that are kept and lost under the penalty l2/2·‖β‖²."""
        total = np.add.outer(self.eigenvalues, l2)
        free = [(int(self.scaling.intercept), 0)] + [(0, 0)] * np.ndim(l2)
        return np.pad(scaled(1 / total, self.eigenvalues), free, constant_values=1), np.pad(l2 / total, free)

    @abstractmethod
    def coordinates(self, block: Block) -> Array:
        """The block's rows of U."""

    @abstractmethod
    def by_term(self, function: Callable[[Array], Array], times: Array | None = None) -> Array:
        """`function` of the rows of L or of L @ `times`, where U = XL: a row for each design column."""

    def detached(self) -> Self:
        """The same, such that `by_term` no longer reads arrays which their owner could change."""
        return self


def spectrum_of(rows: Rows, scaling: Scaling | bool) -> Spectrum:
    """The axes of these rows, under a scaling or else under their own, standardised or not."""
    return _of_wide(rows, scaling) if is_wide(rows) else _of_tall(rows, scaling)


@dataclass(frozen=True, eq=False)
class _TallSpectrum(Spectrum):
    columns: ScaledColumns
    axes: Array
    """U = Z @ axes."""
    weights: Array
    """U = the shifted design matrix @ weights."""

    def coordinates(self, block: Block) -> Array:
        return block.design_matrix(self.columns.shift).times(self.weights)

    def by_term(self, function: Callable[[Array], Array], times: Array | None = None) -> Array:
        return function(self.scaling.to_design(self.axes if times is None else self.axes @ times))


def _of_tall(rows: Rows, scaling: Scaling | bool) -> Spectrum:
    layout, medians = rows.layout, Medians.of(rows)
    require_square(layout.width)
    with np.errstate(over="ignore", invalid="ignore"):
        moments = rows.sum(partial(cross_products, medians))
    columns = ScaledColumns.from_sums(
        layout, medians.columns, moments[0, :-1], moments.diagonal(), scaling is True
    )
    if isinstance(scaling, Scaling):
        columns = replace(columns, scaling=scaling)
    scaling, free = columns.scaling, int(layout.intercept)
    triangle = _root_of_products(rows, medians, moments)
    # Any matrix whose Gram matrix is that of Z and y stands in for them.
    root, response = columns.sums(triangle[:, :-1].T.copy()).T, triangle[:, -1].copy()
    response[0] += medians.response * triangle[0, 0]
    left, values, axes = _axes(root, scaling)
    projections = response[free:] @ left
    rss = float(np.sum((response[free:] - left @ projections) ** 2))
    rounding = (8 * EPSILON) ** 2 * (response @ response)
    projections = np.append(response[:free], projections)
    return _TallSpectrum(
        scaling, values**2, projections, rss * (rss > rounding), columns, axes, columns.weights(axes)
    )


def _root_of_products(rows: Rows, medians: Medians, moments: Array) -> Array:
    """R of the QR factorisation of the shifted design matrix and response."""
    norms = np.sqrt(moments.diagonal())
    used = np.ix_(norms > 0, norms > 0)
    extremes = linalg.eigvalsh(moments[used] / np.outer(norms, norms)[used], check_finite=False)[[0, -1]]
    if extremes[0] * SAFE_CONDITION > extremes[1]:
        triangle = np.zeros_like(moments)
        triangle[used] = linalg.cholesky(moments[used], check_finite=False)
        return triangle

    def of(block: Block) -> Array:
        matrix, response = block.design_matrix(medians.columns), response_of(block) - medians.response
        mass = block.mass
        return _qr_triangle(
            scaled(np.column_stack([matrix.array(), response]), None if mass is None else np.sqrt(mass))
        )

    return rows.sum(of, _stacked, cells=len(moments))


def _qr_triangle(matrix: Array) -> Array:
    factors = linalg.lapack.dgeqrt(min(16, *matrix.shape), matrix)[0]
    return np.triu(factors[: matrix.shape[1]])


def _stacked(upper: Array, lower: Array) -> Array:
    return _qr_triangle(np.vstack([upper, lower]))


def _axes(root: Array, scaling: Scaling) -> tuple[Array, Array, Array]:
    """Left vectors, singular values and axes of a stand-in for Z whose constant is in its first row only."""
    free, live = int(scaling.intercept), 1 + np.flatnonzero(scaling.inverse[1:])
    left, values, slopes = _svd(root[free:, live], scaling.penalty_factor[live])
    axes = np.zeros((len(scaling.inverse), free + len(values)))
    axes[live, free:] = slopes
    if free:
        axes[0] = np.append(1, -root[0] @ axes[:, 1:]) / root[0, 0]
    return left, values, axes


def _svd(matrix: Array, divisors: Array) -> tuple[Array, Array, Array]:
    """The left vectors U and singular values of matrix / divisors, and the A that gives U = matrix @ A.

    The rank is judged before dividing, so that units do not affect it.
    """
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(values > NEGLIGIBLE * values.max(initial=0))
    left, values, right = left[:, :rank], values[:rank], right[:rank].T
    if not rank or np.allclose(divisors, 1, rtol=1e-14, atol=0):
        return left, values, right / values
    graded, sizes, turn = _graded_svd(right * values / divisors[:, None])
    left, slopes = left @ turn, graded / sizes / divisors[:, None]
    # A large column's small share of a small axis has lost its digits, which leaves that axis with a trace
    # of the larger ones. Taking those out again restores them.
    return left, sizes, slopes - slopes @ np.triu(left.T @ (matrix @ slopes), 1)


def _graded_svd(tall: Array) -> tuple[Array, Array, Array]:
    """Jacobi's SVD, whose small singular values keep their digits however the rows are scaled."""
    values, left, right, work, *_ = linalg.lapack.dgejsv(tall, joba=2, jobr=0, jobp=1)
    return left, values * (work[0] / work[1]), right


@dataclass(frozen=True, eq=False)
class _WideSpectrum(Spectrum):
    wide: WideDesign
    rows: Array
    """U itself."""
    axes: Array | None
    """As large as the design, so held only where finding them from U would lose digits."""

    def coordinates(self, block: Block) -> Array:
        return self.rows[np.searchsorted(self.wide.block.position, block.position)]

    def detached(self) -> Self:
        return replace(self, wide=replace(self.wide, matrix=self.wide.matrix.copy("K")))

    def by_term(self, function: Callable[[Array], Array], times: Array | None = None) -> Array:
        if self.axes is not None:
            return function(self.scaling.to_design(self.axes if times is None else self.axes @ times))
        scaling, mass, free = self.scaling, self.wide.mass, int(self.scaling.intercept)
        dual = scaled(self.rows, mass) * np.append(np.zeros(free), 1 / self.eigenvalues)
        first = np.eye(1, dual.shape[1])[0] * self.rows[0, 0]
        if times is not None:
            dual, first = dual @ times, first @ times
        table = np.empty((len(scaling.unit), *function(first[None]).shape[1:]))

        def fill(strip: slice) -> Array:
            values, means = _centred(self.wide, scaling, strip)
            slopes = scaled(values.T @ dual, 1 / scaling.unit[1:][strip])
            table[1:][strip] = function(slopes)
            return (scaling.centre[1:][strip] + means * scaling.unit[1:][strip]) @ slopes

        table[:1] = function((first - sum(map_on_threads(fill, self.wide.strips)))[None])
        return table[1 - free :]


def _centred(wide: WideDesign, scaling: Scaling, strip: slice) -> tuple[Array, Array]:
    """Columns in the penalty's units less their weighted means, and those means."""
    share = wide.mass / wide.mass.sum() * scaling.intercept
    values = wide.matrix[:, strip] - scaling.centre[1:][strip]
    values *= scaling.inverse[1:][strip] / scaling.penalty_factor[1:][strip]
    means = share @ values
    values -= means
    return values, means


def _of_wide(rows: Rows, scaling: Scaling | bool) -> Spectrum:
    wide = WideDesign.of(rows)
    require_square(rows.size)
    known = scaling if isinstance(scaling, Scaling) else wide.scalings(wide.mass[None], scaling)[0]
    free, root = int(known.intercept), np.sqrt(wide.mass)

    def products(strip: slice) -> Array:
        values = scaled(_centred(wide, known, strip)[0], None if wide.block.mass is None else root)
        return values @ values.T

    step = max(rows.size, wide.strips[0].stop)  # or adding the products would cost more than taking them
    strips = [slice(start, start + step) for start in range(0, wide.matrix.shape[1], step)]
    eigenvalues, left = np.linalg.eigh(sum(stream_on_threads(products, strips)))
    eigenvalues, left, axes = eigenvalues[free:], left[:, free:], None
    if eigenvalues[0] * SAFE_CONDITION <= eigenvalues[-1]:
        turn = linalg.qr(root[:, None])[0]  # its first column is the constant's direction
        turn *= np.sign(turn[0, 0])
        columns = np.column_stack([np.ones(rows.size), wide.columns(known, slice(None))])
        left, values, axes = _axes(scaled(turn, root).T @ columns, known)
        eigenvalues, left = values**2, turn[:, free:] @ left
    left = np.column_stack([root / np.linalg.norm(root), left])[:, 1 - free :]
    level = np.average(response_of(wide.block), weights=wide.mass) * free
    response = root * (response_of(wide.block) - level)
    projections = response @ left
    rss = float(np.sum((response - left @ projections) ** 2)) * (left.shape[1] < rows.size)
    projections[:free] += level * np.linalg.norm(root)
    return _WideSpectrum(known, eigenvalues, projections, rss, wide, scaled(left, 1 / root), axes)
