"""How a table was read, column by column: the content of `linstat columns`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.core.limits import LEVELS
from linstat.data.columns.cells import in_order
from linstat.data.columns.decision import ColumnType
from linstat.data.table import Chunk, Column, DataTable, Origin


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    kind: str
    """"number", "text", "date", "empty", or "mixed" for a column that has a problem."""
    missing: int
    detail: str
    """Its range or its levels."""
    label: str | None
    problem: str | None
    """The error that a model would give, unless it took the column as written."""


@dataclass(frozen=True)
class Description:
    origin: Origin
    rows: int
    columns: tuple[ColumnSummary, ...]


@dataclass(frozen=True)
class _Tally:
    missing: int
    low: float = np.inf
    high: float = -np.inf
    levels: frozenset[str] = frozenset()

    def __add__(self, other: "_Tally") -> "_Tally":
        levels = self.levels if len(self.levels) > LEVELS else self.levels | other.levels
        return _Tally(
            self.missing + other.missing, min(self.low, other.low), max(self.high, other.high), levels
        )


def summarise_columns(table: DataTable) -> Description:
    """The type, missing count and range or levels of every column. No odd cell stops it.

    >>> from linstat.data.sources import open_table
    >>> [column.detail for column in summarise_columns(open_table({"x": [1, 2.5], "g": ["b", "a"]})).columns]
    ['1 to 2.5', '2 levels: a and b']
    """
    loaded = table.load(table.names, lenient=True)
    rows, tallies = loaded.chunks.sum(_tallies)
    summarize = partial(_summary, rows, loaded.origin)
    columns = (
        summarize(name, loaded.readings.get(name, ColumnType("number")), tallies[name])
        for name in table.names
    )
    return Description(loaded.origin, rows, tuple(columns))


def _tallies(chunk: Chunk) -> tuple[int, dict[str, _Tally]]:
    return len(chunk.index), {name: _tally(values) for name, values in chunk.columns.items()}


def _tally(values: Column) -> _Tally:
    if isinstance(values, pd.Categorical):
        present = values.categories[np.unique(values.codes[values.codes >= 0])[: LEVELS + 1]]
        return _Tally(int(values.isna().sum()), levels=frozenset(present))
    low, high = np.fmin.reduce(values, None, initial=np.inf), np.fmax.reduce(values, None, initial=-np.inf)
    return _Tally(int(np.isnan(values).sum()), float(low), float(high))


def _summary(rows: int, origin: Origin, name: str, reading: ColumnType, tally: _Tally) -> ColumnSummary:
    kind = {"boolean": "text", "codes": "number"}.get(reading.kind, reading.kind)
    if tally.levels:
        levels = [x for x in reading.order if x in tally.levels] or in_order(list(tally.levels))
        count = f"over {LEVELS:,}" if len(levels) > LEVELS else f"{len(levels):,}"
        noun = "level" if kind == "text" else "value"
        detail = f"{count} {noun if len(levels) == 1 else f'{noun}s'}: {listing(levels, most=5)}"
    elif tally.low > tally.high:
        kind, detail = "mixed" if reading.problem else "empty", ""
    elif kind == "date":
        detail = " to ".join(str(np.datetime64(int(day // 1), "D")) for day in (tally.low, tally.high))
    else:
        detail = f"{tally.low:.10g} to {tally.high:.10g}"
    return ColumnSummary(name, kind, tally.missing, detail, origin.labels.get(name), reading.problem)
