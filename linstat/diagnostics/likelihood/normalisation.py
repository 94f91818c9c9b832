"""Is a typed log-density the logarithm of a density? If not, its maximum need estimate nothing."""

from linstat.diagnostics.evidence.examination import Unanswerable
from linstat.diagnostics.finding import Finding, Remedy
from linstat.models.mle.fit import MleFit, integral_note

FATAL = 10.0
"""Its consequence. Every other finding takes the likelihood for granted, so this comes first."""


def ask(fit: MleFit) -> Finding:
    density, integral = fit.family.density, fit.family.integral
    if not integral.is_sound:
        advice = "Compare the log-density with its source. Every term that holds a parameter must stay."
        message = str(integral_note(density, integral)).removeprefix("Warning: ")
        return Finding("concern", message[0].upper() + message[1:], Remedy(advice), FATAL)
    if note := integral_note(density, integral):
        return Finding("note", note)
    if integral.support is None:
        raise Unanswerable("it is the chance of an interval, and was only seen to be 1 for the widest one")
    verb, tail = "sums" if integral.support.discrete else "integrates", ""
    if integral.censoring:
        verb, tail = "accounts for all the probability", ", with the censored rows' term as its tail"
    else:
        verb += " to 1"
    return Finding(
        "ok",
        f"The density {verb} over {density.columns[0]}{tail}, at the estimates and with each parameter "
        "moved, in a few rows from across the data.",
    )
