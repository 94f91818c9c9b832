"""Tables that are already in memory: pandas, polars and Arrow frames, and dicts of arrays."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from linstat.core.errors import DataError
from linstat.core.parts import InMemory
from linstat.core.types import Array
from linstat.data import pieces, provenance
from linstat.data.array_digest import sweep
from linstat.data.columns import cells
from linstat.data.index import names_of_index
from linstat.data.options import Options
from linstat.data.pieces import Piece, Source
from linstat.data.table import Chunk, Column, DataTable, Loaded, Origin, distinct


class _InMemory(DataTable):
    """Float64 arrays are borrowed as they are; all other columns go the way of a file's."""

    def __init__(self, data: Any, keys: Sequence[Any], options: Options) -> None:
        options.allow("a table in memory", "decimal", "na")
        self.data, self.options = data, options
        self.places = {name: at for at, name in enumerate(distinct([str(key) for key in keys]))}
        self.keys = keys

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self.places)

    @abstractmethod
    def fetch(self, names: Sequence[str]) -> tuple[dict[str, Array | pa.Array], pd.Index]:
        """These columns, as NumPy's where they are stored as its numbers, and the rows' labels."""

    def origin(self, names: Sequence[str]) -> Origin:
        return Origin()

    def load(
        self,
        names: Sequence[str],
        as_written: Collection[str] = (),
        lenient: bool = False,
        factors: Collection[str] = (),
    ) -> Loaded:
        self.require(names)
        fetched, index = self.fetch(names)
        notation, origin = self.options.notation(typed=True), self.origin(names)
        columns: dict[str, Column] = {}
        others = {}
        for name, values in fetched.items():
            if not isinstance(values, np.ndarray):
                others[name] = values
            elif values.ndim == 2 and name in as_written:
                raise DataError(f"{name!r} is a matrix, and cannot be a factor, a cluster or an id.")
            elif name in as_written and name not in factors and _are_many_ids(values, self.options):
                columns[name] = cells.integer_levels(values)
            elif values.ndim == 1 and (name in as_written or self.options.na):
                others[name] = pa.array(values.astype(values.dtype.newbyteorder("="), copy=False))
            else:
                columns[name] = np.asarray(values, dtype=float)
        loaded = Loaded(InMemory(()), origin)
        if others:
            piece = InMemory((Piece(("", 0), len(index), others, notation, index),))
            loaded = pieces.load(
                Source(lambda _: piece, origin, keep=lambda kept: kept),
                list(others),
                as_written,
                lenient,
                factors,
            )
            columns |= loaded.chunks.sum(lambda chunk: chunk.columns)
        numbers = {name: values for name, values in columns.items() if isinstance(values, np.ndarray)}
        digests, finite = sweep(numbers)
        notes = tuple(dict.fromkeys(loaded.origin.notes))
        return replace(
            loaded,
            chunks=InMemory((Chunk({name: columns[name] for name in names}, index, finite=finite),)),
            origin=replace(loaded.origin, notes=notes),
            paths=provenance.paths(self.data),
            unchanged=lambda: sweep(numbers)[0] == digests,
        )


class PandasTable(_InMemory):
    def __init__(self, data: pd.DataFrame, options: Options) -> None:
        super().__init__(data, data.columns.tolist(), options)

    @property
    def index_names(self) -> Sequence[str]:
        return names_of_index(self.data.index.names)

    def fetch(self, names: Sequence[str]) -> tuple[dict[str, Array | pa.Array], pd.Index]:
        frame = self.data
        if frame.attrs:  # pandas would copy them deeply for every column
            frame = frame.copy(deep=False)
            frame.attrs = {}
        places = {name: self.places[name] for name in names}
        if type(frame.columns) is pd.Index and frame.columns.is_unique:
            return {name: _vector(frame[self.keys[at]]) for name, at in places.items()}, frame.index
        return {name: _vector(frame.iloc[:, at]) for name, at in places.items()}, frame.index

    def origin(self, names: Sequence[str]) -> Origin:
        return provenance.recall(self.data, names)


