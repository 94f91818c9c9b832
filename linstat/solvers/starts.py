"""Where Newton's method begins."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import logit

from linstat.core.block import Block, scaled, stack
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.columns.aliasing import Survey
from linstat.solvers.linear import inverse_of, inverse_root
from linstat.solvers.maximum import newton_for
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Point, Stalled

DISCRIMINANT_ROWS = 2_000
"""With fewer, a step costs little, and the path that a report shows starts from the constant."""
SURE = 7.0
"""In log-odds."""


def average_outcome(family: Family, rows: Rows) -> Array:
    """The weighted mean of the response, or each class's share."""

    def of(block: Block) -> tuple[float, Array]:
        mass = block.mass
        return len(block) if mass is None else mass.sum(), scaled(family.outcome(block.y), mass).sum(axis=0)

    total, sums = rows.sum(of)
    return sums / total


def cold_start(model: GlmModel, rows: Rows, gram: Array) -> tuple[Array, Array]:
    """Least squares of the family's rough η on the columns, or a constant η if that is impossible.

    With it comes a guess at the curvature, as if every row had the average response.
    """
    family = model.family
    average = average_outcome(family, rows)

    def project(flat: bool) -> Array:
        def of(block: Block) -> Array:
            eta = family.start(np.full(len(block), average) if flat else block.y, average)
            target = eta if block.offset is None else eta - block.offset
            return model.basis.design_matrix(block).back(scaled(target, block.mass))

        return (inverse_of(gram) @ rows.sum(of)).ravel("F")

    start = project(flat=False)
    if model.has_units and model.evaluate(rows, start, None).loss == np.inf:
        start = project(flat=True)
    typical = family.information(family.start(np.atleast_1d(average)[:1], average))[0]
    return start, np.kron(typical, gram) if family.has_classes else typical * gram


def discriminant_start(model: GlmModel, rows: Rows, found: Survey) -> tuple[Array, None] | None:
    """For a logistic model, the linear discriminant, which is least squares rescaled (Haggstrom, 1983).

    It saves about two steps. None where it is sure of some row, since Newton's method recovers slowly from
    a start that is too sure.
    """
    family, (gram, cross, *_) = model.family, found.moments
    is_logistic = family.is_binary and family.is_canonical and model.basis.has_constant and not model.firth
    if not is_logistic or rows.size < DISCRIMINANT_ROWS or (root := inverse_root(gram)) is None:
        return None
    total, whitened = gram[0, 0], cross @ root
    share = found.centre + cross[0] / total
    within = share * (1 - share) - whitened[1:] @ whitened[1:] / total
    if not within > 0:
        return None
    start = root @ whitened / within
    start[0] += logit(share) + (found.centre - 0.5) / within + (0.5 - share) / (share * (1 - share))

    def surest(block: Block) -> float:
        return np.abs(model.predictor(block, start)[1]).max() if block.offset is None else np.inf

    return (start, None) if rows.sum(surest, max) < SURE else None


def rival_starts(model: GlmModel, rows: Rows) -> list[Array]:
    """For an identity link with several peaks: a constant, and least squares that trusts small responses."""
    average = float(average_outcome(model.family, rows))

    def of(block: Block) -> tuple[Array, Array]:
        matrix, y, grams, sums = model.basis.design_matrix(block), block.y, [], []
        flat = np.full(len(y), average)
        for target, mean in ((flat, flat), (y, (y + flat) / 2), (y, y)):
            weight = scaled(model.family.information(mean), block.mass)
            grams.append(matrix.gram(weight))
            sums.append(matrix.back(weight * (target if block.offset is None else target - block.offset)))
        return np.array(grams), np.array(sums)

    with np.errstate(all="ignore"):
        roots = [(inverse_root(gram), sums) for gram, sums in zip(*rows.sum(of), strict=True)]
        return [root @ (sums @ root) for root, sums in roots if root is not None]


def telling_sample(rows: Rows, family: Family, size: int) -> tuple[Rows, float]:
    """What stands for `size` random rows, and how many times over it holds their share of rare events."""
    sample = rows.sample(size)
    if not family.discrete or np.count_nonzero(sample.y) > size / 20:
        return Rows.of(sample), 1.0
    # Nearly all the information is in the events, so more of them are taken, each counting for less.
    every = rows.where(lambda part: part.y > 0)
    if not every.size:
        return Rows.of(sample), 1.0
    events, others = every.sample(size // 4), sample[sample.y == 0]
    share = every.size / len(events) * size / rows.size
    parts = ((others, 1.0), (events, share))
    both = stack(
        [replace(part, count=scaled(np.full(len(part), weight), part.count)) for part, weight in parts]
    )
    return Rows.of(both[np.argsort(both.position)]), 1 / share


def warm_start(
    model: GlmModel, sample: Rows, found: Survey, oversampling: float
) -> tuple[Array, Array] | None:
    """The fit to a sample, and its curvature; None if the sample says too little to be of use."""
    gram = found.moments.gram
    start, guess = cold_start(model, sample, gram)
    # A light pull toward the cold start keeps a level with no events in the sample finite.
    pull = np.full(model.size, 0.1 if model.basis.rank > len(model.basis.shift) else 0.0)
    pull.reshape(model.family.predictors, -1)[:, : len(model.basis.shift)] = 0

    def objective(gamma: Array, curvature: str | None) -> Point:
        loss, score, gram = model.evaluate(sample, gamma, curvature)
        away = gamma - start
        return Point(
            loss + pull @ away**2 / 2, score - pull * away, None if gram is None else gram + np.diag(pull)
        )

    def give_up() -> None:
        raise Stalled("the sample may be separated", [])

    newton = replace(newton_for(model, sample, found.sizes), check_separation=give_up, tolerance=1e-3)
    with suppress(Stalled):
        gamma = newton.maximise(objective, start, guess + np.diag(pull))[-1][0]
        curvature = objective(gamma, "expected").curvature
        if curvature is not None and (root := inverse_root(curvature)) is not None:
            noise = (
                np.sum(model.for_each_predictor(gram) @ root * root) / found.norms[0] ** 2
            )  # mean variance of η
            if noise < 0.25 * oversampling or model.family.has_dispersion:
                return gamma, curvature
    return None
