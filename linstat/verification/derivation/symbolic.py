"""One SymPy expression serves twice: it is printed on the page, and it is evaluated on the data.

Vectors and matrices are symbols that do not commute, so a product keeps its order and means `@`.
"""

import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from scipy import sparse, special
from sympy.printing.latex import LatexPrinter

from linstat.solvers.linear import inverse_of

Values = dict[sp.Expr, Any]
"""Numbers for symbols, or for any larger part of an expression that is known more exactly."""

TWO_PI = sp.Symbol(r"2\pi")
"""A symbol, or SymPy would scatter its roots and logarithms."""


def matrices(*names: str) -> list[sp.Symbol]:
    r"""Symbols for vectors and matrices, with their letters in bold.

    >>> matrices("X", r"\hat\beta_k")
    [\bm{X}, \hat{\bm{\beta}}_k]
    """
    bold = (re.sub(r"^(\\hat ?)?(\\?[A-Za-z0-9]+)", _bold, name) for name in names)
    return [sp.Symbol(name, commutative=False) for name in bold]


def _bold(match: re.Match[str]) -> str:
    letter = rf"\bm{{{match[2]}}}"
    return rf"\hat{{{letter}}}" if match[1] else letter


def partial(of: str, by: str) -> str:
    """The LaTeX of a partial derivative."""
    return rf"\frac{{\partial {of}}}{{\partial {by}}}"


class Operator(sp.Function):
    """An operation with its own way of being written, in which each # stands for an argument."""

    written: ClassVar[str]
    compute: ClassVar[Callable[..., Any]]
    brackets: ClassVar[tuple[type, ...]] = ()
    """The kinds of argument that need brackets."""

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        text = self.written
        for argument in self.args:
            inner = printer.doprint(argument)
            text = text.replace(
                "#", rf"\left({inner}\right)" if isinstance(argument, self.brackets) else inner, 1
            )
        return text if exp is None else f"{text}^{{{exp}}}"


def notation(
    written: str, compute: Callable[..., Any], *brackets: type, matrix: bool = False
) -> type[Operator]:
    """A new operation, whose result is a vector or `matrix`, or else a number."""
    fields = {"written": written, "compute": staticmethod(compute), "brackets": brackets}
    return type(written, (Operator,), fields | {"is_commutative": not matrix})


T = notation(r"#^{\top}", lambda a: a.T, sp.Add, sp.Mul, matrix=True)
inverse = notation("#^{-1}", inverse_of, sp.Add, sp.Mul, matrix=True)
diag = notation(r"\,\mathrm{diag}(#)\,", lambda a: sparse.diags_array(a), matrix=True)
vector = notation(r"\left[#\right]", np.asarray, matrix=True)
entry = notation(r"\left(#\right)_i", np.asarray)
total = notation(r"\sum_i #", lambda a: np.sum(a, axis=0), sp.Add)
length = notation(r"\left\|#\right\|", np.linalg.norm)
trace = notation(r"\,\mathrm{tr}\, #", np.trace, sp.Add, sp.Mul)
log_det = notation(r"\,\log\,\mathrm{det}\, #", lambda a: np.linalg.slogdet(a)[1], sp.Add, sp.Mul)


class NormalDensity(Operator):
    written = r"\varphi(#)"
    compute = staticmethod(lambda z: np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return (sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi))._eval_evalf(prec)


class NormalCdf(Operator):
    written = r"\Phi(#)"
    compute = staticmethod(special.ndtr)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return NormalDensity(self.args[0])

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return sp.erfc((-self.args[0] / sp.sqrt(2)).evalf()) / 2


