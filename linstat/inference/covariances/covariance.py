"""The covariance of the estimates, and what it cannot say."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from linstat.core.types import Array
from linstat.solvers.linear import lengths
from linstat.solvers.solution import Solution

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "CR2")
_CLUSTERED = {
    "cluster": "cluster-robust",
    "two-way": "two-way cluster-robust",
    "CR2": "CR2 cluster-robust",
    "survey": "design-based",
}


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
    """One of `KINDS`, "cluster", "two-way", or "survey" for a sample of rows or of clusters."""
    df: float
    """The degrees of freedom of its t and F tests; infinite for z and chi-square."""
    meat: Array | None = None
    """None for the classical covariance."""
    blind: Array | None = None
    """Orthonormal directions in which the residuals vanish by construction, so a sandwich sees no noise."""
    groups: int | None = None
    """The number of clusters, the lesser if there are two, or of distinct times."""
    lags: int | None = None
    small_sample: SmallSample | None = None
    """It takes the place of `df` in tests and intervals."""
    nested: int = 0
    """The effects that are nested in the clusters, which no small-sample correction counts."""
    clusters: dict[str, int] = field(default_factory=dict)
    """Each column that it is clustered by, with its number of clusters."""

    @property
    def is_robust(self) -> bool:
        return self.kind != "classical"

    @property
    def description(self) -> str:
        """How a caption names it."""
        if self.clusters:
            counts = " and ".join(f"{count:,} clusters of {name}" for name, count in self.clusters.items())
            return f"{_CLUSTERED[self.kind]} ({counts})"
        if self.kind == "HAC":
            return f"Newey-West ({self.lags} {'lag' if self.lags == 1 else 'lags'})"
        if self.kind == "survey":
            return "robust (for sampling weights)"
        return f"heteroskedasticity-robust ({self.kind})" if self.is_robust else self.kind

    @property
    def blind_cause(self) -> str:
        """Why it cannot estimate something."""
        if self.clusters:
            cause = (
                "it rests on what is fitted within a single cluster, whose residuals then show no variation"
            )
            return f"{cause}, or its two-way variance is negative" if self.kind == "two-way" else cause
        if self.kind == "HAC":
            return "it rests on what is fitted at a single time, whose residuals then show no variation"
        return "it rests on rows that are fitted exactly (leverage 1, or no spread), which show no variation"

    def sees(self, directions: Array) -> Array:
        """For each row, a direction in whitened coordinates, whether its variance can be estimated."""
        if self.blind is None:
            return np.ones(len(directions), dtype=bool)
        return lengths(directions @ self.blind) <= 1e-6 * lengths(directions)


def classical(solution: Solution) -> Covariance:
    """The inverse information, times the dispersion."""
    return Covariance("classical", solution.residual_df if solution.model.family.has_dispersion else np.inf)
