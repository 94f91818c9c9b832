"""Each family's density, and what SymPy derives from it. Nothing here is shared with the solvers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.verification.derivation.symbolic import (
    TWO_PI,
    NormalCdf,
    Values,
    evaluate,
    factored,
    logarithm_of,
    unbounded,
)

y, mu, eta = sp.symbols(r"y_i \mu_i \eta_i")
weight, trials = sp.symbols("a_i m_i")
variance, phi, alpha = sp.symbols(r"\sigma^2 \phi \alpha")


def _gaussian(a: sp.Expr, m: sp.Expr) -> sp.Expr:
    return sp.exp(-a * (y - mu) ** 2 / (2 * variance)) / sp.sqrt(TWO_PI * variance / a)


def _gamma(a: sp.Expr, m: sp.Expr) -> sp.Expr:
    shape = a / phi
    return (shape * y / mu) ** shape * sp.exp(-shape * y / mu) / (y * sp.gamma(shape))


def _binomial(a: sp.Expr, m: sp.Expr) -> sp.Expr:
    ways = 1 if m == 1 else sp.binomial(m, m * y)
    return (ways * mu ** (m * y) * (1 - mu) ** (m * (1 - y))) ** a


def _poisson(a: sp.Expr, m: sp.Expr) -> sp.Expr:
    return (mu**y * sp.exp(-mu) / sp.factorial(y)) ** a


def _negative_binomial(a: sp.Expr, m: sp.Expr) -> sp.Expr:
    ways = sp.gamma(y + 1 / alpha) / (sp.gamma(1 / alpha) * sp.factorial(y))
    return (ways * (alpha * mu) ** y / (1 + alpha * mu) ** (y + 1 / alpha)) ** a


def _quasipoisson(a: sp.Expr, m: sp.Expr) -> sp.Expr:
    return (mu**y * sp.exp(-mu)) ** (a / phi)


def _quasibinomial(a: sp.Expr, m: sp.Expr) -> sp.Expr:
    return (mu**y * (1 - mu) ** (1 - y)) ** (a * m / phi)


class Density(NamedTuple):
    formula: Callable[[sp.Expr, sp.Expr], sp.Expr]
    """Of a response with mean μ, given the row's weight and its number of trials."""
    said: str
    """What follows "The response is" on the page."""


DENSITIES = {
    "gaussian": Density(_gaussian, r"normal, with mean $\mu_i$ and variance $\sigma^2$"),
    "gamma": Density(_gamma, r"gamma, with mean $\mu_i$ and variance $\phi\mu_i^2$"),
    "binomial": Density(_binomial, r"1 with probability $\mu_i$, and else 0"),
    "poisson": Density(_poisson, r"Poisson, with mean $\mu_i$"),
    "quasipoisson": Density(_quasipoisson, r"any amount with mean $\mu_i$ and variance $\phi\mu_i$"),
    "quasibinomial": Density(
        _quasibinomial, r"any share with mean $\mu_i$ and variance $\phi\mu_i(1 - \mu_i)$"
    ),
    "negative_binomial": Density(
        _negative_binomial, r"negative binomial, with mean $\mu_i$ and variance $\mu_i + \alpha\mu_i^2$"
    ),
}


class SymbolicLink(NamedTuple):
    mean: sp.Expr
    in_mean: dict[sp.Expr, sp.Expr]
    """How the mean's derivative is put in terms of the mean."""
    rest: sp.Expr | None = None
    """For a probability, 1 - μ in a form that does not round to zero."""
    edges: tuple[float, float] = (-np.inf, np.inf)
    """The η past which a probability is within 1e-100 of 0 or 1."""


LINKS = {
    "identity": SymbolicLink(eta, {}),
    "log": SymbolicLink(sp.exp(eta), {sp.exp(eta): mu}),
    "inverse": SymbolicLink(1 / eta, {eta: 1 / mu}),
    "logit": SymbolicLink(
        1 / (1 + sp.exp(-eta)), {sp.exp(-eta): (1 - mu) / mu}, 1 / (1 + sp.exp(eta)), (-231, 231)
    ),
    "probit": SymbolicLink(NormalCdf(eta), {}, NormalCdf(-eta), (-21.3, 21.3)),
    "cloglog": SymbolicLink(
        1 - sp.exp(-sp.exp(eta)), {sp.exp(-sp.exp(eta)): 1 - mu}, sp.exp(-sp.exp(eta)), (-231, 5.44)
    ),
}


