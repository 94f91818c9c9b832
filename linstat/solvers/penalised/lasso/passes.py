"""The binomial or Poisson path with more rows than columns, by passes that each serve many penalties.

Every pass opens a window of new penalties and finds the curvature at the smallest of them. The others
borrow theirs from the curvatures on either side, so a path costs a Hessian a window, not several a penalty.
Each fit yields what it asks of the rows, so folds and resamples share their passes too.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from scipy import sparse

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.progress import announce
from linstat.core.types import Array
from linstat.likelihood.penalty import Penalty
from linstat.solvers.newton import Stalled
from linstat.solvers.penalised.lasso.path import Job, NullFit, PathSolution, PathSolver, U, ladder
from linstat.solvers.penalised.lasso.proximal import EXACT, Settling, effective_df, null_intercept, settle
from linstat.solvers.penalised.passes import Ask, MeanLoss, batches, in_lockstep, readings, shared_readings
from linstat.solvers.penalised.scaling import Centre, Scaled, with_offset

WINDOW = 0.45
"""A window reaches down to this share of the last one's smallest penalty."""


Work: TypeAlias = Generator[Ask, list[MeanLoss], U]
Minimum: TypeAlias = tuple[Array, MeanLoss]


class _Problem(NamedTuple):
    columns: Scaled
    kept: Array | None
    total: float
    size: float
    """The response's root mean square, to which tolerances are relative."""
    intercept: float

    def ask(self, gammas: Sequence[Array], curved: Sequence[int] = (0,)) -> Ask:
        return Ask(self.columns, self.total, gammas, curved, self.kept)

    def minimum(self, gamma: Array, penalty: Penalty, tolerance: float) -> Work[Minimum]:
        (first,) = yield self.ask([gamma])
        settling = settle(gamma, first, penalty, tolerance * self.size)
        try:
            gamma, curved = next(settling)
            while True:
                gamma, curved = settling.send((yield self.ask([gamma], [0] * curved))[0])
        except StopIteration as done:
            return done.value

    def null(self) -> Work[Minimum]:
        """With a curvature."""
        gamma = np.eye(1, len(self.columns.places))[0] * self.intercept
        barred = Penalty(1e200 * (np.arange(len(gamma)) > 0), np.zeros(len(gamma)))
        gamma, point = yield from self.minimum(gamma, barred, 10 * EXACT)
        return gamma, (yield self.ask([gamma]))[0] if point.curvature is None else point


@dataclass(frozen=True, eq=False)
class PassSolver(PathSolver):
    @cached_property
    def _totals(self) -> tuple[Centre, tuple[Array, ...]]:
        origin = Centre.of(self.rows)
        with np.errstate(over="ignore", invalid="ignore"):
            return origin, self.rows.sum(partial(_totals_by_fold, origin, self.folds))

    @cached_property
    def _null(self) -> Minimum:
        return self._run([self._problem(None).null()])[0]

    def _run(self, works: Sequence[Work[U]]) -> list[U]:
        return in_lockstep(works, partial(shared_readings, self.rows, self.family))

    def _problem(self, kept: Array | None) -> _Problem:
        (origin, totals), layout = self._totals, self.rows.layout
        sums, squares, outcomes = (each[slice(None) if kept is None else kept].sum(axis=0) for each in totals)
        if not sums[0]:
            raise Stalled("there are no rows to fit", [])
        columns = origin.scaled_by(layout, sums, np.append(squares, outcomes[1]), self.standardize)
        mean, square, offset = (outcomes / sums[0]).tolist()
        intercept = null_intercept(self.family, mean, offset) if layout.intercept else 0.0
        return _Problem(columns, kept, sums[0], square**0.5 or 1.0, intercept)

    def _path(self, problem: _Problem, penalties: Array, exact: float | None = None) -> Work[list[Minimum]]:
        null = self._null if problem.kept is None else (yield from problem.null())
        scaling = problem.columns.scaling
        top, unit = self.top(scaling, null[1].score), self.unit_penalty(scaling, 1.0)
        rungs, places = ladder(top, penalties)
        tolerances = [self.tolerance(rung, exact) * problem.size for rung in rungs]
        solved = yield from _follow(problem, unit, rungs, tolerances, top, null)
        return [solved[at] for at in places]

    def null(self) -> NullFit:
        return NullFit(self._problem(None).columns.scaling, self._null[1].score, self._null[1].loss)

    def solve(self, kept: Array | None, penalties: Array, exact: float | None = None) -> PathSolution:
        problem = self._problem(kept)
        scaling, (minima,) = problem.columns.scaling, self._run([self._path(problem, penalties, exact)])
        found = [(gamma, point.score, point.loss, point.pearson) for gamma, point in minima]
        gamma, score, loss, pearson = map(np.array, zip(*found, strict=True))
        df = np.array([*self._dfs(problem, gamma, penalties)]) if kept is None and self.ratio < 1 else None
        return PathSolution(scaling, 1.0, np.arange(gamma.shape[1]), gamma, score, loss, pearson, df)

    def _dfs(self, problem: _Problem, gamma: Array, penalties: Array) -> Iterator[float]:
        l2, nonzero = self.unit_penalty(problem.columns.scaling, 1.0).l2, gamma != 0
        nonzero[:, 0] = problem.columns.scaling.intercept
        for batch in batches(*gamma.shape):
            points = readings(self.rows, self.family, problem.ask(list(gamma[batch]), range(len(batch))))
            for point, used, size in zip(points, nonzero[batch], penalties[batch], strict=True):
                yield effective_df(np.asarray(point.curvature)[used][:, used], size * l2[used])

    def held_out(self, fold: int, penalties: Array) -> Work[tuple[float, Array]]:
        problem, total = self._problem(self.others(fold)), self._totals[1][0][fold, 0]
        gammas = [gamma for gamma, _ in (yield from self._path(problem, penalties))]
        points = yield Ask(problem.columns, total or 1, gammas, kept=~self.others(fold))
        return total, np.array([2 * point.loss for point in points])

    def support(self, kept: Array, penalty: float, near: Array) -> Work[Array]:
        problem = self._problem(kept)
        scaling, tolerance = problem.columns.scaling, self.tolerance(penalty, None)
        unit = self.unit_penalty(scaling, 1.0)
        gamma, _ = yield from problem.minimum(scaling.from_design(near), unit.times(penalty), tolerance)
        return scaling.to_design(gamma) != 0

    def each(self, job: Callable[[int], Job[U]], count: int, name: str) -> list[U | None]:
        def attempt(number: int) -> Work[U | None]:
            try:
                return (yield from cast(Work[U], job(number)))
            except Stalled:
                return None

        results = []
        for batch in batches(count, self.rows.layout.width):
            announce(f"{name}s {batch.start + 1:,} to {batch.stop:,} of {count:,}")
            results += self._run([attempt(number) for number in batch])
        return results


