"""Scalar trees in SymPy, for proofs and derivatives. No text is run, and all work is bounded."""

import math
import operator
from collections.abc import Callable, Collection, Sequence

import sympy as sp

from linstat.design.language.expression import Node
from linstat.design.notation.trees import is_call, subscripted
from linstat.verification.user.numeric.calculus import Parameter

LARGEST_POWER = 1000
MOST_TERMS = 600
"""Simplification is not tried on an expression that could multiply out to more terms than this."""


class NotSymbolic(Exception):
    """The tree is too large for SymPy, or holds what it is not given."""


class sign(sp.Function):
    """SymPy's own allows for complex numbers, and its derivative for a spike at zero."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class absolute(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sign(self.args[0])


class expit(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * (1 - self)


class dnorm(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self


class pnorm(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return dnorm(self.args[0])


class total(sp.Function):
    """A sum over the sample."""

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        slope = self.args[0].diff(symbol)
        return total(slope) if slope != 0 else slope


SIZE = sp.Symbol("n")
_FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{f.__name__: f for f in (sp.log, sp.exp, sp.sqrt, sp.sin, sp.cos, sp.tan, sp.atan, sp.erf, sp.gamma)},
    **{f.__name__: f for f in (sp.sinh, sp.cosh, sp.tanh, sp.digamma, sp.trigamma, sign, expit)},
    **dict.fromkeys(("abs", "bars"), absolute),
    "log1p": lambda x: sp.log(1 + x),
    "expm1": lambda x: sp.exp(x) - 1,
    "lgamma": sp.loggamma,
    "Phi": pnorm,
    "pi": lambda: sp.pi,
    "sum": total,
    "mean": lambda x: total(x) / SIZE,
    "+": operator.add,
    "-": lambda a, b=None: -a if b is None else a - b,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}
_MAY_GROW = ("^", "exp", "expm1", "gamma", "lgamma", "digamma", "trigamma")


def to_sympy(node: Node, observed: Collection[str] = ()) -> sp.Expr:
    """`observed` names lose their subscripts.

    >>> from linstat.design.notation.grammar import parse
    >>> to_sympy(parse("0.5 * log(x^2)"))
    log(x**2)/2
    """
    if node.kind == "number":
        return sp.Rational(node.value)
    if node.kind == "name":
        base = subscripted(node.value)[0]
        return sp.Symbol(base if base in observed else node.value)
    if is_call(node, "entry", "each"):
        return to_sympy(node.args[0], observed)
    if is_call(node, "diff"):
        variables = [
            Parameter(v.args[0].value, True) if v.args else Parameter(v.value) for v in node.args[1:]
        ]
        return derivative(to_sympy(node.args[0], observed), variables)
    if node.value not in _FUNCTIONS:
        raise NotSymbolic
    arguments = [to_sympy(arg, observed) for arg in node.args if arg.kind != "keyword"]
    # SymPy works out powers and factorials of whole numbers at once, however many digits that takes.
    if node.value in _MAY_GROW and any(abs(n) > LARGEST_POWER for n in arguments[-1].atoms(sp.Rational)):
        raise NotSymbolic
    result = _FUNCTIONS[node.value](*arguments)
    too_long = any(max(abs(number.p), number.q).bit_length() > 2000 for number in result.atoms(sp.Rational))
    if too_long or result.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo):
        raise NotSymbolic
    return result


def derivative(expression: sp.Expr, parameters: Sequence[Parameter]) -> sp.Expr:
    for parameter in parameters:
        symbol = sp.Symbol(parameter.name)
        expression = expression.diff(symbol) / (2 * symbol if parameter.squared else 1)
    return expression


def is_provably_zero(expression: sp.Expr) -> bool:
    """Whether it multiplies out to zero over a common denominator, if that is affordable."""
    expression = expression.replace(expit, lambda x: 1 / (1 + sp.exp(-x)))
    expression = expression.replace(dnorm, lambda x: sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi))
    if expression == 0 or not is_affordable(expression):
        return expression == 0
    expanded = sp.expand(sp.expand_func(expression).as_numer_denom()[0])
    return expanded == 0 or (is_affordable(expanded) and sp.expand(expanded.as_numer_denom()[0]) == 0)


def is_affordable(expression: sp.Expr, most: int = MOST_TERMS) -> bool:
    shifts = (abs(f.args[-1].as_coeff_Add()[0]) for f in expression.atoms(sp.gamma, sp.polygamma))
    return (
        max(_terms(expression, {})) <= most
        and sp.count_ops(expression) <= most
        and max(shifts, default=0) <= 4
    )


def _terms(expression: sp.Expr, known: dict[sp.Expr, tuple[float, float]]) -> tuple[float, float]:
    """Bounds on the terms in its numerator and its denominator, once both are multiplied out."""
    if expression in known:
        return known[expression]
    parts = [_terms(part, known) for part in expression.args]
    above, below = math.prod(a for a, _ in parts), math.prod(b for _, b in parts)
    if expression.is_Add:
        above = sum(a * below / b for a, b in parts)
    elif expression.is_Pow and (
        whole := min(max(map(abs, expression.exp.atoms(sp.Rational)), default=1), 99)
    ):
        above, below = (math.comb(int(n) + math.ceil(whole) - 1, math.ceil(whole)) for n in parts[0])
        above, below = (below, above) if expression.exp.could_extract_minus_sign() else (above, below)
        above = above if max(parts[1]) <= 50 else math.inf
    elif not expression.is_Mul:
        above, below = 1 if max(above, below) <= 50 else math.inf, 1
    known[expression] = min(above, 1e6), min(below, 1e6)
    return known[expression]
