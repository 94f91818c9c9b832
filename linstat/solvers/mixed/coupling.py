"""B, the cross-products of the first factor with the others, and the two sandwiches that are made of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linstat.core.types import Array
from linstat.solvers.mixed.structure import GroupingFactor

CHUNK_CELLS = 4_000_000
MOST_PAIRS = 20_000_000


class Coupling:
    """Group g of the first factor has the rows B_g. `matrix` is dense or sparse."""

    def __init__(self, matrix: Any, first: GroupingFactor) -> None:
        self.matrix, self.width, self.groups = matrix, first.width, first.groups
        self.transposed = matrix.T

    def inner(self, middles: Array) -> Array:
        """The sum over groups of B_g′ M_g B_g."""
        if isinstance(self.matrix, np.ndarray):
            stacked = self.matrix.reshape(self.width, self.groups, -1)
            return self.transposed @ np.einsum("jkg,kgm->jgm", middles, stacked).reshape(self.matrix.shape)
        from scipy.sparse import csr_array

        j, k, group = np.indices(middles.shape).reshape(3, -1)
        blocks = csr_array((middles.ravel(), (j * self.groups + group, k * self.groups + group)))
        return np.asarray((self.transposed @ (blocks @ self.matrix)).toarray())

    def outer(self, middle: Array) -> Array:
        """B_g N B_g′ for each group."""
        pieces = [
            np.einsum("jgm,kgm->jkg", product, _dense(rows).reshape(product.shape))
            for _, rows, product in self.products(middle)
        ]
        return np.concatenate(pieces, axis=2)

    def products(self, right: Array) -> Iterator[tuple[int, Any, Array]]:
        """A run of groups at a time: its first group, its rows of B, and B_g N shaped (width, groups, -1)."""
        step = max(CHUNK_CELLS // (self.width * len(right)), 1)
        for start in range(0, self.groups, step):
            rows = self.matrix
            if step < self.groups:
                run = np.arange(start, min(start + step, self.groups))
                rows = rows[np.add.outer(np.arange(self.width) * self.groups, run).ravel()]
            yield start, rows, (rows @ right).reshape(self.width, -1, len(right))


class PairedCoupling(Coupling):
    """For one effect a group, each pair of a group's entries multiplied once and for all.

    Either sandwich is then one sparse product with a vector, which is ten times quicker.
    """

    def __init__(self, matrix: Any, first: GroupingFactor) -> None:
        from scipy.sparse import csr_array

        super().__init__(matrix, first)
        size, lengths, entry = matrix.shape[1], np.diff(matrix.indptr), np.arange(matrix.nnz, dtype=np.int32)
        partners = (np.repeat(matrix.indptr[1:], lengths) - entry).astype(np.int32)  # itself and those after
        starts = np.concatenate([[0], np.cumsum(partners)]).astype(np.int32)
        second = np.arange(starts[-1], dtype=np.int32) - np.repeat(starts[:-1] - entry, partners)
        products = np.repeat(matrix.data, partners) * matrix.data.take(second)
        products[starts[:-1]] /= 2
        columns = matrix.indices.astype(np.int32 if size**2 < 2**31 else np.int64)
        cells = np.repeat(columns * size, partners) + columns.take(second)
        self.pairs = csr_array((products, cells, starts[matrix.indptr]), (self.groups, size**2))
        self.by_cell = self.pairs.T

    def inner(self, middles: Array) -> Array:
        half = (self.by_cell @ middles[0, 0]).reshape(self.matrix.shape[1], -1)
        return np.asarray(half + half.T)

    def outer(self, middle: Array) -> Array:
        return np.asarray(2 * (self.pairs @ middle.ravel("K")))[None, None]


def lasting_coupling(matrix: Any, first: GroupingFactor) -> Coupling:
    """The quickest form for cross-products that will be used again and again."""
    if isinstance(matrix, np.ndarray) or first.width > 1:
        return Coupling(matrix, first)
    pairs = (np.diff(matrix.indptr).astype(float) ** 2).sum() / 2
    return PairedCoupling(matrix, first) if pairs <= MOST_PAIRS else Coupling(matrix, first)


def _dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
