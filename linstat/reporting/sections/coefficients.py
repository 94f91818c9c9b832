"""The Estimates section of any fit that has standard errors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import ConvergenceError, LinstatError
from linstat.core.layout import Layout
from linstat.inference.distributions import wald_table
from linstat.models.abilities import has_glm_residuals
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit
from linstat.models.regression.solving import estimate_on
from linstat.reporting.content import Bullets, Cell, Column, Content, Figure, Paragraph, Section
from linstat.reporting.figures.estimates import (
    APART,
    INTERACTING,
    OF_RATIOS,
    Record,
    as_ratios,
    classes_of,
    coefficient_table,
    interval_columns,
    precise,
    readable,
    stepped_forest,
)
from linstat.reporting.order import leading
from linstat.reporting.parts import PartTable, by_part
from linstat.reporting.prose.interpretation import statements
from linstat.reporting.prose.wording import inference, kind_of_estimate
from linstat.reporting.steps import per_unit_note, steps
from linstat.reporting.study import Study

MOST_SENTENCES = 8
MOST_IN_FOREST = 24
MOST_CLASSES = 6
NO_ERROR = "A dash marks a term that has no standard error, for the reason under the coefficients."

Regression = Study[RegressionFit]


def wald(study: Study[ParametricFit]) -> pd.DataFrame:
    return study.fit.coefficients(study.level)


def work_of_fit(study: Study[ParametricFit]) -> float:
    """The operations in a row of one pass of Newton's method."""
    width = study.fit.design.layout.dense_width
    return study.fit.family.predictors**2 * (4 * width + width**2 / 25)


def table(study: Study[ParametricFit]) -> Iterator[Content]:
    parts = list(by_part(study, study.once(wald))) if len(study.fit.coef) else []
    terms, what = study.fit.design.terms, ""
    if terms and len(parts) == 1:
        held = ", with the other terms held fixed" if len(terms) > 1 else ""
        what = f" Each coefficient is a difference in {parts[0].scale.units}{held}."
    yield Paragraph(kind_of_estimate(study) + what)
    for own in parts:
        yield coefficient_table(
            own.study,
            own.name("estimates"),
            f"Coefficients, on the scale of {own.scale.units}",
            own.frame,
            *wald_columns(study),
            coefficient_note(study, own.study),
        )
        if not own.ratio:
            yield from _differences(own)


def wald_columns(study: Study[Any]) -> tuple[list[Column], Callable[[Record], list[Cell]]]:
    """The columns of a table of coefficients, with each term's df where they differ, and a row's cells."""
    tests = {"statistic": Column("z" if study.fit.covariance.df == np.inf else "t", decimals=2)}
    if study.fit.covariance.small_sample is not None:
        tests["df"] = Column("df", decimals=1)
    tests["p"] = Column("p", "p")

    def cells(row: Record) -> list[Cell]:
        return [*precise(row, "estimate", "se", "lower", "upper"), *(row[key] for key in tests)]

    return [Column("Estimate"), Column("SE"), *interval_columns(study), *tests.values()], cells


def coefficient_note(study: Study[ParametricFit], part: Study[Any]) -> str:
    notes = [inference(study), per_unit_note(part), *map(study.glossed, study.fit.notes)]
    return " ".join(filter(None, notes))


def _has_steps(study: Study[Any], frame: pd.DataFrame) -> bool:
    return not study.once(steps).names.keys().isdisjoint(frame.index.get_level_values(-1))


def _differences(own: PartTable) -> Iterator[Content]:
    """The coefficients for their numbers' steps, where those are not all 1 and `estimates` is per unit."""
    study, (frame, curves) = own.study, readable(own.study, own.frame)
    if not study.per and _has_steps(study, frame):
        yield coefficient_table(
            study,
            own.name("differences"),
            f"Differences in {own.scale.units}",
            frame,
            [Column("Estimate"), *interval_columns(study), Column("p", "p")],
            lambda row: [*precise(row, "estimate", "lower", "upper"), row["p"]],
            f"Each is a coefficient, multiplied by the increment where one is named.{curves}",
            stepped=True,
        ).explaining(NO_ERROR)


