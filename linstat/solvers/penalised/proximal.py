"""Proximal Newton: a loss plus an elastic-net penalty, minimised by a series of penalised quadratics.

It stands apart from `Newton` because the lasso's objective has kinks, and because it leaves the evaluations
to its caller, so that one pass over the rows serves many penalties and folds.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from linstat.core.types import Array
from linstat.likelihood.penalty import Penalty
from linstat.solvers.newton import MAX_STEPS, Point, Stalled
from linstat.solvers.penalised.passes import SharedFit, Trials
from linstat.solvers.penalised.quadratic import Quadratic

SLOW = 0.25
"""A step that leaves this share of the violation calls for a fresh curvature."""

Minimum: TypeAlias = tuple[Array, Point]
"""Coefficients, and the loss there without its penalty."""
Steps: TypeAlias = Generator[tuple[Array, bool], Point, Minimum]
"""Yields trial coefficients and whether it wants their curvature, and is sent their `Point`."""


def proximal_newton(
    start: Minimum,
    penalty: Penalty,
    tolerance: float,
    quadratic: Quadratic | None = None,
    nearby_curvature: Callable[[], Array] | None = None,
) -> Steps:
    """Step until no optimality condition is violated by more than `tolerance`.

    It begins with `quadratic`, or else the start's curvature. Until it has had to ask for a curvature of
    its own, it takes each from `nearby_curvature`, if that is given.
    """
    gamma, point = start
    quadratic, previous = quadratic or Quadratic(np.asarray(point.curvature)), np.inf
    value = point.loss + penalty.value(gamma)
    for _ in range(MAX_STEPS):
        violations = penalty.violations(gamma, point.score)
        if (violation := violations[violations.argmax()]) <= tolerance:  # several times as quick as max
            return gamma, point
        if nearby_curvature and previous < np.inf:
            quadratic.reset(nearby_curvature())
        step = quadratic.minimise(gamma, point.score, penalty, max(tolerance / 4, violation / 1e4)) - gamma
        if not np.count_nonzero(step):  # what remains lies in a near copy of a column, which is left at zero
            return gamma, point
        wants_curvature, previous = bool(violation > SLOW * previous), violation
        for _ in range(60):
            trial = gamma + step
            after = yield trial, wants_curvature
            reached = after.loss + penalty.value(trial)
            # Near the minimum the objective is lost in its own rounding, and the conditions judge better.
            level = reached <= value + 1e-7 * abs(value)
            if reached < value or (level and penalty.violations(trial, after.score).max() < violation):
                break
            if level and point.curvature is not None and violation < 1e-9 * point.curvature.diagonal().max():
                return gamma, point  # a true Newton step gained nothing, so the rest is rounding
            step, wants_curvature = step / 2, True
        else:
            raise Stalled("no step along its direction lowered the objective", [])
        gamma, point, value = trial, after, reached
        if point.curvature is not None:
            quadratic.reset(point.curvature)
            nearby_curvature = None
    raise Stalled(f"it was still moving after {MAX_STEPS} steps", [])


def follow_path(
    trials: Callable[[Sequence[Array], Sequence[int]], Trials],
    unit: Penalty,
    sizes: Array,
    tolerances: Sequence[float],
    start: Minimum,
    start_size: float,
    window: float,
) -> SharedFit[dict[int, Minimum]]:
    """The minimum at each of the descending `sizes` of the `unit` penalty, by position.

    Every pass starts the fits down to `window` times the least size so far, and finds the curvature of the
    last of them. The others interpolate theirs, so a path costs a Hessian a window, not several a penalty.
    """
    curvatures = {start_size: np.asarray(start[1].curvature)}
    running: dict[int, Steps] = {}
    wanted: dict[int, tuple[Array, bool]] = {}
    solved: dict[int, Minimum] = {}

    def interpolated(size: float) -> Array:
        known = sorted(curvatures)
        above = known[min(bisect_left(known, size), len(known) - 1)]
        below = known[max(bisect_right(known, size) - 1, 0)]
        share = (above - size) / (above - below) if above > below else 0
        return curvatures[above] + share * (curvatures[below] - curvatures[above])

    def advance(at: int, point: Point | None) -> None:
        try:
            wanted[at] = running[at].send(point)  # type: ignore[arg-type]
        except StopIteration as done:
            solved[at] = done.value
            del running[at]
            wanted.pop(at, None)

    started, least = 0, start_size
    while len(solved) < len(sizes):
        # While the leading fit needs fresh curvatures, it is no place for a new window to start from.
        first, is_struggling = started, wanted.get(started - 1, (None, False))[1]
        while (
            not is_struggling
            and started < len(sizes)
            and (started == first or sizes[started] >= window * least)
        ):
            size = sizes[started]
            running[started] = proximal_newton(
                start, unit.times(size), tolerances[started], nearby_curvature=partial(interpolated, size)
            )
            advance(started, None)
            started += 1
        least, batch = min(sizes[started - 1], start_size), list(wanted)
        leader = started - 1 if started > first or is_struggling else None
        with_curvature = [place for place, at in enumerate(batch) if wanted[at][1] or at == leader]
        points = (yield trials([wanted[at][0] for at in batch], with_curvature)) if batch else []
        if leader in wanted:
            gamma, point, penalty = wanted[leader][0], points[-1], unit.times(least)
            if point.loss + penalty.value(gamma) < start[1].loss + penalty.value(start[0]):
                start, curvatures[least] = (gamma, point), np.asarray(point.curvature)
        for at, point in zip(batch, points, strict=True):
            advance(at, point)
    return solved
