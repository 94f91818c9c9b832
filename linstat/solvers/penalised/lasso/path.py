"""The elastic net along a grid of penalties, on all rows or on some folds: what its three solvers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from linstat.core.block import scaled
from linstat.core.progress import announce
from linstat.core.rows import Rows
from linstat.core.threads import map_on_threads
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.penalty import Penalty
from linstat.solvers.newton import Stalled
from linstat.solvers.penalised.lasso.proximal import EXACT
from linstat.solvers.penalised.passes import Ask, MeanLoss
from linstat.solvers.penalised.scaling import Scaling

U = TypeVar("U")

Job: TypeAlias = U | Generator[Ask, list[MeanLoss], U]
"""A result or, from a solver that shares its passes, the work that will give it. `each` takes both."""

ROUGH = 1e-7
"""The tolerance along a large binomial or Poisson path, where each further digit costs a pass."""
SMALL = 20_000
"""Up to this many cells, the whole path is solved as closely as the fit."""
LONGEST_STEP = 0.6
"""Each penalty starts from the solution at one no further than this ratio above it."""


class PathSolution(NamedTuple):
    """Solutions, a row for each penalty. Columns of Z that are not `members` are zero and optimal."""

    scaling: Scaling
    spread: float
    """The response's standard deviation for least squares, and else 1."""
    members: Array
    """Ascending, from the intercept's."""
    gamma: Array
    score: Array
    loss: Array
    """Half the mean deviance."""
    pearson: Array
    """The mean squared Pearson residual."""
    df: Array | None = None
    """Given for all rows when the penalty has a quadratic part; otherwise it is the number of terms."""

    def beta(self) -> Array:
        """The design's coefficients, a column for each penalty."""
        scaling = self.scaling
        beta = np.zeros((len(scaling.inverse), len(self.gamma)))
        beta[self.members] = scaled(self.gamma.T, scaling.inverse[self.members])
        beta[0] -= scaling.centre[self.members] @ beta[self.members]
        beta += 0.0  # no negative zeros
        return beta[1 - scaling.intercept :]


class NullFit(NamedTuple):
    """The fit with every penalised coefficient at zero."""

    scaling: Scaling
    score: Array
    loss: float


@dataclass(frozen=True, eq=False)
class PathSolver(ABC):
    """`kept` marks the folds to fit, or is None for all rows. Each fit scales its own rows."""

    rows: Rows
    folds: int
    """How many values the rows' `fold` takes; 1 if they have none."""
    family: Family
    ratio: float
    standardize: bool

    @abstractmethod
    def null(self) -> NullFit:
        """Of all rows."""

    @abstractmethod
    def solve(self, kept: Array | None, penalties: Array, exact: float | None = None) -> PathSolution:
        """At descending penalties, of which `exact` is the fit itself. Raises `Stalled` if there is none."""

    @abstractmethod
    def held_out(self, fold: int, penalties: Array) -> Job[tuple[float, Array]]:
        """A fold's size, and its mean deviance under the other folds' fits."""

    def support(self, kept: Array, penalty: float, near: Array) -> Job[Array]:
        """The design's columns that are not zero. `near` has the coefficients on all rows."""
        return self.solve(kept, np.array([penalty])).beta()[:, 0] != 0

    @property
    def heavy(self) -> bool:
        """Whether one fit is work enough for a thread."""
        return False

    def each(self, job: Callable[[int], Job[U]], count: int, name: str) -> list[U | None]:
        """The result for each fold or resample, or None where it has no fit."""

        def attempt(number: int) -> U | None:
            announce(f"{name} {number + 1:,} of {count:,}")
            try:
                return cast(U, job(number))
            except Stalled:
                return None

        return map_on_threads(attempt, range(count)) if self.heavy else [*map(attempt, range(count))]

    def others(self, fold: int) -> Array:
        return np.arange(self.folds) != fold

    def unit_penalty(self, scaling: Scaling, spread: float) -> Penalty:
        """The penalty on gamma at λ = 1."""
        return Penalty(self.ratio * scaling.charge, (1 - self.ratio) / spread * scaling.charge**2)

    def top(self, scaling: Scaling, score: Array) -> float:
        """The least penalty at which every coefficient is zero, from the null fit's score."""
        return float((np.abs(score[1:]) / scaling.charge[1:]).max() / self.ratio)

    def tolerance(self, penalty: float, exact: float | None) -> float:
        """For a loss that is not quadratic. Near separation only the penalty holds a coefficient back."""
        if penalty == exact:
            return min(10 * EXACT, max(1e-7 * penalty, 1e-14))
        small = self.rows.size * self.rows.layout.width <= SMALL
        return min(1e-10 if small else ROUGH, max(1e-2 * penalty, 1e-13))


def ladder(top: float, penalties: Array) -> tuple[Array, Array]:
    """The penalties with rungs put into any long step down from `top`, and the places of the originals."""
    if (penalties >= LONGEST_STEP * np.append(top, penalties[:-1])).all():
        return penalties, np.arange(len(penalties))
    rungs: list[float] = []
    places = []
    for above, penalty in pairwise([top, *penalties.tolist()]):
        rung = min(above, top) * LONGEST_STEP
        while rung > max(penalty, top * 1e-8):
            rungs.append(rung)
            rung *= LONGEST_STEP
        places.append(len(rungs))
        rungs.append(penalty)
    return np.array(rungs), np.array(places)
