"""Ordinal regression: a response whose classes have an order, by a cumulative link."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, FormulaError, require_choice
from linstat.core.types import Array
from linstat.design.dataset import prepare
from linstat.design.lifting import lift
from linstat.design.roles import Roles
from linstat.likelihood.cumulative import Cumulative
from linstat.models.fit import Classifier
from linstat.models.likelihood.fit import LikelihoodFit, for_parts
from linstat.models.parametric import fit_likelihood
from linstat.models.regression.ratios import Ratios
from linstat.models.text import entry

MOST_CLASSES = 100
"""A row's information has an entry for each pair of cutpoints."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OrdinalFit(LikelihoodFit, Ratios, Classifier):
    """What `ordinal` gives. `coef` holds the slopes, which are positive for higher classes."""

    model = "ordinal"
    abilities = LikelihoodFit.abilities | {"cutpoints"}

    @property
    def family(self) -> Cumulative:
        family = self.solution.model.family
        assert isinstance(family, Cumulative)
        return family

    @property
    def link(self) -> str:
        return self.family.link

    @property
    def ratio_kind(self) -> str | None:
        return "odds ratio" if self.link == "logit" else None

    @property
    def short_title(self) -> str:
        return "Ordinal regression"

    @property
    def title(self) -> str:
        return f"{self.short_title} with the cumulative {self.link} link"

    @property
    def cutpoints(self) -> pd.Series:
        """θ in P(y ≤ class) = F(θ - x′β), each named by the classes that it separates."""
        names = [f"{low}|{high}" for low, high in pairwise(self.design.response.levels or ())]
        values = self._to_cutpoints @ self.solution.beta
        return pd.Series(values, pd.Index(names, name="cutpoint"), name="estimate")

    @property
    def ancillary(self) -> dict[str, float]:
        return {f"Cutpoint {name}": value for name, value in self.cutpoints.items()}

    def constants(self, level: float = 0.95) -> pd.DataFrame:
        """The cutpoints, with their standard errors and Wald intervals."""
        cutpoints, weights = self.cutpoints, self._to_cutpoints @ self.solution.model.to_design
        table = self.estimate.table(cutpoints.to_numpy(), weights, level, cutpoints.index)
        return table[["estimate", "se", "lower", "upper"]]

    @property
    def _to_cutpoints(self) -> Array:
        """A row of weights on beta for each: its spacing, less the intercept."""
        weights = np.eye(len(self.solution.beta))[len(self.design.names) - 1 :]
        weights[0], weights[:, 0] = 0, -1
        return weights

    def _statistics(self) -> dict[str, float]:
        return {name: value for name, value in super()._statistics().items() if "|" not in name}

    def _heading(self) -> list[str]:
        return [*super()._heading(), f"The classes are {' < '.join(self.design.response.levels or ())}."]

    def _headline(self) -> str:
        cutpoints = ", ".join(f"{name} {entry('estimate', value)}" for name, value in self.cutpoints.items())
        return "; ".join(filter(None, [f"Cutpoints {cutpoints}", super()._headline()]))


def ordinal(
    formula: str,
    data: Any,
    link: str = "logit",
    order: Sequence[object] | None = None,
    *,
    weights: str | None = None,
    offset: str | None = None,
    sampling_weights: str | None = None,
    cov: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    frequencies: str | None = None,
    id: str | None = None,
    memory: int | str | None = None,
) -> OrdinalFit:
    """Fit the probabilities of ordered classes, with one slope a term. Other options are those of `glm`.

    Args:
        link: "logit" (proportional odds), "probit" or "cloglog" (proportional hazards).
        order: The classes from lowest to highest. Numbers, labelled codes and ordered categoricals have
            their own order, and text needs this.
        weights: Taken as sampling weights, as for counts.

    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7], "y": ["low", "mid", "low", "high", "mid", "high", "high"]}
    >>> fit = ordinal("y ~ x", data, order=["low", "mid", "high"])
    >>> fit.coef.round(2).to_dict(), fit.cutpoints.round(2).to_dict()
    ({'x': 1.13}, {'low|mid': 2.7, 'mid|high': 5.15})
    """
    require_choice("link", link, Cumulative.links)
    roles = Roles(
        weights=weights,
        frequencies=frequencies,
        offset=offset,
        cluster=cluster,
        time=time,
        id=id,
        sampling_weights=sampling_weights,
    )
    formula, roles = lift(formula, roles)
    dataset = prepare(formula, data, roles, response="ordered", order=order, memory=memory, others=[None])
    design = dataset.design
    levels = design.response.levels or ()
    if len(levels) > MOST_CLASSES:
        raise DataError(
            f"{design.response.label} has {len(levels):,} classes, and ordinal takes up to {MOST_CLASSES}. "
            "Merge neighbouring classes or, for a measurement, use ols."
        )
    if not design.layout.intercept:
        raise FormulaError(
            "The cutpoints are an ordinal model's intercepts, and cannot be left out. "
            "Take the 0 or the -1 out of the formula."
        )
    family = Cumulative(link, len(levels))
    own = {"link": None if link == "logit" else link, "order": None if order is None else list(levels)}
    return fit_likelihood(OrdinalFit, for_parts(dataset, family), family, cov, lags, own=own)
