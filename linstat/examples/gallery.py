"""A whole report for each model, on real data."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import linstat
from linstat.core.system.files import write_atomically
from linstat.core.system.progress import announce
from linstat.examples.lesson import say
from linstat.examples.pages import leading_back, page_link
from linstat.models.catalogue import FUNCTIONS
from linstat.reporting.content import Bullets, Column, Content, Page, Section, Table
from linstat.reporting.exports.document import Document

HOME = page_link("The linstat gallery", "index.html")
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
    "grunfeld.csv": (
        "Investment, market value and capital of 11 US firms, 1935 to 1954, in 1947 dollars",
        "Grunfeld (1958), as reconstructed by Kleiber and Zeileis. Public domain.",
    ),
    "election.csv": (
        "Party, views and habits of 944 US voters: five columns of statsmodels' copy, renamed and decoded",
        "The 1996 American National Election Study. Public domain.",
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
    "invest": "Investment",
    "value": "Market value",
    "capital": "Capital stock",
    "firm": "Firm",
    "year": "Year",
    "party": "Party",
    "conservatism": "Conservatism",
    "age": "Age (years)",
    "college": "College education",
    "news": "Weekly news viewing",
}
_DERIVED: dict[str, Any] = {"mle": {"logdensity": "log(rate) - rate*y", "wrt": "log(rate)"}}
"""What a model's derivation needs beyond its name."""
_SIZES = "bill_length_mm + bill_depth_mm + flipper_length_mm"


class Exhibit(NamedTuple):
    """A report. With several formulas it compares them."""

    title: str
    model: str
    data: str
    formulas: tuple[str, ...]
    options: Mapping[str, Any] = {}
    focus: str | None = None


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
        focus="deductible",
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
    "tobit": Exhibit(
        "News on television, from never to seven times a week",
        "tobit",
        "election.csv",
        ("news ~ age + college + party",),
        {"lower": 0, "upper": 7},
    ),
    "ordinal": Exhibit(
        "A college education and party identification",
        "ordinal",
        "election.csv",
        ("party ~ college + conservatism + age",),
        {"order": ["Democrat", "Independent", "Republican"]},
        focus="college",
    ),
    "zero-inflated": Exhibit(
        "Those who never see a doctor, and those who happen not to",
        "glm",
        "visits.csv",
        ("visits ~ coinsurance + diseases",),
        {"family": "poisson", "zero": "~ coinsurance + diseases"},
    ),
    "hurdle": Exhibit(
        "Whether to see a doctor, and how often",
        "glm",
        "visits.csv",
        ("visits ~ deductible + diseases",),
        {"family": "negative_binomial", "hurdle": "~ deductible + coinsurance + diseases"},
        focus="deductible",
    ),
    "mle": Exhibit(
        "Body mass, with a spread for each species",
        "mle",
        "penguins.csv",
        ("mu ~ flipper_length_mm + species; log(sigma) ~ species",),
        {"logdensity": "dnorm(body_mass_g, mu, sigma)"},
    ),
    "mixed": Exhibit(
        "Investment within and between firms",
        "mixed",
        "grunfeld.csv",
        ("log(invest) ~ log(value) + log(capital) + (1 | firm) + (1 | year)",),
    ),
    "fixed-effects": Exhibit(
        "Investment and market value, within firms and years",
        "ols",
        "grunfeld.csv",
        ("invest ~ value + capital | firm + year",),
        {"cluster": "firm"},
        focus="value",
    ),
    "comparison": Exhibit(
        "Simpson's paradox in penguins' bills",
        "ols",
        "penguins.csv",
        tuple(f"bill_depth_mm ~ bill_length_mm{rest}" for rest in ("", " + species", " * species")),
    ),
}


def write(folder: Path, lessons: Sequence[Content]) -> list[Path]:
    """Write the data, a report for each exhibit, each model's derivation, and an index with `lessons`."""
    for name in DATA:
        write_atomically(folder / name, (files("linstat.examples") / name).read_bytes())
    reports = [write_exhibit(name, folder) for name in EXHIBITS]
    derivations = {}
    for model in FUNCTIONS:
        announce(f"Deriving {model}")
        page = leading_back(linstat.derive(model, **_DERIVED.get(model, {})), HOME)
        derivations[page.save(folder / f"{model.replace('_', '-')}-derivation.html")] = page.page.title
    listing = index(lessons, {path.name: title for path, title in derivations.items()})
    return [*(folder / name for name in DATA), *reports, *derivations, listing.save(folder / HOME.target)]


def write_exhibit(name: str, folder: Path) -> Path:
    """One report, from the data that is in the folder."""
    announce(f"Writing {name}")
    title, model, data, formulas, options, focus = EXHIBITS[name]
    first, *others = (getattr(linstat, model)(formula, folder / data, **options) for formula in formulas)
    used = (others or [first])[-1].dataset.formula.columns
    labels = {column: label for column, label in LABELS.items() if column in used}
    subject = linstat.compare(first, *others) if others else first
    page = linstat.report(subject, focus=focus, title=title, labels=labels)
    return leading_back(page, HOME).save(folder / f"{name}.html")


def index(lessons: Sequence[Content], derivations: Mapping[str, str]) -> Document:
    """The page that lists the reports, the lessons and the derivations' files, and credits the data."""
    opening = say("""
        Each is a whole report, as `linstat report` writes it, and ends with the command that makes it again.
        `linstat examples gallery -o FOLDER` writes them all.""")
    reports = [
        [
            page_link(exhibit.title, f"{name}.html"),
            name.replace("-", " "),
            exhibit.data,
        ]
        for name, exhibit in EXHIBITS.items()
    ]
    derived = say("""
        Each goes from the density to the estimates' covariance, checks every step, and sets the theory
        against a simulation. `linstat derive MODEL` writes one.""")
    credits = [[page_link(name, name), about, source] for name, (about, source) in DATA.items()]

    def table(name: str, title: str, headers: tuple[str, ...], rows: list[Any]) -> Content:
        return Table(name, title, [Column(header, "text") for header in headers], rows)

    sections = [
        Section(
            "reports",
            "Reports",
            [opening, table("reports", "A report a model", ("Report", "Model", "Data"), reports)],
        ),
        Section("lessons", "Lessons", lessons),
        Section(
            "derivations",
            "Derivations",
            [derived, Bullets([page_link(title, file) for file, title in derivations.items()])],
        ),
        Section(
            "data", "Data", [table("data", "The files behind them", ("File", "What", "Source"), credits)]
        ),
    ]
    return Document(Page(HOME.text, sections, "Linear models by maximum likelihood, with checked reports"))
