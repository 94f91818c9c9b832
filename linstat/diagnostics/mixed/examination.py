"""What a mixed model's questions share: a fit in memory, and the linear model that matches it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import SAMPLE, Residuals, Unanswerable, once
from linstat.diagnostics.evidence.left_out import HeldOut
from linstat.models.mixed.fit import MixedFit
from linstat.models.mixed.prediction import RowDeletion, row_deletion
from linstat.models.mixed.sampling import fitted_to, sample_of_groups, with_formula
from linstat.solvers.mixed.conditional import Conditional, working_weight

MOST_ROWS = 40_000
"""A larger fit is examined through a sample of its groups."""


@dataclass(frozen=True, eq=False)
class Examined:
    """It never holds the fit that it is remembered for."""

    fit: MixedFit
    block: Block
    scope: str
    """A sentence to add to a finding, if the rows are a sample."""

    @cached_property
    def known(self) -> Conditional:
        return Conditional.of(self.fit.solution, Rows.of(self.block))

    @cached_property
    def deletion(self) -> RowDeletion:
        return row_deletion(self.known, self.block)

    @cached_property
    def weight(self) -> Array:
        return scaled(working_weight(self.fit.solution, self.block), self.block.count)

    @cached_property
    def score(self) -> Array:
        """The weight times the residual from the groups' own lines."""
        return scaled(self.fit.family.expand(self.block.y, self.deletion.eta).score, self.block.mass)

    @cached_property
    def unabsorbed(self) -> Array:
        return self.known.unabsorbed(self.block)

    @cached_property
    def residuals(self) -> Residuals:
        """Of single observations, without those that the fit passes through."""
        block, (eta, leverage, standardized, _) = self.block, self.deletion
        counts = scaled(np.ones(len(block)), block.count) * (leverage < 0.99)
        if counts.sum() > SAMPLE:
            counts = np.random.default_rng(0).binomial(counts.astype(int), SAMPLE / counts.sum())
        rows = np.repeat(np.arange(len(block)), counts.astype(int))
        if len(rows) < 10:
            raise Unanswerable("the fit passes through nearly every row")
        return Residuals(block[rows], eta[rows], self.fit.family.mean(eta[rows]), standardized[rows])

    def left_of(self, columns: Array) -> Array:
        """What neither the fixed nor the random effects take up of some columns, with the variances fixed."""
        solution = self.fit.solution
        matrix, weighted = solution.structure.matrix(self.block), columns.T * self.weight
        effects = self.known.elimination.solve(np.array([matrix.back(each) for each in weighted]))[0]
        left = columns - np.transpose([matrix.times(each) for each in effects])
        if not len(solution.gamma):
            return np.asarray(left)
        information = self.unabsorbed.T * self.weight @ solution.model.design_matrix(self.block).array()
        return np.asarray(
            left - self.unabsorbed @ np.linalg.solve(information, (weighted @ self.unabsorbed).T)
        )

    def gain(self, columns: Array) -> tuple[float, int]:
        """The score statistic for adding fixed columns, and its df."""
        information = (columns.T * self.weight) @ self.left_of(columns)
        sizes, axes = np.linalg.eigh((information + information.T) / 2)
        kept = sizes > 1e-9 * (self.weight @ columns**2).max()
        gain = ((self.score @ columns @ axes)[kept] ** 2 / sizes[kept]).sum()
        return float(gain / self.fit.solution.variance), int(kept.sum())

    def refitted(self, formula: str, columns: dict[str, Any] | None = None) -> MixedFit:
        try:
            return with_formula(self.fit, formula, columns)
        except LinstatError as error:
            raise Unanswerable(f"the larger model could not be fitted. {error}") from None


@once
def examined(fit: MixedFit) -> Examined:
    block = sample_of_groups(fit, MOST_ROWS)
    if len(block) == fit.account.used:
        return Examined(replace(fit, dataset=fit.dataset_of(Rows.of(block))), block, "")
    try:
        small = fitted_to(fit, block)
    except LinstatError as error:
        raise Unanswerable(f"the model cannot be fitted to a sample of its groups. {error}") from None
    scope = (
        f" This rests on a random sample of the groups, with {len(block):,} of the {fit.account.used:,} rows."
    )
    return Examined(small, small.rows.whole(), scope)


def left_out(fit: MixedFit) -> HeldOut:
    """Each row's prediction from the other rows, those of its own groups among them."""
    found = examined(fit)
    block, (eta, leverage, *_), family = found.block, found.deletion, fit.family
    with np.errstate(all="ignore"):
        outside = family.mean(eta - found.score / found.weight * leverage / (1 - leverage))
    method = "leaving out one row at a time, with the variances fixed and the rest of its group known"
    return HeldOut(
        block,
        family.mean(eta),
        outside,
        method if family.is_least_squares else f"approximately {method}",
        outside,
    )
