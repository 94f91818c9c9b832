"""A SymPy expression as a tree, in the order in which a person would write it."""

from collections.abc import Collection
from functools import reduce

import sympy as sp

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.trees import call, name, number, operation, with_args
from linstat.design.notation.vocabulary import FUNCTIONS, SPELLINGS

_NAMES = {"absolute": "abs", "Abs": "abs", "total": "sum", "Transpose": "transpose", "Adjoint": "transpose"}
_NAMES |= {"Determinant": "det", "Trace": "trace", "KroneckerProduct": "kron"}


def from_sympy(expr: sp.Basic, last: Collection[str] = ()) -> Node:
    """Names in `last` come after the other factors of a product.

    >>> from linstat.design.notation.spelling import spelled
    >>> p, x = sp.symbols("p x")
    >>> spelled(from_sympy(p * x**2 * (p - 1), last=["p"]))
    '-x^2*p*(1 - p)'
    """
    kind = type(expr).__name__

    def parts() -> list[Node]:
        return [from_sympy(arg, last) for arg in expr.args]

    if isinstance(expr, sp.Symbol | sp.MatrixSymbol | sp.Idx):
        return name(expr.name.replace("\\", "").replace("{", "").replace("}", ""))
    if isinstance(expr, sp.Indexed):
        return name(f"{expr.base.name}_{''.join(map(str, expr.indices))}")
    if isinstance(expr, sp.Sum | sp.Product):
        (index, _, upper), body = expr.limits[-1], expr.function
        body = type(expr)(body, *expr.limits[:-1]) if len(expr.limits) > 1 else body
        limit = Node("text", str(upper - expr.limits[-1][1] + 1))
        over = with_args(Node("keyword", str(index)), limit)
        return call("sum" if isinstance(expr, sp.Sum) else "prod", from_sympy(body), over)
    if kind in ("MatMul", "MatAdd", "MatPow", "HadamardProduct"):
        symbol = {"MatMul": "*", "MatAdd": "+", "MatPow": "^", "HadamardProduct": ".*"}[kind]
        return reduce(lambda a, b: operation(symbol, a, b), parts())
    if kind == "Identity" or (kind == "MatrixElement" and expr.parent.shape == (1, 1)):
        return name("I") if kind == "Identity" else from_sympy(expr.parent)
    if isinstance(expr, sp.Derivative) and not (done := expr.doit()).has(sp.Derivative):
        return from_sympy(done)
    if expr in (sp.pi, sp.E, sp.EulerGamma):
        euler = operation("-", call("digamma", number(1)))
        return call("pi") if expr == sp.pi else call("exp", number(1)) if expr == sp.E else euler
    if expr.is_Number and expr.is_finite and expr >= 0 and (expr.is_Integer or expr.is_Float):
        return number(str(expr) if expr.is_Integer else repr(float(expr)))
    if expr.is_Add:
        return _sum(expr, last)
    if expr.is_Mul or (expr.is_Number and expr.is_finite) or (expr.is_Pow and _is_divisor(expr)):
        return _product(expr, last)
    if expr.is_Pow:
        if expr.exp.is_even and _is_complement(-expr.base):
            return operation("^", from_sympy(-expr.base, last), number(str(expr.exp)))
        return call("sqrt", parts()[0]) if expr.exp == sp.S.Half else operation("^", *parts())
    if kind == "polygamma" and expr.args[0] in (0, 1):
        return call("digamma" if expr.args[0] == 0 else "trigamma", parts()[1])
    if kind == "Inverse":
        return call("inv", from_sympy(expr.args[0]))
    if kind in _NAMES or (isinstance(expr, sp.Expr) and kind in FUNCTIONS):
        return call(_NAMES.get(kind) or SPELLINGS.get(kind, kind), *parts())
    raise FormulaError(f"SymPy's {kind} is not something that can be checked.")


def _is_divisor(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Number and factor.exp < 0)


def _is_complement(factor: sp.Expr) -> bool:
    """Whether it is like 1 - p."""
    constant, rest = factor.as_coeff_Add()
    return bool(constant == 1 and (-rest).is_Atom | (-rest).is_Function and not rest.has(sp.Symbol("n")))


def _sum(expr: sp.Expr, last: Collection[str]) -> Node:
    terms = sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())
    tree = from_sympy(terms[0], last)
    for term in terms[1:]:
        negative = term.as_coeff_Mul()[0] < 0
        tree = operation("-" if negative else "+", tree, from_sympy(-term if negative else term, last))
    return tree


def _product(expr: sp.Expr, last: Collection[str]) -> Node:
    coefficient, rest = expr.as_coeff_Mul()
    powers = [
        list(factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One))
        for factor in sp.Mul.make_args(rest)
        if factor != 1
    ]
    odd_sums = [pair for pair in powers if pair[0].is_Add and pair[1].is_odd]
    for pair in odd_sums:
        if _is_complement(-pair[0]):
            pair[0], coefficient = -pair[0], -coefficient
    for pair in odd_sums:  # a difference takes in the minus sign
        mixed = any(term.could_extract_minus_sign() for term in pair[0].args)
        if coefficient < 0 and pair[1] > 0 and mixed and not _is_complement(pair[0]):
            pair[0], coefficient = -pair[0], -coefficient
    powers.sort(key=lambda pair: (pair[0].is_Add, pair[0].is_Function, str(pair[0]) in last, str(pair[0])))
    top, bottom = abs(coefficient).as_numer_denom()
    above = [top] if top != 1 else []
    below = [bottom] if bottom != 1 else []
    for base, power in powers:
        is_below = power.is_Number and power < 0
        (below if is_below else above).append(base ** (-power if is_below else power))

    def multiplied(factors: list[sp.Expr]) -> Node:
        trees = [from_sympy(factor, last) for factor in factors] or [number(1)]
        return reduce(lambda a, b: operation("*", a, b), trees)

    tree = operation("/", multiplied(above), multiplied(below)) if below else multiplied(above)
    return operation("-", tree) if coefficient < 0 else tree


def stated_shapes(expr: sp.Basic) -> str:
    """Those of its matrix symbols, as `shapes` takes them."""
    matrices = sorted(expr.atoms(sp.MatrixSymbol), key=str)
    return ", ".join(f"{each.name}: {each.shape[0]} x {each.shape[1]}" for each in matrices)


def stated_assumptions(expr: sp.Basic) -> str:
    """Those of its symbols, as `assume` takes them."""
    sizes = {size for each in expr.atoms(sp.MatrixSymbol) for size in each.shape}
    sizes |= {part for each in expr.atoms(sp.Sum, sp.Product) for limit in each.limits for part in limit}
    return ", ".join(
        f"`{from_sympy(symbol).value}` {words}"
        for symbol in sorted(expr.atoms(sp.Symbol) - sizes, key=str)
        for holds, words in (
            (symbol.is_positive, "> 0"),
            (symbol.is_nonnegative and not symbol.is_positive, ">= 0"),
            (symbol.is_negative, "< 0"),
            (symbol.is_integer, "integer"),
        )
        if holds
    )
