"""Adjusted predictions, drawn: a panel for each of the variables that matter most."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.models.abilities import has_coefficients, has_estimate, has_random_effects
from linstat.reporting.content import Content, Figure, Panel, Paragraph
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import FAINT, GREY, MARKERS, PALETTE, colour
from linstat.reporting.predictions import MOST_LEVELS, MOST_LINES, Input, Predicted, Predictor, predictor
from linstat.reporting.prose.numbers import significant
from linstat.reporting.prose.wording import LOGARITHMS, undoing
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 6
MOST_RANKED = 200
FLATTENED = 0.4
"""Panels that together fill less than this share of an axis are hard to read on it."""

Limits = tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Curves:
    """The predictions along one input: a line for each class, or for each value of its modifier."""

    source: Predictor
    input: Input
    modifier: Input | None
    path: Array
    lines: dict[str, tuple[Array, Predicted]]
    """Where each is drawn, and its values there."""

    @classmethod
    def of(cls, source: Predictor, input: Input, modifier: Input | None) -> "Curves":
        path, response = source.path(input), source.study.fit.design.response
        if modifier is None:
            names, found = response.levels if response.kind == "classes" else [""], source.at({input: path})
            paths = [path] * len(names)
        else:
            stops = source.stops(modifier)
            names = [source.spell(modifier, stop) for stop in stops]
            paths = [source.path_within(input, modifier, stop) for stop in stops]
            stacked = source.at({input: np.concatenate(paths), modifier: stops.repeat(len(path))})
            found = Predicted(*(values.reshape(len(stops), -1).T for values in stacked))
        shown = enumerate(names[: len(PALETTE)])
        lines = {name: (paths[j], Predicted(*(values[:, j] for values in found))) for j, name in shown}
        return cls(source, input, modifier, path, lines)

    @property
    def labels(self) -> list[str]:
        """Of its levels; empty for a number."""
        return [
            self.source.spell(self.input, value) for value in self.path if self.source.is_discrete(self.input)
        ]

    def fits_upright(self, width: float) -> bool:
        """Whether its levels' names fit side by side under a panel so wide."""
        return len(self.labels) * (max(map(marks.width_of, self.labels), default=0) + 0.06) <= width - 0.7

    def panel(
        self, width: float, limits: Limits = None, sideways: bool = False, data: Block | None = None
    ) -> Panel:
        alt = f"Predicted {self.source.outcome} against {self.source.study.term(self.input.name)}"
        if len(self.lines) == 1 and np.isfinite(values := next(iter(self.lines.values()))[1].estimate).any():
            alt += f", ranging from {significant(np.nanmin(values))} to {significant(np.nanmax(values))}"
        draw = partial(self._draw, width - 0.5, limits, sideways and bool(self.labels), data)
        return Panel(draw, f"{alt}.", width, 1.3 + width * 0.36)

    def _draw(self, room: float, limits: Limits, sideways: bool, data: Block | None, axes: "Axes") -> None:
        source, study, labels = self.source, self.source.study, self.labels
        name, discrete = study.term(self.input.name), bool(labels)
        if data is not None:
            self._draw_data(axes, data)
        for place, (line, (path, (estimate, lower, upper))) in enumerate(self.lines.items()):
            prefix = f"{study.term(self.modifier.name)}: " if self.modifier and not place else ""
            style: dict[str, Any] = {"color": colour(place), "label": marks.series(prefix + line) or None}
            if not discrete:
                marks.band(axes, path, lower, upper, colour(place))
                axes.plot(path, estimate, **style)
                continue
            spots = np.arange(len(self.path)) + (place - (len(self.lines) - 1) / 2) * 0.5 / len(self.lines)
            across, up = [(spots, spots, spots), (estimate, lower, upper)][:: -1 if sideways else 1]
            marks.segments(axes, across[1:], up[1:], colour(place))
            axes.plot(across[0], up[0], ls="", marker=MARKERS[place], ms=5, **style)
        if limits:
            (axes.set_xlim if sideways else axes.set_ylim)(limits)
        if sideways:
            marks.name_rows(axes, labels, 1.3)
        elif discrete:
            marks.name_columns(axes, labels, room)
        elif data is None:
            marks.rug(axes, self.input.of(study.sample.columns))
        if self.input.variable in study.fit.account.origin.dates and not discrete:
            marks.date_axis(axes)
        marks.name_axes(axes, *[name, source.outcome][:: -1 if sideways else 1])
        axes.grid(axis="x" if sideways else "y")

    def _draw_data(self, axes: "Axes", data: Block) -> None:
        source = self.source
        x, y = self.input.of(data.columns), source.observed(data)
        if self.modifier is None or len(x) > marks.MOST_POINTS:
            return marks.cloud(axes, x, y, GREY if len(x) <= marks.MOST_POINTS else FAINT)
        for place, stop in enumerate(source.stops(self.modifier)):
            own = self.modifier.of(data.columns) == stop
            marks.points(axes, x[own], y[own], colour(place), MARKERS[place])


