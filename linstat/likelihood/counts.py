"""The Poisson and negative binomial families. A weight multiplies a row's whole log-density."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from linstat.core.block import scaled
from linstat.core.types import Array
from linstat.likelihood.continuous import digamma_gap
from linstat.likelihood.family import ScalarFamily
from linstat.likelihood.row import Expansion


@dataclass(frozen=True)
class Poisson(ScalarFamily):
    """Counts whose variance is their mean."""

    link: str = "log"

    name = "poisson"
    links = ("log",)
    support = "counts: whole numbers from zero"
    advice = 'Correct the row or, for amounts from zero that are not counts, use family="quasipoisson".'
    discrete = True
    is_count = True

    def expand(self, y: Array, eta: Array) -> Expansion:
        # In terms of η it needs no logarithm, and a mean that underflows to zero does no harm.
        mu = np.exp(eta)
        return Expansion(mu - y * eta, y - mu, mu)

    def information(self, eta: Array) -> Array:
        return np.exp(eta)

    def curvature_slope(self, y: Array, eta: Array) -> Array:
        return np.exp(eta)

    def loss(self, y: Array, mu: Array) -> Array:
        return mu - special.xlogy(y, mu)

    def saturated(self, y: Array) -> Array:
        return _by_count(super().saturated, y)

    def variance(self, mu: Array) -> Array:
        return np.maximum(mu, np.finfo(float).tiny)

    def variance_slope(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        return scaled(_by_count(lambda k: -special.gammaln(k + 1), y), weight)

    def in_support(self, y: Array) -> Array:
        return (y >= 0) & (y == np.round(y))

    def escapes(self, y: Array) -> Array:
        # Any count resists a rise, and only a zero welcomes a fall.
        return np.stack([-np.ones_like(y), y > 0], axis=1)[:, :, None]

    def start(self, y: Array, average: Array) -> Array:
        return np.log(y + (min(float(average), 1) or 1) / 2)

    def cdf(self, y: Array, eta: Array, precision: Array | float, dispersion: float) -> Array:
        return np.where(y < 0, 0, special.pdtr(np.maximum(y, 0), self.mean(eta)))

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        return rng.poisson(self.mean(eta)).astype(float)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts with variance μ + αμ². At α = 0, the edge of its range, it is the Poisson."""

    alpha: float = 0.0

    name = "negative_binomial"

    @property
    def overdispersion(self) -> float:
        return self.alpha

    @property
    def nuisance(self) -> int:
        return 1

    def expand(self, y: Array, eta: Array) -> Expansion:
        mu = np.exp(eta)
        damping = 1 / (1 + self.alpha * mu)
        curvature = (1 + self.alpha * y) * mu * damping**2
        return Expansion(self._cumulant(y, mu) - y * eta, (y - mu) * damping, curvature)

    def information(self, eta: Array) -> Array:
        mu = np.exp(eta)
        return mu / (1 + self.alpha * mu)

    def loss(self, y: Array, mu: Array) -> Array:
        return self._cumulant(y, mu) - special.xlogy(y, mu)

    def variance(self, mu: Array) -> Array:
        return super().variance(mu) * (1 + self.alpha * mu)

    def variance_slope(self, mu: Array) -> Array:
        return 1 + 2 * self.alpha * mu

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        if not self.alpha:
            return super().constant(y, weight, trials, dispersion)
        size = 1 / self.alpha
        each = _by_count(lambda k: k * np.log(self.alpha) - np.log(k + size) - special.betaln(size, k + 1), y)
        return scaled(each, weight)

    def curvature_slope(self, y: Array, eta: Array) -> Array:
        mu = np.exp(eta)
        return (1 + self.alpha * y) * mu * (1 - self.alpha * mu) / (1 + self.alpha * mu) ** 3

    def alpha_slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The derivatives in α of the score and of the curvature."""
        mu = np.exp(eta)
        damping = 1 / (1 + self.alpha * mu)
        shared = mu * damping**2
        return (mu - y) * shared, (y - 2 * mu * (1 + self.alpha * y) * damping) * shared

    def alpha_score(self, y: Array, eta: Array) -> Array:
        """The log-density's derivative in α, arranged so that nothing cancels as α nears zero."""
        mu = np.exp(eta)
        if not self.alpha:
            return ((y - mu) ** 2 - y) / 2
        size = np.float64(1 / self.alpha)
        excess = (y - mu) / (mu + size)
        log_ratio = np.where(
            excess > -0.5, np.log1p(np.maximum(excess, -0.5)), np.log((y + size) / (mu + size))
        )
        gaps = _by_count(lambda k: digamma_gap(k + size), y) - digamma_gap(np.asarray(size))
        return size**2 * (gaps + excess - log_ratio)

    def size_curvature(self, y: Array, eta: Array) -> Array:
        """Minus the log-density's second derivative in the size 1/α, times its square. Nothing cancels."""
        mu, size = np.exp(eta), np.float64(1 / self.alpha)
        gaps = _by_count(lambda k: _trigamma_gap(k + size), y) - _trigamma_gap(np.asarray(size))
        return -(size**2) * (gaps + ((y - mu) / (mu + size)) ** 2 / (y + size))

    def cdf(self, y: Array, eta: Array, precision: Array | float, dispersion: float) -> Array:
        if not self.alpha:
            return super().cdf(y, eta, precision, dispersion)
        chance = 1 / (1 + self.alpha * self.mean(eta))
        return np.where(y < 0, 0, special.betainc(1 / self.alpha, np.floor(np.maximum(y, 0)) + 1, chance))

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        frailty = rng.gamma(1 / self.alpha, self.alpha, eta.shape) if self.alpha else 1.0
        return rng.poisson(frailty * self.mean(eta)).astype(float)

    def _cumulant(self, y: Array, mu: Array) -> Array:
        return (y + 1 / self.alpha) * np.log1p(self.alpha * mu) if self.alpha else mu


def _trigamma_gap(x: Array) -> Array:
    """ψ′(x) - 1/x, by its series where the two would cancel."""
    r = 1 / x
    series = r**2 * (1 / 2 + r * (1 / 6 - r**2 * (1 / 30 - r**2 / 42)))
    return np.where(x > 100, series, special.zeta(2, x) - r)


def _by_count(function: Callable[[Array], Array], y: Array) -> Array:
    """A costly function of counts, looked up in a table where they repeat."""
    codes = y.astype(np.intp) if 0 <= y.min(initial=0) <= y.max(initial=0) < y.size / 4 else None
    return (
        function(y) if codes is None or (codes != y).any() else function(np.arange(codes.max() + 1.0))[codes]
    )
