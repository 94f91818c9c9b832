"""A fit and the reader's wishes, with whatever several sections need worked out once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import linstat
from linstat.core.block import Block
from linstat.models.fit import Fit
from linstat.reporting.numbers import brief

F = TypeVar("F", bound=Fit, covariant=True)
T = TypeVar("T")

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Study(Generic[F]):
    """What every piece of a report is given."""

    fit: F
    level: float = 0.95
    labels: Mapping[str, str] = field(default_factory=dict)
    test: Any = None
    """Held-out data, or None."""
    seed: int = 0
    verification: Callable[[], Sequence[Any]] | None = None
    """Gives the checks, waiting for them if need be; None where the reader asked to skip them."""
    _worked_out: dict[Any, Any] = field(default_factory=dict)

    def once(self, work: Callable[["Study[Any]"], T]) -> T:
        """`work(study)`, remembered for the other pieces that need it."""
        if work not in self._worked_out:
            self._worked_out[work] = work(self)
        return self._worked_out[work]

    @cached_property
    def kinds(self) -> set[str]:
        """What pieces are registered for: "all", the model, its family, and "regression" if it has tests."""
        family = getattr(getattr(self.fit, "family", None), "name", "")
        regression = hasattr(self.fit, "anova")
        return {"all", self.fit.model, *(["regression", family] if regression else [])}

    @cached_property
    def checks(self) -> Sequence[Any] | None:
        """What `linstat.verify` gives, or None if it was skipped."""
        return None if self.verification is None else self.verification()

    @cached_property
    def findings(self) -> Sequence[Any]:
        return linstat.diagnose(self.fit)

    @cached_property
    def sample(self) -> Block:
        """The rows that plots show: all of a small table, or a seeded sample of a large one."""
        size = min(SAMPLE_ROWS, max(SAMPLE_CELLS // self.fit.design.layout.width, 1000))
        return self.fit.rows.sample(size, self.seed)

    @property
    def sampling(self) -> str:
        """A sentence for the caption of a figure drawn from `sample`; empty if that is every row."""
        shown, used = len(self.sample), self.fit.account.used
        return f" Drawn from a random {shown:,} of the {used:,} rows." * (shown < used)

    @property
    def confidence(self) -> str:
        """The level in words, as in "95%"."""
        return f"{brief(100 * self.level, 6)}%"

    def label(self, name: str) -> str:
        """What to call a column of the data."""
        return self.labels.get(name) or self.fit.account.origin.labels.get(name) or name

    @property
    def response(self) -> str:
        """What to call the response."""
        return self.term(self.fit.design.response.label)

    def term(self, name: str) -> str:
        """What to call a term or a design column: "g[b]:x" is "g: b × x", with their labels."""
        return self._names.get(name) or self.label(name)

    @cached_property
    def _names(self) -> dict[str, str]:
        from linstat.reporting.naming import readable_names

        return readable_names(self.fit.design, self.label)
