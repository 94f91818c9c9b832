"""Points at which to compare expressions: where the log-density exists, and the user's assumptions hold."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise, product
from typing import Any

import numpy as np
import sympy as sp

from linstat.core.errors import FormulaError
from linstat.design.language.expression import parse_expression
from linstat.verification.user.algebra import absolute, pieces, precise, sign, to_sympy, value_of

POINTS = 40
TRIES = 1500
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}

Point = dict[sp.Expr, Any]


@dataclass
class Domain:
    """What the user said about the symbols."""

    symbols: list[sp.Symbol]
    conditions: list[tuple[sp.Expr, Callable[[Any, Any], bool], sp.Expr]] = field(default_factory=list)
    choices: dict[sp.Expr, list[sp.Expr]] = field(default_factory=dict)
    """The values of a symbol that takes only a few."""

    @classmethod
    def read(cls, assume: str, names: dict[str, sp.Expr]) -> "Domain":
        """From text such as "sigma > 0, 0 < p < 1, y %in% c(0, 1)"."""
        domain = cls([symbol for symbol in names.values() if symbol.is_Symbol])
        for clause, _ in pieces(assume, ",", "&") if assume.strip() else ():
            sides = list(pieces(clause, *_RELATIONS))
            trees = [parse_expression(text) for text, _ in sides]
            if len(sides) > 1:
                terms = zip([to_sympy(tree, names) for tree in trees], sides, strict=True)
                domain.conditions += [(a, _RELATIONS[side[1]], b) for (a, side), (b, _) in pairwise(terms)]
            elif (
                trees[0].is_operator("%in%")
                and trees[0].args[0].kind == "name"
                and trees[0].args[1].value == "c"
            ):
                name, values = trees[0].args
                domain.choices[to_sympy(name, names)] = [to_sympy(value, {}) for value in values.args]
            else:
                raise FormulaError(
                    f"assume cannot use {clause!r}. Write as in: sigma > 0, 0 < p < 1, y %in% c(0, 1)."
                )
        return domain

    def points(self, needed: list[sp.Expr], seed: int) -> list[Point]:
        """Points at which all the `needed` expressions are real. Those with no negative value come first."""
        found = []
        for point in self._candidates(np.random.default_rng(seed)):
            if self._admits(point, needed):
                found.append(point)
            if len(found) == POINTS:
                break
        return sorted(found, key=self.has_negative)

    def across_kinks(self, points: list[Point], needed: list[sp.Expr], given: list[sp.Expr]) -> list[Point]:
        """More points, on the far side of each abs, sign or root that `points` see from one side only."""
        kinks = {f.args[0] for whole in needed + given for f in whole.atoms(absolute, sign)}
        for power in (f for whole in needed + given for f in whole.atoms(sp.Pow) if not f.exp.is_Integer):
            kinks |= {inner.base for inner in power.base.atoms(sp.Pow)}
        found = []
        for kink in sorted(kinks, key=str):
            sides = {value > 0 for point in points if (value := value_of(kink, point))}
            if len(sides) == 1:
                beyond = (
                    point
                    for point in self._moved(points[0], kink)
                    if (value := value_of(kink, point)) and (value > 0) not in sides
                )
                found += islice((point for point in beyond if self._admits(point, needed)), 3)
        return found

    def _moved(self, start: Point, kink: sp.Expr) -> Iterator[Point]:
        """`start` with one of the kink's symbols at ever larger and smaller sizes."""
        movable = [symbol for symbol in self.symbols if kink.has(symbol) and symbol not in self.choices]
        for power, symbol, digits in product(sorted(range(-30, 31), key=abs), movable, ("1.3", "-1.3")):
            yield {name: start[name] for name in self.symbols} | {symbol: precise.mpf(f"{digits}e{power}")}

    def _admits(self, point: Point, needed: list[sp.Expr]) -> bool:
        sides = [(value_of(a, point), holds, value_of(b, point)) for a, holds, b in self.conditions]
        allowed = all(a is not None and b is not None and holds(a, b) for a, holds, b in sides)
        return allowed and all(value_of(expression, point) is not None for expression in needed)

    def has_negative(self, point: Point) -> bool:
        return any(point[symbol] < 0 for symbol in self.symbols)

    def _candidates(self, rng: np.random.Generator) -> Iterator[Point]:
        """Short decimals: all in (0, 1), all positive, of both signs, and of many sizes, in turn."""
        count, bounds = len(self.symbols), [self._bounds(symbol) for symbol in self.symbols]
        for attempt in range(TRIES):
            share, style = rng.uniform(0.05, 0.95, count), attempt % 5
            sizes = share * 10.0 ** rng.integers(0, (1, 2, 2, 2, 4)[style], count)
            signs = rng.choice([1, -1 if style >= 2 else 1], count)
            point: Point = {}
            for symbol, (low, high), part, size, side in zip(
                self.symbols, bounds, share, sizes, signs, strict=True
            ):
                step = precise.mpf(f"{size:.3g}")
                if self.choices.get(symbol):
                    point[symbol] = value_of(
                        self.choices[symbol][rng.integers(len(self.choices[symbol]))], {}
                    )
                elif low is not None and high is not None:
                    point[symbol] = low + (high - low) * precise.mpf(f"{part:.3g}")
                else:
                    point[symbol] = (
                        low + step
                        if low is not None
                        else high - step
                        if high is not None
                        else int(side) * step
                    )
            yield point

    def _bounds(self, symbol: sp.Symbol) -> tuple[Any, Any]:
        """The numbers that it is said to lie between, or None."""
        lows, highs = [], []
        for a, holds, b in self.conditions:
            small, large = (b, a) if holds in (operator.gt, operator.ge) else (a, b)
            if holds is not operator.ne:
                lows += [value_of(small, {})] if large == symbol and small.is_number else []
                highs += [value_of(large, {})] if small == symbol and large.is_number else []
        return max(lows, default=None), min(highs, default=None)
