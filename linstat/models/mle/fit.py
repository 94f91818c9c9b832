"""The fit of a typed log-density."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import listing, require_choice
from linstat.design.design import PartDesign
from linstat.design.language.expression import parse
from linstat.likelihood.links import LINKS
from linstat.likelihood.typed.function import LogDensity
from linstat.likelihood.typed.integral import Integral
from linstat.likelihood.typed.likelihood import TypedLikelihood
from linstat.models.catalogue import MLE_OF_PARAMETER, ModelSpec
from linstat.models.fit import spread, streams
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.models.mle.statement import written_formulas


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MleFit(LikelihoodFit):
    """What `mle` gives. `coef` is on the scale of each link. Effects are on the first parameter."""

    model = "mle"
    abilities = LikelihoodFit.abilities | {"typed_density"}

    @property
    def family(self) -> TypedLikelihood:
        family = self.solution.model.family
        assert isinstance(family, TypedLikelihood)
        return family

    @property
    def title(self) -> str:
        return "Custom likelihood model"

    @property
    def predicts_response(self) -> bool:
        return self.family.integral.first_is_mean

    @property
    def spec(self) -> ModelSpec:
        return super().spec if self.predicts_response else MLE_OF_PARAMETER

    @property
    def formula(self) -> str:
        formulas = [self.design.formula, *(f"y {own.formula}" for own in self.design.others)]
        sides = [text[parse(text).stop :].strip() for text in formulas]
        return "; ".join(written_formulas(self.family.parts, sides))

    @property
    def notes(self) -> list[str]:
        note = integral_note(self.family.density, self.family.integral)
        return [*super().notes, note] if note else super().notes

    @streams
    def predict(self, data: Any = None, parameter: str | None = None) -> pd.Series:
        """A parameter of each row's distribution, on its own scale: by default the first.

        >>> import linstat
        >>> fit = linstat.mle("m ~ 1; log(s) ~ 1", {"y": [1, 5]}, logdensity="dnorm(y, m, s)")
        >>> fit.predict().round(3).tolist(), fit.predict(parameter="s").round(3).tolist()
        ([3.0, 3.0], [2.0, 2.0])
        """
        names, model, gamma = self.family.density.names, self.solution.model, self.solution.gamma
        require_choice("parameter", parameter := parameter or names[0], names)
        place, inverse = names.index(parameter), LINKS[self.family.parts[names.index(parameter)].link].inverse
        if data is None:
            eta = self.rows.collect(lambda block: model.predictor(block, gamma)[1][:, place])
            return pd.Series(inverse(eta), self.rows.labels(), name=parameter)
        block, index = self._encode(data)
        values = inverse(model.predictor(block, gamma)[1][:, place])
        return spread(pd.DataFrame({parameter: values}), block, index)[parameter]

    def score(self, data: Any) -> pd.Series:
        """Other rows' `log_loss`, and the errors of prediction too if the first parameter is the mean."""
        model, gamma = self.solution.model, self.solution.gamma
        block = self._scored(data, lambda rows: model.expand(rows, model.predictor(rows, gamma)[1]).loss)
        scores = super().score(data)
        scores["log_loss"] = np.average(block.columns["value"], weights=block.mass)
        return scores if self.predicts_response else scores[["nobs", "log_loss"]]

    def observations(self) -> pd.DataFrame:
        """Each observation's first parameter, residuals, and influence by one Newton step."""
        table = super().observations()
        return table if self.predicts_response else table.drop(columns="residual")

    def is_constant(self, own: PartDesign) -> bool:
        return own.names == ("Intercept",)

    def _text(self, table: pd.DataFrame | None, footing: list[str]) -> str:
        return super()._text(None if table is None else self._named(table), footing)

    def _summary_table(self) -> pd.DataFrame:
        return self._named(super()._summary_table())

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        """A lone parameter's row says which it is, as those of several do."""
        return table.rename(index={"Intercept": self.family.parts[0].linked}) if len(table) == 1 else table

    def _heading(self) -> list[str]:
        title, *rest = super(LikelihoodFit, self)._heading()
        density = self.family.density
        where = f", where {density.where}" if density.where else ""
        return [
            title,
            f"The log-density of {density.columns[0]} is {density.text}{where}.",
            *rest,
            *self._tallied(),
        ]

    def _measures(self) -> list[str]:
        linked = [part.name for part in self.family.parts if part.link != "identity"]
        values = self.constants()["estimate"]
        own = [f"{name} = {values[name]:.5g}" for name in linked if name in values]
        return [*([f"On their own scales, {listing(own)}."] if own else []), *super()._measures()]


def integral_note(density: LogDensity, integral: Integral) -> str | None:
    """What a reader must know of a log-density that is not exactly one."""
    response, *others = density.columns
    if integral.depends_on:
        note = (
            f"Warning: the density does not integrate to 1 over {response}, and its total depends on "
            f"{listing(integral.depends_on)}, so the estimates are not maximum-likelihood estimates. Look "
            "for a missing term, logarithm or minus sign."
        )
        return (
            f"{note} This does not apply if it is a joint density with {listing(others, 'or')}."
            if others
            else note
        )
    if integral.censoring and not integral.is_sound:
        column, censoring = density.columns[integral.censoring.column], integral.censoring
        return (
            f"Warning: where {column} is {censoring.seen:g} this is a density of {response}, but where it is "
            f"{censoring.other:g} it neither integrates to 1 nor is that density's tail. If those rows are "
            "censored, their term is wrong, and so are the estimates."
        )
    if integral.is_complete:
        return None
    term = f"a term free of the parameters ({-integral.log_total:+.3g} in a typical row)"
    if integral.omission and integral.support:
        upper = integral.support.upper
        trials = f"{upper.value:g}" if upper.column is None else density.columns[upper.column]
        term = f"the term {integral.omission.format(y=response, n=trials)}"
        term += " and a constant" if integral.log_total else ""
    return (
        f"The log-density leaves out {term}. That changes no estimate or test, but its log-likelihood and "
        "AIC compare only with those of the same log-density."
    )
