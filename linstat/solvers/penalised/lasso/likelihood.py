"""The binomial or Poisson path with more rows than columns. Penalties, folds and resamples share passes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.likelihood.penalty import Penalty
from linstat.solvers.columns.centring import Medians
from linstat.solvers.newton import Point, Stalled
from linstat.solvers.penalised.lasso.path import (
    Job,
    PathSolution,
    PathSolver,
    null_intercept,
    with_warm_starts,
)
from linstat.solvers.penalised.passes import (
    Result,
    SharedFit,
    Trials,
    batches,
    evaluate_together,
    in_lockstep,
)
from linstat.solvers.penalised.proximal import Minimum, follow_path
from linstat.solvers.penalised.quadratic import EXACT, effective_df
from linstat.solvers.penalised.scaling import ScaledColumns, Scaling, with_offset

WINDOW = 0.45
"""Each pass starts the fits down to this share of the least penalty so far."""


class _Training(NamedTuple):
    """The rows of one fit."""

    columns: ScaledColumns
    kept: Array | None
    nobs: float
    response_size: float
    """Its root mean square, to which tolerances are relative."""
    intercept: float
    """A guess at the null fit's."""

    def trials(self, gammas: Sequence[Array], with_curvature: Sequence[int] = (0,)) -> Trials:
        return Trials(self.columns, self.nobs, self.kept, gammas, with_curvature)

    def minimum(self, gamma: Array, penalty: Penalty, tolerance: float) -> SharedFit[Minimum]:
        (point,) = yield self.trials([gamma])
        tolerances = [tolerance * self.response_size]
        return (yield from follow_path(self.trials, penalty, np.ones(1), tolerances, (gamma, point), 1, 1))[0]

    def null(self) -> SharedFit[Minimum]:
        """With a curvature."""
        gamma = np.eye(1, len(self.columns.scaling.inverse))[0] * self.intercept
        intercept_alone = Penalty(1e200 * (np.arange(len(gamma)) > 0), np.zeros(len(gamma)))
        gamma, point = yield from self.minimum(gamma, intercept_alone, 10 * EXACT)
        return gamma, (yield self.trials([gamma]))[0] if point.curvature is None else point


