"""Are there as many zeros as the model of counts expects?"""

import numpy as np
from scipy import special

from linstat.diagnostics.evidence.examination import EVIDENCE, sample_of
from linstat.diagnostics.evidence.rivals import on_sample
from linstat.diagnostics.evidence.totals import totals_of
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy, severity
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import counted, evidence, percent
from linstat.likelihood.counts import NegativeBinomial
from linstat.likelihood.row import RowLikelihood
from linstat.likelihood.zeros import Hurdle, ZeroInflated
from linstat.models.abilities import has_risk_ratios
from linstat.models.regression.fit import RegressionFit

MATERIAL_SHARE = 0.05
"""By which the chance of a zero is misjudged."""
_NEWTON = {"firth": None, "solver": None}


def ask(fit: RegressionFit) -> Finding | None:
    if not fit.family.is_count or has_risk_ratios(fit):
        return None
    seen, expected, variance = totals_of(fit).sums["zeros"]
    p = 2 * special.ndtr(-max(abs(seen - expected) - 0.5, 0) / np.sqrt(variance + 0.25))
    foreseen = f"{expected:,.0f}" if expected >= 1 else "fewer than one"
    message = f"The data have {counted(seen, 'zero')}, and the model expects {foreseen}"
    if p >= EVIDENCE:
        return Finding("ok", f"{message}.")
    message += (
        f" ({evidence(p)}): it puts the chance of a zero at {percent(expected / fit.nobs)}, against "
        f"{percent(seen / fit.nobs)} seen."
    )
    consequence = abs(seen - expected) / fit.nobs / MATERIAL_SHARE
    if seen > expected:
        return Finding(severity(consequence), message, _for_more_zeros(fit), consequence)
    remedy = Remedy("If a count of zero could not be recorded, model the count minus one.")
    if seen:
        remedy = _for_fewer_zeros(fit) if consequence >= 1 else NO_REMEDY
    return Finding("note", message, remedy, min(consequence, 0.9))


def _for_more_zeros(fit: RegressionFit) -> Remedy:
    """Overdispersion and inflation both bring zeros, so each is tried, and the best by BIC is offered."""
    wider, inflated = {"family": "negative_binomial"}, {"zero": "~ 1"}
    rivals: list[tuple[RowLikelihood, dict[str, str]]] = [
        (ZeroInflated(overdispersed=True), wider | inflated)
    ]
    if fit.family.overdispersion is None:
        rivals += [(ZeroInflated(), inflated), (NegativeBinomial(), wider)]
    else:
        rivals += [(ZeroInflated(alpha_is_zero=True), wider | inflated)]
    penalty = np.log(len(sample_of(fit)))
    tried = [
        (penalty * (found.solution.rank + family.nuisance) - 2 * found.solution.loglik, options)
        for family, options in rivals
        if (found := on_sample(fit, family))
    ]
    if not tried:
        return Remedy(
            "Zeros may have a cause of their own. Model whether there is any count, beside this fit."
        )
    options = min(tried, key=lambda each: each[0])[1]
    advice = "Try the negative binomial, which expects more zeros."
    if "zero" in options:
        advice = "Zeros may have a cause of their own. Fit a zero-inflated model, and try predictors in zero."
    return Remedy(advice, Call.of(fit).changed(options | _NEWTON))


def _for_fewer_zeros(fit: RegressionFit) -> Remedy:
    advice = "A hurdle model fits the zeros apart from the other counts, and so allows fewer."
    if on_sample(fit, Hurdle(), fit.design.parts[0]) is None:
        return Remedy(advice)
    terms = formulas.replacing(fit.design, ()).removeprefix(fit.design.response.expression).strip()
    return Remedy(advice, Call.of(fit).changed({"hurdle": terms} | _NEWTON))
