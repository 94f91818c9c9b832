"""Does the fit do much worse on rows that it has not seen?"""

import numpy as np

from linstat.diagnostics.evidence.examination import Unanswerable, has_outcomes
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call, as_ridge
from linstat.diagnostics.validation import Validation, validate
from linstat.diagnostics.wording import change, counted
from linstat.models.fit import Fit
from linstat.models.penalised.fit import PenalisedFit
from linstat.models.regression.fit import RegressionFit

MATERIAL_OPTIMISM = 0.15
"""The share of the response's variation that the fit seems to explain, and does not."""


def ask(fit: Fit) -> Finding | None:
    if not fit.design.terms:
        return None
    found = validate(fit)
    optimism, sentence = _optimism(fit, found)
    message = f"By {found.method}, {sentence}."
    free = getattr(fit, "effective_df", None) or len(fit.design.names) * max(len(found.classes) - 1, 1)
    consequence = min(optimism / MATERIAL_OPTIMISM, 10)
    if consequence < 1 or free < 4:
        return Finding("ok", message, table=found.scores)
    # In a small sample any fit flatters itself somewhat. A concern needs many coefficients as its cause.
    crowded = free - 1 > min(10 + fit.nobs / 20, fit.nobs / 3)
    spent = counted(round(free), "effective parameter" if hasattr(fit, "effective_df") else "coefficient")
    message += f" With {spent} for {fit.nobs:,} observations, the in-sample figures flatter the fit."
    remedy = _remedy(fit)
    consequence = consequence if crowded and (remedy.call or isinstance(fit, RegressionFit)) else 0.8
    return Finding(severity(consequence), message, remedy, consequence, table=found.scores)


def _optimism(fit: Fit, found: Validation) -> tuple[float, str]:
    """The fall in the share of deviance explained, and the scores in words."""
    table = {name: row for name, *row in found.scores.itertuples(name=None)}
    if has_outcomes(fit):
        assert found.seen is not None
        shares = found.seen.sum(axis=0) / found.seen.sum()
        null, loss = -shares @ np.log(shares.clip(1e-300)), table["log_loss"]
        name, score = ("AUC", table["auc"]) if "auc" in table else ("accuracy", table["accuracy"])
        words = f"the {name} {_shares(*score)} and the Brier score goes {change(*table['brier'])}"
    else:
        words = f"R² {_shares(*table['r2'])} and the root mean squared error goes {change(*table['rmse'])}"
        null, loss = 1.0, [1 - r2 for r2 in table["r2"]]
        if "deviance" in table:
            whole = fit.statistics()
            null, loss = (
                table["deviance"][0] * whole["null_deviance"] / (whole["deviance"] or np.nan),
                table["deviance"],
            )
    if not np.isfinite(optimism := (loss[1] - loss[0]) / (null or np.nan)):
        raise Unanswerable("the rows that can be held out show no variation to explain")
    return float(optimism), words


def _shares(before: float, after: float) -> str:
    start, end = (f"{value:z.3f}" if value > -100 else "far below zero" for value in (before, after))
    return f"stays at {start}" if start == end else f"goes from {start} to {end}"


def _remedy(fit: Fit) -> Remedy:
    call, quote = Call.of(fit), "Quote the out-of-sample figures."
    if isinstance(fit, PenalisedFit) and fit.rule is None:
        options = {fit.symbol: "gcv" if fit.model == "ridge" else "cv", "grid": None}
        return Remedy("Let cross-validation choose the penalty.", call.changed(options))
    if fit.model == "lda" and "shrinkage" not in fit.options:
        return Remedy("Shrink the covariance.", call.changed({"shrinkage": "auto"}))
    if not isinstance(fit, RegressionFit):
        return Remedy(quote)
    if ridge := as_ridge(fit):
        return Remedy(f"{quote} For prediction, shrink the coefficients.", ridge)
    if not fit.family.has_dispersion and not fit.solution.model.firth:
        return Remedy(
            f"{quote} Use fewer terms; Firth's penalty helps a little.", call.changed({"firth": True})
        )
    return Remedy(f"{quote} Use fewer terms, chosen without looking at the response.")
