"""Panels become matplotlib figures and image files.

Margins are worked out from the lengths of the labels. Matplotlib's own layout draws each figure twice.
"""

import io
import pickle
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from linstat.core.system.process import silenced
from linstat.reporting import content
from linstat.reporting.content import Panel
from linstat.reporting.figures import style
from linstat.reporting.figures.lettering import COLUMN_CELL, END_LABEL, LINE, all_fitted, fitted, width_of
from linstat.reporting.figures.ticks import log_ticks, round_ticks, tick_labels

_UNDATED: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
_WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")
_EXTRA_DIGITS = re.compile(r"(?<=\.\d\d)\d+")
_settings_in_use = threading.RLock()


@contextmanager
def _styled(for_browser: bool) -> Iterator[None]:
    """Matplotlib's defaults under our style, whatever the user has set, and put back afterwards."""
    # A browser finds the glyphs that the font used for measuring lacks.
    quiet = silenced("Glyph .* missing from|Matplotlib currently does not") if for_browser else nullcontext()
    with _settings_in_use, matplotlib.rc_context(_settings(for_browser)), quiet:
        yield


@cache
def _settings(for_browser: bool) -> Any:
    wide = [] if for_browser else [name for name in _WIDE_FONTS if name in font_manager.get_font_names()]
    defaults: Any = matplotlib.rcParamsDefault
    kept = {key: defaults[key] for key in defaults if key not in ("backend", "interactive")}
    chosen = {"axes.prop_cycle": cycler(color=style.PALETTE), "font.family": [style.METRICS_FONT, *wide[:1]]}
    return kept | style.SETTINGS | chosen


def compose(panels: Sequence[Panel]) -> Figure:
    """One figure with the panels two abreast, or in one column if they are wide."""
    with _styled(for_browser=False):
        return _composed(panels)


def pickled(panels: Sequence[Panel]) -> bytes:
    """The composed figure, for `content.Figure.drawn`."""
    return pickle.dumps(compose(panels))


def image(subject: Sequence[Panel] | content.Figure, format: str) -> bytes:
    """Panels, or a page's figure, as an SVG, PDF or PNG file that holds no date."""
    file = io.BytesIO()
    with _styled(for_browser=format == "svg"):
        if isinstance(subject, content.Figure):
            figure = pickle.loads(subject.drawn) if subject.drawn else _composed(subject.panels)
        else:
            figure = _composed(subject)
        figure.savefig(file, format=format, dpi=300, metadata=_UNDATED[format])
    return _lighter(file.getvalue().decode()).encode() if format == "svg" else file.getvalue()


