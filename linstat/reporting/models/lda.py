"""What a discriminant analysis adds to a report: its classes, its directions, and how well they separate."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.models.lda.fit import LdaFit
from linstat.reporting.content import (
    Cell,
    Column,
    Content,
    Figure,
    Panel,
    Paragraph,
    Row,
    Table,
    emphasis,
    link,
)
from linstat.reporting.figures import marks
from linstat.reporting.figures.estimates import (
    Record,
    coefficient_table,
    full_names,
    interval_columns,
    precise,
)
from linstat.reporting.figures.style import INK, MARKERS, PALETTE, colour
from linstat.reporting.prose.numbers import brief, fixed, p_clause, percent, significant, to_precision
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DIRECTIONS = 3
MOST_LEADING = 6
MOST_SIDE_BY_SIDE = 8
"""Classes or terms, as the columns of a table."""


def _weights(study: Study[LdaFit]) -> pd.DataFrame:
    """The first directions' weights as they are, for a standard deviation, and as correlations."""
    fit = study.fit
    spreads = np.sqrt(np.diag(fit.pooled_covariance))
    kinds = {
        "raw": fit.directions,
        "standard": fit.directions.mul(spreads, axis=0),
        "structure": fit.structure,
    }
    return pd.concat({kind: table.iloc[:, :MOST_DIRECTIONS] for kind, table in kinds.items()}, axis=1)


def _overall(study: Study[LdaFit]) -> str:
    values = study.fit.statistics()
    text = f"Wilks' Λ = {significant(values['wilks_lambda'])}"
    if np.isnan(values["p"]):
        return text
    test = f"F({values['df']:.0f}, {brief(values['residual_df'], 4)}) = {significant(values['statistic'], 4)}"
    return f"{text}, {test}, {p_clause(values['p'])}"


def separation(study: Study[LdaFit]) -> str:
    """A sentence on how far apart the classes lie."""
    first, directions = study.fit.dimensions().iloc[0], len(study.fit.solution.axes[0])
    which = f"The first of {directions} directions holds {percent(first['share'])} of the separation, and has"
    which = which if directions > 1 else "The discriminant has"
    correlation = fixed(first["canonical_correlation"], 3)
    return f"{which} a canonical correlation of {correlation} with the classes. Overall, {_overall(study)}."


def main(study: Study[LdaFit]) -> Iterator[Content]:
    standard, names = study.once(_weights)["standard"].dropna(), study.once(full_names)
    sizes = (standard**2 @ study.fit.dimensions()["share"][standard.columns]).nlargest(MOST_LEADING)
    shown = standard[standard.index.isin(sizes.index)]
    note = "The change in each discriminant score for one within-class standard deviation of the term. "
    places = study.fit.solution.centres @ study.fit.solution.axes[1][:, 0]
    top, bottom = study.fit.classes[[places.argmax(), places.argmin()]]
    note += f"LD1 is highest for {top} and lowest for {bottom}. "
    if len(shown) < len(standard):
        note += f"These are the {len(shown)} largest of {len(standard):,}. "
    yield Paragraph(separation(study))
    yield Table(
        "main",
        "Standardised discriminant weights",
        [Column("Term", "text"), *(Column(name, decimals=2) for name in shown.columns)],
        [[names[name], *cells] for name, *cells in shown.itertuples(name=None)],
        [note, "See ", link("Estimates", "estimates"), " for the rest."],
    )


def classes(study: Study[LdaFit]) -> Iterator[Content]:
    fit = study.fit
    means, spreads = fit.class_means.iloc[:MOST_SIDE_BY_SIDE].T, np.sqrt(np.diag(fit.pooled_covariance))
    rows = [
        Row([study.term(name), *(to_precision(value, spread) for value in (*values, spread))])
        for (name, *values), spread in zip(means.itertuples(name=None), spreads, strict=True)
    ]
    rows.append(Row(["Rows", *(f"{count:,}" for count in fit.counts[means.columns])], "total"))
    rows.append(Row(["Prior", *(fixed(prior, 3) for prior in fit.priors[means.columns])]))
    note = f"The priors are {'as given' if 'priors' in fit.options else 'the shares of the classes'}."
    if fit.design.references:
        note += " The mean of a factor's level is its share of the class."
    if means.shape[1] < len(fit.classes):
        note += f" The first {means.shape[1]} classes are shown."
    columns = [Column(str(name), group=study.response) for name in means.columns]
    yield Table(
        "class-means", "Class means", [Column("Term", "text"), *columns, Column("Pooled SD")], rows, note
    ).explaining("Rows and priors have no SD, so those cells are blank.")


