"""A frame's index and a file's row names, as columns for the options that say which row is which."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from linstat.data.options import Options
from linstat.data.table import Chunk, DataTable, Loaded

WHOLE_INDEX = "index"
"""What names the index as a whole, or a file's row names, unless a column is called so."""


def names_of_index(levels: Iterable[Hashable]) -> tuple[str, ...]:
    """What options may call an index whose levels have these names.

    >>> names_of_index(["firm", None])
    ('firm', 'index')
    """
    return (*(str(name) for name in levels if name is not None), WHOLE_INDEX)


def load_with_index(
    table: DataTable,
    names: Sequence[str],
    as_written: Collection[str] = (),
    lenient: bool = False,
    factors: Collection[str] = (),
) -> Loaded:
    """As `DataTable.load`, where a name that is no column's may be one of its `index_names`."""
    levels = [name for name in table.index_names if name in names and name not in table.names]
    loaded = table.load([name for name in names if name not in levels], as_written, lenient, factors)
    if not levels:
        return loaded
    return replace(loaded, chunks=loaded.chunks.map(partial(_with_levels, levels, frozenset(as_written))))


def _with_levels(names: list[str], as_written: Collection[str], chunk: Chunk) -> Chunk:
    from linstat.data.frames import PandasTable

    frame = pd.DataFrame({name: _level(chunk.index, name) for name in names})
    loaded = PandasTable(frame, Options()).load(names, [name for name in names if name in as_written])
    return replace(chunk, columns=chunk.columns | loaded.chunks.sum(lambda levels: levels.columns))


def _level(index: pd.Index, name: str) -> pd.Index:
    if name in (known := [str(level) for level in index.names]):
        return index.get_level_values(known.index(name))
    return index.map(lambda parts: ", ".join(map(str, parts))) if index.nlevels > 1 else index
