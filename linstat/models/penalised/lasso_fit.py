"""The fit of a lasso or an elastic net."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.errors import listing, read_count
from linstat.core.layout import Layout, Numbers
from linstat.core.rows import Rows
from linstat.core.system.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.likelihood.penalty import Penalty
from linstat.models.fit import Classifier
from linstat.models.penalised.fit import PenalisedFit, by_family
from linstat.models.penalised.lasso_path import fold_count, solve_lasso
from linstat.models.text import number
from linstat.solvers.penalised.lasso.selection import GROUPS, selection_shares, solver_for, with_even_folds
from linstat.solvers.penalised.scaling import ScaledColumns, Scaling, linear_predictor

RULES = {
    "cv": "the least deviance in {folds}-fold cross-validation",
    "1se": "the one-standard-error rule in {folds}-fold cross-validation",
}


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
    abilities = PenalisedFit.abilities | {"selection"}
    symbol = "penalty"
    predictive_rule = "cv"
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
    def short_title(self) -> str:
        return f"{self.title} regression"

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
        return replace(self, **solve_lasso(self.dataset_of(rows), self.family, options))

    def optimality(self) -> pd.DataFrame:
        """The conditions for a minimum, from the rows: a row for each penalised term, in the penalty's units.

        `gradient` is the mean score less the quadratic penalty's slope. It equals ±`bound` for a selected
        term, and lies within that for any other; `violation` is how far it fails to.
        """
        family, beta, columns = self.family, self.beta, ScaledColumns.of(self.design.layout, self.scaling)

        def of(block: Block) -> Array:
            score = family.expand(block.y, linear_predictor(block, beta)).score
            return block.design_matrix(columns.shift).back(scaled(score, block.mass))

        score = columns.sums(self.rows.sum(of))[1:] / self.scaling.penalty_factor[1:] / self.nobs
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
        series.attrs |= {"resamples": resamples, "failed": failed, "notes": [note] if failed else []}
        return series

    def fold_ids(self) -> pd.Series:
        """The fold of each row used, from 1, as glmnet's `foldid` takes them."""
        folds = fold_count(self.account, self.options)
        rows = with_even_folds(self.rows, self.family, folds, self.options["seed"])
        return pd.Series(rows.collect(lambda block: np.asarray(block.fold) + 1), rows.labels(), name="fold")

    @property
    def _slopes(self) -> Array:
        """The coefficients that the penalty sees."""
        return self.beta[int(self.scaling.intercept) :] * self.scaling.unit[1:]

    @property
    def _penalty(self) -> Penalty:
        sizes = np.full(len(self._slopes), self.penalty)
        return Penalty(sizes * self.l1_ratio, sizes * (1 - self.l1_ratio) / self.response_scale)

    def _as_ridge(self) -> tuple[Rows, Array, Scaling, float]:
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
        mix = f" with l1_ratio {self.l1_ratio:g}" if "l1_ratio" in self.options else ""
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


lasso_fit = partial(by_family, LassoFit, BinomialLassoFit)
elastic_net_fit = partial(by_family, ElasticNetFit, BinomialElasticNetFit)
