"""Are there enough events for this many coefficients?"""

import numpy as np

from linstat.core.errors import LinstatError
from linstat.diagnostics.evidence.examination import Unanswerable, has_outcomes
from linstat.diagnostics.evidence.totals import totals_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import Move, counted, percent, slopes
from linstat.models.regression.fit import RegressionFit
from linstat.models.regression.solving import estimate_on

AMPLE = 10
"""Events per coefficient: the usual rule."""
SCARCE = 3
"""With no more than these, small-sample bias is the rule."""
MATERIAL_BIAS = 0.1
"""In standard errors."""
MOST_COEFFICIENTS = 500


def ask(fit: RegressionFit) -> Finding | None:
    if fit.family.has_dispersion:
        return None
    events, what = _rarest(fit)
    basis = fit.solution.model.basis
    coefficients = max(basis.rank - basis.has_constant, 1)
    each = events / coefficients
    message = (
        f"There {'is' if events == 1 else 'are'} {what} for {counted(coefficients, 'coefficient')}: "
        f"{each:,.1f} each."
    )
    if each >= AMPLE:
        return Finding("ok", message)
    if fit.solution.model.firth:
        message += " Firth's penalty removes most of the bias that this causes, but the intervals stay wide."
        return Finding("note", message, consequence=0.05)
    if len(fit.solution.gamma) > MOST_COEFFICIENTS:
        raise Unanswerable(
            f"with {each:.1f} events per coefficient, bias is likely, but measuring it is limited to "
            f"{MOST_COEFFICIENTS} coefficients"
        )
    assert fit.dataset is not None
    try:
        steadied = estimate_on(fit.dataset, fit.family, firth=True).coef
    except LinstatError as error:
        raise Unanswerable(
            f"with {each:.1f} events per coefficient, bias is likely, but Firth's fit failed: {error}"
        ) from None
    estimate = fit.estimate
    biases = np.nan_to_num(np.abs(steadied - estimate.coef) / estimate.se) * slopes(fit)
    worst = int(biases.argmax())
    if biases[worst] < MATERIAL_BIAS / 10:
        message += " With so few, Wald intervals are unreliable, but Firth's correction finds no bias."
        return Finding("note", message, consequence=0.05)
    move = Move.of(estimate, worst, steadied[worst])
    message += (
        " With so few, estimates tend to be too large and Wald intervals unreliable. Firth's correction "
        f"takes {move}, by {percent(biases[worst])} of its standard error."
    )
    consequence = min(float(biases[worst]) / MATERIAL_BIAS, (SCARCE + 0.01) / each)
    remedy = Remedy(
        "Use Firth's penalised likelihood, or fewer terms.", Call.of(fit).changed({"firth": True})
    )
    return Finding(severity(consequence), message, remedy, consequence, moves=(move,))


def _rarest(fit: RegressionFit) -> tuple[int, str]:
    """The count of the rarest outcome, which is what limits a model, and a phrase for it."""
    total, *counts = np.rint(totals_of(fit).sums["outcomes"]).astype(int).tolist()
    response = fit.design.response
    if not has_outcomes(fit):
        return counts[0], f"{counted(counts[0], 'event')} in all"
    counts = counts if response.kind == "classes" else [total - counts[0], counts[0]]
    rarest = int(np.argmin(counts))
    if response.levels is None:
        return counts[rarest], counted(counts[rarest], "event" if rarest else "non-event")
    level = response.levels[rarest]
    return counts[rarest], f"{counted(counts[rarest], 'observation')} of the rarest outcome ({level})"
