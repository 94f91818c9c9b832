"""The tobit model: linear regression of a response that is censored at known limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linstat.core.errors import DataError, is_number
from linstat.design.dataset import prepare
from linstat.design.lifting import lift
from linstat.design.roles import Roles
from linstat.likelihood.censored import CensoredNormal
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.models.parametric import fit_likelihood


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TobitFit(LikelihoodFit):
    """What `tobit` gives. `coef` is of the latent mean; predictions and effects, of the censored one."""

    model = "tobit"
    headline = ("sigma", *LikelihoodFit.headline)

    @property
    def short_title(self) -> str:
        return "Tobit regression"

    @property
    def title(self) -> str:
        sides = (("lower", "below"), ("upper", "above"))
        limits = [f"{side} at {self.options[name]:.10g}" for name, side in sides if name in self.options]
        return f"{self.short_title}, censored {' and '.join(limits)}"


def tobit(
    formula: str,
    data: Any,
    *,
    lower: float | None = None,
    upper: float | None = None,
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
) -> TobitFit:
    """Fit a normal linear model to a response that piles up at a limit. Other options are those of `glm`.

    Args:
        lower: A response at or below it is known only to be no greater. It is on the response's scale in
            the formula, so with `log(y)` it is a logarithm.
        upper: A response at or above it is known only to be no less.
        weights: Taken as sampling weights, as for counts.

    >>> fit = tobit("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [0, 0, 2, 1, 4, 4]}, lower=0)
    >>> fit.coef.round(2).to_dict(), float(fit.statistics()["sigma"].round(2))
    ({'Intercept': -2.72, 'x': 1.19}, 0.85)
    """
    limits = {name: value for name, value in (("lower", lower), ("upper", upper)) if value is not None}
    for name, value in limits.items():
        if not is_number(value) or math.isnan(value):
            raise DataError(
                f"{name} is a number, the limit at which the response is censored, not {value!r}."
            )
    limits = {name: float(value) for name, value in limits.items()}
    family = CensoredNormal(**limits)
    if family.lower >= family.upper:
        raise DataError(f"lower is {family.lower:g}, but must be less than upper, which is {family.upper:g}.")
    if not (limits := {name: value for name, value in limits.items() if math.isfinite(value)}):
        raise DataError(
            "tobit needs the limit at which the response is censored: give lower=0, say, or upper."
        )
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
    dataset = prepare(formula, data, roles, memory=memory, others=[None])
    if not dataset.rows.sum(lambda block: int(family.tallies(block.y)["uncensored"].sum())):
        raise DataError(
            f"Every value of {dataset.design.response.label} is censored, so nothing shows its scale. "
            "Check the limits, or use logistic for the side that it falls on."
        )
    return fit_likelihood(TobitFit, dataset, family, cov, lags, own=limits).tallied()
