"""Questions about a penalised fit's formula and family, put to the same model without its penalty."""

from dataclasses import replace

from linstat.core.errors import LinstatError
from linstat.diagnostics.evidence.examination import Unanswerable, once
from linstat.diagnostics.finding import Finding, Remedy
from linstat.diagnostics.questions import dispersion, nonlinearity
from linstat.diagnostics.remedies.commands import Call
from linstat.models.parametric import fit_likelihood
from linstat.models.penalised.fit import PenalisedFit
from linstat.models.regression.fit import RegressionFit
from linstat.models.regression.glm import GlmFit
from linstat.models.regression.ols import OlsFit

MOST_COLUMNS = 500
JUDGED = "This is judged without the penalty."


def curves(fit: PenalisedFit) -> Finding | None:
    """Does the formula miss a curve or an interaction?"""
    found = nonlinearity.ask(_counterpart(fit))
    if found is None or found.severity == "ok":
        return found
    call = found.remedy.call and Call.of(fit).changed(formula=found.remedy.call.formula)
    return replace(found, message=f"{found.message} {JUDGED}", remedy=Remedy(found.remedy.advice, call))


def counts(fit: PenalisedFit) -> Finding | None:
    """Do the counts vary as a Poisson's do? The penalty is chosen for prediction, which that harms little."""
    found = dispersion.ask(_counterpart(fit)) if fit.family.is_count else None
    if found is None or found.severity == "ok":
        return found
    message = f"{found.message} {JUDGED} The predicted means are still valid."
    return replace(found, severity="note", message=message, consequence=min(found.consequence, 0.9))


@once
def _counterpart(fit: PenalisedFit) -> RegressionFit:
    width = len(fit.design.names)
    if width > MOST_COLUMNS or 2 * width > fit.nobs:
        raise Unanswerable(
            f"it is judged without the penalty, which needs two rows per column and at most {MOST_COLUMNS} "
            f"columns; there are {fit.nobs:,} rows for {width:,}"
        )
    assert fit.dataset is not None
    linear = fit.family.is_least_squares
    own = {} if linear else {"family": fit.family.name, "event": fit.options.get("event")}
    kind: type[RegressionFit] = OlsFit if linear else GlmFit
    try:
        return fit_likelihood(kind, fit.dataset, fit.family, "classical", own=own)
    except LinstatError as error:
        cause = str(error).partition(". ")[0]
        raise Unanswerable(f"it is judged without the penalty, and that fit failed. {cause}") from None
