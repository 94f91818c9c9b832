"""R's center, scale and orthogonal polynomials, each learned in one pass."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.design.transforms.quantiles import Learner

_MOST_POINTS = 16_384


@dataclass(frozen=True)
class Moments:
    """Of each column. The mean is `origin + mean`, so that a far origin costs no digits."""

    total: float
    origin: Array
    mean: Array
    squares: Array

    def __add__(self, other: "Moments") -> "Moments":
        total = self.total + other.total
        gap = (other.origin - self.origin) + (other.mean - self.mean)
        squares = self.squares + other.squares + gap**2 * (self.total * other.total / total)
        return Moments(total, self.origin, self.mean + gap * (other.total / total), squares)


def learn_scale(label: str, divide: bool) -> Learner:
    """Learn the means, followed by the standard deviations, or by ones if it is only to center."""
    moments = yield _moments
    if divide and not np.all(moments.squares):
        raise DataError(f"{label} is undefined, because the values do not vary. Remove it from the formula.")
    spread = np.sqrt(moments.squares / (moments.total - 1)) if divide else np.ones_like(moments.mean)
    return tuple(np.append(moments.origin + moments.mean, spread).tolist())


def scale(x: Array, learned: tuple[float, ...]) -> Array:
    mean, spread = np.reshape(learned, (2, -1))
    return (x - mean) / spread


def _moments(x: Array, counts: Array | None) -> Moments:
    total = len(x) if counts is None else counts.sum()
    mean = np.average(x - x[0], axis=0, weights=counts)
    return Moments(
        total, x[0].copy(), mean, total * np.average((x - x[0] - mean) ** 2, axis=0, weights=counts)
    )


@dataclass(frozen=True)
class Points:
    """Weighted points about an origin, with all the moments of the data that a degree depends on.

    Many points are replaced by their Gauss quadrature, which keeps those moments with `degree + 1`.
    """

    degree: int
    origin: float
    offsets: Array
    weights: Array
    lowest: Array
    """Up to `degree + 1` distinct values, which tell whether there are enough."""

    def __add__(self, other: "Points") -> "Points":
        offsets = np.concatenate([self.offsets, other.offsets + (other.origin - self.origin)])
        weights = np.concatenate([self.weights, other.weights])
        lowest = np.union1d(self.lowest, other.lowest)[: self.degree + 1]
        if len(offsets) > _MOST_POINTS:
            centres, links = _recurrence(offsets, weights, self.degree + 1)
            offsets, vectors = np.linalg.eigh(np.diag(centres) + np.diag(links[:-1], -1))
            weights = weights.sum() * vectors[0] ** 2
        return Points(self.degree, self.origin, offsets, weights, lowest)


def learn_poly(label: str, degree: int) -> Learner:
    """Learn an origin, the constant polynomial, and the centres and links of the recurrence."""
    points = yield partial(_points, degree)
    centres, links = _recurrence(points.offsets, points.weights, degree)
    if len(points.lowest) <= degree or len(links) < degree or not links[-1]:
        raise DataError(f"{label} needs more than {degree} distinct values. Lower its degree.")
    recurrence = (float(points.weights.sum() ** -0.5), *centres, *links)
    # At an isolated value a high polynomial is so steep that rounding swamps it.
    with np.errstate(all="ignore"):
        basis = poly(points.offsets, (0.0, *recurrence))
        orthonormal = np.allclose(basis.T * points.weights @ basis, np.eye(degree), rtol=0, atol=1e-6)
    if not orthonormal:
        raise DataError(
            f"{label} cannot be computed accurately for values spread as these are. "
            "Lower its degree, or use a spline such as ns(x, 5)."
        )
    return (points.origin, *recurrence)


def poly(x: Array, learned: tuple[float, ...]) -> Array:
    """Polynomials of degree one and up, orthonormal over the rows that they were learned from."""
    origin, constant, *rest = learned
    centres, links = np.reshape(rest, (2, -1))
    basis = np.full((len(centres) + 1, len(x)), constant)
    for k, centre in enumerate(centres):
        earlier = links[k - 1] * basis[k - 1] if k else 0
        basis[k + 1] = ((x - origin - centre) * basis[k] - earlier) / links[k]
    return basis[1:].T


def _points(degree: int, x: Array, counts: Array | None) -> Points:
    weights = np.ones(len(x)) if counts is None else counts
    origin = float(x.mean())
    runs = (slice(start, start + _MOST_POINTS) for start in range(0, len(x), _MOST_POINTS))
    return reduce(
        add, (Points(degree, origin, x[run] - origin, weights[run], np.unique(x[run])) for run in runs)
    )


def _recurrence(x: Array, weights: Array, steps: int) -> tuple[list[float], list[float]]:
    """Lanczos' three-term recurrence. It ends with a link of zero if the points run out."""
    basis = np.empty((steps + 1, len(x)))
    basis[0] = np.sqrt(weights / weights.sum())
    unit = float(np.abs(x).max()) or 1.0
    centres: list[float] = []
    links: list[float] = []
    for k in range(steps):
        ahead = x / unit * basis[k]
        centres.append(unit * float(ahead @ basis[k]))
        for _ in range(2):  # once is not enough to keep it orthogonal
            ahead -= (basis[: k + 1] @ ahead) @ basis[: k + 1]
        length = float(np.linalg.norm(ahead))
        if length < 1e-15:
            return centres, [*links, 0.0]
        links.append(unit * length)
        basis[k + 1] = ahead / length
    return centres, links
