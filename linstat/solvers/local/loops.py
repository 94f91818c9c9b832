"""Compiled loops of local regression: gather a point's neighbours from a tree, and fit them.

With one predictor, a node that the kernel is smooth across gives its PROXIES in place of its rows:
Chebyshev points whose masses reproduce the rows' sums of every polynomial up to degree PROXIES - 1. That
covers the tricube's sums exactly and the Gaussian's to rounding, at a cost of log n a fit.
"""

from typing import Any

import numpy as np

from linstat.core.types import Array
from linstat.solvers.compiling import compiler
from linstat.solvers.local.tree import Tree

PROXIES = 24
REACH = 60.0
"""A row whose Gaussian weight is under exp(-REACH) of the nearest row's has none."""
TIED = 4e-9
"""Squared distances that differ by less than this share are equal."""
SINGULAR = 1e-10
"""A term is dropped where the terms before it leave less than this share of its weighted square."""
UNSEEN = 1e-16
"""A predictor is dropped where its weighted variance is under this share of the window's size squared."""

GAUSSIAN, TRICUBE, NEAREST = 0, 1, 2
MASS, TOTAL, SQUARE, KERNEL, EFFECTIVE, TERMS = range(6)
"""The rows of the work space: the sums of weights, weighted responses and squared weights of each source, its
kernel weight, its share of the fit, and from TERMS on the polynomial's terms."""
SUMS = 3
"""The sources have the same first rows, and then their coordinates."""


def chebyshev(order: int) -> tuple[Array, Array]:
    """Chebyshev's points in [-1, 1], and the matrix from values there to the coefficients of his series."""
    angles = (np.arange(order) + 0.5) * np.pi / order
    transform = np.cos(np.outer(np.arange(order), angles)) * 2 / order
    transform[0] /= 2
    return np.cos(angles), transform


_NODES, _FROM_MOMENTS = chebyshev(PROXIES)

_FASTMATH = {"reassoc", "contract", "nsz"}
compiled: Any = compiler(_FASTMATH)
inlined: Any = compiler(_FASTMATH, inline=True)  # for steps that cost less than a call with their arrays
unsigned: Any = np.uint64  # an index that cannot be negative lets a loop be vectorised


@compiled
def add_proxies(tree: Tree, sources: Array) -> None:
    """Fill in each node's proxies, which follow the points in `sources`."""
    size, nodes = tree.points.shape[1], len(tree.start)
    work = np.empty((3, 128))
    for node in range(nodes - 1, 0, -1):
        first, count = size + 2 * node * PROXIES, 2 * PROXIES
        if 2 * node >= nodes:
            first, count = tree.start[node], tree.stop[node] - tree.start[node]
        middle = (tree.low[node, 0] + tree.high[node, 0]) / 2
        half, own = tree.high[node, 0] - middle, size + node * PROXIES
        for i in range(count):
            work[0, i] = work[1, i] = (sources[SUMS, first + i] - middle) / half
            work[2, i] = 1.0
        for degree in range(PROXIES):
            for row in range(SUMS):
                moment = 0.0
                for i in range(count):
                    moment += work[2, i] * sources[row, unsigned(first + i)]
                for j in range(PROXIES):
                    sources[row, unsigned(own + j)] += moment * _FROM_MOMENTS[degree, j]
            for i in range(count):  # Chebyshev's recurrence
                work[1, i], work[2, i] = work[2, i], 2 * work[0, i] * work[2, i] - work[1, i]
            sources[SUMS, own + degree] = middle + half * _NODES[degree]


@inlined
def _excess_distance(low: Array, high: Array, node: int, at: Array, anchor: Array) -> float:
    """How much further a box is from `at` than the anchor is, in squared distance, however far out."""
    excess = 0.0
    for j in range(len(at)):
        step = min(max(at[j], low[node, j]), high[node, j]) - anchor[j]
        excess += step * (step + 2 * (anchor[j] - at[j]))
    return excess


