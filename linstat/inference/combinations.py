"""Any smooth function of the coefficients, as in "a + b, a / b", with its error by the delta method."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.errors import DataError, FormulaError
from linstat.core.types import Array
from linstat.design.language.expression import Node, parse_expression
from linstat.design.language.functions import ELEMENTWISE
from linstat.inference.estimate import Estimate
from linstat.inference.testing.hypotheses import mark_names, require_estimates, unmarked

_FUNCTIONS = ELEMENTWISE | {"expit": special.expit, "plogis": special.expit, "pnorm": special.ndtr}
_DERIVATIVES: dict[str, Callable[[float], float]] = {
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * np.log(2)),
    "log10": lambda x: 1 / (x * np.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "exp": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "abs": lambda x: x / abs(x),
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "expit": lambda x: special.expit(x) * special.expit(-x),
    "plogis": lambda x: special.expit(x) * special.expit(-x),
    "pnorm": lambda x: np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi),
}


def combine(
    estimate: Estimate, expressions: str | Sequence[str] | Mapping[str, str], level: float
) -> pd.DataFrame:
    """A row an expression, under its own text or its name."""
    given: Any = list(expressions.values()) if isinstance(expressions, Mapping) else expressions
    given = given if isinstance(given, list | tuple) else [given]
    if not given or not all(isinstance(text, str) for text in given):
        raise DataError('combine takes expressions in the coefficients\' names, such as "a + b, a / b".')
    labels = estimate.labels
    texts = [part for text in given for part in mark_names(text, labels, _DERIVATIVES).split(",")]
    names = [unmarked(text, labels) for text in texts]
    found = np.array(
        [
            _read(text, name, estimate.solution.beta[estimate.places])
            for text, name in zip(texts, names, strict=True)
        ]
    )
    values, weights = found[:, 0], found[:, 1:]
    # An aliased coefficient stands at zero, where a product would hide it from the gradient.
    for place in (int(place) for text in texts for place in re.findall(r" b(\d+) ", text)):
        if not estimate.determined[place] and not weights[:, place].any():
            raise DataError(f"{labels[place]} has no estimate. Leave it out.")
    require_estimates(estimate, np.nan_to_num(weights), "combine")
    for name, row in zip(names, found, strict=True):
        if not np.isfinite(row).all():
            raise DataError(f"{name} is undefined at the estimates, or has no slope there.")
        if not row[1:].any():
            raise FormulaError(f"{name} does not depend on the coefficients.")
    if isinstance(expressions, Mapping):
        if len(expressions) != len(names):
            raise DataError("Each name takes one expression, with no comma.")
        names = list(map(str, expressions))
    return estimate.table(values, weights @ estimate.contrasts, level, pd.Index(names, name="expression"))


def _read(text: str, written: str, beta: Array) -> Array:
    try:
        tree = parse_expression(text)
        tree.require_shallow()
        with np.errstate(all="ignore"):
            return np.append(*_differentiated(tree, beta))
    except FormulaError:  # its message would show the marked names
        raise FormulaError(
            f'{written!r} is not an expression in the coefficients, such as "exp(a + b)" or "-a / (2*b)".'
        ) from None


def _differentiated(node: Node, beta: Array) -> tuple[np.float64, Array]:
    """The value and its exact gradient."""
    zero = np.float64(0), np.zeros(len(beta))
    if node.kind == "number":
        return np.float64(node.number), zero[1]
    if node.kind == "name":
        place = int(node.value[1:])
        return beta[place], np.eye(1, len(beta), place)[0]
    (a, da), (b, db) = [zero, zero, *(_differentiated(part, beta) for part in node.args)][-2:]
    if node.kind == "call" and len(node.args) == 1 and node.value in _DERIVATIVES:
        return _FUNCTIONS[node.value](b), _DERIVATIVES[node.value](b) * db
    match node.value if node.kind == "operator" else None:
        case "+":
            return a + b, da + db
        case "-":
            return a - b, da - db
        case "*":
            return a * b, da * b + a * db
        case "/":
            return a / b, (da - a / b * db) / b
        case "^":
            by_exponent = a**b * np.log(a) * db if db.any() else 0
            return a**b, b * a ** (b - 1) * da + by_exponent
    raise node.error("not arithmetic")
