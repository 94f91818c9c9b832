"""Local fits from the kernel's sums of monomials, taken between the nodes of a lattice and interpolated."""

from itertools import product
from typing import TypeAlias

import numpy as np

from linstat.core.types import Array
from linstat.solvers.local.points import polynomial_terms

MARGIN = 7.5
"""In bandwidths. A row further than this from a point has under 1e-12 of the weight of one at the point."""

Moments: TypeAlias = dict[tuple[int, ...], Array]
"""By the kind of sum (of weights, weighted responses or squared weights), and then each predictor's power."""


def lattice_fits(
    sums: Array,
    rows: Array,
    at: Array,
    radii: Array | None,
    degree: int,
    spacing: float,
    *,
    order: int,
    shift: float,
) -> Array:
    """Values, leverages and variances, or NaN where the polynomial is ill determined.

    The kernel is a tricube of these `radii`, or without them a Gaussian of bandwidth 1.
    """
    from linstat.solvers.local.bulk_loops import exchange, solve_sums

    def lattice_for(points: Array) -> tuple[list[Array], Array]:
        """Its nodes along each axis, and the points in cells from its corner."""
        cells = points / spacing + shift
        corner = np.floor(cells.min(axis=1)) - (order // 2 - 1)
        cells -= corner[:, None]
        sizes = cells.max(axis=1).astype(int) + order // 2 + 1
        nodes = [(first - shift + np.arange(n)) * spacing for first, n in zip(corner, sizes, strict=True)]
        return nodes, np.ascontiguousarray(cells)

    def blank(axes: list[Array], quantities: int) -> Array:
        return np.empty([*[1] * (3 - len(axes)), *map(len, axes), quantities])

    sources, from_cells = lattice_for(rows)
    targets, to_cells = lattice_for(at if radii is None else np.vstack([np.log(radii), at]))
    (spread := blank(sources, 3)).fill(0)
    exchange(spread, from_cells, order, sums, True)
    degrees = (2 * degree, degree, 2 * degree)
    moments = (_gaussian if radii is None else _tricube)(spread, sources, targets, degrees)
    lattice, found = blank(targets, len(moments)), np.zeros((at.shape[1], len(moments)))
    lattice.reshape(-1, len(moments))[:] = np.array([each.ravel() for each in moments.values()]).T
    exchange(lattice, to_cells, order, found, False)
    powers = np.eye(1 + len(at), dtype=int)[polynomial_terms(len(at), degree), 1:].sum(axis=1)
    column = {key: place for place, key in enumerate(moments)}
    places = [[[column.get((kind, *(a + b)), 0) for a in powers] for b in powers] for kind in range(3)]
    return np.asarray(solve_sums(found, np.array(places)))


def _gaussian(spread: Array, sources: list[Array], targets: list[Array], degrees: tuple[int, ...]) -> Moments:
    """It is a product over the axes, and so its sums are a matrix product along each."""
    steps = [source[:, None] - target for source, target in zip(sources, targets, strict=True)]
    moments: Moments = {}
    for kind, (rate, most) in enumerate(zip((0.5, 0.5, 1.0), degrees, strict=True)):
        partly: Moments = {(kind,): np.ascontiguousarray(spread[..., kind])}
        for step in steps:  # each product sums over the first axis, and puts its result last
            kernel = np.exp(-rate * step**2) * (np.abs(step) < 2 * MARGIN)  # subnormal numbers are slow
            partly = {
                (*key, power): array.reshape(len(step), -1).T @ (kernel * step**power)
                for key, array in partly.items()
                for power in range(most - sum(key[1:]) + 1)
            }
        moments |= partly
    return moments


def _tricube(spread: Array, sources: list[Array], targets: list[Array], degrees: tuple[int, ...]) -> Moments:
    """On two predictors, by Fourier transforms. The first of the targets' axes is the radius's logarithm."""
    from scipy import fft

    radii, spacing, steps = np.exp(targets[0])[:, None, None], sources[0][1] - sources[0][0], []
    for source, target in zip(sources, targets[1:], strict=True):
        reach = max(source[-1] - target[0], target[-1] - source[0], radii.max()) + radii.max()
        size = fft.next_fast_len(max(int(reach / spacing) + 2, len(source), len(target)), real=True)
        ahead = round((source[0] - target[0]) / spacing) - np.arange(size)
        steps.append(((ahead + size // 2) % size - size // 2) * spacing)  # too far round to have any weight
    across, up = steps[0][:, None], steps[1]
    shape, (_, height, width) = (len(across), len(up)), map(len, targets)
    kernel = np.maximum(1 - np.hypot(across, up) ** 3 / radii**3, 0)
    kernel *= kernel * kernel
    masses = fft.rfft2(np.moveaxis(spread[0], -1, 0), shape)
    moments: Moments = {}
    for kinds, weights in (((0, 1), kernel), ((2,), kernel**2)):
        for a, b in product(range(degrees[0] + 1), repeat=2):
            if wanted := [kind for kind in kinds if a + b <= degrees[kind]]:
                waves = fft.rfft2(weights * (across**a * up**b))
                for kind in wanted:
                    moments[kind, a, b] = fft.irfft2(waves * masses[kind], shape)[:, :height, :width].copy()
    return moments
