"""Do a few large sampling weights drive the estimates?"""

from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import Unanswerable, rows_of, sample_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.wording import Move, counted, percent, slopes
from linstat.models.parametric import ParametricFit

LEAST_CAP = 5
"""In medians. A weight is extreme past this, and past the median plus six interquartile ranges."""
MATERIAL_SHIFT = 1.0
"""In standard errors."""
MATERIAL_LOSS = 2.0
"""The factor by which extreme weights divide the effective sample size."""


def ask(fit: ParametricFit) -> Finding | None:
    if not fit.has_sampling_weights:
        return None
    rows = rows_of(fit)
    first, median, third = np.quantile(np.asarray(sample_of(fit).weight), [0.25, 0.5, 0.75])
    cap = max(LEAST_CAP * median, median + 6 * (third - first))

    def of(block: Block) -> Array:
        weight, capped = np.asarray(block.weight), np.minimum(np.asarray(block.weight), cap)
        terms = [weight > cap, weight * (weight > cap), weight, weight**2, capped, capped**2]
        return scaled(np.column_stack(terms), block.count).sum(axis=0)

    extreme, held, total, squares, capped_total, capped_squares = rows.sum(of)
    effective = total**2 / squares
    message = (
        f"Weighted by {fit.design.roles.weights}, the {fit.nobs:,} observations have an effective sample "
        f"size of {effective:,.0f} (Kish's)."
    )
    if not extreme:
        return Finding("ok", f"{message} No weight is extreme.")
    message += (
        f" Weights over {cap / median:,.1f} times the median give {counted(int(extreme), 'observation')} "
        f"{percent(held / total)} of the total."
    )
    try:
        trimmed = fit.refit(
            rows.map(lambda part: replace(part, weight=np.asarray(part.weight).clip(max=cap)))
        )
    except LinstatError as error:
        raise Unanswerable(f"the fit with the weights capped failed: {error}") from None
    before, after, regained = fit.estimate, trimmed.estimate, capped_total**2 / capped_squares
    # A dominant row has no residual left, which shrinks the weighted fit's own errors.
    shifts = np.nan_to_num(np.abs(after.coef - before.coef) / after.se) * slopes(fit)
    message += f" Capping them there makes the effective size {regained:,.0f}"
    moves: tuple[Move, ...] = ()
    if shifts.any():
        worst = int(shifts.argmax())
        moves = (Move.of(before, worst, after.coef[worst]),)
        message += f", and takes {moves[0]}, by {shifts[worst]:.1f} of that fit's standard errors"
    consequence = max(shifts.max() / MATERIAL_SHIFT, (regained / effective - 1) / (MATERIAL_LOSS - 1))
    if consequence < 0.5:
        return Finding("ok", f"{message}.", moves=moves)
    advice = (
        "Check the largest weights for errors. If they are right, report the fit with capped weights too: it "
        "is more precise, though no longer of exactly the same population."
    )
    return Finding(severity(consequence), f"{message}.", Remedy(advice), consequence, moves=moves)
