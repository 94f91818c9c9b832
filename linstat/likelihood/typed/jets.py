"""Exact derivatives by automatic differentiation: every value carries its first and second derivatives."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.likelihood.typed.terms import LEAVES, Term


class Jet(NamedTuple):
    """Arrays or numbers. A derivative that is zero by its form is absent, and so costs nothing."""

    value: Any
    derivatives: dict[tuple[int, ...], Any]
    """Under (a,) the first in predictor a, and under (a, b), with a ≤ b, the second."""


def _lgamma(x: Any) -> Any:
    """Infinite at the poles, so that impossible counts get no chance, and undefined between them."""
    value = special.gammaln(x)
    return np.where((x < 0) & (value < np.inf), np.nan, value)


def _normal(x: Any) -> Any:
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def _log_phi_slopes(x: Any, value: Any) -> tuple[Any, Any]:
    mills = np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))
    return mills, -mills * (x + mills)


def _trigamma(x: Any) -> Any:
    return special.zeta(2, x)


_FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], tuple[Any, Any]]]] = {
    # Each function, and its two derivatives from its argument x and its value f.
    "exp": (np.exp, lambda x, f: (f, f)),
    "expm1": (np.expm1, lambda x, f: (np.exp(x), np.exp(x))),
    "log": (np.log, lambda x, f: (1 / x, -1 / (x * x))),
    "log1p": (np.log1p, lambda x, f: (1 / (1 + x), -1 / (1 + x) ** 2)),
    "reciprocal": (np.reciprocal, lambda x, f: (-f * f, 2 * f * f * f)),
    "sqrt": (np.sqrt, lambda x, f: (0.5 / f, -0.25 / (f * x))),
    "abs": (np.abs, lambda x, f: (np.sign(x), 0.0)),
    "sign": (np.sign, lambda x, f: (0.0, 0.0)),
    "sin": (np.sin, lambda x, f: (np.cos(x), -f)),
    "cos": (np.cos, lambda x, f: (-np.sin(x), -f)),
    "tan": (np.tan, lambda x, f: (1 + f * f, 2 * f * (1 + f * f))),
    "atan": (np.arctan, lambda x, f: (1 / (1 + x * x), -2 * x / (1 + x * x) ** 2)),
    "sinh": (np.sinh, lambda x, f: (np.cosh(x), f)),
    "cosh": (np.cosh, lambda x, f: (np.sinh(x), f)),
    "tanh": (np.tanh, lambda x, f: (np.cosh(x) ** -2, -2 * f * np.cosh(x) ** -2)),
    "gamma": (special.gamma, lambda x, f: (f * special.psi(x), f * (special.psi(x) ** 2 + _trigamma(x)))),
    "lgamma": (_lgamma, lambda x, f: (special.psi(x), _trigamma(x))),
    "digamma": (special.psi, lambda x, f: (_trigamma(x), special.polygamma(2, x))),
    "trigamma": (_trigamma, lambda x, f: (special.polygamma(2, x), special.polygamma(3, x))),
    "erf": (special.erf, lambda x, f: (slope := 2 / np.sqrt(np.pi) * np.exp(-x * x), -2 * x * slope)),
    "expit": (special.expit, lambda x, f: (slope := f * special.expit(-x), -slope * np.tanh(x / 2))),
    "Phi": (special.ndtr, lambda x, f: (_normal(x), -x * _normal(x))),
    "logPhi": (special.log_ndtr, _log_phi_slopes),
}
_TESTS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "whole": lambda x: x == np.round(x),
}


def zero_wins(left: Any, right: Any) -> Any:
    """A product in which 0 log 0 is 0, and a term that an indicator switches off need not be defined."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)


