"""The head of the report and its Summary: one screen that says what was found and whether to trust it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from linstat.core.errors import listing
from linstat.models.abilities import has_estimate, has_parts, has_typed_density
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.models.steps import powers
from linstat.reporting.content import (
    Cell,
    Column,
    Content,
    Notice,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    code,
    link,
)
from linstat.reporting.figures.estimates import (
    INTERACTING,
    OF_RATIOS,
    as_ratios,
    as_read,
    bases,
    classes_of,
    full_names,
    interval_columns,
    precise,
    readable,
    slopes,
)
from linstat.reporting.models.likelihood import constants
from linstat.reporting.order import leading, leading_or_largest
from linstat.reporting.parts import PartTable, by_part
from linstat.reporting.prose.numbers import counted
from linstat.reporting.prose.wording import description, kind_of_estimate, model_name, scale, topic
from linstat.reporting.sections import accuracy, data, goodness
from linstat.reporting.sections.coefficients import wald
from linstat.reporting.steps import in_steps
from linstat.reporting.study import Study
from linstat.verification.check import Checks

MOST_ESTIMATES = 6
MOST_CONCERNS = 3
LONGEST_FORMULA = 300


def page(study: Study[Fit], sections: Sequence[Section]) -> Page:
    title = study.title or f"{model_name(study)} of {study.outcome}"
    fit, formula = study.fit, study.fit.formula
    if has_parts(fit) and not has_typed_density(fit):  # whose formula has them all
        others = zip(fit.family.parts[1:], fit.design.others, strict=True)
        formula += "".join(f"; {part.name} {own.formula}" for part, own in others if own.formula)
    return Page(title, sections, code(abridged(formula)), banner=banner(study.checks))


def abridged(formula: str) -> str:
    return (
        formula if len(formula) <= LONGEST_FORMULA else f"{formula[: LONGEST_FORMULA - 60]} … {formula[-50:]}"
    )


def banner(checks: Checks | None, itemised: bool = True) -> Notice | None:
    if checks is None or not checks.disagreeing:
        return None
    names = listing(dict.fromkeys(f"“{check.name}”" for check in checks.disagreeing), most=4)
    text = f"{checks.verdict} Do not rely on these numbers until the discrepancy in {names} is explained."
    return Notice("disagrees", "A check disagrees.", [text, *_where(checks, itemised)])


def _where(checks: Checks, itemised: bool) -> list[str | Span]:
    """Links to the checks. A page that lists them has those of the derivation in a section of their own."""
    made = [check for check in checks if check.status != "not_comparable"]
    steps = sum(check.step is not None for check in made) if itemised else 0
    derivation, numbers = link("derivation", "likelihood"), link("cross-check", "cross-check")
    if steps in (0, len(made)):
        return [" See the ", derivation if steps else numbers, "."]
    return [" The ", derivation, f" has {steps} of them, and the ", numbers, f" {len(made) - steps}."]


def rows_fitted(study: Study[Fit]) -> str:
    """As in "342 of the 344 rows of penguins.csv"."""
    account = study.fit.account
    rows = (
        f"{account.used:,} of the {account.read:,} rows" if account.dropped else f"all {account.used:,} rows"
    )
    rows += f" of {account.origin.name}" if account.origin.name else ""
    if account.nobs != account.used:
        rows += f", which stand for {account.nobs:,} observations"
    return rows


def opening(study: Study[Fit]) -> Iterator[Content]:
    what = description(study)
    first = f"{'An' if what[0] in 'aeiou' else 'A'} {what}, fitted to {rows_fitted(study)}."
    # That an ordinary regression is by maximum likelihood can wait for the write-up.
    usual = has_estimate(study.fit) and not study.fit.solution.model.firth
    sentences = [
        first,
        goodness.explained(study),
        accuracy.verdict(study),
        "" if usual else kind_of_estimate(study),
    ]
    yield Paragraph(" ".join(filter(None, sentences)))


def main_estimates(study: Study[ParametricFit]) -> Iterator[Content]:
    fit, parts = study.fit, list(by_part(study, study.once(wald)))
    sloped = [own for own in parts if own.study.fit.design.terms]
    if has_typed_density(fit) and not sloped:  # on their own scales, and with no idle test against zero
        yield from constants(study, "main", "Main estimates")
        return
    tables = [table for own in sloped or parts if (table := _main_table(own))]
    yield from tables
    if not tables and any(bases(own.study) for own in parts):
        drawn: list[str | Span] = [", which ", link("Effects", "effects"), " draws"]
        yield Paragraph(["The model is a curve", *(drawn if "effects" in fit.spec.pieces else ()), "."])


def _main_table(own: PartTable) -> Table | None:
    study, design = own.study, own.study.fit.design
    every, curves = readable(study, own.frame) if design.terms else (own.frame, "")
    if not len(every):
        return None
    estimated = every.dropna(subset="estimate")
    frame, chosen = leading(study, estimated, max(MOST_ESTIMATES // len(classes_of(every)), 1))
    frame = in_steps(study, frame)
    kind = own.ratio if design.terms else None
    spelt = as_ratios if kind else precise
    notes = [f"Each is a ratio of the {own.ratio_of}."] if kind and own.ratio_of else []
    if not kind:
        notes.append(f"Estimates are on the scale of {own.scale.units}.")
    elif any(factor in powers(design) for term in design.terms for factor in term.factors):
        notes.append("A number's ratio is per unit, unless it names an increment.")
    if frame.index.nlevels > 1:
        notes.append(f"Each class is compared with {(design.response.levels or ('',))[0]}.")
    if any(len(term.factors) > 1 for term in design.terms):
        notes.append(f"{INTERACTING} {OF_RATIOS}" if kind else INTERACTING)
    if study.fit.covariance.is_robust:
        notes.append(f"Standard errors are {study.fit.covariance.description}.")
    notes.append(chosen)
    if frame["p"].isna().any():
        notes.append("A dash marks what these data cannot give, for the reason under the full table.")
    columns = [Column("Term", "text"), Column((kind or "estimate").capitalize()), *interval_columns(study)]
    rows: list[list[Cell]] = [
        [_named(study, name), *spelt(record, "estimate", "lower", "upper"), record["p"]]
        for name, record in frame.to_dict("index").items()
    ]
    note: Text = [
        " ".join(filter(None, notes)) + curves,
        " See ",
        link("Estimates", "estimates"),
        " for the full table.",
    ]
    return Table(own.name("main"), own.title("Main estimates"), [*columns, Column("p", "p")], rows, note)


def kept_terms(study: Study[Any], most: int) -> tuple[int, int, pd.DataFrame, str]:
    """Of a penalised fit's slopes: their number, how many are not zero, the main ones, and a note on them."""
    every = slopes(study, study.fit.coefficients())
    kept = every[every["estimate"].fillna(0) != 0]
    frame, chosen = leading_or_largest(study, kept, kept["standardized"], most)
    return len(every), len(kept), in_steps(study, frame), chosen


