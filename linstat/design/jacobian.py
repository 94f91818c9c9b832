"""The slope of a transformed response, which puts its likelihood on the scale of the original column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linstat.design.language.expression import Node
from linstat.design.language.functions import read_call
from linstat.design.scope import ARITHMETIC, Scope

_SLOPES: dict[str, Callable[[Any], Any]] = {
    "I": lambda x: 1.0,
    "center": lambda x: 1.0,
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * np.log(2)),
    "log10": lambda x: 1 / (x * np.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "exp": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
}


def slope(node: Node, scope: Scope) -> Any:
    """The derivative of an expression in its one variable, or NaN for one that cannot be undone."""
    if node.kind in ("name", "number"):
        return np.float64(node.kind == "name")
    if node.kind == "call":
        call = read_call(node)
        inner = slope(call.argument, scope)
        if call.function == "scale":
            return inner / scope.learned[node.text][1]
        return inner * _SLOPES.get(call.function, lambda x: np.nan)(scope.numbers(call.argument, node))
    if node.value not in ARITHMETIC:
        return np.nan
    slopes = [slope(arg, scope) for arg in node.args]
    da, db = slopes if len(slopes) == 2 else (0.0, slopes[0])
    if node.value in "+-":
        return ARITHMETIC[node.value](da, db)
    a, b = (scope.numbers(arg, node) for arg in node.args)
    if node.value == "*":
        return da * b + a * db
    if node.value == "/":
        return (da - a / b * db) / b
    return b * a ** (b - 1) * da + (a**b * np.log(a) * db if np.any(db) else 0)
