"""Averages of the fitted mean over rows, with their gradients: the parts of effects and adjusted means."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.design.design import Design
from linstat.inference.estimate import Estimate
from linstat.solvers.model import RegressionModel


class Average(NamedTuple):
    """A weighted sum over rows, with an entry for each class (or just one)."""

    value: Array
    gradient: Array
    """In gamma, a row a class."""
    breach: Array
    """The largest departure of its design rows from the dependencies among aliased columns, summed."""


@dataclass(frozen=True, eq=False)
class VariableTerms:
    """The terms that involve one variable: all that changes when it does."""

    design: Design
    model: RegressionModel
    layout: Layout
    places: Array
    """Where each of its columns has its coefficient in beta, for each predictor; -1 if it has none."""

    @classmethod
    def of(cls, estimate: Estimate, variable: str) -> "VariableTerms":
        design, model = estimate.design, estimate.solution.model
        starts, products, places = np.array([span.start for span in model.design_spans]), [], []
        for owner, part in enumerate(design.parts):
            for product, term in zip(part.layout.terms, part.terms, strict=True):
                if variable in term.variables:
                    products.append(product)
                    columns = np.arange(term.start, term.stop)[:, None]
                    places.append(np.where(np.equal(model.owners, owner), starts + columns, -1))
        layout = Layout(False, tuple(products))
        return cls(design, model, layout, np.concatenate(places)[layout.order])

    def design_matrix(self, block: Block, changed: dict[str, Array]) -> DesignMatrix:
        """Its design columns in these rows, with a variable given other values."""
        columns = block.columns
        if changed:
            columns = self.design.evaluate({name: columns[name] for name in self.design.variables} | changed)
        matrix = self.layout.design_matrix(columns, len(block))
        return DesignMatrix(matrix.dense[:, 1:], matrix.sparse)

    def coefficients(self, beta: Array) -> Array:
        """Those of its columns, a column for each predictor."""
        return np.append(beta, 0)[self.places]

    def move(self, change: DesignMatrix, beta: Array) -> Array:
        """What a change in its columns adds to η, a column for each predictor."""
        return change.times(self.coefficients(beta))

    def gradient(self, sums: Array) -> Array:
        """The gradient in gamma of a mean through a change in its columns, from their `Jacobian.sums`."""
        in_beta = np.zeros((sums.shape[1], len(self.model.to_design) + 1))
        in_beta[:, self.places] = sums.transpose(1, 0, 2)
        return in_beta[:, :-1] @ self.model.to_design

    def breach(self, change: DesignMatrix) -> Array:
        """How far a change in its columns leaves the rows that the data can speak for."""
        dependencies = self.model.dependencies[self.places.max(axis=1)]
        if not dependencies.any():
            return np.zeros(1)
        return np.atleast_1d(
            (np.abs(change.times(dependencies)) > 1e-7 * np.abs(dependencies).max(axis=0)).sum()
        )


@dataclass(frozen=True, eq=False)
class Jacobian:
    """Each row's share of the mean's derivative in η."""

    model: RegressionModel
    eta: Array
    share: Array

    def sums(self, matrix: DesignMatrix) -> Array:
        """Of each column times it, shaped (columns, classes, predictors)."""
        if matrix.sparse is None:
            quick = self.model.family.slope_sums(self.eta, scaled(matrix.dense, self.share))
            if quick is not None:
                return quick
        return matrix.back(self._slopes.reshape(len(self.eta), -1)).reshape(-1, *self._slopes.shape[1:])

    def gradient(self, matrix: Any) -> Array:
        """The mean's in gamma, given the rows' working columns: a row for each class."""
        if isinstance(matrix, DesignMatrix):  # which all predictors share
            return np.hstack(list(self.sums(matrix).T))
        return np.hstack([own.back(self._slopes[:, :, k]).T for k, own in enumerate(self.model.each(matrix))])

    @cached_property
    def _slopes(self) -> Array:
        family = self.model.family
        return (family.slope(self.eta).T * self.share).T.reshape(len(self.eta), -1, family.predictors)


def index_by_class(estimate: Estimate, labels: list[str], name: str) -> pd.Index:
    """The labels, under each class if the model has classes."""
    if not estimate.solution.model.family.has_classes:
        return pd.Index(labels, name=name)
    return pd.MultiIndex.from_product([estimate.design.response.levels or (), labels], names=["class", name])


def stacked(averages: list[Average]) -> tuple[Array, Array]:
    """Values and gradients, class by class; NaN where the data do not determine one."""
    values = np.stack([np.where(each.breach.any(), np.nan, each.value) for each in averages], axis=1)
    gradients = np.stack([each.gradient for each in averages], axis=1)
    return values.ravel(), gradients.reshape(values.size, -1)
