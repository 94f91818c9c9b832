"""How well a fit predicts rows that it has not seen."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linstat.diagnostics.evidence.examination import Unanswerable
from linstat.diagnostics.evidence.holdout import Holdout
from linstat.diagnostics.validation import Validation, validate
from linstat.diagnostics.wording import SCORES, score_text
from linstat.inference.scores import Forecast
from linstat.models.abilities import has_random_effects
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
from linstat.reporting.figures.style import BLUE, FAINT, RED
from linstat.reporting.prose.numbers import counted, percent, typeset
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = 10


def validation(study: Study[Fit]) -> Validation | str:
    """The fit's out-of-sample scores, or why it has none."""
    try:
        return validate(study.fit)
    except Unanswerable as reason:
        return str(reason)


def score(key: str, value: float) -> Number:
    return Number(value, typeset(score_text(key, value)))


def verdict(study: Study[Fit]) -> str:
    """A sentence each on its error out of sample and on the test data, as far as they are known."""
    found, test, sentences = study.once(validation), study.held_out, []
    if not isinstance(found, str):
        base_rate = found.forecast.prevalence.max() if found.forecast else None
        sentences.append(_headline("Out of sample", found.scores["out_of_sample"], base_rate))
        if sentences[0] and has_random_effects(study.fit):
            sentences.append("That is for a new row in one of these groups.")
    if test:
        sentences.append(_headline(f"On {test.name}", test.scores))
    return " ".join(filter(None, sentences))


def _headline(where: str, scores: pd.Series, base_rate: float | None = None) -> str:
    texts = {key: score(str(key), value).text for key, value in scores.dropna().items()}
    if "auc" in texts:
        return f"{where}, the area under its ROC curve is {texts['auc']}."
    if "accuracy" in texts:
        base = f", against {percent(base_rate)} for always naming the commonest class" if base_rate else ""
        return f"{where} it classifies {texts['accuracy']} correctly{base}."
    return f"{where}, its root mean squared error is {texts['rmse']}." if "rmse" in texts else ""


def out_of_sample(study: Study[Fit]) -> Iterator[Content]:
    found, test = study.once(validation), study.held_out
    columns: dict[str, pd.Series] = {}
    forecasts: dict[str, Forecast] = {}
    notes = []
    if isinstance(found, str):
        opening = f"The error out of sample could not be estimated from the fitted rows: {found}."
    else:
        opening = "In-sample figures are optimistic."
        columns = {"In sample": found.scores["in_sample"], "Out of sample": found.scores["out_of_sample"]}
        notes.append(f"Out-of-sample figures are by {found.method}. In-sample figures are for the same rows.")
        if found.forecast:
            forecasts["out of sample"] = found.forecast
    if test:
        columns["Held out"] = test.scores
        notes.append(f"The test data are {counted(test.nobs, 'complete observation')} of {test.name}.")
        notes += filter(None, [test.left_out])
        if test.forecast:
            forecasts["held out"] = test.forecast
    blocks: list[Content] = [Paragraph(f"{opening} {verdict(study)}".strip())]
    if columns:
        blocks.append(scores_table(columns, " ".join(notes)))
    blocks += _roc(forecasts)
    if study.fit.design.response.kind == "classes":
        blocks += [_confusion(where, forecast) for where, forecast in forecasts.items()]
    if test and not test.forecast:
        blocks.append(_seen_against_predicted(study, test))
    yield Section("prediction", "Prediction out of sample", blocks)


_UNDEFINED = {
    "auc": "Rows that all have one outcome have no ROC curve.",
    "r2": "Rows whose response is constant have no R².",
    "deviance": "A prediction outside the family's range has no deviance.",
}


