"""The factors after a formula's bar, as in `y ~ x | firm + region:year`, whose effects are absorbed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.core.layout import Levels
from linstat.core.parts import Parts
from linstat.core.types import Array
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
        return cls(columns, factor.levels, parts.sum(partial(_cells_of, factor), np.union1d))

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
        places = pd.Index(self.cells).get_indexer(flat)
        return np.where(places < 0, len(self.cells), places).astype(np.int32)


def _cells_of(factor: AbsorbedFactor, rows: Complete) -> Array:
    each = zip(factor.columns, factor.levels, strict=True)
    codes = [rows.codes(rows.variables[name], name, levels) for name, levels in each]
    return np.sort(pd.unique(np.ravel_multi_index(codes, factor.shape)))
