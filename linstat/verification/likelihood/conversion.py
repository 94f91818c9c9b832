"""A typed log-density's tree as a SymPy expression. It is built node by node, so no text is run."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from linstat.design.language.expression import Node
from linstat.design.notation.spelling import latex_relation
from linstat.verification.derivation.symbolic import NormalCdf, Operator


def _flat(written: str, compute: Callable[..., Any]) -> type[Operator]:
    """A function that is constant between its jumps."""

    def exactly(self: Operator, precision: int) -> sp.Expr | None:
        is_known = all(each.is_number for each in self.args)
        return sp.Integer(int(compute(*map(float, self.args)))) if is_known else None

    fields = {"written": written, "compute": staticmethod(lambda *values: 1.0 * compute(*values))}
    return type(written, (Operator,), fields | {"fdiff": lambda *_: sp.S.Zero, "_eval_evalf": exactly})


_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
_RELATIONS |= dict.fromkeys(("=", "=="), operator.eq)
_INDICATORS = {
    symbol: _flat(rf"\,\mathbf{{1}}[# {latex_relation(symbol)} #]\,", test)
    for symbol, test in _RELATIONS.items()
}
_sign = _flat(r"\,\mathrm{sign}\left(#\right)", np.sign)


def _logarithm(product: sp.Expr) -> sp.Expr:
    """The factors that must be positive come out as terms of their own."""
    terms, rest = [], []
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if isinstance(factor, sp.exp):
            terms.append(power)
        elif isinstance(base, sp.gamma):
            terms.append(power * sp.loggamma(*base.args))
        elif power != 1 and (base.is_positive or not power.is_Integer):
            terms.append(power * _logarithm(base))
        elif factor.is_positive:
            terms.append(sp.log(factor))
        else:
            rest.append(factor)
    return sp.Add(*terms, sp.log(sp.Mul(*rest)))


def _difference(left: sp.Expr, right: sp.Expr | None = None) -> sp.Expr:
    if right is None:
        return -left
    return NormalCdf(-right.args[0]) if left == 1 and isinstance(right, NormalCdf) else left - right


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    is_vast = exponent.is_Number and abs(exponent) > 100  # SymPy would work 9^9^9 out in full
    return base ** (sp.Float(exponent, 17) if is_vast else exponent)


def _chosen(relation: str, opposite: str) -> Callable[..., sp.Expr]:
    def of_two(a: sp.Expr, b: sp.Expr) -> sp.Expr:
        return a * _INDICATORS[relation](a, b) + b * _INDICATORS[opposite](a, b)

    return lambda *values: reduce(of_two, values)


_BUILDERS: dict[str, Callable[..., sp.Expr]] = {
    **{name: getattr(sp, name) for name in ("exp", "sqrt", "sin", "cos", "tan", "atan", "gamma", "erf")},
    **{name: getattr(sp, name) for name in ("sinh", "cosh", "tanh")},
    **_INDICATORS,
    "+": sp.Add,
    "-": _difference,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
    "pi": lambda: sp.pi,
    "log": _logarithm,
    "support": sp.log,
    "log1p": lambda x: sp.log(1 + x),
    "expm1": lambda x: sp.exp(x) - 1,
    "expit": lambda x: 1 / (1 + sp.exp(-x)),
    "Phi": NormalCdf,
    "lgamma": sp.loggamma,
    "digamma": lambda x: sp.polygamma(0, x),
    "trigamma": lambda x: sp.polygamma(1, x),
    "sign": _sign,
    "abs": lambda x: x * _sign(x),
    "max": _chosen(">=", "<"),
    "min": _chosen("<=", ">"),
    "whole": _flat(r"\,\mathbf{1}[# \in \mathbb{Z}]\,", lambda x: x == np.round(x)),
}


def to_sympy(node: Node, symbols: Mapping[str, sp.Expr]) -> sp.Expr:
    """With these symbols for its names.

    >>> from linstat.design.notation.grammar import parse
    >>> to_sympy(parse("log(m^y*exp(-m))"), {"m": sp.Symbol("m"), "y": sp.Symbol("y")})
    -m + y*log(m)
    """
    if node.kind == "name":
        return symbols[node.value]
    if node.kind == "number":
        return sp.Rational(repr(float(node.number))) if np.isfinite(node.number) else sp.oo
    return _BUILDERS[node.value](*(to_sympy(arg, symbols) for arg in node.args))
