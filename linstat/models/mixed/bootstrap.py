"""The parametric bootstrap: new effects and new responses are drawn from the fit, and fitted in turn."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import ConvergenceError, DataError, LinstatError
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.inference.bootstrap import require_resamples
from linstat.solvers.mixed.solution import MixedSolution

if TYPE_CHECKING:
    from linstat.models.mixed.fit import MixedFit


def simulated_fits(
    fit: "MixedFit", level: float, resamples: int, seed: int, keep: Callable[[MixedSolution], Array]
) -> Array:
    """A row of what `keep` takes from each fit that could be made."""
    require_resamples(level, resamples, seed)
    if fit.covariance.is_robust:
        raise DataError('The parametric bootstrap does not give cluster-robust errors. Use method="wald".')
    if not fit.rows.parts.in_memory:
        raise DataError("The bootstrap needs the rows in memory. Raise memory.")
    block, rng, kept = one_row_each(fit.rows.whole()), np.random.default_rng(seed), []
    for number in range(resamples):
        announce(f"Bootstrap resample {number + 1:,} of {resamples:,}")
        with suppress(LinstatError):
            kept.append(keep(fit.refit(Rows.of(replace(block, y=fit.solution.draw(block, rng)))).solution))
    if len(kept) * (1 - level) < 2:
        raise ConvergenceError(f"Only {len(kept)} of {resamples} simulated responses could be fitted.")
    return np.array(kept)


def one_row_each(block: Block) -> Block:
    """Frequencies written out, since each observation is drawn by itself."""
    if block.count is None:
        return block
    return replace(block[np.repeat(np.arange(len(block)), block.count.astype(int))], count=None)
