"""Standard errors from leaving out one cluster at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.errors import DataError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import wald_table
from linstat.inference.estimate import Estimate

MOST_CELLS = 20_000_000
"""In all the clusters' information matrices."""


def can_jackknife(estimate: Estimate) -> bool:
    """Whether it has clusters, and few enough for its coefficients."""
    covariance = estimate.covariance
    return covariance.kind == "cluster" and (covariance.groups or 0) * len(estimate.coef) ** 2 <= MOST_CELLS


def jackknife_se(estimate: Estimate, rows: Rows) -> Array:
    """Bell and McCaffrey's CR3: exact for least squares, and by one Newton step otherwise.

    It lacks the customary factor (G - 1)/G, with which a few clusters can still make it too small.
    """
    solution = estimate.solution
    model, gamma, root = solution.model, solution.gamma, solution.root

    def of(block: Block) -> dict[int, tuple[Array, Array]]:
        order = np.argsort(np.asarray(block.cluster), kind="stable")
        keys, starts = np.unique(np.asarray(block.cluster)[order], return_index=True)
        found = {}
        for key, members in zip(keys.tolist(), np.split(order, starts[1:]), strict=True):
            part = block[members]
            matrix, eta = model.predictor(part, gamma)
            score = matrix.back(scaled(model.expand(part, eta).score, part.mass)).ravel("F")
            found[key] = score, matrix.gram(scaled(model.information(part, eta), part.mass))
        return found

    # A trace of the identity keeps the solve regular where a term is fitted within one cluster.
    sums, whole = rows.sum(of, cells=model.cells).values(), (1 + 1e-8) * np.eye(len(gamma))
    steps = np.array([np.linalg.solve(whole - root.T @ own @ root, score @ root) for score, own in sums])
    return replace(estimate, covariance=replace(estimate.covariance, meat=steps.T @ steps)).se


def jackknife_table(estimate: Estimate, rows: Rows, level: float) -> pd.DataFrame:
    """Wald's table with the jackknife's standard errors, or the clustered ones where those are larger."""
    if estimate.covariance.kind != "cluster":
        raise DataError('The jackknife leaves out clusters, so it needs cluster. For rows, use cov="HC3".')
    if not can_jackknife(estimate):
        raise DataError(
            f"The jackknife is limited to {MOST_CELLS:,} for the clusters times the square of the "
            'coefficients. Use method="wald".'
        )
    se = np.maximum(jackknife_se(estimate, rows), estimate.se)
    return wald_table(estimate.coef, se, estimate.covariance.df, level, estimate.index)
