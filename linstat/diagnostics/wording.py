"""Phrases that several findings use."""

import math
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.inference.estimate import Estimate
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.models.text import number, p_value

MATERIAL_RATIO = 1.25
"""A standard error that is wrong by this factor turns a 95% interval into an 88% one."""

SCORES = {
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "r2": "R²",
    "deviance": "Mean deviance",
    "auc": "Area under the ROC curve",
    "accuracy": "Accuracy",
    "brier": "Brier score",
    "log_loss": "Log loss",
}


def score_text(key: str, value: float) -> str:
    """A score with the digits that it has wherever it is shown.

    >>> score_text("accuracy", 0.5), score_text("auc", 0.55349), score_text("rmse", 12.3456)
    ('50.0%', '0.553', '12.35')
    """
    if key in ("rmse", "mae", "deviance") or not abs(value) < 1000:
        return number(float(value), 4)
    return f"{value:.1%}" if key == "accuracy" else f"{value:z.3f}"


def evidence(p: float) -> str:
    """
    >>> evidence(0.0432), evidence(1e-9)
    ('p = 0.043', 'p < 0.001')
    """
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {min(p, 1):.2f}"


def percent(share: float) -> str:
    """
    >>> percent(0.256), percent(0.0123), percent(0.00001)
    ('26%', '1.2%', 'under 0.1%')
    """
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}" if 0 < share < 0.095 else f"{share:,.0%}"


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def change(before: float, after: float) -> str:
    """Two values, with just enough digits to tell them apart.

    >>> change(0.59873, 0.8674), change(1.00012, 1.00431)
    ('from 0.60 to 0.87', 'from 1.000 to 1.004')
    """
    for digits in range(2 if max(abs(before), abs(after)) < 1 else 3, 12):
        if number(float(before), digits) != number(float(after), digits):
            break
    return f"from {number(float(before), digits)} to {number(float(after), digits)}"


class Move(NamedTuple):
    """A coefficient before and after some change to the fit, as a message quotes it."""

    subject: str
    column: str
    before: float
    after: float

    @classmethod
    def of(cls, estimate: Estimate, place: int, after: float, verb: str = "") -> "Move":
        """Of the coefficient at this place."""
        column = estimate.index.get_level_values(-1)[place]
        return cls(f"{estimate.labels[place]} {verb}".rstrip(), column, estimate.coef[place], after)

    def __str__(self) -> str:
        return self.times(1)

    def times(self, step: float) -> str:
        """
        >>> Move("age goes", "age", 0.012, 0.015).times(10)
        'age goes from 0.12 to 0.15'
        """
        return f"{self.subject} {change(step * self.before, step * self.after)}"


def crosses_threshold(before: Array, after: Array) -> Array:
    """Which p-values pass from one side of 0.05 to the other."""
    return (before - 0.05) * (after - 0.05) < 0


def p_change(term: str, before: float, after: float) -> str:
    """A sentence on a test that comes out otherwise."""
    return f"The p-value of {term} goes from {p_value(before)} to {p_value(after)}."


def row_names(fit: Fit, rows: Block) -> list[str]:
    """Their numbers from one, or their ids if `id` asks for them and no other row shares one.

    An index is often a patient's number, and a page gets passed on, so it never names a row unasked.
    """
    if fit.design.roles.id:
        ids = list(rows.label)
        if fit.rows.parts.sum(lambda part: int(part.label.isin(ids).sum())) == len(ids):
            return ids
    return [str(place + 1) for place in rows.position.tolist()]


def rows_named(fit: Fit, rows: Block) -> str:
    """As in "rows minister and conductor"."""
    names = [f"“{name}”" if "," in name or " and " in name else name for name in row_names(fit, rows)]
    return f"{'rows' if len(names) > 1 else 'row'} {listing(names, most=6)}"


def slopes(fit: ParametricFit) -> Array:
    """Which coefficients readers care about: all that have an estimate but the intercept, if any."""
    chosen = fit.estimate.determined & (fit.estimate.index.get_level_values(-1) != "Intercept")
    return chosen if chosen.any() else fit.estimate.known


def ratio_size(ratio: float, material: float = MATERIAL_RATIO) -> float:
    """How far a ratio is from 1 either way, in multiples of a material one."""
    return abs(math.log(max(ratio, 1e-300))) / math.log(material)


def worst_ratio(fit: ParametricFit, ratios: Array) -> tuple[str, float]:
    """The coefficient whose ratio is farthest from 1. The intercept is named only if it alone matters."""
    sizes = np.nan_to_num(np.abs(np.log(np.maximum(ratios, 1e-300))))
    worst = int((sizes * slopes(fit)).argmax())
    if sizes[worst] < math.log(MATERIAL_RATIO) <= sizes.max():
        worst = int(sizes.argmax())
    return fit.estimate.labels[worst], float(np.nan_to_num(ratios[worst], nan=1))
