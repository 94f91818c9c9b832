"""The maximum of any row likelihood, or the reason why it has none."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout
from linstat.core.limits import require_square
from linstat.core.rows import Rows
from linstat.core.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.row import RowLikelihood
from linstat.solvers.aliasing import Survey, survey
from linstat.solvers.centring import OutOfRange
from linstat.solvers.glm import WARM_START_ROWS, TooFewRows, solve_glm
from linstat.solvers.maximum import constants, newton_for
from linstat.solvers.model import PartsModel, RegressionModel
from linstat.solvers.newton import Path, Point, Stalled
from linstat.solvers.solution import History, Solution

FLAT, SHARP = 1e-10, 1e16
"""The information of an average row, in the predictors' units, is near 1. Past these there is no estimate."""
NEGLIGIBLE = 1e-14
"""A gain in log-likelihood that leaves the estimates a ten-millionth of a standard error to go."""
LAST_STEPS = 4
"""Those that show where a search without an end is heading."""


class NoMaximum(Exception):
    """`direction` has the sign in which each of the design's coefficients moves, or zero."""

    def __init__(self, cause: Literal["unidentified", "unbounded", "infinite"], direction: Array) -> None:
        self.cause, self.direction = cause, direction


def solve(rows: Rows, family: RowLikelihood, layouts: Sequence[Layout], nobs: int, firth: bool) -> Solution:
    """The maximum, given a layout for each part. Where there is none, the exception says why."""
    if isinstance(family, Family):
        return solve_glm(rows, family, nobs, firth)
    require_square(
        sum(part.predictors * each.width for part, each in zip(family.parts, layouts, strict=True))
    )
    with single_threaded_blas():
        surveys = [_survey(rows, layout, part) for part, layout in enumerate(layouts)]
        bases = tuple(found.basis for found in surveys)
        model = PartsModel(family, bases, tuple(layouts), np.ones(family.predictors))
        if nobs < model.size:
            raise TooFewRows(model.size)
        sample = rows.sample(max(WARM_START_ROWS // 3, 40 * model.size))
        start = _start(model, sample)
        model = replace(model, units=_units(model, sample, start))
        sizes = np.concatenate([surveys[k].sizes / u for k, u in zip(model.owners, model.units, strict=True)])
        if rows.size > 3 * len(sample):
            with suppress(NoMaximum, Stalled):  # only all the rows can settle that
                start = maximise_parts(model, Rows.of(sample), sizes, start)[0][-1][0]
        path, top = maximise_parts(model, rows, sizes, start)
    gamma, constant = path[-1][0], constants(model, rows)
    assert top.curvature is not None
    return Solution(
        model=model,
        gamma=gamma,
        beta=model.to_design @ gamma,
        information=top.curvature,
        loglik=float(constant - top.loss),
        nobs=nobs,
        sizes=sizes,
        history=History.of("newton", [(model.to_design @ at, loss) for at, loss in path], constant, 1.0),
    )


def maximise_parts(model: RegressionModel, rows: Rows, sizes: Array, start: Array) -> tuple[Path, Point]:
    """The path to a strict maximum, and the objective there. Raises `NoMaximum` or `Stalled`."""
    objective = partial(model.evaluate, rows)
    mass = rows.parts.sum(lambda part: len(part) if part.mass is None else part.mass.sum())
    newton = replace(newton_for(model, rows, sizes), negligible=NEGLIGIBLE * mass / rows.size)
    stalled = None
    try:
        path = newton.maximise(objective, start)
    except Stalled as failure:
        path, stalled = failure.path, failure
    gamma = path[-1][0]
    top = objective(gamma, "observed")
    if top.loss == np.inf and len(path) == 1:
        raise stalled or Stalled("the likelihood is zero at the starting values", path)
    information = np.nan_to_num(np.asarray(top.curvature) / np.outer(sizes, sizes) / mass, posinf=2 * SHARP)
    curvatures, axes = np.linalg.eigh(information)
    if not stalled and curvatures[0] > FLAT and curvatures[-1] < SHARP:
        return path, top

    def moving(step: Array) -> Array:
        change, reach = model.to_design @ step, np.linalg.norm(model.to_design / sizes, axis=1)
        return np.sign(change) * (np.abs(change) > 1e-3 * reach * np.linalg.norm(step * sizes))

    if curvatures[-1] >= SHARP:
        raise NoMaximum("unbounded", moving(gamma - start))
    earlier, earlier_loss = path[max(len(path) - 1 - LAST_STEPS, 0)]
    onward, rounding = gamma - earlier, 1e-9 * (abs(top.loss) + mass / rows.size)
    under_way = len(path) > 2 * LAST_STEPS and np.linalg.norm(onward * sizes) * np.sqrt(rows.size) > 0.1
    if under_way and objective(gamma + onward, None).loss <= top.loss + rounding:
        levelling = earlier_loss - top.loss < 1e-3 * mass / rows.size
        raise NoMaximum("infinite" if levelling else "unbounded", moving(onward))
    if abs(curvatures[0]) <= FLAT:
        raise NoMaximum("unidentified", moving(axes[:, 0] / sizes))
    raise stalled or Stalled("it stopped on a saddle of the likelihood", path)


def _survey(rows: Rows, layout: Layout, part: int) -> Survey:
    try:
        return survey(rows.map(lambda block: block, layout))
    except OutOfRange as failure:
        raise OutOfRange(failure.column, part) from None


def _start(model: PartsModel, sample: Block) -> Array:
    """Least squares of the likelihood's own guess at η, on each part's columns."""
    each, mass = model.design_matrix(sample).each, sample.mass
    offset = 0 if sample.offset is None else sample.offset

    def project(values: Array, predictor: int) -> Array:
        gram, cross = each[predictor].gram(mass), each[predictor].back(scaled(values, mass))
        scale = np.sqrt(gram.diagonal()) + (gram.diagonal() == 0)  # a rare level may miss the sample
        return np.linalg.lstsq(gram / np.outer(scale, scale), cross / scale)[0] / scale

    def smooth(values: Array) -> Array:
        return each[0].times(project(values - offset, 0)) + offset

    first, *rest = model.family.guess(model.family.response(sample), smooth).T
    return np.concatenate([project(eta, k) for k, eta in enumerate([first - offset, *rest])])


def _units(model: PartsModel, sample: Block, gamma: Array) -> Array:
    with np.errstate(all="ignore"):
        curvature = model.expand(sample, model.predictor(sample, gamma)[1]).curvature
        units = np.abs(np.einsum("nkk->nk", curvature)).mean(axis=0) ** -0.5
    has_units = np.array([model.family.parts[part].link == "identity" for part in model.owners])
    return np.where(has_units & np.isfinite(units) & (units > 0), units, 1.0)
