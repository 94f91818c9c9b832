"""The maximum-likelihood fit of a family to some rows."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.compact import LARGE
from linstat.core.limits import SURPLUS_COLUMNS, require_square
from linstat.core.rows import Rows
from linstat.core.system.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.likelihood.counts import NegativeBinomial
from linstat.likelihood.family import Family
from linstat.solvers.columns.aliasing import survey, survey_without
from linstat.solvers.glm.dispersion import best_alpha, best_dispersion
from linstat.solvers.glm.edge import interior_start
from linstat.solvers.glm.least_squares import least_squares
from linstat.solvers.glm.null import NullSums, constant_at, null_fit
from linstat.solvers.glm.separation import Separated
from linstat.solvers.linear import EPSILON, inflation_of, root_of
from linstat.solvers.maximum import constants, maximise_model, newton_for, with_alpha
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Stalled
from linstat.solvers.solution import GlmSolution, History
from linstat.solvers.starts import (
    cold_start,
    discriminant_start,
    rival_starts,
    telling_sample,
    warm_start,
)

WARM_START_ROWS = 30_000
THREADED_FROM = 2_000
"""Coefficients from which factoring their information is worth BLAS's threads."""
DOUBTFUL_INFLATION = 1e8
"""A variance inflation past which the information may be singular."""
COSTLY_INFLATION = 1e5
"""One past which its inverse has fewer than 11 digits."""


class TooFewRows(Exception):
    """The rows cannot determine `rank` coefficients and a dispersion."""

    def __init__(self, rank: int) -> None:
        self.rank = rank


def solve_glm(rows: Rows, family: Family, nobs: int, firth: bool = False) -> GlmSolution:
    """Raises `Separated`, `OnEdge`, `Stalled`, `TooFewRows` or `OutOfRange` where there is no estimate."""
    if rows.layout.absorbed:
        from linstat.solvers.absorbed.solve import solve_within

        return solve_within(rows, family, nobs)
    require_square(size := rows.layout.width * family.predictors)
    # Between passes, BLAS's own threads would spin on the cores that the next pass needs.
    with single_threaded_blas() if size < THREADED_FROM else nullcontext():
        return _solve_all(rows, family, nobs, firth)


def solve_nearby(
    solution: GlmSolution, rows: Rows, nobs: int, gone: Callable[[], Block]
) -> GlmSolution | None:
    """The maximum on all but a few of its rows, found from this one. None where it takes `solve_glm`."""
    model, family = solution.model, solution.model.family
    if family.is_least_squares:
        if len(solution.gamma) <= LARGE or rows.layout.absorbed or nobs <= solution.rank:
            return None
        left = survey_without(model.basis, solution.information, rows, gone())
        return left and least_squares(rows, left, nobs)
    if model.firth or family.has_edge or family.nuisance > family.has_dispersion:
        return None
    try:
        found = _solve(model, rows, nobs, solution.sizes, solution.gamma, solution.information)
    except (Stalled, Separated):
        return None
    return found if inflation_of(found.information) < COSTLY_INFLATION else None


def _plainly_too_wide(rows: Rows, family: Family, nobs: int) -> bool:
    """Whether there are too few rows, where finding each aliased column first would take minutes."""
    if rows.layout.dense_width > nobs + SURPLUS_COLUMNS:
        return True
    if not family.has_dispersion or rows.size < nobs or rows.layout.width < nobs:
        return False
    # Rows that are independent of one another are fitted exactly, which leaves nothing for a dispersion.
    matrix = rows.whole().matrix()
    matrix = matrix / np.maximum(np.abs(matrix).max(axis=0), 1e-300)
    spectrum = np.linalg.eigvalsh(matrix @ matrix.T)
    return bool(spectrum[0] > 1e-12 * spectrum[-1])


def _solve_all(rows: Rows, family: Family, nobs: int, firth: bool) -> GlmSolution:
    suits_sample = not (family.is_least_squares or firth or family.has_edge)
    if suits_sample and (solution := _from_sample(rows, family, nobs)):
        return _sharpened(solution, rows)
    if _plainly_too_wide(rows, family, nobs):
        raise TooFewRows(nobs)
    found = survey(rows)
    if nobs < found.basis.rank + family.has_dispersion:
        raise TooFewRows(found.basis.rank)
    if family.is_least_squares:
        return least_squares(rows, found, nobs)
    model = GlmModel(family, found.basis, firth)
    try:
        start, curvature = discriminant_start(model, rows, found) or cold_start(
            model, rows, found.moments.gram
        )
        if family.has_edge:
            start = interior_start(model, rows, found.sizes, start)
        solution = _solve(model, rows, nobs, found.sizes, start, curvature)
    except Stalled as stalled:
        stalled.history = _history(model, stalled.path, constants(model, rows), 1.0)
        raise
    for start in rival_starts(model, rows) if family.has_rival_peaks else []:
        with suppress(Stalled):
            rival = _solve(model, rows, nobs, found.sizes, start)
            solution = rival if rival.deviance < solution.deviance * (1 - 1e-9) else solution
    return _sharpened(solution, rows)


