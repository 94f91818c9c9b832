"""Figures of influential rows, of correlation along time, of counts, and of calibration."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from linstat.core.types import Array
from linstat.diagnostics.evidence import views
from linstat.diagnostics.evidence.examination import sampling
from linstat.diagnostics.finding import Finding
from linstat.diagnostics.wording import row_names
from linstat.inference.scores import Forecast
from linstat.models.abilities import has_glm_residuals
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.content import Content, Figure, Panel
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import BLUE, FAINT, GREY, RED
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 4
MOST_LABELS = 5


def leverage(study: Study[Any], finding: Finding) -> Iterator[Content]:
    if not has_glm_residuals(fit := study.fit):
        return
    block, deletion = views.with_extremes(fit)
    x, y = deletion.leverage, np.nan_to_num(deletion.measures(block).studentized)

    def draw(axes: "Axes") -> None:
        marks.rule(axes, y=0)
        marks.cloud(axes, x, y)
        axes.set_xlim(left=0)
        marks.name_axes(axes, "Leverage", "Studentized residual")
        _name_rows(axes, study, finding, x, y)

    caption = (
        "A row moves the estimates when it has both unusual predictors (to the right) and a large residual "
        "(far from zero). The flagged rows are in orange."
    )
    panel = Panel(
        draw, "Studentized residuals against leverage, with the most influential rows named.", 4.4, 2.9
    )
    yield Figure("leverage", "Leverage and residuals", caption + _shown(fit), [panel])


def added_variables(study: Study[Any], finding: Finding) -> Iterator[Content]:
    fit = study.fit
    if not has_glm_residuals(fit) or not fit.family.is_least_squares:
        return
    design, table = fit.design, finding.table
    columns = [
        j for j in np.flatnonzero(fit.estimate.determined).tolist() if j or not design.layout.intercept
    ]
    size = np.abs(fit.estimate.coef) / fit.estimate.se if table is None else table["shift"].to_numpy()
    shown = sorted(sorted(columns, key=lambda j: -np.nan_to_num(size[j]))[:MOST_PANELS])
    if not shown:
        return

    def draw(column: int, axes: "Axes") -> None:
        x, y = views.added_variable(fit, column)
        ends, others = np.array([x.min(), x.max()]), ", given the rest" if len(columns) > 1 else ", centred"
        marks.cloud(axes, x, y)
        axes.plot(ends, fit.estimate.coef[column] * ends, color=GREY, lw=1.2)
        if table is not None and np.isfinite(slope := table["estimate_without"].iloc[column]):
            kept = ~np.isin(views.with_extremes(fit)[0].position, finding.plot["positions"])
            axes.set_ylim(axes.get_ylim())
            axes.plot(ends, y[kept].mean() + slope * (ends - x[kept].mean()), color=RED, lw=1.2, ls="--")
        marks.name_axes(axes, study.term(design.names[column]) + others, study.response + others)
        _name_rows(axes, study, finding, x, y)

    caption = (
        "Each panel shows the rows that determine one coefficient, adjusted for the other terms. The grey "
        "line's slope is the estimate"
    )
    caption += "." if table is None else ", and the dashed line's is the estimate without the orange rows."
    if len(shown) < len(columns):
        why = "that are furthest from zero" if table is None else "that move most"
        caption += f" Shown are the {len(shown)} of {len(columns):,} coefficients {why}."
    panels = [
        Panel(partial(draw, j), f"Added-variable plot for {study.term(design.names[j])}.") for j in shown
    ]
    yield Figure("added-variables", "Added-variable plots", caption + _shown(fit), panels)


def correlogram(study: Study[RegressionFit], finding: Finding) -> Iterator[Content]:
    lags, acf, limit = (finding.plot[key] for key in ("lags", "acf", "limit"))
    time = study.label(study.fit.design.roles.time or "")

    def draw(axes: "Axes") -> None:
        marks.band(axes, [0.4, lags[-1] + 0.6], -limit, limit, FAINT, 0.25)
        marks.rule(axes, y=0)
        marks.segments(axes, [lags, lags], [0, acf])
        marks.points(axes, lags, acf)
        axes.set_xticks(lags[:: -(-len(lags) // 8)])
        marks.name_axes(axes, f"Steps apart in {time}", "Correlation")

    caption = "If the errors are independent, about 95% of the correlations fall in the grey band."
    panel = Panel(draw, f"The residuals' correlation at lags 1 to {lags[-1]}.", 4.4)
    yield Figure("correlogram", "Autocorrelation of the residuals", caption, [panel])


def rootogram(study: Study[Any], _: Finding) -> Iterator[Content]:
    starts, seen, expected = views.count_frequencies(study.fit)
    step = starts[1] - starts[0]
    middle, top = starts + (step - 1) / 2, np.sqrt(expected)

    def draw(axes: "Axes") -> None:
        marks.segments(
            axes, [middle, middle], [top, top - np.sqrt(seen)], "#9cc0dc", min(180 / len(starts), 22)
        )
        axes.plot(middle, top, color=RED, lw=1.3, marker="o", ms=3, label="Expected")
        axes.axhline(0, color=GREY, lw=0.8)
        axes.set_xlim(middle[0] - step, middle[-1] + step)
        if len(starts) <= 12:
            axes.set_xticks(starts)
        marks.name_axes(axes, study.response, "√(observations)")

    caption = (
        "Bars of the observed frequencies hang from the expected ones. A bar that ends below zero is a count "
        "seen more often than the model expects, and one that ends above it, less often."
    )
    caption += f" Each bar holds {step:,.0f} counts." if step > 1 else ""
    panel = Panel(draw, f"Hanging rootogram of {study.response}.", 4.4)
    yield Figure("rootogram", "Rootogram", caption + sampling(study.fit), [panel])


def calibration(study: Study[Any], finding: Finding) -> Iterator[Content]:
    forecasts: dict[str, Forecast] = finding.plot["forecasts"]
    classes, worst = next(iter(forecasts.values())).classes, finding.plot["code"]
    several = len(classes) > 2
    others = [code for code in range(len(classes)) if several and code != worst]
    codes = sorted([worst, *others][:MOST_PANELS])

    def draw(code: int, axes: "Axes") -> None:
        tops = [
            _calibration_curve(axes, forecast, code, RED if source == "test" else BLUE)
            for source, forecast in forecasts.items()
        ]
        top = min(1.05 * max(*tops, 1e-3), 1)
        axes.plot([0, top], [0, top], color=GREY, lw=0.8, zorder=1)
        marks.rug(axes, next(iter(forecasts.values())).ranking[:, code].clip(0, top))
        marks.name_axes(axes, "Predicted probability", "Observed share", classes[code] if several else "")

    sentences = [
        "A smooth curve of the observed outcomes against the held-out predictions, with a 95% band. A "
        "calibrated model follows the diagonal, and a flatter curve means predictions that are too extreme."
    ]
    if "test" in forecasts:
        folds = ", and the blue one of cross-validation" if "folds" in forecasts else ""
        sentences.append(f"The orange curve and the ticks are of the test data{folds}.")
    if several and len(codes) < len(classes):
        sentences.append(f"Shown are {len(codes)} of {len(classes)} classes.")
    panels = [Panel(partial(draw, code), f"Calibration curve for {classes[code]}.") for code in codes]
    yield Figure(
        "calibration", "Calibration out of sample", " ".join(sentences) + sampling(study.fit), panels
    )


def _calibration_curve(axes: "Axes", forecast: Forecast, code: int, colour: str) -> float:
    """Draw one, and give the largest probability that it reaches on either axis."""
    x, share, se = views.calibration_curve(forecast, code)
    lower, middle, upper = ((share + z * se).clip(0, 1) for z in (-1.96, 0, 1.96))
    top = max(x.max(), upper.max())
    if len(x) <= 5 or np.ptp(x) < 0.02 * top:  # as a line it would mislead, or not be seen
        marks.segments(axes, [x, x], [lower, upper], colour, 0.8)
        axes.plot(x, middle, "o", ms=3.5, color=colour)
    else:
        marks.band(axes, x, lower, upper, colour)
        axes.plot(x, middle, color=colour, lw=1.6)
    return float(top)


def _name_rows(axes: "Axes", study: Study[RegressionFit], finding: Finding, x: Array, y: Array) -> None:
    block, deletion = views.with_extremes(study.fit)
    named = np.flatnonzero(np.isin(block.position, finding.plot.get("positions", ())))
    named = named[np.unique(block.position[named], return_index=True)[1]]
    axes.plot(x[named], y[named], "o", ms=4.8, color=RED, zorder=2.5)
    if finding.severity == "ok":  # only a flagged row's label belongs in a report
        return
    most = MOST_LABELS if len(named) <= MOST_LABELS else 1  # in a crowd, labels would cover the points
    named = named[np.argsort(-np.nan_to_num(deletion.moved[named]), kind="stable")[:most]]
    marks.label_points(axes, x[named], y[named], row_names(study.fit, block[named]))


def _shown(fit: RegressionFit) -> str:
    return sampling(fit) and f"{sampling(fit)} The most extreme of all rows are added to it."
