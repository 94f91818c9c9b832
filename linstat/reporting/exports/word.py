"""Pages and tables as Word documents, with named styles, and captions and references that Word renumbers."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Pt, RGBColor

from linstat.models.text import displayed
from linstat.reporting.content import (
    Bullets,
    Code,
    Content,
    Facts,
    Figure,
    Notice,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    spans,
    strong,
    walk,
)
from linstat.reporting.exports.grid import grid
from linstat.reporting.exports.tables import LONG, cell_texts, fitted_widths, without_pictures

LINE, PADDING = 468, 15
"""In points: the text of a letter page with margins of an inch, and a cell's generous margins."""
TURNED_LINE = 648
"""The same on a page in landscape."""
SERIF, MONO = "Times New Roman", "Courier New"
_PARAGRAPH_STYLES = {
    # Size, and the space before and after, in points.
    "Normal": (11, 0, 0),
    "Body Text": (11, 0, 8),
    "Title": (18, 0, 14),
    "Heading 1": (14, 18, 6),
    "Heading 2": (12, 14, 4),
    "Heading 3": (11, 10, 2),
    "Caption": (10, 14, 4),
    "Quote": (11, 0, 8),
    "List Bullet": (11, 0, 3),
    "List Number": (11, 0, 3),
    "Table Text": (10, 1.5, 1.5),
    "Table Note": (8.5, 3, 12),
    "Figure": (10, 12, 0),
    "Code": (8.5, 0, 6),
}
_RULED = (
    f'<w:tblPr {nsdecls("w")}><w:tblBorders><w:top w:val="single" w:sz="8"/>'
    '<w:bottom w:val="single" w:sz="8"/>'
    "</w:tblBorders></w:tblPr>"
)


def tables_as_word(tables: Sequence[Table]) -> bytes:
    writer = _Writer(tables)
    writer.blocks(tables)
    return writer.saved()


def page_as_word(page: Page) -> bytes:
    writer = _Writer(list(page.walk()), appendix=[s for s in page.sections if s.name == "appendix"])
    writer.document.core_properties.title = displayed(page.title)[:255]
    writer.paragraph(page.title, "Title")
    writer.blocks([*([page.banner] if page.banner else []), *page.sections])
    footer = writer.document.sections[0].footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    _field(footer, "PAGE", "1")
    return writer.saved()


