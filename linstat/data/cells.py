"""One column of one chunk, on its way from cells to numbers or levels.

`scan` converts what is plainly numbers, keeps each different text of the rest once, and gathers evidence.
When the whole column is decided, `settle` reads those texts.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linstat.core.limits import LEVELS
from linstat.core.types import Array
from linstat.data.reading import BOOLEANS, WAYS, Cell, Evidence, Form, Reading, Seen
from linstat.data.spelling import COMMA, POINT, Notation, meaning, tidy
from linstat.data.table import Column

_CODE = r"^0\d+$|^\d{16,}$"
_PER_DAY = {"s": 86400, "ms": 86400 * 10**3, "us": 86400 * 10**6, "ns": 86400 * 10**9}
_PROBE = 32
"""Arrow words an error for every cell that it cannot cast, so a few are tried before all are."""

Locate = Callable[[int, str], Cell]


def is_number(kind: pa.DataType) -> bool:
    """Whether a stored type holds plain numbers."""
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def has_codes(cells: pa.Array) -> bool:
    """Whether some cells, such as 007, would lose digits as numbers."""
    if pa.types.is_integer(cells.type):
        return any(abs(end or 0) > 2**53 for end in pc.min_max(cells).as_py().values())
    return _is_text(cells.type) and bool(
        pc.any(pc.match_substring_regex(cells.cast(pa.large_string()), _CODE)).as_py()
    )


def scan(
    cells: pa.Array, notation: Notation, locate: Locate, written: bool, keep_text: bool
) -> tuple[pa.Array, Evidence]:
    """A column as float64 or as a dictionary of texts, and what it showed."""
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), pa.float64()), {}
    if not (written or keep_text) and (converted := _converted(cells, notation)):
        values, form = converted
        if codes := notation.missing_numbers if form.kind == "number" else None:
            values = np.where(np.isin(values, codes), np.nan, values)
        present = ~np.isnan(values)
        row, count = int(present.argmax()), int(np.count_nonzero(present))
        return pa.array(values), {form: Seen(count, locate(row, str(cells[row])))} if count else {}
    declared = pa.types.is_dictionary(cells.type)
    try:
        encoded = cells if declared else cells.dictionary_encode()
        texts = _as_text(encoded.dictionary)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(cells), pa.float64()), {Form("other"): Seen(1, locate(0, str(cells.type)))}
    level = Form("level") if written or declared else None
    if declared and (cells.type.ordered or not (texts == sorted(texts) or texts == in_order(texts))):
        order = tuple(dict.fromkeys(text for text in texts if text not in notation.missing))
        level = Form("level", order=order, firm=cells.type.ordered)
    forms = _forms(texts, notation, level)
    places = _codes(encoded)
    counts = np.bincount(places + 1, minlength=len(texts) + 1)[1:].tolist()
    members = defaultdict(list)
    for code, form in enumerate(forms):
        if counts[code]:
            members[form].append(code)
    evidence = {}
    for form, found in members.items():
        first = locate(int((places == found[0]).argmax()), texts[found[0]])
        shown = frozenset(texts[code] for code in found[: LEVELS + 1])
        evidence[form] = Seen(sum(counts[code] for code in found), first, shown)
    kept = [
        text if n and form.kind != "missing" else ""
        for text, form, n in zip(texts, forms, counts, strict=True)
    ]
    indices = encoded.indices if encoded.indices.type == pa.int32() else encoded.indices.cast(pa.int32())
    return pa.DictionaryArray.from_arrays(indices, pa.array(kept, pa.string()), safe=False), evidence


def settle(cells: pa.Array, reading: Reading) -> pa.Array:
    """A scanned column as float64, if that is what was decided."""
    if not (reading.numeric and pa.types.is_dictionary(cells.type)):
        return cells
    values = [meaning(text).values.get(reading.way, np.nan) for text in cells.dictionary.to_pylist()]
    return pa.array(np.array([*values, np.nan])[_codes(cells)])


def column(pieces: Sequence[pa.Array], reading: Reading) -> Column:
    """The settled pieces of a column, joined."""
    if reading.numeric:
        return _joined([piece.to_numpy(zero_copy_only=False) for piece in pieces])
    texts: list[list[str]] = [
        piece.dictionary.to_pylist() if pa.types.is_dictionary(piece.type) else [] for piece in pieces
    ]
    if reading.kind == "boolean":
        texts = [[BOOLEANS.get(text.lower(), "") for text in some] for some in texts]
    levels = reading.order or tuple(in_order(list(set().union(*texts) - {""})))
    code_of = {level: code for code, level in enumerate(levels)}
    size = np.min_scalar_type(-len(levels) - 2)
    codes = [
        np.array([*(code_of.get(text, -1) for text in some), -1], size)[_codes(piece)]
        if some
        else np.full(len(piece), -1, size)
        for piece, some in zip(pieces, texts, strict=True)
    ]
    dtype = (_remembered_dtype if len(levels) < 100 else pd.CategoricalDtype)(levels, bool(reading.order))
    return pd.Categorical.from_codes(_joined(codes), dtype=dtype, validate=False)


_remembered_dtype = lru_cache(maxsize=64)(pd.CategoricalDtype)
"""Making a dtype takes longer than reading a small column."""


def in_order(levels: list[str]) -> list[str]:
    """Sort levels, as numbers where they all are numbers.

    >>> in_order(["10", "2"]), in_order(["10", "2", "b"])
    (['2', '10'], ['10', '2', 'b'])
    """
    levels = sorted(levels)
    with suppress(ValueError):
        return sorted(levels, key=float)
    return levels


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _codes(cells: pa.DictionaryArray) -> Array:
    """Each cell's place in the dictionary, or -1."""
    indices = cells.indices
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(-1)
    return indices.to_numpy().astype(np.intp)


