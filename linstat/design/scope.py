"""Computing a formula's expressions for some rows, in float64."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from linstat.core.errors import DataError, listing
from linstat.core.types import Array
from linstat.design.language.expression import COMPARISONS, Node
from linstat.design.language.functions import BASES, ELEMENTWISE, read_call
from linstat.design.levels import LOGICAL, Coded, Value, level_text
from linstat.design.transforms.polynomials import poly, scale
from linstat.design.transforms.splines import spline

Learned = Mapping[str, tuple[float, ...]]
"""What each call, by its text, has learned from the rows that were fitted."""

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_CONDITIONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
    "!": np.logical_not,
}


@dataclass(frozen=True, eq=False)
class Scope:
    """Complete rows of some variables."""

    variables: Mapping[str, Value]
    learned: Learned
    row_name: Callable[[int], str] | None = None
    """With it, a value that is not finite is an error that names its row. Without, it is just NaN."""

    def value(self, node: Node) -> Value:
        """Numbers, or codes for a factor or a condition. A raw polynomial gives its first power."""
        if node.kind == "name":
            return self.variables[node.value]
        if node.kind == "number":
            return self._finite(node, np.array(node.number))
        if node.kind == "text":
            raise node.error('Text can only be compared with a factor, as in I(g == "a").')
        with np.errstate(all="ignore"):
            return self._call(node) if node.kind == "call" else self._operate(node)

    def numbers(self, node: Node, user: Node) -> Array:
        """The value of `node` for `user` to compute with: False and True are 0 and 1."""
        return as_numbers(self.value(node), node.text, user.text)

    def argument(self, node: Node) -> Value:
        """What a call is applied to."""
        call = read_call(node)
        if call.function == "I":
            return self.value(call.argument)
        x = self.value(call.argument) if call.function == "C" else self.numbers(call.argument, node)
        if call.function in ("C", *BASES) and not isinstance(x, Coded):
            return as_vector(x, call.argument.text, node.text)
        if call.learns and not isinstance(x, Coded) and not x.ndim:
            raise node.error(f"{node.value} needs a column, not a constant.")
        return x

    def _call(self, node: Node) -> Value:
        call, x = read_call(node), self.argument(node)
        if isinstance(x, Coded) or call.function == "I":
            return x
        if call.function in ELEMENTWISE:
            return self._finite(node, ELEMENTWISE[call.function](x), x)
        if call.options.get("raw"):
            if np.isinf(np.abs(x).max(initial=0) ** call.options["degree"]):
                self._finite(node, x ** call.options["degree"], x)
            return x
        learned = self.learned[node.text]
        if call.function == "C":
            return self._nearest(node, x, np.array(learned))
        if call.function in ("bs", "ns"):
            return self._finite(node, spline(x, call, learned), x)
        return self._finite(node, (poly if call.function == "poly" else scale)(x, learned), x)

    def _operate(self, node: Node) -> Value:
        if node.value in COMPARISONS and (same := self._same_level(node)) is not None:
            return Coded((same == (node.value == "==")).astype(np.int8), LOGICAL)
        values = [self.numbers(arg, node) for arg in node.args]
        if len({value.shape[1] for value in values if value.ndim == 2}) > 1:
            raise DataError(f"The matrices in {node.text} differ in their number of columns.")
        if any(value.ndim == 2 for value in values):
            values = [value[:, None] if value.ndim == 1 else value for value in values]
        if node.value in ARITHMETIC:
            operands = values if len(values) == 2 else [np.array(0.0), *values]
            return self._finite(node, ARITHMETIC[node.value](*operands))
        truth = np.asarray(_CONDITIONS[node.value](*values))
        return Coded(truth.astype(np.int8), LOGICAL) if truth.ndim == 1 else truth.astype(float)

    def _same_level(self, node: Node) -> Array | None:
        """Where a factor equals a level or another factor, or None for a comparison of numbers."""
        factor, other = node.args if self._factor(node.args[0]) is not None else node.args[::-1]
        if (coded := self._factor(factor)) is None or (coded.logical and other.kind != "text"):
            return None
        if node.value not in ("==", "!="):
            raise node.error(f"{factor.text} is a factor, whose levels compare only by == and !=.")
        if other.kind in ("text", "number"):
            return coded.recode((written_level(other),)) == 0
        second = self._factor(other)
        return None if second is None else coded.codes == second.recode(coded.levels)

    def _factor(self, node: Node) -> Coded | None:
        value = self.variables[node.value] if node.kind == "name" else None
        return value if isinstance(value, Coded) else None

    def _nearest(self, node: Node, x: Array, numbers: Array) -> Coded:
        """Numbers as levels. One that was only nudged, to take a slope, keeps its level."""
        codes = np.searchsorted(numbers[:-1] / 2 + numbers[1:] / 2, x)
        levels = tuple(map(level_text, numbers.tolist()))
        if self.row_name and (new := np.flatnonzero(numbers[codes] != x)).size:
            raise unseen_level(node.text, level_text(x[new[0]]), self.row_name(new[0]), levels)
        return Coded(codes, levels)

    def _finite(self, node: Node, result: Array, argument: Array | None = None) -> Array:
        result = np.asarray(result)
        if (finite := np.isfinite(result)).all():
            return result
        if self.row_name is None:
            return np.where(finite, result, np.nan)
        if not result.ndim:
            raise node.error(f"{node.text} is not a finite number.")
        place = np.argwhere(~finite)[0]
        cause = ""
        if argument is not None:
            cause = f", where {node.args[0].text} is {argument[tuple(place[: argument.ndim])]:g}"
        raise DataError(
            f"{node.text} is {'undefined' if np.isnan(result[tuple(place)]) else 'infinite'} in row "
            f"{self.row_name(place[0])}{cause}. Change the expression, or leave such rows out of the data."
        )


def written_level(literal: Node) -> str:
    """The level that a text or a number in a comparison stands for."""
    return literal.value if literal.kind == "text" else level_text(literal.number)


def as_numbers(value: Value, label: str, purpose: str) -> Array:
    """Numbers as they are and truths as 0 and 1. Any other factor is refused."""
    if not isinstance(value, Coded):
        return value
    if not value.logical:
        found = listing(map(repr, value.levels), most=3)
        raise DataError(f"{purpose} needs numbers, but {label} holds text: {found}.")
    return np.array([*(float(level == "True") for level in value.levels), np.nan])[value.codes]


def as_vector(values: Array, label: str, purpose: str) -> Array:
    """One number a row."""
    if values.ndim == 2 and values.shape[1] > 1:
        raise DataError(f"{purpose} needs one column, but {label} has {values.shape[1]:,}.")
    return values.reshape(len(values))


def unseen_level(name: str, level: str, row: str, known: tuple[str, ...]) -> DataError:
    return DataError(
        f"{name} is {level!r} in row {row}, a level that the model has not seen. "
        f"It was fitted to {listing(map(repr, known))}."
    )
