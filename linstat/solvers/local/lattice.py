"""Gaussian fits at very many points, from sums that are taken on a lattice and read off between its nodes.

A Gaussian is a product over the axes, so a lattice's sums are a matrix product along each. Space is cut into
tiles, so that long tails cost nothing: a tile with little in it gets no lattice.
"""

from functools import partial

import numpy as np

from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.local.bulk import DOUBT, Bulk, monomials
from linstat.solvers.local.tree import LEAF

TILES = {2: 128, 3: 24}
"""A tile's side in bandwidths, by the number of predictors. With more, a lattice saves nothing."""
MARGIN = 7.5
"""In bandwidths. A row further than this from a point has under 1e-12 of the weight of one at the point."""
SPACINGS = (0.45, 0.3, 0.2)
"""Of the lattices that are tried in turn, in bandwidths."""
NODE_COST, ROW_COST, MOST_NODES = 700, 1000, 1e6
"""Of a lattice's node and of a row on it, in pairs of a row and a point. The last bounds memory."""
FEW = 100


def fit_on_lattices(bulk: Bulk, fits: Array) -> None:
    """Fill in the fits on which two lattices agree."""
    window, radius, width = bulk.window, bulk.radii[0], bulk.points.shape[1]
    is_product, spread = window.kernel == "gaussian" and not window.span, bulk.smoother.spreads.min()
    if not (is_product and width in TILES and 1e-9 < radius < 10 * spread):
        return
    scale = bulk.slack**0.15 * min(spread / radius, 1) ** 0.5  # under a wide window, the rows set the scale
    side = TILES[width] * (2 / 3 if window.degree == 2 else 1)  # a quadratic has three times the sums
    corners = np.rint(bulk.points / (radius * side))  # one tile is centred on the median
    order = np.lexsort(corners.T)
    edges = np.flatnonzero(np.r_[True, np.diff(corners[order], axis=0).any(axis=1), True])
    for tile in np.flatnonzero(np.diff(edges) > FEW):
        members = order[edges[tile] : edges[tile + 1]]
        for spacing in np.multiply(SPACINGS, scale):
            if len(members) > FEW:
                members = _fit_tile(bulk, fits, members, spacing)


def _fit_tile(bulk: Bulk, fits: Array, members: Array, spacing: float) -> Array:
    """Try lattices, unless weighing the rows would cost less. Gives the points that finer ones may settle."""
    at, radius = bulk.points[members].T / bulk.radii[0], bulk.radii[0]
    low, high = at.min(axis=1), at.max(axis=1)
    sums, rows = bulk.smoother.within((low - MARGIN) * radius, (high + MARGIN) * radius)
    rows, step = rows / radius, 1 + len(sums) // 500
    nodes = np.prod((high - low + np.ptp(np.column_stack([rows, low, high]), axis=1)) / (2 * spacing) + 6)
    squares = ((rows[:, ::step, None] - at[:, None, :: len(members) // 50]) ** 2).sum(axis=0)
    pairs = np.count_nonzero(squares < 40) * step * len(members) / squares.shape[1]
    if nodes > MOST_NODES or pairs < NODE_COST * nodes + ROW_COST * len(sums):
        return members[:0]
    of = partial(_lattice_fits, sums, rows / spacing, at / spacing, bulk.window.degree, spacing)
    fine, coarse = map_on_threads(of, (6, 5))
    is_good = (doubt := bulk.doubt(fine - coarse, fine)) <= 1
    if bulk.slack == 1:  # where both are wrong they may yet agree at a point, but not throughout its leaf
        is_good = ~np.isin(members // LEAF, members[~is_good] // LEAF)
    fine[0] += bulk.smoother.level
    fits[:3, members[is_good]], fits[DOUBT, members[is_good]] = fine[:, is_good], doubt[is_good]
    return members[~is_good & ~np.isnan(doubt)]


def _lattice_fits(sums: Array, rows: Array, at: Array, degree: int, spacing: float, order: int) -> Array:
    """Values, leverages and variances, through B-splines of this order. Places are in the lattice's cells."""
    from linstat.solvers.local.bulk_loops import exchange, solve_sums

    def lattice_for(points: Array, quantities: int) -> tuple[Array, list[Array], Array]:
        """Its zeros, its nodes along each axis, and the points from its corner."""
        corner = np.floor(points.min(axis=1))
        cells = np.ascontiguousarray(points - corner[:, None])
        sizes = cells.max(axis=1).astype(int) + order
        nodes = [int(first) + np.arange(size) for first, size in zip(corner, sizes, strict=True)]
        return np.zeros([*[1] * (3 - len(sizes)), *sizes, quantities]), nodes, cells

    width, (parents, places) = len(at), monomials(len(at), degree)
    powers = np.zeros((len(parents), width), dtype=int)
    for a, (parent, j) in enumerate(parents[1:], 1):
        powers[a] = powers[parent] + (np.arange(width) == j)
    source, from_nodes, cells = lattice_for(rows, 3)
    exchange(source, cells, order, sums, True)
    target, to_nodes, cells = lattice_for(at, 2 * len(parents) + len(places))
    steps = [one[:, None] - other for one, other in zip(from_nodes, to_nodes, strict=True)]

    # The B-splines blur the kernel on the way in and out, so it is sharpened by as much beforehand.
    size = 2 * max(np.abs(step).max() for step in steps) + 128
    line, blur = spacing * size * np.fft.fftfreq(size), np.sinc(np.fft.rfftfreq(size)) ** (2 * order)
    columns, filled = target.reshape(-1, target.shape[-1]), 0
    for kind, (rate, wanted) in enumerate(((0.5, powers), (0.5, powers[: len(places)]), (1.0, powers))):
        kernels = np.exp(-rate * line**2) * line ** np.arange(2 * degree + 1)[:, None]
        kernels = np.fft.irfft(np.fft.rfft(kernels) / blur)
        partly: dict[tuple[int, ...], Array] = {(): np.ascontiguousarray(source[..., kind])}
        for j, step in enumerate(steps):  # each product sums over the first axis, and puts its result last
            partly = {
                key: partly[key[:-1]].reshape(len(step), -1).T @ kernels[key[-1]][step]
                for key in set(map(tuple, wanted[:, : j + 1]))
            }
        columns[:, filled : filled + len(wanted)] = np.array([partly.pop(tuple(a)).ravel() for a in wanted]).T
        filled += len(wanted)
    exchange(target, cells, order, found := np.zeros((at.shape[1], filled)), False)
    return np.asarray(solve_sums(found, np.zeros(at.shape), parents, places, 1e-9)[:3])
