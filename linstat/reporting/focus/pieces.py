"""What a focus adds to a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.core.errors import LinstatError, listing
from linstat.design.language.tokens import quote
from linstat.reporting.content import Cell, Column, Content, Figure, Panel, Paragraph, Row, Table
from linstat.reporting.figures.estimates import as_ratios, forest, precise
from linstat.reporting.focus import words
from linstat.reporting.focus.changes import is_categorical
from linstat.reporting.focus.effect import EffectMeasure, adjusted, adjusted_for, changes, measures
from linstat.reporting.focus.remedies import Remedied, remedied
from linstat.reporting.prose.numbers import p_clause
from linstat.reporting.prose.wording import topic
from linstat.reporting.sections.subgroups import subgroups
from linstat.reporting.study import Study

MOST_DRAWN = 12
MOST_GROUPS = 8
MOST_SERIES = 4
CRUDE_COLOUR = 1
PANEL_WIDTH = 3.7
"""In inches: two fit abreast."""
_ENDS = ("estimate", "lower", "upper")


def opening(study: Study[Any]) -> Iterator[Content]:
    yield Paragraph(words.effect_sentence(study), "lead")
    versions = [_versions(study, measure) for measure in study.once(adjusted)]
    if panels := [panel for each in versions if (panel := _panel(each))]:
        caption = _reading(study, [each for own in versions for each in own.values()])
        yield Figure("focus", _title(study), caption, panels)


def table(study: Study[Any]) -> Iterator[Content]:
    versions = [_versions(study, measure) for measure in study.once(adjusted)]
    names = max([list(own) for own in versions], key=len)
    columns = [Column("Change", "text")]
    for name in names:
        group = f"{name}, with {study.confidence} CI" if len(names) > 1 else f"With {study.confidence} CI"
        columns += [Column(header, group=group) for header in ("Estimate", "Lower", "Upper")]
    columns.append(Column("p", "p", group=columns[-1].group))
    rows = []
    for own in versions:
        measure = own[names[-1]]
        rows.append(Row([_heading(measure)], "heading"))
        for key, p in measure.frame["p"].items():
            cells = [cell for name in names for cell in _cells(own.get(name), key)]
            rows.append(Row([words.row_name(key), *cells, None if np.isnan(p) else p], "member"))
    made = Table("focus", _title(study), columns, rows, " ".join(words.how(study)))
    if all(measure.frame["se"].isna().all() for own in versions for measure in own.values()):
        made = _estimates_only(made, names)
    yield made.explaining("A cell is blank where there is no such number.")


def characteristics(study: Study[Any]) -> Iterator[Content]:
    """Table 1, by the focus."""
    if study.focus and is_categorical(study, study.focus) and len(study.once(changes)) < MOST_GROUPS:
        yield from _described(study, study.focus)


def sample_table(study: Study[Any]) -> list[Content]:
    """Table 1 for a paper: by the focus where that makes groups, and otherwise of the whole sample."""
    grouped = list(characteristics(study)) if study.has_focus else []
    return grouped or list(_described(study, None))


def _described(study: Study[Any], by: str | None) -> Iterator[Content]:
    design = study.fit.design
    others = [name for name, variable in design.variables.items() if name != by and variable.width == 1]
    used = [*others, *design.response.variables, *([by] if by else [])]
    if others:
        labels = {name: text for name, text in study.labels.items() if name in used}
        try:
            yield linstat.describe(study.fit, by=by and quote(by), labels=labels).content
        except LinstatError as error:
            yield Paragraph(f"There is no table of the sample's characteristics. {error}", "aside")


def in_subgroups(study: Study[Any]) -> Iterator[Content]:
    yield from study.once(_subgroups)


def interaction_tests(study: Study[Any]) -> str:
    """For Results: whether the effect differs between subgroups."""
    phrases = {study.label(name): study.phrase(name) for name in study.fit.design.variables}
    rows = [row for block in study.once(_subgroups) if isinstance(block, Table) for row in block.rows]
    headings = [row.cells for row in rows if isinstance(row, Row) and row.style == "heading"]
    tested = {phrases[str(name)]: p for name, *_, p in headings if isinstance(p, float) and np.isfinite(p)}
    said = [f"{p_clause(p)} for {phrase}" for phrase, p in tested.items()]
    return (
        f"Testing whether this association differs between subgroups gave {listing(said, most=8)}."
        if said
        else ""
    )


def _subgroups(study: Study[Any]) -> list[Content]:
    # A subgroup's slope is per unit, which is no step of a number that enters by its logarithm or a curve.
    if all(move.step for move in study.once(changes)) or is_categorical(study, study.focus or ""):
        return list(subgroups(study, study.focus or ""))
    return []


def under_remedies(study: Study[Any]) -> Iterator[Content]:
    """One figure of the effect as fitted, and in the fit that each finding's remedy gives."""
    results = study.once(remedied)
    versions: list[tuple[str, EffectMeasure]] = []
    for finding in study.findings:
        if isinstance(result := results.get(finding.name), Remedied):
            versions += [("As fitted", result.before)] if result.before else []
            versions.append((topic(finding.name).capitalize(), result.measure))
    if panels := _by_scale(versions):
        caption = "Each row but “As fitted” is the fit that one finding's remedy gives. "
        caption += _reading(study, [measure for _, measure in versions])
        if len(panels) > 1:
            caption += " A remedy that changes the scale has its own axis."
        yield Figure("focus-remedies", f"{_title(study)}, under each remedy", caption, panels)