def _totals_by_fold(origin: Centre, folds: int, block: Block) -> tuple[Array, ...]:
    """By fold: the sums and squares of the shifted panel; and the sums of y, y² and the offset."""
    panel, ones = origin.shifted(block)[0], np.ones(len(block))
    places = np.zeros(len(block), dtype=int) if folds == 1 else block.fold, np.arange(len(block))
    groups = sparse.csc_array((scaled(ones, block.mass), places), (folds, len(block)))
    # A sparse column holds indicators, which are their own squares.
    squares = DesignMatrix(np.square(panel.dense), panel.sparse)
    outcomes = np.column_stack([block.y, block.y**2, with_offset(0 * ones, block)])
    return panel.totals(groups), squares.totals(groups), groups @ outcomes


def _follow(
    problem: _Problem,
    unit: Penalty,
    rungs: Array,
    tolerances: list[float],
    top: float,
    base: Minimum,
) -> Work[dict[int, Minimum]]:
    """The minimum at each rung, from the null fit `base`."""
    anchors = {top: np.asarray(base[1].curvature)}
    running: dict[int, Settling] = {}
    requests: dict[int, tuple[Array, bool]] = {}
    solved: dict[int, Minimum] = {}

    def borrow(penalty: float) -> Array:
        above = min((each for each in anchors if each >= penalty), default=max(anchors))
        below = max((each for each in anchors if each <= penalty), default=above)
        share = (above - penalty) / (above - below) if above > below else 0
        return anchors[above] + share * (anchors[below] - anchors[above])

    def send(at: int, point: MeanLoss | None) -> None:
        try:
            requests[at] = running[at].send(point)  # type: ignore[arg-type]
        except StopIteration as done:
            solved[at] = done.value
            del running[at]
            requests.pop(at, None)

    opened, reach = 0, top
    while len(solved) < len(rungs):
        # While the leading fit needs fresh curvatures, it is no place for a new window to start from.
        first, is_struggling = opened, requests.get(opened - 1, (None, False))[1]
        while (
            not is_struggling and opened < len(rungs) and (opened == first or rungs[opened] >= WINDOW * reach)
        ):
            size = rungs[opened]
            running[opened] = settle(
                *base, unit.times(size), tolerances[opened], borrow=partial(borrow, size)
            )
            send(opened, None)
            opened += 1
        reach, batch = min(rungs[opened - 1], top), list(requests)
        leader = opened - 1 if opened > first or is_struggling else None
        curved = [place for place, at in enumerate(batch) if requests[at][1] or at == leader]
        found = (yield problem.ask([requests[at][0] for at in batch], curved)) if batch else []
        if leader in requests:
            gamma, point, penalty = requests[leader][0], found[-1], unit.times(reach)
            if point.loss + penalty.value(gamma) < base[1].loss + penalty.value(base[0]):
                base, anchors[reach] = (gamma, point), np.asarray(point.curvature)
        for at, point in zip(batch, found, strict=True):
            send(at, point)
    return solved
