"""The maximum of any row likelihood, or the reason why it has none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import mode
from typing import Literal, NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout
from linstat.core.limits import require_square
from linstat.core.rows import Rows
from linstat.core.system.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.row import RowLikelihood
from linstat.solvers.cliffs import cliff_starts
from linstat.solvers.columns.aliasing import Survey, survey
from linstat.solvers.columns.centring import OutOfRange
from linstat.solvers.glm.solve import WARM_START_ROWS, TooFewRows, solve_glm
from linstat.solvers.maximum import constants, newton_for
from linstat.solvers.model import PartsModel, RegressionModel
from linstat.solvers.newton import Path, Point, Stalled
from linstat.solvers.solution import History, Solution

FLAT, SHARP = 1e-10, 1e16
"""The information of an average row, in the predictors' units, is near 1. Past these there is no estimate."""
WEAK = 1e-5
"""Below this, the information may be no more than rounding error, and is put to the test."""
NEGLIGIBLE = 1e-14
"""A gain in log-likelihood that leaves the estimates a ten-millionth of a standard error to go."""
PLATEAU = 1e-5
"""A gain for each row. A long climb that makes less would soon be steered by rounding error."""
RUNAWAY = 100.0
"""A log-likelihood that has risen to this many times its first size is taken to have no bound."""
LEAP = 1e-4
"""A last step that is longer than this, and gains nothing, is not taken."""
LAST_STEPS = 4
"""Those that show where a search without an end is heading."""
RACE_ROWS = 1_500
"""Those on which several starts are tried first."""

Cause = Literal["unidentified", "unbounded", "infinite", "boundary", "corner"]
_EDGES = ("infinite", "boundary", "corner")


class NoMaximum(Exception):
    """`direction` has the sign in which each of the design's coefficients moves, or zero."""

    loglik: float = -np.inf
    """Where the path ends, once a caller has added the constants."""

    def __init__(self, cause: Cause, direction: Array, path: Path) -> None:
        self.cause, self.direction, self.path = cause, direction, path


class Peak(NamedTuple):
    """A strict maximum, and the model with the units that it was judged in."""

    model: PartsModel
    sizes: Array
    path: Path
    top: Point


End = Peak | NoMaximum | Stalled
"""What a climb from one start comes to."""


