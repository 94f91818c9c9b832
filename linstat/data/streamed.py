"""Parts that are read again on every pass, a few at a time, and a place on disk to keep parsed ones."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

from linstat.core.errors import DataError
from linstat.core.parts import Parts, add
from linstat.core.system.threads import CORES, worker_pool

T = TypeVar("T")
U = TypeVar("U")

WORKERS = min(CORES, 8)
"""Parts being worked on at once. One more waits, and the caller's thread reads the next."""
_ALIGNMENT = 64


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


def spilled(parts: Parts[T]) -> Streamed[T]:
    """The same parts, worked out once and kept on disk."""
    spill = _Spill()
    tasks = parts.sum(lambda part: [spill.put(part)])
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
        self.failure: OSError | None = None

    def put(self, part: T) -> Callable[[], T]:
        """Store a part, and give the task that fetches it. Its arrays lie apart, to be used in place."""
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(part, protocol=5, buffer_callback=arrays.append)
        spans = []
        with self.lock:
            if self.failure:  # on another thread
                raise _no_room(self.failure)
            start = self.end = _rounded_up(self.end, mmap.ALLOCATIONGRANULARITY)
            try:
                for content in (memoryview(rest), *(array.raw() for array in arrays)):
                    at = self.file.seek(_rounded_up(self.end, _ALIGNMENT))
                    spans.append(slice(at - start, at - start + len(content)))
                    self.end = at + len(content) if content else self.end
                    while content:
                        content = content[self.file.write(content) :]
            except OSError as error:
                self.failure = error
                self.file.close()  # give the space back now, not when the error is forgotten
                raise _no_room(error) from error
            return partial(self._get, start, self.end - start, spans)

    def _get(self, start: int, size: int, spans: list[slice]) -> Any:
        # Each part is mapped alone, and leaves the process's memory when its arrays are let go.
        content = memoryview(mmap.mmap(self.file.fileno(), size, access=mmap.ACCESS_READ, offset=start))
        rest, *arrays = (content[span] for span in spans)
        return pickle.loads(rest, buffers=arrays)


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _no_room(error: OSError) -> DataError:
    return DataError(
        f"Cannot keep the parsed columns in the temporary folder: {error.strerror}. "
        "Free some space, or set TMPDIR to a larger disk. Parquet needs a copy only if its groups are many."
    )
