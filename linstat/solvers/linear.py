"""Dense linear algebra, which passes over the zeros that a factor of many levels leaves in a large matrix."""

import numpy as np
from scipy.linalg import lapack

from linstat.core.types import Array

EPSILON = float(np.finfo(float).eps)
LARGE = 256
"""Rows from which it pays to look for zeros."""


def inverse_root(matrix: Array) -> Array | None:
    """The upper triangle U with UU′ the inverse of `matrix`, or None if that is not positive definite."""
    if not matrix.size:
        return matrix
    if (head := _before_diagonal(matrix)) < len(matrix) - LARGE:
        return _root_by_stretches(matrix, head)
    factor, failed = lapack.dpotrf(matrix)
    if failed or not np.isfinite(factor.diagonal()).all():
        return None
    return lapack.dtrtri(factor)[0]


def root_of(matrix: Array) -> Array:
    """`inverse_root` of a matrix that is known to be positive definite."""
    root = inverse_root(matrix)
    if root is None:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return root


def inverse_of(matrix: Array) -> Array:
    """The inverse of a symmetric matrix, whatever the units of its columns."""
    if (head := _before_diagonal(matrix)) >= len(matrix) - LARGE:
        units = np.sqrt(np.abs(matrix.diagonal()))
        return np.linalg.inv(matrix / units / units[:, None]) / units / units[:, None]
    tail = np.arange(head, len(matrix))
    within = np.vstack([np.eye(head), -matrix[head:, :head] / matrix[tail, tail, None]])
    inverse = within @ inverse_of(matrix[:head] @ within) @ within.T
    inverse[tail, tail] += 1 / matrix[tail, tail]
    return inverse


def multiplied(left: Array, right: Array) -> Array:
    """left @ right, quickly where `left` is large and nearly all zeros, as a change of basis is."""
    if min(*left.shape, *right.shape) < LARGE or np.count_nonzero(used := left != 0) > left.size / 50:
        return left @ right
    from scipy.sparse import csr_array

    places = np.divmod(np.flatnonzero(used), left.shape[1])
    return csr_array((left[places], places), left.shape) @ right


def lengths(rows: Array) -> Array:
    """The length of each row, with no copy of the matrix."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _before_diagonal(matrix: Array) -> int:
    """The rows before a positive diagonal corner that is most of a symmetric matrix; else all of them."""
    size = len(matrix)
    if size <= LARGE or matrix[-1, -2] != 0 or not (matrix.diagonal() > 0).all():
        return size
    used = matrix != 0
    np.fill_diagonal(used, False)
    head = 1 + int(np.flatnonzero(used[size // 4 :].any(axis=0)).max(initial=0))
    return head if head < size / 4 and not used[head:, head:].any() else size


def _root_by_stretches(matrix: Array, head: int) -> Array | None:
    """Each stretch of the diagonal corner is factored with the head, once the earlier ones are eliminated."""
    root, left = np.zeros(matrix.shape), matrix[:head, :head]
    means = matrix[head:, :head] / matrix.diagonal()[head:, None]
    for start in range(head, len(matrix), LARGE):
        own = slice(start, start + LARGE)
        side = matrix[:head, own]
        if (part := inverse_root(np.block([[left, side], [side.T, matrix[own, own]]]))) is None:
            return None
        if start == head:
            root[:head, :head] = part[:head, :head]
        root[:head, own], root[own, own] = part[:head, head:], part[head:, head:]
        root[head:start, own] = -means[: start - head] @ part[:head, head:]
        left = left - side @ means[start - head : start - head + LARGE]
    return root


def bread_of(information: Array, root: Array) -> Array:
    """The inverse of a matrix whose `inverse_root` is known."""
    return inverse_of(information) if _before_diagonal(information) < len(root) - LARGE else root @ root.T
