"""Profile likelihood: the best log-likelihood with one coefficient held at a value."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from linstat.core.errors import ConvergenceError, DataError, listing
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.inference.distributions import critical_value, estimate_table, two_sided_p
from linstat.inference.estimate import Estimate
from linstat.inference.testing.restriction import Restriction, choose_method, deviance_at
from linstat.solvers.maximum import newton_for
from linstat.solvers.solution import Solution


@dataclass
class Profile:
    """The profile of one of the design's coefficients. Each fit starts from the one before."""

    solution: Solution
    rows: Rows
    column: int
    near: Array | None = None

    def __post_init__(self) -> None:
        weights = self.solution.model.to_design[[self.column]]
        # Held 1 below the estimate. Subtracting that 1 would lose it beside a large coefficient.
        axis = (weights @ self.solution.root).T
        length = np.linalg.norm(axis, axis=0)
        self.unit = Restriction(self.solution, axis / length, 1 / length, weights)

    def root(self, value: float) -> float:
        """The signed root of the likelihood-ratio statistic, which rises with the value."""
        solution = self.solution
        away = value - solution.beta[self.column]
        held = replace(self.unit, distance=-away * self.unit.distance)
        if solution.is_least_squares:
            deviance = held.distance[0] ** 2
        else:
            top = held.maximum(self.rows, self.near)
            self.near, deviance = top.warm_start, deviance_at(solution, top, self.rows)
        return float(np.sign(away) * np.sqrt(deviance / solution.dispersion))

    def bound(self, target: float, se: float) -> float:
        """Where the root reaches `target`, by secants: it is nearly straight. Infinite if it levels off."""
        estimate, side, goal = self.solution.beta[self.column], np.sign(target) * se, abs(target)
        self.near = None
        inside, outside = 0.0, np.inf  # a bracket, in standard errors from the estimate
        last, last_root, at = 0.0, 0.0, min(goal, self._safe_reach(se))
        while outside - inside > 1e-9 * at:
            root = abs(self.root(estimate + side * at))
            inside, outside = (at, outside) if root < goal else (inside, at)
            if outside == np.inf and at >= 2 * last > 0 and root - last_root < 1e-5 * goal:
                break
            rising = np.isfinite(root) and (root - last_root) * (at - last) > 0
            ahead = at + (goal - root) * (at - last) / (root - last_root) if rising else np.inf
            if abs(ahead - at) < 1e-6 * at:
                return float(estimate + side * ahead)
            last, last_root = (at, root) if np.isfinite(root) else (last, last_root)
            at = ahead if inside < ahead < min(outside, 3 * at) else min(3 * at, (inside + outside) / 2)
        return float(estimate + side * outside)

    def _safe_reach(self, se: float) -> float:
        """How many standard errors the coefficient can move before the linear predictor has moved by 5."""
        solution = self.solution
        move = solution.root @ (self.unit.axes @ self.unit.distance) * se
        return 5 / newton_for(solution.model, self.rows, solution.sizes).size(move, solution.gamma)


def profile_table(estimate: Estimate, rows: Rows, level: float) -> pd.DataFrame:
    """Profile intervals, with the likelihood-ratio test that agrees with them."""
    covariance = estimate.covariance
    if covariance.is_robust:
        raise DataError(
            "Profile intervals need the model-based variance, but this fit's standard errors are "
            f'{covariance.description}. Use method="wald" or method="bootstrap".'
        )
    choose_method(estimate, "lr", "lr")
    cutoff = critical_value(level, covariance.df)
    statistic, lower, upper = np.full((3, len(estimate.coef)), np.nan)
    for column in np.flatnonzero(estimate.se > 0).tolist():
        announce(f"Profiling {estimate.labels[column]}")
        profile, se = Profile(estimate.solution, rows, estimate.places.start + column), estimate.se[column]
        with suppress(ConvergenceError):
            statistic[column] = -profile.root(0.0)
        for bounds, target in ((lower, -cutoff), (upper, cutoff)):
            with suppress(ConvergenceError):
                bounds[column] = profile.bound(target, se)
    p = two_sided_p(statistic, covariance.df)
    table = estimate_table(estimate.coef, estimate.se, statistic, p, lower, upper, estimate.index)
    lost = np.array(estimate.labels)[(estimate.se > 0) & np.isnan([statistic, lower, upper]).any(axis=0)]
    table.attrs["notes"] = (
        [f"The profile of {listing(lost)} could not be followed far enough."] if len(lost) else []
    )
    return table
