"""Linear restrictions on the coefficients, and the Wald, likelihood-ratio and score tests of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from linstat.core.compact import LARGE, Compact, compacted, identity, scattered
from linstat.core.errors import ConvergenceError, DataError, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import joint_test
from linstat.inference.estimate import Estimate
from linstat.solvers.linear import complement, decorrelated, exceeds, whitening
from linstat.solvers.maximum import Maximum, constants, maximise_model, newton_for
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Stalled
from linstat.solvers.solution import GlmSolution, Solution

METHODS = ("wald", "lr", "score")
PLATEAU = 1e-3
"""If five steps together gain less log-likelihood than this, what remains is too little to matter."""
MAX_STRIDES = 24
LONGEST_STRIDE = 10.0
"""In the linear predictor, at first."""


class Test(NamedTuple):
    """`statistic` is F where the covariance has finite df, and chi-square otherwise."""

    df: int
    statistic: float
    p: float
    gain: float
    """What the restriction costs, at unit dispersion: a sum of squares, or a deviance."""
    note: str | None = None
    """Why there is no statistic, if there is none."""
    denominator_df: float | None = None
    """Where it is this test's own, and not the covariance's."""


@dataclass(frozen=True, eq=False)
class Restriction:
    """Some linear functions of gamma held at given values, in whitened coordinates."""

    solution: Solution
    axes: Array
    """Orthonormal columns: the directions that are held."""
    distance: Array
    """How far the estimate is from the restriction along each."""
    weights: Array | None = None
    """The functions as they were given, on which a small sample's degrees of freedom depend."""

    @classmethod
    def of(cls, solution: Solution, weights: Array, values: Array | float = 0.0) -> "Restriction":
        """weights · gamma = values, for independent rows of weights."""
        weights = compacted(weights)
        if not np.any(values) and (free := _few_free(weights)) is not None:
            axes = complement(solution.whitened(free))
            gap = solution.gamma - free @ np.linalg.lstsq(free, solution.gamma)[0]  # sheds a large intercept
            return cls(solution, axes, solution.whitened(gap) @ axes, weights)
        axes, triangle = np.linalg.qr((weights @ solution.root).T)
        gap = weights @ solution.gamma - values
        return cls(solution, axes, solve_triangular(triangle, gap, trans="T"), weights)

    @classmethod
    def without(cls, solution: Solution, columns: Array, part: int = 0) -> "Restriction":
        """The model without these columns of a part, save what an aliased column can stand in for."""
        own = solution.model.bases[part]
        weights = own.to_design[columns]
        if (dependencies := own.dependencies[columns]).any():
            weights = _estimable_mixtures(dependencies) @ weights
        return cls.of(
            solution, solution.model.diagonal(lambda b: weights if b is own else np.zeros((0, b.rank)))
        )

    @property
    def size(self) -> int:
        return len(self.distance)

    @cached_property
    def free(self) -> Array:
        """The directions of gamma that stay free."""
        if self.weights is not None and len(self.axes) > LARGE and not self.solution.model.firth:
            held = np.ones(self.size) @ abs(self.weights) > 0
            if held.sum() == self.size:  # the other coefficients as they are, which keeps a factor's zeros
                return identity(len(held))[:, ~held]
            if (few := _few_free(self.weights)) is not None:
                return few
        return self.solution.root @ complement(np.asarray(self.axes))

    def maximum(self, rows: Rows, near: Array | None = None) -> Maximum:
        """The best fit within it, sought from `near`. The loss is infinite if no mean fits there."""
        solution = self.solution
        model, root = solution.model, solution.root
        # Where the model has a maximum, the likelihood is bounded within any restriction of it too.
        newton = replace(
            newton_for(model, rows, solution.sizes),
            check_separation=lambda: None,
            negligible=1e-10 * solution.dispersion,
            plateau=-np.inf if isinstance(model, GlmModel) else PLATEAU,
        )
        close = self.distance @ self.distance < 0.01 * rows.size / model.size
        information = solution.information if close else None
        guess = solution.gamma if near is None else near
        move = root @ -(self.axes @ (self.distance + solution.whitened(guess - solution.gamma) @ self.axes))
        # A distant restriction may leave Newton's method no foothold, and is then approached in strides.
        left, stride, past_edge = 1.0, LONGEST_STRIDE / max(newton.size(move, guess), LONGEST_STRIDE), False
        for _ in range(MAX_STRIDES):
            stride = min(stride, left)
            try:
                top = maximise_model(model, rows, newton, guess + stride * move, information, self.free)
            except Stalled as stalled:
                past_edge |= stalled.path[0][1] == np.inf and model.has_limits
                stride /= 4
                continue
            guess, left, stride = top.warm_start, left - stride, 2 * stride
            if not left:
                return top
        if past_edge:
            return Maximum(model, guess, [(guess, np.inf)])
        raise ConvergenceError(
            'The hypothesis is too far from the estimates to be fitted. Use method="wald".'
        )

    def deviance(self, rows: Rows) -> float:
        """Twice the log-likelihood that the restriction costs, at unit dispersion."""
        return deviance_at(self.solution, self.maximum(rows), rows) if self.size else 0.0


def deviance_at(solution: Solution, top: Maximum, rows: Rows) -> float:
    """Twice the fall of the (penalised) log-likelihood from the solution to `top`, at unit dispersion."""
    assert solution.history is not None
    family = solution.model.family
    if isinstance(solution, GlmSolution) and family.has_dispersion and not family.is_quasi:
        return max(2 * top.loss - solution.deviance, 0.0)  # these families' least loss is zero
    penalty = -np.log(solution.root.diagonal()).sum() if solution.model.firth else 0.0
    return max(2 * (solution.loglik + penalty + top.loss - constants(top.model, rows)), 0.0)


