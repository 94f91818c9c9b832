"""A user's expression as SymPy's, by way of the formula parser. No text is run, and all work is bounded."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import mpmath
import sympy as sp
from sympy.printing.str import StrPrinter

from linstat.core.errors import FormulaError, suggestion
from linstat.design.language.expression import Node
from linstat.design.language.tokens import quote, tokenize

MOST_PARTS = 500
"""Names, numbers and operations in one expression."""
LARGEST = 1e150
"""Of any number in an expression, or on the way to its value."""
LARGEST_POWER = 1000
MOST_TERMS = 600
"""Simplification is not tried on an expression that could multiply out to more terms than this."""

precise = mpmath.MPContext()
precise.dps = 60


class sign(sp.Function):
    """SymPy's own allows for complex numbers, and its derivative for a spike at zero."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class absolute(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sign(self.args[0])


def _choose(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    return sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1))


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)


_OF_ONE: dict[str, Callable[..., sp.Expr]] = {
    "log ln": sp.log,
    "log2": lambda x: sp.log(x) / sp.log(2),
    "log10": lambda x: sp.log(x) / sp.log(10),
    "log1p": lambda x: sp.log(1 + x),
    "exp": sp.exp,
    "expm1": lambda x: sp.exp(x) - 1,
    "sqrt": sp.sqrt,
    "abs": absolute,
    "sign": sign,
    **{f.__name__: f for f in (sp.sin, sp.cos, sp.tan, sp.atan, sp.sinh, sp.cosh, sp.tanh, sp.erf, sp.gamma)},
    "lgamma loggamma gammaln": lambda x: sp.log(sp.gamma(x)),
    "factorial": lambda x: sp.gamma(x + 1),
    "lfactorial": lambda x: sp.log(sp.gamma(x + 1)),
    "digamma": lambda x: sp.polygamma(0, x),
    "trigamma": lambda x: sp.polygamma(1, x),
    "expit plogis": lambda x: 1 / (1 + sp.exp(-x)),
    "logit qlogis": lambda x: sp.log(x / (1 - x)),
    "pnorm Phi": lambda x: (1 + sp.erf(x / sp.sqrt(2))) / 2,
    "dnorm": lambda x: sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi),
}
_OF_TWO: dict[str, Callable[..., sp.Expr]] = {
    "choose binomial": _choose,
    "lchoose": lambda n, k: sp.log(_choose(n, k)),
    "beta": _beta,
    "lbeta": lambda a, b: sp.log(_beta(a, b)),
}
FUNCTIONS = {
    name: (function, count)
    for count, table in enumerate((_OF_ONE, _OF_TWO), 1)
    for names, function in table.items()
    for name in names.split()
}
CONSTANTS = {"pi": sp.pi, "e": sp.E}
_OPERATORS: dict[tuple[str, int], Callable[..., sp.Expr]] = {
    ("+", 1): lambda a: a,
    ("-", 1): lambda a: -a,
    ("+", 2): lambda a, b: a + b,
    ("-", 2): lambda a, b: a - b,
    ("*", 2): lambda a, b: a * b,
    ("/", 2): lambda a, b: a / b,
    ("^", 2): lambda a, b: a**b,
}
_IN_NUMBERS: dict[type, Callable[..., Any]] = {
    sp.Add: lambda *terms: precise.fsum(terms),
    sp.Mul: lambda *factors: precise.fprod(factors),
    sp.Pow: precise.power,
    sp.polygamma: lambda order, x: precise.psi(int(order), x) if x > -1000 else precise.nan,
    absolute: abs,
    **{
        f: getattr(precise, f.__name__)
        for f in (
            sp.log,
            sp.exp,
            sp.sin,
            sp.cos,
            sp.tan,
            sp.cot,
            sp.atan,
            sp.sinh,
            sp.cosh,
            sp.tanh,
            sp.erf,
            sp.gamma,
            sign,
        )
    },
}


