"""The covariance of the estimates, and what it cannot say."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from linstat.core.types import Array
from linstat.solvers.solution import Solution

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")


class SmallSample(Protocol):
    """Degrees of freedom that depend on what is estimated. Contrasts are rows, in whitened coordinates."""

    def df(self, contrasts: Array) -> Array:
        """Those of each contrast's t test."""

    def joint(self, contrasts: Array, rank: int) -> tuple[float, float]:
        """For the F test of all of them: what multiplies the statistic, and its denominator df."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """A covariance in whitened coordinates, where the information is the identity.

    There a classical covariance is the dispersion times the identity, and a sandwich is its own meat.
    """

    kind: str
    """One of `KINDS`, "cluster", or "survey" for independent rows with sampling weights."""
    df: float
    """The degrees of freedom of its t and F tests; infinite for z and chi-square."""
    meat: Array | None = None
    """None for the classical covariance."""
    blind: Array | None = None
    """Orthonormal directions in which the residuals vanish by construction, so a sandwich sees no noise."""
    groups: int | None = None
    """The number of clusters, or of distinct times."""
    lags: int | None = None
    small_sample: SmallSample | None = None
    """It takes the place of `df` in tests and intervals."""
    nested: int = 0
    """The effects that are nested in the clusters, which the small-sample factor does not count."""

    @property
    def is_robust(self) -> bool:
        return self.kind != "classical"

    @property
    def description(self) -> str:
        """How a caption names it."""
        if self.kind == "cluster":
            return f"cluster-robust ({self.groups:,} clusters)"
        if self.kind == "HAC":
            return f"Newey-West ({self.lags} {'lag' if self.lags == 1 else 'lags'})"
        if self.kind == "survey":
            return "robust (for sampling weights)"
        return f"heteroskedasticity-robust ({self.kind})" if self.is_robust else self.kind

    @property
    def blind_cause(self) -> str:
        """Why it cannot estimate something."""
        if self.kind == "cluster":
            return (
                "it rests on what is fitted within a single cluster, whose residuals then show no variation"
            )
        if self.kind == "HAC":
            return "it rests on what is fitted at a single time, whose residuals then show no variation"
        return "it rests on rows that are fitted exactly (leverage 1, or no spread), which show no variation"

    def sees(self, directions: Array) -> Array:
        """For each row, a direction in whitened coordinates, whether its variance can be estimated."""
        if self.blind is None:
            return np.ones(len(directions), dtype=bool)
        return ((directions @ self.blind) ** 2).sum(axis=1) <= 1e-12 * (directions**2).sum(axis=1)


def classical(solution: Solution) -> Covariance:
    """The inverse information, times the dispersion."""
    return Covariance("classical", solution.residual_df if solution.model.family.has_dispersion else np.inf)
