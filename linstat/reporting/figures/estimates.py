"""Tables and forest plots of estimates, for any model that has coefficients."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.core.layout import Factor, Levels
from linstat.reporting.content import Cell, Column, Number, Panel, Row, Table, Text, emphasis
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import MARKERS, colour
from linstat.reporting.prose.naming import parts_of
from linstat.reporting.prose.numbers import ratio, to_precision
from linstat.reporting.steps import in_steps, with_step
from linstat.reporting.study import Study
from linstat.reporting.variables import variables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABEL_ROOM = 2.3
DWARFED = 25
"""A row whose interval reaches this many times less far than another's would seem to show nothing."""
APART = " The smaller estimates have an axis of their own."
INTERACTING = (
    "A term that is also in an interaction applies where the other variable is zero or at its reference."
)
OF_RATIOS = "An interaction's own row is a ratio of two ratios."

Record = Mapping[str, float]


class Line(NamedTuple):
    """A row of a table of coefficients."""

    label: str
    style: Any
    name: str | None
    """Its design column; None for a factor's heading or its reference level."""


def lines(study: Study[Any]) -> list[list[Line]]:
    """The rows of the intercept and of each term. A factor has a heading, and its reference has a row."""
    design = study.fit.design
    groups = [[Line(study.label("Intercept"), "", design.names[0])]] if design.layout.intercept else []
    for place, term in enumerate(design.terms):
        names, (coding, *others) = design.names[term.span], design.layout.terms[place]
        if not (len(names) > 1 if others else isinstance(coding, Levels)):
            groups.append([Line(study.term(name), "", name) for name in names])
            continue
        members = [
            Line(" × ".join(part.suffix for part in parts if part.suffix is not None), "member", name)
            for name, parts in zip(names, parts_of(design, place), strict=True)
        ]
        if not others and _has_reference(coding):
            members.insert(0, Line(design.references[term.label], "member", None))
        groups.append([Line(study.term(term.label), "heading", None), *members])
    return groups


def flat_lines(study: Study[Any]) -> list[list[Line]]:
    """A row a design column, each naming the level that it is compared with."""
    return [[Line(label, "", name)] for name, label in study.once(full_names).items()]


def full_names(study: Study[Any]) -> dict[str, str]:
    """By design column, as in "species: Gentoo (vs Adelie)"."""
    design = study.fit.design
    names = {name: study.term(name) for name in design.names}
    for term, (coding, *others) in zip(design.terms, design.layout.terms, strict=True):
        if not others and _has_reference(coding):
            names |= {
                name: f"{names[name]} (vs {design.references[term.label]})"
                for name in design.names[term.span]
            }
    return names


def as_read(study: Study[Any], label: str, column: str) -> str:
    """A design column's label, with its step, and with any value far from the data at which it applies."""
    return with_step(study, label, column) + study.once(_beyond_the_data).get(column, "")


def _beyond_the_data(study: Study[Any]) -> dict[str, str]:
    """In a * x, the coefficient of a is for x = 0, which may be a newborn in a study of adults."""
    design = study.fit.design
    found: dict[str, str] = {}
    crossed = [term.factors for term in design.terms if len(term.factors) > 1]
    numbers = study.once(variables).numbers if crossed else {}
    beyond = {name for name, spread in numbers.items() if not spread.low <= 0 <= spread.high}
    for term in design.terms if beyond else ():
        own = set(term.factors)
        partners = (name for wider in crossed if own < set(wider) for name in wider if name not in own)
        if zeros := [f"{study.phrase(name)} = 0" for name in dict.fromkeys(partners) if name in beyond]:
            found |= dict.fromkeys(design.names[term.span], f" (at {listing(zeros, most=3)})")
    return found


def _has_reference(coding: Factor) -> bool:
    return isinstance(coding, Levels) and coding.omit is not None and not coding.sum_to_zero


def coefficient_table(
    study: Study[Any],
    name: str,
    title: str,
    frame: pd.DataFrame,
    columns: Sequence[Column],
    cells: Callable[[Record], Sequence[Cell]],
    note: Text = "",
    compact: bool = False,
    stepped: bool = False,
) -> Table:
    """A table with a row for each design column that `frame` has, by class if it is indexed so.

    `cells` turns one of its rows into the cells under `columns`. A compact table has no reference rows.
    A `stepped` one gives each number for its step, and not per unit, as all do once the reader names a step.
    """
    stepped = stepped or bool(study.per)
    records, rows = (in_steps(study, frame) if stepped else frame).to_dict("index"), []
    for group in classes_of(frame):
        if group is not None:
            rows.append(Row([f"{group} against {study.fit.design.response.levels[0]}"], "part"))
        for term in study.once(flat_lines if compact else lines):
            found = [records.get(line.name if group is None else (group, line.name)) for line in term]
            for line, record in zip(term, found, strict=True) if any(found) else ():
                if line.name is None:
                    marked = [emphasis("reference")] if line.style == "member" else []
                    rows.append(Row([line.label, *marked], line.style))
                elif record is not None:
                    aliased = np.isnan(record.get("estimate", 0))
                    label = as_read(study, line.label, line.name) if stepped else line.label
                    rows.append(
                        Row([label, *([emphasis("aliased")] if aliased else cells(record))], line.style)
                    )
    return Table(name, title, [Column("Term", "text"), *columns], rows, note)


