"""Bell and McCaffrey's CR2, which undoes the pull of each cluster on its own residuals.

It is taken on rows scaled by the roots of their working weights. There a cluster's block of the hat matrix
has the same nonzero eigenvalues as its share of the information, so no matrix is as large as a cluster.
"""

from dataclasses import dataclass

import numpy as np

from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.inference.clusters.sums import ClusterSums

WHOLE_SHARE = 1 - 1e-9
"""A cluster with this share of the information in some direction is fitted exactly along it."""
CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class BellMcCaffrey:
    """A `SmallSample` for CR2: how its variance would itself vary, if the errors were independent.

    A contrast c has an adjusted score in each cluster. That of cluster g has the variance c′ own[g] c, and
    its covariance with that of h is minus the product of pulls[g] c and pulls[h] c.
    """

    own: Array
    pulls: Array

    def df(self, contrasts: Array) -> Array:
        """Satterthwaite's."""
        step = max(CHUNK_CELLS // (self.pulls[:, :, 0].size + self.pulls.shape[1] ** 2), 1)
        found = [self._df(contrasts[start : start + step]) for start in range(0, len(contrasts), step)]
        return np.concatenate([np.zeros(0), *found])

    def _df(self, contrasts: Array) -> Array:
        own = (contrasts @ self.own * contrasts).sum(axis=2)
        pulls = np.ascontiguousarray((self.pulls @ contrasts.T).transpose(2, 0, 1))
        all_pairs = ((pulls.transpose(0, 2, 1) @ pulls) ** 2).sum(axis=(1, 2))
        between = all_pairs - ((pulls**2).sum(axis=2) ** 2).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return own.sum(axis=0) ** 2 / ((own**2).sum(axis=0) + between)

    def joint(self, contrasts: Array, rank: int) -> tuple[float, float]:
        """Pustejovsky and Tipton's HTZ: Hotelling's T², for a Wishart of the same total variance."""
        axes = np.linalg.svd(contrasts, full_matrices=False)[2][:rank]
        axes = np.linalg.solve(np.linalg.cholesky(axes @ self.own.sum(axis=0) @ axes.T), axes)
        pulls = self.pulls @ axes.T

        def spread(blocks: Array) -> float:
            return float((blocks**2).sum() + (np.trace(blocks, axis1=1, axis2=2) ** 2).sum())

        variance = spread(axes @ self.own @ axes.T) - spread(pulls.transpose(0, 2, 1) @ pulls)
        for axis in range(rank):
            crossed = np.tensordot(pulls[:, :, axis], pulls, axes=(0, 0))
            variance += float((crossed * (crossed + crossed.transpose(1, 0, 2))).sum())
        wishart_df = rank * (rank + 1) / variance
        return (wishart_df - rank + 1) / wishart_df, wishart_df - rank + 1


def bias_reduced(sums: ClusterSums, size: int) -> tuple[Array, BellMcCaffrey]:
    """The whitened meat of the first `size` coefficients, and its degrees of freedom."""
    shares, axes = np.linalg.eigh(sums.shares)
    if shares.max() > 1 + 1e-6:  # only an observed information can be so
        raise DataError(
            "CR2 does not exist here: without one of the clusters, the likelihood would curve the wrong "
            'way. Leave cov out, and use coefficients(method="wild").'
        )
    free = shares < WHOLE_SHARE
    inflation, shares = free / np.sqrt(1 - np.minimum(shares, WHOLE_SHARE)), np.maximum(shares, 0)

    def along_axes(factors: Array) -> Array:
        return axes * factors[:, None, :] @ axes[:, :size].transpose(0, 2, 1)

    adjusted = (sums.scores[:, None, :] @ along_axes(inflation))[:, 0]
    small_sample = BellMcCaffrey(along_axes(shares * free)[:, :size], along_axes(shares * inflation))
    return adjusted.T @ adjusted, small_sample
