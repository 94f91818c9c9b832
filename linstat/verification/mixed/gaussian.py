"""A linear mixed model's derivation, on one dense multivariate normal."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import sympy as sp
from scipy.linalg import block_diag

from linstat.core.block import scaled
from linstat.core.types import Array
from linstat.models.mixed.fit import MixedFit
from linstat.solvers.mixed.space import symmetric_basis
from linstat.verification.check import Check, compared, not_comparable
from linstat.verification.derivation.sheet import Sheet, result_check
from linstat.verification.derivation.symbolic import (
    TWO_PI,
    T,
    evaluate,
    inverse,
    latex,
    log_det,
    matrices,
    trace,
)
from linstat.verification.mixed.matrices import effect_columns, reported_effects, restricted_constant

ARRIVED = 1e-5
DIFFERENCED = 1e-3
"""For what the solver gets by differences of its gradient."""

y, X, Z, G, R, V, C, P, Q, r, beta, b, Vj, Vk = matrices(
    "y", "X", "Z", "G", "R", "V", "C", "P", "Q", "r", r"\hat\beta", r"\hat b", "V_j", "V_k"
)
n, p, loglik, restricted = sp.symbols(r"n p \ell \ell_R")


def steps(fit: MixedFit, scope: str) -> Iterator[Check]:
    solution, block, estimate = fit.solution, fit.rows.whole(), fit.estimate
    terms, roots = solution.structure.terms, solution.roots
    effects = np.hstack(
        [each.toarray() for each in effect_columns(solution, block, [np.eye(t.width) for t in terms])]
    )
    between = [np.kron(np.eye(term.groups), root @ root.T) for term, root in zip(terms, roots, strict=True)]
    within = solution.variance * np.diag(1 / scaled(np.ones(len(block)), block.weight))
    fixed, response = (
        solution.model.design_matrix(block).array(),
        block.y - (0 if block.offset is None else block.offset),
    )
    sheet = Sheet(
        {X: fixed, Z: effects, G: block_diag(*between), R: within, n: len(block), p: fixed.shape[1]}
    )
    sheet.values[y] = response - fixed @ solution.gamma  # so that a distant origin costs no digits
    covariance = sheet.let(V, Z * G * T(Z) + R)
    sheet.values[inverse(V)] = np.linalg.inv(covariance)
    reason = f"The solver's values against the displayed formula, with dense matrices.{scope}"
    noise = 1e-14 * np.linalg.norm(covariance, 1) * np.linalg.norm(sheet.values[inverse(V)], 1)
    check, shown = partial(result_check, reason=reason, noise=noise), np.where(estimate.determined, 1, np.nan)

    spread = sheet.let(C, inverse(T(X) * inverse(V) * X))
    moves = estimate.contrasts @ sheet.let(beta, C * T(X) * inverse(V) * y)
    errors = np.sqrt((estimate.contrasts @ spread * estimate.contrasts).sum(axis=1)) * shown
    text = (
        r"The model is $\bm{y} = \bm{X}\bm{\beta} + \bm{Z}\bm{b} + \bm{e}$, with normal effects $\bm{b}$ of "
        r"covariance $\bm{G}$, which has a block for each group, and normal errors of covariance $\bm{R}$, "
        r"which is $\sigma^2$ over each row's weight. Integrating the effects out leaves $\bm{y}$, less any "
        r"offset, normal with covariance $\bm{V}$. Given that, the estimates are by generalised least "
        r"squares, and their covariance is $\bm{C}$."
    )
    checks = [check("Generalised least squares", fit.coef, fit.coef + moves, scale=errors + abs(fit.coef))]
    if not fit.covariance.is_robust:
        checks.append(check("Standard errors", fit.se, errors))
    yield from sheet.step("The marginal model", text + scope, *checks)

    sheet.let(r, y - X * beta)
    height = sheet.let(loglik, -(n * sp.log(TWO_PI) + log_det(V) + T(r) * inverse(V) * r) / 2)
    text = "The log-likelihood is that of one multivariate normal."
    if solution.reml:
        height = sheet.let(restricted, loglik + (p * sp.log(TWO_PI) + log_det(C)) / 2) + restricted_constant(
            solution
        )
        text += (
            r" REML maximises $\ell_R$, in which $\bm{\beta}$ is integrated out too, so that the variances "
            "allow for its $p$ estimates."
        )
    yield from sheet.step(
        "The likelihood",
        text,
        check("Marginal log-likelihood", fit.loglik, height, scale=abs(height) + len(block)),
    )

    modes, ours = (
        sheet.let(b, G * T(Z) * inverse(V) * r),
        np.concatenate(reported_effects(solution), axis=None),
    )
    text = "A group's effects are predicted by their mean given the data, which shrinks them towards zero."
    yield from sheet.step(
        "The groups' effects", text, check("Conditional modes", ours, modes, scale=abs(modes).max() + 1e-300)
    )
    yield from _variances(fit, sheet, [within, *_directions(fit)], reason, noise)


def _directions(fit: MixedFit) -> Iterator[Array]:
    """V's derivative in each entry of each term's covariance, along the axes that have a variance."""
    solution = fit.solution
    roots = [root[:, :rank] for root, rank in zip(solution.roots, solution.ranks, strict=True)]
    block = fit.rows.whole()
    for term, root in zip(solution.structure.terms, roots, strict=True):
        codes, values, rank = block.groups[term.grouping], term.values(block).T @ root, root.shape[1]
        for entry in symmetric_basis(rank) if rank else ():
            yield values @ entry.reshape(rank, rank) @ values.T * (codes[:, None] == codes)


def _variances(
    fit: MixedFit, sheet: Sheet, directions: list[Array], reason: str, noise: float
) -> Iterator[Check]:
    solution, values = fit.solution, sheet.values
    sheet.let(P, inverse(V) - inverse(V) * X * C * T(X) * inverse(V))
    sheet.let(Q, P if solution.reml else inverse(V))
    score = (T(y) * P * Vj * P * y - trace(Q * Vj)) / 2
    information = T(y) * P * Vj * P * Vk * P * y - trace(Q * Vj * Q * Vk) / 2
    sheet.lines += [f"U_j = {latex(score)} = 0", f"J_{{jk}} = {latex(information)}"]
    products = [values[Q] @ each for each in directions]

    def at(formula: sp.Expr, j: int, k: int) -> float:
        """Each trace is taken from products that are formed once."""
        known = {
            trace(Q * Vj): np.trace(products[j]),
            trace(Q * Vj * Q * Vk): (products[j] * products[k].T).sum(),
        }
        return float(evaluate(formula, values | known | {Vj: directions[j], Vk: directions[k]}))

    each = range(len(directions))
    scores = np.array([at(score, j, j) for j in each])
    errors = np.sqrt([(product * product.T).sum() / 2 for product in products])
    text = (
        r"With $\bm{V}_j$ the derivative of $\bm{V}$ in a variance or covariance, the score $U_j$ is zero at "
        r"the maximum, and $J_{jk}$ is the observed information."
    )
    if fit.is_singular:
        text += " This maximum is on the boundary, so that holds only along the axes that have a variance."
    check = partial(compared, reason=reason, against="derivation")
    yield from sheet.step(
        "The variances", text, check("Score", 0, scores, ARRIVED, scale=errors, noise=noise)
    )
    if fit.covariance.is_robust:
        return

    c, g, J = matrices("c", "g", "J")
    slope, df = T(c) * C * T(X) * inverse(V) * Vj * inverse(V) * X * C * c, 2 * (T(c) * C * c) ** 2
    sheet.lines += [f"g_j = {latex(slope)}", rf"\nu = {latex(df)} \,/\, {latex(T(g) * inverse(J) * g)}"]
    text = (
        r"The variance of a contrast $\bm{c}^{\top}\hat{\bm{\beta}}$ is itself an estimate, with gradient "
        r"$\bm{g}$. Satterthwaite's $\nu$ is the df of the chi-square that has its mean and variance."
    )
    name, terms = "Degrees of freedom", solution.structure.terms
    if any(0 < rank < term.width for rank, term in zip(solution.ranks, terms, strict=True)):
        why = "The formula does not hold where a correlation is ±1, since the boundary is curved there."
        yield from sheet.step("Satterthwaite's df", text, not_comparable(name, why, against="derivation"))
        return
    values[J], theirs = np.array([[at(information, j, k) for k in each] for j in each]), []
    table = fit.coefficients()[fit.estimate.determined][:12]
    for contrast in fit.estimate.contrasts[fit.estimate.determined][:12]:
        values[c] = contrast
        values[g] = np.array([at(slope, j, j) for j in each])
        theirs.append(evaluate(df, values) / evaluate(T(g) * inverse(J) * g, values))
    yield from sheet.step("Satterthwaite's df", text, check(name, table["df"], theirs, DIFFERENCED))
