"""What deleting one observation would do to a fit with a quadratic penalty, in closed form.

The scaling of the columns and the penalty on the summed deviance stay as they are. It is exact for least
squares and one Newton step otherwise, and with no penalty it is what `influence` gives.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.influence import FULL_LEVERAGE, Measures
from linstat.likelihood.family import Family
from linstat.solvers.penalised.ridge.spectrum import Spectrum, spectrum_of
from linstat.solvers.penalised.scaling import Scaling, linear_predictor


def weighted_spectrum(rows: Rows, family: Family, beta: Array, scaling: Scaling) -> Spectrum:
    """The axes of the information at `beta`."""
    if not family.is_least_squares:
        rows = rows.map(
            lambda part: replace(
                part, weight=np.maximum(family.information(linear_predictor(part, beta)), 1e-30)
            )
        )
    return spectrum_of(rows, scaling)


class _DeletedRows(NamedTuple):
    coordinates: Array
    y: Array
    eta: Array
    variance: Array
    """How far a unit of the row's score moves its own η."""
    leverage: Array
    score: Array
    """Under the fit without the row."""
    sampling_variance: Array
    """The sampling variance of the row's η, at unit dispersion."""
    scale: Array
    """The root of the dispersion without the row."""


@dataclass(frozen=True, eq=False)
class ShrunkDeletion:
    """It holds no rows of a tall design, so passes may carry it anywhere."""

    family: Family
    beta: Array
    spectrum: Spectrum
    kept: Array
    """The share of each coordinate that the penalty keeps."""
    lost: Array
    score: Array
    """The likelihood's, along each axis; the penalty balances it."""
    deviance: float
    residual_df: float
    intercept: tuple[float, float]
    """A least-squares intercept and its rounding. They come off y, not `beta`, so residuals keep digits."""

    @classmethod
    def of(
        cls, rows: Rows, family: Family, beta: Array, scaling: Scaling, l2: float, nobs: int
    ) -> "ShrunkDeletion":
        spectrum = weighted_spectrum(rows, family, beta, scaling)
        kept, lost = spectrum.shrinkage(l2)
        is_centred = family.is_least_squares and scaling.intercept
        level, beta = (beta[0], np.append(0, beta[1:])) if is_centred else (0.0, beta)

        def of(block: Block) -> tuple[Array, float, float]:
            loss, score, _ = family.expand(block.y - level, linear_predictor(block, beta))
            score = scaled(score, block.mass)
            return score @ spectrum.coordinates(block), 2 * scaled(loss, block.mass).sum(), score.sum()

        score, deviance, total = rows.sum(of)
        rounding = 0.0
        if is_centred:  # the intercept's score is zero but for its rounding
            rounding, score[0] = total / nobs, 0
        df = nobs - len(kept) + lost @ lost
        return cls(family, beta, spectrum, kept, lost, score, deviance, df, (level, rounding))

    def measures(self, block: Block) -> Array:
        """The columns of `Measures`."""
        row, family = self._without(block), self.family
        fitted, shift = family.mean(row.eta), row.variance * row.score
        signed = np.sign(row.y - fitted) / row.scale
        drop = family.deviance(row.y, row.eta) + row.score * shift * (1 - row.leverage)
        dispersion = self.deviance / (self.residual_df or np.nan) if family.has_dispersion else 1
        cooks = row.score**2 * row.sampling_variance / (self.kept.sum() * dispersion or np.nan)
        dffits = shift / np.sqrt(np.maximum(row.sampling_variance, 1e-300)) / row.scale
        return np.column_stack(
            Measures(
                fitted + self.intercept[0],
                row.y - fitted,
                row.leverage,
                signed * np.sqrt(drop),
                cooks,
                dffits,
            )
        )

    def covariance_root(self) -> Array:
        """Times its transpose, the coefficients' covariance at unit dispersion."""
        return self.spectrum.by_term(lambda loadings: loadings * self.kept)

    def dfbetas(self, rows: Rows) -> Array:
        """How far each row moves each coefficient, in standard errors with σ estimated without it."""
        root = self.covariance_root()
        errors = np.linalg.norm(root, axis=1)
        per_error = root.T / np.where(errors > 0, errors, 1)

        def of(block: Block) -> Array:
            row = self._without(block)
            return scaled(row.coordinates, row.score / row.scale) @ per_error

        return rows.collect(of)

    def _without(self, block: Block) -> _DeletedRows:
        coordinates, kept, lost = self.spectrum.coordinates(block), self.kept, self.lost
        y, eta = block.y - self.intercept[0] - self.intercept[1], linear_predictor(block, self.beta)
        variance, sampling_variance, once, twice = (
            coordinates**2 @ np.array([kept, kept**2, kept * lost, kept * lost**2]).T
        ).T
        _, own, curvature = self.family.expand(y, eta)
        leverage = np.minimum(curvature * variance, 1)
        slack = np.where(leverage > FULL_LEVERAGE, np.nan, 1 - leverage)
        score, scale = own / slack, np.ones(len(block))
        if self.family.has_dispersion:
            rss = self.deviance + score * (
                2 * coordinates @ (kept * self.score) + score * (sampling_variance - 1)
            )
            df = self.residual_df - 1 + 2 * twice / slack + (once / slack) ** 2
            scale = np.sqrt(
                np.maximum(rss, 1e-15 * self.deviance or np.nan) / np.where(df > 1e-9, df, np.nan)
            )
        return _DeletedRows(coordinates, y, eta, variance, leverage, score, sampling_variance, scale)
