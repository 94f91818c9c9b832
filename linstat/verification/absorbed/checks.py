"""The cross-check with dummies, then the derivation on within columns over all rows."""

from collections.abc import Iterator

from linstat.models.absorbed.fit import AbsorbedFit
from linstat.verification.absorbed.dummies import against_dummies
from linstat.verification.absorbed.within import absorbing_step, effects_are_at_maximum, on_within_columns
from linstat.verification.audit.sums import audit
from linstat.verification.check import Check, not_comparable
from linstat.verification.derivation.family import STEP_ROWS, Trial, row_steps
from linstat.verification.derivation.maximum import solution_steps


def checks(fit: AbsorbedFit) -> Iterator[Check]:
    if not len(fit.solution.gamma):
        yield not_comparable(
            "Estimates", "The fixed effects determine every column, so no slope was estimated."
        )
        return
    yield from against_dummies(fit)
    yield from absorbing_step(fit)
    within, solution = on_within_columns(fit), fit.solution
    away = (
        solution.root.sum(axis=1) * (solution.dispersion / len(solution.gamma)) ** 0.5 - solution.gamma / 10
    )
    yield from row_steps(
        Trial.near(within.solution.model, within.rows.glimpse(STEP_ROWS), solution.gamma, away)
    )
    if (found := audit(within)).root is None:
        reason = "At the reported estimates the derived information is not finite and positive definite."
        yield Check("Estimates", "disagrees", float("nan"), float("nan"), float("nan"), reason, "derivation")
        return
    uses_leverages = fit.covariance.kind in (
        "HC2",
        "HC3",
        "CR2",
    )  # which the within columns alone do not give
    yield from solution_steps(within, found, effects_are_at_maximum(fit), with_covariance=not uses_leverages)
