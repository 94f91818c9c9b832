"""Are the errors close enough to normal?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    require_residuals,
    residuals_of,
    sample_of,
    sampling,
)
from linstat.diagnostics.evidence.totals import totals_of
from linstat.diagnostics.finding import Finding, Remedy, as_note, severity
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, percent, ratio_size
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit

MATERIAL_LIMIT = 0.6
"""Standard deviations by which a 95% prediction limit is misplaced."""
TOO_WIDE, TOO_NARROW = 1.25, 1.4
"""The factors by which a 50% prediction interval is wrong. Light tails do less harm than heavy ones."""


def ask(fit: RegressionFit) -> Finding | None:
    if not fit.family.is_normal:
        return None
    require_residuals(fit, 6)
    moments = totals_of(fit).sums["moments"]
    return judged(fit, residuals_of(fit).standardized, moments, sampling(fit), partial(_remedy, fit))


def judged(
    fit: ParametricFit, residuals: Array, moments: Array, scope: str, remedy: Callable[[float], Remedy]
) -> Finding:
    """The finding on some standardised residuals.

    Args:
        moments: The sums of their powers 0 to 4, over all rows if those are at hand.
        scope: A sentence on the sample, if they are of one.
        remedy: What to do, given the skewness.
    """
    residuals, (skewness, kurtosis) = np.sort(residuals), shape(moments)
    p = straightness(residuals)
    figures = f"skewness {skewness:z.2f}, excess kurtosis {kurtosis:z.2f}; {evidence(p)}"
    if p >= EVIDENCE:
        return Finding("ok", f"The residuals are consistent with a normal distribution ({figures}).{scope}")
    low, high = np.quantile(residuals, [0.025, 0.975])
    limits, width = misplacement(residuals)
    kind = "have heavier tails than a normal's" if kurtosis > 0 else "have lighter tails than a normal's"
    if abs(skewness) > 0.5 and abs(low + high) > 0.4:
        kind = f"are skewed to the {'right' if skewness > 0 else 'left'}"
    message = f"The residuals {kind} ({figures})."
    if limits >= width:
        message += (
            f" The middle 95% of them run from {low:.1f} to {high:.1f} standard deviations, where prediction "
            "intervals assume -2.0 to 2.0."
        )
    else:
        inside = float(np.mean(np.abs(residuals) < 0.6745))
        message += f" A 50% prediction interval holds {percent(inside)} of them."
    consequence = max(limits, width)
    if consequence < 1:
        return Finding(
            "note",
            f"{message} That is too little to matter for most uses.{scope}",
            consequence=as_note(consequence) if fit.covariance.is_robust else consequence,
        )
    message += " The coefficients' intervals depend far less on normality."
    if fit.covariance.is_robust:
        message += f" Robust ones do not assume it.{scope}"
        return Finding("note", message, remedy(skewness), as_note(consequence))
    return Finding(severity(consequence), message + scope, remedy(skewness), consequence)


def misplacement(residuals: Array) -> tuple[float, float]:
    """How wrong a 95% prediction interval's limits are, and a 50% one's width, in material multiples."""
    low, first, third, high = np.quantile(residuals, [0.025, 0.25, 0.75, 0.975])
    limits = max(abs(low + 1.96), abs(high - 1.96)) / MATERIAL_LIMIT
    middle = (third - first) / 1.349
    return limits, min(ratio_size(middle, TOO_WIDE if middle < 1 else TOO_NARROW), 5)


def _log_is_more_normal(fit: RegressionFit) -> bool:
    block = sample_of(fit)
    try:
        logged = residuals_of(fit.refit(Rows.of(replace(block, y=np.log(block.y)))))
    except (LinstatError, Unanswerable):
        return False
    return max(misplacement(logged.standardized)) < 0.8 * max(misplacement(residuals_of(fit).standardized))


def shape(moments: Array) -> tuple[float, float]:
    """Skewness and excess kurtosis, from the sums of powers 0 to 4."""
    _, mean, second, third, fourth = moments / moments[0]
    variance = max(second - mean**2, 1e-300)
    return (
        float((third - 3 * mean * second + 2 * mean**3) / variance**1.5),
        float((fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3),
    )


def normal_scores(count: int) -> Array:
    """Where the sorted values of a normal sample are expected, by Blom's rule."""
    return special.ndtri((np.arange(1, count + 1) - 0.375) / (count + 0.25))


def straightness(ordered: Array) -> float:
    """The p-value of the Q-Q plot's correlation: Shapiro and Francia's test, in Royston's approximation."""
    u = np.log(len(ordered))
    v = np.log(u)
    gap = 1 - np.corrcoef(ordered, normal_scores(len(ordered)))[0, 1] ** 2 if np.ptp(ordered) else 1
    z = (np.log(max(gap, 1e-300)) + 1.2725 - 1.0521 * (v - u)) / (1.0308 - 0.26758 * (v + 2 / u))
    return float(special.ndtr(-z))


def _remedy(fit: RegressionFit, skewness: float) -> Remedy:
    call, design = Call.of(fit), fit.design
    if fit.family.is_least_squares and not design.roles.weights and np.isin(sample_of(fit).y, (0, 1)).all():
        logistic = call.changed({"family": None, "link": None}, model="logistic")
        return Remedy("The response is 0 or 1, so model its odds.", logistic)
    if skewness > 0.5 and (logged := formulas.logged_response(fit)) and _log_is_more_normal(fit):
        return Remedy("Try the log of the response.", call.changed(formula=logged))
    advice = "Do not rely on the prediction intervals."
    if fit.covariance.is_robust:
        return Remedy(advice)
    return Remedy(f"{advice} Robust standard errors do not assume normality.", call.changed({"cov": "HC3"}))