def _composed(panels: Sequence[Panel]) -> Figure:
    width, height = max(panel.width for panel in panels), max(panel.height for panel in panels)
    across = min(len(panels), 3 if width < 2.6 else 2 if width <= 4 else 1)
    down = -(-len(panels) // across)
    figure = Figure((across * width, down * height))
    for place, panel in enumerate(panels):
        axes = figure.add_axes((0, 0, 1, 1), projection="3d" if panel.solid else None)
        panel.draw(axes)
        left, bottom, right, top = (0.0, 0.25, 0.3, 0.0) if panel.solid else _finish(axes, width, height)
        row, column = divmod(place, across)
        corner = column * width + left, (down - 1 - row) * height + bottom
        box = np.array([corner, (width - left - right, height - bottom - top)]) / figure.get_size_inches()
        axes.set_position(tuple(box.ravel()))
    return figure


def _lighter(svg: str) -> str:
    """The same drawing in a third of the bytes, in the reader's own font. Only tags change, never text."""

    def share_style(run: re.Match[str]) -> str:
        return f"<g{run[1]}>{run[0].replace(run[1], '')}</g>"

    svg = re.sub(r"\n *", "", svg[svg.index("<svg") :])
    svg = re.sub(r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)+', share_style, svg)
    svg = re.sub(r"<(?:path|use) [^>]*", lambda tag: _EXTRA_DIGITS.sub("", tag[0]), svg)
    for place, marker in enumerate(re.findall(r'<path id="(m\w+)"', svg)):
        svg = svg.replace(f'{marker}"', f'm{place}"')
    return re.sub(rf"'{style.METRICS_FONT}'(?=[^<>]*>)", style.BROWSER_FONTS, svg)


def _finish(axes: Axes, width: float, height: float) -> tuple[float, float, float, float]:
    """Settle ticks, labels and the key, and give the margins that they need, in inches."""
    ends = [text.get_text() for text in axes.texts if text.get_gid() == END_LABEL]
    beside = max(map(width_of, _settle(axes.yaxis, max(round(height * 2), 3))), default=-0.08) + 0.14
    left = beside + _name(axes.yaxis, height - 0.55) + 0.02
    columns = [text.get_position()[0] / 72 for text in axes.texts if text.get_gid() == COLUMN_CELL]
    right = max([0.14, *(width_of(text) + 0.12 for text in ends), *(end + 0.03 for end in columns)])
    below = _settle(axes.xaxis, max(round((width - left - right) * 1.9), 3), width - left - right)
    under = 0.13 + LINE * max((text.count("\n") + 1 for text in below), default=0)
    right = max(right, width_of(below[-1]) / 2 if below and len(below[-1]) < 12 else 0)
    across = width - left - right
    bottom = under + _name(axes.xaxis, across + 2 * min(left, right)) + 0.02
    top = 0.1 + _key(axes, 0.95 * (width - left))
    if title := axes.get_title("left"):
        axes.set_title(fitted(title, 0.82 * (width - left), 1), pad=72 * top)
        top += LINE + 0.04
    axes.yaxis.set_label_coords(-beside / across, 0.5)
    axes.xaxis.set_label_coords(0.5, -under / (height - bottom - top))
    return left, bottom, right, top


def _settle(axis: Axis, most: int, room: float = np.inf) -> list[str]:
    """Fix an axis's ticks at a few round values, unless its panel chose them, and give their labels."""
    locator, formatter = axis.get_major_locator(), axis.get_major_formatter()
    (low, high), logarithmic = sorted(axis.get_view_interval()), axis.get_scale() == "log"
    is_placed = type(locator) not in (ticker.AutoLocator, ticker.LogLocator)
    is_labelled = not isinstance(formatter, ticker.ScalarFormatter | ticker.LogFormatter)
    axis.set_minor_locator(ticker.NullLocator())
    for count in range(most, 1, -1):
        if is_placed:
            ticks = np.asarray(locator())
        else:
            ticks = log_ticks(low, high, count + 1) if logarithmic else round_ticks(low, high, count)
        labels = formatter.format_ticks(list(ticks)) if is_labelled else tick_labels(ticks, logarithmic)
        ends, places = (axis.get_transform().transform(np.asarray(v)) for v in ((low, high), ticks))
        gaps, widths = np.diff(places) / np.ptp(ends) * room, np.array([width_of(label) for label in labels])
        if is_placed or (gaps >= (widths[1:] + widths[:-1]) / 2 + 0.04).all():
            break
    else:
        if len(ticks) > 2:  # even the fewest round values run together
            ticks, labels = ticks[::2], labels[::2]
    axis.set_major_locator(ticker.FixedLocator(list(ticks)))
    axis.set_major_formatter(ticker.FixedFormatter(labels))
    return labels


def _name(axis: Axis, room: float) -> float:
    """Fit an axis's label to the room along it, and give the depth that it takes."""
    label: Text = axis.label
    if not label.get_text():
        return 0.0
    label.set_text(fitted(label.get_text(), 0.88 * room, 2))
    return LINE * (label.get_text().count("\n") + 1) + 0.03


def _key(axes: Axes, room: float) -> float:
    """Set a key above the axes for whatever was drawn with a label, and give its depth."""
    handles, labels = axes.get_legend_handles_labels()
    if not handles:
        return 0.0
    labels = all_fitted(labels, room - 0.3)
    for across in range(len(labels), 0, -1):
        columns = [range(first, len(labels), across) for first in range(across)]
        if sum(max(width_of(labels[j]) for j in column) + 0.37 for column in columns) - 0.14 <= room:
            break
    order = [j for column in columns for j in column]  # a key fills by columns, and is read by rows
    entries = [handles[j] for j in order], [labels[j] for j in order]
    axes.legend(*entries, ncols=across, loc="lower left", bbox_to_anchor=(0, 1.025))
    return (LINE + 0.01) * len(columns[0]) + 0.02