@compiled
def _find_nearest(tree: Tree, at: Array, skipped: int, anchor: Array, stack: Array) -> None:
    """Move the anchor, which starts at some point of the tree, to the point nearest to `at`."""
    points, start, stop, low, high = tree
    stack[0], depth = 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if _excess_distance(low, high, node, at, anchor) >= 0:
            continue
        if 2 * node < len(start):
            right = _excess_distance(low, high, 2 * node + 1, at, anchor) < _excess_distance(
                low, high, 2 * node, at, anchor
            )
            stack[depth], stack[depth + 1], depth = 2 * node + 1 - right, 2 * node + right, depth + 2
            continue
        for i in range(start[node], stop[node]):
            excess = 0.0
            for j in range(len(at)):
                step = points[j, i] - anchor[j]
                excess += step * (step + 2 * (anchor[j] - at[j]))
            if excess < 0 and i != skipped:
                for j in range(len(at)):
                    anchor[j] = points[j, i]


@compiled
def _gather(
    tree: Tree,
    sources: Array,
    at: Array,
    skipped: int,
    anchor: Array,
    shape: int,
    radius: float,
    reach: float,
    stack: Array,
    work: Array,
) -> int:
    """Copy the sources within `reach` beyond the anchor into the work space, and count them."""
    points, start, stop, low, high = tree
    stack[0], depth, count = 1, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if _excess_distance(low, high, node, at, anchor) > reach:
            continue
        first, size = start[node], stop[node] - start[node]
        holds_skipped, smooth = first <= skipped < stop[node], False
        if sources.shape[1] > points.shape[1] and not holds_skipped:
            left, right = low[node, 0] - at[0], high[node, 0] - at[0]
            if shape == GAUSSIAN:
                smooth = (right - left) * (2 * radius + abs(anchor[0] - at[0])) <= 6 * radius * radius
            elif shape == TRICUBE:
                smooth = left * right >= 0 and max(-left, right) <= radius
        if smooth:
            first, size = points.shape[1] + node * PROXIES, PROXIES
        elif 2 * node < len(start):
            stack[depth], stack[depth + 1], depth = 2 * node + 1, 2 * node, depth + 2
            continue
        for row in range(len(sources)):
            to = row if row < SUMS else TERMS + 1 + row - SUMS
            for i in range(size):
                work[to, unsigned(count + i)] = sources[row, unsigned(first + i)]
            if holds_skipped and row < SUMS:
                work[row, count + skipped - first] = 0.0
        count += size
    return count


@compiled
def _weigh(work: Array, count: int, shape: int, radius: float, closest: float, reach: float) -> None:
    """Turn the squared distances beyond the anchor's into kernel weights."""
    if shape == GAUSSIAN:
        rate = -1 / (512 * radius * radius)
        for i in range(count):
            # exp(t) as exp(t/256) to the 256th power: unlike the library's, it is vectorised.
            t = max(min(work[KERNEL, i] * rate, 0.25), -0.25)
            tail = 1 / 720 + t * (1 / 5040 + t * (1 / 40320 + t * (1 / 362880 + t * (1 / 3628800))))
            value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * tail)))))
            for _ in range(8):
                value *= value
            work[KERNEL, i] = value if work[KERNEL, i] <= reach else 0.0
    elif shape == TRICUBE:
        rate = 1 / (radius * radius)
        for i in range(count):
            square = max(work[KERNEL, i] + closest, 0.0) * rate
            value = max(1 - square * np.sqrt(square), 0.0)
            work[KERNEL, i] = value * value * value
    else:
        for i in range(count):
            work[KERNEL, i] = 1.0 if work[KERNEL, i] <= reach else 0.0


@inlined
def eliminate(root: Array, a: int) -> float:
    """Turn row a of a Gram matrix into its Cholesky factor's, and give what is left of its diagonal.

    The diagonal of the rows before holds reciprocals, and zero for a dropped term.
    """
    left = root[a, a]
    for b in range(a):
        for c in range(b):
            root[a, b] -= root[a, c] * root[b, c]
        root[a, b] *= root[b, b]
        left -= root[a, b] * root[a, b]
    return float(left)


@inlined
def substitute(root: Array, target: Array) -> None:
    """Replace `target` by G⁻¹ times it, given G's factor."""
    for a in range(len(target)):
        for c in range(a):
            target[a] -= root[a, c] * target[c]
        target[a] *= root[a, a]
    for a in range(len(target) - 1, -1, -1):
        for c in range(a + 1, len(target)):
            target[a] -= root[c, a] * target[c]
        target[a] *= root[a, a]


