"""The marks that panels are made of. Each is a few artists, and of bounded size however many rows it shows.

Anything drawn with a `label` gets an entry in a key above the panel.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from linstat.core.types import Array
from linstat.reporting.figures.lettering import COLUMN_CELL, END_LABEL, all_fitted
from linstat.reporting.figures.lettering import series as series
from linstat.reporting.figures.lettering import width_of as width_of
from linstat.reporting.figures.style import BLUE, FAINT, GREY, INK, RULE, TEXT_SIZE
from linstat.reporting.figures.ticks import log_ticks
from linstat.reporting.prose.numbers import day

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 1000
"""A scatter of more points is binned."""
BINS = (64, 44)
MOST_STRAYS = 250


def name_axes(axes: "Axes", x: str, y: str, title: str = "") -> None:
    axes.set_xlabel(x)
    axes.set_ylabel(y)
    if title:
        axes.set_title(title)


def points(
    axes: "Axes", x: Any, y: Any, colour: str = BLUE, marker: str = "o", label: str | None = None
) -> None:
    """Every point, the fainter the more there are. For more than a thousand, use `cloud`."""
    size, alpha = (4.5, 0.8) if len(x) <= 60 else (3.6, 0.55) if len(x) <= 400 else (2.8, 0.42)
    axes.plot(x, y, ls="", marker=marker, ms=size, color=colour, alpha=alpha, label=label, zorder=1.8)


def cloud(axes: "Axes", x: Any, y: Any, colour: str = BLUE) -> None:
    """A scatter of any size. A large one is shaded by density, and its most isolated points are kept."""
    from matplotlib.colors import to_rgb

    known = np.isfinite(x) & np.isfinite(y)
    x, y = np.asarray(x)[known], np.asarray(y)[known]
    if len(x) <= MOST_POINTS:
        return points(axes, x, y, colour)
    (column, across), (row, up) = _binned(x, BINS[0]), _binned(y, BINS[1])
    counts = np.bincount(row * BINS[0] + column, minlength=BINS[0] * BINS[1]).reshape(BINS[::-1])
    remoteness = np.hypot(column - np.median(column), row - np.median(row))
    lonely = np.flatnonzero(counts[row, column] <= 2)
    strays = lonely[np.argsort(-remoteness[lonely], kind="stable")[:MOST_STRAYS]]
    np.subtract.at(counts, (row[strays], column[strays]), 1)
    shade = np.empty((*counts.shape, 4))
    shade[..., :3] = to_rgb(colour)
    shade[..., 3] = (counts > 0) * (0.1 + 0.65 * np.sqrt(counts / max(counts.max(), 1)))
    axes.imshow(shade, extent=(*across, *up), origin="lower", aspect="auto", interpolation="none")
    axes.use_sticky_edges = False
    axes.plot(x[strays], y[strays], "o", ms=2.2, color=colour, alpha=0.5, zorder=1.8)
    axes.autoscale()


def _binned(values: Array, bins: int) -> tuple[Array, tuple[float, float]]:
    low, high = float(values.min()), float(values.max())
    half = (high - low) / (bins - 1) / 2 or max(abs(low), 1) * 1e-3
    return np.rint((values - low) / (2 * half)).astype(int), (low - half, low + (2 * bins - 1) * half)


def band(axes: "Axes", x: Any, lower: Any, upper: Any, colour: str = BLUE, alpha: float = 0.16) -> None:
    axes.fill_between(x, lower, upper, color=colour, alpha=alpha, lw=0, zorder=1.5)


def segments(
    axes: "Axes", x: Sequence[Any], y: Sequence[Any], colour: str = BLUE, width: float = 1.4
) -> None:
    """Separate lines as one artist: from (x[0], y[0]) to (x[1], y[1]), where each of the four is an array."""
    across, up = (np.column_stack(np.broadcast_arrays(*ends, np.nan)).ravel() for ends in (x, y))
    axes.plot(across, up, color=colour, lw=width, solid_capstyle="butt")


def rug(axes: "Axes", values: Array) -> None:
    """Ticks along the bottom at the values or, if they are many, at their quantiles."""
    spots = np.unique(np.quantile(values, np.linspace(0, 1, min(len(values), 120)), method="nearest"))
    across, up = np.repeat(spots, 3), np.tile([0, 0.028, np.nan], len(spots))
    axes.plot(across, up, color=GREY, lw=0.5, transform=axes.get_xaxis_transform(), solid_capstyle="butt")


def date_axis(axes: "Axes") -> None:
    """Label the horizontal axis, which holds days since 1970, with dates."""
    from matplotlib import dates

    locator = dates.AutoDateLocator(minticks=2, maxticks=5)
    low, high = np.clip(axes.get_xlim(), -719000, 2932000)
    ticks = [tick for tick in locator.tick_values(*dates.num2date([low, high])) if low <= tick <= high]
    axes.set_xticks(
        ticks, dates.ConciseDateFormatter(locator).format_ticks(ticks) if high - low < 3 else _days(ticks)
    )


def _days(ticks: Sequence[float]) -> list[str]:
    """Dates without the day, or the month, where every one is the first."""
    labels = [day(tick) for tick in ticks]
    while labels and all(label.endswith("-01") for label in labels):
        labels = [label[:-3] for label in labels]
    return labels


def rule(axes: "Axes", x: float | None = None, y: float | None = None, label: str = "") -> None:
    """A thin reference line across the panel, with a word beside it if one is given."""
    line: dict[str, Any] = {"color": FAINT, "lw": 0.8, "ls": (0, (4, 3)), "zorder": 1.6}
    word: dict[str, Any] = {"color": GREY, "size": TEXT_SIZE, "textcoords": "offset points"}
    if x is not None:
        axes.axvline(x, **line)
        if label:
            axes.annotate(label, (x, 1), (3, -1), ("data", "axes fraction"), va="top", **word)
    if y is not None:
        axes.axhline(y, **line)
        if label:
            axes.annotate(label, (1, y), (-1, 3), ("axes fraction", "data"), ha="right", **word)


def label_ends(axes: "Axes", heights: Any, labels: Sequence[str], colours: Sequence[str]) -> None:
    """Name lines in the right margin, moved apart where they would collide. Call it last; a dozen fit."""
    places = _fractions(axes, np.full(len(labels), axes.get_xlim()[1]), heights)[:, 1]
    for place, text, colour in zip(_apart(places, 0.075), all_fitted(labels, 1.25), colours, strict=True):
        axes.text(1.015, place, text, color=colour, va="center", transform=axes.transAxes, gid=END_LABEL)


def label_starts(axes: "Axes", heights: Any, labels: Sequence[str], colours: Sequence[str]) -> None:
    """Name lines before their left ends, in room that is added to a logarithmic axis. Call it last."""
    (low, high), texts = axes.get_xlim(), all_fitted(labels, 1.25)
    share = (max(map(width_of, texts)) + 0.08) / 3.5  # of the width of a wide panel's axes
    axes.set_xticks(log_ticks(low, high, 5))
    axes.set_xlim(low / (high / low) ** (share / (1 - share)), high)
    axes.spines["bottom"].set_bounds(low, high)
    places = _fractions(axes, np.full(len(labels), low), heights)[:, 1]
    style: dict[str, Any] = {"ha": "right", "va": "center", "bbox": {"color": "white", "pad": 0.5}}
    for place, text, colour in zip(_apart(places, 0.075), texts, colours, strict=True):
        axes.text(share - 0.012, place, text, color=colour, transform=axes.transAxes, **style)


def label_points(axes: "Axes", x: Any, y: Any, labels: Sequence[str], colour: str = INK) -> None:
    """Name a few points, each on the side that faces the middle. Call it last."""
    places, texts = _fractions(axes, x, y), all_fitted(labels, 1.1)
    for left in (True, False):
        side = np.flatnonzero((places[:, 0] > 0.6) == left)
        for run in _neighbours(side, places[side, 0]):
            for which, height in zip(run, _apart(places[run, 1], 0.07), strict=True):
                axes.text(
                    places[which, 0] + (-0.022 if left else 0.022),
                    height,
                    texts[which],
                    color=colour,
                    size=TEXT_SIZE,
                    ha="right" if left else "left",
                    va="center",
                    transform=axes.transAxes,
                )


def _neighbours(members: Array, across: Array) -> list[Array]:
    """Runs of points that are near enough, from left to right, for their labels to meet."""
    order = np.argsort(across, kind="stable")
    return np.split(members[order], np.flatnonzero(np.diff(across[order]) > 0.3) + 1)


def _fractions(axes: "Axes", x: Any, y: Any) -> Array:
    axes.get_xlim(), axes.get_ylim()  # reading the limits settles them
    return (axes.transScale + axes.transLimits).transform(np.column_stack([x, y]).astype(float))


def _apart(places: Array, gap: float) -> Array:
    """Places in [0, 1] near the given ones and in their order, with at least `gap` between them."""
    order = np.argsort(places, kind="stable")
    gap = min(gap, 1 / max(len(places), 1))
    steps = gap * np.arange(len(places))
    slack = np.nan_to_num(places[order]) - steps
    even = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    moved = np.empty(len(places))
    moved[order] = even.clip(0.02, 0.98 - gap * (len(places) - 1)) + steps
    return moved


def name_rows(axes: "Axes", labels: Sequence[str], room: float = 2.0, lines: int = 1) -> None:
    """Label heights 0, 1, 2 and so on from the top down, as in a forest plot or a bar chart."""
    # Each line is a label of its own: only then does a browser keep it flush right in another font.
    broken = [label.split("\n") for label in all_fitted(labels, room, lines)]
    heights = [
        row + 0.4 * (j - (len(parts) - 1) / 2) for row, parts in enumerate(broken) for j in range(len(parts))
    ]
    axes.set_yticks(heights, [part for parts in broken for part in parts], color=INK)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=5)
    axes.spines["left"].set_visible(False)


def text_columns(axes: "Axes", columns: Mapping[str, Sequence[str]]) -> None:
    """Columns of text in the right margin, with their headers at height 0 and their cells from 1."""
    end, place = 0.0, axes.get_yaxis_transform()
    for header, cells in columns.items():
        end += max(map(width_of, [header, *cells])) + 0.1
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "va": "center"}
        for row, text in enumerate([header, *cells]):
            colour = INK if row else GREY
            axes.annotate(text, (1, row), (72 * end, 0), place, color=colour, gid=COLUMN_CELL, **style)


def guides(axes: "Axes", rows: int) -> None:
    """A faint line along each named row, to carry the eye from its label."""
    across, up = np.tile([0, 1, np.nan], rows), np.arange(rows).repeat(3)
    axes.plot(across, up, color=RULE, lw=0.6, transform=axes.get_yaxis_transform(), zorder=1, scalex=False)


def name_columns(axes: "Axes", labels: Sequence[str], room: float = 2.8) -> None:
    """Label the places 0, 1, 2 and so on along the bottom."""
    axes.set_xticks(range(len(labels)), all_fitted(labels, room / len(labels) - 0.04, 2))
    axes.set_xlim(-0.5, len(labels) - 0.5)


def rows_height(rows: int) -> float:
    """The height of a panel with so many named rows."""
    return 0.75 + 0.22 * max(rows, 2)
