"""Running the solvers on a dataset, and putting names to their failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import ConvergenceError, DataError, SeparationError, listing, require_choice
from linstat.core.progress import announce
from linstat.core.types import Array
from linstat.design.dataset import Dataset, prepare
from linstat.design.design import Design
from linstat.design.roles import Roles
from linstat.inference.covariance import KINDS
from linstat.inference.estimate import Estimate, coefficient_index
from linstat.inference.sandwich import covariance_of
from linstat.likelihood.catalogue import family_named
from linstat.likelihood.family import Family
from linstat.models.regression.weights import takes_sampling_weights
from linstat.solvers.aliasing import OutOfRange
from linstat.solvers.dispersion import best_dispersion
from linstat.solvers.glm import TooFewRows, solve_glm
from linstat.solvers.maximum import constants
from linstat.solvers.newton import Stalled
from linstat.solvers.optimisers import Solver, descend
from linstat.solvers.separation import Separated
from linstat.solvers.solution import GlmSolution, History

ARRIVED = 0.01
"""A solver has arrived when it is this many standard errors from the maximum, in the worst direction."""


class Path(NamedTuple):
    """A solver's coefficients and log-likelihood, a row for its start and one for each step."""

    solver: str
    coef: pd.DataFrame
    loglik: pd.Series


def path_of(history: History, terms: pd.Index) -> Path:
    """A history with names on it."""
    steps = pd.RangeIndex(len(history.loglik), name="step")
    coef = pd.DataFrame(history.coef, steps, terms, copy=True)
    return Path(history.solver, coef, pd.Series(history.loglik, steps, name="loglik", copy=True))


def covariance_kind(cov: str | None, roles: Roles, family: Family, lags: int | None) -> str:
    """The covariance that the options ask for, or else the one that suits the weights."""
    if cov is not None:
        require_choice("cov", cov, KINDS)
    if roles.cluster and cov not in (None, "classical"):
        raise DataError(f"cluster gives a robust covariance of its own, so leave out cov={cov!r}.")
    if cov == "HAC" and not roles.time:
        raise DataError('cov="HAC" needs the order of the rows: name the column that gives it, as time.')
    if lags is not None and (cov != "HAC" or not isinstance(lags, int | np.integer)):
        raise DataError('lags is a whole number, and goes with cov="HAC".')
    if roles.cluster:
        return "cluster"
    return cov or ("survey" if takes_sampling_weights(roles, family) else "classical")


def estimate_on(
    dataset: Dataset,
    family: Family,
    firth: bool = False,
    cov: str = "classical",
    lags: int | None = None,
    solver: str | Solver = "newton",
) -> Estimate:
    """The maximum and its covariance, or an error that names the cause and the remedy."""
    if firth and family.has_dispersion:
        raise DataError(
            f"firth is for binomial, count and multinomial models, not for the {family.name} family."
        )
    solver = Solver(solver) if isinstance(solver, str) else solver
    if solver != Solver() and (firth or not dataset.rows.parts.in_memory):
        raise DataError(
            f"The {solver.method} solver needs rows in memory and no Firth penalty. Leave solver out."
        )
    announce("Fitting")
    require_support(dataset, family)
    with named_failures(dataset, family):
        solution = solve_glm(dataset.rows, family, dataset.account.nobs, firth)
    estimate = Estimate(dataset.design, solution, covariance_of(solution, dataset.rows, cov, lags))
    if solver == Solver():
        return estimate
    history, distance = _run(dataset, solution, solver, stop=True)
    if not distance <= ARRIVED:
        steps = len(history.loglik) - 1
        unit = "iteration" if steps == 1 else "iterations"
        raise ConvergenceError(
            f"The {solver.method} solver stopped after {steps:,} {unit}, "
            f"{distance:.3g} standard errors from the maximum (log-likelihood {history.loglik[-1]:.6g}, "
            f'against {solution.loglik:.6g}). Give it more iterations or another step, or use "newton". '
            "linstat.climb shows such a path without a fit.",
            path_of(history, estimate.index),
        )
    return replace(estimate, solution=replace(solution, history=history))


