"""Binomial and Poisson ridge along a grid of k.

The fits approach their minima together, in shared passes. One more pass finds each one's own curvature,
which proves it a minimum, or else hands it to Newton's method alone.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout, Numbers
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.penalty import Penalty
from linstat.solvers.linear import inverse_root
from linstat.solvers.newton import TOLERANCE, Newton, Point, Stalled
from linstat.solvers.penalised.passes import Trials, batches, evaluate_together, in_lockstep
from linstat.solvers.penalised.proximal import Minimum, follow_path
from linstat.solvers.penalised.ridge.least_squares import UNRESOLVED
from linstat.solvers.penalised.ridge.spectrum import Spectrum
from linstat.solvers.penalised.scaling import ScaledColumns, Scaling, with_offset
from linstat.solvers.penalised.wide import is_wide

WINDOW = 0.05
"""Each pass starts the fits down to this share of the least k so far."""


class FitAtK(NamedTuple):
    gamma: Array
    point: Point
    """Without the penalty, and with its curvature."""
    df: float
    loo: float
    """The mean deviance of each row under the fit without it, which one Newton step approximates."""


@dataclass(frozen=True, eq=False)
class LikelihoodRidge:
    """A wide design is fitted on its principal components, which is exact."""

    source: Rows
    spectrum: Spectrum
    nobs: int
    family: Family
    intercept: float
    """That of the null fit."""

    @cached_property
    def _component_norms(self) -> Array:
        """What turns the spectrum's coordinates into principal components."""
        return np.sqrt(
            np.append([self.nobs] if self.source.layout.intercept else [], self.spectrum.eigenvalues)
        )

    @cached_property
    def _problem(self) -> tuple[Rows, ScaledColumns]:
        rows, scaling = self.source, self.spectrum.scaling
        if is_wide(rows):
            block, free, rank = rows.whole(), scaling.intercept, len(self.spectrum.eigenvalues)
            components = (self.spectrum.coordinates(block) * self._component_norms)[:, int(free) :]
            layout = Layout(free, ((Numbers("components", rank),),))
            rows = Rows.of(replace(block, layout=layout, columns={"components": components}))
            inverse = np.append(free, np.sqrt(self.nobs / self.spectrum.eigenvalues))
            scaling = Scaling(free, np.zeros(1 + rank), inverse, np.ones(1 + rank))
        return rows, ScaledColumns.of(rows.layout, scaling)

    def grid(self, count: int) -> Array:
        rows, family, intercept = self.source, self.family, self.intercept
        weight = rows.sum(
            lambda b: scaled(family.information(with_offset(np.full(len(b), intercept), b)), b.mass).sum()
        )
        values = self.spectrum.eigenvalues * weight / self.nobs**2
        least = max(values.min() * min(1e-3, 0.1 / weight), 1e-9 * np.median(values))
        return np.geomspace(least, values.max() * 1e2, count)

    def coefficients(self, fits: list[FitAtK]) -> Array:
        """The design's, a column for each fit."""
        beta = self._problem[1].scaling.to_design(np.column_stack([fit.gamma for fit in fits]))
        if not is_wide(self.source):
            return beta
        along = scaled(beta, self._component_norms)
        return self.spectrum.by_term(lambda loadings: loadings @ along)

    def path(self, ks: Array, near: FitAtK | None = None) -> dict[float, FitAtK]:
        """The fits from the largest k down, as far as they can be found. `near` is one to start from."""
        width = len(self._problem[1].scaling.inverse)
        fits: dict[float, FitAtK] = {}
        gamma = np.eye(1, width)[0] * self.intercept if near is None else near.gamma
        start = gamma, self._evaluate([gamma], [0])[0] if near is None else near.point
        # Nothing is gained by sharing a wide design's passes, whose fits lie far apart.
        for batch in batches(len(ks), width, most=1 if is_wide(self.source) else 32):
            some, minima = ks[::-1][batch], []
            announce(f"Ridge down to k = {some[-1]:.3g}")
            for k, guess in zip(some, self._guesses(some, start), strict=True):
                try:
                    minima.append(self._minimum(k, guess or start))
                except Stalled:
                    if not fits and not minima:
                        raise
                    break
                start = minima[-1][:2]
            fits |= dict(zip(some.tolist(), self._scored(minima) if minima else [], strict=False))
            if len(minima) < len(some):
                break
        return fits

    def solve(self, k: float, near: FitAtK) -> FitAtK:
        return self.path(np.array([k]), near)[k]

    def _evaluate(self, gammas: Sequence[Array], with_curvature: Sequence[int]) -> list[Point]:
        rows, columns = self._problem
        return evaluate_together(
            rows, self.family, [Trials(columns, self.nobs, None, gammas, with_curvature)]
        )[0]

    def _guesses(self, ks: Array, start: Minimum) -> Sequence[Minimum | None]:
        """Near the minimum at each k, with curvatures; or None for each, where shared passes do not help."""
        rows, columns = self._problem
        squares = columns.scaling.penalty_factor**2
        tolerances = [TOLERANCE / 30 * np.asarray(start[1].curvature).diagonal().max()] * len(ks)
        trials = partial(Trials, columns, self.nobs, None)
        path = follow_path(trials, Penalty(0 * squares, squares), ks, tolerances, start, ks[0], WINDOW)
        if len(ks) > 1:
            with suppress(Stalled), np.errstate(all="ignore"):
                (minima,) = in_lockstep([path], partial(evaluate_together, rows, self.family))
                gammas = [minima[at][0] for at in range(len(ks))]
                return list(zip(gammas, self._evaluate(gammas, range(len(ks))), strict=True))
        return [None] * len(ks)

    def _minimum(self, k: float, start: Minimum) -> tuple[Array, Point, Array]:
        """Gamma, its point, and `inverse_root` of the curvature with the penalty's added."""
        scaling, (gamma, point) = self._problem[1].scaling, start
        # A column with nothing in it has no curvature of its own; any will keep its coefficient at zero.
        l2 = np.where(scaling.inverse == 0, 1, k * scaling.penalty_factor**2)
        curvature = point.curvature + np.diag(l2)
        least = curvature.diagonal()[scaling.inverse > 0].min()

        def size(step: Array, _: Array) -> float:
            """What a step does to the predictor. Gamma itself may wander by rounding."""
            return np.sqrt(abs(step @ curvature @ step) / least)

        def objective(at: Array, wanted: str | None) -> Point:
            loss, score, gram = self._evaluate([at], [0] if wanted else [])[0]
            return Point(loss + l2 @ at**2 / 2, score - l2 * at, None if gram is None else gram + np.diag(l2))

        if (root := inverse_root(curvature)) is not None:
            step = root @ ((point.score - l2 * gamma) @ root)
            if size(step, gamma) < TOLERANCE:
                return gamma + step, point._replace(loss=point.loss - point.score @ step), root
        path = Newton(size, reuse_below=0.3).maximise(objective, gamma, curvature)
        gamma = path[-1][0]
        point = self._evaluate([gamma], [0])[0]
        if (root := inverse_root(point.curvature + np.diag(l2))) is None:
            raise Stalled("the information matrix became singular", path)
        return gamma, point, root

    def _scored(self, minima: list[tuple[Array, Point, Array]]) -> list[FitAtK]:
        """With their effective df and, from one pass, their leave-one-out deviance."""
        (rows, columns), family = self._problem, self.family
        slopes = columns.weights(np.column_stack([gamma for gamma, _, _ in minima]))
        roots = [columns.weights(root / np.sqrt(self.nobs)) for _, _, root in minima]

        def of(block: Block) -> Array:
            matrix, sums = block.design_matrix(columns.shift), []
            for eta, root in zip(with_offset(matrix.times(slopes), block).T.copy(), roots, strict=True):
                whitened = matrix.times(root)
                variance = np.einsum("ij,ij->i", whitened, whitened)
                _, score, curvature = family.expand(block.y, eta)
                without = eta - score * variance / np.maximum(1 - curvature * variance, UNRESOLVED)
                with np.errstate(over="ignore"):
                    sums.append(scaled(family.deviance(block.y, without), block.mass).sum())
            return np.array(sums)

        return [
            FitAtK(gamma, point, float(np.sum(point.curvature @ root * root)), loo)
            for (gamma, point, root), loo in zip(minima, (rows.sum(of) / self.nobs).tolist(), strict=True)
        ]
