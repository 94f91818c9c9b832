"""Ridge regression: the likelihood with a quadratic penalty, which shrinks every coefficient."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from linstat.core.limits import require_square
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.roles import Roles
from linstat.models.fit import Classifier, options_of
from linstat.models.penalised.fit import (
    Grid,
    PenalisedFit,
    by_family,
    prepare_penalised,
    read_grid,
    read_penalty,
)
from linstat.models.penalised.ridge_path import solve_ridge
from linstat.models.text import number
from linstat.solvers.penalised.scaling import Scaling

RULES = {
    "gcv": "generalised cross-validation",
    "loo": "leave-one-out cross-validation",
    "hkb": "the Hoerl-Kennard-Baldwin rule",
    "lw": "the Lawless-Wang rule",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RidgeFit(PenalisedFit):
    """What `ridge` gives.

    >>> data = {"x": [1, 2, 3, 4, 5], "z": [1, 2, 3, 5, 4], "y": [1, 3, 2, 5, 4]}
    >>> fit = ridge("y ~ x + z", data, k=0.1, grid=[0, 0.1, 1])
    >>> fit.se.round(2).tolist(), fit.path["vif"]["x"].round(2).tolist()
    ([0.98, 0.37, 0.37], [5.26, 1.49, 0.15])
    """

    model = "ridge"
    abilities = PenalisedFit.abilities | {"standard_errors"}
    symbol = "k"
    predictive_rule = "loo"
    headline = ("r2", "pseudo_r2", "sigma", "effective_df", *PenalisedFit.headline)

    k: float
    residual_df: float
    """n - tr(2H - H²), the intercept included in H."""
    criteria: dict[str, float]
    """`loo` and, for least squares, `gcv`, at this k."""
    unit_errors: Array
    """The standard errors at unit dispersion."""
    vif: Array
    covariance_root: Array | None
    """Times its transpose, the covariance at unit dispersion."""

    @property
    def title(self) -> str:
        kind = {"binomial": "Logistic ridge", "poisson": "Poisson ridge"}.get(self.family.name, "Ridge")
        return f"{kind} regression"

    @property
    def dispersion(self) -> float:
        return self.deviance / self.residual_df if self.family.has_dispersion else 1.0

    @property
    def se(self) -> pd.Series:
        """Standard errors at this k. They measure the estimates' spread, and ignore their bias."""
        return pd.Series(self.unit_errors * np.sqrt(self.dispersion), self.terms, name="se")

    @property
    def cov(self) -> pd.DataFrame:
        """The estimates' covariance, which ignores their bias."""
        if (root := self.covariance_root) is None:
            require_square(len(self.beta))
            root = self.deletion[1].covariance_root()
        return pd.DataFrame(self.dispersion * (root @ root.T), self.terms, self.terms)

    @property
    def chosen_by(self) -> str | None:
        """The rule, in words."""
        if self.rule == "loo" and not self.family.is_least_squares:
            return f"approximate {RULES['loo']}"
        return self.rule and RULES[self.rule]

    @property
    def notes(self) -> list[str]:
        grid, notes = self.trace.grid, super().notes
        if self.rule in ("gcv", "loo") and len(grid) > 1 and self.k and self.k in (grid[0], grid[-1]):
            own = isinstance(self.options.get("grid"), list)
            end, meaning = (
                ("largest", "the predictors do no better than the intercept alone")
                if self.k == grid[-1]
                else ("smallest", "a smaller one would change little, or leave too few df to judge it")
            )
            notes.append(f"The best k is the {end} that was tried: {'widen the grid' if own else meaning}.")
        return notes

    def refit(self, rows: Rows) -> Self:
        """At this k, which is not chosen again."""
        options = self.options | {"k": self.k, "grid": [self.k]}
        return replace(self, **solve_ridge(self.dataset_of(rows), self.family, options))

    def dfbetas(self) -> pd.DataFrame:
        """How far each observation moves each coefficient, in standard errors with σ estimated without it."""
        rows, deletion = self.deletion
        return pd.DataFrame(deletion.dfbetas(rows), self.rows.labels(), self.terms)

    def _as_ridge(self) -> tuple[Rows, Array, Scaling, float]:
        return self.rows, self.beta, self.scaling, self.k

    def _coefficients(self) -> dict[str, Array]:
        return {"estimate": self.beta, "se": self.se.to_numpy(), "vif": np.asarray(self.vif)}

    def _statistics(self) -> dict[str, float]:
        sigma = {"sigma": np.sqrt(self.dispersion)} if self.family.has_dispersion else {}
        return (
            {"k": self.k} | super()._statistics() | {"residual_df": self.residual_df} | sigma | self.criteria
        )

    def _footing(self) -> list[str]:
        how = f"chosen by {self.chosen_by}" if self.rule else "as given"
        columns = "standardised" if self.standardize else "unscaled"
        return [
            f"k = {number(self.k)}, {how}, on {columns} columns.",
            "Standard errors ignore the bias from shrinkage, so there are no tests or intervals.",
            *super()._footing(),
        ]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialRidgeFit(RidgeFit, Classifier):
    """What `ridge` gives for the binomial family."""


ridge_fit = partial(by_family, RidgeFit, BinomialRidgeFit)


def ridge(
    formula: str,
    data: Any,
    *,
    k: float | str = "gcv",
    grid: Grid = None,
    family: str = "gaussian",
    standardize: bool = True,
    event: object = None,
    offset: str | None = None,
    exposure: str | None = None,
    id: str | None = None,
    memory: int | str | None = None,
) -> RidgeFit:
    """Minimise deviance/(2n) + k/2·‖β‖², with the intercept unpenalised. Other options are those of `glm`.

    Args:
        k: A number, or the rule that chooses it: "gcv", "loo" (leave-one-out), "hkb" (Hoerl, Kennard and
            Baldwin) or "lw" (Lawless and Wang). Binomial and Poisson fits take "gcv" to mean "loo".
        grid: The values of k in `path`, among which "gcv" and "loo" then choose; or how many to try.
        family: "gaussian", "binomial" or "poisson".
        standardize: Whether the penalty acts on columns of unit variance. Estimates are in the data's units.

    >>> ridge("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}, k=1).coef.round(2).to_dict()
    {'Intercept': 1.5, 'x': 0.4}
    """
    own = {"k": read_penalty("k", k, list(RULES)), "grid": read_grid(grid), "family": family, "event": event}
    roles = Roles(offset=offset, exposure=exposure, id=id)
    dataset, distribution = prepare_penalised(formula, data, roles, family, event, memory)
    options = options_of(dataset, own | {"standardize": bool(standardize)})
    return ridge_fit(**solve_ridge(dataset, distribution, options))
