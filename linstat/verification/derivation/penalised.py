"""The derivations of ridge, the lasso and the elastic net."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from linstat.core.block import Block
from linstat.core.layout import Layout, Numbers
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.models.penalised.fit import PenalisedFit
from linstat.models.penalised.lasso_fit import LassoFit
from linstat.models.penalised.ridge import RidgeFit
from linstat.solvers.columns.aliasing import survey
from linstat.solvers.model import GlmModel
from linstat.verification.audit.noise import UNIT
from linstat.verification.audit.sums import ROUNDING
from linstat.verification.check import MOST_NOISE, Check, not_comparable
from linstat.verification.crosscheck.sample import MOST_COLUMNS
from linstat.verification.derivation.densities import variance
from linstat.verification.derivation.family import STEP_ROWS, Trial, row_steps
from linstat.verification.derivation.ridge import RidgeInformation, matrix_steps
from linstat.verification.derivation.rowwise import ScalarRows
from linstat.verification.derivation.sheet import Sheet, result_check
from linstat.verification.derivation.symbolic import TWO_PI, logarithm_of, notation

n, k, b_j, g_j, v_j = sp.symbols("n k {b_j} g_j v_j")  # the braces put it last in a product
strength, ratio, spread, deviance = sp.symbols(r"\lambda r c D")
over_terms = notation(r"\sum_j #", np.sum, sp.Add)
sign = notation(r"\,\mathrm{sign}\, #", np.sign)

_COLUMNS = "$b_j$ is the coefficient of column $j$ on the scale that is penalised, and the intercept is free"


class Slopes(NamedTuple):
    """The derived likelihood at the reported estimates, over all rows. An entry a penalised term."""

    loglik: float
    loglik_scale: float
    b: Array
    gradient: Array
    """The mean score in b, at unit dispersion."""
    intercept: float
    """The mean score in the intercept."""
    sizes: Array
    """What a gradient is set against: its column's size times the response's, which comes last."""
    noise: float
    information: RidgeInformation | None
    """For a ridge whose matrices can be written out."""


def ridge_checks(fit: RidgeFit) -> Iterator[Check]:
    """The family's own steps, then the posterior mode's, then ridge in matrices."""
    yield from row_steps(_trial(fit))
    slopes = _slopes(fit, with_information=len(fit.beta) <= MOST_COLUMNS)
    sheet, shared = _at_the_estimates(fit, slopes)
    yield from _posterior_mode(sheet, fit, slopes, shared)
    yield from matrix_steps(fit, slopes.information)


def lasso_checks(fit: LassoFit) -> Iterator[Check]:
    """The family's own steps, and then the subgradient's."""
    yield from row_steps(_trial(fit))
    slopes = _slopes(fit, with_information=False)
    sheet, shared = _at_the_estimates(fit, slopes)
    yield from _subgradient(sheet, fit, slopes, shared)


def _at_the_estimates(fit: PenalisedFit, slopes: Slopes) -> tuple[Sheet, list[Check]]:
    """A sheet of the fit's values, and the checks that hold whatever the penalty."""
    sheet = Sheet({n: fit.nobs, b_j: slopes.b, g_j: slopes.gradient, variance: 1.0, deviance: fit.deviance})
    name = "Log-likelihood at the estimates"
    if np.isfinite(fit.loglik) and slopes.noise < MOST_NOISE:
        reason = "The reported value, against the derived log-density summed over all rows."
        shared = [result_check(name, fit.loglik, slopes.loglik, reason, slopes.loglik_scale, slopes.noise)]
    else:
        shared = [not_comparable(name, "The residuals are no more than rounding.", against="derivation")]
    if fit.design.layout.intercept:
        reason = "The derived mean score over all rows, set against the response's spread."
        shared.append(
            result_check(
                "The intercept's score is zero", slopes.intercept, 0, reason, slopes.sizes[-1], slopes.noise
            )
        )
    return sheet, shared


