"""The measures of predicted risks, and their standard errors with the predictions taken as given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from linstat.core.block import Block, product, scaled
from linstat.core.types import Array
from linstat.inference.scores import LEAST_CHANCE, sort_key
from linstat.solvers.newton import Newton, Point, Stalled

MEASURES = ("auc", "calibration_slope", "calibration_intercept", "brier")
THRESHOLDS = np.arange(1, 100) / 100


class Measure(NamedTuple):
    value: float
    se: float = np.nan


@dataclass(frozen=True, eq=False)
class Risks:
    """Outcomes of 0 and 1 beside their predicted probabilities."""

    y: Array
    risk: Array
    count: Array
    """The identical observations that each row stands for."""
    weight: Array | None = None
    """The sampling weight of each of them."""
    cluster: Array | None = None

    @classmethod
    def of(cls, block: Block, expected: Array) -> "Risks":
        """From what a fit's `expected` gives. A row of trials becomes its events and its non-events."""
        risk, count = expected.reshape(len(block), -1)[:, -1], product(block.count, block.trials)
        if count is None:
            return cls(block.y.astype(float), risk, np.ones(len(block)), block.weight, block.cluster)
        counts = np.concatenate([count * block.y, count * (1 - block.y)])
        kept = np.flatnonzero(counts > 1e-9)
        rows = kept % len(block)
        weight, cluster = (None if each is None else each[rows] for each in (block.weight, block.cluster))
        return cls((kept < len(block)).astype(float), risk[rows], counts[kept], weight, cluster)

    def counted(self, count: Array) -> "Risks":
        """The same predictions of a resample."""
        own = np.flatnonzero(count)
        weight = None if self.weight is None else self.weight[own]
        return replace(
            self, y=self.y[own], risk=self.risk[own], count=count[own], weight=weight, cluster=None
        )

    @cached_property
    def share(self) -> Array:
        """Each row's part in an average."""
        mass = scaled(self.count, self.weight)
        return mass / mass.sum()

    @cached_property
    def prevalence(self) -> float:
        return float(self.share @ self.y)

    @cached_property
    def has_both_outcomes(self) -> bool:
        return bool(self.y.min() < self.y.max())

    def measures(self, errors: bool = True) -> list[Measure]:
        """In the order of `MEASURES`; NaN where there is none."""
        squares = (self.y - self.risk) ** 2
        brier = float(self.share @ squares)
        last = Measure(brier, self._spread(squares - brier) if errors else np.nan)
        if not self.has_both_outcomes:
            return [Measure(np.nan)] * 3 + [last]
        logit = special.logit(self.risk.clip(LEAST_CHANCE, 1 - LEAST_CHANCE))
        ones, key = np.ones((len(logit), 1)), sort_key(self.risk)
        events, others = key[self.y == 1], key[self.y == 0]
        overlap = events.min() < others.max() and others.min() < events.max()  # else the slope is infinite
        slope = (
            self._recalibrated(np.column_stack([ones, logit]), logit, errors) if overlap else Measure(np.nan)
        )
        return [
            self._auc(key, errors),
            slope._replace(value=1 + slope.value),
            self._recalibrated(ones, logit, errors),
            last,
        ]

    def net_benefit(self) -> Array:
        """Of acting where the risk reaches each of `THRESHOLDS`: true positives less weighted false ones."""
        reached = np.searchsorted(THRESHOLDS, self.risk.round(12), side="right")
        true, false = (
            np.bincount(reached, self.share * each, len(THRESHOLDS) + 1)[::-1].cumsum()[::-1][1:]
            for each in (self.y, 1 - self.y)
        )
        return true - false * THRESHOLDS / (1 - THRESHOLDS)

    def _auc(self, key: Array, errors: bool) -> Measure:
        """The mean placement of an event among the non-events, with DeLong's error."""
        _, step = np.unique(key, return_inverse=True)
        is_event = self.y == 1
        events, others = (np.bincount(step, self.share * each) for each in (self.y, 1 - self.y))
        above = (others.cumsum() - others / 2) / others.sum()
        below = 1 - (events.cumsum() - events / 2) / events.sum()
        auc = float(events @ above / events.sum())
        sizes = np.where(is_event, self.count @ self.y, self.count @ (1 - self.y))
        if not errors or sizes.min() < 2:
            return Measure(auc)
        influence = np.where(is_event, (above[step] - auc) / events.sum(), (below[step] - auc) / others.sum())
        se = self._spread(influence, sizes)
        return Measure(auc, se if se > 1e-12 else np.nan)

    def _recalibrated(self, columns: Array, logit: Array, errors: bool) -> Measure:
        """The last coefficient of a logistic regression that has the predicted log-odds as its offset."""

        def objective(beta: Array, curvature: str | None) -> Point:
            eta = logit + columns @ beta
            mean = special.expit(eta)
            loss = self.share @ (np.logaddexp(0, eta) - self.y * eta)
            information = columns.T * (self.share * mean * (1 - mean)) @ columns
            return Point(loss, (self.share * (self.y - mean)) @ columns, information)

        newton = Newton(lambda step, _: np.abs(columns @ step).max(), tolerance=1e-10 if errors else 1e-3)
        try:
            beta, _ = newton.maximise(objective, np.zeros(columns.shape[1]))[-1]
        except Stalled:
            return Measure(np.nan)
        if not errors:
            return Measure(beta[-1])
        inverse = np.linalg.pinv(np.asarray(objective(beta, "observed").curvature))[-1]
        if self.weight is None and self.cluster is None:
            return Measure(beta[-1], np.sqrt(inverse[-1] / self.count.sum()))
        return Measure(
            beta[-1], self._spread((self.y - special.expit(logit + columns @ beta)) * (columns @ inverse))
        )

    def _spread(self, influence: Array, sizes: Array | None = None) -> float:
        """The standard error of an average, from each observation's influence. Clusters count as wholes."""
        if self.cluster is not None:
            sums, size = np.bincount(self.cluster, self.share * influence), len(np.unique(self.cluster))
            return float(np.sqrt(sums @ sums * size / (size - 1))) if size > 1 else np.nan
        if (total := self.count.sum()) < 2:
            return np.nan
        within = total if sizes is None else sizes
        return float(np.sqrt(((self.share * influence) ** 2 / self.count * within / (within - 1)).sum()))
