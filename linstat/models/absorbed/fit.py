"""What `ols` and `glm` give for a formula with a bar."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError, listing, suggestion
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.estimate import Estimate
from linstat.inference.influence import exactly_leveraged
from linstat.inference.marginal.means import adjusted_means
from linstat.inference.marginal.strata import At, By, strata_of
from linstat.inference.testing.anova import overall_test
from linstat.models.catalogue import MODELS, ModelSpec
from linstat.models.fit import Fit, Grouping
from linstat.models.regression.fit import RegressionFit
from linstat.models.regression.glm import GlmFit
from linstat.models.regression.means import Means
from linstat.models.regression.ols import OlsFit
from linstat.solvers.absorbed.average import averaged
from linstat.solvers.absorbed.model import Ties
from linstat.solvers.absorbed.solve import WithinSolution


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AbsorbedFit(RegressionFit):
    """A fit with absorbed fixed effects. Its results are those of the fit with a dummy for each.

    >>> import linstat
    >>> data = {"y": [1, 2, 6, 9, 3, 3], "x": [0, 1, 0, 2, 1, 2], "firm": list("aabbcc")}
    >>> fit = linstat.ols("y ~ x | firm", data)
    >>> fit.coef.round(3).to_dict(), fit.fixed_effects("firm").round(2).to_dict()
    ({'x': 1.167}, {'a': 0.92, 'b': 6.33, 'c': 1.25})
    """

    abilities = RegressionFit.abilities | {"fixed_effects"}
    headline = ("r2", "within_r2", "pseudo_r2", "sigma", "dispersion", *RegressionFit.headline)

    solution: WithinSolution

    @property
    def spec(self) -> ModelSpec:
        return MODELS[f"{self.model}_absorbed"]

    @property
    def spans_constant(self) -> bool:
        return True

    @cached_property
    def estimate(self) -> Estimate:
        why = "would have to fit the absorbed fixed effects again for every value that it tries"
        return Estimate(self.design, self.solution, self.covariance, wald_only=why)

    @property
    def groupings(self) -> list[Grouping]:
        effects = zip(self.design.absorbed, self._effects, strict=True)
        own = [
            Grouping("fixed effects", each.label, int(np.isfinite(values).sum())) for each, values in effects
        ]
        return [*own, *super().groupings]

    @property
    def redundant_effects(self) -> int:
        """The number of redundant effects, beyond one for each factor after the first."""
        levels = sum(int(np.isfinite(values).sum()) for values in self._effects)
        return levels - (len(self._effects) - 1) - self.solution.model.absorbed

    def fixed_effects(self, factor: str | None = None) -> pd.Series:
        """An absorbed factor's effects by level, on the scale of the linear predictor.

        The first factor carries the constant, and each other has a level at zero in each connected set.
        """
        labels = [each.label for each in self.design.absorbed]
        if factor is None and labels[1:]:
            raise DataError(f"Say whose effects: {listing(map(repr, labels), 'or')}.")
        if factor is not None and factor not in labels:
            raise DataError(f"{factor!r} is not an absorbed factor. {suggestion(str(factor), labels)}")
        place = 0 if factor is None else labels.index(factor)
        index = self.design.absorbed[place].index
        effects = pd.Series(self._effects[place][: len(index)], index, name="effect").dropna()
        effects.attrs["notes"] = [self.overlap_note] if self.redundant_effects else []
        return effects

    @property
    def overlap_note(self) -> str:
        """What `redundant_effects` means for a reader."""
        count = self.redundant_effects
        return (
            f"The factors overlap, or their levels fall into sets that no row links, so {count:,} more "
            f"{'effect is' if count == 1 else 'effects are'} redundant. The slopes and their df allow for "
            "that, but effects cannot be compared across such sets."
        )

    def expected(self, block: Block) -> Array:
        """NaN in a row whose effects the fit does not determine, such as one of a group that was dropped."""
        model = self._predicting
        with np.errstate(over="ignore"):
            mean = self.family.mean(model.predictor(block, self.solution.gamma)[1])
        return np.where(model.estimable(block), mean, np.nan)

    def refit_without(self, rows: Rows, positions: Array) -> Self:
        return self.refit(rows.without(positions))

    _unscorable = "The fit has the fixed effects of no row of the data that is complete"

    def observations(self) -> pd.DataFrame:
        """Each observation's residual, leverage and influence, as in the fit with dummies."""
        return RegressionFit.observations(self._leveraged)

    def dfbetas(self) -> pd.DataFrame:
        """How far each observation moves each slope, in classical standard errors without it."""
        return RegressionFit.dfbetas(self._leveraged)

    def intervals(self, data: Any = None, kind: str = "confidence", level: float = 0.95) -> pd.DataFrame:
        """Intervals for the mean response or a new observation, with the uncertainty of the row's effects.

        They need classical standard errors.
        """
        if self.covariance.is_robust:
            raise DataError(
                "An interval for a prediction needs the covariance of the fixed effects, and absorbing them "
                f"gives only the classical one, where this fit's is {self.covariance.description}. predict() "
                "gives the predictions alone. If the rows are independent, fit with classical errors."
            )
        remedy = "predict() gives the predictions alone."
        solution: Any = exactly_leveraged(self.solution, self.rows, "An interval", remedy, new_rows=True)
        return RegressionFit.intervals(replace(self, solution=solution), data, kind, level)

    def means(
        self, factor: str, adjust: str = "tukey", level: float = 0.95, *, by: By = None, at: At = None
    ) -> Means:
        """A factor's adjusted means and their contrasts, with the fixed effects averaged over the rows used.

        With robust standard errors, only the contrasts have them.
        """
        if factor in self.design.absorbed_levels and factor not in self.design.variables:
            raise DataError(f"{factor} is absorbed. For its means, move it before the bar, as C({factor}).")
        rows, strata = self.rows, strata_of(self.design, self.rows, by, at)
        model, variance = averaged(self.solution, rows, by_weight=self.has_sampling_weights)
        if self._aliased_terms_are_idle({factor, *strata[0].labels}):
            model = replace(model, ties=Ties(np.zeros(len(self.coef)), (np.zeros(1),)))
        estimate = replace(self.estimate, solution=replace(self.solution, model=model))
        note = "The fixed effects are averaged over the rows used."
        if self.covariance.is_robust:
            variance = np.nan
            note += " That average has no robust standard error, so the means have none; their contrasts do."
        found = Means(*adjusted_means(estimate, rows, factor, adjust, level, strata, variance))
        found.means.attrs["notes"] = [*found.means.attrs["notes"], note]
        return found

    def effects(self, variables: Sequence[str] | None = None, *args: Any, **options: Any) -> pd.DataFrame:
        """Average marginal effects, for least squares or on the link's scale."""
        if not self.family.is_least_squares and options.get("scale") != "link":
            raise DataError(
                "An effect on the mean count needs the covariance of the fixed effects, which absorbing them "
                "does not give. ratios() gives the proportional effects. Write them as factors to get it, as "
                "in y ~ x + C(firm)."
            )
        return super().effects(variables, *args, **options)

    def _aliased_terms_are_idle(self, varied: set[str]) -> bool:
        """Whether the effects alone determine them, and nothing else has their variables."""
        basis, terms = self.solution.model.basis, self.design.terms
        aliased = {
            name for term in terms if not basis.kept[term.start : term.stop].all() for name in term.variables
        }
        kept = {name for term in terms if basis.kept[term.start : term.stop].any() for name in term.variables}
        return not (aliased & (kept | varied) or basis.dependencies[basis.kept].any())

    @property
    def _leveraged(self) -> Self:
        solution: Any = exactly_leveraged(
            self.solution, self.rows, "Influence", "predict() gives the fitted values."
        )
        return replace(self, solution=solution)

    @cached_property
    def _predicting(self) -> Any:
        return self.solution.predicting_model

    @cached_property
    def _effects(self) -> list[Array]:
        """They go with the design's own columns, where the model's go with shifted ones."""
        model, basis = self._predicting, self.solution.model.basis
        each = zip(model.intercepts, model.ties.tables, strict=True)
        first, *rest = (np.where(np.isnan(tie), np.nan, values) for values, tie in each)
        dense = self.design.layout.order[: len(basis.shift) - 1]
        return [first - basis.shift[1:] @ self.solution.beta[dense], *rest]

    def _encode(self, data: Any, response: bool = False) -> tuple[Block, pd.Index]:
        block, index = Fit._encode(self, data, response)  # a row that it cannot predict is no error
        return block[self._predicting.estimable(block)] if len(block) else block, index

    def _statistics(self) -> dict[str, float]:
        solution = self.solution
        df, statistic, p, *_ = overall_test(self.estimate)
        values = super()._statistics() | {"df": df, "statistic": statistic, "p": p}
        if not self.family.is_least_squares:
            return values
        explained = solution.gamma @ solution.information @ solution.gamma
        total = explained + solution.deviance
        adjusted = 1 - (1 - values["r2"]) * (self.nobs - 1) / solution.residual_df
        return values | {"adj_r2": adjusted, "within_r2": explained / total if total else np.nan}

    def _heading(self) -> list[str]:
        effects = self.groupings[: len(self.design.absorbed)]
        sizes = listing((f"{each.column} ({each.size:,})" for each in effects), most=len(effects))
        return [*super()._heading(), f"Absorbed fixed effects: {sizes}."]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AbsorbedOlsFit(AbsorbedFit, OlsFit):
    """What `ols` gives."""

    solution: WithinSolution


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AbsorbedGlmFit(AbsorbedFit, GlmFit):
    """What `glm` gives."""

    solution: WithinSolution