def _trial(fit: PenalisedFit) -> Trial:
    """The user's rows with their fitted predictor as the one column, which suits a design of any width."""
    block = fit.rows.glimpse(min(STEP_ROWS, 2_000_000 // len(fit.beta) + 2))
    column = block.matrix() @ fit.coef.to_numpy()
    block = replace(block, layout=Layout(True, ((Numbers("fitted"),),)), columns={"fitted": column})
    basis = survey(Rows.of(block)).basis
    gamma = basis.from_design @ np.array([0.0, 1.0])
    return Trial.near(GlmModel(fit.family, basis), block, gamma, -gamma / 10)


def _slopes(fit: PenalisedFit, *, with_information: bool) -> Slopes:
    layout, family, coef = fit.design.layout, fit.family, fit.coef.to_numpy()
    glimpse = fit.rows.glimpse(min(200, 2_000_000 // len(coef) + 2))
    shift = np.append(0, glimpse.design_matrix().dense[:, 1:].mean(axis=0)) * layout.intercept
    weights = np.append(coef[0] * layout.intercept, coef[layout.order])
    terms = abs(weights[0]) + np.abs(shift) @ np.abs(weights[: len(shift)])
    weights[0] += shift @ weights[: len(shift)]
    dispersion, centre = (
        (fit.deviance / fit.nobs or 1.0) if family.has_dispersion else 1.0,
        glimpse.y.mean() * layout.intercept,
    )

    def of(block: Block) -> tuple[Array, Array, Array, Array | None]:
        panel = block.design_matrix(shift)
        eta = panel.times(weights) + (0 if block.offset is None else block.offset)
        with np.errstate(all="ignore"):
            each = ScalarRows(family, block, eta[:, None], dispersion)
            sums = [each.logdensity().sum(), each.rounding().sum(), np.sum((block.y - centre) ** 2)]
            squares = np.einsum("ij,ij->j", panel.dense, panel.dense)
            if panel.sparse is not None:
                squares = np.append(squares, panel.sparse.sum(axis=0))
            gram = panel.gram(each.expected() * dispersion) if with_information else None
            return np.array(sums), panel.back(each.score()[:, 0]) * dispersion, squares, gram

    (loglik, rounding, spread_y), score, squares, gram = fit.rows.sum(of)
    size_y, scale = np.sqrt(spread_y / fit.nobs) or 1.0, fit.scale.to_numpy()
    order = 1 + np.argsort(layout.order)
    sizes = np.append(np.sqrt(squares[order] / fit.nobs) / scale, 1) * size_y
    terms += np.abs(weights) @ np.sqrt(squares / fit.nobs)
    residual = np.sqrt(dispersion) if family.has_dispersion else 1.0
    places = np.append(0, order) if layout.intercept else order
    centres = np.pad(shift, (0, len(score) - len(shift)))[places]
    return Slopes(
        loglik,
        max(abs(loglik), fit.nobs, ROUNDING * rounding),
        coef[int(layout.intercept) :] * scale,
        score[order] / scale / fit.nobs,
        score[0] / fit.nobs,
        np.where(sizes > 0, sizes, size_y),
        UNIT * (terms + size_y * family.has_dispersion) / residual,
        None if gram is None else RidgeInformation(gram[np.ix_(places, places)], centres),
    )


def _posterior_mode(sheet: Sheet, fit: RidgeFit, slopes: Slopes, shared: list[Check]) -> list[Check]:
    noise = variance if fit.family.has_dispersion else sp.S.One
    prior = sp.exp(-n * k * b_j**2 / (2 * noise)) / sp.sqrt(TWO_PI * noise / (n * k))
    grid = np.linspace(-10, 10, 201)  # in the prior's standard deviations, which at k = 1 are 1/√n
    sheet.values |= {k: 1.0, b_j: grid / np.sqrt(fit.nobs)}
    area = np.trapezoid(sheet.let(sp.Symbol("p(b_j)"), prior), sheet.values[b_j])
    proper = result_check("The prior is a density", 1, area, "The displayed prior must integrate to one.")
    sheet.values |= {k: fit.k, b_j: slopes.b}
    # The posterior's slope is the likelihood's, n·g/σ², plus the prior's.
    balance = sheet.let(
        g_j,
        -logarithm_of(prior).diff(b_j) * noise / n,
        rf"-\frac{{{noise}}}{{n}}\frac{{\partial\,\log\,p}}{{\partial b_j}}",
    )
    reason = "The derived mean score over all rows, against the prior's pull on the reported estimates."
    check = result_check(
        "The estimates are the posterior mode",
        slopes.gradient,
        balance,
        reason,
        slopes.sizes[:-1],
        slopes.noise,
        fit.scale.index,
    )
    text = (
        f"Here {_COLUMNS}. Give each $b_j$ a normal prior $p$. At the posterior's mode its pull balances "
        "the mean "
        rf"score $g_j$, which is ${noise}/n$ times $\partial\ell/\partial b_j$. That is ridge's estimate."
    )
    return sheet.step("Ridge as a posterior mode", text, proper, check, *shared)


def _subgradient(sheet: Sheet, fit: LassoFit, slopes: Slopes, shared: list[Check]) -> Iterator[Check]:
    sheet.values |= {strength: fit.penalty, ratio: fit.l1_ratio, spread: fit.response_scale}
    corner = strength * (1 if fit.l1_ratio == 1 else ratio)
    smooth = sp.S.Zero if fit.l1_ratio == 1 else strength * (1 - ratio) * b_j**2 / (2 * spread)
    objective = sheet.let(sp.Symbol("Q"), deviance / (2 * n) + over_terms(corner * sp.Abs(b_j) + smooth))
    check = result_check(
        "Objective", fit.objective, objective, "The reported value against the displayed formula."
    )
    text = f"The estimates minimise $Q$, where $D$ is the deviance, $\\lambda$ is the penalty, {_COLUMNS}."
    if smooth != 0:
        text += (
            " The share $r$ of the penalty is the lasso's. The constant $c$ is the spread of a Gaussian "
            "response, and otherwise 1."
        )
    yield from sheet.step("The penalty", text, check, *shared)

    pull = slopes.gradient if smooth == 0 else sheet.let(v_j, g_j - smooth.diff(b_j))
    name, chosen = (g_j if smooth == 0 else v_j).name, slopes.b != 0
    balance = sheet.let(sp.Symbol(rf"b_j \ne 0:\quad {name}"), corner * sign(b_j))
    bound = sheet.let(sp.Symbol(rf"b_j = 0:\quad \left|{name}\right|"), corner, relation=r"\le")
    reason = "The derived mean score over all rows, set against its column's size times the response's."
    conditions = [
        ("Selected terms balance the penalty", chosen, pull, balance),
        ("Other terms stay within it", ~chosen, np.abs(pull), np.minimum(np.abs(pull), bound)),
    ]
    found = [
        result_check(
            title,
            ours[rows],
            theirs[rows],
            reason,
            slopes.sizes[:-1][rows],
            slopes.noise,
            fit.scale.index[rows],
        )
        for title, rows, ours, theirs in conditions
        if rows.any()
    ]
    if fit.l1_ratio == 1:
        count, reason = chosen.sum() + fit.design.layout.intercept, "The selected terms, and any intercept."
        found.append(result_check("Effective df counts the terms", fit.effective_df, count, reason))
    text = (
        "The mean score $g_j$ is minus the slope of $D/2n$ in $b_j$. The absolute value has a corner at "
        "zero, where any "
        "slope between its two sides will do. So a term stays at zero until its score outweighs the penalty."
    )
    yield from sheet.step("The subgradient conditions", text, *found)
