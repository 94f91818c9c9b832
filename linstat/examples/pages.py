"""Lessons and their list, set on the report's page."""

from collections.abc import Mapping
from dataclasses import replace

from linstat.examples.lesson import Lesson, aside, say
from linstat.reporting.content import Bullets, Code, Content, Page, Section, Span, Text, code
from linstat.reporting.exports.document import Document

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


def contents(lessons: Mapping[str, tuple[str, str]]) -> Document:
    """The list of lessons, from each one's title and summary by its name."""
    items: list[Text] = [
        [page_link(title, f"{name}.html"), f". {about} (", code(name), ")."]
        for name, (title, about) in lessons.items()
    ]
    opening = say("""
        These pages follow a standard chapter on linear models. The code on each is the code that made it, and
        runs from top to bottom as one script. `linstat examples NAME` writes one of them again.""")
    blocks: list[Content] = [opening, Bullets(items)]
    return Document(Page("The textbook path", [Section("examples", "Examples", blocks)]))
