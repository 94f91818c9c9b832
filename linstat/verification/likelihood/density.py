"""A density of several parameters, and what SymPy derives from it. Nothing is shared with the solvers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from linstat.core.types import Array
from linstat.verification.derivation.densities import LINKS, eta, mu
from linstat.verification.derivation.symbolic import (
    Values,
    evaluate,
    latex,
    logarithm_of,
    magnitude,
    unbounded,
)


@dataclass(frozen=True, eq=False)
class Case:
    """The density of the rows of one kind."""

    name: str
    """What follows "if" on the page, in LaTeX; empty where there is one case."""
    holds: Callable[[Array], Array]
    """Which responses it is for."""
    density: sp.Expr
    where: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    """Abbreviations that it uses."""


@dataclass(frozen=True, eq=False)
class CaseDensity:
    """What a model's catalogue entry gives the checks."""

    said: str
    """What follows "The response is" on the page."""
    parameters: Mapping[sp.Symbol, str]
    """One for each linear predictor, in order, with its link."""
    cases: tuple[Case, ...]
    data: Callable[[Array], Values]
    """What its other symbols stand for, given some rows' responses."""

    @property
    def definitions(self) -> list[str]:
        """The page's lines that tie each parameter to the coefficients."""
        lines = []
        for k, (symbol, link) in enumerate(self.parameters.items(), 1):
            predictor = sp.Symbol(rf"\eta_{{i{k}}}")
            linear = rf"{predictor} = \bm{{x}}_{{i{k}}}^{{\top}} \bm{{\beta}}_{k}"
            lines.append(
                rf"{latex(symbol)} = {latex(LINKS[link].mean.xreplace({eta: predictor}))}, \quad {linear}"
            )
        return lines

    def linking(self, offset: bool) -> str:
        """The same in words."""
        each = "Each parameter has a linear predictor of its own."
        return f"{each} The offset is added to the first." if offset else each

    def assembly(self, total: str) -> str:
        """How the rows' derivatives add up to the score and the information, with `total` for the sum."""
        return (
            rf"The score $\bm{{U}}$ has the blocks ${total} s_{{ik}} \bm{{x}}_{{ik}}$, and the information "
            rf"$\bm{{J}}$ the blocks ${total} w_{{ikl}} \bm{{x}}_{{ik}} \bm{{x}}_{{il}}^{{\top}}$."
        )

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations_with_replacement(range(len(self.parameters)), 2))

    @cached_property
    def logdensities(self) -> list[sp.Expr]:
        """This and the two below have an expression for each case."""
        return [logarithm_of(case.density) for case in self.cases]

    @cached_property
    def scores(self) -> list[list[sp.Expr]]:
        return [self._along(self.logdensities, k) for k in range(len(self.parameters))]

    @cached_property
    def curvatures(self) -> dict[tuple[int, int], list[sp.Expr]]:
        return {(a, b): self._along([-each for each in self.scores[a]], b) for a, b in self.pairs}

    @cached_property
    def abbreviations(self) -> dict[sp.Expr, sp.Symbol]:
        """Letters that stand on the page for parts of long formulas, the innermost first."""
        return {}

    def compute(self, expression: sp.Expr, values: Values) -> Any:
        return evaluate(expression, values)

    def values(self, y: Array, predictors: Array) -> Iterator[tuple[Array, Values]]:
        """Each case's rows, and the values of its symbols in them."""
        for case in self.cases:
            rows = np.flatnonzero(case.holds(y))
            values = dict(self.data(y[rows]))
            for (symbol, link), column in zip(self.parameters.items(), predictors[rows].T, strict=True):
                values[symbol] = evaluate(LINKS[link].mean, {eta: column})
            for symbol, meaning in case.where.items():  # one may use another
                values[symbol] = evaluate(meaning, values)
            yield rows, values

    def each(
        self, expressions: list[list[sp.Expr]], y: Array, predictors: Array, exact: bool = True
    ) -> Array:
        """A column for each quantity. If `exact`, SymPy's own numbers take over where floats underflow."""
        found = np.full((len(y), len(expressions)), np.nan)
        with np.errstate(all="ignore"):
            for place, (rows, values) in enumerate(self.values(y, predictors)):
                for column, by_case in enumerate(expressions):
                    found[rows, column] = self.compute(by_case[place], values)
                    for row in np.flatnonzero(~np.isfinite(found[rows, column])).tolist() if exact else ():
                        found[rows[row], column] = complex(unbounded(by_case[place], values, row)).real
        return found

    def rounding(self, y: Array, predictors: Array) -> Array:
        """The error to expect in each row's log-density, whose terms may be far larger than their sum."""
        sizes = np.zeros(len(y))
        with np.errstate(all="ignore"):
            for logdensity, (rows, values) in zip(self.logdensities, self.values(y, predictors), strict=True):
                sizes[rows] = magnitude(logdensity, values)
        return 8 * np.finfo(float).eps * np.where(np.isfinite(sizes), sizes, 0)

    def expand(self, y: Array, predictors: Array) -> tuple[Array, Array, Array]:
        """Each row's log-density, score and observed information."""
        m = len(self.parameters)
        found = self.each([self.logdensities, *self.scores, *self.curvatures.values()], y, predictors)
        curvature = np.empty((len(y), m, m))
        for (a, b), column in zip(self.pairs, found[:, 1 + m :].T, strict=True):
            curvature[:, a, b] = curvature[:, b, a] = column
        return found[:, 0], found[:, 1 : 1 + m], curvature

    def _along(self, expressions: list[sp.Expr], predictor: int) -> list[sp.Expr]:
        """The derivatives in one linear predictor, by the chain rule through its link."""
        parameter, name = list(self.parameters.items())[predictor]
        slope, derivatives = link_slope(name, parameter), []
        for case, expression in zip(self.cases, expressions, strict=True):
            total = expression.diff(parameter)
            for symbol, meaning in case.where.items():
                inner = meaning.diff(parameter)
                total += expression.diff(symbol) * min(
                    inner, symbol * sp.cancel(inner / meaning), key=sp.count_ops
                )
            derivatives.append(sp.expand(total * slope))
        return derivatives


def link_slope(name: str, parameter: sp.Symbol) -> sp.Expr:
    """The parameter's derivative in its linear predictor."""
    link = LINKS[name]
    return sp.factor(link.mean.diff(eta).xreplace(link.in_mean)).xreplace({mu: parameter})
