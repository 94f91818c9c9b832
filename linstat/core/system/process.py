"""The process belongs to whoever called linstat. Only the command line may treat it as its own."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

may_fork: ContextVar[bool] = ContextVar("may_fork", default=False)

_silenced: ContextVar[bool] = ContextVar("silenced", default=False)
_one_at_a_time = threading.RLock()


class _MatchesWhileSilenced(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _silenced.get()


class _SilencedWarning(Warning, metaclass=_MatchesWhileSilenced):
    """As a filter's category, it is any warning from inside `silenced`, and none from another thread."""


@contextmanager
def silenced(message: str = "") -> Iterator[None]:
    """Ignore this thread's warnings that start with a pattern, while other threads' are shown as before.

    `warnings.catch_warnings` would silence every thread, and for good if two of them overlap. The libraries
    that run in here use it themselves, so threads take turns.

    >>> with silenced("Glyph"):
    ...     warnings.warn("Glyph 20307 is missing")
    """
    filters: Any = warnings.filters
    entry = ("ignore", re.compile(message), _SilencedWarning, None, 0)
    with _one_at_a_time:
        token = _silenced.set(True)
        filters.insert(0, entry)
        try:
            yield
        finally:
            _silenced.reset(token)
            with suppress(ValueError):  # the caller has reset the filters meanwhile
                filters.remove(entry)
