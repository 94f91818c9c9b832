"""How well a fit predicts rows that it has not seen."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import Unanswerable
from linstat.diagnostics.validation import Validation, validate
from linstat.models.fit import Fit
from linstat.reporting.content import (
    Cell,
    Column,
    Content,
    Figure,
    Number,
    Panel,
    Paragraph,
    Row,
    Section,
    Table,
)
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import BLUE, FAINT
from linstat.reporting.prose.numbers import counted, fixed, percent, significant
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = 10

SCORES = {
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "r2": "R²",
    "deviance": "Mean deviance",
    "auc": "Area under the ROC curve",
    "accuracy": "Accuracy",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "calibration_slope": "Calibration slope",
}


def validation(study: Study[Fit]) -> Validation | str:
    """The fit's out-of-sample scores, or why it has none."""
    try:
        return validate(study.fit)
    except Unanswerable as reason:
        return str(reason)


def score(key: str, value: float) -> Number:
    if key == "accuracy":
        return Number(value, percent(value))
    return Number(value, significant(value, 4) if key in ("rmse", "mae", "deviance") else fixed(value, 3))


def verdict(study: Study[Fit]) -> str:
    """A sentence on its error out of sample, if that is known."""
    found = study.once(validation)
    if isinstance(found, str):
        return ""
    scores = {key: score(key, value).text for key, value in found.scores["out_of_sample"].dropna().items()}
    if "auc" in scores:
        return f"Out of sample, the area under its ROC curve is {scores['auc']}."
    if "accuracy" in scores and found.base_rate is not None:
        base = f"against {percent(found.base_rate)} for always naming the commonest class"
        return f"Out of sample it classifies {scores['accuracy']} correctly, {base}."
    error = found.scores["out_of_sample"].get("rmse", np.nan)
    return f"Out of sample, its root mean squared error is {significant(error)}." * ("rmse" in scores)


def out_of_sample(study: Study[Fit]) -> Iterator[Content]:
    found, held_out = study.once(validation), study.held_out
    blocks: list[Content] = []
    columns: dict[str, pd.Series] = {}
    notes = []
    if isinstance(found, str):
        blocks.append(
            Paragraph(f"The error out of sample could not be estimated from the fitted rows: {found}")
        )
    else:
        blocks.append(
            Paragraph(f"A model flatters itself on the rows that it was fitted to. {verdict(study)}")
        )
        columns = {"In sample": found.scores["in_sample"], "Out of sample": found.scores["out_of_sample"]}
        notes.append(f"Out of sample is by {found.method}.")
    if held_out:
        columns["Held out"] = held_out.scores
        source = held_out.name or "the test data"
        notes.append(
            f"Held out are {counted(int(held_out.scores['nobs']), 'complete observation')} of {source}."
        )
    if columns:
        blocks.append(scores_table(study, columns, " ".join(notes)))
    if not isinstance(found, str):
        if found.roc is not None:
            blocks.append(_roc(found.roc, found.scores.loc["auc", "out_of_sample"]))
        if found.confusion is not None and study.fit.design.response.kind == "classes":
            blocks += _confusion(found.confusion, found.base_rate)
    yield Section("prediction", "Prediction out of sample", blocks)


def scores_table(study: Study[Fit], columns: dict[str, pd.Series], note: str) -> Table:
    family = getattr(study.fit, "family", None)
    repeated = {"deviance"} if getattr(family, "name", "gaussian") == "gaussian" else set()
    rows: list[list[Cell]] = [
        [name, *(score(key, scores[key]) if key in scores else None for scores in columns.values())]
        for key, name in SCORES.items()
        if key not in repeated and any(np.isfinite(scores.get(key, np.nan)) for scores in columns.values())
    ]
    if any("brier" in scores for scores in columns.values()):
        note += " For the Brier score and the log loss, lower is better."
    return Table(
        "prediction", "Predictive accuracy", [Column("Score", "text"), *map(Column, columns)], rows, note
    )


def _roc(rates: tuple[Array, Array], area: float) -> Figure:
    kept = np.unique(np.linspace(0, len(rates[0]) - 1, 600).round().astype(int))

    def draw(axes: "Axes") -> None:
        axes.plot([0, 1], [0, 1], color=FAINT, lw=0.8, ls=(0, (4, 3)))
        axes.plot(rates[0][kept], rates[1][kept], color=BLUE)
        axes.text(0.97, 0.04, f"Area {fixed(area, 3)}", ha="right", color=BLUE)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        marks.name_axes(axes, "False positive rate", "True positive rate")

    caption = (
        "As the threshold falls, the share of events that are caught against the share of non-events "
        "that are flagged. The diagonal is chance, and the top left corner is perfect."
    )
    return Figure(
        "roc", "ROC curve, out of sample", caption, [Panel(draw, f"ROC curve of area {area:.3f}.", 3.2, 3.0)]
    )


def _confusion(counts: pd.DataFrame, base_rate: Any) -> list[Content]:
    values = counts.to_numpy(float)
    totals, right = values.sum(axis=1), values.diagonal()
    shown = len(counts) <= MOST_CLASSES
    columns = [Column(str(name), "count", group="Predicted class") for name in counts.columns] * shown
    with np.errstate(invalid="ignore"):
        rows = [
            Row([str(name), *values[place].tolist() * shown, totals[place], right[place] / totals[place]])
            for place, name in enumerate(counts.index)
        ]
    rows.append(
        Row(["All", *values.sum(axis=0).tolist() * shown, totals.sum(), right.sum() / totals.sum()], "total")
    )
    columns = [
        Column("Observed class", "text"),
        *columns,
        Column("Total", "count"),
        Column("Correct", "percent"),
    ]
    note = f"Always naming the commonest class would be correct for {percent(base_rate)}."
    return [Table("confusion", "Observed against predicted classes, out of sample", columns, rows, note)]
