"""Figures of residuals: their trends, their spread and their distribution."""

from collections.abc import Iterator
from functools import partial as bound
from typing import TYPE_CHECKING, Any

import numpy as np

from linstat.core.types import Array
from linstat.diagnostics.evidence import views
from linstat.diagnostics.evidence.examination import (
    family_of,
    has_outcomes,
    numeric_columns,
    residuals_of,
    sample_of,
    sampling,
)
from linstat.diagnostics.evidence.smoothing import local_line
from linstat.diagnostics.finding import Finding
from linstat.diagnostics.questions.variance import FITTED, directions
from linstat.models.abilities import has_glm_residuals
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.content import Content, Figure, Panel
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import FAINT, GREY, RED
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 4
FEWEST_FOR_A_CURVE = 20
_QUANTILE_RESIDUALS = (
    "Quantile residuals are normal if the whole model is right, and then keep near their envelope."
)


def against_fitted(study: Study[Any], _: Finding) -> Iterator[Content]:
    fit = study.fit
    if has_outcomes(fit):
        panels = list(_binned(study))
        caption = (
            "Each point is the mean residual of a group of rows with similar fitted probabilities. About "
            "95% of them should fall in the grey band, with no run above or below zero."
        )
    else:
        plain = family_of(fit).name == "gaussian" and (
            fit.has_sampling_weights or not fit.design.roles.weights
        )
        x, y, name = (
            views.fitted_values(fit),
            views.pearson_residuals(fit),
            "Residual" if plain else "Pearson residual",
        )

        def draw(axes: "Axes") -> None:
            marks.rule(axes, y=0)
            scatter(axes, x, y)
            marks.name_axes(axes, f"Fitted {study.response}", name)

        panels = [Panel(draw, f"{name}s against the fitted values of {study.response}.")]
        caption = f"The residuals should scatter about zero with no pattern.{_on_the_curve(x)}"
    if has_glm_residuals(fit) and _needs_quantile_residuals(fit):
        panels.append(qq_panel(views.quantile_residuals(fit), "Quantile residual"))
        caption += f" {_QUANTILE_RESIDUALS}"
    yield Figure("residuals", "Residuals against fitted values", caption + sampling(fit), panels)


def _needs_quantile_residuals(fit: RegressionFit) -> bool:
    """Whether no other figure shows its distribution: normal errors and counts have their own."""
    if fit.family.is_quasi:
        return False
    return (fit.family.has_dispersion and not fit.family.is_normal) or bool(fit.design.response.event)


def partial(study: Study[Any], finding: Finding) -> Iterator[Content]:
    fit = study.fit
    if not has_glm_residuals(fit) or fit.family.has_classes:
        return
    columns = numeric_columns(fit, sample_of(fit))
    if len(fit.design.names) <= 2 and fit.family.has_dispersion and finding.severity == "ok":
        return  # it would repeat the fitted line
    named = [name for name in finding.plot.get("variables", ()) if name in columns]
    names = [name for name in dict.fromkeys([*named, *columns]) if len(np.unique(columns[name][:1000])) > 2]
    if not names:
        return
    caption = (
        "The grey line is what the formula gives a predictor, and the points add the residuals to it. Where "
        "they bend away from it, the formula has the wrong shape."
    )
    if not fit.family.has_dispersion:
        caption += " Points are means of groups of rows, with 95% intervals."
    if len(names) > MOST_PANELS:
        caption += (
            f" Shown are {MOST_PANELS} of {len(names):,} predictors: those with most sign of curvature, then "
            "the first."
        )
    panels = [_partial(study, name) for name in names[:MOST_PANELS]]
    yield Figure("partial-residuals", "Partial residuals", caption + sampling(fit), panels)


def spread(study: Study[Any], finding: Finding) -> Iterator[Content]:
    fit = study.fit
    if has_glm_residuals(fit):
        found = residuals_of(fit)
    else:
        from linstat.diagnostics.questions import bandwidth

        found = bandwidth.residuals_of(fit)
    size, against = np.sqrt(np.abs(found.standardized)), {f"Fitted {study.response}": found.fitted}
    if (name := finding.plot.get("against", FITTED)) != FITTED:
        values = dict(directions(fit, found))[name]
        if values.dtype.kind == "f":  # with one predictor, the fitted values would repeat it
            against = (against if len(fit.design.names) > 2 else {}) | {study.term(name): values}

    def draw(label: str, axes: "Axes") -> None:
        scatter(axes, against[label], size)
        axes.set_ylim(bottom=0)
        marks.name_axes(axes, label, "√|standardised residual|")

    panels = [Panel(bound(draw, label), f"The size of the residuals against {label}.") for label in against]
    caption = f"With equal variance the points are level from left to right.{_on_the_curve(found.fitted)}"
    yield Figure("scale-location", "Spread of the residuals", caption + sampling(fit), panels)


