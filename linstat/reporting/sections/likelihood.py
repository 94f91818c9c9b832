"""The likelihood section: the derivation that came back with the checks, and the solver's path."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from linstat.models.abilities import has_family, has_random_effects
from linstat.models.parametric import ParametricFit
from linstat.reporting.content import Content, Figure, Formula, Notice, Panel, Paragraph, Section, Span, math
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import colour
from linstat.reporting.sections.checks import SKIPPED, check_table, disagreement
from linstat.reporting.sections.goodness import MOST_STEPS
from linstat.reporting.study import Study
from linstat.verification.check import Check, Step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PATHS = 6


def derivation(study: Study[Any]) -> Iterator[Content]:
    """Only a formula that was checked is shown."""
    if study.checks is None:
        yield Notice("skipped", "No derivation is shown.", SKIPPED)
        return
    steps = [(step, list(checks)) for step, checks in groupby(study.checks, lambda check: check.step) if step]
    if not steps:
        yield Paragraph("The derivation could not be checked on these data, so it is not shown.", "aside")
        return
    yield Paragraph(
        "Each formula below is printed from the expression that was evaluated on the data and compared with "
        "linstat's own code, so what is shown is what was checked."
    )
    for number, (step, checks) in enumerate(steps, 1):
        yield _step(number, step, checks)
    groups = [(step.title, checks) for step, checks in steps]
    note = Paragraph(
        "The steps up to the information are checked on up to 1,000 rows and away from the maximum, where a "
        "wrong factor in the score would show. So their values are not the fit's.",
        "aside",
    )
    table = check_table("derivation", "The checks of each step", groups, "Derivation")
    yield Section(
        "derivation-checks",
        "The checks",
        [note, table] if has_family(study.fit) and not has_random_effects(study.fit) else [table],
    )


def with_math(text: str) -> list[str | Span]:
    """Our own prose, with LaTeX between dollar signs.

    >>> [getattr(part, "kind", "text") for part in with_math("The mean $m$.")]
    ['text', 'math', 'text']
    """
    return [math(_emboldened(part)) if place % 2 else part for place, part in enumerate(text.split("$"))]


def _emboldened(latex: str) -> str:
    """Browsers set a letter of mathematics in bold only if it is Unicode's own bold letter."""

    def letter(match: re.Match[str]) -> str:
        name = match[1].replace("Lambda", "Lamda")  # as Unicode spells it
        case = "CAPITAL" if name[0].isupper() else "SMALL"
        return "𝟎" if name == "0" else unicodedata.lookup(f"MATHEMATICAL BOLD ITALIC {case} {name}")

    return re.sub(r"\\bm\{\\?(\w+)\}", letter, latex)


def _step(number: int, step: Step, checks: list[Check]) -> Section:
    blocks: list[Content] = [Paragraph(with_math(step.text)), Formula([*map(_emboldened, step.formulas)])]
    blocks += [disagreement(check) for check in checks if check.status == "disagrees"]
    blocks += [Paragraph(f"{c.name}: {c.reason}", "aside") for c in checks if c.status == "not_comparable"]
    statuses = {check.status for check in checks}
    worst = next(status for status in ("disagrees", "agrees", "not_comparable") if status in statuses)
    return Section(f"step-{number}", step.title, blocks, worst)


def solver_path(study: Study[ParametricFit]) -> Iterator[Content]:
    """The coefficients' history. That of the log-likelihood is among the measures of fit."""
    fit = study.fit
    if (history := fit.history) is None or len(history.loglik) < 2:
        return
    steps = np.unique(np.geomspace(1, len(history.loglik), 200).round().astype(int)) - 1
    unit = fit.estimate.unit_se * np.sqrt(fit.solution.dispersion)
    known = np.flatnonzero(unit > 0)
    away = (
        history.coef.to_numpy()[np.ix_(steps, known)] - fit.solution.beta[fit.estimate.places][known]
    ) / unit[known]
    shown = np.argsort(-np.abs(away).max(axis=0), kind="stable")[:MOST_PATHS]

    def paths(axes: "Axes") -> None:
        marks.rule(axes, y=0)
        for place, which in enumerate(shown):
            axes.plot(
                steps,
                away[:, which],
                color=colour(place),
                lw=1.2,
                label=coefficient_name(study, known[which]),
            )
        marks.name_axes(axes, "Step", "Standard errors from the estimate")
        if len(history.loglik) <= MOST_STEPS:
            axes.set_xticks(steps)

    panels = [Panel(paths, "Each coefficient converges to its estimate.", 6.2)]
    which = (
        f"the {len(shown)} coefficients that moved most" if len(shown) < len(known) else "each coefficient"
    )
    caption = f"How far {which} had still to go at each step. Step 0 is the start."
    yield Section(
        "solver", "Convergence to the maximum", [Figure("solver-path", "The solver's path", caption, panels)]
    )


def coefficient_name(study: Study[ParametricFit], column: int) -> str:
    """What to call one of the design's coefficients, with its class if it has one."""
    label = study.fit.estimate.index[column]
    return f"{study.term(label[1])} ({label[0]})" if isinstance(label, tuple) else study.term(label)
