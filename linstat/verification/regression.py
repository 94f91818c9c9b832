"""The checks of `ols`, `logistic`, `glm` and `multinomial`."""

from collections.abc import Iterator

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.types import Array
from linstat.models.regression.fit import RegressionFit
from linstat.verification.audit.sums import Audit, audit
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.crosscheck.optimiser import SECOND_OPTIMISER, second_optimiser
from linstat.verification.crosscheck.regression import cross_checks, unmatched
from linstat.verification.crosscheck.sample import SAMPLE_ROWS, OutOfReach, on_sample, refitted
from linstat.verification.derivation.family import STEP_ROWS, Trial, row_steps
from linstat.verification.derivation.least_squares import normal_equations
from linstat.verification.derivation.maximum import solution_steps
from linstat.verification.derivation.multinomial import class_steps

MOST_WORK = 1e10
"""Rows times squared coefficients, past which statsmodels would take minutes."""


def checks(fit: RegressionFit) -> Iterator[Check]:
    """The cross-check, then the derivation."""
    if not len(fit.solution.gamma):
        yield not_comparable("Estimates", "Every column is zero, so nothing was estimated.")
        return
    found, solution = audit(fit), fit.solution
    size = len(solution.gamma)
    away = solution.root @ np.full(size, np.sqrt(solution.dispersion / size)) - solution.gamma / 10
    derivation = class_steps if fit.family.has_classes else row_steps
    steps = derivation(Trial.near(solution.model, fit.rows.glimpse(STEP_ROWS), solution.gamma, away))
    if found.root is None:
        reason = "At the reported estimates the derived information is not finite and positive definite."
        yield Check("Estimates", "disagrees", np.nan, np.nan, np.nan, reason, "derivation")
        yield from steps
        return
    special: list[Check] = []
    try:
        small = _within_reach(fit)
    except OutOfReach as failure:
        yield from unmatched(str(failure))
        second = not_comparable(SECOND_OPTIMISER, str(failure), against="L-BFGS")
    else:
        audited = found if small is fit else audit(small)
        yield from on_sample(cross_checks(small, audited), small, fit)
        (second,) = on_sample([second_optimiser(small, audited)], small, fit)
        if fit.family.is_least_squares:
            special = on_sample(normal_equations(small, audited), small, fit)
    yield _predictions(fit, found)
    if len(solution.model.basis.aliased):
        yield _aliasing(fit)
    yield from steps
    yield from special
    yield from solution_steps(fit, found, second)


def _within_reach(fit: RegressionFit) -> RegressionFit:
    """The fit, or its refit to a sample."""
    size = len(fit.solution.gamma)
    affordable = int(min(SAMPLE_ROWS, MOST_WORK / size**2))
    if affordable < min(4 * size, fit.rows.size):
        raise OutOfReach(f"With {size:,} coefficients, a second fit would take too long.")
    return refitted(fit, affordable)


def _predictions(fit: RegressionFit, found: Audit) -> Check:
    """Predictions come from the solver's own coefficients, which no other check sees."""
    block = fit.rows.glimpse(STEP_ROWS)
    columns, offset = block.matrix(), 0 if block.offset is None else block.offset[:, None]
    ours = fit.solution.model.predictor(block, fit.solution.gamma)[1].reshape(len(block), -1)
    sizes = abs(columns) @ found.coef_scale.reshape(fit.family.predictors, -1).T + abs(offset)
    reason = f"What predictions use, against the design times the reported estimates, in {len(block):,} rows."
    theirs, scale = columns @ found.frame.coef + offset, sizes + sizes.mean()
    return compared(
        "Fitted linear predictor", ours, theirs, TOLERANCE, reason, against="the design", scale=scale
    )


def _aliasing(fit: RegressionFit) -> Check:
    basis, layout = fit.solution.model.basis, fit.rows.layout
    ties = np.vstack([basis.dependencies[:1] * layout.intercept, basis.dependencies[layout.order]])

    def of(block: Block) -> Array:
        matrix = block.design_matrix()
        sizes = DesignMatrix(abs(matrix.dense), matrix.sparse).times(abs(ties))
        return np.array([scaled(v**2, block.mass).sum(axis=0) for v in (matrix.times(ties), sizes)])

    left, terms = np.sqrt(fit.rows.sum(of, cells=ties.shape[1]))
    reason = (
        "What is left of each column without an estimate, after the columns said to determine it, over "
        "all rows."
    )
    labels = [fit.design.names[column] for column in basis.aliased]
    return compared(
        "Aliased columns", 0, left, TOLERANCE, reason, against="the design", scale=terms, labels=labels
    )