def pieces(text: str, *separators: str) -> Iterator[tuple[str, str]]:
    """The stretches of `text` between separators outside brackets, each with the separator that ends it.

    >>> list(pieces("f(a, b), c", ","))
    [('f(a, b)', ','), ('c', '')]
    """
    start = depth = 0
    for token in tokenize(text):
        symbol = token.value if token.kind == "symbol" else ""
        depth += (symbol in ("(", "[")) - (symbol in (")", "]"))
        if token.kind == "end" or (not depth and symbol in separators):
            yield text[start : token.start].strip(), symbol
            start = token.stop


def to_sympy(tree: Node, names: dict[str, sp.Expr]) -> sp.Expr:
    """The expression, in which only these names and the listed functions may stand.

    >>> from linstat.design.language.expression import parse_expression
    >>> to_sympy(parse_expression("0.5 * log(x^2)"), {"x": sp.Symbol("x")})
    log(x**2)/2
    """
    if sum(1 for _ in tree.walk()) > MOST_PARTS:
        raise FormulaError(
            f"An expression has more than {MOST_PARTS} parts, which is the limit. Check it term by term."
        )
    return _converted(tree, names)


def _converted(node: Node, names: dict[str, sp.Expr]) -> sp.Expr:
    if node.kind == "number":
        if len(node.value) > 100 or len(node.value.lower().partition("e")[2].lstrip("+-0")) > 2:
            raise node.error("This number is too long, too large or too small. Put a name in its place.")
        return sp.Rational(node.value if node.value[0] not in "TF" else int(node.number))
    if node.kind == "name":
        if node.value not in names:
            raise node.error(f"The log-density has no {node.value!r}. {suggestion(node.value, names)}")
        return names[node.value]
    if node.is_operator("^") and node.args[1].text == "T":
        raise node.error("This looks like a transpose, and names here are scalars. For a power, rename T.")
    operation = _operation(node)
    arguments = [_converted(argument, names) for argument in node.args]
    # SymPy works out powers and factorials of whole numbers at once, however many digits that takes.
    risky = (
        arguments[1:]
        if node.is_operator("^")
        else arguments * (node.kind == "call" and _may_grow(node.value))
    )
    for argument in risky:
        exposed = argument.is_number or argument.has(sp.log) or node.is_operator("^")
        if exposed and any(abs(number) > LARGEST_POWER for number in argument.atoms(sp.Rational)):
            raise node.error(
                f"A number above {LARGEST_POWER:,} here is too large to work with. Put a name in its place."
            )
    result = operation(*arguments)
    too_long = any(max(abs(number.p), number.q).bit_length() > 2000 for number in result.atoms(sp.Rational))
    if (
        too_long
        or result.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo)
        or (result.is_number and value_of(result, {}) is None)
    ):
        raise node.error("This is not a real number of a workable size.")
    return result


def _may_grow(function: str) -> bool:
    return any(
        part in function
        for part in ("exp", "gam", "factorial", "choose", "binomial", "beta", "logis", "dnorm")
    )


def _operation(node: Node) -> Callable[..., sp.Expr]:
    if node.kind == "operator" and (node.value, len(node.args)) in _OPERATORS:
        return _OPERATORS[node.value, len(node.args)]
    if node.kind != "call" or node.value == "c":
        raise node.error("Only numbers, names, + - * / ^ and functions have a meaning here.")
    name = node.value.removeprefix("np.")
    if name not in FUNCTIONS:
        summed = "Give one observation's term: a sum's derivative is the sum of theirs."
        advice = (
            summed
            if name.lower() in ("sum", "prod", "mean")
            else f"A product needs its *. {suggestion(name, FUNCTIONS)}"
        )
        raise node.error(f"There is no function {node.value!r}. {advice}")
    function, count = FUNCTIONS[name]
    if len(node.args) != count:
        raise node.error(f"{node.value} takes {('one argument', 'two arguments')[count - 1]}.")
    return function


