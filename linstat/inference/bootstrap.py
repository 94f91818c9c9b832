"""The percentile bootstrap, resampling observations, or whole clusters where there are some."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.core.block import Block, product
from linstat.core.errors import ConvergenceError, DataError, read_count
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.inference.distributions import estimate_table, require_level
from linstat.inference.estimate import Estimate
from linstat.solvers.glm.separation import Separated
from linstat.solvers.linear import inverse_root
from linstat.solvers.maximum import maximise_model, newton_for, with_alpha
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Stalled
from linstat.solvers.parts import NoMaximum, maximise_parts
from linstat.solvers.solution import Solution


def resample(block: Block, rng: np.random.Generator) -> Block:
    """The rows drawn with replacement, as frequencies."""
    if block.cluster is not None:
        present = np.flatnonzero(np.bincount(block.cluster))
        times = np.bincount(rng.choice(present, len(present)), minlength=present[-1] + 1)[block.cluster]
        count = np.asarray(product(times, block.count))
    elif block.count is not None:
        count = rng.multinomial(int(block.count.sum()), block.count / block.count.sum())
    else:
        count = np.bincount(rng.integers(len(block), size=len(block)), minlength=len(block))
    return replace(block, count=count.astype(float))[np.flatnonzero(count)]


def bootstrap_table(estimate: Estimate, rows: Rows, level: float, resamples: int, seed: int) -> pd.DataFrame:
    """Percentile intervals, with the p-value that inverts them. Failed resamples are counted in a note."""
    require_resamples(level, resamples, seed)
    if estimate.covariance.kind == "HAC":
        raise DataError('Resampling rows would break their order in time. With cov="HAC", use method="wald".')
    if estimate.covariance.kind == "two-way":
        raise DataError('No resample keeps two sets of clusters whole. Use method="wild".')
    if not rows.parts.in_memory:
        raise DataError('The bootstrap needs the rows in memory. Use cov="HC3" instead, or raise memory.')
    if estimate.wald_only:
        raise DataError(f'method="bootstrap" {estimate.wald_only}. Use method="wald".')
    solution, block, rng = estimate.solution, rows.whole(), np.random.default_rng(seed)
    fits = []
    for number in range(resamples):
        announce(f"Bootstrap resample {number + 1:,} of {resamples:,}")
        with suppress(NoMaximum, Separated, Stalled):
            fits.append(_refit(solution, Rows.of(resample(block, rng))))
    if len(fits) * (1 - level) < 2:
        raise ConvergenceError(
            f"Only {len(fits)} of {resamples} resamples could be fitted: in the others a coefficient was "
            'undetermined or infinite. Merge rare levels, or use method="wald" or, with clusters, '
            'method="wild".'
        )
    return percentile_table(estimate, np.array(fits) @ estimate.contrasts.T, level, resamples)


def require_resamples(level: float, resamples: int, seed: int) -> None:
    """Refuse a bad seed, or so few resamples that none would fall outside the interval."""
    require_level(level)
    read_count("seed", seed, 0)
    if read_count("resamples", resamples, 0) * (1 - level) < 2:
        raise DataError(f"Level {level} takes at least {2 / (1 - level):.0f} resamples, not {resamples}.")


def percentile_ends(draws: Array, level: float) -> Array:
    """The ends are draws themselves, with as many outside them as a p-value below 1 - level allows."""
    outside = math.ceil(round((1 - level) * (len(draws) + 1) - 1, 6) / 2) - 1
    return np.sort(draws, axis=0)[[outside, -1 - outside]] if outside >= 0 else np.full(2, np.nan)


def percentile_table(estimate: Estimate, draws: Array, level: float, resamples: int) -> pd.DataFrame:
    """The table of coefficients, from a row of them for each resample that could be fitted."""
    draws[:, np.isnan(estimate.se)] = np.nan
    se = draws.std(axis=0, ddof=1)
    lower, upper = percentile_ends(draws, level)
    beyond = np.minimum((draws <= 0).sum(axis=0), (draws >= 0).sum(axis=0))
    p = np.where(np.isnan(se), np.nan, np.minimum((2 * beyond + 1) / (len(draws) + 1), 1))
    table = estimate_table(
        estimate.coef, se, estimate.coef / np.where(se > 0, se, np.nan), p, lower, upper, estimate.index
    )
    failed = resamples - len(draws)
    note = f"{failed:,} of {resamples:,} resamples had no maximum and were left out."
    table.attrs["notes"] = [note] if failed else []
    return table


def _refit(solution: Solution, rows: Rows) -> Array:
    model = solution.model
    if not isinstance(model, GlmModel):
        return maximise_parts(model, rows, solution.sizes, solution.gamma)[0][-1][0]
    # A column that the resample leaves undetermined shows as a direction with no information.
    _, score, information = model.evaluate(rows, solution.gamma, "expected")
    root = None if information is None else inverse_root(solution.root.T @ information @ solution.root)
    if root is None or np.abs(root).max() > 1e5:
        raise Stalled("a column is aliased in the resample", [])
    if model.family.is_least_squares:
        root = solution.root @ root
        return solution.gamma + root @ (score @ root)
    setting = model, rows, newton_for(model, rows, solution.sizes), solution.gamma
    return (with_alpha(*setting) or maximise_model(*setting)).gamma
