"""A normal response that is seen only between limits: the likelihood of the tobit model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.likelihood.row import Expansion, Part, RowLikelihood


@dataclass(frozen=True)
class CensoredNormal(RowLikelihood):
    """η is the latent mean and log σ. A value at or past a limit says only that the latent one is past it."""

    lower: float = -np.inf
    upper: float = np.inf

    name = "censored_normal"
    parts = (Part("mean", meaning="latent mean"), Part("sigma", "log"))

    @property
    def kind(self) -> str:
        return (
            f"a density of the response between {self.lower:g} and {self.upper:g}, and a probability beyond"
        )

    def expand(self, y: Array, eta: Array) -> Expansion:
        z, side = self._standardised(y, eta)
        seen, censored, sigma = side == 0, np.flatnonzero(side), np.exp(eta[:, 1])
        # The loss as a function of z alone, and its two derivatives.
        loss, first, second = (z**2 + np.log(2 * np.pi)) / 2 + eta[:, 1], z.copy(), np.ones(len(z))
        beyond = side[censored] * z[censored]
        hazard = np.sqrt(2 / np.pi) / special.erfcx(beyond / np.sqrt(2))
        loss[censored] = -special.log_ndtr(-beyond)
        first[censored], second[censored] = side[censored] * hazard, hazard * (hazard - beyond)
        mixed = first + second * z
        curvature = np.array([[second / sigma**2, mixed / sigma], [mixed / sigma, mixed * z]])
        return Expansion(loss, np.array([first / sigma, first * z - seen]).T, curvature.transpose(2, 0, 1))

    def guess(self, y: Array, smooth: Callable[[Array], Array]) -> Array:
        y = np.clip(y, self.lower, self.upper)
        mean = smooth(y)
        sigma = max(np.sqrt(np.mean((y - mean) ** 2)), 1e-4 * np.std(y)) or 1.0
        return np.column_stack([mean, np.full(len(y), np.log(sigma))])

    def mean(self, eta: Array) -> Array:
        """Of the response as it is seen, limits and all."""
        low, high = self._limits(eta)
        inside = eta[:, 0] * _between(low, high) + np.exp(eta[:, 1]) * (_density(low) - _density(high))
        for limit, z in ((self.lower, low), (self.upper, -high)):
            if np.isfinite(limit):
                inside += limit * special.ndtr(z)
        return inside

    def slope(self, eta: Array) -> Array:
        low, high = self._limits(eta)
        return np.column_stack([_between(low, high), np.exp(eta[:, 1]) * (_density(low) - _density(high))])

    def tallies(self, y: Array) -> dict[str, Array]:
        kinds = {"left-censored": y <= self.lower} if np.isfinite(self.lower) else {}
        kinds["uncensored"] = (y > self.lower) & (y < self.upper)
        return kinds | ({"right-censored": y >= self.upper} if np.isfinite(self.upper) else {})

    def chances(self, y: Array, eta: Array) -> tuple[Array, Array]:
        z, side = self._standardised(y, eta)
        return np.where(side < 0, 0, special.ndtr(z)), np.where(side > 0, 1, special.ndtr(z))

    def _standardised(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """Each response or its limit as a z score, and -1, 0 or 1 as it is below, between or above them."""
        z = (np.clip(y, self.lower, self.upper) - eta[:, 0]) / np.exp(eta[:, 1])
        return z, 1.0 * (y >= self.upper) - (y <= self.lower)

    def _limits(self, eta: Array) -> Array:
        return (np.array([[self.lower], [self.upper]]) - eta[:, 0]) / np.exp(eta[:, 1])


def _density(z: Array) -> Array:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _between(low: Array, high: Array) -> Array:
    """Φ(high) - Φ(low), from whichever tail keeps its digits."""
    flip = np.where(low > 0, -1, 1)
    return flip * (special.ndtr(flip * high) - special.ndtr(flip * low))
