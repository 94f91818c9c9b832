"""A solution with its covariance and its names: what every test, interval and effect starts from."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from linstat.core.compact import compacted
from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.design.design import Design
from linstat.inference.covariances.covariance import Covariance
from linstat.inference.distributions import wald_table
from linstat.likelihood.row import RowLikelihood
from linstat.solvers.linear import lengths, quadratics
from linstat.solvers.solution import Solution


def coefficient_index(design: Design, family: RowLikelihood) -> pd.Index:
    """A label for each coefficient: its term, under its class or its part where there are several."""
    if family.has_classes and not (family.has_cutpoints or design.others):
        classes = (design.response.levels or ())[1:]
        return pd.MultiIndex.from_product([classes, design.names], names=["class", "term"])
    shown = {part.name: own for part, own in zip(family.parts, design.parts, strict=True) if own.formula}
    if len(shown) == 1:
        return _terms(design.names[int(family.has_cutpoints) :]).copy()
    labels = [(part, name) for part, own in shown.items() for name in own.names]
    return pd.MultiIndex.from_tuples(labels, names=["part", "term"])


@lru_cache(maxsize=16)
def _terms(names: tuple[str, ...]) -> pd.Index:
    """Remembered for a loop of small fits, of each of which it would be a tenth."""
    return pd.Index(names, name="term")


def spelt(label: object) -> str:
    """An index's label as plain text."""
    return ":".join(label) if isinstance(label, tuple) else str(label)


@dataclass(frozen=True, eq=False)
class Estimate:
    """It knows no model by name. A contrast is a row of weights on gamma.

    The coefficients leave out the parts that have no formula, such as σ, which come last in beta.
    """

    design: Design
    solution: Solution
    covariance: Covariance
    wald_only: str | None = None
    """Why no test may refit the rows, where the solution is not the maximum of their `model` alone."""

    @property
    def index(self) -> pd.Index:
        return self._index.copy()  # so that naming one table's index renames no other

    @cached_property
    def _index(self) -> pd.Index:
        return coefficient_index(self.design, self.solution.model.family)

    @cached_property
    def labels(self) -> list[str]:
        """The same labels as plain text, with a class or part as "class:term"."""
        return [spelt(label) for label in self.index]

    @cached_property
    def places(self) -> slice:
        """Where the coefficients are in beta. An intercept that stands for a cutpoint comes before them."""
        start = int(self.solution.model.family.has_cutpoints)
        return slice(start, start + len(self._index))

    @cached_property
    def known(self) -> Array:
        """Which of the design's coefficients are not aliased."""
        return self.solution.model.joined(lambda basis: basis.kept)[self.places]

    @property
    def contrasts(self) -> Array:
        """The contrast that gives each coefficient."""
        return self.solution.model.to_design[self.places]

    @cached_property
    def unit_se(self) -> Array:
        """The classical standard errors at unit dispersion; zero where aliased."""
        return lengths(self.contrasts, self.solution.root)

    def df(self, contrasts: Array) -> Array | float:
        """The degrees of freedom of each contrast's t test, or one number where they all share it."""
        small = self.covariance.small_sample
        return self.covariance.df if small is None else small.df(contrasts @ self.solution.root)

    @cached_property
    def determined(self) -> Array:
        """Which have an estimate: those that are neither aliased nor confounded with an aliased level."""
        return self.known & ~self.solution.model.joined(lambda basis: basis.confounded)[self.places]

    @property
    def has_sampling_weights(self) -> bool:
        """Whether its weights say how much of a population a row stands for, and nothing of its variance."""
        roles = self.design.roles
        implied = self.covariance.is_robust and not self.solution.model.family.has_dispersion
        return roles.sampling_weights is not None or (roles.weights is not None and implied)

    @cached_property
    def coef(self) -> Array:
        return np.where(self.determined, self.solution.beta[self.places], np.nan)

    @cached_property
    def se(self) -> Array:
        return np.where(self.determined, self.errors(self.contrasts), np.nan)

    @cached_property
    def matrix(self) -> Array:
        """The covariance of gamma."""
        solution = self.solution
        return (
            solution.bread * solution.dispersion
            if self.covariance.meat is None
            else self.covary(solution.root)
        )

    def covary(self, whitened: Array) -> Array:
        """The covariance of rows given in whitened coordinates."""
        meat = self.covariance.meat
        return (
            whitened @ whitened.T * self.solution.dispersion if meat is None else whitened @ meat @ whitened.T
        )

    def errors(self, weights: Array) -> Array:
        """The standard error of each linear function; NaN where a sandwich cannot estimate it."""
        if self.covariance.meat is None:
            return lengths(weights, self.solution.root) * np.sqrt(self.solution.dispersion)
        whitened = compacted(weights) @ self.solution.root
        plain = lengths(whitened) ** 2 * self.solution.dispersion
        robust = quadratics(whitened, self.covariance.meat)
        return np.sqrt(
            np.where(self.covariance.sees(whitened) & (robust >= 1e-13 * plain), np.abs(robust), np.nan)
        )

    def table(self, values: Array, weights: Array, level: float, index: pd.Index) -> pd.DataFrame:
        """The Wald table of `values` whose gradients in gamma are `weights`. NaN marks what is aliased."""
        se = np.where(np.isnan(values), np.nan, self.errors(np.nan_to_num(weights)))
        table = wald_table(values, se, self.df(np.nan_to_num(weights)), level, index)
        names = np.array(
            [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in index]
        )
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
