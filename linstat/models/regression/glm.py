"""Generalised linear models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linstat.core.errors import DataError
from linstat.design.dataset import prepare
from linstat.design.lifting import lift
from linstat.design.roles import Roles
from linstat.likelihood.catalogue import family_named
from linstat.likelihood.family import ScalarFamily
from linstat.models.fit import Classifier
from linstat.models.likelihood.zeros import TwoPartFit, fit_two_parts
from linstat.models.parametric import fit_likelihood
from linstat.models.regression.ratios import RatioFit
from linstat.solvers.optimisers import Solver


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GlmFit(RatioFit):
    """What `glm` gives."""

    model = "glm"

    @property
    def short_title(self) -> str:
        title = self.family.title
        return f"{title[0].upper()}{title[1:]} regression"

    @property
    def _title_with_link(self) -> str:
        return f"{self.short_title} with the {self.link} link"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialFit(GlmFit, Classifier):
    """What `glm` gives for the binomial family."""


def glm(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    link: str | None = None,
    zero: str | None = None,
    hurdle: str | None = None,
    weights: str | None = None,
    trials: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    event: object = None,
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
) -> GlmFit | TwoPartFit:
    """Fit a generalised linear model. The other options are those of `ols` and `logistic`.

    Args:
        family: "gaussian", "binomial", "poisson", "negative_binomial" or "gamma"; or "quasipoisson" for any
            amount from zero, or "quasibinomial" for any share, each with a free dispersion.
        link: Gaussian: "identity" or "log". Binomial: "logit", "probit", "cloglog", "log" or "identity".
            Counts: "log". Gamma: "log", "inverse" or "identity". The first of each is the default.
        zero: For zero-inflated counts, the formula of the log-odds of an excess zero, as in "~ z" or "~ 1".
        hurdle: For hurdle counts, the formula of the log-odds of a positive count.
        weights: The column of precisions, for a family with a dispersion. For the binomial and for
            counts it holds sampling weights, whose scale does not matter, and the covariance is a sandwich
            unless cov="classical" asks that each weight multiply its row's log-density as it stands.
        trials: The column of binomial trials, among which the response counts events.
        offset: A column that is added to the linear predictor.
        exposure: A column whose logarithm is added instead, so that the coefficients describe rates.

    >>> data = {"cases": [2, 3, 8, 12], "g": list("aabb"), "years": [10, 10, 20, 20]}
    >>> fit = glm("cases ~ g", data, family="poisson", exposure="years")
    >>> float(fit.ratios().loc["g[b]", "estimate"].round(6))
    2.0
    """
    distribution = family_named(family, link)
    roles = Roles(
        weights, frequencies, trials, offset, exposure, cluster, time, id, sampling_weights=sampling_weights
    )
    formula, roles = lifted_for(distribution, formula, roles, event)
    if zero is not None or hurdle is not None:
        if firth or solver != "newton":
            raise DataError("A zero-inflated or hurdle model takes neither firth nor solver. Leave them out.")
        parts = {"family": family, "link": link, "zero": zero, "hurdle": hurdle}
        return fit_two_parts(formula, data, roles, distribution, parts, cov, lags, memory)
    is_share = distribution.is_quasi and roles.trials is None and event is None
    binomial = distribution.is_binary and not is_share
    dataset = prepare(
        formula,
        data,
        roles,
        response="event" if binomial else "number",
        event=event,
        memory=memory,
        absorb=True,
    )
    own = {"family": family, "link": link, "event": event}
    if dataset.design.absorbed:
        from linstat.models.absorbed.solving import fit_absorbed

        return fit_absorbed(dataset, distribution, data, memory, cov, lags, solver, firth=firth, own=own)
    return fit_likelihood(
        BinomialFit if binomial else GlmFit, dataset, distribution, cov, lags, solver, firth=firth, own=own
    )


def lifted_for(family: ScalarFamily, formula: str, roles: Roles, event: object) -> tuple[str, Roles]:
    """The formula and the roles as `lift` gives them, once they are known to suit the family."""
    binomial, rates = family.is_binary, family.link in ("log", "cloglog")
    if not binomial and (roles.trials is not None or event is not None):
        raise DataError(f'trials and event go with family="binomial", not with "{family.name}".')
    if roles.exposure is not None and not rates:
        raise DataError(
            f"exposure multiplies a rate, which the {family.link} link does not model. Use offset."
        )
    return lift(formula, roles, rates=rates, trials=binomial)
