"""Profile-likelihood intervals for a mixed model's standard deviations and correlations.

A quantity is drawn towards a target by a stiff spring, and the usual ascent does the rest. Where the spring
comes to rest is a point of the profile, and its tension is the profile's slope there. So no parameter has to
be solved for, and edges need no care of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linstat.core.types import Array
from linstat.solvers.mixed.ascent import Evaluation, Marginal, VariancePeak, ascend
from linstat.solvers.mixed.space import Space
from linstat.solvers.newton import Stalled

STIFFNESS = 30.0
"""Of the spring, as a multiple of the profile's own curvature."""
NEWTON_STEPS = 6
"""If these have not found an end, the profile is far from a parabola there, and is bisected."""
ENDLESS = 25.0
"""A log variance that has risen this far is unbounded."""


class Quantity(NamedTuple):
    """A smooth function of the parameters, on a scale where its profile is not far from a parabola."""

    at: Callable[[Array], tuple[float, Array]]
    """Its value and gradient."""
    least: float
    most: float
    reported: Callable[[float], float]
    """From that scale to the reader's."""


def standard_deviation(space: Space, term: int, weights: Array, log_variance: bool) -> Quantity:
    """Of `weights` times a term's effects. With `log_variance`, they are relative to the first parameter."""
    along, floor = np.zeros(space.size), space.floors[term] * (weights @ weights)
    along[space.spans[term]] = space.entries(np.outer(weights, weights))
    origin: list[float] = []

    def at(point: Array) -> tuple[float, Array]:
        origin[:] = origin or [point[0] if log_variance else 0.0]
        scale = np.exp(point[0] - origin[0]) if log_variance else 1.0
        variance = scale * max(float(along @ point), 0) / floor
        gradient = scale * along / floor
        gradient[0] += variance if log_variance else 0
        return float(np.log1p(variance)), gradient / (1 + variance)

    return Quantity(
        at, 0.0, np.inf, lambda value: float(np.sqrt(np.expm1(value) * floor * np.exp(origin[0])))
    )


def residual_deviation(space: Space) -> Quantity:
    """σ, where the first parameter is log σ²."""
    return Quantity(
        lambda point: (point[0], np.eye(space.size)[0]), -np.inf, np.inf, lambda v: float(np.exp(v / 2))
    )


def correlation(profiler: "Profiler", term: int, first: Array, second: Array) -> Quantity:
    """Between two mixtures of a term's effects."""
    space = profiler.marginal.space
    along = np.zeros((3, space.size))
    for row, (a, b) in zip(along, [(first, second), (first, first), (second, second)], strict=True):
        row[space.spans[term]] = space.entries(np.outer(a, b))

    def at(point: Array) -> tuple[float, Array]:
        covariance, *variances = along @ point
        if not min(variances) > 0:
            return np.nan, along[0]
        scale = np.sqrt(variances[0] * variances[1])
        gradient = along[0] - covariance * (along[1] / variances[0] + along[2] / variances[1]) / 2
        return float(covariance / scale), gradient / scale

    # Fisher's z, softened by a standard error so that ±1 can be reached.
    slope = at(profiler.peak.point)[1]
    soft = 1 + max(float(np.sqrt(abs(slope @ profiler.spread @ slope))), 1e-9)

    def softened(point: Array) -> tuple[float, Array]:
        value, gradient = at(point)
        return float(np.arctanh(value / soft)), gradient * soft / (soft**2 - value**2)

    edge = float(np.arctanh(1 / soft))
    return Quantity(softened, -edge, edge, lambda z: np.sign(z) if abs(z) == edge else soft * np.tanh(z))


@dataclass
class _Pulled:
    """A `Marginal` with the spring added."""

    marginal: Marginal
    quantity: Quantity
    target: float
    stiffness: float
    space: Space
    nudge: float

    def __call__(self, point: Array, scoring: bool = True) -> Evaluation:
        (value, slope), at = self.quantity.at(point), self.marginal(point, scoring)
        if not np.isfinite(value + at.loss):
            return Evaluation(np.inf, point)
        tension = self.stiffness * (value - self.target)
        bend = None if at.scoring is None else at.scoring + self.stiffness * np.outer(slope, slope)
        loss = at.loss + tension * (value - self.target) / 2
        return Evaluation(loss, at.gradient + tension * slope, bend, at.rounding, at.loss)


class Profiler:
    """The profiles about one maximum."""

    def __init__(self, marginal: Marginal, point: Array) -> None:
        self.marginal, self.peak = marginal, ascend(marginal, point)
        chart = marginal.space.chart(self.peak.point, self.peak.at.gradient)
        self.spread = (
            chart.axes @ np.linalg.pinv(chart.axes.T @ self.peak.at.scoring @ chart.axes) @ chart.axes.T
        )

    def interval(self, quantity: Quantity, cutoff: float) -> tuple[float, float]:
        """Where the signed root of the deviance reaches ±`cutoff`. An end that cannot be found is NaN."""
        ends = []
        for sign in (-1, 1):
            try:
                ends.append(quantity.reported(self._end(quantity, sign, cutoff)))
            except Stalled:
                ends.append(np.nan)
        return ends[0], ends[1]

    def _end(self, quantity: Quantity, sign: int, cutoff: float) -> float:
        marginal, (centre, slope) = self.marginal, quantity.at(self.peak.point)
        edge = quantity.least if sign < 0 else quantity.most
        if abs(centre - edge) < 1e-9:
            return edge
        se = float(np.clip(np.sqrt(abs(slope @ self.spread @ slope)), 1e-6, 1))
        pulled = _Pulled(marginal, quantity, centre, STIFFNESS / se**2, marginal.space, marginal.nudge)
        near, far, reach, last = 0.0, np.inf, min(cutoff * se, 1.0), self.peak
        stalls = 0
        for attempt in range(60):
            pulled.target = centre + sign * reach
            try:
                found: VariancePeak = ascend(pulled, last.point, last.learnt, roughly=1e-3)
            except Stalled:
                if (stalls := stalls + 1) > 3:
                    raise
                reach = (near + reach) / 2
                continue
            value = quantity.at(found.point)[0]
            root = np.sqrt(2 * max(found.at.details - self.peak.at.loss, 0))
            tension = pulled.stiffness * sign * (pulled.target - value)
            # Beside an edge the loss may rise as the root of the distance, which the spring never closes.
            gap = abs(value - edge)
            reaches_edge = gap < 0.02 * se and root**2 + 6 * tension * gap < cutoff**2
            if reaches_edge or (root < cutoff and abs(value - centre) > ENDLESS):
                return edge
            more = (cutoff - root) * root / tension if tension > 0 and root > 0 else np.inf
            if abs(root - cutoff) < 3e-3 and np.isfinite(more):
                return float(np.clip(value + sign * more, quantity.least, quantity.most))
            near, far, last = (reach, far, found) if root < cutoff else (near, reach, found)
            if far - near < 1e-6 * se:  # the profile jumps here, from one ridge to another
                return value
            stretch = tension * (cutoff / root - 1) / pulled.stiffness if root > 0 else 0
            guess = min(reach + more + stretch, 2 * reach + se)
            is_sound = attempt < NEWTON_STEPS and near < guess < far
            reach = guess if is_sound else min(2 * reach, (near + far) / 2)
        raise Stalled("the profile did not reach the cutoff", [])
