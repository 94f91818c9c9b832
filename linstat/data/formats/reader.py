"""What the reader of each file format offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from linstat.data.formats.stored import Stored
from linstat.data.pieces import Piece

Task = Callable[[], Piece]


class Size(NamedTuple):
    """How large a piece may be: text is cut by bytes, and stored columns by rows."""

    bytes: int
    rows: int


class Reader(ABC):
    """One file whose header has been read."""

    stored: Stored
    names: Sequence[str]
    notes: Sequence[str] = ()
    labels: Mapping[str, str] = {}
    value_labels: Mapping[str, dict[str, str]] = {}
    """For each column that has any, the label of each code, in the order of the codes."""
    numbers: Collection[str] = ()
    """Columns stored as plain numbers."""
    has_row_names: bool = False
    rereadable: bool = False
    """Whether reading it again is as cheap as reading a stored copy."""
    advice: str = ""
    """For someone who does not find their column."""

    @abstractmethod
    def rows(self) -> int:
        """The number of rows, or an estimate of it."""

    @abstractmethod
    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        """Go through the file in at least one piece of about this size, leaving the heavy work to tasks."""

    def remote_tasks(self, names: Sequence[str], size: Size) -> list[Callable[[], list[Piece]]]:
        """Tasks that each open the file for themselves, so that other machines can run them."""
        return [partial(self._all, names, size)]

    def _all(self, names: Sequence[str], size: Size) -> list[Piece]:
        return [task() for task in self.tasks(names, size)]
