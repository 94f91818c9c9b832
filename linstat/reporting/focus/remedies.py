"""What each finding's remedy does to the focus's effect, by which the findings are then ranked."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linstat.core.errors import LinstatError
from linstat.core.system.progress import announce
from linstat.diagnostics.finding import Finding, Findings
from linstat.reporting.focus.effect import EffectMeasure, adjusted, measures
from linstat.reporting.study import Study, diagnosed

UNKNOWN_SHIFT = 0.25
"""A finding whose remedy cannot be run ranks below those that are seen to matter, and above the rest."""
_SEVERITIES = ("concern", "note", "ok")


class Remedied(NamedTuple):
    """The effect once a remedy is taken."""

    measure: EffectMeasure
    before: EffectMeasure | None
    """The fit's own effect on that scale, if it has one."""
    shift: float


def sparing(study: Study[Any]) -> list[Finding]:
    """The findings, with no remedy that would drop the focus."""
    return [
        replace(finding, remedy=finding.sparing.get(study.focus or "", finding.remedy))
        for finding in study.once(diagnosed)
    ]


def remedied(study: Study[Any]) -> dict[str, Remedied | str]:
    """For each finding whose remedy is another fit: the effect in that fit, or why there is none."""
    found: dict[str, Remedied | str] = {}
    for finding in study.once(sparing):
        if call := finding.remedy.call:
            announce(f"Trying the remedy for {finding.name}")
            try:
                fit = study.fit if call.method else call.run(study.fit)
                found[finding.name] = _beside(study.once(adjusted), measures(study, fit, call.method))
            except LinstatError as error:
                found[finding.name] = str(error)
    return found


def ranked(study: Study[Any]) -> Findings:
    """Concerns, then notes, each by how far their remedies move the effect or its interval."""
    results = study.once(remedied)

    def rank(finding: Finding) -> tuple[int, float]:
        result = results.get(finding.name)
        shift = result.shift if isinstance(result, Remedied) else UNKNOWN_SHIFT
        return _SEVERITIES.index(finding.severity), -shift

    return Findings(sorted(study.once(sparing), key=rank))


def _beside(ours: list[EffectMeasure], theirs: list[EffectMeasure]) -> Remedied | str:
    for before in ours:
        for after in theirs:
            if before.matches(after):
                return Remedied(after, before, _shift(before, after))
    if not theirs:
        return "That method gives intervals for single coefficients, and this effect is of several."
    before, after = ((each.frame["estimate"] / each.frame["se"]).abs().max() for each in (ours[0], theirs[0]))
    # On another scale only the evidence compares: the move that would leave the estimate as clear as this.
    shift = abs(after - before) / max(1, before / 2)
    return Remedied(theirs[0], None, shift if np.isfinite(shift) else UNKNOWN_SHIFT)


def _shift(before: EffectMeasure, after: EffectMeasure) -> float:
    """The largest move of an estimate or of an end of its interval, in standard errors.

    For a fit that has none, half the estimate stands in, as it would for an effect that is just clear.
    """
    keys = ["estimate", "lower", "upper"]
    unit = before.frame["se"].fillna(before.frame["estimate"].abs().max() / 2)
    largest = (after.frame[keys] - before.frame[keys]).abs().div(unit, axis=0).max(axis=None)
    return float(largest) if largest == largest else UNKNOWN_SHIFT
