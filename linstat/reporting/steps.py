"""The one step that each number has throughout a report."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from linstat.core.errors import listing
from linstat.design.design import Design
from linstat.design.language.expression import parse_expression
from linstat.design.language.functions import read_call
from linstat.diagnostics.finding import Finding
from linstat.models.steps import column_steps, powers, stepped
from linstat.reporting.prose.numbers import exact
from linstat.reporting.prose.wording import LOGARITHMS, scale, undoing
from linstat.reporting.study import Study
from linstat.reporting.variables import variables

READABLE_SPREAD = 0.2, 50
"""For a standard deviation outside these, a ratio per unit is astronomical, or all but 1."""


class Steps(NamedTuple):
    numbers: dict[str, float]
    """By variable, or by a factor such as sqrt(x), where it is not 1."""
    multiples: dict[str, int]
    """By logarithmic factor, what its argument is multiplied by: 2 or 10."""
    sizes: dict[str, float]
    """Both, as the `per` of `ratios` or `table`."""
    columns: dict[str, float]
    """What each design column's coefficient is multiplied by."""
    names: dict[str, str]
    """By design column, as in "per 100", where it is not per unit."""


def steps(study: Study[Any]) -> Steps:
    """Those of `per`. Else a ratio is for a power of ten that suits its number, and a difference per unit."""
    design, numbers = study.fit.design, {}
    if scale(study).log_base is not None:
        spreads = study.once(variables).numbers
        for name in design.variables.keys() & spreads.keys():
            sd = spreads[name].sd
            if sd and not spreads[name].is_binary and not READABLE_SPREAD[0] <= sd <= READABLE_SPREAD[1]:
                step = 10.0 ** math.floor(math.log10(sd))
                numbers[name] = max(step, 1.0) if spreads[name].whole else step  # a count has no hundredths
    numbers = {name: step for name, step in (numbers | dict(study.per)).items() if step != 1}
    multiples, sizes = {}, dict(numbers)
    for factor, (function, _) in logarithms(design).items():
        if factor not in study.per and not is_elasticity(study, function):
            multiples[factor] = 10 if function == "log10" else 2
            sizes[factor] = math.log(multiples[factor]) / LOGARITHMS[function]
    words = {
        factor: exact(numbers[name] ** degree)
        for factor, (name, degree) in powers(design).items()
        if name in numbers
    }
    words |= {factor: "doubling" if times == 2 else "tenfold" for factor, times in multiples.items()}
    names = {
        name: f"per {' × '.join(own)}"
        for part in design.parts
        for term in part.terms
        if (own := [words[factor] for factor in term.factors if factor in words])
        for name in part.names[term.span]
    }
    sloped = {name for name, _ in powers(design).values()}
    sizes = {name: size for name, size in sizes.items() if name in sloped}
    return Steps(numbers, multiples, sizes, column_steps(design, sizes), names)


def logarithms(design: Design) -> dict[str, tuple[str, str]]:
    """The factors that are logarithms, each with its function and its argument."""
    nodes = {
        factor: parse_expression(design.computed[factor])
        for factor in powers(design)
        if factor in design.computed
    }
    arguments = {
        factor: read_call(node).argument
        for factor, node in nodes.items()
        if node.kind == "call" and node.value in LOGARITHMS
    }
    return {
        factor: (nodes[factor].value, inner.value if inner.kind == "name" else inner.text)
        for factor, inner in arguments.items()
    }


def is_elasticity(study: Study[Any], function: str) -> bool:
    """Whether the response is the same logarithm, so that the coefficient needs no step to be read."""
    undone = undoing(study)
    return undone is not None and function == undone[0] and function in LOGARITHMS


def in_steps(study: Study[Any], frame: pd.DataFrame) -> pd.DataFrame:
    """A table of coefficients, each for its number's step."""
    return stepped(frame, study.once(steps).columns)


def as_asked(study: Study[Any], frame: pd.DataFrame) -> pd.DataFrame:
    """The same once the reader names a step. Until then the model's own coefficients stay per unit."""
    return in_steps(study, frame) if study.per else frame


def restated(study: Study[Any], finding: Finding) -> Finding:
    """With the coefficients that it quotes for their steps."""
    chosen, message = study.once(steps), finding.message
    for move in finding.moves:
        if per := chosen.names.get(move.column):
            message = message.replace(str(move), f"{move.times(chosen.columns[move.column])} {per}")
    return replace(finding, message=message)


def with_step(study: Study[Any], label: str, column: str | None) -> str:
    """A design column's label, as in "Body mass (g), per 100"."""
    per = study.once(steps).names.get(column or "")
    return f"{label}, {per}" if per else label


def per_unit_note(study: Study[Any]) -> str:
    """For a table of the model's own coefficients, which code and checks must be able to match."""
    design, names = study.fit.design, study.once(steps).names
    own = [
        f"{study.phrase(term.label)} {names[column]}"
        for term in design.terms
        if len(term.factors) == 1 and (column := design.names[term.start]) in names
    ]
    if not own:
        return ""
    if study.per:
        return "Where a row names a step, the model's coefficient is multiplied by it."
    return f"Coefficients are per unit, as the model has them. Effects are given for {listing(own, most=6)}."
