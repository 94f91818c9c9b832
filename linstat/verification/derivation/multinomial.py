"""The multinomial's steps from the density to the information, each against the solver's own code."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from linstat.core.block import scaled
from linstat.core.rows import Rows
from linstat.verification.check import Check
from linstat.verification.derivation.family import (
    Trial,
    X,
    count,
    count_in,
    density,
    loglik,
    loglik_text,
    row_loglik,
)
from linstat.verification.derivation.sheet import Sheet, formula_check
from linstat.verification.derivation.softmax import (
    CHANCE,
    class_values,
    derive_softmax,
    eta_k,
    pi_k,
    pi_l,
    y_k,
)
from linstat.verification.derivation.symbolic import T, diag, entry, matrices, partial, total, vector

beta_k, scores_k, score_k, block_kl = matrices(r"\beta_k", "u_k", "U_k", "I_{kl}")
u_k, w_kk, w_kl = sp.symbols("u_{ik} w_{ikk} w_{ikl}")


def class_steps(trial: Trial) -> Iterator[Check]:
    """A symbol with a class in its subscript stands for all the classes at once."""
    model, block, gamma = trial
    block = replace(block, count=block.mass, weight=None)  # a sampling weight enters as a frequency does
    family, derived, c = model.family, derive_softmax(), count_in(block)
    panel, predictor = model.predictor(block, gamma)
    expansion, point = family.expand(block.y, predictor), model.evaluate(Rows.of(block), gamma, "observed")
    columns, m, logs = panel.array(), family.predictors, family.logdensity(block.y, predictor)
    sheet = Sheet({X: columns, beta_k: model.arrange(gamma), count: block.count})

    linear = sheet.by_row("Linear predictors", predictor, eta_k, entry(X * beta_k))
    sheet.values |= (known := class_values(block.y, predictor))
    chances = sheet.by_row("Probabilities", family.mean(predictor).T, pi_k, CHANCE)
    product = sheet.by_row("Density", np.exp(logs), density, derived.density)
    text = (
        r"Row $i$ falls in class $k$ with probability $\pi_{ik}$, and $y_{ik}$ is 1 if it did. The reference "
        r"class has $\bm{\beta}_0 = 0$."
    )
    yield from sheet.step("The model", text, linear, chances, product)

    each = sheet.by_row("Log-density", logs, row_loglik, derived.logdensity, floor=1)
    found = sheet.let(loglik, total(c * row_loglik))
    summed = formula_check("Log-likelihood", -point.loss, found, abs(found) + len(block))
    yield from sheet.step("The log-likelihood", loglik_text(block), each, summed)

    sheet.values |= {symbol: known[symbol][1:].T for symbol in (y_k, pi_k)}
    sheet.values[count] = None if block.count is None else block.count[:, None]
    each = sheet.by_row(
        "Score of a row", expansion.score, u_k, derived.score, partial(r"\ell_i", r"\eta_{ik}")
    )
    sheet.let(scores_k, vector(c * u_k))
    found = sheet.let(score_k, T(X) * scores_k, partial(r"\ell", r"\bm{\beta}_k"))
    sizes = scaled(np.abs(columns), block.count).sum(axis=0)[:, None]
    text = "SymPy differentiates through the softmax. What is left is observed less expected, class by class."
    yield from sheet.step(
        "The score", text, each, formula_check("Score", model.arrange(point.score), found, sizes)
    )

    both = np.array([expansion.curvature, family.information(predictor)])
    solver, meaning = np.einsum("...kk->...k", both), r"-\frac{\partial^2\ell_i}{\partial\eta_{ik}^2}"
    checks = [sheet.by_row("Information within a class", solver, w_kk, derived.own, meaning, floor=1e-3)]
    partner = np.roll(np.arange(m), -1)  # each class is paired with the next
    if m > 1:
        sheet.values[pi_l] = sheet.values[pi_k][:, partner]
        solver = both[..., range(m), partner]
        meaning = r"-\frac{\partial^2\ell_i}{\partial\eta_{ik}\,\partial\eta_{il}}"
        checks.append(sheet.by_row("Information between classes", solver, w_kl, derived.cross, meaning))
    sheet.values |= {w_kl: sheet.values[w_kl if m > 1 else w_kk][:, 0], count: block.count}
    found = sheet.let(block_kl, T(X) * diag(c * w_kl) * X)
    norms = np.sqrt(scaled(columns**2, block.count).sum(axis=0))
    solver = np.asarray(point.curvature).reshape(m, panel.width, m, panel.width)[0, :, partner[0]]
    checks.append(formula_check("Expected information", solver, found, np.outer(norms, norms)))
    text = (
        r"The information $\bm{I}$ has a block for each pair of classes. It is free of the response, so "
        "observed and expected are one."
    )
    yield from sheet.step("The information", text, *checks)
