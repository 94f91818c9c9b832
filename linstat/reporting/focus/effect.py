"""The focus's effect in any fit: on the model's own scale, and on the response's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.block import product, scaled
from linstat.core.errors import LinstatError
from linstat.design.language.tokens import quote
from linstat.diagnostics.remedies.commands import Call
from linstat.inference.marginal.effects import average_changes
from linstat.models.abilities import (
    has_coefficients,
    has_estimate,
    has_glm_residuals,
    has_intervals,
    has_risk_ratios,
)
from linstat.models.fit import Fit
from linstat.reporting.focus.changes import Change, changes_of, column_change
from linstat.reporting.prose.wording import event, mean_of, scale
from linstat.reporting.study import Study

COLUMNS = ["estimate", "se", "lower", "upper", "p"]
MOST_PREDICTED = 2_000
"""Rows at which a fit without standard errors is evaluated, each of which may be a local fit."""


@dataclass(frozen=True, eq=False)
class EffectMeasure:
    """An effect on one scale."""

    name: str
    """As in "odds ratio" or "risk difference"."""
    outcome: str
    """What is higher or lower, as in "odds of death"."""
    frame: pd.DataFrame
    """`COLUMNS` by class and change. The class is empty where the model has none."""
    log_base: float | None = None
    """For a ratio, whose logarithms `frame` holds: see `Scale`."""
    unit: str = ""
    rises: bool = True
    is_average: bool = False
    """Whether it is on the response's scale, where the effect differs from row to row."""

    def matches(self, other: "EffectMeasure") -> bool:
        """Whether the two can share an axis."""
        scales = [(each.outcome, each.log_base, each.unit, each.rises) for each in (self, other)]
        return scales[0] == scales[1] and self.frame.index.equals(other.frame.index)


def changes(study: Study[Any]) -> list[Change]:
    assert study.focus is not None
    return changes_of(study, study.focus)


def adjusted(study: Study[Any]) -> list[EffectMeasure]:
    return measures(study, study.fit)


def crude(study: Study[Any]) -> list[EffectMeasure] | str:
    """From the same model and rows with the focus alone; empty if that is the fit. Or why there is none."""
    if not adjusted_for(study):
        return []
    try:
        return measures(study, _alone(study.fit, study.focus or "").run(study.fit, same_rows=True))
    except LinstatError as error:
        return str(error)


def _alone(fit: Fit, focus: str) -> Call:
    """The call with the focus's own terms in each part that has it, any random terms, and nothing else."""
    call, design, parsed = Call.of(fit), fit.design, fit.dataset_of(fit.rows).formula
    own = [node.text for node in parsed.factors if parsed.uses[node] == (focus,)] or [quote(focus)]
    first, *others = (
        " + ".join(own) if any(focus in term.variables for term in part.terms) else "1"
        for part in design.parts
        if part.formula
    )
    first = " + ".join([first, *(term.text for term in design.random)])
    if options := [name for name, text in call.options.items() if str(text).lstrip().startswith("~")]:
        call = call.changed({name: f"~ {terms}" for name, terms in zip(options, others, strict=True)})
        others = []
    sides = [f"{design.response.expression} "]
    if call.takes("logdensity"):  # each parameter has a formula
        sides = [formula.partition("~")[0] for formula in call.formula.split("; ")]
    formulas = (f"{side}~ {terms}" for side, terms in zip(sides, [first, *others], strict=True))
    return replace(call, formula="; ".join(formulas))


def adjusted_for(study: Study[Any]) -> list[str]:
    """The columns that the crude model does without."""
    fit = study.fit
    terms = [term for part in fit.design.parts for term in part.terms]
    absorbed = [each.column for each in fit.groupings if each.role == "fixed effects"]
    names = dict.fromkeys([*(name for term in terms for name in term.variables), *absorbed])
    return [name for name in names if name != study.focus]


def measures(study: Study[Any], fit: Fit, method: str | None = None) -> list[EffectMeasure]:
    """The effects of this study's changes in a fit, the one that reads best first."""
    own = study if fit is study.fit else replace(study, fit=fit, _worked_out={})
    moves, words, response = study.once(changes), scale(own), fit.design.response
    if (
        response.kind == "classes"
        and len(response.levels or ()) == 2
        and (has_glm_residuals(fit) or not has_estimate(fit))
    ):
        words = replace(words, outcome=f"{words.outcome} being {(response.levels or ())[1]}")
    if has_estimate(fit) and not method:
        linked, averaged = (_averaged(own, moves, linked) for linked in (True, False))
    else:
        linked = _from_coefficients(own, moves, method)
        averaged = None if method else _predicted(own, moves)
        if averaged is not None and fit.link == "identity" and fit.design.response.kind == "number":
            linked, averaged = averaged if linked is None else linked, None
    found, averaged = [], averaged if fit.predicts_response else None
    is_whole = sum(bool(part.formula) for part in fit.design.parts) == 1
    if linked is not None:
        name = words.measure
        if has_estimate(fit) and not is_whole and not (averaged is None or _same(averaged, linked)):
            name += f" in the {fit.family.parts[0].name} part"
        found.append(EffectMeasure(name, words.outcome, linked, words.log_base, words.unit, words.rises))
    if averaged is not None and not (found and _same(averaged, linked)):
        # A probit's coefficient says little, and one part of a model does not give the whole effect.
        reads_well = is_whole and (words.log_base is not None or words.measure == "difference")
        found.insert(len(found) if reads_well else 0, _on_response_scale(own, averaged))
    return found