def adjusted(study: Study[Any]) -> Iterator[Content]:
    source, design = study.once(predictor), study.fit.design
    inputs = source.inputs
    outcome = source.outcome if design.response.kind == "number" else study.outcome
    if not inputs:
        yield Paragraph("The model has no predictors, so it predicts the same for every row.")
        return
    others = "each variable" if len(inputs) > 1 else study.phrase(inputs[0].name)
    yield Paragraph(
        f"These are the model's predictions on the scale of the data. They show how {outcome} is "
        f"associated with {others}, not what an intervention would do."
    )
    lone = [input for input in inputs if not source.is_discrete(input)]
    groups = [input for input in inputs if input not in lone]
    can_show_data = design.response.kind != "classes" and not design.roles.offset
    if can_show_data and len(lone) == 1 and len(groups) <= 1 and all(_few(source, each) for each in groups):
        curves = Curves.of(source, lone[0], groups[0] if groups else None)
        by = f" for each level of {study.term(groups[0].name)}" if groups else ""
        caption = f"The data, and the model's prediction{by}{_band(study)}.{_scale(study)}"
        data = source.points(lone[0])
        if len(data) > marks.MOST_POINTS:
            caption += " Darker cells hold more rows."
        if study.sampling:
            caption += f"{study.sampling} The most extreme of all rows are added."
        yield Figure("fitted-line", "The fit through the data", caption, [curves.panel(5.2, data=data)])
        return
    chosen = _weightiest(source)
    every = [Curves.of(source, input, _modifier(source, input)) for input in chosen]
    # A factor's levels are already the lines of a number that it modifies.
    covered = {(c.modifier, c.input) for c in every if not source.is_discrete(c.input)}
    every = [c for c in every if not (source.is_discrete(c.input) and (c.input, c.modifier) in covered)]
    limits = _scales(every, design.response.kind != "number")
    title = "Adjusted predictions" if len(inputs) > 1 else "Predictions"
    slim = len(every) in (3, 5, 6) and all(len(c.lines) == 1 and c.fits_upright(2.45) for c in every)
    width = 4.6 if len(every) == 1 else 2.45 if slim else 3.6
    sideways = not all(curves.fits_upright(width) for curves in every)
    panels = [curves.panel(width, own, sideways) for curves, own in zip(every, limits, strict=True)]
    caption = _caption(source, every, len(chosen))
    if len(set(limits)) > 1:
        caption += " The panels' scales differ, since one scale would flatten some."
    yield Figure("predictions", title, caption, panels)


def _few(source: Predictor, input: Input) -> bool:
    return len(source.levels(input) or source.path(input)) <= MOST_LINES


def _weightiest(source: Predictor) -> list[Input]:
    """The inputs across whose usual values the prediction moves most, in the formula's order."""
    inputs = source.inputs
    if len(inputs) <= MOST_PANELS:
        return inputs
    if len(inputs) > MOST_RANKED:
        inputs = _by_coefficient(source)
    stops = [source.stops(input) for input in inputs]
    starts = np.cumsum([0, *map(len, stops)])
    moved = {input: np.repeat(input.of(_one_row(source)), starts[-1]) for input in inputs}
    for input, values, start in zip(inputs, stops, starts, strict=False):
        moved[input][start : start + len(values)] = values
    parts = np.split(source.at(moved, banded=False).estimate, starts[1:-1])
    swings = np.nan_to_num([np.ptp(part, axis=0).max() for part in parts])
    return [inputs[place] for place in np.sort(np.argsort(-swings, kind="stable")[:MOST_PANELS])]


def _one_row(source: Predictor) -> dict[str, Array]:
    return {name: np.asarray(value)[None] for name, value in source.typical.items()}


