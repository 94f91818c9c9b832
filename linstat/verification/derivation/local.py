"""The derivation of local regression: the weighted likelihood at one point."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from linstat.core.types import Array
from linstat.likelihood.continuous import Gaussian
from linstat.models.local.fit import LocalFit
from linstat.solvers.linear import inflation_of
from linstat.verification.audit.noise import UNIT
from linstat.verification.check import Check, not_comparable
from linstat.verification.derivation import densities
from linstat.verification.derivation.sheet import Sheet, formula_check, result_check
from linstat.verification.derivation.symbolic import (
    T,
    diag,
    entry,
    evaluate,
    inverse,
    length,
    matrices,
    notation,
    total,
    vector,
)

Z, y, beta, best, shares, first = matrices("Z", "y", r"\beta", r"\hat\beta", "l", "e_1")
distance, radius, robustness, kernel, sigma = sp.symbols(r"d_i h r_i k_i \hat\sigma")
positive_part = notation(r"\left(#\right)_{+}", lambda a: np.maximum(a, 0))

KERNELS = {
    "gaussian": sp.exp(-(distance**2) / (2 * radius**2)),
    "tricube": positive_part(1 - distance**3 / radius**3) ** 3,
}
DETERMINED = 1e6
"""Past this variance inflation the fit may have dropped a term, and so is not the displayed polynomial."""
REASON = "What the fit gives at one of the data's points, against the displayed formula over all rows."


def checks(fit: LocalFit) -> Iterator[Check]:
    """At a row near the middle of the data, or failing that at the first of a few others that will do."""
    formula = KERNELS[fit.kernel] * (1 if fit.robustness is None else robustness)
    ranked = np.argsort(fit.x[:, 0], kind="stable")
    for row in ranked[(np.array([0.5, 0.3, 0.7, 0.1, 0.9]) * len(ranked)).astype(int)]:
        sheet = _around(fit, row)
        with np.errstate(all="ignore"):
            weights = evaluate(formula, sheet.values)
            gram = sheet.values[Z].T * weights @ sheet.values[Z]
        if np.isfinite(gram).all() and (inflation := inflation_of(gram)) < DETERMINED:
            return _steps(sheet, fit, row, formula, UNIT * inflation)
    reason = "At each point tried, the nearby rows are too few to determine the whole polynomial."
    return iter([not_comparable("The weighted likelihood", reason, against="derivation")])


def _around(fit: LocalFit, row: int) -> Sheet:
    spreads = fit.x.std(axis=0, ddof=1)
    varies = np.ptp(fit.x, axis=0) > 0
    away = (fit.x - fit.x[row])[:, varies] / (spreads[varies] if fit.standardize else 1)
    distances, width = np.linalg.norm(away, axis=1), fit.bandwidth
    if fit.span:
        nearest = fit.window.neighbours(len(away)) - 1
        width = np.partition(distances, nearest)[nearest] * np.sqrt(max(fit.span, 1))
    away /= np.abs(away).max(axis=0)
    powers = (
        c
        for degree in range(fit.degree + 1)
        for c in combinations_with_replacement(range(away.shape[1]), degree)
    )
    terms: Array = np.column_stack([away[:, list(factors)].prod(axis=1) for factors in powers])
    values = {distance: distances, radius: np.float64(width), robustness: fit.robustness, sigma: fit.sigma}
    return Sheet(values | {Z: terms, first: np.eye(terms.shape[1])[0]})


def _steps(sheet: Sheet, fit: LocalFit, row: int, formula: sp.Expr, noise: float) -> Iterator[Check]:
    point = fit.rows.whole()[row : row + 1]
    reported, at_point = fit.weights(point), fit.intervals(point).iloc[0]
    weights = sheet.let(kernel, formula)
    check = result_check("Kernel weights", reported["kernel"], weights, REASON, 1)
    width = "the distance to the last row within the span" if fit.span else "the bandwidth"
    text = (
        "To fit at a point $x_0$, weigh each row by its distance $d_i$ from it. The kernel's width $h$ "
        f"is {width}."
    )
    if fit.robust:
        text += " The robustness weight $r_i$ discounts outliers."
    yield from sheet.step("The weights at a point", text, check)

    level, size = fit.y[row], fit.y.std() or 1.0  # measuring from a nearby response keeps the digits
    sheet.values |= {y: fit.y - level, densities.y: fit.y - level, densities.variance: size**2}
    sheet.values[beta] = np.full(
        sheet.values[Z].shape[1], size
    )  # off the maximum, where a wrong factor shows
    gaussian, family = densities.derive("gaussian", "identity"), Gaussian()
    sheet.let(densities.mu, entry(Z * beta))
    loglik = sheet.let(sp.Symbol(r"\ell(x_0)"), total(kernel * gaussian.logdensity))
    score = sheet.let(matrices("U")[0], T(Z) * vector(kernel * gaussian.score))
    at = fit.y - level, sheet.values[Z] @ sheet.values[beta]
    logs, slopes = (
        weights * family.logdensity(*at, dispersion=size**2),
        weights * family.expand(*at).score / size**2,
    )
    formulas = [
        formula_check("Weighted log-likelihood", logs.sum(), loglik, np.abs(logs).sum()),
        formula_check(
            "Weighted score", slopes @ sheet.values[Z], score, np.abs(slopes) @ np.abs(sheet.values[Z])
        ),
    ]
    sheet.let(best, inverse(T(Z) * diag(kernel) * Z) * T(Z) * diag(kernel) * y)
    value = sheet.let(sp.Symbol("\\hat f(x_0)"), T(first) * best) + level
    same = result_check(
        "The curve at the point", at_point["estimate"], value, REASON, max(size, 1e-6 * abs(value)), noise
    )
    text = (
        r"$\bm{Z}$ holds the polynomial's terms in $x_i - x_0$. Each row's normal log-density counts by its "
        "weight, so the maximum is weighted least squares, and its intercept is the curve's height at $x_0$."
    )
    yield from sheet.step("The weighted likelihood", text, *formulas, same)

    found = sheet.let(shares, diag(kernel) * Z * inverse(T(Z) * diag(kernel) * Z) * first)
    se = sheet.let(sp.Symbol(r"\mathrm{se}"), sigma * length(shares))
    text = (
        r"The height is a weighted sum $\bm{l}^{\top}\bm{y}$ of the responses, which gives its "
        "standard error."
    )
    yield from sheet.step(
        "The standard error",
        text,
        result_check(
            "Each row's share of the fit", reported["effective"], found, REASON, np.abs(found).max(), noise
        ),
        result_check("Standard error at the point", at_point["se"], se, REASON, None, noise),
    )
