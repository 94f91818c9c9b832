"""Minimising a loss plus an elastic-net penalty: a quadratic directly, any other by a series of them."""

from collections.abc import Callable, Generator
from typing import TypeAlias

import numpy as np

from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.penalty import Penalty
from linstat.solvers.linear import root_of
from linstat.solvers.newton import MAX_STEPS, Stalled
from linstat.solvers.penalised.passes import MeanLoss

EXACT = 1e-12
"""What may be left of an optimality condition, as a share of the response's spread."""
SLOW = 0.25
"""A step that leaves this share of the violation calls for a fresh curvature."""

Settling: TypeAlias = Generator[tuple[Array, bool], MeanLoss, tuple[Array, MeanLoss]]
"""Yields coefficients and whether it wants their curvature, takes their `MeanLoss`, returns the minimum."""


class Quadratic:
    """A curvature, with the Cholesky factor that successive solves share. It may be larger than they use."""

    def __init__(self, gram: Array) -> None:
        self.reset(gram)

    def reset(self, gram: Array) -> None:
        self.gram = np.ascontiguousarray(gram)
        self._factor, self._order = np.empty_like(self.gram), np.empty(len(gram), dtype=np.int64)
        self._count = 0
        self._l2: Array | None = None

    def enlarged(self, size: int) -> Array:
        """The curvature, with room for this many columns."""
        if size > (old := len(self.gram)):
            self.gram, self._order = np.pad(self.gram, (0, size - old)), np.resize(self._order, size)
        return self.gram

    def narrow(self, keep: Array) -> None:
        """Keep only these columns, among which are all that are not zero."""
        places = np.flatnonzero(keep)
        for start in range(0, len(places), 64):  # a few rows at a time, to need no second copy
            some = places[start : start + 64]
            self.gram[start : start + len(some), : len(places)] = self.gram[some].take(places, axis=1)
        self._order[: self._count] = np.searchsorted(places, self._order[: self._count])

    def minimise(self, beta: Array, score: Array, penalty: Penalty, tolerance: float) -> Array:
        """From `beta`, whose score is given: the minimum for a penalty, or a row for each of its rows."""
        from linstat.solvers.penalised.lasso.descent import descend

        l1, l2 = np.atleast_2d(*penalty)
        if l2.any() and not np.array_equal(l2[0], self._l2):  # type: ignore[arg-type]
            self._count = 0
        path, score, beta, done, self._l2 = np.empty_like(l1), score.copy(), beta.copy(), 0, l2[-1]
        while True:
            state = self._factor, self._order, self._count
            self._count, more = descend(
                self.gram, score, beta, l1[done:], l2[done:], tolerance, *state, path[done:]
            )
            if (done := done + more) == len(path) or self._count < 0:
                break
            # The factor holds only coefficients that are not zero, so it grows when it must.
            self._factor = np.pad(self._factor, (0, 16 + len(self._factor) // 8))
        if self._count < 0 or not np.isfinite(path).all():
            raise Stalled("coordinate descent did not meet the optimality conditions", [])
        return path.reshape(penalty.l1.shape)


def settle(
    gamma: Array,
    point: MeanLoss,
    penalty: Penalty,
    tolerance: float,
    quadratic: Quadratic | None = None,
    borrow: Callable[[], Array] | None = None,
) -> Settling:
    """Proximal Newton until the optimality conditions hold, from `quadratic` or the point's curvature.

    It leaves the evaluations to its caller, who may then serve many penalties with one pass. Between
    fresh curvatures it uses what `borrow` gives, or else the last.
    """
    quadratic, previous = quadratic or Quadratic(np.asarray(point.curvature)), np.inf
    value = point.loss + penalty.value(gamma)
    for _ in range(MAX_STEPS):
        violation = penalty.violations(gamma, point.score).max()
        if violation <= tolerance:
            return gamma, point
        step = quadratic.minimise(gamma, point.score, penalty, max(tolerance / 4, violation / 1e4)) - gamma
        if not step.any():  # what remains lies in a near copy of a column, which is left at zero
            return gamma, point
        fresh, previous = bool(violation > SLOW * previous), violation
        for _ in range(60):
            trial = gamma + step
            after = yield trial, fresh
            reached = after.loss + penalty.value(trial)
            # Near the minimum the objective is lost in its own rounding, and the conditions judge better.
            level = reached <= value + 1e-7 * abs(value)
            if reached < value or (level and penalty.violations(trial, after.score).max() < violation):
                break
            if level and point.curvature is not None and violation < 1e-9 * point.curvature.diagonal().max():
                return gamma, point  # a true Newton step gained nothing, so the rest is rounding
            step, fresh = step / 2, True
        else:
            raise Stalled("no step along its direction lowered the objective", [])
        gamma, point, value = trial, after, reached
        if point.curvature is not None:
            quadratic.reset(point.curvature)
            borrow = None
        elif borrow:
            quadratic.reset(borrow())
    raise Stalled(f"it was still moving after {MAX_STEPS} steps", [])


def null_intercept(family: Family, mean: float, offset: float) -> float:
    """A guess at the null fit's intercept, from the mean response and offset."""
    if mean == 0 or (mean > 1 - 1e-12 and family.name == "binomial"):
        raise Stalled("the response has one value in these rows", [])
    return float(family.predictor_of(np.array([mean]))[0]) - offset


def effective_df(curvature: Array, l2: Array) -> float:
    """tr H for the columns that are not zero, given their curvature."""
    root = root_of(curvature + np.diag(l2 + 1e-13 * curvature.diagonal()))
    return len(l2) - float(l2 @ np.einsum("ij,ij->i", root, root))