def climb(
    formula: str,
    data: Any,
    solver: str | Solver,
    *,
    family: str = "gaussian",
    link: str | None = None,
    event: object = None,
) -> Path:
    """Run a solver for its set number of iterations, wherever that leaves it, and give its path.

    >>> data = {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}
    >>> path = climb("y ~ x", data, Solver("gradient", step=0.05, iterations=2, scale=False))
    >>> path.coef["x"].round(3).tolist()
    [0.0, 0.363, 0.573]
    """
    distribution = family_named(family, link)
    dataset = prepare(formula, data, response="event" if family == "binomial" else "number", event=event)
    estimate = estimate_on(dataset, distribution)
    history, _ = _run(
        dataset, estimate.solution, Solver(solver) if isinstance(solver, str) else solver, stop=False
    )
    return path_of(history, estimate.index)


def _run(dataset: Dataset, solution: GlmSolution, solver: Solver, stop: bool) -> tuple[History, float]:
    """A solver's history, and how many standard errors from the maximum it ends."""
    model, rows = solution.model, dataset.rows
    if solution.is_exact:
        raise DataError(
            "The fit is exact, so no standard error says when a solver has arrived. Leave solver out."
        )
    whiten = np.linalg.solve(solution.root, model.for_each_predictor(model.basis.from_design))

    def distance(beta: Array) -> float:
        return float(np.linalg.norm(whiten @ (beta - solution.beta)) / np.sqrt(solution.dispersion))

    path = descend(model, rows.whole(), solver, lambda beta: stop and distance(beta) <= ARRIVED)
    dispersion = best_dispersion(model, rows, solution.deviance, solution.nobs)
    with np.errstate(over="ignore"):
        return History.of(solver.method, path, constants(model, rows, dispersion), dispersion), distance(
            path[-1][0]
        )


def require_support(dataset: Dataset, family: Family) -> None:
    """Refuse a response that the family cannot give, naming the first such row."""
    if type(family).in_support is Family.in_support or dataset.design.response.levels:
        return

    def stray(part: Block) -> tuple[object, float] | None:
        outside = np.flatnonzero(~family.in_support(part.y))
        return (part.label[outside[0]], part.y[outside[0]]) if len(outside) else None

    if found := dataset.rows.parts.first(stray):
        row = dataset.account.origin.row_name(found[0])
        raise DataError(
            f"{dataset.design.response.label} is {found[1]:.15g} in row {row}, "
            f"but the {family.name} family takes {family.support}. Mend the row, or choose another family."
        )


@contextmanager
def named_failures(dataset: Dataset, family: Family) -> Iterator[None]:
    """Turn what solvers raise about columns into errors that name them."""
    design, nobs = dataset.design, dataset.account.nobs
    try:
        yield
    except OutOfRange as failure:
        name = design.response.label if failure.column is None else design.names[failure.column]
        raise DataError(
            f"The values of {name} are too large or too small to be squared. Change its units."
        ) from None
    except TooFewRows:
        unknowns = "coefficients and a variance" if family.has_dispersion else "coefficients"
        raise DataError(
            f"There are too few rows: {nobs:,} for {len(design.names):,} {unknowns}. "
            "Use fewer terms, or ridge or the lasso."
        ) from None
    except Separated as failure:
        raise SeparationError(_separation(design, family, failure)) from None
    except Stalled as failure:
        raise ConvergenceError(
            f"The fit did not reach a maximum: {failure}. Try another link or family, fewer terms, "
            "or a look at the extreme rows.",
            failure.history and path_of(failure.history, coefficient_index(design, family)),
        ) from None


def _separation(design: Design, family: Family, failure: Separated) -> str:
    moving = failure.direction.reshape(family.predictors, -1).any(axis=0)
    columns = [
        design.names[column] for column in np.flatnonzero(moving) if column or not design.layout.intercept
    ]
    what = (
        "zero counts"
        if family.link == "log"
        else "outcome"
        if family.predictors == 1
        else "absence of a class"
    )
    cause = f"{listing(columns or ['the intercept'])} {'together predict' if columns[1:] else 'predicts'}"
    rows = f"at least {failure.rows:,} {'row' if failure.rows == 1 else 'rows'}"
    return (
        f"Separation: {cause} the {what} of {design.response.label} perfectly in {rows}, so the likelihood "
        "has no maximum and an estimate would be infinite. Use firth=True (--firth) for finite, penalised "
        "estimates, or drop the term or merge its levels."
    )
