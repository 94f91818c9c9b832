"""Linear discriminant analysis: Gaussian classes that share one covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from linstat.core import limits
from linstat.core.block import Block
from linstat.core.errors import DataError, FormulaError, is_number, listing
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.dataset import prepare
from linstat.design.roles import Roles
from linstat.inference.canonical import dimension_tests, log_odds, partial_test
from linstat.inference.distributions import wald_table
from linstat.models.fit import Classifier, Fit, holding, options_of, spread, streams
from linstat.models.lda.solving import read_priors, solve_lda
from linstat.models.regression.notes import alias_notes, dependency
from linstat.solvers.lda import Discriminant


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LdaFit(Fit, Classifier):
    """What `lda` gives.

    >>> data = {"g": list("aaaabbbb"), "x": [1, 2, 3, 6, 5, 7, 8, 8], "z": [2, 1, 4, 3, 7, 5, 8, 9]}
    >>> fit = lda("g ~ x + z", data)
    >>> fit.class_means.loc["b"].tolist(), fit.within_scatter.round(2).loc["x"].tolist()
    ([7.0, 7.25], [20.0, 7.0])
    >>> fit.transform({"x": [5], "z": [4.875]}).abs().round(6).iloc[0].to_dict()
    {'LD1': 0.0}
    >>> fit.confusion().to_numpy().tolist()
    [[3, 1], [1, 3]]
    """

    model = "lda"
    abilities = frozenset({"coefficients"})
    models_predictors = True
    headline = ("wilks_lambda", *Fit.headline)

    solution: Discriminant

    @property
    def title(self) -> str:
        return "Linear discriminant analysis"

    @property
    def likelihood_kind(self) -> str:
        return "a joint density of the class and the predictors"

    @property
    def loglik(self) -> float:
        return self.solution.loglik

    @property
    def parameters(self) -> int:
        classes, width = self.solution.centres.shape
        priors = 0 if "priors" in self.options else classes - 1
        return classes * width + width * (width + 1) // 2 + priors

    @property
    def classes(self) -> pd.Index:
        return pd.Index(self.design.response.levels or (), name="class")

    @property
    def counts(self) -> pd.Series:
        """The rows in each class."""
        return pd.Series(self.solution.counts, self.classes, name="rows", copy=True)

    @property
    def priors(self) -> pd.Series:
        """Each class's probability before its predictors are seen."""
        return pd.Series(self.solution.priors, self.classes, name="prior", copy=True)

    @property
    def shrinkage(self) -> float:
        """How far the covariance was moved towards a diagonal, from 0 to 1."""
        return self.solution.shrinkage

    @property
    def class_means(self) -> pd.DataFrame:
        """Classes by terms."""
        means = self.solution.means.copy()
        means[:, : len(self.solution.shift) - 1] += self.solution.shift[1:]
        return self._by_term(means.T, self.classes).T

    @property
    def within_scatter(self) -> pd.DataFrame:
        """S_w: the sums of squares and products about the class means."""
        return self._square(self.solution.within)

    @property
    def between_scatter(self) -> pd.DataFrame:
        """S_b: the sums of squares and products of the class means, weighted by the classes' sizes."""
        gaps = self.solution.means - self.solution.grand_mean
        return self._square(gaps.T * self.solution.counts @ gaps)

    @property
    def pooled_covariance(self) -> pd.DataFrame:
        """The covariance that classifies: S_w/(n - K), shrunk if that was asked for."""
        found = self.solution
        shrunk = (1 - found.shrinkage) * found.within / found.df + found.shrinkage * np.diag(found.target)
        return self._square(shrunk)

    @property
    def directions(self) -> pd.DataFrame:
        """Fisher's directions, the eigenvectors of S_w⁻¹S_b, scaled to unit variance within classes."""
        found = self.solution
        return self._by_term(
            np.where(found.kept[:, None], found.whitening @ found.axes[1], np.nan), self._axes
        )

    @property
    def structure(self) -> pd.DataFrame:
        """The correlation of each term with each direction's scores, within classes."""
        covariance = self.pooled_covariance
        spreads = np.sqrt(np.diag(covariance))
        return (covariance @ self.directions.fillna(0)).div(np.where(spreads > 0, spreads, np.nan), axis=0)

    @property
    def canonical_correlations(self) -> pd.Series:
        """The correlation of each direction's scores with the classes."""
        return self.dimensions()["canonical_correlation"]

    @property
    def wilks_lambda(self) -> float:
        """det S_w / det(S_w + S_b): near 0 where the classes lie apart, and near 1 where they do not."""
        return float(np.prod(1 / (1 + self.solution.axes[0])))

    @property
    def coef(self) -> pd.Series:
        """The log-odds of each later class against the first, which are linear, by class and term."""
        return self.coefficients()["estimate"]

    @property
    def se(self) -> pd.Series:
        """Large-sample standard errors if the classes are Gaussian; NaN under shrinkage."""
        return self.coefficients()["se"]

    @property
    def notes(self) -> list[str]:
        found, names, notes = self.solution, self.design.names, []
        if found.basis:
            notes += alias_notes(self.design, found.basis, "weight")
        elif not found.kept.all():
            idle = [names[column] for column in self.design.layout.order[~found.kept]]
            notes.append(f"Constant, and so without weight: {listing(idle)}.")
        if found.shrinkage:
            chosen = ", chosen by Ledoit and Wolf's rule" if self.options["shrinkage"] == "auto" else ""
            notes.append(
                f"The covariance is shrunk by {found.shrinkage:.3g}{chosen}. Every figure is that of the "
                "shrunk covariance, so there are no tests or standard errors, and AIC and BIC overcount its "
                "parameters."
            )
        return notes

    def expected(self, block: Block) -> Array:
        return self.solution.posteriors(block)

    def refit(self, rows: Rows) -> Self:
        dataset = self.dataset_of(rows)
        return replace(self, **holding(dataset, self.options), solution=solve_lda(dataset, self.options))

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """`coef` with Wald intervals. They need Gaussian classes, which `multinomial` does not."""
        table = self.rule_coefficients(level)
        if basis := self.solution.basis:
            table[np.tile(basis.confounded, len(self.classes) - 1)] = np.nan
        return table

    def rule_coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """All that the rule uses, with those that are confounded and so estimate nothing alone."""
        order = np.append(0, 1 + self._order)
        estimates, errors = (
            part[:, order].ravel() for part in log_odds(self.solution, "priors" in self.options)
        )
        index = pd.MultiIndex.from_product([self.classes[1:], self.design.names], names=["class", "term"])
        table = wald_table(estimates, errors, np.inf, level, index)
        table.attrs["notes"] = self.notes
        return table

    def dimensions(self) -> pd.DataFrame:
        """Each direction's eigenvalue, share and canonical correlation, and Wilks' test of the rest."""
        return dimension_tests(self.solution).set_axis(self._axes)

    def anova(self) -> pd.DataFrame:
        """One row per term: the partial Wilks' lambda and F for what it adds to all the others."""
        if self.shrinkage:
            raise DataError("A shrunk covariance has no tests. Fit the model without shrinkage.")
        layout = self.design.layout
        masks = [(span.start <= layout.order) & (layout.order < span.stop) for span in layout.spans]
        index = pd.Index([term.label for term in self.design.terms], name="term")
        return pd.DataFrame([partial_test(self.solution, mask) for mask in masks], index)

    @streams
    def transform(self, data: Any = None) -> pd.DataFrame:
        """The discriminant scores of `data`, or else of the rows used. They are zero at the grand mean."""
        found = self.solution
        if data is None:
            scores = self.rows.collect(lambda block: found.project(block, found.axes[1]))
            return pd.DataFrame(scores, self.rows.labels(), self._axes)
        block, index = self._encode(data)
        return spread(pd.DataFrame(found.project(block, found.axes[1]), columns=self._axes), block, index)

    def leave_one_out(self) -> pd.DataFrame:
        """Each row's class probabilities from the fit to all the others, with the same priors."""
        return pd.DataFrame(self.rows.collect(self.solution.held_out), self.rows.labels(), self.classes)

    def confusion(self) -> pd.DataFrame:
        """Rows by their class and by the class that the fit to all other rows gives them."""
        table = pd.DataFrame(self._confusion, self.classes, self.classes.rename("predicted"), copy=True)
        lost = self.nobs - self._confusion.sum()
        note = f"{lost:,} of the rows cannot be left out, since the scatter of the others is singular."
        table.attrs["notes"] = [note] if lost else []
        return table

    def observations(self) -> pd.DataFrame:
        """Each observation's class, the `fitted` one, and that given to it when it is `held_out`.

        `probability` is that of its own class, and `distance` is Mahalanobis's from that class's mean.
        """
        rows, found = self.rows, self.solution

        def of(block: Block) -> Array:
            chances = found.posteriors(block)
            codes = block.y, chances.argmax(axis=1), _likeliest(found.held_out(block))
            return np.column_stack([*codes, chances[np.arange(len(block)), block.y], found.distances(block)])

        *codes, chance, square = rows.collect(of).T
        table = {
            name: pd.Categorical.from_codes(values.astype(int), list(self.classes))
            for name, values in zip(("class", "fitted", "held_out"), codes, strict=True)
        }
        return pd.DataFrame(table | {"probability": chance, "distance": np.sqrt(square)}, rows.labels())

    @cached_property
    def _confusion(self) -> Array:
        found, classes = self.solution, len(self.classes)

        def of(block: Block) -> Array:
            given = _likeliest(found.held_out(block))
            return np.bincount((block.y * classes + given)[given >= 0], minlength=classes**2)

        return self.rows.sum(of, cells=4 * classes).reshape(classes, classes)

    @property
    def _axes(self) -> pd.Index:
        return pd.Index([f"LD{k + 1}" for k in range(len(self.solution.axes[0]))], name="direction")

    @property
    def _order(self) -> Array:
        """The solution's predictor behind each of the design's columns."""
        return np.argsort(self.design.layout.order)

    def _by_term(self, values: Array, columns: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values[self._order], pd.Index(self.design.names[1:], name="term"), columns)

    def _square(self, matrix: Array) -> pd.DataFrame:
        return self._by_term(matrix[:, self._order], pd.Index(self.design.names[1:], name="term"))

    def _statistics(self) -> dict[str, float]:
        overall = self.dimensions().iloc[0]["wilks_lambda":].to_dict()
        return {"classes": len(self.classes), "shrinkage": self.shrinkage} | overall

    def _heading(self) -> list[str]:
        priors = listing(f"{name} {prior:.3g}" for name, prior in self.priors.items())
        return [
            *super()._heading(),
            f"Priors, {'as given' if 'priors' in self.options else 'by share'}: {priors}.",
        ]

    def _summary_table(self) -> pd.DataFrame:
        sizes = self.dimensions()[["canonical_correlation", "share"]].T
        sizes = sizes.set_axis(["(canonical correlation)", "(share of separation)"])
        return pd.concat([self.directions, sizes])

    def _encode(self, data: Any, response: bool = False) -> tuple[Block, pd.Index]:
        block, index = super()._encode(data, response)
        if (basis := self.solution.basis) and not (estimable := basis.estimable(block)).all():
            raise DataError(
                f"The row labelled {block.label[int(estimable.argmin())]} cannot be classified: it violates "
                f"a linear dependency among the fitted columns, such as {dependency(self.design, basis, 0)}. "
                "Drop the row, or the aliased term."
            )
        return block, index


