"""The derivation of a binomial or count mixed model: its integral, written out and taken by brute force."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from scipy import sparse, special

from linstat.core.types import Array
from linstat.models.mixed.fit import MixedFit
from linstat.solvers.mixed.solve import marginal_of
from linstat.verification.check import Check, compared, not_comparable
from linstat.verification.derivation.densities import DENSITIES, derived_for
from linstat.verification.derivation.sheet import Sheet, formula_check, result_check
from linstat.verification.derivation.symbolic import T, diag, latex, log_det, matrices, total
from linstat.verification.mixed.matrices import effect_columns, rows_expanded

STRIDE = 2e-3
"""Of a difference, in standard errors."""
GRID = np.linspace(-12, 12, 801)
A, H, u, w, identity = matrices("A", "H", r"\hat u", "w", "I")
row_loglik, laplace = sp.symbols(r"\ell_i \ell_L")


class Integrand:
    """The joint density of the rows and of standard normal effects u, at one point of the parameters."""

    def __init__(self, fit: MixedFit, point: Array) -> None:
        solution, self.block = fit.solution, fit.rows.whole()
        family: Any = fit.family
        self.family = replace(family, alpha=max(point[-1], 0.0)) if family.nuisance else family
        roots = solution.space.roots(point)[: len(solution.roots)]
        self.loadings = sparse.hstack(effect_columns(solution, self.block, roots), "csr")
        self.fixed = solution.model.predictor(self.block, point[: len(solution.gamma)])[1]
        self.mode = np.zeros(self.loadings.shape[1])
        eta = solution.predictor(self.block)
        for _ in range(50):
            self.logdensity, score, self.weight = rows_expanded(self.family, self.block, eta, 1.0)
            self.bend = (self.loadings.T @ sparse.diags_array(self.weight) @ self.loadings).toarray()
            self.bend += np.eye(len(self.mode))
            self.mode = np.linalg.solve(self.bend, (self.weight * (eta - self.fixed) + score) @ self.loadings)
            eta, before = self.fixed + self.loadings @ self.mode, eta
            if abs(eta - before).max() < 1e-11:
                break

    def laplace(self, sheet: Sheet) -> float:
        sheet.values |= {A: self.loadings, w: self.weight, u: self.mode, row_loglik: self.logdensity}
        sheet.values[identity] = np.eye(len(self.mode))
        sheet.let(H, identity + T(A) * diag(w) * A)
        return float(sheet.let(laplace, total(row_loglik) - T(u) * u / 2 - log_det(H) / 2))

    def summed(self, places: Array, log_weights: Array, spread: Array) -> float:
        """For one scalar effect: each group's integrand summed at `places` times `spread` from its mode."""
        codes, heights = self.loadings.indices, []
        for place, log_weight in zip(places, log_weights, strict=True):
            at = self.mode + place * spread
            rows = rows_expanded(self.family, self.block, self.fixed + self.loadings @ at, 1.0)[0]
            joint = (
                np.bincount(codes, np.nan_to_num(rows, nan=-np.inf), len(at))
                - (at**2 + np.log(2 * np.pi)) / 2
            )
            heights.append(joint + log_weight + np.log(spread))
        return float(special.logsumexp(heights, axis=0).sum())

    def loglik(self, nodes: int) -> float:
        if nodes == 1:
            return self.laplace(Sheet({}))
        places, weights = special.roots_hermitenorm(nodes)
        return self.summed(places, np.log(weights) + places**2 / 2, self.bend.diagonal() ** -0.5)


