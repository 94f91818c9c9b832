"""How far groups differ in a column: the standardised difference, and a test."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.reporting.tables.tallies import Amounts, WeightedMoments

FEWEST_EXPECTED = 5
DRAWS = 20_000
MOST_SIMULATED = 200
"""Cells of a sparse table whose test is simulated."""
MOST_CELLS = 2_000
"""Of a weighted table that is tested, since the test takes a matrix of cells by cells."""


class Tested(NamedTuple):
    p: float
    method: str
    """The test, or why there is none."""


def difference_of_means(groups: Sequence[Amounts]) -> float:
    """The largest absolute difference between two groups, over the root of their mean variance."""
    gaps = [
        _standardised(abs(a.moments.mean - b.moments.mean), (a.variance + b.variance) / 2)
        for a, b in combinations(groups, 2)
        if min(a.n, b.n) > 1
    ]
    return max(gaps, default=np.nan)


def difference_of_shares(mass: Array) -> float:
    """The same for a factor, from a row a group: Yang and Dalton's Mahalanobis distance between shares."""

    def distance(first: Array, second: Array) -> float:
        if not (first * second).any():
            return np.inf
        held = np.flatnonzero(first + second)[1:]
        a, b = first[held], second[held]
        covariance = (np.diag(a + b) - np.outer(a, a) - np.outer(b, b)) / 2
        return float(np.sqrt((a - b) @ np.linalg.solve(covariance, a - b)))

    shares = mass / mass.sum(axis=1, keepdims=True)
    return max((distance(*pair) for pair in combinations(shares, 2)), default=np.nan)


def compare_means(groups: Sequence[Amounts], weighted: bool) -> Tested:
    """Welch's test or, with sampling weights, the design-based Wald test."""
    counts, size = np.array([each.n for each in groups]), len(groups)
    if size < 2 or counts.min() < 2 or not all(each.moments.squares for each in groups):
        return Tested(np.nan, "it does not vary within each of two or more groups")
    means, total = np.array([each.moments.mean for each in groups]), counts.sum()
    if weighted:
        precisions = (total - 1) / total / np.array([_sampling_variance(each) for each in groups])
    else:
        precisions = counts / np.array([each.variance for each in groups])
    statistic = precisions @ (means - np.average(means, weights=precisions)) ** 2 / (size - 1)
    if weighted:
        return Tested(special.fdtrc(size - 1, total - size, statistic), "a design-based Wald test")
    doubt = ((1 - precisions / precisions.sum()) ** 2 / (counts - 1)).sum() / (size**2 - 1)
    p = special.fdtrc(size - 1, 1 / (3 * doubt), statistic / (1 + 2 * (size - 2) * doubt))
    return Tested(p, "Welch's t test" if size == 2 else "Welch's analysis of variance")


def compare_ranks(groups: Sequence[Amounts], weighted: bool) -> Tested:
    """Kruskal and Wallis's test of the groups' mid-ranks or, with sampling weights, the design-based one."""
    if weighted:
        p, method = compare_means(groups, weighted)
        return Tested(p, "a design-based rank test" if np.isfinite(p) else method)
    pooled = sum((each.moments for each in groups), WeightedMoments())
    if len(groups) < 2 or not pooled.squares:
        return Tested(np.nan, "it has a single value, or is known in a single group")
    between = sum(each.n * (each.moments.mean - pooled.mean) ** 2 for each in groups)
    p = special.chdtrc(len(groups) - 1, (pooled.mass - 1) * between / pooled.squares)
    return Tested(p, "Wilcoxon's rank-sum test" if len(groups) == 2 else "the Kruskal-Wallis test")


def compare_shares(cells: Array, weighted: bool) -> Tested:
    """Pearson's test, Fisher's for a sparse table, or Rao and Scott's. `cells` has a row a group."""
    counts, mass, squared = np.moveaxis(cells[:, cells[:, :, 0].any(axis=0)], 2, 0)
    if min(counts.shape) < 2:
        return Tested(np.nan, "it has a single level, or is known in a single group")
    total, shares = counts.sum(), mass / mass.sum()
    independent = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    statistic = total * ((shares - independent) ** 2 / independent).sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / total
    if not weighted and counts.shape == (2, 2) and expected.min() < FEWEST_EXPECTED:
        from scipy.stats import fisher_exact

        return Tested(fisher_exact(counts.astype(np.int64)).pvalue, "Fisher's exact test")
    if expected.min() < 1 or (expected < FEWEST_EXPECTED).mean() > 0.2:  # Cochran's rule
        if not weighted and counts.size <= MOST_SIMULATED:
            return Tested(_simulated_fisher(counts), f"Fisher's test on {DRAWS:,} simulated tables")
        return Tested(np.nan, "its counts are too small for a χ² test")
    if not weighted:
        df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
        return Tested(special.chdtrc(df, statistic), "Pearson's χ² test")
    if counts.size > MOST_CELLS:
        return Tested(np.nan, "it has too many levels")
    effects = _design_effects(shares, squared / mass.sum() ** 2, total)
    df = np.trace(effects) ** 2 / np.trace(effects @ effects)
    p = special.fdtrc(df, df * (total - 1), statistic / np.trace(effects))
    return Tested(p, "Rao and Scott's adjusted χ² test")


def _simulated_fisher(counts: Array) -> float:
    """The share of random tables with these margins that are no likelier than this one."""
    from scipy.stats import random_table

    margins = (np.sort(counts.sum(axis=axis)).astype(np.int64) for axis in (1, 0))
    tables = random_table(*margins, seed=0).rvs(DRAWS)
    rarity, own = special.gammaln(tables + 1).sum(axis=(1, 2)), special.gammaln(counts + 1).sum()
    return (1 + int(np.count_nonzero(rarity >= own * (1 - 1e-12)))) / (1 + DRAWS)


def _standardised(gap: float, variance: float) -> float:
    if variance:
        return gap / np.sqrt(variance)
    return np.inf if gap else 0.0


def _sampling_variance(group: Amounts) -> float:
    moments, squared = group.moments, group.by_squared_weight
    return (squared.squares + squared.mass * (squared.mean - moments.mean) ** 2) / moments.mass**2


def _design_effects(shares: Array, squared: Array, total: float) -> Array:
    """The covariance of the table's interaction contrasts under the weights, over that without them."""
    contrasts = np.kron(*((np.eye(size) - 1 / size)[:, 1:] for size in shares.shape))
    p, q = shares.ravel(), squared.ravel()
    covariance = (
        (np.diag(q) - np.outer(p, q) - np.outer(q, p) + q.sum() * np.outer(p, p)) * total / (total - 1)
    )
    scaled = contrasts * np.divide(1, p, out=np.zeros_like(p), where=p > 0)[:, None]
    return np.linalg.pinv(contrasts.T @ scaled / total) @ scaled.T @ covariance @ scaled
