"""The cross-check section, and the table in which any checks are shown."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from linstat.core.errors import listing
from linstat.reporting.content import (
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
    status,
)
from linstat.reporting.prose.numbers import brief, significant
from linstat.reporting.study import Study
from linstat.verification.check import Check, Checks

SKIPPED = "Verification was skipped. Make the report again without --no-verify (or verify=False) to have it."


def cross_check(study: Study[Any]) -> Iterator[Content]:
    """Each quantity as linstat and a second source give it."""
    if study.checks is None:
        yield Notice("skipped", "Not checked.", SKIPPED)
        return
    checks = Checks(check for check in study.checks if check.step is None)
    if not checks:
        return
    yield Paragraph(
        "These numbers were worked out a second time, by other code, with conventions converted first. "
        "Those against the table start from its cells as read, and so check the choice of rows and their "
        "coding too. The rest start from linstat's design matrix. "
        f"{checks.verdict}"
    )
    yield from map(disagreement, checks.disagreeing)
    sources = dict.fromkeys(check.against for check in checks)
    groups = [
        (f"Against {source}", [check for check in checks if check.against == source]) for source in sources
    ]
    alone = len(groups) == 1
    reference = next(iter(sources)) if alone else "Second source"
    yield check_table(
        "cross-check", "linstat beside a second source", [("", checks)] if alone else groups, reference
    )
    yield Paragraph(
        f"How {reference if alone else 'the second source'} gave each value, or why it could not:"
    )
    yield reasons(checks)


def check_table(
    name: str, title: str, groups: Sequence[tuple[str, Sequence[Check]]], reference: str
) -> Table:
    """Checks under headings; an empty heading is left out."""
    columns = [Column("Quantity", "text"), Column("linstat", "text"), Column(reference, "text")]
    columns += [Column("Difference", "text"), Column("Tolerance", "text"), Column("Status", "text")]
    rows: list[Row] = []
    for heading, checks in groups:
        if heading:
            rows.append(Row([heading], "heading"))
        rows += [Row(_cells(check), "member" if heading else "") for check in checks]
    note = (
        "Where a quantity has many entries, the pair that differs most is shown. Differences are "
        "relative to the "
        "value or, where it may be near zero, to its natural scale: an estimate's is its standard error."
    )
    return Table(name, title, columns, rows, note)


def _cells(check: Check) -> list[Cell]:
    def cell(value: float, text: str) -> Cell:
        return None if math.isnan(value) else Number(value, text)

    values = [cell(value, brief(value, 9)) for value in (check.value, check.reference)]
    sizes = [cell(value, brief(value, 1)) for value in (check.difference, check.tolerance)]
    return [check.name, *values, *sizes, status(check.status)]


def reasons(checks: Sequence[Check]) -> Facts:
    """What was compared and how, with checks that share their reason put together."""
    names: dict[str, list[str]] = {}
    for check in checks:
        names.setdefault(check.reason, []).append(check.name)
    return Facts([(in_a_sentence(each), reason) for reason, each in names.items()])


def in_a_sentence(names: Sequence[str]) -> str:
    """
    >>> in_a_sentence(["Estimates", "Standard errors", "AIC"])
    'Estimates, standard errors and AIC'
    """
    first, *rest = names
    proper = [name[1:2].isupper() or name.startswith(("Cook", "Fisher", "Wilks")) for name in rest]
    return listing(
        [first, *(n if kept else n[0].lower() + n[1:] for n, kept in zip(rest, proper, strict=True))]
    )


def disagreement(check: Check) -> Notice:
    """A check that failed, with both values."""
    text: Text = check.reason
    if not math.isnan(check.value) or not math.isnan(check.reference):
        place = f"At {check.where}, linstat" if check.where else "linstat"
        text = (
            f"{place} has {significant(check.value, 10)} and the check gives "
            f"{significant(check.reference, 10)}. {text}"
        )
    return Notice("disagrees", f"{check.name}:", text)
