"""Ridge along a grid of k: in closed form for least squares, and by Newton's method for other families."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout, Numbers
from linstat.core.progress import announce
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.linear import inverse_root
from linstat.solvers.model import Point
from linstat.solvers.newton import Newton, Stalled
from linstat.solvers.penalised_passes import readings
from linstat.solvers.penalised_scaling import Scaled, Scaling, response_of, with_offset
from linstat.solvers.penalised_wide import is_wide
from linstat.solvers.ridge_spectrum import Spectrum

UNRESOLVED = 1e-11
"""Less than this is left of a row's 1 - leverage only by rounding."""


@dataclass(frozen=True, eq=False)
class LinearRidge:
    """Every quantity of least-squares ridge, for an array of k."""

    rows: Rows
    spectrum: Spectrum
    nobs: int

    @property
    def spare(self) -> int:
        """The residual df of least squares."""
        return self.nobs - len(self.spectrum.along)

    @property
    def has_ols(self) -> bool:
        """Whether k = 0 has one solution, and a variance."""
        return self.spare > 0 and len(self.spectrum.along) == self.rows.layout.width

    @property
    def explained(self) -> Array:
        """The sum of squares along each penalised axis."""
        return self.spectrum.along[int(self.rows.layout.intercept) :] ** 2

    def lost(self, ks: Array) -> Array:
        return self.spectrum.shrinkage(self.nobs * ks)[1]

    def rss(self, ks: Array) -> Array:
        return self.spectrum.rss + self.spectrum.along**2 @ self.lost(ks) ** 2

    def gcv(self, ks: Array) -> Array:
        return self.nobs * self.rss(ks) / (self.spare + self.lost(ks).sum(axis=0)) ** 2

    def plug_in(self) -> dict[str, float]:
        """The k of Hoerl, Kennard and Baldwin, and of Lawless and Wang, where least squares gives them."""
        if not self.has_ols or not self.explained.any():
            return {}
        return plug_in(self.spectrum.squares, self.explained, self.spectrum.rss / self.spare, self.nobs)

    def loo(self, ks: Array) -> Array:
        """The mean squared error of predicting each row from the others, with Z and n·k as they are."""
        spectrum, lost = self.spectrum, self.lost(ks)
        # Residuals and 1 - leverage are those of least squares plus what shrinkage adds: nothing cancels.
        misses = np.vstack([scaled(lost, spectrum.along), np.ones(len(ks))])
        slacks = np.vstack([lost, np.ones(len(ks))])

        def of(block: Block) -> Array:
            coordinates = spectrum.coordinates(block)
            residual = response_of(block) - coordinates @ spectrum.along
            slack = 1 - np.einsum("ij,ij->i", coordinates, coordinates)
            table = np.column_stack([coordinates, np.where(slack > UNRESOLVED, residual, 0)])
            errors = table @ misses
            np.square(table, out=table)
            table[:, -1] = np.where(slack > UNRESOLVED, slack, 0)
            with np.errstate(invalid="ignore"):  # at k = 0, a row of full leverage has no prediction
                errors /= table @ slacks
            return np.einsum("ij,ij->j", errors, scaled(errors, block.mass))

        return self.rows.sum(of, cells=2 * len(ks)) / self.nobs

    def grid(self, count: int) -> Array:
        """From no shrinkage of any axis to nearly all of each, and from zero where least squares exists."""
        values = self.spectrum.squares / self.nobs
        low = min(values.min() / 1e3, self.plug_in().get("hkb", 0) / 10 or np.inf)
        positive = np.geomspace(max(low, values.min() * 1e-9), values.max() * 1e3, count - self.has_ols)
        return np.append([0.0] * self.has_ols, positive)


def plug_in(squares: Array, explained: Array, dispersion: float, nobs: int) -> dict[str, float]:
    """From the eigenvalues, and the unpenalised fit's sum of squares along each axis."""
    return {
        "hkb": float(len(squares) * dispersion / (nobs * np.sum(explained / squares))),
        "lw": float(squares.sum() * dispersion / (nobs * explained.sum())),
    }