def steps(fit: MixedFit, scope: str) -> Iterator[Check]:
    solution, block, sheet = fit.solution, fit.rows.whole(), Sheet({})
    integrand, derived = Integrand(fit, solution.point), derived_for(fit.family, block)
    reason, eta = f"The solver's values against the displayed formula.{scope}", solution.predictor(block)
    sheet.lines += [rf"\mu_i = {latex(derived.link.mean)}", rf"\ell_i = {latex(derived.logdensity)}"]
    sheet.lines.append(f"w_i = {latex(derived.observed)}")
    said = "a share of $m_i$ trials" if block.trials is not None else DENSITIES[fit.family.name].said
    text = (
        rf"Given the effects, the response is {said}, and $w_i$ is minus the second derivative of its "
        r"log-density. The predictor is $\bm{\eta} = \bm{X}\bm{\beta} + \bm{A}\bm{u}$ plus any offset, "
        r"where $\bm{u}$ is standard normal and $\bm{A}$ is the effects' columns times a root of their "
        f"covariance.{scope}"
    )
    ours = fit.family.logdensity(block.y, eta, block.weight, block.trials)
    check = partial(result_check, reason=reason, scale=abs(fit.loglik) + len(block))
    theirs = rows_expanded(fit.family, block, eta, 1.0)[0]
    yield from sheet.step("The log-density of a row", text, formula_check("Log-density", ours, theirs))

    marginal: Any = marginal_of(solution, fit.rows)[0]
    marginal.nodes = 1
    text = (
        r"The likelihood integrates $\bm{u}$ out. Laplace's approximation takes the integrand to be a normal "
        r"curve about its mode $\hat{\bm{u}}$, where its curvature is $\bm{H}$."
    )
    found = check("Laplace's approximation", -marginal(solution.point).loss, integrand.laplace(sheet))
    yield from sheet.step("Laplace's approximation", text, found)

    if [term.width for term in solution.structure.terms] == [1]:
        marginal.nodes = 199
        spread = np.sqrt(integrand.bend.diagonal() ** -0.5)  # between the mode's own width and the prior's
        exact = integrand.summed(GRID, np.full(len(GRID), np.log(GRID[1] - GRID[0])), spread)
        sheet.lines.append(r"\ell = \sum_g \log \int \exp\left(\sum_{i \in g} \ell_i\right) \varphi(u)\, du")
        text = (
            "With one scalar effect, each group has an integral of its own. Adaptive Gauss-Hermite "
            "quadrature "
            r"takes it at nodes about the mode, spaced by $\bm{H}^{-1/2}$. With 199 nodes it is set beside a "
            f"plain sum over {len(GRID)} points."
        )
        found = compared(
            "The integral",
            -marginal(solution.point).loss,
            exact,
            1e-6,
            reason,
            against="derivation",
            noise=1e-4,
        )
        yield from sheet.step("The integral itself", text, found)
    yield from _maximum(fit, integrand.loglik(solution.nodes), reason)


def _maximum(fit: MixedFit, top: float, reason: str) -> Iterator[Check]:
    solution, sheet = fit.solution, Sheet({})
    units = np.sqrt(solution.spread.diagonal()) + 1e-300
    held = (units < 1e-12) & (np.arange(len(units)) >= len(solution.gamma))  # a variance or α, at zero
    units[held] = 1
    sizes, axes = np.linalg.eigh(solution.spread / units / units[:, None])
    kept = sizes > 1e-10
    root, slopes, bends = units[:, None] * axes[:, kept] * np.sqrt(sizes[kept]), [], []
    root[held] = 0  # or rounding would give α a trace, which the displayed formula cannot evaluate
    for mixture in np.random.default_rng(0).normal(size=(3, root.shape[1])):
        move = STRIDE * root @ mixture / np.linalg.norm(mixture)
        up, down = (Integrand(fit, solution.point + sign * move).loglik(solution.nodes) for sign in (1, -1))
        slopes.append((up - down) / (2 * STRIDE))
        bends.append((2 * top - up - down) / STRIDE**2)
    sheet.lines.append(r"\ell(\hat{\bm{\theta}} + t\,\bm{d}) \approx \ell(\hat{\bm{\theta}}) - t^2/2")
    text = (
        r"Let $\bm{\theta}$ hold the coefficients and the variances, and $\bm{d}$ be a move of one standard "
        "error. At a maximum whose covariance is the inverse information, the slope along it is 0 and the "
        "curvature 1. Both are taken by differences of the formulas above, in three random directions."
    )
    check = partial(compared, reason=reason, against="derivation", scale=1)
    checks = [result_check("The height of the maximum", fit.loglik, top, reason, scale=abs(top) + fit.nobs)]
    contrasts, free = fit.estimate.contrasts, len(solution.gamma)
    errors = np.sqrt((contrasts @ solution.spread[:free, :free] * contrasts).sum(axis=1))
    errors[~fit.estimate.determined] = np.nan
    checks.append(
        result_check("Standard errors", fit.se, errors, "Against the covariance that is checked here.")
    )
    errors = np.sqrt(solution.spread.diagonal())
    spectra = zip(solution.space.spans, solution.space.spectra(solution.point), strict=True)
    if any(0 < each < 3 * STRIDE * errors[span].max() for span, (own, _) in spectra for each in own):
        checks.append(
            not_comparable("Slope", "A variance is too near zero for differences.", against="derivation")
        )
    else:
        checks += [check("Slope", 0, slopes, 1e-3), check("Curvature", 1, bends, 1e-2)]
    yield from sheet.step("The maximum and its covariance", text, *checks)
