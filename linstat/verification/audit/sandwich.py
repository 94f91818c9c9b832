"""The meat of a sandwich covariance, from the derived scores over all rows."""

from functools import partial

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.covariances.covariance import Covariance
from linstat.inference.influence import FULL_LEVERAGE
from linstat.verification.audit.clusters import added_up, cluster_meat
from linstat.verification.audit.frame import Frame
from linstat.verification.audit.sums import Audit, predictor_variance
from linstat.verification.derivation.rowwise import rowwise

LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


def sandwich_meat(found: Audit, rows: Rows, covariance: Covariance) -> tuple[Array, int]:
    """The sum of outer products of scores, with no small-sample factor, and the number of groups."""
    if covariance.clusters:
        return cluster_meat(
            rows, covariance, partial(row_derivatives, found.frame, found.nuisance), len(found.score)
        )
    if covariance.kind == "HAC":
        from scipy.ndimage import convolve1d

        totals, lags = _time_totals(found, rows), covariance.lags or 0
        bartlett = 1 - np.abs(np.arange(-lags, lags + 1)) / (lags + 1)
        return totals.T @ convolve1d(totals, bartlett, axis=0, mode="constant"), len(totals)
    frame, nuisance, power = found.frame, found.nuisance, LEVERAGE_POWERS.get(covariance.kind)
    assert found.root is not None
    bread = found.root @ found.root.T

    def of(original: Block) -> Array:
        with np.errstate(all="ignore"):
            block, panel, eta = frame.view(original)
            each = rowwise(frame.family, block, eta, nuisance)
            score = each.score()
            if power:
                score = _inflated(score, each.expected(), predictor_variance(panel, bread), power)
            return panel.gram(scaled(score[:, :, None] * score[:, None, :], block.count))

    return rows.sum(of, cells=frame.family.predictors**2), found.nobs


def _inflated(score: Array, information: Array, spread: Array, power: float) -> Array:
    """(I - H) to the minus `power`, times each row's score, where H is the row's block of the hat matrix."""
    sizes, axes = np.linalg.eigh(spread)
    root = axes * np.sqrt(np.maximum(sizes, 1e-200))[:, None, :]
    leverages, turn = np.linalg.eigh(root.transpose(0, 2, 1) @ information @ root)
    factors = np.where(leverages > FULL_LEVERAGE, 0, np.abs(1 - leverages) ** -power)
    along = (root @ turn).transpose(0, 2, 1)
    return np.linalg.solve(along, factors[:, :, None] * (along @ score[:, :, None]))[:, :, 0]


def row_derivatives(
    frame: Frame, nuisance: float, original: Block
) -> tuple[list[DesignMatrix], Array, Array]:
    with np.errstate(all="ignore"):
        block, panel, eta = frame.view(original)
        each = rowwise(frame.family, block, eta, nuisance)
        score, information = scaled(each.score(), block.count), scaled(each.expected(), block.count)
    return [panel] * frame.family.predictors, score, information


def _time_totals(found: Audit, rows: Rows) -> Array:
    """The summed score of each time, in order."""
    frame, nuisance = found.frame, found.nuisance

    def of(original: Block) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            block, panel, eta = frame.view(original)
            score = scaled(rowwise(frame.family, block, eta, nuisance).score(), block.count)
        each = (score[:, :, None] * panel.array()[:, None, :]).reshape(len(block), -1)
        return pd.DataFrame(each, block.time, copy=False).groupby(level=0).sum()

    return added_up(rows, of, cells=len(found.score)).to_numpy()
