"""The fit of any row likelihood that is not a GLM's."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.folds import uniform
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.dataset import Dataset
from linstat.design.design import PartDesign
from linstat.inference.testing.anova import overall_test
from linstat.likelihood.links import LINKS
from linstat.likelihood.row import RowLikelihood
from linstat.models.parametric import ParametricFit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LikelihoodFit(ParametricFit):
    """A fit of any other likelihood. Its standard errors use the observed information.

    >>> import linstat
    >>> fit = linstat.tobit("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [0, 0, 2, 1, 4, 4]}, lower=0)
    >>> fit.constants().index.tolist(), fit.tallies
    (['sigma'], {'left-censored': 2, 'uncensored': 4})
    """

    abilities = ParametricFit.abilities | {"parts"}

    tallies: dict[str, int] = field(default_factory=dict)
    """The number of observations of each kind that the likelihood tells apart."""

    @property
    def spans_constant(self) -> bool:
        return True  # its R², where it is scored, is always about the mean

    def tallied(self) -> Self:
        """The fit with its `tallies` counted."""
        family, rows = self.family, self.rows

        def of(block: Block) -> dict[str, int]:
            kinds = family.tallies(family.response(block))
            return {kind: int(scaled(mask, block.count).sum()) for kind, mask in kinds.items()}

        return replace(self, tallies=rows.sum(of))

    def refit(self, rows: Rows) -> Self:
        return super().refit(rows).tallied()

    def is_constant(self, own: PartDesign) -> bool:
        """Whether a part with this design is among the `constants`."""
        return own.formula is None

    def constants(self, level: float = 0.95) -> pd.DataFrame:
        """The parameters that have no formula, such as σ. An interval is Wald's on the scale of the link."""
        model, tables = self.solution.model, []
        for place, owner in enumerate(model.owners):
            part, column = self.family.parts[owner], [model.design_spans[place].start]
            if self.is_constant(self.design.parts[owner]):
                name = (
                    part.name if part.predictors == 1 else f"{part.name}[{place - model.owners.index(owner)}]"
                )
                values, link = self.solution.beta[column], LINKS[part.link]
                table = self.estimate.table(values, model.to_design[column], level, pd.Index([name]))
                table["se"] *= np.abs(link.slope(values))
                table[["estimate", "lower", "upper"]] = link.inverse(table[["estimate", "lower", "upper"]])
                tables.append(table[_COLUMNS])
        return (pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS)).rename_axis("parameter")

    def observations(self) -> pd.DataFrame:
        """Each observation's fitted mean, residuals, and influence by one Newton step."""
        table = super().observations().drop(columns="studentized")
        table.insert(2, "quantile_residual", self.rows.collect(self.portable().quantile_residuals))
        return table

    def quantile_residuals(self, block: Block) -> Array:
        """Standard normal under the model; NaN if the likelihood has no `chances`.

        A value that has a probability of its own is given a place within it, fixed by its row's position.
        """
        eta = self.solution.model.predictor(block, self.solution.gamma)[1]
        if (chances := self.family.chances(self.family.response(block), eta)) is None:
            return np.full(len(block), np.nan)
        below, up_to = chances
        share = below + uniform(block.position, seed=1) * (up_to - below)
        return special.ndtri(np.clip(share, 1e-15, 1 - 1e-15))

    def _statistics(self) -> dict[str, float]:
        df, statistic, p, *_, denominator_df = overall_test(self.estimate)
        overall = {"residual_df": self.solution.residual_df, "df": df, "statistic": statistic, "p": p}
        if denominator_df is not None:
            overall["denominator_df"] = denominator_df
        return overall | dict(self.constants()["estimate"])

    def _heading(self) -> list[str]:
        others = zip(self.family.parts[1:], self.design.others, strict=True)
        lines = [f"The {part.name} part is {own.formula}." for part, own in others if own.formula]
        return [*super()._heading(), *lines, *self._tallied()]

    def _tallied(self) -> list[str]:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self.tallies.items())
        return [f"{counts}."] if counts else []


def for_parts(dataset: Dataset, family: RowLikelihood) -> Dataset:
    """Without the last designs, where the rows or the fit showed that the likelihood has no such parts."""
    return replace(
        dataset, design=replace(dataset.design, others=dataset.design.others[: len(family.parts) - 1])
    )


_COLUMNS = ["estimate", "se", "lower", "upper"]
