"""Finding the rows that matter together.

Rows that pull the same way hide one another from measures of one row at a time. So groups are deleted
together: first the rows that the rest of the data cannot explain, then simply the most influential few.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.compact import LARGE, Compact
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    once,
    precision_of,
    refit_without,
    rows_of,
    sample_of,
)
from linstat.diagnostics.evidence.totals import EXTREME, totals_of
from linstat.diagnostics.wording import ratio_size, slopes
from linstat.inference.influence import Deletion
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import downdated, inverse_of, root_of
from linstat.solvers.solution import GlmSolution

MATERIAL_SHIFT = 1.0
"""Standard errors by which outlying rows must move an estimate.

Other rows must move it twice as far, and three of them further still.
"""
MATERIAL_CHANGE = 0.05
"""The share of itself by which it must move too, since a large table's standard errors are tiny."""
MOST_OUTLYING = 0.15
"""A larger share of the rows is no stray group, but a sign of unequal variance or heavy tails."""
MATERIAL_INFLATION = 1.5
SURPRISE = 3.5
"""Standard deviations by which that shift must exceed what deleting such rows does by chance."""


@dataclass(frozen=True, eq=False)
class Group:
    """Rows deleted together, and the fit without them."""

    rows: Block
    refit: ParametricFit
    shifts: Array
    """Of each coefficient that readers care about, in standard errors."""
    changes: Array
    """The same, as shares of the estimates."""
    outlying: bool
    """Whether they lie further from the refit than chance allows."""
    surprise: float
    inflation: float
    """How many times as large they make the residuals' standard deviation or, failing that, the errors."""

    @property
    def consequence(self) -> float:
        return max(self.pull, self.noise)

    @property
    def noise(self) -> float:
        """A gross error amid the predictors moves no slope, but drowns them all. Heavy tails do less."""
        material = min(MATERIAL_INFLATION + (len(self.rows) - 1) / 4, 4)
        return ratio_size(max(self.inflation, 1), material) if self.outlying else 0

    @property
    def pull(self) -> float:
        needed = max(2, 0.85 * len(self.rows))
        if self.outlying:  # unequal variance, which a sandwich allows for, makes rows look outlying
            needed = 3 if self.refit.covariance.is_robust else 1
        sizes = self.shifts / MATERIAL_SHIFT / needed
        size = np.minimum(sizes, self.changes / MATERIAL_CHANGE).max()
        return float(size if self.outlying else min(size, self.surprise / SURPRISE))


