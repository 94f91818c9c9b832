"""Checking a whole derivation, link by link.

A link is an identity, which must hold everywhere. Once a derivative has been set to zero, or an estimate
named, a link may be an equation, which need hold only at the maximum.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from linstat.core.errors import DataError, FormulaError, listing
from linstat.design.language.expression import Node
from linstat.design.notation.spelling import latex, latex_relation, spelled
from linstat.design.notation.trees import call, is_call, names_in, operation
from linstat.verification.check import Check, not_comparable
from linstat.verification.user.comparison import FEWEST_POINTS, NO_POINTS, TOLERANCE, Comparison, fitted
from linstat.verification.user.estimator import NO_MAXIMUM, check_at_peaks, find_peaks, peak_tolerance
from linstat.verification.user.likelihood import derivative_answers, likeliest_outcomes, require_real
from linstat.verification.user.marked import Marked, Reading, setting
from linstat.verification.user.numeric import expectation
from linstat.verification.user.numeric.arithmetic import Point, Undefined, as_floats
from linstat.verification.user.numeric.domain import Domain, require_seed
from linstat.verification.user.numeric.maximum import Peak, Surface
from linstat.verification.user.numeric.operations import COMPARISONS, Term
from linstat.verification.user.numeric.shapes import SCALAR, ShapeError
from linstat.verification.user.problem import (
    as_parameter,
    has_reduction,
    require_known,
    upper_limit,
    without_hat,
)
from linstat.verification.user.steps.derivation import Chain, Derivation, Member, on_line
from linstat.verification.user.steps.script import read_script

POINTS = 12


@np.errstate(all="ignore")
def check_steps(
    text: str,
    *,
    wrt: str | None = None,
    shapes: str | None = None,
    where: str | None = None,
    assume: str | None = None,
    seed: int = 0,
) -> Marked:
    r"""Check a derivation, a line a step, in plain text or LaTeX. Each step is set against the one before.

    The options are those of `check_derivation`. They may also be lines of the text, as in "assume: x > 0".

    >>> checks = check_steps('''
    ...     l(r) = log(prod(r*exp(-r*x))) = n*log(r) - r*sum(x)
    ...     dl/dr = n/r + sum(x)
    ... ''')
    >>> print(checks.first_wrong.name, checks.first_wrong.reason, sep=": ")
    Line 3: It should be n/r - sum(x). The sign of sum(x) is wrong.
    """
    options = {"wrt": wrt, "shapes": shapes, "where": where, "assume": assume}
    if not isinstance(text, str) or not all(isinstance(option, str | None) for option in options.values()):
        raise DataError("The derivation and its options are text.")
    require_seed(seed)
    script = read_script(text)
    for key, option in options.items():
        script.settings[key] += option or ""
    derivation = Derivation(script)
    if not any(len(members) > 1 + defines for members, defines in derivation.chains):
        raise DataError("There is no step to check. Write a line a step, as in: l(r) = log(r^2) = 2*log(r).")
    marking = _Marking(derivation, seed)
    for chain in derivation.chains:
        marking.mark(chain)
    unread = (
        [
            Reading(
                "not read",
                f"the words of {'line' if len(script.prose) == 1 else 'lines'} "
                f"{listing(script.prose, most=30)}",
            )
        ]
        if script.prose
        else []
    )
    return Marked(marking.checks, [*marking.setting(), *unread, *marking.lines], marking.notes)


class _Marking:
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
        self.checks: list[Check] = []
        self.lines: list[Reading] = []
        self.notes: list[str] = []
        self.seen: set[str] = set()
        self.is_solving = False

    def setting(self) -> Iterator[Reading]:
        data = [word for word in self.scope.declared if word not in self.problem.names]
        observed = [word for word in data if word in self.scope.observed]
        if self.problem.parameters:
            yield Reading("parameters", listing(self.problem.parameters))
        same = [word for word in data if word not in observed and not self.problem.has_matrices]
        yield from setting(self.problem, self.conditions, observed, same)

    def build(self, tree: Node) -> Term:
        return self.scope.term(self.problem.plain(tree))

    @cached_property
    def objective(self) -> Node | None:
        """The log-likelihood, or whatever else is maximised, written out."""
        for tree in self.derivation.objectives() if self.problem.parameters else ():
            with suppress(FormulaError):
                plain = self.problem.plain(tree)
                if self.scope.term(plain).shape == SCALAR and set(self.problem.names) & self.scope.base_names(
                    plain
                ):
                    is_product = is_call(plain, "prod") or (
                        tree.value == "L"
                        and any(
                            is_call(n, "prod", "exp") or (n.is_operator("^") and n.args[1].kind != "number")
                            for n in plain.walk()
                        )
                        and not is_call(plain, "sum", "log")
                    )
                    return self.problem.plain(call("log", tree)) if is_product else plain
        return None

    @cached_property
    def peaks(self) -> list[tuple[Surface, Peak]]:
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

    def mark(self, chain: Chain) -> None:
        members, is_equation = chain.members, False
        self.seen |= set(names_in(*(member.tree for member in members[: 1 + chain.defines] if member.tree)))
        for place, (left, right) in enumerate(pairwise(members)):
            earlier = sum(each.label.partition(",")[0] == f"line {right.line}" for each in self.lines)
            title = f"Line {right.line}" + (f", step {earlier + 1}" if earlier else "")
            self.lines.append(_reading(title.lower(), None if place else left, right))
            if chain.defines and not place:
                continue
            with on_line(right.line):
                is_equation |= self._may_be_equation(left, right, is_first=not place)
                check, is_equation = self._link(title, left, right, is_equation)
            self.checks.append(self._explained(check, right))
            self.seen |= set(names_in(right.tree)) if right.tree else set()
        self.is_solving |= any(
            is_call(node, "diff") or node.value == "0"
            for member in members
            if member.tree
            for node in (member.tree, self.problem.plain(member.tree))
        )

    def _may_be_equation(self, left: Member, right: Member, is_first: bool) -> bool:
        if left.tree is None or right.tree is None or not self.problem.parameters:
            return False
        whole = self.problem.definitions.written_out
        if any(without_hat(word) != word for word in names_in(whole(left.tree), whole(right.tree))):
            return True
        plain = self.problem.plain(left.tree)
        if right.relation[0] in "<>" or self._estimated(left):
            return True
        if right.tree.value == "0":
            return not (is_call(plain, "diff") and len(plain.args) > 2)
        is_named = left.tree.value in self.problem.definitions.bodies
        return (
            is_first
            and self.is_solving
            and not is_named
            and not any(is_call(n, "diff", "E") for n in plain.walk())
        )

    def _estimated(self, member: Member) -> Any:
        """The parameter that stands alone here, if one does."""
        parameter = member.tree and not member.relation and as_parameter(self.problem.plain(member.tree))
        return parameter if parameter and parameter.name in self.problem.names else None

    def _link(self, title: str, left: Member, right: Member, may_be_equation: bool) -> tuple[Check, bool]:
        """The check, and whether the chain is now an equation."""
        if left.tree is None or right.tree is None or right.relation == "≈":
            return not_comparable(
                title, "Approximations and an estimator's moments are not checked.", against="numerically"
            ), may_be_equation
        try:
            reference = self.build(left.tree)
        except ShapeError as error:
            if left.relation and self.checks and self.checks[-1].against == "shapes":
                return not_comparable(
                    title, "The step before it has no value.", against="shapes"
                ), may_be_equation
            return Check(title, "disagrees", np.nan, np.nan, np.nan, str(error), "shapes"), may_be_equation
        require_real(self.problem.plain(right.tree), self.scope)
        try:
            if (
                (parameter := self._estimated(left))
                and right.relation == "="
                and self.objective is not None
                and len(self.peaks) >= FEWEST_POINTS
            ):
                return check_at_peaks(
                    title, self.problem, self.objective, parameter, right.tree, self.peaks
                ), True
            points = self._points(left.tree, right.tree, reference)
            check = self._relation(title, left, right, points, TOLERANCE, advise=not may_be_equation)
            if check.status == "agrees" or not may_be_equation or self.objective is None:
                return check, may_be_equation
            if len(self.peaks) < FEWEST_POINTS:
                return not_comparable(
                    title, f"It is no identity. {NO_MAXIMUM}", against="at the maximum"
                ), True
            at_peaks = [peak.point for _, peak in self.peaks]
            return replace(
                self._relation(title, left, right, at_peaks, peak_tolerance(self.peaks)),
                against="at the maximum",
            ), True
        except ShapeError as error:
            return Check(title, "disagrees", np.nan, np.nan, np.nan, str(error), "shapes"), may_be_equation

    def _points(self, left: Node, right: Node, reference: Term) -> list[Point]:
        trees = [self.problem.plain(left), self.problem.plain(right)]
        is_costly = any(is_call(node, "diff", "E") for node in trees[0].walk())
        needed = [] if is_costly else [reference]
        needed += [] if self.objective is None else [self.scope.term(self.objective)]
        if _has_expectation(*trees):
            return list(self.domain.points(needed, 4, tame=True))
        found = list(
            self.domain.points(
                needed, POINTS // 2 if self.problem.has_matrices else POINTS if needed else 2 * POINTS
            )
        )
        found += self.domain.across_kinks(found, trees, needed)
        return sorted(found, key=self.domain.has_negative)

    def _relation(
        self,
        title: str,
        left: Member,
        right: Member,
        points: list[Point],
        tolerance: float,
        advise: bool = True,
    ) -> Check:
        assert left.tree is not None and right.tree is not None
        before, after, plain = left.tree, right.tree, self.problem.plain(left.tree)
        if right.relation[0] in "<>":
            return self._inequality(title, before, right.relation, after, points)
        if _has_expectation(plain, self.problem.plain(after)):
            tolerance = expectation.TOLERANCE
        build: Callable[[Node], Term] = self.build
        is_loose = right.relation == "∝" or left.has_constant or right.has_constant
        if is_loose and not self.problem.parameters:
            return not_comparable(
                title, 'Say what the constant is free of, as in "wrt: theta".', against="numerically"
            )
        if is_loose:

            def build(tree):
                return _change(self.build(tree), self.problem.names, is_scaled=right.relation == "∝")

        if after.value == "0" and tolerance > TOLERANCE:  # the slip is in what was set to zero
            before, after = after, before
        reference = (
            build(before) if before.value != "0" else fitted(build(before), build(after).shape, before)
        )

        def answers() -> Iterator[Node]:
            if is_call(plain, "diff") and tolerance == TOLERANCE:
                yield from derivative_answers(self.problem, self.scope, plain)

        comparison = Comparison(
            reference,
            points,
            self.domain,
            build,
            tolerance,
            floor=tolerance / 100 if tolerance > TOLERANCE else 0,
            where_real=True,
        )
        if not advise:
            return (
                comparison.verdict(title, comparison.gaps(term))
                if (term := comparison.term(after)).shape == reference.shape
                else comparison.check(title, after)
            )
        check = comparison.check(title, after, answers)
        return replace(check, value=np.nan, reference=np.nan) if is_loose else check

    def _inequality(self, title: str, left: Node, relation: str, right: Node, points: list[Point]) -> Check:
        """Of square matrices, it is one of definiteness."""
        difference, tried = self.build(left if right.value == "0" else operation("-", left, right)), 0
        for point in points:
            with suppress(Undefined):
                values = as_floats(difference.at(point))
                values = np.linalg.eigvalsh((values + values.T) / 2) if difference.shape.is_square else values
                tried += 1
                if not np.all(
                    COMPARISONS[relation](np.where(abs(values) < 1e-13 * abs(values).max(), 0, values), 0)
                ):
                    return Check(
                        title,
                        "disagrees",
                        np.nan,
                        np.nan,
                        0.0,
                        "The inequality does not always hold.",
                        "numerically",
                        where=self.domain.described(point),
                    )
        if tried < FEWEST_POINTS:
            return not_comparable(title, NO_POINTS, against="numerically")
        return Check(
            title, "agrees", np.nan, np.nan, 0.0, f"It holds at {tried} random points.", "numerically"
        )

    def _explained(self, check: Check, member: Member) -> Check:
        if check.status != "disagrees" or member.tree is None:
            return check
        fresh = [
            word
            for word in names_in(member.tree)
            if word not in self.seen
            and self.scope.declared.get(word)
            and word not in {*self.problem.declared, *self.scope.observed, *self.problem.names}
        ]
        notes = [f"{listing(fresh)} {'is' if len(fresh) == 1 else 'are'} new in this step."] if fresh else []
        first = next((each for each in self.checks if each.status == "disagrees"), None)
        if first is not None and "maximum" in check.against:
            notes.append(f"This may only carry on the slip of {first.name.lower()}.")
        return replace(check, reason=" ".join([check.reason, *notes]))


def _has_expectation(*trees: Node) -> bool:
    return any(is_call(node, "E") for tree in trees for node in tree.walk())


def _change(term: Term, parameters: list[str], is_scaled: bool) -> Term:
    """How a value changes as the parameters move: free of added constants, and if `is_scaled` of factors."""

    def run(point: Point) -> Any:
        def change(percent: int) -> Any:
            factors = (
                1 - point.arithmetic.number(percent + place**2) / 100 for place in range(len(parameters))
            )
            moved = point.moved(
                {word: point[word] * factor for word, factor in zip(parameters, factors, strict=True)}
            )
            return term.run(moved) - term.run(point)

        return change(3) / max(map(abs, np.ravel(change(7)))) if is_scaled else change(3)

    return Term(term.shape, run)


def _reading(label: str, left: Member | None, right: Member) -> Reading:
    def written(member: Member | None, spell: Callable[[Node], str], constant: str) -> str:
        if member is None or member.tree is None:
            return "" if member is None else "…"
        return spell(member.tree) + (constant if member.has_constant else "")

    text = f"{written(left, spelled, ' + const')} {right.relation} {written(right, spelled, ' + const')}"
    constant = r" + \mathrm{const}"
    return Reading(
        label,
        text.strip(),
        f"{written(left, latex, constant)} {latex_relation(right.relation)} "
        f"{written(right, latex, constant)}",
    )
