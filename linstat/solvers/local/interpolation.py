"""Local fits at very many points: a few are fitted, and the rest interpolated where that proves safe.

A lattice takes what points it can. The rest are taken by the nodes of their tree. Where a node is small
beside the window and has many points, a polynomial goes through the fits at some of them. Otherwise, or if
that fails its test, the node's halves are tried, until so few points are left that all are fitted.
"""

from functools import cache, partial

import numpy as np

from linstat.core.system.threads import map_on_threads, single_threaded_blas
from linstat.core.types import Array
from linstat.solvers.local.bulk import DOUBT, Bulk
from linstat.solvers.local.lattice import fit_on_lattices
from linstat.solvers.local.points import LocalFits, Smoother, Window
from linstat.solvers.local.tree import LEAF, Tree

GROUP = 8 * LEAF
"""The most points that are fitted at once."""
DEGREES = {"gaussian": 3, "tricube": 25}
"""What a polynomial's degree must rise by, from 3, for each radius in a node's side."""
MOST_TERMS, MOST_DEGREE, MOST_ENTRIES = 400, 18, 4 * 10**6
"""Of a node's polynomial. The last is for its terms times the node's points, and bounds memory."""
PROBES = 32


def interpolate(bulk: Bulk, tree: Tree) -> Array:
    """The fits at a tree's points, and their `DOUBT`."""
    fits, nodes = np.zeros((DOUBT + 1, len(bulk.points))), np.array([1])
    fits[DOUBT] = np.nan
    with single_threaded_blas():
        fit_on_lattices(bulk, fits)
        while len(nodes):
            failed = nodes[~np.array(map_on_threads(partial(_settles, bulk, tree, fits), list(nodes)))]
            nodes = np.concatenate([2 * failed, 2 * failed + 1])
    return fits


def measured_error(bulk: Bulk, fits: Array) -> float:
    """The largest at the most doubtful point of each region, in standard errors for a sigma of 1."""
    regions = np.array_split(np.arange(len(bulk.points)), min(PROBES, len(bulk.points)))
    probes = np.array([region[fits[DOUBT, region].argmax()] for region in regions])
    value, _, variance, *_ = bulk.exact(probes)
    return float(np.max(np.abs(fits[0, probes] - value) / np.sqrt(variance) * (fits[DOUBT, probes] > 0)))


def interpolate_line(smoother: Smoother, window: Window, line: Array, sigma: float) -> LocalFits:
    """For a search on one predictor: straight pieces between exact fits, halved until their middles agree."""
    bulk = Bulk(smoother, window, line[:, None], smoother.radii(window, line[:, None]), sigma)
    cells = np.floor(line * (8 * smoother.unit / window.size))
    edges = np.flatnonzero(cells[1:] != cells[:-1])
    knots = np.unique(np.r_[0, edges, edges + 1, len(line) - 1])
    fits, is_known = np.empty((5, len(line))), np.zeros(len(line), dtype=bool)
    fits[:, knots], is_known[knots] = smoother.fit(window, line[knots, None]), True
    pieces = np.array([knots[:-1], knots[1:]])
    while (pieces := pieces[:, pieces[1] - pieces[0] > 1]).size:
        left, right = pieces
        middle = np.searchsorted(line, (line[left] + line[right]) / 2).clip(left + 1, right - 1)
        fits[:, middle], is_known[middle] = smoother.fit(window, line[middle, None]), True
        share = (line[middle] - line[left]) / (line[right] - line[left])
        straight = fits[:3, left] * (1 - share) + fits[:3, right] * share
        is_bent = ~(bulk.doubt(straight - fits[:3, middle], fits[:, middle]) <= 1)
        pieces = np.hstack([np.array(half)[:, is_bent] for half in ((left, middle), (middle, right))])
    known = np.flatnonzero(is_known)
    return LocalFits(*(np.interp(line, line[known], each[known]) for each in fits))