def classes_of(frame: pd.DataFrame) -> list[Any]:
    """The classes by which it is indexed, or just None."""
    return list(frame.index.unique(0)) if frame.index.nlevels > 1 else [None]


def interval_columns(study: Study[Any], group: str = "") -> list[Column]:
    return [Column(end, group=group or f"{study.confidence} CI") for end in ("Lower", "Upper")]


def precise(record: Record, *keys: str, digits: int = 3) -> list[Number]:
    """Some of an estimate's numbers, to the precision that its standard error allows."""
    return [to_precision(record[key], record["se"], digits) for key in keys]


def as_ratios(record: Record, *keys: str, base: float = 1.0) -> list[Number]:
    """The same for the exponentials of numbers on a logarithmic scale."""
    return [ratio(base * record[key], base * record["se"]) for key in keys]


def slopes(study: Study[Any], frame: pd.DataFrame) -> pd.DataFrame:
    """A table of coefficients without the intercept's rows."""
    design = study.fit.design
    return frame[frame.index.get_level_values(-1) != design.names[0]] if design.layout.intercept else frame


def bases(study: Study[Any]) -> dict[str, str]:
    """The design columns of splines and orthogonal polynomials, each with its curve's name."""
    return {
        name: study.term(factor)
        for term in study.fit.design.terms
        for factor in term.factors
        if factor.startswith(("ns(", "bs(", "poly(")) and factor in study.fit.design.learned
        for name in study.fit.design.names[term.span]
    }


def readable(study: Study[Any], frame: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The slopes that mean something one by one, and a sentence on the rest, if there are any."""
    frame, curves = slopes(study, frame), bases(study)
    note = (
        f" The model also has {listing(dict.fromkeys(curves.values()))}. A curve's coefficients cannot be "
        "interpreted one by one, and are left out here."
    )
    return frame[~frame.index.get_level_values(-1).isin(curves)], note if curves else ""


def stepped_forest(
    study: Study[Any], frame: pd.DataFrame, axis: str, ratios: bool, colours: Sequence[int] = ()
) -> list[Panel]:
    """Coefficients for their numbers' steps, with a series for each class."""
    frame, names = in_steps(study, frame), frame.index.unique(-1)
    series = {
        str(group): (frame if group is None else frame.loc[group]).reindex(names)
        for group in classes_of(frame)
    }
    labels = [as_read(study, study.term(name), name) for name in names]
    return forests(labels, series, axis, ratios, colours)


def forests(
    labels: Sequence[str],
    series: Mapping[str, pd.DataFrame],
    axis: str,
    ratios: bool = False,
    colours: Sequence[int] = (),
) -> list[Panel]:
    """A `forest`, and a second for the rows that the others' axis would shrink to a dot at no effect."""
    ends = [
        table.reindex(columns=["estimate", "lower", "upper"]).to_numpy(float) for table in series.values()
    ]
    reach = np.nan_to_num(np.abs(np.hstack(ends)), posinf=0).max(axis=1)
    small = reach < reach.max() / DWARFED
    return [
        forest(
            [label for label, shown in zip(labels, rows, strict=True) if shown],
            {name: table[rows] for name, table in series.items()},
            axis,
            ratios,
            colours,
            aligned=labels,
        )
        for rows in (~small, small)
        if rows.any()
    ]


def forest(
    labels: Sequence[str],
    series: Mapping[str, pd.DataFrame],
    axis: str,
    ratios: bool = False,
    colours: Sequence[int] = (),
    aligned: Sequence[str] = (),
) -> Panel:
    """Points with their intervals, a row for each label.

    Each series has `estimate` and perhaps `lower` and `upper`, in the labels' order. With `ratios` they are
    logarithms, and are shown as ratios. `colours` has each series' place in the palette, and `aligned`
    the labels of other panels whose width it shares.
    """
    widest = max(map(marks.width_of, [*labels, *aligned]))
    depth = max(0.55 + 0.45 * len(series), 1.55 if widest > LABEL_ROOM else 1)
    height = marks.rows_height(round(len(labels) * depth)) + 0.2 * (len(series) > 1)
    alt = f"Forest plot, with a row for each of {', '.join(labels[:12])}. The axis is: {axis}."
    draw = partial(_draw_forest, labels, series, axis, ratios, colours or range(len(series)))
    return Panel(draw, alt, min(3.5 + widest, 5.2), height)


def _draw_forest(
    labels: Sequence[str],
    series: Mapping[str, pd.DataFrame],
    axis: str,
    ratios: bool,
    colours: Sequence[int],
    axes: "Axes",
) -> None:
    if ratios:
        axes.set_xscale("log")
    marks.rule(axes, x=float(ratios))
    for place, (hue, (name, table)) in enumerate(zip(colours, series.items(), strict=False)):
        values = table.reindex(columns=["estimate", "lower", "upper"]).to_numpy(float)
        centre, lower, upper = (np.exp(values.clip(-100, 100)) if ratios else values).T
        heights = np.arange(len(labels)) + (place - (len(series) - 1) / 2) * 0.62 / len(series)
        marks.segments(axes, (lower, upper), (heights, heights), colour(hue))
        shape, label = MARKERS[hue % len(MARKERS)], marks.series(name) if len(series) > 1 else None
        axes.plot(centre, heights, ls="", marker=shape, ms=5, color=colour(hue), label=label)
    marks.name_rows(axes, labels, LABEL_ROOM, lines=2)
    marks.guides(axes, len(labels))
    axes.set_xlabel(axis)
