"""The focus's effect in sentences."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.diagnostics.remedies.commands import Call
from linstat.models.abilities import has_estimate, has_fixed_effects, has_penalty, has_selection
from linstat.reporting.focus.effect import (
    MOST_PREDICTED,
    EffectMeasure,
    adjusted,
    adjusted_for,
    changes,
    crude,
)
from linstat.reporting.focus.remedies import Remedied, remedied
from linstat.reporting.prose.interpretation import claim, figures, spelt_estimate
from linstat.reporting.prose.numbers import counted
from linstat.reporting.prose.wording import event
from linstat.reporting.study import Study

MOST_SPOKEN = 4
MOST_NAMED = 5


def row_name(key: tuple[str, str]) -> str:
    return " · ".join(filter(None, key))


def crude_beside(study: Study[Any], measure: EffectMeasure) -> EffectMeasure | None:
    found = study.once(crude)
    return None if isinstance(found, str) else next(filter(measure.matches, found), None)


def effect_sentence(study: Study[Any]) -> str:
    """One sentence: the adjusted effect on each scale, and then the crude one."""
    first, *others = study.once(adjusted)
    name, beside = study.phrase(study.focus or ""), crude_beside(study, first)
    if first.frame["estimate"].isna().all():
        return f"These data cannot tell the effect of {name} from those of the other terms."
    if has_selection(study.fit) and not first.frame["estimate"].any():
        return f"At this penalty the model leaves out {name}, which does not show that it has no effect."
    (change, *_), row = study.once(changes), first.frame.iloc[0]
    also = [text for measure in others if (text := _also(study, measure))]
    if len(first.frame) == 1 and np.isfinite(row["se"]):
        sign = (int(row["lower"] > 0) - int(row["upper"] < 0)) * (1 if first.rises else -1)
        numbers = "; ".join([figures(study, first.name, row, first.log_base, first.unit), *also])
        text = f"{claim(change.wording, first.outcome, sign)} ({numbers})"
    else:
        text = f"the {stated(study, first, _of(study, first, name), named=True)}"
        text += "".join(f" ({each})" for each in also)
    if beside:
        text += f"; the crude {stated(study, beside, briefly=True)}"
    if names := [study.phrase(name) for name in adjusted_for(study)]:
        others_named = listing(names) if len(names) <= MOST_NAMED else f"{len(names):,} other variables"
        averaged = f", and averaged over {partners}" if (partners := modifiers(study)) else ""
        text = f"adjusted for {others_named}{averaged}, {text}"
    return f"{text[0].upper()}{text[1:]}."


def modifiers(study: Study[Any]) -> str:
    """The variables that the focus interacts with, as in "sex and age"."""
    terms = [term for part in study.fit.design.parts for term in part.terms if study.focus in term.variables]
    names = dict.fromkeys(name for term in terms for name in term.variables if name != study.focus)
    return listing(map(study.phrase, names), most=MOST_NAMED)


def side_by_side(study: Study[Any], found: Mapping[str, EffectMeasure]) -> str:
    """The effect in each of several models. What they share is said once."""
    name, (first, *others) = study.phrase(study.focus or ""), found.values()
    is_alike = all(first.matches(each) and first.name == each.name for each in others)
    is_known = all(each.frame["estimate"].notna().all() for each in found.values())
    if not (is_alike and is_known) or len(first.frame) > MOST_SPOKEN:
        said = [f"in {model} the {stated(study, each, named=True)}" for model, each in found.items()]
        return f"For {name}, {'; '.join(said)}."
    sentences = []
    for key in first.frame.index:
        values = [f"{_value(study, each, each.frame.loc[key])} in {model}" for model, each in found.items()]
        sentences.append(f"{_moved(*key).removeprefix('for ')}, the {first.name} is {listing(values)}")
    return " ".join(f"For {name}, {sentence}." for sentence in sentences)


def _value(study: Study[Any], measure: EffectMeasure, row: pd.Series, with_interval: bool = True) -> str:
    value, lower, upper = spelt_estimate(row, measure.log_base)
    interval = f" ({study.confidence} CI {lower} to {upper})"
    return value + _unit(measure) + (interval if with_interval and np.isfinite(row["se"]) else "")


def _moved(group: str, change: str) -> str:
    """As in "per 10" or "for male against female"."""
    moved = change if change.startswith("per ") else f"for {change.replace(' vs ', ' against ')}"
    return f"{moved} in {group}" if group else moved


def _of(study: Study[Any], measure: EffectMeasure, name: str) -> str:
    outcome = f"in the {measure.outcome}" if measure.name == "difference" else f"for {event(study)}"
    if measure.log_base and measure.frame.index[0][0]:
        outcome += f" (against {study.fit.design.response.levels[0]})"
    return f" {outcome}, by {name},"


def stated(
    study: Study[Any], measure: EffectMeasure, of: str = "", briefly: bool = False, named: bool = False
) -> str:
    """As in "odds ratio is 1.23 (95% CI 0.88 to 1.71) per unit".

    `of` follows the measure's name. A lone pair of levels goes without saying, unless it is to be `named`.
    """
    frame, spoken = measure.frame.dropna(subset="estimate"), []
    if not len(frame):
        return f"{measure.name}{of} cannot be estimated"
    subject = _plural(measure.name, len(frame)) + of
    if len(frame) > MOST_SPOKEN:
        low, high = _values(measure, frame.sort_values("estimate").iloc[[0, -1]])
        among = "" if briefly else f", among {len(frame):,} comparisons"
        return f"{subject} run from {low} to {high}{_unit(measure)}{among}"
    for (group, change), row in frame.iterrows():
        text = _value(study, measure, row, with_interval=len(frame) == 1 or not briefly)
        is_known = len(measure.frame) == 1 and " vs " in change and not named
        if not (is_known or (briefly and len(frame) == len(measure.frame))):
            text += f" {_moved(group, change)}"
        spoken.append(text)
    return f"{subject} {'are' if len(frame) > 1 else 'is'} {listing(spoken)}"


def _plural(name: str, count: int) -> str:
    return name if count == 1 else re.sub(r"(difference|ratio|coefficient)", r"\1s", name)


def _also(study: Study[Any], measure: EffectMeasure) -> str:
    """A second scale in brief. Of several classes, for the last."""
    group = measure.frame.index[-1][0]
    frame = measure.frame.loc[group]
    name = f"{measure.name} of “{group}”" if group else measure.name
    if len(frame) == 1:
        return figures(study, name, frame.iloc[0].to_dict() | {"p": np.nan}, measure.log_base, measure.unit)
    if group or len(frame) > MOST_SPOKEN:
        return ""
    return f"{_plural(name, len(frame))} {listing(_values(measure, frame))}{_unit(measure)}"


def _values(measure: EffectMeasure, frame: pd.DataFrame) -> list[str]:
    """Some estimates, all to one precision."""
    rows = frame.assign(se=frame["se"].min()).to_dict("records")
    return [spelt_estimate(row, measure.log_base)[0] for row in rows]


def _unit(measure: EffectMeasure) -> str:
    return f" {'percentage points' if measure.unit == '%' else measure.unit}".rstrip()


def how(study: Study[Any], past: bool = False) -> Iterator[str]:
    """Sentences on how the effect was worked out, for Methods and for its table."""
    fit, moves, name = study.fit, study.once(changes), study.phrase(study.focus or "")
    found, plain = study.once(adjusted), study.once(crude)
    verb = "was" if past else "is"
    if isinstance(plain, str):
        yield f"The model of {name} alone could not be fitted. {plain}"
    elif plain:
        kept = " and the random effects" if fit.design.random else " alone"
        kept += ", and no fixed effects" if has_fixed_effects(fit) else ""
        yield f"The crude estimate {verb} from the same model and rows, with {name}{kept}."
    averaged = [each for each in found if each.is_average]
    if averaged or not all(move.column for move in moves):
        is_sampled = not has_estimate(fit) and fit.account.used > MOST_PREDICTED
        rows = f"a random {MOST_PREDICTED:,} rows" if is_sampled else "the rows"
        what = (
            f"The {averaged[0].name}" if averaged and (moves[0].column or len(found) == 1) else "Each effect"
        )
        if not moves[0].column and (ratios := [each.name for each in found if each.log_base]):
            rows += f" (geometric for the {ratios[0]})"  # and so no ratio of average risks or means
        errors = ", with its interval by the delta method" if has_estimate(fit) else ""
        held = f"whose other variables {'kept' if past else 'keep'} their own values"
        held += ", at random effects of zero" if fit.design.random else ""
        yield f"{what} {verb} an average over {rows}, {held}{errors}."
    if has_penalty(fit):
        yield "The penalty shrinks these estimates towards no effect, so they have no intervals."
    elif not past and any(measure.frame["se"].isna().any() for measure in found):
        yield "Where an interval is missing, this model or these data give none."


def under_remedy(study: Study[Any], finding: str) -> str:
    """A sentence on the effect once this finding's remedy is taken, if that is another fit."""
    name, result = study.phrase(study.focus or ""), study.once(remedied).get(finding)
    if result is None:
        return ""
    if isinstance(result, str):
        return f"The effect of {name} under this remedy could not be worked out. {result}"
    text = f"With this remedy, the {stated(study, result.measure, f' for {name}')}"
    if result.before is None:
        return f"{text}."
    return f"{text}; as fitted, the {stated(study, result.before, briefly=True)}."


def sensitivity(study: Study[Any]) -> str:
    """For Results: the effect under the remedy of the concern that moves it most."""
    results = study.once(remedied)
    for finding in study.findings.concerns:
        if finding.remedy.call and isinstance(result := results.get(finding.name), Remedied):
            change = _difference(Call.of(study.fit), finding.remedy.call)
            return f"Refitted {change}, the {stated(study, result.measure)}."
    return ""


def _difference(own: Call, remedy: Call) -> str:
    """How a remedy's fit differs, for a reader who has not seen the remedy."""
    changed = [f"the formula {remedy.formula}"] if remedy.formula != own.formula else []
    changed += [
        f"{name} = {value}" for name, value in remedy.options.items() if own.options.get(name) != value
    ]
    changed += [f"{remedy.method.replace('wild', 'wild bootstrap')} intervals"] if remedy.method else []
    lost = [f"the option {name}" for name in own.options if name not in remedy.options]
    lost += [counted(len(remedy.omit) - len(own.omit), "row")] if remedy.omit != own.omit else []
    parts = [f"by {remedy.model.replace('_', ' ')}"] if remedy.model != own.model else []
    parts += [f"{word} {listing(items)}" for word, items in (("with", changed), ("without", lost)) if items]
    return listing(parts)
