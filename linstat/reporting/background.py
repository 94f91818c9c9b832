"""Work done in a second process while this one draws.

Most of a small fit's verification is importing statsmodels and SymPy, which no thread can overlap.
Only the command line forks: a library must not copy its caller's process.
"""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing.connection import Pipe
from typing import TypeVar

from linstat.core.system.process import may_fork
from linstat.core.system.progress import listener
from linstat.core.system.threads import CORES

T = TypeVar("T")

_first = threading.Lock()
"""Only a process's first report forks. A child's imports die with it, so a loop would repeat them."""


@contextmanager
def beside(work: Callable[[], T], shareable: bool) -> Iterator[Callable[[], T]]:
    """Start `work` in a forked child where that is safe, and give a function that waits for its result.

    Elsewhere, or if the child fails, that function does the work itself, and so raises its errors.
    """
    if not (shareable and may_fork.get() and _is_safe() and _first.acquire(blocking=False)):
        yield cache(work)
        return
    ours, theirs = Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # it counts BLAS's threads
        try:
            child = os.fork()
        except OSError:
            child = None
    if child == 0:
        try:
            listener.set(None)
            theirs.send(work())
        finally:
            os._exit(0)  # past the parent's exit handlers, which own its temporary files
    theirs.close()

    @cache
    def result() -> T:
        try:
            return ours.recv()
        except (EOFError, OSError):
            return work()

    try:
        yield result
    finally:
        ours.close()
        if child:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _is_safe() -> bool:
    """Whether no other thread can hold a lock that the child needs. It never touches the progress bar's."""
    others = [thread for thread in threading.enumerate() if not type(thread).__module__.startswith("rich.")]
    reaped_by_us = sys.platform == "linux" and signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
    return reaped_by_us and CORES > 1 and len(others) == 1
