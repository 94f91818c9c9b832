"""The questions that are asked of a fit."""

from collections.abc import Callable

from linstat.diagnostics.finding import Finding, Findings
from linstat.models.fit import Fit

QUESTIONS: tuple[Callable[[Fit], Finding | None], ...] = ()


def diagnose(fit: Fit) -> Findings:
    """Which problems matter for this fit, how much, and what to run next."""
    return Findings(finding for ask in QUESTIONS if (finding := ask(fit)))
