"""Harrell's bootstrap: how much better a model does on the rows that it was fitted to than on others."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.folds import uniform
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.diagnostics.accuracy.measures import Risks
from linstat.diagnostics.evidence.examination import SAMPLE, Unanswerable, sample_of
from linstat.diagnostics.evidence.folds import predictions_from, require_refits
from linstat.inference.bootstrap import resample
from linstat.models.abilities import has_estimate, has_glm_residuals
from linstat.models.fit import Fit

BANDS = 40
"""Of predicted risk, in each of which the calibration curve is corrected."""


class Optimism(NamedTuple):
    """A resample's fit judged on that resample, less the same fit judged on the sample; averaged."""

    measures: Array
    net_benefit: Array
    edges: Array
    errors: Array
    """Of outcome less risk, between each pair of `edges` and beyond them."""
    resamples: int
    separated: int
    """The resamples that had no maximum, and were fitted by Firth's penalty."""
    failed: int
    scaled_from: int | None
    """The size of the sample that stood for the fitted rows, if one did."""


def optimism_of(fit: Fit, observations: float, resamples: int | None, seed: int) -> Optimism:
    """Raises `Unanswerable` where most resamples have no fit."""
    if has_estimate(fit):
        require_refits(fit)
    block = _single_outcomes(sample_of(fit), seed)
    if resamples is None:  # the optimism's own noise falls with the rows as it does with the resamples
        resamples = int(np.clip(100_000 // len(block), 20, 200 if has_glm_residuals(fit) else 50))
    risks = np.unique(
        np.quantile(Risks.of(block, fit.expected(block)).risk, np.linspace(0, 1, BANDS), method="nearest")
    )
    edges, rng = (risks[1:] + risks[:-1]) / 2, np.random.default_rng(seed)
    numbered = replace(block, position=np.arange(len(block)))
    gaps, benefits, bands = [], [], np.zeros((2, 2, len(risks)))
    separated = 0
    announce("Correcting for optimism")
    for _ in range(resamples):
        drawn = resample(numbered, rng)
        count = np.bincount(drawn.position, drawn.count, len(block))
        train = Rows.of(block[np.repeat(numbered.position, count.astype(int))])
        expected = predictions_from(fit, train, block)
        if is_separated := np.isnan(expected).all() and has_glm_residuals(fit):
            expected = predictions_from(_with_firth(fit), train, block)
        # A row that the resample cannot predict, as of a level that it lacks, is left aside.
        whole = Risks.of(block, expected)
        whole, own = whole.counted(1.0 * np.isfinite(whole.risk)), whole.counted(count)
        if not (np.isfinite(own.risk).all() and own.has_both_outcomes):
            continue
        inside, outside = ([each.value for each in rows.measures(errors=False)] for rows in (own, whole))
        separated += bool(is_separated)
        gaps.append(np.subtract(inside, outside))
        benefits.append(own.net_benefit() - whole.net_benefit())
        bands += [_by_band(own, edges), _by_band(whole, edges)]
    if 2 * len(gaps) < resamples:
        raise Unanswerable(f"only {len(gaps)} of {resamples} resamples could be fitted")
    known = np.isfinite(gaps)
    measures = np.nansum(gaps, axis=0) / np.where(
        2 * known.sum(axis=0) >= resamples, known.sum(axis=0), np.nan
    )
    errors = np.subtract(*(bands[:, 0] / np.where(bands[:, 1] > 0, bands[:, 1], np.inf)))
    shrink = min(len(block) / observations, 1)  # optimism is in inverse proportion to the rows
    return Optimism(
        shrink * measures,
        shrink * np.mean(benefits, axis=0),
        edges,
        shrink * errors,
        resamples,
        separated,
        resamples - len(gaps),
        len(block) if shrink < 1 else None,
    )


def _with_firth(fit: Any) -> Fit:
    """Separated resamples are the most overfitted, so leaving them out would understate the optimism."""
    return replace(fit, solution=replace(fit.solution, model=replace(fit.solution.model, firth=True)))


def _single_outcomes(block: Block, seed: int) -> Block:
    """A row for each trial, or for a sample of them, since it is trials that are resampled."""
    if block.trials is None:
        return block
    rate = min(SAMPLE / block.trials.sum(), 1)
    counts = np.column_stack([block.y, 1 - block.y]) * block.trials[:, None]
    copies = np.floor(counts.ravel().round(6) * rate + uniform(np.arange(counts.size), seed)).astype(int)
    rows, is_other = np.divmod(np.repeat(np.arange(counts.size), copies), 2)
    return replace(block[rows], y=1.0 - is_other, trials=None)


def _by_band(risks: Risks, edges: Array) -> list[Array]:
    band = np.searchsorted(edges, risks.risk)
    return [
        np.bincount(band, each, len(edges) + 1)
        for each in (risks.share * (risks.y - risks.risk), risks.share)
    ]
