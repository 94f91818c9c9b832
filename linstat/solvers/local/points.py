"""Local polynomial fits at any points. Each is exact weighted least squares, and each has an answer.

Where the kernel weighs no row, the nearest rows count equally. Where the weighted rows leave a term of the
polynomial undetermined, that term is dropped. Gaussian weights are relative to the nearest row's, so
they never underflow.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from linstat.core.compensated import power_of_two
from linstat.core.system.threads import CORES, map_on_threads
from linstat.core.types import Array
from linstat.solvers.local.tree import LEAF, Leaves, Tree, build_tree

KERNELS = ("gaussian", "tricube")


@dataclass(frozen=True)
class Window:
    """Which rows a local fit sees, and what it fits to them. It has a bandwidth or else a span."""

    kernel: str
    degree: int
    bandwidth: float | None = None
    span: float | None = None

    @property
    def size(self) -> float:
        return self.bandwidth or self.span or np.nan

    def sized(self, size: float) -> Self:
        """The same with another bandwidth, or another span."""
        return replace(self, span=float(size)) if self.span else replace(self, bandwidth=float(size))

    def neighbours(self, rows: int) -> int:
        """How many of the nearest rows the span takes in, as loess counts them."""
        return min(int(rows * self.size + 1e-5), rows)


class LocalFits(NamedTuple):
    """Local fits, an entry a point."""

    value: Array
    leverage: Array
    """The share of the value that a row at the point itself has."""
    variance: Array
    """Of the value, over that of the errors."""
    reduced: Array
    """1 where terms were dropped."""
    empty: Array
    """1 where the kernel weighed no row."""


@dataclass(frozen=True, eq=False)
class Smoother:
    """Rows arranged for local fits. Its points are scaled so that distance is Euclidean."""

    centre: Array
    units: Array
    """What each predictor is divided by."""
    unit: float
    """What a bandwidth is divided by."""
    tree: Tree
    places: Array
    """Each row's point in the tree."""
    y: Array
    robustness: Array | None = None
    """Each row's robustness weight."""

    @classmethod
    def of(cls, x: Array, y: Array, standardize: bool) -> Self:
        """Arrange rows of which some predictor varies. One that is constant adds to no distance."""
        centre = np.partition(x, len(x) // 2, axis=0)[len(x) // 2]
        spreads = (x - centre).std(axis=0, ddof=1)
        unit = 1.0 if standardize else float(power_of_two(spreads.max()))
        units = np.where(spreads > 0, spreads if standardize else unit, np.inf)
        return cls(centre, units, unit, *build_tree((x - centre) / units), y)

    def scaled(self, x: Array) -> Array:
        """Points in the predictors' units, as the tree has them."""
        with np.errstate(over="ignore"):
            return np.clip((x - self.centre) / self.units, -1e50, 1e50)

    @property
    def diameter(self) -> float:
        """Of the rows' box, in the bandwidth's units."""
        return float(np.linalg.norm(self.tree.high[1] - self.tree.low[1])) * self.unit

    def within(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The sums at the points in a box, a row each, and their coordinates, a column each."""
        (blocks, _, boxes), width = self.leaves, len(low)
        meets = ((high >= boxes[0].T) & (low <= boxes[1].T)).all(axis=1)
        near = blocks[meets].transpose(1, 0, 2).reshape(blocks.shape[1], -1)
        is_inside = ((near[-width:] >= low[:, None]) & (near[-width:] <= high[:, None])).all(axis=0)
        near = near.compress(is_inside & (near[0] > 0), axis=1)
        return np.ascontiguousarray(near[:-width].T), near[-width:]

    def fit(
        self, window: Window, points: Array, skips: Array | None = None, radii: Array | None = None
    ) -> LocalFits:
        """The fits at scaled points, each without the tree's point in `skips` if that is given."""
        from linstat.solvers.local.loops import PROXIES

        skips = np.full(len(points), -1) if skips is None else skips
        radii, sources = self.radii(window, points) if radii is None else radii, self._sources
        # With proxies, a fit meets a few nodes at each level of the tree.
        room = self.tree.points.shape[1]
        cost = room if sources.shape[1] == room else 20 * PROXIES
        pieces = int(np.clip(len(points) * cost / 5e5, 1, min(4 * CORES, max(len(points), 1))))

        def of(piece: int) -> Array:
            part = slice(piece * len(points) // pieces, (piece + 1) * len(points) // pieces)
            return self._run(window, self.tree, sources, points[part], radii[part], skips[part])[0]

        results = np.concatenate(map_on_threads(of, range(pieces)), axis=1)
        results[0] += self.level
        return LocalFits(*results)

    def weights(self, window: Window, point: Array) -> tuple[Array, Array]:
        """Each row's weight in the least squares at one scaled point, and its share of the fitted value."""
        from linstat.solvers.local.loops import EFFECTIVE, KERNEL

        points, start, stop, low, high = self.tree
        one_leaf = Tree(points, start[:2], stop[:2], low[:2], high[:2])
        sources = np.ascontiguousarray(self._sources[:, : points.shape[1]])
        radii = self.radii(window, point[None])
        work = self._run(window, one_leaf, sources, point[None], radii, np.array([-1]))[1]
        robustness = 1.0 if self.robustness is None else self.robustness
        return work[KERNEL, self.places] * robustness, work[EFFECTIVE, self.places] * robustness

    def _run(
        self, window: Window, tree: Tree, sources: Array, points: Array, radii: Array, skips: Array
    ) -> tuple[Array, Array]:
        from linstat.solvers.local.loops import TERMS, fit_points

        width, size = tree.points.shape
        factors = polynomial_terms(width, window.degree)
        work = np.empty((TERMS + max(len(factors), 1 + width), size | 8))  # rows off one another's cache sets
        kernel, points = KERNELS.index(window.kernel), np.array(points, order="C")
        return fit_points(tree, sources, factors, self.spreads, kernel, points, radii, skips, work), work

    def radii(self, window: Window, points: Array) -> Array:
        """The kernel's width at each point: the bandwidth, or the distance to the span's last row."""
        if window.span is None:
            return np.full(len(points), min(window.size / self.unit, 1e50))
        count = window.neighbours(len(self.y))
        if points.shape[1] > 1:
            from linstat.solvers.local.radius_loops import span_radii

            of = partial(span_radii, *self._counted_leaves, rank=count)
            pieces = np.split(np.array(points, order="C"), range(16 * LEAF, len(points), 16 * LEAF))
            radii = np.concatenate(map_on_threads(of, pieces))
        else:
            # The nearest rows are consecutive, and their window moves on where its ends are equally far.
            line, at = self._rows[:, 0], points[:, 0]
            first = np.searchsorted((line[: len(line) - count] + line[count:]) / 2, at)
            radii = np.maximum(at - line[first], line[first + count - 1] - at)
        return radii * np.sqrt(np.clip(window.span, 1, 1e50))  # past 1 it widens as in loess

    @cached_property
    def leaves(self) -> Leaves:
        """The sources, leaf by leaf."""
        return self.tree.leaves(self._sources)

    @cached_property
    def _counted_leaves(self) -> Leaves:
        """The number of rows at each point, and its coordinates."""
        return self.tree.leaves(np.vstack([np.bincount(self.places), self.tree.points]))

    @cached_property
    def _rows(self) -> Array:
        """Every row's point, in the tree's order."""
        return np.repeat(self.tree.points.T, np.bincount(self.places), axis=0)

    @cached_property
    def spreads(self) -> Array:
        spreads = self._rows.std(axis=0)
        return np.where(spreads > 0, spreads, 1.0)

    @cached_property
    def level(self) -> float:
        """What is taken from the response, so that its origin costs no digits."""
        return float(np.partition(self.y, len(self.y) // 2)[len(self.y) // 2])

    @cached_property
    def _sources(self) -> Array:
        """For each point and then each proxy: the sums over its rows, and its coordinates."""
        from linstat.solvers.local.loops import PROXIES, SUMS, add_proxies

        width, size = self.tree.points.shape
        proxies = PROXIES * len(self.tree.start) * (width == 1 and size > LEAF)
        sources = np.zeros((SUMS + width, size + proxies))
        robustness = np.ones(len(self.y)) if self.robustness is None else self.robustness
        for row, weights in enumerate((robustness, robustness * (self.y - self.level), robustness**2)):
            sources[row, :size] = np.bincount(self.places, weights)
        sources[SUMS:, :size] = self.tree.points
        if proxies:
            add_proxies(self.tree, sources)
        return sources


def polynomial_terms(width: int, degree: int) -> Array:
    """The two factors of each term, where 0 is the constant and 1 onwards are the predictors.

    >>> polynomial_terms(1, 2).tolist()
    [[0, 0], [1, 0], [1, 1]]
    """
    linear = [(j, 0) for j in range(1 + width * (degree > 0))]
    products = combinations_with_replacement(range(1, 1 + width * (degree > 1)), 2)
    return np.array([*linear, *products], dtype=np.intp)
