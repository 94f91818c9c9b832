"""Models of exactly two numbers, drawn whole: the fitted plane, and the boundary between classes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from linstat.core.types import Array
from linstat.reporting.content import Content, Figure, Panel
from linstat.reporting.figures import marks
from linstat.reporting.figures.lettering import fitted
from linstat.reporting.figures.style import BLUE, FAINT, INK, MARKERS, PALETTE, colour
from linstat.reporting.figures.ticks import round_ticks, tick_labels
from linstat.reporting.predictions import Predictor, predictor
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_STEMS = 300


def plane(study: Study[Any]) -> Iterator[Content]:
    source = study.once(predictor)
    if not study.fit.family.is_least_squares or not _has_two_numbers(source):
        return
    x, y, z = _surface(source, 11)
    shown = _thinned(study, MOST_STEMS)
    spots = [input.of(study.sample.columns)[shown] for input in source.inputs]
    seen = source.observed(study.sample[shown])
    predicted = source.on_own_scale(study.fit.expected(study.sample[shown]))
    names = [*(study.term(input.name) for input in source.inputs), source.outcome]

    def draw(axes: Any) -> None:
        axes.plot_wireframe(x, y, z[..., 0], color=BLUE, lw=0.6, alpha=0.55)
        ends = [(spots[0], spots[0]), (spots[1], spots[1]), (seen, predicted)]
        stems = [np.column_stack([start, stop, np.nan * seen]).ravel() for start, stop in ends]
        axes.plot(*stems, color=FAINT, lw=0.6)
        axes.plot(*spots, seen, "o", color=INK, ms=3.5 if len(seen) < 80 else 2.2, alpha=0.8)
        limits = axes.get_xlim(), axes.get_ylim(), axes.get_zlim()
        for axis, name, (low, high) in zip((axes.xaxis, axes.yaxis, axes.zaxis), names, limits, strict=True):
            axis.set_ticks(ticks := round_ticks(low, high, 4), tick_labels(ticks))
            axis.set_tick_params(pad=0)
            axis.set_label_text(fitted(name, 2.0))
            axis.labelpad = 4 + 3 * max(max(map(len, tick_labels(ticks)), default=0) - 4, 0)
            axis.set_pane_color((1, 1, 1, 0))
        axes.view_init(20, _azimuth(z[..., 0]))
        axes.set_box_aspect((4, 4, 3), zoom=0.98)

    design = study.fit.design
    flat = not design.response.transformed and all(term.label in design.variables for term in design.terms)
    caption = "The mesh is the prediction. Each point is a row, and its stem is its residual." + _note(
        study, shown
    )
    alt = f"{names[2]} over {names[0]} and {names[1]}, in three dimensions."
    yield Figure(
        "plane", f"The fitted {'plane' if flat else 'surface'}", caption, [Panel(draw, alt, 5.0, 3.9, True)]
    )


def _azimuth(heights: Array) -> float:
    """A view from the lowest corner, so that the surface rises away from the eye and hides nothing."""
    corners = {-122.0: heights[0, 0], -58.0: heights[0, -1], 122.0: heights[-1, 0], 58.0: heights[-1, -1]}
    return min(corners, key=lambda angle: np.nan_to_num(corners[angle], nan=np.inf))


def boundary(study: Study[Any]) -> Iterator[Content]:
    source, classes = study.once(predictor), study.fit.design.response.levels
    if not (classes and len(classes) <= len(PALETTE) and _has_two_numbers(source)):
        return
    x, y, chances = _surface(source, 70, margin=0.04)
    chances = np.dstack([1 - chances, chances]) if chances.shape[2] == 1 else chances
    logs = np.log(chances.clip(1e-300))
    shown = _thinned(study, marks.MOST_POINTS)
    across, up = (input.of(study.sample.columns)[shown] for input in source.inputs)
    names, seen = [study.term(input.name) for input in source.inputs], study.sample.y[shown]

    def draw(axes: "Axes") -> None:
        for code, name in enumerate(classes):
            # On this scale a straight boundary is drawn straight, however steep the probabilities are.
            lead = logs[..., code] - np.delete(logs, code, axis=2).max(axis=2)
            if (lead > 0).any():
                axes.contourf(x, y, lead, [0, np.inf], colors=colour(code), alpha=0.09)
            if code and (lead > 0).any() and (lead < 0).any():
                axes.contour(x, y, lead, [0], colors=INK, linewidths=1)
            label = marks.series(name if code else f"{study.response}: {name}")
            marks.points(axes, across[seen == code], up[seen == code], colour(code), MARKERS[code], label)
        marks.name_axes(axes, *names)

    caption = (
        "Points are rows, marked by their class. In each shaded region, that class is the most probable."
    )
    alt = f"The classes in the plane of {names[0]} and {names[1]}, with the boundary between them."
    yield Figure(
        "boundary", "The decision boundary", caption + _note(study, shown), [Panel(draw, alt, 5.2, 3.6)]
    )


def _has_two_numbers(source: Predictor) -> bool:
    two = len(source.inputs) == 2 and source.offset is None
    return two and not any(map(source.is_discrete, source.inputs))


def _surface(source: Predictor, steps: int, margin: float = 0.0) -> tuple[Array, Array, Array]:
    """A grid, and the prediction on it with a layer a class."""
    ranges = [source.path(input, 2) for input in source.inputs]
    x, y = np.meshgrid(*(np.linspace(a - margin * (b - a), b + margin * (b - a), steps) for a, b in ranges))
    moved = dict(zip(source.inputs, (x.ravel(), y.ravel()), strict=True))
    return x, y, source.at(moved, banded=False).estimate.reshape(steps, steps, -1)


def _thinned(study: Study[Any], most: int) -> Array:
    size = len(study.sample)
    return np.sort(np.random.default_rng(study.seed).choice(size, min(most, size), replace=False))


def _note(study: Study[Any], shown: Array) -> str:
    used = study.fit.account.used
    return f" A random {len(shown):,} of the {used:,} rows are drawn." if len(shown) < used else ""