class _Writer:
    def __init__(self, blocks: Sequence[Content], appendix: Sequence[Content] = ()) -> None:
        self.document: Any = _styled_document()
        late = {id(block) for block in walk(appendix)}
        self.captions: dict[str, tuple[str, str, int]] = {}
        """By anchor: "Table" or "Figure", "A" in the appendix, and its number there."""
        for block in (block for block in blocks if isinstance(block, Table | Figure)):
            series = type(block).__name__, "A" if id(block) in late else ""
            number = 1 + sum(each[:2] == series for each in self.captions.values())
            self.captions[_anchor(block)] = *series, number

    def saved(self) -> bytes:
        file = io.BytesIO()
        self.document.save(file)
        return file.getvalue()

    def blocks(self, blocks: Iterable[Content], depth: int = 1) -> None:
        for block in blocks:
            self.orient(landscape=isinstance(block, Table) and _is_wide(block))
            match block:
                case Section():
                    title = f"{block.title} ({block.status})" if block.status else block.title
                    heading = self.paragraph(title, f"Heading {min(depth, 3)}")
                    heading.paragraph_format.page_break_before = block.name == "appendix" or None
                    self.blocks(block.blocks, depth + 1)
                case Paragraph():
                    self.paragraph(block.text, "Quote" if block.style == "quote" else "Body Text")
                case Notice():
                    self.paragraph([strong(block.title), " ", *spans(block.text)])
                case Bullets():
                    self.bullets(block)
                case Facts():
                    for label, text in block.pairs:
                        self.paragraph([strong(f"{label}:"), " ", *spans(text)])
                case Code():
                    self.document.add_paragraph("\n".join(map(displayed, block.text.split("\n"))), "Code")
                case Table():
                    self.table(block)
                case Figure():
                    self.figure(block)

    def orient(self, *, landscape: bool) -> None:
        section = self.document.sections[-1]
        if landscape == (section.orientation == WD_ORIENT.LANDSCAPE):
            return
        if self.document.paragraphs:
            section = self.document.add_section()
        section.orientation = WD_ORIENT.LANDSCAPE if landscape else WD_ORIENT.PORTRAIT
        section.page_width, section.page_height = section.page_height, section.page_width

    def paragraph(self, text: Text, style: str = "Body Text") -> Any:
        paragraph = self.document.add_paragraph(style=style)
        self.write(paragraph, text)
        return paragraph

    def write(self, paragraph: Any, text: Text) -> None:
        for span in spans(text):
            if not isinstance(span, Span):
                paragraph.add_run(displayed(span))
            elif span.kind == "link" and span.target in self.captions:
                kind, prefix, number = self.captions[span.target]
                _field(paragraph, rf"REF {self._bookmark(span.target)} \h", f"{kind} {prefix}{number}")
            else:
                style = {"strong": "Strong", "emphasis": "Emphasis", "code": "Code Text"}.get(span.kind)
                paragraph.add_run(displayed(span.text), style)

    def bullets(self, block: Bullets) -> None:
        style, own = self.document.styles["List Number" if block.numbered else "List Bullet"], None
        if block.numbered:  # else every list would count on from the last
            numbering = self.document.part.numbering_part.element
            own = numbering.add_num(
                numbering.num_having_numId(style.element.pPr.numPr.numId.val).abstractNumId.val
            )
            own.add_lvlOverride(0).add_startOverride(1)
        for item in block.items:
            paragraph = self.paragraph(item, style.name)
            if item is block.items[-1]:
                paragraph.paragraph_format.space_after = Pt(8)
            if own is not None:
                paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = own.numId

    def caption(self, block: Table | Figure, text: Text) -> Any:
        anchor, paragraph = _anchor(block), self.document.add_paragraph(style="Caption")
        kind, prefix, number = self.captions[anchor]
        mark = {qn("w:id"): str(list(self.captions).index(anchor))}
        paragraph._p.append(OxmlElement("w:bookmarkStart", mark | {qn("w:name"): self._bookmark(anchor)}))
        paragraph.add_run(f"{kind} {prefix}", "Strong")
        _field(paragraph, rf"SEQ {kind}{prefix} \* ARABIC", str(number), "Strong")
        paragraph._p.append(OxmlElement("w:bookmarkEnd", mark))
        paragraph.add_run(". ", "Strong")
        self.write(paragraph, text)
        return paragraph

    def _bookmark(self, anchor: str) -> str:
        return f"_Ref{100_000 + list(self.captions).index(anchor)}"

    def figure(self, figure: Figure) -> None:
        from linstat.reporting.figures.drawing import image

        run = self.document.add_paragraph(style="Figure").add_run()
        picture = run.add_picture(io.BytesIO(image(figure, "png")))
        shrink = min(1, Pt(LINE) / picture.width, Inches(7.5) / picture.height)
        picture.width, picture.height = round(shrink * picture.width), round(shrink * picture.height)
        picture._inline.docPr.set("descr", displayed(" ".join(p.alt for p in figure.panels) or figure.title))
        caption = self.caption(figure, [f"{figure.title}. ", *spans(figure.caption)])
        caption.paragraph_format.space_before, caption.paragraph_format.space_after = Pt(4), Pt(12)

    def table(self, whole: Table) -> None:
        self.caption(whole, whole.title).paragraph_format.keep_with_next = True
        table = without_pictures(whole)
        room = TURNED_LINE if _is_wide(whole) else LINE
        layout, (size, widths) = grid(table, None), fitted_widths(table, room, PADDING)
        made = self.document.add_table(0, len(widths), "Ruled Table")
        made.autofit, spare = False, max(room - sum(width.points + PADDING for width in widths), 0)
        for column, width in zip(made.columns, widths, strict=True):
            column.width = Pt(width.points + PADDING + min(spare / len(widths), 24))
        style = self.document.styles["Table Text"].style_id

        def write(cell: Any, text: str, alignment: Any, bold: bool = False) -> Any:
            (paragraph,) = cell.paragraphs
            paragraph._p.style = style  # by its id, since a look-up by name for each cell is slow
            run = paragraph.add_run(text)
            run.font.size, run.bold = Pt(size), bold or None
            paragraph.alignment = alignment
            paragraph.paragraph_format.keep_with_next = len(table.rows) <= LONG
            return paragraph

        above, start = made.add_row().cells if layout.groups else (), 0
        for name, span in layout.groups:
            cell = above[start].merge(above[start + span - 1])
            write(cell, displayed(name), WD_ALIGN_PARAGRAPH.CENTER)
            _rule_under([cell] if name else [])
            start += span
        sides = [None if column.kind == "text" else WD_ALIGN_PARAGRAPH.RIGHT for column in table.columns]
        for cell, column, side in zip(header := made.add_row().cells, table.columns, sides, strict=True):
            write(cell, displayed(column.header), side)
        _rule_under(header)
        for row in made.rows:
            row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeats it on each page
        for (kind, _), line in zip(layout.rows, cell_texts(table, displayed, ""), strict=True):
            cells = made.add_row().cells
            if kind in ("part", "heading") and not any(line[1:]):
                cells, line = [cells[0].merge(cells[-1])], line[:1]
            first, *_ = (write(*each, bold=kind == "part") for each in zip(cells, line, sides, strict=False))
            first.paragraph_format.left_indent = Pt(10) if kind == "member" else None
        self.paragraph(table.note, "Table Note")