def largest_coefficients(study: Study[Any]) -> Iterator[Content]:
    """For a penalised fit, which has no intervals."""
    every, kept, frame, chosen = kept_terms(study, MOST_ESTIMATES)
    if not len(frame):
        yield Paragraph("At this penalty every coefficient but the intercept is zero.")
        return
    note = f"On the scale of {scale(study).units}. Shrunken estimates have no valid intervals or p-values."
    if kept < every:
        note += " Terms at zero are left out."
    note = f"{note} {chosen}".rstrip()
    rows = [[_named(study, name), row["estimate"], row["standardized"]] for name, row in frame.iterrows()]
    columns = [Column("Term", "text"), Column("Estimate"), Column("Per SD of the term")]
    yield Table("main", "Main estimates", columns, rows, note)


def _named(study: Study[Any], name: Any) -> str:
    """A design column's name, with the level that it is compared with."""
    column = name[-1] if isinstance(name, tuple) else name
    label = as_read(study, study.once(full_names)[column], column)
    return f"{name[0]} · {label}" if isinstance(name, tuple) else label


def trust(study: Study[Fit]) -> Iterator[Content]:
    """The concerns that matter most, and whether every check agrees."""
    for note in study.fit.notes[:2]:
        yield Notice("note", "Note.", study.glossed(note))
    yield from islice(data.missing_codes(study), 1)
    yield from concerns(study)
    yield verification(study.checks)


def concerns(study: Study[Fit]) -> Iterator[Content]:
    found = study.findings.concerns
    for finding in found[:MOST_CONCERNS]:
        title = f"{topic(finding.name).capitalize()}."
        yield Notice(
            "concern", title, [study.glossed(finding.message), " See ", link("the remedy", finding.name), "."]
        )
    if rest := found[MOST_CONCERNS:]:
        names = listing(topic(finding.name) for finding in rest)
        yield Notice(
            "concern", "Also of concern:", [f"{names}. See the ", link("diagnostics", "diagnostics"), "."]
        )
    if not found:
        asked = [finding for finding in study.findings if finding.computed]
        text = " raised one"
        if noted := [topic(finding.name) for finding in asked if finding.severity == "note"]:
            text += f"; {len(noted)} left a note, on {listing(noted)}"
        text += "."
        if unanswered := len(study.findings) - len(asked):
            text += f" {unanswered} could not be run."
        yield Notice(
            "ok",
            "No concerns.",
            ["None of the ", link(counted(len(asked), "diagnostic"), "diagnostics"), text],
        )


def verification(checks: Checks | None, itemised: bool = True) -> Notice:
    if checks is None:
        text = (
            "Verification was skipped, so neither the derivation nor the numbers were checked independently."
        )
        return Notice("skipped", "Not verified.", text)
    verdict: Text = [checks.verdict, *_where(checks, itemised)]
    if checks.disagreeing:
        return Notice("disagrees", "Not confirmed.", verdict)
    agreed = any(check.status == "agrees" for check in checks)
    return Notice("agrees", "Verified.", verdict) if agreed else Notice("skipped", "Not verified.", verdict)
