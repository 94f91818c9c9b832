"""Columns that Arrow turns into numbers in one step, without a look at each cell in Python."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linstat.core.types import Array
from linstat.data.columns.decision import WAYS, Form
from linstat.data.columns.spelling import COMMA, POINT, Notation, decimal_marks

Converted = tuple[Array, Form, frozenset[str]]
"""The numbers, their form, and a cell that shows grouped thousands if there is one."""

_PER_DAY = {"s": 86400, "ms": 86400 * 10**3, "us": 86400 * 10**6, "ns": 86400 * 10**9}
_PROBE = 32
"""Arrow words an error for every cell that it cannot cast, so a few are tried before all are."""


def is_number(kind: pa.DataType) -> bool:
    """Whether a stored type holds plain numbers."""
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def is_text(kind: pa.DataType) -> bool:
    """Whether a stored type is one of Arrow's strings."""
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def at_once(cells: pa.Array, notation: Notation) -> Converted | None:
    """The cells as float64, if they are stored as numbers or dates, or are all written in one usual way."""
    kind = cells.type
    if is_number(kind):
        return _as(floats(cells), "number")
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return _as(_days(cells), "date")
    if pa.types.is_duration(kind):
        return _as(_days(cells), "number", unit="days")
    if not is_text(kind) or not re.search(r"\d", "".join(text or "0" for text in cells[:8].to_pylist())):
        return None
    cells = cells.cast(pa.large_string()) if pa.types.is_string_view(kind) else cells
    if plain := _plain(cells, notation):
        return plain
    cells = pc.ascii_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(notation.missing, cells.type)), None, cells)
    return _plain(cells, notation) or _dressed(cells, notation) or _iso_dates(cells)


def _as(values: Array, kind: str, mark: str | None = None, unit: str = "", shown: str = "") -> Converted:
    form = Form(kind, (mark,) if mark else WAYS[kind], unit=unit, converted=True)
    return values, form, frozenset([shown] if shown else [])


def _plain(cells: pa.Array, notation: Notation) -> Converted | None:
    """Numbers with at most a decimal mark."""
    mark = POINT if notation.point == POINT else None
    if not mark and pc.any(pc.match_substring(cells, POINT)).as_py():
        return None
    if not mark and notation.comma == COMMA:
        cells, mark = pc.replace_substring(cells, COMMA, POINT), COMMA
    numbers = cast(cells, pa.float64())
    return None if numbers is None else _as(floats(numbers), "number", mark)


def _dressed(cells: pa.Array, notation: Notation) -> Converted | None:
    """Numbers with grouped thousands, or with one unit on every cell, where the decimal mark is known."""
    first = cells.drop_null()[:_PROBE].to_pylist()
    marks = {notation.point} if notation.point == notation.comma else decimal_marks(first)
    found = first and re.fullmatch(r"-?([$€£]?)-?[\d.,]+( ?[%€]|)", first[0])
    if not found or all(found.groups()) or len(marks) != 1 or not (mark := marks.pop()):
        return None
    (before, after), group = found.groups(), COMMA if mark == POINT else POINT
    digits = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d+)?"
    if not pc.all(pc.match_substring_regex(cells, f"^-?{re.escape(before)}-?{digits}{after}$")).as_py():
        return None
    grouped = cells.filter(pc.match_substring(cells, group))[:1].to_pylist()
    for old, new in ((before + after, ""), (group, ""), (mark, POINT)):
        cells = pc.replace_substring(cells, old, new) if old else cells
    numbers = cast(cells, pa.float64())
    unit = (before + after).strip()
    return None if numbers is None else _as(floats(numbers), "number", mark, unit, "".join(grouped))


def _iso_dates(cells: pa.Array) -> Converted | None:
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (times := cast(cells, kind)) is not None:
            return _as(_days(times), "date")
    return None


def cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The cells as another type, or None if any of them does not fit it."""
    try:
        cells[:_PROBE].cast(kind)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def floats(cells: pa.Array) -> Array:
    """Stored numbers of any type as float64, with NaN where they are missing."""
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # by way of its digits, a decimal gets the nearest float
    if cells.type != pa.float64():
        cells = cells.cast(pa.float64(), safe=False)
    return cells.to_numpy(zero_copy_only=False)


def _days(cells: pa.Array) -> Array:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    per_day = _PER_DAY[cells.type.unit]
    whole, rest = np.divmod(cells.view(pa.int64()).fill_null(0).to_numpy(), per_day)
    return np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, whole + rest / per_day)
