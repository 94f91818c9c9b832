"""A mixed model's fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError, listing, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.data.sources import open_table
from linstat.inference.bootstrap import percentile_ends, percentile_table
from linstat.inference.estimate import Estimate
from linstat.inference.testing.anova import anova, depends_on_coding, overall_test
from linstat.inference.testing.restriction import choose_method
from linstat.likelihood.family import ScalarFamily
from linstat.models.fit import Classifier, Grouping, holding, spread, streams
from linstat.models.mixed import prediction, variances
from linstat.models.mixed.bootstrap import simulated_fits
from linstat.models.mixed.groups import Component, Groups, components_of, with_new_codes
from linstat.models.mixed.notes import edges, mixed_notes
from linstat.models.mixed.solving import solve
from linstat.models.parametric import RESAMPLES, ParametricFit
from linstat.models.regression.means import Means
from linstat.models.regression.ratios import Ratios
from linstat.models.text import cells, text_table
from linstat.solvers.mixed.conditional import Conditional
from linstat.solvers.mixed.solution import MixedSolution


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MixedFit(ParametricFit):
    """What `mixed` gives. `coef` holds the fixed effects."""

    model = "mixed"
    abilities = ParametricFit.abilities | {"random_effects"}
    headline = ("icc", "marginal_r2", "conditional_r2", *ParametricFit.headline)

    solution: MixedSolution
    groups: dict[str, Groups]

    @property
    def family(self) -> ScalarFamily:
        family: Any = self.solution.model.family
        return family

    @property
    def short_title(self) -> str:
        name = "linear" if self.family.is_least_squares else self.family.name.replace("_", " ")
        return f"{name.capitalize()} mixed model"

    @property
    def title(self) -> str:
        family, solution = self.family, self.solution
        if family.is_least_squares:
            return f"{self.short_title}, by {'REML' if solution.reml else 'maximum likelihood'}"
        method = "Laplace's approximation" if solution.nodes == 1 else f"{solution.nodes}-point quadrature"
        return f"{self.short_title} with the {family.link} link, by {method}"

    @cached_property
    def estimate(self) -> Estimate:
        why = "is not offered for a mixed model, whose likelihood-ratio test is compare(smaller, larger)"
        return Estimate(self.design, self.solution, self.covariance, wald_only=why)

    @property
    def components(self) -> list[Component]:
        """The sets of random effects that have a covariance matrix each."""
        return components_of(self.design)

    @property
    def parameters(self) -> int:
        counts = [term.width * (term.width + 1) // 2 for term in self.solution.structure.terms]
        return super().parameters + sum(counts)

    @property
    def is_singular(self) -> bool:
        """Whether a variance is zero or a correlation ±1, as `notes` then says."""
        return bool(edges(self.design, self.solution))

    @property
    def spans_constant(self) -> bool:
        return self.solution.model.basis.has_constant

    @property
    def group_counts(self) -> dict[str, int]:
        """The number of groups in each grouping."""
        counts = dict(
            zip([f.name for f in self.solution.structure.factors], self.solution.counts, strict=True)
        )
        return {name: counts[name] for name in self.groups}

    @property
    def likelihood_kind(self) -> str:
        if self.solution.reml:
            return f"restricted (REML), for the fixed terms {listing(sorted(self.design.names), most=10_000)}"
        return super().likelihood_kind

    @property
    def groupings(self) -> list[Grouping]:
        return [*(Grouping("groups", *each) for each in self.group_counts.items()), *super().groupings]

    @property
    def ancillary(self) -> dict[str, float]:
        names = {"sd": "Residual SD", "alpha": "Overdispersion α"}
        return {
            names[term]
            if term in names
            else f"{term.replace('sd(', 'SD(', 1).replace('cor(', 'Cor(', 1)}: {group}": value
            for (group, term), value in self.variances(method=None)["estimate"].items()
        }

    @property
    def notes(self) -> list[str]:
        return [*mixed_notes(self.design, self.solution), *super().notes]

    def expected(self, block: Block) -> Array:
        with np.errstate(over="ignore"):
            return self.family.mean(self.solution.predictor(block))

    def refit(self, rows: Rows) -> Self:
        return self.solved_again(rows, self.solution.reml, self.solution.nodes)

    def solved_again(self, rows: Rows, reml: bool, nodes: int) -> Self:
        """The same model on some rows, by this criterion and with this many nodes."""
        dataset, options = self.dataset_of(rows), self.options
        if (reml, nodes) != (self.solution.reml, self.solution.nodes):
            options = options | ({"reml": reml} if self.family.is_least_squares else {"quadrature": nodes})
        solution, covariance = solve(dataset, self.groups, self.family, reml, nodes)
        return replace(self, **holding(dataset, options), solution=solution, covariance=covariance)

    def coefficients(
        self, level: float = 0.95, method: str = "wald", *, resamples: int | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """One row per fixed term. `method` is "wald", on Satterthwaite's df, or a parametric "bootstrap"."""
        require_choice("method", method, ("wald", "bootstrap"))
        if method == "wald":
            return super().coefficients(level)
        resamples = 1999 if resamples is None else resamples
        resamples = RESAMPLES[method] if resamples is None else resamples
        draws = simulated_fits(self, level, resamples, seed, lambda solution: solution.beta)
        table = percentile_table(self.estimate, draws, level, resamples)
        table.attrs["notes"] = [*self.notes, *table.attrs["notes"]]
        return table

    def variances(
        self,
        level: float = 0.95,
        method: str | None = "profile",
        *,
        resamples: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """A row for each standard deviation and correlation of the random effects, and for the residual's.

        `method` gives the intervals: "profile", of the likelihood that was maximised, "bootstrap", or None
        for no intervals, which a loaded fit can do without its rows.
        """
        solution, entries = self.solution, variances.entries_of(self.components, self.solution)
        values = variances.estimates(entries, solution)
        if method is None:
            return pd.DataFrame({"estimate": values}, variances.index_of(entries))
        require_choice("method", method, ("profile", "bootstrap"))
        if method == "profile":
            ends = variances.profile_ends(entries, solution, self.rows, level)
            name = f"profile of the {'restricted ' if solution.reml else ''}likelihood"
        else:
            resamples = RESAMPLES["bootstrap"] if resamples is None else resamples
            draws = simulated_fits(
                self, level, resamples, seed, lambda each: variances.estimates(entries, each)
            )
            ends = np.array([percentile_ends(own[~np.isnan(own)], level) for own in draws.T])
            name = f"parametric bootstrap, of {len(draws):,} simulated responses"
        table = variances.variance_table(entries, values, ends, name)
        table.attrs["notes"] = [*(self.notes[:1] if self.is_singular else ()), *table.attrs["notes"]]
        return table

    def random_effects(self, group: str | None = None) -> pd.DataFrame:
        """Conditional modes with their standard deviations: a row for each effect of each group."""
        group = self._grouping(group)
        solution, labels, tables = self.solution, self.groups[group].labels, {}
        for factor, covariances in zip(solution.structure.factors, solution.effect_covariances, strict=True):
            for term, place in factor.terms.items() if factor.name == group else ():
                weights = solution.structure.terms[term].to_design
                modes = weights @ factor.of(solution.effects)[place]
                spreads = np.einsum("ij,jkg,ik->ig", weights, covariances[place, place], weights).clip(0)
                for name, mode, own in zip(self.components[term].names, modes, spreads, strict=True):
                    tables[name] = pd.DataFrame(
                        {"estimate": mode, "sd": np.sqrt(own * solution.variance)}, labels
                    )
        return pd.concat(tables, names=["term", group])

    @streams
    def predict(self, data: Any = None, conditional: bool = True) -> pd.Series:
        """The mean response, with each group's effects or, unless `conditional`, with effects of zero.

        A group that is new, or missing, has effects of zero.
        """
        if conditional:
            return super().predict(data)
        block, index = (self.rows.whole(), None) if data is None else super()._encode(data)
        table = pd.DataFrame(self.expected(replace(block, groups={})), block.label)
        return (table if index is None else spread(table, block, index))[0].rename(self.design.response.label)

    def intervals(
        self, data: Any = None, kind: str = "confidence", level: float = 0.95, conditional: bool = True
    ) -> pd.DataFrame:
        """Intervals for a group's mean response or, with kind="prediction", for a new observation in it.

        They count the uncertainty of its effects, which for a new group is their whole variance. Unless
        `conditional`, the mean is at effects of zero, and the new observation is of a new group.
        """
        encode = self._encode if conditional else super()._encode
        block, index = (self.rows.whole(), None) if data is None else encode(data)
        is_known = conditional and any((block.groups[name] >= 0).any() for name in self.groups)
        known = Conditional.of(self.solution, self.rows) if is_known else None
        table = prediction.intervals(self.estimate, self.solution, known, block, kind, level, conditional)
        return table.set_axis(block.label) if index is None else spread(table, block, index)

    def observations(self) -> pd.DataFrame:
        """Each observation's conditional fitted mean, residual and influence."""
        return prediction.observations(self.solution, self.rows)

    def dfbetas(self) -> pd.DataFrame:
        """How far each observation moves each coefficient, in standard errors, with the variances fixed."""
        return prediction.dfbetas(self.estimate, self.solution, self.rows)

    def anova(self, type: int = 2, method: str | None = None) -> pd.DataFrame:
        """A Wald test of each fixed term: F on Satterthwaite's df, or chi-square for a binomial or counts."""
        method, fit = choose_method(self.estimate, method, "wald"), self
        if type == 3 and depends_on_coding(self.design):
            fit = self.refit(self.rows.map(lambda part: part, self.design.layout.sum_coded()))
        return anova(fit.estimate, None, type, method)

    def effects(self, variables: Sequence[str] | None = None, *more: Any, **options: Any) -> pd.DataFrame:
        """Average marginal effects of the fixed terms' variables, at random effects of zero."""
        fixed = list(dict.fromkeys(name for term in self.design.terms for name in term.variables))
        for name in [variables] if isinstance(variables, str) else variables or ():
            require_choice("The variable", name, fixed)
        table = super().effects(fixed if variables is None else variables, *more, **options)
        self._annotate(table)
        return table

    def means(self, factor: str, *more: Any, **options: Any) -> Means:
        """A factor's adjusted means at random effects of zero, with their contrasts."""
        found = super().means(factor, *more, **options)
        self._annotate(found.means)
        return found

    def _annotate(self, table: pd.DataFrame) -> None:
        table.attrs["notes"] = [*table.attrs["notes"], *mixed_notes(self.design, self.solution)]
        if not self.family.is_least_squares:
            table.attrs["qualifier"] = ", at random effects of zero"

    def _grouping(self, name: str | None) -> str:
        """A grouping's name, from that name in any order, or from the inner column of a nested one."""
        if name is None and len(self.groups) > 1:
            raise DataError(f"Name the grouping: {listing(map(repr, self.groups), 'or')}.")
        if name in self.groups or name is None:
            return name or next(iter(self.groups))
        alike = [key for key, own in self.groups.items() if set(own.columns) == set(str(name).split(":"))]
        alike = alike or [key for key, own in self.groups.items() if own.columns[-1] == name]
        require_choice("The grouping", alike[0] if len(alike) == 1 else name, self.groups)
        return alike[0]

    def _statistics(self) -> dict[str, float]:
        solution, nobs = self.solution, self.nobs
        shares = variances.shares(solution, solution.explained * nobs / (nobs - 1))
        test = overall_test(self.estimate)
        shares |= {"df": test.df, "statistic": test.statistic, "p": test.p}
        if self.covariance.small_sample is not None:
            shares["denominator_df"] = test.denominator_df or np.nan
        if self.family.is_least_squares:
            return shares | {"sigma": np.sqrt(solution.variance)}
        return shares | ({"alpha": solution.point[-1]} if self.family.nuisance else {})

    def _encode(self, data: Any, response: bool = False) -> tuple[Block, pd.Index]:
        block, index = super()._encode(data, response)
        return with_new_codes(self.groups, block, open_table(data, na=self.design.na)), index

    def _heading(self) -> list[str]:
        counts = listing(f"{count:,} of {name}" for name, count in self.group_counts.items())
        return [*super()._heading(), f"Groups: {counts}."]

    def _text(self, table: pd.DataFrame | None, footing: list[str]) -> str:
        return super()._text(table, [*text_table(self.variances(method=None)).split("\n"), "", *footing])

    def _repr_html_(self) -> str:
        table = cells(self.variances(method=None)).to_html()
        return super()._repr_html_().replace("</table>", f"</table>{table}", 1)

    def _headline(self) -> str:
        line = super()._headline()
        return line.replace("log-likelihood", "REML log-likelihood") if self.solution.reml else line

    def _caption(self, level: float, method: str) -> str:
        return super()._caption(level, method).replace("the bootstrap", "the parametric bootstrap")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GeneralisedMixedFit(Ratios, MixedFit):
    """What `mixed` gives for counts."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialMixedFit(GeneralisedMixedFit, Classifier):
    """What `mixed` gives for the binomial family."""


def fit_class(family: ScalarFamily) -> type[MixedFit]:
    if family.is_least_squares:
        return MixedFit
    return BinomialMixedFit if family.name == "binomial" else GeneralisedMixedFit
