"""A factor of a patsy or formulaic formula, as linstat spells it. Its text is parsed, and never run."""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from linstat.design.language.functions import ELEMENTWISE
from linstat.design.language.tokens import quote
from linstat.design.levels import level_text

_SYMBOLS: dict[type, str] = {
    **{
        ast.Add: "+",
        ast.Sub: "-",
        ast.Mult: "*",
        ast.Div: "/",
        ast.Pow: "^",
        ast.BitAnd: "&",
        ast.BitOr: "|",
    },
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.USub: "-", ast.UAdd: "+", ast.Invert: "!"},
}
_ONE_ARGUMENT = ("I", "center", "scale", *ELEMENTWISE)
_WITH_OPTIONS = ("bs", "poly")


class Spelling(NamedTuple):
    text: str
    variables: tuple[str, ...]


class _Unspellable(Exception):
    pass


def spell(source: str, coding: str = "", factor: bool = False) -> Spelling | None:
    """None if linstat's formulas have nothing like it. Whether it means the same is for the caller to check.

    `coding` holds the options of `C()`, and `factor` says that its values must be taken as levels.

    >>> spell("np.log(Q('my x') ** 2 + 1)").text, spell("C(g, Sum)", 'coding="sum"').text
    ('log((`my x`^2) + 1)', 'C(g, coding="sum")')
    """
    variables: list[str] = []
    try:
        tree = ast.parse(source, mode="eval").body
        if isinstance(tree, ast.Call) and _function(tree) == "C" and tree.args:
            tree, factor = tree.args[0], True
        text = _spelt(tree, variables)
    except (_Unspellable, SyntaxError, ValueError, RecursionError):
        return None
    if coding or factor:
        text = f"C({text}, {coding})" if coding else f"C({text})"
    elif isinstance(tree, ast.BinOp | ast.UnaryOp | ast.Compare):
        text = f"I({text})"
    return Spelling(text, tuple(variables))


def coding_of(source: str, levels: Sequence[Any], columns: Sequence[str], is_sorted: bool) -> str:
    """The options of `C()` that code a factor as the names of the design's columns show it to be coded."""

    def shown(mark: str) -> list[Any]:
        return [level for level in levels if any(f"{source}[{mark}.{level}]" in name for name in columns)]

    summed = shown("S")
    coded = summed or shown("T")
    options = ['coding="sum"'] if summed else []
    left_out = [level for level in levels if level not in coded]
    usual = levels[-1] if summed else levels[0]
    if coded and left_out and not (is_sorted and left_out[0] == usual):
        options.insert(0, f"reference={_text(level_text(left_out[0]))}")
    return ", ".join(options)


def _spelt(node: ast.expr, variables: list[str]) -> str:
    def operand(part: ast.expr) -> str:
        text = _spelt(part, variables)
        return f"({text})" if isinstance(part, ast.BinOp | ast.UnaryOp | ast.Compare) else text

    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
            variables.append(name)
            return quote(name)
        case ast.Constant(str(text)):
            return _text(text)
        case ast.Constant(int(number) | float(number)):
            return repr(number)
        case ast.List(items) | ast.Tuple(items):
            return f"c({', '.join(_spelt(item, variables) for item in items)})"
        case ast.UnaryOp(sign, part) if type(sign) in _SYMBOLS:
            return _SYMBOLS[type(sign)] + operand(part)
        case ast.BinOp(left, ast.Pow(), right):
            return f"{operand(left)}^{operand(right)}"
        case ast.BinOp(left, sign, right) if type(sign) in _SYMBOLS:
            return f"{operand(left)} {_SYMBOLS[type(sign)]} {operand(right)}"
        case ast.Compare(left, [relation], [right]) if type(relation) in _SYMBOLS:
            return f"{operand(left)} {_SYMBOLS[type(relation)]} {operand(right)}"
        case ast.Call(_, [base, exponent], []) if _function(node) == "power":
            return f"I({operand(base)}^{operand(exponent)})"
        case ast.Call(_, [base], []) if _function(node) == "square":
            return f"I({operand(base)}^2)"
        case ast.Call(_, [argument], []) if _function(node) in _ONE_ARGUMENT:
            return f"{_function(node)}({_spelt(argument, variables)})"
        case ast.Call(_, arguments, keywords) if _function(node) in _WITH_OPTIONS:
            parts = [_spelt(argument, variables) for argument in arguments]
            for option in keywords:
                name = str(option.arg).removeprefix("include_")
                parts.append(f"{name}={_spelt(option.value, variables)}")
            return f"{_function(node)}({', '.join(parts)})"
    raise _Unspellable


def _function(call: ast.Call) -> str:
    match call.func:
        case ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy"), name):
            return name
    return ""


def _text(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'
