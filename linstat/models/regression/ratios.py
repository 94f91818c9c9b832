"""Fits through a link, whose coefficients are often the logarithms of ratios."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, listing
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit
from linstat.models.steps import checked_steps, column_steps, powers, stepped


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ratios(ParametricFit):
    """For a fit whose coefficients act through a link."""

    @property
    def ratio_kind(self) -> str | None:
        """The name of an exponentiated coefficient, such as "odds ratio", or None."""
        if self.link == "log":
            roles = self.design.roles
            if self.family.is_binary:
                return "risk ratio" if self.design.response.kind == "event" else "mean ratio"
            if self.family.has_dispersion and not (self.family.is_quasi and roles.exposure):
                return "mean ratio"
            # The mean of counts that are all 0 or 1 is a probability, unless it is taken per unit of time.
            is_risk = self.design.response.zero_to_one and not (roles.exposure or roles.offset)
            return "risk ratio" if is_risk else "rate ratio"
        odds = "relative-risk ratio" if self.family.has_classes else "odds ratio"
        return {"logit": odds, "cloglog": "hazard ratio"}.get(self.link)

    def ratios(
        self,
        level: float = 0.95,
        method: str = "wald",
        *,
        per: Mapping[str, float] | None = None,
        resamples: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Odds, risk, rate, hazard, mean or relative-risk ratios, as `ratio_kind` says.

        A number's ratio is for one unit of it, or for its step in `per`, as in {"age": 10}.

        >>> import linstat
        >>> data = {"y": [0, 0, 1, 0, 1, 1], "g": list("aaabbb")}
        >>> float(linstat.logistic("y ~ g", data).ratios().loc["g[b]", "estimate"].round(6))
        4.0
        """
        if self.ratio_kind is None:
            raise DataError(f"The {self.link} link's coefficients are not log ratios. Use effects().")
        per = checked_steps(per, [name for name, _ in powers(self.design).values()])
        table = stepped(
            self.coefficients(level, method, resamples=resamples, seed=seed), column_steps(self.design, per)
        )
        if per:
            steps = listing((f"{step:,.12g} in {name}" for name, step in per.items()), most=len(per))
            table.attrs["notes"] = [*table.attrs["notes"], f"Ratios are for an increase of {steps}."]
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
