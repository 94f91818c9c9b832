"""The path with many columns, for every family: solved on a working set that screening keeps small.

Screening reads a 16-bit copy of the columns, with a margin for its rounding. Whatever comes near
its bound joins the working set, where the optimality conditions are held in double precision.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linstat.core.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.newton import Stalled
from linstat.solvers.penalised.lasso.path import NullFit, PathSolution, PathSolver, ladder
from linstat.solvers.penalised.lasso.working_set import LeastSquaresSet, LikelihoodSet, Stop, WorkingSet
from linstat.solvers.penalised.scaling import Scaling
from linstat.solvers.penalised.wide import Wide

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
    def _wide(self) -> Wide:
        return Wide.of(self.rows)

    @cached_property
    def _scalings(self) -> list[Scaling]:
        """Without each fold in turn, if they are few, and last with all rows."""
        left_out = range(self.folds if 1 < self.folds <= SCALED_AT_ONCE else 0)
        masses = [*(self._mass(self.others(fold)) for fold in left_out), self._mass(None)]
        masses = [mass if mass.any() else masses[-1] for mass in masses]
        return self._wide.scalings(np.array(masses), self.standardize)

    @cached_property
    def _rough(self) -> tuple[Array, Array]:
        """Z for all rows as whole numbers, with a row for each column; and the size of each one's steps."""
        wide, scaling = self._wide, self._scalings[-1]
        rough = np.zeros((len(scaling.inverse), len(wide.block)), dtype=np.int16)
        steps = np.zeros(len(rough))

        def fill(strip: slice) -> None:
            values = wide.columns(scaling, strip)
            steps[1:][strip] = step = np.maximum(values.max(axis=0), -values.min(axis=0)) / STEPS
            values /= step + 1e-300
            rough[1:][strip] = np.rint(values, out=values).T

        map_on_threads(fill, wide.strips)
        return rough, steps

    def null(self) -> NullFit:
        working, wide = self._working(None), self._wide
        stop, scaling = working.stop, working.scaling
        scores = map_on_threads(lambda strip: stop.residual @ wide.columns(scaling, strip), wide.strips)
        loss = float(self._means(self.family.deviance, [stop], working.share)[0]) / 2
        return NullFit(scaling, np.concatenate([[0], *scores]), loss)

    def solve(self, kept: Array | None, penalties: Array, exact: float | None = None) -> PathSolution:
        working, stops, scores, dfs = self._working(kept), [], [], []
        l2 = self.unit_penalty(working.scaling, working.spread).l2
        for size, stop in zip(penalties, self._follow(working, penalties, exact), strict=True):
            stops.append(stop)
            scores.append(working.columns[: len(stop.members)] @ stop.residual)
            if kept is None and self.ratio < 1:
                dfs.append(working.df(stop, size * l2[stop.members]))
        members = np.unique(np.concatenate([stop.members for stop in stops]))
        gamma, score = np.zeros((2, len(stops), len(members)))
        for row, stop in enumerate(stops):
            places = np.searchsorted(members, stop.members)
            gamma[row, places], score[row, places] = stop.gamma, scores[row]
        loss = self._means(self.family.deviance, stops, working.share) / 2
        pearson = self._means(lambda y, eta: self.family.pearson(y, eta) ** 2, stops, working.share)
        df = np.array(dfs) if dfs else None
        return PathSolution(working.scaling, working.spread, members, gamma, score, loss, pearson, df)

    def held_out(self, fold: int, penalties: Array) -> tuple[float, Array]:
        stops = list(self._follow(self._working(self.others(fold), fold), penalties))
        mass = self._mass(~self.others(fold))
        return mass.sum(), self._means(self.family.deviance, stops, mass / (mass.sum() or 1))

    @property
    def heavy(self) -> bool:
        return self._rough[0].size > 100_000

    def _mass(self, kept: Array | None) -> Array:
        return self._wide.mass if kept is None else self._wide.mass * kept[self._wide.block.fold]

    def _means(self, measure: Callable[[Array, Array], Array], stops: list[Stop], share: Array) -> Array:
        used = share > 0
        with np.errstate(over="ignore", invalid="ignore"):
            return (
                measure(self._wide.block.y[used], np.array([stop.eta[used] for stop in stops])) @ share[used]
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

    def _screen(self, stops: list[Stop], rescale: Array) -> tuple[Array, Array]:
        """A row for each stop: the penalty that would hold each column at zero, and a bound on its size."""
        from linstat.solvers.penalised.lasso.descent import rough_products

        residuals = np.array([stop.residual for stop in stops])
        lengths = np.abs(residuals).sum(axis=1, keepdims=True) + 1e-300
        vectors = np.zeros((-(-len(stops) // 4) * 4, residuals.shape[1]), dtype=np.float32)
        vectors[: len(stops)] = residuals / lengths
        products = np.empty((len(vectors), len(rescale)))
        rough_products(self._rough[0], vectors, products)
        # Each entry is within half a step, and single precision adds its own rounding to every term.
        margin = 0.5 + STEPS * (residuals.shape[1] + 4) * 2.0**-24
        products, scale = products[: len(stops)], lengths * rescale
        bounds = np.abs(products)
        bounds += margin
        return np.multiply(products, scale, out=products), np.multiply(bounds, scale, out=bounds)

    def _follow(self, working: WorkingSet, penalties: Array, exact: float | None = None) -> Iterator[Stop]:
        """The minimum over all columns at each penalty."""
        unit = self.unit_penalty(working.scaling, working.spread)
        divisors, rescale = self._scalings[-1].inverse * unit.l1, np.zeros(len(unit.l1))
        np.divide(working.scaling.inverse * self._rough[1], divisors, out=rescale, where=divisors > 0)
        pulls = self._screen([working.stop], rescale)[0][0]
        above = float(np.abs(pulls).max())
        (rungs, places), trend, done, retry = ladder(above, penalties), np.zeros(len(pulls)), 0, False
        while done < len(rungs):
            window = rungs[done:][rungs[done:] >= WINDOW * rungs[done]][:16]
            if not retry:
                coming = np.abs(pulls + max(above - window[-1], 0) * trend)
                working.prune(coming[working.members] > NEAR * window[-1])
                _admit(working, coming, NEAR * window[-1])
            members = working.members
            stops = [working.minimise(unit.at(members).times(s), self.tolerance(s, exact)) for s in window]
            found, bounds = self._screen(stops, rescale)
            waiting = _admit(working, (bounds - window[:, None]).max(axis=0), 0)
            scores = working.columns[len(members) :] @ np.array([stop.residual for stop in stops]).T
            unmet = (np.abs(scores) > np.outer(unit.l1[working.members[len(members) :]], window)).any(axis=0)
            good = 0 if waiting else int(np.argmax(np.append(unmet, True)))
            yield from (stops[at - done] for at in places[(places >= done) & (places < done + good)])
            done, retry = done + good, good < len(window)
            if good:
                drop = above - window[good - 1]
                trend = (found[good - 1] - pulls) / (drop if drop > 1e-3 * above else np.inf)
                pulls, above = found[good - 1], min(above, window[good - 1])


def _admit(working: WorkingSet, pulls: Array, bound: float) -> bool:
    """Take in the columns that pull harder than `bound`, the hardest first. Says whether some must wait."""
    pulls[0] = pulls[working.members] = -np.inf
    new, most = np.flatnonzero(pulls > bound), max(len(working.members), 100)
    waiting = len(new) > most
    if waiting:
        new = np.sort(new[np.argsort(-pulls[new], kind="stable")[:most]])
    if len(new):
        working.add(new)
    return waiting
