"""What a page says, as plain values. Templates and exports set it; nothing here knows HTML."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Span:
    """Words with a style. A "math" span holds LaTeX, and a "link" points at the name in `target`."""

    kind: Literal["code", "strong", "emphasis", "math", "link", "page", "status"]
    text: str
    target: str = ""


Text: TypeAlias = str | Span | Sequence[str | Span]
"""Strings are always shown as they are, so a user's names may go anywhere but in LaTeX."""


def code(text: str) -> Span:
    return Span("code", text)


def strong(text: str) -> Span:
    return Span("strong", text)


def emphasis(text: str) -> Span:
    return Span("emphasis", text)


def math(latex: str) -> Span:
    return Span("math", latex)


def link(text: str, target: str) -> Span:
    """A link to a section by its name, or to "table-NAME" or "figure-NAME"."""
    return Span("link", text, target)


def status(name: str) -> Span:
    """A check's status or a finding's severity, as a coloured mark and a word."""
    return Span("status", name.replace("_", " "), name)


def spans(text: Text) -> Sequence[str | Span]:
    return [text] if isinstance(text, str | Span) else text


def words(text: Text) -> str:
    """Text without its styles.

    >>> words(["The slope of ", code("x")])
    'The slope of x'
    """
    return "".join(part if isinstance(part, str) else part.text for part in spans(text))


@dataclass(frozen=True)
class Paragraph:
    text: Text
    style: Literal["", "lead", "aside", "quote"] = ""
    """A lead opens a page, an aside is small print, and a quote is for the reader to paste."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]
    numbered: bool = False


@dataclass(frozen=True)
class Facts:
    """Labels with their values, in two columns."""

    pairs: Sequence[tuple[str, Text]]


@dataclass(frozen=True)
class Notice:
    """A boxed statement. `tone` is a check's status or a finding's severity."""

    tone: str
    title: str
    text: Text


@dataclass(frozen=True)
class Formula:
    """Displayed mathematics. Each line is LaTeX; they sit side by side where there is room."""

    lines: str | Sequence[str]


@dataclass(frozen=True)
class Code:
    """Code or its output, with an optional label such as "Python"."""

    text: str
    label: str = ""
    in_paper: str | None = None
    """What a Word file has instead, where the code names the file that it writes."""


class Number(NamedTuple):
    """A value with its own spelling. CSV files get the value."""

    value: float
    text: str


@dataclass(frozen=True)
class Bars:
    """A histogram the size of a word. Exports leave its column out."""

    heights: Sequence[float]
    """From 0 to 1."""


Cell: TypeAlias = str | float | Number | Span | Bars | None
Kind: TypeAlias = Literal["text", "number", "count", "p", "percent", "bars"]


@dataclass(frozen=True)
class Column:
    """Every kind but text is aligned on its decimal point."""

    header: str
    kind: Kind = "number"
    digits: int = 4
    """Significant digits of a number."""
    decimals: int | None = None
    """Decimal places, in place of significant digits."""
    group: str = ""
    """A header over it and its neighbours of the same group."""


@dataclass(frozen=True)
class Row:
    """A row with a style; a plain row is just its cells. A heading may have only its first cell."""

    cells: Sequence[Cell]
    style: Literal["", "part", "heading", "member", "total", "continued"] = ""


@dataclass(frozen=True)
class Table:
    """The first column heads the rows. `name` is unique among a page's tables, and names the export."""

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row | Sequence[Cell]]
    note: Text = ""

    def explaining(self, reason: str) -> "Table":
        """The same table, whose note ends with the reason for its blank cells if it has any."""
        for row in self.rows:
            cells = row.cells if isinstance(row, Row) else row
            if isinstance(row, Row) and row.style in ("part", "heading", "continued"):
                continue
            if any(isinstance(cell, Span) for cell in cells[1:]):  # a word such as "reference" says why
                continue
            values = [cell.value if isinstance(cell, Number) else cell for cell in cells]
            if len(cells) < len(self.columns) or any(value is None or value != value for value in values):
                note = (
                    f"{self.note} {reason}".strip()
                    if isinstance(self.note, str)
                    else [*spans(self.note), f" {reason}"]
                )
                return replace(self, note=note)
        return self

    @classmethod
    def of(
        cls,
        name: str,
        title: str,
        frame: pd.DataFrame,
        columns: Mapping[str, Column] | None = None,
        note: Text = "",
    ) -> "Table":
        """A frame under its own index. `columns` picks and heads its columns; by default all are numbers."""
        columns = columns or {key: Column(str(key)) for key in frame.columns}
        first = Column(", ".join(str(part or "") for part in frame.index.names).capitalize(), "text")
        rows = [
            (": ".join(map(str, label)) if isinstance(label, tuple) else str(label), *cells)
            for label, *cells in frame[list(columns)].itertuples(name=None)
        ]
        return cls(name, title, [first, *columns.values()], rows, note)


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes. Two of the usual size sit side by side on a page, and one fits a phone."""

    draw: Callable[["Axes"], object]
    """Draws on the axes and labels them. Margins, ticks and style are looked after."""
    alt: str
    """What it shows, for a reader who cannot see it."""
    width: float = 3.6
    """In inches, margins included: at most 5.2."""
    height: float = 2.6
    solid: bool = False
    """Whether the axes are three-dimensional."""


@dataclass(frozen=True, eq=False)
class Figure:
    """`name` is unique among a page's figures, and is what `linstat.plot` takes."""

    name: str
    title: str
    caption: Text
    """How to read it."""
    panels: Sequence[Panel]
    drawn: bytes | None = None
    """Once it has been pickled, the matplotlib figure that stands for its panels."""

    def __getstate__(self) -> dict[str, object]:
        """A panel's `draw` is a closure over the fit and its rows, so the drawing travels in its place."""
        from linstat.reporting.figures.drawing import pickled

        return vars(self) | {"panels": (), "drawn": self.drawn or pickled(self.panels)}

    @property
    def is_small(self) -> bool:
        """Whether there is room for the caption beside it."""
        return len(self.panels) == 1 and self.panels[0].width <= 4.6


@dataclass(frozen=True)
class Section:
    """A section, or a subsection where it is among another's blocks."""

    name: str
    title: str
    blocks: Sequence["Content"]
    status: str = ""
    """A status or severity to show beside the title."""


Content: TypeAlias = Paragraph | Bullets | Facts | Notice | Formula | Code | Table | Figure | Section


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    subtitle: Text = ""
    banner: Notice | None = None
    home: Span | None = None
    """A link back to the page that lists it."""

    def walk(self) -> Iterator[Content]:
        """Every block, in reading order."""
        return walk(self.sections)


def walk(blocks: Sequence[Content]) -> Iterator[Content]:
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)
