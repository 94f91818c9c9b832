"""Does the response follow the model's distribution? Then its quantile residuals are standard normal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.design.language.tokens import quote
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    numeric_columns,
    require_residuals,
    sample_of,
    sampling,
)
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy, severity
from linstat.diagnostics.questions.normality import MATERIAL_LIMIT, straightness
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, ratio_size
from linstat.models.likelihood.fit import LikelihoodFit

MATERIAL_CURVE = 0.2
"""The root mean square of a missed curve, in residual standard deviations."""
MATERIAL_SPREAD = 1.25
"""Less than would matter to least squares: here it biases estimates, and random placing dilutes it."""
MOST_VARIABLES = 20


class Departure(NamedTuple):
    p: float
    consequence: float
    what: str
    advice: str
    bending: str | None = None
    """The variable whose square would mend it."""


def ask(fit: LikelihoodFit) -> Finding | None:
    require_residuals(fit, 10)
    block = sample_of(fit)
    # Copies of a row with a frequency share a position, which would give them one draw.
    residuals = fit.quantile_residuals(
        replace(block, position=np.arange(len(block))) if fit.design.roles.frequencies else block
    )
    if np.isnan(residuals).any():
        return None
    eta = fit.solution.model.predictor(block, fit.solution.gamma)[1][:, 0]
    variables = dict(list(numeric_columns(fit, block).items())[:MOST_VARIABLES])
    departures = [_shape(residuals, is_weighted=block.weight is not None)]
    for name, values in (variables | {"the linear predictor": eta}).items():
        departures += _along(name, values, residuals)
    plot = {"residuals": residuals}
    if not (found := [each for each in departures if each.p * len(departures) < EVIDENCE]):
        message = "The quantile residuals are consistent with a normal distribution"
        if len(departures) > 1:
            message += ", with no clear curve or change of spread"
        return Finding("ok", f"{message}.{sampling(fit)}", plot=plot)
    # A missed curve also distorts the residuals' shape and spread, so it is named first.
    curves = [each for each in found if each.bending and each.consequence >= 1]
    worst = max(curves or found, key=lambda each: each.consequence)
    message = f"The quantile residuals {worst.what} ({evidence(worst.p * len(departures))})."
    if worst.consequence >= 1:
        message += " The estimates depend on the distribution, so robust errors do not correct this."
    remedy = _remedy(fit, worst) if worst.consequence >= 1 else NO_REMEDY
    return Finding(severity(worst.consequence), message + sampling(fit), remedy, worst.consequence, plot=plot)


def _remedy(fit: LikelihoodFit, departure: Departure) -> Remedy:
    """A square is offered where the variable so far enters as a straight line."""
    name = departure.bending or ""
    if not name and fit.family.has_classes:  # classes and counts cannot be transformed
        return Remedy("Try another link, or look for a missing predictor.")
    if not name and fit.family.discrete:
        return Remedy("Look at the extreme rows, and try another distribution or a further predictor.")
    if [term.label for term in fit.design.terms if name in term.variables] != [name]:
        return Remedy(departure.advice)
    return Remedy(
        departure.advice,
        Call.of(fit).changed(formula=f"{fit.design.formula} + I({quote(name)}^2)"),
    )


def _shape(residuals: Array, is_weighted: bool) -> Departure:
    low, first, third, high = np.quantile(residuals, [0.025, 0.25, 0.75, 0.975])
    limits = max(abs(low + 1.96), abs(high - 1.96)) / MATERIAL_LIMIT
    what = (
        f"are not standard normal: the middle half run from {first:.1f} to {third:.1f} and the middle 95% "
        f"from {low:.1f} to {high:.1f}, against ±0.7 and ±2.0"
    )
    if np.allclose([low, first, third, high], [-1.96, -0.67, 0.67, 1.96], atol=0.07):
        what = "depart from normality, although their middle 50% and 95% match a standard normal's"
    consequence = max(limits, min(ratio_size((third - first) / 1.349), 5))
    advice = "Look at the extreme rows, and try a transformation of the response or another distribution."
    ordered = np.sort(residuals)
    # A straight Q-Q plot may still be the wrong line, where the model has no free centre or spread.
    p = min(straightness(ordered), 1 if is_weighted else _kolmogorov(ordered))
    return Departure(p, consequence, what, advice)


def _kolmogorov(ordered: Array) -> float:
    """The p-value against the standard normal. It is conservative, since the parameters were estimated."""
    n = len(ordered)
    distance = np.abs(special.ndtr(ordered) - (np.arange(n) + 0.5) / n).max() + 0.5 / n
    return float(special.kolmogorov(np.sqrt(n) * distance))


def _along(name: str, values: Array, residuals: Array) -> Iterator[Departure]:
    """A change of spread, and a bend, as one variable rises."""
    if not np.ptp(values):
        return
    upper = values > np.median(values) if (values > np.median(values)).any() else values == values.max()
    if min(upper.sum(), (~upper).sum()) >= 5:
        low, high = residuals[~upper] ** 2, residuals[upper] ** 2
        error = np.std(residuals**2) * np.sqrt(1 / len(low) + 1 / len(high))
        ratio = float(np.sqrt(high.mean() / low.mean()))
        yield Departure(
            2 * special.ndtr(-abs(high.mean() - low.mean()) / error),
            ratio_size(ratio, MATERIAL_SPREAD),
            f"are {ratio:.2f} times as spread out where {name} is high as where it is low",
            "Try a transformation of the response, or a model whose spread has a formula of its own.",
        )
    if len(np.unique(values)) > 2:
        bend = np.linalg.qr(np.vander((values - values.mean()) / values.std(), 3, increasing=True))[0][:, 2]
        size, rest = abs(bend @ residuals), residuals - bend * (bend @ residuals)
        yield Departure(
            2 * special.ndtr(-size / max(np.linalg.norm(bend * rest), 1)),
            size / np.sqrt(len(values)) / MATERIAL_CURVE,
            f"curve with {name}",
            f"Allow a nonlinear effect of {name}, by a square, a spline or an interaction.",
            bending=name,
        )
