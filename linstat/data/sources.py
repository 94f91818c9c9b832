"""Whatever a user gives as data becomes a table."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.data import provenance
from linstat.data.columns.decision import ColumnType
from linstat.data.frames import ArrowTable, DictTable, PandasTable
from linstat.data.options import Options, budget
from linstat.data.table import Column, DataTable

Missing = str | float | Sequence[str | float] | None


def open_table(
    data: Any,
    *,
    memory: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    na: Missing = None,
    sheet: str | int | None = None,
    scheduler: str | None = None,
) -> DataTable:
    """The table of a path, a glob, "-" for standard input, a frame, a dict of arrays, or a table.

    The reading options are those of `read`. A file whose columns would not fit in `memory` is streamed,
    and one with a `scheduler` is read by that Dask cluster's workers.

    >>> open_table({"x": [1, 2, 3], "g": ["a", "b", "a"]}).names
    ('x', 'g')
    """
    if isinstance(data, DataTable):
        return data
    spellings = None if na is None else tuple(str(x).strip() for x in ([na] if np.isscalar(na) else na))  # type: ignore[union-attr]
    options = Options(sep, decimal, header, encoding, spellings, sheet)
    if isinstance(data, str | os.PathLike):
        from linstat.data.files import FileTable

        return FileTable(os.fspath(data), options, budget(memory), scheduler)
    if memory is not None:
        budget(memory)  # a table in memory needs none, but a misspelt one is still an error
    if scheduler is not None:
        raise DataError("scheduler is for files. For a Dask frame, start a dask.distributed.Client first.")
    if isinstance(data, pd.DataFrame):
        return PandasTable(data, options)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        return DictTable(data, options)
    if (dask := sys.modules.get("dask.dataframe")) and isinstance(data, dask.DataFrame):
        from linstat.data.dask import DaskTable

        return DaskTable(data, options)
    import narwhals
    import pyarrow as pa

    frame = narwhals.from_native(
        pa.table(data) if isinstance(data, pa.RecordBatch) else data, pass_through=True
    )
    if isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        return ArrowTable(frame, options)
    raise DataError(
        f"The data is of type {type(data).__name__}. Give a file's path, a pandas, polars, Arrow or Dask "
        'table, or a dict of arrays such as {"y": y, "X": X}.'
    )


def read(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    na: Missing = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read a file, a folder or a glob into the pandas frame that a model would see.

    Each option is found from the file unless it is given. `header` is the number of the line with the
    names, from 1, or 0 for none. `na` adds spellings of missing; a list that includes "" is the complete
    one. `sheet` is a name, or a number from 1.

    A column that is neither numbers nor text throughout stays as written, and is an error only in a
    model that uses it. The frame remembers its file and its variable labels, for reports.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "doses.csv")
    ...     _ = path.write_text("dose;group\\n1,5;a\\nNA;b\\n")
    ...     read(path)
       dose group
    0   1.5     a
    1   NaN     b
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(
            f"read takes a file's path, not a {type(path).__name__}. Models take a frame as it is."
        )
    table = open_table(
        path,
        memory=sys.maxsize,
        sep=sep,
        decimal=decimal,
        header=header,
        encoding=encoding,
        na=na,
        sheet=sheet,
    )
    loaded = table.load(table.names, lenient=True)
    (chunk,) = loaded.chunks.sum(lambda chunk: [chunk])
    columns = {name: _for_pandas(values, loaded.readings[name]) for name, values in chunk.columns.items()}
    frame = pd.DataFrame(columns, index=chunk.index, copy=False)
    provenance.remember(frame, loaded)
    return frame


def _for_pandas(values: Column, reading: ColumnType) -> Any:
    if isinstance(values, np.ndarray):
        if reading.kind == "date":
            return np.round(values * 86400e6).astype("datetime64[us]")
        return np.require(values, requirements="W")
    if reading.kind == "boolean":
        truth = np.asarray(values == "True")
        return pd.arrays.BooleanArray(truth, values.isna()) if values.isna().any() else truth
    return (
        values
        if values.ordered
        else values.categories.astype("str").array.take(values.codes, allow_fill=True)
    )