def normality(study: Study[RegressionFit], _: Finding) -> Iterator[Content]:
    caption = (
        "Normal errors follow the line, and stay mostly within the pointwise 95% envelope. A bow means "
        "skew, and ends that turn away from the line mean heavy tails."
    )
    panel = qq_panel(residuals_of(study.fit).standardized, "Standardised residual")
    yield Figure("qq", "Normal Q-Q plot", caption + sampling(study.fit), [panel])


def dispersion(study: Study[Any], _: Finding) -> Iterator[Content]:
    if has_glm_residuals(fit := study.fit):
        caption = f"{_QUANTILE_RESIDUALS} Points steeper than the line mean counts that vary too much."
        panel = qq_panel(views.quantile_residuals(fit), "Quantile residual")
        yield Figure("quantile-residuals", "Quantile residuals", caption + sampling(fit), [panel])


def scatter(axes: "Axes", x: Array, y: Array, weight: Array | None = None) -> None:
    """Points, and a smooth curve through them if they can bear one."""
    marks.cloud(axes, x, y)
    if _bears_a_curve(x):
        curve = local_line(x, y, weight)
        axes.plot(curve["x"], curve["y"], color=RED, lw=1.5)


def _bears_a_curve(x: Array) -> bool:
    return len(x) >= FEWEST_FOR_A_CURVE and len(np.unique(np.round(x / (np.abs(x).max() or 1), 7))) > 5


def _on_the_curve(x: Array) -> str:
    return " The orange curve is their local average." if _bears_a_curve(x) else ""


def _binned(study: Study[Any]) -> Iterator[Panel]:
    response = study.fit.design.response
    classes = response.levels if response.kind == "classes" else None

    def draw(bins: views.Bins, label: str, axes: "Axes") -> None:
        marks.band(axes, bins.x, -1.96 * bins.se, 1.96 * bins.se, FAINT, 0.25)
        marks.rule(axes, y=0)
        marks.points(axes, bins.x, bins.y)
        marks.name_axes(axes, label, "Mean residual")

    for code, name in list(enumerate(classes or [None]))[:MOST_PANELS]:
        label = f"Fitted probability of {name}" if classes else "Fitted probability"
        yield Panel(
            bound(draw, views.binned_residuals(study.fit, code), label),
            f"Binned residuals by {label.lower()}.",
        )


def qq_panel(residuals: Array, label: str) -> Panel:
    expected, seen, lower, upper = views.normal_quantiles(residuals)

    def draw(axes: "Axes") -> None:
        marks.band(axes, expected, lower, upper, FAINT, 0.25)
        axes.plot(expected[[0, -1]], expected[[0, -1]], color=GREY, lw=0.8)
        marks.points(axes, expected, seen)
        marks.name_axes(axes, "Normal quantile", label)

    return Panel(draw, f"Sorted {label.lower()}s against normal quantiles, with a 95% envelope.")


def _partial(study: Study[RegressionFit], name: str) -> Panel:
    family, (x, part, residuals, weight) = study.fit.family, views.partial_residuals(study.fit, name)
    order = np.argsort(x, kind="stable")
    line = order[np.unique(np.linspace(0, len(x) - 1, 200).astype(int))]
    scale = "" if family.link == "identity" else f" ({family.link} scale)"

    def draw(axes: "Axes") -> None:
        axes.plot(x[line], part[line], color=GREY, lw=1.2)
        if family.has_dispersion:
            scatter(axes, x, part + residuals, weight)
        else:
            bins = views.binned(x, part + residuals, weight, 1 / weight)
            ends = (bins.y - 1.96 * bins.se, bins.y + 1.96 * bins.se)
            told = bins.se < 3  # a group of near-certain rows has an interval that would flatten the rest
            marks.segments(axes, [bins.x[told]] * 2, [end[told] for end in ends], FAINT, 0.8)
            marks.points(axes, bins.x[told], bins.y[told])
        if name in study.fit.account.origin.dates:
            marks.date_axis(axes)
        marks.name_axes(axes, study.term(name), f"Partial residual{scale}")

    return Panel(draw, f"Partial residuals against {study.term(name)}, with the fitted shape.")