def scores_table(columns: dict[str, pd.Series], note: str) -> Table:
    table = pd.DataFrame(columns).dropna(how="all")
    rows: list[list[Cell]] = [
        [name, *(score(key, value) for value in table.loc[key])]
        for key, name in SCORES.items()
        if key in table.index
    ]
    notes = [note, *(why for key, why in _UNDEFINED.items() if key in table.index[table.isna().any(axis=1)])]
    if "brier" in table.index:
        notes.append("For the Brier score and the log loss, lower is better.")
    heads = [Column("Score", "text"), *map(Column, columns)]
    return Table("prediction", "Predictive accuracy", heads, rows, " ".join(notes))


def _roc(forecasts: dict[str, Forecast]) -> Iterator[Figure]:
    curves = {where: rates for where, forecast in forecasts.items() if (rates := forecast.roc())}
    if not curves:
        return
    areas = {where: score("auc", forecasts[where].scores()["auc"]).text for where in curves}

    def draw(axes: "Axes") -> None:
        axes.plot([0, 1], [0, 1], color=FAINT, lw=0.8, ls=(0, (4, 3)))
        for line, (where, (false, true)) in enumerate(curves.items()):
            colour = RED if where == "held out" else BLUE
            kept = np.unique(np.linspace(0, len(false) - 1, 600).round().astype(int))
            axes.plot(false[kept], true[kept], color=colour)
            words = f"Area {areas[where]}" if len(curves) == 1 else f"{where.capitalize()} {areas[where]}"
            axes.text(0.97, 0.04 + 0.08 * line, words, ha="right", color=colour)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        marks.name_axes(axes, "False positive rate", "True positive rate")

    caption = (
        "As the threshold falls, the share of events that are caught against the share of non-events "
        "that are flagged. The diagonal is chance, and the top left corner is perfect."
    )
    described = f"ROC curve of area {' and '.join(areas.values())}."
    yield Figure("roc", f"ROC curve, {' and '.join(curves)}", caption, [Panel(draw, described, 3.2, 3.0)])


def _seen_against_predicted(study: Study[Fit], test: Holdout) -> Figure:
    x, y = test.expected, test.block.y

    def draw(axes: "Axes") -> None:
        marks.cloud(axes, x, y)
        both = np.concatenate([x[np.isfinite(x)], y])
        ends = [both.min(), both.max()]
        axes.plot(ends, ends, color=FAINT, lw=0.8, ls=(0, (4, 3)))
        marks.name_axes(axes, "Predicted", study.response)

    caption = f"Each point is a row of {test.name}. Good predictions lie along the dashed diagonal."
    panel = Panel(draw, "The test data's response against its predictions.", 3.4, 3.0)
    return Figure("held-out", "Observed against predicted, held out", caption, [panel])


def _confusion(where: str, forecast: Forecast) -> Table:
    counts = forecast.confusion().to_numpy(float)
    predicted = list(forecast.classes) if len(counts) <= MOST_CLASSES else []

    seen = forecast.seen  # weighted counts are rounded, so the shares are not taken from them
    right = (seen * np.eye(len(counts))[forecast.chances.argmax(axis=1)]).sum(axis=0)

    def cells(name: str, by_prediction: list[float], correct: float) -> list[Cell]:
        return [name, *by_prediction[: len(predicted)], sum(by_prediction), correct]

    rows = [
        Row(cells(name, counts[code].tolist(), right[code] / seen[:, code].sum()))
        for code, name in enumerate(forecast.classes)
        if counts[code].any()
    ]
    rows.append(Row(cells("All", counts.sum(axis=0).tolist(), right.sum() / seen.sum()), "total"))
    columns = [
        Column("Observed class", "text"),
        *(Column(name, "count", group="Predicted class") for name in predicted),
        Column("Total", "count"),
        Column("Correct", "percent"),
    ]
    commonest = percent(forecast.prevalence.max())
    name, note = "confusion", f"Always naming the commonest class would be correct for {commonest}."
    if where == "held out":
        name, note = "confusion-held-out", f"The commonest class makes up {commonest} of the test data."
    return Table(name, f"Observed against predicted classes, {where}", columns, rows, note)
