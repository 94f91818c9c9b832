"""Columns of SPSS and Stata files that have both codes and labels, and the way from each to the other."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, listing
from linstat.data.columns.decision import ColumnType
from linstat.data.columns.spelling import POINT, meaning
from linstat.data.table import Chunk, Column, Loaded

Labels = Mapping[str, str]
"""The label of each code, in the order of the codes."""


def code_text(code: str | float) -> str:
    """A code as it is written.

    >>> code_text(2.0), code_text("Y")
    ('2', 'Y')
    """
    return code if isinstance(code, str) else repr(float(code) + 0.0).removesuffix(".0")


def has_numeric_codes(labels: Labels) -> bool:
    return all(_number(code) is not None for code in labels)


def labelled_where_complete(loaded: Loaded) -> Loaded:
    """Columns of codes as factors of their labels, where every value in the table has one."""
    labels = {
        name: own for name, own in loaded.origin.value_labels.items() if name not in loaded.origin.dates
    }
    if not labels:
        return loaded
    found = loaded.chunks.sum(partial(_codes_in_use, labels))
    readings, notes = dict(loaded.readings), []
    complete = [name for name, (used, unlabelled) in found.items() if used and not unlabelled]
    for name, (used, _) in found.items():
        if name in complete:
            readings[name] = ColumnType("text", order=tuple(labels[name].values()))
        elif used:
            pairs = _pairs({code: label for code, label in labels[name].items() if code in used})
            notes.append(f"Only some values of {name!r} have labels ({pairs}), so it keeps its codes.")
            readings[name] = replace(readings[name], notes=(*readings[name].notes, notes[-1]))
    return _noted(replace(as_labels(loaded, complete), readings=readings), notes)


def as_labels(loaded: Loaded, names: Iterable[str]) -> Loaded:
    """With these columns as factors of their labels. A code that has none is a level of its own."""
    return _converted(loaded, names, _to_labels)


def as_written_codes(loaded: Loaded, names: Iterable[str]) -> Loaded:
    """With these columns as factors of their codes."""
    return _converted(loaded, names, _to_written_codes)


def as_numeric_codes(loaded: Loaded, names: Iterable[str]) -> Loaded:
    """With the codes of these columns as numbers, and a note of what they stand for."""
    known = loaded.origin.value_labels
    names = [name for name in names if name in known and has_numeric_codes(known[name])]
    if not names:
        return loaded
    factors = loaded.chunks.first(partial(_factors_of_labels, {name: known[name] for name in names})) or []
    for name in factors:
        if any(_number(label) not in (None, _number(code)) for code, label in known[name].items()):
            raise DataError(
                f"{name} is needed as a number, but its labels are other numbers than its codes "
                f"({_pairs(known[name])}). Recode the column to the numbers that are meant."
            )
    notes = [f"{name!r} is used by its codes: {_pairs(known[name])}." for name in factors]
    return _noted(_converted(loaded, factors, _to_numbers), notes)


def _converted(loaded: Loaded, names: Iterable[str], convert: Callable[[Column, Labels], Column]) -> Loaded:
    labels = {name: loaded.origin.value_labels[name] for name in names if name in loaded.origin.value_labels}
    return replace(loaded, chunks=loaded.chunks.map(partial(_convert, convert, labels))) if labels else loaded


def _convert(
    convert: Callable[[Column, Labels], Column], labels: Mapping[str, Labels], chunk: Chunk
) -> Chunk:
    columns = chunk.columns | {name: convert(chunk.columns[name], own) for name, own in labels.items()}
    return replace(chunk, columns=columns, finite=chunk.finite.difference(labels))


def _to_labels(column: Column, labels: Labels) -> Column:
    if _holds_labels(column, labels):
        return column
    places, codes = _factorized(column, labels)
    levels = list(dict.fromkeys([*labels.values(), *(code for code in codes if code not in labels)]))
    recode = pd.Index(levels).get_indexer([labels.get(code, code) for code in codes])
    return pd.Categorical.from_codes(np.append(recode, -1)[places], levels, ordered=True)


def _to_written_codes(column: Column, labels: Labels) -> Column:
    if not (isinstance(column, pd.Categorical) and _holds_labels(column, labels)):
        return column
    return column.rename_categories({label: code for code, label in labels.items()})


def _to_numbers(column: Column, labels: Labels) -> Column:
    places, codes = _factorized(_to_written_codes(column, labels), labels)
    return np.array([*map(_number, codes), np.nan], dtype=float)[places]


def _holds_labels(column: Column, labels: Labels) -> bool:
    return (
        isinstance(column, pd.Categorical)
        and bool(column.ordered)
        and set(column.categories) <= set(labels.values())
    )


def _factors_of_labels(labels: Mapping[str, Labels], chunk: Chunk) -> list[str]:
    return [name for name, own in labels.items() if _holds_labels(chunk.columns[name], own)]


def _codes_in_use(labels: Mapping[str, Labels], chunk: Chunk) -> dict[str, tuple[list[str], int]]:
    """For each column, the codes with a label that occur, and the count of those without."""
    found = {}
    for name, own in labels.items():
        codes = _factorized(chunk.columns[name], own)[1]
        used = [code for code in codes if code in own]
        found[name] = used, len(codes) - len(used)
    return found


def _factorized(column: Column, labels: Labels) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the codes that occur, or -1, and those codes as `labels` spells them."""
    places, values = pd.factorize(column)
    spellings = {_number(code): code for code in labels}
    return places, [spellings.get(value) or code_text(value) for value in values.tolist()]


def _number(text: str) -> float | None:
    read = meaning(text)
    return read.values.get(POINT) if read.kind == "number" and not read.unit else None


def _pairs(labels: Labels) -> str:
    return listing((f"{code} is {label!r}" for code, label in labels.items()), most=12)


def _noted(loaded: Loaded, notes: list[str]) -> Loaded:
    return replace(loaded, origin=replace(loaded.origin, notes=(*loaded.origin.notes, *notes)))
