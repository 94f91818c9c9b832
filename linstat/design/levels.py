"""Values as codes of levels, and the levels that a table's chunks hold between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, filterfalse, repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, suggestion
from linstat.core.types import Array
from linstat.data.columns.cells import in_order
from linstat.data.table import Column

LOGICAL = ("False", "True")


class IndexedLevels(tuple[str, ...]):
    """Levels that many chunks are coded by. Their table is built once, when a chunk first needs it."""

    @cached_property
    def places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self)}


class Coded(NamedTuple):
    """A code for each row, or -1 where it is missing."""

    codes: Array
    levels: tuple[str, ...]
    declared: bool = False
    """Whether the order of the levels was declared, rather than sorted."""

    @property
    def logical(self) -> bool:
        return len(self.levels) <= 2 and all(level in LOGICAL for level in self.levels)

    def recode(self, levels: tuple[str, ...]) -> Array:
        """Each row's place among other levels, or -1 where it is not one of them."""
        if levels == self.levels:
            return self.codes.astype(np.intp)
        places = (levels if isinstance(levels, IndexedLevels) else IndexedLevels(levels)).places
        return np.array([*map(places.get, self.levels, repeat(-1)), -1], dtype=np.intp)[self.codes]

    def respelt(self, levels: tuple[str, ...]) -> "Coded":
        """With 1.0 for 1 or the reverse, where `levels` has only the other: programs write either."""
        known = set(levels)
        spellings = {level.removesuffix(".0"): level for level in levels}
        own = (
            text if text in known else spellings.get(text.removesuffix(".0"), text) for text in self.levels
        )
        return self._replace(levels=tuple(own))


Value = Array | Coded


def as_value(column: Column) -> Value:
    if isinstance(column, pd.Categorical):
        return Coded(column.codes, tuple(column.categories.tolist()), bool(column.ordered))
    return column


def select(value: Value, rows: Array) -> Value:
    return value._replace(codes=value.codes[rows]) if isinstance(value, Coded) else value[rows]


def level_text(value: object) -> str:
    """The level that a value stands for.

    >>> level_text(2.0), level_text(0.5), level_text(True)
    ('2', '0.5', 'True')
    """
    return repr(float(value) + 0.0).removesuffix(".0") if isinstance(value, float) else str(value)


def find_level(wanted: object, levels: tuple[str, ...], option: str, label: str) -> str:
    """The level that an option's value stands for: itself, or else one that means the same."""
    if (text := level_text(wanted)) in levels:
        return text
    alike = [level for level in levels if level_meaning(level) == level_meaning(text)]
    if len(alike) != 1:
        raise DataError(
            f"{option} is {text!r}, but no row used has that for {label}. {suggestion(text, levels)}"
        )
    return alike[0]


def level_meaning(level: str) -> float | str:
    """The number that a level spells, or else its text."""
    try:
        return float({"true": "1", "false": "0"}.get(level.casefold(), level))
    except ValueError:
        return level


def distinct(numbers: Array) -> Array:
    """The different numbers, ascending."""
    if len(numbers):  # an event is the common case, and needs no sort
        low, high = numbers.min(), numbers.max()
        if np.count_nonzero(numbers == low) + np.count_nonzero(numbers == high) == len(numbers):
            return np.array([low, high])
    return np.unique(numbers)


def as_coded(value: Value) -> Coded:
    """A factor as it is, or numbers with a level for each."""
    if isinstance(value, Coded):
        return value
    codes, numbers = pd.factorize(value, sort=True)
    return Coded(codes, tuple(map(level_text, numbers.tolist())))


@dataclass(frozen=True)
class LevelsSeen:
    """The levels of some chunks, and whether a used row has each. Those of two chunks add up."""

    chunks: tuple[tuple[Sequence[str], Sequence[bool]], ...]
    """They are merged only when the later outgrow the first, which keeps the work linear."""
    declared: bool = False
    settled: bool = True
    """Whether the first is in the levels' order."""

    @classmethod
    def of(cls, value: Value) -> "LevelsSeen":
        if not isinstance(value, Coded):
            levels = tuple(dict.fromkeys(map(level_text, distinct(value).tolist())))
            return cls(((levels, [True] * len(levels)),))
        counts = np.bincount(value.codes, minlength=len(value.levels))
        return cls(((value.levels, (counts > 0).tolist()),), value.declared)

    def __add__(self, other: "LevelsSeen") -> "LevelsSeen":
        both = replace(self, chunks=self.chunks + other.chunks)
        first, *later = (len(levels) for levels, _ in both.chunks)
        return both._merged() if sum(later) >= first else both

    @property
    def used(self) -> dict[str, bool]:
        used: dict[str, bool] = {}
        for levels, flags in self.chunks:
            used |= dict.fromkeys(filterfalse(used.__contains__, levels), False)
            used |= dict.fromkeys(compress(levels, flags), True)
        return used

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels of used rows, in the order that the whole table would give them."""
        whole = self._merged() if self.chunks[1:] else self
        if whole.settled:
            return tuple(compress(*whole.chunks[0]))
        used = whole.used
        return tuple(filter(used.get, in_order(list(used))))

    def _merged(self) -> "LevelsSeen":
        used = self.used
        settled = self.settled and len(used) == len(self.chunks[0][0])
        return LevelsSeen(((tuple(used), tuple(used.values())),), self.declared, settled)
