"""Fits through a link, whose coefficients are often the logarithms of ratios."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ratios(ParametricFit):
    """For a fit whose coefficients act through a link."""

    @property
    def ratio_kind(self) -> str | None:
        """What the exponential of a coefficient is called, if it means anything."""
        if self.link == "log":
            if self.family.has_dispersion:
                return "mean ratio"
            # The mean of counts that are all 0 or 1 is a probability, unless it is taken per unit of time.
            roles = self.design.roles
            is_risk = self.design.response.zero_to_one and not (roles.exposure or roles.offset)
            return "risk ratio" if is_risk else "rate ratio"
        odds = "relative-risk ratio" if self.family.has_classes else "odds ratio"
        return {"logit": odds, "cloglog": "hazard ratio"}.get(self.link)

    def ratios(self, level: float = 0.95, method: str = "wald") -> pd.DataFrame:
        """Odds, risk, rate, hazard, mean or relative-risk ratios, as `ratio_kind` says.

        >>> import linstat
        >>> data = {"y": [0, 0, 1, 0, 1, 1], "g": list("aaabbb")}
        >>> float(linstat.logistic("y ~ g", data).ratios().loc["g[b]", "estimate"].round(6))
        4.0
        """
        if self.ratio_kind is None:
            raise DataError(f"The {self.link} link's coefficients are not log ratios. Use effects().")
        table = self.coefficients(level, method)
        with np.errstate(over="ignore"):
            table[["estimate", "lower", "upper"]] = np.exp(table[["estimate", "lower", "upper"]])
        table["se"] *= table["estimate"]
        return table


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RatioFit(RegressionFit, Ratios):
    """What `logistic`, `glm` and `multinomial` have beyond `ols`."""

    headline = ("r2", "pseudo_r2", "sigma", "dispersion", "alpha", *RegressionFit.headline)

    @property
    def title(self) -> str:
        named = self._title_with_link
        return f"{named}, by Firth's penalised likelihood" if self.solution.model.firth else named

    @property
    @abstractmethod
    def short_title(self) -> str:
        """Each model names itself."""

    @property
    def _title_with_link(self) -> str:
        return self.short_title
