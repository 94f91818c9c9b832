"""Points at which to compare expressions: where they are real, and the user's assumptions hold."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.conditions import Condition
from linstat.design.notation.trees import is_call, operation
from linstat.verification.user.numeric.arithmetic import (
    FLOATS,
    PRECISE,
    Assignment,
    Undefined,
    as_floats,
    shown,
)
from linstat.verification.user.numeric.evaluation import Namespace
from linstat.verification.user.numeric.operations import COMPARISONS, Evaluator
from linstat.verification.user.numeric.shapes import SCALAR, UNNAMED_SIZE, Declared

TURNS, TRIES = 150, 5
_STYLES = ("share", "positive", "signed", "mixed", "negative", "wide")
"""In (0, 1); up to 5; of both signs; each name in one of those; mostly below zero; of many sizes."""


class Rule(NamedTuple):
    condition: Condition
    left: Evaluator
    right: list[Evaluator]
    """One term, or the choices."""
    names: set[str]

    def holds(self, point: Assignment) -> bool:
        relation, left, right = (
            self.condition.relation,
            self.left.at(point),
            [t.at(point) for t in self.right],
        )
        if relation == "integer":
            return all(value == int(value) for value in np.ravel(left))
        if relation == "in":
            return all(value in right for value in np.ravel(left))
        if relation == "=":
            return np.allclose(as_floats(left), as_floats(right[0]), rtol=1e-12, atol=1e-12)
        return bool(np.all(COMPARISONS[relation](left, right[0])))


class Domain:
    def __init__(self, scope: Namespace, conditions: Sequence[Condition], seed: int) -> None:
        self.scope, self.rng = scope, np.random.default_rng(seed)
        self.rules = [self._rule(condition) for condition in conditions]
        self.order = sorted(scope.declared, key=lambda word: scope.declared[word].shape != SCALAR)
        """Numbers are drawn first, since they may bound a whole sample."""

    def _rule(self, condition: Condition) -> Rule:
        left, relation, right = condition
        sides = right.args if relation == "in" else [right]
        if relation != "in":
            self.scope.term(operation(".+", left, right))  # refuses shapes that differ
        names = self.scope.base_names(left, right)
        return Rule(condition, self.scope.term(left), [self.scope.term(side) for side in sides], names)

    def points(self, needed: Sequence[Evaluator], count: int, tame: bool = False) -> Iterator[Assignment]:
        """Points at which all the `needed` terms are real. `tame` ones have no large or small values."""
        styles = _STYLES[:-1] if tame else _STYLES

        def found() -> Iterator[Assignment]:
            for turn in range(TURNS):
                style = styles[turn % len(styles)] if turn < TURNS * 2 // 3 else "far"
                # A style gets several tries, or the easy ones would crowd out such as negative data.
                for attempt in range(TRIES):
                    point = self.drawn(Assignment(self._sizes(), PRECISE), self.order, style, attempt)
                    if point is not None and self.admits(point, needed):
                        yield point
                        break

        return islice(found(), count)

    def admits(self, point: Assignment, needed: Sequence[Evaluator] = ()) -> bool:
        try:
            if not all(rule.holds(point) for rule in self.rules):
                return False
            for term in needed:
                term.at(point)
        except Undefined:
            return False
        return True

    def drawn(
        self, point: Assignment, names: Sequence[str], style: str, attempt: int = 0
    ) -> Assignment | None:
        """The point with new values of these names; None if they cannot meet an equality.

        Later attempts make more numbers positive, and then samples smaller, as parameters often need.
        """
        point = Assignment({word: value for word, value in point.items() if word not in names}, PRECISE)
        for word in names:
            if attempt and self.scope.declared[word].shape == SCALAR and self.rng.random() < 0.7:
                point[word] = self._value(word, point, self.rng.choice(["share", "positive"]), 1)
            else:
                point[word] = self._value(word, point, style, 0.25 if attempt > TRIES // 2 else 1)
        return self.settled(point, names)

    def settled(self, point: Assignment, movable: Collection[str]) -> Assignment | None:
        """The point with each equality met, by moving the last number of one of its names."""
        for rule in (rule for rule in self.rules if rule.condition.relation == "="):
            free = [w for w in self.order if w in rule.names and w in movable and not self.is_discrete(w)]
            alone = [w for w in free if w in (rule.condition.left.value, rule.condition.right.value)]
            try:
                point = _solved(rule, point, (alone or free)[-1]) if free else point
            except (Undefined, ZeroDivisionError, ValueError):
                return None
        return point

    def rules_on(self, word: str, *relations: str) -> list[Rule]:
        """Those whose left side is that name alone."""
        chosen = (rule for rule in self.rules if rule.condition.relation in relations)
        return [rule for rule in chosen if self._is_name(rule.condition.left, word)]

    def is_discrete(self, word: str) -> bool:
        kind = self.scope.declared[word].kind
        return kind in ("one-hot", "binary") or bool(self.rules_on(word, "in", "integer"))

    def bounds(self, word: str, point: Assignment) -> tuple[Any, Any]:
        """What it is said to lie between, as far as the names drawn so far say. They may be infinite."""
        low, high = (0.0 if self.scope.declared[word].kind == "positive" else -math.inf), math.inf
        for (left, relation, right), left_term, right_terms, names in self.rules:
            if relation[0] not in "<>" or not names - {word} <= point.keys():
                continue
            for own, other, term, is_above in (
                (left, right, right_terms[0], ">"),
                (right, left, left_term, "<"),
            ):
                if self._is_name(own, word) and word not in self.scope.base_names(other):
                    with suppress(Undefined):
                        limit = as_floats(term.at(point))
                        alike = term.shape == self.scope.declared[word].shape
                        if relation[0] == is_above:
                            low = np.maximum(low, limit if alike else limit.max())
                        else:
                            high = np.minimum(high, limit if alike else limit.min())
        return low, high

    def _bounds_a_count(self, word: str) -> bool:
        """As a binomial's trials do. Its chances add up to 1 only if they are whole."""
        conditions = [rule.condition for rule in self.rules]
        counts = [left for left, relation, right in conditions if relation == "<=" and right.value == word]
        counts += [right for left, relation, right in conditions if relation == ">=" and left.value == word]
        return any(self.rules_on(count.value, "integer") for count in counts)

    def _is_name(self, node: Node, word: str) -> bool:
        is_entry = node.value[-1:].isdigit() and node.value != word
        return node.kind == "name" and not is_entry and self.scope.base_names(node) == {word}

    def _sizes(self) -> dict[str, Any]:
        """Dimensions differ, so that none can pass for another. Those that count observations are largest."""
        shapes = [each.shape for each in self.scope.declared.values()]
        widths = {shape.columns for shape in shapes}
        large = {self.scope.sample} | {self.scope.declared[word].shape.rows for word in self.scope.observed}
        large |= {shape.rows for shape in shapes if shape.rows == "m" and "m" not in widths}
        names = sorted(self.scope.dimensions)
        few, many = [n for n in names if n not in large], [n for n in names if n in large]
        small = 2 + self.rng.permutation(max(len(few), 2))
        big = small.max() + 2 + self.rng.permutation(max(len(many), 3))
        return {
            n: PRECISE.number(int(size))
            for n, size in (*zip(few, small, strict=False), *zip(many, big, strict=False))
        }

    def _value(self, word: str, point: Assignment, style: str, scale: float) -> Any:
        declared = self.scope.declared[word]
        size = (point.size(declared.shape.rows), point.size(declared.shape.columns))
        if choices := self.rules_on(word, "in"):
            values = np.array([term.at(point) for term in choices[0].right], dtype=object)
            found = values[self.rng.integers(len(values), size=size)]
        else:
            numbers = self._of_kind(declared, size)
            if numbers is None:
                whole = self.is_discrete(word) or self._bounds_a_count(word)
                numbers = self._between(*self.bounds(word, point), size, style, scale, whole)
            found = np.frompyfunc(lambda x: PRECISE.number(f"{x:.12g}"), 1, 1)(numbers)
        return found[0, 0] if declared.shape == SCALAR else found

    def _of_kind(self, declared: Declared, size: tuple[int, int]) -> np.ndarray | None:
        rng, is_column = self.rng, size[1] == 1
        rows, width = (1, size[0]) if is_column else size
        match declared.kind:
            case "positive definite" | "symmetric":
                root = rng.uniform(-1, 1, size).round(1)
                return root + root.T if declared.kind == "symmetric" else root @ root.T + np.eye(size[0]) / 2
            case "diagonal":
                return np.diag(rng.uniform(0.3, 3, size[0]).round(2))
            case "binary":
                return rng.integers(2, size=size)
            case "one-hot":
                return np.eye(width)[rng.permutation(rng.integers(width) + np.arange(rows)) % width].reshape(
                    size
                )
            case "probabilities":
                return (
                    (5 + rng.multinomial(100 - 5 * width, rng.dirichlet(np.ones(width)), rows)) / 100
                ).reshape(size)
        return None

    def _between(
        self, low: Any, high: Any, size: tuple[int, int], style: str, scale: float, whole: bool
    ) -> np.ndarray:
        """Short decimals, so that a counterexample can be checked by hand."""
        rng = self.rng
        scale *= {"wide": 10.0 ** rng.integers(-1, 3), "far": 10.0 ** rng.integers(-2, 9)}.get(style, 1.0)
        if style in ("mixed", "wide", "far"):
            style = rng.choice(_STYLES[:3])
        share = rng.integers(51, 950, size) / 1000
        step = rng.integers(0, 9, size) if whole else share * scale * (1 if style == "share" else 4)
        if np.isfinite(low).all() and np.isfinite(high).all():
            inside = low + (high - low) * share
            return np.round(low + (high - low + 1) * share - 0.5) if whole else np.round(inside, 10)
        if np.isfinite(low).all() or np.isfinite(high).all():
            return (
                np.ceil(low) + step
                if whole and np.isfinite(low).all()
                else np.where(np.isfinite(low), low + step, (np.floor(high) if whole else high) - step)
            )
        negative = {"signed": 0.5, "negative": 0.8}.get(style, 0)
        return step * np.where(rng.random(size) < negative, -1, 1)

    def across_kinks(
        self, points: list[Assignment], trees: Sequence[Node], needed: Sequence[Evaluator]
    ) -> list[Assignment]:
        """More points, just either side of each kink that `points` see from one side only."""
        found: list[Assignment] = []
        distinct = {kink.text: kink for whole in trees for kink in kinks(whole)}
        for tree in distinct.values():
            with suppress(FormulaError):
                kink = self.scope.term(tree)
                seen = [(point, _sides(kink, point)) for point in points + found]
                if len(sides := set().union(*(sides for _, sides in seen))) == 1:
                    start = next(point for point, its in seen if its)
                    movable = [
                        w for w in self.order if w in self.scope.base_names(tree) and not self.is_discrete(w)
                    ]
                    crossings = (self.settled(p, self.order) for p in _crossings(kink, start, sides, movable))
                    found += islice((p for p in crossings if p is not None and self.admits(p, needed)), 6)
        return found

    def described(self, point: Assignment, names: Collection[str] | None = None) -> str:
        chosen = [word for word in self.scope.declared if names is None or word in names]
        sizes = [size for size in sorted(self.scope.dimensions) if size == self.scope.sample != UNNAMED_SIZE]
        return ", ".join(f"{word} = {shown(point[word])}" for word in (*sizes, *chosen))

    def has_negative(self, point: Assignment) -> bool:
        plain = (word for word, each in self.scope.declared.items() if not each.kind)
        return any(np.any(as_floats(point[word]) < 0) for word in plain)


