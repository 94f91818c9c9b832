"""Expectations over the outcome, from a log-density whose constants may have been dropped.

The score has mean zero. So whatever is a linear function of the score has a known mean, with no need for the
support or the constants: that covers exponential families. Other densities are summed or integrated, over
the first support on which the score does have mean zero.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from linstat.verification.user.numeric.arithmetic import FLOATS, Assignment, Undefined, as_floats
from linstat.verification.user.numeric.calculus import Coordinate, Parameter, coordinates, gradient, hessian
from linstat.verification.user.numeric.domain import Domain
from linstat.verification.user.numeric.operations import Evaluator

TOLERANCE = 1e-5
"""Relative, for a comparison with an expectation."""

MOST_COUNT = 400

Quantity = Callable[[Assignment], Any]
Distribution = tuple[np.ndarray, list[Assignment], np.ndarray]
"""The chances of one observation's outcomes, the points that have them, and their scores."""
Nodes = tuple[np.ndarray, np.ndarray]
"""Values of the outcome, and the logarithms of their weights."""


class NoExpectation(Undefined):
    """It could not be worked out at this point."""


@dataclass
class Expectation:
    loglik: Evaluator
    domain: Domain
    parameters: Sequence[Parameter]
    outcomes: Sequence[str]
    is_smooth: bool = True
    """False if there is a kink, where the Hessian misses a spike."""
    support: int | None = None
    """The place, among those that are tried, of the one that has served so far."""

    def information(self, point: Assignment) -> np.ndarray:
        if self.is_smooth:
            found = self._from_the_score(
                lambda at: hessian(self.loglik.at, at, self.parameters), point, is_positive=True
            )
            if found is not None:
                return -found
        spreads = []
        for chances, _, scores in self._distributions(point):
            centred = scores - chances @ scores
            spreads.append(centred.T @ (chances[:, None] * centred))
        return np.sum(spreads, axis=0)

    def mean(self, term: Evaluator, point: Assignment) -> Any:
        found = self._from_the_score(term.at, point)
        if found is None:
            if np.size(point[self.outcomes[0]]) > 1 and not self._is_a_sum(term.at, point):
                raise NoExpectation
            here = as_floats(term.at(point))
            means = [
                np.tensordot(chances, as_floats([term.at(p.converted(point.arithmetic)) for p in points]), 1)
                for chances, points, _ in self._distributions(point)
            ]
            found = here + sum(mean - here for mean in means)
        return np.frompyfunc(point.arithmetic.number, 1, 1)(found)

    def _redrawn(self, point: Assignment, count: int) -> list[Assignment]:
        found = []
        for attempt in range(40 * count):
            other = self.domain.drawn(point, self.outcomes, ("positive", "share", "signed")[attempt % 3])
            if other is not None and self.domain.admits(other, [self.loglik]):
                found.append(other)
            if len(found) == count:
                return found
        raise NoExpectation

    def _from_the_score(
        self, quantity: Quantity, point: Assignment, is_positive: bool = False
    ) -> np.ndarray | None:
        """The intercept of an exact regression of the quantity on the score, over outcomes."""
        size = len(coordinates(self.parameters, point))
        draws = self._redrawn(point, size + (12 if size < 3 else 4))
        scores = as_floats([gradient(self.loglik.at, draw, self.parameters) for draw in draws])
        design = np.column_stack([np.ones(len(draws)), scores / (np.abs(scores).max(axis=0) + 1e-20)])
        distinct = np.unique(design.round(12), axis=0, return_index=True)[1]
        if len(distinct) < 2 and np.abs(scores).max() > 1e-20:
            return None
        # Four equal values show it to be free of the outcome; two could be mirror images.
        first, *others = (as_floats(quantity(draws[place])) for place in distinct[:4])
        if len(others) == 3 and np.allclose(others, first, rtol=1e-13, atol=1e-20 * np.abs(first).max()):
            return first
        rest = [as_floats(quantity(draws[place])) for place in distinct[4:]]
        values = np.reshape([first, *others, *rest], (len(distinct), -1))
        design = design[distinct]
        undo = np.linalg.pinv(design, rcond=1e-10)
        is_exact = np.abs(design @ undo @ values - values).max() <= 1e-10 * np.abs(values).max()
        has_intercept = np.allclose(undo[0] @ design, np.eye(design.shape[1])[0], atol=1e-7)
        rank = np.linalg.matrix_rank(design, tol=1e-9)
        is_tested = len(distinct) > rank or all(map(self._is_finite, self.outcomes))
        if not (is_exact and has_intercept and is_tested):
            return None
        mean = undo[0] @ values
        if 1e-13 < np.abs(mean).max() / np.abs(values).max() < 1e-6 or (
            is_positive and np.abs(mean).max() < 1e-6 * np.abs(values).max()
        ):
            raise NoExpectation  # too few of its digits are left
        return np.where(np.abs(mean) > 1e-13 * np.abs(values).max(), mean, 0).reshape(first.shape)

    def _is_finite(self, word: str) -> bool:
        kind = self.domain.scope.declared[word].kind
        return kind in ("one-hot", "binary") or bool(self.domain.rules_on(word, "in"))

    def _is_a_sum(self, quantity: Quantity, point: Assignment) -> bool:
        """Whether each observation adds its own part."""
        (other,) = self._redrawn(point, 1)
        here, entries = as_floats(quantity(point)), coordinates([Parameter(self.outcomes[0])], point)
        parts = [as_floats(quantity(entry.set(point, entry.value(other)))) - here for entry in entries]
        return np.allclose(here + sum(parts), as_floats(quantity(other)), rtol=1e-9)

    def _distributions(self, point: Assignment) -> list[Distribution]:
        """One for each observation."""
        entries = coordinates([Parameter(self.outcomes[0])], point)
        if len(self.outcomes) > 1 or (len(entries) > 1 and not self._is_a_sum(self.loglik.at, point)):
            raise NoExpectation
        point = point.converted(FLOATS)
        # At one point, symmetry can zero the mean score on a wrong support. So a new one is tried at two.
        nearby = point.moved({each.name: point[each.name] * 0.987 for each in self.parameters})
        count = len(list(self._supports(entries[0], point)))
        for support in sorted(range(count), key=lambda each: each != self.support):
            with suppress(Undefined):
                found = self._on_support(support, entries, point)
                if support != self.support and count > 1:
                    self._on_support(support, entries, nearby)
                self.support = support
                return found
        raise NoExpectation

    def _on_support(self, support: int, entries: list[Coordinate], point: Assignment) -> list[Distribution]:
        here = self._score(point)
        found = [self._weighed(each, point, list(self._supports(each, point))[support]()) for each in entries]
        mean = here + sum(chances @ scores - here for chances, _, scores in found)
        spread = sum(chances @ (scores - chances @ scores) ** 2 for chances, _, scores in found)
        if not np.all(np.abs(mean) <= 1e-6 * np.sqrt(spread)):
            raise NoExpectation
        return found

    def _score(self, point: Assignment) -> np.ndarray:
        slopes = []
        for each in coordinates(self.parameters, point):
            value = each.value(point)
            step = 1e-7 * (abs(value) + 0.01)
            above, below = (self.loglik.at(each.set(point, value + move)) for move in (step, -step))
            slopes.append((above - below) / (2 * step))
        return np.array(slopes)

    def _heights(self, entry: Coordinate, point: Assignment, values: np.ndarray) -> np.ndarray:
        heights = np.full(len(values), -math.inf)
        for place, value in enumerate(values.tolist()):
            with suppress(Undefined):
                heights[place] = self.loglik.at(entry.set(point, value))
        return np.nan_to_num(heights, nan=-math.inf, neginf=-math.inf)

    def _weighed(self, entry: Coordinate, point: Assignment, nodes: Nodes) -> Distribution:
        values, log_weights = nodes
        logs = self._heights(entry, point, values) + log_weights
        if not np.isfinite(logs.max()):
            raise NoExpectation
        chances = np.exp(logs - logs.max())
        chances /= chances.sum()
        is_integral = np.any(values != values.round())
        if is_integral and abs(chances[::2].sum() - 0.5) > 1e-4:  # half the nodes give another answer
            raise NoExpectation
        if (
            len(values) > 50
            and chances[np.abs(values).argmax()] > 1e-10
            and np.abs(values).max() >= MOST_COUNT
        ):
            raise NoExpectation  # the tail runs on past the last node
        kept = chances > 1e-16
        points = [entry.set(point, value) for value in values[kept].tolist()]
        return chances[kept], points, np.array([self._score(each) for each in points])

    def _supports(self, entry: Coordinate, point: Assignment) -> Iterator[Callable[[], Nodes]]:
        """What the user said, or else the usual ones in turn."""
        word = entry.parameter.name
        low, high = (
            float(np.broadcast_to(end, np.shape(point[word]))[entry.place])
            for end in self.domain.bounds(word, point)
        )
        if self._is_finite(word):
            listed = [term.at(point) for rule in self.domain.rules_on(word, "in")[:1] for term in rule.right]
            yield lambda: _counted(np.array(listed or [0.0, 1.0]))
            return
        counts = np.arange(math.ceil(max(low, 0)), min(high, MOST_COUNT) + 0.5)
        if not self.domain.is_discrete(word):
            yield lambda: _counted(np.array([0.0, 1.0]))
            yield lambda: self._integrated(entry, point, low, high)
            yield lambda: self._integrated(entry, point, max(low, 0), high)
            yield lambda: self._integrated(entry, point, max(low, 0), min(high, 1))
        yield lambda: _counted(counts)
        yield lambda: _counted(counts[1:])
        yield lambda: (counts, -np.array([math.lgamma(count + 1) for count in counts]))

    def _integrated(self, entry: Coordinate, point: Assignment, low: float, high: float) -> Nodes:
        """Double-exponential nodes on each side of the mode, which is where a kink would be."""
        t = np.arange(-4, 4.01, 1 / 12)
        reach, stretch = np.exp(np.pi / 2 * np.sinh(t)), np.log(np.pi / 2 * np.cosh(t))
        if math.isfinite(low) and math.isfinite(high):
            return low + (high - low) * reach / (1 + reach), stretch + np.log(reach) - 2 * np.log1p(reach)
        if math.isfinite(low) or math.isfinite(high):
            return (low + reach if math.isfinite(low) else high - reach), stretch + np.log(reach)
        mode, width = 0.0, 64.0
        while width > 1e-9:
            grid = mode + width * np.linspace(-1, 1, 9)
            mode, width = grid[self._heights(entry, point, grid).argmax()], width / 4
        return np.concatenate([mode - reach, mode + reach]), np.tile(stretch + np.log(reach), 2)


def _counted(values: np.ndarray) -> Nodes:
    if not len(values):
        raise NoExpectation
    return values, np.zeros(len(values))
