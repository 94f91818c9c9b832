"""The density of ordered classes, and a table drawn from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from scipy import special

import linstat
from linstat.core.types import Array
from linstat.likelihood.cumulative import Cumulative
from linstat.verification.derivation.simulation import Experiment, of_likelihood
from linstat.verification.derivation.symbolic import NormalCdf, Operator, Values, evaluate
from linstat.verification.likelihood.density import Case, CaseDensity

low, high, chance = sp.symbols("u_i v_i p_i")


class LogisticCdf(Operator):
    written = r"\Lambda(#)"
    compute = staticmethod(special.expit)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * LogisticCdf(-self.args[0])


Tail = Callable[[sp.Expr], sp.Expr]
_TAILS: dict[str, tuple[Tail, Tail, str]] = {
    "logit": (LogisticCdf, lambda z: LogisticCdf(-z), r"$\Lambda(z) = 1 / (1 + e^{-z})$"),
    "probit": (NormalCdf, lambda z: NormalCdf(-z), r"$\Phi$, the normal's, whose density is $\varphi$"),
    "cloglog": (lambda z: 1 - sp.exp(-sp.exp(z)), lambda z: sp.exp(-sp.exp(z)), r"$1 - \exp(-e^z)$"),
}
"""The latent error's distribution function, 1 less that, and how the page names it."""


@dataclass(frozen=True, eq=False)
class CutDensity(CaseDensity):
    """A row's density reads only the two cuts around its class, each a difference of the fit's predictors."""

    family: Cumulative

    @property
    def definitions(self) -> list[str]:
        mean = r"\bm{x}_i^{\top} \bm{\beta}"
        return [
            rf"u_i = \eta_{{i1}} = \theta_{{y_i - 1}} - {mean}",
            rf"v_i = \eta_{{i2}} = \theta_{{y_i}} - {mean}",
        ]

    def linking(self, offset: bool) -> str:
        cuts = "A row's two linear predictors are the cutpoints around its class, less its latent mean."
        return f"{cuts} The offset is added to that mean." if offset else cuts

    def assembly(self, total: str) -> str:
        return (
            r"With $\bm{x}_{ik}$ the gradient of $\eta_{ik}$ in the cutpoints and the slopes, the score "
            rf"$\bm{{U}}$ is ${total} \sum_k s_{{ik}} \bm{{x}}_{{ik}}$, and the information $\bm{{J}}$ is "
            rf"${total} \sum_{{k,l}} w_{{ikl}} \bm{{x}}_{{ik}} \bm{{x}}_{{il}}^{{\top}}$."
        )

    def values(self, y: Array, predictors: Array) -> Iterator[tuple[Array, Values]]:
        over = _TAILS[self.family.link][1]
        cuts = np.einsum("nkm,nm->nk", self._weights(y), predictors)
        for case, (rows, values) in zip(self.cases, super().values(y, cuts), strict=True):
            if case.where[chance].has(low) and case.where[chance].has(high):
                from_above = evaluate(over(low) - over(high), values)  # which keeps its digits in that tail
                values[chance] = np.where(values[low] > 0, from_above, values[chance])
            yield rows, values

    def expand(self, y: Array, predictors: Array) -> tuple[Array, Array, Array]:
        weights, (logdensity, score, curvature) = self._weights(y), super().expand(y, predictors)
        return logdensity, np.einsum("nk,nkm->nm", score, weights), weights.mT @ curvature @ weights

    def _weights(self, y: Array) -> Array:
        """Of each row's two cuts on the fit's predictors. An end class's missing cut has none."""
        cuts = np.eye(self.family.predictors)
        cuts[:, 0] = -1
        return np.pad(cuts, ((1, 1), (0, 0)))[y.astype(int)[:, None] + [0, 1]]


def density(family: Cumulative) -> CaseDensity:
    (under, over, named), last = _TAILS[family.link], family.classes - 1
    cases = (
        Case("y_i = 1", lambda v: v == 0, chance, {chance: under(high)}),
        Case("1 < y_i < K", lambda v: (v > 0) & (v < last), chance, {chance: under(high) - under(low)}),
        Case("y_i = K", lambda v: v == last, chance, {chance: over(low)}),
    )
    said = (
        r"one of $K$ ordered classes: class $k$ if a latent value falls between the cutpoints "
        r"$\theta_{k-1}$ and $\theta_k$. That value is $\bm{x}_i^{\top} \bm{\beta}$ plus an error with the "
        rf"distribution function {named}"
    )
    return CutDensity(said, {low: "identity", high: "identity"}, cases, lambda v: {}, family)


def experiment(rng: np.random.Generator, link: str = "logit") -> Experiment:
    family = Cumulative(link, classes=3)
    found = of_likelihood(
        lambda formula, data: linstat.ordinal(formula, data, link),
        lambda eta: family.draw(eta, rng),
        [1.0],
        "plus an error, which is cut at 0 and 1 into three classes",
        rng,
    )
    return replace(found, setting=found.setting.replace(r"\eta =", r"y^* ="))
