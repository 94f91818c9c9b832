"""Newton's method set to work on a model: over all its coefficients, or within a hypothesis."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.counts import NegativeBinomial
from linstat.solvers.glm.dispersion import best_alpha
from linstat.solvers.glm.firth import other_starts
from linstat.solvers.glm.separation import rule_out_separation
from linstat.solvers.model import GlmModel, RegressionModel
from linstat.solvers.newton import CHECK_AFTER, MAX_STEPS, TOLERANCE, Newton, Objective, Point, Stalled

WIDE = 200
"""Dense columns from which Newton's method takes quasi-Newton steps for as long as they converge."""
MANY_ROWS = 50_000
"""From which a negative binomial's α is found along with its coefficients, to save passes."""


class Maximum(NamedTuple):
    """A maximum, before anything is summarised at it."""

    model: RegressionModel
    """With a negative binomial's α at its estimate."""
    gamma: Array
    path: list[tuple[Array, float]]

    @property
    def loss(self) -> float:
        return self.path[-1][1]

    @property
    def warm_start(self) -> Array:
        """For a neighbouring fit. A long search may end on a plateau, from which no slope leads back."""
        if len(self.path) <= CHECK_AFTER:
            return self.gamma
        return next(gamma for gamma, loss in self.path if loss < self.loss + 0.05)


def newton_for(model: RegressionModel, rows: Rows, sizes: Array) -> Newton:
    """Newton's method for this model, whose working columns have these typical sizes."""
    scale = np.resize(sizes, model.size)  # classes share their columns

    def size(step: Array, gamma: Array) -> float:
        extent = math.hypot(*(gamma * scale).tolist())
        # A vast η cannot be had to an absolute error.
        unit = extent if model.has_units else max(1.0, extent / 100)
        return math.hypot(*(step * scale).tolist()) / (unit or 1)

    # Reusing the curvature costs further passes, so it pays only where the curvature is most of a pass.
    costly = rows.size * model.size**2 > 5e7 and model.size >= 20 and rows.parts.in_memory and not model.firth
    costly = costly and not _has_many_levels(rows)
    check_separation = cache(partial(rule_out_separation, model, rows, scale))
    # A close fit has tiny standard errors, and the estimates should be accurate beside them too.
    tolerance = TOLERANCE / 1000 if model.family.has_dispersion else TOLERANCE
    newton = Newton(
        size, check_separation=check_separation, exact_curvature=not model.firth, tolerance=tolerance
    )
    if costly and rows.layout.dense_width >= WIDE:  # a curvature now costs as much as ten gradients
        return replace(newton, reuse_below=np.inf, slowest=0.6)
    return replace(newton, reuse_below=0.02) if costly else newton


def maximise_model(
    model: RegressionModel,
    rows: Rows,
    newton: Newton,
    start: Array,
    curvature: Array | None = None,
    space: Array | None = None,
) -> Maximum:
    """Newton's method from `start`, moving only along the columns of `space` if it is given.

    With Firth's penalty it goes on to any higher peak that can be reached from around that one.
    """
    top = _climb(model, rows, newton, start, curvature, space)
    while isinstance(settled := top.model, GlmModel) and settled.firth:
        rivals = []
        for other in other_starts(settled, rows, top.gamma, space):
            with suppress(Stalled):
                rivals.append(_climb(settled, rows, newton, other, None, space))
        heights = [constants(each.model, rows) - each.loss for each in (top, *rivals)]
        if max(heights) < heights[0] + 1e-8 * (abs(heights[0]) + 1):
            break
        top = rivals[int(np.argmax(heights[1:]))]
    return top


def _climb(
    model: RegressionModel,
    rows: Rows,
    newton: Newton,
    start: Array,
    curvature: Array | None,
    space: Array | None,
) -> Maximum:
    path = _within(newton, partial(model.evaluate, rows), start, curvature, space)
    if not isinstance(model, GlmModel) or not isinstance(family := model.family, NegativeBinomial):
        return Maximum(model, path[-1][0], path)
    # α is orthogonal to the coefficients, so taking them in turn converges quickly. As a part it would have
    # a logarithm for its link, and so could not reach zero, where the fit is the Poisson's.
    constant, tolerance = constants(model, rows), 1e-6 if newton.negligible else 1e-9
    while abs((alpha := best_alpha(model, rows, path[-1][0])) - family.alpha) > tolerance * alpha + 1e-14:
        if len(path) > 2 * MAX_STEPS:
            raise Stalled("its dispersion and its coefficients did not settle together", path)
        model = replace(model, family=(family := replace(family, alpha=alpha)))
        before, constant = constant, constants(model, rows)  # to keep earlier steps' losses on the same scale
        further = _within(newton, partial(model.evaluate, rows), path[-1][0], None, space)
        path = [(gamma, loss + constant - before) for gamma, loss in path] + further[1:]
    return Maximum(model, path[-1][0], path)


