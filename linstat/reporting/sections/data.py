"""The Data section: where the rows came from, what they hold, and what looks wrong."""

from collections.abc import Iterator

import numpy as np

from linstat.core.errors import listing
from linstat.core.layout import Numbers
from linstat.design.language.shifts import shift_named
from linstat.design.language.tokens import quote
from linstat.models.abilities import has_family
from linstat.models.fit import Fit
from linstat.reporting.content import (
    Bars,
    Cell,
    Column,
    Content,
    Facts,
    Notice,
    Number,
    Paragraph,
    Row,
    Table,
    Text,
    code,
    emphasis,
)
from linstat.reporting.missing_codes import likely_codes
from linstat.reporting.prose.numbers import brief, counted, day, percent, to_precision
from linstat.reporting.prose.wording import event
from linstat.reporting.study import Study
from linstat.reporting.variables import MOST_NUMBERS, Spread, variables

MOST_LEVELS = 15
MOST_SUSPECTS = 4

_ROLES = {
    "weights": "gives each row's precision: its variance is divided by the weight",
    "frequencies": "says how many identical observations each row stands for",
    "trials": "gives the number of trials in each row",
    "offset": "is added to the linear predictor",
    "exposure": "is added, as its logarithm, to the linear predictor, so the estimates describe rates",
    "cluster": "groups rows whose errors may be correlated",
    "second_cluster": "groups them in a second way",
    "sampling_weights": "says how much of the population each row stands for, and is scaled to average 1",
    "time": "orders the rows",
    "id": "names the rows",
}


def source(study: Study[Fit]) -> Iterator[Content]:
    fit = study.fit
    account, origin, response = fit.account, fit.account.origin, fit.design.response
    facts: list[tuple[str, Text]] = [("Source", origin.name or "A table given in Python")]
    if origin.sha256:
        facts.append(("SHA-256", code(origin.sha256)))
    if origin.notes:
        facts.append(("Reading", " ".join(origin.notes)))
    used = f"{account.used:,} of the {account.read:,} read" if account.dropped else f"All {account.used:,}"
    if account.nobs != account.used:
        used += f", standing for {account.nobs:,} observations"
    if clusters := [each for each in fit.groupings if each.role == "clusters"]:
        used += (
            f", in {listing(f'{each.size:,} clusters of {study.label(each.column)}' for each in clusters)}"
        )
    facts.append(("Rows used", used))
    if account.dropped:
        causes = [f"{rows:,} {cause}" for cause, rows in account.dropped.items()]
        share = percent(1 - account.used / account.read)
        dropped = f"{account.read - account.used:,} ({share})"
        facts.append(("Rows dropped", f"{dropped}: {listing(causes, most=12)}"))
    if response.event:
        facts.append(("Event", event(study)))
    uses = _ROLES | {"weights": _ROLES["sampling_weights"]} if fit.has_sampling_weights else _ROLES
    for role, name in fit.design.roles.given.items():
        heading = "Row labels" if role == "id" else role.replace("_", " ").capitalize()
        facts.append((heading, f"{study.label(name)} {uses[role]}"))
    yield Facts(facts)
    if len(study.sample) < account.used:
        held = (
            "" if study.rows.parts.in_memory else "The rows were read in parts, and never held all at once. "
        )
        yield Paragraph(
            f"{held}Estimates, tests and the tables below come from all {account.used:,} rows. "
            "Whatever rests on a seeded sample says so in its caption.",
            "aside",
        )


def distributions(study: Study[Fit]) -> Iterator[Content]:
    numbers, factors, _ = study.once(variables)
    design = study.fit.design
    if numbers:
        columns = [
            Column("Variable", "text"),
            Column("Role", "text"),
            *map(Column, ("Mean", "SD", "Min", "Max")),
        ]
        note = (
            " The response is the proportion of events among a row's trials." if design.roles.trials else ""
        )
        if study.fit.has_sampling_weights:
            note += " Means and SDs follow the sampling weights; histograms count rows."
        if len(numbers) == MOST_NUMBERS:
            note += f" Only the first {MOST_NUMBERS} are summarised."
        rows = [_number_row(study, name, spread) for name, spread in numbers.items()]
        yield Table(
            "numbers",
            "Numeric variables in the rows used",
            [*columns, Column("Histogram", "bars")],
            rows,
            note.strip(),
        )
    if factors:
        share = "Weighted share" if study.fit.has_sampling_weights else "Share"
        columns = [Column("Variable", "text"), Column("Role", "text")]
        columns += [Column("Observations", "count"), Column(share, "percent")]
        levels = [row for name, counts in factors.items() for row in _level_rows(study, name, counts)]
        yield Table("categories", "Categorical variables in the rows used", columns, levels)