@dataclass(frozen=True)
class Calculus:
    """The rules of differentiation, with a choice of how numbers are multiplied."""

    times: Callable[[Any, Any], Any] = operator.mul

    def apply(self, operation: str, x: Jet, y: Any = None) -> Jet:
        if operation in _TESTS:
            return Jet(_TESTS[operation](*(each.value for each in (x, y) if each)).astype(float), {})
        match operation:
            case "+":
                return Jet(x.value + y.value, _added(x.derivatives, y.derivatives))
            case "-":
                return self.apply("+", x, self.apply("negative", y))
            case "negative":
                return Jet(-x.value, {key: -each for key, each in x.derivatives.items()})
            case "*":
                return self._product(x, y)
            case "/":
                return self._product(x, self.apply("reciprocal", y))._replace(value=x.value / y.value)
            case "^":
                return self._power(x, y.value)
            case "logaddexp":
                return self._log_of_sum(x, y)
            case "max" | "min":
                value = (np.maximum if operation == "max" else np.minimum)(x.value, y.value)
                return Jet(value, self._mixed(1.0 * (value == x.value), x, 1.0 * (value != x.value), y))
        function, slopes = _FUNCTIONS[operation]
        value = function(x.value)
        return Jet(value, self._chain(x, *slopes(x.value, value)) if x.derivatives else {})

    def _scaled(self, factor: Any, x: Jet) -> dict[tuple[int, ...], Any]:
        return {key: self.times(factor, each) for key, each in x.derivatives.items()}

    def _mixed(self, of_x: Any, x: Jet, of_y: Any, y: Jet) -> dict[tuple[int, ...], Any]:
        return _added(self._scaled(of_x, x), self._scaled(of_y, y))

    def _bent(self, bend: Any, x: Jet) -> dict[tuple[int, ...], Any]:
        """`bend` times the outer product of the gradient."""
        slopes = x.derivatives
        return {
            a + b: self.times(bend, slopes[a] * slopes[b])
            for a, b in combinations_with_replacement(_firsts(x), 2)
        }

    def _chain(self, x: Jet, slope: Any, bend: Any) -> dict[tuple[int, ...], Any]:
        return _added(self._scaled(slope, x), self._bent(bend, x))

    def _product(self, x: Jet, y: Jet) -> Jet:
        found = self._mixed(y.value, x, x.value, y)
        for a in _firsts(x):
            for b in _firsts(y):
                cross = self.times(x.derivatives[a], y.derivatives[b])
                found = _added(found, {min(a, b) + max(a, b): 2 * cross if a == b else cross})
        return Jet(self.times(x.value, y.value), found)

    def _power(self, x: Jet, power: Any) -> Jet:
        """The exponent is free of the parameters."""
        if not x.derivatives:
            return Jet(x.value**power, {})
        slope = self.times(power, x.value ** (power - 1))
        bend = self.times(power * (power - 1), x.value ** (power - 2))
        return Jet(x.value**power, self._chain(x, slope, bend))

    def _log_of_sum(self, x: Jet, y: Jet) -> Jet:
        value = np.logaddexp(x.value, y.value)
        if not (x.derivatives or y.derivatives):
            return Jet(value, {})
        shares = np.exp(x.value - value), np.exp(y.value - value)
        spread = self._bent(shares[0] * shares[1], self.apply("-", x, y))
        return Jet(value, _added(self._mixed(shares[0], x, shares[1], y), spread))


def _firsts(x: Jet) -> list[tuple[int, ...]]:
    return sorted(key for key in x.derivatives if len(key) == 1)


def _added(left: dict[Any, Any], right: dict[Any, Any]) -> dict[Any, Any]:
    return left | {key: left[key] + each if key in left else each for key, each in right.items()}


class Program:
    """A term as a list of steps, in which a part that occurs twice is computed once.

    >>> square = Program(("*", ("eta", 0), ("eta", 0)))
    >>> square.run([], [3.0], differentiate=True)
    Jet(value=9.0, derivatives={(0,): 6.0, (0, 0): 2.0})
    """

    def __init__(self, term: Term) -> None:
        places: dict[Term, int] = {}

        def place(part: Term) -> int:
            step = part if part[0] in LEAVES else (part[0], *map(place, part[1:]))
            return places.setdefault(step, len(places))

        place(term)
        self.steps = list(places)
        self.last_use = {at: k for k, step in enumerate(places) if step[0] not in LEAVES for at in step[1:]}

    def run(
        self,
        columns: Sequence[Any] | Array,
        eta: Sequence[Any] | Array,
        *,
        differentiate: bool = False,
        times: Callable[[Any, Any], Any] = operator.mul,
    ) -> Jet:
        """The columns and the predictors may have any shapes that broadcast."""
        calculus, found = Calculus(times), {}
        with np.errstate(all="ignore"):
            for k, (operation, *operands) in enumerate(self.steps):
                first = operands[0]
                if operation == "eta":
                    found[k] = Jet(eta[first], {(first,): 1.0} if differentiate else {})
                elif operation in LEAVES:
                    found[k] = Jet(columns[first] if operation == "column" else np.float64(first), {})
                else:
                    found[k] = calculus.apply(operation, *(found[at] for at in operands))
                    for at in {at for at in operands if self.last_use[at] == k}:
                        del found[at]  # its memory is used again while it is still in cache
        return found[k]
