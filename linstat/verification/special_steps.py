"""Steps that only some fits have, and that need their rows in memory."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp
from scipy.sparse import diags_array

from linstat.core.block import scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.models.regression import RegressionFit
from linstat.solvers.climb import constants
from linstat.solvers.linear import inverse_root
from linstat.verification.audit import Audit, firth_score, sums_at
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.noise import coef_noise
from linstat.verification.row_steps import X, information, loglik
from linstat.verification.rowwise import rowwise
from linstat.verification.sheet import Sheet
from linstat.verification.symbolic import T, inverse, log_det, matrices

SECOND_OPTIMISER = "Another optimiser finds the same maximum"
OPTIMISER_TOLERANCE = 1e-5
"""In standard errors. A method that sees no second derivative settles fewer digits than Newton's."""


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
    check = compared(
        "Normal equations",
        fit.coef,
        np.where(fit.coef.isna(), np.nan, coef),
        TOLERANCE,
        reason,
        against="derivation",
        scale=found.coef_scale,
    )
    text = (
        r"The score is linear in $\bm{\beta}$, so setting it to zero gives the normal equations and a "
        "closed form."
    )
    text += r" The diagonal matrix $\bm{A}$ holds each row's weight times its frequency." * (middle != 1)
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
    top = compared(
        "RSS/n maximises the likelihood",
        (found.nuisance + rise / curvature) * unit,
        likeliest * unit,
        TOLERANCE,
        reason,
        against="derivation",
    )
    reason = "The square of the reported sigma, against RSS/(n − p)."
    reported = compared(
        "RSS/(n − p) is the reported variance",
        sigma**2,
        unbiased * unit,
        TOLERANCE,
        reason,
        against="derivation",
    )
    text = (
        r"The likelihood is highest at $\hat\sigma^2$, which the log-likelihood and AIC use. It is too "
        "small on "
        "average, because the fit has taken $p$ of the residuals' $n$ degrees of freedom. Standard "
        "errors use the "
        rf"unbiased $s^2$, which here is {100 * len(turn) / (fit.nobs - len(turn)):.2g}% larger."
    )
    yield from sheet.step("Two estimates of the variance", text, top, reported)


def firth_penalty(fit: RegressionFit, found: Audit) -> list[Check]:
    """The objective that Firth's fit maximises."""
    model, rows, gamma = fit.solution.model, fit.rows, fit.solution.gamma
    # The determinant depends on the columns, so take it on the solver's.
    sheet = Sheet({loglik: found.loglik, information: np.asarray(model.evaluate(rows, gamma).curvature)})
    penalised = sheet.let(sp.Symbol(r"\ell^{*}"), loglik + log_det(information) / 2)
    solver = constants(model, rows) - model.evaluate(rows, gamma).loss
    text = (
        r"Firth's fit maximises $\ell^{*}$, which has a maximum even under separation. From here on $\bm{U}$ "
        "is its gradient."
    )
    reason = "The solver's objective against the displayed formula."
    check = compared(
        "Penalised log-likelihood",
        solver,
        penalised,
        TOLERANCE,
        reason,
        against="derivation",
        scale=found.loglik_scale,
    )
    return sheet.step("Firth's penalty", text, check)


def second_optimiser(fit: RegressionFit, found: Audit) -> Check:
    """L-BFGS on the derived log-likelihood, from some standard errors away."""
    from scipy import optimize

    frame, root, rows, name = found.frame, np.asarray(found.root), fit.rows, SECOND_OPTIMISER
    block, panel, eta = frame.view(rows.whole())
    origin = 0 if frame.step is None else frame.step

    def objective(move: Array) -> tuple[float, Array]:
        if fit.solution.model.firth:
            moved = replace(frame, step=origin + root @ move)
            sums = sums_at(moved, Rows.of(rows.whole()), found.nuisance)
            if (inner := inverse_root(sums.expected)) is None:
                return np.inf, move
            value = sums.loglik - np.log(inner.diagonal()).sum()
            slope = sums.score + firth_score(moved, rows, found.nuisance, inner @ inner.T)
        else:
            moved_eta = eta + panel.times((root @ move).reshape(eta.shape[1], -1).T)
            each = rowwise(frame.family, block, moved_eta, found.nuisance)
            value = scaled(each.logdensity(), block.count).sum()
            slope = panel.back(scaled(each.score(), block.count)).ravel("F")
        return (found.sums.loglik - value, -slope @ root) if np.isfinite(value) else (np.inf, move)

    start = np.random.default_rng(0).normal(size=len(root))
    start *= 3 / np.linalg.norm(start)
    while not objective(start)[0] < 50 and np.linalg.norm(start) > 1e-3:  # stay where the density exists
        start /= 2
    options = {"gtol": 1e-7, "ftol": 0, "maxiter": 300}
    end = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    # The last digits of the log-likelihood are noise, so finish on its gradient alone.
    options = {"fatol": 1e-8, "ftol": 0, "maxfev": 100}
    finish = optimize.root(lambda move: objective(move)[1], end, method="df-sane", options=options)
    if not np.linalg.norm(finish.fun) < OPTIMISER_TOLERANCE / 10:
        return not_comparable(name, "L-BFGS did not converge on these data.", against="L-BFGS")
    gain, level = objective(0 * start)[0] - objective(finish.x)[0], TOLERANCE * found.loglik_scale
    if gain < -level:
        return not_comparable(name, "There is more than one maximum, and it found a lower.", against="L-BFGS")
    coef = frame.coef.ravel("F") + frame.to_design @ (origin + root @ finish.x)
    reason = (
        "SciPy's L-BFGS on the derived log-likelihood, started up to three standard errors away. The gap is "
        "in standard errors."
    )
    reason += f" It reached a maximum that is higher by {gain:.3g}." * bool(gain > level)
    scale = np.maximum(np.linalg.norm(frame.to_design @ root, axis=1), 1e-9 * found.coef_scale)
    return compared(
        name,
        fit.coef,
        np.where(fit.coef.isna(), np.nan, coef),
        OPTIMISER_TOLERANCE,
        reason,
        against="L-BFGS",
        scale=scale,
        noise=coef_noise(found) * found.coef_scale / scale,
    )
