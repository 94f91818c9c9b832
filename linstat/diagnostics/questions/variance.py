"""Is the spread of the residuals the same everywhere?"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from linstat.core.layout import Levels
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Residuals,
    numeric_columns,
    require_residuals,
    residuals_of,
    sampling,
)
from linstat.diagnostics.evidence.smoothing import standardized
from linstat.diagnostics.evidence.totals import hc3_ratios
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, ratio_size, worst_ratio
from linstat.models.abilities import has_glm_residuals
from linstat.models.fit import Fit
from linstat.models.regression.fit import RegressionFit

MATERIAL_SPREAD = 2.5
"""Between the widest and narrowest parts, where 95% prediction intervals then cover about 85% and 100%."""
FITTED = "the fitted values"
MOST_COLUMNS = 200
MOST_LEVELS = 30


class Trend(NamedTuple):
    """What the residuals' spread follows most clearly."""

    name: str
    p: float
    spread: float
    sentence: str


def ask(fit: RegressionFit) -> Finding | None:
    if not fit.family.has_dispersion or fit.design.response.levels or not fit.design.terms:
        return None
    require_residuals(fit, 6)
    found, robust = trend(fit, residuals_of(fit)), fit.covariance.is_robust
    term, ratio = worst_ratio(fit, hc3_ratios(fit))
    errors = f"the HC3 standard error of {term} is {ratio:.2f} times the classical one"
    if found.p >= EVIDENCE:
        if robust:
            return Finding("ok", found.sentence + sampling(fit))
        message = f"{found.sentence} For comparison, {errors}, and no slope's differs more."
        if ratio_size(ratio) < 1:
            return Finding("ok", message + sampling(fit))
        message += " With no such pattern, that may be due to chance or to a few rows."
        return Finding("note", message + sampling(fit), consequence=0.5)
    predicts = not fit.family.is_quasi  # which has no prediction intervals to be wrong
    unevenness = ratio_size(found.spread, MATERIAL_SPREAD) if predicts else 0.0
    plot = {"against": found.name}
    if robust:
        message = f"{found.sentence} The robust standard errors allow for this"
        message += "; prediction intervals do not." if predicts else "."
        return Finding(
            "note" if unevenness >= 1 else "ok",
            message + sampling(fit),
            consequence=min(unevenness / 2, 0.5),
            plot=plot,
        )
    effect = f"As a result {errors}" if ratio_size(ratio) >= 1 else f"Tests are little affected: {errors}"
    message = f"{found.sentence} {effect}."
    if unevenness >= 1:
        message += " Prediction intervals are too narrow in some places and too wide in others."
    consequence = max(unevenness, ratio_size(ratio))
    advice = "Use robust standard errors."
    if predicts:
        advice += " For predictions, give weights or transform the response."
    remedy = Remedy(advice, Call.of(fit).changed({"cov": "HC3"}))
    return Finding(severity(consequence), message + sampling(fit), remedy, consequence, plot=plot)


def trend(fit: Fit, residuals: Residuals) -> Trend:
    # The root of a residual's size is nearly symmetric, so that one outlier is no evidence.
    size = standardized(np.sqrt(np.abs(residuals.standardized)))
    tests = [(_explained(size, values), name, values) for name, values in directions(fit, residuals)]
    if not tests:
        return Trend(FITTED, 1, 1, "No predictor varies among the rows that have a residual.")
    p, name, values = min(tests, key=lambda test: test[0])
    if (p := min(p * len(tests), 1)) >= EVIDENCE:
        return Trend(
            name,
            p,
            1,
            "There is no clear sign that the spread changes with the fitted values or a predictor "
            f"({evidence(p)}).",
        )
    spread, where = _spread(fit, residuals.standardized, name, values)
    return Trend(
        name, p, spread, f"The residuals' spread changes with {name} ({evidence(p)}): it is {where}."
    )


def directions(fit: Fit, residuals: Residuals) -> Iterator[tuple[str, Array]]:
    """What the spread might follow: numbers, or a factor's integer codes."""
    block, design = residuals.block, fit.design
    found = dict(islice(numeric_columns(fit, block).items(), MOST_COLUMNS))
    for term, (factor, *others) in zip(design.terms, design.layout.terms, strict=True):
        if isinstance(factor, Levels) and not others and factor.count <= min(MOST_LEVELS, len(block) / 5):
            found[term.label] = block.columns[factor.key].astype(int)
    if len(found) != 1 or len(design.variables) > 1 or not has_glm_residuals(fit):
        found[FITTED] = residuals.fitted
    if block.weight is not None:
        found["the weights"] = block.weight
    return ((name, values) for name, values in found.items() if np.ptp(values) > 1e-12 * np.abs(values).max())


def _explained(size: Array, values: Array) -> float:
    """The p-value of a factor, or of a parabola, as an explanation of the standardized sizes."""
    if values.dtype.kind == "i":
        counts = np.bincount(values)
        gain, df = np.sum(np.bincount(values, size) ** 2 / counts.clip(1)), int(np.count_nonzero(counts)) - 1
    else:
        x = standardized(standardized(values).clip(-3, 3))
        bend = x * x - 1 - x * np.mean(x * x * x)
        columns = [x, standardized(bend)] if bend @ bend > 1e-8 * len(x) else [x]
        gain, df = sum((column @ size) ** 2 for column in columns) / len(x), len(columns)
    left = len(size) - df - 1
    return float(special.fdtrc(df, left, gain / df / (max(len(size) - gain, 1e-9) / left)))


def _spread(fit: Fit, residuals: Array, name: str, values: Array) -> tuple[float, str]:
    """The ratio of the widest part's spread to the narrowest's, and a phrase that says where they are."""
    if values.dtype.kind == "i":
        variable = fit.design.variables.get(name)
        part, places = values, [f"in {level}" for level in (variable and variable.levels) or ()]
    elif len(values) < 40 and len(np.unique(values)) > 2:
        part = 1 * (values > min(np.median(values), np.unique(values)[-2]))
        places = ["in the lower half", "in the upper half"]
    elif len(distinct := np.unique(values)) <= 5:
        part, places = np.searchsorted(distinct, values), [f"at {value:.4g}" for value in distinct]
    else:
        part = np.searchsorted(np.quantile(values, [0.2, 0.4, 0.6, 0.8]), values)
        places = [
            f"in the {place} fifth"
            for place in ("lowest", "second-lowest", "middle", "second-highest", "highest")
        ]
    counts = np.bincount(part)
    means = np.bincount(part, np.abs(residuals)) / counts.clip(1)
    enough = np.flatnonzero(counts >= min(5, np.sort(counts)[-2:][0]))
    low, high = enough[means[enough].argmin()], enough[means[enough].argmax()]
    ratio = means[high] / max(means[low], means[high] / 1000)
    wide, narrow = (places[high], places[low]) if places else ("in one level", "in another")
    return float(ratio), f"{ratio:,.1f} times as wide {wide} as {narrow}"
