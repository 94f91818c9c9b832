"""The elastic net along a grid of penalties, on all rows or on some folds: what its three solvers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from linstat.core.block import scaled
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.penalty import Penalty
from linstat.solvers.newton import Point, Stalled
from linstat.solvers.penalised.passes import Result, SharedFit
from linstat.solvers.penalised.quadratic import EXACT
from linstat.solvers.penalised.scaling import Scaling

Job: TypeAlias = Result | SharedFit[Result]
"""A result or, from a solver that shares its passes, the fit that will give it. `run_each` takes both."""

ROUGH = 1e-7
"""The tolerance along a large binomial or Poisson path, where each further digit costs a pass."""
SMALL = 20_000
"""Up to this many cells, the whole path is solved as closely as the fit."""
LONGEST_STEP = 0.6
"""Each penalty starts from the solution at one no further than this ratio above it."""


class PathSolution(NamedTuple):
    """Solutions, a row for each penalty. Columns of Z that are not `members` are zero and optimal."""

    scaling: Scaling
    response_scale: float
    """The response's standard deviation for least squares, and else 1."""
    members: Array
    """Ascending, from the intercept's."""
    gamma: Array
    score: Array
    loss: Array
    """Half the mean deviance."""
    pearson: Array
    """The mean squared Pearson residual."""
    df: Array | None
    """None for the lasso, whose df is its number of terms."""

    def beta(self) -> Array:
        """The design's coefficients, a column for each penalty."""
        scaling = self.scaling
        beta = np.zeros((len(scaling.inverse), len(self.gamma)))
        beta[self.members] = scaled(self.gamma.T, scaling.inverse[self.members])
        beta[0] -= scaling.centre[self.members] @ beta[self.members]
        beta += 0.0  # no negative zeros
        return beta[1 - scaling.intercept :]


@dataclass(frozen=True, eq=False)
class PathSolver(ABC):
    """`kept` marks the folds to fit. Each fit scales its own rows, and raises `Stalled` if it fails."""

    rows: Rows
    folds: int
    """How many values the rows' `fold` takes; 1 if they have none."""
    family: Family
    l1_ratio: float
    standardize: bool

    @abstractmethod
    def null(self) -> tuple[Scaling, Point]:
        """The scaling of all rows, and their fit with every penalised coefficient at zero."""

    @abstractmethod
    def solve(self, penalties: Array, exact: float) -> PathSolution:
        """All rows at descending penalties, of which `exact` is the fit itself."""

    @abstractmethod
    def held_out(self, fold: int, penalties: Array) -> Job[tuple[float, Array]]:
        """A fold's size, and its mean deviance under the other folds' fits."""

    @abstractmethod
    def selected(self, kept: Array, penalty: float, near: Array) -> Job[Array]:
        """Which of the design's coefficients are not zero. `near` has those on all rows."""

    @property
    def is_worth_threads(self) -> bool:
        """Whether one fit is work enough for a thread."""
        return False

    def run_each(self, job: Callable[[int], Job[Result]], count: int, name: str) -> list[Result | None]:
        """The result for each fold or resample, or None where it has no fit."""

        def attempt(number: int) -> Result | None:
            announce(f"{name} {number + 1:,} of {count:,}")
            try:
                return cast(Result, job(number))
            except Stalled:
                return None

        return (
            map_on_threads(attempt, range(count)) if self.is_worth_threads else [*map(attempt, range(count))]
        )

    def other_folds(self, fold: int) -> Array:
        return np.arange(self.folds) != fold

    def unit_penalty(self, scaling: Scaling, response_scale: float = 1.0) -> Penalty:
        """The penalty on gamma at λ = 1."""
        factor = scaling.penalty_factor
        return Penalty(self.l1_ratio * factor, (1 - self.l1_ratio) / response_scale * factor**2)

    def largest_penalty(self, scaling: Scaling, null_score: Array) -> float:
        """Where the path starts: the least penalty at which every coefficient is zero."""
        return float((np.abs(null_score[1:]) / scaling.penalty_factor[1:]).max() / self.l1_ratio)

    def tolerance(self, penalty: float, exact: float | None) -> float:
        """For a loss that is not quadratic. Near separation only the penalty holds a coefficient back."""
        if penalty == exact:
            return min(10 * EXACT, max(1e-7 * penalty, 1e-14))
        small = self.rows.size * self.rows.layout.width <= SMALL
        return min(1e-10 if small else ROUGH, max(1e-2 * penalty, 1e-13))


def with_warm_starts(largest: float, penalties: Array) -> tuple[Array, Array]:
    """The penalties with more put into any long step down from `largest`, and the places of the originals."""
    sizes: list[float] = []
    places = []
    for above, penalty in pairwise([largest, *penalties.tolist()]):
        size = min(above, largest) * LONGEST_STEP
        while size > max(penalty, largest * 1e-8):
            sizes.append(size)
            size *= LONGEST_STEP
        places.append(len(sizes))
        sizes.append(penalty)
    return np.array(sizes), np.array(places)


def null_intercept(family: Family, mean: float, offset: float) -> float:
    """A guess at the null fit's intercept, from the mean response and offset."""
    if mean == 0 or family.information(eta := family.predictor_of(np.array([mean])))[0] < 1e-12:
        raise Stalled("the response has one value in these rows", [])
    return float(eta[0]) - offset
