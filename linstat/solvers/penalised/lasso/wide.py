"""The path with many columns, for every family: solved on a working set that screening keeps small.

Screening reads a 16-bit copy of the columns, with a margin for its rounding. Whatever comes near
its bound joins the working set, where the optimality conditions are held in double precision.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.newton import Point, Stalled
from linstat.solvers.penalised.lasso.path import PathSolution, PathSolver, with_warm_starts
from linstat.solvers.penalised.lasso.working_set import LeastSquaresSet, LikelihoodSet, SetMinimum, WorkingSet
from linstat.solvers.penalised.scaling import Scaling
from linstat.solvers.penalised.wide import WideDesign

WINDOW = 0.86
"""One reading of the columns screens the penalties down to this share of the first."""
NEAR = 0.96
"""A column joins the working set when its score is on course for this share of its bound."""
STEPS = 32_767
SCALED_AT_ONCE = 20
"""Up to this many folds, one reading of the columns scales them all."""


@dataclass(frozen=True, eq=False)
class WideSolver(PathSolver):
    @cached_property
    def _wide(self) -> WideDesign:
        return WideDesign.of(self.rows)

    @cached_property
    def _scalings(self) -> list[Scaling]:
        """Without each fold in turn, if they are few, and last with all rows."""
        left_out = range(self.folds if 1 < self.folds <= SCALED_AT_ONCE else 0)
        masses = [*(self._mass(self.other_folds(fold)) for fold in left_out), self._mass(None)]
        masses = [mass if mass.any() else masses[-1] for mass in masses]
        return self._wide.scalings(np.array(masses), self.standardize)

    @cached_property
    def _quantised(self) -> tuple[Array, Array]:
        """Z for all rows as whole numbers, with a row for each column; and the size of each one's steps."""
        wide, scaling = self._wide, self._scalings[-1]
        quantised = np.zeros((len(scaling.inverse), len(wide.block)), dtype=np.int16)
        steps = np.zeros(len(quantised))

        def fill(strip: slice) -> None:
            values = wide.columns(scaling, strip)
            steps[1:][strip] = step = np.maximum(values.max(axis=0), -values.min(axis=0)) / STEPS
            values /= step + 1e-300
            quantised[1:][strip] = np.rint(values, out=values).T

        map_on_threads(fill, wide.strips)
        return quantised, steps

    def null(self) -> tuple[Scaling, Point]:
        working, wide = self._working(None), self._wide
        minimum, scaling = working.latest, working.scaling
        scores = map_on_threads(lambda strip: minimum.residual @ wide.columns(scaling, strip), wide.strips)
        loss = float(self._means(self.family.deviance, [minimum], working.share)[0]) / 2
        return scaling, Point(loss, np.concatenate([[0], *scores]), None)

    def solve(self, penalties: Array, exact: float) -> PathSolution:
        working, minima, scores, dfs = self._working(None), [], [], []
        l2 = self.unit_penalty(working.scaling, working.response_scale).l2
        for size, minimum in zip(penalties, self._follow(working, penalties, exact), strict=True):
            minima.append(minimum)
            scores.append(working.columns[: len(minimum.members)] @ minimum.residual)
            if self.l1_ratio < 1:
                dfs.append(working.df(minimum, size * l2[minimum.members]))
        members = np.unique(np.concatenate([minimum.members for minimum in minima]))
        gamma, score = np.zeros((2, len(minima), len(members)))
        for row, minimum in enumerate(minima):
            places = np.searchsorted(members, minimum.members)
            gamma[row, places], score[row, places] = minimum.gamma, scores[row]
        loss = self._means(self.family.deviance, minima, working.share) / 2
        pearson = self._means(lambda y, eta: self.family.pearson(y, eta) ** 2, minima, working.share)
        df = np.array(dfs) if dfs else None
        return PathSolution(working.scaling, working.response_scale, members, gamma, score, loss, pearson, df)

    def held_out(self, fold: int, penalties: Array) -> tuple[float, Array]:
        minima = list(self._follow(self._working(self.other_folds(fold), fold), penalties))
        mass = self._mass(~self.other_folds(fold))
        return mass.sum(), self._means(self.family.deviance, minima, mass / (mass.sum() or 1))

    def selected(self, kept: Array, penalty: float, near: Array) -> Array:
        (minimum,) = self._follow(self._working(kept), np.array([penalty]))
        nonzero = np.zeros(1 + self._wide.matrix.shape[1], dtype=bool)
        nonzero[minimum.members] = minimum.gamma != 0
        return nonzero[1 - self.rows.layout.intercept :]

    @property
    def is_worth_threads(self) -> bool:
        return self._quantised[0].size > 100_000

    def _mass(self, kept: Array | None) -> Array:
        return self._wide.mass if kept is None else self._wide.mass * kept[self._wide.block.fold]

    def _means(
        self, measure: Callable[[Array, Array], Array], minima: list[SetMinimum], share: Array
    ) -> Array:
        used = share > 0
        with np.errstate(over="ignore", invalid="ignore"):
            return (
                measure(self._wide.block.y[used], np.array([minimum.eta[used] for minimum in minima]))
                @ share[used]
            )

    def _working(self, kept: Array | None, fold: int | None = None) -> WorkingSet:
        if not (mass := self._mass(kept)).any():
            raise Stalled("there are no rows to fit", [])
        if kept is None or (fold is not None and len(self._scalings) > 1):
            scaling = self._scalings[-1 if fold is None else fold]
        else:
            scaling = self._wide.scalings(mass[None], self.standardize)[0]
        kind = LeastSquaresSet if self.family.is_least_squares else LikelihoodSet
        return kind(self._wide, self.family, mass / mass.sum(), scaling)

    def _screen(self, minima: list[SetMinimum], rescale: Array) -> tuple[Array, Array]:
        """For each minimum: the signed penalty at which each column would enter, and a bound on its size."""
        from linstat.solvers.penalised.descent import quantised_products

        residuals = np.array([minimum.residual for minimum in minima])
        lengths = np.abs(residuals).sum(axis=1, keepdims=True) + 1e-300
        vectors = np.zeros((-(-len(minima) // 4) * 4, residuals.shape[1]), dtype=np.float32)
        vectors[: len(minima)] = residuals / lengths
        products = np.empty((len(vectors), len(rescale)))
        quantised_products(self._quantised[0], vectors, products)
        # Each entry is within half a step, and single precision adds its own rounding to every term.
        margin = 0.5 + STEPS * (residuals.shape[1] + 4) * 2.0**-24
        products, scale = products[: len(minima)], lengths * rescale
        bounds = np.abs(products)
        bounds += margin
        return np.multiply(products, scale, out=products), np.multiply(bounds, scale, out=bounds)

    def _follow(
        self, working: WorkingSet, penalties: Array, exact: float | None = None
    ) -> Iterator[SetMinimum]:
        """The minimum over all columns at each penalty."""
        unit = self.unit_penalty(working.scaling, working.response_scale)
        divisors, rescale = self._scalings[-1].inverse * unit.l1, np.zeros(len(unit.l1))
        np.divide(working.scaling.inverse * self._quantised[1], divisors, out=rescale, where=divisors > 0)
        entry = self._screen([working.latest], rescale)[0][0]
        above = float(np.abs(entry).max())
        (sizes, places), trend, done, retry = (
            with_warm_starts(above, penalties),
            np.zeros(len(entry)),
            0,
            False,
        )
        while done < len(sizes):
            window = sizes[done:][sizes[done:] >= WINDOW * sizes[done]][:16]
            if not retry:
                expected = np.abs(entry + max(above - window[-1], 0) * trend)
                working.prune(expected[working.members] > NEAR * window[-1])
                _admit(working, expected, NEAR * window[-1])
            members = working.members
            minima = [working.minimise(unit.at(members).times(s), self.tolerance(s, exact)) for s in window]
            found, bounds = self._screen(minima, rescale)
            waiting = _admit(working, (bounds - window[:, None]).max(axis=0), 0)
            scores = working.columns[len(members) :] @ np.array([minimum.residual for minimum in minima]).T
            unmet = (np.abs(scores) > np.outer(unit.l1[working.members[len(members) :]], window)).any(axis=0)
            settled = 0 if waiting else int(np.argmax(np.append(unmet, True)))
            yield from (minima[at - done] for at in places[(places >= done) & (places < done + settled)])
            done, retry = done + settled, settled < len(window)
            if settled:
                drop = above - window[settled - 1]
                trend = (found[settled - 1] - entry) / (drop if drop > 1e-3 * above else np.inf)
                entry, above = found[settled - 1], min(above, window[settled - 1])


def _admit(working: WorkingSet, entry: Array, bound: float) -> bool:
    """Take in the columns that enter above `bound`, the earliest first. Says whether some must wait."""
    entry[0] = entry[working.members] = -np.inf
    new, most = np.flatnonzero(entry > bound), max(len(working.members), 100)
    waiting = len(new) > most
    if waiting:
        new = np.sort(new[np.argsort(-entry[new], kind="stable")[:most]])
    if len(new):
        working.add(new)
    return waiting
