"""Local fits at very many points, from sums that are interpolated wherever that is measured to be safe.

A fit needs only the kernel's sums of monomials. The rows are spread on a lattice, those sums are taken there
(see `lattice`), and they are read off at the points. Space is cut into tiles, so that long tails cost
nothing: a tile with little in it is left to exact fits.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.local.lattice import MARGIN, lattice_fits
from linstat.solvers.local.points import LocalFits, Smoother, Window

TOLERANCE = 0.002
"""The error allowed, as a share of the pointwise standard error."""
TILES = {2: 64, 3: 16}
"""A tile's side in bandwidths, by the number of predictors. With more, a lattice saves nothing."""
SPACINGS = (0.4, 0.25, 0.15)
"""Of the lattices that are tried in turn, in bandwidths."""
SPAN_TILE, SPAN_SPACINGS = 8, (1 / 16, 1 / 32)
"""The same for a span, in radii. A tricube is less smooth."""
RADII = 1.5
"""The most by which a tile's radii differ."""
CELL_COST, SPAN_CELL_COST, MOST_COST = 20, 600, 6e7
"""Of a cell, and of a whole lattice, in exact fits' pairs of a row and a point. The last bounds memory."""
PROBES = 16


def interpolate(
    smoother: Smoother, window: Window, points: Array, sigma: float, rough: bool
) -> tuple[LocalFits, float]:
    """The fits at points, and the largest error measured, in standard errors for a sigma of 1."""
    values, worst, radii = np.zeros((5, len(points))), 0.0, smoother.radii(window, points)
    is_done = np.zeros(len(points), dtype=bool)
    tiles = list(_tiles(points, radii, SPAN_TILE if window.span else TILES[points.shape[1]]))
    of = partial(_fit_tile, smoother, window, points, radii, sigma, rough)
    for kept, fits, error in (each for tile in map_on_threads(of, tiles) for each in tile):
        values[:3, kept], is_done[kept], worst = fits, True, max(worst, error)
    values[:, ~is_done] = smoother.fit(window, points[~is_done], radii=radii[~is_done])
    return LocalFits(*values), worst


def interpolate_line(smoother: Smoother, window: Window, line: Array, sigma: float) -> LocalFits:
    """For a search on one predictor: straight pieces between exact fits, halved until their middles agree."""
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
        is_bent = ~_is_within(TOLERANCE, straight, fits[:3, middle], sigma)
        pieces = np.hstack([np.array(half)[:, is_bent] for half in ((left, middle), (middle, right))])
    known = np.flatnonzero(is_known)
    return LocalFits(*(np.interp(line, line[known], each[known]) for each in fits))


def _tiles(points: Array, radii: Array, side: float) -> Iterator[Array]:
    """The points in each tile that has more than a few, with like radii. One is centred on the median."""
    if not len(usable := np.flatnonzero(radii > 1e-50)):
        return
    least = radii[usable].min()
    scales = least * RADII ** np.floor(np.log(radii[usable] / least) / np.log(RADII))
    corners = np.column_stack([np.rint(points[usable] / (side * scales[:, None])), scales])
    order = np.lexsort(corners.T)
    edges = np.flatnonzero(np.r_[True, np.diff(corners[order], axis=0).any(axis=1), True])
    for tile in np.flatnonzero(np.diff(edges) > PROBES):
        yield usable[order[edges[tile] : edges[tile + 1]]]


def _fit_tile(
    smoother: Smoother, window: Window, points: Array, radii: Array, sigma: float, rough: bool, members: Array
) -> list[tuple[Array, Array, float]]:
    """For each lattice that was worth making: the points that it settles, their fits, and the error."""
    unit, found = radii[members].min(), []
    tolerance = 10 * TOLERANCE if rough else TOLERANCE  # a search needs only a mean error
    margin = radii[members].max() if window.span else MARGIN * unit
    neighbours = window.neighbours(len(smoother.y)) if window.span else len(smoother.y)
    for spacing in _spacings(smoother, window, unit):
        if len(members) <= PROBES:
            break
        at = points[members].T
        low, high = at.min(axis=1), at.max(axis=1)
        sums, rows = smoother.within(low - margin, high + margin)
        sides = high - low
        sides = sides + 2 * margin if window.span else (sides + np.ptp(np.c_[rows, low, high], axis=1)) / 2
        cost = (SPAN_CELL_COST if window.span else CELL_COST) * np.prod(sides / unit / spacing + 8)
        if cost > MOST_COST or len(members) * min(len(sums), neighbours) < cost + CELL_COST * len(sums):
            break
        rows, at = ((each - low[:, None]) / unit for each in (rows, at))
        own = radii[members] / unit if window.span else None
        on_lattice = partial(lattice_fits, sums, rows, at, own, window.degree, spacing)
        coarse, fits = on_lattice(order=6, shift=0.5), on_lattice(order=8, shift=0.0)
        is_good = _is_within(tolerance * (1 if window.span else 2), coarse, fits, sigma)
        fits[0] += smoother.level
        if not len(good := np.flatnonzero(is_good)):
            continue
        probes = good[np.linspace(0, len(good) - 1, PROBES // 4 if rough else PROBES).astype(int)]
        exact = np.array(smoother.fit(window, points[members[probes]], radii=radii[members[probes]])[:3])
        if _is_within(tolerance, fits[:, probes], exact, sigma).all():
            error = np.max(np.abs(fits[0, probes] - exact[0]) / np.sqrt(exact[2]))
            found.append((members[good], fits[:, good], float(error)))
            members = members[~is_good]
    return found


def _spacings(smoother: Smoother, window: Window, radius: float) -> Array:
    """Those to try, in radii. Under a wide window the rows' own spread is the finer scale."""
    bandwidth, spacings = (radius / 3, SPAN_SPACINGS) if window.span else (radius, SPACINGS)
    return np.multiply(spacings, min(1.0, smoother.spreads.min() / bandwidth) ** 0.5)


def _is_within(tolerance: float, fits: Array, better: Array, sigma: float) -> Array:
    """Whether each value, leverage and variance is near enough. Leaving a row out divides by 1 - leverage."""
    _, leverage, variance = better
    with np.errstate(invalid="ignore"):
        scales = np.array([sigma * np.sqrt(variance), np.minimum(leverage, 1 - leverage), 2 * variance])
    return np.asarray((np.abs(fits - better) <= tolerance * scales).all(axis=0))
