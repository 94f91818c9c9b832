"""Clustered sandwiches, from derived scores and curvatures. pandas adds them up."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from linstat.core.block import Block
from linstat.core.compact import LARGE, outer_products
from linstat.core.design_matrix import DesignMatrix
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.covariances.covariance import Covariance
from linstat.inference.estimate import Estimate
from linstat.verification.check import Check, compared

Derivatives = Callable[[Block], tuple[list[DesignMatrix], Array, Array]]
"""Each predictor's columns, and each row's score and information in the predictors, with all its weights."""


def cluster_factor(covariance: Covariance, groups: int, n: int, p: int) -> float:
    """The small-sample factor."""
    if covariance.kind == "CR2":
        return 1.0
    spent = 1 if covariance.kind == "survey" else p - covariance.nested
    return groups / (groups - 1) * (n - 1) / (n - spent)


def cluster_meat(
    rows: Rows, covariance: Covariance, derivatives: Derivatives, size: int
) -> tuple[Array, int]:
    """With no small-sample factor, and the number of clusters that such a factor counts."""
    names = list(covariance.clusters)
    first, *others = derivatives(rows.glimpse(1))[0]
    by_entry = size > LARGE and first.sparse is not None and not others and covariance.kind != "CR2"

    def scores(block: Block) -> pd.DataFrame:
        columns, score, _ = derivatives(block)
        labels = [block.groups[name] for name in names]
        if by_entry:  # a large factor's scores are nearly all zeros, so the column is one more label
            entries = sparse.hstack([sparse.coo_array(columns[0].dense), columns[0].sparse], format="coo")
            each = entries.data * score[entries.row, 0]
            labels = [*(own[entries.row] for own in labels), entries.col]
        else:
            each = np.hstack([own.array() * score[:, [k]] for k, own in enumerate(columns)])
        return pd.DataFrame(each, copy=False).groupby(labels).sum()

    cells = added_up(rows, scores, 0 if by_entry else size)

    def totals(*levels: int) -> Any:
        groups = cells.groupby(level=list(levels))
        if not by_entry:
            return groups.sum().to_numpy()
        places = groups.ngroup(), cells.index.get_level_values(-1)
        return sparse.csr_array((cells[0], places), (groups.ngroups, size))

    own = totals(0)
    if len(names) == 2:
        other = totals(1)
        meat = outer_products(own) + outer_products(other) - outer_products(totals(0, 1))
        return meat, min(own.shape[0], other.shape[0])
    if covariance.kind == "CR2":
        own = _adjusted(own, _informations(rows, derivatives, size))
    return outer_products(own), own.shape[0]


def _informations(rows: Rows, derivatives: Derivatives, size: int) -> Array:
    def of(block: Block) -> pd.DataFrame:
        matrices, _, weights = derivatives(block)
        columns = [matrix.array() for matrix in matrices]
        found = {
            cluster: np.block(
                [
                    [left[own].T * weights[own, a, b] @ right[own] for b, right in enumerate(columns)]
                    for a, left in enumerate(columns)
                ]
            ).ravel()
            for cluster, own in pd.Series(block.position).groupby(block.cluster).indices.items()
        }
        return pd.DataFrame(np.array(list(found.values())), list(found))

    return added_up(rows, of, size).to_numpy().reshape(-1, size, size)


def _adjusted(totals: Array, informations: Array) -> Array:
    """Each cluster's score times the root of I (I - its own information)⁻¹."""
    lower = np.linalg.cholesky(informations.sum(axis=0))
    whiten = np.linalg.inv(lower)
    left, axes = np.linalg.eigh(np.eye(len(lower)) - whiten @ informations @ whiten.T)
    along = np.einsum("gi,gij->gj", totals @ whiten.T, axes) / np.sqrt(np.where(left > 1e-9, left, np.inf))
    return np.einsum("gij,gj->gi", axes, along) @ lower.T


def df_checks(estimate: Estimate, rows: Rows, derivatives: Derivatives, to_design: Array) -> list[Check]:
    """CR2's degrees of freedom, if it has them. `to_design` takes the derivatives' columns to all of beta."""
    if estimate.covariance.kind != "CR2":
        return []
    informations = _informations(rows, derivatives, to_design.shape[1])
    whiten = np.linalg.inv(np.linalg.cholesky(informations.sum(axis=0)))
    shares, axes = np.linalg.eigh(whiten @ informations @ whiten.T)
    contrasts = whiten @ np.asarray(to_design)[estimate.places][estimate.known].T
    return [df_check(estimate, zip(shares, axes.transpose(0, 2, 1), strict=True), contrasts)]


def df_check(estimate: Estimate, clusters: Iterable[tuple[Array, Array]], contrasts: Array) -> Check:
    """Satterthwaite's, (tr G)² / tr G², where G is the covariance of the clusters' adjusted scores.

    Each cluster has its shares of the whitened information, and a row for the axis of each. `contrasts` has
    a whitened column for each estimate. G is a diagonal `own` less the products of the clusters' `pulls`.
    """
    own, pulls = [], []
    for shares, axes in clusters:
        along = axes @ contrasts / np.sqrt(np.where(1 - shares > 1e-9, 1 - shares, np.inf))[:, None]
        variances = shares.clip(min=0)  # a cluster's observed information may be negative
        own.append(variances @ along**2)
        pulls.append(axes.T * variances @ along)
    theirs = []
    for diagonal, pull in zip(np.transpose(own), np.transpose(pulls), strict=True):
        sizes = (pull**2).sum(axis=0)
        squares = diagonal @ (diagonal - 2 * sizes) + ((pull @ pull.T) ** 2).sum()
        theirs.append((diagonal - sizes).sum() ** 2 / squares)
    ours = np.where(np.isnan(estimate.se), np.nan, estimate.df(estimate.contrasts))[estimate.known]
    reason = "Satterthwaite's, from the covariance of the clusters' adjusted scores."
    labels, reference = np.array(estimate.labels)[estimate.known], np.where(np.isnan(ours), np.nan, theirs)
    return compared(
        "CR2's degrees of freedom", ours, reference, 1e-6, reason, against="derivation", labels=labels
    )


def added_up(rows: Rows, of: Callable[[Block], pd.DataFrame], cells: int) -> pd.DataFrame:
    """A pass that sums the rows of each block's frame by their labels."""

    def merged(pieces: list[pd.DataFrame]) -> list[pd.DataFrame]:
        return [pd.concat(pieces).groupby(level=list(range(pieces[0].index.nlevels))).sum()]

    def join(left: list[pd.DataFrame], right: list[pd.DataFrame]) -> list[pd.DataFrame]:
        both = left + right
        return merged(both) if sum(map(len, both)) > 3 * len(both[0]) else both

    return merged(rows.sum(lambda block: [of(block)], join, cells=cells))[0]
