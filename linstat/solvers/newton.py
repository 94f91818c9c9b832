"""Newton's method with step halving, on any objective that gives a `Point`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linstat.core.types import Array
from linstat.solvers.linear import inverse_root
from linstat.solvers.model import Point
from linstat.solvers.solution import History

Objective = Callable[[Array, str | None], Point]

MAX_STEPS = 200
DOUBT_AFTER = 12
"""Steps after which it is worth asking whether there is a maximum at all."""
TOLERANCE = 1e-10
"""The error in the linear predictor that may remain."""


class Stalled(Exception):
    """The solver could not reach a maximum. It carries the coefficients and loss of each step."""

    def __init__(self, reason: str, path: list[tuple[Array, float]]) -> None:
        super().__init__(reason)
        self.path = path
        self.history: History | None = None


@dataclass(frozen=True)
class Newton:
    """The method's settings for one problem."""

    size: Callable[[Array, Array], float]
    """How far a step from some coefficients moves the linear predictor."""
    doubt: Callable[[], None] = lambda: None
    """Called on any sign that the maximum may not exist; it raises if so."""
    reuse_below: float = 0.0
    """After a step this small, the curvature is updated (BFGS) instead of being computed again."""
    exact_curvature: bool = True
    """Whether the objective's curvature is its Hessian, so that convergence is quadratic."""
    tolerance: float = TOLERANCE

    def run(
        self, objective: Objective, start: Array, curvature: Array | None = None
    ) -> list[tuple[Array, float]]:
        """The path to the maximum, as coefficients and loss. `curvature` is a guess to begin with."""
        at, point = start, objective(start, "observed" if curvature is None else None)
        path, previous = [(at, point.loss)], np.inf
        if point.loss == np.inf:
            raise Stalled("the likelihood is zero at the starting values", path)
        while len(path) <= MAX_STEPS:
            fresh = point.curvature is not None
            curvature = point.curvature if fresh else curvature
            root = None if curvature is None else inverse_root(curvature)
            if root is None:  # away from the maximum, the observed curvature need not be positive
                curvature, fresh = objective(at, "expected").curvature, False
                root = None if curvature is None else inverse_root(curvature)
            if root is None or len(path) == DOUBT_AFTER:
                self.doubt()
            if root is None or curvature is None:
                raise Stalled("the information matrix became singular", path)
            step = root @ (point.score @ root)
            size = self.size(step, at)
            # What is left after this step is its size times the rate of convergence.
            rate = min(1.0, size / previous if previous < np.inf else 1.0)
            if fresh and self.exact_curvature:
                rate = min(rate, 100 * size)
            if size * rate < self.tolerance or (size < 1e-7 and rate == 1 and len(path) > DOUBT_AFTER):
                return [*path, (at + step, point.loss - point.score @ step / 2)]
            reuse = size < self.reuse_below and (rate < 0.2 or previous == np.inf or not self.exact_curvature)
            step, after = self._halve(objective, at, step, point, None if reuse else "observed", path)
            if after.curvature is None:
                curvature = _secant_update(curvature, step, point.score - after.score)
            at, point, previous = at + step, after, size
            path.append((at, point.loss))
        raise Stalled(f"it was still moving after {MAX_STEPS} steps", path)

    def _halve(
        self,
        objective: Objective,
        at: Array,
        step: Array,
        point: Point,
        curvature: str | None,
        path: list[tuple[Array, float]],
    ) -> tuple[Array, Point]:
        for _ in range(100):
            after = objective(at + step, curvature)
            # Near the top the loss is lost in its own rounding, and the slope is the better judge.
            level = after.loss <= point.loss + 1e-9 * abs(point.loss)
            if after.loss < point.loss or (level and after.score @ step >= -(point.score @ step)):
                return step, after
            step = step / 2
        self.doubt()
        raise Stalled("no step along its direction raised the likelihood", path)


def _secant_update(curvature: Array, step: Array, change: Array) -> Array:
    expected = curvature @ step
    if change @ step <= 0:
        return curvature
    return (
        curvature
        + np.outer(change, change / (change @ step))
        - np.outer(expected, expected / (expected @ step))
    )
