"""Local fits at very many points, interpolated between exact ones wherever that is measured to be safe.

Each box of the points' tree gets exact fits on a Chebyshev grid. The box is kept if the series' last terms
are small and it also matches exact fits at some of its own points. Otherwise it is halved, until fitting
its points exactly is no dearer.
"""

import numpy as np

from linstat.core.types import Array
from linstat.solvers.local.points import LocalFits, Smoother, Window
from linstat.solvers.local.tree import Tree

TOLERANCE = 0.002
"""The error allowed, as a share of the pointwise standard error."""
ORDERS = {1: 16, 2: 9}
"""Grid points along each side of a box, by the number of predictors. With more, a grid saves nothing."""
PROBES = 8
WIDEST = 6.0
"""In bandwidths: a wider box is not worth trying."""


def interpolate(smoother: Smoother, window: Window, tree: Tree, sigma: float) -> tuple[LocalFits, float]:
    """The fits at a tree's points, and the largest error measured, in standard errors for a sigma of 1."""
    from linstat.solvers.local.loops import chebyshev_values

    width, size = tree.points.shape
    order, points = ORDERS[width], tree.points.T
    grid, to_series, is_last = _chebyshev_grid(order, width)
    values, is_done, worst = np.zeros((5, size)), np.zeros(size, dtype=bool), 0.0
    nodes = np.array([1])
    while len(nodes := nodes[tree.stop[nodes] - tree.start[nodes] >= 2 * (len(grid) + PROBES)]):
        halves = (tree.high[nodes] - tree.low[nodes]) / 2
        is_narrow = 2 * halves.max(axis=1) <= WIDEST * window.size / smoother.unit
        tried, halves = nodes[is_narrow], halves[is_narrow]
        spans = (tree.stop[tried] - tree.start[tried] - 1)[:, None]
        probes = tree.start[tried, None] + np.arange(PROBES) * spans // (PROBES - 1)
        at = np.hstack([(tree.low[tried] + halves)[:, None] + halves[:, None] * grid, points[probes]])
        exact = np.array(smoother.fit(window, at.reshape(-1, width))).T.reshape(*at.shape[:2], 5)
        series, probed = to_series @ exact[:, : len(grid), :3], exact[:, len(grid) :, :3]
        _, leverage, variance = np.abs(exact[:, :, :3]).min(axis=1).T
        allowed = TOLERANCE * np.column_stack([sigma * np.sqrt(variance), leverage, variance])
        is_good = (np.abs(series[:, is_last]).sum(axis=1) <= allowed).all(axis=1)
        is_good &= (exact[:, :, 3:] == exact[:, :1, 3:]).all(axis=(1, 2))  # the same kind of fit throughout
        chebyshev_values(tree, tried[is_good], np.ascontiguousarray(series[is_good]), order, values)
        errors = np.abs(values[:3, probes].transpose(1, 2, 0) - probed)
        is_kept = is_good & (errors.max(axis=1) <= allowed).all(axis=1)
        worst = max(worst, (errors[is_kept, :, 0] / np.sqrt(probed[is_kept, :, 2])).max(initial=0))
        for node, kept, flags in zip(tried[is_good], is_kept[is_good], exact[is_good, 0, 3:], strict=True):
            members = slice(tree.start[node], tree.stop[node])
            is_done[members], values[3:, members] = kept, flags[:, None]
            if not kept:
                values[:, members] = 0
        nodes = np.setdiff1d(nodes, tried[is_kept], assume_unique=True)
        nodes = (2 * nodes[2 * nodes < len(tree.start), None] + [0, 1]).ravel()
    rest = np.flatnonzero(~is_done)
    values[:, rest] = smoother.fit(window, points[rest])
    return LocalFits(*values), float(worst)


def _chebyshev_grid(order: int, width: int) -> tuple[Array, Array, Array]:
    """Its points in [-1, 1], the matrix from values there to coefficients, and which of those are last."""
    from linstat.solvers.local.loops import chebyshev

    points, transform = chebyshev(order)
    indices = np.indices([order] * width).reshape(width, -1)[::-1].T  # the first coordinate varies fastest
    to_series = transform[indices[:, None], indices].prod(axis=2)
    return points[indices], to_series, indices.max(axis=1) >= order - 2