def directions(study: Study[LdaFit]) -> Iterator[Content]:
    weights, names = study.once(_weights), study.once(full_names)
    groups = {"raw": "Weight", "standard": "Standardised", "structure": "Correlation"}
    columns = [
        Column(name, digits=3, decimals=None if kind == "raw" else 2, group=groups[kind])
        for kind, name in weights.columns
    ]
    rows: list[list[Cell]] = [
        [names[name], *([emphasis("aliased")] if np.isnan(cells[0]) else cells)]
        for name, *cells in weights.itertuples(name=None)
    ]
    note = (
        "A score is the weighted sum of a row's differences from the grand mean, and has variance 1 within "
        "classes. Standardised weights are for one pooled SD. Correlations are those of the term with the "
        "score, within classes; they are more stable when terms are collinear."
    )
    if (count := len(study.fit.solution.axes[0])) > MOST_DIRECTIONS:
        note += f" The first {MOST_DIRECTIONS} of {count} directions are shown."
    yield Table(
        "directions", "Fisher's discriminant directions", [Column("Term", "text"), *columns], rows, note
    )


def scores(study: Study[LdaFit]) -> Iterator[Content]:
    fit, found = study.fit, study.fit.solution
    axes, shares = found.axes[1][:, :2], fit.dimensions()["share"]
    size = len(study.sample)
    most = marks.MOST_POINTS if axes.shape[1] > 1 else size
    sample = study.sample[np.sort(np.random.default_rng(study.seed).choice(size, min(most, size), False))]
    points, centres = found.project(sample, axes), found.centres @ axes
    shown = range(min(len(centres), len(PALETTE)))
    labels = [
        marks.series(name if code else f"{study.response}: {name}") for code, name in enumerate(fit.classes)
    ]
    names = [f"{name} ({percent(share)} of the separation)" for name, share in shares.items()]

    def draw_plane(axes: "Axes") -> None:
        turn = np.linspace(0, 2 * np.pi, 80)
        circle = np.sqrt(-2 * np.log1p(-study.level)) * np.array([np.cos(turn), np.sin(turn)])
        for code in shown:
            across, up = points[sample.y == code].T
            marks.points(axes, across, up, colour(code), MARKERS[code], labels[code])
            axes.plot(*(centres[code, :, None] + circle), color=colour(code), lw=1)
        axes.plot(*centres[shown].T, "+", color=INK, ms=8, mew=1.2)
        marks.name_axes(axes, *names[:2])

    def draw_line(axes: "Axes") -> None:
        edges = np.histogram_bin_edges(points, int(np.clip(1.5 * np.sqrt(len(points)), 8, 50)))
        for code in shown:
            heights = np.histogram(points[sample.y == code], edges)[0]
            axes.stairs(heights, edges, fill=True, color=colour(code), alpha=0.35, label=labels[code])
            offsets = np.linspace(-3.5, 3.5, 71)
            normal = np.exp(-(offsets**2) / 2) / np.sqrt(2 * np.pi) * heights.sum() * np.diff(edges)[0]
            axes.plot(centres[code] + offsets, normal, color=colour(code), lw=1.2)
        if len(centres) == 2 and edges[0] < (cut := _threshold(centres[:, 0], found.priors)) < edges[-1]:
            marks.rule(axes, x=cut, label="threshold")
        axes.set_ylim(0)
        marks.name_axes(axes, "Discriminant score", "Rows")

    if axes.shape[1] > 1:
        caption = (
            "Each point is a row, on the two directions that best separate the classes. Crosses are class "
            f"means. If the model holds, each ellipse has {study.confidence} of its class inside it."
        )
    else:
        caption = (
            "Bars count the rows, and curves are the model's Gaussian classes. Overlap is misclassification."
        )
    used = fit.account.used
    if len(sample) < used:
        caption += f" A random {len(sample):,} of the {used:,} rows are drawn."
    if len(shown) < len(centres):
        caption += f" The first {len(shown)} classes are drawn."
    alt = f"The discriminant scores of the rows, by their class of {study.response}."
    panel = Panel(draw_plane, alt, 5.2, 3.6) if axes.shape[1] > 1 else Panel(draw_line, alt, 5.2, 2.8)
    yield Figure("scores", "Discriminant scores", caption, [panel])


