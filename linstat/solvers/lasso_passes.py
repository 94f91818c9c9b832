"""The binomial or Poisson path with more rows than columns, by passes that each serve many penalties.

Every pass opens a window of new penalties and finds the curvature at the smallest of them. The others
borrow theirs from the curvatures on either side, so a path costs a Hessian a window, not several a penalty.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.penalty import Penalty
from linstat.solvers.lasso import Course, NullFit, PathSolver, ladder
from linstat.solvers.lasso_proximal import EXACT, Settling, effective_df, finish, null_intercept, settle
from linstat.solvers.newton import Stalled
from linstat.solvers.penalised_passes import Reading, readings
from linstat.solvers.penalised_scaling import Origin, Scaled, total_mass

WINDOW = 0.45
"""A window reaches down to this share of the last one's smallest penalty."""


class _Problem(NamedTuple):
    rows: Rows
    family: Family
    columns: Scaled
    total: float
    size: float
    """The response's root mean square, to which tolerances are relative."""
    intercept: float

    def points(self, gammas: list[Array], curved: list[int]) -> list[Reading]:
        return readings(self.rows, self.columns, self.family, gammas, curved, self.total)

    def point(self, gamma: Array, curved: bool = True) -> Reading:
        return self.points([gamma], [0] * curved)[0]

    def null(self) -> tuple[Array, Reading]:
        """With a curvature."""
        gamma = np.eye(1, len(self.columns.places))[0] * self.intercept
        barred = Penalty(1e200 * (np.arange(len(gamma)) > 0), np.zeros(len(gamma)))
        first = self.point(gamma)
        gamma, point = finish(settle(gamma, first, barred, 10 * EXACT * self.size), self.point)
        return gamma, self.point(gamma) if point.curvature is None else point


