"""The model with a constant alone, against which a fit is measured."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.aliasing import survey
from linstat.solvers.dispersion import best_dispersion
from linstat.solvers.edge import OnEdge, interior_start
from linstat.solvers.maximum import constants, maximise_model, newton_for
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Stalled
from linstat.solvers.solution import Null
from linstat.solvers.starts import cold_start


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
    if model.basis.has_constant and is_linear_in_outcome and rows.glimpse(1).offset is None:
        loss = sums.mass * family.common_loss(sums.outcome / sums.mass)
        return Null(sums.constant - loss, 2 * (loss - saturated))
    if not model.basis.has_constant and model.has_limits:
        return Null(-np.inf, np.inf)  # η = 0 gives no mean
    bare = rows.map(lambda part: replace(part, columns={}), Layout(model.basis.has_constant, ()))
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
