"""Linear algebra, which passes over the zeros that a factor of many levels leaves in a large matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from linstat.core.compact import LARGE, Compact, beside, compact, compacted, identity, in_strips
from linstat.core.types import Array

EPSILON = float(np.finfo(float).eps)


def inverse_root(matrix: Array) -> Array | None:
    """The upper triangle U with UU′ the inverse of `matrix`, or None if that is not positive definite."""
    if not matrix.size:
        return matrix
    if corner := corner_of(matrix):
        return _root_by_stretches(matrix, len(matrix) - corner)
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


def whitening(matrix: Array, head: int | None = None) -> Array | None:
    """As `inverse_root`, where no triangle is needed. It is compact given a diagonal corner after `head`."""
    if (head := len(matrix) - corner_of(matrix) if head is None else head) == len(matrix):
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
    if root and not corner_of(matrix):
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


def complement(columns: Array) -> Array:
    """Orthonormal columns that span all that these do not: a product of reflections, so compact for a few."""
    size, count = columns.shape
    if not count:
        return identity(size)
    from scipy.sparse import eye_array

    packed, mixing, _ = lapack.dgeqrt(count, columns)
    mirrors = np.tril(packed, -1) + np.eye(size, count)
    return compact(eye_array(size, size - count, k=-count), mirrors, -np.triu(mixing) @ mirrors[count:].T)


def flat_directions(matrix: Array, floor: float) -> Array:
    """Orthonormal columns that span the null space of a positive semidefinite matrix, to within `floor`."""
    if not _is_diagonal_plus_thin(matrix):
        sizes, axes = np.linalg.eigh(matrix)
        return axes[:, sizes < floor]
    each, is_flat = identity(len(matrix)), matrix.diagonal() < 1e-4 * floor
    rest = matrix[np.ix_(~is_flat, ~is_flat)]
    if isinstance(rest, Compact):
        units, core = _core(rest, floor)
        span = np.linalg.qr(core / units[:, None])[0]
        mixtures = span @ flat_directions(span.T @ (rest @ span), floor)
    else:
        mixtures = flat_directions(rest, floor)
    return beside(each[:, is_flat], each[:, ~is_flat] @ mixtures)


def exceeds(matrix: Array, floor: float) -> bool:
    """Whether every eigenvalue of a symmetric matrix is above a `floor` that stands for zero."""
    if _is_diagonal_plus_thin(matrix):
        return not flat_directions(matrix, floor).size
    lowered = np.array(matrix)
    lowered[np.diag_indices(len(matrix))] -= floor
    return not matrix.size or not lapack.dpotrf(lowered.T, overwrite_a=True)[1]


def decorrelated(vector: Array, covariance: Array) -> Array:
    """Parts whose squares sum to v′C⁻¹v. For an ordinary C, each is an entry given those before it."""
    if not _is_diagonal_plus_thin(covariance):
        return solve_triangular(np.linalg.cholesky(covariance), vector, lower=True)
    units, core = _core(covariance, 0.0)
    inside, span = vector / units @ core, core / units[:, None]
    return np.append(vector / units - core @ inside, decorrelated(inside, span.T @ (covariance @ span)))


def _is_diagonal_plus_thin(matrix: Array) -> bool:
    return isinstance(matrix, Compact) and (
        matrix.sparse.count_nonzero() == np.count_nonzero(matrix.sparse.diagonal())
    )


def _core(matrix: Any, floor: float) -> tuple[Array, Array]:
    """Units for such a matrix, and a few orthonormal columns outside which it is then the identity."""
    own, whole = matrix.sparse.diagonal(), matrix.diagonal()
    is_slight = own <= np.maximum(floor, 1e-4 * whole)
    units = np.sqrt(np.where(is_slight, np.maximum(whole, floor), own))
    columns = np.hstack([identity(len(own))[:, is_slight], matrix.left / units[:, None]])
    return units, np.linalg.qr(columns)[0]


def corner_of(matrix: Array) -> int:
    """The side of the positive diagonal corner that a large factor makes most of a symmetric matrix, or 0."""
    size = len(matrix)
    if size <= LARGE or matrix[-1, -2] != 0 or not ((own := matrix.diagonal()) > 0).all() or np.inf in own:
        return 0
    rows, columns = matrix.nonzero()
    head = 1 + int(np.minimum(rows, columns)[rows != columns].max(initial=0))
    return size - head if head < min(size / 4, size - LARGE) else 0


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