def with_alpha(model: GlmModel, rows: Rows, newton: Newton, start: Array) -> Maximum | None:
    """Newton's method on a negative binomial's coefficients and log α together, from near their maximum.

    Its losses include the constants, which vary with α. None where the two must be found in turn.
    """
    family = model.family
    if not (isinstance(family, NegativeBinomial) and family.alpha and rows.size > MANY_ROWS) or model.firth:
        return None
    if _has_many_levels(rows):
        return None

    def size(step: Array, theta: Array) -> float:
        return float(np.hypot(newton.size(step[:-1], theta[:-1]), step[-1]))

    joint = replace(newton, size=size, check_separation=_give_up)
    try:
        path = joint.maximise(
            partial(evaluate_with_alpha, model, rows), np.append(start, np.log(family.alpha))
        )
    except Stalled:  # α may be on its way to zero
        return None
    settled = replace(model, family=replace(family, alpha=float(np.exp(path[-1][0][-1]))))
    return Maximum(settled, path[-1][0][:-1], [(theta[:-1], loss) for theta, loss in path])


def evaluate_with_alpha(model: GlmModel, rows: Rows, theta: Array, curvature: str | None) -> Point:
    """One pass, at the coefficients and then log α, which must be near the model's own."""
    first = model.family
    assert isinstance(first, NegativeBinomial)
    family = replace(first, alpha=float(np.exp(theta[-1])))
    if not first.alpha / 100 < family.alpha < first.alpha * 100:
        _give_up()

    def of(block: Block) -> Point:
        (matrix, eta), y, mass = model.predictor(block, theta[:-1]), block.y, block.mass
        loss, score, bend = (scaled(each, mass) for each in family.expand(y, eta))
        loss = loss.sum() - scaled(family.constant(y, block.weight, None, 1.0), block.count).sum()
        slope = family.alpha * scaled(family.alpha_score(y, eta), mass).sum()
        if curvature is None:
            return Point(loss, np.append(matrix.back(score), slope), None)
        mixed = -family.alpha * matrix.back(scaled(family.alpha_slopes(y, eta)[0], mass))
        own = slope + scaled(family.size_curvature(y, eta), mass).sum()
        whole = np.block([[matrix.gram(bend), mixed[:, None]], [mixed, own]])
        return Point(loss, np.append(matrix.back(score), slope), whole)

    point = rows.sum(of)
    return point if np.isfinite(point.loss) else point._replace(loss=np.inf)


def _has_many_levels(rows: Rows) -> bool:
    """Whether filling in the curvature's zeros, as an update or a border would, costs more than passes."""
    return rows.layout.width - rows.layout.dense_width > 1000


def _give_up() -> None:
    raise Stalled("it did not start near a maximum", [])


def constants(model: RegressionModel, rows: Rows, dispersion: float = 1.0) -> float:
    """The part of the log-likelihood that is free of the coefficients."""
    family = model.family
    return float(
        rows.sum(lambda b: scaled(family.constant(b.y, b.weight, b.trials, dispersion), b.count).sum())
    )


def _within(
    newton: Newton, objective: Objective, start: Array, curvature: Array | None, space: Array | None
) -> list[tuple[Array, float]]:
    if space is None:
        return newton.maximise(objective, start, curvature)

    def reduce(matrix: Array | None) -> Array | None:
        return None if matrix is None else space.T @ matrix @ space

    def restricted(move: Array, wanted: str | None) -> Point:
        loss, score, matrix = objective(start + space @ move, wanted)
        return Point(loss, score @ space, reduce(matrix))

    inside = replace(newton, size=lambda step, move: newton.size(space @ step, start + space @ move))
    try:
        path = inside.maximise(restricted, np.zeros(space.shape[1]), reduce(curvature))
    except Stalled as stalled:
        # A free parameter may run to infinity, as a t's df does. The height that it approaches is the answer.
        path = stalled.path
        if len(path) < 6 or not path[-6][1] - path[-1][1] < newton.plateau:
            raise
    return [(start + space @ move, loss) for move, loss in path]