def between(ks: Array, values: Array) -> float | None:
    """The k at which a criterion is least, by a polynomial in log k round the grid's best value.

    Rounding blurs a flat minimum, so a search by comparisons would depend on how the rows were split.
    """
    best = int(np.argmin(np.nan_to_num(values, nan=np.inf)))
    reach = min(2, best - (ks[0] == 0), len(ks) - 1 - best)
    near = slice(best - reach, best + reach + 1)
    if reach < 1 or not np.isfinite(values[near]).all():
        return None
    places = np.log(ks[near] / ks[best])
    curve = np.polynomial.Polynomial.fit(places, values[near] - values[best], 2 * reach)
    turns = curve.deriv().roots()
    inside = turns.real[
        (turns.imag == 0) & (turns.real > places[reach - 1]) & (turns.real < places[reach + 1])
    ]
    return float(ks[best] * np.exp(min(inside, key=curve))) if len(inside) else None


class Step(NamedTuple):
    """The fit of a binomial or Poisson ridge at one k."""

    gamma: Array
    deviance: float
    df: float
    loo: float
    """The mean deviance of each row under the fit without it, which one Newton step approximates."""
    curvature: Array


@dataclass(frozen=True, eq=False)
class NewtonRidge:
    """Binomial and Poisson ridge. A wide design is fitted on its principal components, which is exact."""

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

    def coefficients(self, steps: list[Step]) -> Array:
        """The design's, a column for each step."""
        gammas, scaling = np.column_stack([step.gamma for step in steps]), self._problem[1].scaling
        if not is_wide(self.source):
            return scaling.to_design(gammas)
        along = scaled(scaling.to_design(gammas), self._stretch)
        return self.spectrum.by_term(lambda loadings: loadings @ along)

    def path(self, ks: Array) -> dict[float, Step]:
        """The fits from the largest k down, each starting from the last, as far as they can be found."""
        steps: dict[float, Step] = {}
        step, above = None, 0.0
        for k in ks[::-1].tolist():
            announce(f"Ridge at k = {k:.3g}")
            try:
                step = steps[k] = self.solve(k, step, above)
                above = k
            except Stalled:
                if not steps:
                    raise
                break
        return steps

    def solve(self, k: float, near: Step | None = None, near_k: float = 0.0) -> Step:
        """From the fit `near`, if there is one; knowing its k saves a pass."""
        rows, columns = self._problem
        # A column with nothing in it has no curvature of its own; any will keep its coefficient at zero.
        empty = columns.scaling.inverse == 0
        pull = np.where(empty, 1, k * columns.scaling.charge**2)

        def objective(gamma: Array, curvature: str | None) -> Point:
            loss, score, gram, _ = readings(
                rows, columns, self.family, [gamma], [0] * bool(curvature), self.nobs
            )[0]
            return Point(
                loss + pull @ gamma**2 / 2,
                score - pull * gamma,
                None if gram is None else gram + np.diag(pull),
            )

        start = np.eye(1, len(pull))[0] * self.intercept if near is None else near.gamma
        guess = (
            np.asarray(objective(start, "observed").curvature)
            if near is None
            else near.curvature + np.diag(pull)
        )
        if near is not None and near_k and (root := inverse_root(guess)) is not None:
            ahead = start + root @ ((near_k - k) * columns.scaling.charge**2 * start @ root)
            start = ahead if k > near_k / 3 else start
        # Steps are measured by what they do to the predictor: along a near dependency, rounding moves gamma.
        metric = guess / guess.diagonal()[~empty].min()
        newton = Newton(lambda step, _: float(np.sqrt(abs(step @ metric @ step))), reuse_below=0.3)
        path = newton.run(objective, start, guess)
        gamma = path[-1][0]
        loss, _, curvature, _ = readings(rows, columns, self.family, [gamma], [0], self.nobs)[0]
        if curvature is None or (root := inverse_root(curvature + np.diag(pull))) is None:
            raise Stalled("the information matrix became singular", path)
        df = float(np.sum(curvature @ root * root))
        return Step(gamma, 2 * self.nobs * loss, df, self._loo(gamma, root), curvature)

    def _loo(self, gamma: Array, root: Array) -> float:
        (rows, columns), family = self._problem, self.family
        weights = columns.weights(np.column_stack([gamma, root / np.sqrt(self.nobs)]))

        def of(block: Block) -> float:
            products = columns.panel(block).times(weights)
            eta, variance = with_offset(products[:, 0], block), np.einsum("ij,ij->i", *[products[:, 1:]] * 2)
            _, score, curvature = family.expand(block.y, eta)
            without = eta - score * variance / np.maximum(1 - curvature * variance, UNRESOLVED)
            with np.errstate(over="ignore"):
                return scaled(family.deviance(block.y, without), block.mass).sum()

        return float(rows.sum(of)) / self.nobs