def _by_coefficient(source: Predictor) -> list[Input]:
    """Of very many inputs, those with the largest coefficients for their spread."""
    fit, columns = source.study.fit, source.study.sample.columns
    sizes = fit.coef.abs().groupby(level=-1).max().to_dict() if has_coefficients(fit) else {}
    weights = [sizes.get(input.name, np.inf) * input.of(columns)[:200].std() for input in source.inputs]
    order = np.argsort(-np.nan_to_num(weights), kind="stable")[: MOST_RANKED // 4]
    return [source.inputs[place] for place in np.sort(order)]


def _modifier(source: Predictor, input: Input) -> Input | None:
    """The variable that it interacts with, a factor for choice."""
    design = source.study.fit.design
    partners = [
        Input(name)
        for term in design.terms
        if input.variable in term.variables and design.response.kind != "classes"
        for name in term.variables
        if name != input.variable and source.study.sample.columns[name].ndim == 1
    ]
    return min(partners, key=lambda partner: not source.is_discrete(partner), default=None)


def _scales(every: list[Curves], is_probability: bool) -> list[Limits]:
    """Each panel's limits. The widest-ranging have their own, where sharing would flatten the rest."""

    def span(some: list[Curves]) -> float:
        limits = _limits(some, is_probability)
        return limits[1] - limits[0] if limits else 0.0

    ordered = sorted(every, key=lambda curves: span([curves]))
    for count in range(len(every) - 1, (len(every) - 1) // 2, -1):
        if 0 < span(narrow := ordered[:count]) < FLATTENED * span(every):
            groups = narrow, ordered[count:]
            return [_limits(groups[curves not in narrow], is_probability) for curves in every]
    return [_limits(every, is_probability)] * len(every)


def _limits(every: list[Curves], is_probability: bool) -> Limits:
    """One scale for these panels. A band may run off it, where it would flatten the lines."""
    lines = [line for curves in every for _, line in curves.lines.values()]
    centres, ends = (np.concatenate([line[j] for line in lines for j in js]) for js in ((0,), (0, 1, 2)))
    if not np.isfinite(centres).any():
        return None
    reach = 2 * (np.nanmax(centres) - np.nanmin(centres)) + 0.5 * np.nanmax(np.abs(centres))
    low = 0.0 if is_probability else max(np.nanmin(ends), np.nanmin(centres) - reach)
    high = min(np.nanmax(ends), np.nanmax(centres) + reach)
    return (low - 0.07 * (high - low), high + 0.04 * (high - low)) if high > low else None


def _band(study: Study[Any]) -> str:
    banded = has_estimate(study.fit) and not study.fit.solution.is_exact
    return f", with its {study.confidence} confidence interval" if banded else ""


def _scale(study: Study[Any]) -> str:
    typical = " It is for a group whose random effects are zero." if has_random_effects(study.fit) else ""
    if not (undone := undoing(study)):
        return typical
    kind = "geometric means" if undone[0] in LOGARITHMS else "medians"
    return f"{typical} Predictions of {study.response} are transformed back, so they estimate {kind}."


def _caption(source: Predictor, every: list[Curves], chosen: int) -> str:
    study, inputs = source.study, source.inputs
    caption = f"What the model predicts as one variable changes{_band(study)}."
    fixed = [i for i in inputs if any(i not in (c.input, c.modifier) for c in every)]
    if fixed and len(inputs) <= 8:
        held = [f"{study.term(i.name)} = {source.spell(i, i.of(_one_row(source))[0])}" for i in fixed]
        caption += f" The others stay at their median or commonest level: {listing(held)}."
    elif fixed:
        caption += " The others stay at their median or commonest level."
    if study.fit.design.roles.offset:
        caption += " The offset stays at its median."
    if chosen < len(inputs):
        caption += f" Shown are the {chosen} of {len(inputs):,} variables that move the prediction most."
    if any(c.modifier and not source.is_discrete(c.modifier) for c in every):
        caption += " A number that modifies another is set to its 10th, 50th and 90th percentiles."
    if any(c.modifier and source.levels(c.modifier) and not _few(source, c.modifier) for c in every):
        caption += f" Lines are drawn for {MOST_LINES} of a factor's levels."
    if any(len(source.levels(c.input) or ()) > MOST_LEVELS for c in every):
        caption += f" A factor is shown at its {MOST_LEVELS} commonest levels."
    if len(study.fit.design.response.levels or ()) > len(PALETTE):
        caption += f" The first {len(PALETTE)} classes are drawn."
    if not all(source.is_discrete(c.input) for c in every):
        caption += " Ticks along the bottom show where the data lie."
    sampled = (
        f" Medians and ranges are those of a random {len(study.sample):,} rows." if study.sampling else ""
    )
    return caption + _scale(study) + sampled
