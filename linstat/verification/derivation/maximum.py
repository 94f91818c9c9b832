"""The last steps of a derivation: that the estimates are the maximum, and what their covariance is."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.models.regression.fit import RegressionFit
from linstat.models.text import number
from linstat.solvers.linear import quadratics, whitening
from linstat.solvers.maximum import constants
from linstat.verification.audit.clusters import df_checks
from linstat.verification.audit.noise import coef_noise, residual_noise, se_noise
from linstat.verification.audit.sandwich import row_derivatives, sandwich_meat
from linstat.verification.audit.sums import Audit
from linstat.verification.check import Check, compared, not_comparable
from linstat.verification.derivation.densities import derived_for, mu, weight, y
from linstat.verification.derivation.family import (
    STEP_ROWS,
    X,
    count,
    count_in,
    information,
    loglik,
    observed_information,
    row_expected,
    row_score,
    score,
)
from linstat.verification.derivation.sheet import Sheet, result_check
from linstat.verification.derivation.symbolic import (
    T,
    evaluate,
    inverse,
    log_det,
    magnitude,
    matrices,
    partial,
    total,
)

step, covariance, meat = matrices(r"\delta", "V", "B")
n, p, groups = sp.symbols("n p G")

AGAINST = "derivation"

_FILLINGS = {
    "HC0": "each observation's score",
    "HC1": "each observation's score",
    "survey": "each observation's weighted score",
    "HC2": "each observation's score over the root of one minus its leverage",
    "HC3": "each observation's score over one minus its leverage",
    "cluster": "the total score of each of the $G$ clusters",
    "two-way": "the total score of each cluster of either kind, less those of each pair of clusters. $G$ is "
    "the lesser number of clusters",
    "CR2": r"each cluster's total score times $[\bm{I}(\bm{I} - \bm{I}_g)^{-1}]^{1/2}$, where $\bm{I}_g$ is "
    "the cluster's own information",
    "HAC": "the total scores at nearby times, with Bartlett's weights",
}
_FILLINGS["sampled clusters"] = _FILLINGS["cluster"]
_FACTORS = {"HC1": n / (n - p), "survey": n / (n - 1), "sampled clusters": groups / (groups - 1)}
_FACTORS["cluster"] = _FACTORS["two-way"] = groups * (n - 1) / ((groups - 1) * (n - p))


def solution_steps(
    fit: RegressionFit, found: Audit, second_optimiser: Check, with_covariance: bool = True
) -> Iterator[Check]:
    """They use all rows, and the numbers that the fit reports."""
    if fit.solution.model.firth:
        yield from _firth_penalty(fit, found)
    # Columns of one size keep plain inverses accurate; at size 1, a missing inverse could go unseen.
    scale = 2 / np.sqrt(found.sums.expected.diagonal())
    to_design = found.frame.to_design * scale
    sheet = Sheet({score: found.score * scale, information: found.sums.expected * scale * scale[:, None]})
    sheet.values |= {n: fit.nobs, p: len(scale) + fit.solution.model.absorbed}
    if found.sums.observed is not None:
        sheet.values[observed_information] = found.sums.observed * scale * scale[:, None]
    yield from _maximum(sheet, fit, found, to_design, second_optimiser)
    if fit.solution.is_exact:
        return
    if fit.family.nuisance and not (fit.family.is_least_squares or fit.family.is_quasi):
        yield from _nuisance(sheet, fit, found)
    if with_covariance:
        yield from _covariance(sheet, fit, found, to_design, scale)


def _firth_penalty(fit: RegressionFit, found: Audit) -> list[Check]:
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
    reason = "The solver's objective against the displayed formula, with the solver's own information in it."
    check = result_check("Penalised log-likelihood", solver, penalised, reason, scale=found.loglik_scale)
    return sheet.step("Firth's penalty", text, check)


def _maximum(sheet: Sheet, fit: RegressionFit, found: Audit, to_design: Array, second: Check) -> list[Check]:
    frame, firth = found.frame, fit.solution.model.firth
    curvature = information if found.sums.observed is None or firth else observed_information
    if (root := whitening(sheet.values[curvature])) is not None:
        sheet.values[inverse(curvature)] = root @ root.T  # for the covariance too
    # A zero step would hide a wrong formula, so start from a known distance and take that off again.
    known = np.full(len(found.score), 1e-4)
    sheet.values[score] = sheet.values[score] + sheet.values[curvature] @ known
    reached = frame.coef.ravel("F") + to_design @ (sheet.let(step, inverse(curvature) * score) - known)
    if frame.step is not None:
        reached += frame.to_design @ frame.step
    rows = f"all {fit.account.used:,} rows"
    reason = f"The estimates, against where a Newton step on the derived score over {rows} takes them."
    zero = result_check(
        "The score is zero: a Newton step changes nothing",
        fit.coef,
        np.where(fit.coef.isna(), np.nan, reached),
        reason,
        scale=found.coef_scale,
        noise=coef_noise(found),
    )
    positive = Check(
        "The information's least eigenvalue is positive",
        "agrees" if root is not None else "disagrees",
        _least_eigenvalue(sheet.values[curvature], root) / 4,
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
            result_check(
                "Maximised log-likelihood" if fit.has_likelihood else "Maximised pseudo-log-likelihood",
                fit.solution.loglik,
                found.loglik,
                reason,
                scale=found.loglik_scale,
                noise=residual_noise(fit, found),
            )
        )
    if fit.family.is_least_squares and not fit.solution.is_exact:
        rss = found.sums.pearson * found.nuisance * frame.dispersion_unit
        reason = f"The reported value, against the squared residuals summed over {rows}."
        checks.append(result_check("Minimised sum of squares", fit.solution.deviance, rss, reason))
    text = (
        rf"At the maximum the {'penalised score' if firth else 'score'} $\bm{{U}}$ is zero, so Newton's step "
        r"$\bm{\delta}$ moves nothing, and the likelihood falls away in every direction."
    )
    if not fit.solution.is_exact and fit.has_likelihood:
        text += f" There the log-likelihood is {number(found.loglik, 6).replace('-', '−')}."
    return sheet.step("The solution", text, *checks)


def _least_eigenvalue(matrix: Array, root: Array | None) -> float:
    if root is None or len(root) < 1_000:
        return float(np.linalg.eigvalsh(matrix)[0])
    from scipy.sparse.linalg import LinearOperator, svds

    start = np.random.default_rng(0).normal(size=len(root))
    products = LinearOperator(root.shape, root.__matmul__, root.T.__matmul__, dtype=float)
    return float(svds(products, 1, tol=1e-4, v0=start, return_singular_vectors=False)[0] ** -2)


def _exactness(fit: RegressionFit, found: Audit) -> Check:
    coef = np.abs(np.nan_to_num(fit.coef.to_numpy()))
    terms = fit.rows.sum(
        lambda block: scaled((np.abs(block.matrix()) @ coef + np.abs(block.y)) ** 2, block.mass).sum()
    )
    size = np.sqrt(found.sums.pearson) * found.frame.unit
    reason = (
        "The residuals' norm, against that of the terms behind them: the fit is called exact only within "
        "rounding."
    )
    return compared("The fit is exact", 0, size, 1e-14, reason, against=AGAINST, scale=np.sqrt(terms))


def _nuisance(sheet: Sheet, fit: RegressionFit, found: Audit) -> list[Check]:
    if found.sums.nuisance is None:
        return _edge(sheet, fit, found)
    block, _, predictor = found.frame.view(fit.rows.glimpse(STEP_ROWS))
    family, eta, derived = fit.family, predictor[:, 0], derived_for(fit.family, block)
    (rise, curvature, _), name = found.sums.nuisance, str(derived.nuisance)
    summed = total(count_in(block) * derived.nuisance_score)

    def solver(value: float) -> float:
        moved = family if family.has_dispersion else replace(family, alpha=value)  # type: ignore[call-arg]
        logs = moved.logdensity(
            block.y, eta, block.weight, block.trials, value if family.has_dispersion else 1
        )
        return scaled(logs, block.count).sum()

    away = 2 * found.nuisance + 0.5 * (not family.has_dispersion)  # at the maximum, a wrong factor would hide
    sheet.values |= derived.values(block, eta, away) | {count: block.count}
    slope = sheet.let(sp.Symbol(partial(r"\ell", name)), summed)
    difference = (solver(away * (1 + 1e-4)) - solver(away * (1 - 1e-4))) / (2e-4 * away)
    reason = "A central difference of the solver's own log-likelihood, against the displayed formula."
    size = magnitude(summed.args[0], sheet.values).sum()
    formula = compared(
        "Score in the dispersion", difference, slope, 1e-6, reason, against=AGAINST, scale=size
    )
    reason = "linstat's value, against where a Newton step on the derived score over all rows takes it."
    check = found.nuisance_check(
        "The dispersion's score is zero", found.nuisance + rise / curvature, reason, AGAINST
    )
    best = found.nuisance * found.frame.dispersion_unit
    digamma = r" Here $\psi$ is the digamma function." if summed.has(sp.polygamma) else ""
    return sheet.step(
        "The dispersion",
        f"The log-likelihood is maximised over ${name}$ too, at {number(best)}.{digamma}",
        formula,
        check,
    )


def _edge(sheet: Sheet, fit: RegressionFit, found: Audit) -> list[Check]:
    """A negative binomial that is Poisson: the likelihood must fall as α leaves zero."""
    frame, first = found.frame, fit.rows.glimpse(1)
    factor = count_in(first) * (1 if first.weight is None else weight)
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
    same = result_check("Slope in α at zero", solver, slope, reason, scale=size)
    reason = "The slope must not be above zero."
    falls = result_check("The likelihood falls from α = 0", slope, min(slope, 0), reason, scale=size)
    text = (
        r"The counts vary no more than a Poisson's, so the maximum lies on the edge $\alpha = 0$, where the "
        "slope need only point outward."
    )
    return sheet.step("The dispersion", text, same, replace(falls, reference=0.0))


def _covariance(
    sheet: Sheet, fit: RegressionFit, found: Audit, to_design: Array, scale: Array
) -> list[Check]:
    kind = fit.covariance.kind
    if kind == "survey" and fit.covariance.clusters:
        kind = "sampled clusters"
    text = "The standard errors are the roots of the diagonal of the inverse information"
    if fit.covariance.is_robust:
        outer, sheet.values[groups] = sandwich_meat(found, fit.rows, fit.covariance)
        sheet.values[meat] = outer * scale * scale[:, None]
        right = _FACTORS.get(kind, 1) * inverse(information) * meat * inverse(information)
        text = (
            rf"The standard errors come from a sandwich, whose meat $\bm{{B}}$ sums the outer products of "
            f"{_FILLINGS[kind]}"
        )
        if nested := fit.covariance.nested:
            sheet.values[p] -= nested
            text += f". Here $p$ leaves out the {nested:,} effects that are nested in the clusters"
    elif fit.family.is_least_squares:
        s2 = sp.Symbol("s^2")
        gram = T(X) * X if fit.rows.glimpse(1).mass is None else T(X) * matrices("A")[0] * X
        sheet.values[inverse(gram)] = evaluate(inverse(information), sheet.values) / found.nuisance
        sheet.values[s2] = found.sums.pearson * found.nuisance / (fit.nobs - sheet.values[p])
        right = s2 * inverse(gram)
        text += r", with $s^2$ in place of $\hat\sigma^2$"
    elif fit.family.has_dispersion:
        pearson = total(count_in(fit.rows.glimpse(1)) * row_score**2 / row_expected)
        sheet.values[pearson], chi = found.sums.pearson, sp.Symbol(r"\chi^2")
        sheet.let(chi, pearson)
        right = sp.Mul(chi / (n - p), inverse(information))
        replaced = r"$\phi$" if fit.family.is_quasi else "the maximum-likelihood one"
        text += f", with Pearson's dispersion in place of {replaced}"
    else:
        right = inverse(information)
    matrix = sheet.let(covariance, right)
    with np.errstate(invalid="ignore"):
        se = np.sqrt(quadratics(to_design, matrix))
    name, shown = "Standard errors from the information", fit.se.notna().to_numpy()
    reason = f"The reported values, against this formula over all {fit.account.used:,} rows."
    checks = (
        [result_check(name, fit.se, np.where(shown, se, np.nan), reason, noise=se_noise(fit, found))]
        if shown.any()
        else []
    )
    if (unseen := ~shown & fit.coef.notna().to_numpy()).any():
        names = np.array(fit.estimate.labels)[unseen]
        checks.append(
            not_comparable("Standard errors left blank", fit.estimate.blind_notes(names)[0], against=AGAINST)
        )
    derivatives = functools.partial(row_derivatives, found.frame, found.nuisance)
    checks += df_checks(fit.estimate, fit.rows, derivatives, found.frame.to_design)
    return sheet.step("The covariance", f"{text}.", *checks)
