"""One BLAS thread for each of our own, with the limits put back as they were found."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_lock = threading.Lock()
_holders: list[list[tuple[LibController, int]]] = []
_this_thread = threading.local()


@cache
def _blas() -> list[LibController]:
    import scipy.linalg  # noqa: F401  (SciPy ships a second BLAS, which must be loaded to be found)

    # Having freed one large array, glibc keeps smaller ones for reuse. Otherwise each block's scratch arrays
    # may arrive as fresh pages, which makes a pass several times slower. Untouched, it takes no memory.
    np.empty(30 * 2**20, dtype=np.uint8)
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is the whole process's, so the last to leave restores it."""
    with _lock:
        threaded = [] if _holders else [(blas, n) for blas in _blas() if (n := blas.num_threads or 1) > 1]
        _holders.append(threaded)
        for library, _ in threaded:
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            for library, threads in _holders.pop():
                library.set_num_threads(threads)


@contextmanager
def worker_pool(size: int = CORES) -> Iterator[ThreadPoolExecutor]:
    """Threads that start no threads of their own. Leaving it drops the work that has not begun."""
    pool = ThreadPoolExecutor(size, initializer=lambda: setattr(_this_thread, "is_worker", True))
    with single_threaded_blas():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def stay_on_this_thread() -> Iterator[None]:
    """Treat this thread as a worker, for when another scheduler has shared out the cores already."""
    before, _this_thread.is_worker = getattr(_this_thread, "is_worker", False), True
    try:
        yield
    finally:
        _this_thread.is_worker = before


def map_on_threads(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """`function` of each item, in order. Called from one of its own workers, it stays on that thread."""
    if len(items) < 2 or getattr(_this_thread, "is_worker", False):
        return [function(item) for item in items]
    with worker_pool() as pool:
        return list(pool.map(function, items))


def stream_on_threads(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """The same results as they come, with no more of them waiting than there are threads."""
    if getattr(_this_thread, "is_worker", False):
        yield from map(function, items)
        return
    with worker_pool() as pool:
        waiting: deque[Future[U]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > CORES:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