@dataclass(frozen=True, eq=False)
class Pool:
    """The most extreme rows, and cheap fits without any of them."""

    fit: RegressionFit
    block: Block
    deletion: Deletion

    @property
    def counts(self) -> Array:
        return scaled(np.ones(len(self.block)), self.block.count)

    def without(self, gone: Array) -> GlmSolution:
        """Exact for least squares, and one Newton step otherwise."""
        solution, family, block = self.fit.solution, self.fit.family, self.block
        panel, eta, mass = self.deletion.matrix, self.deletion.eta, scaled(1.0 * gone, block.mass)
        # A trace of the rows stays, in case they alone determine a coefficient.
        weight = scaled(family.information(eta), mass * (1 - 1e-9))
        information = solution.information - panel.gram(weight)
        score = panel.back(scaled(family.expand(block.y, eta).score, mass)).ravel("F")
        if weight.ndim == 1 and len(information) > LARGE and not isinstance(solution.bread, Compact):
            bread = downdated(solution.bread, panel.array()[gone] * np.sqrt(weight[gone, None]))
        else:
            bread = inverse_of(information, lambda: root_of(information))
        left = replace(solution, information=information, nobs=solution.nobs - int(self.counts @ gone))
        step = bread @ score
        square = solution.pearson - mass @ family.pearson(block.y, eta) ** 2 - score @ step
        result = replace(left, gamma=solution.gamma - step, pearson=max(square, 1e-12 * solution.pearson))
        vars(result)["bread"] = bread  # the cached inverse, which a wide model is slow to find again
        return result

    def misfit(self, solution: GlmSolution) -> Array:
        """The p-value of each row under a fit without it, allowing for that fit's own error."""
        model, block = solution.model, self.block
        family, m = model.family, model.family.predictors
        with np.errstate(all="ignore"):  # a prediction far outside the family's range is a misfit too
            panel, eta = model.predictor(block, solution.gamma)
            variance = model.variance(panel, solution.bread).reshape(-1, m, m)
            doubts = [
                np.einsum("nab,nba->n", family.information(at).reshape(-1, m, m), variance)
                for at in (eta, self.deletion.eta)
            ]
            square = scaled(family.deviance(block.y, eta), precision_of(self.fit, block))
            square /= 1 + scaled(np.fmax(*doubts), block.precision)
        if self.fit.design.response.levels:
            return special.chdtrc(m, np.nan_to_num(square))
        statistic = np.nan_to_num(square, nan=np.inf).clip(max=1e30 * (scale := self.dispersion(solution)))
        return special.fdtrc(1, max(solution.residual_df, 1), statistic / scale)

    def dispersion(self, solution: GlmSolution) -> float:
        """Counts that all vary too much are another question's, and make no row an outlier."""
        if self.fit.design.response.levels:
            return 1.0
        least = 1e-20 * self.fit.solution.dispersion if self.fit.family.has_dispersion else 1
        return max(solution.pearson / max(solution.residual_df, 1), least)

    def inflation(self, without: GlmSolution) -> float:
        return (self.dispersion(self.fit.solution) / self.dispersion(without)) ** 0.5

    def suspects(self) -> Array:
        """Delete them all, then take back the rows that the rest explains, the plainest first.

        It stops after three rounds: a stray row let back in draws the fit toward its fellows, and more
        rounds would let them follow it one by one.
        """
        if self.fit.family.has_dispersion and np.isin(sample_of(self.fit).y, (0, 1)).all():
            return np.zeros(len(self.block), dtype=bool)  # rare ones among zeros are events, not outliers
        few = gone = self.counts <= self.fit.nobs / 10
        bar = 10 * EVIDENCE / self.fit.nobs ** (1 if self.fit.family.is_least_squares else 0.8)
        for cut in (0.05, 0.005, bar):
            gone = few & (self.misfit(self.without(gone)) < max(cut, bar))
        return gone if self.counts @ gone <= self.fit.nobs * MOST_OUTLYING else np.zeros_like(gone)

    def strongest(self) -> Iterator[tuple[Array, GlmSolution]]:
        """The most influential row; then it and the most influential of the rest; up to three.

        With each group comes the fit without it.
        """
        gone, solution = np.zeros(len(self.block), dtype=bool), self.fit.solution
        most = min(max(self.fit.nobs // 15, 1), 3)
        for _ in range(most):
            with np.errstate(all="ignore"):
                moved = np.nan_to_num(Deletion.of(solution, self.block).moved) * self.counts**2
            moved[gone | (self.counts + self.counts @ gone > most)] = 0
            if not moved.any():
                return
            gone = gone | (np.arange(len(gone)) == moved.argmax())
            solution = self.without(gone)
            yield gone, solution

    def shifts(self, without: GlmSolution) -> Array:
        """Roughly how many standard errors each coefficient moves."""
        estimate, to_design = self.fit.estimate, self.fit.solution.model.to_design
        moves = to_design @ (without.gamma - estimate.solution.gamma)
        return np.nan_to_num(moves / estimate.se) * slopes(self.fit) / widening(self.fit, without)

    def group(self, gone: Array) -> Group:
        """Refit without these rows. Raises what the fit raises."""
        fit, rows = self.fit, self.block[gone]
        refit = refit_without(fit, rows.position)
        before, after = fit.estimate, refit.estimate
        moves = np.nan_to_num(np.abs(after.coef - before.coef)) * slopes(fit)
        # Deleting several of the worst rows flatters the rest, so the bar rises with their number.
        bar = EVIDENCE / fit.nobs / min(len(rows), 4) ** 2.5
        outlying = bool(self.misfit(refit.solution)[gone].min() < bar)
        # A sandwich grows with an outlier's pull, so it cannot be the measure of that pull.
        unit = after.se if outlying and refit.covariance.is_robust else np.fmax(before.se, after.se)
        shifts = np.nan_to_num(moves / np.maximum(unit, before.se / 1000))
        dispersion = self.dispersion(refit.solution)
        shifts /= widening(fit, refit.solution)
        worst = shifts.argmax()
        variances = [np.sum((s.model.to_design[worst] @ s.root) ** 2) for s in (refit.solution, fit.solution)]
        chance = np.sqrt(max(variances[0] - variances[1], 0) * dispersion)
        changes = moves / np.nan_to_num(np.abs(before.coef)).clip(1e-100)
        surprise = moves[worst] / chance if chance else np.inf
        return Group(rows, refit, shifts, changes, outlying, surprise, self.inflation(refit.solution))


@once
def extreme_rows(fit: RegressionFit) -> Block:
    """The rows of most influence, leverage or misfit, among all."""
    count = min(max(min(fit.nobs, fit.solution.residual_df) // 5, 1), EXTREME)
    return rows_of(fit).take(totals_of(fit).extremes.top(count).position)


def widening(fit: RegressionFit, solution: GlmSolution) -> float:
    """Counts that all vary too much have standard errors too small to measure a shift by."""
    if fit.family.has_dispersion or fit.design.response.levels or fit.covariance.is_robust:
        return 1.0
    return max(solution.pearson / max(solution.residual_df, 1), 1) ** 0.5
