"""What `lag(x, k)` and `diff(x, k)` say. The parser makes each a name, spelt as the call is."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from linstat.core.errors import FormulaError
from linstat.design.language.expression import SHIFTS, Node, parse
from linstat.design.language.functions import data_nodes, read_call

MOST_STEPS = 10**9


class Shift(NamedTuple):
    argument: Node
    steps: int
    """Back in time; a negative number looks ahead."""
    is_difference: bool

    @classmethod
    def of(cls, call: Node) -> "Shift":
        if not 1 <= len(call.args) <= 2 or call.args[0].kind == "keyword":
            raise call.error(f"{call.value} takes a column and a number of steps, as in {call.value}(x, 2).")
        for node in data_nodes(call.args[0]):
            if node.kind == "call" and (read_call(node).learns or read_call(node).options.get("raw")):
                raise node.error(f"Put {node.value} outside: {node.value}({call.value}(x)).")
        shift = cls(call.args[0], _steps(call.args[1]) if call.args[1:] else 1, call.value == "diff")
        if not shift.variables:
            raise call.error(f"{call.value} needs a column, not a constant.")
        return shift

    @property
    def variables(self) -> list[str]:
        return [node.value for node in data_nodes(self.argument) if node.kind == "name"]

    def sources(self, columns: Collection[str]) -> list[str]:
        """The table's columns behind it, through any lags within it."""
        inner = {name: None if name in columns else shift_named(name) for name in self.variables}
        return [
            each for name, shift in inner.items() for each in (shift.sources(columns) if shift else [name])
        ]


def shift_named(name: str) -> Shift | None:
    """The lag or difference that a name spells, if it does.

    >>> shift_named("lag(log(x), -2)").steps, shift_named("lagged")
    (-2, None)
    """
    if name.partition("(")[0] in SHIFTS:
        with suppress(FormulaError):
            if (call := parse(name).call) is not None:
                return Shift.of(call)
    return None


def _steps(node: Node) -> int:
    number = node.args[0] if node.kind == "keyword" and node.value == "k" else node
    sign = -1 if number.is_operator("-") and len(number.args) == 1 else 1
    number = number.args[0] if sign < 0 else number
    if number.kind != "number" or not number.value.isdecimal() or not 0 < number.number < MOST_STEPS:
        raise node.error(
            "The steps are one whole number other than 0. For several, write lag(x) + lag(x, 2)."
        )
    return sign * int(number.number)
