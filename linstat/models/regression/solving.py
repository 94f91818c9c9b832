"""Running the solvers on a dataset."""

from dataclasses import replace
from typing import Any

import numpy as np

from linstat.core.errors import ConvergenceError, DataError, require_choice
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.design.dataset import Dataset, prepare
from linstat.design.roles import Roles
from linstat.inference.covariances.covariance import KINDS
from linstat.inference.covariances.sandwich import covariance_of
from linstat.inference.estimate import Estimate
from linstat.likelihood.catalogue import family_named
from linstat.likelihood.family import Family
from linstat.likelihood.row import RowLikelihood
from linstat.models.failures import named_failures, require_support
from linstat.models.history import Path, path_of
from linstat.models.regression.weights import takes_sampling_weights
from linstat.solvers.glm.dispersion import best_dispersion
from linstat.solvers.maximum import constants
from linstat.solvers.optimisers import Solver, descend
from linstat.solvers.parts import solve
from linstat.solvers.solution import GlmSolution, History, Solution

ARRIVED = 0.01
"""A solver has arrived when it is this many standard errors from the maximum, in the worst direction."""


def covariance_kind(cov: str | None, roles: Roles, family: RowLikelihood, lags: int | None) -> str:
    """The covariance that the options ask for, or else the one that suits the weights."""
    if cov is not None:
        require_choice("cov", cov, KINDS)
    if roles.cluster and cov not in (None, "classical", "CR2"):
        raise DataError(f"cluster gives a robust covariance of its own, so leave out cov={cov!r}.")
    if cov == "CR2" and len(roles.clusters) != 1:
        raise DataError('cov="CR2" needs one column as cluster. For rows that are independent, it is "HC2".')
    if cov == "classical" and roles.sampling_weights:
        raise DataError(
            'Classical standard errors are wrong for sampling_weights, so leave out cov="classical".'
        )
    if cov == "HAC" and not roles.time:
        raise DataError('cov="HAC" needs the order of the rows: name the column that gives it, as time.')
    if lags is not None and (cov != "HAC" or not isinstance(lags, int | np.integer)):
        raise DataError('lags is a whole number, and goes with cov="HAC".')
    if roles.second_cluster:
        return "two-way"
    if roles.cluster and cov != "CR2":
        return "survey" if roles.sampling_weights else "cluster"
    return cov or ("survey" if takes_sampling_weights(roles, family) else "classical")


def estimate_on(
    dataset: Dataset,
    family: RowLikelihood,
    firth: bool = False,
    cov: str = "classical",
    lags: int | None = None,
    solver: str | Solver = "newton",
    near: Solution | None = None,
) -> Estimate:
    """The maximum and its covariance, or an error that names the cause and the remedy."""
    if firth and family.has_dispersion:
        raise DataError(
            f"firth is for binomial, count and multinomial models, not for the {family.name} family."
        )
    solver = Solver(solver) if isinstance(solver, str) else solver
    if isinstance(family, Family) and family.has_edge and (firth or solver != Solver()):
        option = "firth" if firth else "solver"
        raise DataError(
            f"{option} does not keep the {family.link} link's probabilities in range. Leave it out."
        )
    if solver != Solver() and (firth or not dataset.rows.parts.in_memory):
        raise DataError(
            f"The {solver.method} solver needs rows in memory and no Firth penalty. Leave solver out."
        )
    announce("Fitting")
    require_support(dataset, family)
    layouts = [part.layout for part in dataset.design.parts]
    with named_failures(dataset, family):
        solution = solve(dataset.rows, family, layouts, dataset.account.nobs, firth, near)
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
    """Run a solver for its set number of iterations, converged or not, and give its path.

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


def _run(dataset: Dataset, solution: Solution, solver: Solver, stop: bool) -> tuple[History, float]:
    """A solver's history, and how many standard errors from the maximum it ends."""
    assert isinstance(solution, GlmSolution)
    model, rows = solution.model, dataset.rows
    if solution.is_exact:
        raise DataError(
            "The fit is exact, so no standard error says when a solver has converged. Leave solver out."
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
