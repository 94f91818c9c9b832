"""What a local regression adds to a report: its curve, its neighbourhood, and the choice of its width."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.continuous import Gaussian
from linstat.models.local.fit import LocalFit
from linstat.models.parametric import fit_likelihood
from linstat.models.regression.ols import OlsFit
from linstat.reporting.content import Cell, Column, Content, Figure, Panel, Paragraph, Row, Table, Text, link
from linstat.reporting.figures import marks
from linstat.reporting.figures.estimates import interval_columns, precise
from linstat.reporting.figures.style import BLUE, FAINT, GREEN, GREY, INK, RED
from linstat.reporting.predictions import Input, predictor
from linstat.reporting.prose.numbers import brief, fixed, significant, to_precision
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 6
MOST_INPUTS = 12
STEPS = 240


def _line(study: Study[LocalFit]) -> OlsFit | None:
    """Least squares on the same terms, with any robustness weights, if there are rows enough."""
    rows = study.rows
    if study.fit.robustness is not None:
        rows = Rows.of(replace(rows.whole(), weight=np.maximum(study.fit.robustness, 1e-12)))
    try:
        return fit_likelihood(OlsFit, study.fit.dataset_of(rows), Gaussian(), "classical")
    except LinstatError:
        return None


def _line_name(study: Study[LocalFit]) -> str:
    design = study.fit.design
    is_straight = len(design.variables) == len(design.names) - 1 == 1 and not design.computed
    return "Straight line" if is_straight else "Least squares"


def _numbers(study: Study[LocalFit]) -> list[Input]:
    """The inputs that a curve can be drawn along."""
    source = study.once(predictor)
    return [input for input in source.inputs[:MOST_INPUTS] if not source.is_discrete(input)][:MOST_PANELS]


def _slice(study: Study[LocalFit], input: Input, path: Array) -> tuple[Array, Block]:
    """Rows along one input with the others typical, less any at which the formula is undefined."""
    with np.errstate(all="ignore"):
        block = study.once(predictor).block({input: path})
        defined = np.flatnonzero(np.isfinite(block.matrix()).all(axis=1))
    return path[defined], block[defined]


def _size(fit: LocalFit) -> str:
    return "span" if fit.span else "bandwidth"


def _factors(fit: LocalFit) -> list[float]:
    return [
        f for f in (0.5, 1.0, 2.0) if not fit.span or fit.window.sized(f * fit.span).neighbours(fit.nobs) > 1
    ]


def _name_axes(study: Study[LocalFit], axes: "Axes", input: Input, y: str) -> None:
    if input.variable in study.fit.account.origin.dates:
        marks.date_axis(axes)
    marks.name_axes(axes, study.term(input.name), y)


def _along(study: Study[LocalFit], input: Input) -> tuple[Array, Block]:
    source = study.once(predictor)
    return _slice(study, input, source.path(input, STEPS // min(len(source.inputs), 3)))


def _draw_data(study: Study[LocalFit], axes: "Axes", input: Input) -> None:
    x = input.of(study.sample.columns)
    if len(study.once(predictor).inputs) == 1:
        marks.cloud(axes, x, study.sample.y, GREY if len(x) <= marks.MOST_POINTS else FAINT)
    else:
        marks.rug(axes, x)


def _held(study: Study[LocalFit]) -> str:
    if len(study.once(predictor).inputs) == 1:
        return study.sampling.replace("Drawn from", "The points are")
    return " The other variables stay at their median or commonest level, and ticks show where the data lie."


def main(study: Study[LocalFit]) -> Iterator[Content]:
    fit, line = study.fit, study.once(_line)
    error = "Weighted leave-one-out RMSE" if fit.robust else "Leave-one-out RMSE"
    held_out = fit.observations()["held_out"]
    rows: list[list[Cell]] = [
        ["Local fit", fit.effective_df, np.sqrt(np.average(held_out**2, weights=fit.robustness))]
    ]
    rows += [[_line_name(study), line.parameters - 1, study.once(_line_error)]] if line else []
    columns = [Column("Fit", "text"), Column("Effective df", decimals=1), Column(error)]
    weighted = " Both have the same robustness weights." if fit.robust else ""
    note: Text = [
        f"The lower error is the better fit.{weighted} See ",
        link("Estimates", "estimates"),
        " for the curve.",
    ]
    yield Table("main", "The curve against a linear model", columns, rows, note)


def results(study: Study[LocalFit]) -> str:
    """The range of the fitted values, since no coefficient describes a curve."""
    fitted, unit = (
        study.fit.expected(study.rows.sample(2000, study.seed)),
        study.unit(study.fit.design.response.label),
    )
    low, high = (significant(value) for value in (np.nanmin(fitted), np.nanmax(fitted)))
    span = f"runs from {low} to {high} {unit}".rstrip()
    span += " in a random 2,000 rows" if study.fit.account.used > 2000 else ""
    df = fixed(study.fit.effective_df, 1)
    return f"The fitted {study.outcome} {span}, on {df} effective degrees of freedom."


def curve(study: Study[LocalFit]) -> Iterator[Content]:
    fit, line, inputs = study.fit, study.once(_line), _numbers(study)
    yield Paragraph("A local fit has no coefficients: its estimate is the curve itself.")

    def draw(input: Input, path: Array, band: pd.DataFrame, straight: Array | None, axes: "Axes") -> None:
        _draw_data(study, axes, input)
        marks.band(axes, path, band["lower"], band["upper"], alpha=0.22)
        axes.plot(path, band["estimate"], color=BLUE, label="Local fit")
        if straight is not None:
            axes.plot(path, straight, color=RED, lw=1.1, ls=(0, (4, 2)), label=_line_name(study))
        if len(inputs) > 1:  # one scale for all panels
            axes.update_datalim([(path[0], end) for end in ends])
            axes.autoscale_view()
        # Where data are sparse a band can dwarf them, and may run off the scale.
        low, high, reach = fit.y.min(), fit.y.max(), np.ptp(fit.y) or 1
        axes.set_ylim(*np.clip(axes.get_ylim(), low - reach / 4, high + reach / 4))
        _name_axes(study, axes, input, study.response)

    panels: list[Panel] = []
    ends: list[float] = []
    for input in inputs:
        path, block = _along(study, input)
        band = fit.intervals(block, level=study.level)
        ends += [band["lower"].min(), band["upper"].max()]
        alt = f"The local fit of {study.response} against {study.term(input.name)}, with its band."
        shape = (5.2, 3.3) if len(inputs) == 1 else (3.6, 2.6)
        panels.append(
            Panel(partial(draw, input, path, band, line.expected(block) if line else None), alt, *shape)
        )
    caption = (
        f"The band is a pointwise {study.confidence} interval. It allows for noise, but not for the "
        "flattening of peaks that smoothing causes. Where the dashed line leaves it, a linear model misses "
        f"something.{_held(study)}"
    )
    if panels:
        yield Figure("curve", "The fitted curve", caption, panels)


def neighbourhood(study: Study[LocalFit]) -> Iterator[Content]:
    """The weights at one point."""
    fit, source = study.fit, study.once(predictor)
    if not (inputs := _numbers(study)):
        return
    input = inputs[0]
    at, block = _slice(
        study, input, np.atleast_1d(input.of({k: np.asarray(v)[None] for k, v in source.typical.items()}))
    )
    if not len(block):
        return
    weights = fit.weights(block)
    rows = study.sample[:: -(-len(study.sample) // marks.MOST_POINTS)]
    shown = weights.iloc[np.searchsorted(study.rows.whole().position, rows.position)]
    x = input.of(rows.columns)

    def draw(column: str, name: str, axes: "Axes") -> None:
        marks.rule(axes, x=at[0], y=0)
        marks.points(axes, x, shown[column].to_numpy())
        _name_axes(study, axes, input, name)

    names = {"kernel": "Weight in the least squares", "effective": "Share of the fitted value"}
    panels = [Panel(partial(draw, column, name), f"{name}, for each row.") for column, name in names.items()]
    place = (
        f"{study.term(input.name)} = {source.spell(input, at[0])}"
        if len(source.inputs) == 1
        else "the medians"
    )
    caption = (
        "Each point is a row. First, the weight that the kernel gives it; then its share of the fitted "
        "value, which can be negative. The shares add up to 1, and the fit here is as precise as a mean of "
        f"{significant(1 / np.sum(weights['effective'] ** 2), 2)} rows."
    )
    if len(rows) < fit.nobs:
        caption += f" {len(rows):,} of the {fit.nobs:,} rows are drawn."
    yield Figure("weights", f"The weights at {place}", caption, panels)


def values(study: Study[LocalFit]) -> Iterator[Content]:
    """The curve as numbers."""
    fit, source, line = study.fit, study.once(predictor), study.once(_line)
    inputs, rows = source.inputs[:MOST_INPUTS], []
    shares = np.array([0.05, 0.25, 0.5, 0.75, 0.95] if len(inputs) == 1 else [0.1, 0.5, 0.9])
    for input in inputs:
        stops = np.unique(np.quantile(input.of(study.sample.columns), shares, method="inverted_cdf"))
        path, block = _slice(study, input, source.path(input) if source.is_discrete(input) else stops)
        straight = line.expected(block) if line else np.full(len(path), np.nan)
        records = fit.intervals(block, level=study.level).to_dict("records")
        rows.append(Row([study.term(input.name)], "heading"))
        for value, record, linear in zip(path, records, straight, strict=True):
            cells = [*precise(record, "estimate", "se", "lower", "upper"), to_precision(linear, record["se"])]
            rows.append(Row([source.spell(input, value), *cells], "member"))
    caution = f". They show how {study.response} is associated with the predictors, not what causes it."
    yield Paragraph(["These are points of ", link("the fitted curve", "estimates"), caution])
    note = "Numbers are set to their 5th, 25th, 50th, 75th and 95th percentiles."
    if len(inputs) > 1:
        note = "Each number is set to its 10th, 50th and 90th percentiles, with the others at their medians."
    note += f" Intervals are pointwise, from the t distribution on {fixed(fit.interval_df, 1)} df."
    if len(inputs) < len(source.inputs):
        note += f" The first {len(inputs)} variables are shown."
    columns = [Column("At", "text"), Column("Estimate"), Column("SE"), *interval_columns(study)]
    yield Table("estimates", f"Predicted {study.response}", [*columns, Column(_line_name(study))], rows, note)


def _nearby(study: Study[LocalFit]) -> pd.DataFrame:
    return study.fit.criterion([factor * study.fit.window.size for factor in _factors(study.fit)])


def _line_error(study: Study[LocalFit]) -> float:
    """Its leave-one-out RMSE, with the same weights as the criterion."""
    if (line := study.once(_line)) is None:
        return np.nan
    seen = line.observations()
    left = np.where(seen["leverage"] < 1 - 1e-9, 1 - seen["leverage"], np.nan)
    return float(np.sqrt(np.average((seen["residual"] / left) ** 2, weights=study.fit.robustness)))


def width(study: Study[LocalFit]) -> Iterator[Content]:
    """The criterion by bandwidth or span, and the fits at half and twice the one used."""
    fit, size, line = study.fit, _size(study.fit), study.once(_line)
    criterion, nearby, flat = fit.criterion(), study.once(_nearby), study.once(_line_error)
    error = "Weighted leave-one-out RMSE" if fit.robust else "Leave-one-out RMSE"
    axis = (
        f"{size.capitalize()} (standard deviations)"
        if fit.standardize and not fit.span
        else size.capitalize()
    )

    def draw_criterion(axes: "Axes") -> None:
        errors = criterion["loo_rmse"]
        # The narrowest windows can be so bad that they would flatten the dip.
        errors = errors[errors <= max(2 * errors.min(), 1.2 * errors.iloc[-1], errors[fit.window.size])]
        axes.set_xscale("log")
        axes.plot(errors, color=BLUE, marker="o", ms=3)
        axes.plot(fit.window.size, errors[fit.window.size], "o", color=INK, ms=6, label=f"The {size} used")
        if flat <= 1.5 * errors.max():
            axes.axhline(flat, color=RED, lw=1.1, ls=(0, (4, 2)), label=_line_name(study))
        marks.name_axes(axes, axis, error)

    panels = [Panel(draw_criterion, f"{error} against the {size}, on a logarithmic scale.")]
    names = {0.5: "Half", 1.0: "As fitted", 2.0: "Twice"}
    caption = f"Each row is predicted from all the others; the lowest error marks the best {size}."
    if inputs := _numbers(study)[:1]:
        path, block = _along(study, inputs[0])
        # Only the curves are wanted, so the fits at the rows are not made again.
        curves = {
            f: replace(fit, window=fit.window.sized(f * fit.window.size)).expected(block)
            for f in _factors(fit)
        }

        def draw_curves(axes: "Axes") -> None:
            styles: dict[float, Any] = {0.5: (GREEN, 1), 1.0: (BLUE, 1.7), 2.0: (RED, 1)}
            for factor, curve in curves.items():
                axes.plot(path, curve, color=styles[factor][0], lw=styles[factor][1], label=names[factor])
            _name_axes(study, axes, inputs[0], study.response)

        panels.append(Panel(draw_curves, f"The curve at half, once and twice the {size}."))
        caption += (
            f" Beside it are the curves at half and twice the {size}: trust the features that all three have."
        )
    notes = "".join(f" {note}" for note in criterion.attrs["notes"])
    yield Figure("bandwidth", f"The choice of {size}", caption + notes, panels)
    rows: list[list[Cell]] = [
        [names[factor], brief(value, 3), df, rmse]
        for factor, (value, rmse, df) in zip(_factors(fit), nearby.itertuples(name=None), strict=True)
    ]
    rows += [[_line_name(study), None, line.parameters - 1, flat]] if line else []
    columns = [Column("Fit", "text"), Column(axis), Column("Effective df", decimals=1), Column(error)]
    if fit.robust:
        notes += " Every fit here keeps the reported fit's robustness weights, which its df counts."
    table = Table("bandwidths", f"The fit at other {size}s", columns, rows, notes.strip())
    yield table.explaining(f"A linear model has no {size}, so that cell is blank.")
