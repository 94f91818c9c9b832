"""Weights in a family with no dispersion. Counts have `frequencies` and `trials`, so these are a sample's."""

from dataclasses import replace

import numpy as np

from linstat.core.block import scaled
from linstat.design.dataset import Dataset
from linstat.design.roles import Roles
from linstat.likelihood.row import RowLikelihood


def takes_sampling_weights(roles: Roles, family: RowLikelihood) -> bool:
    """Whether there are weights, and no dispersion to absorb their scale."""
    return roles.weights is not None and not family.has_dispersion


def with_relative_weights(dataset: Dataset) -> Dataset:
    """Its weights over their mean, so that no likelihood, penalty or test depends on their unit."""
    total = dataset.rows.parts.sum(lambda part: scaled(np.asarray(part.weight), part.count).sum())
    mean = total / dataset.account.nobs
    rows = dataset.rows.map(lambda part: replace(part, weight=part.weight / mean))
    return replace(dataset, rows=rows)
