"""A solver's path, with names on it."""

from typing import NamedTuple

import pandas as pd

from linstat.solvers.solution import History


class Path(NamedTuple):
    """A solver's coefficients and log-likelihood, a row for its start and one for each step."""

    solver: str
    coef: pd.DataFrame
    loglik: pd.Series


def path_of(history: History, terms: pd.Index, start: int = 0) -> Path:
    """A history with names on it, from the coefficient at `start`."""
    steps = pd.RangeIndex(len(history.loglik), name="step")
    coef = pd.DataFrame(history.coef[:, start : start + len(terms)], steps, terms, copy=True)
    return Path(history.solver, coef, pd.Series(history.loglik, steps, name="loglik", copy=True))