def _is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def _forms(texts: list[str], notation: Notation, level: Form | None) -> list[Form]:
    missing, codes = Form("missing"), notation.missing_numbers
    if level and not codes:
        return [missing if text in notation.missing else level for text in texts]

    def form(text: str) -> Form:
        kind, values, unit = read = meaning(text)
        number = values.get(notation.preferred(text) or POINT, values.get(POINT, values.get(COMMA)))
        if text in notation.missing or (kind == "number" and number in codes):
            return missing
        if level or not values:
            return level or Form("word" if kind == "gap" and not notation.gaps else kind)
        doubt = ((kind == "number" and notation.preferred(text)) or "") if read.doubtful else None
        return Form(kind, tuple(values), doubt, "any" if number == 0 and not unit else unit)

    return [form(text) for text in texts]


def _converted(cells: pa.Array, notation: Notation) -> tuple[Array, Form] | None:
    """The cells as numbers, if they are stored as such or Arrow can read them all."""
    kind = cells.type
    if is_number(kind):
        return _floats(cells), Form("number", WAYS["number"], converted=True)
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return _days(cells), Form("date", WAYS["date"], converted=True)
    if pa.types.is_duration(kind):
        return _days(cells), Form("number", WAYS["number"], unit="days", converted=True)
    if not _is_text(kind) or not any(
        re.search(r"\d", text or "0") for text in cells[:_PROBE].to_pylist()[:8]
    ):
        return None
    cells = cells.cast(pa.large_string()) if pa.types.is_string_view(kind) else cells
    ways = WAYS["number"]
    if notation.point == POINT:
        ways = (POINT,)
    elif pc.any(pc.match_substring(cells, POINT)).as_py():
        return None
    elif notation.comma == COMMA:
        cells, ways = pc.replace_substring(cells, COMMA, POINT), (COMMA,)
    # Arrow itself reads "nan" as missing, which is wrong only if the user has listed every missing value.
    numbers = _cast(cells, pa.float64()) if notation.gaps else None
    if numbers is None:
        cells = pc.ascii_trim_whitespace(cells)
        cells = pc.if_else(pc.is_in(cells, pa.array(notation.missing, cells.type)), None, cells)
        numbers = _cast(cells, pa.float64())
    if numbers is not None:
        return _floats(numbers), Form("number", ways, converted=True)
    times = _cast(cells, pa.timestamp("us"))
    return None if times is None else _converted(times, notation)


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:_PROBE].cast(kind)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _floats(cells: pa.Array) -> Array:
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # the direct cast is not rounded correctly
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _days(cells: pa.Array) -> Array:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    per_day = _PER_DAY[cells.type.unit]
    whole, rest = np.divmod(cells.view(pa.int64()).fill_null(0).to_numpy(), per_day)
    return np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, whole + rest / per_day)


def _as_text(values: pa.Array) -> list[str]:
    """Each value as a person would write it, and "" for a missing one."""
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        return ["" if np.isnan(x) else str(int(x) if x.is_integer() else x) for x in numbers]
    if pa.types.is_boolean(values.type):
        return [str(value) for value in values.to_pylist()]
    if _is_text(values.type):
        return [tidy(text or "") for text in values.to_pylist()]
    texts = [text or "" for text in values.cast(pa.string()).to_pylist()]
    if pa.types.is_timestamp(values.type):
        return [re.sub(r"( 00:00:00)?(\.0+)?$", "", text, count=1) for text in texts]
    return texts


def as_arrow(values: pd.Series) -> pa.Array:
    """A pandas column as cells. One of mixed Python objects becomes their text."""
    dtype = values.dtype
    if isinstance(dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    elif isinstance(dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    elif isinstance(dtype, pd.CategoricalDtype):
        names = pd.Series(dtype.categories)
        levels = as_arrow(names.astype(str) if names.dtype.kind == "O" else names)
        codes = values.array.codes
        return pa.DictionaryArray.from_arrays(codes, levels, mask=codes < 0, ordered=bool(dtype.ordered))
    elif dtype.kind == "c":
        return pa.StructArray.from_arrays([values.values.real, values.values.imag], ["real", "imaginary"])
    elif isinstance(dtype, pd.IntervalDtype):
        values = values.astype(str)
    try:
        cells = pa.array(values.array, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
        cells = pa.array(values.astype(str).array)
    return whole(cells)


def whole(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, with no copy if it is one already."""
    if isinstance(cells, pa.ChunkedArray):
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def undeclared(cells: pa.Array) -> pa.Array:
    """Arrow lists an unordered dictionary by first appearance, which must not pass for a declared order."""
    if not pa.types.is_dictionary(cells.type) or cells.type.ordered:
        return cells
    levels = cells.dictionary.cast(pa.large_string()) if _is_text(cells.dictionary.type) else cells.dictionary
    order = pc.sort_indices(levels)
    return pa.DictionaryArray.from_arrays(
        pc.sort_indices(order).cast(pa.int32()).take(cells.indices), levels.take(order)
    )
