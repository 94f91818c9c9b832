"""How good predictions are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block, product, scaled
from linstat.core.types import Array
from linstat.likelihood.family import Family

LEAST_CHANCE = float(np.finfo(float).eps)
"""One less a probability cannot be smaller, so the log loss stops here for events and non-events alike."""


def error_terms(y: Array, mean: Array, centre: float, family: Family | None = None) -> Array:
    """What `error_scores` needs the weighted sums of: a column a row. `centre` is any value near y's."""
    with np.errstate(all="ignore"):  # a prediction may lie outside the family's range
        terms = [np.ones(len(y)), y - centre, (y - centre) ** 2, (y - mean) ** 2, np.abs(y - mean)]
        if family is not None:
            terms.append(family.deviance(y, family.predictor_of(mean)))
    return np.array(terms)


def error_scores(sums: Array) -> dict[str, float]:
    """The scores of a numeric response, with the mean deviance if the terms had a family."""
    _, first, second, squared, absolute, *deviance = sums / sums[0]
    variance = second - first**2
    r2 = 1 - squared / variance if variance > 0 else np.nan
    scores = {"rmse": np.sqrt(squared), "mae": absolute, "r2": r2}
    if deviance:
        scores["deviance"] = deviance[0]
    return scores


def numeric_scores(block: Block, mean: Array, family: Family | None = None) -> dict[str, float]:
    """The same for predictions that are all in memory."""
    terms = error_terms(block.y, mean, block.y[0], family)
    return error_scores(scaled(terms.T, block.mass).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predicted probabilities beside what happened. Each table has a column for each class."""

    classes: tuple[str, ...]
    shares: Array
    """Of the row's trials, by outcome."""
    chances: Array
    ranking: Array
    """Probabilities by which rows are set against one another: `chances`, if one fit gave them all."""
    trials: Array
    """The independent outcomes that the row holds."""
    weight: Array
    """What the row counts for: its trials, times its sampling weight over the mean one."""

    @classmethod
    def of(
        cls, block: Block, levels: tuple[str, ...] | None, expected: Array, ranking: Array | None = None
    ) -> "Forecast":
        """From what a fit's `expected` gives."""
        classes, chances = levels or ("non-event", "event"), by_class(expected)
        shares = by_class(block.y) if len(classes) == 2 else np.eye(len(classes))[block.y]
        trials = scaled(np.ones(len(block)), product(block.trials, block.count))
        weight = scaled(trials, block.weight)
        ranking = chances if ranking is None else by_class(ranking)
        chances = chances.clip(0, 1)  # a log or identity link can pass certainty in new rows
        return cls(classes, shares, chances, ranking, trials, weight * trials.sum() / weight.sum())

    @property
    def seen(self) -> Array:
        """The weight of each row's outcomes."""
        return scaled(self.shares, self.weight)

    @property
    def log_losses(self) -> Array:
        return -(self.shares * np.log(np.maximum(self.chances, LEAST_CHANCE))).sum(axis=1)

    def scores(self) -> dict[str, float]:
        """Accuracy, log loss, the Brier score and, for two classes, the AUC (NaN if only one was seen)."""
        shares, chances = self.shares, self.chances
        each = {
            "accuracy": shares[np.arange(len(shares)), chances.argmax(axis=1)],
            "log_loss": self.log_losses,
            "brier": (shares * (1 - chances) ** 2 + (1 - shares) * chances**2).sum(axis=1) / 2,
        }
        scores = {name: float(np.average(values, weights=self.weight)) for name, values in each.items()}
        if len(self.classes) == 2:
            rates = self.roc()
            scores["auc"] = np.nan if rates is None else float(np.trapezoid(rates[1], rates[0]))
        return scores

    def roc(self) -> tuple[Array, Array] | None:
        """The false and true positive rates as the threshold falls, where two classes were both seen.

        Tied rows make one straight piece.
        """
        seen = self.seen
        if len(self.classes) != 2 or not seen.sum(axis=0).all():
            return None
        _, step = np.unique(-sort_key(self.ranking[:, 1]), return_inverse=True)
        false, true = (np.append(0, np.bincount(step, column).cumsum()) for column in seen.T)
        return false / false[-1], true / true[-1]

    def confusion(self) -> pd.DataFrame:
        """Observations by their class and by their likeliest class."""
        counts = self.seen.T @ np.eye(len(self.classes))[self.chances.argmax(axis=1)]
        observed, predicted = pd.Index(self.classes, name="class"), pd.Index(self.classes, name="predicted")
        return pd.DataFrame(np.rint(counts).astype(int), observed, predicted)

    @property
    def prevalence(self) -> Array:
        """The share of each class among the outcomes."""
        return np.average(self.shares, axis=0, weights=self.weight)


def by_class(chances: Array) -> Array:
    """A column a class, where an event's probability alone was given."""
    return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances


def sort_key(chance: Array) -> Array:
    """Keeps the order of probabilities, and ties those that differ by rounding alone."""
    return special.logit(chance.clip(0, 1)).round(9)