def ratios(study: Study[ParametricFit]) -> Iterator[Content]:
    for own in by_part(study, study.once(wald)):
        yield from _ratios(own)


def _ratios(own: PartTable) -> Iterator[Content]:
    study, (frame, curves) = own.study, readable(own.study, own.frame)
    if own.ratio is None or not len(frame):
        return
    heading, keys, note = own.ratio.capitalize(), ("estimate", "lower", "upper"), curves
    if any(len(term.factors) > 1 for term in study.fit.design.terms):
        note += f" {INTERACTING} {OF_RATIOS}"
    crude = None
    if has_glm_residuals(study.fit) and study.fit.family.is_binary and len(study.fit.design.variables) > 1:
        if study.affords(8, 6 * len(study.fit.design.variables)):
            crude = _crude(study)
        else:
            note += " Crude ratios take a fit for each variable, and are left out at this size."
    times = " times any increment that is named" if _has_steps(study, frame) else ""
    what = f"the exponential of a coefficient{times}"
    note = f"Each is {what}, with its Wald interval; 1 means no association.{note}"
    if crude is None:
        columns = [Column(heading), *interval_columns(study), Column("p", "p")]
        yield coefficient_table(
            study,
            own.name("ratios"),
            f"Ratios of the {own.ratio_of}" if own.ratio_of else f"{heading}s",
            frame,
            columns,
            lambda row: [*as_ratios(row, *keys), row["p"]],
            note,
            compact=True,
            stepped=True,
        ).explaining(NO_ERROR)
        return

    def cells(row: Record) -> list[Cell]:
        alone = {key: row[f"crude_{key}"] for key in (*keys, "se")}
        beside = as_ratios(alone, *keys) if np.isfinite(alone["estimate"]) else []
        return [*as_ratios(row, *keys), row["p"], *beside]

    columns = [
        Column(header, group=f"{group}, with {study.confidence} CI")
        for group in ("Adjusted", "Crude")
        for header in (heading, "Lower", "Upper")
    ]
    columns.insert(3, Column("p", "p", group=columns[0].group))
    both = frame.join(crude.add_prefix("crude_"))
    note += " A crude ratio is from a model of that variable alone, on the same rows."
    if both["crude_estimate"].isna().any():
        note += " Terms in an interaction have none."
    yield coefficient_table(
        study, "ratios", f"{heading}s, adjusted and crude", both, columns, cells, note, stepped=True
    ).explaining("A cell is blank where a term has no standard error, or no crude ratio.")


def _crude(study: Regression) -> pd.DataFrame | None:
    """The coefficients of each variable that is in no interaction, from a model of its own terms alone."""
    fit, design, tables = study.fit, study.fit.design, []
    assert fit.dataset is not None
    for name in design.variables if design.layout.intercept else ():
        places = [place for place, term in enumerate(design.terms) if name in term.variables]
        if any(len(design.terms[place].variables) > 1 for place in places):
            continue
        layout = Layout(True, tuple(design.layout.terms[place] for place in places))
        names = (design.names[0], *(n for place in places for n in design.names[design.terms[place].span]))
        alone = replace(design, layout=layout, names=names, terms=())
        dataset = replace(fit.dataset, design=alone, rows=study.rows.map(lambda part: part, layout))
        try:
            found = estimate_on(
                dataset, fit.family, fit.solution.model.firth, fit.covariance.kind, fit.covariance.lags
            )
        except LinstatError:
            continue
        tables.append(
            wald_table(found.coef, found.se, found.df(found.contrasts), study.level, found.index)[1:]
        )
    return pd.concat(tables) if tables else None


def plot(study: Study[ParametricFit]) -> Iterator[Content]:
    for own in by_part(study, study.once(wald)):
        yield from _forest(own)


