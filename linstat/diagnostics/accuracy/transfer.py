"""Does the fit predict the test data as well as its own rows promise?"""

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    family_of,
    has_outcomes,
    numeric_columns,
    sample_of,
)
from linstat.diagnostics.evidence.holdout import Holdout, scores_of
from linstat.diagnostics.evidence.views import fitted_values
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.validation import validate
from linstat.diagnostics.wording import SCORES, counted, evidence, percent, ratio_size, score_text
from linstat.inference.scores import Forecast, error_terms
from linstat.models.abilities import has_fixed_effects
from linstat.models.fit import Fit
from linstat.models.text import number

MATERIAL_LOG_LOSS = 1.25
MATERIAL_DEVIANCE = 1.25**2
"""Under least squares, errors a quarter larger."""
NOTABLE_SHIFT = 0.5
"""Of a predictor's mean, in its fitted standard deviations."""


def ask(fit: Fit, test: Holdout) -> Finding:
    try:
        promised, source = validate(fit).scores["out_of_sample"], "by cross-validation"
    except Unanswerable:
        promised, source = scores_of(fit, sample_of(fit), fitted_values(fit)), "on the fitted rows"
    table = pd.DataFrame({"promised": promised, "test": test.scores})
    key = next(key for key in ("log_loss", "deviance", "rmse") if key in table.index)
    before, after = table.loc[key]
    fair = before
    if has_fixed_effects(fit):  # they fit their own rows so closely that Akaike's allowance is large
        free = fit.solution.residual_df
        fair *= ((2 * fit.nobs - free) / max(free, 1)) ** (0.5 if key == "rmse" else 1)
        source += f", or {score_text(key, fair)} allowing for the number of effects"
    ratio = _loss_ratio(fit, test, fair, after, squared=key == "rmse")
    p = _chance_of(fit, test, ratio)
    message = f"On {counted(test.nobs, 'observation')} of {test.name}, "
    if np.isnan(after):
        message += "some predictions lie outside the range that the model allows"
    else:
        message += f"the {SCORES[key].lower()} is {score_text(key, after)}, "
        message += f"against {score_text(key, before)} {source}{_verdict(ratio, p)}"
    message += " ".join(filter(None, [".", test.left_out, _averages(test)]))
    if _lacks_weights(fit, test):
        message += " The test data has no weights, so its scores are unweighted."
    stray, shifted = _shifted_predictor(fit, test)
    material = MATERIAL_LOG_LOSS if has_outcomes(fit) else MATERIAL_DEVIANCE
    consequence = min(ratio_size(ratio, material), 100) if ratio > 1 and p < EVIDENCE else 0.0
    if not consequence and not stray:
        return Finding("ok", message, table=table)
    remedy = Remedy(
        "Check that the test data has the units and the coding of the fitted data. If it has, the fit does "
        "not carry over to such rows: quote the test scores, or fit rows like them."
    )
    if stray:  # with evidence of harm, such a predictor is a concern even if it is a weak one
        consequence = max(consequence, 1.0 if consequence else 0.9)
    return Finding(severity(consequence), f"{message} {shifted}".strip(), remedy, consequence, table=table)


def _verdict(ratio: float, p: float) -> str:
    if ratio <= 1:
        return ""
    return f" ({evidence(p)})" if p < EVIDENCE else f", which chance can explain ({evidence(p)})"


def _lacks_weights(fit: Fit, test: Holdout) -> bool:
    return bool(fit.design.roles.weights) and test.block.weight is None


def _losses(fit: Fit, block: Block, expected: Array) -> Array:
    if has_outcomes(fit):
        return Forecast.of(block, fit.design.response.levels, expected).log_losses
    return error_terms(block.y, expected, 0, family_of(fit))[-1]


def _loss_ratio(fit: Fit, test: Holdout, promised: float, seen: float, squared: bool) -> float:
    """The mean loss on the test data over the promised one, like for like."""
    if np.isnan(seen):  # a prediction lies outside the family's range
        return np.inf
    block = sample_of(fit)
    rounding = 1e-10 * np.abs(block.y).max() + 1e-150  # an exact fit promises no error at all
    ratio = min(seen / max(promised, rounding), 1e100) ** (2 if squared else 1)
    if _lacks_weights(fit, test):
        losses = _losses(fit, block, fitted_values(fit)) + 1e-300
        ratio *= np.average(losses, weights=block.mass) / np.average(losses, weights=block.trials)
    return float(ratio)


def _chance_of(fit: Fit, test: Holdout, ratio: float) -> float:
    """The p-value of such a ratio of two mean losses: an F test, with Satterthwaite's degrees of freedom."""
    block = sample_of(fit)
    losses = _losses(fit, block, fitted_values(fit))
    # A squared normal error has a relative variance of 2. A few rows may show less only by luck.
    least = 0.05 if has_outcomes(fit) else 2.0
    relative_variance = max(least, losses.var() / (losses.mean() ** 2 or 1))
    sizes = np.array([_effective_size(test.block), _effective_size(block)])
    if has_fixed_effects(fit):
        sizes[1] *= max(fit.solution.residual_df, 1) / fit.nobs
    return float(special.fdtrc(*(2 * sizes / relative_variance), min(ratio, 1e100)))


def _effective_size(block: Block) -> float:
    """Kish's: how many equally weighted observations the rows are worth."""
    count = np.ones(len(block)) if block.count is None else block.count
    weight = np.ones(len(block)) if block.precision is None else block.precision
    return float((count @ weight) ** 2 / (count @ weight**2))


def _averages(test: Holdout) -> str:
    """A sentence that sets the mean prediction beside the mean response."""
    if (forecast := test.forecast) is None:
        predicted, seen = (np.average(v, weights=test.block.mass) for v in (test.expected, test.block.y))
        return f"The predictions average {number(predicted, 3)}, and the response {number(seen, 3)}."
    predicted, seen = np.average(forecast.chances, axis=0, weights=forecast.weight), forecast.prevalence
    if len(forecast.classes) == 2:
        code, outcome = 1, "the event"
    else:
        code = int(np.abs(predicted - seen).argmax())
        outcome = f"{forecast.classes[code]}, the worst-predicted class,"
    return f"It predicts {outcome} for {percent(predicted[code])}, and {percent(seen[code])} have it."


def _shifted_predictor(fit: Fit, test: Holdout) -> tuple[bool, str]:
    """Whether the predictor that moved most has mostly left its fitted range, and a sentence on it."""
    fitted, tested = numeric_columns(fit, sample_of(fit)), numeric_columns(fit, test.block)
    shifts = {name: abs(tested[name].mean() - x.mean()) / (x.std() or np.inf) for name, x in fitted.items()}
    if max(shifts.values(), default=0) < NOTABLE_SHIFT:
        return False, ""
    name = max(shifts, key=shifts.__getitem__)
    x, new = fitted[name], tested[name]
    sentence = (
        f"There {name} averages {number(new.mean(), 3)}, against {number(x.mean(), 3)} in the fitted rows"
    )
    if (outside := np.mean((new < x.min()) | (new > x.max()))) <= 0.5:
        return False, f"{sentence}."
    return True, f"{sentence}, and {percent(outside)} of its values lie outside their range."
