"""Least squares: a Cholesky solve on the basis's own pass, polished where digits are at risk."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from linstat.core import compensated
from linstat.core.block import Block, scaled
from linstat.core.compensated import Pair, add_pairs, dot, two_sum
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.continuous import Gaussian
from linstat.solvers.columns.aliasing import Survey
from linstat.solvers.columns.basis import Basis
from linstat.solvers.linear import EPSILON, corner_of, root_of
from linstat.solvers.model import GlmModel
from linstat.solvers.solution import GlmSolution, Null

ALWAYS_POLISH = 10_000
ALWAYS_REFINE = 500_000
"""Up to these many cells the last digits cost next to nothing, in compensated and in plain arithmetic."""


def least_squares(rows: Rows, found: Survey, nobs: int) -> GlmSolution:
    """Maximise the Gaussian likelihood."""
    basis, (gram, cross, square, log_weights), centre, norms = found
    model, root = GlmModel(Gaussian(), basis), root_of(gram)
    gamma = root @ (cross @ root)
    rss = square - cross @ gamma
    # RSS is a difference of sums this large, so a close fit leaves it few digits.
    parts = square + gamma**2 @ gram.diagonal()
    gamma[: int(basis.has_constant)] += centre
    cells = rows.size * len(norms)
    polish = basis.exact or cells <= ALWAYS_POLISH
    if not polish and (cells <= ALWAYS_REFINE or parts > 1e4 * rss):
        gamma, rss = _refine(rows, model, gamma, root)
        polish = parts > 1e14 * rss
    if polish:
        gamma, beta, rss = _polish(rows, basis, gamma, root)
    else:
        beta = basis.to_design @ gamma
    sizes = np.abs(basis.weights @ gamma) @ norms
    if rss <= (4 * EPSILON * sizes) ** 2:  # no more than the rounding of the data
        rss = 0.0
    rss = float(rss)
    skip = int(basis.has_constant)
    total = rss + float(np.sum(solve_triangular(root, gamma, check_finite=False)[skip:] ** 2))
    null = Null(gaussian_loglik(total, nobs, log_weights), total)
    loglik = gaussian_loglik(rss, nobs, log_weights)
    solution = GlmSolution(
        model=model,
        gamma=gamma,
        beta=beta,
        information=gram,
        loglik=loglik,
        nobs=nobs,
        sizes=found.sizes,
        deviance=rss,
        pearson=rss,
        null=null,
    )
    if not corner_of(gram):  # else it is large, and seldom wanted
        vars(solution)["root"] = root  # the cached value, which a wide model is slow to find again
    return solution


def gaussian_loglik(rss: float, nobs: int, log_weights: float = 0.0) -> float:
    """The log-likelihood at the best variance, RSS/n. An exact fit's is infinite."""
    return (log_weights - nobs * (math.log(2 * math.pi * rss / nobs) + 1)) / 2 if rss else math.inf


def _refine(rows: Rows, model: GlmModel, gamma: Array, root: Array) -> tuple[Array, float]:
    """One step of iterative refinement, with RSS from the residuals themselves."""

    def of(block: Block) -> tuple[Array, float]:
        matrix, fitted = model.predictor(block, gamma)
        residual = block.y - fitted
        weighted = scaled(residual, block.mass)
        return matrix.back(weighted), (weighted * residual).sum()

    score, rss = rows.sum(of)
    whitened = score @ root
    return gamma + root @ whitened, rss - whitened @ whitened


def _polish(rows: Rows, basis: Basis, gamma: Array, root: Array) -> tuple[Array, Array, float]:
    """The same step with about 26 digits in the residuals and their products."""
    zeros = np.zeros_like(gamma)
    slopes = (
        dot(basis.weights, (gamma, zeros))
        if basis.mixed.size
        else (basis.weights @ gamma, basis.weights @ zeros)
    )

    def of(block: Block) -> Pair:
        high, low = block.layout.exact_matrix(block.columns, len(block), basis.shift)
        fitted, lost = dot(high, slopes)
        response = two_sum(block.y, -block.offset) if block.offset is not None else (block.y, 0 * block.y)
        residual, rest = add_pairs(response, (-fitted, -(lost + low @ slopes[0])))
        weighted, weighted_rest = residual, rest
        if (mass := block.mass) is not None:
            weighted, weighted_rest = compensated.two_product(residual, mass)
            weighted_rest += rest * mass
        # The residuals ride along as a last column, so one product gives both the score and RSS.
        sums, sums_rest = dot(np.vstack([high.T, residual]), (weighted, weighted_rest))
        return sums, sums_rest + np.append(weighted @ low, weighted @ rest)

    sums = np.add(*rows.sum(of, add_pairs, cells=len(basis.mixed)))
    whitened = sums[:-1] @ basis.weights @ root
    step = root @ whitened
    beta = np.add(*dot(basis.unshift, add_pairs(slopes, (basis.weights @ step, 0 * slopes[0]))))
    return gamma + step, beta, sums[-1] - whitened @ whitened