def _on_response_scale(study: Study[Any], frame: pd.DataFrame) -> EffectMeasure:
    response = study.fit.design.response
    is_risk = response.kind == "event" or has_risk_ratios(study.fit)
    if response.kind == "number" and not is_risk and not frame.index[0][0]:
        return EffectMeasure(
            "mean difference", mean_of(study.outcome), frame, unit=study.unit(response.label), is_average=True
        )
    points = frame.assign(**{key: 100 * frame[key] for key in COLUMNS[:4]})
    if is_risk:
        return EffectMeasure(
            "risk difference", f"probability of {event(study)}", points, unit="%", is_average=True
        )
    return EffectMeasure(
        "difference in probability", f"probability of {study.outcome}", points, unit="%", is_average=True
    )


def _same(first: pd.DataFrame, second: pd.DataFrame | None) -> bool:
    return (
        second is not None
        and first.shape == second.shape
        and np.allclose(first["estimate"], second["estimate"], rtol=1e-5, atol=0, equal_nan=True)
    )


def _indexed(study: Study[Any], moves: Sequence[Change], table: pd.DataFrame) -> pd.DataFrame:
    """A table whose rows run through the changes for each of the last so many classes."""
    count = len(table) // len(moves)
    classes = (study.fit.design.response.levels or ())[-count:] if count > 1 else [""]
    index = pd.MultiIndex.from_product([classes, [move.label for move in moves]])
    return table.reindex(columns=COLUMNS).set_axis(index)


def _averaged(study: Study[Any], moves: Sequence[Change], linked: bool) -> pd.DataFrame | None:
    design, focus = study.fit.design, study.focus or ""
    if linked and not any(focus in term.variables for term in design.terms):
        return None
    ends = [(partial(move.ends, design.variables[focus]), move.weight) for move in moves]
    table = average_changes(study.fit.estimate, study.rows, focus, ends, study.level, linked)
    return _indexed(study, moves, table)


def _from_coefficients(study: Study[Any], moves: Sequence[Change], method: str | None) -> pd.DataFrame | None:
    fit, design, focus = study.fit, study.fit.design, study.focus or ""
    is_alone = sum(focus in term.variables for term in design.terms) == 1
    if not (has_coefficients(fit) and is_alone and all(move.column in design.names for move in moves)):
        return None
    if method:
        table = fit.coefficients(study.level, method)  # type: ignore[call-arg]
    else:
        table = fit.coefficients(study.level) if has_intervals(fit) else fit.coefficients()[["estimate"]]
    table = table.reindex(columns=COLUMNS)
    columns = table.index.get_level_values(-1)
    places = np.column_stack([np.flatnonzero(columns == move.column) for move in moves])
    sizes = np.tile([column_change(design, move) for move in moves], len(places))
    table = table.iloc[places.ravel()]
    return _indexed(study, moves, table.assign(**{key: table[key] * sizes for key in COLUMNS[:4]}))


def _predicted(study: Study[Any], moves: Sequence[Change]) -> pd.DataFrame:
    """The average change in what a fit predicts, which is all that one without a covariance gives."""
    fit, design, focus = study.fit, study.fit.design, study.focus or ""
    block = study.rows.sample(MOST_PREDICTED, study.seed)
    given = {name: block.columns[name] for name in design.variables}
    weights = scaled(np.ones(len(block)), product(block.count, block.trials))
    differences = []
    for move in moves:
        before, after = (
            fit.expected(replace(block, columns=design.evaluate(given | {focus: values})))
            for values in move.ends(design.variables[focus], given[focus])
        )
        gaps = np.asarray(after - before).reshape(len(block), -1)
        known = np.isfinite(gaps).all(axis=1)  # a local fit has no value far from every row
        average = np.average(gaps[known], 0, weights[known]) if known.any() else gaps[0]
        differences.append(move.weight * (average[-1:] if design.response.kind == "event" else average))
    return _indexed(study, moves, pd.DataFrame({"estimate": np.transpose(differences).ravel()}))
