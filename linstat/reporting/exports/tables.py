"""Tables as CSV, Markdown, LaTeX and Word. In each, a user's names stay text."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.models.text import displayed, plain
from linstat.reporting.content import Cell, Column, Number, Row, Span, Table, words
from linstat.reporting.exports import latex
from linstat.reporting.exports.grid import full_rows, grid
from linstat.reporting.prose.numbers import spelled

LATEX_LINE = 345
"""In points: the text of LaTeX's article class."""
LONG = 40
"""The rows past which a table may break across pages."""
LATEX_PADDING = 10
"""In points: a cell's two margins, and a little to spare for wide letters."""
SMALL_TYPE = 7
LETTER = 0.57
"""The width of a character, as a share of the type's size."""


def as_csv(table: Table) -> bytes:
    """Numbers to their full precision. Each row names its heading, since a reader may sort them."""
    table, rows = without_pictures(table), []
    above = dict.fromkeys(("part", "heading", "previous"), "")
    for row in full_rows(table):
        first = spelled(row.cells[0], table.columns[0])
        part = "" if row.style == "total" else above["part"]
        names = [part, above["heading"] if row.style == "member" else "", first]
        name = f"{above['previous']} (SE)" if row.style == "continued" else ": ".join(filter(None, names))
        above |= {row.style: first, "previous": name} | ({"part": ""} if row.style == "total" else {})
        if row.style not in ("part", "heading") or any(cell is not None for cell in row.cells[1:]):
            rows.append([_inert(name), *map(_value, row.cells[1:])])
    frame = pd.DataFrame(rows, columns=[_inert(_header(column)) for column in table.columns], dtype=object)
    return frame.to_csv(index=False, lineterminator="\n").encode("utf-8-sig", "backslashreplace")


def _value(cell: Cell) -> Any:
    if isinstance(cell, str | Span):
        return _inert(words(cell))
    return cell.value if isinstance(cell, Number) else cell


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{displayed(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else displayed(text)


def as_markdown(tables: Sequence[Table]) -> bytes:
    from tabulate import tabulate

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$~&@^])", r"\\\1", displayed(text))

    parts = []
    for table in map(without_pictures, tables):
        body = tabulate(
            cell_texts(table, escaped, "&emsp;"),
            [escaped(_header(column)) for column in table.columns],
            "pipe",
            disable_numparse=True,
            colalign=["left" if column.kind == "text" else "right" for column in table.columns],
        )
        parts += [f"**{escaped(table.title)}**", body, escaped(words(table.note))]
    return ("\n\n".join(filter(None, parts)) + "\n").encode(errors="backslashreplace")


def as_latex(tables: Sequence[Table]) -> bytes:
    """Floats for \\input. They need the packages array and booktabs, and longtable if one is long."""
    text = "\n".join(_latex_table(without_pictures(table)) for table in tables)
    return (latex.OTHER_SCRIPTS + text if latex.needs_fonts(text) else text).encode()


