"""A typed log-density, differentiated by SymPy. The fit differentiates numbers, and this the symbols."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from linstat.design.notation.spelling import latex
from linstat.design.notation.trees import name as name_node
from linstat.likelihood.typed.likelihood import TypedLikelihood
from linstat.verification.derivation.symbolic import NormalCdf, Values, evaluate
from linstat.verification.likelihood.conversion import to_sympy
from linstat.verification.likelihood.density import Case, CaseDensity, link_slope

TIDIED = 30
"""Operations in a derivative that is worth trying in other forms."""
LONG, ABBREVIATED = 20, 6
"""Operations from which formulas get abbreviations, and those that a repeated part needs to have one."""


@dataclass(frozen=True, eq=False)
class TypedDensity(CaseDensity):
    """Its one case holds the logarithm. Nothing is multiplied out, which would cost digits."""

    @cached_property
    def logdensities(self) -> list[sp.Expr]:
        return [self.cases[0].density]

    @cached_property
    def abbreviations(self) -> dict[sp.Expr, sp.Symbol]:
        shown = [each for (each,) in (self.logdensities, *self.scores, *self.curvatures.values())]
        found: dict[sp.Expr, sp.Symbol] = {}
        if max(map(sp.count_ops, shown)) > LONG:
            parts = dict.fromkeys(part for each in shown for part in sp.postorder_traversal(each))
            uses = Counter(inner for part in parts for inner in part.args)
            for part in parts:
                is_tall = part.is_Pow and not part.exp.is_Number
                if uses[part] > 1 and sp.count_ops(part.xreplace(found)) >= (2 if is_tall else ABBREVIATED):
                    found[part] = sp.Dummy(rf"A_{{{len(found) + 1}}}")
        return found

    def compute(self, expression: sp.Expr, values: Values) -> Any:
        """A factor that the data make zero switches its term off, even where that is undefined."""
        known = dict(values)

        def fill(part: sp.Expr) -> None:
            if part not in known and part.args:
                for inner in part.args:
                    fill(inner)
                value = evaluate(part, known)
                for factor in part.args if part.is_Mul and np.isnan(value).any() else ():
                    base = factor.as_base_exp()[0]
                    if not factor.has(*self.parameters) or (
                        factor.is_Pow and not base.has(sp.exp, NormalCdf)
                    ):
                        is_off = (evaluate(factor, known) == 0) & (evaluate(base, known) == 0)
                        value = np.where(is_off, 0.0, value)
                known[part] = value

        fill(expression)
        return evaluate(expression, known)

    def _along(self, expressions: list[sp.Expr], predictor: int) -> list[sp.Expr]:
        parameter, link = list(self.parameters.items())[predictor]
        slope = parameter * (1 - parameter) if link == "logit" else link_slope(link, parameter)

        def times_slope(part: sp.Expr) -> sp.Expr:
            """Term by term, where it mostly cancels."""
            free, rest = part.as_independent(*self.parameters, as_Add=False)
            return free * sp.Add(*map(times_slope, rest.args)) if rest.is_Add else part * slope

        return [_shortest(times_slope(each.diff(parameter))) for each in expressions]


def _shortest(expression: sp.Expr) -> sp.Expr:
    """Common factors come out. Fractions are combined only if most of them then cancel."""
    size = sp.count_ops(expression)
    forms = [expression, sp.factor_terms(expression)] if size <= 10 * TIDIED else [expression]
    has_low_powers = all(power.exp.is_Integer and abs(power.exp) < 4 for power in expression.atoms(sp.Pow))
    if size <= TIDIED and has_low_powers and not expression.atoms(sp.Function):
        forms += [form for form in [sp.cancel(expression)] if sp.count_ops(form) < size / 2]
    return min(forms, key=sp.count_ops)


def density(family: TypedLikelihood) -> CaseDensity:
    typed = family.density

    def symbol(name: str, positive: bool | None = None) -> sp.Symbol:
        return sp.Dummy(latex(name_node(f"{name}_i")), positive=positive)

    symbols = {name: symbol(name) for name in typed.columns}
    for part in typed.parameters:
        symbols[part.name] = symbol(part.name, positive=None if part.link == "identity" else True)
    case = Case("", lambda y: np.ones(len(y), dtype=bool), to_sympy(typed.plain_tree, symbols))
    return TypedDensity(
        "described by the log-density that was given. SymPy differentiates it here, whereas the fit took its "
        "derivatives by automatic differentiation",
        {symbols[part.name]: part.link for part in typed.parameters},
        (case,),
        lambda y: {symbols[name]: values for name, values in zip(typed.columns, y.T, strict=True)},
    )
