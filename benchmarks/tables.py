"""Simulated tables for the races."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

FAMILY = {"number": "gaussian", "event": "binomial", "count": "poisson"}


@dataclass
class Table:
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    as_frame: bool = False

    def __post_init__(self):
        extra = {"y": self.y} | ({} if self.weights is None else {"w": self.weights})
        self.options = {} if self.weights is None else {"weights": "w"}
        if self.as_frame:
            self.given = pd.DataFrame(self.x).add_prefix("x")
            self.formula, self.data = "y ~ .", self.given.assign(**extra)
        else:
            self.formula, self.data, self.given = "y ~ X", {"X": self.x} | extra, self.x

    def sorted(self):
        order = np.lexsort((self.x[:, 0], self.y))
        return replace(self, x=self.x[order], y=self.y[order])


def table(
    response, rows, columns, *, correlation=0.0, base=0.0, order="C", weighted=False, as_frame=False, seed=1
):
    """Up to 20 columns matter. Correlated columns also get scales over six decades, and distant origins."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    if correlation:
        x = np.sqrt(1 - correlation) * x + np.sqrt(correlation) * rng.normal(size=(rows, 1))
    active = min(20, columns)
    etas = x[:, :active] @ rng.normal(size=(active, 5)) / np.sqrt(active)
    eta = etas[:, 0] / etas[:, 0].std()
    y = {
        "number": lambda: eta + rng.normal(size=rows),
        "event": lambda: 1.0 * (rng.logistic(size=rows) < base + eta),
        "count": lambda: 1.0 * rng.poisson(np.exp(base + eta / 2)),
        "classes": lambda: (etas + rng.gumbel(size=etas.shape)).argmax(axis=1),
    }[response]()
    if correlation:
        x = (x + rng.uniform(0, 10, columns)) * 10 ** rng.uniform(-3, 3, columns)
    return Table(np.asarray(x, order=order), y, rng.uniform(0.5, 2, rows) if weighted else None, as_frame)


def survey(rows, seed=1):
    """A frame as a researcher has it: numbers, factors and several responses."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)).round(4), columns=list("abcdef"))
    frame["g"] = rng.choice(["north", "south", "east", "west"], rows)
    frame["site"] = rng.integers(40, size=rows)
    eta = 0.5 * frame["a"] - 0.3 * frame["b"] + 0.4 * (frame["g"] == "west")
    return frame.assign(
        y=(eta + rng.normal(size=rows)).round(4),
        event=1 * (rng.logistic(size=rows) < eta),
        count=rng.poisson(np.exp(eta)),
        kind=np.array(list("pqr"))[np.digitize(eta + rng.logistic(size=rows), [-0.5, 0.8])],
    )
