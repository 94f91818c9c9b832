"""The model with a constant alone, against which a fit is measured."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.columns.aliasing import survey
from linstat.solvers.glm.dispersion import best_dispersion
from linstat.solvers.glm.edge import OnEdge, interior_start
from linstat.solvers.glm.separation import Separated
from linstat.solvers.maximum import (
    MANY_ROWS,
    Maximum,
    constants,
    evaluate_with_alpha,
    maximise_model,
    newton_for,
)
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Newton, Point, Stalled
from linstat.solvers.solution import Null
from linstat.solvers.starts import cold_start, telling_sample

MOST_TALLIED = 10_000
"""Counts with a larger mean may have too many values to hold."""
NEGLIGIBLE = 1e-9
"""As a share of the deviance, a gain that Newton's own forecast of it has to about 1e-13."""


class NullSums(NamedTuple):
    """Weighted sums over the rows, at a fit."""

    loss: float
    saturated: float
    pearson: float
    level: float
    """Of the means themselves, squared in the units of `pearson`."""
    constant: float
    """The log-likelihood's, at unit dispersion."""
    mass: float
    outcome: Array


def constant_at(dispersion: float, model: GlmModel, rows: Rows, nobs: int, sums: NullSums) -> float:
    """The log-likelihood's constant. The dispersion's part of it depends on a row's weight alone."""
    family, one = model.family, np.ones(1)
    if dispersion == 1:
        return sums.constant
    if rows.glimpse(1).weight is not None:
        return constants(model, rows, dispersion)
    change = family.constant(one, None, None, dispersion) - family.constant(one, None, None, 1.0)
    return sums.constant + nobs * float(change[0])


def null_fit(model: GlmModel, rows: Rows, nobs: int, sums: NullSums, sample: Rows | None = None) -> Null:
    """`sums` are the fitted model's, and are all that most families' null needs. A `sample` saves a pass."""
    null = _best_constant(model, rows, nobs, sums, sample)
    return null if rows.glimpse(1).trials is None else replace(null, grouping=sums.constant)


def _best_constant(model: GlmModel, rows: Rows, nobs: int, sums: NullSums, sample: Rows | None) -> Null:
    family, saturated, has_constant = model.family, sums.saturated, model.basis.has_constant
    is_linear_in_outcome = family.is_quasi or not family.nuisance
    fits_mean, mean = has_constant and rows.glimpse(1).offset is None, sums.outcome / sums.mass
    if fits_mean and is_linear_in_outcome:
        loss = sums.mass * family.common_loss(mean)
        return Null(sums.constant - loss, 2 * (loss - saturated))
    if not has_constant and model.has_limits:
        return Null(-np.inf, np.inf)  # η = 0 gives no mean
    bare, heights = _bare(rows, has_constant), None
    if fits_mean and family.has_dispersion and mean > 0:
        eta = family.predictor_of(np.atleast_1d(mean))
        heights = [bare.sum(lambda b: scaled(family.expand(b.y, eta.repeat(len(b))).loss, b.mass).sum())]
    elif rows.size > MANY_ROWS and fits_mean and family.discrete and mean < MOST_TALLIED:
        bare = _tallied(bare)
    elif rows.size > MANY_ROWS and not family.has_edge:
        few = _bare(sample, has_constant) if sample else telling_sample(bare, family, MANY_ROWS // 2)[0]
        with suppress(Stalled, Separated):
            heights = _from_nearby(family, bare, few, NEGLIGIBLE * (sums.loss - saturated))
    if heights is None:
        if (maxima := _maxima(family, bare)) is None:
            return Null(np.nan, np.nan)
        held, free = maxima
        heights = [held.loss] if free is None else [held.loss, free.loss - constants(free.model, bare)]
    deviance = float(2 * (heights[0] - saturated))
    if heights[1:]:
        return Null(-float(heights[1]), deviance)
    dispersion = best_dispersion(model, bare, deviance, nobs)
    return Null(float(constant_at(dispersion, model, bare, nobs, sums) - heights[0] / dispersion), deviance)


def _bare(rows: Rows, has_constant: bool) -> Rows:
    return rows.map(lambda part: replace(part, columns={}), Layout(has_constant, ()))


def _maxima(family: Family, rows: Rows) -> tuple[Maximum, Maximum | None] | None:
    """That at the fitted α, as in R, so that the two deviances compare; then any with an α of its own."""
    found = survey(rows)
    null = GlmModel(family, found.basis)
    newton = newton_for(null, rows, found.sizes)
    start, curvature = cold_start(null, rows, found.moments.gram)
    if family.has_edge:
        try:
            start = interior_start(null, rows, found.sizes, start)
        except (OnEdge, Stalled):  # the offset leaves a constant alone no room
            return None
    path = newton.maximise(partial(null.evaluate, rows), start, curvature)
    held = Maximum(null, path[-1][0], path)
    return held, None if family.overdispersion is None else maximise_model(null, rows, newton, held.gamma)


def _from_nearby(family: Family, rows: Rows, sample: Rows, negligible: float) -> list[float] | None:
    """The losses at `_maxima`, from a sample's, in shared passes. Any second includes its constants."""
    maxima = _maxima(family, sample)
    assert maxima is not None
    held, free = maxima
    newton = replace(newton_for(held.model, rows, np.ones(1)), negligible=negligible)
    if free is None:
        return [newton.maximise(partial(held.model.evaluate, rows), held.gamma)[-1][1]]
    own = free.model
    assert isinstance(own, GlmModel)
    if not (alpha := own.family.overdispersion):
        return None
    split, last = len(held.gamma), list[Point]()

    def both(theta: Array, _: str | None) -> Point:
        def of(block: Block) -> tuple[Point, Point]:
            some = Rows.of(block)
            return held.model.evaluate(some, theta[:split]), evaluate_with_alpha(
                own, some, theta[split:], "observed"
            )

        last[:] = rows.sum(of)
        losses, scores, curvatures = zip(*last, strict=True)
        return Point(sum(losses), np.concatenate(scores), block_diag(*curvatures))

    start = np.concatenate([held.gamma, free.gamma, [np.log(alpha)]])
    Newton(lambda step, _: float(np.linalg.norm(step)), negligible=negligible).maximise(both, start)
    return [loss - score @ np.linalg.solve(np.asarray(bend), score) / 2 for loss, score, bend in last]


def _tallied(rows: Rows) -> Rows:
    """A row for each value of the response, in memory, whose count is the mass of the rows that have it."""

    def of(block: Block) -> pd.Series:
        return pd.Series(scaled(np.ones(len(block)), block.mass)).groupby(block.y).sum()

    tally = rows.sum(of, lambda left, right: left.add(right, fill_value=0))
    blank = rows.glimpse(1)[np.zeros(len(tally), dtype=int)]
    y, position = tally.index.to_numpy(), np.arange(len(tally))
    return Rows.of(replace(blank, y=y, weight=None, count=tally.to_numpy(), position=position))
