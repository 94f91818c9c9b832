"""A formula's expressions, worked out from a table's cells apart from the code that makes a design."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.data.table import Column
from linstat.design.language.expression import Node
from linstat.design.language.functions import read_call
from linstat.design.levels import level_text
from linstat.design.roles import Roles

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}
_CONDITIONS: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": np.logical_and,
    "|": np.logical_or,
    "!": np.logical_not,
}


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of a table's columns."""

    columns: Mapping[str, Column]
    learning: Callable[[Node, Array], Array] | None = None
    """Gives the calls that learn from all rows, such as `scale`. A role has none."""

    def role(self, roles: Roles, role: str, size: int) -> Array | None:
        """The number that a role has in each of the `size` rows, if anything plays it."""
        if (name := getattr(roles, role)) is None:
            return None
        tree = roles.expression(role)
        return np.broadcast_to(numbers(self.value(tree) if tree else self.columns[name]).ravel(), size)

    def value(self, node: Node) -> Column:
        if node.kind == "name":
            return self.columns[node.value]
        if node.kind == "number":
            return np.array(node.number)
        if node.kind == "call":
            return self._call(node)
        operands = self._compared_levels(node) or _aligned([numbers(self.value(arg)) for arg in node.args])
        if node.value in _ARITHMETIC:
            return _ARITHMETIC[node.value](*(operands if len(operands) == 2 else [0.0, *operands]))
        truth = np.asarray(_CONDITIONS[node.value](*operands))
        return pd.Categorical.from_codes(truth * 1, ["False", "True"]) if truth.ndim == 1 else truth * 1.0

    def _compared_levels(self, node: Node) -> list[Any] | None:
        """The two sides as text, where a factor is compared with a level or with another factor."""
        columns = [self.columns[arg.value] for arg in node.args if arg.kind == "name"]
        has_words = any(
            isinstance(column, pd.Categorical) and not set(column.categories) <= {"False", "True"}
            for column in columns
        )
        if node.value not in ("==", "!=") or not (has_words or any(arg.kind == "text" for arg in node.args)):
            return None

        def text(side: Node) -> Any:
            if side.kind in ("text", "number"):
                return side.value if side.kind == "text" else level_text(side.number)
            return np.asarray(as_factor(self.value(side)), dtype=object)

        return [text(side) for side in node.args]

    def _call(self, node: Node) -> Column:
        call = read_call(node)
        value, function = self.value(call.argument), call.function
        if function in ("I", "C"):
            return value if function == "I" else as_factor(value)
        x = numbers(value)
        if call.options.get("raw"):
            return np.power.outer(x.ravel(), np.arange(1, call.options["degree"] + 1))
        if not call.learns:
            return getattr(np, function)(x)
        assert self.learning is not None
        return self.learning(node, x)


def numbers(column: Column) -> Array:
    """A column of numbers, or of truths as 0 and 1."""
    return np.asarray(column == "True", dtype=float) if isinstance(column, pd.Categorical) else column


def as_factor(value: Column) -> pd.Categorical:
    if isinstance(value, pd.Categorical):
        return value
    return pd.Categorical(value.ravel()).rename_categories(lambda number: level_text(float(number)))


def _aligned(operands: list[Array]) -> list[Array]:
    """Beside a matrix, a vector applies to each of its columns."""
    if all(operand.ndim < 2 for operand in operands):
        return operands
    return [operand[:, None] if operand.ndim == 1 else operand for operand in operands]
