"""The likelihood at several coefficient vectors in one pass, for the paths of penalised fits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout
from linstat.core.panel import Panel
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.maximum import maximise
from linstat.solvers.model import Point
from linstat.solvers.scaling import Scaled
from linstat.solvers.solution import Solution

CACHED_CELLS = 16_000
"""A family's many temporaries stay in cache, and off the system's allocator, up to this size."""


def expansions(
    family: Family, block: Block, panel: Panel, weights: Array, curved: Sequence[int]
) -> tuple[Array, Array, Array]:
    """Half the deviance and the score for each column of `weights`, and the `curved` ones' curvature."""
    with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
        etas, mass = weights[: panel.dense.shape[1]].T @ panel.dense.T, block.mass
        if panel.sparse is not None:
            etas += (panel.sparse @ weights[panel.dense.shape[1] :]).T
        if block.offset is not None:
            etas += block.offset
        grams = np.empty((len(curved), panel.width, panel.width))
        for gram, which in zip(grams, curved, strict=True):
            gram[:] = panel.gram(scaled(family.information(etas[which]), mass))
        losses, step = np.empty(len(etas)), max(CACHED_CELLS // len(block), 1)
        least = 0.0 if family.name == "binomial" and block.trials is None else family.saturated(block.y)
        for start in range(0, len(etas), step):
            loss, score, _ = family.expand(block.y, etas[start : start + step])
            losses[start : start + step] = scaled((loss - least).T, mass).sum(axis=0)
            etas[start : start + step] = scaled(score.T, mass).T
        return losses, panel.back(etas.T), grams


def points(
    rows: Rows, columns: Scaled, family: Family, gammas: Sequence[Array], curved: Sequence[int], total: float
) -> list[Point]:
    """The mean loss and its derivatives at each gamma, over rows of this total mass."""
    weights = columns.weights(np.column_stack(gammas))
    with np.errstate(all="ignore"):
        losses, scores, grams = rows.sum(
            lambda block: expansions(family, block, columns.panel(block), weights, curved)
        )
        scores = columns.sums(scores).T.copy() / total
        curvatures = {which: columns.gram(gram) / total for which, gram in zip(curved, grams, strict=True)}
    losses = np.where(np.isfinite(losses) & np.isfinite(scores).all(axis=1), losses / total, np.inf)
    return [Point(loss, scores[which], curvatures.get(which)) for which, loss in enumerate(losses.tolist())]


def null_solution(rows: Rows, family: Family, nobs: int) -> Solution:
    """The fit of the intercept alone, or of nothing where there is none. It keeps the offset."""
    bare = rows.map(lambda part: replace(part, columns={}), Layout(rows.layout.intercept, ()))
    return maximise(bare, family, nobs)


def saturated_loglik(rows: Rows, family: Family) -> float:
    """The log-likelihood at a deviance of zero, for a family without a dispersion."""

    def of(block: Block) -> float:
        each = family.constant(block.y, None, None, 1.0) - family.saturated(block.y)
        return scaled(each, block.mass).sum()

    return 0.0 if family.name == "binomial" else float(rows.sum(of))