def _forest(own: PartTable) -> Iterator[Content]:
    study, (every, curves) = own.study, readable(own.study, own.frame.dropna(subset="estimate"))
    if not len(every):
        return
    classes, kind = classes_of(every)[:MOST_CLASSES], own.ratio
    first = every if classes == [None] else every[every.index.get_level_values(0).isin(classes)]
    frame, chosen = leading(study, first, max(MOST_IN_FOREST // len(classes), 6))
    axis = f"Difference in {own.scale.units}"
    if kind:
        axis = f"{f'Ratio of the {own.ratio_of}' if own.ratio_of else kind.capitalize()} (log scale)"
    caption = (
        f"Each point is an estimate and each line its {study.confidence} interval. One that crosses the "
        "dashed line is compatible with no association."
    )
    levels = study.fit.design.response.levels or ("",)
    colours = [levels.index(name) for name in classes if name is not None]  # as in every other figure
    panels = stepped_forest(study, frame, axis, kind is not None, colours)
    caption += f"{APART if len(panels) > 1 else ''}{curves} {chosen}".rstrip()
    if classes != [None]:
        caption += f" Each class is compared with {levels[0]}"
        caption += f"; only the first {MOST_CLASSES} are shown." if classes != classes_of(every) else "."
    yield Figure(own.name("forest"), own.title(f"{(kind or 'coefficient').capitalize()}s"), caption, panels)


def reading(study: Study[ParametricFit]) -> Iterator[Content]:
    found = study.once(statements)
    if not found:
        return
    notes = []
    if len(study.fit.design.variables) > 1:
        notes.append("Each statement holds the other variables fixed.")
    if len(found) > MOST_SENTENCES:
        notes.append(f"These are the first {MOST_SENTENCES}; the table has the rest.")
    closing = [Paragraph(" ".join(notes), "aside")] if notes else []
    yield Section("reading", "In words", [Bullets(found[:MOST_SENTENCES]), *closing])


def profiles(study: Study[ParametricFit]) -> Iterator[Content]:
    """Profile-likelihood intervals beside Wald's."""
    fit = study.fit
    if fit.covariance.is_robust or not len(fit.coef):
        return
    if has_glm_residuals(fit) and (
        fit.family.is_least_squares or fit.solution.is_exact or not len(readable(study, study.once(wald))[0])
    ):
        return
    how = 'coefficients(method="profile") gives them.'
    if not study.affords(work_of_fit(study), 24 * len(fit.solution.gamma)):
        yield Paragraph(
            f"Profile-likelihood intervals take many refits, and are left out at this size; {how}", "aside"
        )
        return
    try:
        profiled = fit.coefficients(study.level, "profile")
    except ConvergenceError as error:
        yield Paragraph(f"There are no profile-likelihood intervals. {error}", "aside")
        return
    for own in by_part(study, study.once(wald).join(profiled.add_prefix("profile_"))):
        yield from _profile_table(own)


def _profile_table(own: PartTable) -> Iterator[Content]:
    study = own.study
    frame, kind = own.frame, None  # a part without terms has only its intercept to show
    if study.fit.design.terms:
        frame, kind = readable(study, own.frame)[0], own.ratio
    if not len(frame):
        return
    shown = as_ratios if kind else precise

    def cells(row: Record) -> list[Cell]:
        profiled: list[Cell] = [*shown(row, "profile_lower", "profile_upper"), row["profile_p"]]
        return [*shown(row, "estimate"), *profiled, *shown(row, "lower", "upper"), row["p"]]

    columns = [Column((kind or "estimate").capitalize())]
    for group in ("Profile likelihood", "Wald"):
        columns += [*interval_columns(study, group), Column("p", "p", group=group)]
    note = (
        "A profile interval holds the values that a likelihood-ratio test does not reject, and its "
        "p-value is that test's. Where the two kinds differ, as with few events, prefer it."
    )
    note += "" if kind else f" Estimates are on the scale of {own.scale.units}."
    title = own.title(f"{study.confidence} intervals by profile likelihood, beside Wald's")
    yield coefficient_table(
        study, own.name("profiles"), title, frame, columns, cells, note, compact=True, stepped=True
    ).explaining("A cell is blank where the likelihood could not be followed as far as a bound, or zero.")
