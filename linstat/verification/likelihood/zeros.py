"""The densities of zero-inflated and hurdle counts, and tables drawn from them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

import linstat
from linstat.core.errors import require_choice
from linstat.core.types import Array
from linstat.likelihood.zeros import Hurdle, TwoPartCounts, ZeroInflated
from linstat.verification.derivation.densities import mu, y
from linstat.verification.derivation.simulation import Experiment, of_likelihood
from linstat.verification.derivation.symbolic import Values, evaluate, logarithm_of
from linstat.verification.likelihood.density import Case, CaseDensity

ALPHA = 0.5
"""The overdispersion of simulated counts."""
pi, alpha, nothing, any_zero, widening = sp.symbols(r"\pi_i \alpha q_i p_i g_i")


class _Compact(CaseDensity):
    """Its derivatives keep their abbreviations and their factors. Multiplied out, they run off the page."""

    def values(self, y: Array, predictors: Array) -> Iterator[tuple[Array, Values]]:
        """1 - q is worked out whole, since for a tiny mean the subtraction would leave no digits."""
        for case, (rows, values) in zip(self.cases, super().values(y, predictors), strict=True):
            if nothing in case.where:
                less_one = np.expm1(evaluate(logarithm_of(case.where[nothing]), values))
                values = {**values, nothing - 1: less_one, 1 - nothing: -less_one}
            yield rows, values

    def _along(self, expressions: list[sp.Expr], predictor: int) -> list[sp.Expr]:
        parameter, name = list(self.parameters.items())[predictor]
        slope = pi * (1 - pi) if name == "logit" else parameter
        derivatives = []
        for case, expression in zip(self.cases, expressions, strict=True):
            rates = {parameter: slope}
            for symbol, meaning in case.where.items():
                if symbol != nothing:
                    rates[symbol] = sp.factor(sum(_terms(meaning, rates)))
                elif parameter == alpha:
                    rates[symbol] = symbol * widening
                else:
                    rates[symbol] = symbol * sum(_terms(logarithm_of(meaning), rates))
                if symbol == widening and parameter == alpha:  # its own derivative holds it again
                    rates[symbol] = sp.factor(rates[symbol] + meaning) - symbol
            # Apart, the count's own rational terms would cancel one another where counts are large.
            terms = list(_terms(expression, rates))
            others = [term for term in terms if term.has(sp.polygamma, sp.log, *case.where)]
            rational = [term for term in terms if term not in others]
            derivatives.append(sp.Add(*others) + sp.factor(sp.Add(*rational)))
        return derivatives


def _terms(expression: sp.Expr, rates: dict[sp.Symbol, sp.Expr]) -> Iterator[sp.Expr]:
    """Of a derivative by the chain rule, given how fast each symbol changes."""
    for term in sp.Add.make_args(expression):
        for symbol, rate in rates.items():
            if (slope := term.diff(symbol)).has(sp.polygamma, sp.log):  # one denominator would be longer
                yield from (each * rate for each in sp.Add.make_args(slope))
            else:
                yield sp.factor(slope * rate)


def inflated(family: TwoPartCounts) -> CaseDensity:
    said = r"an excess zero with probability $\pi_i$, and otherwise"
    return _density(family, said, pi + (1 - pi) * nothing, 1 - pi)


def hurdle(family: TwoPartCounts) -> CaseDensity:
    said = r"zero with probability $1 - \pi_i$, and otherwise a positive value of"
    return _density(family, said, 1 - pi, pi / (1 - nothing))


def _density(family: TwoPartCounts, said: str, zero: sp.Expr, scale: sp.Expr) -> CaseDensity:
    parameters = {mu: "log", pi: "logit"}
    if family.overdispersed:
        parameters[alpha], size = "log", 1 / alpha
        said += r" a negative binomial count with mean $\mu_i$ and variance $\mu_i + \alpha \mu_i^2$"
        ways = sp.gamma(y + size) / (sp.gamma(size) * sp.gamma(y + 1))
        count, none = ways * (alpha * mu) ** y * (1 + alpha * mu) ** (-y - size), (1 + alpha * mu) ** -size
    else:
        said += r" a Poisson count with mean $\mu_i$"
        count, none = mu**y * sp.exp(-mu) / sp.gamma(y + 1), sp.exp(-mu)
    where = {nothing: none}
    if family.overdispersed:  # the slope of log q in log α
        where = {widening: sp.Add(*_terms(logarithm_of(none), {alpha: alpha}))} | where
    at_zero = (any_zero, where | {any_zero: zero}) if zero.has(nothing) else (zero, {})
    cases = (
        Case("y_i = 0", lambda v: v == 0, *at_zero),
        Case("y_i > 0", lambda v: v > 0, scale * count, where if scale.has(nothing) else {}),
    )
    return _Compact(f"{said}, whose own chance of a zero is $q_i$", parameters, cases, lambda v: {y: v})


def inflated_experiment(rng: np.random.Generator, family: str = "poisson") -> Experiment:
    return _experiment(ZeroInflated, family, -0.5, rng)


def hurdle_experiment(rng: np.random.Generator, family: str = "poisson") -> Experiment:
    return _experiment(Hurdle, family, 0.5, rng)


def _experiment(
    kind: type[TwoPartCounts], family: str, log_odds: float, rng: np.random.Generator
) -> Experiment:
    require_choice("family", family, ("poisson", "negative_binomial"))
    truth = kind(overdispersed=family == "negative_binomial")
    options: dict[str, Any] = {"family": family, truth.zero_part.name: "~ 1"}
    mean = rf"a negative binomial mean with $\alpha = {ALPHA}$" if truth.overdispersed else "a Poisson mean"
    return of_likelihood(
        partial(linstat.glm, **options),
        lambda eta: truth.draw(eta, rng),
        [log_odds, np.log(ALPHA)][: truth.predictors - 1],
        f"for the log of {mean}, and the log-odds of {truth.zero_part.event} are ${log_odds}$",
        rng,
    )