_FUNCTIONS: dict[type, Callable[..., Any]] = {
    sp.exp: np.exp,
    sp.log: np.log,
    sp.Abs: np.abs,
    sp.polygamma: lambda order, x: special.polygamma(int(order), x) if order else special.digamma(x),
    sp.gamma: special.gamma,
    sp.factorial: lambda x: special.gamma(x + 1),
    sp.binomial: special.binom,
    sp.loggamma: special.gammaln,
    sp.erf: special.erf,
    sp.atan: np.arctan,
    **{getattr(sp, name): getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_LOGARITHMS: dict[type, Callable[..., Any]] = {  # of functions that overflow long before their logarithms do
    sp.gamma: special.gammaln,
    sp.factorial: lambda x: special.gammaln(x + 1),
    sp.binomial: lambda n, k: special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1),
}


def evaluate(expression: sp.Expr, values: Values) -> Any:
    """The expression's value in NumPy's arithmetic. It walks the tree, and generates no code.

    >>> a, b = matrices("a", "b")
    >>> float(evaluate(T(a) * b / 2, {a: np.array([1, 2]), b: np.array([3, 4])}))
    5.5
    """
    if expression in values:
        return values[expression]
    if expression.is_Atom:
        return np.float64(2 * np.pi if expression == TWO_PI else float(expression))
    if isinstance(expression, sp.log) and (logarithm := _LOGARITHMS.get(type(expression.args[0]))):
        return logarithm(*(evaluate(inner, values) for inner in expression.args[0].args))
    parts = [evaluate(argument, values) for argument in expression.args]
    if expression.is_Mul:
        count = sum(bool(argument.is_commutative) for argument in expression.args)  # these come first
        product = [reduce(operator.matmul, parts[count:])] if parts[count:] else []
        return reduce(operator.mul, parts[:count] + product)
    if expression.is_Add:
        return reduce(operator.add, parts)
    if expression.is_Pow:
        return np.float_power(*parts) if np.ndim(parts[0]) == 0 else parts[0] ** parts[1]
    return (expression.compute if isinstance(expression, Operator) else _FUNCTIONS[type(expression)])(*parts)


def unbounded(expression: sp.Expr, values: Values, row: int) -> sp.Expr:
    """Its value in one row, in SymPy's numbers, which neither overflow nor underflow."""
    numbers = {
        part: sp.Float(float(value[row] if np.ndim(value) else value), 30)
        for part, value in values.items()
        if value is not None and part is not None and expression.has(part)
    }
    return expression.xreplace(numbers | {TWO_PI: 2 * sp.pi}).evalf()


def magnitude(expression: sp.Expr, values: Values) -> Any:
    """Its value if no terms cancelled, which is what its rounding error is in proportion to."""
    if expression.is_Add and expression not in values:
        return sum(magnitude(term, values) for term in expression.args)
    if expression.is_Mul:
        return reduce(operator.mul, (magnitude(factor, values) for factor in expression.args))
    return np.abs(evaluate(expression, values))


def logarithm_of(product: sp.Expr) -> sp.Expr:
    """The logarithm of a product of positive factors, as a sum.

    >>> x, y = sp.symbols("x y")
    >>> logarithm_of(x**y * sp.exp(-x))
    -x + y*log(x)
    """
    if product.is_Mul:
        return sp.Add(*map(logarithm_of, product.args))
    if isinstance(product, sp.exp):
        return product.exp
    if product.is_Pow:
        base, power = product.args
        plain = all(
            factor.as_base_exp()[0].is_Symbol and factor.as_base_exp()[1].is_Integer for factor in base.args
        )
        inner = sp.log(base) if base.is_Mul and plain else logarithm_of(base)
        return (
            sp.Mul(-1, -power, inner)
            if power.is_Add and all(term.could_extract_minus_sign() for term in power.args)
            else power * inner
        )
    return sp.log(product)


def factored(expression: sp.Expr, mean: sp.Symbol) -> sp.Expr:
    """In factors, with differences turned to read y - mean and 1 - mean."""
    factors = []
    for factor in sp.Mul.make_args(sp.factor(expression)):
        base, power = factor.as_base_exp()
        negative = {term.has(mean): term.could_extract_minus_sign() for term in sp.Add.make_args(base)}
        factors += [(-1) ** power, (-base) ** power] if negative == {True: False, False: True} else [factor]
    return sp.Mul(*factors)


class _Printer(LatexPrinter):
    """Writes y - μ and 1 + αμ where SymPy would write -μ + y and αμ + 1."""

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        return expr.name

    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return sorted(
            expr.args,
            key=lambda term: (term.could_extract_minus_sign(), not term.is_Number, term.count(sp.Basic)),
        )

    def _print_Mul(self, expr: sp.Expr) -> str:
        """A numerical fraction goes in front of a sum, a logarithm or a product of matrices."""
        number, rest = expr.as_coeff_Mul()
        if number.q > 1 and rest.has(sp.log, Operator) and sp.denom(rest) == 1:
            text = super()._print_Mul(rest) if rest.is_Mul else self._print(rest)
            return (
                rf"{self._print(number)} \left({text}\right)"
                if rest.is_Add
                else f"{self._print(number)} {text}"
            )
        return super()._print_Mul(expr)

    def _print_ExpBase(self, expr: sp.Expr, exp: str | None = None) -> str:
        if expr.exp.count(sp.Basic) > 6:
            return rf"\exp\left({self.doprint(expr.exp)}\right)"
        return super()._print_ExpBase(expr, exp)

    def _print_log(self, expr: sp.Expr, exp: str | None = None) -> str:
        (argument,) = expr.args
        inner = self.doprint(argument)
        if exp is not None:
            return rf"\left({self.doprint(expr)}\right)^{{{exp}}}"
        return (
            rf"\,\log\, {inner}"
            if argument.is_Symbol or argument.is_Function
            else rf"\,\log\left({inner}\right)"
        )

    def _print_polygamma(self, expr: sp.Expr, exp: str | None = None) -> str:
        text = rf"\psi{chr(39) * int(expr.args[0])}\left({self.doprint(expr.args[1])}\right)"
        return text if exp is None else f"{{{text}}}^{{{exp}}}"

    def _print_loggamma(self, expr: sp.Expr, exp: str | None = None) -> str:
        return self._print_log(sp.log(sp.gamma(*expr.args, evaluate=False), evaluate=False), exp)


def latex(expression: sp.Expr) -> str:
    """The expression as it is displayed. A symbol's name is its LaTeX."""
    text = _Printer().doprint(expression)
    # Browsers enlarge stretchy brackets for a mere subscript, so keep them for what is tall.
    while (
        plain := re.sub(
            r"\\left\(((?:(?!\\left|\\right|\\frac|\\binom|\\sum|\\begin).)*)\\right\)", r"{(\1)}", text
        )
    ) != text:
        text = plain
    return text
