"""Tables as CSV, Markdown, LaTeX and Word. In each, a user's names stay text."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from linstat.models.text import plain
from linstat.reporting.content import Cell, Column, Number, Row, Span, Table, words
from linstat.reporting.grid import full_rows, grid
from linstat.reporting.numbers import LOWERED, spelled

_LATEX_MARKS = {"[": "{[}", "*": "{*}", "|": r"\textbar{}"}
"""The first two would be read as part of the line break before them."""


def as_csv(table: Table) -> bytes:
    """Numbers to their full precision. Each row names its heading, since a reader may sort them."""
    table, rows = _without_pictures(table), []
    above = dict.fromkeys(("part", "heading", "previous"), "")
    for row in full_rows(table):
        first = spelled(row.cells[0], table.columns[0])
        names = [above["part"] * (row.style != "total"), above["heading"] * (row.style == "member"), first]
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
    return f"'{plain(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else plain(text)


def as_markdown(tables: Sequence[Table]) -> bytes:
    from tabulate import tabulate

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$~&@^])", r"\\\1", plain(text))

    parts = []
    for table in map(_without_pictures, tables):
        body = tabulate(
            _texts(table, escaped, "&emsp;"),
            [escaped(_header(column)) for column in table.columns],
            "pipe",
            disable_numparse=True,
            colalign=["left" if column.kind == "text" else "right" for column in table.columns],
        )
        parts += [f"**{escaped(table.title)}**", body, escaped(words(table.note))]
    return ("\n\n".join(filter(None, parts)) + "\n").encode(errors="backslashreplace")


def as_latex(tables: Sequence[Table]) -> bytes:
    """Floats for \\input. They need the booktabs package, and longtable if one is longer than a page."""
    parts = []
    for table in map(_without_pictures, tables):
        headers = [(_latex(column.group), _latex(column.header)) for column in table.columns]
        grouped, long = any(group for group, _ in headers), len(table.rows) > 40
        columns = pd.MultiIndex.from_tuples(headers) if grouped else [header for _, header in headers]
        styler = pd.DataFrame(_texts(table, _latex, r"\quad ", _phantom), columns=columns).style.hide(
            axis="index"
        )
        with pd.option_context("styler.render.max_elements", 2**31):
            text = styler.to_latex(
                column_format="".join("l" if column.kind == "text" else "r" for column in table.columns),
                hrules=True,
                caption=_latex(table.title),
                label=f"tab:{table.name}",
                multicol_align="c",
                environment="longtable" if long else None,
                position=None if long else "htbp",
                position_float=None if long else "centering",
            )
        note = (
            rf"\par\smallskip{{\footnotesize {_latex(words(table.note))}\par}}" + "\n" if table.note else ""
        )
        parts.append(text + note if long else text.replace("\\end{tabular}\n", "\\end{tabular}\n" + note))
    return "\n".join(parts).encode(errors="backslashreplace")


def _latex(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    def piece(part: str) -> str:
        if part != part.translate(LOWERED):
            return f"$^{{{part.translate(LOWERED)}}}$"
        return _LATEX_MARKS.get(part) or unicode_to_latex(part, unknown_char_warning=False)

    return "".join(map(piece, re.split(r"([⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+|[\[*|])", plain(text))))


def as_word(tables: Sequence[Table]) -> bytes:
    import docx
    from docx.shared import Pt

    document, file = docx.Document(), io.BytesIO()
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].font.size = Pt(9.5)
    for number, table in enumerate(map(_without_pictures, tables), 1):
        caption = document.add_paragraph()
        caption.add_run(f"Table {number}. ").bold = True
        caption.add_run(plain(table.title))
        caption.paragraph_format.keep_with_next = True
        _word_table(document, table)
        document.add_paragraph().add_run(plain(words(table.note))).font.size = Pt(8)
    document.save(file)
    return file.getvalue()


def _word_table(document: Any, table: Table) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn
    from docx.shared import Inches

    def rule(cells: Sequence[Any], side: str) -> None:
        for cell in cells:
            properties = cell._tc.get_or_add_tcPr()
            if (borders := properties.find(qn("w:tcBorders"))) is None:
                properties.append(borders := OxmlElement("w:tcBorders"))
            borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))

    groups = grid(table, None).groups
    above = (
        [[plain(name) * (not place) for name, width in groups for place in range(width)]] if groups else []
    )
    lines = [*above, [plain(column.header) for column in table.columns], *_texts(table, plain, "\u2003")]
    lengths = [min(max(len(line[j]) for line in lines[len(above) :]), 30) + 3 for j in range(len(lines[0]))]
    made = document.add_table(0, len(lengths))
    for column, length in zip(made.columns, lengths, strict=True):
        column.width = Inches(6 * length / sum(lengths))
    rows = [made.add_row().cells for _ in lines]
    for cells, line in zip(rows, lines, strict=True):
        for cell, text, column in zip(cells, line, table.columns, strict=True):
            cell.text = text
            if column.kind != "text":
                cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT
    start = 0
    for _, width in groups:
        rows[0][start].merge(rows[0][start + width - 1]).paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.CENTER
        start += width
    rule(list(dict.fromkeys(made.rows[0].cells)), "top")  # a merged cell is listed once for each column
    rule(rows[len(above)], "bottom")
    rule(rows[-1] if table.rows else (), "bottom")


def _phantom(pad: float) -> str:
    """Space as wide as so many digits, which puts decimal points under one another."""
    return rf"\phantom{{{'.' * (pad % 1 >= 0.25)}{'0' * int(pad)}}}" if pad else ""


def _texts(
    table: Table, escaped: Callable[[str], str], indent: str, padding: Callable[[float], str] = lambda pad: ""
) -> list[list[str]]:
    rows = []
    for style, entries in grid(table, None).rows:
        first, *rest = (escaped(words(entry.text)) + padding(entry.pad) for entry in entries)
        rows.append([indent * (style == "member") + first, *rest])
    return rows


def _header(column: Column) -> str:
    return f"{column.group}: {column.header}" if column.group else column.header


def _without_pictures(table: Table) -> Table:
    kept = [place for place, column in enumerate(table.columns) if column.kind != "bars"]
    rows = [Row([row.cells[place] for place in kept], row.style) for row in full_rows(table)]
    return replace(table, columns=[table.columns[place] for place in kept], rows=rows)


DOCUMENTS = {".md": as_markdown, ".tex": as_latex, ".docx": as_word}
"""By suffix, the formats that hold several tables in a file."""
