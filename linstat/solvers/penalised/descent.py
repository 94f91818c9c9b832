"""Compiled coordinate descent for a quadratic plus an elastic-net penalty. Importing it loads Numba.

Sweeps find which coefficients are not zero. On correlated columns they then crawl, so the rest of the way
is a Newton step on those coefficients, by a Cholesky factor that is updated as they come and go.
"""

import numpy as np

from linstat.core.types import Array
from linstat.solvers.compiling import compiler

MAX_ROUNDS = 10_000
SINGULAR = 1e-13
"""A column with less than this share of its square left by another is a copy."""
DAMPING = 1e-12
"""Keeps the factor of dependent columns finite. A step then follows the dependency until one reaches zero."""

_compiled = compiler(fastmath={"reassoc", "contract"})


@_compiled
def _subtract(target: Array, times: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] -= times * source[i]


@_compiled
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@_compiled
def _rotate(upper: Array, lower: Array) -> None:
    """Turn two rows so that the lower starts with zero."""
    length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
    cos, sin = upper[0] / length, lower[0] / length
    for i in range(len(upper)):
        upper[i], lower[i] = cos * upper[i] + sin * lower[i], cos * lower[i] - sin * upper[i]


@_compiled
def _forward(factor: Array, vector: Array, count: int) -> None:
    for i in range(count):
        vector[i] /= factor[i, i]
        _subtract(vector[i + 1 : count], vector[i], factor[i, i + 1 : count])


@_compiled
def _drop(factor: Array, order: Array, count: int, place: int) -> None:
    """Take a column out of the upper triangle, and make it a triangle again."""
    for i in range(count):
        row = factor[i, max(place, i - 1) : count]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(place, count - 1):
        order[i] = order[i + 1]
        _rotate(factor[i, i : count - 1], factor[i + 1, i : count - 1])


@_compiled
def _is_copy(gram: Array, l1: Array, j: int) -> bool:
    """Whether another column is the same as j and no dearer. Of equals, the lasso takes the first."""
    for i in range(len(l1)):
        cheaper = l1[i] <= l1[j] * (1 + 1e-9 if i < j else 1 - 1e-9)
        if cheaper and i != j and gram[j, i] ** 2 > (1 - SINGULAR) * gram[i, i] * gram[j, j]:
            return True
    return False


@_compiled
def _sweep(
    gram: Array, score: Array, beta: Array, l1: Array, l2: Array, tolerance: float, every: bool
) -> int:
    """Minimise along each coordinate that is zero, or `every` one. Counts those that were not optimal."""
    unmet = 0
    for j in range(len(beta)):
        old, gradient = beta[j], score[j] - l2[j] * beta[j]
        if old == 0:
            if (
                abs(gradient) <= l1[j] + tolerance
                or gram[j, j] <= 0
                or (l2[j] == 0 and _is_copy(gram, l1, j))
            ):
                continue
        elif abs(gradient - (l1[j] if old > 0 else -l1[j])) <= tolerance:
            continue
        unmet += 1
        if old == 0 or every:
            free = score[j] + gram[j, j] * old
            size = max(abs(free) - l1[j], 0.0) / (gram[j, j] + l2[j] + 1e-300)
            beta[j] = size if free > 0 else 0.0 - size
            _subtract(score, beta[j] - old, gram[j])
    return unmet


@_compiled
def _newton(
    gram: Array, score: Array, beta: Array, l1: Array, l2: Array, factor: Array, order: Array, count: int
) -> int:
    """Minimise over the coefficients that are not zero, dropping each that reaches zero on the way."""
    size = len(beta)
    before, gradient, step = np.empty(size), np.empty(size), np.zeros(size)
    for i in range(count):
        step[order[i]] = 1  # marks those that the factor holds
    for j in range(size):
        before[j] = beta[j]
        if beta[j] != 0 and step[j] == 0:
            for i in range(count):
                gradient[i] = gram[j, order[i]]
            _forward(factor, gradient, count)
            for i in range(count):
                factor[i, count] = gradient[i]
            whole = gram[j, j] + l2[j]
            left = whole * (1 + DAMPING) - _dot(gradient[:count], gradient)
            factor[count, count] = np.sqrt(max(left, DAMPING * whole + 1e-300))
            order[count] = j
            count += 1
    for j in range(size):
        gradient[j] = score[j] - l2[j] * beta[j] - (l1[j] if beta[j] > 0 else -l1[j])
    while count:
        for i in range(count):
            step[i] = gradient[order[i]]
        _forward(factor, step, count)
        share, first = 1.0, -1
        for i in range(count - 1, -1, -1):
            step[i] = (step[i] - _dot(factor[i, i + 1 : count], step[i + 1 : count])) / factor[i, i]
            j = order[i]
            if l1[j] > 0 and beta[j] * step[i] <= 0 and abs(beta[j]) <= share * abs(step[i]):
                share, first = abs(beta[j]) / (abs(step[i]) + 1e-300), i
        for i in range(count):
            beta[order[i]] += share * step[i]
            gradient[order[i]] *= 1 - share
        if first < 0:
            break
        beta[order[first]] = 0
        _drop(factor, order, count, first)
        count -= 1
    for j in range(size):
        if beta[j] != before[j]:
            _subtract(score, beta[j] - before[j], gram[j])
    return count


@_compiled
def coordinate_descent(
    gram: Array,
    score: Array,
    beta: Array,
    l1: Array,
    l2: Array,
    tolerance: float,
    factor: Array,
    order: Array,
    count: int,
    path: Array,
) -> tuple[int, int]:
    """Minimise for each row of `l1` and `l2` in turn, into that row of `path`; `beta` and `score` follow.

    `factor` is the Cholesky factor for the first `count` coefficients in `order`. Gives their new count,
    or -1 if the optimality conditions could not be met; and the rows done, which stop if `factor` is full.
    """
    for row in range(len(path)):
        if row and _dot(l2[row], l2[row]) > 0:
            count = 0
        spent = 0.0
        for _ in range(MAX_ROUNDS):
            support = 0.0
            for j in range(len(beta)):
                support += beta[j] != 0
            # Sweep until the sweeps have cost what a new factor would.
            sweeping = count == 0 and spent < support**3 / 6
            if not sweeping:
                needed = support
                for i in range(count):
                    needed += beta[order[i]] == 0
                if needed > len(factor):
                    return count, row
                count = _newton(gram, score, beta, l1[row], l2[row], factor, order, count)
            unmet = _sweep(gram, score, beta, l1[row], l2[row], tolerance, sweeping)
            spent += (unmet + 8) * len(beta)
            if not unmet:
                break
        else:
            return -1, row
        for j in range(len(beta)):
            path[row, j] = beta[j]
    return count, len(path)


@_compiled
def quantised_products(columns: Array, vectors: Array, products: Array) -> None:
    """products = vectors @ columns′, for 16-bit columns and single-precision vectors that come in fours."""
    for first in range(0, len(vectors), 4):
        a, b, c, d = vectors[first], vectors[first + 1], vectors[first + 2], vectors[first + 3]
        for j in range(len(columns)):
            with_a = with_b = with_c = with_d = np.float32(0)
            for i in range(len(a)):
                value = np.float32(columns[j, i])
                with_a += value * a[i]
                with_b += value * b[i]
                with_c += value * c[i]
                with_d += value * d[i]
            products[first, j], products[first + 1, j] = with_a, with_b
            products[first + 2, j], products[first + 3, j] = with_c, with_d
