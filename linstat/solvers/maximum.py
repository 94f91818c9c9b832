"""Maximising a likelihood: over all coefficients, or within a hypothesis."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.counts import NegativeBinomial
from linstat.likelihood.family import Family
from linstat.solvers.aliasing import survey
from linstat.solvers.dispersion import best_alpha, best_dispersion
from linstat.solvers.least_squares import least_squares
from linstat.solvers.linear import inverse_root
from linstat.solvers.model import Model, Point
from linstat.solvers.newton import Newton, Stalled
from linstat.solvers.separation import rule_out_separation
from linstat.solvers.solution import History, Solution
from linstat.solvers.starts import cold_start, warm_start

WARM_START_ROWS = 30_000
MAX_VARIANCE_INFLATION = 1e8


class TooFewRows(Exception):
    """The rows cannot determine `rank` coefficients and a dispersion."""

    def __init__(self, rank: int) -> None:
        self.rank = rank


class Climb(NamedTuple):
    """A maximum, before anything is summarised at it."""

    model: Model
    """With a negative binomial's α at its estimate."""
    gamma: Array
    path: list[tuple[Array, float]]


def maximise(rows: Rows, family: Family, nobs: int, firth: bool = False) -> Solution:
    """The maximum-likelihood fit. Raises `Separated`, `Stalled`, `TooFewRows` or `OutOfRange`."""
    least = (family.name, family.link) == ("gaussian", "identity")
    if not least and not firth and (solution := _from_sample(rows, family, nobs)):
        return solution
    found = survey(rows)
    if nobs < found.basis.rank + family.has_dispersion:
        raise TooFewRows(found.basis.rank)
    if least:
        return least_squares(rows, found, nobs)
    model, gram = Model(family, found.basis, firth), found.moments.gram
    newton = newton_for(model, rows, column_sizes(gram))
    return _summarise(climb(model, rows, newton, cold_start(model, rows, gram)), rows, nobs, newton)


def _from_sample(rows: Rows, family: Family, nobs: int) -> Solution | None:
    """Take the basis and the start from a sample, which saves a large table half its passes."""
    size = max(WARM_START_ROWS, 40 * rows.layout.width * family.predictors)
    if rows.size < 3 * size:
        return None
    sample = Rows.of(rows.sample(size))
    found = survey(sample)
    if len(found.basis.aliased) or found.basis.has_constant != rows.layout.intercept:
        return None  # only all the rows can settle a dependency
    model, gram = Model(family, found.basis), found.moments.gram
    newton = newton_for(model, rows, column_sizes(gram))
    if (warm := warm_start(model, sample, gram, newton)) is None:
        return None
    try:
        top = climb(model, rows, newton, warm[0], warm[1] * (rows.size / sample.size))
        solution = _summarise(top, rows, nobs, newton)
    except Stalled:
        return None
    return solution if _inflation(solution.information) < MAX_VARIANCE_INFLATION else None


def column_sizes(gram: Array) -> Array:
    """The root mean square of each working column, given their Gram matrix with the ones first."""
    return np.sqrt(gram.diagonal() / gram[0, 0]) if len(gram) else np.zeros(0)


def newton_for(model: Model, rows: Rows, sizes: Array) -> Newton:
    """Newton's method set up for this model, whose working columns have these typical sizes."""
    scale = np.tile(sizes, model.family.predictors)
    has_units = model.family.link in ("identity", "inverse")

    def size(step: Array, gamma: Array) -> float:
        return float(np.linalg.norm(step * scale) / (np.linalg.norm(gamma * scale) or 1 if has_units else 1))

    costly = rows.size * model.size**2 > 5e7
    doubt = cache(partial(rule_out_separation, model, rows, scale))
    return Newton(size, doubt, 0.3 if model.firth else 0.02 * costly, exact_curvature=not model.firth)


def climb(
    model: Model,
    rows: Rows,
    newton: Newton,
    start: Array,
    curvature: Array | None = None,
    space: Array | None = None,
) -> Climb:
    """Newton's method from `start`, moving only along the columns of `space` if it is given."""
    path: list[tuple[Array, float]] = []
    for _ in range(100):
        path = _within(newton, partial(model.evaluate, rows), start, curvature, space)
        start, curvature, family = path[-1][0], None, model.family
        if not isinstance(family, NegativeBinomial):
            return Climb(model, start, path)
        # α is orthogonal to the coefficients, so taking them in turn converges quickly.
        alpha = best_alpha(model, rows, start)
        model = replace(model, family=replace(family, alpha=alpha))
        if abs(alpha - family.alpha) <= 1e-9 * alpha + 1e-14:
            return Climb(model, start, path)
    raise Stalled("its dispersion and its coefficients did not settle together", path)


def _within(
    newton: Newton,
    objective: Callable[[Array, str | None], Point],
    start: Array,
    curvature: Array | None,
    space: Array | None,
) -> list[tuple[Array, float]]:
    if space is None:
        return newton.run(objective, start, curvature)

    def reduce(matrix: Array | None) -> Array | None:
        return None if matrix is None else space.T @ matrix @ space

    def restricted(move: Array, wanted: str | None) -> Point:
        loss, score, matrix = objective(start + space @ move, wanted)
        return Point(loss, score @ space, reduce(matrix))

    inside = replace(newton, size=lambda step, move: newton.size(space @ step, start + space @ move))
    path = inside.run(restricted, np.zeros(space.shape[1]), reduce(curvature))
    return [(start + space @ move, loss) for move, loss in path]


def _inflation(information: Array) -> float:
    root = inverse_root(information)
    return np.inf if root is None else float((information.diagonal() * (root**2).sum(axis=1)).max(initial=1))


def _summarise(top: Climb, rows: Rows, nobs: int, newton: Newton) -> Solution:
    """The information and the measures of fit at a maximum."""
    model, gamma, path = top
    family = model.family

    def of(block: Block) -> tuple[Array, Array]:
        panel, eta = model.predictor(block, gamma)
        y, mass = block.y, block.mass
        each = [family.expand(y, eta).loss, family.saturated(y), family.pearson(y, eta) ** 2]
        return panel.gram(scaled(family.information(eta), mass)), np.array(
            [scaled(v, mass).sum() for v in each]
        )

    information, (loss, saturated, pearson) = rows.sum(of, cells=model.cells)
    # A step can also vanish because separated rows have rounded to certainty, and left no information.
    inflation = _inflation(information)
    if inflation > MAX_VARIANCE_INFLATION or newton.size(information.diagonal() ** -0.5, gamma) > 100:
        newton.doubt()
    if inflation > 1e13:
        raise Stalled("the information matrix is singular where it stopped", path)
    deviance = max(2 * float(loss - saturated), 0.0)
    dispersion = best_dispersion(model, rows, deviance, nobs)
    constant = rows.sum(
        lambda block: scaled(
            family.constant(block.y, block.weight, block.trials, dispersion), block.count
        ).sum()
    )
    steps, losses = (np.array(part) for part in zip(*path, strict=True))
    history = History("newton", steps @ model.to_design.T, constant - losses / dispersion)
    loglik = float(constant - loss / dispersion)
    return Solution(
        model, gamma, model.to_design @ gamma, information, loglik, deviance, float(pearson), nobs, history
    )
