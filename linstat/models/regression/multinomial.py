"""Multinomial logistic regression: each class's log-odds against a reference class are linear."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linstat.design.dataset import prepare
from linstat.design.roles import Roles
from linstat.likelihood.multinomial import Multinomial
from linstat.models.fit import Classifier
from linstat.models.parametric import fit_likelihood
from linstat.models.regression.ratios import RatioFit
from linstat.solvers.optimisers import Solver


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MultinomialFit(RatioFit, Classifier):
    """What `multinomial` gives. Its coefficients are indexed by class and term."""

    model = "multinomial"

    @property
    def short_title(self) -> str:
        return "Multinomial logistic regression"

    def _heading(self) -> list[str]:
        return [*super()._heading(), f"The reference class is {(self.design.response.levels or ())[0]}."]


def multinomial(
    formula: str,
    data: Any,
    *,
    reference: object = None,
    firth: bool = False,
    sampling_weights: str | None = None,
    cov: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    frequencies: str | None = None,
    solver: str | Solver = "newton",
    id: str | None = None,
    memory: int | str | None = None,
) -> MultinomialFit:
    """Fit the probabilities of unordered classes. The other options are those of `ols` and `logistic`.

    Args:
        reference: The class that the others are compared with; by default the first.

    >>> fit = multinomial("y ~ 1", {"y": list("abbcccc")})
    >>> fit.ratios()["estimate"].round(6).to_dict()
    {('b', 'Intercept'): 2.0, ('c', 'Intercept'): 4.0}
    """
    roles = Roles(
        frequencies=frequencies, cluster=cluster, time=time, id=id, sampling_weights=sampling_weights
    )
    dataset = prepare(formula, data, roles, response="classes", reference=reference, memory=memory)
    family = Multinomial(classes=len(dataset.design.response.levels or ()))
    return fit_likelihood(
        MultinomialFit, dataset, family, cov, lags, solver, firth=firth, own={"reference": reference}
    )
