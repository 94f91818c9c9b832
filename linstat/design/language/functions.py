"""The functions that a formula may call, and their options. There are no others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from linstat.core import limits
from linstat.core.errors import listing, suggestion
from linstat.design.language.expression import Node
from linstat.design.language.tokens import TRUTHS
from linstat.design.levels import level_text

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
BASES = ("poly", "bs", "ns")

# The options of each function, in R's order, with their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("I", *ELEMENTWISE, "center", "scale")},
    "poly": {"degree": 1, "raw": False},
    "bs": {"df": None, "knots": None, "degree": 3, "intercept": False, "Boundary.knots": None},
    "ns": {"df": None, "knots": None, "intercept": False, "Boundary.knots": None},
    "C": {"reference": None, "coding": "treatment"},
}
_SPELLINGS = {"factor": "C", "as.factor": "C"} | {f"np.{name}": name for name in ELEMENTWISE}
_ELSEWHERE = {
    "offset": "An offset is added as a term of its own, in a model that takes one, such as glm.",
    "cbind": 'Successes out of trials are the whole response of logistic, or of glm with family="binomial".',
    "relevel": 'Write C(g, reference="b").',
    "Q": "Put the name in backticks.",
    "s": "For a smooth term, write ns(x, 4).",
    "rcs": "A restricted cubic spline is ns(x, df), where df is one less than the number of knots.",
    "ln": "The natural logarithm is log.",
    "c": "A list can only give a spline's knots. A factor is C(g), with a capital.",
}


@dataclass(frozen=True)
class FunctionCall:
    """A call with its function's standard name, and a value for every option."""

    function: str
    argument: Node
    options: dict[str, Any]

    @property
    def learns(self) -> bool:
        """Whether its value for one row may depend on the other rows."""
        return self.function in ("center", "scale", "C", *BASES) and not self.options.get("raw")


@lru_cache(maxsize=4096)
def read_call(node: Node) -> FunctionCall:
    """Match a call against the allow-list."""
    function = _SPELLINGS.get(node.value, node.value)
    if function not in _OPTIONS:
        advice = _ELSEWHERE.get(function) or suggestion(function.rpartition(".")[2], [*_OPTIONS, "factor"])
        raise node.error(f"A formula has no function {node.value!r}. {advice}")
    if not node.args or node.args[0].kind == "keyword":
        raise node.error(f"{node.value} needs a column first, as in {node.value}(x).")
    defaults = _OPTIONS[function]
    # R's factor(g, "b") would list levels, so no option of a factor goes without its name.
    positional = [] if function == "C" else list(defaults)
    options: dict[str, Any] = {}
    for given in node.args[1:]:
        unused = [name for name in positional if name not in options]
        if not defaults:
            raise given.error(f"{node.value} takes one argument.")
        if given.kind != "keyword" and not unused:
            raise given.error(f"{node.value} takes {listing(f'{name}=' for name in defaults)}, by name.")
        name, value = (given.value, given.args[0]) if given.kind == "keyword" else (unused[0], given)
        if name not in defaults:
            raise given.error(f"{node.value} has no option {name!r}. {suggestion(name, defaults)}")
        if name in options:
            raise given.error(f"{name} is given twice.")
        options[name] = _read_option(name, value)
    call = FunctionCall(function, node.args[0], defaults | options)
    if function in ("bs", "ns"):
        _check_spline(node, call)
    return call


def operands(node: Node) -> tuple[Node, ...]:
    """The children that stand for data: a call's options do not."""
    return (read_call(node).argument,) if node.kind == "call" else node.args


def data_nodes(node: Node) -> list[Node]:
    """The nodes of an expression that stand for data, each after its operands, checked on the way."""
    node.require_shallow()
    if node.kind == "dot":
        raise node.error("A dot stands for the other columns only as a term of its own.")
    if node.is_operator("~", ":", "%in%"):
        raise node.error(f"{node.value} combines terms, and has no meaning in arithmetic.")
    if node.is_operator("||"):
        raise node.error('Two bars make a random term, as in (x || g). For "or", write one.')
    found = []
    for operand in operands(node):
        if operand.kind == "call" and read_call(operand).function in ("C", *BASES):
            raise operand.error(f"{operand.value} gives a whole term, and cannot be part of an expression.")
        found += data_nodes(operand)
    return [*found, node]


def inner_knot_count(call: FunctionCall) -> int:
    """How many knots a spline has between its boundaries."""
    options = call.options
    if options["knots"] is not None or options["df"] is None:
        return len(options["knots"] or ())
    return options["df"] - _fewest_columns(call)


def _fewest_columns(spline: FunctionCall) -> int:
    return spline.options.get("degree", 1) + spline.options["intercept"]


def _check_spline(node: Node, call: FunctionCall) -> None:
    knots, ends = inner_knot_count(call), call.options["Boundary.knots"]
    columns = knots + _fewest_columns(call)
    if knots < 0:
        raise node.error(f"This spline needs df={_fewest_columns(call)} or more.")
    if call.options["df"] not in (None, columns):
        raise node.error(f"These knots give df={columns}. Give df or knots, not both.")
    if columns > limits.SPLINE_COLUMNS:
        raise node.error(f"A spline may have up to {limits.SPLINE_COLUMNS} columns. Use fewer knots.")
    if ends is not None and (len(ends) != 2 or ends[0] == ends[1]):
        raise node.error("Boundary.knots is two different numbers, as in c(0, 100).")


def _read_option(name: str, node: Node) -> Any:
    match name:
        case "degree" | "df":
            most = limits.DEGREE if name == "degree" else limits.SPLINE_COLUMNS
            if not node.value.isdecimal() or node.kind != "number" or not 1 <= node.number <= most:
                raise node.error(f"{name} is a whole number from 1 up to the limit of {most}.")
            return int(node.number)
        case "raw" | "intercept":
            truths = TRUTHS | {"T": 1.0, "F": 0.0}
            if node.kind not in ("number", "name") or node.value not in truths:
                raise node.error(f"{name} is True or False.")
            return bool(truths[node.value])
        case "coding":
            if node.kind != "text" or node.value not in ("treatment", "sum"):
                raise node.error('coding is "treatment" or "sum", in quotes.')
            return node.value
        case "reference":
            if node.kind == "text" or (node.kind == "number" and node.value in TRUTHS):
                return node.value if node.kind == "text" else node.value.title()
            return level_text(_literal(node, 'reference is a level in quotes, as in reference="b".'))
    items = node.args if (node.kind, node.value) == ("call", "c") else [node]
    return tuple(sorted(_literal(item, f"{name} is a list of numbers, as in c(1, 2.5).") for item in items))


def _literal(node: Node, problem: str) -> float:
    if node.is_operator("-") and len(node.args) == 1:
        return -_literal(node.args[0], problem)
    if node.kind != "number" or not math.isfinite(node.number):
        raise node.error(problem)
    return node.number