def solve(
    rows: Rows,
    family: RowLikelihood,
    layouts: Sequence[Layout],
    nobs: int,
    firth: bool,
    near: Solution | None = None,
) -> Solution:
    """The maximum, given a layout for each part. Where there is none, the exception says why.

    A refit starts from the solution that it is `near`, so that among several peaks it keeps to the same one.
    """
    if isinstance(family, Family):
        return solve_glm(rows, family, nobs, firth)
    require_square(
        sum(part.predictors * each.width for part, each in zip(family.parts, layouts, strict=True))
    )
    with single_threaded_blas():
        surveys = [_survey(rows, layout, part) for part, layout in enumerate(layouts)]
        bases = tuple(found.basis for found in surveys)
        plain = PartsModel(family, bases, tuple(layouts), np.ones(family.predictors))
        if nobs < plain.size:
            raise TooFewRows(plain.size)
        sample = rows.sample(max(WARM_START_ROWS // 3, 40 * plain.size))

        def climb(some: Rows, start: Array) -> Peak:
            units = np.where(_has_units(plain), units_at(plain, sample, start), 1.0)
            sizes = np.concatenate([surveys[k].sizes / u for k, u in zip(plain.owners, units, strict=True)])
            model = replace(plain, units=units)
            return Peak(model, sizes, *maximise_parts(model, some, sizes, start))

        starts = _starts(plain, sample, near)
        few = sample if len(starts) == 1 else Rows.of(sample).sample(max(RACE_ROWS, 40 * plain.size))
        ends: list[End] = []
        if rows.size > 3 * len(few):
            ends = _ends(partial(climb, rows), _distinct_peaks(_ends(partial(climb, Rows.of(few)), starts)))
        if not any(isinstance(end, Peak) for end in ends):
            ends = _ends(partial(climb, rows), starts)
        if near is None and len(sample) == rows.size:
            best = min(ends, key=lambda end: end.path[-1][1])
            gamma = best.path[-1][0] if isinstance(best, Peak) else starts[0]
            ends += _ends(partial(climb, rows), cliff_starts(plain, sample, gamma, best.path[-1][1]))
    constant = constants(plain, rows)
    try:
        model, sizes, path, top = _highest(ends)
    except NoMaximum as failure:
        failure.loglik = constant - failure.path[-1][1]
        raise
    gamma = path[-1][0]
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


def _ends(climb: Callable[[Array], Peak], starts: Iterable[Array]) -> list[End]:
    ends: list[End] = []
    for start in starts:
        try:
            ends.append(climb(start))
        except (NoMaximum, Stalled) as failure:
            ends.append(failure)
    return ends


def _distinct_peaks(ends: list[End]) -> list[Array]:
    """Those of a sample, which cannot say which is the highest in all the rows."""
    return list({round(end.top.loss, 4): end.path[-1][0] for end in ends if isinstance(end, Peak)}.values())


def _highest(ends: list[End]) -> Peak:
    """The best peak. A climb that ended higher, on an edge, overrules it. One that rose without end does not.

    A mixture's likelihood always does so somewhere, and its best peak is the usual estimate.
    """
    peaks = [end for end in ends if isinstance(end, Peak)]
    failures = [end for end in ends if not isinstance(end, Peak)]
    if not peaks:
        # Far out, rounding can make one climb's height anything, so the commonest cause is the one to name.
        named = [each for each in failures if isinstance(each, NoMaximum)]
        cause = mode(each.cause for each in named) if named else None
        raise min([each for each in named if each.cause == cause] or failures, key=lambda e: e.path[-1][1])
    lowest = min(peak.top.loss for peak in peaks)
    rounding = 1e-8 * (abs(lowest) + 1)
    for each in sorted(failures, key=lambda each: each.path[-1][1]):
        if isinstance(each, NoMaximum) and each.cause in _EDGES and each.path[-1][1] < lowest - rounding:
            raise each
    return next(peak for peak in peaks if peak.top.loss <= lowest + rounding)


def maximise_parts(model: RegressionModel, rows: Rows, sizes: Array, start: Array) -> tuple[Path, Point]:
    """The path to a strict maximum, and the objective there. Raises `NoMaximum` or `Stalled`."""
    objective = partial(model.evaluate, rows)
    mass = rows.parts.sum(lambda part: len(part) if part.mass is None else part.mass.sum())

    def size(step: Array, gamma: Array) -> float:
        """A distant origin excuses only what rounding forces, or a spread would be left inexact."""
        return float(np.linalg.norm(step * sizes) / max(1.0, np.linalg.norm(gamma * sizes) / 1e6))

    newton = replace(newton_for(model, rows, sizes), size=size, negligible=NEGLIGIBLE * mass / rows.size)
    newton, stalled = replace(newton, plateau=min(PLATEAU * rows.size, 0.01) * mass / rows.size), None
    try:
        path = newton.maximise(objective, start)
    except Stalled as failure:
        path, stalled = failure.path, failure
    gamma = path[-1][0]
    top = objective(gamma, "observed")
    if not stalled and size(gamma - path[-2][0], gamma) > LEAP:
        # Along a flat, curved ridge the last step is long, and off the ridge there seems to be a curvature.
        path, gamma = path[:-1], path[-2][0]
        top = objective(gamma, "observed")
    if path[0][1] == np.inf:
        raise stalled or Stalled("the likelihood is zero at the starting values", path)
    information = np.nan_to_num(np.asarray(top.curvature) / np.outer(sizes, sizes) / mass, posinf=2 * SHARP)
    curvatures, axes = np.linalg.eigh(information)
    weakest = axes[:, 0] / sizes

    def bends_as_reported() -> bool:
        """A curvature that is rounding error, or of one side of a corner, does not foretell the score."""
        move = 0.01 * weakest / np.sqrt(curvatures[0] * rows.size)  # a hundredth of a standard error
        falls = [(top.score - objective(gamma + way, None).score) @ way for way in (move, -move)]
        return bool(np.all(abs(np.array(falls) / (1e-4 * mass / rows.size) - 1) < 0.5))

    is_strict = not stalled and top.loss < np.inf and curvatures[0] > FLAT and curvatures[-1] < SHARP
    if is_strict and (curvatures[0] > WEAK or bends_as_reported()):
        return path, top

    def none(cause: Cause, step: Array) -> NoMaximum:
        change, reach = model.to_design @ step, np.linalg.norm(model.to_design / sizes, axis=1)
        moving = np.abs(change) > 1e-3 * reach * np.linalg.norm(step * sizes)
        return NoMaximum(cause, np.sign(change) * moving, path)

    if curvatures[-1] >= SHARP or top.loss < -RUNAWAY * (abs(path[0][1]) + mass):
        raise none("unbounded", gamma - start)
    uphill = top.score / sizes**2 / (np.linalg.norm(top.score / sizes) or 1)
    is_steep = np.linalg.norm(top.score / sizes) > 1e-6 * mass
    if top.loss == np.inf or (is_steep and objective(gamma + 1e-6 * uphill, None).loss == np.inf):
        raise none("boundary", uphill)
    earlier, earlier_loss = path[max(len(path) - 1 - LAST_STEPS, 0)]
    onward, rounding = gamma - earlier, 1e-9 * (abs(top.loss) + mass / rows.size)
    under_way = len(path) > 2 * LAST_STEPS and np.linalg.norm(onward * sizes) * np.sqrt(rows.size) > 0.1
    if under_way and objective(gamma + onward, None).loss <= top.loss + rounding:
        levelling = earlier_loss - top.loss < max(1e-3 * mass / rows.size, newton.plateau)
        raise none("infinite" if levelling else "unbounded", onward)
    if model.family.kinked:
        raise none("corner", weakest)
    if abs(curvatures[0]) <= WEAK:
        # Far out on a plateau, rounding hides the last steps. But the way back from there leads down.
        come, noise = weakest * (axes[:, 0] @ ((gamma - start) * sizes)), 1e-5 * mass
        back, on = (objective(gamma + share * come, None).loss - top.loss for share in (-1, 0.1))
        if back > noise > on:
            raise none("infinite", come)
        if abs(curvatures[0]) <= FLAT or is_strict:
            raise none("unidentified", weakest)
    raise stalled or Stalled("it stopped on a saddle of the likelihood", path)


def _survey(rows: Rows, layout: Layout, part: int) -> Survey:
    try:
        return survey(rows.map(lambda block: block, layout))
    except OutOfRange as failure:
        raise OutOfRange(failure.column, part) from None


def _starts(model: PartsModel, sample: Block, near: Solution | None) -> list[Array]:
    """Least squares of each of the likelihood's own guesses at η, on each part's columns."""
    each, mass = model.design_matrix(sample).each, sample.mass
    offsets = [0 if sample.offset is None or k else sample.offset for k in range(len(each))]
    inverses = []
    for matrix in each:
        gram = matrix.gram(mass)
        scale = np.sqrt(gram.diagonal()) + (gram.diagonal() == 0)  # a rare level may miss the sample
        scales = np.outer(scale, scale)
        inverses.append(np.linalg.pinv(gram / scales, 1e-13, hermitian=True) / scales)

    def project(k: int, values: Array) -> Array:
        return inverses[k] @ each[k].back(scaled(values - offsets[k], mass))

    def smooth(k: int, values: Array) -> Array:
        return each[k].times(project(k, values)) + offsets[k]

    if near is None:
        smooths = [partial(smooth, k) for k in range(len(each))]
        guesses = model.family.guesses(model.family.response(sample), smooths)
    else:
        guesses = [near.model.predictor(sample, near.gamma)[1]]
    return [np.concatenate([project(k, values) for k, values in enumerate(eta.T)]) for eta in guesses]


def units_at(model: RegressionModel, sample: Block, gamma: Array) -> Array:
    """About the standard error that one row would give each predictor, or 1 if that is unknown."""
    with np.errstate(all="ignore"):
        curvature = model.expand(sample, model.predictor(sample, gamma)[1]).curvature
        units = np.abs(np.einsum("nkk->nk", curvature)).mean(axis=0) ** -0.5
    return np.where(np.isfinite(units) & (units > 0), units, 1.0)


def _has_units(model: PartsModel) -> list[bool]:
    return [model.family.parts[part].link == "identity" for part in model.owners]
