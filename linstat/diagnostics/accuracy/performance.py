"""What a paper on a prediction model reports."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, listing, read_count
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.accuracy.measures import MEASURES, THRESHOLDS, Risks
from linstat.diagnostics.accuracy.optimism import Optimism, optimism_of
from linstat.diagnostics.evidence.examination import Unanswerable, rows_of, sample_of
from linstat.diagnostics.evidence.holdout import Holdout
from linstat.diagnostics.evidence.smoothing import local_line
from linstat.inference.distributions import critical_value
from linstat.models.adoption.subject import as_fit
from linstat.models.fit import Fit
from linstat.models.text import Printable, cells, plain, text_table

MOST_ROWS = 1_000_000
"""That are brought together to be ranked. More are sampled."""
MOST_SMOOTHED = 10_000
FEWEST_SMOOTHED = 20
_RANGES = np.array([[0, 1], [-np.inf, np.inf], [-np.inf, np.inf], [0, 1]]).T


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Printable):
    """What `performance` gives. A sample is "apparent", "corrected" (for optimism) or "test"."""

    measures: pd.DataFrame
    """By sample and measure: `estimate, se, lower, upper`."""
    calibration: pd.DataFrame
    """Points of each sample's smooth curve: `predicted, observed, lower, upper`."""
    decisions: pd.DataFrame
    """By sample and threshold, the net benefit of acting on the `model`, and on `all`. On none it is zero."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([text_table(self.measures), "", *map(plain, self.notes)])

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(escape, self.notes))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{cells(self.measures).to_html()}<p>{notes}</p></div>'
        )


def predicts_an_event(fit: Fit) -> bool:
    response = fit.design.response
    return response.kind == "event" or len(response.levels or ()) == 2


def random_groups(fit: Fit) -> list[str]:
    return [each.column for each in fit.groupings if each.role == "groups"]


def performance(
    fit: Any, test: Any = None, *, level: float = 0.95, resamples: int | None = None, seed: int = 0
) -> Performance:
    """The AUC, calibration, Brier score and net benefit of a model of an event.

    Each is given as it appears in the fitted rows, corrected for optimism by the bootstrap, and on `test`.

    Args:
        resamples: By default up to 200, and fewer for many rows. With 0 nothing is corrected.

    >>> import linstat
    >>> data = {"x": range(40), "y": [int(x % 3 == 0 or x > 28) for x in range(40)]}
    >>> performance(linstat.logistic("y ~ x", data)).measures.loc[("apparent", "auc")].round(2).tolist()
    [0.75, 0.08, 0.59, 0.91]
    """
    fit, cutoff = as_fit(fit, "performance"), critical_value(level, np.inf)
    if not predicts_an_event(fit):
        raise DataError("performance is for a model of an event or of two classes. For others, use score().")
    read_count("resamples", resamples or 0, 0)
    read_count("seed", seed, 0)
    held_out = test if test is None or isinstance(test, Holdout) else Holdout.of(fit, test)
    rows, notes = rows_of(fit), []
    block = rows.sample(MOST_ROWS, seed) if rows.parts.in_memory else sample_of(fit)
    apparent = Risks.of(block, Rows.of(block).collect(fit.expected))
    observations = apparent.count.sum()
    if len(block) < rows.size:
        notes.append(f"The fitted rows are judged by a random {observations:,.0f} of their observations.")
        observations *= fit.nobs / (len(block) if block.count is None else block.count.sum())
    samples: dict[str, tuple[Risks, Optimism | None]] = {"apparent": (apparent, None)}
    try:
        if resamples != 0:
            optimism = optimism_of(fit, observations, resamples, seed)
            samples["corrected"] = apparent, optimism
            notes += _on_bootstrap(fit, optimism)
    except Unanswerable as reason:
        notes.append(f"There is no correction for optimism, because {reason}.")
    if groups := random_groups(fit):
        notes.append(
            f"The risks use the fitted effect of each {listing(groups)}, and will do worse in new ones."
        )
    if held_out:
        samples["test"] = Risks.of(held_out.block, held_out.expected), None
        notes.append(f"There are {held_out.nobs:,} complete observations in {held_out.name}.")

    errors = {id(risks): risks.measures() for risks, _ in samples.values()}
    measures = pd.concat(
        {name: _measures(np.array(errors[id(risks)]), own, cutoff) for name, (risks, own) in samples.items()},
        names=["sample", "measure"],
    )
    notes.append(_on_intervals(apparent, bool(held_out)))
    if measures.isna().any(axis=None):
        notes.append(
            "A measure or its interval is missing where an outcome is absent or single, or where the "
            "predictions are all equal or separate the outcomes perfectly."
        )
    curves = {name: _calibration(*each, cutoff, seed) for name, each in samples.items()}
    return Performance(
        measures,
        pd.concat(curves, names=["sample", "point"]),
        pd.concat({name: _decisions(*each) for name, each in samples.items()}, names=["sample", "threshold"]),
        tuple(notes),
    )


def _measures(found: Array, optimism: Optimism | None, cutoff: float) -> pd.DataFrame:
    value, se = found.T
    value = np.where(
        np.abs(value) < 1e-10, 0, value
    )  # a logistic model's own intercept is zero by construction
    if optimism:
        value = value - optimism.measures
    estimate, lower, upper = (
        (value + sign * cutoff * se if sign else value).clip(*_RANGES) for sign in (0, -1, 1)
    )
    se = np.where(np.isnan(value), np.nan, se)
    return pd.DataFrame({"estimate": estimate, "se": se, "lower": lower, "upper": upper}, list(MEASURES))


def _calibration(risks: Risks, optimism: Optimism | None, cutoff: float, seed: int) -> pd.DataFrame:
    """The predicted risk plus its smoothed error."""
    if (total := risks.count.sum()) < FEWEST_SMOOTHED:
        return pd.DataFrame(columns=["predicted", "observed", "lower", "upper"], dtype=float)
    # The smoother takes a row an observation, so large counts are thinned.
    copies = risks.count * min(MOST_SMOOTHED / total, 1) + np.random.default_rng(seed).random(len(risks.y))
    rows = np.repeat(np.arange(len(copies)), copies.astype(int))
    risk = risks.risk[rows].round(12)
    error = risks.y[rows] - risk
    if optimism:
        error = error - optimism.errors[np.searchsorted(optimism.edges, risk)]
    curve = local_line(risk, error, risks.share[rows] / risks.count[rows], span=0.75)
    observed, lower, upper = (
        (curve["x"] + curve["y"] + z * curve["se"]).clip(0, 1) for z in (0, -cutoff, cutoff)
    )
    return pd.DataFrame({"predicted": curve["x"], "observed": observed, "lower": lower, "upper": upper})


def _decisions(risks: Risks, optimism: Optimism | None) -> pd.DataFrame:
    everyone = risks.prevalence - (1 - risks.prevalence) * THRESHOLDS / (1 - THRESHOLDS)
    benefit = risks.net_benefit() - (optimism.net_benefit if optimism else 0)
    return pd.DataFrame({"model": benefit, "all": everyone}, THRESHOLDS)


def _on_bootstrap(fit: Fit, optimism: Optimism) -> list[str]:
    what = "whole clusters" if fit.design.roles.cluster else "the observations"
    notes = [f"The correction for optimism is from {optimism.resamples:,} bootstrap resamples of {what}."]
    if optimism.scaled_from:
        notes.append(
            f"It was found for a sample of {optimism.scaled_from:,}, and scaled down to the number fitted."
        )
    if optimism.separated:
        notes.append(f"In {optimism.separated:,} the outcomes were separated, and the fit was Firth's.")
    if optimism.failed:
        notes.append(f"Leaving out the {optimism.failed:,} that had no fit may understate the correction.")
    if fit.is_tuned:
        notes.append("The tuning was not repeated in each resample, so its optimism is not corrected.")
    return notes


def _on_intervals(risks: Risks, has_test: bool) -> str:
    note = "Intervals are DeLong's for the AUC and Wald's for the rest, and a correction only shifts them."
    allowed = [
        name for name, each in (("weights", risks.weight), ("clusters", risks.cluster)) if each is not None
    ]
    if allowed:
        note += f" They allow for the {' and '.join(allowed)}"
        note += ", but take the test rows as independent." if has_test and "clusters" in allowed else "."
    return note
