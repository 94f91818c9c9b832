"""Small dense linear algebra on positive definite matrices."""

import numpy as np
from scipy.linalg import lapack

from linstat.core.types import Array

EPSILON = float(np.finfo(float).eps)


def inverse_root(matrix: Array) -> Array | None:
    """The upper triangle U with UU′ the inverse of `matrix`, or None if that is not positive definite."""
    if not matrix.size:
        return matrix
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
