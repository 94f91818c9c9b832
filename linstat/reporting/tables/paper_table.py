"""What `describe` and `table` give."""

import re
import textwrap
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

import pandas as pd

from linstat.core.errors import DataError
from linstat.core.system.files import write_atomically
from linstat.models.text import Printable, aligned, displayed
from linstat.reporting.content import Page, Section, Table, words
from linstat.reporting.exports.grid import Entry, grid

_GAP = "   "
_RULE = "border-top:1px solid"
_ROW_STYLES = {"part": "font-weight:600", "total": _RULE}


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable(Printable):
    """What `describe` and `table` give. It prints, displays in a notebook, and saves as a file."""

    content: Table
    numbers: pd.DataFrame
    """What its cells are rounded from, a column for each kind of number."""
    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which it never overwrites."""
    narrow: Table | None = None
    """The same in fewer columns, for a LaTeX page that has no room for it."""

    def save(self, path: str | Path) -> Path:
        """Write it as the path's suffix says: .csv, .md, .tex, .docx or .html."""
        from linstat.reporting.exports.html import render
        from linstat.reporting.exports.tables import DOCUMENTS, as_csv, is_cramped

        suffix = require_format(path)
        if suffix == ".csv":
            written = as_csv(self.content)
        elif suffix == ".html":
            page = Page(self.content.title, [Section("table", "", [self.content])])
            written = render(page, "table.html").encode(errors="backslashreplace")
        else:
            # LaTeX labels it by this name, and a paper may have several tables of one kind.
            name = "-".join(re.findall(r"[A-Za-z0-9]+", Path(path).stem)) or self.content.name
            narrow = self.narrow if suffix == ".tex" and is_cramped(self.content) else None
            written = DOCUMENTS[suffix]([replace(narrow or self.content, name=name)])
        write_atomically(path, written, self.inputs)
        return Path(path)

    def __repr__(self) -> str:
        from rich.cells import cell_len

        def text(entry: Entry) -> str:
            return displayed(words(entry.text)) + " " * round(entry.pad + 0.01)

        laid = grid(self.content, None)
        header = [text(entry) for entry in laid.header]
        body = [
            [f"  {text(first)}" if style == "member" else text(first), *map(text, rest)]
            for style, (first, *rest) in laid.rows
        ]
        widths = [max(map(cell_len, column)) for column in zip(header, *body, strict=True)]
        above, start = [], 0
        for name, span in laid.groups:
            name, room = displayed(name), sum(widths[start : start + span]) + len(_GAP) * (span - 1)
            widths[start] += max(cell_len(name) - room, 0)
            spare = max(room - cell_len(name), 0)
            before = spare if span == 1 else spare // 2
            above.append(" " * before + name + " " * (spare - before))
            start += span
        rule = "-" * (sum(widths) + len(_GAP) * (len(widths) - 1))
        lines = [
            displayed(self.content.title),
            rule,
            _GAP.join(above).rstrip(),
            aligned(header, widths, _GAP),
            rule,
        ]
        for (style, _), cells in zip(laid.rows, body, strict=True):
            if style == "total" and lines[-1] != rule:
                lines.append(rule)
            lines.append(aligned(cells, widths, _GAP))
        note = textwrap.wrap(displayed(words(self.content.note)), max(len(rule), 80), break_on_hyphens=False)
        return "\n".join(filter(None, [*lines, rule, *note]))

    def _repr_html_(self) -> str:
        # Styles are inline, since a notebook drops a style layout or lets it loose on the whole page.
        def cell(tag: str, entry: Entry, indent: bool = False) -> str:
            side = f"right;padding-right:calc(0.5em + {entry.pad}ch)" if entry.numeric else "left"
            style = f"white-space:nowrap;text-align:{side}" + (";padding-left:1.5em" if indent else "")
            return f'<{tag} style="{style}">{escape(displayed(words(entry.text)))}</{tag}>'

        laid = grid(self.content, None)
        groups = "".join(
            f'<th colspan="{span}" style="text-align:{"right" if span == 1 else "center"}">'
            f"{escape(displayed(name))}</th>"
            for name, span in laid.groups
        )
        head = "".join(
            f"<tr>{row}</tr>" for row in (groups, "".join(cell("th", each) for each in laid.header)) if row
        )
        body = "".join(
            f'<tr style="{_ROW_STYLES.get(style, "")}">{cell("td", first, indent=style == "member")}'
            f"{''.join(cell('td', entry) for entry in rest)}</tr>"
            for style, (first, *rest) in laid.rows
        )
        title, note = (escape(displayed(words(text))) for text in (self.content.title, self.content.note))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{title}</b></p>'
            f'<table style="border-collapse:collapse;{_RULE};border-bottom:1px solid">'
            f'<thead style="border-bottom:1px solid">{head}</thead><tbody>{body}</tbody></table>'
            f'<p style="max-width:48em"><small>{note}</small></p></div>'
        )


def require_format(path: str | Path) -> str:
    """The suffix that says in which format a table is written."""
    if (suffix := Path(path).suffix.lower()) not in (".csv", ".md", ".tex", ".docx", ".html"):
        raise DataError(
            f"A table's file must end in .csv, .md, .tex, .docx or .html, and {Path(path).name} does not."
        )
    return suffix
