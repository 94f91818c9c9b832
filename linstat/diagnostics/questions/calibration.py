"""Do events happen as often as their predicted probabilities say?"""

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import EVIDENCE, Unanswerable, has_outcomes
from linstat.diagnostics.evidence.scores import log_odds
from linstat.diagnostics.evidence.smoothing import spline_columns, standardized
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.validation import validate
from linstat.diagnostics.wording import evidence
from linstat.models.fit import Fit
from linstat.models.penalised.fit import PenalisedFit

MATERIAL_ERROR = 0.05
"""The mean distance between predicted probabilities and the smooth curve of what happened."""
MOST_CLASSES = 10


def ask(fit: Fit) -> Finding | None:
    if not has_outcomes(fit) or not fit.design.terms:
        return None
    found = validate(fit)
    assert found.seen is not None and found.chances is not None
    weight, several = found.seen.sum(axis=1), len(found.classes) > 2
    if len(weight) < 20:
        raise Unanswerable(f"a curve needs 20 held-out rows, and there are {len(weight)}")
    codes = np.argsort(-found.seen.sum(axis=0), kind="stable")[:MOST_CLASSES] if several else [1]
    each = {code: _departure(found.chances[:, code], found.seen[:, code] / weight, weight) for code in codes}
    code = min(each, key=lambda code: each[code][0])
    p, error = min(each[code][0] * len(each), 1), each[code][1]
    whose = f" of {found.classes[code]}, the class that fares worst," if several else ""
    message = (
        f"Out of sample, the predicted probabilities{whose} are on average {100 * error:.1f} percentage "
        "points from a smooth curve of what happened"
    )
    plot = {"code": int(code)}
    if p >= EVIDENCE / 2:
        return Finding("ok", f"{message}, which chance can explain ({evidence(p)}).", plot=plot)
    consequence = error / MATERIAL_ERROR
    return Finding(severity(consequence), f"{message} ({evidence(p)}).", _remedy(fit), consequence, plot=plot)


def _departure(chance: Array, share: Array, weight: Array) -> tuple[float, float]:
    """The p-value and mean size of a spline's departure from the predictions, by least squares on the errors.

    The variance is the larger of the predicted and the seen, so that one surprise near 0 or 1 is no evidence.
    """
    x, error = standardized(log_odds(chance).clip(-5, 5)), share - chance
    bends = spline_columns(x, 3)
    columns = np.column_stack([np.ones(len(x)), x if bends is None else bends])
    columns *= np.sqrt(chance * (1 - chance) + 0.01)[:, None]
    rooted = columns * np.sqrt(weight)[:, None]
    curve = columns @ np.linalg.lstsq(rooted, error * np.sqrt(weight), rcond=1e-8)[0]
    score, statistics = columns.T @ (weight * error), []
    for variance in (chance * (1 - chance), weight * error**2):
        solved, _, rank, _ = np.linalg.lstsq(rooted.T @ (rooted * variance[:, None]), score, rcond=1e-10)
        statistics.append(score @ solved)
    return float(special.chdtrc(max(rank, 1), min(statistics))), float(
        np.average(np.abs(curve), weights=weight)
    )


def _remedy(fit: Fit) -> Remedy:
    call = Call.of(fit)
    if fit.model == "lda":
        options: dict[str, object] = {"priors": None, "shrinkage": None, "firth": True}
        advice = "Model the probabilities directly, which needs neither Gaussian classes nor priors."
        return Remedy(advice, call.changed(options, model="multinomial"))
    if isinstance(fit, PenalisedFit) and fit.rule not in ("cv", "loo"):
        options = {fit.symbol: "loo" if fit.model == "ridge" else "cv", "grid": None}
        return Remedy("Use the penalty that predicts best.", call.changed(options))
    return Remedy(
        "Mend any missing curve or overfitting first. Until then, use the probabilities only to rank."
    )
