"""Checking a whole derivation, link by link.

A link is an identity, which must hold everywhere. Once a derivative has been set to zero, or an estimate
named, a link may be an equation, which need hold only at the maximum.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from linstat.core.errors import DataError, FormulaError, listing, read_count
from linstat.design.language.expression import Node
from linstat.design.notation.spelling import latex, latex_relation, spelled
from linstat.design.notation.trees import is_call, names_in
from linstat.verification.check import Check, not_comparable
from linstat.verification.user.likelihood import require_real
from linstat.verification.user.marked import Mark, Marked, Reading
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.numeric.shapes import ShapeError
from linstat.verification.user.problem import (
    as_parameter,
    without_hat,
)
from linstat.verification.user.steps.context import Context
from linstat.verification.user.steps.derivation import UNCHECKED, Chain, Derivation, Member, on_line
from linstat.verification.user.steps.document import read_problems
from linstat.verification.user.steps.links import Relation
from linstat.verification.user.steps.script import WrittenSteps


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
    r"""Check a derivation, a line a step, in plain text or LaTeX. Each step is checked against the last.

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
    read_count("seed", seed, 0)
    problems, failures = [], []
    definitions: list[int] = []
    for script in read_problems(text):
        for key, option in options.items():
            script.settings[key] += option or ""
        try:
            problems.append(_marked(script, seed, definitions))
        except FormulaError as error:  # the other problems of a set are still worth checking
            failures.append(error)
            line = script.chains[0][0].line if script.chains else 1
            check = not_comparable(f"The problem from line {line}", str(error), against="reading")
            problems.append(Marked([check], [Reading("not read", f"the problem from line {line}")]))
    checks = [check for problem in problems for check in problem]
    if all(check.against == "reading" for check in checks):
        for check in checks[:1]:
            raise failures[0] if failures else FormulaError(f"{check.name}: {check.reason}")
        raise DataError("There is no step to check. Write a line a step, as in: l(r) = log(r^2) = 2*log(r).")
    notes = [note for problem in problems for note in problem.notes]
    if lines := list(dict.fromkeys(definitions)):
        which = "definitions of lines {} were" if lines[1:] else "definition of line {} was"
        notes.append(f"The {which.format(listing(lines, most=30))} taken as given.")
    return Marked(checks, (reading for problem in problems for reading in problem.reading), notes)


def _marked(script: WrittenSteps, seed: int, definitions: list[int]) -> Marked:
    """One problem, whose names are its own. The lines that it takes as given are added to `definitions`."""
    derivation = Derivation(script)
    alone = [chain[0].line for chain in script.chains if len(chain) == 1]
    if not any(len(members) > 1 + defines for members, defines in derivation.chains):
        return Marked(
            [], _unread([*script.prose, *(piece.line for chain in script.chains for piece in chain)])
        )
    context = Context(derivation, seed)
    marking = _Marking(context)
    for chain in derivation.chains:
        marking.mark(chain)
    unread = _unread([*script.prose, *alone, *(members[0].line for members in derivation.givens)])
    definitions += marking.defining
    return Marked(marking.checks, [*context.setting(), *unread, *marking.lines], context.notes)


def _unread(lines: list[int]) -> list[Reading]:
    lines = sorted(set(lines))
    which = f"the words of {'lines' if lines[1:] else 'line'} {listing(lines, most=30)}" if lines else ""
    return [Reading("not read", which)] if lines else []


class _Marking:
    """The checks so far, and what the lines so far have brought in."""

    def __init__(self, context: Context) -> None:
        self.context, self.problem, self.scope = context, context.problem, context.scope
        self.checks: list[Check] = []
        self.lines: list[Reading] = []
        self.seen: set[str] = set()
        self.defining: list[int] = []
        self.is_solving = False

    def mark(self, chain: Chain) -> None:
        members, is_equation = chain.members, False
        self.seen |= set(names_in(*(member.tree for member in members[: 1 + chain.defines] if member.tree)))
        for place, (left, right) in enumerate(pairwise(members)):
            earlier = sum(each.label.partition(",")[0] == f"line {right.line}" for each in self.lines)
            title = f"Line {right.line}" + (f", step {earlier + 1}" if earlier else "")
            self.lines.append(_reading(title.lower(), None if place else left, right))
            if chain.defines and not place:
                self.defining.append(right.line)
                continue
            with on_line(right.line):
                is_equation |= self._may_be_equation(left, right, is_first=not place)
                check = self._link(title, left, right, is_equation)
                if check.status == "disagrees" and self._has_data_put_in(left, right, is_equation):
                    reason = "Numbers from the data seem to be put in here, and those are not checked."
                    check = not_comparable(title, reason, against="numerically")
            self.checks.append(Mark.of(self._explained(check, right), line=right.line))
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
        if left.is_at_maximum or right.is_at_maximum:
            return True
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

    def _has_data_put_in(self, left: Member, right: Member, is_equation: bool) -> bool:
        """Whether an estimate becomes a number, or figures replace a name that was given a value."""
        if left.tree is None or right.tree is None or right.tree.value == "0":
            return False

        def names(*trees: Node | None) -> set[str]:
            return self.scope.base_names(*(self.problem.plain(tree) for tree in trees if tree))

        before = names(left.tree, self.context.objective if self._estimated(left) else None)
        lost = before - names(right.tree) - set(self.problem.names)
        givens = [each[0].tree for each in self.context.derivation.givens if each[0].line <= right.line]
        has_figures = any(node.kind == "number" and node.number not in (1, 2) for node in right.tree.walk())
        if lost and is_equation and not names(right.tree):
            return True
        return has_figures and bool(lost & names(*givens))

    def _estimated(self, member: Member) -> Parameter | None:
        """The parameter that stands alone at the start of a chain, if one does."""
        if member.tree is None or member.relation:
            return None
        parameter = as_parameter(self.problem.plain(member.tree))
        return parameter if parameter and parameter.name in self.problem.names else None

    def _link(self, title: str, left: Member, right: Member, is_equation: bool) -> Check:
        if left.tree is None or right.tree is None or right.relation == "≈":
            reason = left.unread if left.tree is None else right.unread
            if left.tree is None and left.relation and reason != UNCHECKED:
                reason = "The step before it could not be read."
            return not_comparable(title, reason, against="numerically" if reason == UNCHECKED else "reading")
        if left.relation and self.checks and self.checks[-1].against == "shapes":
            try:
                self.context.build(left.tree)
            except ShapeError:
                return not_comparable(title, "The step before it has no value.", against="numerically")
        require_real(self.problem.plain(right.tree), self.scope)
        link = Relation(
            self.context,
            title,
            left.tree,
            right.relation,
            right.tree,
            left.has_constant or right.has_constant,
        )
        is_estimate = any(without_hat(word) != word for word in names_in(left.tree))
        is_equation &= is_estimate or self.context.objective is not None
        try:
            if is_equation and right.relation == "=" and (parameter := self._estimated(left)):
                return link.as_estimator(parameter)
            check = link.everywhere(advise=not is_equation)
            return link.at_maximum() if is_equation and check.status != "agrees" else check
        except ShapeError as error:
            return Check(title, "disagrees", np.nan, np.nan, np.nan, str(error), "shapes")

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
            notes.append(f"This may only carry over the error of {first.name.lower()}.")
        return replace(check, reason=" ".join([check.reason, *notes]))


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