def why_wald_only(estimate: Estimate) -> str | None:
    """Why the rows' likelihood cannot be used to test or to profile, if it cannot."""
    if estimate.covariance.is_robust:
        errors = estimate.covariance.description
        return f"needs the model-based variance, but this fit's standard errors are {errors}"
    return estimate.wald_only


def choose_method(estimate: Estimate, method: str | None, default: str) -> str:
    """The test to use: a robust covariance allows only Wald's."""
    obstacle = why_wald_only(estimate)
    if method is None:
        return "wald" if obstacle else default
    require_choice("method", method, METHODS)
    if method != "wald" and obstacle:
        raise DataError(f'method={method!r} {obstacle}. Use method="wald".')
    return method


def needs_rows(solution: Solution, method: str) -> bool:
    """Whether the test refits. For least squares all three tests are one F test, which does not."""
    return method != "wald" and not solution.is_least_squares


def test(
    estimate: Estimate, held: Restriction, given: Restriction | None, rows: Rows | None, method: str
) -> Test:
    """Test `held` within the model where `given`, a part of it, already holds."""
    solution, covariance = estimate.solution, estimate.covariance
    given = given or Restriction(solution, held.axes[:, :0], held.distance[:0])
    size = held.size - given.size
    if size == 0:
        return Test(0, np.nan, np.nan, 0.0, "it adds nothing to the other terms")
    axes, distance = held.axes.T, held.distance
    if given.size:
        turn = np.linalg.qr(axes @ given.axes, mode="complete")[0]  # what is given first, then the rest
        axes, distance = turn.T @ axes, distance @ turn
    gain = float(np.sum(distance[given.size :] ** 2))
    if solution.is_exact:
        return Test(size, np.nan, np.nan, gain, "the fit is exact, so there is no error to test against")

    def result(chi_square: float, gain: float) -> Test:
        if covariance.small_sample is None:
            return Test(size, *joint_test(chi_square, size, covariance.df), gain)
        contrasts = held.axes.T if held.weights is None else held.weights @ solution.root
        scale, df = covariance.small_sample.joint(contrasts - contrasts @ given.axes @ given.axes.T, size)
        if df <= 0:
            return Test(size, np.nan, np.nan, gain, "it rests on too few clusters for so many constraints")
        return Test(size, *joint_test(scale * chi_square, size, df), gain, denominator_df=df)

    if covariance.is_robust:
        if covariance.clusters and held.size >= (clusters := covariance.groups or 0):
            note = f"{clusters} clusters can test {clusters - 1} constraints, not {held.size}"
            return Test(size, np.nan, np.nan, gain, note)
        floor = 1e-13 * solution.dispersion
        if not covariance.sees(axes).all() or not exceeds(spread := estimate.covary(axes), floor):
            return Test(size, np.nan, np.nan, gain, covariance.blind_cause)
        unmixed = decorrelated(distance, spread)
        return result(float(np.sum(unmixed[given.size :] ** 2)), gain)
    if rows is not None and needs_rows(solution, method):
        gain = (
            max(held.deviance(rows) - given.deviance(rows), 0)
            if method == "lr"
            else _score(held, given, rows)
        )
    if np.isnan(gain):
        return Test(
            size, np.nan, np.nan, gain, "the observed information is not positive under the hypothesis"
        )
    return result(gain / solution.dispersion, gain)


def _score(held: Restriction, given: Restriction, rows: Rows) -> float:
    top = held.maximum(rows)
    if top.loss == np.inf:
        return np.inf
    _, score, information = top.model.evaluate(rows, top.gamma, "expected")
    if given.size:
        score, information = score @ given.free, given.free.T @ information @ given.free
    root = None if information is None else whitening(information)
    return np.nan if root is None else float(np.sum((score @ root) ** 2))


def _few_free(weights: Array) -> Array | None:
    """The null space of many sparse rows, if it is small and nearly every row has a column to itself."""
    if not isinstance(weights, Compact) or weights.shape[1] - len(weights) > LARGE:
        return None
    rows, columns = weights.nonzero()
    is_alone = np.bincount(columns)[columns] == 1
    rows, first = np.unique(rows[is_alone], return_index=True)
    own = columns[is_alone][first]
    if len(shared := np.setdiff1d(np.arange(weights.shape[1]), own)) > 2 * LARGE:
        return None
    rest = np.asarray(weights[:, shared])
    mixtures = np.asarray(complement(np.delete(rest, rows, axis=0).T))
    free = np.zeros((weights.shape[1], mixtures.shape[1]))
    free[shared], free[own] = mixtures, -rest[rows] @ mixtures / weights[rows, own][:, None]
    return free


def _estimable_mixtures(dependencies: Array) -> Array:
    """Rows that span the mixtures of some coefficients which no dependency can change.

    Each is one coefficient, less what it shares with a pivot for each dependency, so they are sparse.
    """
    tied = dependencies[:, dependencies.any(axis=0)]
    units = np.abs(tied).max(axis=1)
    units[units == 0] = 1
    tied = tied / units[:, None]
    triangle, order = qr((tied / np.abs(tied).max(axis=0)).T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1e-9 * abs(triangle[0, 0]))
    pivots, others = order[:rank], order[rank:]
    shares = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T
    shape, each = (len(others), len(tied)), np.arange(len(others))
    taken = scattered(shape, each[:, None], pivots, shares * units[others, None] / units[pivots])
    return scattered(shape, each, others) - taken
