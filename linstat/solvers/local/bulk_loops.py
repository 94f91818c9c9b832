"""Compiled loops for fits at very many points: to and from a lattice, and a span's radii."""

import numpy as np

from linstat.core.types import Array
from linstat.solvers.local.loops import MASS, SQUARE, TOTAL, compiled, eliminate, substitute, unsigned


@compiled
def exchange(lattice: Array, cells: Array, order: int, values: Array, spreads: bool) -> None:
    """Add the lattice's interpolant to each point's row of `values` or, if it `spreads`, do the transpose.

    The lattice has three axes and then the quantities. `cells` places the points along the last of the axes.
    """
    _, rows, columns, quantities = lattice.shape
    flat, run, unused = lattice.reshape(-1), np.empty(order * quantities), 3 - len(cells)
    weights, first, divisors = np.ones((3, order)), np.zeros(3, dtype=np.intp), np.ones(order)
    for k in range(order):
        for other in range(order):
            divisors[k] /= k - other if other != k else 1
    for p in range(len(values)):
        for axis in range(unused, 3):  # Lagrange's weights, as the products of the factors on either side
            first[axis] = int(cells[axis - unused, p]) - order // 2 + 1
            place, before, after = cells[axis - unused, p] - first[axis], 1.0, 1.0
            for k in range(order):
                weights[axis, k], before = before * divisors[k], before * (place - k)
            for k in range(order - 1, -1, -1):
                weights[axis, k], after = weights[axis, k] * after, after * (place - k)
        for k in range(order):
            for q in range(quantities):
                run[unsigned(k * quantities + q)] = weights[2, k] * values[p, q] if spreads else 0.0
        for i in range(order if unused < 1 else 1):
            for j in range(order if unused < 2 else 1):
                start = (((first[0] + i) * rows + first[1] + j) * columns + first[2]) * quantities
                weight = weights[0, i] * weights[1, j]
                if spreads:
                    for k in range(len(run)):
                        flat[unsigned(start + k)] += weight * run[k]
                else:
                    for k in range(len(run)):
                        run[k] += weight * flat[unsigned(start + k)]
        for k in range(0 if spreads else order):
            for q in range(quantities):
                values[p, q] += weights[2, k] * run[unsigned(k * quantities + q)]


@compiled
def solve_sums(sums: Array, places: Array) -> Array:
    """Each point's value, leverage and variance from its row of sums, or NaN if they are too few digits.

    `places[kind, a, b]` is the column with the sum of terms a and b times the MASS, TOTAL or SQUARE.
    """
    terms = places.shape[1]
    results, root, solved = np.zeros((3, len(sums))), np.zeros((terms, terms)), np.empty(terms)
    for p in range(len(sums)):
        for a in range(terms):
            for b in range(a + 1):
                root[a, b] = sums[p, places[MASS, a, b]]
            solved[a] = a == 0
            least = 1e-6 * max(root[a, a], sums[p, 0], 1e-3)
            left = eliminate(root, a)
            root[a, a] = 1 / np.sqrt(left) if left > least else np.nan
        substitute(root, solved)
        results[1, p] = solved[0]
        for a in range(terms):
            results[0, p] += solved[a] * sums[p, places[TOTAL, a, 0]]
            for b in range(terms):
                results[2, p] += solved[a] * solved[b] * sums[p, places[SQUARE, a, b]]
    return results


@compiled
def ranked_distances(rows: Array, points: Array, count: int) -> Array:
    """Each point's distance to its `count`-th nearest row. `rows` has a row a coordinate."""
    size = rows.shape[1]
    radii, squares, few = np.empty(len(points)), np.empty(size), np.empty(size + 1)
    for p in range(len(points)):
        squares[:] = 0.0
        for j in range(len(rows)):
            at = points[p, j]
            for i in range(size):
                squares[i] += (rows[j, i] - at) ** 2
        # Counting is vectorised, as selecting is not, so counts close in on the answer from either side.
        low, high, below, up_to = -1.0, np.inf, 0, size
        least, most = squares[:: 1 + size // 32].min(), squares[:: 1 + size // 32].max()
        for _ in range(12):
            if up_to - below <= 100:
                break
            aim = count + (20 if up_to - count > count - below else -20)
            guess, within = least + (most - least) * (aim - below) / (up_to - below), 0
            for i in range(size):
                within += squares[i] <= guess
            if within < count:
                low, least, below = guess, guess, within
            else:
                high, most, up_to = guess, guess, within
        kept = 0
        for i in range(size):
            few[unsigned(kept)] = squares[i]
            kept += (squares[i] > low) & (squares[i] <= high)
        radii[p] = np.sqrt(np.partition(few[:kept], count - below - 1)[count - below - 1])
    return radii
