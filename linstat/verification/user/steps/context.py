"""What a derivation's steps are checked in: its names' shapes, its likelihood, and that one's maxima."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from linstat.core.errors import FormulaError, listing
from linstat.design.language.expression import Node
from linstat.design.notation.trees import call, is_call, names_in, operation, rewritten
from linstat.verification.user.estimator import find_peaks
from linstat.verification.user.likelihood import likeliest_outcomes
from linstat.verification.user.marked import Reading, setting
from linstat.verification.user.numeric import expectation
from linstat.verification.user.numeric.arithmetic import Assignment
from linstat.verification.user.numeric.domain import Domain
from linstat.verification.user.numeric.maximum import NumericPeak, Surface
from linstat.verification.user.numeric.operations import Evaluator
from linstat.verification.user.numeric.shapes import SCALAR
from linstat.verification.user.problem import (
    has_reduction,
    require_known,
    upper_limit,
)
from linstat.verification.user.steps.derivation import Derivation, on_line
from linstat.verification.user.steps.implied import is_product

POINTS = 12


class Context:
    def __init__(self, derivation: Derivation, seed: int) -> None:
        self.derivation, self.problem = derivation, derivation.problem
        problem, expansions = self.problem, []
        for member in (member for chain in derivation.chains for member in chain.members if member.tree):
            with on_line(member.line):
                expansions.append(problem.expansion(member.tree))  # type: ignore[arg-type]
        self.conditions = problem.assumed(*expansions)
        trees = [each.tree for each in expansions]
        require_known(problem.conditions, [*names_in(*trees, *derivation.trees), *problem.declared])
        used = names_in(*trees)
        sample = (
            (upper_limit(*trees) or ("N" if "N" in used and "n" not in used else "n"))
            if has_reduction(*trees)
            else ""
        )
        observed = problem.observed_in(trees, sample)
        sides = [side for each in self.conditions for side in (each.left, each.right)]
        self.scope = problem.scope(
            [*trees, *sides], observed, sample if observed or not problem.has_matrices else ""
        )
        self.scope.expectation = lambda term, point: self.expectation.mean(term, point)
        self.domain = Domain(self.scope, self.conditions, seed)
        self.notes: list[str] = []

    def setting(self) -> Iterator[Reading]:
        data = [word for word in self.scope.declared if word not in self.problem.names]
        observed = [word for word in data if word in self.scope.observed]
        if self.problem.parameters:
            yield Reading("parameters", listing(self.problem.parameters))
        same = [word for word in data if word not in observed and not self.problem.has_matrices]
        yield from setting(self.problem, self.conditions, observed, same)

    def build(self, tree: Node) -> Evaluator:
        return self.scope.term(rewritten(self.problem.plain(tree), _sum_inside_expectation))

    def of_one_observation(self, *trees: Node) -> list[Node]:
        """Beside a number, an expectation that each observation has, such as E(x), stands for their mean."""
        shapes = [self.build(tree).shape for tree in trees]
        if self.problem.has_matrices or SCALAR not in shapes:
            return list(trees)
        return [
            call("mean", tree) if shape != SCALAR and has_expectation(self.problem.plain(tree)) else tree
            for tree, shape in zip(trees, shapes, strict=True)
        ]

    @cached_property
    def objective(self) -> Node | None:
        """The log-likelihood, or whatever else is maximised, written out."""
        for tree in self.derivation.objectives() if self.problem.parameters else ():
            with suppress(FormulaError):
                plain = self.problem.plain(tree)
                if self.scope.term(plain).shape == SCALAR and set(self.problem.names) & self.scope.base_names(
                    plain
                ):
                    return (
                        self.problem.plain(call("log", tree))
                        if is_product(plain) and tree.value not in ("J", "Q")
                        else plain
                    )
        return None

    @cached_property
    def peaks(self) -> list[tuple[Surface, NumericPeak]]:
        if self.objective is None:
            return []
        count = 3 if self.problem.has_matrices else 5
        parameters = [
            each for each in self.problem.parameters if each.name in self.scope.base_names(self.objective)
        ]
        found = find_peaks(self.scope.term(self.objective), self.domain, parameters, count)
        if not found and (
            found := find_peaks(
                self.scope.term(operation("-", self.objective)), self.domain, parameters, count
            )
        ):
            self.notes.append("The function has no maximum, so the equations were checked at its minimum.")
        return found

    @cached_property
    def expectation(self) -> expectation.Expectation:
        if self.objective is None:
            raise expectation.NoExpectation
        data = [
            word
            for word in self.scope.base_names(self.objective)
            if word not in {*self.problem.names, *self.scope.dimensions}
        ]
        outcomes = likeliest_outcomes(sorted(data))
        return expectation.Expectation(
            self.scope.term(self.objective), self.domain, self.problem.parameters, outcomes
        )

    def points(self, left: Node, right: Node) -> list[Assignment]:
        trees = [self.problem.plain(left), self.problem.plain(right)]
        is_costly = any(is_call(node, "diff", "E") for node in trees[0].walk())
        needed = [] if is_costly else [self.build(left)]
        needed += [] if self.objective is None else [self.scope.term(self.objective)]
        if has_expectation(*trees):
            return list(self.domain.points(needed, 16, tame=True))  # the density may be none at most of them
        found = list(
            self.domain.points(
                needed, POINTS // 2 if self.problem.has_matrices else POINTS if needed else 2 * POINTS
            )
        )
        found += self.domain.across_kinks(found, trees, needed)
        return sorted(found, key=self.domain.has_negative)


def _sum_inside_expectation(node: Node) -> Node:
    """An expectation redraws the whole sample, so it cannot be taken for one observation at a time."""
    if not is_call(node, "sum", "mean") or not is_call(node.args[0], "E"):
        return node
    return call("E", call(node.value, *node.args[0].args, *node.args[1:]))


def has_expectation(*trees: Node) -> bool:
    return any(is_call(node, "E") for tree in trees for node in tree.walk())
