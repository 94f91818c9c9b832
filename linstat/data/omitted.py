"""A table with some rows marked to be left out, which models then count among the dropped."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from linstat.core.errors import DataError
from linstat.data.sources import open_table
from linstat.data.table import DataTable, Loaded


class _Omitting(DataTable):
    def __init__(self, table: DataTable, rows: Collection[int]) -> None:
        self._table, self._rows = table, rows

    @property
    def names(self) -> Sequence[str]:
        return self._table.names

    def unknown(self, name: str) -> str:
        return self._table.unknown(name)

    def fits_in_memory(self, names: Sequence[str]) -> bool:
        return self._table.fits_in_memory(names)

    def close(self) -> None:
        self._table.close()

    def load(
        self,
        names: Sequence[str],
        as_written: Collection[str] = (),
        lenient: bool = False,
        factors: Collection[str] = (),
    ) -> Loaded:
        loaded = self._table.load(names, as_written, lenient, factors)
        rows = tuple(sorted({*self._rows, *loaded.origin.omitted}))
        return replace(loaded, origin=replace(loaded.origin, omitted=rows))


def omit(data: Any, rows: Iterable[int]) -> DataTable:
    """The same data, of which a model leaves out these rows. They are counted from 1, as they were read.

    >>> import linstat
    >>> linstat.ols("y ~ x", omit({"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 4, 50]}, [5])).rows_used
    '4 of 5 rows used (dropped: 1 omitted).'
    """
    numbers = list(rows) if isinstance(rows, Iterable) else [rows]
    for row in numbers:
        if isinstance(row, bool) or not isinstance(row, Integral) or not 1 <= row < 2**62:
            raise DataError(f"omit takes the numbers of rows, counted from 1, and {row!r} is not one.")
    return _Omitting(open_table(data), [int(row) for row in numbers])