def value_of(expression: sp.Expr, known: dict[sp.Expr, Any]) -> Any:
    """Its value to sixty digits, or None if that is not real or passes `LARGEST`. `known` gains its parts."""
    if expression not in known:
        if expression.is_Rational:
            value = precise.mpf(expression.p) / expression.q
        elif expression.is_Atom:
            value = {sp.pi: +precise.pi, sp.E: +precise.e, sp.EulerGamma: +precise.euler}.get(expression)
        else:
            parts = [value_of(part, known) for part in expression.args]
            try:
                value = None if None in parts else _IN_NUMBERS[expression.func](*parts)
            except (ValueError, ZeroDivisionError):  # a pole
                value = None
        workable = isinstance(value, precise.mpf) and abs(value) < LARGEST
        if workable and expression.func in (sp.exp, sp.Pow) and 0 < abs(value) < 1 / LARGEST:
            workable = False
        known[expression] = value if workable else None
    return known[expression]


def is_provably_zero(expression: sp.Expr) -> bool:
    """Whether it multiplies out to zero over a common denominator, if that is affordable."""
    if expression == 0 or not _is_affordable(expression):
        return expression == 0
    expanded = sp.expand(sp.expand_func(expression).as_numer_denom()[0])
    return expanded == 0 or (_is_affordable(expanded) and sp.expand(expanded.as_numer_denom()[0]) == 0)


def tidied(expression: sp.Expr) -> sp.Expr:
    """The shorter of it and its factored form, if that is affordable."""
    small = _is_affordable(expression, 40) and all(abs(n) < 50 for n in expression.atoms(sp.Rational))
    return min(expression, sp.factor(expression), key=sp.count_ops) if small else expression


def _is_affordable(expression: sp.Expr, most: int = MOST_TERMS) -> bool:
    shifts = (abs(f.args[-1].as_coeff_Add()[0]) for f in expression.atoms(sp.gamma, sp.polygamma))
    return (
        max(_terms(expression, {})) <= most
        and sp.count_ops(expression) <= most
        and max(shifts, default=0) <= 4
    )


def _terms(expression: sp.Expr, known: dict[sp.Expr, tuple[float, float]]) -> tuple[float, float]:
    """Bounds on the terms in its numerator and its denominator, once both are multiplied out."""
    if expression in known:
        return known[expression]
    parts = [_terms(part, known) for part in expression.args]
    above, below = math.prod(a for a, _ in parts), math.prod(b for _, b in parts)
    if expression.is_Add:
        above = sum(a * below / b for a, b in parts)
    elif expression.is_Pow and (
        whole := min(max(map(abs, expression.exp.atoms(sp.Rational)), default=1), 99)
    ):
        above, below = (math.comb(int(n) + math.ceil(whole) - 1, math.ceil(whole)) for n in parts[0])
        above, below = (below, above) if expression.exp.could_extract_minus_sign() else (above, below)
        above = above if max(parts[1]) <= 50 else math.inf
    elif not expression.is_Mul:
        above, below = 1 if max(above, below) <= 50 else math.inf, 1
    known[expression] = min(above, 1e6), min(below, 1e6)
    return known[expression]


class _Spelling(StrPrinter):
    """In the notation that `to_sympy` reads."""

    def _print_Symbol(self, expr: sp.Symbol) -> str:
        return quote(expr.name)

    def _print_absolute(self, expr: sp.Expr) -> str:
        return f"abs({self.doprint(expr.args[0])})"

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "exp(1)"

    def _print_polygamma(self, expr: sp.Expr) -> str:
        order, argument = expr.args
        name = {0: "digamma(", 1: "trigamma("}.get(order, f"polygamma({order}, ")
        return f"{name}{self.doprint(argument)})"


def spelled(expression: sp.Expr) -> str:
    """As a user would type it."""
    return _Spelling().doprint(expression).replace("**", "^")
