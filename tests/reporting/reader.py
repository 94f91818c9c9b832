"""A finished page as its reader has it: tables of text, sentences, and numbers with their rounding."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import lxml.html

NUMBER = r"[−-]?\d+(?:,\d{3})*(?:\.\d+)?(?:×10[⁻⁰¹²³⁴-⁹]+|e[-+]\d+)?%?"
_PLAIN = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",%")


class Range(NamedTuple):
    """The values that would be printed as some number."""

    low: float
    high: float

    @property
    def middle(self):
        return (self.low + self.high) / 2

    def meets(self, other):
        return self.low <= other.high and other.low <= self.high

    def map(self, function):
        return Range(*sorted(map(function, self)))

    def times(self, factor):
        return self.map(lambda value: value * factor)

    def exp(self):
        return self.map(lambda value: math.exp(min(value, 700)))


def number(text):
    """None for anything but a number. A percentage is a share."""
    if bound := re.fullmatch(r"< ?(0\.\d+)", text):
        return Range(0, float(bound[1]))
    if not re.fullmatch(NUMBER, text):
        return None
    mantissa, _, power = text.translate(_PLAIN).replace("×10", "e").partition("e")
    half = 0.500001 * 10.0 ** -len(mantissa.partition(".")[2]) + 1e-12 * abs(float(mantissa))
    scale = float(f"1e{power or 0}") / (100 if text.endswith("%") else 1)
    return Range(float(mantissa) - half, float(mantissa) + half).times(scale)


def text_of(element):
    return " ".join(element.text_content().split())


class Column(NamedTuple):
    group: str
    header: str
    numeric: bool


@dataclass
class Row:
    style: str
    heading: str
    """The heading that it stands under."""
    columns: list[Column]
    cells: list[str]

    @property
    def name(self):
        return f"{self.heading}: {self.cells[0]}" if self.style == "member" else self.cells[0]

    def get(self, header, group=""):
        """The number in the first column whose header and group begin so."""
        pairs = zip(self.columns, self.cells, strict=True)
        cells = (cell for c, cell in pairs if re.match(header, c.header) and re.match(group, c.group))
        return number(next(cells, ""))

    @property
    def numbers(self):
        return [value for cell in self.cells[1:] if (value := number(cell))]


@dataclass
class Table:
    name: str
    title: str
    columns: list[Column]
    rows: list[Row]
    note: str

    @classmethod
    def of(cls, figure):
        *above, headers = figure.xpath(".//thead/tr")
        groups = [text_of(cell) for row in above for cell in row for _ in range(int(cell.get("colspan")))]
        columns = [
            Column(groups[place] if groups else "", text_of(cell), cell.get("class") == "n")
            for place, cell in enumerate(headers)
        ]
        rows, heading = [], ""
        for row in figure.xpath(".//tbody/tr"):
            cells = ["(picture)" if cell.xpath("svg") else text_of(cell) for cell in row]
            style = row.get("class", "")
            heading = cells[0] if style == "heading" else heading
            rows.append(Row(style, heading if style == "member" else "", columns, cells))
        note = " ".join(map(text_of, figure.xpath("p")))
        return cls(figure.get("id").removeprefix("table-"), text_of(figure[0]), columns, rows, note)

    def cell(self, row, header):
        return next((each.get(header) for each in self.rows if re.fullmatch(row, each.name)), None)

    def column(self, header, group=""):
        return [(row, value) for row in self.rows if (value := row.get(header, group))]


class Page:
    def __init__(self, html):
        self.root = lxml.html.fromstring(html)
        self.tables = {
            table.name: table for table in map(Table.of, self.root.xpath("//figure[@class='table']"))
        }
        self.prose = self.text("main")

    def table(self, name):
        """An empty one if the page has none of this name."""
        return self.tables.get(name) or Table(name, "", [], [], "")

    def within(self, section, path):
        return self.root.xpath(f"//main//{path}" if section == "main" else f"//*[@id='{section}']//{path}")

    def text(self, section):
        """Its paragraphs, captions and notes, a line each."""
        return "\n".join(
            map(text_of, self.within(section, "*[self::p or self::li or self::dd or self::figcaption]"))
        )

    def find(self, pattern, section="main"):
        """Matches of a pattern in which # stands for a number, and gives a group."""
        text = self.prose if section == "main" else self.text(section)
        return list(re.finditer(pattern.replace("#", f"({NUMBER})"), text))