@dataclass(frozen=True, eq=False)
class Derived:
    """One row's log-likelihood and its derivatives in the linear predictor η."""

    link: SymbolicLink
    density: sp.Expr
    logdensity: sp.Expr
    slope: sp.Expr
    """dμ/dη."""
    score: sp.Expr
    observed: sp.Expr
    expected: sp.Expr
    nuisance: sp.Symbol | None
    """The density's other parameter: σ², φ or α."""
    nuisance_score: sp.Expr | None
    nuisance_information: sp.Expr | None

    def values(self, block: Block, predictor: Array, nuisance: float) -> Values:
        """What its symbols stand for in these rows."""
        values: Values = {y: block.y, eta: predictor, weight: block.weight, trials: block.trials}
        values |= {self.nuisance: np.float64(nuisance), mu: evaluate(self.link.mean, values)}
        if self.link.rest is not None:
            rest = evaluate(self.link.rest, values)
            if self.link is LINKS["cloglog"]:
                values[mu] = -np.expm1(-np.exp(predictor))
            values |= {1 - mu: rest, y - mu: block.y * rest - (1 - block.y) * values[mu]}
        elif self.link is LINKS["log"]:
            values[sp.log(mu)] = predictor  # a mean may underflow where the count is zero
        return values

    def within_reach(self, response: Array, predictor: Array) -> Array:
        """η, brought in to where floats still serve for rows that are predicted with certainty."""
        low, high = self.link.edges
        return np.clip(
            predictor, np.where(response == 0, low, 1e3 * low), np.where(response == 1, high, 1e3 * high)
        )

    def each(self, expression: sp.Expr, values: Values) -> Array:
        """An expression's value in every row. Far in a probability's tails, SymPy's own numbers take over."""
        found = np.array(np.broadcast_to(evaluate(expression, values), len(values[y])))
        low, high = self.link.edges
        for row in np.flatnonzero((values[eta] < low) | (values[eta] > high)).tolist():
            vanishing = self.link is LINKS["cloglog"] and values[eta][row] < 0  # the mean is then the hazard
            mean = sp.exp(eta) if vanishing else self.link.mean
            given = {symbol: values[symbol] for symbol in (y, eta, weight, trials)}
            found[row] = unbounded(expression.xreplace({1 - mu: self.link.rest, mu: mean}), given, row)
        return found


def derived_for(family: Family, block: Block) -> Derived:
    """The derivation that fits these rows. A negative binomial at α = 0 has the Poisson's."""
    name = "poisson" if family.overdispersion == 0 else family.name
    return derive(name, family.link, block.weight is not None, block.trials is not None)


@cache
def derive(family: str, link_name: str, weighted: bool = False, grouped: bool = False) -> Derived:
    """Take the density's logarithm, and differentiate it twice.

    >>> derive("binomial", "logit").score
    -\\mu_i + y_i
    """
    link = LINKS[link_name]
    density = DENSITIES[family].formula(weight if weighted else sp.S.One, trials if grouped else sp.S.One)
    logdensity = logarithm_of(density)
    slope = factored(link.mean.diff(eta).xreplace(link.in_mean), mu)

    def along(expression: sp.Expr) -> sp.Expr:
        return expression.diff(mu) * slope + expression.diff(eta)

    score = factored(logdensity.diff(mu) * slope, mu)
    observed = -along(score)
    expected = factored(observed.xreplace({y: mu}), mu)  # it is linear in y, whose expectation is μ
    if score.has(eta):  # multiplied out, this would be long and would cancel in the tails
        factors = sp.Add.make_args(logarithm_of(score.diff(y)))
        observed = expected - score * sp.Add(*(factored(along(factor), mu) for factor in factors))
    else:
        observed = factored(observed, mu)
    nuisance = next((symbol for symbol in (variance, phi, alpha) if density.has(symbol)), None)
    rise = information = None
    if nuisance is not None:
        rise = logdensity.diff(nuisance)
        # The second derivative in α loses all its digits near zero, and the squared score does not.
        information = rise**2 / (weight if weighted else 1) if nuisance == alpha else -rise.diff(nuisance)
    return Derived(link, density, logdensity, slope, score, observed, expected, nuisance, rise, information)
