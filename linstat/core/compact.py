"""Large matrices of coefficients, stored in memory that grows with their side and not with their area.

A change of basis is nearly an identity, the information of a factor with many levels is nearly diagonal,
and its inverse is a diagonal plus a product of thin matrices. Each is a `Compact`, which stands in for an
array: products, sums, scalings and selections keep its form, and anything else is done on a dense copy.
So only code that must be thrifty need know of it. It cannot be changed in place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from linstat.core.types import Array

LARGE = 256
"""A matrix with no more rows or columns than this is always an ordinary array."""
FULLEST = 0.1
"""So is one whose compact form would hold more than this share of its entries. Those of the thin factors
count a quarter, being quick to work with."""


@dataclass(frozen=True, eq=False)
class Compact(np.lib.mixins.NDArrayOperatorsMixin):
    """sparse + left @ right. The functions below make one only where it pays."""

    sparse: Any
    left: Array
    right: Array
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.right.shape[1]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def T(self) -> "Compact":
        return Compact(self.sparse.T.tocsr(), self.right.T, self.left.T)

    def diagonal(self) -> Array:
        side = min(self.shape)
        return self[np.arange(side), np.arange(side)]

    def nonzero(self) -> tuple[Array, ...]:
        return (np.asarray(self) if self.left.size else self.sparse).nonzero()

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        dense = self.sparse.toarray() if not self.left.size else self.left @ self.right + self.sparse
        return np.asarray(dense, dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        dense = np.asarray(self)
        dense.flags.writeable = False  # or a change to it would be lost in silence
        return getattr(dense, name)

    def __getitem__(self, key: Any) -> Array:
        keys = (*key, slice(None))[:2] if isinstance(key, tuple) else (key, slice(None))
        if any(each is None or each is ... for each in keys) or getattr(key, "ndim", 0) == 2:
            return np.asarray(self)[key]
        rows, columns = (np.arange(side)[each] for side, each in zip(self.shape, keys, strict=True))
        crossed = any(isinstance(each, slice) for each in keys)
        if crossed or (rows.shape[1:] == (1,) and columns.shape[:-1] == (1,)):  # the second is np.ix_'s
            shape = rows.shape + columns.shape if crossed else (rows.size, columns.size)
            rows, columns = rows.ravel(), columns.ravel()
            part = compact(self.sparse[rows][:, columns], self.left[rows], self.right[:, columns])
            return part if part.shape == shape else part.reshape(shape)
        rows, columns = np.broadcast_arrays(rows, columns)
        stored = self.sparse[rows.ravel(), columns.ravel()].reshape(rows.shape) if rows.size else 0
        return stored + np.einsum("...k,...k->...", self.left[rows], self.right.T[columns])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Compact) for each in options.get("out", ())):
            return NotImplemented
        if method == "__call__" and not options and (kept := _keeping_form(ufunc, *inputs)) is not None:
            return kept
        dense = (np.asarray(each) if isinstance(each, Compact) else each for each in inputs)
        return getattr(ufunc, method)(*dense, **options)


def _keeping_form(ufunc: np.ufunc, a: Any, b: Any = None) -> Any:
    """The result of an operation that needs no dense copy, or else None."""
    if not isinstance(a, Compact):
        if ufunc is np.matmul and np.ndim(a) <= 2:
            return (b.T @ np.asarray(a).T).T
        return _keeping_form(ufunc, b, a) if ufunc is np.multiply else None
    if ufunc is np.absolute and not a.left.size:
        return Compact(abs(a.sparse), a.left, a.right)
    if isinstance(b, Compact):
        if ufunc is np.matmul:
            left, right = np.hstack([a @ b.left, a.left]), np.vstack([b.right, a.right @ b.sparse])
            return compact(a.sparse @ b.sparse, left, right)
        if ufunc in (np.add, np.subtract):
            b = b if ufunc is np.add else b * -1
            return compact(a.sparse + b.sparse, np.hstack([a.left, b.left]), np.vstack([a.right, b.right]))
    elif ufunc is np.matmul and np.ndim(b) <= 2:
        product = a.sparse @ np.asarray(b)
        return product + a.left @ (a.right @ np.asarray(b)) if a.left.size else product
    elif ufunc in (np.multiply, np.divide):
        if np.shape(b) in ((), a.shape[1:]):
            scaled = a.sparse.copy()
            scaled.data = ufunc(scaled.data, np.broadcast_to(b, a.shape[1])[scaled.indices])
            return Compact(scaled, a.left, ufunc(a.right, b))
        if np.shape(b) == (len(a), 1):
            return ufunc(a.T, b[:, 0]).T
    return None


def compact(sparse: Any, left: Array | None = None, right: Array | None = None) -> Any:
    """A SciPy sparse array plus left @ right, in the form that suits it."""
    if left is None or right is None:
        left, right = np.zeros((sparse.shape[0], 0)), np.zeros((0, sparse.shape[1]))
    whole = Compact(sparse.tocsr(), left, right)
    return whole if _pays(whole.shape, sparse.nnz + (left.size + right.size) // 4) else np.asarray(whole)


def compacted(matrix: Array) -> Array:
    """The same matrix, compact if it is large and nearly all zeros."""
    if isinstance(matrix, Compact) or not _pays(matrix.shape, 0):
        return matrix
    if not _pays(matrix.shape, int(np.count_nonzero(used := matrix != 0))):
        return matrix
    places = np.divmod(np.flatnonzero(used), matrix.shape[1])
    return scattered(matrix.shape, *places, matrix[places])


def scattered(
    shape: tuple[int, ...], rows: Array | int, columns: Array, values: Array | float = 1.0
) -> Array:
    """A matrix of zeros after `matrix[rows, columns] = values`, for distinct places."""
    if not _pays(shape, np.broadcast(rows, columns).size):
        matrix = np.zeros(shape)
        matrix[rows, columns] = values
        return matrix
    from scipy.sparse import coo_array

    entries, *places = (each.ravel() for each in np.broadcast_arrays(values, rows, columns))
    return compact(coo_array((entries, tuple(places)), shape, dtype=float))


def identity(size: int) -> Array:
    """`np.eye`."""
    return scattered((size, size), np.arange(size), np.arange(size))


def beside(a: Array, b: Array) -> Array:
    """`np.hstack` of two matrices."""
    if not isinstance(a, Compact):
        return np.hstack([a, b])
    from scipy.linalg import block_diag
    from scipy.sparse import csr_array, hstack

    sparse = hstack([a.sparse, csr_array(b.shape)])
    return compact(sparse, np.hstack([a.left, b]), block_diag(a.right, np.eye(b.shape[1])))


def outer_products(rows: Any) -> Array:
    """rows.T @ rows, of an array or of a SciPy sparse array."""
    if isinstance(rows, np.ndarray):
        return rows.T @ rows
    from scipy.sparse import csr_array

    count, size = rows.shape
    if (np.diff(rows.tocsr().indptr) ** 2.0).sum() < count * size:
        return compact(rows.T @ rows)
    few = rows.toarray()
    return compact(csr_array((size, size)), few.T, few)


def in_strips(function: Callable[[Array], Array], matrix: Array) -> Array:
    """A function that gives a number for each row, with no more than a few hundred rows of scratch."""
    if (count := len(matrix) // (LARGE + 1)) < 2:
        return function(matrix)
    edges = np.linspace(0, len(matrix), count + 1).astype(int)
    return np.concatenate([function(matrix[start:stop]) for start, stop in pairwise(edges)])


def _pays(shape: tuple[int, ...], stored: int) -> bool:
    return len(shape) == 2 and min(shape) > LARGE and stored <= FULLEST * shape[0] * shape[1]
