"""A block of a design matrix, with the few products that every pass is made of."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from linstat.core.compact import LARGE, compact
from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array

THIN, UNPACKED = 16, 1_000_000
"""Repacking is most of a product of so few columns, and OpenBLAS skips it up to so many multiplications."""


@dataclass(frozen=True, slots=True)
class DesignMatrix:
    """Dense columns, then the indicator columns of many-levelled factors, held sparse."""

    dense: Array
    sparse: Any = None

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    def array(self) -> Array:
        """Z as an ordinary array."""
        return self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])

    def times(self, right: Array) -> Array:
        """Z @ right."""
        if self.sparse is None:
            return self.dense @ right
        split = self.dense.shape[1]
        return self.dense @ right[:split] + self.sparse @ right[split:]

    def back(self, right: Array) -> Array:
        """Z′ @ right."""
        if self.sparse is None:
            return self.dense.T @ right
        return np.concatenate([self.dense.T @ right, self.sparse.T @ right])

    def totals(self, groups: Any) -> Array:
        """groups @ Z, where each row of the sparse matrix `groups` weighs the rows of one group."""
        dense = groups @ self.dense
        return dense if self.sparse is None else np.hstack([dense, (groups @ self.sparse).toarray()])

    def thrifty_totals(self, groups: Any) -> Any:
        """The same, as a SciPy sparse array if there is a large factor."""
        if self.sparse is None or self.width <= LARGE:
            return self.totals(groups)
        from scipy.sparse import csr_array, hstack

        return hstack([csr_array(groups @ self.dense), groups @ self.sparse], format="csr")

    def gram(self, weight: Array | None = None) -> Array:
        """Z′ diag(weight) Z. Symmetric weights of shape (n, m, m) give m by m such blocks."""
        if weight is not None and weight.ndim == 3:
            m, width = weight.shape[1], self.width
            if m == 1:
                return self.gram(weight[:, 0, 0])
            if self.is_thin_for(m):
                i, j = np.triu_indices(width)
                sums = np.empty((width, width, m * m))
                sums[i, j] = sums[j, i] = self.pairs().T @ weight.reshape(len(weight), m * m)
                return sums.reshape(width, width, m, m).transpose(2, 0, 3, 1).reshape(m * width, m * width)
            blocks, matrix = (
                np.empty((m, width, m, width)),
                DesignMatrix(np.asfortranarray(self.dense), self.sparse),
            )
            for a, b in zip(*np.triu_indices(m), strict=True):
                sign = 1 if a == b else -1  # classes compete, so their weights are negative
                blocks[a, :, b] = blocks[b, :, a] = sign * matrix.gram(sign * weight[:, a, b])
            return blocks.reshape(m * width, m * width)
        dense, split = self.dense, self.dense.shape[1]
        if weight is None and (split > THIN or len(dense) < 2_000):
            corner = dense.T @ dense
        elif weight is None or split <= THIN:  # NumPy's product of a matrix with itself always repacks
            step = UNPACKED // max(split, 1) ** 2
            column = np.broadcast_to(1.0, len(dense)) if weight is None else weight
            stretches = ((dense[i : i + step], column[i : i + step]) for i in range(0, len(dense) or 1, step))
            half = sum(rows.T @ (rows * own[:, None]) for rows, own in stretches) / 2
            corner = half + np.transpose(half)
        elif weight.min(initial=0) < 0:
            corner = dense.T @ (dense * weight[:, None])
        else:
            rooted = dense * np.sqrt(weight)[:, None]
            corner = rooted.T @ rooted  # NumPy sees the symmetry, and does half the work
        if self.sparse is None:
            return corner
        weighted = self.sparse.T.astype(float)
        if weight is not None:
            weighted.data *= np.repeat(weight, np.diff(weighted.indptr))
        side, tail = weighted @ dense, weighted @ self.sparse
        if self.width <= LARGE:
            return np.block([[corner, side.T], [side, tail.toarray()]])
        from scipy.sparse import block_array

        return compact(block_array([[corner, side.T], [side, tail]]))

    def is_thin_for(self, predictors: int) -> bool:
        """Whether one product with its `pairs` is quicker than one for each pair of predictors."""
        return self.sparse is None and self.width <= min(2 * predictors, THIN)

    def pairs(self) -> Array:
        """Each row's products of its dense columns, in the order of `np.triu_indices`."""
        i, j = np.triu_indices(self.width)
        return self.dense[:, i] * self.dense[:, j]

    def cross(self, other: "DesignMatrix", weight: Array) -> Array:
        """Z′ diag(weight) X, for another design X of the same rows."""
        if other.width < self.width:
            return other.cross(self, weight).T
        dense = other.back(self.dense * weight[:, None]).T
        if self.sparse is None:
            return dense
        return np.vstack([dense, other.totals(self.sparse.T.multiply(weight).tocsr())])

    def quadratic(self, middle: Array, other: "DesignMatrix | None" = None) -> Array:
        """The diagonal of Z middle X′, where X is `other`. Without one, it is Z and `middle` is symmetric."""
        if other is None and self.sparse is None:
            return _symmetric_form(self.dense, middle)
        other = other or self
        own, split = self.dense.shape[1], other.dense.shape[1]
        total = np.einsum("ij,ij->i", self.times(middle[:, :split]), other.dense)
        if other.sparse is not None:
            total += np.einsum("ij,ij->i", other.sparse @ middle[:own, split:].T, self.dense)
            if self.sparse is not None:
                left = self.sparse.tocoo()
                pairs = other.sparse[left.row].tocoo()  # each entry with those of the other's same row
                cells = middle[own + left.col[pairs.row], split + pairs.col]
                total += np.bincount(
                    left.row[pairs.row], left.data[pairs.row] * cells * pairs.data, len(total)
                )
        return total

    def minus(self, other: "DesignMatrix") -> "DesignMatrix":
        """Z less another matrix of the same shape."""
        return DesignMatrix(
            self.dense - other.dense, None if self.sparse is None else self.sparse - other.sparse
        )

    def select(self, columns: Array) -> "DesignMatrix":
        """The columns at these ascending positions."""
        split = self.dense.shape[1]
        sparse = None if self.sparse is None else self.sparse[:, columns[columns >= split] - split]
        dense = columns[columns < split]
        is_run = len(dense) > 0 and dense[-1] - dense[0] == len(dense) - 1  # which needs no copy
        return DesignMatrix(self.dense[:, slice(dense[0], dense[-1] + 1) if is_run else dense], sparse)


