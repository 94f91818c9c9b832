"""What the questions share: a sample of the rows, the fit's residuals on it, and a memory of both."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from linstat.core.block import Block, scaled, stack
from linstat.core.folds import uniform
from linstat.core.layout import Numbers
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.influence import FULL_LEVERAGE, Deletion
from linstat.likelihood.continuous import Gaussian
from linstat.likelihood.family import Family
from linstat.models.abilities import has_glm_residuals, has_penalty
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit

F = TypeVar("F", bound=Fit)
T = TypeVar("T")

SAMPLE = 10_000
"""Observations enough to see any pattern that is large enough to matter."""
SAMPLE_CELLS = 2_000_000
"""Numbers in a sample's class-by-class weights, which shrink the sample of a model with many classes."""
EVIDENCE = 0.01
"""The p-value that counts as evidence, after allowing for everything that a question tried."""


class Unanswerable(Exception):
    """A question applies to the model but has no answer for this fit. The message says why."""


def once(work: Callable[[F], T]) -> Callable[[F], T]:
    """Remember a function's result for as long as its fit lives."""
    results: WeakKeyDictionary[Any, T] = WeakKeyDictionary()

    @wraps(work)
    def remembered(fit: F) -> T:
        if fit not in results:
            results[fit] = work(fit)
        return results[fit]

    return remembered


@once
def rows_of(fit: Fit) -> Rows:
    """`fit.rows`, which on every use would read the data again to see that it is unchanged."""
    return fit.rows


@once
def sample_of(fit: Fit) -> Block:
    """All observations or a seeded sample of them, one to a row: a row with a frequency is repeated."""
    rows, classes = rows_of(fit), len(fit.design.response.levels or ()) or 1
    size = max(min(SAMPLE, SAMPLE_CELLS // classes**2), 1000)
    if not fit.design.roles.frequencies or rows.glimpse(1).count is None:  # a refit to a sample has none
        return rows.sample(size)
    rate = min(size / fit.nobs, 1)

    def repeat(part: Block) -> list[Block]:
        count = 1 if part.count is None else part.count  # a refit to this sample has one to a row already
        copies = np.floor(count * rate + uniform(part.position, 0)).astype(int)
        return [replace(part, count=None)[np.repeat(np.arange(len(part)), copies)]]

    return stack(rows.parts.sum(repeat))


def refit_without(fit: F, positions: Array) -> F:
    """The same model without the rows at these positions. Raises what the fit raises."""
    return fit.refit_without(rows_of(fit), positions)


def sampling(fit: Fit) -> str:
    """A sentence to add to whatever rests on the sample; empty if that holds every observation."""
    size = len(sample_of(fit))
    return (
        f" This rests on a random sample of {size:,} of the {fit.nobs:,} observations."
        if size < fit.nobs
        else ""
    )


@dataclass(frozen=True, eq=False)
class Residuals:
    """The sample's rows, without those that the fit passes through by construction."""

    block: Block
    eta: Array
    fitted: Array
    standardized: Array
    """Pearson residuals over their own standard deviations."""


@once
def deletions(fit: RegressionFit) -> Deletion:
    """The effect of deleting each observation of the sample."""
    return Deletion.of(fit.solution, sample_of(fit))


@once
def residuals_of(fit: RegressionFit) -> Residuals:
    """For a fit with one linear predictor."""
    require_residuals(fit, 2)
    block, deletion = sample_of(fit), deletions(fit)
    eta, leverage = deletion.eta, deletion.leverage
    if not (free := leverage <= FULL_LEVERAGE).all():
        block, eta, leverage = block[free], eta[free], leverage[free]
    standardized = pearson(fit, block, eta) / np.sqrt(fit.solution.dispersion * (1 - leverage))
    return Residuals(block, eta, fit.family.mean(eta), standardized)


def precision_of(fit: Fit, block: Block) -> Array | None:
    """What divides each row's variance. A sampling weight does not."""
    return block.trials if fit.has_sampling_weights else block.precision


def pearson(fit: RegressionFit, block: Block, eta: Array) -> Array:
    """Residuals in standard deviations at unit dispersion, allowing for weights and trials."""
    precision = precision_of(fit, block)
    return scaled(fit.family.pearson(block.y, eta), None if precision is None else np.sqrt(precision))


def require_residuals(fit: ParametricFit, df: int) -> None:
    """Refuse a fit whose residuals have fewer degrees of freedom than a question needs."""
    if fit.solution.is_exact:
        raise Unanswerable("the fit is exact, so every residual is zero")
    if (left := fit.solution.residual_df) < df:
        raise Unanswerable(f"it needs {df} residual degrees of freedom, and the fit leaves {left}")


def numeric_columns(fit: Fit, block: Block) -> dict[str, Array]:
    """Each numeric predictor, and each column of a matrix term, by name."""
    columns: dict[str, Array] = {}
    for name, variable in fit.design.variables.items():
        values = block.columns[name]
        if variable.levels is None and not _only_a_factor(fit, name):
            columns |= (
                {name: values} if values.ndim == 1 else {f"{name}[{j}]": v for j, v in enumerate(values.T)}
            )
    return columns


def _only_a_factor(fit: Fit, name: str) -> bool:
    """Whether a column of numbers enters the model through `C()` alone."""
    return name in fit.design.references and Numbers(name) not in {
        f for t in fit.design.layout.terms for f in t
    }


def has_outcomes(fit: Fit) -> bool:
    """Whether the response is an event, a count of events among trials, or a class."""
    return fit.design.response.kind != "number"


def family_of(fit: Fit) -> Family:
    """For a numeric response. A local fit has no family of its own, and its errors are Gaussian."""
    return fit.family if has_glm_residuals(fit) or has_penalty(fit) else Gaussian()
