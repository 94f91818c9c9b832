"""Two kinds of number behind one interface: many digits for verdicts, and floats for searches.

A vector or a matrix is a two-dimensional array of such numbers, as objects.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np

DIGITS = 50
precise = mpmath.MPContext()
precise.dps = DIGITS


class Undefined(ArithmeticError):
    """The expression has no real value at this point."""


class Impossible(Undefined):
    """The logarithm of an exact zero: the point is outside a density's support."""


class TooLarge(Undefined):
    """A value on the way is so large or small that more digits would not settle a comparison."""


@dataclass(frozen=True)
class Arithmetic:
    number: Callable[[Any], Any]
    functions: dict[str, Callable[..., Any]]
    rounding: float
    """A relative size below which a pivot is zero."""


class Assignment(dict[str, Any]):
    """The value of each name, of each dimension, and of each running index (under "#i")."""

    def __init__(self, values: dict[str, Any], arithmetic: Arithmetic) -> None:
        super().__init__(values)
        self.arithmetic = arithmetic
        self.kept: dict[object, Any] = {}
        """Values that a loop over an index need work out only once."""

    def moved(self, values: dict[str, Any]) -> "Assignment":
        return Assignment(self | values, self.arithmetic)

    def converted(self, arithmetic: Arithmetic) -> "Assignment":
        convert = np.frompyfunc(arithmetic.number, 1, 1)
        return Assignment({name: convert(value) for name, value in self.items()}, arithmetic)

    def size(self, dimension: str) -> int:
        return int(dimension if dimension.isdigit() else self[dimension])


def _within(function: Callable[[Any], Any], largest: float) -> Callable[[Any], Any]:
    def bounded(x: Any) -> Any:
        if abs(x) > largest:
            raise TooLarge
        return function(x)

    return bounded


def _of_positive(function: Callable[[Any], Any], above: int = 0) -> Callable[[Any], Any]:
    def checked(x: Any) -> Any:
        if x <= above:
            raise Impossible if x == above else Undefined
        return function(x)

    return checked


def _power(base: Any, exponent: Any) -> Any:
    if exponent == 2:
        return base * base
    if base < 0 and exponent != precise.floor(exponent):
        raise Undefined
    if (
        base
        and abs(exponent * (precise.mag(base) - 0.5)) > 330
        and abs(exponent * precise.ln(abs(base))) > 230
    ):
        raise TooLarge
    return base**exponent


def _shared(
    exp: Callable[[Any], Any], erfc: Callable[[Any], Any], power: Callable[..., Any]
) -> dict[str, Any]:
    return {
        "exp": exp,
        "^": power,
        "abs": abs,
        "sign": lambda x: x / abs(x) if x else x,
        "sqrt": lambda x: power(x, 0.5),
        "expit": lambda x: 1 / (1 + exp(-x)),
        "Phi": lambda x: erfc(-x / power(x * 0 + 2, 0.5)) / 2,
    }


_SAME_NAME = ("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "expm1")
PRECISE = Arithmetic(
    precise.mpf,
    {name: _within(getattr(precise, name), 1e6 if name in _SAME_NAME[:4] else 100) for name in _SAME_NAME}
    | _shared(_within(precise.exp, 200), _within(precise.erfc, 14), _power)
    | {
        "log": _of_positive(precise.ln),
        "log1p": _of_positive(precise.log1p, above=-1),
        "erf": _within(precise.erf, 14),
        "gamma": _within(precise.gamma, 1e4),
        "lgamma": _of_positive(precise.loggamma),
        "digamma": _within(precise.digamma, 1e4),
        "trigamma": _within(lambda x: precise.psi(1, x), 1e4),
        "pi": lambda: +precise.pi,
    },
    rounding=1e-35,
)
FLOATS = Arithmetic(
    float,
    {name: getattr(math, name) for name in (*_SAME_NAME, "erf", "gamma")}
    | _shared(math.exp, math.erfc, math.pow)
    | {
        "log": _of_positive(math.log),
        "log1p": _of_positive(math.log1p, above=-1),
        "lgamma": _of_positive(math.lgamma),
        "digamma": lru_cache(1024)(lambda x: float(PRECISE.functions["digamma"](x))),
        "trigamma": lru_cache(1024)(lambda x: float(PRECISE.functions["trigamma"](x))),
        "pi": lambda: math.pi,
    },
    rounding=1e-13,
)


def as_floats(value: Any) -> np.ndarray:
    return np.array(value, dtype=object).astype(float)


def identity(size: int, arithmetic: Arithmetic) -> np.ndarray:
    return np.frompyfunc(arithmetic.number, 1, 1)(np.eye(size))


def eliminated(matrix: np.ndarray, arithmetic: Arithmetic) -> tuple[np.ndarray | None, Any]:
    """The inverse (None if there is none) and the determinant, by Gauss-Jordan elimination."""
    size = len(matrix)
    rows = [[*row, *unit] for row, unit in zip(matrix, identity(size, arithmetic), strict=True)]
    smallest, determinant = arithmetic.rounding * max(map(abs, matrix.flat)), arithmetic.number(1)
    for column in range(size):
        best = max(range(column, size), key=lambda row: abs(rows[row][column]))
        rows[column], rows[best] = rows[best], rows[column]
        pivot = rows[column][column]
        if abs(pivot) <= smallest:
            return None, arithmetic.number(0)
        determinant *= pivot if best == column else -pivot
        rows[column] = [entry / pivot for entry in rows[column]]
        for row in range(size):
            if row != column and (factor := rows[row][column]):
                rows[row] = [a - factor * b for a, b in zip(rows[row], rows[column], strict=True)]
    return np.array(rows, dtype=object)[:, size:], determinant


def inverse(matrix: np.ndarray, arithmetic: Arithmetic) -> np.ndarray:
    found, _ = eliminated(matrix, arithmetic)
    if found is None:
        raise Undefined
    return found


def shown(value: Any, digits: int = 12) -> str:
    """
    >>> shown(np.array([[1.5], [2]])), shown(np.eye(2))
    ('[1.5, 2]', '[1, 0; 0, 1]')
    """
    array = as_floats(value)
    if not array.ndim:
        return f"{float(array) + 0.0:.{digits}g}"
    rows = [array.ravel()] if 1 in array.shape or array.ndim == 1 else array
    return f"[{'; '.join(', '.join(shown(entry, digits) for entry in row) for row in rows)}]"
