"""The maximum over slopes and fixed effects together.

Each step is weighted least squares on within columns: one pass sums the columns and the scores by level, and
a `Projection` turns those sums into corrections of the model's tables. Least squares takes one step.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import SeparationError
from linstat.core.rows import Rows
from linstat.core.slices import only, stored
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.absorbed.aliasing import is_clear, plain_basis, without_constant, without_determined
from linstat.solvers.absorbed.levels import LevelCodes, Tables, by_rows, plus, sum_by_level
from linstat.solvers.absorbed.model import WithinModel
from linstat.solvers.absorbed.projection import Projection
from linstat.solvers.absorbed.redundancy import redundancy
from linstat.solvers.columns.aliasing import survey
from linstat.solvers.columns.centring import Medians, require_range
from linstat.solvers.linear import inverse_root
from linstat.solvers.newton import MAX_STEPS, Stalled
from linstat.solvers.starts import average_outcome

TIGHT, FIRST, LOOSE = 1e-11, 1e-6, 1e-3
"""Tolerances of a projection: one that is final, one that must show aliasing, and one that will be redone."""
LAST_MOVE = 1e-4
"""After a step that moves no row's η by more than this, one more reaches the maximum."""
STILL, FALLING = 1e-4, -1e-2
"""Moves of η. A step in which some zeros fall while nothing else stirs is a sign of separation."""


class SeparatedRows(SeparationError):
    """The fit drives these zero counts' means to zero. `columns` of the design have a part in that."""

    def __init__(self, rows: Array, columns: Array) -> None:
        super().__init__("Some zero counts are then predicted perfectly, so the likelihood has no maximum.")
        self.rows, self.columns = rows, columns


class Scores(NamedTuple):
    """What a pass finds. The columns are the within ones, and then the working residual."""

    by_level: Tables
    gram: Array
    loss: float
    weights: Array | None


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point on the way."""

    model: WithinModel
    gamma: Array

    def scores(self, rows: Rows, average: Array | None = None) -> Scores:
        """One pass. Given the response's `average`, it expands about the family's own rough start."""
        model, gamma, family = self.model, self.gamma, self.model.family

        def of(block: Block) -> tuple[Array, tuple[Array, float, list[Array]]]:
            with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
                matrix, eta = model.predictor(block, gamma)
                if family.is_least_squares:
                    residual, loss, weight = block.y - eta, 0.0, block.mass
                else:
                    about = eta if average is None else family.start(block.y, average)
                    losses, score, weight = family.expand(block.y, about)
                    weight = np.maximum(weight, 1e-200)
                    residual = score / weight if average is None else score / weight + (about - eta)
                    loss, weight = scaled(losses, block.mass).sum(), scaled(weight, block.mass)
                columns = matrix.array()
                weighted = by_rows(columns, weight, last=scaled(residual, weight))
                gram = np.column_stack([weighted.T @ columns, residual @ weighted])
                return weighted, (gram, loss, [] if weight is None else [weight])

        by_level, (gram, loss, weights) = sum_by_level(rows, of, len(gamma) + 1)
        return Scores(by_level, gram, loss, np.concatenate(weights) if weights else None)

    def projected(self, scores: Scores, projection: Projection, tolerance: float) -> "Direction":
        """Newton's direction, from the same η on columns that are within for these weights.

        It takes over this point's `means`, which are large, and so the point cannot be used again.
        """
        squares = scores.gram.diagonal().copy()
        if not self.model.family.is_least_squares:  # one unlikely count would make it vast
            squares[-1] = projection.masses[0].sum()
        tables = projection.solve(scores.by_level, squares, tolerance)
        gram = scores.gram - sum(sums.T @ own for sums, own in zip(scores.by_level, tables, strict=True))
        changes = tuple(own[:, :-1] for own in tables)
        means = plus(self.model.means, changes) or tuple(map(np.ascontiguousarray, changes))
        intercepts = plus(tuple(own @ self.gamma for own in changes), self.model.intercepts)
        origin = Iterate(replace(self.model, means=means, intercepts=intercepts), self.gamma)
        return Direction(origin, tuple(own[:, -1].copy() for own in tables), (gram + gram.T) / 2)


class Direction(NamedTuple):
    origin: Iterate
    effects: Tables
    gram: Array
    """Of the within columns and the within working residual."""

    def taken(self, share: float = 1.0, slopes: bool = True) -> Iterate:
        model, gamma = self.origin.model, self.origin.gamma
        if slopes:
            if (root := inverse_root(self.gram[:-1, :-1])) is None:
                raise Stalled("the information matrix became singular", [])
            gamma = gamma + share * (root @ (self.gram[-1, :-1] @ root))
        moved = plus(tuple(share * own for own in self.effects), model.intercepts)
        return Iterate(replace(model, intercepts=moved), gamma)


class Start(NamedTuple):
    """The first step, which for least squares is the last."""

    trial: Iterate
    gram: Array
    """Of the within columns and the within response."""
    spread: float
    """The response's sum of squares about its mean."""
    norms: Array | None = None
    """Of the matrix's columns, where the step was in doubt and so the design was surveyed."""


