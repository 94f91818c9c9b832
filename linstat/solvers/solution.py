"""What a solver hands back."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from linstat.core.types import Array
from linstat.solvers.linear import corner_of, whitening
from linstat.solvers.model import GlmModel, RegressionModel


@dataclass(frozen=True, eq=False)
class History:
    """The path that a solver took, from its start."""

    solver: str
    coef: Array
    """A row of the design's coefficients for each step."""
    loglik: Array
    """At each step. It is the penalised one for Firth's fit, and takes the dispersion as it ends up."""

    @classmethod
    def of(
        cls, solver: str, path: list[tuple[Array, float]], constant: float, dispersion: float
    ) -> "History":
        """From the design's coefficients and the loss at each step."""
        steps, losses = (np.array(part) for part in zip(*path, strict=True))
        return cls(solver, steps, constant - losses / dispersion)


@dataclass(frozen=True)
class Null:
    """The fit of a constant alone, or of nothing where the model spans no constant. It keeps the offset."""

    loglik: float
    deviance: float
    grouping: float = 0.0
    """What counting events among trials adds to every log-likelihood: the binomial coefficients."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """A maximum of any likelihood, in the coefficients of its linear predictors."""

    model: RegressionModel
    gamma: Array
    beta: Array
    """The design's coefficients, with zero for an aliased column."""
    information: Array
    """About gamma, at unit dispersion."""
    loglik: float
    nobs: int
    sizes: Array
    """The root mean square of each working column, in the unit of its predictor."""
    history: History | None = None

    @property
    def rank(self) -> int:
        """The number of free coefficients, any absorbed fixed effects included."""
        return len(self.gamma) + self.model.absorbed

    @property
    def residual_df(self) -> int:
        return self.nobs - self.rank

    @property
    def dispersion(self) -> float:
        """What multiplies the inverse information in a classical covariance."""
        return 1.0

    @property
    def is_least_squares(self) -> bool:
        """Whether the deviance is exactly quadratic, so that no test needs a refit."""
        return False

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are all zero, so that there is no error to estimate."""
        return self.dispersion == 0

    @property
    def corner(self) -> int:
        """How many of the last coefficients are a large factor's, which `root` takes first."""
        return 0

    @cached_property
    def root(self) -> Array:
        """U with UU′ the inverse information: compact if there is a `corner`, and otherwise a triangle."""
        if (root := whitening(self.information, len(self.information) - self.corner)) is None:
            raise np.linalg.LinAlgError("the information is not positive definite")
        return root

    def whitened(self, gammas: Array) -> Array:
        """U⁻¹ times a vector or columns: the same in coordinates where the information is the identity."""
        if self.corner:
            return self.root.T @ (self.information @ gammas)
        return solve_triangular(self.root, gammas, check_finite=False)

    @cached_property
    def bread(self) -> Array:
        """The inverse information."""
        return self.root @ self.root.T


@dataclass(frozen=True, eq=False, kw_only=True)
class GlmSolution(Solution):
    """A GLM's, whose information is the expected one."""

    model: GlmModel
    deviance: float
    pearson: float
    """The sum of squared Pearson residuals."""
    null: Null
    saved_corner: int | None = field(default=None, metadata={"saved": False})
    """A loaded fit's `corner`, which fixes the coordinates of its sandwich."""

    @cached_property
    def corner(self) -> int:
        return corner_of(self.information) if self.saved_corner is None else self.saved_corner

    @property
    def residual_df(self) -> int:
        return self.nobs * self.model.family.predictors - self.rank

    @property
    def dispersion(self) -> float:
        """Pearson's estimate, which is RSS/(n - p) for least squares."""
        return self.pearson / self.residual_df if self.model.family.has_dispersion else 1.0

    @property
    def is_least_squares(self) -> bool:
        return self.model.family.is_least_squares
