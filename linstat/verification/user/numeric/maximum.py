"""Where a log-likelihood is highest, for one data set. Maxima at kinks and on edges count."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from linstat.verification.user.numeric.arithmetic import (
    FLOATS,
    PRECISE,
    Assignment,
    Impossible,
    Undefined,
    as_floats,
)
from linstat.verification.user.numeric.calculus import Parameter, coordinates
from linstat.verification.user.numeric.domain import Domain
from linstat.verification.user.numeric.operations import Evaluator

FARTHEST = 1e7


class NumericPeak(NamedTuple):
    point: Assignment
    is_sharp: bool
    """Whether it is known to thirty digits, as a smooth one is, and not only to about seven."""


class Surface:
    """A log-likelihood as a function of a flat vector of parameters, with the data held at one point's."""

    def __init__(
        self, loglik: Evaluator, domain: Domain, parameters: Sequence[Parameter], point: Assignment
    ) -> None:
        self.loglik, self.domain, self.names = loglik, domain, [parameter.name for parameter in parameters]
        self.data = {True: point, False: point.converted(FLOATS)}
        self.rules = [rule for rule in domain.rules if rule.names & set(self.names)]
        kinds = {name: domain.scope.declared[name].kind for name in self.names}
        self.kinds = {name: kind for name, kind in kinds.items() if kind}
        self.coordinates = [
            each
            for each in coordinates([Parameter(name) for name in self.names], point)
            if _is_free(kinds[each.parameter.name], *each.place)
        ]
        self.at_open_edge = False
        """Whether a point was refused by a limit that the parameters can near but never reach."""

    def vector(self, point: Assignment) -> np.ndarray:
        return np.array([each.value(point) for each in self.coordinates], dtype=object)

    def point(self, vector: np.ndarray) -> Assignment | None:
        """In floats if the vector is."""
        point = self.data[vector.dtype == object]
        for each, value in zip(self.coordinates, vector.tolist(), strict=True):
            point = each.set(point, value)
            if self.kinds.get(each.parameter.name) in ("symmetric", "positive definite"):
                point[each.parameter.name][each.place[::-1]] = value
        for name in (name for name, kind in self.kinds.items() if kind == "probabilities"):
            rows = point[name].T if point[name].shape[1] == 1 else point[name]
            rows[:, -1] = 1 - rows[:, :-1].sum(axis=1)
        return self.domain.settled(point, self.names)

    def height_at(self, point: Assignment | None) -> Any:
        """Minus infinity outside the parameter space."""
        try:
            broken = [] if point is None else [rule for rule in self.rules if not rule.holds(point)]
            if (
                point is not None
                and not broken
                and all(_is_of_kind(point[n], k) for n, k in self.kinds.items())
            ):
                height = self.loglik.at(point)
                if not abs(height) < math.inf:
                    raise Undefined
                return height
            strict = (r.condition.relation in ("<", ">") and r.names <= set(self.names) for r in broken)
            self.at_open_edge |= not broken or any(strict)
        except Undefined as error:
            self.at_open_edge |= not isinstance(error, Impossible)
        return -math.inf

    def height(self, vector: np.ndarray) -> Any:
        return self.height_at(self.point(vector))

    def beaten(self, claimed: Assignment) -> np.ndarray | None:
        """A place higher than the claimed one, or None. One outside the parameter space is beaten by any."""
        exact, size = self.vector(claimed), len(self.coordinates)
        scale = np.abs(as_floats(exact)) + 1e-3
        top = self.height_at(claimed)
        rebuilt = self.point(exact)
        if rebuilt is None or not all(
            np.allclose(as_floats(claimed[n]), as_floats(rebuilt[n])) for n in self.names
        ):
            return as_floats(self.vector(self.data[True]))
        if top == -math.inf and size <= 3:  # the limit at an edge, as where x < theta
            top = max(
                self.height(exact + np.array(s) * scale * 1e-35) for s in product((0, 1, -1), repeat=size)
            )
        if top == -math.inf:
            return as_floats(self.vector(self.data[True]))
        for move in (*np.diag(scale * 1e-14), *np.diag(scale * -1e-14)):
            if self.height(exact + move) > top + 1e-33 * (1 + abs(top)):
                return as_floats(exact + move)
        level = float(top) + 1e-9 * (1 + abs(float(top)))
        return next((x for x in self._probes(as_floats(exact), scale) if self.height(x) > level), None)

    def _probes(self, centre: np.ndarray, scale: np.ndarray) -> Iterator[np.ndarray]:
        """Along each axis and along the direction of least curvature, and all about."""
        axes, rng = np.diag(scale), self.domain.rng
        yield from (as_floats(self.vector(self.data[True])), -centre)
        for step, axis in product((1, -1), np.eye(len(centre))):
            yield centre + step * axis
        steps = (0.3, 0.6, 0.9, 1.3, 1.6, 2, 2.5, 3, 5, 10, 30) if len(centre) <= 2 else (0.5, 2)
        yield from (centre + sign * step * axis for step in steps for sign in (1, -1) for axis in axes)
        if len(centre) > 1 and (local := self._quadratic(centre)) is not None:
            flattest = np.linalg.eigh(local[1])[1][:, -1]
            yield from (centre + step * flattest * scale.min() for step in (0.01, -0.01, 0.3, -0.3))
        for spread in np.geomspace(0.01, 10, 20):
            yield centre + spread * (scale + 0.1) * rng.normal(size=len(centre))

    def peak(self, start: np.ndarray | None = None) -> NumericPeak | None:
        """The maximum that is reached from `start`; None if the climb runs off, or toward an open edge."""
        x = as_floats(self.vector(self.data[True])) if start is None else start
        if self.height(x) == -math.inf:
            return None
        x, curvature = self._newton(x)
        if curvature is None and np.abs(x).max() < FARTHEST:
            x = self._along_axes(x)
        if np.abs(x).max() >= FARTHEST:
            return None
        exact = np.array([PRECISE.number(value) for value in x], dtype=object)
        self.at_open_edge = False
        top = self.height(exact)  # in floats, an underflow would pass for the edge of the support
        if top == -math.inf:  # floats rounded an edge outward
            top, self.at_open_edge = self.height(x), False
        level = 1e-9 * (1 + abs(top))
        steps = np.diag(1e-5 * (np.abs(x) + 1))
        rises = any(self.height(exact + step) > top + level for step in (*steps, *-steps))
        if rises or self.at_open_edge:
            return None
        if np.abs(x).max() > 5 and self.height(2 * x) > top - level:  # it levels off, as under separation
            return None
        sharp = None if curvature is None else self._polished(exact, curvature)
        point = self.point(exact if sharp is None else sharp)
        return None if point is None else NumericPeak(point, is_sharp=sharp is not None)

    def _quadratic(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The gradient and the Hessian, in floats."""
        sizes = 1e-4 * (np.abs(x) + 1e-2)
        steps, here = np.diag(sizes), self.height(x)
        up, down = (np.array([self.height(x + sign * step) for step in steps]) for sign in (1, -1))
        if not np.isfinite([here, *up, *down]).all():
            return None
        second = np.diag(up + down - 2 * here)
        for i, j in zip(*np.tril_indices(len(x), -1), strict=True):
            both = self.height(x + steps[i] + steps[j]) + self.height(x - steps[i] - steps[j])
            second[i, j] = second[j, i] = (both - 2 * here - second[i, i] - second[j, j]) / 2
        return (
            ((up - down) / (2 * sizes), second / np.outer(sizes, sizes))
            if np.isfinite(second).all()
            else None
        )

    def _newton(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Where it stops, and the Hessian there if that is a smooth maximum."""
        for _ in range(40):
            if np.abs(x).max() >= FARTHEST or (local := self._quadratic(x)) is None:
                break
            slope, curvature = local
            values, axes = np.linalg.eigh(curvature)
            step = axes @ (axes.T @ slope / np.maximum(np.abs(values), 1e-9 * np.abs(values).max() + 1e-12))
            if np.all(np.abs(step) < 1e-5 * (np.abs(x) + 1e-2)):
                if values[-1] <= 1e-5 * np.abs(values).max():
                    return x, curvature
                step = axes[:, -1]  # it is a minimum or a saddle
            best, height = x, self.height(x)
            for length in 0.5 ** np.arange(30):
                if (found := self.height(x + length * step)) > height:
                    best, height = x + length * step, found
                    break
            if best is x:
                break
            while np.abs(best).max() < FARTHEST and (found := self.height(2 * best - x)) > height:
                best, height = 2 * best - x, found
            x = best
        return x, None

    def _along_axes(self, x: np.ndarray) -> np.ndarray:
        """A search that needs no derivative: each axis's step doubles when it gains, and else shrinks."""
        steps, height = np.ones(len(x)), self.height(x)
        for _ in range(150):
            for i, axis in enumerate(np.eye(len(x))):
                for step in (steps[i], -steps[i]):
                    if (found := self.height(x + step * axis)) > height:
                        x, height, steps[i] = x + step * axis, found, 2 * step
                        break
                else:
                    steps[i] /= 4
            if np.all(np.abs(steps) < 1e-10 * (np.abs(x) + 1e-2)) or np.abs(x).max() >= FARTHEST:
                break
        return x

    def _polished(self, x: np.ndarray, curvature: np.ndarray) -> np.ndarray | None:
        """Newton's steps in many digits, all with the Hessian that floats gave."""
        undo, size = np.linalg.pinv(curvature, rcond=1e-9), 1e-17
        for _ in range(12):
            ends = [(self.height(x + step), self.height(x - step)) for step in np.eye(len(x)) * size]
            if any(-math.inf in pair for pair in ends):
                return None
            step = undo @ np.array([float(above - below) / (2 * size) for above, below in ends])
            x = x - step
            if np.abs(step).max() < 1e-26:
                return x
        return None


def _is_free(kind: str, row: int = 0, column: int = 0) -> bool:
    return (
        row == column
        if kind == "diagonal"
        else row >= column or kind not in ("symmetric", "positive definite")
    )


def _is_of_kind(value: Any, kind: str) -> bool:
    numbers = as_floats(value)
    if kind in ("positive definite", "diagonal"):
        return bool(np.isfinite(numbers).all() and np.linalg.eigvalsh(numbers).min() > 0)
    return kind not in ("positive", "probabilities") or bool(numbers.min() > 0)
