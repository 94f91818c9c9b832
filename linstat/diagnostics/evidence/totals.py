"""The one pass over all rows, which gives every question its statistics and finds the extreme rows."""

from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.parts import add
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    SAMPLE,
    deletions,
    has_outcomes,
    once,
    pearson,
    rows_of,
    sample_of,
)
from linstat.inference.influence import FULL_LEVERAGE, Deletion
from linstat.inference.scores import error_terms
from linstat.likelihood.family import Family, ScalarFamily
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import quadratics

EXTREME = 50
"""The rows kept for each of influence, leverage and misfit."""


class Extremes(NamedTuple):
    position: Array
    measures: Array
    """A column each for how far deleting the row moves the estimates, its leverage and its misfit."""

    def joined(self, other: "Extremes") -> "Extremes":
        return Extremes(*map(np.concatenate, zip(self, other, strict=True)))

    def top(self, count: int = EXTREME) -> "Extremes":
        """The rows that are among the `count` largest on any measure."""
        if len(self.position) <= count:
            return self
        kept = np.unique(np.argpartition(-self.measures.T, count, axis=1)[:, :count])
        return Extremes(self.position[kept], self.measures[kept])


class Totals(NamedTuple):
    extremes: Extremes
    sums: dict[str, Array]
    """As the family has them: "outcomes", "meat", "moments", "dispersion", "zeros" and `paired_errors`."""


@once
def totals_of(fit: RegressionFit) -> Totals:
    light, centre = fit.portable(), float(rows_of(fit).glimpse(1).y[0])

    def of(block: Block, deletion: Deletion | None = None) -> Totals:
        deletion = deletion or Deletion.of(light.solution, block)
        measures = np.nan_to_num([deletion.moved, deletion.leverage, deletion.drop]).T
        if block.count is not None:  # a row of many identical observations is no stray case
            measures[block.count > EXTREME] = 0
        return Totals(Extremes(block.position, measures).top(), _sums(light, block, deletion, centre))

    def join(left: Totals, right: Totals) -> Totals:
        return Totals(left.extremes.joined(right.extremes).top(), add(left.sums, right.sums))

    if fit.nobs <= SAMPLE and not fit.design.roles.frequencies and len(sample_of(fit)) == fit.nobs:
        return of(sample_of(fit), deletions(fit))  # which other questions need too
    return rows_of(fit).sum(of, join, cells=fit.solution.model.cells)


def hc3_ratios(fit: RegressionFit) -> Array:
    """Each coefficient's HC3 standard error over its classical one."""
    robust = quadratics(fit.estimate.contrasts @ fit.solution.bread, totals_of(fit).sums["meat"])
    squares = robust / classical_se(fit) ** 2
    return np.sqrt(np.where(squares >= 1e-13, squares, np.nan))


def classical_se(fit: RegressionFit) -> Array:
    """The standard errors that the fit would have without a sandwich."""
    return np.where(fit.estimate.determined, fit.estimate.unit_se * np.sqrt(fit.solution.dispersion), np.nan)


def paired_errors(
    family: Family, block: Block, inside: Array, outside: Array, centre: float
) -> dict[str, Array]:
    """The sums for the scores in and out of sample, over the rows with both, and a count of the rest."""
    terms = np.array([error_terms(block.y, mean, centre, family) for mean in (inside, outside)])
    known = np.isfinite(terms[1].sum(axis=0))
    if not known.all():
        terms = np.where(known, terms, 0)
    errors = terms.sum(axis=2) if block.mass is None else terms @ block.mass
    return {"errors": errors, "unpredicted": scaled(1.0 * ~known, block.count).sum()}


def _sums(fit: RegressionFit, block: Block, deletion: Deletion, centre: float) -> dict[str, Array]:
    family, eta, y = fit.family, deletion.eta, block.y
    count = scaled(np.ones(len(block)), block.count)
    sums = {}
    if not family.has_dispersion:
        sums["outcomes"] = scaled(count, block.trials) @ np.column_stack([np.ones(len(y)), family.outcome(y)])
    if not isinstance(family, ScalarFamily) or fit.design.response.levels:
        return sums
    free, mean = deletion.leverage <= FULL_LEVERAGE, family.mean(eta)
    residual = pearson(fit, block, eta) / np.sqrt(np.where(free, 1 - deletion.leverage, np.inf))
    squares = deletion.score**2
    if not free.all():  # such a row shows no noise, so it is given the model's own
        squares[~free] = (scaled(family.information(eta), block.precision) * fit.solution.dispersion)[~free]
    sums["meat"] = deletion.matrix.gram(squares * count)
    if not has_outcomes(fit):
        with np.errstate(over="ignore"):
            sums |= paired_errors(family, block, mean, family.mean(eta - deletion.shift), centre)
    if family.has_dispersion:
        unit = residual / np.sqrt(fit.solution.dispersion or 1)
        square = unit * unit
        sums["moments"] = np.array(
            [count @ power for power in (free, unit, square, square * unit, square**2)]
        )
        return sums
    # A small mean makes a squared residual erratic, so each is weighed by its own precision.
    spread = scaled(family.variance(mean), block.trials)
    weight = count * free * spread / (2 * spread + 1) * (1 if block.trials is None else block.trials > 1)
    sums["dispersion"] = np.array([weight.sum(), weight @ residual**2])
    if family.is_count:
        chance = family.cdf(np.zeros(len(y)), eta, 1.0, 1.0)
        sums["zeros"] = np.array([count @ (y == 0), count @ chance, count @ (chance * (1 - chance))])
    return sums
