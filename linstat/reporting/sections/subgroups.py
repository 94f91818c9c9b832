"""One variable's effect in each subgroup of the variables that it interacts with."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block, product, scaled
from linstat.core.errors import listing
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.marginal.effects import effects
from linstat.inference.marginal.strata import Stratum
from linstat.models.abilities import has_estimate
from linstat.models.parametric import ParametricFit
from linstat.reporting.content import Cell, Column, Content, Figure, Panel, Row, Table, emphasis
from linstat.reporting.figures import marks
from linstat.reporting.figures.estimates import Record, as_ratios, interval_columns, precise
from linstat.reporting.figures.style import BLUE
from linstat.reporting.predictions import Input, predictor
from linstat.reporting.prose.numbers import exact, p_clause
from linstat.reporting.prose.wording import event, scale
from linstat.reporting.steps import steps
from linstat.reporting.study import Study
from linstat.reporting.variables import variables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LEVELS = 4
"""Of the focus, each but one of which takes a panel."""
MOST_MODIFIERS = 8
_ENDS = ("estimate", "lower", "upper")


class Modifier(NamedTuple):
    """A variable that the focus interacts with."""

    label: str
    subgroups: list[str]
    counts: Array
    """Observations and events, by subgroup and level of the focus."""
    effects: pd.DataFrame
    """By effect of the focus, and then by subgroup."""
    is_cut: bool
    is_whole: bool
    """Whether every level has its subgroup."""

    @property
    def p(self) -> float:
        return float(self.effects["p_differ"].iloc[0])


def subgroups(study: Study[Any], focus: str) -> Iterator[Content]:
    """A table and a forest plot, both named "subgroups", if the focus is in an interaction."""
    fit, design = study.fit, study.fit.design
    if not has_estimate(fit) or fit.solution.model.owners.count(0) > 1 or design.variables[focus].width > 1:
        return
    partners = (name for term in design.terms if focus in term.variables for name in term.variables)
    names = [name for name in dict.fromkeys(partners) if name != focus and design.variables[name].width == 1]
    if not names or len(design.variables[focus].levels or ()) > MOST_LEVELS:
        return
    found = Subgroups(study, focus)
    if modifiers := [each for name in names[:MOST_MODIFIERS] if (each := found.modifier(name))]:
        yield from found.content(modifiers, [study.label(name) for name in names[MOST_MODIFIERS:]])


@dataclass(frozen=True, eq=False)
class Subgroups:
    study: Study[ParametricFit]
    focus: str

    @property
    def levels(self) -> tuple[str, ...]:
        return self.study.fit.design.variables[self.focus].levels or ()

    @property
    def has_events(self) -> bool:
        return self.study.fit.design.response.kind == "event"

    @property
    def in_ratios(self) -> bool:
        """Not where a variable acts through several parts, of which a ratio would tell only one."""
        fit = self.study.fit
        return bool(fit.ratio_kind) and "part" not in fit.estimate.index.names

    @property
    def on_link(self) -> bool:
        """Ratios and a latent response's shifts are; a probit's or a gamma's differences read better."""
        fit = self.study.fit
        return self.in_ratios or fit.family.has_classes or fit.link == "identity"

    def modifier(self, name: str) -> Modifier | None:
        """None where it has one subgroup, or the focus has no slope."""
        study, typical, moved = self.study, self.study.once(predictor), Input(name)
        if is_cut := not typical.is_discrete(moved):
            values, labels, edges = self._thirds(name)
        else:
            values, edges = typical.path(moved), None
            labels = [typical.spell(moved, value) for value in values]
        if len(values) < 2:
            return None
        strata = [Stratum({name: place}, {}, {name: value}) for place, value in enumerate(values)]
        rows = study.rows if study.affords(200, len(strata)) else Rows.of(study.sample)
        linked = "link" if self.on_link else "response"
        table = effects(study.fit.estimate, rows, [self.focus], study.level, strata, linked)
        if not len(table):
            return None
        is_whole = len(values) >= len(typical.levels(moved) or ())
        count = partial(_counts, name, values, edges, self.focus, len(self.levels))
        return Modifier(study.label(name), labels, study.rows.sum(count), table, is_cut, is_whole)

    def content(self, modifiers: list[Modifier], left_out: list[str]) -> Iterator[Content]:
        study, name = self.study, self.study.label(self.focus)
        keys = list(modifiers[0].effects.index.unique(0))
        step = study.once(steps).numbers.get(self.focus, 1)
        changes = dict.fromkeys(keys, f"{name}, per {'unit' if step == 1 else exact(step)}")
        spread = study.once(variables).numbers.get(self.focus)
        if spread and spread.is_binary and spread.high - spread.low == step and self.on_link:
            changes = dict.fromkeys(keys, f"{name}: {exact(spread.high)} vs {exact(spread.low)}")
        compared = {key: [0] for key in keys}
        if self.levels:
            places = {f"{self.focus}[{level}]": place for place, level in enumerate(self.levels)}
            (base,) = (place for key, place in places.items() if key not in keys)
            changes = {key: f"{name}: {self.levels[places[key]]} vs {self.levels[base]}" for key in keys}
            compared = {key: [base, places[key]] for key in keys}
        in_points = self.has_events and not self.on_link
        measure = (scale(study).measure if self.in_ratios else "difference").capitalize()
        error = pd.concat([each.effects["se"] for each in modifiers]).median()  # one precision for all
        spell = partial(self._spelt, 100 * step if in_points else step, error)

        note = "All come from the one model, with each subgroup's value given to every row in turn."
        if any(each.is_cut for each in modifiers):
            note += " A number is cut into thirds, and the estimate is that at each third's median."
        note += " The p-value for interaction is Wald's test that the subgroups' effects are equal"
        note += ", for all comparisons at once." if len(keys) > 1 else "."
        if partly := [each.label for each in modifiers if not each.is_whole]:
            note = f"Only the commonest levels of {listing(partly)} are shown and tested. {note}"
        if left_out:
            note = f"There is no room for {listing(left_out, most=4)}. {note}"
        units = scale(study).units if self.on_link else study.response
        axis = f"{measure} (log scale)" if self.in_ratios else f"Difference in {units}"
        if in_points:
            axis = f"Difference in the probability of {event(study)}, in percentage points"
        panels = [self._panel(modifiers, key, compared[key], spell, changes[key], axis) for key in keys]
        lines = f"Each point is an estimate and each line its {study.confidence} interval."
        yield Figure(
            "subgroups", f"Subgroup analysis of {study.phrase(self.focus)}", f"{lines} {note}", panels
        )

        size = "Events/n" if self.has_events else "n"
        columns = [Column("Subgroup", "text")]
        columns += [Column(level, group=size) for level in self.levels] or [Column(size)]
        columns += [Column(measure), *interval_columns(study), Column("Interaction p", "p")]
        rows: list[Row] = []
        for key in keys:
            rows += [Row([changes[key]], "part")] if len(keys) > 1 else []
            for each in modifiers:
                rows.append(Row([each.label, *[None] * (len(columns) - 2), each.p], "heading"))
                records = each.effects.loc[key].to_dict("records")
                for label, counts, record in zip(each.subgroups, each.counts, records, strict=True):
                    rows.append(Row([label, *map(self._size, counts), *spell(record)], "member"))
        title = f"Subgroup analysis of {changes[keys[0]] if len(keys) == 1 else name}"
        points = " Differences are in percentage points." if in_points else ""
        blanks = " It stands beside its variable, and is blank in the rows below."
        yield Table("subgroups", title, columns, rows, note + blanks + points)

    def _thirds(self, name: str) -> tuple[Array, list[str], Array]:
        """The median, the name and the upper edge of each."""
        sample, spell = self.study.sample, partial(self.study.once(predictor).spell, Input(name))
        values = sample.columns[name]

        def quantile(own: Any, shares: Any) -> Array:
            counts = None if sample.count is None else sample.count[own]
            return np.quantile(values[own], shares, weights=counts, method="inverted_cdf")

        edges = np.unique(quantile(slice(None), [1 / 3, 2 / 3]))
        edges = edges[edges < values.max()]
        if not len(edges):  # most rows have the greatest value
            edges = np.unique(values)[-2:-1]
        thirds = np.searchsorted(edges, values)
        medians = np.array([quantile(thirds == place, 0.5) for place in range(len(edges) + 1)])
        ends = list(map(spell, edges))
        middle = [f"over {ends[0]}, up to {ends[1]}"] if len(ends) == 2 else []
        return medians, [f"up to {ends[0]}", *middle, f"over {ends[-1]}"] if ends else [], edges

    def _spelt(self, step: float, error: float, record: Record) -> list[Cell]:
        if np.isnan(record["estimate"]):
            return [emphasis("not estimable")]
        stepped = {key: step * record[key] for key in _ENDS} | {"se": step * error}
        return [*(as_ratios(stepped, *_ENDS) if self.in_ratios else precise(stepped, *_ENDS, digits=2))]

    def _size(self, counts: Array) -> str:
        return f"{counts[1]:,.0f}/{counts[0]:,.0f}" if self.has_events else f"{counts[0]:,.0f}"

    def _panel(
        self, modifiers: list[Modifier], key: str, levels: list[int], spell: Any, title: str, axis: str
    ) -> Panel:
        labels, sizes, texts, points = [], [], [], []
        for each in modifiers:
            labels.append(each.label)
            sizes.append("")
            texts.append(f"interaction {p_clause(each.p)}" if np.isfinite(each.p) else "")
            points.append([np.nan] * 3)
            for label, counts, record in zip(
                each.subgroups, each.counts, each.effects.loc[key].to_dict("records"), strict=True
            ):
                cells = spell(record)
                labels.append(label)
                sizes.append(self._size(counts[levels].sum(axis=0)))
                has_ends = np.isfinite(record["lower"])
                texts.append(
                    "{} ({} to {})".format(*(cell.text for cell in cells)) if has_ends else cells[0].text
                )
                points.append([cell.value for cell in cells] if len(cells) == 3 else [np.nan] * 3)
        headings = [place for place, size in enumerate(sizes) if not size]
        columns = {
            "Events/n" if self.has_events else "n": sizes,
            f"Estimate ({self.study.confidence} CI)": texts,
        }
        is_ratio = self.in_ratios

        def draw(axes: "Axes") -> None:
            centre, lower, upper = np.array(points).T
            if is_ratio:
                axes.set_xscale("log")
                centre, lower, upper = (each.clip(1e-40, 1e40) for each in (centre, lower, upper))
            heights = np.arange(1, len(labels) + 1)
            marks.rule(axes, x=float(is_ratio))
            marks.segments(axes, (lower, upper), (heights, heights), BLUE)
            axes.plot(centre, heights, "s", ms=4.5, color=BLUE)
            marks.name_rows(axes, ["", *labels], 1.3)
            for place in headings:
                axes.get_yticklabels()[place + 1].set_fontweight("bold")
            marks.text_columns(axes, columns)
            marks.name_axes(axes, axis, "", title)

        alt = f"Forest plot of {title}, within {listing(each.label for each in modifiers)}."
        return Panel(draw, alt, 5.2, marks.rows_height(len(labels) + 2))


def _counts(name: str, values: Array, edges: Array | None, focus: str, levels: int, block: Block) -> Array:
    column = block.columns[name]
    if edges is None:
        members = [column == value for value in values]
    else:
        members = [np.searchsorted(edges, column) == place for place in range(len(values))]
    people = scaled(np.ones(len(block)), product(block.count, block.trials))
    arms = block.columns[focus] if levels else np.zeros(len(block), int)
    sums = [
        [np.bincount(arms[own], each[own], max(levels, 1)) for each in (people, people * block.y)]
        for own in members
    ]
    return np.array(sums, float).transpose(0, 2, 1)
