"""Setting what the user wrote against what is right, at many points, and saying what went wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from linstat.core.errors import LinstatError
from linstat.design.language.expression import Node
from linstat.design.notation.spelling import spelled
from linstat.verification.check import Check, Status, not_comparable
from linstat.verification.user.advice.slips import Repair, overall_slip, repair, whole_repairs
from linstat.verification.user.marked import Mark, Reading, should_be
from linstat.verification.user.numeric.arithmetic import (
    DIGITS,
    FLOATS,
    Assignment,
    TooLarge,
    Undefined,
    as_floats,
    precise,
)
from linstat.verification.user.numeric.domain import Domain
from linstat.verification.user.numeric.operations import Evaluator, sized, transposed
from linstat.verification.user.numeric.shapes import SCALAR, UNNAMED_SIZE, Shape, ShapeError

TOLERANCE = 1e-30
"""Relative."""
FEWEST_POINTS = 3
NO_POINTS = "Too few points were found where everything is real. Say where they lie, with assume."


class Gap(NamedTuple):
    point: Assignment
    ours: Any
    """None where the user's expression has no real value."""
    theirs: Any
    size: float


def gap_between(ours: Any, theirs: Any, floor: float = 0) -> float:
    """The largest difference, relative to the largest entry. One within `floor` is none."""
    largest = max(abs(entry) for entry in (*np.ravel(ours), *np.ravel(theirs)))
    difference = max(map(abs, np.ravel(np.subtract(ours, theirs))))
    return 0.0 if difference <= floor else float(difference / largest)


def fitted(term: Evaluator, shape: Shape, tree: Node) -> Evaluator:
    """The term in the wanted shape, if it may be: a gradient is a row or a column, and 0 is any zero."""
    if term.shape.is_vector and shape == term.shape.T:
        return transposed(term)
    if tree.kind == "number" and float(tree.value) == 0:
        return Evaluator(shape, term.run)
    return sized(term, shape)


