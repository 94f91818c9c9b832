"""The fit of a lasso or an elastic net."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.errors import DataError, listing
from linstat.core.layout import Layout, Numbers
from linstat.core.progress import announce
from linstat.core.rows import Rows
from linstat.core.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.design.dataset import Dataset
from linstat.likelihood.family import Family
from linstat.likelihood.penalty import Penalty
from linstat.models.fit import Classifier, holding
from linstat.models.penalised import PenalisedFit, Trace, require_variation, unpenalised
from linstat.models.solving import named_failures
from linstat.models.text import number
from linstat.solvers.lasso import NullFit, PathSolver
from linstat.solvers.lasso_selection import (
    GROUPS,
    Validation,
    cross_validate,
    dealt,
    selection_shares,
    solver_for,
)
from linstat.solvers.least_squares import gaussian_loglik
from linstat.solvers.penalised_passes import saturated_loglik
from linstat.solvers.penalised_scaling import Scaled, Scaling, predictor
from linstat.solvers.penalised_wide import is_wide
from linstat.solvers.solution import Null

RULES = {
    "cv": "the least deviance in {folds}-fold cross-validation",
    "1se": "the one-standard-error rule in {folds}-fold cross-validation",
}
EXTENSIONS = 3
"""How often the default grid may reach 100 times further down, while cross-validation asks for that."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LassoFit(PenalisedFit):
    """What `lasso` gives.

    >>> import linstat
    >>> data = {"x": range(12), "z": [1, 0, 0, 1] * 3, "y": [0, 2, 1, 3, 5, 4, 6, 8, 7, 9, 11, 10]}
    >>> fit = linstat.lasso("y ~ x + z", data, penalty=0.8)
    >>> fit.selected, fit.gap < 1e-12, fit.selection().round(1).to_dict()
    (('x',), True, {'x': 1.0, 'z': 0.1})
    >>> fit.optimality().loc["x", ["gradient", "bound"]].round(6).tolist()
    [0.8, 0.8]
    """

    model = "lasso"
    symbol = "penalty"
    headline = ("r2", "pseudo_r2", "effective_df", *PenalisedFit.headline)

    penalty: float
    l1_ratio: float
    response_scale: float
    """c: the Gaussian response's root mean square about the null fit, and otherwise 1."""
    gap: float
    """The duality gap: no coefficients have an objective lower by more than this."""
    folds: int
    """Of the cross-validation; 0 if there was none."""
    failed_folds: int
    tied: tuple[str, ...] = ()
    """Terms at zero that the lasso could select at no cost, as it could a copy of a selected one."""

    @property
    def title(self) -> str:
        name = self.model.replace("_", " ")
        kind = {"binomial": "Logistic ", "poisson": "Poisson "}.get(self.family.name)
        return kind + name if kind else name.capitalize()

    @property
    def selected(self) -> tuple[str, ...]:
        """The penalised terms whose coefficients are not zero."""
        return tuple(self.scale.index[self._slopes != 0])

    @property
    def objective(self) -> float:
        """The penalised mean deviance that the estimates minimise."""
        return self.deviance / (2 * self.nobs) + float(self._penalty.value(self._slopes))

    @property
    def chosen_by(self) -> str | None:
        """The rule, in words."""
        return self.rule and (RULES | {"bic": "BIC"})[self.rule].format(folds=self.folds)

    @property
    def notes(self) -> list[str]:
        notes, grid, failed = super().notes, self.trace.grid, self.failed_folds
        if failed:
            notes.append(
                f"{failed} of {self.folds} folds {'was' if failed == 1 else 'were'} left out of the "
                "cross-validation, because the other rows had no fit, as when they hold no event."
            )
        if self.rule and len(grid) > 1 and self.penalty == grid[-1] > 0:
            notes.append("The chosen penalty is the smallest that was tried, so a smaller one may do better.")
        if self.tied:
            notes.append(
                f"The solution is not unique: {listing(self.tied)} could share the weight of selected "
                "terms with the same fit. Of identical columns the lasso takes the first; elastic_net "
                "shares among them."
            )
        if not self.selected:
            notes.append("No term is selected: at this penalty every coefficient is shrunk to zero.")
        return notes

    def refit(self, rows: Rows) -> Self:
        """At this penalty, which is not chosen again."""
        options = self.options | {"penalty": self.penalty, "grid": [self.penalty]}
        return replace(self, **fields_of(self.dataset_of(rows), self.family, options))

    def optimality(self) -> pd.DataFrame:
        """The conditions for a minimum, from the rows: a row for each penalised term, in the penalty's units.

        `gradient` is the mean score less the quadratic penalty's slope. It equals ±`bound` for a selected
        term, and lies within that for any other; `violation` is how far it fails to.
        """
        family, beta, columns = self.family, self.beta, Scaled(self.design.layout, self.scaling)

        def of(block: Block) -> Array:
            score = family.expand(block.y, predictor(block, beta)).score
            return columns.panel(block).back(scaled(score, block.mass))

        score = columns.sums(self.rows.sum(of))[1:] / self.scaling.charge[1:] / self.nobs
        penalty, slopes = self._penalty, self._slopes
        table = {"gradient": score - penalty.l2 * slopes, "bound": penalty.l1}
        return pd.DataFrame(table | {"violation": penalty.violations(slopes, score)}, self.scale.index)

    def selection(self, resamples: int = 100, seed: int = 0) -> pd.Series:
        """The share of random halves of the rows in which each term is selected at this penalty.

        Halves keep clusters whole and classes in proportion. `attrs["failed"]` counts those with no fit.
        """
        resamples, seed = read_count("resamples", resamples, 1, 100_000), read_count("seed", seed, 0)
        rows, groups = self.rows, min(GROUPS, self.account.clusters or self.account.used)
        with single_threaded_blas():
            solver = solver_for(rows, self.family, self.l1_ratio, self.standardize, groups, seed)
            shares, failed = selection_shares(solver, self.penalty, self.beta, resamples, seed)
        series = pd.Series(shares[int(self.scaling.intercept) :], self.scale.index, name="selected")
        note = f"{failed:,} of {resamples:,} half-samples had no fit and were left out."
        series.attrs |= {"resamples": resamples, "failed": failed, "notes": [note] * bool(failed)}
        return series

    def fold_ids(self) -> pd.Series:
        """The fold of each row used, from 1, as glmnet's `foldid` takes them."""
        folds = _fold_count(self.account, self.options)
        rows = dealt(self.rows, self.family, folds, self.options["seed"])
        return pd.Series(rows.collect(lambda block: np.asarray(block.fold) + 1), rows.labels(), name="fold")

    @property
    def _slopes(self) -> Array:
        """The coefficients that the penalty sees."""
        return self.beta[int(self.scaling.intercept) :] * self.scaling.unit[1:]

    @property
    def _penalty(self) -> Penalty:
        sizes = np.full(len(self._slopes), self.penalty)
        return Penalty(sizes * self.l1_ratio, sizes * (1 - self.l1_ratio) / self.response_scale)

    def _quadratic(self) -> tuple[Rows, Array, Scaling, float]:
        # While the selected terms and their signs stay, the absolute values add a slope and no curvature.
        scaling, free = self.scaling, int(self.scaling.intercept)
        used = np.flatnonzero(self._slopes) if self.selected else np.zeros(1, dtype=int)
        kept, layout = np.append(0, 1 + used), Layout(scaling.intercept, ((Numbers("selected", len(used)),),))

        def narrowed(part: Block) -> Block:
            return replace(part, columns={"selected": part.matrix()[:, free + used]})

        inverse = scaling.inverse[kept] * np.append(1, self._slopes[used] != 0)
        narrow = Scaling(scaling.intercept, scaling.centre[kept], inverse, scaling.unit[kept])
        beta = np.append(self.beta[:free], self.beta[free + used])
        return self.rows.map(narrowed, layout), beta, narrow, float(self._penalty.l2[0])

    def _coefficients(self) -> dict[str, Array]:
        return {"estimate": self.beta}

    def _statistics(self) -> dict[str, float]:
        own = {"penalty": self.penalty, "l1_ratio": self.l1_ratio, "nonzero": len(self.selected)}
        values, trace = (
            own | super()._statistics() | {"objective": self.objective, "gap": self.gap},
            self.trace,
        )
        at = np.flatnonzero(trace.grid == self.penalty)
        return values | {name: trace.measures[name][at[0]] for name in ("cv", "cv_se") if self.folds}

    def _footing(self) -> list[str]:
        how = f"chosen by {self.chosen_by}" if self.rule else "as given"
        mix = f" with l1_ratio {self.l1_ratio:g}" * (self.model != "lasso")
        columns = "standardised" if self.standardize else "unscaled"
        return [
            f"Penalty {number(self.penalty)}{mix}, {how}, on {columns} columns.",
            f"{len(self.selected):,} of {len(self._slopes):,} terms selected. Tests and intervals "
            "would not be valid after selection; see selection().",
            *super()._footing(),
        ]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ElasticNetFit(LassoFit):
    """What `elastic_net` gives."""

    model = "elastic_net"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialLassoFit(LassoFit, Classifier):
    """What `lasso` gives for the binomial family."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialElasticNetFit(ElasticNetFit, Classifier):
    """What `elastic_net` gives for the binomial family."""


def read_count(option: str, value: Any, least: int, most: int | None = None) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= (most or np.inf)
    ):
        limit = f" to {most:,}" if most else ""
        raise DataError(f"{option} is a whole number from {least}{limit}; it cannot be {value!r}.")
    return int(value)


def _fold_count(account: Any, options: dict[str, Any]) -> int:
    return min(options["folds"], account.clusters or account.used)


def fields_of(dataset: Dataset, family: Family, options: dict[str, Any]) -> dict[str, Any]:
    """Fit the path, and give the fields of the fit at the chosen penalty."""
    asked, grid, rows, nobs = options["penalty"], options.get("grid"), dataset.rows, dataset.account.nobs
    ratio, rule = options.get("l1_ratio", 1.0), asked if isinstance(asked, str) else None
    announce("Fitting")
    if asked == 0 or (isinstance(grid, list) and grid[0] == 0):
        unpenalised(dataset, family, "A penalty of 0")
    with named_failures(dataset, family), single_threaded_blas():
        folds = _fold_count(dataset.account, options) if rule else 1
        solver = solver_for(rows, family, ratio, options["standardize"], folds, options["seed"])
        start = solver.null()
        scaling = start.scaling
        require_variation(scaling)
        penalties, validation = _validated(solver, start, grid)
        choices = validation.choices(penalties) if validation else {}
        chosen = choices.get(rule, penalties[0]) if rule else asked
        solved = np.unique(np.append(penalties, chosen))[::-1]
        course = solver.solve(None, solved, exact=chosen)
    deviance, nonzero = 2 * nobs * course.loss, np.count_nonzero(course.gamma[:, 1:], axis=1)
    df = nonzero + float(scaling.intercept) if course.df is None else course.df
    if rule and not choices:  # no fold could be fitted, which takes a tiny table
        rule, chosen = "bic", solved[np.argmin(deviance + np.log(nobs) * df)]
    penalty = solver.unit_penalty(scaling, course.spread).at(course.members).times(solved)
    gap = penalty.gap(course.gamma, course.score, course.loss, course.pearson / (1 + family.is_least_squares))
    shown, at, beta = np.isin(solved, penalties), int(np.argmax(solved == chosen)), course.beta().T
    measures = {"nonzero": nonzero * 1.0, "effective_df": df, "deviance": deviance, "gap": gap}
    measures = {name: values[shown] for name, values in measures.items()}
    measures |= {"cv": validation.mean, "cv_se": validation.se} if validation else {}
    level = (
        (course.gamma[at] == 0)
        & (np.abs(course.score[at]) > penalty.l1[at] * (1 - 1e-7))
        & (penalty.l1[at] > 0)
    )
    tied = course.members[level & (ratio == 1) & (nonzero[at] > 0)] - (not scaling.intercept)
    null = 2 * nobs * start.loss
    loglik = (
        gaussian_loglik(null, nobs) if family.has_dispersion else saturated_loglik(rows, family) - null / 2
    )
    return holding(dataset, options) | {
        "family": family,
        "scaling": scaling,
        "beta": beta[at].copy(),
        "deviance": float(deviance[at]),
        "null": Null(float(loglik), float(null)),
        "effective_df": float(df[at]),
        "rule": rule,
        "choices": choices,
        "trace": Trace(penalties, measures, {"coef": beta if shown.all() else beta[shown]}),
        "penalty": float(chosen),
        "l1_ratio": ratio,
        "response_scale": course.spread,
        "tied": tuple(dataset.design.names[column] for column in tied),
        "gap": float(gap[at]),
        "folds": folds if validation else 0,
        "failed_folds": validation.failed if validation else 0,
    }


def _validated(
    solver: PathSolver, null: NullFit, grid: int | list[float] | None
) -> tuple[Array, Validation | None]:
    """The descending penalties and, if the solver has folds, their cross-validation."""
    top, charges = solver.top(null.scaling, null.score), null.scaling.charge[1:][null.scaling.inverse[1:] > 0]
    depth = 1e-2
    if not is_wide(solver.rows):
        # Unscaled, a column of small numbers enters long after the large ones have settled.
        dearest = np.abs(null.score[1:]).max() / (solver.ratio * charges.max())
        depth = 1e-4 * (max(dearest / top, 1e-8) if top and not solver.standardize else 1)
    # Where outcomes are separated, the deviance falls without end.
    floor = 2 * null.loss * (1e-10 if solver.family.is_least_squares else 1e-3)
    for _ in range(1 + EXTENSIONS):
        own = isinstance(grid, list)
        penalties = (
            np.array(grid[::-1])
            if isinstance(grid, list)
            else (top or 1.0) * np.geomspace(1, depth, grid or 100)
        )
        validation = cross_validate(solver, penalties) if solver.folds > 1 else None
        if own or not validation or not validation.still_falling(floor):
            break
        depth /= 100
    return penalties, validation
