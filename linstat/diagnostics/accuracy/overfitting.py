"""Does the fit do much worse on rows that it has not seen?"""

import numpy as np

from linstat.diagnostics.evidence.examination import Unanswerable
from linstat.diagnostics.finding import Finding, Remedy, as_note, severity
from linstat.diagnostics.remedies.commands import Call, as_ridge
from linstat.diagnostics.validation import Validation, validate
from linstat.diagnostics.wording import counted, score_text
from linstat.models.abilities import has_glm_residuals, has_penalty
from linstat.models.fit import Fit

MATERIAL_OPTIMISM = 0.15
"""The share of the response's variation that the fit seems to explain, and does not."""


def ask(fit: Fit) -> Finding | None:
    if not fit.design.terms:
        return None
    found = validate(fit)
    message = f"By {found.method}, {_in_words(found)}."
    size = _optimism(fit, found) / MATERIAL_OPTIMISM
    free, noun = _spent(fit, found)
    if size < 1 or free < 4:
        return Finding("ok", message, table=found.scores)
    message += (
        f" With {counted(round(free), noun)} for {fit.nobs:,} observations, the in-sample figures are "
        "optimistic."
    )
    # In a small sample any fit flatters itself somewhat. A concern needs many coefficients as its cause.
    crowded = free - 1 > min(10 + fit.nobs / 20, fit.nobs / 3)
    remedy = _remedy(fit)
    consequence = min(size, 10) if crowded and (remedy.call or has_glm_residuals(fit)) else as_note(size)
    return Finding(severity(consequence), message, remedy, consequence, table=found.scores)


def _spent(fit: Fit, found: Validation) -> tuple[float, str]:
    """How many parameters the fit is worth, and what to call one."""
    if effective := fit.statistics().get("effective_df"):
        return effective, "effective parameter"
    contrasts = len(found.forecast.classes) - 1 if found.forecast else 1
    return len(fit.design.names) * contrasts, "coefficient"


def _optimism(fit: Fit, found: Validation) -> float:
    """The fall in the share of deviance explained."""
    scores = found.scores
    if found.forecast:
        shares = found.forecast.prevalence
        null = -shares @ np.log(shares.clip(1e-300))
        inside, outside = scores.loc["log_loss"]
    elif "deviance" in scores.index:
        whole = fit.statistics()
        inside, outside = scores.loc["deviance"]
        null = inside * whole["null_deviance"] / (whole["deviance"] or np.nan)
    else:
        null = 1.0
        inside, outside = 1 - scores.loc["r2"]
    if not np.isfinite(optimism := (outside - inside) / (null or np.nan)):
        raise Unanswerable("the rows that can be held out show no variation to explain")
    return float(optimism)


def _in_words(found: Validation) -> str:
    def move(key: str) -> str:
        start, end = (score_text(key, value) for value in found.scores.loc[key])
        return f"stays at {start}" if start == end else f"goes from {start} to {end}"

    if not found.forecast:
        return f"R² {move('r2')} and the root mean squared error {move('rmse')}"
    first = f"the AUC {move('auc')}" if "auc" in found.scores.index else f"the accuracy {move('accuracy')}"
    return f"{first} and the Brier score {move('brier')}"


def _remedy(fit: Fit) -> Remedy:
    call, quote = Call.of(fit), "Quote the out-of-sample figures."
    if has_penalty(fit) and fit.rule is None:
        options = {fit.symbol: fit.predictive_rule, "grid": None}
        return Remedy("Let cross-validation choose the penalty.", call.changed(options))
    if call.takes("shrinkage") and "shrinkage" not in fit.options:
        return Remedy("Shrink the covariance.", call.changed({"shrinkage": "auto"}))
    if not has_glm_residuals(fit):
        return Remedy(quote)
    if ridge := as_ridge(fit):
        return Remedy(f"{quote} For prediction, shrink the coefficients.", ridge)
    return Remedy(f"{quote} Use fewer terms, chosen without looking at the response.")
