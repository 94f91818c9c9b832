"""The last steps of a derivation: that the reported estimates are the maximum, and what their covariance is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.models.regression import RegressionFit
from linstat.solvers.linear import inverse_root
from linstat.verification.audit import Audit
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.densities import derived_for, mu, weight, y
from linstat.verification.filling import filling
from linstat.verification.noise import residual_noise, se_noise
from linstat.verification.row_steps import (
    count,
    information,
    observed_information,
    row_expected,
    row_score,
    score,
)
from linstat.verification.sheet import Sheet
from linstat.verification.symbolic import evaluate, inverse, matrices, total

step, covariance, meat = matrices(r"\delta", "V", "B")
n, p, groups = sp.symbols("n p G")

AGAINST = "derivation"

_FILLINGS = {
    "HC0": "each observation's score",
    "HC1": "each observation's score",
    "HC2": "each observation's score over the root of one less its leverage",
    "HC3": "each observation's score over one less its leverage",
    "cluster": "the total score of each of the $G$ clusters",
    "HAC": "the total scores at nearby times, with Bartlett's weights",
}
_FACTORS = {"HC1": n / (n - p), "cluster": groups * (n - 1) / ((groups - 1) * (n - p))}


def solution_steps(fit: RegressionFit, found: Audit, second_optimiser: Check) -> Iterator[Check]:
    """They use all rows, and the numbers that the fit reports."""
    # Columns of one size keep the plain inverses accurate, and a size other than 1 keeps them from being idle.
    scale = 2 / np.sqrt(found.sums.expected.diagonal())
    to_design, square = found.frame.to_design * scale, np.outer(scale, scale)
    sheet = Sheet({score: found.score * scale, information: found.sums.expected * square})
    sheet.values |= {observed_information: found.curvature * square, n: fit.nobs, p: len(scale)}
    yield from _maximum(sheet, fit, found, to_design, second_optimiser)
    if fit.solution.is_exact:
        return
    if fit.family.nuisance and not fit.family.is_least_squares:
        yield from _nuisance(sheet, fit, found)
    yield from _covariance(sheet, fit, found, to_design, square)


def _maximum(sheet: Sheet, fit: RegressionFit, found: Audit, to_design: Array, second: Check) -> list[Check]:
    frame, firth = found.frame, fit.solution.model.firth
    curvature = information if found.sums.observed is None or firth else observed_information
    reached = frame.coef.ravel("F") + to_design @ sheet.let(step, inverse(curvature) * score)
    if frame.step is not None:
        reached += frame.to_design @ frame.step
    rows = f"all {fit.account.used:,} rows"
    zero = compared(
        "The score is zero",
        fit.coef,
        np.where(fit.coef.isna(), np.nan, reached),
        TOLERANCE,
        f"The estimates, against where a Newton step on the derived score over {rows} takes them.",
        against=AGAINST,
        scale=found.coef_scale,
    )
    least = float(np.linalg.eigvalsh(sheet.values[curvature])[0] / 4)
    positive = Check(
        "The information is positive definite",
        "agrees" if inverse_root(sheet.values[curvature]) is not None else "disagrees",
        least,
        0.0,
        np.nan,
        "Its least eigenvalue, with the columns scaled alike, must be above zero.",
        AGAINST,
    )
    checks = [zero, positive, second]
    if fit.solution.is_exact:
        checks.append(_exactness(fit, found))
    else:
        reason = f"The reported value, against the derived log-density summed over {rows}."
        checks.append(
            compared(
                "Maximised log-likelihood",
                fit.loglik,
                found.loglik,
                TOLERANCE,
                reason,
                against=AGAINST,
                scale=found.loglik_scale,
                noise=residual_noise(fit, found),
            )
        )
    text = (
        rf"At the maximum the {'penalised ' * firth}score $\boldsymbol{{U}}$ is zero, so Newton's step "
        r"$\boldsymbol{\delta}$ moves nothing, and the likelihood falls away in every direction."
    )
    return sheet.step("The solution", text, *checks)


def _exactness(fit: RegressionFit, found: Audit) -> Check:
    coef = np.abs(np.nan_to_num(fit.coef.to_numpy()))
    terms = fit.rows.sum(
        lambda block: scaled((np.abs(block.matrix()) @ coef + np.abs(block.y)) ** 2, block.mass).sum()
    )
    size = np.sqrt(found.sums.pearson) * found.frame.unit
    reason = "The residuals' norm, against that of the terms behind them: the fit is called exact only within rounding."
    return compared("The fit is exact", 0, size, 1e-14, reason, against=AGAINST, scale=np.sqrt(terms))


def _nuisance(sheet: Sheet, fit: RegressionFit, found: Audit) -> list[Check]:
    if found.sums.nuisance is None:
        return _edge(sheet, fit, found)
    block = fit.rows.glimpse(1)
    derived, (rise, curvature, _) = derived_for(fit.family, block), found.sums.nuisance
    name = derived.nuisance.name  # type: ignore[union-attr]
    summed = total(derived.nuisance_score if block.count is None else count * derived.nuisance_score)
    sheet.values[summed] = rise  # the audit summed this very expression over all rows
    slope = sheet.let(sp.Symbol(rf"\frac{{\partial\ell}}{{\partial {name}}}"), summed)
    reason = "linstat's value, against where a Newton step on the derived score over all rows takes it."
    check = found.nuisance_check(
        "The dispersion's score is zero", found.nuisance + slope / curvature, reason, AGAINST
    )
    digamma = r" Here $\psi$ is the digamma function." * summed.has(sp.polygamma)
    return sheet.step("The dispersion", f"The log-likelihood is maximised over ${name}$ too.{digamma}", check)


def _edge(sheet: Sheet, fit: RegressionFit, found: Audit) -> list[Check]:
    """A negative binomial that is Poisson: the likelihood must fall as α leaves zero."""
    frame, first = found.frame, fit.rows.glimpse(1)
    factor = (1 if first.count is None else count) * (1 if first.weight is None else weight)
    summed = total(factor * ((y - mu) ** 2 - y)) / 2

    def of(block: Block) -> Array:
        predictor = frame.view(block)[2][:, 0]
        solver = scaled(frame.family.alpha_score(block.y, predictor), block.mass)  # type: ignore[attr-defined]
        values = {y: block.y, mu: np.exp(predictor), count: block.count, weight: block.weight}
        return np.array([evaluate(summed, values), solver.sum(), np.abs(solver).sum()])

    slope, solver, size = fit.rows.sum(of)
    sheet.values[summed] = slope
    slope = sheet.let(sp.Symbol(r"\left.\frac{\partial\ell}{\partial\alpha}\right|_{\alpha=0}"), summed)
    reason = "The solver's slope in α against the displayed one, over all rows."
    same = compared("Slope in α at zero", solver, slope, TOLERANCE, reason, against=AGAINST, scale=size)
    reason = "The slope must not be above zero."
    falls = compared(
        "The likelihood falls from α = 0",
        slope,
        min(slope, 0),
        TOLERANCE,
        reason,
        against=AGAINST,
        scale=size,
    )
    text = r"The counts vary no more than a Poisson's, so the maximum lies on the edge $\alpha = 0$, where the slope need only point outward."
    return sheet.step("The dispersion", text, same, replace(falls, reference=0.0))


def _covariance(
    sheet: Sheet, fit: RegressionFit, found: Audit, to_design: Array, square: Array
) -> list[Check]:
    kind = fit.covariance.kind
    text = "The standard errors are the roots of the diagonal of the inverse information"
    if fit.covariance.is_robust:
        outer, sheet.values[groups] = filling(found, fit.rows, fit.covariance)
        sheet.values[meat] = outer * square
        right = _FACTORS.get(kind, 1) * inverse(information) * meat * inverse(information)
        text = rf"The standard errors come from a sandwich, whose filling $\boldsymbol{{B}}$ sums the outer products of {_FILLINGS[kind]}"
    elif fit.family.has_dispersion:
        pearson = total((1 if fit.rows.glimpse(1).count is None else count) * row_score**2 / row_expected)
        sheet.values[pearson], chi = found.sums.pearson, sp.Symbol(r"\chi^2")
        sheet.let(chi, pearson)
        right = sp.Mul(chi / (n - p), inverse(information))
        text += (
            ", with "
            + ("$s^2$" if fit.family.is_least_squares else "Pearson's dispersion")
            + " in place of the maximum-likelihood one"
        )
    else:
        right = inverse(information)
    matrix = sheet.let(covariance, right)
    with np.errstate(invalid="ignore"):
        se = np.sqrt((to_design @ matrix * to_design).sum(axis=1))
    name, shown = "Standard errors from the information", fit.se.notna().to_numpy()
    reason = f"The reported values, against this formula over all {fit.account.used:,} rows."
    checks = (
        [
            compared(
                name,
                fit.se,
                np.where(shown, se, np.nan),
                TOLERANCE,
                reason,
                against=AGAINST,
                noise=se_noise(fit, found),
            )
        ]
        if shown.any()
        else []
    )
    if (unseen := ~shown & fit.coef.notna().to_numpy()).any():
        names = np.array(fit.estimate.labels)[unseen]
        checks.append(
            not_comparable("Standard errors left blank", fit.estimate.blind_notes(names)[0], against=AGAINST)
        )
    return sheet.step("The covariance", f"{text}.", *checks)
