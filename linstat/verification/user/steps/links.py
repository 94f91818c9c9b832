"""Checking that one expression stands in its stated relation to the one before."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linstat.design.language.expression import Node
from linstat.design.notation.spelling import spelled
from linstat.design.notation.trees import is_call, names_in, operation
from linstat.verification.check import Check, not_comparable
from linstat.verification.user.advice import answers
from linstat.verification.user.comparison import FEWEST_POINTS, NO_POINTS, TOLERANCE, ValueComparison, fitted
from linstat.verification.user.estimator import NO_MAXIMUM, check_at_peaks, peak_tolerance
from linstat.verification.user.numeric import expectation
from linstat.verification.user.numeric.arithmetic import Assignment, Undefined, as_floats
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.numeric.operations import COMPARISONS, Evaluator
from linstat.verification.user.steps.context import Context, has_expectation


@dataclass
class Relation:
    context: Context
    title: str
    left: Node
    relation: str
    right: Node
    drops_constants: bool = False

    def everywhere(self, advise: bool = True) -> Check:
        tolerance, rounded = TOLERANCE, re.fullmatch(r"-?(\d*\.(\d+))", spelled(self.right))
        if rounded and float(rounded[1]) and not names_in(self.left):  # as in 10/23 = 0.435
            tolerance = 0.51 * 10.0 ** -len(rounded[2]) / float(rounded[1])
        return self._at(self.context.points(self.left, self.right), tolerance, advise)

    def at_maximum(self) -> Check:
        peaks = self.context.peaks
        if len(peaks) < FEWEST_POINTS:
            return not_comparable(
                self.title, f"It is not an identity. {NO_MAXIMUM}", against="at the maximum"
            )
        check = self._at([peak.point for _, peak in peaks], peak_tolerance(peaks), advise=True)
        if check.status == "agrees":
            check = replace(check, reason=f"It holds at the maximum, on {len(peaks)} random samples.")
        return replace(check, against="at the maximum")

    def as_estimator(self, parameter: Parameter) -> Check:
        context = self.context
        if context.objective is None or len(context.peaks) < FEWEST_POINTS:
            return not_comparable(self.title, NO_MAXIMUM, against="as the maximum")
        return check_at_peaks(
            self.title, context.problem, context.objective, parameter, self.right, context.peaks
        )

    def _at(self, points: list[Assignment], tolerance: float, advise: bool) -> Check:
        if self.relation[0] in "<>":
            return self._inequality(points)
        problem, before, after = self.context.problem, self.left, self.right
        is_loose = self.relation == "∝" or self.drops_constants
        if is_loose and not problem.parameters:
            return not_comparable(
                self.title, 'Say what the constant is free of, as in "wrt: theta".', against="numerically"
            )
        if after.value == "0" and tolerance > TOLERANCE:  # a slip would be in what was set to zero
            before, after = after, before
        enough = None
        if has_expectation(problem.plain(before), problem.plain(after)):
            tolerance, enough = expectation.TOLERANCE, 4
            before, after = self.context.of_one_observation(before, after)
        build = self._change if is_loose else self.context.build
        reference = (
            fitted(build(before), build(after).shape, before) if before.value == "0" else build(before)
        )
        floor = tolerance / 100 if tolerance > TOLERANCE else 0
        comparison = ValueComparison(
            reference, points, self.context.domain, build, tolerance, floor, where_real=True, enough=enough
        )
        if not advise and (term := comparison.term(after)).shape == reference.shape:
            return comparison.verdict(self.title, comparison.gaps(term))
        check = comparison.check(self.title, after, self._offers)
        if tolerance == expectation.TOLERANCE and np.isinf(check.difference) and has_expectation(after):
            return not_comparable(
                self.title, "This expectation could not be worked out.", against="numerically"
            )
        return replace(check, value=np.nan, reference=np.nan) if is_loose else check

    def _offers(self) -> Iterator[Node]:
        if is_call(plain := self.context.problem.plain(self.left), "diff"):
            yield from answers.derivatives(self.context.problem, self.context.scope, plain)

    def _change(self, tree: Node) -> Evaluator:
        """How a value changes as the parameters move: free of added constants, and under ∝ of factors."""
        term, names = self.context.build(tree), self.context.problem.names

        def run(point: Assignment) -> Any:
            def change(percent: int) -> Any:
                shares = {word: point.arithmetic.number(percent + i**2) / 100 for i, word in enumerate(names)}
                moved = point.moved({word: point[word] * (1 - share) for word, share in shares.items()})
                return term.run(moved) - term.run(point)

            return change(3) / max(map(abs, np.ravel(change(7)))) if self.relation == "∝" else change(3)

        return Evaluator(term.shape, run)

    def _inequality(self, points: list[Assignment]) -> Check:
        """Of square matrices, it is one of definiteness."""
        is_sign = self.right.value == "0"
        difference = self.context.build(self.left if is_sign else operation("-", self.left, self.right))
        tried = 0
        for point in points:
            with suppress(Undefined):
                values = as_floats(difference.at(point))
                if difference.shape.is_square and values.ndim:
                    values = np.linalg.eigvalsh((values + values.T) / 2)
                    if np.abs(values).min() < 1e-12 * np.abs(values).max() and "=" not in self.relation:
                        continue  # floats cannot tell its sign
                    values = np.where(np.abs(values) < 1e-12 * np.abs(values).max(), 0, values)
                tried += 1
                if not np.all(COMPARISONS[self.relation](values, 0)):
                    reason, where = "The inequality does not hold.", self.context.domain.described(point)
                    return Check(
                        self.title, "disagrees", np.nan, np.nan, 0.0, reason, "numerically", where=where
                    )
        if tried < FEWEST_POINTS:
            return not_comparable(self.title, NO_POINTS, against="numerically")
        return Check(
            self.title, "agrees", np.nan, np.nan, 0.0, f"It holds at {tried} random points.", "numerically"
        )
