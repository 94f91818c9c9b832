"""Values as codes of levels, and the levels that a table's chunks hold between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.data.table import Column

LOGICAL = ("False", "True")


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
        places = {level: place for place, level in enumerate(levels)}
        return np.array([*(places.get(level, -1) for level in self.levels), -1], dtype=np.intp)[self.codes]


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
class Seen:
    """The levels of some chunks, and whether a used row has each. Those of two chunks add up."""

    used: dict[str, bool]
    declared: bool = False
    in_order: bool = True

    @classmethod
    def of(cls, value: Value) -> "Seen":
        if not isinstance(value, Coded):
            return cls(dict.fromkeys(map(level_text, distinct(value).tolist()), True))
        counts = np.bincount(value.codes, minlength=len(value.levels))
        return cls(dict(zip(value.levels, (counts > 0).tolist(), strict=True)), value.declared)

    def __add__(self, other: "Seen") -> "Seen":
        used = self.used | other.used
        used.update((level, True) for level in other.used if self.used.get(level))
        declared = self.declared or other.declared
        return Seen(used, declared, declared or (self.in_order and len(used) == len(self.used)))

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels of used rows, in the order that the whole table would give them."""
        ordered = self.used if self.in_order else _sorted_levels(list(self.used))
        return tuple(level for level in ordered if self.used[level])


def _sorted_levels(levels: Sequence[str]) -> list[str]:
    try:
        return sorted(levels, key=lambda level: (float(level), level))
    except ValueError:
        return sorted(levels)
