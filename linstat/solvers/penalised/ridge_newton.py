"""Binomial and Poisson ridge along a grid of k, by passes that each serve many of them.

The fits move together, on curvatures that neighbours share. One pass then finds each one's own curvature,
which proves it a minimum, or else hands it to Newton's method alone.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout, Numbers
from linstat.core.progress import announce
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.linear import inverse_root
from linstat.solvers.newton import TOLERANCE, Newton, Point, Stalled, secant_update
from linstat.solvers.penalised.passes import Ask, MeanLoss, batches, in_lockstep, readings
from linstat.solvers.penalised.ridge import UNRESOLVED
from linstat.solvers.penalised.ridge_spectrum import Spectrum
from linstat.solvers.penalised.scaling import Scaled, Scaling, with_offset
from linstat.solvers.penalised.wide import is_wide

NEARBY = 0.3
"""Fits whose predictors differ by less than this, in root mean square, share a curvature."""
ROUNDS = 20
"""A fit that takes more shared passes than this goes on alone."""


class RidgePoint(NamedTuple):
    """The fit at one k."""

    gamma: Array
    reading: MeanLoss
    """With its curvature."""
    df: float
    loo: float
    """The mean deviance of each row under the fit without it, which one Newton step approximates."""


@dataclass(frozen=True, eq=False)
class NewtonRidge:
    """A wide design is fitted on its principal components, which is exact."""

    source: Rows
    spectrum: Spectrum
    nobs: int
    family: Family
    intercept: float
    """That of the null fit."""

    @cached_property
    def _stretch(self) -> Array:
        """What turns the spectrum's coordinates into principal components."""
        return np.sqrt(np.append([self.nobs] * self.source.layout.intercept, self.spectrum.squares))

    @cached_property
    def _problem(self) -> tuple[Rows, Scaled]:
        rows, scaling = self.source, self.spectrum.scaling
        if is_wide(rows):
            block, free, rank = rows.whole(), scaling.intercept, len(self.spectrum.squares)
            components = (self.spectrum.coordinates(block) * self._stretch)[:, int(free) :]
            layout = Layout(free, ((Numbers("components", rank),),))
            rows = Rows.of(replace(block, layout=layout, columns={"components": components}))
            inverse = np.append(free, np.sqrt(self.nobs / self.spectrum.squares))
            scaling = Scaling(free, np.zeros(1 + rank), inverse, np.ones(1 + rank))
        return rows, Scaled(rows.layout, scaling)

    def grid(self, count: int) -> Array:
        rows, family, intercept = self.source, self.family, self.intercept
        weight = rows.sum(
            lambda b: scaled(family.information(with_offset(np.full(len(b), intercept), b)), b.mass).sum()
        )
        values = self.spectrum.squares * weight / self.nobs**2
        least = max(values.min() * min(1e-3, 0.1 / weight), 1e-9 * np.median(values))
        return np.geomspace(least, values.max() * 1e2, count)

    def coefficients(self, steps: list[RidgePoint]) -> Array:
        """The design's, a column for each step."""
        gammas, scaling = np.column_stack([step.gamma for step in steps]), self._problem[1].scaling
        if not is_wide(self.source):
            return scaling.to_design(gammas)
        along = scaled(scaling.to_design(gammas), self._stretch)
        return self.spectrum.by_term(lambda loadings: loadings @ along)

    def path(self, ks: Array, near: RidgePoint | None = None) -> dict[float, RidgePoint]:
        """The fits from the largest k down, as far as they can be found. `near` is one to start from."""
        width = len(self._problem[1].places)
        steps: dict[float, RidgePoint] = {}
        gamma = np.eye(1, width)[0] * self.intercept if near is None else near.gamma
        start = gamma, self._read([gamma], [0])[0] if near is None else near.reading
        # Nothing is gained by sharing a wide design's passes, whose fits lie far apart.
        for batch in batches(len(ks), width, most=1 if is_wide(self.source) else 32):
            some, found = ks[::-1][batch].tolist(), []
            announce(f"Ridge down to k = {some[-1]:.3g}")
            gammas = self._together(some, *start)
            for k, gamma, reading in zip(some, gammas, self._read(gammas, range(len(some))), strict=True):
                try:
                    found.append(self._minimum(self._pull(k), [(gamma, reading), start]))
                except Stalled:
                    if not steps and not found:
                        raise
                    break
                start = found[-1][:2]
            steps |= dict(zip(some, self._scored(found) if found else [], strict=False))
            if len(found) < len(some):
                break
        return steps

    def solve(self, k: float, near: RidgePoint) -> RidgePoint:
        return self.path(np.array([k]), near)[k]

    def _read(self, gammas: Sequence[Array], curved: Sequence[int]) -> list[MeanLoss]:
        rows, columns = self._problem
        return readings(rows, self.family, Ask(columns, self.nobs, gammas, curved))

    def _pull(self, k: float) -> Array:
        # A column with nothing in it has no curvature of its own; any will keep its coefficient at zero.
        scaling = self._problem[1].scaling
        return np.where(scaling.inverse == 0, 1, k * scaling.charge**2)

    def _size(self, step: Array, curvature: Array) -> Any:
        """What a step, or each row of steps, does to the predictor. Gamma itself may wander by rounding."""
        least = curvature.diagonal()[self._problem[1].scaling.inverse > 0].min()
        return np.sqrt(abs((step @ curvature * step).sum(axis=-1)) / least)

    def _together(self, ks: list[float], gamma: Array, reading: MeanLoss) -> list[Array]:
        """Near the minimum at each k, from one start."""
        metric = np.asarray(reading.curvature)
        places, curvatures = [gamma], [metric]

        def serve(gammas: list[Array]) -> list[MeanLoss]:
            curved, nearest = [], []
            for at, trial in enumerate(gammas):
                distances = self._size(trial - np.array(places), metric)
                nearest.append(len(places) if distances.min() > NEARBY else distances.argmin())
                if nearest[-1] == len(places):
                    curved.append(at)
                    places.append(trial)
            found = self._read(gammas, curved)
            curvatures.extend(np.asarray(found[at].curvature) for at in curved)
            return [each._replace(curvature=curvatures[at]) for each, at in zip(found, nearest, strict=True)]

        with np.errstate(all="ignore"):  # a wild step overflows, and is then halved
            return in_lockstep([self._approach(self._pull(k), gamma, reading) for k in ks], serve)

    def _approach(self, pull: Array, gamma: Array, reading: MeanLoss) -> Generator[Array, MeanLoss, Array]:
        """Quasi-Newton steps: it yields each trial, and takes its reading with some nearby curvature."""
        point, shared, previous, share = _penalised(pull, gamma, reading), reading.curvature, 0.0, 1.0
        curvature = np.asarray(point.curvature)
        for _ in range(ROUNDS):
            if (root := inverse_root(curvature)) is None:
                break
            step = root @ (point.score @ root)
            size = self._size(step, curvature)
            if size**2 <= TOLERANCE / 100 * max(previous, size):  # its size times the rate of convergence
                return gamma + step
            step *= share
            reading = yield gamma + step
            after = _penalised(pull, gamma + step, reading)
            if not after.loss <= point.loss + 1e-9 * abs(point.loss):
                share /= 2
                continue
            if reading.curvature is shared:
                curvature = secant_update(curvature, step, point.score - after.score)
            else:
                curvature, shared = np.asarray(after.curvature), reading.curvature
            gamma, point, previous, share = gamma + step, after, size, 1.0
        return gamma

    def _minimum(self, pull: Array, starts: list[tuple[Array, MeanLoss]]) -> tuple[Array, MeanLoss, Array]:
        """From the better of two starts: gamma, its reading, and `inverse_root` of the whole curvature."""
        guessed, last = (_penalised(pull, *start).loss for start in starts)
        gamma, reading = starts[not guessed <= last + 1e-9 * abs(last)]
        _, score, guess = _penalised(pull, gamma, reading)
        assert guess is not None
        root = inverse_root(guess)
        if root is not None and self._size(root @ (score @ root), guess) < TOLERANCE:
            return gamma, reading, root
        path = Newton(lambda step, _: self._size(step, guess), reuse_below=NEARBY).maximise(
            lambda at, curved: _penalised(pull, at, self._read([at], [0] * bool(curved))[0]), gamma, guess
        )
        gamma = path[-1][0]
        reading = self._read([gamma], [0])[0]
        if (root := inverse_root(reading.curvature + np.diag(pull))) is None:
            raise Stalled("the information matrix became singular", path)
        return gamma, reading, root

    def _scored(self, minima: list[tuple[Array, MeanLoss, Array]]) -> list[RidgePoint]:
        """With their effective df and, from one pass, their leave-one-out deviance."""
        (rows, columns), family = self._problem, self.family
        slopes = columns.weights(np.column_stack([gamma for gamma, _, _ in minima]))
        roots = [columns.weights(root / np.sqrt(self.nobs)) for _, _, root in minima]

        def of(block: Block) -> Array:
            panel, sums = columns.panel(block), []
            for eta, root in zip(with_offset(panel.times(slopes), block).T.copy(), roots, strict=True):
                variance = np.einsum("ij,ij->i", *[panel.times(root)] * 2)
                _, score, curvature = family.expand(block.y, eta)
                without = eta - score * variance / np.maximum(1 - curvature * variance, UNRESOLVED)
                with np.errstate(over="ignore"):
                    sums.append(scaled(family.deviance(block.y, without), block.mass).sum())
            return np.array(sums)

        return [
            RidgePoint(gamma, reading, float(np.sum(reading.curvature @ root * root)), loo)
            for (gamma, reading, root), loo in zip(minima, (rows.sum(of) / self.nobs).tolist(), strict=True)
        ]


def _penalised(pull: Array, gamma: Array, reading: MeanLoss) -> Point:
    loss, score, gram, _ = reading
    return Point(
        loss + pull @ gamma**2 / 2, score - pull * gamma, None if gram is None else gram + np.diag(pull)
    )
