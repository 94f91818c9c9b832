"""The wild cluster bootstrap of t, with the null imposed, and the intervals that invert it.

A resample multiplies each cluster's residuals under the null by one random weight. Its estimate is linear
in the distance from the estimate to the null, and its variance quadratic. So five numbers a resample give
its t under every null, and no resample touches the rows (Roodman and others, 2019). That is exact for least
squares. Any other likelihood is taken as quadratic about its maximum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.core.groups import RowGroups
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.bootstrap import require_resamples
from linstat.inference.clusters.sums import (
    ClusterSums,
    both_clusters,
    cluster_sums,
    first_cluster,
    second_cluster,
    split_pairs,
)
from linstat.inference.covariances.covariance import Covariance
from linstat.inference.distributions import estimate_table
from linstat.inference.estimate import Estimate

VERY_FEW = 12
"""Up to this many clusters, signs alone have too few patterns, and the weights are Webb's."""
MOST_CLUSTERS = 10_000
CHUNK_CELLS = 1_000_000
_SIGNS = np.array([-1.0, 1.0])
_WEBB = np.outer(_SIGNS, np.sqrt([0.5, 1.0, 1.5])).ravel()


def describe_wild(covariance: Covariance, resamples: int) -> str:
    """What a caption says of it."""
    weights = "Webb's" if min(covariance.clusters.values()) <= VERY_FEW else "Rademacher"
    column = min(covariance.clusters, key=covariance.clusters.__getitem__)
    return (
        f"the wild cluster bootstrap of {column} ({resamples:,} resamples, {weights} weights, null imposed)"
    )


class _Cells(NamedTuple):
    """The clusters or, with two clusterings, their pairs."""

    sums: ClusterSums
    drawn: RowGroups
    """The clusters that get a weight each: of two clusterings, the one with fewer."""
    crossing: RowGroups | None

    @classmethod
    def of(cls, estimate: Estimate, rows: Rows) -> "_Cells":
        counts = list(estimate.covariance.clusters.values())
        if len(counts) == 1:
            sums = cluster_sums(estimate.solution, rows, first_cluster, counts[0])
            return cls(sums, RowGroups.of(sums.keys), None)
        fewer, cells = first_cluster if counts[0] <= counts[1] else second_cluster, counts[0] * counts[1]
        sums = cluster_sums(estimate.solution, rows, both_clusters, min(cells, rows.size), outer=fewer)
        drawn, crossing = sorted(map(RowGroups.of, split_pairs(sums.keys)), key=lambda each: len(each.keys))
        return cls(sums, drawn, crossing)


class _Resampling:
    """What turns the weights of some resamples into one coefficient's five numbers.

    A cell's score under the null is `scores + distance * pulls`, so each term has these two parts. In a
    resample, a cluster's score is its own times its weight, less its pull on the whole estimate's shift.
    """

    def __init__(self, cells: _Cells, direction: Array) -> None:
        sums, drawn, crossing = cells
        pulls = sums.shares @ direction
        scores = sums.scores - sums.shares @ sums.scores.sum(axis=0)  # Firth's do not add up to zero
        own = np.column_stack([scores @ direction, pulls @ direction])
        self.own, self.shifts = drawn.sum(own), np.hstack([drawn.sum(scores), drawn.sum(pulls)])
        self.squares, self.crossed = np.zeros((len(drawn.keys), 3)), np.zeros_like(self.shifts)
        self.gram = np.zeros((len(direction),) * 2)
        self.mixed: list[Array] | None = None
        # The variance adds squares over the drawn and the crossing clusters, and takes off the cells'.
        self._add_within(self.own, drawn.sum(pulls), lambda values: values, sign=1)
        if crossing is not None:
            self._add_within(own, pulls, drawn.sum, sign=-1)
            self._add_crossing(own, pulls, drawn, crossing)

    def _add_within(self, own: Array, pulls: Array, total: Callable[[Array], Array], sign: int) -> None:
        """For units that each lie within one drawn cluster, where `total` adds them up."""
        self.squares += sign * total(own[:, [0, 0, 1]] * own[:, [0, 1, 1]])
        self.crossed += sign * total(np.hstack([own[:, :1] * pulls, own[:, 1:] * pulls]))
        self.gram += sign * pulls.T @ pulls

    def _add_crossing(self, own: Array, pulls: Array, drawn: RowGroups, crossing: RowGroups) -> None:
        """For clusters that mix the weights of several drawn ones."""
        from scipy.sparse import csr_array

        first, second = (csr_array((part, (drawn.group, crossing.group))) for part in own.T)
        pulls = crossing.sum(pulls)
        self.mixed = [(a @ b.T).toarray() for a, b in ((first, first), (first, second), (second, second))]
        self.crossed += np.hstack([first @ pulls, second @ pulls])
        self.gram += pulls.T @ pulls

    def __call__(self, weights: Array, squared: Array) -> Array:
        """Two rows for the estimate's polynomial in the distance, and three for its variance's."""
        shifts, crossed = (np.hsplit(weights @ matrix, 2) for matrix in (self.shifts, self.crossed))
        variance = (squared @ self.squares).T
        for power, (a, b) in enumerate(((0, 0), (0, 1), (1, 1))):
            variance[power] += np.vecdot(shifts[a] @ self.gram - crossed[a], shifts[b])
            variance[power] -= np.vecdot(crossed[b], shifts[a])
            if self.mixed is not None:
                variance[power] += np.vecdot(weights @ self.mixed[power], weights)
        return np.vstack([(weights @ self.own).T, variance * [[1], [2], [1]]])


