"""The Gaussian and gamma families."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.likelihood.family import ScalarFamily


@dataclass(frozen=True)
class Gaussian(ScalarFamily):
    """Normal errors with variance φ/weight."""

    link: str = "identity"

    name = "gaussian"
    links = ("identity", "log")
    has_dispersion = True
    is_normal = True

    def loss(self, y: Array, mu: Array) -> Array:
        return 0.5 * (y - mu) ** 2

    def variance(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def variance_slope(self, mu: Array) -> Array:
        return np.zeros_like(mu)

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        return 0.5 * np.log((np.ones_like(y) if weight is None else weight) / (2 * np.pi * dispersion))

    def expected_excess(self, precision: Array) -> Array:
        return 0.5 / precision

    def start(self, y: Array, average: Array) -> Array:
        return self.curve.forward(y if self.link == "identity" else np.maximum(y, abs(average) / 10 or 1.0))

    def cdf(self, y: Array, eta: Array, precision: Array | float, dispersion: float) -> Array:
        return special.ndtr((y - self.mean(eta)) * np.sqrt(precision / dispersion))

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        return rng.normal(self.mean(eta), np.sqrt(dispersion / precision))


@dataclass(frozen=True)
class Gamma(ScalarFamily):
    """A positive response with shape weight/φ, so that its spread grows with its mean."""

    link: str = "log"

    name = "gamma"
    is_positive = True
    links = ("log", "inverse", "identity")
    has_dispersion = True
    support = "positive numbers"

    def loss(self, y: Array, mu: Array) -> Array:
        ratio = y / mu
        return ratio - 1 - np.log(ratio)

    def variance(self, mu: Array) -> Array:
        return mu**2

    def variance_slope(self, mu: Array) -> Array:
        return 2 * mu

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        shape = (1.0 if weight is None else weight) / dispersion
        return shape * (np.log(shape) - 1) - special.gammaln(shape) - np.log(y)

    def expected_excess(self, precision: Array) -> Array:
        return digamma_gap(precision)

    def in_support(self, y: Array) -> Array:
        return y > 0

    @property
    def has_rival_peaks(self) -> bool:
        return self.link == "identity"

    def start(self, y: Array, average: Array) -> Array:
        return self.curve.forward(y)

    def cdf(self, y: Array, eta: Array, precision: Array | float, dispersion: float) -> Array:
        shape = precision / dispersion
        return special.gammainc(shape, shape * np.maximum(y, 0) / self.mean(eta))

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        shape = precision / dispersion
        return rng.gamma(shape, self.mean(eta) / shape)


def digamma_gap(x: Array) -> Array:
    """log x - ψ(x), by its series where the two would cancel."""
    r = 1 / x
    series = r / 2 + r**2 * (1 / 12 - r**2 * (1 / 120 - r**2 / 252))
    return np.where(x > 100, series, np.log(x) - special.digamma(x))
