"""Compiled loops that fit many nearby points at once, from the kernel's sums of monomials.

The points share an origin, and so the monomials. A leaf's part in all their sums is then a matrix product,
which is ten times as fast as a fit at a time. It loses digits, and `solve_sums` says how many.
"""

import numpy as np

from linstat.core.types import Array
from linstat.solvers.local.loops import (
    GAUSSIAN,
    MASS,
    SQUARE,
    SUMS,
    TOTAL,
    compiled,
    eliminate,
    substitute,
    unsigned,
)
from linstat.solvers.local.tree import LEAF

FURTHEST = 60
"""In squared bandwidths. Further rows have no weight here, since subnormal numbers are slow."""
FAR = 1e6
"""Coordinates are cut off here, so that their powers stay finite."""
single = np.float32  # a constant of this type leaves the precision to the arrays


@compiled
def _weigh(weights: Array, squared: Array, count: int, kernel: int) -> None:
    """Turn squared distances, in radii, into the kernel's weights and their squares."""
    one, zero = single(1), single(0)
    for i in range(count):
        square = weights[i]
        if kernel == GAUSSIAN:
            t = square * single(-1 / 128)
            value = one + t * (one + t * (single(1 / 2) + t * (single(1 / 6) + t * single(1 / 24))))
            for _ in range(6):
                value *= value
            value = value if square < single(FURTHEST) else zero
        else:
            value = max(one - square * np.sqrt(square), zero)
            value *= value * value
        weights[i], squared[i] = value, value * value


@compiled
def kernel_sums(
    blocks: Array,
    leaves: Array,
    boxes: Array,
    at: Array,
    origin: Array,
    units: Array,
    parents: Array,
    terms: int,
    kernel: int,
    negligible: float,
) -> tuple[Array, Array]:
    """Each point's sums of every monomial times MASS, of the first `terms` times TOTAL, and times SQUARE.

    The response and the predictors are measured from `origin` in `units`, as the `boxes` of the `leaves` and
    the points are already. The last row of `at` is one over each radius, and its type sets the precision.
    A leaf is left out where it can add only a `negligible` weight. The most that a point lost is given too.
    """
    width, size, monomials, dtype = len(at) - 1, at.shape[1], len(parents), at.dtype
    plain = monomials + terms
    sums, omitted = np.zeros((size, plain + monomials)), np.zeros(size)
    bounds, squared_bounds, chosen = np.empty(size, dtype), np.empty(size, dtype), np.empty(size + 1, np.intp)
    rows, features = np.empty((width, LEAF), dtype), np.empty((plain + monomials, LEAF), dtype)
    weights, squared = np.empty((LEAF, LEAF), dtype), np.empty((LEAF, LEAF), dtype)
    products, squared_products = np.empty((LEAF, plain), dtype), np.empty((LEAF, monomials), dtype)
    flat, flat_squared = weights.reshape(-1), squared.reshape(-1)
    for k in range(len(leaves)):
        leaf, stake = unsigned(leaves[k]), 0.0
        for i in range(LEAF):  # a row has more at stake if its response is far from the origin
            counts = blocks[leaf, MASS, i] > 1e-12
            mass = blocks[leaf, MASS, i] * counts
            total = (blocks[leaf, TOTAL, i] * counts - origin[0] * mass) * (1 / units[0])
            features[0, i], features[monomials, i] = mass, total
            features[plain, i] = blocks[leaf, SQUARE, i] * counts
            stake += mass + abs(total)
        for p in range(size):
            bounds[p] = 0
        for j in range(width):
            low, high = boxes[0, k, j], boxes[1, k, j]
            for p in range(size):
                bounds[p] += (max(low - at[j, p], at[j, p] - high, single(0)) * at[width, p]) ** 2
        _weigh(bounds, squared_bounds, size, kernel)
        least, near = negligible / (stake + 1e-100), 0
        for p in range(size):  # first the points whose squared weights matter too
            chosen[unsigned(near)] = p
            near += squared_bounds[p] > least
        count = near
        for p in range(size if negligible else 0):
            chosen[unsigned(count)] = p
            count += (bounds[p] > least) & (squared_bounds[p] <= least)
        for p in range(size if negligible else 0):
            lost = bounds[p] if bounds[p] <= least else squared_bounds[p]
            omitted[p] += stake * lost * (lost <= least)
        if not count:
            continue

        for j in range(width):
            centre, rate = origin[1 + j], 1 / units[1]
            for i in range(LEAF):
                rows[j, i] = min(max((blocks[leaf, SUMS + j, i] - centre) * rate, -FAR), FAR)
        for first, last in ((0, monomials), (monomials, plain), (plain, plain + monomials)):
            for a in range(1, last - first):
                to, parent, j = unsigned(first + a), unsigned(first + parents[a, 0]), unsigned(parents[a, 1])
                for i in range(LEAF):
                    features[to, i] = features[parent, i] * rows[j, i]
        for first in range(0, count, LEAF):
            some, some_near = min(LEAF, count - first), min(LEAF, near - first)
            for c in range(some):
                p = unsigned(chosen[first + c])
                own, one, other = at[width, p], at[0, p] * at[width, p], at[1, p] * at[width, p]
                for i in range(LEAF):
                    weights[c, i] = (rows[0, i] * own - one) ** 2 + (rows[1, i] * own - other) ** 2
                for j in range(2, width):
                    other = at[j, p] * own
                    for i in range(LEAF):
                        weights[c, i] += (rows[j, i] * own - other) ** 2
            _weigh(flat, flat_squared, some * LEAF, kernel)
            np.dot(weights[:some], features[:plain].T, products[:some])
            if some_near > 0:
                np.dot(squared[:some_near], features[plain:].T, squared_products[:some_near])
            for c in range(some):
                p = unsigned(chosen[first + c])
                for a in range(plain):
                    sums[p, a] += products[c, a]
                for a in range(monomials if c < some_near else 0):
                    sums[p, unsigned(plain + a)] += squared_products[c, a]
    return sums, omitted