def wild_table(estimate: Estimate, rows: Rows, level: float, resamples: int, seed: int) -> pd.DataFrame:
    """The fit's estimates and standard errors, with the bootstrap's p-values and intervals."""
    require_resamples(level, resamples, seed)
    solution, count = estimate.solution, estimate.covariance.groups or 0
    if not estimate.design.roles.cluster:
        raise DataError('method="wild" resamples clusters, so the model needs cluster.')
    if solution.is_exact:
        raise DataError("The fit is exact, so there are no residuals to resample.")
    if count > MOST_CLUSTERS:
        raise DataError(
            f"The wild bootstrap takes up to {MOST_CLUSTERS:,} clusters, and there are {count:,}. With so "
            'many, use method="wald".'
        )
    cells, shown = _Cells.of(estimate, rows), np.flatnonzero(np.isfinite(estimate.se))
    whitened = estimate.contrasts[shown] @ solution.root
    units = np.linalg.norm(whitened, axis=1)
    directions = np.pad(
        whitened / units[:, None], ((0, 0), (0, cells.sums.scores.shape[1] - len(solution.gamma)))
    )
    resamplings = [_Resampling(cells, direction) for direction in directions]
    draws = _draw(resamplings, count, resamples, seed)

    p, lower, upper = np.full((3, len(estimate.coef)), np.nan)
    for place, unit, resampling, drawn in zip(shown, units, resamplings, draws, strict=True):
        coef, unchanged = estimate.coef[place], np.ones((1, count))
        if (variance := resampling(unchanged, unchanged)[2, 0]) > 0:
            test = _Test(drawn, np.sqrt(variance))
            t = coef / unit / test.se
            p[place] = test.p(t)
            lower[place], upper[place] = (
                coef - unit * test.se * test.end(side, level, t) for side in (1, -1)
            )
    table = estimate_table(
        estimate.coef, estimate.se, estimate.coef / estimate.se, p, lower, upper, estimate.index
    )
    unbounded = np.isinf(lower).any() or np.isinf(upper).any()
    note = "An interval has no end where the clusters are too few to reject any value at this level."
    table.attrs["notes"] = [note] if unbounded else []
    return table


def _draw(resamplings: list[_Resampling], clusters: int, resamples: int, seed: int) -> Array:
    rng, values = np.random.default_rng(seed), _WEBB if clusters <= VERY_FEW else _SIGNS
    draws, step = np.empty((len(resamplings), 5, resamples)), max(CHUNK_CELLS // clusters, 1)
    for start in range(0, resamples, step):
        chances = rng.random((min(step, resamples - start), clusters))
        weights = values[(chances * len(values)).astype(np.intp)]
        squared = weights**2
        for drawn, resampling in zip(draws, resamplings, strict=True):
            drawn[:, start : start + step] = resampling(weights, squared)
    return draws


class _Test(NamedTuple):
    """One coefficient's test of any null, which is named by the t that the data give it."""

    draws: Array
    se: float

    def p(self, t: float) -> float:
        """The share of resamples whose t is as large. The data count as one of them."""
        distance, (e0, e1, v0, v1, v2) = t * self.se, self.draws
        variance = v0 + distance * (v1 + distance * v2)
        # Equal weights give back the data's own t, which rounding must not put below it.
        as_large = np.count_nonzero((e0 + distance * e1) ** 2 >= t**2 * (1 - 1e-9) * variance)
        return (as_large + 1) / (len(variance) + 1)

    def end(self, side: int, level: float, at_zero: float) -> float:
        """The t on one side at which rejection begins. The search agrees with the test of zero."""

        def kept(size: float) -> bool:
            return self.p(side * size) >= round(1 - level, 12)

        inside, outside = 0.0, 2.0
        if side * at_zero > 0:
            inside, outside = (abs(at_zero), abs(at_zero) + 2) if kept(abs(at_zero)) else (0.0, abs(at_zero))
        while kept(outside):
            if (inside := outside) > 1e3:
                return side * np.inf
            outside *= 2
        while outside - inside > 1e-9 * outside + 1e-12:
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if kept(middle) else (inside, middle)
        return side * (inside + outside) / 2