@dataclass(frozen=True, eq=False)
class PassSolver(PathSolver):
    @cached_property
    def _whole(self) -> tuple[_Problem, tuple[Array, Reading]]:
        problem = self._problem(self.rows)
        return problem, problem.null()

    def _some(self, kept: Array) -> Rows:
        return self.rows.where(lambda part: kept[part.fold])

    def _problem(self, rows: Rows) -> _Problem:
        if not rows.size:
            raise Stalled("there are no rows to fit", [])
        origin = Origin.of(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            sums, squares, outcomes = rows.sum(partial(_totals, origin))
        columns = origin.scaled_by(rows.layout, sums, np.append(squares, outcomes[1]), self.standardize)
        mean, square, offset = (outcomes / sums[0]).tolist()
        intercept = null_intercept(self.family, mean, offset) if rows.layout.intercept else 0.0
        return _Problem(rows, self.family, columns, sums[0], square**0.5 or 1.0, intercept)

    def null(self) -> NullFit:
        problem, (_, point) = self._whole
        return NullFit(problem.columns.scaling, point.score, point.loss)

    def solve(self, kept: Array | None, penalties: Array, exact: float | None = None) -> Course:
        problem = self._whole[0] if kept is None else self._problem(self._some(kept))
        null, scaling = self._whole[1] if kept is None else problem.null(), problem.columns.scaling
        top, unit = self.top(scaling, null[1].score), self.unit_penalty(scaling, 1.0)
        rungs, places = ladder(top, penalties)
        tolerances = [self.tolerance(rung, exact) * problem.size for rung in rungs]
        solved = _follow(problem, unit, rungs, tolerances, top, null)
        gamma, found = np.array([solved[at][0] for at in places]), [solved[at][1] for at in places]
        score, df = np.array([point.score for point in found]), None
        loss, pearson = np.array([(point.loss, point.pearson) for point in found]).T
        if kept is None and self.ratio < 1:
            df = np.array(
                [_df(problem, row, size * unit.l2) for row, size in zip(gamma, penalties, strict=True)]
            )
        return Course(scaling, 1.0, np.arange(gamma.shape[1]), gamma, score, loss, pearson, df)

    def held_out(self, fold: int, penalties: Array) -> tuple[float, Array]:
        course, rows = self.solve(self.others(fold), penalties), self._some(~self.others(fold))
        if not rows.size:
            return 0, np.zeros(len(penalties))
        total, columns = rows.sum(total_mass), Scaled(rows.layout, course.scaling)
        return total, np.array(
            [2 * p.loss for p in readings(rows, columns, self.family, list(course.gamma), [], total)]
        )

    def support(self, kept: Array, penalty: float, near: Array) -> Array:
        problem = self._problem(self._some(kept))
        scaling = problem.columns.scaling
        gamma, tolerance = scaling.from_design(near), self.tolerance(penalty, None) * problem.size
        settling = settle(
            gamma, problem.point(gamma), self.unit_penalty(scaling, 1.0).times(penalty), tolerance
        )
        return scaling.to_design(finish(settling, problem.point)[0]) != 0


def _totals(origin: Origin, block: Block) -> tuple[Array, Array, Array]:
    """The sums and squares of the shifted panel; and the sums of y, y² and the offset."""
    panel, mass = origin.shifted(block)[0], scaled(np.ones(len(block)), block.mass)
    sums = panel.back(mass)
    # A sparse column holds indicators, which are their own squares.
    squares = np.append(mass @ np.square(panel.dense, out=panel.dense), sums[panel.dense.shape[1] :])
    offset = 0 if block.offset is None else mass @ block.offset
    return sums, squares, np.array([mass @ block.y, mass @ block.y**2, offset])


def _df(problem: _Problem, gamma: Array, l2: Array) -> float:
    used, curvature = gamma != 0, problem.point(gamma).curvature
    used[0] = problem.columns.scaling.intercept
    assert curvature is not None
    return effective_df(curvature[used][:, used], l2[used])


def _follow(
    problem: _Problem,
    unit: Penalty,
    rungs: Array,
    tolerances: list[float],
    top: float,
    base: tuple[Array, Reading],
) -> dict[int, tuple[Array, Reading]]:
    """The minimum at each rung, from the null fit `base`."""
    anchors = {top: np.asarray(base[1].curvature)}
    running: dict[int, Settling] = {}
    requests: dict[int, tuple[Array, bool]] = {}
    solved: dict[int, tuple[Array, Reading]] = {}

    def borrow(penalty: float) -> Array:
        above = min((each for each in anchors if each >= penalty), default=max(anchors))
        below = max((each for each in anchors if each <= penalty), default=above)
        share = (above - penalty) / (above - below) if above > below else 0
        return anchors[above] + share * (anchors[below] - anchors[above])

    def send(at: int, point: Reading | None) -> None:
        try:
            requests[at] = running[at].send(point)  # type: ignore[arg-type]
        except StopIteration as done:
            solved[at] = done.value
            del running[at]
            requests.pop(at, None)

    opened, reach = 0, top
    while len(solved) < len(rungs):
        first = opened
        while opened < len(rungs) and (opened == first or rungs[opened] >= WINDOW * reach):
            size = rungs[opened]
            running[opened] = settle(
                *base, unit.times(size), tolerances[opened], borrow=partial(borrow, size)
            )
            send(opened, None)
            opened += 1
        reach, last, batch = (
            min(rungs[opened - 1], top),
            opened - 1 if opened > first else None,
            list(requests),
        )
        curved = [place for place, at in enumerate(batch) if requests[at][1] or at == last]
        found = problem.points([requests[at][0] for at in batch], curved) if batch else []
        if last in requests:
            gamma, point, penalty = requests[last][0], found[-1], unit.times(reach)
            if point.loss + penalty.value(gamma) < base[1].loss + penalty.value(base[0]):
                base, anchors[reach] = (gamma, point), np.asarray(point.curvature)
        for at, point in zip(batch, found, strict=True):
            send(at, point)
    return solved
