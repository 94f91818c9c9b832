"""Where a likelihood may be higher than at its peak: with a chance that is 1 in a few rows and 0 elsewhere.

If the rows at one end of a predictor are all zero, say, a zero-inflated model can make just those excess
zeros, with an infinite slope. A valley lies between that cliff and the peak, so no climb finds it unaided.
"""

from collections.abc import Iterator

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.model import PartsModel

CERTAIN = 30.0
"""Log-odds that stand for certainty."""
HEIGHTS = (1.0, 10.0)
"""The log-odds of the rows nearest a cliff, at the starts. From the gentler, a steep peak may be reached."""
CLIFFS = 3
"""The most that are tried for a predictor."""
STEPS, MARGIN = 4, 4.0
"""Of the trial of a cliff. A steep peak beside it may be higher by the margin, in log-likelihood."""
MOST_COLUMNS = 50
ROUNDS, WORK = 6, 100_000
"""Of the search for directions. A round's work is its directions times the rows."""


def cliff_starts(model: PartsModel, block: Block, gamma: Array, least_loss: float) -> Iterator[Array]:
    """Starts on the cliffs that may go below the least loss so far. The other parts start at `gamma`."""
    rows, (matrices, eta) = Rows.of(block), model.predictor(block, gamma)

    def losses(predictor: int, log_odds: float) -> Array:
        moved = eta.copy()
        moved[:, predictor] = log_odds
        with np.errstate(all="ignore"):
            return np.nan_to_num(model.expand(block, moved).loss, nan=np.inf, posinf=np.inf)

    for k, (owner, span) in enumerate(zip(model.owners, model.spans, strict=True)):
        if model.family.parts[owner].link != "logit" or not 1 < span.stop - span.start <= MOST_COLUMNS:
            continue
        for way in (1, -1):
            gains = losses(k, -way * CERTAIN) - losses(k, way * CERTAIN)
            # Where every row shows which way it went, as in a hurdle, the part is concave.
            if not (barred := gains < -CERTAIN / 2).any() or (np.abs(gains) > CERTAIN / 2).all():
                continue
            columns = matrices.each[k].array()
            for cliff in _cliffs(columns, barred, scaled(np.where(barred, 0, gains), block.mass)):
                starts = np.tile(gamma, (len(HEIGHTS), 1))
                starts[:, span] = way * np.outer(HEIGHTS, cliff)
                if _may_be_higher(model, rows, starts[-1], span, least_loss):
                    yield from starts


def _cliffs(columns: Array, barred: Array, gains: Array) -> list[Array]:
    """Coefficients that give at most -1 in the barred rows, and at least 1 in others that gain much.

    The best direction is hard to find, so this tries each column, each row's own, and then random ones ever
    nearer to the best so far.
    """
    rng, centred = np.random.default_rng(0), columns - columns.mean(axis=0)
    axes, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    axes = axes[:, sizes > 1e-9 * sizes[0]]
    fixed, free, gains = axes[barred], axes[~barred], gains[~barred]
    count = min(max(WORK // len(axes), 20), 50 * axes.shape[1] ** 2)
    outlying = free[np.argsort(-(free**2).sum(axis=1))[:count]]
    directions = np.vstack([centred.T @ axes, -centred.T @ axes, outlying])
    best = directions[:0]
    for spread in 0.5 ** np.arange(ROUNDS if axes.shape[1] > 1 else 1):
        directions = np.vstack([best, directions])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
        beyond = directions @ free.T > (directions @ fixed.T).max(axis=1, keepdims=True) + 1e-9
        totals, firsts = np.unique((beyond @ gains).round(9), return_index=True)
        best = directions[firsts[totals > 0][::-1][:CLIFFS]]
        directions = spread * rng.normal(size=(count, axes.shape[1])) / np.sqrt(axes.shape[1])
        directions += np.resize(best, directions.shape)
    found = []
    for along in best @ axes.T:
        low = along[barred].max()
        high = along[along > low + 1e-9].min()
        found.append(np.linalg.lstsq(columns, (2 * along - low - high) / (high - low), rcond=None)[0])
    return found


def _may_be_higher(model: PartsModel, rows: Rows, start: Array, held: slice, least_loss: float) -> bool:
    """Takes Newton steps in the other parts, for as long as several times their gain would be enough."""
    at, others, before = start.copy(), np.delete(np.arange(model.size), held), np.inf
    for _ in range(STEPS):
        loss, score, curvature = model.evaluate(rows, at)
        if loss >= before or not np.isfinite(np.asarray(curvature)).all():
            return before < np.inf  # a step went too far, and so settles nothing
        bends, axes = np.linalg.eigh(np.asarray(curvature)[np.ix_(others, others)])
        step = axes @ (score[others] @ axes / np.abs(bends).clip(1e-12))
        if loss - 1.5 * score[others] @ step - MARGIN > least_loss:
            return False
        at[others] += step
        before = loss
    return True
