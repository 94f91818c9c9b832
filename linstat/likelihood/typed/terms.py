"""A log-density as a function of the linear predictors, rearranged so that it keeps its digits.

People type log(exp(-z^2/2)) and log(1 - pnorm(z)). Computed as written, they underflow in the very rows
that matter most.
"""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any, TypeAlias

from linstat.design.language.expression import Node

Term: TypeAlias = tuple[Any, ...]
"""An operation's name, then its operands. The leaves are ("number", x), ("column", j) and ("eta", k)."""

LEAVES = ("number", "column", "eta")
TESTS = ("<", "<=", ">", ">=", "==", "!=", "whole")
ZERO, HALF, ONE = ("number", 0.0), ("number", 0.5), ("number", 1.0)
_CHANCES = ("expit", "Phi")


def term_of(node: Node, names: Mapping[str, Term]) -> Term:
    """The tree, with these terms for its names.

    >>> from linstat.design.notation.grammar import parse
    >>> term_of(parse("log(1 - Phi(log(s)))"), {"s": ("exp", ("eta", 0))})
    ('logPhi', ('negative', ('eta', 0)))
    """
    if node.kind == "name":
        return names[node.value]
    if node.kind == "number" or node.value == "pi":
        return "number", node.number if node.kind == "number" else math.pi
    operands: list[Any] = [term_of(arg, names) for arg in node.args]
    written: Any = (node.value, *operands)
    match written:
        case "+", x:
            return x
        case "-", x:
            return _negative(x)
        case "-", x, y:
            return _minus(x, y)
        case "^", x, y:
            return _power(x, y)
        case "log", x:
            return _log(x)
        case "log1p", x:
            return _log1p(x)
        case "support", (">", x, ("number", 0.0)) if _is_positive(x):
            return ZERO
        case "support", ("<", ("number", 0.0), x) if _is_positive(x):
            return ZERO
        case "support", ("<", ("expit" | "Phi", _), ("number", 1.0)):
            return ZERO
        case "support", x:
            return "log", x
        case "+", x, ("number", 0.0):
            return x
        case "max" | "min", *_:
            return reduce(lambda x, y: (node.value, x, y), operands)
    return "==" if node.value == "=" else node.value, *operands


def is_free(term: Term) -> bool:
    """Whether no parameter enters it."""
    return term[0] != "eta" if term[0] in LEAVES else all(map(is_free, term[1:]))


def _negative(x: Term) -> Term:
    if x[0] == "number":
        return "number", -x[1]
    return x[1] if x[0] == "negative" else ("negative", x)


def _minus(x: Term, y: Term) -> Term:
    if x == ONE and y[0] in _CHANCES:
        return y[0], _negative(y[1])
    if x == ONE and y[0] == "exp":
        return _negative(("expm1", y[1]))
    if x == ONE and y[0] == "negative" and y[1][0] == "expm1":
        return "exp", y[1][1]
    return "-", x, y


def _power(base: Term, exponent: Term) -> Term:
    if base[0] == "exp" or not is_free(exponent):
        return "exp", ("*", exponent, _log(base))
    return "^", base, exponent


def _is_positive(term: Term) -> bool:
    """By its form alone, but for underflow and a test that fails."""
    match term:
        case "number", value:
            return bool(value > 0)
        case "*" | "/" | "+", x, y:
            return _is_positive(x) and _is_positive(y)
        case "^", x, exponent:
            return _is_positive(x) or exponent[0] != "number"
        case "sqrt", x:
            return _is_positive(x)
    return term[0] in ("exp", "gamma", "cosh", *_CHANCES, *TESTS)


def _log(term: Term) -> Term:
    match term:
        case "exp", x:
            return x
        case "*", x, y if _is_positive(x) or _is_positive(y):
            return "+", _log(x), _log(y)
        case "/", x, y if _is_positive(x) or _is_positive(y):
            return "-", _log(x), _log(y)
        case "^", x, exponent if _is_positive(term):
            return "*", exponent, _log(x)
        case "sqrt", x:
            return "*", HALF, _log(x)
        case "+", x, y if _is_positive(term):
            return "logaddexp", _log(x), _log(y)
        case ("+", ("number", 1.0), x) | ("+", x, ("number", 1.0)):
            return "log1p", x
        case "expit", x:
            return _negative(("logaddexp", ZERO, _negative(x)))
        case "Phi", x:
            return "logPhi", x
        case "gamma", x:
            return "lgamma", x
    return "log", term


def _log1p(x: Term) -> Term:
    if x[0] == "negative" and x[1][0] in (*_CHANCES, "exp"):
        return _log(_minus(ONE, x[1]))
    return _log(("+", ONE, x))
