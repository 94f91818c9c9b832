"""Discrimination, calibration and net benefit, for a model of an event."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linstat.diagnostics.accuracy.performance import performance, predicts_an_event, random_groups
from linstat.models.fit import Fit
from linstat.reporting.content import Column, Content, Figure, Number, Panel, Paragraph, Row, Section, Table
from linstat.reporting.figures import marks
from linstat.reporting.figures.estimates import interval_columns
from linstat.reporting.figures.style import BLUE, FAINT, GREY, INK, RED
from linstat.reporting.prose.numbers import fixed, significant
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SAMPLES = {"apparent": "Apparent", "corrected": "Corrected for optimism", "test": "Test data"}
MEASURES = {
    "auc": "AUC",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "brier": "Brier score",
}
_DOTTED = (0, (1, 1.6))


def as_a_prediction_model(study: Study[Fit]) -> Iterator[Content]:
    fit = study.fit
    if not predicts_an_event(fit) or not fit.design.terms:
        return
    affordable = len(study.sample) * fit.design.layout.dense_width**2 <= 1e8 and not random_groups(fit)
    found = performance(
        fit, study.held_out, level=study.level, resamples=None if affordable else 0, seed=study.seed
    )
    notes = [
        *found.notes,
        *([] if affordable else ["The correction for optimism is slow here: performance() gives it."]),
    ]
    samples = list(found.measures.index.unique(0))
    rows: list[Row] = []
    for key, name in MEASURES.items():
        rows.append(Row([name], "heading"))
        for sample in samples:
            ends = found.measures.loc[(sample, key), ["estimate", "lower", "upper"]]
            rows.append(Row([SAMPLES[sample], *(_spelt(key, value) for value in ends)], "member"))
    columns = [Column("Measure", "text"), Column("Value"), *interval_columns(study)]
    opening = (
        "The AUC is the chance that a random event gets a higher risk than a random non-event. Well "
        "calibrated risks have a slope of 1 and an intercept of 0: a slope below 1 means that they are too "
        "extreme, and an intercept above 0 that they are too low. The Brier score is their mean squared "
        "error."
    )
    blocks: list[Content] = [
        Paragraph(opening),
        Table("performance", "Discrimination and calibration", columns, rows, " ".join(notes)),
    ]
    pairs = {"Fitted rows": [name for name in samples if name != "test"]}
    pairs |= {"Test data": ["test"]} if "test" in samples else {}
    corrected = " For the fitted rows, the dotted line is apparent and the solid one corrected for optimism."
    key = corrected if "corrected" in samples else " That of the fitted rows is not corrected for optimism."
    curves = {title: own for title, own in pairs.items() if own[0] in found.calibration.index.unique(0)}
    if curves:
        caption = (
            "A smooth curve of the observed outcomes against the predicted risk, with its "
            f"{study.confidence} band. A calibrated model follows the diagonal.{key}"
        )
        panels = [
            Panel(
                partial(_calibration, found.calibration, own, title),
                f"Calibration curve: {title.lower()}.",
                height=3,
            )
            for title, own in curves.items()
        ]
        blocks.append(Figure("calibration-curve", "Calibration of the predicted risks", caption, panels))
    caption = (
        "Net benefit is true positives per observation, less false positives weighted by the odds of the "
        "threshold at which one would act. The model is of use at thresholds where it lies above acting "
        f"for all and for none.{key}"
    )
    panels = [
        Panel(partial(_decisions, found.decisions, own, title), f"Decision curve: {title.lower()}.", height=3)
        for title, own in pairs.items()
    ]
    blocks.append(Figure("decision-curve", "Decision curve", caption, panels))
    yield Section("performance", "As a prediction model", blocks)


def _spelt(key: str, value: float) -> Number:
    if key == "brier" or np.isnan(value):
        return Number(value, significant(value))
    return Number(value, fixed(value, 3 if key == "auc" else 2))


def _calibration(curves: pd.DataFrame, samples: list[str], title: str, axes: "Axes") -> None:
    *others, last = (curves.loc[name] for name in samples)
    colour, x = RED if samples == ["test"] else BLUE, last["predicted"].to_numpy()
    top = min(1.05 * max(x.max(), last["upper"].max(), 1e-3), 1)
    axes.plot([0, top], [0, top], color=FAINT, lw=0.8, zorder=1)
    if len(x) <= 5:  # as a line it would mislead
        marks.segments(axes, [x, x], [last["lower"].to_numpy(), last["upper"].to_numpy()], colour, 0.8)
        axes.plot(x, last["observed"], "o", ms=3.5, color=colour)
    else:
        marks.band(axes, x, last["lower"], last["upper"], colour)
        axes.plot(x, last["observed"], color=colour, lw=1.6)
    for curve in others:
        axes.plot(curve["predicted"], curve["observed"], color=INK, lw=1, ls=_DOTTED)
    marks.rug(axes, x)
    marks.name_axes(axes, "Predicted risk", "Observed share", title)


def _decisions(benefits: pd.DataFrame, samples: list[str], title: str, axes: "Axes") -> None:
    curves = [benefits.loc[name] for name in samples]
    useful = curves[0].index[curves[0]["model"] > 0]
    reach = min(1.1 * max(useful, default=0.5) + 0.03, 1)
    *others, last = (curve.loc[:reach] for curve in curves)
    top = max(last.max(axis=None), 0.01)
    axes.plot(last.index, last["model"], color=RED if samples == ["test"] else BLUE, lw=1.6, label="Model")
    axes.plot(last.index, last["all"], color=GREY, lw=1, ls=(0, (4, 2)), label="Act for all")
    axes.plot([0, reach], [0, 0], color=FAINT, lw=1, label="For none", zorder=1)
    for curve in others:
        axes.plot(curve.index, curve["model"], color=INK, lw=1, ls=_DOTTED)
    axes.set(xlim=(0, reach), ylim=(-0.2 * top, 1.08 * top))
    marks.name_axes(axes, "Threshold of risk", "Net benefit", title)
