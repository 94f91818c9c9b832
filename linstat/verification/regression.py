"""The checks of `ols`, `logistic`, `glm` and `multinomial`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.models.regression import RegressionFit
from linstat.verification.audit import Audit, audit
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.cross_optimiser import SECOND_OPTIMISER, second_optimiser
from linstat.verification.cross_regression import cross_checks, unmatched
from linstat.verification.sample import SAMPLE_ROWS, OutOfReach, refitted
from linstat.verification.steps_family import STEP_ROWS, Trial, row_steps
from linstat.verification.steps_least_squares import normal_equations
from linstat.verification.steps_maximum import solution_steps
from linstat.verification.steps_multinomial import class_steps

MOST_WORK = 1e10
"""Rows times squared coefficients, past which statsmodels would take minutes."""


def checks(fit: RegressionFit) -> Iterator[Check]:
    """The cross-check, then the derivation."""
    if not len(fit.solution.gamma):
        yield not_comparable("Estimates", "Every column is zero, so nothing was estimated.")
        return
    found, solution = audit(fit), fit.solution
    away = (
        solution.root.sum(axis=1) * np.sqrt(solution.dispersion / len(solution.gamma)) - solution.gamma / 10
    )
    derivation = class_steps if fit.family.name == "multinomial" else row_steps
    steps = derivation(Trial.near(solution.model, fit.rows.glimpse(STEP_ROWS), solution.gamma, away))
    if found.root is None:
        reason = "At the reported estimates the derived information is not finite and positive definite."
        yield Check("Estimates", "disagrees", np.nan, np.nan, np.nan, reason, "derivation")
        yield from steps
        return
    special: list[Check] = []
    try:
        small, audited, rows = _within_reach(fit, found)
    except OutOfReach as failure:
        yield from unmatched(str(failure))
        second = not_comparable(SECOND_OPTIMISER, str(failure), against="L-BFGS")
    else:

        def marked(check: Check) -> Check:
            return replace(check, reason=check.reason + rows)

        yield from map(marked, cross_checks(small, audited))
        second = marked(second_optimiser(small, audited))
        if fit.family.is_least_squares:
            special += map(marked, normal_equations(small, audited))
    if len(solution.model.basis.aliased):
        yield _aliasing(fit)
    yield from steps
    yield from special
    yield from solution_steps(fit, found, second)


def _within_reach(fit: RegressionFit, found: Audit) -> tuple[RegressionFit, Audit, str]:
    """The fit or its refit to a sample, the audit of that, and a sentence if it is a sample."""
    size = len(found.score)
    affordable = int(min(SAMPLE_ROWS, MOST_WORK / size**2))
    if affordable < min(4 * size, fit.rows.size):
        raise OutOfReach(f"With {size:,} coefficients, a second fit would take too long.")
    if (small := refitted(fit, affordable)) is fit:
        return fit, found, ""
    return small, audit(small), f" Both refitted a seeded sample of {small.rows.size:,} rows."


def _aliasing(fit: RegressionFit) -> Check:
    basis = fit.solution.model.basis
    ties = basis.dependencies

    def of(block: Block) -> Array:
        columns = block.matrix()
        return np.array(
            [scaled(v**2, block.mass).sum(axis=0) for v in (columns @ ties, abs(columns) @ abs(ties))]
        )

    left, terms = np.sqrt(fit.rows.sum(of, cells=len(ties)))
    reason = (
        "What is left of each column without an estimate, after the columns said to determine it, over "
        "all rows."
    )
    labels = [fit.design.names[column] for column in basis.aliased]
    return compared(
        "Aliased columns", 0, left, TOLERANCE, reason, against="the design", scale=terms, labels=labels
    )