def _likeliest(chances: Array) -> Array:
    return np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))


def lda(
    formula: str,
    data: Any,
    *,
    priors: Mapping[Any, float] | Sequence[float] | str | None = None,
    shrinkage: float | str | None = None,
    id: str | None = None,
    memory: int | str | None = None,
) -> LdaFit:
    """Find the directions that best separate two classes or more, and classify by Bayes' rule.

    Args:
        priors: The classes' probabilities, by name or in their order, or "equal"; by default their shares.
        shrinkage: From 0 to 1, or "auto": how far to move the covariance towards a diagonal. It is needed
            where the scatter is singular, as with more predictors than rows.

    >>> fit = lda("g ~ x", {"g": list("aaabbb"), "x": [1, 2, 3, 5, 6, 7]})
    >>> fit.predict({"x": [3.9, 4.1]}).tolist(), fit.coef["b"].round(6).to_dict()
    (['a', 'b'], {'Intercept': -16.0, 'x': 4.0})
    """
    if shrinkage not in (None, "auto") and not (is_number(shrinkage) and 0 <= shrinkage <= 1):
        raise DataError(f'shrinkage cannot be {shrinkage!r}. It is a number from 0 to 1, or "auto".')
    dataset = prepare(formula, data, Roles(id=id), response="classes", memory=memory)
    design = dataset.design
    if not design.layout.intercept or not design.terms:
        raise FormulaError(
            "lda needs at least one predictor, and always gives each class a mean of its own. "
            "Write the formula as class ~ x + z, without 0 or -1."
        )
    limits.require_square(len(design.names))
    given = None if priors is None else read_priors(priors, design)
    options = options_of(dataset, {"priors": given, "shrinkage": shrinkage})
    return LdaFit(**holding(dataset, options), solution=solve_lda(dataset, options))
