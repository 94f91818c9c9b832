"""Gaussian fits at very many points, from sums that are interpolated wherever that is measured to be safe.

A fit needs only the kernel's sums of monomials. The rows are spread on a lattice, where those sums take a
matrix product along each axis, and the sums are read off at the points. Space is cut into tiles, so that
long tails cost nothing: a tile with little in it is left to exact fits.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from linstat.core.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.local.points import LocalFits, Smoother, Window, polynomial_terms

TOLERANCE = 0.002
"""The error allowed, as a share of the pointwise standard error."""
TILES = {1: 64, 2: 64, 3: 16}
"""A tile's side in bandwidths, by the number of predictors. With more, a lattice saves nothing."""
MARGIN = 7.5
"""In bandwidths. A row further than this from a tile has under 1e-12 of the weight of one at the point."""
SPACINGS = (0.4, 0.25, 0.15)
"""Of the lattices that are tried in turn, in bandwidths."""
MOST_CELLS = 3_000_000
PROBES = 16


def interpolate(
    smoother: Smoother, window: Window, points: Array, sigma: float, rough: bool
) -> tuple[LocalFits, float]:
    """The fits at points, and the largest error measured, in standard errors for a sigma of 1."""
    values, worst = np.zeros((5, len(points))), 0.0
    is_done = np.zeros(len(points), dtype=bool)
    tiles = list(_tiles(points, TILES[points.shape[1]] * window.size / smoother.unit))
    of = partial(_fit_tile, smoother, window, points, sigma, rough)
    for kept, fits, error in (each for tile in map_on_threads(of, tiles) for each in tile):
        values[:3, kept], is_done[kept], worst = fits, True, max(worst, error)
    values[:, ~is_done] = smoother.fit(window, points[~is_done])
    return LocalFits(*values), worst


def _tiles(points: Array, side: float) -> Iterator[Array]:
    """The points in each tile that has more than a few. One tile is centred on the rows' median."""
    corners = np.rint(points / side)
    order = np.lexsort(corners.T)
    edges = np.flatnonzero(np.r_[True, np.diff(corners[order], axis=0).any(axis=1), True])
    for tile in np.flatnonzero(np.diff(edges) > PROBES):
        yield order[edges[tile] : edges[tile + 1]]


def _fit_tile(
    smoother: Smoother, window: Window, points: Array, sigma: float, rough: bool, members: Array
) -> list[tuple[Array, Array, float]]:
    """For each lattice that was worth making: the points that it settles, their fits, and the error."""
    bandwidth, found = window.size / smoother.unit, []
    # Under a wide window the rows' own spread is the finer scale.
    for spacing in np.multiply(SPACINGS, min(1.0, smoother.spreads.min() / bandwidth) ** 0.5):
        if len(members) <= PROBES:
            break
        at = points[members].T
        low, high = at.min(axis=1), at.max(axis=1)
        sums, rows = smoother.within(low - MARGIN * bandwidth, high + MARGIN * bandwidth)
        sides = np.maximum(high - low, (high - low + np.ptp(rows, axis=1)) / 2 if len(sums) else np.inf)
        cells = np.prod(sides / bandwidth / spacing + 8)
        pairs = len(members) * min(len(sums), smoother.cost)
        if cells > MOST_CELLS or pairs < 20 * (cells + len(sums)):
            break
        rows, at = ((each - low[:, None]) / bandwidth for each in (rows, at))
        on_lattice = partial(_lattice_fits, sums, rows, at, window.degree, spacing)
        fits = on_lattice(order=6, shift=0.5)
        if rough:  # a search needs only their mean error, and few sums are wrong where many rows share a fit
            is_good = (fits[1] < 0.5) & (fits[2] > 0)
        else:
            coarse, fits = fits, on_lattice(order=8, shift=0.0)
            is_good = _is_within(2 * TOLERANCE, coarse, fits, sigma)
        fits[0] += smoother.level
        if not len(good := np.flatnonzero(is_good)):
            continue
        probes = good[np.linspace(0, len(good) - 1, PROBES // 4 if rough else PROBES).astype(int)]
        exact = np.array(smoother.fit(window, points[members[probes]])[:3])
        if _is_within(TOLERANCE * (5 if rough else 1), fits[:, probes], exact, sigma).all():
            error = np.max(np.abs(fits[0, probes] - exact[0]) / np.sqrt(exact[2]))
            found.append((members[good], fits[:, good], float(error)))
            members = members[~is_good]
    return found


def _is_within(tolerance: float, fits: Array, better: Array, sigma: float) -> Array:
    """Whether each value, leverage and variance is near enough. Leaving a row out divides by 1 - leverage."""
    _, leverage, variance = better
    with np.errstate(invalid="ignore"):
        scales = np.array([sigma * np.sqrt(variance), np.minimum(leverage, 1 - leverage), 2 * variance])
    return np.asarray((np.abs(fits - better) <= tolerance * scales).all(axis=0))


def _lattice_fits(
    sums: Array, rows: Array, at: Array, degree: int, spacing: float, *, order: int, shift: float
) -> Array:
    """Values, leverages and variances at a bandwidth of 1, or NaN where the polynomial is ill determined."""
    from linstat.solvers.local.loops import exchange, solve_sums

    def lattice_for(points: Array) -> tuple[list[Array], Array]:
        """Its nodes along each axis, and the points in cells from its corner."""
        cells = points / spacing + shift
        corner = np.floor(cells.min(axis=1)) - order // 2
        cells -= corner[:, None]
        sizes = cells.max(axis=1).astype(int) + order // 2 + 1
        nodes = [(first - shift + np.arange(n)) * spacing for first, n in zip(corner, sizes, strict=True)]
        return nodes, np.ascontiguousarray(cells)

    (sources, from_cells), (targets, to_cells) = lattice_for(rows), lattice_for(at)
    padding = [1] * (3 - len(at))
    spread = np.zeros([*padding, *map(len, sources), 3])
    exchange(spread, from_cells, order, sums, True)
    steps = [source[:, None] - target for source, target in zip(sources, targets, strict=True)]
    moments: dict[tuple[int, ...], Array] = {}
    for kind, (rate, most) in enumerate([(0.5, 2 * degree), (0.5, degree), (1.0, 2 * degree)]):
        partly = {(kind,): np.ascontiguousarray(spread[..., kind])}
        for step in steps:  # each product sums over the first axis, and puts its result last
            kernel = np.exp(-rate * step**2) * (np.abs(step) < 2 * MARGIN)  # subnormal numbers are slow
            partly = {
                (*key, power): array.reshape(len(step), -1).T @ (kernel * step**power)
                for key, array in partly.items()
                for power in range(most - sum(key[1:]) + 1)
            }
        moments |= partly
    lattice = np.array([each.ravel() for each in moments.values()]).T
    found = np.zeros((at.shape[1], len(moments)))
    exchange(
        np.ascontiguousarray(lattice).reshape(*padding, *map(len, targets), -1), to_cells, order, found, False
    )
    powers = np.eye(1 + len(at), dtype=int)[polynomial_terms(len(at), degree), 1:].sum(axis=1)
    column = {key: place for place, key in enumerate(moments)}
    places = [[[column.get((kind, *(a + b)), 0) for a in powers] for b in powers] for kind in range(3)]
    return np.asarray(solve_sums(found, np.array(places)))
