"""Averages of the fitted mean over rows, with their gradients: the parts of effects and adjusted means."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.design.design import Design
from linstat.inference.estimate import Estimate
from linstat.solvers.model import GlmModel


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
    model: GlmModel
    layout: Layout
    columns: Array
    """The design column behind each of its matrix's columns after the ones."""

    @classmethod
    def of(cls, estimate: Estimate, variable: str) -> "VariableTerms":
        design = estimate.design
        places = [place for place, term in enumerate(design.terms) if variable in term.variables]
        layout = Layout(False, tuple(design.layout.terms[place] for place in places))
        columns = np.r_[tuple(design.terms[place].span for place in places)]
        return cls(design, estimate.solution.model, layout, columns[layout.order])

    def design_matrix(self, block: Block, changed: dict[str, Array]) -> DesignMatrix:
        """Its design columns in these rows, with a variable given other values."""
        columns = block.columns
        if changed:
            columns = self.design.evaluate({name: columns[name] for name in self.design.variables} | changed)
        matrix = self.layout.design_matrix(columns, len(block))
        return DesignMatrix(matrix.dense[:, 1:], matrix.sparse)

    def move(self, change: DesignMatrix, beta: Array) -> Array:
        """What a change in its columns adds to η."""
        return change.times(self.model.arrange(beta)[self.columns])

    def gradient(self, change: DesignMatrix, slopes: Array) -> Array:
        """The gradient in gamma of Σ slopes · (what the change adds to η)."""
        rows = self.model.basis.to_design[self.columns]
        return by_class(rows.T @ change.back(slopes.reshape(len(slopes), -1)), slopes)

    def breach(self, change: DesignMatrix) -> Array:
        """How far a change in its columns leaves the rows that the data can speak for."""
        dependencies = self.model.basis.dependencies[self.columns]
        if not dependencies.any():
            return np.zeros(1)
        return np.atleast_1d(
            (np.abs(change.times(dependencies)) > 1e-7 * np.abs(dependencies).max(axis=0)).sum()
        )


def jacobian(model: GlmModel, eta: Array, share: Array) -> Array:
    """Each row's share of the mean's derivative in η, shaped (rows, classes, predictors)."""
    return (model.family.slope(eta).T * share).T.reshape(len(eta), -1, model.family.predictors)


def by_class(sums: Array, slopes: Array) -> Array:
    """Rearrange Z′ · slopes, with a column for each class and predictor, into a gradient for each class."""
    return sums.T.reshape(slopes.shape[1], -1)


def through_predictor(matrix: DesignMatrix, slopes: Array) -> Array:
    """The gradient in gamma of Σ slopes · η."""
    return by_class(matrix.back(slopes.reshape(len(slopes), -1)), slopes)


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
