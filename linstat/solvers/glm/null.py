"""The model with a constant alone, against which a fit is measured."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.columns.aliasing import survey
from linstat.solvers.glm.dispersion import best_dispersion
from linstat.solvers.glm.edge import OnEdge, interior_start
from linstat.solvers.maximum import MANY_ROWS, constants, maximise_model, newton_for
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Stalled
from linstat.solvers.solution import Null
from linstat.solvers.starts import cold_start

MOST_TALLIED = 10_000
"""Counts with a larger mean may have too many values to hold."""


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


def null_fit(model: GlmModel, rows: Rows, nobs: int, sums: NullSums) -> Null:
    """`sums` are the fitted model's, which are all that most families' null needs."""
    null = _best_constant(model, rows, nobs, sums)
    return null if rows.glimpse(1).trials is None else replace(null, grouping=sums.constant)


def _best_constant(model: GlmModel, rows: Rows, nobs: int, sums: NullSums) -> Null:
    family, saturated = model.family, sums.saturated
    is_linear_in_outcome = family.is_quasi or not family.nuisance
    fits_mean, mean = model.basis.has_constant and rows.glimpse(1).offset is None, sums.outcome / sums.mass
    if fits_mean and is_linear_in_outcome:
        loss = sums.mass * family.common_loss(mean)
        return Null(sums.constant - loss, 2 * (loss - saturated))
    if not model.basis.has_constant and model.has_limits:
        return Null(-np.inf, np.inf)  # η = 0 gives no mean
    bare = rows.map(lambda part: replace(part, columns={}), Layout(model.basis.has_constant, ()))
    if fits_mean and family.has_dispersion and mean > 0:
        eta = family.predictor_of(np.atleast_1d(mean))
        loss = bare.sum(lambda b: scaled(family.expand(b.y, eta.repeat(len(b))).loss, b.mass).sum())
        dispersion = best_dispersion(model, bare, deviance := 2 * (loss - saturated), nobs)
        return Null(float(constants(model, bare, dispersion) - loss / dispersion), float(deviance))
    if fits_mean and family.discrete and mean < MOST_TALLIED and rows.size > MANY_ROWS:
        bare = _tallied(bare)
    found = survey(bare)
    null = GlmModel(family, found.basis)
    newton = newton_for(null, bare, found.sizes)
    start, curvature = cold_start(null, bare, found.moments.gram)
    if family.has_edge:
        try:
            start = interior_start(null, bare, found.sizes, start)
        except (OnEdge, Stalled):  # the offset leaves a constant alone no room
            return Null(np.nan, np.nan)
    gamma, loss = newton.maximise(partial(null.evaluate, bare), start, curvature)[-1]
    deviance = 2 * (loss - saturated)  # at the fitted α, as in R, or the two deviances would not compare
    top = maximise_model(null, bare, newton, gamma)
    dispersion = best_dispersion(null, bare, deviance, nobs)
    return Null(float(constants(top.model, bare, dispersion) - top.loss / dispersion), float(deviance))


def _tallied(rows: Rows) -> Rows:
    """A row for each value of the response, in memory, whose count is the mass of the rows that have it."""

    def of(block: Block) -> pd.Series:
        return pd.Series(scaled(np.ones(len(block)), block.mass)).groupby(block.y).sum()

    tally = rows.sum(of, lambda left, right: left.add(right, fill_value=0))
    blank = rows.glimpse(1)[np.zeros(len(tally), dtype=int)]
    y, position = tally.index.to_numpy(), np.arange(len(tally))
    return Rows.of(replace(blank, y=y, weight=None, count=tally.to_numpy(), position=position))
