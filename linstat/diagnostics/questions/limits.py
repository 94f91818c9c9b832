"""Is a response that least squares takes for a measurement really censored, or a rating?"""

from dataclasses import replace

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import EVIDENCE, once, rows_of, sample_of, sampling
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import percent
from linstat.models.regression.fit import RegressionFit
from linstat.models.text import number

MATERIAL_PILE = 0.1
"""Censoring this share of the rows shrinks the slopes of least squares by about as much."""
PILE = 2
"""A pile holds clearly more than this many times the rows of any value between the ends."""
MOST_RATINGS, ROWS_A_RATING = 7, 10
MATERIAL_OUTSIDE = 0.05
"""The share of fitted values that are beyond the ends of a rating's scale."""


def censoring(fit: RegressionFit) -> Finding | None:
    if not fit.family.is_least_squares or _is_rating(fit) or len(counts := _tally(fit)[1]) < 4:
        return None
    commonest = counts[1:-1].max()
    tails = special.bdtrc(counts[[0, -1]] - 1, counts[[0, -1]] + commonest, PILE / (PILE + 1))
    if not (piled := 2 * tails < EVIDENCE).any():
        return None
    ends, shares = _ends(fit)
    if not (piled := piled & (ends == _tally(fit)[0][[0, -1]])).any():  # some row lies beyond the pile
        return None
    places = [
        f"{percent(shares[end])} at its {name} value, {number(float(ends[end]))}"
        for end, name in enumerate(("least", "greatest"))
        if piled[end]
    ]
    message = (
        f"{fit.design.response.label} piles up, with {', and '.join(places)}. If that value is a censoring "
        "limit, the least-squares slopes are biased towards zero."
    )
    consequence = shares[piled].sum() / MATERIAL_PILE
    limits = {name: float(ends[end]) for end, name in enumerate(("lower", "upper")) if piled[end]}
    advice = "If it is censored there, use tobit. If those values are real, keep this fit with robust errors."
    remedy = Remedy(advice, _as(fit, "tobit", limits)) if consequence >= 1 else NO_REMEDY
    return Finding(severity(consequence), message, remedy, consequence)


def ratings(fit: RegressionFit) -> Finding | None:
    if not fit.family.is_least_squares or not _is_rating(fit):
        return None
    values, fitted = _tally(fit)[0], fit.expected(sample_of(fit))
    outside = float(np.mean((fitted < values[0] - 1e-6) | (fitted > values[-1] + 1e-6)))
    message = (
        f"{fit.design.response.label} takes only the whole numbers from {values[0]:.0f} to {values[-1]:.0f}, "
        "as a rating does. Least squares takes the steps between them to be equal"
    )
    message += f", and puts {percent(outside)} of the fitted values off the scale." if outside else "."
    # A few rows off the scale may be chance.
    consequence = max(outside - 2 * np.sqrt(outside / len(fitted)), 0) / MATERIAL_OUTSIDE
    remedy = Remedy("If the numbers only put classes in order, use ordinal.", _as(fit, "ordinal", {}))
    return Finding(severity(consequence), message + sampling(fit), remedy, consequence)


@once
def _tally(fit: RegressionFit) -> tuple[Array, Array]:
    """The sample's distinct responses, and how often each comes."""
    values, counts = np.unique(sample_of(fit).y, return_counts=True)
    return values, counts


def _is_rating(fit: RegressionFit) -> bool:
    values, counts = _tally(fit)
    steps = values[0] % 1 == 0 and bool((np.diff(values) == 1).all())
    return steps and 3 <= len(values) <= min(MOST_RATINGS, counts.sum() / ROWS_A_RATING)


def _ends(fit: RegressionFit) -> tuple[Array, Array]:
    """The least and the greatest of all responses, and the share of the observations at each."""
    extremes = rows_of(fit).sum(lambda block: [block.y.min(), block.y.max()])
    ends = np.array([min(extremes), max(extremes)])

    def at_ends(block: Block) -> Array:
        return scaled(1.0 * (block.y[:, None] == ends), block.count).sum(axis=0)

    return ends, rows_of(fit).sum(at_ends) / fit.nobs


def _as(fit: RegressionFit, model: str, options: dict[str, float]) -> Call | None:
    """None where that model would read the weights in another way, or cannot absorb the effects."""
    if fit.design.roles.weights or fit.solution.model.absorbed:
        return None
    call = Call.of(fit).changed({"link": None, **options}, model=model)
    return replace(call, options={name: value for name, value in call.options.items() if call.takes(name)})
