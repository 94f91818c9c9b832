"""The steps that only least squares has."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp
from scipy.sparse import diags_array

from linstat.core.block import scaled
from linstat.models.regression.fit import RegressionFit
from linstat.verification.audit.sums import Audit
from linstat.verification.check import Check
from linstat.verification.derivation.family import X
from linstat.verification.derivation.sheet import Sheet, result_check
from linstat.verification.derivation.symbolic import T, inverse, matrices


def normal_equations(fit: RegressionFit, found: Audit) -> Iterator[Check]:
    """Least squares in closed form, and its two estimates of the variance."""
    frame = replace(found.frame, step=None)
    block, panel, _ = frame.view(fit.rows.whole())
    y, estimate, residuals, weights, offset = matrices("y", r"\hat\beta", "e", "A", "o")
    turn = np.asarray(found.root)  # to orthogonal columns, on which a plain inverse is accurate
    sheet = Sheet({X: panel.times(turn), y: block.y, offset: block.offset})
    sheet.values[weights] = diags_array(scaled(np.ones(len(block)), block.mass))
    middle = 1 if block.mass is None else weights
    response = y if fit.rows.glimpse(1).offset is None else y - offset
    solved = sheet.let(estimate, inverse(T(X) * middle * X) * T(X) * middle * response)
    coef = frame.to_design @ (turn @ solved) + frame.exact * frame.coef[:, 0]
    reason = "The reported estimates against the displayed formula, on well-conditioned columns."
    check = result_check(
        "Normal equations", fit.coef, np.where(fit.coef.isna(), np.nan, coef), reason, scale=found.coef_scale
    )
    text = (
        r"The score is linear in $\bm{\beta}$, so setting it to zero gives the normal equations and a "
        "closed form."
    )
    if middle != 1:
        text += r" The diagonal matrix $\bm{A}$ holds each row's weight times its frequency."
    yield from sheet.step("The normal equations", text, check)
    if fit.solution.is_exact:
        return

    n, p, rss = sp.symbols(r"n p \mathrm{RSS}")
    sheet.values |= {n: fit.nobs, p: len(turn)}
    sheet.let(residuals, response - X * estimate)
    sheet.let(rss, T(residuals) * middle * residuals)
    likeliest, unbiased = (
        sheet.let(sp.Symbol(r"\hat\sigma^2"), rss / n),
        sheet.let(sp.Symbol("s^2"), rss / (n - p)),
    )
    assert found.sums.nuisance is not None
    rise, curvature, _ = found.sums.nuisance
    unit, sigma = frame.unit**2, fit.statistics()["sigma"]
    reason = "The root of the derived score in σ², against RSS/n."
    top = result_check(
        "RSS/n maximises the likelihood", (found.nuisance + rise / curvature) * unit, likeliest * unit, reason
    )
    reason = "The square of the reported sigma, against RSS/(n − p)."
    reported = result_check("RSS/(n − p) is the reported variance", sigma**2, unbiased * unit, reason)
    text = (
        r"The likelihood is highest at $\hat\sigma^2$, which the log-likelihood and AIC use. It is too "
        "small on "
        "average, because the fit has taken $p$ of the residuals' $n$ degrees of freedom. Standard "
        "errors use the "
        rf"unbiased $s^2$, which here is {100 * len(turn) / (fit.nobs - len(turn)):.2g}% larger."
    )
    yield from sheet.step("Two estimates of the variance", text, top, reported)