def _threshold(centres: Array, priors: Array) -> float:
    """Midway between two classes, and moved towards the rarer."""
    return float(centres.mean() + np.log(priors[1] / priors[0]) / ((centres[0] - centres[1]) or np.nan))


def log_odds(study: Study[LdaFit]) -> Iterator[Content]:
    fit = study.fit
    note = f"Bayes' rule makes the log-odds of each class against {fit.classes[0]} linear in the terms. "
    columns = [Column("Estimate")]
    if fit.shrinkage:
        note += "They use the shrunk covariance, so they have no standard errors."
    else:
        columns += [Column("SE"), *interval_columns(study)]
        note += (
            "Standard errors are by the delta method, with Wald intervals. They hold only if the classes are "
            "Gaussian with one covariance; multinomial regression estimates the same without assuming that."
        )

    def cells(record: Record) -> list[Cell]:
        return [*precise(record, *("estimate", "se", "lower", "upper")[: len(columns)])]

    frame = fit.coefficients(study.level)
    yield coefficient_table(
        study, "estimates", "The classification rule, as log-odds", frame, columns, cells, note
    )


def scatter(study: Study[LdaFit]) -> Iterator[Content]:
    fit = study.fit
    if len(terms := fit.design.names[1:]) > MOST_SIDE_BY_SIDE:
        text = f"With {len(terms):,} columns the scatter matrices are too large to show. "
        yield Paragraph(text + "The fit has them as within_scatter and between_scatter.", "aside")
        return
    rows = []
    for title, matrix in (("Within classes", fit.within_scatter), ("Between classes", fit.between_scatter)):
        rows.append(Row([title], "part"))
        rows += [
            Row([f"({i + 1}) {study.term(name)}", *matrix.iloc[i, : i + 1]]) for i, name in enumerate(terms)
        ]
    columns = [Column("Term", "text"), *(Column(f"({i + 1})") for i in range(len(terms)))]
    note = (
        "Sums of squares and products; both are symmetric. The first, over "
        f"n − K = {fit.solution.df:,}, is the pooled covariance"
        f"{' before shrinkage' if fit.shrinkage else ''}."
    )
    yield Table("scatter", "Scatter matrices", columns, rows, note).explaining(
        "The upper halves are left blank."
    )


def separation_tables(study: Study[LdaFit]) -> Iterator[Content]:
    fit = study.fit
    test = {"statistic": Column("F", decimals=2), "df": Column("df", "count")}
    test |= {"residual_df": Column("Error df", "count"), "p": Column("p", "p")}
    columns = {
        "eigenvalue": Column("Eigenvalue"),
        "share": Column("Share", "percent"),
        "canonical_correlation": Column("Canonical correlation", decimals=3),
        "wilks_lambda": Column("Wilks' Λ", digits=3),
    }
    note = "An eigenvalue is the scatter between classes over that within them, along its direction."
    if not fit.shrinkage:
        columns |= test
        note += " Each test is of whether that direction and the later ones separate the classes, by Rao's F."
    yield Table.of("dimensions", "Separation by direction", fit.dimensions(), columns, note)
    if not fit.shrinkage and 1 < len(fit.design.terms) <= 500:
        note = (
            "What each term adds to the separation that all the others give. A small Λ is a large addition."
        )
        columns = {"wilks_lambda": Column("Partial Λ", decimals=3)} | test
        table = Table.of("terms", "Tests of terms", fit.anova().rename(index=study.term), columns, note)
        yield table.explaining("A dash marks an aliased term, which is left out of the other tests too.")
