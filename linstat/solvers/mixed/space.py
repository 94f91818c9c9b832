"""A mixed model's parameters as one vector: some free numbers, then the entries of covariance matrices."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from linstat.core.types import Array
from linstat.solvers.mixed.structure import Structure

ZERO = 1e-11
"""A variance that is this share of its floor, or less, is zero."""


class Chart(NamedTuple):
    """Coordinates about one point. They follow each matrix's principal axes, in units that suit its size."""

    axes: Array
    """A column for each coordinate: the move that raises it by one."""
    barrier: Array
    """The curvature that staying positive semidefinite adds to each. It is vast at an edge that holds."""
    at_edge: Array
    """Which coordinates are variances of zero."""
    nudges: Array
    """Columns of coordinates that span the space, and along which no move leaves it."""


@dataclass(frozen=True, eq=False)
class Space:
    """A matrix's entries are its coefficients on `symmetric_basis`. A lone variance is a matrix too."""

    units: Array
    """For each free number, a change that matters."""
    widths: tuple[int, ...]
    floors: tuple[float, ...]
    """For each matrix, the variance below which one group's effect is mostly noise."""

    @cached_property
    def spans(self) -> list[slice]:
        edges = accumulate((width * (width + 1) // 2 for width in self.widths), initial=len(self.units))
        return [slice(*ends) for ends in pairwise(edges)]

    @property
    def size(self) -> int:
        return self.spans[-1].stop

    def pack(self, free: Array, matrices: list[Array]) -> Array:
        return np.concatenate([free, *map(self.entries, matrices)])

    @staticmethod
    def entries(matrix: Array) -> Array:
        return np.asarray(symmetric_basis(len(matrix)) @ matrix.ravel())

    def matrices(self, point: Array) -> list[Array]:
        pieces = zip(self.spans, self.widths, strict=True)
        return [(point[span] @ symmetric_basis(width)).reshape(width, width) for span, width in pieces]

    def spectra(self, point: Array) -> list[tuple[Array, Array]]:
        """Each matrix's variances along its principal axes, descending and none negative, and those axes."""
        found = []
        for matrix, floor in zip(self.matrices(point), self.floors, strict=True):
            variances, axes = eigen(matrix)
            kept = variances > ZERO * floor + 1e-14 * variances[-1]
            found.append((np.where(kept, variances, 0.0)[::-1], axes[:, ::-1]))
        return found

    def roots(self, point: Array) -> list[Array]:
        """Λ for each matrix, with ΛΛ′ the matrix."""
        return [axes * np.sqrt(variances) for variances, axes in self.spectra(point)]

    def nearest(self, point: Array) -> Array:
        """The point with its negative variances raised to zero."""
        return self.pack(point[: len(self.units)], [root @ root.T for root in self.roots(point)])

    def is_inside(self, point: Array) -> bool:
        return all(variances[-1] > 0 for variances, _ in self.spectra(point))

    def chart(self, point: Array, gradient: Array) -> Chart:
        free, size = len(self.units), self.size
        chart = Chart(np.zeros((size, size)), np.zeros(size), np.zeros(size, dtype=bool), np.eye(size))
        chart.axes[:free, :free] = np.diag(self.units)
        pieces = zip(self.spans, self.floors, self.spectra(point), self.matrices(gradient), strict=True)
        for span, floor, (variances, axes), slopes in pieces:
            if (null := variances == 0).sum() > 1:  # any axes would do, so take those that the slope picks
                axes[:, null] = axes[:, null] @ eigen(axes[:, null].T @ slopes @ axes[:, null])[1]
            width = len(variances)
            (later, earlier), basis = _lower_triangle(width), symmetric_basis(width)
            axes = axes * np.sqrt(variances + floor)
            chart.axes[span, span] = (
                basis @ (axes @ basis.reshape(-1, width, width) @ axes.T).reshape(basis.shape).T
            )
            # The curvature that a Cholesky factor would add, where the loss presses towards the edge.
            pressure = np.maximum((slopes @ axes * axes).sum(axis=0), 0)
            room = np.maximum(variances / (variances + floor), 1e-30)
            chart.barrier[span] = pressure[later] / room[earlier] * np.where(later == earlier, 0.5, 1)
            chart.at_edge[span] = null[later] & (later == earlier)
            chart.nudges[span, span] = _inward(width)
        return chart


class Gradients:
    """Turns what each factor's groups say of Σ into derivatives in the terms' entries."""

    def __init__(self, structure: Structure, space: Space) -> None:
        self.size = space.size
        self.places, self.bases = [], []
        for factor in structure.factors:
            spans, bases = [space.spans[term] for term in factor.terms], []
            for place in factor.terms.values():
                width = place.stop - place.start
                own = np.zeros((width * (width + 1) // 2, factor.width, factor.width))
                own[:, place, place] = symmetric_basis(width).reshape(-1, width, width)
                bases.append(own.reshape(len(own), -1))
            self.places.append(np.concatenate([np.arange(span.start, span.stop) for span in spans]))
            self.bases.append(np.concatenate(bases))

    def vector(self, matrices: list[Array]) -> Array:
        """From the derivative in each factor's Σ."""
        gradient = np.zeros(self.size)
        for place, basis, matrix in zip(self.places, self.bases, matrices, strict=True):
            gradient[place] = basis @ matrix.ravel()
        return gradient

    def information(self, precisions: list[Array]) -> Array:
        """Fisher's information, less its terms between different groups."""
        information = np.zeros((self.size, self.size))
        for place, basis, blocks in zip(self.places, self.bases, precisions, strict=True):
            width, flat = len(blocks), blocks.reshape(-1, blocks.shape[2])
            products = (flat @ flat.T).reshape((width,) * 4).transpose(0, 2, 1, 3).reshape(width**2, -1)
            information[place[:, None], place] = basis @ products @ basis.T / 2
        return information


def eigen(symmetric: Array) -> tuple[Array, Array]:
    """Ascending eigenvalues and their vectors, without NumPy's overhead for a small matrix."""
    return lapack.dsyev(symmetric)[:2] if len(symmetric) < 30 else np.linalg.eigh(symmetric)


@cache
def symmetric_basis(width: int) -> Array:
    """Orthonormal symmetric matrices, flattened: one for each entry of the lower triangle."""
    rows, columns = _lower_triangle(width)
    basis, each = np.zeros((len(rows), width, width)), np.arange(len(rows))
    basis[each, rows, columns] = basis[each, columns, rows] = np.where(rows == columns, 1, np.sqrt(0.5))
    return basis.reshape(len(rows), -1)


@cache
def _lower_triangle(width: int) -> tuple[Array, ...]:
    return np.tril_indices(width)


@cache
def _inward(width: int) -> Array:
    """The entries of vv′, for v each axis and each sum of two."""
    rows, columns = _lower_triangle(width)
    vectors = np.maximum(np.eye(width)[rows], np.eye(width)[columns])
    return np.asarray(
        symmetric_basis(width) @ np.einsum("ni,nj->ijn", vectors, vectors).reshape(width**2, -1)
    )
