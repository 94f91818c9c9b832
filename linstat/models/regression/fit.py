"""A generalised linear model's fit, with what its deviance adds to the inference of any likelihood."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.covariances.sandwich import covariance_of
from linstat.inference.distributions import joint_test
from linstat.inference.prediction import is_no_probability
from linstat.inference.testing.anova import overall_test
from linstat.likelihood.family import Family
from linstat.models.fit import holding
from linstat.models.parametric import ParametricFit
from linstat.solvers.glm.solve import solve_nearby
from linstat.solvers.solution import GlmSolution


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegressionFit(ParametricFit):
    """The fit of `ols`, `logistic`, `glm` and `multinomial`."""

    abilities = ParametricFit.abilities | {"glm_residuals"}

    solution: GlmSolution

    @property
    def family(self) -> Family:
        return self.solution.model.family

    @property
    def spans_constant(self) -> bool:
        return self.solution.model.basis.has_constant

    def refit_without(self, rows: Rows, positions: Array) -> Self:
        rest, covariance = rows.without(positions), self.covariance
        dataset = self.dataset_of(rest)
        solution = solve_nearby(
            self.solution, rest, dataset.account.nobs, lambda: rows.take(np.unique(positions))
        )
        if solution is None:
            return self.refit(rest)
        covariance = covariance_of(solution, rest, covariance.kind, covariance.lags)
        return replace(self, **holding(dataset, self.options), solution=solution, covariance=covariance)

    def standardized(self, level: float = 0.95) -> pd.DataFrame:
        """Coefficients per standard deviation of their column and, for least squares, of the response."""
        rows, glimpse = self.rows, self.rows.glimpse(1)
        first = np.column_stack([glimpse.matrix(), glimpse.y])[0]

        def of(block: Block) -> tuple[float, Array, Array]:
            values, mass = (
                np.column_stack([block.matrix(), block.y]) - first,
                scaled(np.ones(len(block)), block.mass),
            )
            return mass.sum(), mass @ values, mass @ values**2

        total, sums, squares = rows.sum(of, cells=len(first))
        spreads = np.sqrt(np.maximum(squares - sums**2 / total, 0) / total * self.nobs / (self.nobs - 1))
        units = np.tile(spreads[:-1], self.family.predictors) / (
            spreads[-1] if self.family.is_least_squares else 1
        )
        table = self.coefficients(level)
        table[["estimate", "se", "lower", "upper"]] *= units[:, None]
        return table[units > 0]

    def _expected_table(self, data: Any) -> pd.DataFrame:
        table = super()._expected_table(data)
        if self.family.has_edge and (outside := is_no_probability(table.to_numpy())).any():
            table = table.mask(outside)
            table.attrs["notes"] = [
                f"The {self.link} link gives no probability from 0 to 1 in {outside.sum():,} of the rows, "
                "which so have no prediction."
            ]
        return table

    def _statistics(self) -> dict[str, float]:
        solution, null, family = self.solution, self.solution.null, self.family
        constant = int(solution.model.basis.has_constant)
        df = len(solution.gamma) - constant * family.predictors
        test: dict[str, float] = {}
        if family.is_least_squares or self.covariance.is_robust or solution.model.firth:
            overall = overall_test(self.estimate)
            statistic, p = overall.statistic, overall.p
            test = {} if overall.denominator_df is None else {"denominator_df": overall.denominator_df}
        else:
            gain = (
                null.deviance - solution.deviance
                if family.has_dispersion
                else 2 * (self.loglik - null.loglik)
            )
            statistic, p = joint_test(max(gain, 0) / solution.dispersion, df, self.covariance.df)
        null_loglik = null.loglik if self.has_likelihood else np.nan
        values = {"null_loglik": null_loglik, "deviance": solution.deviance, "null_deviance": null.deviance}
        values |= {"residual_df": solution.residual_df, "df": df, "statistic": statistic, "p": p} | test
        if family.is_least_squares:
            left = solution.deviance / null.deviance
            adjusted = 1 - left * (self.nobs - constant) / solution.residual_df
            return values | {"r2": 1 - left, "adj_r2": adjusted, "sigma": np.sqrt(solution.dispersion)}
        if family.has_dispersion:
            return values | {"dispersion": solution.dispersion}
        alpha = {"alpha": family.alpha} if hasattr(family, "alpha") else {}
        explained = 1 - (solution.loglik - null.grouping) / (
            null.loglik - null.grouping
        )  # as with a row a trial
        return values | {"pseudo_r2": explained} | alpha
