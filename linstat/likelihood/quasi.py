"""Quasi-likelihoods, which state a mean and a variance up to a dispersion, and no distribution.

Each has its parent's estimates. Its loss is the parent's without the constants, which need whole numbers.
"""

from dataclasses import dataclass

import numpy as np

from linstat.core.types import Array
from linstat.likelihood.binomial import Binomial
from linstat.likelihood.counts import Poisson
from linstat.likelihood.family import Family


class _Quasi:
    is_quasi = True
    has_dispersion = True
    discrete = False
    is_count = False

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        return np.zeros_like(y)


@dataclass(frozen=True)
class QuasiPoisson(_Quasi, Poisson):
    """An amount from zero up, with variance φμ/weight."""

    name = "quasipoisson"
    support = "numbers from zero"
    advice = Family.advice

    def in_support(self, y: Array) -> Array:
        return y >= 0

    def start(self, y: Array, average: Array) -> Array:
        return np.log((y + (float(average) or 1)) / 2)  # an amount has no natural unit to add

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        """One law with this mean and variance: a multiple of a count."""
        return rng.poisson(self.mean(eta) * precision / dispersion) * (dispersion / precision)


@dataclass(frozen=True)
class QuasiBinomial(_Quasi, Binomial):
    """A share, with variance φμ(1 - μ) over its weight and its trials."""

    name = "quasibinomial"
    support = "shares from 0 to 1"
    advice = "Divide a percentage by 100, or give the trials of a count."

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        """One law with this mean and variance: a beta, which at the greatest variance is 0 or 1."""
        mean, size = self.mean(eta), np.maximum(precision / dispersion - 1, 1e-3)
        return rng.beta(mean * size, (1 - mean) * size)
