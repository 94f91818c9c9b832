"""What every source of data becomes: a table that loads the columns asked for, in chunks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Self, TypeAlias

import pandas as pd

from linstat.core.errors import DataError, suggestion
from linstat.core.parts import Parts
from linstat.core.types import Array
from linstat.data.columns.decision import ColumnType

Column: TypeAlias = Array | pd.Categorical
"""Numbers as a float64 vector or matrix, with NaN for missing; anything else as a categorical.

Dates are numbers: days since 1970-01-01. A categorical's levels are strings ("False" and "True" for
booleans), in their declared order if it is `ordered`, and else sorted: as numbers where they all are
numbers. Chunks may differ in their sorted levels, but never in a declared order or in a column's type.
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
    dates: tuple[str, ...] = ()
    """The loaded columns that hold dates."""
    omitted: tuple[int, ...] = ()
    """The rows, counted from one, that models are asked to leave out."""
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each loaded column of an SPSS or Stata file that has any, the label of each code."""

    def row_name(self, label: object) -> str:
        """What errors call the row with this index label. A report gives its number or its id."""
        return str(int(str(label)) + 1) if self.numbered else str(label)


@dataclass(frozen=True, eq=False)
class Loaded:
    """Some columns of a table."""

    chunks: Parts[Chunk]
    origin: Origin
    paths: tuple[Path, ...] = ()
    """The files behind it, which no output may replace."""
    readings: dict[str, ColumnType] = field(default_factory=dict)
    """What was decided about each column that did not come as plain numbers."""
    unchanged: Callable[[], bool] | None = None
    """Looks at the source again. None where the chunks are a copy that nothing else can reach."""

    def check_unchanged(self) -> None:
        """Raise `DataError` if the chunks no longer hold what they held when loaded."""
        if self.unchanged and not self.unchanged():
            raise changed(self.origin.name)


def changed(name: str | None) -> DataError:
    """The error for data that is no longer what was fitted."""
    return DataError(f"{name or 'The data'} has changed since the model was fitted. Fit the model again.")


class DataTable(ABC):
    """A source of data whose header is known."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The columns, without a file's row names."""

    @property
    def index_names(self) -> Sequence[str]:
        """What `id`, `cluster` and `time` may call its index, its index's levels, or its row names."""
        return ()

    @abstractmethod
    def load(
        self,
        names: Sequence[str],
        as_written: Collection[str] = (),
        lenient: bool = False,
        factors: Collection[str] = (),
    ) -> Loaded:
        """Read these columns alone. Those `as_written` become categoricals of their cells' own text.

        A column that cannot be read is an error. If `lenient`, it is taken as written instead, and so
        is one of codes that would lose digits as numbers. Those in `factors` are refused early if they
        have far too many levels.
        """

    def fits_in_memory(self, names: Sequence[str]) -> bool:
        """Whether these columns would be loaded whole. Asking reads none of them."""
        return True

    def unknown(self, name: str) -> str:
        """What to tell someone who asked for a column that the table does not have."""
        return suggestion(name, self.names) if self.names else "The table has no columns."

    def require(self, names: Sequence[str]) -> None:
        """Refuse the names that are not columns."""
        known = set(self.names)
        for name in names:
            if name not in known:
                raise DataError(f"There is no column {name!r}. {self.unknown(name)}")

    def close(self) -> None:  # noqa: B027
        """Let go of a cluster, if the table connected to one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def distinct(names: Sequence[str]) -> list[str]:
    """Number every copy of a repeated name, so that a formula cannot pick one of them by accident.

    >>> distinct(["y", "x", "y"])
    ['y.1', 'x', 'y.2']
    """
    counts, taken, result = Counter(names), set(names), []
    for name in names:
        if counts[name] > 1:
            name = next(new for copy in count(1) if (new := f"{name}.{copy}") not in taken)
            taken.add(name)
        result.append(name)
    return result
