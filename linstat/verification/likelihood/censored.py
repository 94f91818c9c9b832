"""The censored normal's density, and a table drawn from it."""

import numpy as np
import sympy as sp

import linstat
from linstat.core.types import Array
from linstat.likelihood.censored import CensoredNormal
from linstat.verification.derivation.densities import mu, y
from linstat.verification.derivation.simulation import Experiment, of_likelihood
from linstat.verification.derivation.symbolic import TWO_PI, NormalCdf
from linstat.verification.likelihood.density import Case, CaseDensity

sigma, z, lower, upper = sp.symbols(r"\sigma z_i L U")


def density(family: CensoredNormal) -> CaseDensity:
    low, high = family.lower, family.upper
    normal = sp.exp(-(z**2) / 2) / (sigma * sp.sqrt(TWO_PI))
    cases = [Case(r"y_i \text{ is seen}", lambda v: (low < v) & (v < high), normal, {z: (y - mu) / sigma})]
    if np.isfinite(low):
        cases.append(Case(r"y_i \le L", lambda v: v <= low, NormalCdf(z), {z: (lower - mu) / sigma}))
    if np.isfinite(high):
        cases.append(Case(r"y_i \ge U", lambda v: v >= high, NormalCdf(z), {z: (mu - upper) / sigma}))
    said = (
        r"a normal variable with mean $\mu_i$ and standard deviation $\sigma$, of which only the side is "
        r"known at or past a limit, $L$ below or $U$ above. "
        r"$\Phi$ is the normal distribution function and $\varphi$ its density"
    )
    return CaseDensity(
        said, {mu: "identity", sigma: "log"}, tuple(cases), lambda v: {y: v, lower: low, upper: high}
    )


def experiment(rng: np.random.Generator) -> Experiment:
    def draw(eta: Array) -> Array:
        return np.maximum(rng.normal(eta[:, 0], np.exp(eta[:, 1])), 0)

    setting = r"with $\sigma = 1$ and censoring below at 0"
    return of_likelihood(lambda *given: linstat.tobit(*given, lower=0), draw, [0.0], setting, rng)
