"""The derivation of linear discriminant analysis: the Gaussian maximum, and Fisher's criterion."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy.linalg import solve_triangular

from linstat.core.types import Array
from linstat.models.lda.fit import LdaFit
from linstat.verification.audit.noise import UNIT
from linstat.verification.check import Check, compared, not_comparable
from linstat.verification.crosscheck.sample import OutOfReach, written_out
from linstat.verification.derivation.sheet import Sheet, result_check
from linstat.verification.derivation.symbolic import (
    TWO_PI,
    T,
    evaluate,
    inverse,
    log_det,
    matrices,
    notation,
    trace,
)

X, G, M, E, C, S, Sigma, target = matrices("X", "G", r"\hat M", "E", "C", "S", r"\Sigma", "D")
gaps, slopes, axes, roots = matrices(r"\Delta", "B", "A", r"\Lambda")
within, between = matrices("S_w", "S_b")
n, K, p, n_k, prior, share = sp.symbols(r"n K p n_k \pi_k a")
over_classes = notation(r"\sum_k #", np.sum)

LOGLIK = (
    over_classes(n_k * sp.log(prior))
    - n * p * sp.log(TWO_PI) / 2
    - n * log_det(Sigma) / 2
    - trace(inverse(Sigma) * within) / 2
)
SCORE = inverse(Sigma) * (within - n * Sigma) * inverse(Sigma) / 2


def checks(whole: LdaFit) -> Iterator[Check]:
    """On all rows, or on a sample of a large table."""
    try:
        fit, reason = written_out(whole)
    except OutOfReach as failure:
        yield not_comparable("The derivation", str(failure), against="derivation")
        return
    block, kept = fit.rows.whole(), fit.directions.notna().all(axis=1).to_numpy()
    columns = block.matrix()[:, 1:][:, kept]
    origin, classes = columns.mean(axis=0), len(fit.classes)
    sheet = Sheet(
        {X: columns - origin, G: np.eye(classes)[block.y], n: len(block), K: classes, p: int(kept.sum())}
    )
    sheet.values |= {n_k: fit.counts.to_numpy(), prior: fit.priors.to_numpy(), share: fit.shrinkage}
    sheet.values[target] = np.diag(fit.solution.target[np.argsort(fit.design.layout.order)][kept])
    yield from _moments(sheet, fit, kept, origin, reason)

    # No linear map of the columns changes the rest, so take one that keeps plain inverses accurate.
    values, df = sheet.values, len(block) - classes
    stacked = np.vstack(
        [values[E] * np.sqrt((1 - fit.shrinkage) / df), np.sqrt(fit.shrinkage * values[target])]
    )
    root = np.linalg.qr(stacked, mode="r") * np.sqrt(2)
    turn = solve_triangular(root, np.eye(len(root)))
    noise = UNIT * float(np.max((np.abs(origin) + columns.std(axis=0)) @ np.abs(turn)))
    residuals, means = values[E] @ turn, values[M] @ turn
    values |= {
        within: residuals.T @ residuals,
        S: (stacked @ turn).T @ (stacked @ turn),
        gaps: (means[1:] - means[0]).T,
    }
    values[between] = (values[C] @ turn).T @ (values[C] @ turn)
    yield from _maximum(sheet, fit, len(block) * np.log(np.abs(turn.diagonal())).sum(), reason, noise)
    values[axes] = root @ fit.directions.to_numpy()[kept]
    yield from _directions(sheet, fit, kept, turn, reason, noise)


def _moments(sheet: Sheet, fit: LdaFit, kept: Array, origin: Array, reason: str) -> list[Check]:
    def square(table: object) -> Array:
        return np.asarray(table)[np.ix_(kept, kept)]

    means = sheet.let(M, inverse(T(G) * G) * T(G) * X)
    sheet.let(E, X - G * M)
    sheet.values[C] = sheet.values[G] @ (means - fit.counts.to_numpy() @ means / fit.nobs)
    scatters = sheet.let(within, T(E) * E), sheet.let(between, T(C) * C)
    pooled = sheet.let(
        S, (1 - share) * within / (n - K) + share * target if fit.shrinkage else within / (n - K)
    )
    norms = np.sqrt(np.add(*scatters).diagonal())
    sizes, noise = np.outer(norms, norms), UNIT * float(np.max(np.abs(origin) / norms)) * np.sqrt(fit.nobs)
    text = (
        r"Class $k$ has prior $\pi_k$, and its predictors are normal with its own mean and a shared "
        "covariance. With "
        r"$\bm{G}$ marking each row's class, the likeliest means $\hat{\bm{M}}$ are the class averages. "
        r"$\bm{C}$ holds each row's class mean less the grand mean."
    )
    if fit.shrinkage:
        text += r" The covariance is shrunk by $a$ towards the diagonal $\bm{D}$."
    return sheet.step(
        "The model and its moments",
        text,
        result_check(
            "Class means",
            fit.class_means.to_numpy()[:, kept],
            means + origin,
            reason,
            norms / np.sqrt(fit.nobs),
            noise,
        ),
        result_check("Scatter within classes", square(fit.within_scatter), scatters[0], reason, sizes, noise),
        result_check(
            "Scatter between classes", square(fit.between_scatter), scatters[1], reason, sizes, noise
        ),
        result_check(
            "Pooled covariance", square(fit.pooled_covariance), pooled, reason, sizes / fit.nobs, noise
        ),
    )


def _maximum(sheet: Sheet, fit: LdaFit, jacobian: float, reason: str, noise: float) -> list[Check]:
    values = sheet.values
    likeliest = (n - K) * S / n if fit.shrinkage else within / n
    values[Sigma] = evaluate(likeliest, values)
    shown = sheet.let(sp.Symbol(r"\ell"), LOGLIK)
    values[Sigma] = away = 2 * values[S]  # at the maximum, any multiple of the score is zero
    slope = np.sum(sheet.let(sp.Symbol(r"\frac{\partial\ell}{\partial\bm{\Sigma}}"), SCORE) * away)
    rise, fall = (evaluate(LOGLIK, values | {Sigma: away * (1 + h)}) for h in (1e-5, -1e-5))
    said = "The displayed derivative, against a central difference of the displayed log-likelihood."
    score = compared(
        "Score in the covariance", slope, (rise - fall) / 2e-5, 1e-7, said, against="differences"
    )
    best = sheet.let(matrices(r"\hat\Sigma")[0], likeliest)
    loglik = np.array([shown, evaluate(LOGLIK, values | {Sigma: best})]) + jacobian
    top = result_check(
        "Maximised log-likelihood", fit.loglik, loglik, reason, max(abs(fit.loglik), fit.nobs), noise
    )
    text = "This is the joint likelihood of the classes and the predictors, at the class averages. " + (
        "Shrinkage moves the covariance off the root of its score."
        if fit.shrinkage
        else r"Its score is zero at $\hat{\bm{\Sigma}}$; the rule uses the unbiased $\bm{S}$."
    )
    return sheet.step("The Gaussian maximum", text, score, top)


def _directions(
    sheet: Sheet, fit: LdaFit, kept: Array, turn: Array, reason: str, noise: float
) -> Iterator[Check]:
    values = sheet.values
    found = sheet.let(slopes, inverse(S) * gaps)
    size = max(float(np.abs(found).max()), 1.0)
    reported = (
        fit.coef.fillna(fit.rule_coefficients()["estimate"])
        .to_numpy()
        .reshape(len(fit.classes) - 1, -1)[:, 1:][:, kept]
        .T
    )
    scale = size * np.linalg.norm(turn, axis=1)[:, None]
    text = (
        r"Under a shared covariance the quadratic terms cancel, so the log-odds are linear. Their slopes are "
        r"$\bm{B}$, where $\bm{\Delta}$ holds each class's mean less the first's."
    )
    yield from sheet.step(
        "Bayes' rule",
        text,
        result_check("Slopes of the log-odds", reported, turn @ found, reason, scale, noise),
    )

    eigenvalues = fit.dimensions()["eigenvalue"].to_numpy()
    values[roots] = np.diag(eigenvalues)
    stationary = sheet.let(sp.Symbol(r"\bm{S}_b\bm{A}"), (n - K) * S * axes * roots)
    same = sheet.let(slopes, axes * T(axes) * gaps)
    text = (
        r"Fisher assumes no distribution. His directions $\bm{A}$ maximise the scatter between "
        "classes against "
        r"that within them, which makes them eigenvectors, with $\bm{\Lambda}$ the ratios reached. "
        "The second "
        "equation says that the Gaussian rule looks along these directions and no others."
    )
    scale = fit.nobs * max(eigenvalues.max(), 1 / fit.nobs)
    yield from sheet.step(
        "Fisher's criterion",
        text,
        result_check(
            "Fisher's directions are eigenvectors",
            values[between] @ values[axes],
            stationary,
            reason,
            scale,
            noise,
        ),
        result_check("They give the Gaussian rule", same, found, reason, size, noise),
    )
