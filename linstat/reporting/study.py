"""A fit and the reader's wishes, with whatever several sections need worked out once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import linstat
from linstat.core.block import Block
from linstat.core.rows import Rows
from linstat.diagnostics.evidence.holdout import Holdout
from linstat.diagnostics.finding import Finding, Findings
from linstat.models.catalogue import located
from linstat.models.fit import Fit
from linstat.reporting.prose.glossing import glossed
from linstat.reporting.prose.naming import lowered, readable_names, without_unit
from linstat.reporting.prose.numbers import brief

if TYPE_CHECKING:
    from linstat.verification.check import Checks

F = TypeVar("F", bound=Fit, covariant=True)
T = TypeVar("T")

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000
BUDGET, PASS_COST, ROW_COST, READING_COST = 4e8, 3e5, 60, 100
"""In operations of about a nanosecond. A count, unlike a clock, gives the same page on every machine."""
_EXPORTS = ("tables", "figures", "figure_format")
"""A remedy leaves these out, or it would write over this report's."""


@dataclass(frozen=True, eq=False)
class Study(Generic[F]):
    """What every piece of a report is given."""

    fit: F
    level: float = 0.95
    labels: Mapping[str, str] = field(default_factory=dict)
    held_out: Holdout | None = None
    seed: int = 0
    verify: bool = False
    title: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    """The report's options that say what else it reads and writes, as they may be shown."""
    per: Mapping[str, float] = field(default_factory=dict)
    """The steps that the reader chose. `reporting.steps` chooses the rest."""
    focus: str | None = None
    """The column that the study is about."""
    _worked_out: dict[Any, Callable[[], Any]] = field(default_factory=dict)

    def once(self, work: Callable[["Study[Any]"], T]) -> T:
        """`work(study)`, remembered for the other pieces that need it."""
        return self._worked_out.setdefault(work, cache(lambda: work(self)))()

    def expect(self, work: Callable[["Study[Any]"], T], result: Callable[[], T]) -> None:
        """Have `once` get this work's result from elsewhere."""
        self._worked_out[work] = result

    @cached_property
    def checks(self) -> "Checks | None":
        """What `linstat.verify` gives, or None if it was skipped."""
        return self.once(verified) if self.verify else None

    @cached_property
    def findings(self) -> Findings:
        """What `linstat.diagnose` gives, with remedies that make a report like this one."""
        found = (
            located("reporting", "focus.remedies:ranked")(self) if self.has_focus else self.once(diagnosed)
        )
        return Findings(map(self._in_this_style, found))

    @property
    def has_focus(self) -> bool:
        """Whether a focus was named and, as one model of a comparison may not, the fit has it."""
        return self.focus in self.fit.design.variables

    @property
    def settings(self) -> dict[str, Any]:
        """The options of `report` that were not left at their defaults."""
        design = self.fit.design
        used = [*design.response.variables, *design.variables, *design.roles.given.values()]
        labels = {name: text for name, text in self.labels.items() if name in used or self.term(name) == text}
        given: dict[str, Any] = {
            "focus": self.focus,
            "title": self.title,
            "labels": labels,
            "level": self.level,
            **self.files,
        }
        given |= {"per": dict(self.per)} if self.per else {}
        given |= {"seed": self.seed, "verify": self.verify}
        defaults: dict[str, Any] = {"title": None, "labels": {}, "level": 0.95, "seed": 0, "verify": True}
        return {name: value for name, value in given.items() if value != defaults.get(name)}

    def _in_this_style(self, finding: Finding) -> Finding:
        if self.per and finding.moves:
            finding = located("reporting", "steps:restated")(self, finding)
        if (call := finding.remedy.call) is None:
            return finding
        page = {name: value for name, value in self.settings.items() if name not in _EXPORTS}
        for option in {"labels", "per"} & page.keys() if call.formula != self.fit.formula else ():
            # A report refuses labels of which none applies, as when its one labelled term is dropped.
            page[option] = {name: value for name, value in page[option].items() if call.mentions(name)}
        return replace(finding, remedy=finding.remedy.changed(page=page))

    @cached_property
    def rows(self) -> Rows:
        """The fit's rows. Each use of `fit.rows` checks again that the data is unchanged."""
        return self.fit.rows

    def affords(self, cells: float, passes: float) -> bool:
        """Whether an extra of so many passes, at so many operations a row, is quick enough to be included."""
        reading = 0 if self.rows.parts.in_memory else READING_COST
        return passes * (PASS_COST + self.rows.size * (ROW_COST + reading + cells)) <= BUDGET

    @cached_property
    def sample(self) -> Block:
        """The rows that plots show: all of a small table, or a seeded sample of a large one."""
        return self.sample_for(self.fit.design.layout.width)

    def sample_for(self, cells: int) -> Block:
        """The same, for work that takes so many numbers a row."""
        return self.rows.sample(min(SAMPLE_ROWS, max(SAMPLE_CELLS // cells, 1000)), self.seed)

    @property
    def sampling(self) -> str:
        """A sentence for the caption of a figure drawn from `sample`; empty if that is every row."""
        shown, used = len(self.sample), self.fit.account.used
        return f" Drawn from a random {shown:,} of the {used:,} rows." if shown < used else ""

    @property
    def confidence(self) -> str:
        """The level in words, as in "95%"."""
        return f"{brief(100 * self.level, 6)}%"

    def label(self, name: str) -> str:
        """What to call a column of the data."""
        return self.labels.get(name) or self.fit.account.origin.labels.get(name) or name

    def phrase(self, name: str) -> str:
        """What to call a column or a term within a sentence: "Body mass (g)" is "body mass"."""
        return self._phrases.get(name) or self._noun(name)

    def unit(self, name: str) -> str:
        """The unit that a column's label gives, if it does."""
        if name in self.fit.account.origin.dates:
            return "days"
        return without_unit(self.label(name))[1] if self.label(name) != name else ""

    def _noun(self, name: str) -> str:
        label = self.label(name)
        return name if label == name else lowered(without_unit(label)[0])

    def glossed(self, message: str) -> str:
        """A finding's message or a fit's note, with the names that the report's tables use."""
        return glossed(self, message)

    @property
    def response(self) -> str:
        """What to call the response."""
        return self.term(self.fit.design.response.label)

    @property
    def outcome(self) -> str:
        """What to call the response within a sentence."""
        return self.phrase(self.fit.design.response.label)

    def term(self, name: str | tuple[str, str]) -> str:
        """What to call a term or a design column: "g[b]:x" is "g: b × x", with their labels.

        A pair has its class or part first.
        """
        if isinstance(name, tuple):
            return f"{name[0]}: {self.term(name[1])}"
        return self._names.get(name) or self.label(name)

    @cached_property
    def _names(self) -> dict[str, str]:
        return readable_names(self.fit.design, self.label)

    @cached_property
    def _phrases(self) -> dict[str, str]:
        return readable_names(self.fit.design, self._noun)


def diagnosed(study: Study[Any]) -> Findings:
    return linstat.diagnose(study.fit, study.held_out)


def verified(study: Study[Any]) -> "Checks":
    return linstat.verify(study.fit)
