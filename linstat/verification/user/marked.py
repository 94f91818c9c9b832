"""The checks of a user's derivation, with how it was read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

import numpy as np

from linstat.core.errors import listing
from linstat.design.language.expression import Node
from linstat.design.notation.conditions import Condition
from linstat.design.notation.spelling import latex, latex_relation, spelled
from linstat.models.text import plain
from linstat.verification.check import Check, Checks, Status
from linstat.verification.user.problem import Problem


class Reading(NamedTuple):
    """One thing that the user wrote, as it was understood."""

    label: str
    text: str
    latex: str = ""

    @classmethod
    def of(cls, label: str, tree: Node) -> "Reading":
        return cls(label, spelled(tree), latex(tree))


@dataclass(frozen=True)
class Mark(Check):
    """A check of the user's own work."""

    answer: Reading | None = field(default=None, repr=False)
    """What it should be, if that was found."""
    line: int | None = None
    """Its place in a derivation's text."""

    @classmethod
    def of(cls, check: Check, **changes: Any) -> "Mark":
        return cls(**vars(check) | changes)

    @property
    def remarks(self) -> str:
        """The reason, less its opening sentence that gives the answer."""
        return (
            self.reason if self.answer is None else self.reason.removeprefix(should_be(self.answer)).strip()
        )


def should_be(answer: Reading) -> str:
    return f"It should be {answer.text}."


class Marked(Checks):
    """Checks in order. `reading` says how the input was understood, and `notes` what follows from it."""

    reading: tuple[Reading, ...]
    notes: tuple[str, ...]

    def __new__(
        cls, checks: Iterable[Check], reading: Iterable[Reading] = (), notes: Iterable[str] = ()
    ) -> "Marked":
        made = super().__new__(cls, map(Mark.of, checks))
        made.reading, made.notes = tuple(reading), tuple(notes)
        return made

    @property
    def undecided(self) -> Checks:
        return Checks(check for check in self if check.status == "not_comparable")

    @property
    def status(self) -> Status:
        """The overall status: it agrees only if every check does."""
        return "disagrees" if self.disagreeing else "not_comparable" if self.undecided else "agrees"

    @property
    def first_wrong(self) -> Check | None:
        return next(iter(self.disagreeing), None)

    @property
    def verdict(self) -> str:
        wrong, unsure = len(self.disagreeing), len(self.undecided)
        rest = f" {unsure} could not be decided." if unsure else ""
        if self.first_wrong is not None:
            if len(self) == 1:
                return "It disagrees."
            first = self.first_wrong.name
            if wrong == 1:
                return f"1 of {len(self)} checks disagrees: {first}.{rest}"
            return f"{wrong} of {len(self)} checks disagree. The first: {first}.{rest}"
        if unsure:
            return f"{unsure} of {len(self)} could not be decided, and none disagrees."
        return "It agrees." if len(self) == 1 else f"All {len(self)} checks agree."

    def as_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON. A number that is not finite is None."""

        def entry(check: Check) -> dict[str, Any]:
            numbers = {key: getattr(check, key) for key in ("value", "reference", "difference", "tolerance")}
            words = {key: getattr(check, key) for key in ("name", "status", "against", "reason", "where")}
            mark = Mark.of(check)
            finite = {key: value if np.isfinite(value) else None for key, value in numbers.items()}
            return words | finite | {"line": mark.line, "answer": mark.answer and mark.answer.text}

        return {
            "status": self.status,
            "verdict": self.verdict,
            "first_wrong": None if self.first_wrong is None else entry(self.first_wrong),
            "checks": list(map(entry, self)),
            "reading": [each._asdict() for each in self.reading],
            "notes": list(self.notes),
        }

    def _lines(self) -> list[str]:
        width = max((len(each.label) for each in self.reading), default=0) + 2
        lines = ["Read as", *(f"  {each.label:<{width}}{each.text}" for each in self.reading), ""]
        for check in self:
            how = f" ({check.against})" if check.status == "agrees" else ""
            lines.append(
                f"{'undecided' if check.status == 'not_comparable' else check.status:<11}{check.name}{how}"
            )
            if check.status != "agrees":
                lines += [
                    f"{'':<13}{text}" for text in (*check.reason.splitlines(), counterexample(check)) if text
                ]
        return [*map(plain, [*lines, *self.notes]), self.verdict]

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(repr(self))}</pre>'


def counterexample(check: Check) -> str:
    """The sentence that gives a point, and the two values there."""
    if check.status != "disagrees" or not check.where:
        return ""
    if np.isnan(check.reference):
        return f"Try {check.where}."
    digits = 6 if check.difference > 1e-4 else 15
    yours = "has no real value" if np.isnan(check.value) else f"gives {check.value:.{digits}g}"
    return f"At {check.where}, yours {yours}, and the right value is {check.reference + 0.0:.{digits}g}."


def setting(
    problem: Problem, conditions: Sequence[Condition], observed: Sequence[str], same: Sequence[str]
) -> Iterator[Reading]:
    """The definitions, shapes, sample and conditions that were used."""
    for head, body in problem.definitions.as_written:
        left = Node("name", head.name) if head.arguments is None else Node("call", head.name, head.arguments)
        yield Reading("where", f"{spelled(left)} = {spelled(body)}", f"{latex(left)} = {latex(body)}")
    if problem.declared:
        yield Reading("shapes", ", ".join(f"{word}: {each}" for word, each in problem.declared.items()))
    if observed:
        text = f"{listing(observed)} {'differs' if len(observed) == 1 else 'differ'} between observations"
        yield Reading(
            "sample", text + (f"; {listing(same)} {'does' if len(same) == 1 else 'do'} not" if same else "")
        )
    if conditions:
        yield Reading(
            "assuming", ", ".join(map(_spelled, conditions)), r",\quad ".join(map(_latex, conditions))
        )


def _spelled(condition: Condition) -> str:
    left, relation, right = condition
    if relation == "in":
        return f"{spelled(left)} in {{{', '.join(map(spelled, right.args))}}}"
    return f"{spelled(left)} {relation}" + ("" if relation == "integer" else f" {spelled(right)}")


def _latex(condition: Condition) -> str:
    left, relation, right = condition
    if relation == "in":
        return rf"{latex(left)} \in \{{{', '.join(map(latex, right.args))}\}}"
    return latex(left) + (
        r" \in \mathbb{Z}" if relation == "integer" else f" {latex_relation(relation)} {latex(right)}"
    )