def across_models(studies: Mapping[str, Study[Any]]) -> Iterator[Content]:
    """For a comparison: the effect in each model that has the focus."""
    having = {name: study for name, study in studies.items() if study.has_focus}
    if not having:
        return
    first = next(iter(having.values()))
    found = {name: measures(first, study.fit)[0] for name, study in having.items()}
    sentences = [words.side_by_side(first, found)]
    for name, study in having.items():
        if partners := words.modifiers(study):
            sentences.append(f"In {name} the effect is averaged over {partners}.")
    yield Paragraph(" ".join(sentences), "lead")
    if panels := _by_scale(list(found.items())):
        yield Figure("focus", _title(first), _reading(first, list(found.values())), panels)


def _title(study: Study[Any]) -> str:
    return f"The association of {study.phrase(study.focus or '')} with {study.outcome}"


def _versions(study: Study[Any], measure: EffectMeasure) -> dict[str, EffectMeasure]:
    beside = words.crude_beside(study, measure)
    own = {"Adjusted" if adjusted_for(study) else "Estimate": measure}
    return {"Crude": beside} | own if beside else own


def _heading(measure: EffectMeasure) -> str:
    unit = "percentage points" if measure.unit == "%" else measure.unit
    return f"{measure.name.capitalize()} ({unit})" if unit else measure.name.capitalize()


def _cells(measure: EffectMeasure | None, key: Any) -> list[Cell]:
    if measure is None:
        return [None] * len(_ENDS)
    record, base = measure.frame.loc[key], measure.log_base
    numbers = as_ratios(record, *_ENDS, base=base) if base else precise(record, *_ENDS, digits=2)
    return [None if np.isnan(number.value) else number for number in numbers]


def _estimates_only(table: Table, names: Sequence[str]) -> Table:
    rows = [Row([row.cells[0], *row.cells[1:-1:3]], row.style) for row in table.rows if isinstance(row, Row)]
    return replace(table, columns=[table.columns[0], *map(Column, names)], rows=rows)


def _reading(study: Study[Any], shown: Sequence[EffectMeasure]) -> str:
    has_lines = any(each.frame["se"].notna().any() for each in shown)
    lines = f" and each line its {study.confidence} interval" if has_lines else ""
    text = f"Each point is an estimate{lines}. The dashed line is no association."
    if len(moves := study.once(changes)) == 1:
        wording = moves[0].wording
        if isinstance(wording, str):
            return f"The estimates are for {wording}. {text}"
        return f"The estimates compare the outcome {wording[0]} with that {wording[1]}. {text}"
    if any(len(each.frame) > MOST_SERIES for each in shown):
        text += " Of many comparisons, only the first are drawn."
    return text


def _drawn(measure: EffectMeasure) -> pd.DataFrame:
    return measure.frame[list(_ENDS)] * (measure.log_base or 1)


def _panel(versions: Mapping[str, EffectMeasure]) -> Panel | None:
    """A row for each change, with a series for each version."""
    first = next(iter(versions.values()))
    if len(first.frame) == 1:
        return _across(versions)
    series = {name: _drawn(each)[:MOST_DRAWN] for name, each in versions.items()}
    return _forest(_names(first)[:MOST_DRAWN], series, first, colours=(CRUDE_COLOUR, 0)[-len(series) :])


def _across(versions: Mapping[str, EffectMeasure]) -> Panel | None:
    """A row for each version, with a series for each change."""
    first = next(iter(versions.values()))
    series = {
        name: pd.DataFrame([_drawn(each).loc[key] for each in versions.values()])
        for name, key in zip(_names(first), first.frame.index[:MOST_SERIES], strict=False)
    }
    # A class keeps its colour, and ratios have none for the first, against which the others are set.
    start = int(bool(first.log_base and first.frame.index[0][0]))
    return _forest(list(versions), series, first, colours=range(start, start + len(series)))


def _names(measure: EffectMeasure) -> list[str]:
    """Of its rows. Where classes share one change, the caption names that."""
    index = measure.frame.index
    return (
        [key[0] or key[1] for key in index] if len(index.unique(1)) == 1 else list(map(words.row_name, index))
    )


def _by_scale(versions: Sequence[tuple[str, EffectMeasure]]) -> list[Panel]:
    """A panel for each set of them that can share an axis."""
    scales: dict[EffectMeasure, dict[str, EffectMeasure]] = {}
    for name, measure in versions:
        scales.setdefault(next(filter(measure.matches, scales), measure), {})[name] = measure
    return [panel for own in scales.values() if (panel := _across(own))]


def _forest(
    labels: list[str], series: Mapping[str, pd.DataFrame], measure: EffectMeasure, colours: Sequence[int]
) -> Panel | None:
    if not any(frame["estimate"].notna().any() for frame in series.values()):
        return None
    axis = _heading(measure) + (" (log scale)" if measure.log_base else "")
    panel = forest(labels, series, axis, measure.log_base is not None, colours)
    return replace(panel, width=PANEL_WIDTH if panel.width < 4.8 else panel.width)
