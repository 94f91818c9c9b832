"""A solution with its covariance and its names: what every test, interval and effect starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.design.design import Design
from linstat.inference.covariance import Covariance
from linstat.inference.distributions import wald_table
from linstat.likelihood.family import Family
from linstat.solvers.solution import GlmSolution


def coefficient_index(design: Design, family: Family) -> pd.Index:
    """A label for each of the design's coefficients: its term, or its class and term."""
    if not family.has_classes:
        return pd.Index(design.names, name="term")
    return pd.MultiIndex.from_product(
        [(design.response.levels or ())[1:], design.names], names=["class", "term"]
    )


@dataclass(frozen=True, eq=False)
class Estimate:
    """Linear functions of the estimates are given as rows of weights on gamma."""

    design: Design
    solution: GlmSolution
    covariance: Covariance

    @property
    def index(self) -> pd.Index:
        return self._index.copy()  # so that naming one table's index renames no other

    @cached_property
    def _index(self) -> pd.Index:
        return coefficient_index(self.design, self.solution.model.family)

    @cached_property
    def labels(self) -> list[str]:
        """The same labels as plain text, with a class as "class:term"."""
        return [":".join(label) if isinstance(label, tuple) else label for label in self.index]

    @cached_property
    def known(self) -> Array:
        """Which of the design's coefficients are not aliased."""
        known = np.ones(len(self.design.names), dtype=bool)
        known[self.solution.model.basis.aliased] = False
        return np.tile(known, self.solution.model.family.predictors)

    @cached_property
    def determined(self) -> Array:
        """Which have an estimate: those that are neither aliased nor confounded with an aliased level."""
        model = self.solution.model
        return self.known & ~np.tile(model.basis.confounded, model.family.predictors)

    @property
    def has_sampling_weights(self) -> bool:
        """Whether its weights say how much of a population a row stands for, and nothing of its variance."""
        weighted = self.design.roles.weights is not None
        return weighted and self.covariance.is_robust and not self.solution.model.family.has_dispersion

    @cached_property
    def coef(self) -> Array:
        return np.where(self.determined, self.solution.beta, np.nan)

    @cached_property
    def se(self) -> Array:
        return np.where(self.determined, self.errors(self.solution.model.to_design), np.nan)

    @cached_property
    def matrix(self) -> Array:
        """The covariance of gamma."""
        return self.covary(self.solution.root)

    def covary(self, whitened: Array) -> Array:
        """The covariance of rows given in whitened coordinates."""
        meat = self.covariance.meat
        return (
            whitened @ whitened.T * self.solution.dispersion if meat is None else whitened @ meat @ whitened.T
        )

    def errors(self, weights: Array) -> Array:
        """The standard error of each linear function; NaN where a sandwich cannot estimate it."""
        whitened = weights @ self.solution.root
        plain = (whitened**2).sum(axis=1) * self.solution.dispersion
        if self.covariance.meat is None:
            return np.sqrt(plain)
        robust = (whitened @ self.covariance.meat * whitened).sum(axis=1)
        return np.sqrt(
            np.where(self.covariance.sees(whitened) & (robust >= 1e-13 * plain), np.abs(robust), np.nan)
        )

    def table(self, values: Array, weights: Array, level: float, index: pd.Index) -> pd.DataFrame:
        """The Wald table of `values` whose gradients in gamma are `weights`. NaN marks what is aliased."""
        se = np.where(np.isnan(values), np.nan, self.errors(np.nan_to_num(weights)))
        table = wald_table(values, se, self.covariance.df, level, index)
        names = np.array([" ".join(name) if isinstance(name, tuple) else str(name) for name in index])
        undetermined, unseen = names[np.isnan(values)], names[np.isnan(se) & ~np.isnan(values)]
        notes = [f"The data do not determine {listing(undetermined)}."] if len(undetermined) else []
        table.attrs["notes"] = notes + self.blind_notes(unseen)
        return table

    def blind_notes(self, names: Array) -> list[str]:
        """A sentence on why these have no standard error, if there are any."""
        return (
            [f"No robust standard error for {listing(names)}: {self.covariance.blind_cause}."]
            if len(names)
            else []
        )