def _sharpened(solution: GlmSolution, rows: Rows) -> GlmSolution:
    """The same maximum on a basis that suits its weights, where these span enough decades to cost digits."""
    model, basis = solution.model, solution.model.basis
    keeps_sparse = basis.plain.max(initial=0) >= len(basis.shift)
    if model.family.predictors > 1 or keeps_sparse or inflation_of(solution.information) < COSTLY_INFLATION:
        return solution
    root = root_of(solution.information)
    turn, ones = root / root.diagonal(), int(basis.has_constant)
    basis = replace(basis, plain=basis.plain[:ones], mixed=(basis.weights @ turn)[:, ones:], exact=True)
    squares = rows.sum(lambda block: (basis.design_matrix(block).dense ** 2).sum(axis=0))
    start = np.linalg.solve(turn, solution.gamma)
    sharp = _solve(replace(model, basis=basis), rows, solution.nobs, np.sqrt(squares / rows.size), start)
    return replace(sharp, history=solution.history)


def _history(model: GlmModel, path: list[tuple[Array, float]], constant: float, dispersion: float) -> History:
    return History.of(
        "newton", [(model.to_design @ gamma, loss) for gamma, loss in path], constant, dispersion
    )


def _from_sample(rows: Rows, family: Family, nobs: int) -> GlmSolution | None:
    """Take the basis and the start from a sample, which saves a large table half its passes."""
    size = max(WARM_START_ROWS, 40 * rows.layout.width * family.predictors)
    if rows.size < 3 * size:
        return None
    sample, oversampling = telling_sample(rows, family, size)
    found = survey(sample)
    if len(found.basis.aliased) or found.basis.has_constant != rows.layout.intercept:
        return None  # only all the rows can settle a dependency
    model = GlmModel(family, found.basis)
    if (warm := warm_start(model, sample, found, oversampling)) is None:
        return None
    if isinstance(family, NegativeBinomial):
        model = replace(model, family=replace(family, alpha=best_alpha(model, sample, warm[0])))
    try:
        solution = _solve(model, rows, nobs, found.sizes, warm[0], warm[1] * (rows.size / size), sample)
    except Stalled:
        return None
    return solution if inflation_of(solution.information) < DOUBTFUL_INFLATION else None


def _solve(
    model: GlmModel,
    rows: Rows,
    nobs: int,
    sizes: Array,
    start: Array,
    curvature: Array | None = None,
    sample: Rows | None = None,
) -> GlmSolution:
    """Climb to the maximum, and find the information and the measures of fit there."""
    newton = newton_for(model, rows, sizes)
    joint = with_alpha(model, rows, newton, start)
    settled, gamma, path = joint or maximise_model(model, rows, newton, start, curvature)
    assert isinstance(settled, GlmModel)
    model = settled
    information, sums = summarised(model, rows, gamma)
    loss, saturated, pearson, level, *_ = sums
    # A step can also vanish because separated rows have rounded to certainty, and left no information.
    inflation = inflation_of(information)
    if inflation > DOUBTFUL_INFLATION or newton.size(information.diagonal() ** -0.5, gamma) > 100:
        newton.check_separation()
    if inflation > 1e13:
        raise Stalled("the information matrix is singular where it stopped", path)
    if pearson < (1e4 * EPSILON) ** 2 * level:
        raise Stalled(
            "the model fits exactly, so the likelihood grows without end as the dispersion falls", path
        )
    deviance = max(2 * (loss - saturated), EPSILON * pearson)
    dispersion = best_dispersion(model, rows, deviance, nobs)
    constant = constant_at(dispersion, model, rows, nobs, sums)
    return GlmSolution(
        model=model,
        gamma=gamma,
        beta=model.to_design @ gamma,
        information=information,
        loglik=constant - loss / dispersion,
        deviance=deviance,
        pearson=pearson,
        nobs=nobs,
        null=null_fit(model, rows, nobs, sums, sample),
        sizes=sizes,
        history=_history(model, path, 0.0 if joint else constant, dispersion),
    )


def summarised(model: GlmModel, rows: Rows, gamma: Array) -> tuple[Array, NullSums]:
    """One pass: the expected information at gamma, and the sums behind the measures of fit."""
    family = model.family

    def of(block: Block) -> tuple[Array, NullSums]:
        matrix, eta = model.predictor(block, gamma)
        y, mass = block.y, block.mass

        def total(values: Array, weights: Array | None = mass) -> float:
            return float(scaled(values, weights).sum())

        loss, _, curvature = family.expand(y, eta)
        expected = curvature if family.is_canonical else family.information(eta)
        return matrix.gram(scaled(expected, mass)), NullSums(
            loss=total(loss),
            saturated=total(family.saturated(y)),
            pearson=total(family.pearson(y, eta) ** 2),
            level=total(family.pearson(0 * y, eta) ** 2) if family.has_dispersion else 0.0,
            constant=total(family.constant(y, block.weight, block.trials, 1.0), block.count),
            mass=total(np.ones(len(y))),
            outcome=scaled(family.outcome(y), mass).sum(axis=0),
        )

    return rows.sum(of, cells=model.cells)
