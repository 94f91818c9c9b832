"""The changes in the focus whose effects a report gives: between its levels, or by its step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linstat.core.errors import DataError, suggestion
from linstat.core.types import Array
from linstat.design.design import Design, Variable
from linstat.inference.marginal.effects import jumps
from linstat.models.abilities import has_coefficients
from linstat.models.steps import powers
from linstat.reporting.predictions import Input, predictor
from linstat.reporting.prose.interpretation import clauses, increase
from linstat.reporting.prose.numbers import exact
from linstat.reporting.steps import logarithms, steps
from linstat.reporting.study import Study

NUDGE = 1e-5
"""In steps: half the width of the difference that stands for a slope."""


@dataclass(frozen=True)
class Change:
    """Every row goes from one value to another, or from its own value by a step or a multiple."""

    label: str
    """As in "male vs female" or "per 100"."""
    wording: str | tuple[str, str]
    """As in "a doubling of dose", or the two clauses that are compared."""
    between: tuple[Any, Any] | None = None
    step: float | None = None
    multiple: float = 1.0
    column: str | None = None
    """The design column that changes, if only one does, and by the same in every row."""

    def ends(self, variable: Variable, values: Array) -> tuple[Array, Array]:
        """Some rows' values before and after."""
        if self.between:
            start, end = (variable.levels.index(v) if variable.levels else v for v in self.between)
            return np.full(len(values), start), np.full(len(values), end)
        if self.step:
            return values - NUDGE * self.step, values + NUDGE * self.step
        return values, values * self.multiple

    @property
    def weight(self) -> float:
        """What the difference between its ends is multiplied by."""
        return 0.5 / NUDGE if self.step else 1.0


def checked_focus(focus: object, designs: Sequence[Design]) -> str:
    """The column that `focus` names, by itself or as a term such as log(dose)."""
    names = {name: name for design in designs for name in design.variables}
    for term in (term for design in designs for term in design.terms if len(term.variables) == 1):
        names.setdefault(term.label, term.variables[0])
    if not isinstance(focus, str):
        raise DataError('focus names one predictor, as in focus="arm".')
    if focus not in names:
        hint = suggestion(focus, list(names)) if names else "It has none."
        raise DataError(f"focus is {focus!r}, which is not among the model's predictors. {hint}")
    name = names[focus]
    for design in (design for design in designs if name in design.variables):
        if design.variables[name].width > 1:
            raise DataError(f"focus names one predictor, and {name} has several columns.")
        if not any(name in term.variables for part in design.parts for term in part.terms):
            raise DataError(f"focus is {name!r}, which has no coefficient in this model.")
    return name


def is_categorical(study: Study[Any], name: str) -> bool:
    return study.once(predictor).is_discrete(Input(name)) or _reference(study.fit.design, name) is not None


def changes_of(study: Study[Any], name: str) -> list[Change]:
    design, source, chosen = study.fit.design, study.once(predictor), study.once(steps)
    terms = [term for part in design.parts for term in part.terms if name in term.variables]
    factors = {f for term in terms if term.variables == (name,) for f in term.factors} or {name}
    # In an interaction or a curve, no one coefficient is the effect.
    alone = terms[0].label if len({term.label for term in terms}) == 1 == len(terms[0].factors) else None
    if is_categorical(study, name):
        return _between_levels(study, name, alone)
    factor, logged = min(factors), logarithms(design)
    if len(factors) == 1 and (condition := _condition(study, name, factor)):
        return [condition]
    is_simple = len(factors) == 1 and has_coefficients(study.fit) and not jumps(design, name)
    if is_simple and logged.get(factor, ("", ""))[1] == name:
        times = chosen.multiples.get(factor, 2)
        words = f"a doubling of {study.phrase(name)}"
        if times == 10:
            words = f"a tenfold increase in {study.phrase(name)}"
        return [Change("per doubling" if times == 2 else "per tenfold", words, multiple=times, column=alone)]
    is_straight = is_simple and powers(design).get(factor) == (name, 1)
    if is_straight or (name in study.per and not jumps(design, name)):
        step = chosen.numbers.get(name, 1)
        label = f"per {'unit' if step == 1 else exact(step)}"
        return [Change(label, increase(study, name, step), step=step, column=alone if is_straight else None)]
    stops = source.stops(Input(name))
    if len(stops) < 2 or jumps(design, name):  # percentiles might all lie on one step
        stops = source.path(Input(name))[[0, -1]]
    if len(stops) < 3:
        return [_between(study, name, stops[0], stops[-1])]
    return [_between(study, name, stops[1], value) for value in stops[::2]]


def column_change(design: Design, change: Change) -> float:
    """How far a change moves its `column`."""
    if change.between:
        return 1.0 if "[" in (change.column or "") else change.between[1] - change.between[0]
    if change.step:
        return change.step
    return {"log": math.log, "log2": math.log2, "log10": math.log10}[
        logarithms(design)[change.column or ""][0]
    ](change.multiple)


def _reference(design: Design, name: str) -> str | None:
    """Of a factor, or of a number that C() makes one."""
    known = (design.references.get(factor) for factor in (name, f"C({name})"))
    return next((level for level in known if level is not None), None)


def _condition(study: Study[Any], name: str, factor: str) -> Change | None:
    """For a factor such as I(age > 50): from any value for which it is false to any for which it is true."""
    columns = study.sample.columns
    if study.fit.design.references.get(factor) != "False" or factor not in columns:
        return None
    start, end = (columns[name][pick(columns[factor])] for pick in (np.argmin, np.argmax))
    return Change("true vs false", (f"when {study.phrase(factor)}", "otherwise"), between=(start, end))


def _between_levels(study: Study[Any], name: str, alone: str | None) -> list[Change]:
    design = study.fit.design
    levels, reference = design.variables[name].levels, _reference(design, name)
    values: list[Any] = list(levels or np.unique(study.sample.columns[name]).tolist())
    spelt = values if levels else [f"{value:.15g}" for value in values]
    base = values[spelt.index(reference)] if reference in spelt else values[0]
    found = []
    for value, text in zip(values, spelt, strict=True):
        column = alone if reference is None and not levels else f"{alone}[{text}]"
        is_contrast = column in design.names and (reference is not None or column == name)
        if value != base:
            found.append(_between(study, name, base, value, column if is_contrast else None))
    return found


def _between(study: Study[Any], name: str, start: Any, end: Any, column: str | None = None) -> Change:
    source, unit = study.once(predictor), study.unit(name)
    first, second = (v if isinstance(v, str) else source.spell(Input(name), v) for v in (start, end))
    unit = "" if isinstance(start, str) or name in study.fit.account.origin.dates else unit
    unit = f" {unit}" if unit not in ("", "%") else unit
    wording = clauses(study.phrase(name), second + unit, first + unit)
    return Change(f"{second} vs {first}", wording, between=(start, end), column=column)