def missing_codes(study: Study[Fit]) -> Iterator[Notice]:
    for name, codes in list(likely_codes(study).items())[:MOST_SUSPECTS]:
        values = listing(map(brief, codes))
        if len(codes) == 1:
            found = f"the value {values}, far from all its others. If that stands for a missing value"
        else:
            found = f"the values {values}, far from all its others. If they stand for missing values"
        options = " ".join(f"--na={value:.0f}" for value in codes)
        text: Text = [f"{study.term(name)} holds {found}, read the file with ", code(options), "."]
        yield Notice("note", "A code for missing?", text)


def category_codes(study: Study[Fit]) -> Iterator[Content]:
    numbers = study.once(variables).numbers
    terms = study.fit.design.layout.terms
    plain = {factor.key for term in terms for factor in term if isinstance(factor, Numbers)}
    if few := [name for name, spread in numbers.items() if name in plain and _looks_coded(spread)]:
        names = listing(map(study.term, few), most=MOST_SUSPECTS)
        take, enter = ("takes", "enters as an amount") if len(few) == 1 else ("take", "enter as amounts")
        yield Notice(
            "note",
            "Categories or amounts?",
            [
                f"{names} {take} only a few whole values, and {enter}. "
                "If the values are codes for categories, write ",
                code(f"C({few[0] if shift_named(few[0]) else quote(few[0])})"),
                " in the formula.",
            ],
        )


def _number_row(study: Study[Fit], name: str, spread: Spread) -> list[Cell]:
    mean, sd = (to_precision(value, spread.sd) for value in (spread.mean, spread.sd))
    low, high = (
        Number(value, brief(value)) if spread.whole else to_precision(value, spread.sd)
        for value in (spread.low, spread.high)
    )
    if spread.is_year:
        mean, low, high = (Number(value, text.replace(",", "")) for value, text in (mean, low, high))
    cells: list[Cell] = [mean, sd, low, high]
    if name in study.fit.account.origin.dates:
        cells = [day(spread.mean), Number(sd.value, f"{sd.text} days"), day(spread.low), day(spread.high)]
    return [study.term(name), spread.source.role, *cells, Bars(spread.counts / spread.counts.max())]


def _level_rows(study: Study[Fit], name: str, counts: dict[str, int]) -> Iterator[Row]:
    design, shares = study.fit.design, study.once(variables).shares[name]
    is_response = name == design.response.label
    marked = {design.references.get(name): "reference"}
    if is_response:
        marked = {design.response.event: "event"}
        marked |= (
            {next(iter(counts)): "reference"}
            if has_family(study.fit) and study.fit.family.has_classes and not study.fit.family.has_cutpoints
            else {}
        )
    ranked = sorted(counts, key=lambda level: (level not in marked, -counts[level]))
    rest = set(ranked[MOST_LEVELS - 3 :] if len(counts) > MOST_LEVELS else ())
    yield Row([study.term(name), "response" if is_response else "predictor"], "heading")
    for level, count in counts.items():
        if level not in rest:
            yield Row(
                [level, emphasis(marked[level]) if level in marked else None, count, shares[level]], "member"
            )
    if rest:
        others, share = (sum(each[level] for level in rest) for each in (counts, shares))
        yield Row([emphasis(counted(len(rest), "rarer level")), None, others, share], "member")


def _looks_coded(spread: Spread) -> bool:
    taken = np.count_nonzero(spread.counts)
    few = spread.whole and 0 <= spread.low <= 4 and spread.high <= 12 and 3 <= taken <= 7
    return bool(few and spread.counts.sum() >= 5 * taken)
