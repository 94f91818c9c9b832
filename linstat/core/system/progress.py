"""Long work announces its stages; the command line decides whether anyone sees them."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(stage: str) -> None:
    """Say what is being worked on now, as in "Bootstrap resample 200 of 2,000"."""
    if listen := listener.get():
        listen(stage)
