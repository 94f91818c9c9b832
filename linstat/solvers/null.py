"""The model with a constant alone, against which a fit is measured."""

from dataclasses import replace
from functools import partial

import numpy as np

from linstat.core.block import scaled
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.solvers.aliasing import survey
from linstat.solvers.climb import climb, constants, newton_for
from linstat.solvers.dispersion import best_dispersion
from linstat.solvers.model import Model
from linstat.solvers.solution import Null
from linstat.solvers.starts import average_outcome, cold_start


def null_fit(model: Model, rows: Rows, nobs: int, saturated: float, constant: float) -> Null:
    """`saturated` and `constant` are the fitted model's, which most families share with their null."""
    family = model.family
    if model.basis.has_constant and not family.nuisance and rows.glimpse(1).offset is None:
        average = average_outcome(family, rows)
        eta = family.predictor_of(average[None])  # one η serves all rows
        loss = float(rows.sum(lambda block: scaled(family.expand(block.y, eta).loss, block.mass).sum()))
        return Null(constant - loss, 2 * (loss - saturated))
    if not model.basis.has_constant and family.name == "gamma" and family.link != "log":
        return Null(-np.inf, np.inf)  # η = 0 gives no mean
    bare = rows.map(lambda part: replace(part, columns={}), Layout(model.basis.has_constant, ()))
    found = survey(bare)
    null = Model(family, found.basis)
    newton = newton_for(null, bare, found.sizes)
    gamma, loss = newton.run(partial(null.evaluate, bare), cold_start(null, bare, found.moments.gram))[-1]
    deviance = 2 * (loss - saturated)  # at the fitted α, as in R, or the two deviances would not compare
    top = climb(null, bare, newton, gamma)
    dispersion = best_dispersion(null, bare, deviance, nobs)
    return Null(float(constants(top.model, bare, dispersion) - top.loss / dispersion), float(deviance))
