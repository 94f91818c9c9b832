"""A whole report for each model, on real data."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import linstat
from linstat.core.files import write_atomically
from linstat.core.progress import announce
from linstat.examples.lesson import say
from linstat.examples.pages import page_link
from linstat.reporting.content import Column, Content, Page, Section, Table, code
from linstat.reporting.exports.document import Document

DATA = {
    "penguins.csv": (
        "344 penguins of three species, measured near Palmer Station, Antarctica",
        "Kristen Gorman and the Palmer Station LTER; published by Horst, Hill and Gorman. CC0.",
    ),
    "longley.csv": ("US employment and six collinear series, 1947 to 1962", "Longley (1967). Public domain."),
    "visits.csv": (
        "Visits to a doctor: every tenth record of statsmodels' copy, with its columns renamed and decoded",
        "The RAND Health Insurance Experiment. Public domain.",
    ),
}
LABELS = {
    "species": "Species",
    "island": "Island",
    "sex": "Sex",
    "bill_length_mm": "Bill length (mm)",
    "bill_depth_mm": "Bill depth (mm)",
    "flipper_length_mm": "Flipper length (mm)",
    "body_mass_g": "Body mass (g)",
    "TOTEMP": "Employment",
    "GNPDEFL": "GNP deflator",
    "UNEMP": "Unemployed",
    "ARMED": "Armed forces",
    "POP": "Population",
    "YEAR": "Year",
    "visits": "Visits",
    "coinsurance": "Coinsurance (%)",
    "deductible": "Deductible plan",
    "diseases": "Chronic diseases",
    "health": "Self-rated health",
}
_SIZES = "bill_length_mm + bill_depth_mm + flipper_length_mm"


class Exhibit(NamedTuple):
    """A report. With several formulas it compares them."""

    title: str
    model: str
    data: str
    formulas: tuple[str, ...]
    options: Mapping[str, Any] = {}


EXHIBITS = {
    "ols": Exhibit(
        "What a penguin weighs", "ols", "penguins.csv", ("body_mass_g ~ flipper_length_mm + species * sex",)
    ),
    "logistic": Exhibit(
        "Telling a penguin's sex from its size",
        "logistic",
        "penguins.csv",
        ("sex ~ body_mass_g + bill_depth_mm",),
        {"event": "male"},
    ),
    "glm": Exhibit(
        "Insurance and visits to a doctor",
        "glm",
        "visits.csv",
        ("visits ~ coinsurance + deductible + diseases + health",),
        {"family": "negative_binomial"},
    ),
    "multinomial": Exhibit(
        "Species from the bill and the flipper",
        "multinomial",
        "penguins.csv",
        ("species ~ bill_length_mm + flipper_length_mm",),
    ),
    "ridge": Exhibit("Employment from six collinear series", "ridge", "longley.csv", ("TOTEMP ~ .",)),
    "lasso": Exhibit(
        "Which measurements predict body mass",
        "lasso",
        "penguins.csv",
        (f"body_mass_g ~ {_SIZES} + species + sex + island",),
        {"penalty": "1se"},
    ),
    "elastic-net": Exhibit(
        "Flipper length from correlated measurements",
        "elastic_net",
        "penguins.csv",
        ("flipper_length_mm ~ bill_length_mm + bill_depth_mm + body_mass_g + species + sex + island",),
    ),
    "lda": Exhibit(
        "What sets three species apart", "lda", "penguins.csv", (f"species ~ {_SIZES} + body_mass_g",)
    ),
    "local": Exhibit(
        "Bill depth along flipper length", "local", "penguins.csv", ("bill_depth_mm ~ flipper_length_mm",)
    ),
    "comparison": Exhibit(
        "Simpson's paradox in penguins' bills",
        "ols",
        "penguins.csv",
        tuple(f"bill_depth_mm ~ bill_length_mm{rest}" for rest in ("", " + species", " * species")),
    ),
}


def write(folder: Path) -> list[Path]:
    """Write the data, a report for each exhibit, and their index."""
    for name in DATA:
        write_atomically(folder / name, (files("linstat.examples") / name).read_bytes())
    reports = [write_exhibit(name, folder) for name in EXHIBITS]
    return [*(folder / name for name in DATA), *reports, index().save(folder / "index.html")]


def write_exhibit(name: str, folder: Path) -> Path:
    """One report, from the data that is in the folder."""
    announce(f"Writing {name}")
    title, model, data, formulas, options = EXHIBITS[name]
    first, *others = (getattr(linstat, model)(formula, folder / data, **options) for formula in formulas)
    used = {*first.design.response.variables, *(others or [first])[-1].design.variables}
    labels = {column: label for column, label in LABELS.items() if column in used}
    subject = linstat.compare(first, *others) if others else first
    return linstat.report(subject, title=title, labels=labels).save(folder / f"{name}.html")


def index() -> Document:
    """The page that lists the reports and credits their data."""
    opening = say("""
        Each is a whole report, as `linstat report` writes it, and ends with the command that makes it again.
        `linstat examples gallery -o FOLDER` writes them all.""")
    reports = [
        [
            page_link(exhibit.title, f"{name}.html"),
            code(exhibit.model) if len(exhibit.formulas) == 1 else code("compare"),
            exhibit.data,
        ]
        for name, exhibit in EXHIBITS.items()
    ]
    credits = [[page_link(name, name), about, source] for name, (about, source) in DATA.items()]

    def table(name: str, title: str, headers: tuple[str, ...], rows: list[Any]) -> Content:
        return Table(name, title, [Column(header, "text") for header in headers], rows)

    sections = [
        Section(
            "reports",
            "Reports",
            [opening, table("reports", "A report a model", ("Report", "Model", "Data"), reports)],
        ),
        Section(
            "data", "Data", [table("data", "The files behind them", ("File", "What", "Source"), credits)]
        ),
    ]
    return Document(
        Page("The linstat gallery", sections, "Linear models by maximum likelihood, with checked reports")
    )
