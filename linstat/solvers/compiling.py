"""Numba's compiler, as the inner loops use it. Importing it loads Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compiler(fastmath: set[str], inline: bool = False) -> Callable[[Any], Any]:
    """A decorator that compiles a function, and keeps the machine code if there is anywhere to write it."""
    compile_with = partial(njit, nogil=True, error_model="numpy", fastmath=fastmath, forceinline=inline)

    def compiled(function: Any) -> Any:
        try:
            return compile_with(cache=True)(function)
        except RuntimeError:  # neither the installation nor home is writable, as in many containers
            return compile_with(cache=False)(function)

    return compiled
