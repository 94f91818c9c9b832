"""Zero-inflated and hurdle counts, which `glm` fits when it is given `zero` or `hurdle`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.block import scaled
from linstat.core.errors import ConvergenceError, DataError, SeparationError
from linstat.design.dataset import prepare
from linstat.design.roles import Roles
from linstat.likelihood.counts import NegativeBinomial, Poisson
from linstat.likelihood.family import ScalarFamily
from linstat.likelihood.zeros import Hurdle, TwoPartCounts, ZeroInflated
from linstat.models.catalogue import MODELS, ModelSpec
from linstat.models.failures import require_support
from linstat.models.fit import spread, streams
from linstat.models.likelihood.fit import LikelihoodFit, for_parts
from linstat.models.parametric import fit_likelihood
from linstat.models.regression.ratios import Ratios

MOST_COUNTS = 1000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TwoPartFit(LikelihoodFit, Ratios):
    """`coef` has the count part, then the zeros'. Predictions and effects are of the overall mean."""

    model = "glm"
    headline = ("alpha", *LikelihoodFit.headline)

    @property
    def family(self) -> TwoPartCounts:
        family = self.solution.model.family
        assert isinstance(family, TwoPartCounts)
        return family

    @property
    def ratio_kind(self) -> str:
        return "rate or odds ratio"

    @property
    def short_title(self) -> str:
        return f"{self.family.title[0].upper()}{self.family.title[1:]} regression"

    @property
    def title(self) -> str:
        """With the zeros' formula, since two fits that are compared may differ in nothing else."""
        return f"{self.short_title}, {self.family.zero_part.name} {self.design.others[0].formula}"

    @property
    def notes(self) -> list[str]:
        edge = "The counts vary no more than a Poisson's would, so α is zero and this is the Poisson fit."
        return [*super().notes, edge] if self.family.alpha_is_zero else super().notes

    @streams
    def probabilities(self, data: Any = None, up_to: int = 10) -> pd.DataFrame:
        """The probability of each count from 0 to `up_to`, and last of any more, for `data` or the rows used.

        >>> import linstat
        >>> fit = linstat.glm("y ~ 1", {"y": [0, 0, 1, 2, 3]}, family="poisson", hurdle="~ 1")
        >>> fit.probabilities(up_to=1).iloc[0].round(2).to_dict()
        {'0': 0.4, '1': 0.24, '2+': 0.36}
        """
        if not isinstance(up_to, int | np.integer) or not 0 <= up_to <= MOST_COUNTS:
            raise DataError(f"up_to is a whole number from 0 to {MOST_COUNTS:,}, not {up_to!r}.")
        block, index = (self.rows.whole(), None) if data is None else self._encode(data)
        eta = self.solution.model.predictor(block, self.solution.gamma)[1]
        below = self.family.cdf(np.arange(up_to + 1.0)[:, None], eta).T
        counts = pd.Index([*map(str, range(up_to + 1)), f"{up_to + 1}+"], name="count")
        table = pd.DataFrame(np.diff(below, prepend=0, append=1), columns=counts)
        return table.set_axis(block.label) if index is None else spread(table, block, index)

    def _heading(self) -> list[str]:
        return [f"{self.short_title}: {self.formula}", *super()._heading()[1:]]

    def _statistics(self) -> dict[str, float]:
        return super()._statistics() | ({"alpha": 0.0} if self.family.alpha_is_zero else {})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ZeroInflatedFit(TwoPartFit):
    """What `glm` gives with `zero`."""

    @property
    def spec(self) -> ModelSpec:
        return MODELS["zero_inflated"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HurdleFit(TwoPartFit):
    """What `glm` gives with `hurdle`."""

    @property
    def spec(self) -> ModelSpec:
        return MODELS["hurdle"]


def fit_two_parts(
    formula: str,
    data: Any,
    roles: Roles,
    counts: ScalarFamily,
    own: dict[str, Any],
    cov: str | None,
    lags: int | None,
    memory: int | str | None,
) -> TwoPartFit:
    """`own` has `glm`'s options, among which is `zero` or `hurdle`."""
    if own["zero"] is not None and own["hurdle"] is not None:
        raise DataError(
            "Give zero or hurdle, not both. With zero some zeros are ordinary counts; with hurdle none is."
        )
    option = "hurdle" if own["zero"] is None else "zero"
    if own["family"] not in (Poisson.name, NegativeBinomial.name):
        raise DataError(f'{option} is for counts. Give it with family="poisson" or "negative_binomial".')
    kind, likelihood = (ZeroInflatedFit, ZeroInflated) if option == "zero" else (HurdleFit, Hurdle)
    dataset = prepare(formula, data, roles, memory=memory, others=[own[option], None])
    require_support(dataset, counts)
    if not dataset.rows.parts.first(lambda part: (part.y == 0).any() or None):
        raise DataError(
            f"{dataset.design.response.label} is never zero, so there are no zeros to model. "
            f"Leave {option} out."
        )

    def fit(family: TwoPartCounts) -> TwoPartFit:
        return fit_likelihood(kind, for_parts(dataset, family), family, cov, lags, own=own)

    family = likelihood(overdispersed=isinstance(counts, NegativeBinomial))
    try:
        return fit(family).tallied()
    except (SeparationError, ConvergenceError) as failure:
        if not family.overdispersed:
            raise
        # α's logarithm cannot reach zero, so that edge is tried by itself.
        try:
            edge = fit(likelihood(alpha_is_zero=True))
        except SeparationError as plainer:
            raise (failure if isinstance(failure, SeparationError) else plainer) from None
        rose_higher = isinstance(failure, SeparationError) and failure.loglik > edge.solution.loglik + 1e-4
        if rose_higher or _alpha_score(edge) > 0:
            raise
        return edge.tallied()


def _alpha_score(fit: TwoPartFit) -> float:
    """Of a Poisson fit. If it is not positive, no overdispersion raises the likelihood."""
    family, model, gamma = fit.family, fit.solution.model, fit.solution.gamma
    return fit.rows.sum(
        lambda block: scaled(family.alpha_score(block.y, model.predictor(block, gamma)[1]), block.mass).sum()
    )
