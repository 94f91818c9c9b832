"""Linear algebra, which passes over the zeros that a factor of many levels leaves in a large matrix."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from linstat.core.compact import LARGE, Compact, compact, compacted, in_strips
from linstat.core.types import Array

EPSILON = float(np.finfo(float).eps)


def inverse_root(matrix: Array) -> Array | None:
    """The upper triangle U with UU′ the inverse of `matrix`, or None if that is not positive definite."""
    if not matrix.size:
        return matrix
    if (head := _before_diagonal(matrix)) < len(matrix) - LARGE:
        return _root_by_stretches(matrix, head)
    factor, failed = lapack.dpotrf(matrix)
    if failed or not np.isfinite(factor.diagonal()).all():
        return None
    return lapack.dtrtri(factor, overwrite_c=True)[0]


def root_of(matrix: Array) -> Array:
    """`inverse_root` of a matrix that is known to be positive definite."""
    root = inverse_root(matrix)
    if root is None:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return root


def whitening(matrix: Array) -> Array | None:
    """As `inverse_root`, where no triangle is needed. Given a diagonal corner, it is compact."""
    if (head := _before_diagonal(matrix)) >= len(matrix) - LARGE:
        return inverse_root(matrix)
    from scipy.sparse import diags_array

    corner = matrix.diagonal()[head:]
    within = np.vstack([np.eye(head), -np.asarray(matrix[head:, :head]) / corner[:, None]])
    if (root := inverse_root(matrix[:head] @ within)) is None:
        return None
    diagonal = diags_array(np.append(np.zeros(head), corner**-0.5))
    return compact(diagonal, within @ root, np.eye(head, len(matrix)))


def inverse_of(matrix: Array, root: Callable[[], Array] | None = None) -> Array:
    """The inverse of a symmetric matrix, whatever the units of its columns. `root` gives its `root_of`."""
    if root and not has_corner(matrix):
        return (factor := root()) @ factor.T
    if len(matrix) > LARGE and (found := whitening(matrix)) is not None:
        return found @ found.T
    units = np.sqrt(np.abs(matrix.diagonal()))
    return np.linalg.inv(matrix / units / units[:, None]) / units / units[:, None]


def downdated(inverse: Array, rows: Array) -> Array:
    """The inverse of a Gram matrix once a few rows are taken out of it, by Woodbury's identity."""
    pulls = rows @ inverse
    return inverse + pulls.T @ np.linalg.solve(np.eye(len(rows)) - pulls @ rows.T, pulls)


def inflation_of(gram: Array) -> float:
    """The largest variance inflation, which bounds the digits that inverting it loses."""
    root = whitening(gram)
    return np.inf if root is None else float(np.max(gram.diagonal() * lengths(root) ** 2, initial=1))


def lengths(rows: Array, times: Array | None = None) -> Array:
    """The length of each row of `rows @ times`, with no scratch of their size if `rows` is mostly zeros."""
    if times is not None:
        if isinstance(rows := compacted(rows), Compact) and not isinstance(times, Compact):
            by_rows = np.ascontiguousarray(times)  # which SciPy would otherwise make for every strip
            return in_strips(lambda strip: lengths(strip @ by_rows), rows)
        rows = rows @ times
    if isinstance(rows, Compact):
        return in_strips(lambda strip: lengths(np.asarray(strip)), rows)
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def quadratics(rows: Array, middle: Array) -> Array:
    """The diagonal of rows @ middle @ rows.T."""
    product = rows @ middle
    if isinstance(rows, Compact) and isinstance(product, Compact):
        return (product @ rows.T).diagonal()
    return np.einsum("ij,ij->i", product, rows)


def has_corner(matrix: Array) -> bool:
    """Whether most of a symmetric matrix is a positive diagonal corner, as a large factor makes it."""
    return _before_diagonal(matrix) < len(matrix) - LARGE


def _before_diagonal(matrix: Array) -> int:
    """The rows before a positive diagonal corner that is most of a symmetric matrix; else all of them."""
    size = len(matrix)
    if size <= LARGE or matrix[-1, -2] != 0 or not ((own := matrix.diagonal()) > 0).all() or np.inf in own:
        return size
    rows, columns = matrix.nonzero()
    head = 1 + int(np.minimum(rows, columns)[rows != columns].max(initial=0))
    return head if head < size / 4 else size


def _root_by_stretches(matrix: Array, head: int) -> Array | None:
    """Each stretch of the diagonal corner is factored with the head, once the earlier ones are eliminated."""
    root, left = np.zeros(matrix.shape), np.asarray(matrix[:head, :head])
    means = np.asarray(matrix[head:, :head]) / matrix.diagonal()[head:, None]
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
