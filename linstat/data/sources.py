"""Whatever a user gives as data becomes a table."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, suggestion
from linstat.core.parts import InMemory
from linstat.data.table import Chunk, Column, Loaded, Origin, Table


def open_table(
    data: Any,
    *,
    memory: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    na: str | Sequence[str] | None = None,
    sheet: str | int | None = None,
    scheduler: str | None = None,
) -> Table:
    """The table of a path, a frame or a dict of arrays. A table is passed through."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        frame = pd.read_csv(path, sep=sep or ",", decimal=decimal or ".", encoding=encoding)
        return _Frame(frame, frame.index, Origin(path.name, numbered=True), (path,))
    if isinstance(data, pd.DataFrame):
        return _Frame(data, data.index, Origin(), ())
    if isinstance(data, Mapping):
        return _Frame(data, pd.RangeIndex(len(next(iter(data.values())))), Origin(), ())
    raise DataError(f"A {type(data).__name__} is not a table.")


class _Frame(Table):
    def __init__(self, data: Any, index: pd.Index, origin: Origin, paths: tuple[Path, ...]) -> None:
        self.data, self.index, self.origin, self.paths = data, index, origin, paths

    @property
    def names(self) -> Sequence[str]:
        return list(self.data)

    def load(self, names: Sequence[str], as_written: Collection[str] = ()) -> Loaded:
        columns: dict[str, Column] = {}
        for name in names:
            if name not in self.names:
                raise DataError(f"There is no column {name!r}. {suggestion(name, self.names)}")
            values = self.data[name]
            if np.ndim(values) == 2:
                columns[name] = np.asarray(values, dtype=float)
            elif (series := pd.Series(values)).dtype.kind in "fiu" and name not in as_written:
                columns[name] = series.to_numpy(float, na_value=np.nan)
            else:
                columns[name] = pd.Categorical(series).rename_categories(str)
        return Loaded(InMemory((Chunk(columns, self.index),)), self.origin, self.paths)
