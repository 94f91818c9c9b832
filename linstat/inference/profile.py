"""Profile likelihood: the best log-likelihood with one coefficient held at a value."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.core.progress import announce
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import critical_value, estimate_table, two_sided_p
from linstat.inference.estimate import Estimate
from linstat.inference.restriction import Restriction, deviance_at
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
        self.unit = Restriction.of(self.solution, weights, weights @ self.solution.gamma - 1)

    def root(self, value: float) -> float:
        """The signed root of the likelihood-ratio statistic, which rises with the value."""
        solution = self.solution
        away = value - solution.beta[self.column]
        held = replace(self.unit, distance=-away * self.unit.distance)
        if solution.model.family.is_least_squares:
            deviance = held.distance[0] ** 2
        else:
            top = held.maximum(self.rows, self.near)
            self.near, deviance = top.gamma, deviance_at(solution, top, self.rows)
        return float(np.sign(away) * np.sqrt(deviance / solution.dispersion))

    def bound(self, target: float, se: float) -> float:
        """Where the root reaches `target`, by secants: it is nearly straight. Infinite if it never does."""
        estimate, self.near = self.solution.beta[self.column], None
        inside, outside = 0.0, np.inf  # in standard errors from the estimate, a bracket
        last, at = (0.0, 0.0), abs(target)
        while at < 1e6 and outside - inside > 1e-9:
            root = abs(self.root(estimate + np.sign(target) * at * se))
            inside, outside = (at, outside) if root < abs(target) else (inside, at)
            rising = np.isfinite(root) and (root - last[1]) * (at - last[0]) > 0
            ahead = at + (abs(target) - root) * (at - last[0]) / (root - last[1]) if rising else np.inf
            if abs(ahead - at) < 1e-6:
                return float(estimate + np.sign(target) * ahead * se)
            last = (at, root) if np.isfinite(root) else last
            limit = min(outside, 4 * at)
            at = ahead if inside < ahead < limit else limit if outside == np.inf else (inside + outside) / 2
        return float(estimate + np.sign(target) * outside * se)


def profile_table(estimate: Estimate, rows: Rows, level: float) -> pd.DataFrame:
    """Profile intervals, with the likelihood-ratio test that agrees with them."""
    covariance = estimate.covariance
    if covariance.is_robust:
        raise DataError(
            f"Profile intervals trust the likelihood's own variance, but this fit's standard errors are "
            f'{covariance.description}. Use method="wald" or method="bootstrap".'
        )
    cutoff = critical_value(level, covariance.df)
    statistic, lower, upper = np.full((3, len(estimate.coef)), np.nan)
    for column in np.flatnonzero(estimate.se > 0).tolist():
        announce(f"Profiling {estimate.labels[column]}")
        profile, se = Profile(estimate.solution, rows, column), estimate.se[column]
        statistic[column] = -profile.root(0.0)
        lower[column], upper[column] = profile.bound(-cutoff, se), profile.bound(cutoff, se)
    p = two_sided_p(statistic, covariance.df)
    return estimate_table(estimate.coef, estimate.se, statistic, p, lower, upper, estimate.index)
