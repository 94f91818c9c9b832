"""A fit with an `Estimate`, and all the inference that follows from one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.dataset import Dataset
from linstat.inference.bootstrap import bootstrap_table
from linstat.inference.clusters.wild import describe_wild, wild_table
from linstat.inference.combinations import combine
from linstat.inference.covariances.covariance import Covariance
from linstat.inference.distributions import wald_table
from linstat.inference.estimate import Estimate
from linstat.inference.influence import Deletion, Measures
from linstat.inference.marginal.effects import effects
from linstat.inference.marginal.means import adjusted_means
from linstat.inference.marginal.strata import At, By, strata_of
from linstat.inference.prediction import intervals
from linstat.inference.profile import profile_table
from linstat.inference.testing import restriction
from linstat.inference.testing.anova import anova, depends_on_coding, describe_test
from linstat.inference.testing.hypotheses import restriction_from
from linstat.likelihood.row import RowLikelihood
from linstat.models.fit import Fit, Grouping, holding, options_of, spread, streams
from linstat.models.history import Path, path_of
from linstat.models.regression.means import Means
from linstat.models.regression.notes import dependency, notes_on
from linstat.models.regression.solving import covariance_kind, estimate_on
from linstat.models.regression.weights import takes_sampling_weights, with_relative_weights
from linstat.solvers.optimisers import Solver
from linstat.solvers.solution import Solution

RESAMPLES = {"bootstrap": 1_999, "wild": 9_999}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ParametricFit(Fit):
    """A fit with coefficients and their covariance.

    A table's `attrs["notes"]` says why any of its entries is NaN.

    >>> import linstat
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 8, 13, 12], "g": list("aabbccdd")}
    >>> fit = linstat.ols("y ~ x", data)
    >>> fit.coefficients().loc["x", ["estimate", "lower", "upper"]].round(2).tolist()
    [1.38, 0.86, 1.9]
    >>> fit.anova().loc["x", ["sum_sq", "statistic"]].round(1).tolist()
    [80.1, 42.1]
    >>> float(fit.test("x = 1")["p"].round(3)), float(fit.effects().loc["x", "estimate"].round(2))
    (0.124, 1.38)
    >>> fit.intervals({"x": [9]}, kind="prediction").round(1).iloc[0].tolist()
    [14.0, 1.7, 9.7, 18.2]
    >>> int(fit.observations()["cooks_d"].idxmax()), fit.dfbetas().shape
    (6, (8, 2))
    >>> linstat.ols("y ~ g", data).means("g").means["estimate"].round(1).tolist()
    [4.0, 6.0, 8.5, 12.5]
    """

    abilities = frozenset({"coefficients", "estimate"})

    solution: Solution
    covariance: Covariance

    @property
    def family(self) -> RowLikelihood:
        return self.solution.model.family

    @cached_property
    def estimate(self) -> Estimate:
        return Estimate(self.design, self.solution, self.covariance)

    @property
    def has_sampling_weights(self) -> bool:
        return self.estimate.has_sampling_weights

    @property
    def link(self) -> str:
        return self.family.parts[0].link

    @property
    def likelihood_kind(self) -> str:
        return self.family.kind

    @property
    def has_likelihood(self) -> bool:
        return not (self.has_sampling_weights or self.family.is_quasi)

    @property
    def groupings(self) -> list[Grouping]:
        counts = self.covariance.clusters.items()
        return [Grouping("clusters", name, count) for name, count in counts] or super().groupings

    @property
    def loglik(self) -> float:
        return self.solution.loglik if self.has_likelihood else np.nan

    @property
    def parameters(self) -> int:
        return self.solution.rank + self.family.nuisance

    @property
    def coef(self) -> pd.Series:
        """The estimates by term; NaN where the data determine none, as `notes` explains."""
        return pd.Series(self.estimate.coef, self.estimate.index, name="estimate", copy=True)

    @property
    def se(self) -> pd.Series:
        """The standard errors of the estimates."""
        return pd.Series(self.estimate.se, self.estimate.index, name="se", copy=True)

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance of the estimates."""
        known, index = np.isfinite(self.estimate.se), self.estimate.index
        matrix = self.estimate.covary(self.estimate.contrasts @ self.solution.root)
        return pd.DataFrame(np.where(np.outer(known, known), matrix, np.nan), index, index)

    @property
    def history(self) -> Path | None:
        """The solver's path; None where least squares was solved directly."""
        history = self.solution.history
        return None if history is None else path_of(history, self.estimate.index, self.estimate.places.start)

    @property
    def notes(self) -> list[str]:
        # Only rescaling gives an effective size. A fit saved in format 1 kept its weights as they were given.
        return notes_on(self.estimate, rescaled_weights=self.account.effective is not None)

    def expected(self, block: Block) -> Array:
        with np.errstate(over="ignore"):
            return self.family.mean(self.solution.model.predictor(block, self.solution.gamma)[1])

    def refit(self, rows: Rows) -> Self:
        dataset, covariance = self.dataset_of(rows), self.covariance
        firth, near = self.solution.model.firth, self.solution
        found = estimate_on(dataset, self.family, firth, covariance.kind, covariance.lags, near=near)
        return replace(
            self, **holding(dataset, self.options), solution=found.solution, covariance=found.covariance
        )

    def coefficients(
        self, level: float = 0.95, method: str = "wald", *, resamples: int | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """One row per term. `method` gives the interval and the p-value.

        It is "wald", "profile", "bootstrap" (1,999 resamples by default) or, with clusters, "wild" (9,999).
        """
        require_choice("method", method, ("wald", "profile", "bootstrap", "wild"))
        estimate, resamples = self.estimate, _resamples(method, resamples)
        if method == "bootstrap":
            table = bootstrap_table(estimate, self.rows, level, resamples, seed)
        elif method == "wild":
            table = wild_table(estimate, self.rows, level, resamples, seed)
        elif method == "profile":
            table = profile_table(estimate, self.rows, level)
        else:
            table = wald_table(
                estimate.coef, estimate.se, estimate.df(estimate.contrasts), level, estimate.index
            )
        table.attrs["notes"] = [*self.notes, *table.attrs.get("notes", ())]
        return table

    def observations(self) -> pd.DataFrame:
        """Each observation's fitted mean, residual and influence."""
        rows, solution = self.rows, self.solution
        measures = rows.collect(lambda block: np.column_stack(Deletion.of(solution, block).measures(block)))
        return pd.DataFrame(measures, rows.labels(), Measures._fields, copy=False)

    def dfbetas(self) -> pd.DataFrame:
        """How far each observation moves each coefficient, in classical standard errors without it."""
        rows, solution = self.rows, self.solution
        unit = np.linalg.norm(self.estimate.contrasts @ solution.root, axis=1)
        unit[~self.estimate.determined] = np.nan

        def of(block: Block) -> Array:
            deletion = Deletion.of(solution, block)
            return deletion.changes()[:, self.estimate.places] / unit / deletion.scale[:, None]

        return pd.DataFrame(rows.collect(of), rows.labels(), self.estimate.index, copy=False)

    @streams
    def intervals(self, data: Any = None, kind: str = "confidence", level: float = 0.95) -> pd.DataFrame:
        """Intervals for the mean response or, with kind="prediction", for a new observation."""
        if data is None:
            block = self.rows.whole()
            return intervals(self.estimate, block, kind, level).set_axis(block.label)
        block, index = self._encode(data)
        return spread(intervals(self.estimate, block, kind, level), block, index)

    def anova(self, type: int = 2, method: str | None = None) -> pd.DataFrame:
        """A test of each formula term. `method` is "lr" (the default), "score" or "wald" (a robust fit's)."""
        method = restriction.choose_method(self.estimate, method, "lr")
        refits = restriction.needs_rows(self.solution, method) or (
            type == 3 and depends_on_coding(self.design)
        )
        return anova(self.estimate, self.rows if refits else None, type, method)

    def test(self, hypothesis: str | Sequence[str], method: str = "wald") -> pd.Series:
        """The joint test of linear equations in the coefficients, as in "a = b, c = 0" or a list of them."""
        equations = hypothesis if isinstance(hypothesis, list | tuple) else [hypothesis]
        if not equations or not all(isinstance(equation, str) for equation in equations):
            raise DataError('test takes equations in the coefficients\' names, such as "a = b, c = 0".')
        hypothesis = ", ".join(map(str, equations))
        method = restriction.choose_method(self.estimate, method, "wald")
        rows = self.rows if restriction.needs_rows(self.solution, method) else None
        result = restriction.test(
            self.estimate, restriction_from(self.estimate, hypothesis), None, rows, method
        )
        if result.note:
            raise DataError(f"{hypothesis!r} cannot be tested: {result.note}.")
        series = pd.Series({"df": result.df, "statistic": result.statistic, "p": result.p}, name=hypothesis)
        if result.denominator_df is not None:
            series["denominator_df"] = result.denominator_df
        series.attrs["method"] = describe_test(self.estimate, method)
        return series

    def combine(
        self, expressions: str | Sequence[str] | Mapping[str, str], level: float = 0.95
    ) -> pd.DataFrame:
        """Functions of the coefficients by the delta method, as in "a + b, a / b" or {"Peak": "-a / (2*b)"}.

        >>> import linstat
        >>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 8]})
        >>> fit.combine("Intercept + 2*x, exp(x)")["estimate"].round(2).to_dict()
        {'Intercept + 2*x': 4.41, 'exp(x)': 3.23}
        """
        return combine(self.estimate, expressions, level)

    def effects(
        self,
        variables: Sequence[str] | None = None,
        level: float = 0.95,
        *,
        by: By = None,
        at: At = None,
        scale: str = "response",
    ) -> pd.DataFrame:
        """Average marginal effects: a derivative for a number, and a change for a level or a 0/1 number.

        Args:
            by: Variables whose values make subgroups. Each effect is averaged over each subgroup's own rows.
            at: Values to give every row in turn, as in {"age": [40, 60]}.
            scale: "response", or "link" for effects on the linear predictor, such as log odds ratios.

        With `by` or `at`, `p_differ` tests that a variable's effects differ, and `attrs["tests"]` has more.
        """
        rows, names = self.rows, [variables] if isinstance(variables, str) else variables
        return effects(self.estimate, rows, names, level, strata_of(self.design, rows, by, at), scale)

    def means(
        self, factor: str, adjust: str = "tukey", level: float = 0.95, *, by: By = None, at: At = None
    ) -> Means:
        """A factor's adjusted means, with contrasts adjusted by "tukey", "holm", "bonferroni" or "none".

        They are given at each value of the variables in `by`, and of those that `at` gives values to.
        """
        rows = self.rows
        return Means(
            *adjusted_means(self.estimate, rows, factor, adjust, level, strata_of(self.design, rows, by, at))
        )

    def summary(
        self, level: float = 0.95, method: str = "wald", *, resamples: int | None = None, seed: int = 0
    ) -> str:
        """The printed summary, with the intervals of `coefficients` at another level or by another method."""
        table = self.coefficients(level, method, resamples=resamples, seed=seed)
        caption = self._caption(level, method)
        if method == "wild":
            how = describe_wild(self.covariance, _resamples(method, resamples))
            caption += f" The p-values and {100 * level:g}% intervals are by {how}."
        return self._text(table, list(filter(None, [caption, *self._measures(), *table.attrs["notes"]])))

    def _summary_table(self) -> pd.DataFrame:
        return self.coefficients()

    def _footing(self) -> list[str]:
        return list(filter(None, [self._caption(0.95, "wald"), *self._measures(), *self.notes]))

    def _measures(self) -> list[str]:
        """The lines between a table's caption and its notes."""
        return [self._headline()]

    def _caption(self, level: float, method: str) -> str:
        if method == "bootstrap":
            units = "".join(
                f" of {count:,} clusters of {name}" for name, count in self.covariance.clusters.items()
            )
            found = f"Standard errors, p-values and {100 * level:g}% percentile intervals"
            return f"{found} are by the bootstrap{units}."
        df, errors = self.covariance.df, f"Standard errors are {self.covariance.description}"
        if method == "wild":
            return f"{errors}."
        if method == "profile":
            return f"{errors}; likelihood-ratio tests and {100 * level:g}% profile intervals."
        tests = "z tests" if df == np.inf else f"t tests on {df:,.0f} df"
        if self.covariance.small_sample is not None:
            tests = "t tests on Satterthwaite's df"
        return f"{errors}; {tests} and {100 * level:g}% Wald intervals."

    def _encode(self, data: Any, response: bool = False) -> tuple[Block, pd.Index]:
        block, index = super()._encode(data, response)
        model = self.solution.model
        if not (estimable := model.estimable(block)).all():
            ties = "; ".join(
                dependency(part, basis, which)
                for part, basis in zip(self.design.parts, model.bases, strict=True)
                for which in range(min(len(basis.aliased), 3))
            )
            raise DataError(
                f"The fit cannot predict the row labelled {block.label[int(estimable.argmin())]}: "
                f"in the fitted rows {ties}, but not in this one. Drop the row, or the aliased term."
            )
        return block, index


def _resamples(method: str, given: int | None) -> int:
    return RESAMPLES.get(method, 0) if given is None else given


F = TypeVar("F", bound=ParametricFit)


def fit_likelihood(
    kind: type[F],
    dataset: Dataset,
    family: RowLikelihood,
    cov: str | None,
    lags: int | None = None,
    solver: str | Solver = "newton",
    *,
    firth: bool = False,
    own: dict[str, Any] | None = None,
) -> F:
    """What every model of independent rows does once it has its rows and their likelihood."""
    roles = dataset.design.roles
    covariance = covariance_kind(cov, roles, family, lags)
    if not takes_sampling_weights(roles, family):
        cov = None if cov == "classical" else cov  # it is the default, so the options need not say it
    elif covariance != "classical":
        dataset = with_relative_weights(dataset)
    found = estimate_on(dataset, family, firth, covariance, lags, solver)
    method = solver if isinstance(solver, str) else solver.method
    shared = {"firth": firth or None, "cov": cov, "lags": lags}
    options = options_of(dataset, (own or {}) | shared | {"solver": None if method == "newton" else method})
    return kind(**holding(dataset, options), solution=found.solution, covariance=found.covariance)
