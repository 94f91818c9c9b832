"""Lets a Dask worker reuse its scratch memory during a pass.

Dask starts workers with glibc told to hand freed memory straight back to the system. Every block's
temporary arrays then arrive as fresh pages, which doubles the time of an iterative fit.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_GLIBC_MMAP_THRESHOLD = 128 * 1024

_lock = threading.Lock()
_passes_running = 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep up to 64 MB of freed memory. The setting is the process's, so the last to leave restores it."""
    global _passes_running
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mmap = os.environ.get("MALLOC_MMAP_THRESHOLD_", str(_GLIBC_MMAP_THRESHOLD))
    if not (trim.isdigit() and mmap.isdigit() and platform.libc_ver()[0] == "glibc"):
        yield
        return
    with _lock:
        _passes_running += 1
        _set(64 * 2**20, 32 * 2**20)
    try:
        yield
    finally:
        with _lock:
            _passes_running -= 1
            if not _passes_running:
                _set(int(trim), int(mmap))


def _set(trim: int, mmap: int) -> None:
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, trim)
    mallopt(_MMAP_THRESHOLD, mmap)
