"""The factors after a formula's bar, as in `y ~ x | firm + region:year`, whose effects are absorbed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.core.integers import distinct_integers
from linstat.core.layout import Levels
from linstat.core.parts import Parts
from linstat.core.types import Array
from linstat.design.levels import IndexedLevels
from linstat.design.rows.complete import Complete


@dataclass(frozen=True, eq=False)
class AbsorbedFactor:
    """One column, or the combinations of several."""

    columns: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    """Those of each column."""
    cells: Array | None = None
    """Of several columns, the combinations that occur: their flat places in the full table, ascending."""

    @classmethod
    def of(
        cls, columns: tuple[str, ...], levels: Mapping[str, tuple[str, ...]], parts: Parts[Complete]
    ) -> "AbsorbedFactor":
        factor = cls(columns, tuple(levels[name] for name in columns))
        if len(columns) == 1:
            return factor
        if math.prod(factor.shape) >= 2**63:
            raise DataError(f"{factor.label} has too many possible combinations. Join its columns into one.")
        indexed = cls(columns, tuple(map(IndexedLevels, factor.levels)))
        return cls(columns, factor.levels, _distinct(parts.sum(partial(_cells_of, indexed), _joined)))

    @property
    def label(self) -> str:
        return ":".join(self.columns)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels))

    @property
    def coding(self) -> Levels:
        """Its codes' key in `Block.groups`. Combinations have one code more, for any that did not occur."""
        return Levels(self.label, self.shape[0] if self.cells is None else len(self.cells) + 1)

    @property
    def index(self) -> pd.Index:
        """A label for each level or combination."""
        if self.cells is None:
            return pd.Index(self.levels[0], name=self.label)
        return pd.MultiIndex(self.levels, np.unravel_index(self.cells, self.shape), names=self.columns)

    def codes(self, groups: Mapping[str, Array]) -> Array:
        """Each row's code, from those of its columns."""
        if self.cells is None:
            return groups[self.label]
        flat = np.ravel_multi_index([groups[name] for name in self.columns], self.shape)
        seen, codes = distinct_integers(flat)
        places = np.searchsorted(self.cells, seen)
        occurred = self.cells.take(places, mode="clip") == seen
        return np.where(occurred, places, len(self.cells)).astype(np.int32)[codes]


def _cells_of(factor: AbsorbedFactor, rows: Complete) -> list[Array]:
    each = zip(factor.columns, factor.levels, strict=True)
    codes = [rows.codes(rows.variables[name], name, levels) for name, levels in each]
    return [pd.unique(np.ravel_multi_index(codes, factor.shape))]


def _joined(left: list[Array], right: list[Array]) -> list[Array]:
    """Merging only when the tail outgrows the head keeps the work linear."""
    cells = left + right
    return [_distinct(cells)] if sum(map(len, cells)) > 2 * len(left[0]) else cells


def _distinct(cells: list[Array]) -> Array:
    return np.sort(pd.unique(np.concatenate(cells)))
