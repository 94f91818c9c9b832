"""A number's step: the increase in it that an estimate speaks of, such as ten years of age."""

import math
from collections.abc import Collection, Mapping
from numbers import Real

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, suggestion
from linstat.core.layout import Levels
from linstat.design.design import Design
from linstat.design.language.expression import parse_expression
from linstat.design.language.functions import read_call

_SCALED = {"estimate", "se", "lower", "upper"}


def powers(design: Design) -> dict[str, tuple[str, int]]:
    """For each numeric factor, what it is a power of: x for x, center(x) and I(x^2), or else itself."""
    found = {}
    for part in design.parts:
        for term, codings in zip(part.terms, part.layout.terms, strict=True):
            for factor, coding in zip(term.factors, codings, strict=True):
                if isinstance(coding, Levels):
                    continue
                if coding.key not in design.computed:
                    found[factor] = coding.key, 1
                elif coding.width == 1:
                    found[factor] = _power(design.computed[coding.key]) or (factor, 1)
    return found


def _power(expression: str) -> tuple[str, int] | None:
    node, degree = parse_expression(expression), 1
    if node.kind == "call" and node.value in ("I", "center"):
        node = read_call(node).argument
    if node.is_operator("^") and node.args[1].text.isdecimal():
        node, degree = node.args[0], int(node.args[1].text)
    if node.kind == "call" and node.value == "center":
        node = read_call(node).argument
    return (node.value, degree) if node.kind == "name" else None


def checked_steps(per: Mapping[str, float] | None, numbers: Collection[str]) -> dict[str, float]:
    """`per`, once it is known to give some of these numbers a positive step each."""
    if per is None:
        return {}
    if not isinstance(per, Mapping):
        raise DataError('per gives each number its step, as in {"age": 10}.')
    for name, step in per.items():
        if name not in numbers:
            hint = suggestion(str(name), list(numbers)) if numbers else "It has none."
            raise DataError(
                f"per names {name!r}, which is not a numeric predictor with a slope in this model. {hint}"
            )
        if isinstance(step, bool) or not isinstance(step, Real) or not 0 < step < math.inf:
            raise DataError(f"The step of {name} is {step!r}, but must be a positive number.")
    return {name: int(step) if step == int(step) < 1e15 else float(step) for name, step in per.items()}


def column_steps(design: Design, per: Mapping[str, float]) -> dict[str, float]:
    """What each design column's coefficient is multiplied by, as if each number were divided by its step."""
    factors = {factor: per.get(name, 1) ** degree for factor, (name, degree) in powers(design).items()}
    return {
        name: math.prod(factors.get(factor, 1) for factor in term.factors)
        for part in design.parts
        for term in part.terms
        for name in part.names[term.span]
    }


def stepped(table: pd.DataFrame, steps: Mapping[str, float]) -> pd.DataFrame:
    """A table of coefficients for these steps of their columns. Columns such as `crude_lower` follow."""
    sizes = np.array([steps.get(name, 1.0) for name in table.index.get_level_values(-1)], float)
    return table.assign(**{key: table[key] * sizes for key in table if _SCALED & {*key.split("_")}})
