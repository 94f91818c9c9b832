"""An author's own words, from a Markdown file whose headings name the report's sections.

They become plain content, so no tag, link or template in them is ever live.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from linstat.core.errors import DataError, listing
from linstat.reporting.content import (
    Bullets,
    Code,
    Column,
    Content,
    Figure,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    words,
)
from linstat.reporting.outline import SECTIONS

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

HEADINGS = {name: each.heading for name, each in SECTIONS.items()} | {
    "methods": "Methods",
    "results": "Results",
}
_STYLES: dict[str, Any] = {"strong": "strong", "em": "emphasis"}

Authored: TypeAlias = Mapping[str, Sequence[Content]]
"""By the name of a section."""


def read_text(path: Path) -> Authored:
    """What stands before the first heading belongs to the summary."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    try:
        source = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(
            f"text must be a Markdown file, and {path} cannot be read: {error.strerror}."
        ) from error
    except ValueError as error:
        raise DataError(f"{path.name} is not plain text in UTF-8. Save it so, as Markdown.") from error
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(source)
    reader = _Reader(path.name)
    for node in SyntaxTreeNode(tokens).children:
        reader.add(node)
    return {name: blocks for name, blocks in reader.sections.items() if blocks}


def with_text(page: Page, authored: Authored) -> Page:
    """The page with the author's words opening their sections. Any that it lacks join the last."""
    left = dict(authored)

    def opened(section: Section) -> Section:
        blocks = [opened(block) if isinstance(block, Section) else block for block in section.blocks]
        start = 0
        if blocks and isinstance(blocks[0], Paragraph) and blocks[0].style == "lead":
            start = 2 if len(blocks) > 1 and isinstance(blocks[1], Figure) else 1
        opening, subsections = split(left.pop(section.name, ()))
        return replace(section, blocks=[*blocks[:start], *opening, *blocks[start:], *subsections])

    *sections, last = map(opened, page.sections)
    added = [Section(name, HEADINGS[name], blocks) for name, blocks in left.items()]
    return replace(page, sections=[*sections, replace(last, blocks=[*added, *last.blocks])])


def split(blocks: Sequence[Content]) -> tuple[list[Content], list[Content]]:
    """The plain blocks and the subsections. Those go last, or they would seem to head the report's words."""
    plain = [block for block in blocks if not isinstance(block, Section)]
    return list(plain), [block for block in blocks if isinstance(block, Section)]


@dataclass
class _Reader:
    file: str
    sections: dict[str, list[Content]] = field(default_factory=lambda: {"summary": []})
    section: str = "summary"
    depth: int = 7
    """Of the heading that named the section. A deeper one is the author's own subheading."""

    def __post_init__(self) -> None:
        self.blocks, self.title, self.numbers = self.sections["summary"], "Summary", count(1)

    def add(self, node: "SyntaxTreeNode") -> None:
        if node.type != "heading":
            self.blocks.extend(self._content(node))
            return
        self.title, depth = words(list(_inline(node))), int(node.tag[1])
        known = {_letters(heading): name for name, heading in HEADINGS.items()}
        if name := known.get(_letters(self.title)):
            self.section, self.depth, self.blocks = name, depth, self.sections.setdefault(name, [])
        elif depth > self.depth:
            self.blocks = []
            self.sections[self.section].append(Section(f"own-{next(self.numbers)}", self.title, self.blocks))
        else:
            raise DataError(
                f"The heading {self.title!r} in {self.file} names no section of the report. Use "
                f"{listing(HEADINGS.values(), 'or', most=len(HEADINGS))}, with any of your own under those."
            )

    def _content(self, node: "SyntaxTreeNode") -> Iterator[Content]:
        if node.type in ("bullet_list", "ordered_list"):
            yield Bullets(
                [list(_inline(item)) for item in node.children], numbered=node.type == "ordered_list"
            )
        elif node.type in ("fence", "code_block"):
            yield Code(node.content.rstrip("\n"))
        elif node.type == "table":
            head, *rows = (
                [words(list(_inline(cell))) for cell in row.children]
                for part in node.children
                for row in part.children
            )
            yield Table(
                f"own-{next(self.numbers)}", self.title, [Column(name, "text") for name in head], rows
            )
        elif node.type != "hr":
            yield Paragraph(list(_inline(node)), "quote" if node.type == "blockquote" else "")


def _inline(node: "SyntaxTreeNode", style: Any = None) -> Iterator[str | Span]:
    """A node's words. Blocks within it run on, and a link's address follows its text."""
    if node.type in ("code_inline", "fence", "code_block"):
        yield Span("code", node.content)
    elif node.type in ("softbreak", "hardbreak"):
        yield " "
    elif node.type == "text" and node.content:
        yield Span(style, node.content) if style else node.content
    for place, child in enumerate(node.children):
        if place and child.block:
            yield " "
        yield from _inline(child, _STYLES.get(node.type, style))
    if node.type in ("link", "image") and node.markup != "autolink":
        yield f" ({node.attrs.get('href') or node.attrs.get('src')})"


def _letters(heading: str) -> str:
    """So that "3. Cross check" names the cross-check."""
    return "".join(filter(str.isalpha, heading.casefold()))
