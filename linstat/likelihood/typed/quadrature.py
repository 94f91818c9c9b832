"""The integral of a typed density on each side of a row's response.

Distances from the response are spaced by their logarithms, so no scale need be known, and a density that is
infinite at a limit or has heavy tails is integrated as well as any other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from linstat.core.types import Array

FINE, ROUGH = 0.02, 0.1
"""The spacing of the nodes: to judge a density in a few rows, and for every row's residual."""


@dataclass(frozen=True)
class Limit:
    """An end of the response's range: a number, or the value of another of the density's columns."""

    value: float = 0.0
    column: int | None = None
    atom: bool = False
    """Whether a continuous response equals it with a chance of its own, as a tobit's does."""

    def at(self, y: Array) -> Array:
        return np.full(len(y), self.value) if self.column is None else y[:, self.column]


@dataclass(frozen=True)
class Support:
    lower: Limit
    upper: Limit
    discrete: bool


class Masses(NamedTuple):
    """Values of the response, and the logarithms of the chances that they stand for: a row for each row."""

    nodes: Array
    logs: Array
    sides: Array
    """For each column: -1, 0 or 1 as its nodes are below, at or above the response."""

    def shares(self) -> Array:
        return special.softmax(self.logs, axis=1)

    def log_total(self, side: int | None = None) -> Array:
        return special.logsumexp(self.logs if side is None else self.logs[:, self.sides == side], axis=1)


def masses(logdensity: Callable[[Array], Array], support: Support, y: Array, spacing: float) -> Masses:
    """`logdensity` takes several values of the response for each row."""
    response = y[:, :1]

    def weighed(nodes: Array, weights: Any) -> Array:
        return np.where(weights > 0, logdensity(nodes) + np.log(weights), -np.inf)

    pieces, has_own = [], np.full(response.shape, support.discrete)
    with np.errstate(all="ignore"):
        for side, limit in ((-1, support.lower), (1, support.upper)):
            end = limit.at(y)[:, None]
            survey = np.log(abs(response) + (response == 0)) + np.arange(-30.0, 30)
            heights = weighed(*_nodes(response, end, side, survey, 1.0, support.discrete))
            centre = np.take_along_axis(survey, heights.argmax(axis=1)[:, None], axis=1)
            grid = np.arange(-13, 13, spacing)
            distances, steps = centre + 3 * np.sinh(grid / 3), spacing * np.cosh(grid / 3)
            nodes, weights = _nodes(response, end, side, distances, steps, support.discrete)
            if limit.atom:
                pieces.append((end, weighed(end, 1.0 * (end != response)), np.array([side])))
                has_own |= end == response
            pieces.append((nodes, weighed(nodes, weights), np.full(len(grid), side)))
        pieces.append((response, weighed(response, 1.0 * has_own), np.array([0])))
    return Masses(*(np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True)))


def _nodes(
    response: Array, end: Array, side: int, logs: Array, steps: Any, discrete: bool
) -> tuple[Array, Array]:
    """Points between the response and the end, which crowd toward both, and the width of each."""
    span = abs(end - response)
    left = special.expit(np.log(span) - logs)  # the share of the span that is still to go
    distances = np.exp(logs) * left
    if discrete:  # a run of whole numbers is judged by its middle one
        last = np.round(distances)
        counts = np.diff(last, axis=1, prepend=0)
        return response + side * np.round(last - (counts - 1) / 2), counts
    nodes = np.where(left > 0.5, response + side * distances, end - side * span * left)
    return nodes, np.where(nodes == end, 0, distances * left * steps)