@compiled
def solve_sums(sums: Array, at: Array, parents: Array, places: Array, rounding: float) -> Array:
    """Each point's value, leverage and variance, bounds on their rounding, and 1 if a term is dropped.

    They are NaN if a term is in doubt. `places[a, b]` is the monomial that is term a times term b.
    """
    terms, monomials = len(places), len(parents)
    results, root = np.zeros((7, len(sums))), np.zeros((terms, terms))
    target, shares, slopes = np.ones(terms), np.empty(terms), np.empty(terms)
    for p in range(len(sums)):
        for a in range(terms):
            for b in range(a + 1):
                root[a, b] = sums[p, places[a, b]]
            if a:
                target[a] = target[parents[a, 0]] * at[parents[a, 1], p]
            shares[a], slopes[a] = target[a], sums[p, monomials + a]
            square, left = root[a, a], eliminate(root, a)
            if left > 1e3 * rounding * square + 1e-7 * max(sums[p, 0], 0.01):
                root[a, a] = 1 / np.sqrt(left)
            elif target[a] == 0 and square - left <= 1e-9 * square:
                # Only the faintest rows have this term, such as those of a factor's other levels.
                root[a, a], results[6, p] = 0.0, 1.0
            else:
                root[a, a] = np.nan
        substitute(root, shares)
        substitute(root, slopes)
        # A sum's rounding is relative to its terms' sizes, which these add up without their signs.
        gain, squared_gain, response = 0.0, 0.0, np.sqrt(sums[p, 0])
        for a in range(terms):
            results[0, p] += slopes[a] * target[a]
            results[1, p] += shares[a] * target[a]
            for b in range(terms):
                results[2, p] += shares[a] * shares[b] * sums[p, monomials + terms + places[a, b]]
            gain += abs(shares[a]) * np.sqrt(sums[p, places[a, a]])
            squared_gain += abs(shares[a]) * np.sqrt(sums[p, monomials + terms + places[a, a]])
            response += abs(slopes[a]) * np.sqrt(sums[p, places[a, a]])
        results[3, p], results[4, p] = rounding * gain * response, rounding * gain * gain
        results[5, p] = rounding * squared_gain * squared_gain
    return results


@compiled
def exchange(lattice: Array, cells: Array, order: int, values: Array, spreads: bool) -> None:
    """Add the lattice's B-spline to each point's row of `values` or, if it `spreads`, do the transpose.

    The lattice has three axes and then the quantities. `cells` places the points along the last of the axes.
    """
    _, rows, columns, quantities = lattice.shape
    flat, run, unused = lattice.reshape(-1), np.empty(order * quantities), 3 - len(cells)
    weights, first = np.ones((3, order)), np.zeros(3, dtype=np.intp)
    for p in range(len(values)):
        for axis in range(unused, 3):  # de Boor's recurrence
            first[axis], weights[axis, 0] = int(cells[axis - unused, p]), 1.0
            place = cells[axis - unused, p] - first[axis]
            for degree in range(1, order):
                carried, rate = 0.0, 1 / degree
                for k in range(degree):
                    moved = weights[axis, k] * (place + degree - 1 - k) * rate
                    weights[axis, k], carried = weights[axis, k] - moved + carried, moved
                weights[axis, degree] = carried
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
