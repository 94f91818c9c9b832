"""Do events happen as often as their predicted probabilities say?"""

from typing import NamedTuple

import numpy as np
from scipy import special

from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    has_outcomes,
    numeric_columns,
    sample_of,
)
from linstat.diagnostics.evidence.holdout import Holdout
from linstat.diagnostics.evidence.smoothing import spline_columns, standardized
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.validation import validate
from linstat.diagnostics.wording import evidence
from linstat.inference.scores import Forecast, sort_key
from linstat.models.abilities import has_penalty
from linstat.models.fit import Fit

MATERIAL_ERROR = 0.05
"""The mean distance between predicted probabilities and the smooth curve of the observed outcomes."""
MOST_CLASSES = 10
FEWEST_ROWS = 20
SPLINE_DF = 3


class Miscalibration(NamedTuple):
    """Of one class's outcomes from their predicted probabilities."""

    p: float
    error: float
    code: int

    @property
    def consequence(self) -> float:
        return self.error / MATERIAL_ERROR if self.p < EVIDENCE / 2 else 0.0


def ask(fit: Fit, test: Holdout | None = None) -> Finding | None:
    """It is judged out of sample and on any test data, and the worse of the two decides."""
    if not has_outcomes(fit) or not fit.design.terms:
        return None
    forecasts, sentences, departures = {}, [], {}
    if test and test.forecast and len(test.block) >= FEWEST_ROWS:
        forecasts["test"] = test.forecast
    try:
        forecasts["folds"] = _cross_validated(fit)
    except Unanswerable:
        if not forecasts:
            raise
    for source, forecast in forecasts.items():
        departures[source] = _worst_class(forecast)
        where = f"On {test.name}" if test and source == "test" else "In cross-validation"
        sentences.append(_sentence(where, forecast, departures[source]))
    if test and "test" not in forecasts:
        sentences.append(f"The test data is not used, since a curve needs {FEWEST_ROWS} rows.")
    source = max(departures, key=lambda source: departures[source].consequence)
    consequence, message = departures[source].consequence, " ".join(sentences)
    plot = {"code": departures[source].code, "forecasts": forecasts}
    if not consequence:
        return Finding("ok", message, plot=plot)
    remedy = _remedy(fit)
    if source == "test":
        remedy = Remedy("For rows like the test data, use the probabilities at most to rank.")
    return Finding(severity(consequence), message, remedy, consequence, plot=plot)


def _cross_validated(fit: Fit) -> Forecast:
    forecast = validate(fit).forecast
    assert forecast is not None
    if (rows := len(forecast.weight)) < FEWEST_ROWS:
        raise Unanswerable(f"a curve needs {FEWEST_ROWS} held-out rows, and there are {rows}")
    return forecast


def _sentence(where: str, forecast: Forecast, departure: Miscalibration) -> str:
    subject = "the predicted probabilities"
    if len(forecast.classes) > 2:
        subject += f" of {forecast.classes[departure.code]}, the worst-predicted class,"
    verdict = "" if departure.consequence else ", which chance can explain"
    return (
        f"{where}, {subject} are on average {100 * departure.error:.1f} percentage points from a smooth "
        f"curve of the observed outcomes{verdict} ({evidence(departure.p)})."
    )


def _worst_class(forecast: Forecast) -> Miscalibration:
    """Among the commonest classes, with a p-value that allows for the choice."""
    codes = [1]
    if len(forecast.classes) > 2:
        codes = np.argsort(-forecast.prevalence, kind="stable")[:MOST_CLASSES].tolist()
    worst = min((_departure(forecast, code) for code in codes), key=lambda departure: departure.p)
    return worst._replace(p=min(worst.p * len(codes), 1))


def _departure(forecast: Forecast, code: int) -> Miscalibration:
    """A spline's departure from the predictions, by least squares on the errors.

    The variance is the larger of the predicted and the seen, so that one surprise near 0 or 1 is no evidence.
    """
    chance, place, weight = forecast.chances[:, code], forecast.ranking[:, code], forecast.weight
    x, error = standardized(sort_key(place).clip(-5, 5)), forecast.shares[:, code] - chance
    bends = spline_columns(x, 3)
    columns = np.column_stack([np.ones(len(x)), x if bends is None else bends])
    columns *= np.sqrt(place * (1 - place) + 0.01)[:, None]
    root = np.sqrt(weight)
    curve = columns @ np.linalg.lstsq(columns * root[:, None], error * root, rcond=1e-8)[0]
    weighted = columns * weight[:, None]
    score, statistics = weighted.T @ error, []
    for variance in (chance * (1 - chance) / forecast.trials, error**2):
        solved, _, rank, _ = np.linalg.lstsq(weighted.T @ (weighted * variance[:, None]), score, rcond=1e-10)
        statistics.append(score @ solved if rank else np.inf)  # a certain prediction that fails has no excuse
    p = special.chdtrc(max(rank, 1), min(statistics)) if score.any() else 1.0
    return Miscalibration(float(p), float(np.average(np.abs(curve), weights=weight)), code)


def _with_splines(fit: Fit) -> str | None:
    """The formula with a spline for each plain numeric term that can bear one, if the rows are enough."""
    block, design = sample_of(fit), fit.design
    columns = numeric_columns(fit, block)
    bending = [
        term
        for term in design.terms
        if term.label in columns and spline_columns(standardized(columns[term.label]), SPLINE_DF) is not None
    ]
    rarest = np.bincount(block.y).min()
    if not bending or rarest < 5 * SPLINE_DF * len(bending):
        return None
    texts = formulas.spellings(design)
    return formulas.replacing(design, bending, " + ".join(f"ns({texts[t]}, {SPLINE_DF})" for t in bending))


def _remedy(fit: Fit) -> Remedy:
    call = Call.of(fit)
    if call.takes("priors"):
        options: dict[str, object] = {"priors": None, "shrinkage": None, "firth": True}
        advice = "Model the probabilities directly, which needs neither Gaussian classes nor priors."
        # Short of wrong priors, the fault is mostly that the log-odds are not straight.
        curved = None if "priors" in fit.options else _with_splines(fit)
        if curved:
            advice += " Splines let them bend."
        return Remedy(advice, call.changed(options, model="multinomial", formula=curved))
    if has_penalty(fit) and fit.rule != fit.predictive_rule:
        options = {fit.symbol: fit.predictive_rule, "grid": None}
        return Remedy("Use the penalty that predicts best.", call.changed(options))
    return Remedy(
        "Correct any missing curve or overfitting first. Until then, use the probabilities only to rank."
    )