@compiled
def _solve(work: Array, count: int, factors: Array, root: Array, target: Array) -> int:
    """Replace `target`, the terms at the point, by G⁻¹ times it, without the terms that G leaves open."""
    rank = 0
    for a in range(len(target)):
        for i in range(count):
            work[EFFECTIVE, i] = work[MASS, i] * work[KERNEL, i] * work[TERMS + a, i]
        square = 0.0
        for b in range(a + 1):
            square = 0.0
            for i in range(count):
                square += work[EFFECTIVE, i] * work[TERMS + b, i]
            root[a, b] = square
        left, one, other = eliminate(root, a), factors[a, 0], factors[a, 1]
        if other:
            is_known = left > SINGULAR * square and root[one, one] > 0 and root[other, other] > 0
        else:
            is_known = a == 0 or (left > SINGULAR * square and left * root[0, 0] * root[0, 0] > UNSEEN)
        root[a, a] = 1 / np.sqrt(left) if is_known else 0.0
        rank += is_known
    substitute(root, target)
    return rank


@compiled
def fit_points(
    tree: Tree,
    sources: Array,
    factors: Array,
    spreads: Array,
    kernel: int,
    points: Array,
    radii: Array,
    skips: Array,
    work: Array,
) -> Array:
    """Fit each point. Gives the rows that `LocalFits` names, and leaves the last fit's weights in `work`.

    Term a of the polynomial is the product of the terms `factors[a]`, where 0 is the constant and 1 onwards
    are the predictors. `skips` holds the place of a point to leave out of each fit, or -1.
    """
    size, width = points.shape
    terms = len(factors)
    results, root, stack = np.empty((5, size)), np.zeros((terms, terms)), np.empty(128, dtype=np.intp)
    anchor, at, target, solved = np.empty(width), np.empty(width), np.empty(terms), np.empty(terms)
    for p in range(size):
        radius, skipped, closest = radii[p], skips[p], 0.0
        for j in range(width):
            at[j] = points[p, j]
            if p == 0 or skipped >= 0:  # otherwise the last anchor is a good start
                anchor[j] = tree.points[j, max(skipped - 1, 0) + (skipped == 0)]
        _find_nearest(tree, at, skipped, anchor, stack)
        for j in range(width):
            closest += (anchor[j] - at[j]) ** 2
        shape, reach = (
            kernel,
            2 * REACH * radius * radius if kernel == GAUSSIAN else radius * radius - closest,
        )
        if radius < 1e-100 or (kernel == TRICUBE and reach <= TIED * closest):
            shape, reach = NEAREST, TIED * min(closest, np.sqrt(closest))
        count = _gather(tree, sources, at, skipped, anchor, shape, radius, reach, stack, work)

        # Terms are measured from the anchor, so that rows of tiny weight keep their digits.
        target[0] = 1.0
        for i in range(count):
            work[TERMS, i], work[KERNEL, i] = 1.0, 0.0
        for j in range(width):
            origin, offset = anchor[j], anchor[j] - at[j]
            scale = 1 / min(max(radius, np.sqrt(closest), 1e-100), spreads[j])
            for i in range(count):
                step = work[TERMS + 1 + j, i] - origin
                work[KERNEL, i] += step * (step + 2 * offset)
                work[TERMS + 1 + j, i] = step * scale
            if terms > 1:
                target[1 + j] = -offset * scale
        for a in range(1 + width, terms):
            one, other = factors[a, 0], factors[a, 1]
            target[a] = target[one] * target[other]
            for i in range(count):
                work[TERMS + a, i] = work[TERMS + one, i] * work[TERMS + other, i]
        _weigh(work, count, shape, radius, closest, reach)
        for a in range(terms):
            solved[a] = target[a]
        rank = _solve(work, count, factors, root, solved)

        value = leverage = variance = 0.0
        for i in range(count):
            work[EFFECTIVE, i] = 0.0
        for a in range(terms):
            weight = solved[a]
            leverage += weight * target[a]
            for i in range(count):
                work[EFFECTIVE, i] += weight * work[TERMS + a, i] * work[KERNEL, i]
        for i in range(count):
            value += work[EFFECTIVE, i] * work[TOTAL, i]
            variance += work[EFFECTIVE, i] * work[EFFECTIVE, i] * work[SQUARE, i]
        if shape == GAUSSIAN:  # weights were relative to the anchor's
            leverage *= np.exp(min(closest / (2 * radius * radius), REACH))
        results[0, p], results[1, p], results[2, p] = value, leverage, variance
        results[3, p], results[4, p] = rank < terms, shape == NEAREST
    return results