def _settles(bulk: Bulk, tree: Tree, fits: Array, node: int) -> bool:
    """Fill in the fits that a node's points still lack, unless that is better left to its halves."""
    members = tree.start[node] + np.flatnonzero(np.isnan(fits[DOUBT, tree.start[node] : tree.stop[node]]))
    if (found := _from_polynomial(bulk, members)) is not None:
        fits[:, members] = found
    elif len(members) > GROUP:
        return False
    elif len(members):
        fits[:, members] = bulk.fit(members)
    return True


def _from_polynomial(bulk: Bulk, members: Array) -> Array | None:
    """The points' fits, or None if a polynomial would save little, or its last terms change too much.

    This is Newton's form of interpolation. Gaussian elimination makes each term vanish at the points that
    the earlier ones chose, and it chooses the point where it is largest. So the last terms test the
    polynomial where it is least certain. A span's radius is rough, so it is a variable of its own.
    """
    from scipy.linalg import lu, solve_triangular

    size, radii = len(members), bulk.radii[members]
    if not 3 * LEAF <= size <= MOST_ENTRIES / LEAF or radii.min() < 1e-50:
        return None
    at = np.vstack([bulk.points[members].T, radii]).copy()
    sides = np.ptp(at, axis=1)
    parents, counts = _terms(width := np.count_nonzero(sides[:-1]), has_radius=bool(sides[-1]))
    side = np.linalg.norm(sides[:-1]) / np.sqrt(width) / radii.min() / bulk.slack**0.3
    cheap = np.searchsorted(counts, np.clip(size / 16, LEAF, MOST_ENTRIES / size), side="right") - 1
    degree = int(np.clip(3 + DEGREES[bulk.window.kernel] * side, cheap, len(counts)))
    if degree == len(counts) or (count := counts[degree]) > min(size / 3, MOST_ENTRIES / size):
        return None

    at, terms = (
        2 * (at - at.min(axis=1)[:, None])[sides > 0] / sides[sides > 0, None] - 1,
        np.ones((count, size)),
    )
    for a, (parent, variable) in enumerate(parents[1:count], 1):
        np.multiply(terms[parent], at[variable], out=terms[a])
    order, basis, _ = lu(terms.T, overwrite_a=True, check_finite=False, p_indices=True)
    found, chosen = np.empty((count, DOUBT + 1)), np.flatnonzero(order < count)
    found[order[chosen]] = bulk.fit(members[chosen]).T
    _, leverage, _, reduced, empty, _ = found.T
    if empty.any() or np.ptp(reduced) or leverage.max() > 0.2:  # fits from so few rows may jump
        return None

    steps = solve_triangular(basis[:count], found, lower=True, unit_diagonal=True, check_finite=False)
    last = counts[counts <= min(0.8 * count, count - 8)].max(initial=0)
    fits = (basis @ steps).T
    fits[3], fits[4], fits[DOUBT] = reduced[0], 0.0, bulk.doubt((basis[:, last:] @ steps[last:]).T, fits)
    return fits[:, order] if fits[DOUBT].max() <= 1 else None


@cache
def _terms(width: int, has_radius: bool) -> tuple[list[tuple[int, int]], Array]:
    """Each as an earlier one times a variable, and how many there are up to each degree.

    The radius is the last variable, and counts as a square. Only its roughness is new, so it is in few terms.
    """
    found: dict[tuple[int, ...], tuple[int, int, int]] = {(): (0, 0, 0)}
    counts = [1]
    while len(counts) <= MOST_DEGREE and len(found) <= MOST_TERMS:
        for place, (factors, (_, _, degree)) in enumerate(list(found.items())):
            for j in range(factors[-1] if factors else 0, width + has_radius):
                if degree + (1 if j < width else 2) == len(counts) and (j < width or len(factors) < 3):
                    found[*factors, j] = place, j, len(counts)
        counts.append(len(found))
    return [each[:2] for each in found.values()], np.array([count for count in counts if count <= MOST_TERMS])
