"""Sampling weights, which say how much of a population each row stands for."""

from dataclasses import replace

import numpy as np

from linstat.core.block import scaled
from linstat.design.dataset import Dataset
from linstat.design.roles import Roles
from linstat.likelihood.row import RowLikelihood


def takes_sampling_weights(roles: Roles, family: RowLikelihood) -> bool:
    """Whether the weights are declared so, or the family has no dispersion that precisions could divide."""
    return roles.weights is not None and (roles.sampling_weights is not None or not family.has_dispersion)


def with_relative_weights(dataset: Dataset) -> Dataset:
    """Its weights over their mean, so that no likelihood, penalty or test depends on their unit."""
    total = dataset.rows.parts.sum(lambda part: scaled(np.asarray(part.weight), part.count).sum())
    mean = total / dataset.account.nobs
    rows = dataset.rows.map(lambda part: replace(part, weight=part.weight / mean))
    squares = rows.parts.sum(lambda part: scaled(np.asarray(part.weight) ** 2, part.count).sum())
    account = replace(dataset.account, effective=float(dataset.account.nobs**2 / squares))
    return replace(dataset, rows=rows, account=account)
