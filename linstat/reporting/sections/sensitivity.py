"""Least squares: the other kind of standard error, and the coefficients in standard deviations."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from linstat.inference.covariances.sandwich import covariance_of
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.content import Cell, Column, Content, Paragraph
from linstat.reporting.figures.estimates import (
    Record,
    coefficient_table,
    interval_columns,
    precise,
    slopes,
)
from linstat.reporting.prose.numbers import to_precision
from linstat.reporting.sections.coefficients import wald
from linstat.reporting.study import Study


def table(study: Study[RegressionFit]) -> Iterator[Content]:
    fit, frame = study.fit, study.once(wald)
    if not fit.family.is_least_squares or fit.solution.is_exact or not len(slopes(study, frame)):
        return
    title = "Robust errors and standardised coefficients"
    layout = fit.design.layout
    squares = layout.dense_width**2 / 25 + layout.width**3 / 4 / study.rows.size  # the meat, and its bread
    if not study.affords(layout.width * 2 + squares, 1):
        yield Paragraph(f"{title} take further passes over the rows, and are left out at this size.", "aside")
        return
    robust = fit.covariance.is_robust
    other = replace(fit, covariance=covariance_of(fit.solution, study.rows, "classical" if robust else "HC3"))
    errors = pd.DataFrame(
        {"classical_se": (other if robust else fit).se, "robust_se": (fit if robust else other).se}
    )
    standardised = fit.standardized(study.level).add_prefix(
        "unit "
    )  # not "unit_se", which a step would scale
    both = slopes(study, frame).join(errors).join(standardised)

    def cells(row: Record) -> list[Cell]:
        ends = (row[f"unit {key}"] for key in ("estimate", "lower", "upper"))
        return [
            *precise(row, "classical_se", "robust_se"),
            row["robust_se"] / row["classical_se"],
            *(to_precision(end, row["unit se"], 2) for end in ends),
        ]

    kind = {"cluster": "Clustered", "two-way": "Two-way", "survey": "Robust", "classical": "HC3"}.get(
        fit.covariance.kind, fit.covariance.kind
    )
    group = f"Standardised, with {study.confidence} CI"
    columns = [Column(header, group="Standard error") for header in ("Classical", kind)]
    columns += [Column("Ratio", decimals=2, group="Standard error"), Column("Estimate", group=group)]
    note = (
        "A ratio far from 1 means that the classical error's assumptions matter. A standardised "
        "coefficient is in standard deviations of the response per standard deviation of its column."
    )
    yield coefficient_table(
        study, "robust", title, both, [*columns, *interval_columns(study, group)], cells, note, compact=True
    ).explaining(
        f"A dash marks a term that has no robust error: {(fit if robust else other).covariance.blind_cause}."
    )