def kinks(tree: Node) -> Iterator[Node]:
    """The quantities at whose zeros the tree may bend or jump, the innermost first."""
    for node in reversed(list(tree.walk())):
        if is_call(node, "abs", "sign", "bars"):
            yield node.args[0]
        elif node.is_operator(*COMPARISONS) or (is_call(node, "max", "min") and len(node.args) > 1):
            if node.args[1].kind != "keyword":
                yield operation("-", *node.args[:2])
        elif is_call(node, "sqrt") or (node.is_operator("^") and not node.args[1].value.isdigit()):
            yield from (inner.args[0] for inner in node.args[0].walk() if inner.is_operator("^"))


def _sides(kink: Evaluator, point: Assignment) -> set[bool]:
    try:
        return {bool(value > 0) for value in np.ravel(kink.at(point.converted(FLOATS))) if value}
    except Undefined:
        return set()


def _crossings(
    kink: Evaluator, start: Assignment, sides: set[bool], movable: list[str]
) -> Iterator[Assignment]:
    """Each name is scaled by ever larger and smaller factors, and a change of side is closed in on."""
    for power, word, sign in product(sorted(range(-20, 21), key=abs), movable, (1, -1)):

        def scaled(factor: float, word: str = word) -> Assignment:
            return start.moved({word: start[word] * PRECISE.number(factor)})

        near, far = 1.0, sign * 1.3 * 10.0**power
        if _sides(kink, scaled(far)) - sides:
            yield scaled(far)
            for _ in range(90):
                middle = (near + far) / 2
                near, far = (near, middle) if _sides(kink, scaled(middle)) - sides else (middle, far)
            yield from (scaled(far * (1 + nudge)) for nudge in (1e-5, -1e-5))


def _solved(rule: Rule, point: Assignment, word: str) -> Assignment:
    """By the secant method, on as many of the name's last entries as the equality has sides."""

    def gap(shift: Any) -> tuple[Assignment, Any]:
        value = point[word]
        if np.size(shift) == np.size(value):
            value = np.add(value, shift)
        elif not np.ndim(value):
            raise Undefined  # one number cannot meet several equalities
        else:
            value = value.copy()
            value[-np.size(shift) :, -1] += np.ravel(shift)
        moved = point.moved({word: value})
        return moved, np.subtract(rule.left.at(moved), rule.right[0].at(moved))

    close = 1e-46 if point.arithmetic is PRECISE else 1e-14
    before = np.subtract(rule.left.at(point), rule.right[0].at(point))
    if np.abs(as_floats(before)).max() < close:
        return point
    last, shift = before * 0, before * 0 + point.arithmetic.number("0.001")
    for _ in range(15):
        moved, now = gap(shift)
        if np.abs(as_floats(now)).max() < close:
            break
        last, shift, before = shift, shift - now * (shift - last) / (now - before), now
    return moved
