"""The coefficients of several fits, in one table and one plot."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.core.errors import listing
from linstat.models.abilities import has_coefficients, has_intervals
from linstat.models.comparison import MOST_SHOWN, Comparison
from linstat.models.fit import Fit
from linstat.reporting.content import (
    Cell,
    Column,
    Content,
    Figure,
    Number,
    Row,
    Table,
    emphasis,
)
from linstat.reporting.exports.grid import full_rows
from linstat.reporting.figures.estimates import APART, bases, classes_of, forests, lines
from linstat.reporting.figures.style import PALETTE
from linstat.reporting.prose.numbers import to_precision
from linstat.reporting.prose.wording import scale
from linstat.reporting.sections.goodness import STATISTICS, statistic
from linstat.reporting.steps import steps, with_step
from linstat.reporting.study import Study

MOST_IN_FOREST = 14


def _coefficients(study: Study[Any]) -> pd.DataFrame:
    fit = study.fit
    if not has_coefficients(fit):
        return pd.DataFrame(columns=["estimate"])
    return fit.coefficients(study.level) if has_intervals(fit) else fit.coefficients()


def estimates(comparison: Comparison, each: Sequence[Study[Fit]]) -> Iterator[Content]:
    studies = dict(zip(comparison.fits, each, strict=True))
    frames = {name: frame for name, study in studies.items() if len(frame := _coefficients(study))}
    if not frames:
        return
    records = [frame.to_dict("index") for frame in frames.values()]
    terms: dict[str, dict[Any, Any]] = {}
    for term in (term for name in frames for term in studies[name].once(lines) if term):
        terms.setdefault(term[0].label, {}).update({(line.name, line.label): line for line in term})
    folded = {
        label: [
            "Yes" if any(name in frame.index.unique(-1) for name, _ in term) else "No"
            for frame in frames.values()
        ]
        for label, term in terms.items()
        if sum(name is not None for name, _ in term) > MOST_SHOWN
    }
    rows: list[Row] = []
    labels: dict[Any, str] = {}
    for group in dict.fromkeys(group for frame in frames.values() for group in classes_of(frame)):
        rows += [] if group is None else [Row([str(group)], "part")]
        for label, members in terms.items():
            if label in folded:
                rows.append(Row([f"{label} (fixed effects)", *folded[label]]))
                continue
            for line in members.values():
                key = line.name if group is None else (group, line.name)
                if line.name is None:
                    if line.style == "heading":
                        rows.append(Row([line.label], "heading"))
                elif any(found := [table.get(key) for table in records]):
                    owner = next(study for study in each if line.name in study.fit.design.names)
                    step = owner.once(steps).columns.get(line.name, 1) if owner.per else 1
                    named = with_step(owner, line.label, line.name) if owner.per else line.label
                    rows += _estimate_rows(named, line.style, found, step)
                    name = owner.term(line.name)
                    labels[key] = name if group is None else f"{group} · {name}"
    rows += _statistic_rows(comparison.statistics().loc[list(frames)])
    units = {name: scale(studies[name]).units for name in frames}
    notes = ["Standard errors are in brackets.", *_references(studies, folded), *comparison.notes]
    if len(set(units.values())) > 1:
        notes.append(f"The units differ: {listing(f'{unit} in {name}' for name, unit in units.items())}.")
    else:
        notes.insert(0, f"Coefficients are on the scale of {min(units.values())}.")
    yield Table(
        "estimates",
        "Coefficients side by side",
        [Column("Term", "text"), *map(Column, frames)],
        rows,
        " ".join(notes),
    ).explaining("A cell is blank where a model lacks the term or the measure.")
    yield from _ratios({name: fit for name, fit in comparison.fits.items() if fit.ratio_kind}, each)
    yield from _forest(each, frames, labels, set(units.values()))


def _ratios(fits: dict[str, Fit], each: Sequence[Study[Fit]]) -> Iterator[Content]:
    study = each[0]
    if any(fit.design.terms for fit in fits.values()):
        labels = {name: study.label(name) for fit in fits.values() for name in fit.design.response.variables}
        chosen = [own.once(steps) for own in reversed(each) if own.fit.ratio_kind]
        per = {name: size for own in chosen for name, size in own.sizes.items()}
        made = linstat.table(
            fits, labels={**labels, **study.labels}, level=study.level, statistics=[], per=per
        )
        # A logarithm's step is a number to `table`, and has a name here.
        names = {
            f"per {own.columns[column]:,.12g}": text for own in chosen for column, text in own.names.items()
        }
        rows = [
            Row([_renamed(row.cells[0], names), *row.cells[1:]], row.style) for row in full_rows(made.content)
        ]
        ratios = replace(made.content, name="ratios", title="Ratios side by side", rows=rows)
        yield ratios.explaining("A cell is blank where a model lacks the term.")


def _renamed(label: Cell, names: dict[str, str]) -> Cell:
    if not isinstance(label, str):
        return label
    name, comma, step = label.rpartition(", ")
    return name + comma + names.get(step, step)


def _estimate_rows(label: str, style: Any, found: list[dict[str, float] | None], step: float) -> list[Row]:
    values: list[Cell] = []
    errors: list[Cell] = []
    for record in found:
        se = step * record.get("se", np.nan) if record else np.nan
        aliased = record and np.isnan(record["estimate"])
        values.append(
            emphasis("aliased")
            if aliased
            else to_precision(step * record["estimate"], se)
            if record
            else None
        )
        errors.append(Number(se, f"({to_precision(se, se).text})") if np.isfinite(se) else None)
    return [Row([label, *values], style), *([Row([None, *errors], "continued")] if any(errors) else [])]


def _statistic_rows(table: pd.DataFrame) -> list[Row]:
    return [
        Row([STATISTICS[key][0], *(statistic(key, value) for value in table[key])], "" if place else "total")
        for place, key in enumerate(table.columns)
    ]


def _references(studies: dict[str, Study[Fit]], folded: Container[str]) -> list[str]:
    pairs = dict.fromkeys(
        f"{level} for {study.term(name)}"
        for study in studies.values()
        for name, level in study.fit.design.references.items()
        if study.term(name) not in folded
    )
    return [f"Reference levels: {listing(pairs)}."] if pairs else []


def _forest(
    each: Sequence[Study[Fit]], frames: dict[str, pd.DataFrame], labels: dict[Any, str], units: set[str]
) -> Iterator[Content]:
    hidden = {"Intercept", *(name for study in each for name in bases(study))}
    keys = [key for key in labels if (key[1] if isinstance(key, tuple) else key) not in hidden]
    tables = {name: frame.to_dict("index") for name, frame in list(frames.items())[: len(PALETTE)]}
    shared = sorted(keys, key=lambda key: -sum(key in table for table in tables.values()))[:MOST_IN_FOREST]
    shown = [key for key in keys if key in shared]
    if not shown:
        return
    columns = [key[1] if isinstance(key, tuple) else key for key in shown]
    owners = [next(study for study in each if name in study.fit.design.names) for name in columns]
    sizes = [study.once(steps).columns[name] for study, name in zip(owners, columns, strict=True)]
    series = {
        name: pd.DataFrame([table.get(key, {}) for key in shown]).mul(sizes, axis=0)
        for name, table in tables.items()
    }
    caption = f"Each point is an estimate and each line its {each[0].confidence} interval."
    if any(len(term.factors) > 1 for study in each for term in study.fit.design.terms):
        caption += " A term changes its meaning in a model where it is part of an interaction."
    if len(shown) < len(keys):
        caption += f" Shown are the first {len(shown)} of the terms that most models share."
    axis = f"Difference in {min(units)}" if len(units) == 1 else "Coefficient, in each model's own units"
    names = [
        with_step(study, labels[key], name) for study, key, name in zip(owners, shown, columns, strict=True)
    ]
    panels = forests(names, series, axis)
    yield Figure(
        "forest", "Coefficients across the models", caption + (APART if len(panels) > 1 else ""), panels
    )
