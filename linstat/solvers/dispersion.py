"""Maximum-likelihood estimates of the parameter that is not a coefficient."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.continuous import digamma_gap
from linstat.likelihood.counts import NegativeBinomial
from linstat.solvers.model import Model


def best_dispersion(model: Model, rows: Rows, deviance: float, nobs: int) -> float:
    """The φ that maximises the likelihood, given the deviance."""
    if not model.family.has_dispersion:
        return 1.0
    if model.family.name == "gaussian" or not deviance:
        return deviance / nobs

    def slope(dispersion: float) -> float:
        def of(block: Block) -> float:
            weight = np.ones(len(block)) if block.weight is None else block.weight
            return scaled(digamma_gap(weight / dispersion), block.mass).sum()

        return deviance / 2 - rows.sum(of)

    return _falling_root(slope, deviance / nobs, 1.2)


def best_alpha(model: Model, rows: Rows, gamma: Array) -> float:
    """The negative binomial's α at these coefficients: zero if the counts vary no more than a Poisson's."""
    family = model.family
    assert isinstance(family, NegativeBinomial)
    if rows.parts.in_memory:  # η does not change with α, so find it once
        eta = rows.collect(lambda block: model.predictor(block, gamma)[1])
        rows, known = Rows.of(replace(rows.whole(), columns={}, offset=eta)), True
    else:
        known = False

    def slope(alpha: float) -> float:
        def of(block: Block) -> float:
            eta = block.offset if known and block.offset is not None else model.predictor(block, gamma)[1]
            with np.errstate(over="ignore"):
                return scaled(replace(family, alpha=alpha).alpha_score(block.y, eta), block.mass).sum()

        return rows.sum(of)

    if slope(0.0) <= 0:
        return 0.0
    return _falling_root(slope, family.alpha or 0.5, 1.05 if family.alpha else 3.0)


def _falling_root(slope: Callable[[float], float], guess: float, factor: float) -> float:
    """Where a function of a positive number falls through zero, searching outward from a guess."""
    from scipy.optimize import brentq

    slope = cache(slope)
    rising = slope(guess) > 0
    factor = factor if rising else 1 / factor
    while (slope(guess * factor) > 0) == rising:
        guess, factor = guess * factor, float(np.clip(factor**2, 1e-3, 1e3))
        if guess < 1e-30:
            return 0.0
    return brentq(slope, guess, guess * factor, xtol=1e-300, rtol=1e-12)