@dataclass(frozen=True, eq=False)
class LikelihoodSolver(PathSolver):
    @cached_property
    def _shift(self) -> Array:
        return Medians.of(self.rows).columns

    @cached_property
    def _totals(self) -> tuple[Array, ...]:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.rows.sum(partial(_totals_by_fold, self._shift, self.folds))

    @cached_property
    def _null(self) -> Minimum:
        return self._run([self._training(None).null()])[0]

    def _run(self, fits: Sequence[SharedFit[Result]]) -> list[Result]:
        return in_lockstep(fits, partial(evaluate_together, self.rows, self.family))

    def _training(self, kept: Array | None) -> _Training:
        layout, folds = self.rows.layout, slice(None) if kept is None else kept
        sums, squares, outcomes = (each[folds].sum(axis=0) for each in self._totals)
        if not sums[0]:
            raise Stalled("there are no rows to fit", [])
        squares = np.append(squares, outcomes[1])
        columns = ScaledColumns.from_sums(layout, self._shift, sums, squares, self.standardize)
        mean, square, offset = (outcomes / sums[0]).tolist()
        intercept = null_intercept(self.family, mean, offset) if layout.intercept else 0.0
        return _Training(columns, kept, sums[0], square**0.5 or 1.0, intercept)

    def _path(
        self, training: _Training, penalties: Array, exact: float | None = None
    ) -> SharedFit[list[Minimum]]:
        null = self._null if training.kept is None else (yield from training.null())
        scaling = training.columns.scaling
        largest, unit = self.largest_penalty(scaling, null[1].score), self.unit_penalty(scaling)
        sizes, places = with_warm_starts(largest, penalties)
        tolerances = [self.tolerance(size, exact) * training.response_size for size in sizes]
        solved = yield from follow_path(training.trials, unit, sizes, tolerances, null, largest, WINDOW)
        return [solved[at] for at in places]

    def null(self) -> tuple[Scaling, Point]:
        return self._training(None).columns.scaling, self._null[1]

    def solve(self, penalties: Array, exact: float) -> PathSolution:
        training = self._training(None)
        (minima,) = self._run([self._path(training, penalties, exact)])
        found = [(gamma, point.score, point.loss) for gamma, point in minima]
        gamma, score, loss = map(np.array, zip(*found, strict=True))
        df = np.array([*self._dfs(training, gamma, penalties)]) if self.l1_ratio < 1 else None
        members, pearson = np.arange(gamma.shape[1]), self._pearson(training, gamma)
        return PathSolution(training.columns.scaling, 1.0, members, gamma, score, loss, pearson, df)

    def _pearson(self, training: _Training, gamma: Array) -> Array:
        """The mean squared Pearson residual of each row of `gamma`."""
        family, shift, weights = self.family, self._shift, training.columns.weights(gamma.T)

        def of(block: Block) -> Array:
            etas = with_offset(block.design_matrix(shift).times(weights), block).T.copy()
            with np.errstate(all="ignore"):
                return np.array([scaled(family.pearson(block.y, eta) ** 2, block.mass).sum() for eta in etas])

        return self.rows.sum(of, cells=len(gamma)) / training.nobs

    def _dfs(self, training: _Training, gamma: Array, penalties: Array) -> Iterator[float]:
        l2, nonzero = self.unit_penalty(training.columns.scaling).l2, gamma != 0
        nonzero[:, 0] = training.columns.scaling.intercept
        for batch in batches(*gamma.shape):
            trials = training.trials(list(gamma[batch]), range(len(batch)))
            (points,) = evaluate_together(self.rows, self.family, [trials])
            for point, used, size in zip(points, nonzero[batch], penalties[batch], strict=True):
                yield effective_df(np.asarray(point.curvature)[used][:, used], size * l2[used])

    def held_out(self, fold: int, penalties: Array) -> SharedFit[tuple[float, Array]]:
        training, nobs = self._training(self.other_folds(fold)), self._totals[0][fold, 0]
        gammas = [gamma for gamma, _ in (yield from self._path(training, penalties))]
        points = yield Trials(training.columns, nobs or 1, ~self.other_folds(fold), gammas)
        return nobs, np.array([2 * point.loss for point in points])

    def selected(self, kept: Array, penalty: float, near: Array) -> SharedFit[Array]:
        training = self._training(kept)
        scaling, tolerance = training.columns.scaling, self.tolerance(penalty, None)
        unit = self.unit_penalty(scaling)
        gamma, _ = yield from training.minimum(scaling.from_design(near), unit.times(penalty), tolerance)
        return scaling.to_design(gamma) != 0

    def run_each(self, job: Callable[[int], Job[Result]], count: int, name: str) -> list[Result | None]:
        def attempt(number: int) -> SharedFit[Result | None]:
            try:
                return (yield from cast(SharedFit[Result], job(number)))
            except Stalled:
                return None

        results = []
        for batch in batches(count, self.rows.layout.width):
            announce(f"{name}s {batch.start + 1:,} to {batch.stop:,} of {count:,}")
            results += self._run([attempt(number) for number in batch])
        return results


def _totals_by_fold(shift: Array, folds: int, block: Block) -> tuple[Array, ...]:
    """By fold: the sums and squares of the shifted design matrix; and the sums of y, y² and the offset."""
    matrix, ones = block.design_matrix(shift), np.ones(len(block))
    places = np.zeros(len(block), dtype=int) if folds == 1 else block.fold, np.arange(len(block))
    groups = sparse.csc_array((scaled(ones, block.mass), places), (folds, len(block)))
    # A sparse column holds indicators, which are their own squares.
    squares = DesignMatrix(np.square(matrix.dense), matrix.sparse)
    outcomes = np.column_stack([block.y, block.y**2, with_offset(0 * ones, block)])
    return matrix.totals(groups), squares.totals(groups), groups @ outcomes