def _symmetric_form(rows: Array, middle: Array) -> Array:
    """z′ middle z by strips of columns, which halves a large matrix's work since its triangles are alike."""

    def strip(start: int) -> Array:
        own = slice(start, start + LARGE)
        upper = np.vstack([2 * middle[:start, own], middle[own, own]])
        return np.einsum("ij,ij->i", rows[:, : own.stop] @ upper, rows[:, own])

    return sum(map_on_threads(strip, range(0, len(middle), LARGE)), np.zeros(len(rows)))


@dataclass(frozen=True, slots=True)
class DesignMatrices:
    """A design for each linear predictor. Their coefficients lie end to end in one vector."""

    each: tuple[DesignMatrix, ...]

    def times(self, coefficients: Array) -> Array:
        """A column for each predictor."""
        pieces = np.split(coefficients, np.cumsum([matrix.width for matrix in self.each[:-1]], dtype=int))
        return np.array([matrix.times(piece) for matrix, piece in zip(self.each, pieces, strict=True)]).T

    def back(self, right: Array) -> Array:
        """Each Z′ times its own column of `right`."""
        return np.concatenate([matrix.back(right[:, k]) for k, matrix in enumerate(self.each)])

    def gram(self, weight: Array) -> Array:
        """The blocks Za′ diag(weight[:, a, b]) Zb, for symmetric weights."""
        blocks: list[list[Any]] = [[None] * len(self.each) for _ in self.each]
        for (a, left), (b, right) in combinations_with_replacement(enumerate(self.each), 2):
            blocks[a][b] = left.gram(weight[:, a, a]) if a == b else left.cross(right, weight[:, a, b])
            blocks[b][a] = blocks[a][b].T
        return np.block(blocks)
