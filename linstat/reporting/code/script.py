"""What a translation gives: lines of code, and each way in which their results are not the report's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from linstat.models.parametric import ParametricFit

Quantity = Literal["estimates", "errors", "loglik", "withheld", "maximum", "digits"]
"""What may differ. "withheld" is what a program prints where the report has nothing. "maximum" is everything,
if the program's search falls short, and "digits" is everything from its third digit on."""
NO_LIKELIHOOD = "The model has no full likelihood, so any log-likelihood or AIC printed here means nothing."


@dataclass(frozen=True)
class Script:
    """Its lines leave the model in `fit`, and print it. With no lines, the program lacks the model."""

    lines: Sequence[str]
    differences: Mapping[Quantity, str] = field(default_factory=dict)
    """A sentence for each quantity that is not the report's. All others are, and the tests hold that."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def may_stop_short(package: str, loglik: float) -> dict[Quantity, str]:
    """For a package whose general-purpose optimiser can end below the maximum, often with no warning."""
    return {"maximum": f"If logLik(fit) is below {loglik:.4f}, {package}'s search has missed the maximum."}


def numerical_hessian(package: str) -> str:
    return (
        f"{package}'s Hessian is numerical, so its standard errors may differ in the third digit, or "
        "by more where a predictor has large values."
    )


def classical_errors(fit: ParametricFit) -> dict[Quantity, str]:
    """For a script that has no robust errors."""
    if not fit.covariance.is_robust:
        return {}
    return {"errors": f"R gives classical standard errors, not {fit.covariance.description} ones."}


def cluster_correction(fit: ParametricFit) -> str:
    """The small-sample factor of two-way or sampled clusters."""
    covariance, count = fit.covariance, min(fit.covariance.clusters.values())
    if covariance.kind == "survey":
        return f"{count} / {count - 1}"
    return f"{count} / {count - 1} * {fit.nobs - 1} / {fit.nobs - fit.solution.rank + covariance.nested}"


def nested_factor(fit: ParametricFit) -> str:
    """What takes the effects that are nested in the clusters out of another program's n - p."""
    left = fit.nobs - fit.solution.rank
    return f"{left} / {left + fit.covariance.nested}"
