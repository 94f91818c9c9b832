"""The answer to one question about a fit."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

import pandas as pd

from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import Move
from linstat.models.fit import Fit
from linstat.models.text import Printable, plain, printable

Severity: TypeAlias = Literal["ok", "note", "concern"]


class Remedy(str):
    """What to do next, as text to print. It is empty where nothing needs doing.

    >>> print(Remedy("Use robust standard errors.", Call("ols", "y ~ x", {"cov": "HC3"}, "a.csv")))
    Use robust standard errors.
        linstat report a.csv "y ~ x" --model ols --cov HC3
        linstat.ols("y ~ x", "a.csv", cov="HC3")
    """

    advice: str
    call: Call | None

    def __new__(cls, advice: str = "", call: Call | None = None) -> Self:
        lines = [advice, call.command(), call.python()] if call else [advice]
        remedy = super().__new__(cls, "\n    ".join(map(plain, lines)))
        remedy.advice, remedy.call = advice, call
        return remedy

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.advice, self.call

    def __str__(self) -> str:
        return printable(super().__str__())

    def changed(self, **fields: Any) -> "Remedy":
        """The same advice, with these fields of its call replaced."""
        return Remedy(self.advice, replace(self.call, **fields)) if self.call else self

    @property
    def command(self) -> str:
        """The line to paste into a shell, if there is one."""
        return self.call.command() if self.call else ""

    @property
    def python(self) -> str:
        """The expression that gives the mended fit, if there is one."""
        return self.call.python() if self.call else ""


NO_REMEDY = Remedy()


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Printable):
    """One diagnostic's result. A concern has evidence and a material effect; a note falls short."""

    severity: Severity
    message: str
    remedy: Remedy = NO_REMEDY
    consequence: float = 0.0
    """How much it matters, in multiples of the least change that counts as material."""
    name: str = ""
    question: str = ""
    computed: bool = True
    """False where the message only says why the question has no answer."""
    table: pd.DataFrame | None = None
    """The numbers behind the message."""
    plot: dict[str, Any] = field(default_factory=dict)
    """Arrays and labels for its figure."""
    refit: Fit | None = None
    """The fit without the rows that it names."""
    sparing: dict[str, Remedy] = field(default_factory=dict)
    """For a variable that the remedy drops, the remedy for a study that is about that variable."""
    moves: tuple[Move, ...] = ()
    """The coefficients that the message quotes, which a report may restate for a step."""

    def __repr__(self) -> str:
        head = plain(f"{self.severity}: {self.name}. {self.message}")
        return f"{head}\n  {self.remedy}" if self.remedy else head


def severity(consequence: float) -> Severity:
    """For a fault of which there is evidence."""
    return "concern" if consequence >= 1 else "note"


def as_note(consequence: float) -> float:
    """The consequence of a fault that is no concern however large: below 1, and still in order of size."""
    return 0.9 * consequence / (1 + consequence)


class Findings(Printable, list[Finding]):
    """Findings with the most consequential first."""

    @property
    def concerns(self) -> list[Finding]:
        return [finding for finding in self if finding.severity == "concern"]

    def named(self, name: str) -> Finding:
        """The finding of this name. Raises `KeyError` if the question does not apply to the model."""
        return {finding.name: finding for finding in self}[name]

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))
