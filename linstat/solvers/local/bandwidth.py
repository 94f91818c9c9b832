"""The leave-one-out error of a local regression by the size of its window, and the size where it is least."""

import numpy as np

from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.solvers.local.points import Smoother, Window
from linstat.solvers.local.rows import EXACT_SEARCH, fit_tree_points, root_mean_square, spread_to_rows
from linstat.solvers.local.tree import build_tree

SCORED_ROWS = 5_000
"""The most rows in the criterion with several predictors. With a span of one, it is ten times that."""


def scored_rows(smoother: Smoother, window: Window) -> int:
    """How many rows the criterion is taken over. Each is fitted from all the others."""
    width, size = smoother.tree.points.shape
    most = SCORED_ROWS if width > 1 else 10 * SCORED_ROWS if window.span else size
    return most if size > most else len(smoother.y)


class Criterion:
    """The leave-one-out RMSE and effective df of a smoother, at any bandwidth or span, each found once."""

    def __init__(self, smoother: Smoother, window: Window) -> None:
        self.smoother, self.window = smoother, window
        self.found: dict[float, tuple[float, float]] = {}
        self.rows, self.masses = _scored(smoother, scored_rows(smoother, window))
        self.tree, self.places = smoother.tree, smoother.places[self.rows]
        if self.masses is not None:
            self.tree, self.places = build_tree(self.tree.points.T[self.places])

    def __call__(self, size: float) -> float:
        if size not in self.found:
            announce(f"Leave-one-out error at {size:.3g}")
            smoother, window = self.smoother, self.window.sized(size)
            fits, error = fit_tree_points(smoother, window, self.tree, rough=True)
            fits, held_out, _ = spread_to_rows(smoother, window, fits, self.places, self.rows, error)
            weights = self.masses
            if smoother.robustness is not None:
                weights = smoother.robustness[self.rows] * (1.0 if weights is None else weights)
            df = float(np.average(fits.leverage, weights=self.masses)) * len(smoother.y)
            self.found[size] = root_mean_square(held_out, weights), df
        return self.found[size][0]

    @property
    def table(self) -> Array:
        """A row of (size, RMSE, effective df) for each size tried, ascending."""
        return np.array([(size, *self.found[size]) for size in sorted(self.found)])

    def best(self) -> float:
        """The bandwidth of least error: a scan down from a global fit, then parabolas through the dip."""
        tie = 1e-12 * float(np.ptp(self.smoother.y))
        best = self._scan(tie)
        for _ in range(6):
            sizes = sorted(self.found)
            if not 0 < (place := sizes.index(best)) < len(sizes) - 1:
                break
            near = sizes[place - 1 : place + 2]
            steps = np.log(np.array(near) / best)
            bend, slope, _ = np.polyfit(steps, [self(size) - self(best) for size in near], 2)
            step, furthest = -slope / (2 * bend) if bend > 0 else 0.0, max(steps, key=abs)
            if abs(step) < 0.02:
                if abs(furthest) < 0.36:
                    break
                step = np.sign(furthest) * 0.15  # a parabola through distant points is only a guess
            size = best * float(np.exp(step))
            best = size if self(size) < self(best) - tie else best
        return best

    def _scan(self, tie: float) -> float:
        """The best of ever narrower windows, until they interpolate or, on a large table, cannot win."""
        smoother = self.smoother
        distinct = smoother.tree.points.shape[1]
        is_large = distinct > EXACT_SEARCH
        noise = _noise_floor(smoother) if is_large else 0.0
        size = best = smoother.diameter * (2 if self.window.kernel == "gaussian" else 4)
        while size > 1e-12 * smoother.diameter:
            best = size if self(size) < self(best) - tie else best
            (rmse, df), (least, least_df) = self.found[size], self.found[best]
            # Past a dip that leaves only noise, or once variance has taken over, narrower is worse.
            only_noise = least**2 <= noise * (1 + 2 * least_df / len(smoother.y))
            if is_large and 4 * size <= best and rmse > least * (1 if only_noise else 1.2):
                break
            if df > 0.9 * distinct or (size < best and df > 0.5 * distinct > 50):
                break
            size /= 2 if is_large else 2**0.5
        return best


def _scored(smoother: Smoother, count: int) -> tuple[Array, Array | None]:
    """So many rows, in the tree's order, and how many of all the rows each stands for unless that is one.

    An isolated row's error can be huge. The most isolated stand for themselves alone, so that the criterion
    does not hang on whether a sample happens to hold one.
    """
    if count == len(smoother.y):
        return np.argsort(smoother.places), None
    points, start, *_ = smoother.tree
    edges = np.sort(start[len(start) // 2 :])
    sizes = np.diff(edges, append=points.shape[1])
    means = np.repeat(np.add.reduceat(points, edges, axis=1) / sizes, sizes, axis=1)
    order, isolated = np.lexsort([smoother.y, smoother.places]), count // 5  # whatever order the rows came in
    gaps = np.linalg.norm(points - means, axis=0)[smoother.places[order]]
    masses = np.zeros(len(order))
    masses[gaps.argpartition(-isolated)[-isolated:]] = 1
    others, drawn = np.flatnonzero(masses == 0), count - isolated
    masses[others[np.arange(drawn) * len(others) // drawn]] = len(others) / drawn
    return order[masses > 0], masses[masses > 0]


def _noise_floor(smoother: Smoother) -> float:
    """An upper bound on the errors' variance, from steps between rows that are neighbours on a line."""
    if len(smoother.tree.points) > 1:
        return 0.0
    order = np.argsort(smoother.places, kind="stable")
    robustness = (
        None
        if smoother.robustness is None
        else smoother.robustness[order][1:] * smoother.robustness[order][:-1]
    )
    return root_mean_square(np.diff(smoother.y[order]), robustness) ** 2 / 2 * (1 + 4 / np.sqrt(len(order)))
