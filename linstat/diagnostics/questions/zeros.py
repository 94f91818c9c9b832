"""Are there as many zeros as the model of counts expects?"""

import numpy as np
from scipy import special

from linstat.diagnostics.evidence.examination import EVIDENCE
from linstat.diagnostics.evidence.totals import totals_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import counted, evidence, percent
from linstat.models.regression.fit import RegressionFit

MATERIAL_SHARE = 0.05
"""By which the chance of a zero is misjudged."""


def ask(fit: RegressionFit) -> Finding | None:
    if not fit.family.is_count:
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
    if seen < expected:
        advice = "If a count of zero could not be recorded, model the count less one." if not seen else ""
        return Finding("note", message, Remedy(advice), min(consequence, 0.9))
    call = Call.of(fit)
    if not fit.family.nuisance:
        advice = "Try the negative binomial, which expects more zeros."
        remedy = Remedy(advice, call.changed({"family": "negative_binomial"}))
    else:
        any_at_all = formulas.with_response(fit.design, f"I({fit.design.response.expression} > 0)")
        advice = "Zeros may have a cause of their own. Model whether there is any count, beside this fit."
        options = {"family": "binomial", "link": "cloglog", "firth": True}  # a level may have no zero at all
        remedy = Remedy(advice, call.changed(options, formula=any_at_all))
    return Finding(severity(consequence), message, remedy, consequence)
