"""Fits to parts of the rows: folds to choose a penalty, and half-samples to see what it selects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linstat.core.folds import with_folds
from linstat.core.limits import require_square
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.penalised.lasso.least_squares import LeastSquaresSolver
from linstat.solvers.penalised.lasso.likelihood import LikelihoodSolver
from linstat.solvers.penalised.lasso.path import PathSolver
from linstat.solvers.penalised.lasso.wide import WideSolver
from linstat.solvers.penalised.wide import is_wide

GROUPS = 50
"""A half-sample is half of this many groups of rows, so that least squares needs one pass for them all."""


def solver_for(
    rows: Rows, family: Family, l1_ratio: float, standardize: bool, folds: int = 1, seed: int = 0
) -> PathSolver:
    """The quickest solver for the rows' shape, with the rows dealt into folds that are even in each class."""
    width = rows.layout.width
    is_nearly_wide = rows.parts.in_memory and width > 200 and max(folds, 4) * width > rows.size
    kind: Callable[..., PathSolver] = WideSolver
    if not is_wide(rows) and not is_nearly_wide:
        require_square(int(width * folds**0.5))
        kind = LeastSquaresSolver if family.is_least_squares else LikelihoodSolver
    if folds > 1 and (kind is not WideSolver or rows.parts.in_memory):
        rows = with_even_folds(rows, family, folds, seed)
    return kind(rows, folds, family, l1_ratio, standardize)


def with_even_folds(rows: Rows, family: Family, folds: int, seed: int) -> Rows:
    return with_folds(rows, folds, seed, classes=2 if family.is_binary else 1)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The mean held-out deviance at each penalty, with its standard error between folds."""

    mean: Array
    se: Array
    folds: int
    failed: int

    def choices(self, penalties: Array) -> dict[str, float]:
        """The best of the descending penalties, and the largest within one standard error of it."""
        if not np.isfinite(self.mean).any():
            return {}
        # Rounding must not choose among equals, such as the penalties that all select nothing.
        least = np.nanmin(self.mean) * (1 + 1e-10)
        best = int(np.argmax(self.mean <= least))
        within = int(np.argmax(self.mean <= least + np.nan_to_num(self.se[best])))
        return {"cv": float(penalties[best]), "1se": float(penalties[within])}

    def still_falling(self, floor: float) -> bool:
        """Whether smaller penalties would plainly do better than the last, and it is above `floor`."""
        mean, earlier = self.mean, self.mean[-max(len(self.mean) // 10, 2)]
        return bool(floor < mean[-1] == mean.min() and earlier - mean[-1] > self.se[-1])


def cross_validate(solver: PathSolver, penalties: Array) -> CrossValidation | None:
    """None without folds. A fold whose other rows have no fit is counted, and left out."""
    if solver.folds == 1:
        return None
    results = solver.run_each(
        lambda fold: solver.held_out(fold, penalties), solver.folds, "Cross-validation fold"
    )
    scored, failed = [result for result in results if result and result[0]], sum(r is None for r in results)
    if not scored:
        return CrossValidation(penalties * np.nan, penalties * np.nan, solver.folds, failed)
    sizes, deviances = (np.array(part) for part in zip(*scored, strict=True))
    with np.errstate(over="ignore", invalid="ignore"):  # a wild prediction may have infinite deviance
        mean = np.average(deviances, axis=0, weights=sizes)
        variance = np.average((deviances - mean) ** 2, axis=0, weights=sizes)
    return CrossValidation(mean, np.sqrt(variance / (len(scored) - 1 or np.nan)), solver.folds, failed)


def selection_shares(
    solver: PathSolver, penalty: float, beta: Array, resamples: int, seed: int
) -> tuple[Array, int]:
    """How often each column is selected in a random half of the folds, and how many halves had no fit."""
    rng = np.random.default_rng(seed)
    # Each half is followed by its complement, so that every row is used equally often.
    halves = [rng.permutation(solver.folds) < solver.folds // 2 for _ in range(-(-resamples // 2))]
    supports = solver.run_each(
        lambda at: solver.selected(halves[at // 2] ^ bool(at % 2), penalty, beta), resamples, "Half-sample"
    )
    found = [support for support in supports if support is not None]
    return np.mean(found, axis=0) if found else np.full(len(beta), np.nan), resamples - len(found)
