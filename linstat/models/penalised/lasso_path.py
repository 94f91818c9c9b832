"""Fitting a lasso or an elastic net along its grid, and choosing the penalty."""

from typing import Any

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.system.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.design.dataset import Dataset
from linstat.likelihood.family import Family
from linstat.models.failures import named_failures
from linstat.models.fit import holding
from linstat.models.penalised.fit import Trace, require_variation, unpenalised
from linstat.solvers.glm.least_squares import gaussian_loglik
from linstat.solvers.newton import Point
from linstat.solvers.penalised.lasso.path import PathSolver
from linstat.solvers.penalised.lasso.selection import CrossValidation, cross_validate, solver_for
from linstat.solvers.penalised.scaling import Scaling
from linstat.solvers.penalised.wide import is_wide
from linstat.solvers.solution import Null

EXTENSIONS = 3
"""How often the default grid may reach 100 times further down, while cross-validation asks for that."""


def fold_count(account: Any, options: dict[str, Any]) -> int:
    return min(options["folds"], account.clusters or account.used)


def solve_lasso(dataset: Dataset, family: Family, options: dict[str, Any]) -> dict[str, Any]:
    """Fit the path, and give the fields of the fit at the chosen penalty."""
    asked, grid, rows, nobs = options["penalty"], options.get("grid"), dataset.rows, dataset.account.nobs
    ratio, rule = options.get("l1_ratio", 1.0), asked if isinstance(asked, str) else None
    announce("Fitting")
    if asked == 0 or (isinstance(grid, list) and grid[0] == 0):
        unpenalised(dataset, family, "A penalty of 0")
    with named_failures(dataset, family), single_threaded_blas():
        folds = fold_count(dataset.account, options) if rule else 1
        solver = solver_for(rows, family, ratio, options["standardize"], folds, options["seed"])
        scaling, start = solver.null()
        require_variation(scaling)
        penalties, validation = _validated(solver, scaling, start, grid)
        choices = validation.choices(penalties) if validation else {}
        chosen = choices.get(rule, penalties[0]) if rule else asked
        solved = np.unique(np.append(penalties, chosen))[::-1]
        path = solver.solve(solved, exact=chosen)
    deviance, nonzero = 2 * nobs * path.loss, np.count_nonzero(path.gamma[:, 1:], axis=1)
    df = nonzero + float(scaling.intercept) if path.df is None else path.df
    if rule and not choices:  # no fold could be fitted, which takes a tiny table
        rule, chosen = "bic", solved[np.argmin(deviance + np.log(nobs) * df)]
    penalty = solver.unit_penalty(scaling, path.response_scale).at(path.members).times(solved)
    gap = penalty.gap(path.gamma, path.score, path.loss, path.pearson / (1 + family.is_least_squares))
    shown, at, beta = np.isin(solved, penalties), int(np.argmax(solved == chosen)), path.beta().T
    measures = {"nonzero": nonzero * 1.0, "effective_df": df, "deviance": deviance, "gap": gap}
    measures = {name: values[shown] for name, values in measures.items()}
    measures |= {"cv": validation.mean, "cv_se": validation.se} if validation else {}
    at_bound = (
        (path.gamma[at] == 0) & (np.abs(path.score[at]) > penalty.l1[at] * (1 - 1e-7)) & (penalty.l1[at] > 0)
    )
    tied = path.members[at_bound & (ratio == 1) & (nonzero[at] > 0)] - (not scaling.intercept)
    null = 2 * nobs * start.loss
    loglik = (
        gaussian_loglik(null, nobs) if family.has_dispersion else _saturated_loglik(rows, family) - null / 2
    )
    return holding(dataset, options) | {
        "family": family,
        "scaling": scaling,
        "beta": beta[at].copy(),
        "deviance": float(deviance[at]),
        "null": Null(float(loglik), float(null)),
        "effective_df": float(df[at]),
        "rule": rule,
        "choices": choices,
        "trace": Trace(penalties, measures, {"coef": beta if shown.all() else beta[shown]}),
        "penalty": float(chosen),
        "l1_ratio": ratio,
        "response_scale": path.response_scale,
        "tied": tuple(dataset.design.names[column] for column in tied),
        "gap": float(gap[at]),
        "folds": folds if validation else 0,
        "failed_folds": validation.failed if validation else 0,
    }


def _validated(
    solver: PathSolver, scaling: Scaling, null: Point, grid: int | list[float] | None
) -> tuple[Array, CrossValidation | None]:
    """The descending penalties and, if the solver has folds, their cross-validation."""
    if isinstance(grid, list):
        penalties = np.array(grid[::-1])
        return penalties, cross_validate(solver, penalties)
    largest, depth = solver.largest_penalty(scaling, null.score), 1e-2 if is_wide(solver.rows) else 1e-4
    if largest and not solver.standardize and not is_wide(solver.rows):
        # Unscaled, a column of small numbers enters long after the large ones have settled.
        factors = scaling.penalty_factor[1:][scaling.inverse[1:] > 0]
        last_to_enter = np.abs(null.score[1:]).max() / (solver.l1_ratio * factors.max())
        depth *= max(last_to_enter / largest, 1e-8)
    # Where outcomes are separated, the deviance falls without end.
    floor = 2 * null.loss * (1e-10 if solver.family.is_least_squares else 1e-3)
    for _ in range(1 + EXTENSIONS):
        penalties = (largest or 1.0) * np.geomspace(1, depth, grid or 100)
        validation = cross_validate(solver, penalties)
        if not validation or not validation.still_falling(floor):
            break
        depth /= 100
    return penalties, validation


def _saturated_loglik(rows: Rows, family: Family) -> float:
    """The log-likelihood at a deviance of zero, for a family without a dispersion."""

    def of(block: Block) -> float:
        return scaled(family.constant(block.y, None, None, 1.0) - family.saturated(block.y), block.mass).sum()

    return float(rows.sum(of))