@dataclass
class ValueComparison:
    """Of any expression with one right value."""

    right: Evaluator
    points: Sequence[Assignment]
    domain: Domain
    build: Callable[[Node], Evaluator]
    """From a tree as the user wrote it."""
    tolerance: float = TOLERANCE
    """One above the default means that the right value has only the digits of floats."""
    floor: float = 0.0
    where_real: bool = False
    """Whether to pass over points where the user's expression has no value, if it has at others."""
    failure: str = "The two are not equal."
    """What is said where no slip or right answer is found."""
    hidden: Sequence[str] = ()
    """Names on which the right value does not rest, and which a counterexample leaves out."""
    enough: int | None = None
    """The points that suffice, where each is costly and there are spare ones."""
    _used: set[str] = field(default_factory=set)
    _values: dict[int, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(rule.condition.relation == "=" for rule in self.domain.rules):  # met to `DIGITS` only
            self.floor = max(self.floor, 1e-38)

    def known(self) -> Iterator[tuple[Assignment, Any]]:
        """Each point with the right value there."""
        for place, point in enumerate(self.points):
            if place not in self._values:
                self._values[place] = None
                with suppress(Undefined):
                    self._values[place] = self.right.at(point)
            if self._values[place] is not None:
                yield point, self._values[place]

    def term(self, tree: Node) -> Evaluator:
        """Raises `ShapeError`, with the likely slip, if the expression's own shapes do not fit."""
        try:
            return fitted(self.build(tree), self.right.shape, tree)
        except ShapeError as error:
            if (found := self.repaired(tree)) is None:
                raise
            raise ShapeError(f"{error}\n{found.slip} Perhaps you meant {spelled(found.tree)}.") from None

    def gaps(self, given: Evaluator) -> list[Gap]:
        """At each point that can tell, until a few show a plain difference."""
        found: list[Gap] = []
        for point, theirs in self.known():
            with suppress(TooLarge):
                found.append(self._settled(given, point, theirs))
            if sum(0.01 < gap.size < np.inf for gap in found) >= 4:
                break
            if self.enough and sum(gap.ours is not None for gap in found) >= self.enough:
                break
        unreal = [gap for gap in found if gap.ours is None]
        is_chance = len(unreal) == 1 and len(found) > 8  # a division by a difference that happens to be zero
        passed_over = is_chance or (self.where_real and len(unreal) < len(found))
        return [gap for gap in found if gap.ours is not None or not passed_over]

    def _settled(self, given: Evaluator, point: Assignment, theirs: Any) -> Gap:
        """A difference counts only if it holds still as the digits grow. Rounding shrinks away."""
        earlier = None
        for digits in (DIGITS, 3 * DIGITS, 6 * DIGITS):
            with precise.workdps(digits):
                try:
                    theirs = theirs if digits == DIGITS else self.right.at(point)
                except Undefined as error:
                    raise TooLarge from error
                try:
                    ours = given.at(point)
                except TooLarge:
                    raise
                except Undefined:
                    if digits > DIGITS or self.tolerance > TOLERANCE:
                        return Gap(point, None, theirs, np.inf)
                    continue
                size = gap_between(ours, theirs, self.floor)
                if size <= self.tolerance or self.tolerance > TOLERANCE:
                    return Gap(point, ours, theirs, size)
                difference = max(map(abs, np.ravel(np.subtract(ours, theirs))))
                if earlier is not None and difference < earlier * 1e-40:
                    return Gap(point, theirs, theirs, 0.0)
                # A tiny side may have been lost to cancellation, as an exact zero, at both precisions.
                is_trusted = digits == 6 * DIGITS or difference > 1e-12 or (np.any(ours) and np.any(theirs))
                if earlier is not None and abs(difference - earlier) < difference * 1e-10 and is_trusted:
                    return Gap(point, ours, theirs, size)
                earlier = difference
        raise TooLarge

    def agrees(self, tree: Node) -> bool:
        """Whether another expression is right: a glance in floats, and then the full comparison."""
        with suppress(LinstatError, Undefined), np.errstate(all="ignore"):
            term = fitted(self.build(tree), self.right.shape, tree)
            point, theirs = next(self.known(), (None, None))
            if point is None or term.shape != self.right.shape:
                return False
            if gap_between(term.at(point.converted(FLOATS)), as_floats(theirs), 1e-9) < 1e-4:
                gaps = self.gaps(term)
                return bool(gaps) and all(gap.size <= self.tolerance for gap in gaps)
        return False

    def repaired(self, tree: Node) -> Repair | None:
        scope = self.domain.scope
        numbers = [
            word for word, each in scope.declared.items() if each.shape == SCALAR or word in scope.observed
        ]
        factors = [*({scope.sample} - {"", UNNAMED_SIZE}), *numbers[:6]]
        local = repair(tree, self.agrees, factors, scope.has_matrices)
        return local or next((each for each in whole_repairs(tree, factors) if self.agrees(each.tree)), None)

    def check(self, title: str, tree: Node, answers: Callable[[], Iterable[Node]] = tuple) -> Check:
        """`answers` gives forms of the right value. Only one that proves right is shown."""
        given, self._used = self.term(tree), self.domain.scope.base_names(tree)
        if given.shape != self.right.shape:
            problem = f"Yours is {given.shape}, and the right value is {self.right.shape}."
            if self.right.shape == SCALAR and given.shape == Shape(self.domain.scope.sample):
                problem = "Yours has a value for each observation. Is a sum missing?"
            check = Check(title, "disagrees", np.nan, np.nan, self.tolerance, problem, "shapes")
            return self._advised(check, tree, answers, "", problem)
        check = self.verdict(title, gaps := self.gaps(given))
        return (
            self._advised(check, tree, answers, self.slip_in(gaps)) if check.status == "disagrees" else check
        )

    def slip_in(self, gaps: list[Gap]) -> str:
        """What the values alone show."""
        negative = [(gap.size > self.tolerance, self.domain.has_negative(gap.point)) for gap in gaps]
        if negative.count((False, False)) >= 2 and (True, False) not in negative:
            return "Yours is right where every name is positive; if they are, say so with assume."
        return overall_slip([(gap.ours, gap.theirs) for gap in gaps if gap.ours is not None])

    def _advised(
        self, check: Check, tree: Node, answers: Callable[[], Iterable[Node]], slip: str, more: str = ""
    ) -> Check:
        answer = next((each for each in answers() if self.agrees(each)), None)
        mended = None if slip and answer else self.repaired(tree)
        if mended is not None:
            slip, answer = slip or mended.slip, answer or mended.tree
        shown = None if answer is None else Reading.of("answer", answer)
        sentences = [should_be(shown) if shown else "", slip, more]
        return Mark.of(check, reason=" ".join(filter(None, sentences)) or check.reason, answer=shown)

    def verdict(self, title: str, gaps: list[Gap], advice: str = "") -> Check:
        wrong = [gap for gap in gaps if gap.size > self.tolerance]
        if not wrong and len(gaps) < FEWEST_POINTS:
            return not_comparable(title, NO_POINTS, against="numerically")
        # The first point that shows the difference plainly, or else the one that shows it best.
        plain = (gap for gap in sorted(wrong, key=lambda gap: gap.ours is None) if gap.size > 0.01)
        point, ours, theirs, size = next(plain, max(gaps, key=lambda gap: gap.size))
        ours, theirs = np.broadcast_arrays(as_floats(np.nan if ours is None else ours), as_floats(theirs))
        place = np.unravel_index(np.nan_to_num(abs(ours - theirs)).argmax(), theirs.shape)
        where = self.domain.described(point, set(point) - (set(self.hidden) - self._used))
        if place:
            entry = [max(place) + 1] if 1 in theirs.shape else [each + 1 for each in place]
            where += f", in entry [{', '.join(map(str, entry))}]"
        digits = round(-np.log10(self.tolerance))
        reason = f"It is not proved, but the two match to {digits} digits at {len(gaps)} random points."
        status: Status = "disagrees" if wrong else "agrees"
        reason = (advice or self.failure) if wrong else reason
        return Check(
            title,
            status,
            float(ours[place]),
            float(theirs[place]),
            self.tolerance,
            reason,
            "numerically",
            size,
            where,
        )
