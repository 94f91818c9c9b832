"""From rows with absorbed factors to a solution like any GLM's."""

from dataclasses import dataclass, replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.limits import require_square
from linstat.core.rows import Rows
from linstat.core.slices import sliced
from linstat.core.system.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.absorbed.levels import LevelCodes, Tables, sum_by_level
from linstat.solvers.absorbed.model import Ties, WithinModel
from linstat.solvers.absorbed.projection import Projection
from linstat.solvers.absorbed.redundancy import normalised, redundancy
from linstat.solvers.absorbed.within import TIGHT, Iterate, Start, climb, first_step
from linstat.solvers.columns.aliasing import log_weights_in
from linstat.solvers.columns.basis import Basis
from linstat.solvers.glm.least_squares import gaussian_loglik
from linstat.solvers.glm.null import null_fit
from linstat.solvers.glm.solve import TooFewRows, summarised
from linstat.solvers.linear import EPSILON
from linstat.solvers.model import GlmModel
from linstat.solvers.solution import GlmSolution, Null


@dataclass(frozen=True, eq=False, kw_only=True)
class WithinSolution(GlmSolution):
    """Its null is the fit of one constant, as the dummies' would be."""

    model: WithinModel

    @property
    def predicting_model(self) -> WithinModel:
        return self.model.at(self.gamma)


def solve_within(rows: Rows, family: Family, nobs: int) -> WithinSolution:
    """Raises `SeparatedRows`, `Stalled`, `TooFewRows` or `OutOfRange` where there is no estimate."""
    require_square(rows.layout.width)
    with single_threaded_blas():
        return _solve(sliced(rows), family, nobs)


def _solve(rows: Rows, family: Family, nobs: int) -> WithinSolution:
    levels = LevelCodes.of(rows)
    rank, drift = redundancy(levels)
    start = first_step(rows, family, levels)
    trial = start.trial
    if nobs < rank + len(trial.gamma) + family.has_dispersion:
        raise TooFewRows(rank + len(trial.gamma))
    if not family.is_least_squares:
        trial = climb(trial, rows, levels, rank)
    ties = _ties(trial.model.basis, rows, levels, drift, start.norms)
    # The intercepts take up the shift that keeps the effects themselves, at this gamma, in normal form.
    effects = trial.model.at(trial.gamma).intercepts
    each = zip(trial.model.intercepts, normalised(effects, levels), effects, strict=True)
    intercepts = tuple(own + (normal - raw) for own, normal, raw in each)
    trial = Iterate(replace(trial.model, intercepts=intercepts, absorbed=rank, ties=ties), trial.gamma)
    if family.is_least_squares:
        return _least_squares(start._replace(trial=trial), rows, nobs)
    return _counts(trial, rows, nobs)


def _least_squares(start: Start, rows: Rows, nobs: int) -> WithinSolution:
    model, gamma, total = start.trial.model, start.trial.gamma, float(start.spread)
    information, rss = start.gram[:-1, :-1].copy(), float(start.gram[-1, -1] - start.gram[-1, :-1] @ gamma)

    def squares(block: Block) -> Array:
        both = np.column_stack([block.y - model.predictor(block, gamma)[1], block.y])
        return np.asarray(scaled(both**2, block.mass).sum(axis=0))

    if start.norms is not None:  # the fit may be so close that the difference has few digits
        rss, response = rows.sum(squares, cells=len(gamma)).tolist()
        sizes = np.abs(model.basis.weights @ gamma) @ start.norms + np.sqrt(response)
        rss = 0.0 if rss <= 1e-24 * total + (4 * EPSILON * sizes) ** 2 else rss
    log_weights = 0.0 if rows.glimpse(1).weight is None else rows.sum(log_weights_in)
    return WithinSolution(
        model=model,
        gamma=gamma,
        beta=model.to_design @ gamma,
        information=information,
        loglik=gaussian_loglik(rss, nobs, log_weights),
        nobs=nobs,
        sizes=np.sqrt(information.diagonal() / nobs),
        deviance=rss,
        pearson=rss,
        null=Null(gaussian_loglik(total, nobs, log_weights), total),
    )


def _counts(trial: Iterate, rows: Rows, nobs: int) -> WithinSolution:
    model, gamma = trial.model, trial.gamma
    information, sums = summarised(model, rows, gamma)
    constant = replace(model.basis, plain=np.zeros(1, dtype=int))  # a null asks only whether it spans one
    return WithinSolution(
        model=model,
        gamma=gamma,
        beta=model.to_design @ gamma,
        information=information,
        loglik=sums.constant - sums.loss,
        nobs=nobs,
        sizes=np.sqrt(information.diagonal() / sums.outcome),
        deviance=max(2 * (sums.loss - sums.saturated), EPSILON * sums.pearson),
        pearson=sums.pearson,
        null=null_fit(GlmModel(model.family, constant), rows, nobs, sums),
    )


def _ties(basis: Basis, rows: Rows, levels: LevelCodes, drift: Tables, norms: Array | None) -> Ties:
    """One random mixture of all the dependencies, among the effects and between them and the design."""
    weights = np.zeros(len(basis.unshift))
    tables = tuple(
        np.where(has_rows, own, np.nan) for has_rows, own in zip(levels.present, drift, strict=True)
    )
    if norms is None or not len(basis.aliased):
        return Ties(weights, tables)
    sizes = (basis.unshift @ norms / norms[0]) @ np.abs(basis.dependencies)
    weights = basis.dependencies @ (
        np.random.default_rng(0).uniform(1, 2, len(sizes)) / (sizes + (sizes == 0))
    )

    def of(block: Block) -> tuple[Array, float]:
        column = block.matrix() @ weights
        return column[:, None], column @ column

    sums, square = sum_by_level(rows, of, 1)
    solved = Projection(levels).solve(sums, np.array([square]), TIGHT)
    return Ties(weights, tuple(own + more[:, 0] for own, more in zip(tables, solved, strict=True)))