def _latex_table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    cell = partial(latex.escaped, narrow=True)
    size, widths = fitted_widths(table, LATEX_LINE, LATEX_PADDING)
    columns = "".join(map(_latex_column, table.columns, widths))
    groups = [rf"\multicolumn{{{span}}}{{c}}{{{cell(name)}}}" for name, span in grid(table, 0).groups]
    head = [r"\toprule", line(groups)] if groups else [r"\toprule"]
    head += [line(cell(column.header) for column in table.columns), r"\midrule"]
    body = [
        f"\\midrule\n{line(texts)}" if row.style == "total" else line(texts)
        for row, texts in zip(full_rows(table), cell_texts(table, cell, r"\quad ", _phantom), strict=True)
    ]
    caption, label = rf"\caption{{{latex.escaped(table.title)}}}", rf"\label{{tab:{table.name}}}"
    font = rf"\fontsize{{{size}}}{{{1.2 * size:.1f}}}\selectfont\setlength{{\tabcolsep}}{{4pt}}"
    text = latex.escaped(words(table.note)).replace(r"{*} p \ensuremath{<} ", r"{*}~p~\ensuremath{<}~")
    note = rf"\par\smallskip{{\footnotesize\raggedright {text}\par}}"
    if len(table.rows) > LONG:
        lines = ["{" + font, rf"\begin{{longtable}}{{{columns}}}", caption + line([label]), *head]
        lines += [r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"]
        lines += [*body, r"\end{longtable}}", note]
    else:
        lines = [r"\begin{table}[htbp]", r"\centering", caption, label + r"\smallskip", font]
        lines += [rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\bottomrule", r"\end{tabular}"]
        lines += [note, r"\end{table}"]
    return "\n".join(lines) + "\n"


class Width(NamedTuple):
    points: float
    wraps: bool


def fitted_widths(table: Table, line: float, padding: float) -> tuple[int, list[Width]]:
    """The largest type in which the table fits the line with no number broken, and the columns' widths."""
    texts = cell_texts(table, plain, "  ", lambda pad: "0" * round(pad))
    columns = [[column.header, *(row[j] for row in texts)] for j, column in enumerate(table.columns)]
    whole = np.array([max(map(_length, column)) for column in columns])
    word = np.array([max(map(_length, " ".join(each).split()), default=1) for each in columns]).clip(max=24)
    least = np.maximum(word, np.minimum(whole, 20) * [column.kind == "text" for column in table.columns])
    space = line - padding * len(columns)
    # A cell of several numbers, such as "4.2 (0.8)", is broken only where even small type cannot hold it.
    cells = np.array([max(map(_length, column[1:]), default=0) for column in columns])
    unbroken = np.maximum(least, cells * [column.kind != "text" for column in table.columns])
    if space / (LETTER * unbroken.sum()) >= SMALL_TYPE:
        least = unbroken
    size = int(
        np.clip(space / (LETTER * least.sum()), 6, 10 if (least == unbroken).all() else SMALL_TYPE + 1)
    )
    spare = space / (LETTER * size) - least.sum()
    given = least + (whole - least) * np.clip(spare / max((whole - least).sum(), 1), 0, 1)
    given[0] = max(word[0], given[0] + min(spare, 0))  # in the smallest type, the names give way
    return size, [Width(own * LETTER * size, own < full) for own, full in zip(given, whole, strict=True)]


def is_cramped(table: Table) -> bool:
    """Whether LaTeX's line holds it only in small type, or with its numbers broken."""
    return fitted_widths(table, LATEX_LINE, LATEX_PADDING)[0] <= SMALL_TYPE + 1


def _length(text: str) -> float:
    """In digits. A cell of several numbers has many narrow marks, and a minus is wide."""
    narrow = len(re.findall(r"[(),. ]", text)) if re.fullmatch(r"\S*\d.* \S*\d\S*", text) else 0
    return len(text) - 0.35 * narrow + text.count("−")


def _latex_column(column: Column, width: Width) -> str:
    side, letter = ("raggedright", "l") if column.kind == "text" else ("raggedleft", "r")
    return rf">{{\{side}\arraybackslash}}p{{{width.points:.0f}pt}}" if width.wraps else letter


def as_word(tables: Sequence[Table]) -> bytes:
    from linstat.reporting.exports.word import tables_as_word

    return tables_as_word(tables)


def _phantom(pad: float) -> str:
    """Space as wide as so many digits, which puts decimal points under one another."""
    point = "." if pad % 1 >= 0.25 else ""
    return rf"\phantom{{{point}{'0' * int(pad)}}}" if pad else ""


def cell_texts(
    table: Table, escaped: Callable[[str], str], indent: str, padding: Callable[[float], str] = lambda pad: ""
) -> list[list[str]]:
    rows = []
    for style, entries in grid(table, None).rows:
        first, *rest = (escaped(words(entry.text)) + padding(entry.pad) for entry in entries)
        rows.append([indent + first if style == "member" else first, *rest])
    return rows


def _header(column: Column) -> str:
    return f"{column.group}: {column.header}" if column.group else column.header


def without_pictures(table: Table) -> Table:
    kept = [place for place, column in enumerate(table.columns) if column.kind != "bars"]
    rows = [Row([row.cells[place] for place in kept], row.style) for row in full_rows(table)]
    return replace(table, columns=[table.columns[place] for place in kept], rows=rows)


DOCUMENTS = {".md": as_markdown, ".tex": as_latex, ".docx": as_word}
"""By suffix, the formats that hold several tables in a file."""
