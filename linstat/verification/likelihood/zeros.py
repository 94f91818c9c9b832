"""The densities of zero-inflated and hurdle counts, and tables drawn from them."""

import numpy as np
import sympy as sp

import linstat
from linstat.likelihood.zeros import Hurdle, TwoPartCounts, ZeroInflated
from linstat.verification.derivation.densities import mu, y
from linstat.verification.derivation.simulation import Experiment, of_likelihood
from linstat.verification.likelihood.density import Case, CaseDensity

pi, alpha, nothing = sp.symbols(r"\pi_i \alpha q_i")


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
    cases = tuple(
        Case(name, holds, density, {nothing: none} if density.has(nothing) else {})
        for name, holds, density in (
            ("y_i = 0", lambda v: v == 0, zero),
            ("y_i > 0", lambda v: v > 0, scale * count),
        )
    )
    return CaseDensity(f"{said}, whose own chance of a zero is $q_i$", parameters, cases, lambda v: {y: v})


def inflated_experiment(rng: np.random.Generator) -> Experiment:
    return of_likelihood(
        lambda *given: linstat.glm(*given, family="poisson", zero="~ 1"),
        lambda eta: ZeroInflated().draw(eta, rng),
        [-0.5],
        "for the log of a Poisson mean, and the log-odds of an excess zero are -0.5",
        rng,
    )


def hurdle_experiment(rng: np.random.Generator) -> Experiment:
    return of_likelihood(
        lambda *given: linstat.glm(*given, family="poisson", hurdle="~ 1"),
        lambda eta: Hurdle().draw(eta, rng),
        [0.5],
        "for the log of a Poisson mean, and the log-odds of a positive count are 0.5",
        rng,
    )
