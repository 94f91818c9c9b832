"""Leave-one-out predictions, for the models that have them in closed form. The catalogue names them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import rows_of, sample_of

if TYPE_CHECKING:
    from linstat.models.lda.fit import LdaFit
    from linstat.models.local.fit import LocalFit
    from linstat.models.penalised.ridge import RidgeFit


class HeldOut(NamedTuple):
    """Predictions from the fit, and from fits that have not seen the row (NaN where there is none)."""

    block: Block
    inside: Array
    outside: Array
    method: str
    ranking: Array | None = None
    """For events and classes: the held-out probabilities, moved to one scale. See `folds.aligned`."""


def leave_one_out(exact: bool) -> str:
    """The method's name."""
    return "leave-one-out cross-validation" if exact else "approximate leave-one-out cross-validation"


def discriminant(fit: "LdaFit") -> HeldOut:
    block = sample_of(fit)
    return HeldOut(block, fit.expected(block), fit.solution.held_out(block), leave_one_out(exact=True))


def local(fit: "LocalFit") -> HeldOut:
    block, table = rows_of(fit).whole(), fit.observations()
    outside = block.y - table["held_out"].to_numpy()
    return HeldOut(block, table["fitted"].to_numpy(), outside, leave_one_out(exact=not fit.robust))


def ridge(fit: "RidgeFit") -> HeldOut | None:
    if not fit.family.is_least_squares:
        return None
    block = sample_of(fit)
    fitted, residual, leverage = fit.deletion[1].measures(block)[:, :3].T
    outside = block.y - residual / np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    return HeldOut(block, fitted, outside, leave_one_out(exact=True))
