"""Errors that a user can mend. Each message names the column, row or token, and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeGuard


class LinstatError(Exception):
    """The input is invalid, and the message says how to correct it."""


class DataError(LinstatError):
    """The table, or an option that refers to it, cannot be used as it is."""


class FormulaError(LinstatError):
    """A formula, hypothesis or expression cannot be read."""


class SeparationError(LinstatError):
    """The likelihood has no maximum, because some outcomes are predicted perfectly."""

    loglik: float = float("-inf")
    """The highest that the search saw, where it is known."""


class ConvergenceError(LinstatError):
    """A solver stopped short of the maximum. `history` holds the path that it took."""

    def __init__(self, message: str, history: Any = None) -> None:
        super().__init__(message)
        self.history = history


def listing(names: Iterable[object], last: str = "and", most: int = 8) -> str:
    """Join names for a sentence.

    >>> listing(["a", "b", "c"])
    'a, b and c'
    >>> listing(range(10), most=3)
    '0, 1, 2 and 7 more'
    """
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them all when none is near.

    >>> suggestion("Wieght", ["height", "weight"])
    "Did you mean 'weight'?"
    """
    folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from {listing(map(repr, folded.values()), 'or', most=20)}."


def is_number(value: object) -> TypeGuard[float]:
    """Whether an option is a real number. True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool)


def read_count(option: str, value: object, least: int, most: int | None = None) -> int:
    """An option that must be a whole number within bounds."""
    if not (is_number(value) and isinstance(value, Integral) and least <= value <= (most or value)):
        limit = f" to {most:,}" if most else ""
        raise DataError(f"{option} is a whole number from {least}{limit}; it cannot be {value!r}.")
    return int(value)


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value of `option` that is not among its choices."""
    known = list(choices)
    if value not in known:
        raise DataError(f"{option} cannot be {value!r}. {suggestion(str(value), known)}")
