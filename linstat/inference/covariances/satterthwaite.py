"""Satterthwaite's degrees of freedom, for a covariance that rests on estimated variance parameters."""

from dataclasses import dataclass

import numpy as np

from linstat.core.types import Array


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """A `SmallSample` for a covariance that is the identity in whitened coordinates."""

    slopes: Array
    """The whitened covariance's derivative in each variance parameter, shaped (parameters, p, p)."""
    spread: Array
    """The covariance of the variance parameters' estimates."""

    def df(self, contrasts: Array) -> Array:
        """Twice a contrast's squared variance, over the variance of that variance."""
        gradients = (contrasts @ self.slopes * contrasts).sum(axis=2)
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * (contrasts**2).sum(axis=1) ** 2 / (self.spread @ gradients * gradients).sum(axis=0)

    def joint(self, contrasts: Array, rank: int) -> tuple[float, float]:
        """Fai and Cornelius: the F whose mean is that of the uncorrelated contrasts' squared t's."""
        each = self.df(np.linalg.svd(contrasts, full_matrices=False)[2][:rank])
        if rank == 1 or each.min() <= 2:
            return 1.0, float(each[0]) if rank == 1 else 2.0
        return 1.0, float(2 + rank / np.sum(1 / (each - 2)))
