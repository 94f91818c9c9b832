"""The elastic net's penalty, with the conditions that hold at a minimum of loss plus penalty."""

from typing import NamedTuple

import numpy as np

from linstat.core.types import Array


class Penalty(NamedTuple):
    """Σ l1·|β| + l2/2·β², with an entry for each coefficient along the last axis.

    A score is minus the loss's gradient.
    """

    l1: Array
    l2: Array

    def times(self, size: Array | float) -> "Penalty":
        """Scaled by a number or, with a row for each, by several."""
        sizes = np.asarray(size)[..., None]
        return Penalty(sizes * self.l1, sizes * self.l2)

    def at(self, columns: Array) -> "Penalty":
        return Penalty(self.l1[columns], self.l2[columns])

    def value(self, beta: Array) -> Array:
        return np.vecdot(self.l1, np.abs(beta)) + np.vecdot(self.l2 * beta, beta) / 2

    def violations(self, beta: Array, score: Array) -> Array:
        """How far each score is from the penalty's slope, which at zero is anything within ±l1.

        >>> lasso = Penalty(np.ones(3), np.zeros(3))
        >>> lasso.violations(np.array([2.0, 0, 0]), np.array([1, 0.5, -3])).tolist()
        [0.0, 0.0, 2.0]
        """
        miss = np.abs(score - self.l2 * beta - self.l1 * np.sign(beta))
        return np.maximum(miss - self.l1 * np.logical_not(beta), 0.0)

    def gap(self, beta: Array, score: Array, loss: Array, curvature: Array) -> Array:
        """The duality gap: no coefficients have an objective lower by more than this.

        The dual point is the residual, shrunk by s until it is feasible. That costs at most 1 - s of the
        `loss`, by convexity, and at most (1 - s)² of `curvature`: the loss itself for least squares, where
        this is exact, and otherwise the mean squared Pearson residual, since χ² bounds a divergence.
        """
        charged, ridged = self.l1 > 0, self.l2 > 0
        excess = np.divide(np.abs(score), self.l1, out=np.zeros_like(score), where=charged & ~ridged)
        share = 1 / np.maximum(excess.max(axis=-1), 1)
        beyond = np.maximum(np.abs(score) - self.l1, 0) ** 2
        conjugate = np.divide(beyond, 2 * self.l2, out=np.zeros_like(score), where=ridged).sum(axis=-1)
        slack = self.value(beta) + conjugate - share * (score * beta * charged).sum(axis=-1)
        return np.maximum(slack, 0) + (1 - share) * np.minimum(
            loss, (1 - share) * np.minimum(curvature, 1e300)
        )
