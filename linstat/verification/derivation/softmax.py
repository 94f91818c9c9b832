"""The multinomial density, and what SymPy derives from it."""

from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from linstat.verification.derivation.symbolic import factored, logarithm_of, notation

y_k, y_l, eta_k, eta_l, pi_k, pi_l = sp.symbols(r"y_{ik} y_{il} \eta_{ik} \eta_{il} \pi_{ik} \pi_{il}")

# Arrays of classes have a row for each class, and a column for each row of the data.
sum_over_classes = notation(r"\sum_k #", lambda a: a.sum(axis=0))
product_over_classes = notation(r"\prod_k #", lambda a: a.prod(axis=0))

FACTOR = pi_k**y_k
"""Class k's factor of the density."""
CHANCE = sp.exp(eta_k) / notation(r"\sum_l #", sum_over_classes.compute)(sp.exp(eta_l))


class Softmax(NamedTuple):
    density: sp.Expr
    logdensity: sp.Expr
    score: sp.Expr
    """The derivative in η_k."""
    own: sp.Expr
    """Minus the second derivative in η_k."""
    cross: sp.Expr
    """Minus the second derivative in η_k and η_l."""


@cache
def derive_softmax() -> Softmax:
    """Two classes and all the others taken together are as general as any number of classes."""
    others = sp.Dummy()
    whole = sp.exp(eta_k) + sp.exp(eta_l) + others
    term = logarithm_of(FACTOR)
    classes = [(y_k, sp.exp(eta_k)), (y_l, sp.exp(eta_l)), (1 - y_k - y_l, others)]
    logdensity = sp.Add(*(term.xreplace({y_k: seen, pi_k: part / whole}) for seen, part in classes))
    in_chances = {sp.exp(eta_k): pi_k, sp.exp(eta_l): pi_l, others: 1 - pi_k - pi_l}  # the whole is then 1

    def plain(expression: sp.Expr) -> sp.Expr:
        return factored(expression.subs(in_chances), pi_k)

    score = plain(logdensity.diff(eta_k))
    in_predictors = score.xreplace({pi_k: sp.exp(eta_k) / whole})
    own, cross = (plain(-in_predictors.diff(eta)) for eta in (eta_k, eta_l))
    return Softmax(product_over_classes(FACTOR), sum_over_classes(term), score, own, cross)


def class_values(codes: np.ndarray, predictors: np.ndarray) -> dict[sp.Expr, np.ndarray]:
    """What the symbols stand for, given each row's class and its predictors against the reference."""
    logs = np.vstack([np.zeros(len(codes)), predictors.T])
    logs -= logs.max(axis=0)  # which changes no probability, and keeps them from overflowing
    odds = np.exp(logs)
    whole = odds.sum(axis=0)
    seen = 1.0 * (np.arange(len(logs))[:, None] == codes)
    return {y_k: seen, eta_k: logs, eta_l: logs, pi_k: odds / whole, sp.log(pi_k): logs - np.log(whole)}
