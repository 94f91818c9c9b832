"""Derivatives by central differences, in so many digits that they are exact to the last one compared."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from linstat.verification.user.numeric.arithmetic import PRECISE, Assignment, precise

Function = Callable[[Assignment], Any]


class Parameter(NamedTuple):
    name: str
    squared: bool = False
    """Whether derivatives and estimates are in the name's square, as for sigma^2."""

    def __str__(self) -> str:
        return f"{self.name}^2" if self.squared else self.name


class Coordinate(NamedTuple):
    """One number of a parameter."""

    parameter: Parameter
    place: tuple[int, ...] = ()

    def value(self, point: Assignment) -> Any:
        value = point[self.parameter.name]
        value = value[self.place] if self.place else value
        return value * value if self.parameter.squared else value

    def set(self, point: Assignment, value: Any) -> Assignment:
        name = self.parameter.name
        if self.parameter.squared:
            value = point.arithmetic.functions["sqrt"](value)
        if not self.place:
            return point.moved({name: value})
        array = point[name].copy()
        array[self.place] = value
        return point.moved({name: array})


def coordinates(parameters: Sequence[Parameter], point: Assignment) -> list[Coordinate]:
    """A matrix's entries go column by column, as in vec."""
    return [
        Coordinate(parameter, place[::-1])
        for parameter in parameters
        for place in np.ndindex(np.shape(point[parameter.name])[::-1])
    ]


def partial(function: Function, point: Assignment, coordinate: Coordinate) -> Any:
    """Good to the point's own precision, or in floats to about eight digits."""

    def quotient(relative: Any) -> Any:
        value = coordinate.value(point)
        step = relative * (abs(value) or 1)
        above, below = (function(coordinate.set(point, value + move)) for move in (step, -step))
        return (above - below) / (2 * step)

    if point.arithmetic is not PRECISE:
        return quotient(1e-4)
    half = precise.prec // 2
    with precise.extraprec(half + 20):
        return quotient(precise.ldexp(1, -half))


def gradient(function: Function, point: Assignment, parameters: Sequence[Parameter]) -> list[Any]:
    return [partial(function, point, coordinate) for coordinate in coordinates(parameters, point)]


def hessian(function: Function, point: Assignment, parameters: Sequence[Parameter]) -> np.ndarray:
    """At a precise point, and good to about twenty digits: a fraction of the work of nested `partial`s."""
    each = coordinates(parameters, point)
    steps = [precise.ldexp(abs(one.value(point)) or 1, -42) for one in each]
    centre = function(point)

    def bend(*places: int) -> Any:
        ends = [point, point]
        for i in places:
            ends = [
                each[i].set(end, each[i].value(point) + sign * steps[i])
                for end, sign in zip(ends, (1, -1), strict=True)
            ]
        return function(ends[0]) + function(ends[1]) - 2 * centre

    alone = [bend(i) for i in range(len(each))]
    found = np.empty((len(each), len(each)), dtype=object)
    for i, j in combinations_with_replacement(range(len(each)), 2):
        mixed = alone[i] if i == j else (bend(i, j) - alone[i] - alone[j]) / 2
        found[i, j] = found[j, i] = mixed / (steps[i] * steps[j])
    return found
