"""Checking the Fisher information, and the asymptotic variance that follows from it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from linstat.core.errors import listing
from linstat.design.language.expression import Node
from linstat.design.notation.spelling import spelled
from linstat.design.notation.trees import call, is_call, names_in, operation
from linstat.verification.check import Check, not_comparable
from linstat.verification.user.advice import answers
from linstat.verification.user.comparison import ValueComparison
from linstat.verification.user.likelihood import Likelihood
from linstat.verification.user.numeric.arithmetic import Assignment
from linstat.verification.user.numeric.calculus import coordinates
from linstat.verification.user.numeric.expectation import TOLERANCE, Expectation, NoExpectation
from linstat.verification.user.numeric.operations import COMPARISONS, Evaluator
from linstat.verification.user.numeric.shapes import SCALAR
from linstat.verification.user.problem import as_tree

Cell = tuple[int, int, Node]


class Information:
    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.parameters = likelihood, likelihood.problem.parameters
        self.outcomes = likelihood.outcomes(avoided=likelihood.scope.base_names(*likelihood.claims))
        self.expectation = Expectation(
            likelihood.term, likelihood.domain, self.parameters, self.outcomes, is_smooth=not likelihood.kinks
        )
        count = 5 if likelihood.is_of_one else 3
        self.points: list[Assignment] = []
        self.matrices: dict[int, np.ndarray] = {}
        for attempt, point in enumerate(
            likelihood.points(4 * count, tame=True) if not self.obstacle() else []
        ):
            with suppress(ArithmeticError):
                matrix = self.expectation.information(point)
                scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
                self.matrices[id(point)] = np.where(np.abs(matrix) > 1e-6 * scale, matrix, 0)
                self.points.append(point)
            if len(self.points) == count or (attempt >= 2 * count and not self.points):
                break

    def obstacle(self) -> str:
        """Why the information does not exist, if it does not."""
        likelihood, names = self.likelihood, set(self.likelihood.problem.names)
        if not self.outcomes:
            return (
                "The log-density has no outcome to take an expectation over. If the support depends on "
                "a parameter, the Fisher information does not apply."
            )
        limits = [rule.names for rule in likelihood.domain.rules]
        limits += [
            likelihood.scope.base_names(n) for n in likelihood.tree.walk() if n.is_operator(*COMPARISONS)
        ]
        if any(words & names and words & set(self.outcomes) for words in limits):
            return (
                "The support depends on a parameter, so the Fisher information and its usual variance "
                "do not apply."
            )
        return ""

    def matrix(self, point: Assignment) -> np.ndarray:
        if id(point) not in self.matrices:
            raise NoExpectation
        return self.matrices[id(point)]

    def check(self, title: str, cell: Cell) -> Check:
        likelihood, (i, j, tree) = self.likelihood, cell
        pair = self.parameters[i], self.parameters[j]
        shape = likelihood.scope.term(call("diff", likelihood.tree, *map(as_tree, pair))).shape

        def block(point: Assignment) -> Any:
            owners = np.array([each.parameter.name for each in coordinates(self.parameters, point)])
            found = self.matrix(point)[np.ix_(owners == pair[0].name, owners == pair[1].name)]
            if shape == SCALAR:
                return found[0, 0]
            if 1 not in found.shape:
                return found
            array = pair[0] if len(found) > 1 else pair[1]  # beside a number, a block has the other's shape
            return found.reshape(np.shape(point[array.name]), order="F")

        floor = 1e-7 * min((np.abs(matrix).max() for matrix in self.matrices.values()), default=0)
        comparison = ValueComparison(
            Evaluator(shape, block),
            self.points,
            likelihood.domain,
            likelihood.build,
            TOLERANCE,
            floor,
            hidden=self.outcomes,
        )
        if len(self.points) < 3:
            comparison.term(tree)
            reason = self.obstacle() or (
                f"The expectation over {listing(self.outcomes)} could not be found. Give the density "
                f"with all its "
                "terms, and the outcome's range with assume."
            )
            return not_comparable(title, reason, against="numerically")

        def offers() -> Iterator[Node]:
            problem, scope = likelihood.problem, likelihood.scope
            second = call("diff", operation("-", likelihood.tree), *map(as_tree, pair))
            yield from answers.derivatives(problem, scope, second) if scope.has_matrices else ()
            yield from answers.in_scalars(
                problem,
                scope,
                lambda forms: forms.informations(likelihood.tree, pair, self.parameters, self.outcomes),
            )

        check = comparison.check(title, tree, offers)
        left = set(self.outcomes) & likelihood.scope.base_names(likelihood.problem.plain(tree))
        if check.status == "disagrees" and left:
            note = f" Yours still depends on {listing(sorted(left))}: take the expectation."
            return replace(check, reason=check.reason + note)
        return check

    def _inverse(self, tree: Node) -> Node:
        if tree.is_operator("/"):
            above, below = tree.args
            is_number = self.likelihood.build(above).shape == SCALAR
            return operation("/", below, above) if is_number else operation("*", below, self._inverse(above))
        return tree.args[0] if is_call(tree, "inv") else call("inv", tree)

    def variance(self, cells: Sequence[Cell]) -> str:
        """The sentence on the asymptotic variance, from an information that was found right."""
        likelihood, size = self.likelihood, len(self.parameters)
        entries = {(j, i): tree for i, j, tree in cells} | {(i, j): tree for i, j, tree in cells}
        rows = [[likelihood.problem.plain(entries[i, j]) for j in range(size)] for i in range(size)]
        found = list(
            answers.in_scalars(
                likelihood.problem,
                likelihood.scope,
                lambda forms: forms.variances(rows, likelihood.is_of_one),
            )
        )
        is_diagonal = all(tree.value == "0" for (i, j), tree in entries.items() if i != j)
        if not found and is_diagonal and not likelihood.is_of_one:
            found = [self._inverse(entries[i, i]) for i in range(size)]
        if not found:
            return (
                f"The asymptotic variance is the inverse of "
                f"{'n times ' if likelihood.is_of_one else ''}this matrix."
            )
        parts = [f"{spelled(tree)} for {each}" for each, tree in zip(self.parameters, found, strict=True)]
        has_own_n = "n" in names_in(*(tree for row in rows for tree in row))
        count = f", with {'N' if has_own_n else 'n'} such observations," if likelihood.is_of_one else ""
        return f"The asymptotic variance{count} is {listing(parts)}."
