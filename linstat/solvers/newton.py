"""Newton's method with step halving, on any objective that gives a `Point`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from linstat.core.types import Array
from linstat.solvers.linear import whitening


class Point(NamedTuple):
    """An objective at some parameters, at unit dispersion."""

    loss: float
    """Minus the log-likelihood, less any constants; infinite where the parameters are impossible."""
    score: Array
    curvature: Array | None
    """Minus the Hessian or a stand-in for it, if it was asked for."""


class Objective(Protocol):
    """Anything smooth to maximise: a sum of row likelihoods, a penalised one, or a marginal one."""

    def __call__(self, theta: Array, curvature: str | None, /) -> Point:
        """`curvature` is "observed", "expected", or None where the loss and the score will do."""


Path = list[tuple[Array, float]]

MAX_STEPS = 200
MAX_STEP = 1e3
"""In the linear predictor, at first. A longer one mostly comes from a curvature that has underflowed."""
CHECK_AFTER = 12
"""Full Newton steps after which it is worth asking whether there is a maximum at all."""
TOLERANCE = 1e-10
"""The error in the linear predictor that may remain."""


class Stalled(Exception):
    """The solver could not reach a maximum. It carries the coefficients and loss of each step."""

    def __init__(self, reason: str, path: Path) -> None:
        super().__init__(reason)
        self.path = path
        self.history: Any = None
        """The same path in the design's coefficients, once a caller has translated it."""


@dataclass(frozen=True)
class Newton:
    """The method's settings for one problem."""

    size: Callable[[Array, Array], float]
    """How far a step from some coefficients moves the linear predictor."""
    _: KW_ONLY
    check_separation: Callable[[], None] = lambda: None
    """Called on any sign that the maximum may not exist; it raises if so."""
    reuse_below: float = 0.0
    """After a step this small, the curvature is updated (BFGS) instead of being computed again."""
    exact_curvature: bool = True
    """Whether the objective's curvature is its whole Hessian. If not, the rest is learnt from the steps."""
    tolerance: float = TOLERANCE
    slowest: float = 0.2
    """If a step is not this share of the one before or less, the curvature is computed afresh."""
    negligible: float = 0.0
    """Where only the maximum's height is wanted, a gain that is not worth a further step."""
    plateau: float = -np.inf
    """If the last few steps together gained less than this, and the next is not small, it gives up."""

    def maximise(self, objective: Objective, start: Array, curvature: Array | None = None) -> Path:
        """The path to the maximum, as coefficients and loss. `curvature` is a guess to begin with."""
        with np.errstate(all="ignore"):  # a wild step overflows, and is then halved
            return self._iterate(objective, start, curvature)

    def _iterate(self, objective: Objective, at: Array, curvature: Array | None) -> Path:
        point = objective(at, "observed" if curvature is None or not self.reuse_below else None)
        curvature = curvature if point.curvature is None else point.curvature
        path, previous, afresh = [(at, point.loss)], np.inf, 0
        if point.loss == np.inf:
            raise Stalled("the likelihood is zero at the starting values", path)
        while len(path) <= MAX_STEPS:
            afresh += point.curvature is not None
            if afresh == CHECK_AFTER:
                self.check_separation()
            quadratic = point.curvature is not None and self.exact_curvature
            if curvature is None or (root := whitening(curvature)) is None:
                (curvature, root), quadratic = self._stand_in(objective, at, path), False
            step = root @ (point.score @ root)
            size, gain = self.size(step, at), point.score @ step / 2
            # What is left after this step is its size times the rate of convergence.
            rate = min(1.0, size / previous if previous < np.inf else 1.0, 100 * size if quadratic else 1.0)
            at_floor = size < 1e-7 and size >= previous and len(path) > CHECK_AFTER  # rounding sets the pace
            if size * rate < self.tolerance or gain < self.negligible or at_floor:
                return [*path, (at + step, point.loss - gain)]
            if len(path) > CHECK_AFTER and size > 1e-3 and path[-6][1] - point.loss < self.plateau:
                raise Stalled("the likelihood levelled off while the estimates kept moving", path)
            reuse = size < self.reuse_below and (rate < self.slowest or previous == np.inf)
            step, after = self._halve(objective, at, step, point, None if reuse else "observed", path)
            if after.curvature is None:
                curvature = secant_update(curvature, step, point.score - after.score)
            elif self.exact_curvature or point.curvature is None:
                curvature = after.curvature
            else:
                learnt = (curvature - point.curvature) * (size < 1)
                curvature = secant_update(after.curvature + learnt, step, point.score - after.score)
            at, point, previous = at + step, after, size
            path.append((at, point.loss))
        raise Stalled(f"it was still moving after {MAX_STEPS} steps", path)

    def _stand_in(self, objective: Objective, at: Array, path: Path) -> tuple[Array, Array]:
        """A positive definite curvature, where the surface is flat or bends the wrong way."""
        self.check_separation()
        curvature = np.asarray(objective(at, "observed").curvature)
        if np.isfinite(curvature).all():
            scale = np.sqrt(np.abs(curvature.diagonal()) + 1e-300)
            bends, axes = np.linalg.eigh(curvature / np.outer(scale, scale))
            axes = axes * scale[:, None]
            curvature = axes * np.maximum(np.abs(bends), 1e-13 * np.abs(bends).max()) @ axes.T
            if (root := whitening(curvature)) is not None:
                return curvature, root
        raise Stalled("the information matrix became singular", path)

    def _halve(
        self, objective: Objective, at: Array, step: Array, point: Point, curvature: str | None, path: Path
    ) -> tuple[Array, Point]:
        step = step * min(1.0, MAX_STEP * len(path) ** 2 / self.size(step, at))
        for _ in range(60):
            after = objective(at + step, curvature)
            # Near the top the loss is lost in its own rounding, and the slope is the better judge.
            level = after.loss <= point.loss + 1e-9 * abs(point.loss)
            if after.loss < point.loss or (level and after.score @ step >= -(point.score @ step)):
                return step, after
            step = step / 2
        self.check_separation()
        raise Stalled("no step along its direction raised the likelihood", path)


def secant_update(curvature: Array, step: Array, change: Array) -> Array:
    """The curvature, corrected (BFGS) to explain the score's fall by `change` over `step`."""
    expected = curvature @ step
    if not min(change @ step, expected @ step) > 0:
        return curvature
    gained, lost = (np.outer(vector, vector / (vector @ step)) for vector in (change, expected))
    return curvature + gained - lost
