"""Writing a derivation down. A formula reaches the page only by being evaluated."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from linstat.verification.check import TOLERANCE, Check, Step, compared
from linstat.verification.derivation.symbolic import Values, evaluate, latex, magnitude

FORMULA_TOLERANCE = 1e-10
"""For two ways of computing one formula at the same point."""


@dataclass
class Sheet:
    """Equations in order, with the numbers that their symbols stand for."""

    values: Values
    lines: list[str] = field(default_factory=list)

    def let(self, symbol: sp.Symbol, right: sp.Expr, meaning: str = "", relation: str = "=") -> Any:
        """Write `symbol = meaning = right`, and give the value, which later equations may use."""
        self.lines.append(f" {relation} ".join(filter(None, [latex(symbol), meaning, latex(right)])))
        with np.errstate(all="ignore"):
            self.values[symbol] = evaluate(right, self.values)
        return self.values[symbol]

    def by_row(
        self,
        name: str,
        solver: ArrayLike,
        symbol: sp.Symbol,
        right: sp.Expr,
        meaning: str = "",
        floor: float = 0,
    ) -> Check:
        """Write an equation that holds in every row, and check it against the solver's values.

        Differences are relative to the size of the formula's terms, plus `floor`.
        """
        size = magnitude(right, self.values)
        found = self.let(symbol, right, meaning)
        return formula_check(name, solver, found, size + np.mean(size) + floor)

    def step(self, title: str, text: str, *checks: Check) -> list[Check]:
        """Close a step with the equations written since the last, and give its checks."""
        step, self.lines = Step(title, text, tuple(self.lines)), []
        return [replace(check, step=step) for check in checks]


def formula_check(name: str, solver: ArrayLike, formula: ArrayLike, scale: ArrayLike | None = None) -> Check:
    """The solver's own code against a displayed formula. By default, the scale is the largest entry."""
    reason = "The solver's own code against the displayed formula, on these data."
    scale = np.abs(formula).max() if scale is None else scale
    return compared(name, solver, formula, FORMULA_TOLERANCE, reason, against="derivation", scale=scale)


def result_check(
    name: str,
    reported: ArrayLike,
    formula: ArrayLike,
    reason: str,
    scale: ArrayLike | None = None,
    noise: ArrayLike = 0.0,
    labels: Any = None,
) -> Check:
    """What a fit reports, against a displayed formula."""
    return compared(
        name,
        reported,
        formula,
        TOLERANCE,
        reason,
        against="derivation",
        scale=scale,
        labels=labels,
        noise=noise,
    )
