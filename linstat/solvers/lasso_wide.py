"""The path with many columns, for every family: solved on a working set that screening keeps small.

Screening reads a single-precision copy of the columns, with a margin for its rounding. Whatever comes near
its bound joins the working set, where the optimality conditions are held in double precision.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linstat.core.block import scaled
from linstat.core.threads import map_on_threads
from linstat.core.types import Array
from linstat.likelihood.penalty import Penalty
from linstat.solvers.lasso import Course, Null, PathSolver, T, U, ladder
from linstat.solvers.model import Point
from linstat.solvers.newton import Stalled
from linstat.solvers.proximal import EXACT, Quadratic, effective_df, finish, settle
from linstat.solvers.scaling import Scaling, response_of, with_offset
from linstat.solvers.wide import Wide

NEAR = 0.97
"""A column joins the working set when its score is on course for this share of its next bound."""


class _Stop(NamedTuple):
    members: Array
    gamma: Array
    score: Array
    eta: Array
    """Of every row, fitted or not."""
    df: float


@dataclass(frozen=True, eq=False)
class WideSolver(PathSolver):
    @cached_property
    def wide(self) -> Wide:
        return Wide.of(self.rows)

    @cached_property
    def _scalings(self) -> list[Scaling]:
        """Without each fold in turn, if they are few, and last with all rows."""
        left_out = range(self.folds if 1 < self.folds <= 20 else 0)
        masses = [*(self._mass(self.others(fold)) for fold in left_out), self._mass(None)]
        return self.wide.scalings(
            np.array([mass if mass.any() else masses[-1] for mass in masses]), self.standardize
        )

    @cached_property
    def rough(self) -> tuple[Array, Scaling]:
        """Z in single precision, a row for each column, and its scaling."""
        wide, scaling = self.wide, self._scalings[-1]
        rough = np.zeros((len(scaling.inverse), len(wide.block)), dtype=np.float32)

        def fill(strip: slice) -> None:
            rough[1:][strip] = wide.columns(scaling, strip).T

        map_on_threads(fill, wide.strips)
        return rough, scaling

    def _mass(self, kept: Array | None) -> Array:
        return self.wide.mass if kept is None else self.wide.mass * kept[self.wide.block.fold]

    def _working(self, kept: Array | None, fold: int | None = None) -> "_Working":
        if not (mass := self._mass(kept)).any():
            raise Stalled("there are no rows to fit", [])
        if kept is None or (fold is not None and len(self._scalings) > 1):
            scaling = self._scalings[-1 if fold is None else fold]
        else:
            scaling = self.wide.scalings(mass[None], self.standardize)[0]
        return (_LeastSquares if self.family.is_least_squares else _Likelihood)(
            self, mass / mass.sum(), scaling
        )

    def null(self) -> Null:
        working = self._working(None)
        residual, wide, scaling = working.residual, self.wide, working.scaling
        score = np.concatenate(
            [[0], *map_on_threads(lambda s: residual @ wide.columns(scaling, s), wide.strips)]
        )
        return Null(scaling, score, float(self._deviances(working.eta[None], working.share)[0]) / 2)

    def _deviances(self, etas: Array, share: Array) -> Array:
        used = share > 0
        with np.errstate(over="ignore", invalid="ignore"):
            return self.family.deviance(self.wide.block.y[used], etas[:, used]) @ share[used]

    def solve(self, kept: Array | None, penalties: Array, exact: float | None = None) -> Course:
        working = self._working(kept)
        stops = list(working.follow(penalties, exact, kept is None and self.ratio < 1))
        members = np.unique(np.concatenate([stop.members for stop in stops]))
        gamma, score = np.zeros((2, len(stops), len(members)))
        for row, stop in enumerate(stops):
            places = np.searchsorted(members, stop.members)
            gamma[row, places], score[row, places] = stop.gamma, stop.score
        loss = self._deviances(np.array([stop.eta for stop in stops]), working.share) / 2
        df = np.array([stop.df for stop in stops]) if kept is None and self.ratio < 1 else None
        return Course(working.scaling, working.spread, members, gamma, score, loss, df)

    def held_out(self, fold: int, penalties: Array) -> tuple[float, Array]:
        stops, mass = self._working(self.others(fold), fold).follow(penalties), self._mass(~self.others(fold))
        return mass.sum(), self._deviances(np.array([stop.eta for stop in stops]), mass / (mass.sum() or 1))

    def each(self, function: Callable[[T], U], items: Sequence[T]) -> list[U]:
        return (
            map_on_threads(function, items) if self.rough[0].size > 100_000 else super().each(function, items)
        )


class _Working:
    """One fit's working set. It begins at the null fit, with the intercept's column alone."""

    spread = 1.0
    eta: Array
    residual: Array
    """Each row's score, times its share."""

    def __init__(self, solver: WideSolver, share: Array, scaling: Scaling) -> None:
        self.solver, self.share, self.scaling, self.block = solver, share, scaling, solver.wide.block
        self.members, self.gamma = np.zeros(1, dtype=int), np.zeros(1)
        self.store = np.full((1, len(share)), float(scaling.intercept))

    @property
    def columns(self) -> Array:
        """A row for each member."""
        return self.store[: len(self.members)]

    def follow(self, penalties: Array, exact: float | None = None, with_df: bool = False) -> Iterator[_Stop]:
        unit, (rough, overall) = self.solver.unit_penalty(self.scaling, self.spread), self.solver.rough
        rescale = self.scaling.inverse / np.where(overall.inverse > 0, overall.inverse, np.inf)
        rescale[0] = 0
        rescale[1:] /= unit.l1[1:]
        # A bound on the rounding of a single-precision product, for each unit of the residual's length.
        margin = (len(self.share) + 4) * 2.0**-24 * np.sqrt(self.solver.wide.mass.sum()) * rescale

        def screen() -> tuple[Array, float]:
            """Each score as the penalty that it would take to hold it at zero, and the residual's length."""
            length = float(np.linalg.norm(self.residual)) or 1.0
            return (rough @ (self.residual / length).astype(np.float32)) * (length * rescale), length

        pulls, length = screen()
        above = float(np.abs(pulls).max())
        rungs, places = ladder(above, penalties)
        trend, wanted = np.zeros(len(pulls)), set(places.tolist())
        for place, size in enumerate(rungs.tolist()):
            drop, before = max(above - size, 0), pulls
            self.prune(np.abs(pulls[self.members]) > NEAR**3 * size)
            self.admit(np.abs(pulls + drop * trend), NEAR * size)
            while True:
                self.minimise(unit.at(self.members).times(size), self.solver.tolerance(size, exact))
                pulls, length = screen()
                settled = len(self.members)
                left = self.admit(np.abs(pulls) + length * margin, size)
                if (
                    not left
                    and (
                        np.abs(self.columns[settled:] @ self.residual)
                        <= size * unit.l1[self.members[settled:]]
                    ).all()
                ):
                    break
            trend, above = (pulls - before) / (drop or np.inf), min(size, above)
            if place in wanted:
                df = self.df(size * unit.l2[self.members]) if with_df else np.nan
                yield _Stop(self.members, self.coefficients(), self.columns @ self.residual, self.eta, df)

    def admit(self, pulls: Array, bound: float) -> bool:
        """Take in the columns that pull harder than `bound`. Says whether some had to wait."""
        pulls[self.members] = 0
        new, size = np.flatnonzero(pulls > bound), len(self.members)
        if waiting := len(new) > (most := max(size, 100)):
            new = np.sort(new[np.argsort(-pulls[new].astype(np.float32), kind="stable")[:most]])
        if len(new):
            if (needed := size + len(new)) > len(self.store):
                self.enlarge(min(max(needed * 3 // 2, 64), len(pulls)))
            self.store[size:needed] = self.solver.wide.columns(self.scaling, new - 1).T
            self.members, self.gamma = np.append(self.members, new), np.append(self.gamma, np.zeros(len(new)))
            self.admitted(size)
        return waiting

    def df(self, l2: Array) -> float:
        used = 1 + np.flatnonzero(self.gamma[1:])
        weight = self.share * self.solver.family.information(self.eta)
        columns = self.columns[used]
        if self.scaling.intercept:
            columns -= (columns @ weight / weight.sum())[:, None]
        if not l2[used].all():
            return self.scaling.intercept + len(used)
        whitened = scaled(columns, l2[used] ** -0.5) * np.sqrt(weight)
        gram = whitened @ whitened.T if len(used) < len(weight) else whitened.T @ whitened
        return self.scaling.intercept + effective_df(gram, np.ones(len(gram)))

    def enlarge(self, size: int) -> None:
        self.store = np.pad(self.store, ((0, size - len(self.store)), (0, 0)))

    def admitted(self, first: int) -> None:
        """The members from `first` on are new."""

    def prune(self, near: Array) -> None:
        """A chance to let go of the members that are zero and not `near` their bound."""

    def coefficients(self) -> Array:
        return self.gamma

    def minimise(self, penalty: Penalty, tolerance: float) -> None:
        raise NotImplementedError


class _LeastSquares(_Working):
    """The Gram matrix and its factor grow with the set, and serve the whole path."""

    def __init__(self, solver: WideSolver, share: Array, scaling: Scaling) -> None:
        super().__init__(solver, share, scaling)
        response = response_of(self.block)
        self.mean = float(share @ response) * scaling.intercept
        self.response = response - self.mean
        self.spread = float(np.sqrt(share @ self.response**2)) or 1.0
        self.quadratic = Quadratic(np.full((1, 1), float(scaling.intercept)))
        self._update()

    def _update(self) -> None:
        fitted = self.gamma @ self.columns
        self.residual, self.eta = (
            self.share * (self.response - fitted),
            with_offset(fitted + self.mean, self.block),
        )

    def enlarge(self, size: int) -> None:
        super().enlarge(size)
        self.quadratic.enlarge(size)

    def admitted(self, first: int) -> None:
        size, gram = len(self.members), self.quadratic.gram
        gram[:size, first:size] = self.columns @ (self.columns[first:] * self.share).T
        gram[first:size, :first] = gram[:first, first:size].T

    def coefficients(self) -> Array:
        return np.append(self.gamma[0] + self.mean, self.gamma[1:])

    def minimise(self, penalty: Penalty, tolerance: float) -> None:
        self.gamma = self.quadratic.minimise(
            self.gamma, self.columns @ self.residual, penalty, EXACT * self.spread
        )
        self._update()


class _Likelihood(_Working):
    """The curvature changes along the path, so the set is kept as small as it can be."""

    def __init__(self, solver: WideSolver, share: Array, scaling: Scaling) -> None:
        super().__init__(solver, share, scaling)
        y, offset, self.fitted = self.block.y, self.block.offset, share > 0
        self.size, self.least = float(np.sqrt(share @ y**2)) or 1.0, share @ solver.family.saturated(y)
        mean = float(np.average(y[self.fitted], weights=share[self.fitted]))
        self.gamma[0] = solver.start(mean, 0.0 if offset is None else share @ offset)
        self.minimise(Penalty(np.zeros(1), np.zeros(1)), 10 * EXACT)

    def _point(self, gamma: Array, curved: bool) -> Point:
        columns, share, self.eta = self.columns, self.share, with_offset(gamma @ self.columns, self.block)
        with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
            loss, score, weight = self.solver.family.expand(self.block.y, np.where(self.fitted, self.eta, 0))
            self.residual, total = share * score, float(share @ loss - self.least)
            rooted = columns * np.sqrt(share * weight) if curved else None
            curvature = None if rooted is None else rooted @ rooted.T
            return Point(total if np.isfinite(total) else np.inf, columns @ self.residual, curvature)

    def prune(self, near: Array) -> None:
        near[0] = True
        if not (keep := near | (self.gamma != 0)).all():
            self.store[: np.count_nonzero(keep)] = self.columns[keep]
            self.members, self.gamma = self.members[keep], self.gamma[keep]

    def minimise(self, penalty: Penalty, tolerance: float) -> None:
        settling = settle(self.gamma, self._point(self.gamma, True), penalty, tolerance * self.size)
        self.gamma = finish(settling, self._point)[0]
        self._point(self.gamma, False)
