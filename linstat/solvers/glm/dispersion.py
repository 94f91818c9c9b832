"""Maximum-likelihood estimates of the parameter that is not a coefficient."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.counts import NegativeBinomial
from linstat.solvers.model import GlmModel

NUDGE = 1e-6
"""The relative step of a difference quotient."""


def best_dispersion(model: GlmModel, rows: Rows, deviance: float, nobs: int) -> float:
    """The φ that maximises the likelihood, given the deviance. A quasi-likelihood is taken at 1."""
    if not model.family.has_dispersion or model.family.is_quasi:
        return 1.0
    if not deviance:
        return 0.0
    weighted, excess = rows.glimpse(1).weight is not None, model.family.expected_excess

    def slopes(dispersions: Array) -> Array:
        def of(block: Block) -> Array:
            return np.asarray(block.mass) @ excess(np.divide.outer(np.asarray(block.weight), dispersions))

        return deviance / 2 - (rows.sum(of) if weighted else nobs * excess(1 / dispersions))

    return _falling_root(slopes, deviance / nobs)


def best_alpha(model: GlmModel, rows: Rows, gamma: Array) -> float:
    """The negative binomial's α at these coefficients: zero if the counts vary no more than a Poisson's."""
    family = model.family
    assert isinstance(family, NegativeBinomial)

    def slopes(alphas: Array) -> Array:
        def of(block: Block) -> Array:
            eta = model.predictor(block, gamma)[1]
            with np.errstate(over="ignore"):
                each = (replace(family, alpha=alpha).alpha_score(block.y, eta) for alpha in alphas)
                return np.array([scaled(score, block.mass).sum() for score in each])

        return rows.sum(of)

    if not family.alpha and slopes(np.zeros(1))[0] <= 0:
        return 0.0
    return _falling_root(slopes, family.alpha or 0.5, least=1e-14)


def _falling_root(slopes: Callable[[Array], Array], at: float, least: float = 0.0) -> float:
    """Where a function of a positive number falls through zero, by Newton's method within a bracket.

    `slopes` takes several values, so that a step costs one pass. A root below `least` counts as zero.
    """
    low, high = 0.0, np.inf
    while high > least and high - low > 1e-10 * at:
        here, beside = slopes(np.array([at, at * (1 + NUDGE)]))
        low, high = (at, high) if here > 0 else (low, at)
        step = NUDGE * here / (here - beside) if here > beside else np.copysign(np.inf, here)
        if abs(step) < 1e-5:  # what it leaves is about its square
            return float(at * (1 + step))
        at *= np.exp(np.clip(step, -2, 2))
        at = at if low < at < high else np.sqrt(low * high)
    return float(low)
