"""Arithmetic that keeps its rounding errors: a value is a pair of floats, high + low.

`longdouble` is no substitute, because it is plain double on Windows and Apple silicon.
"""

import numpy as np

from linstat.core.types import Array

Pair = tuple[Array, Array]


def two_sum(a: Array, b: Array) -> Pair:
    """a + b as it rounds, and what the rounding lost (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def add_pairs(a: Pair, b: Pair) -> Pair:
    """The sum of two pairs."""
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + a[1] + b[1])


def two_product(a: Array, b: Array) -> Pair:
    """a · b as it rounds, and what the rounding lost (Dekker)."""
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    product = a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def matmul(a: Array, b: Array) -> Pair:
    """a @ b for two matrices, to about 26 digits of each row's and column's largest entries.

    Each is cut into slices so short that BLAS multiplies and adds the leading ones without rounding
    (Ozaki's scheme). Bring the shared dimension to a common scale first, by powers of two.

    >>> high, low = matmul(np.array([[1e16, 1.0, -1e16]]), np.ones((3, 1)))
    >>> float(high[0, 0])
    1.0
    """
    bits = (51 - a.shape[1].bit_length()) // 2
    a1, a2, a3 = _slices(a, bits, axis=1)
    b1, b2, b3 = _slices(b, bits, axis=0)
    high, low = two_sum(a1 @ b1, a1 @ b2 + a2 @ b1)
    return two_sum(high, low + (a1 @ b3 + a2 @ (b2 + b3) + a3 @ b))


def dot(matrix: Array, vector: Pair) -> Pair:
    """matrix @ vector, to about 26 digits of each row's largest product."""
    scale = power_of_two(vector[0]) * (vector[0] != 0)
    high, low = matmul(matrix * scale, np.frexp(vector[0])[0][:, None])
    return high[:, 0], low[:, 0] + matrix @ vector[1]


def power_of_two(sizes: Array) -> Array:
    """The power of two just above each size: a scale that rounds nothing."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _halves(a: Array) -> Pair:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _slices(a: Array, bits: int, axis: int) -> tuple[Array, Array, Array]:
    # Adding and removing a large number rounds every entry to that number's last place.
    anchor = power_of_two(np.abs(a).max(axis=axis, keepdims=True, initial=0)) * (1.5 * 2.0 ** (52 - bits))
    first = (a + anchor) - anchor
    rest = a - first
    anchor *= 2.0**-bits
    second = (rest + anchor) - anchor
    return first, second, rest - second
