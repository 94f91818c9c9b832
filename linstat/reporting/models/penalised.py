"""What the reports of ridge, the lasso and the elastic net share: lines along the penalty, and its scales."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.models.penalised.fit import PenalisedFit
from linstat.reporting.content import Cell, Column, Panel, Table, code
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import FAINT, INK, MARKERS, PALETTE, colour
from linstat.reporting.prose.numbers import brief
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 30
MOST_LINES = 150
LABEL_ROOM = 1.25
MOST_POINTS = 120
PER_SD = "“Per SD” is the estimate for one standard deviation of the term."


def path_of(study: Study[PenalisedFit]) -> pd.DataFrame:
    """The path where a logarithmic axis can show it, by ascending penalty and thinned if it is long."""
    path = study.fit.path.sort_index()
    path = path[path.index > 0]
    return path.iloc[
        np.unique(np.linspace(0, len(path) - 1, min(len(path), MOST_POINTS)).round().astype(int))
    ]


def per_deviation(study: Study[PenalisedFit]) -> pd.DataFrame:
    """The penalised terms' coefficients along the path, each per standard deviation of its column."""
    fit = study.fit
    return study.once(path_of)["coef"].iloc[:, int(fit.design.layout.intercept) :] * fit.deviations


def largest(frame: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows that a table has room for, with a sentence on any that it has not."""
    if len(frame) <= MOST_ROWS:
        return frame, ""
    order = np.argsort(-frame["standardized"].abs().fillna(np.inf).to_numpy(), kind="stable")
    note = f" Shown are the {MOST_ROWS} largest of {len(frame):,}; coefficients() gives them all."
    return frame.iloc[np.sort(order[:MOST_ROWS])], note


def traces(
    study: Study[Any],
    lines: pd.DataFrame,
    order: Array,
    chosen: float,
    names: tuple[str, str],
    log: bool = False,
    rising: bool = False,
) -> Panel:
    """A line for each term, the first few of `order` named where the penalty is weakest."""
    named, others = order[: len(PALETTE)], order[len(PALETTE) :: 1 + len(order) // MOST_LINES]
    labels, x, values = (
        _short([study.term(lines.columns[j]) for j in named]),
        lines.index.to_numpy(),
        lines.to_numpy(),
    )

    def draw(axes: "Axes") -> None:
        penalty_axis(axes, x, chosen, rising=rising)
        if log:
            axes.set_yscale("log")
        if len(others):
            step = 1 + len(others) // 40
            rows = np.unique(np.append(np.arange(0, len(x), step), len(x) - 1))
            gaps = np.vstack([values[np.ix_(rows, others)], np.full(len(others), np.nan)]).T.ravel()
            axes.plot(np.tile(np.append(x[rows], np.nan), len(others)), gaps, color=FAINT, lw=0.6, alpha=0.7)
        for place, j in enumerate(named):
            axes.plot(x, values[:, j], color=colour(place))
        marks.name_axes(axes, *names)
        name_lines = marks.label_starts if rising else marks.label_ends
        name_lines(axes, values[0, named], labels, PALETTE[: len(named)])

    return Panel(
        draw, f"{names[1]} against the penalty, with a line for each of {', '.join(labels)}.", 5.2, 3.0
    )


def _short(labels: list[str]) -> list[str]:
    """Labels for a margin: where room is short, a level stands without its factor, if no other is like it."""
    bare = [re.sub(r"(^|× )[^×:]+: ", r"\1", label) for label in labels]
    return [
        short if marks.width_of(label) > LABEL_ROOM and bare.count(short) == 1 else label
        for label, short in zip(labels, bare, strict=True)
    ]


def grey_lines(count: int) -> str:
    """A caption's sentence on the lines that `traces` leaves unnamed."""
    rest = "the rest are" if count < MOST_LINES else "an even sample of the rest is"
    return f" The eight largest are named, and {rest} grey." if count > len(PALETTE) else ""


def by_size(lines: pd.DataFrame) -> Array:
    """The columns that are ever other than zero, the largest first."""
    sizes = np.abs(lines.to_numpy()).max(axis=0)
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]


def penalty_axis(axes: "Axes", x: Array, chosen: float, word: str = "this fit", rising: bool = False) -> None:
    """A logarithmic axis along which the penalty falls, as a lasso's terms enter, or rises, as ridge's k."""
    axes.set_xscale("log")
    left, right = (x[0], x[-1]) if rising else (x[-1], x[0])
    axes.set_xlim(left, right)
    if x[0] <= chosen <= x[-1]:
        roomy = abs(np.log(chosen / right)) > 0.18 * np.log(x[-1] / x[0])
        marks.rule(axes, x=chosen, label=word if roomy else "")


def mark_choices(axes: "Axes", choices: Mapping[str, tuple[float, pd.Series]]) -> None:
    """Each rule's penalty, as a marker on its curve, with an entry in the key."""
    for place, (name, (at, curve)) in enumerate(choices.items()):
        x = curve.index.to_numpy()
        if x[0] <= at <= x[-1]:
            height = np.interp(np.log(at), np.log(x), curve)
            style: dict[str, Any] = {"ms": 6.5, "clip_on": False, "mfc": "none", "mec": INK, "mew": 0.9}
            axes.plot([at], [height], ls="", marker=MARKERS[place], label=name, zorder=3, **style)


def calls_table(title: str, calls: Mapping[str, str], note: str) -> Table:
    """The same fit in other packages."""
    rows: list[list[Cell]] = [[package, code(call)] for package, call in calls.items()]
    return Table("penalty-scales", title, [Column("Package", "text"), Column("Call", "text")], rows, note)


def scaling_note(fit: PenalisedFit) -> str:
    if not fit.standardize:
        return "The columns are unscaled, so give glmnet standardize = FALSE."
    return "glmnet standardises the columns itself; for scikit-learn, put StandardScaler before the model."


def setting(value: float) -> str:
    """A number as code takes it."""
    return f"{value:.6g}"


def chosen_text(fit: Any, symbol: str, value: float) -> str:
    """As in "k = 0.012, chosen by generalised cross-validation"."""
    return f"{symbol} = {brief(value, 3)}, " + (f"chosen by {fit.chosen_by}" if fit.rule else "as given")
