"""Parquet and Feather files, read a batch at a time in the columns needed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from linstat.core.errors import DataError
from linstat.data.columns import cells
from linstat.data.columns.casting import is_number
from linstat.data.formats.reader import Reader, Size, Task
from linstat.data.formats.stored import Stored
from linstat.data.options import Options
from linstat.data.pieces import Piece

_ROW_NAMES = re.compile(r"__index_level_\d+__|__null_dask_index__")
_PANDAS_ONLY = re.compile(r"period\[|interval")
"""Types that are stored as plain integers or pairs, and that only pandas can make sense of."""
_READ_BUFFER = 2**14
"""Room for a page's header. The page itself is larger, and so is read in place and not copied."""


class _Columnar(Reader):
    rereadable = True

    def __init__(self, stored: Stored, options: Options, schema: pa.Schema) -> None:
        options.allow("a Parquet or Feather file", "decimal", "na")
        if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise DataError(f"{stored.name} has several columns named {repeated[0]!r}. Rename them.")
        self.stored, self.schema, self.notation = stored, schema, options.notation(typed=True)
        self.row_names = [name for name in schema.names if _ROW_NAMES.fullmatch(name)][:1]
        self.names = [name for name in schema.names if not _ROW_NAMES.fullmatch(name)]
        self.has_row_names = bool(self.row_names)
        self.numbers = {field.name for field in schema if is_number(field.type)}
        self.from_pandas = schema.pandas_metadata is not None
        described = (schema.pandas_metadata or {}).get("columns", ())
        self.pandas_only = {
            each["field_name"] for each in described if _PANDAS_ONLY.match(str(each["numpy_type"]))
        }
        self.numbers -= self.pandas_only

    def _piece(self, names: Sequence[str], place: int, size: int, batch: pa.RecordBatch | pa.Table) -> Piece:
        columns = {name: cells.whole(batch.column(name)) for name in names}
        for name in self.pandas_only.intersection(names):
            columns[name] = cells.as_arrow(batch.select([name]).to_pandas().reset_index()[name])
        if not self.from_pandas:
            columns = {name: cells.undeclared(values) for name, values in columns.items()}
        index = pd.Index(batch.column(self.row_names[0]).to_pandas().array) if self.row_names else None
        return Piece((self.stored.name, place), size, columns, self.notation, index)


class Parquet(_Columnar):
    def __init__(self, stored: Stored, options: Options) -> None:
        with stored.open_for_arrow() as source:
            file = pq.ParquetFile(source)
            self.groups = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
            super().__init__(stored, options, file.schema_arrow)

    def rows(self) -> int:
        return sum(self.groups)

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        return self._read(names, size.rows, self._runs(size.rows))

    def remote_tasks(self, names: Sequence[str], size: Size) -> list[Callable[[], list[Piece]]]:
        return [partial(self._run, names, size.rows, run) for run in self._runs(size.rows)]

    def _run(self, names: Sequence[str], rows: int, run: tuple[int, list[int]]) -> list[Piece]:
        return [task() for task in self._read(names, rows, [run])]

    def _runs(self, rows: int) -> list[tuple[int, list[int]]]:
        """Small row groups joined up to `rows`, and large ones alone; each with its first row."""
        runs: list[tuple[int, list[int]]] = [(0, [])]
        start = 0
        for group, size in enumerate(self.groups):
            if start + size - runs[-1][0] > rows and start > runs[-1][0]:
                runs.append((start, []))
            runs[-1][1].extend([group] if size else [])
            start += size
        return runs

    def _read(self, names: Sequence[str], rows: int, runs: list[tuple[int, list[int]]]) -> Iterator[Task]:
        """Pieces are cut at the same rows whichever columns are asked for."""
        columns = [*names, *self.row_names]
        with self.stored.open_for_arrow() as source:
            file = pq.ParquetFile(
                source, buffer_size=_READ_BUFFER, pre_buffer=False, page_checksum_verification=True
            )
            for start, groups in runs:
                total = sum(self.groups[group] for group in groups)
                if not (columns and total):
                    batches: Iterator[pa.Table] = repeat(self.schema.empty_table())
                elif total <= rows:
                    batches = iter([file.read_row_groups(groups, columns)])
                else:
                    batches = file.iter_batches(rows, groups, columns)
                for done, batch in zip(range(0, max(total, 1), rows), batches, strict=False):
                    yield partial(self._piece, names, start + done, min(rows, total - done), batch)


class Feather(_Columnar):
    def __init__(self, stored: Stored, options: Options) -> None:
        with stored.open_for_arrow() as source:
            super().__init__(stored, options, pa.ipc.open_file(source).schema)

    def rows(self) -> int:
        with self.stored.open_for_arrow() as source:
            file = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=[0]))
            return file.num_record_batches and file.num_record_batches * file.get_batch(0).num_rows

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        fields = [self.schema.get_field_index(name) for name in [*names, *self.row_names]] or [0]
        start = 0
        with self.stored.open_for_arrow() as source:
            file = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=fields))
            for batch in map(file.get_batch, range(file.num_record_batches)):
                for done in range(0, batch.num_rows, size.rows):
                    part = batch.slice(done, size.rows)
                    yield partial(self._piece, names, start + done, part.num_rows, part)
                start += batch.num_rows
        if not start:
            yield partial(self._piece, names, 0, 0, self.schema.empty_table())
