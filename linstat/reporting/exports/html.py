"""A page becomes one self-contained HTML file."""

import os
import re
import unicodedata
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, lru_cache
from html import unescape
from importlib import resources
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary
from xml.etree import ElementTree

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

import linstat
from linstat.core.direction import RIGHT_TO_LEFT
from linstat.core.errors import DataError, listing
from linstat.core.system.progress import announce
from linstat.models.text import plain
from linstat.reporting.content import Content, Figure, Page, Panel, Table, spans, words
from linstat.reporting.exports.grid import grid

_FLAG = re.compile(r"((?<= )--[\w-]+(?: \w[\w.-]{0,20}(?!\S))?)")
"""An option of a command with its value, which a browser would otherwise break at a hyphen."""
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202d\u202e\ufffe\uffff]")
"""What HTML forbids, and the overrides that would turn the rest of a paragraph backwards."""

WIDEST_DRAWN = 4.6
"""In inches. A wider panel is drawn so and then enlarged, for its text to be legible on a phone."""

_images: WeakKeyDictionary[Panel, str] = WeakKeyDictionary()


def render(page: Page, template: str = "page.html", folder: str | os.PathLike[str] | None = None) -> str:
    """The page as HTML. A template in `folder` takes the place of ours, which it may extend as linstat/NAME.

    >>> from linstat.reporting.content import Paragraph, Section
    >>> "x &lt; y" in render(Page("Title", [Section("first", "First", [Paragraph("x < y")])]))
    True
    """
    blocks = list(page.walk())
    draw_ahead(blocks)
    numbers = {
        kind.__name__: {b.name: n for n, b in enumerate((b for b in blocks if isinstance(b, kind)), 1)}
        for kind in (Table, Figure)
    }
    values = {"page": page, "numbers": numbers, "version": linstat.__version__}
    if folder is None:
        return _harmless(_environment().get_template(template).render(values))
    try:
        return _harmless(_environment_with(Path(folder).expanduser()).get_template(template).render(values))
    except jinja2.TemplateError as error:
        place = (
            f" ({error.name}, line {error.lineno})" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        )
        cause = f"there is no {error}" if isinstance(error, jinja2.TemplateNotFound) else error.message
        raise DataError(f"A template in {folder} cannot be used{place}: {cause}") from error


def _harmless(html: str) -> str:
    return _CONTROLS.sub(lambda found: plain(found[0]), html)


def compile_ahead() -> None:
    """Load now what rendering a report needs, which would otherwise have to wait for its checks."""
    for name in ("report.html", "page.html", "blocks.html", "page.css"):
        _environment().get_template(name)
    _mathml("x")


def draw_ahead(blocks: Iterable[Content]) -> None:
    """Draw the figures among these blocks now, so that rendering finds them done."""
    for figure in (block for block in blocks if isinstance(block, Figure)):
        announce(f"Drawing {figure.name}")
        for panel in figure.panels:
            _source(panel)


def _source(panel: Panel) -> str:
    if panel not in _images:
        from linstat.reporting.figures.drawing import image

        narrow = replace(panel, width=min(panel.width, WIDEST_DRAWN))
        _images[panel] = "data:image/svg+xml;base64," + b64encode(image([narrow], "svg")).decode()
    return _images[panel]


@lru_cache(maxsize=512)
def _mathml(latex: str, display: str = "inline") -> Markup:
    from latex2mathml.converter import convert_to_element

    root = convert_to_element(latex, display=display)
    del root.attrib["xmlns"]  # HTML knows the namespace
    for element in root.iter():
        if element.get("fence") == "true":  # browsers would space a bracket as they do an operator
            element.attrib |= {"lspace": "0", "rspace": "0"}
        if element.tag == "msup" and _ends_in_a_stem(element[0]):
            raised = ElementTree.Element("mrow")
            raised.extend([ElementTree.Element("mspace", width="0.22em"), element[1]])
            element[1] = raised
        element.text = element.text and unescape(element.text)
        if element.tag == "mover" and unescape(element[-1].text or "") == "¯":
            element.set("accent", "true")
            element[-1].text = "‾"  # a macron sinks into its letter, so that a mean would look like a value
    return Markup(ElementTree.tostring(root, encoding="unicode", method="html"))  # which escapes all text


def _ends_in_a_stem(element: ElementTree.Element) -> bool:
    """Whether it is an I, which the minus of an inverse would join to make a Γ."""
    return unicodedata.normalize("NFKC", unescape("".join(element.itertext()))) == "I"


def _isolated(text: str) -> Markup:
    """Text with each right-to-left name set apart, which adds no character to what a reader copies."""
    parts = enumerate(RIGHT_TO_LEFT.split(text))
    return Markup().join(Markup("<bdi>{}</bdi>").format(part) if place % 2 else part for place, part in parts)


def _built_in() -> jinja2.BaseLoader:
    def read(name: str) -> str | None:
        file = resources.files("linstat.templates") / name
        return file.read_text(encoding="utf-8") if file.is_file() else None

    return jinja2.FunctionLoader(read)


@cache
def _environment() -> jinja2.Environment:
    return _configured(jinja2.Environment, _built_in())


def templates_in(folder: str | os.PathLike[str]) -> list[Path]:
    """The files of a user's folder that take the place of ours. Raises `DataError` if there are none."""
    files = resources.files("linstat.templates").iterdir()
    ours = sorted(file.name for file in files if file.name.endswith((".html", ".css")))
    if found := [path for name in ours if (path := Path(folder).expanduser() / name).is_file()]:
        return found
    raise DataError(f"templates must be a folder that holds {listing(ours, 'or')}, and {folder} is not.")


def _environment_with(folder: Path) -> jinja2.Environment:
    loaders = [jinja2.FileSystemLoader(folder), jinja2.PrefixLoader({"linstat": _built_in()}), _built_in()]
    return _configured(SandboxedEnvironment, jinja2.ChoiceLoader(loaders))


def _configured(kind: type[jinja2.Environment], loader: jinja2.BaseLoader) -> jinja2.Environment:
    environment = kind(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    filters: dict[str, Any] = {"grid": grid, "spans": spans, "words": words, "mathml": _mathml}
    environment.filters |= filters | {
        "source": _source,
        "flags": _FLAG.split,
        "isolated": _isolated,
        "kind": lambda block: type(block).__name__,
        "pixels": lambda inches: round(96 * inches),
        "drawn_height": lambda panel: panel.height * max(panel.width / WIDEST_DRAWN, 1),
    }
    return environment
