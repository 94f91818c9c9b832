"""Parts that are read again on every pass, a few at a time, and a place on disk to keep parsed ones."""

import mmap
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

from linstat.core.errors import DataError
from linstat.core.parts import Parts, add
from linstat.core.system.threads import CORES, worker_pool
from linstat.data.pieces import Piece

T = TypeVar("T")
U = TypeVar("U")

WORKERS = min(CORES, 8)
"""Parts being worked on at once. One more waits, and the caller's thread reads the next."""


@dataclass(frozen=True)
class Streamed(Parts[T]):
    tasks: Callable[[], Generator[Callable[[], Any], None, None]]
    """Starts a pass: a task for each part."""
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, function: Callable[[T], U]) -> "Streamed[U]":
        return Streamed(self.tasks, (*self.steps, function))

    def sum(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        with closing(self.map(function).results()) as results:
            return reduce(combine, results)

    def first(self, function: Callable[[T], U | None]) -> U | None:
        with closing(self.tasks()) as tasks:
            found = (function(self._run(task)) for task in tasks)
            return next((result for result in found if result is not None), None)

    def results(self) -> Generator[T, None, None]:
        """Each part, in order."""
        pending: deque[Future[T]] = deque()
        with closing(self.tasks()) as tasks, worker_pool(WORKERS) as pool:
            for task in tasks:
                pending.append(pool.submit(self._run, task))
                if len(pending) > WORKERS:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _run(self, task: Callable[[], Any]) -> T:
        return reduce(lambda part, step: step(part), self.steps, task())


def spilled(pieces: Parts[Piece]) -> Streamed[Piece]:
    """The same pieces, worked out once and kept on disk."""
    spill = _Spill()
    tasks = pieces.sum(lambda piece: [spill.put(piece)])
    return Streamed(lambda: (task for task in tasks))


class _Spill:
    """A temporary file with no name, so that the system removes it however the process ends."""

    def __init__(self) -> None:
        try:
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from error
        weakref.finalize(self, self.file.close)
        self.lock = threading.Lock()
        self.end = 0

    def put(self, piece: Piece) -> Callable[[], Piece]:
        """Store a piece's cells, and give the task that fetches them."""
        arrays = [*piece.cells.values(), *([] if piece.index is None else [pa.array(piece.index)])]
        if not arrays:
            return lambda: piece
        batch = pa.record_batch(arrays, names=list(map(str, range(len(arrays)))))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        content = rest = memoryview(sink.getvalue())
        with self.lock:
            start = self.end
            self.end += -(-len(content) // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY
            try:
                self.file.seek(start)
                while rest:
                    rest = rest[self.file.write(rest) :]
            except OSError as error:
                self.file.close()  # give the space back now, not when the error is forgotten
                raise _no_room(error) from error
        return partial(
            self._get, replace(piece, cells={}, index=None), list(piece.cells), start, len(content)
        )

    def _get(self, piece: Piece, names: list[str], start: int, size: int) -> Piece:
        # Each piece is mapped alone, and leaves the process's memory when its arrays are let go.
        content = mmap.mmap(self.file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        arrays = pa.ipc.open_stream(pa.py_buffer(content)).read_next_batch().columns
        index = pd.Index(arrays[-1].to_pandas()) if len(arrays) > len(names) else None
        return replace(piece, cells=dict(zip(names, arrays, strict=False)), index=index)


def _no_room(error: OSError) -> DataError:
    return DataError(
        f"Cannot keep the parsed columns in the temporary folder: {error.strerror}. "
        "Free some space, set TMPDIR to a larger disk, or save the table as Parquet, which needs no copy."
    )
