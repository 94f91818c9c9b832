"""Least-squares ridge along a grid of k, in closed form, and the rules that choose k."""

from dataclasses import dataclass

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.columns.centring import response_of
from linstat.solvers.penalised.ridge.spectrum import Spectrum

UNRESOLVED = 1e-11
"""Less than this is left of a row's 1 - leverage only by rounding."""


@dataclass(frozen=True, eq=False)
class LeastSquaresRidge:
    """Every quantity of least-squares ridge, for an array of k."""

    rows: Rows
    spectrum: Spectrum
    nobs: int

    @property
    def ols_df(self) -> int:
        """The residual df of least squares."""
        return self.nobs - len(self.spectrum.projections)

    @property
    def has_ols(self) -> bool:
        """Whether k = 0 has one solution, and a variance."""
        return self.ols_df > 0 and len(self.spectrum.projections) == self.rows.layout.width

    @property
    def explained(self) -> Array:
        """The sum of squares along each penalised axis."""
        return self.spectrum.projections[int(self.rows.layout.intercept) :] ** 2

    def lost(self, ks: Array) -> Array:
        """The share of each coordinate that each k shrinks away."""
        return self.spectrum.shrinkage(self.nobs * ks)[1]

    def rss(self, ks: Array) -> Array:
        return self.spectrum.rss + self.spectrum.projections**2 @ self.lost(ks) ** 2

    def gcv(self, ks: Array) -> Array:
        return self.nobs * self.rss(ks) / (self.ols_df + self.lost(ks).sum(axis=0)) ** 2

    def plug_in(self) -> dict[str, float]:
        """The k of Hoerl, Kennard and Baldwin, and of Lawless and Wang, where least squares gives them."""
        if not self.has_ols or not self.explained.any():
            return {}
        return plug_in_rules(
            self.spectrum.eigenvalues, self.explained, self.spectrum.rss / self.ols_df, self.nobs
        )

    def loo(self, ks: Array) -> Array:
        """The mean squared error of predicting each row from the others, with Z and n·k as they are."""
        spectrum, lost = self.spectrum, self.lost(ks)
        # Residuals and 1 - leverage are those of least squares plus what shrinkage adds: nothing cancels.
        misses = np.vstack([scaled(lost, spectrum.projections), np.ones(len(ks))])
        slacks = np.vstack([lost, np.ones(len(ks))])

        def of(block: Block) -> Array:
            coordinates = spectrum.coordinates(block)
            residual = response_of(block) - coordinates @ spectrum.projections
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
        """From no shrinkage of any axis to nearly all of each, and from zero where least squares exists.

        It leaves out any k whose residuals have under 3 degrees of freedom, by Satterthwaite's count. With
        about as many columns as rows, GCV and leave-one-out can be small there by chance alone.
        """
        values = self.spectrum.eigenvalues / self.nobs
        low = min(values.min() / 1e3, self.plug_in().get("hkb", 0) / 10 or np.inf)
        positive = np.geomspace(max(low, values.min() * 1e-9), values.max() * 1e3, count - self.has_ols)
        squares = self.lost(positive) ** 2
        df = (self.ols_df + squares.sum(axis=0)) ** 2 / (self.ols_df + (squares**2).sum(axis=0))
        if first := np.argmax(df >= 3):
            return np.geomspace(positive[first], positive[-1], count)
        return np.append(0.0, positive) if self.has_ols else positive


def plug_in_rules(eigenvalues: Array, explained: Array, dispersion: float, nobs: int) -> dict[str, float]:
    """From the eigenvalues, and the unpenalised fit's sum of squares along each axis."""
    return {
        "hkb": float(len(eigenvalues) * dispersion / (nobs * np.sum(explained / eigenvalues))),
        "lw": float(eigenvalues.sum() * dispersion / (nobs * explained.sum())),
    }


def refined_minimum(ks: Array, values: Array) -> float | None:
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
