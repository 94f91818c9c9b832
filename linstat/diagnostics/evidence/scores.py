"""How good predictions are."""

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.likelihood.family import Family


def error_sums(family: Family, block: Block, inside: Array, outside: Array, centre: float) -> Array:
    """What `error_scores` needs of the rows with both predictions, in sums that add over blocks."""
    with np.errstate(all="ignore"):  # a prediction may lie outside the family's range
        deviances = [family.deviance(block.y, family.predictor_of(mean)) for mean in (inside, outside)]
        each = [np.ones(len(block)), block.y - centre, (block.y - centre) ** 2]
        for mean, deviance in zip((inside, outside), deviances, strict=True):
            each += [(block.y - mean) ** 2, np.abs(block.y - mean), deviance]
        known = np.isfinite(each[-1] + each[-3])
    table = np.array(each) if known.all() else np.where(known, each, 0)
    missed = scaled(1.0 * ~known, block.count).sum()
    return np.append(table.sum(axis=1) if block.mass is None else table @ block.mass, missed)


def error_scores(sums: Array) -> dict[str, Array]:
    """Each score in sample and out of it, for a numeric response."""
    _, first, second, *errors, _ = sums / sums[0]
    squared, absolute, deviance = np.reshape(errors, (2, 3)).T
    r2 = 1 - squared / (second - first**2 or np.nan)
    return {"rmse": np.sqrt(squared), "mae": absolute, "r2": r2, "deviance": deviance}


def class_scores(seen: Array, chances: Array) -> dict[str, float]:
    """`seen` holds the weight of each row's outcomes, a column a class, and `chances` their probabilities."""
    total, hits = seen.sum(), (seen * chances).sum()
    scores = {
        "accuracy": seen[np.arange(len(seen)), chances.argmax(axis=1)].sum() / total,
        "log_loss": -(seen * np.log(np.maximum(chances, 1e-15))).sum() / total,
        "brier": (seen.sum(axis=1) @ (chances**2).sum(axis=1) - 2 * hits + total) / total / 2,
    }
    if seen.shape[1] == 2:
        false, true = roc(seen, chances[:, 1])
        scores["auc"] = np.diff(false) @ (true[1:] + true[:-1]) / 2
    return scores


def roc(seen: Array, chance: Array) -> tuple[Array, Array]:
    """The false and true positive rates as the threshold falls. Tied chances make one straight piece.

    >>> [rates.tolist() for rates in roc(np.eye(2)[[0, 1, 0, 1]], np.array([0.1, 0.5, 0.5, 0.9]))]
    [[0.0, 0.0, 0.5, 1.0], [0.0, 0.5, 1.0, 1.0]]
    """
    _, step = np.unique(-chance, return_inverse=True)
    false, true = (np.append(0, np.bincount(step, column).cumsum()) for column in seen.T)
    return false / false[-1], true / true[-1]


def log_odds(chance: Array) -> Array:
    return special.logit(np.clip(chance, 1e-9, 1 - 1e-9))