def _is_wide(table: Table) -> bool:
    """Whether an upright page would hold its many columns only in small type, or with intervals broken."""
    return len(table.columns) > 6 and fitted_widths(without_pictures(table), LINE, PADDING)[0] < 9


def _anchor(block: Table | Figure) -> str:
    return f"{type(block).__name__.lower()}-{block.name}"


def _field(paragraph: Any, instruction: str, shown: str, style: str | None = None) -> None:
    """A field that Word can update, and that reads rightly before it has."""
    for step in ("begin", "instruction", "separate", "result", "end"):
        run = paragraph.add_run(shown if step == "result" else "", style)
        if step == "instruction":
            run._r.append(text := OxmlElement("w:instrText", {qn("xml:space"): "preserve"}))
            text.text = f" {instruction} "
        elif step != "result":
            run._r.append(OxmlElement("w:fldChar", {qn("w:fldCharType"): step}))


def _rule_under(cells: Iterable[Any]) -> None:
    for cell in cells:
        cell._tc.get_or_add_tcPr().append(borders := OxmlElement("w:tcBorders"))
        borders.append(OxmlElement("w:bottom", {qn("w:val"): "single", qn("w:sz"): "4"}))


def _styled_document() -> Any:
    """In black serif type, as journals ask, and with no author."""
    document: Any = docx.Document()
    properties, styles = document.core_properties, document.styles
    properties.author = properties.comments = ""
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(1)
    for name, (size, before, after) in _PARAGRAPH_STYLES.items():
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        for element in style.element.xpath(".//w:rFonts | .//w:pBdr | .//w:contextualSpacing"):
            element.getparent().remove(element)  # a theme's font would win over ours
        font, spacing = style.font, style.paragraph_format
        font.name, font.size, font.color.rgb = MONO if name == "Code" else SERIF, Pt(size), RGBColor(0, 0, 0)
        font.bold = name.startswith(("Title", "Heading"))
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
        spacing.line_spacing = 1.15 if name in ("Body Text", "Quote") else 1
    styles["Quote"].paragraph_format.left_indent = Pt(24)
    styles["Figure"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    styles["Figure"].paragraph_format.keep_with_next = True
    styles.add_style("Code Text", WD_STYLE_TYPE.CHARACTER).font.name = MONO
    ruled = styles.add_style("Ruled Table", WD_STYLE_TYPE.TABLE)
    ruled.base_style = styles["Normal Table"]
    ruled.element.append(parse_xml(_RULED))
    return document
