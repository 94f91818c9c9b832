"""Newton's method over covariance matrices, whose maximum may lie on an edge.

It differs from `solvers.newton` in three ways. A step ends at the nearest positive semidefinite matrices, so
a variance of zero is reached exactly, and left again if the slope says so. Steps start as Fisher scoring, and
learn the rest of the curvature. And it stops only where the exact gradient, measured against the observed
information, puts the maximum within a millionth of a standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from linstat.core.types import Array
from linstat.solvers.mixed.space import Chart, Space, eigen
from linstat.solvers.newton import Stalled

ARRIVED = 1e-6
"""The distance from the maximum that may remain, in standard errors."""
NEAR = 2e-4
"""The distance at which the observed information is taken."""
LONGEST = 20.0
"""A step, in the units of a chart."""
MOST_STEPS = 300


class Evaluation(NamedTuple):
    """A marginal likelihood at one point."""

    loss: float
    """Minus the log-likelihood; infinite where it cannot be computed."""
    gradient: Array
    scoring: Array | None = None
    """A cheap stand-in for the loss's Hessian, if it was asked for."""
    rounding: float = 0.0
    """About how far rounding may have moved the loss."""
    details: Any = None
    """What the likelihood found on the way."""


class Marginal(Protocol):
    space: Space
    nudge: float
    """The step of a difference quotient of its gradient, in the units of a chart."""

    def __call__(self, point: Array, scoring: bool = True, /) -> Evaluation: ...


class Neighbourhood(NamedTuple):
    """A point and some close to it, for derivatives by differences."""

    centre: Evaluation
    moved: list[Evaluation]
    weights: Array
    """They turn the changes from the centre into derivatives."""

    def slopes(self, of: Callable[[Evaluation], Array]) -> Array:
        """The derivative of something in each parameter."""
        return np.tensordot(self.weights, np.array([of(each) for each in self.moved]) - of(self.centre), 1)


@dataclass(frozen=True, eq=False)
class VariancePeak:
    point: Array
    at: Evaluation
    learnt: Array
    """What the Hessian has beyond its stand-in."""
    observed: Neighbourhood | None
    steps: int
    distance: float
    """To the maximum, in standard errors."""

    def covariance(self, space: Space) -> Array:
        """The inverse information. A variance that is held at zero counts as known."""
        chart = space.chart(self.point, self.at.gradient)
        held = np.diag(np.where(chart.at_edge, 1e30, chart.barrier))
        return (
            chart.axes
            @ _inverse(chart.axes.T @ (self.at.scoring + self.learnt) @ chart.axes + held)
            @ chart.axes.T
        )


def ascend(
    marginal: Marginal, start: Array, learnt: Array | None = None, *, roughly: float | None = None
) -> VariancePeak:
    """Climb from `start`, or raise `Stalled`.

    Args:
        learnt: That of a neighbouring peak.
        roughly: A distance at which to stop, without the observed information.
    """
    space, point, at = marginal.space, start, marginal(start)
    if not np.isfinite(at.loss):
        raise Stalled("the likelihood is zero at the starting values", [])
    learnt = np.zeros((space.size, space.size)) if learnt is None else learnt
    observed, stale, travelled = None, 0, np.inf
    for steps in range(MOST_STEPS):
        chart = space.chart(point, at.gradient)
        move, distance = _direction(space, point, chart, at, learnt)
        near, arrived = (max(limit, np.sqrt(at.rounding) / 30) for limit in (NEAR, roughly or ARRIVED))
        if (not roughly and distance < near and travelled > 10 * near) or stale > 8 + space.size // 2:
            observed, stale, travelled = _observe(marginal, point, chart, at), 0, 0.0
            hessian = observed.slopes(lambda each: each.gradient)
            learnt = (hessian + hessian.T) / 2 - at.scoring
            move, distance = _direction(space, point, chart, at, learnt)
        if distance < arrived and (roughly or travelled <= 10 * near):
            return VariancePeak(point, at, learnt, observed, steps, distance)
        length = np.abs(move).max()
        for halvings in range(40):
            share = min(1.0, LONGEST / length) / 2**halvings
            trial = space.nearest(point + chart.axes @ move * share)
            if (after := marginal(trial)).loss <= at.loss + at.rounding:
                break
        else:
            raise Stalled("no step along its direction raised the likelihood", [])
        if length * share > 0.5:  # too far for the curvature here to say much of the curvature there
            learnt = np.zeros_like(learnt)
        elif (
            distance > near or travelled > 10 * near
        ):  # a shorter step would only add noise to what was observed
            learnt = _learn(learnt, chart, trial - point, at, after)
        point, at = trial, after
        stale, travelled = stale + 1 + halvings, travelled + distance * share
    raise Stalled(f"it was still moving after {MOST_STEPS} steps", [])


def _direction(
    space: Space, point: Array, chart: Chart, at: Evaluation, learnt: Array
) -> tuple[Array, float]:
    """Newton's step in the chart's coordinates, and its length in standard errors."""
    gradient, hessian = at.gradient @ chart.axes, chart.axes.T @ (at.scoring + learnt) @ chart.axes
    if not chart.at_edge.any():
        move = -_inverse(hessian) @ gradient
        if space.is_inside(point + chart.axes @ move):
            return move, float(np.sqrt(abs(gradient @ move)))
    barrier = chart.barrier
    for _ in range(space.size):
        move = -_inverse(hessian + np.diag(barrier)) @ gradient
        if not (leaving := chart.at_edge & (move < 0) & (barrier == 0)).any():
            break
        barrier = np.where(leaving, 1e30, barrier)
    return move, float(np.sqrt(abs(gradient @ move)))


def _inverse(hessian: Array) -> Array:
    """With any bend the wrong way reversed, so that a step leads away from a saddle."""
    scale = 1 / np.sqrt(np.abs(hessian.diagonal()) + 1e-12)
    bends, axes = eigen(hessian * scale * scale[:, None])
    axes = axes * scale[:, None]
    return np.asarray(axes / np.maximum(np.abs(bends), 1e-10) @ axes.T)


def _learn(learnt: Array, chart: Chart, step: Array, before: Evaluation, after: Evaluation) -> Array:
    """The symmetric rank-one correction that explains how the gradient changed over a step."""
    assert before.scoring is not None and after.scoring is not None
    surprise = after.gradient - before.gradient - ((before.scoring + after.scoring) / 2 + learnt) @ step
    sizes = np.linalg.norm(surprise @ chart.axes) * np.linalg.norm(np.linalg.solve(chart.axes, step))
    if abs(surprise @ step) <= 1e-3 * sizes:
        return learnt
    return np.asarray(learnt + np.outer(surprise, surprise / (surprise @ step)))


def _observe(marginal: Marginal, point: Array, chart: Chart, at: Evaluation) -> Neighbourhood:
    nudges = chart.nudges * marginal.nudge
    moves, weights = (chart.axes @ nudges).T, (np.linalg.inv(nudges) @ np.linalg.inv(chart.axes)).T
    if marginal.nudge > 1e-4:  # so long a step needs a second, to cancel its error
        moves, weights = np.vstack([moves, 2 * moves]), np.hstack([2 * weights, -weights / 2])
    moved = [marginal(point + move, False) for move in moves]
    if not all(np.isfinite(each.loss) for each in moved):
        raise Stalled("the likelihood could not be computed beside its path", [])
    return Neighbourhood(at, moved, weights)