class DictTable(_InMemory):
    def __init__(self, data: Mapping[Any, Any], options: Options) -> None:
        super().__init__(data, list(data), options)

    @property
    def index_names(self) -> Sequence[str]:
        series = next((values for values in self.data.values() if isinstance(values, pd.Series)), None)
        return () if series is None else names_of_index(series.index.names)

    def fetch(self, names: Sequence[str]) -> tuple[dict[str, Array | pa.Array], pd.Index]:
        # With no column asked for, the first still tells the number of rows.
        given = {name: self.data[self.keys[self.places[name]]] for name in names or self.names[:1]}
        columns = {name: _array(name, values) for name, values in given.items()}
        first, size = next(((name, len(values)) for name, values in columns.items()), ("", 0))
        for name, values in columns.items():
            if len(values) != size:
                raise DataError(
                    f"{name!r} has {len(values):,} rows and {first!r} has {size:,}. They must match."
                )
        indexes = {name: x.index for name, x in given.items() if isinstance(x, pd.Series | pd.DataFrame)}
        first, index = next(iter(indexes.items()), ("", pd.RangeIndex(size)))
        for name, other in indexes.items():
            if not other.equals(index):
                raise DataError(
                    f"{name!r} and {first!r} have different indexes, so their rows may not match. "
                    "Join them in a DataFrame, or pass their .to_numpy()."
                )
        return {name: columns[name] for name in names}, index


class ArrowTable(_InMemory):
    """Any frame that narwhals knows, lazy ones included."""

    def __init__(self, frame: Any, options: Options) -> None:
        super().__init__(frame, frame.collect_schema().names(), options)

    def fetch(self, names: Sequence[str]) -> tuple[dict[str, Array | pa.Array], pd.Index]:
        import narwhals

        chosen = self.data.select(narwhals.nth(*[self.places[name] for name in names] or [0]))
        # Arrow has no such integers. As text, they are read as a file's long ids are.
        wide = [
            name
            for name, kind in chosen.collect_schema().items()
            if kind in (narwhals.Int128, narwhals.UInt128)
        ]
        if wide:
            chosen = chosen.with_columns(narwhals.col(*wide).cast(narwhals.String))
        table = (chosen.collect() if isinstance(chosen, narwhals.LazyFrame) else chosen).to_arrow()
        columns = {name: cells.undeclared(cells.whole(table.column(at))) for at, name in enumerate(names)}
        return columns, pd.RangeIndex(table.num_rows)


def _are_many_ids(values: Array, options: Options) -> bool:
    return values.dtype.kind == "i" and len(values) > 10_000 and not options.na


def _vector(values: pd.Series) -> Array | pa.Array:
    dtype = values.dtype
    return values.values if isinstance(dtype, np.dtype) and dtype.kind in "fiu" else cells.as_arrow(values)


def _array(name: str, values: Any) -> Array | pa.Array:
    """One entry of a dict."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return cells.undeclared(cells.whole(values))
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _vector(pd.Series(values, copy=False))
    if type(getattr(values, "dtype", None)).__name__ in ("Int128", "UInt128"):  # polars', too wide for NumPy
        values = [None if value is None else str(value) for value in values]
    if isinstance(values, np.ma.MaskedArray):
        kind = float if values.dtype.kind in "fiu" else object
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data.astype(kind))
    # A list is taken as objects, since NumPy would turn a NaN among words into the word "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 1:
        return array if array.dtype.kind in "fiu" else _vector(pd.Series(array, copy=False))
    if array.ndim != 2 or not array.shape[1]:
        raise DataError(f"{name!r} must be a vector or a dense matrix, with an entry for each row.")
    try:
        if array.dtype.kind == "O":
            array = np.where(pd.isna(array), np.nan, array).astype(float)
        return array.astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The matrix {name!r} must hold numbers only. Give text as a column of its own."
        ) from error