def first_step(rows: Rows, family: Family, levels: LevelCodes) -> Start:
    """It also finds the columns that the effects determine."""
    shift, centre = Medians.of(rows)
    average = np.zeros(1)
    if not family.is_least_squares:
        average, centre = average_outcome(family, rows), 0.0
    intercepts = tuple(np.full(count, centre / len(levels.counts)) for count in levels.counts)
    basis, projection, overall = plain_basis(rows.layout, shift), None, None
    while True:
        trial = Iterate(WithinModel(family, basis, intercepts=intercepts), np.zeros(basis.rank))
        scores = trial.scores(rows, average)
        squares = scores.gram.diagonal()
        require_range(np.isfinite(np.append(0, squares)), rows.layout)
        projection = projection or Projection(levels, scores.weights)
        mass = projection.masses[0].sum()
        spread = squares[-1] - scores.by_level[0][:, -1].sum() ** 2 / mass
        direction = trial.projected(scores, projection, TIGHT if family.is_least_squares else FIRST)
        if overall is None and is_clear(direction.gram, squares):
            return Start(direction.taken(), direction.gram, spread)
        if overall is None:
            overall = survey(rows.map(lambda part: part, replace(rows.layout, intercept=True)))
            basis = without_constant(overall.basis)
            continue
        # So much has cancelled that the rest is had from the within columns themselves.
        trial = direction.taken(slopes=False)
        direction = trial.projected(trial.scores(rows, average), projection, TIGHT)
        norms = overall.norms * np.sqrt(mass) / overall.norms[0]
        fewer = without_determined(basis, rows.layout, direction.gram[:-1, :-1], squares[:-1], norms)
        if fewer is basis:
            return Start(direction.taken(), direction.gram, spread, overall.norms)
        basis = fewer


def climb(trial: Iterate, rows: Rows, levels: LevelCodes, rank: int) -> Iterate:
    """Newton's method with step halving, for the log link. `rank` is that of the effects."""
    scores, tried = trial.scores(rows), 0
    if not np.isfinite(scores.loss):
        raise Stalled("the likelihood is zero at the starting values", [])
    size, (positive,) = np.inf, stored(rows, lambda block: [block.y > 0])
    for _ in range(MAX_STEPS):
        last = size < LAST_MOVE
        before, loss = np.asarray(scores.weights), scores.loss
        projection = Projection(levels, before)
        direction = trial.projected(scores, projection, FIRST if last else LOOSE)
        # Where a level's counts are 1 + gap times its means, Newton's step is gap but the right one its log.
        largest = projection.largest
        gaps = scores.by_level[largest][:, -1] * projection.inverse[:, 0]
        bend = np.log1p(gaps.clip(-0.999)) - gaps
        del projection
        if last:
            return direction.taken()
        for halvings in range(60):
            del scores  # its weights are as large as a column
            trial = direction.taken(0.5**halvings)
            if not halvings:
                plus(trial.model.intercepts[largest:], (bend,))
            scores = trial.scores(rows)
            if scores.loss <= loss + 1e-12 * (abs(loss) + before.sum()):
                break
        else:
            raise Stalled("no step along its direction raised the likelihood", [])
        # A weight is proportional to its row's mean.
        moves = np.log(np.divide(np.asarray(scores.weights), before, out=before), out=before)
        size = max(moves.max(), -moves.min()) * 2**halvings
        falling = moves < FALLING
        is_still = moves.max() < STILL and moves.min(where=positive, initial=0) > -STILL
        del moves, before, direction
        if is_still and (count := int(falling.sum())) not in (0, tried):
            tried = count
            _rule_out_separation(trial.model, rows, levels, rank, falling)
    raise Stalled(f"it was still moving after {MAX_STEPS} steps", [])


def _rule_out_separation(
    model: WithinModel, rows: Rows, levels: LevelCodes, rank: int, falling: Array
) -> None:
    """Zeros that fell together are separated if some direction moves no other row."""
    rest = levels.of_rows(~falling)
    basis = first_step(only(rows, ~falling), model.family, rest).trial.model.basis
    new = ~np.isin(basis.aliased, model.basis.aliased)
    if basis.rank < model.basis.rank or redundancy(rest).rank < rank:
        raise SeparatedRows(falling, np.flatnonzero(basis.dependencies[:, new].any(axis=1)))
