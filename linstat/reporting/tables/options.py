"""Checks of the options that `describe` and `table` share."""

from collections.abc import Collection, Iterable, Mapping

from linstat.core.errors import DataError, read_count, suggestion

MOST_DIGITS = 12


def as_list(names: str | Iterable[str] | None, option: str) -> list[str]:
    """One name or several."""
    if names is None:
        return []
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise DataError(f'{option} is a name or a list of names, as in ["age", "sex"].')
    return listed


def checked_labels(labels: Mapping[str, str] | None, known: Collection[str]) -> dict[str, str]:
    """Labels may cover a whole table's columns, but a set that labels nothing here is a mistake."""
    if labels is None:
        return {}
    if not isinstance(labels, Mapping):
        raise DataError('labels gives each column its label, as in {"bmi": "Body mass index"}.')
    if labels and not set(labels) & set(known):
        first = str(next(iter(labels)))
        raise DataError(f"labels names {first!r}, which is not used here. {suggestion(first, known)}")
    return {name: str(label) for name, label in labels.items()}


def require_digits(digits: int | None) -> None:
    if digits is not None:
        read_count("digits", digits, 0, MOST_DIGITS)
