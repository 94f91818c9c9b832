"""Lessons and their list, set on the report's page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from linstat.examples.lesson import Lesson, aside, say
from linstat.reporting.content import Bullets, Code, Content, Page, Section, Span, Text, code
from linstat.reporting.exports.document import Document

D = TypeVar("D", bound=Document)

_IMPORTS = {
    "files(": "from importlib.resources import files",
    "np.": "import numpy as np",
    "pd.": "import pandas as pd",
    "linstat.": "import linstat",
}


def page(name: str, title: str, about: str, lesson: Lesson) -> Document:
    """A lesson's page. Its first code gains the imports that all its code needs."""
    items = list(lesson)
    steps = [item for item in items if isinstance(item, Code) and item.label == "Python"]
    imports = [line for use, line in _IMPORTS.items() if any(use in step.text for step in steps)]
    items[items.index(steps[0])] = replace(steps[0], text="\n".join([*imports, "", steps[0].text]))
    sections: list[Section] = []
    blocks: list[Content] = []
    for item in items:
        if isinstance(item, str):
            sections.append(Section(f"part-{len(sections) + 1}", item, blocks := []))
        else:
            blocks.append(item)
    blocks.append(aside(f"`linstat examples {name}` writes this page."))
    return Document(Page(title, sections, subtitle=about))


def page_link(text: str, file: str) -> Span:
    """A link to a file beside the page."""
    return Span("page", text, file)


def lesson_file(name: str) -> str:
    return f"lesson-{name}.html"


def leading_back(document: D, home: Span | None) -> D:
    """The same page, with a link to the one that lists it."""
    return replace(document, page=replace(document.page, home=home))


def listed(lessons: Mapping[str, tuple[str, str, str]]) -> list[Content]:
    """The list of lessons, from their entries in the catalogue."""
    items: list[Text] = [
        [page_link(title, lesson_file(name)), f". {about} (", code(name), ")."]
        for name, (_, title, about) in lessons.items()
    ]
    opening = say("""
        These pages follow a standard chapter on linear models. The code on each is the code that made it, and
        runs from top to bottom as one script. `linstat examples NAME` writes one of them again.""")
    return [opening, Bullets(items)]


def contents(lessons: Mapping[str, tuple[str, str, str]]) -> Document:
    return Document(Page("The textbook path", [Section("examples", "Examples", listed(lessons))]))
