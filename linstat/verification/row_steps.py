"""From the density to the information matrix, each step against the solver's own code."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.climb import constants
from linstat.solvers.model import Model
from linstat.verification import densities, softmax
from linstat.verification.check import Check
from linstat.verification.densities import derived_for, eta, mu
from linstat.verification.sheet import Sheet, formula_check
from linstat.verification.symbolic import T, diag, entry, magnitude, matrices, total, unbounded, vector

X, beta, score, information, observed_information = matrices("X", r"\beta", "U", "I", "J")
offset, count, row_loglik, loglik = sp.symbols(r"o_i c_i \ell_i \ell")
row_score, row_observed, row_expected = sp.symbols("u_i h_i w_i")

STEP_ROWS = 1000

_SAID = {
    "gaussian": r"normal, with mean $\mu_i$ and variance $\sigma^2$",
    "gamma": r"gamma, with mean $\mu_i$ and variance $\phi\mu_i^2$",
    "binomial": r"1 with probability $\mu_i$, and else 0",
    "poisson": r"Poisson, with mean $\mu_i$",
    "negative_binomial": r"negative binomial, with mean $\mu_i$ and variance $\mu_i + \alpha\mu_i^2$",
}


class Trial(NamedTuple):
    """Some rows, and coefficients that are off the maximum: at it, any multiple of the score is zero."""

    model: Model
    block: Block
    gamma: Array

    @classmethod
    def near(cls, model: Model, block: Block, gamma: Array, away: Array) -> "Trial":
        """At `gamma + away`, or as far towards it as the family allows."""
        model = replace(model, firth=False)
        for _ in range(60):
            if model.evaluate(Rows.of(block), gamma + away, None).loss < np.inf:
                break
            away = away / 2
        predictor = model.predictor(block, gamma + away)[1]
        low, high = densities.LINKS[model.family.link].edges
        inside = ((low < predictor) & (predictor < high)).reshape(len(block), -1).all(axis=1)
        return cls(model, block[inside], gamma + away) if inside.any() else cls(model, block, 0 * gamma)


def row_steps(trial: Trial) -> Iterator[Check]:
    """The steps that every likelihood model shares."""
    return _class_steps(trial) if trial.model.family.name == "multinomial" else _scalar_steps(trial)


def _scalar_steps(trial: Trial) -> Iterator[Check]:
    model, block, gamma = trial
    family, rows, derived = model.family, Rows.of(block), derived_for(model.family, block)
    panel, predictor = model.predictor(block, gamma)
    dispersion = (
        float(np.mean(family.pearson(block.y, predictor) ** 2)) or 1.0 if family.has_dispersion else 1.0
    )
    columns, c = panel.array(), 1 if block.count is None else count
    sheet = Sheet({X: columns, beta: gamma, offset: block.offset, count: block.count})

    def per_row(values: Array) -> Array:
        return scaled(values, block.precision) / dispersion

    linear = sheet.by_row(
        "Linear predictor", predictor, eta, entry(X * beta) + (0 if block.offset is None else offset)
    )
    sheet.values[eta] = predictor
    mean = sheet.by_row("Mean", family.mean(predictor), mu, derived.link.mean)
    sheet.values |= derived.values(block, predictor, getattr(family, "alpha", dispersion))
    logs = family.logdensity(block.y, predictor, block.weight, block.trials, dispersion)
    size, some = 1 + magnitude(derived.logdensity, sheet.values), slice(None, None, -(-len(block) // 4))
    # A density's factors overflow floats, so SymPy's own numbers take a few rows.
    sheet.values[derived.density] = [
        unbounded(derived.density, sheet.values, row) for row in range(len(block))[some]
    ]
    found = [float(sp.log(value)) for value in sheet.let(sp.Symbol("f(y_i)"), derived.density)]
    yield from sheet.step(
        "The model", _model_text(trial), linear, mean, formula_check("Density", logs[some], found, size[some])
    )

    each = sheet.by_row("Log-density", logs, row_loglik, derived.logdensity)
    point = model.evaluate(rows, gamma, "observed")
    whole = constants(model, rows, dispersion) - point.loss / dispersion
    summed = formula_check(
        "Log-likelihood", whole, sheet.let(loglik, total(c * row_loglik)), scaled(size, block.count).sum()
    )
    yield from sheet.step("The log-likelihood", _loglik_text(block), each, summed)

    expansion = family.expand(block.y, predictor)
    slope = sheet.by_row(
        "Slope of the mean", family.slope(predictor), sp.Symbol(r"\frac{d\mu_i}{d\eta_i}"), derived.slope
    )
    meaning = r"\frac{\partial\ell_i}{\partial\eta_i}"
    each = sheet.by_row("Score of a row", per_row(expansion.score), row_score, derived.score, meaning)
    found = sheet.let(score, T(X) * vector(c * row_score), r"\frac{\partial\ell}{\partial\boldsymbol{\beta}}")
    sizes = np.abs(scaled(sheet.values[row_score], block.count))
    summed = formula_check("Score", point.score / dispersion, found, (sizes + sizes.mean()) @ np.abs(columns))
    text = r"SymPy differentiates $\ell_i$ through the mean. The chain rule then stacks the rows, since $\eta_i$ is linear in $\boldsymbol{\beta}$."
    yield from sheet.step("The score", text, slope, each, summed)

    canonical = derived.observed == derived.expected
    second = r"-\frac{\partial^2\ell_i}{\partial\eta_i^2}"
    expected = per_row(family.information(predictor))
    if canonical:
        text = "The second derivative is free of the response, so the observed information is the expected."
        both = np.array([per_row(expansion.curvature), expected])
        checks = [sheet.by_row("Information of a row", both, row_expected, derived.expected, second)]
    else:
        text = r"The observed information $\boldsymbol{J}$ depends on the response. Putting $\mu_i$ for $y_i$ gives its expectation $\boldsymbol{I}$, which the standard errors use."
        checks = [
            sheet.by_row(
                "Observed information of a row",
                per_row(expansion.curvature),
                row_observed,
                derived.observed,
                second,
            ),
            sheet.by_row(
                "Expected information of a row",
                expected,
                row_expected,
                derived.expected,
                r"\operatorname{E} h_i",
            ),
        ]
    matrices_ = [("Information", "expected", information, row_expected)]
    matrices_ += [("Observed information", "observed", observed_information, row_observed)] * (not canonical)
    for name, kind, symbol, weight in matrices_:
        sheet.values[weight] = weights = np.broadcast_to(sheet.values[weight], len(block))
        norms = np.sqrt(scaled(np.abs(weights) + np.abs(weights).mean(), block.count) @ columns**2)
        found = sheet.let(symbol, T(X) * diag(c * weight) * X)
        solver = np.asarray(model.evaluate(rows, gamma, kind).curvature) / dispersion
        checks.append(formula_check(name, solver, found, np.outer(norms, norms)))
    yield from sheet.step("The information", text, *checks)


def _class_steps(trial: Trial) -> Iterator[Check]:
    model, block, gamma = trial
    family, derived, c = model.family, softmax.derive_softmax(), 1 if block.count is None else count
    panel, predictor = model.predictor(block, gamma)
    expansion, point = family.expand(block.y, predictor), model.evaluate(Rows.of(block), gamma, "observed")
    m, rank = family.predictors, panel.width
    beta_k, score_k, block_kl = (
        sp.Symbol(rf"\boldsymbol{{{a}}}_{{{b}}}", commutative=False)
        for a, b in [(r"\beta", "k"), ("U", "k"), ("I", "kl")]
    )
    u_k, w_kk, w_kl = sp.symbols("u_{ik} w_{ikk} w_{ikl}")
    sheet = Sheet({X: panel.array(), beta_k: model.arrange(gamma), count: block.count})

    linear = sheet.by_row("Linear predictors", predictor, softmax.eta_k, entry(X * beta_k))
    known = softmax.class_values(block.y, predictor)
    sheet.values |= known
    chances = sheet.by_row("Probabilities", family.mean(predictor).T, softmax.pi_k, softmax.CHANCE)
    logs = family.logdensity(block.y, predictor)
    density = sheet.by_row("Density", np.exp(logs), sp.Symbol("f(y_i)"), derived.density)
    text = r"Row $i$ falls in class $k$ with probability $\pi_{ik}$, and $y_{ik}$ is 1 if it did. The reference class has $\boldsymbol{\beta}_0 = 0$."
    yield from sheet.step("The model", text, linear, chances, density)

    each = sheet.by_row("Log-density", logs, row_loglik, derived.logdensity)
    summed = formula_check("Log-likelihood", -point.loss, sheet.let(loglik, total(c * row_loglik)))
    yield from sheet.step("The log-likelihood", _loglik_text(block), each, summed)

    sheet.values |= {symbol: known[symbol][1:].T for symbol in (softmax.y_k, softmax.pi_k)}
    sheet.values[count] = None if block.count is None else block.count[:, None]
    meaning = r"\frac{\partial\ell_i}{\partial\eta_{ik}}"
    each = sheet.by_row("Score of a row", expansion.score, u_k, derived.score, meaning)
    summed = formula_check(
        "Score",
        model.arrange(point.score),
        sheet.let(score_k, T(X) * vector(c * u_k)),
        scaled(np.abs(panel.array()), block.count).sum(axis=0)[:, None],
    )
    text = "SymPy differentiates through the softmax. What is left is observed less expected, class by class."
    yield from sheet.step("The score", text, each, summed)

    own = sheet.by_row(
        "Information within a class",
        np.einsum("nkk->nk", expansion.curvature),
        w_kk,
        derived.own,
        r"-\frac{\partial^2\ell_i}{\partial\eta_{ik}^2}",
    )
    checks, other = [own], np.roll(np.arange(m), -1)  # each class is paired with the next
    weights = sheet.values[w_kk]
    if m > 1:
        sheet.values[softmax.pi_l] = sheet.values[softmax.pi_k][:, other]
        meaning = r"-\frac{\partial^2\ell_i}{\partial\eta_{ik}\,\partial\eta_{il}}"
        checks.append(
            sheet.by_row(
                "Information between classes",
                expansion.curvature[:, range(m), other],
                w_kl,
                derived.cross,
                meaning,
            )
        )
        weights = sheet.values[w_kl]
    sheet.values |= {w_kl: weights[:, 0], count: block.count}
    found = sheet.let(block_kl, T(X) * diag(c * w_kl) * X)
    norms = np.sqrt(scaled(panel.array() ** 2, block.count).sum(axis=0))
    solver = np.asarray(point.curvature).reshape(m, rank, m, rank)[0, :, other[0]]
    checks.append(formula_check("Information", solver, found, np.outer(norms, norms)))
    text = r"The information $\boldsymbol{I}$ has a block for each pair of classes. It is free of the response, so observed and expected are one."
    yield from sheet.step("The information", text, *checks)


def _model_text(trial: Trial) -> str:
    block, family = trial.block, trial.model.family
    at_edge = getattr(family, "alpha", None) == 0
    said = _SAID["poisson" if at_edge else family.name]
    if block.trials is not None:
        said = r"the share of events in $m_i$ trials, each an event with probability $\mu_i$"
    weighted = "divides the variance" if family.has_dispersion else "multiplies the log-density"
    return (
        rf"The response $y_i$ is {said}. The {family.link} link ties $\mu_i$ to the row's linear predictor $\eta_i$"
        + ", which includes the offset $o_i$" * (block.offset is not None)
        + "."
        + f" The weight $a_i$ {weighted}." * (block.weight is not None)
        + r" This is the negative binomial at its estimate, $\alpha = 0$." * at_edge
    )


def _loglik_text(block: Block) -> str:
    repeated = " Row $i$ stands for $c_i$ observations." * (block.count is not None)
    return f"The rows are independent, so their log-densities add. Every constant is kept.{repeated}"
