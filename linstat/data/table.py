"""What every source of data becomes: a table that loads the columns asked for, in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from linstat.core.parts import Parts
from linstat.core.types import Array

Column = Array | pd.Categorical
"""Numbers as a float64 vector or matrix, with NaN for missing; anything else as a categorical.

A categorical's levels are strings ("False" and "True" for booleans), in their declared order if it is
`ordered`, and else sorted: as numbers where they all are numbers. Chunks may differ in their levels,
but never in a column's type.
"""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of a table."""

    columns: dict[str, Column]
    index: pd.Index
    """A frame's own index, a file's row names, or else positions from zero."""
    start: int = 0
    """The position of the first row in the table."""
    finite: frozenset[str] = frozenset()
    """Numeric columns already seen to hold no NaN or infinity, which need no second scan."""


@dataclass(frozen=True)
class Origin:
    """Where a table came from and how it was read, fit to print: it holds no folder and no cell."""

    name: str | None = None
    """A file's name, or None for a table in memory."""
    sha256: str | None = None
    notes: tuple[str, ...] = ()
    """Sentences on how the file was read."""
    labels: dict[str, str] = field(default_factory=dict)
    """The variable labels that the source gives to the loaded columns."""
    options: dict[str, str | int | list[str]] = field(default_factory=dict)
    """The reading options that were given, to repeat them in a command."""
    numbered: bool = False
    """Whether this is a file with no row names, whose rows people count from one."""

    def row_name(self, label: object) -> str:
        """What messages and reports call the row with this index label."""
        return str(int(str(label)) + 1) if self.numbered else str(label)


@dataclass(frozen=True, eq=False)
class Loaded:
    """Some columns of a table."""

    chunks: Parts[Chunk]
    origin: Origin
    paths: tuple[Path, ...] = ()
    """The files behind it, which no output may replace."""

    def check_unchanged(self) -> None:
        """Raise `DataError` if the chunks no longer hold what they held when loaded."""


class Table(ABC):
    """A source of data whose header is known."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The columns, without a file's row names."""

    @abstractmethod
    def load(self, names: Sequence[str], as_written: Collection[str] = ()) -> Loaded:
        """Read these columns alone. Those `as_written` become categoricals of their cells' own text."""
