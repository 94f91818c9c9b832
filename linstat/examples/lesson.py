"""What the pages are made of: prose, code that is shown as it ran, and small charts."""

import ast
import inspect
import io
import re
import textwrap
from collections.abc import Callable, Generator, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pandas as pd

import linstat
from linstat.reporting import outline
from linstat.reporting.content import Code, Content, Figure, Panel, Paragraph, Span, code, math
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import GREY, MARKERS, colour
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")
Lesson: TypeAlias = Iterator[Content | str]
"""A page's content in order. A string is the heading of a new section."""
Layer: TypeAlias = Callable[["Axes"], object]

PENGUINS = "The penguins were measured by Kristen Gorman and the Palmer Station LTER, and are CC0."


def say(text: str) -> Paragraph:
    """A paragraph, with code between backticks and LaTeX between dollar signs.

    >>> [getattr(part, "kind", part) for part in say("Both `x` and $y$").text]
    ['Both ', 'code', ' and ', 'math']
    """
    styles = {"`": code, "$": math}
    parts: list[str | Span] = [
        styles[part[0]](part[1:-1]) if part[0] in styles else part
        for part in re.split(r"(`[^`]+`|\$[^$]+\$)", " ".join(text.split()))
        if part
    ]
    return Paragraph(parts)


def aside(text: str) -> Paragraph:
    """The same in small print."""
    return replace(say(text), style="aside")


def run(step: Callable[..., T], *arguments: Any) -> Generator[Content, None, T]:
    """Run a function, show its body and what it printed, and give its result.

    Each argument is named as an earlier step named it, so that a page's code reads as one script.
    """
    printed = io.StringIO()
    with redirect_stdout(printed), pd.option_context("display.width", 200, "display.max_columns", 20):
        result = step(*arguments)
    lines = inspect.getsource(step).splitlines()
    definition = ast.parse("\n".join(lines)).body[0]
    assert isinstance(definition, ast.FunctionDef)
    first, last = definition.body[0], definition.body[-1]
    body = lines[first.lineno - 1 : last.lineno - 1 if isinstance(last, ast.Return) else None]
    yield Code(textwrap.dedent("\n".join(body)).rstrip(), "Python")
    if printed.getvalue():
        yield Code(printed.getvalue().rstrip(), "Output")
    return result


def from_report(fit: linstat.Fit, name: str) -> Figure:
    """A figure of the fit's own report."""
    blocks = chain(*(outline.contents(Study(fit), section) for section in ("estimates", "effects")))
    figure = next(block for block in blocks if isinstance(block, Figure) and block.name == name)
    caption = [figure.caption] if isinstance(figure.caption, str | Span) else list(figure.caption)
    return replace(
        figure, caption=[*caption, " ", code("linstat.plot"), " gives it as ", code(f'"{name}"'), "."]
    )


def chart(x: str, y: str, *layers: Layer, title: str = "", wide: bool = False, **settings: Any) -> Panel:
    """A panel of layers. `settings` are those of matplotlib's axes, such as `yscale` and `ylim`."""

    def draw(axes: "Axes") -> None:
        axes.set(**{name: value for name, value in settings.items() if name.endswith("scale")})
        for layer in layers:
            layer(axes)
        axes.set(**settings)
        marks.name_axes(axes, x, y, title)

    alt = f"{title}: {y} against {x}." if title else f"{y} against {x}."
    return Panel(draw, alt, 5.2, 3.2) if wide else Panel(draw, alt)


def dots(x: Any, y: Any, place: int | None = None, label: str | None = None) -> Layer:
    """Points: grey, or in the colour and shape of a series."""
    style = (GREY, "o") if place is None else (colour(place), MARKERS[place])
    return lambda axes: marks.points(axes, x, y, *style, label)


def line(x: Any, y: Any, place: int = 0, label: str | None = None, dashed: bool = False) -> Layer:
    """A line in the colour of a series."""
    return lambda axes: axes.plot(x, y, color=colour(place), label=label, ls=(0, (4, 2)) if dashed else "-")


def lines(table: pd.DataFrame, at_ends: bool = False) -> Layer:
    """A line for each column against the index, named in a key or at their right ends."""

    def draw(axes: "Axes") -> None:
        for place, (name, values) in enumerate(table.items()):
            line(table.index, values, place, None if at_ends else str(name))(axes)
        if at_ends:
            heights = table.sort_index().iloc[-1]
            marks.label_ends(axes, heights, list(map(str, table)), [colour(i) for i in range(table.shape[1])])

    return draw


def mark(x: float | None = None, y: float | None = None, label: str = "") -> Layer:
    """A reference line."""
    return lambda axes: marks.rule(axes, x, y, label)
