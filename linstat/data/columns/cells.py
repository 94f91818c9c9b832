"""One column of one chunk, on its way from cells to numbers or levels.

`scan` converts what is plainly numbers, keeps each different text of the rest once, and gathers evidence.
When the whole column is decided, `settle` reads those texts.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linstat.core.errors import DataError
from linstat.core.integers import distinct_integers
from linstat.core.limits import LEVELS
from linstat.core.types import Array
from linstat.data.columns.casting import at_once, cast, floats, is_text
from linstat.data.columns.decision import Cell, CellsSeen, ColumnType, Evidence, Form
from linstat.data.columns.spelling import Notation, is_plainly_word, meaning, tidy
from linstat.data.table import Column

_CODE = r"^0\d+$|^-?\d{16,}$"

Locate = Callable[[int, str], Cell]


def has_codes(cells: pa.Array) -> bool:
    """Whether some cells, such as 007, would lose digits as numbers."""
    if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
        return any(abs(end or 0) > 2**53 for end in pc.min_max(cells).as_py().values())
    return is_text(cells.type) and bool(
        pc.any(pc.match_substring_regex(cells.cast(pa.large_string()), _CODE)).as_py()
    )


def scan(
    cells: pa.Array, notation: Notation, locate: Locate, written: bool, keep_text: bool, factor: str | None
) -> tuple[pa.Array, Evidence]:
    """A column as float64 or as a dictionary of texts, and what it showed.

    `factor` is its name if, unless it is numbers, it will be a factor, which has a limit to its levels.
    """
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), pa.float64()), {}
    if not (written or keep_text) and (converted := at_once(cells, notation)):
        values, form, shown = converted
        values = _without_codes(values, notation) if form.kind == "number" else values
        present = ~np.isnan(values)
        row, count = int(present.argmax()), int(np.count_nonzero(present))
        return pa.array(values), {
            form: CellsSeen(count, locate(row, str(cells[row])), shown)
        } if count else {}
    declared = pa.types.is_dictionary(cells.type)
    try:
        encoded = cells if declared else cells.dictionary_encode()
        if factor and not declared:
            _require_few_levels(factor, encoded.dictionary, written)
        texts = _as_text(encoded.dictionary)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(cells), pa.float64()), {Form("other"): CellsSeen(1, locate(0, str(cells.type)))}
    level = Form("level") if written or declared else None
    if declared and (cells.type.ordered or not (texts == sorted(texts) or texts == in_order(texts))):
        order = tuple(dict.fromkeys(text for text in texts if text not in notation.missing))
        level = Form("level", order=order, firm=cells.type.ordered)
    forms = _forms(texts, notation, level)
    places = _codes(encoded)
    counts = np.bincount(places + 1, minlength=len(texts) + 1)[1:]
    members: dict[Form, list[int]] = defaultdict(list)
    for form, run in groupby(np.flatnonzero(counts).tolist(), forms.__getitem__):
        members[form].extend(run)
    evidence, kept = {}, np.where(counts, np.array(texts, dtype=object), "")
    for form, found in members.items():
        first = locate(int((places == found[0]).argmax()), texts[found[0]])
        shown = frozenset(texts[code] for code in found[: LEVELS + 1])
        evidence[form] = CellsSeen(int(counts[found].sum()), first, shown)
        if form.kind == "missing":
            kept[found] = ""
    indices = encoded.indices if encoded.indices.type == pa.int32() else encoded.indices.cast(pa.int32())
    return pa.DictionaryArray.from_arrays(indices, pa.array(kept, pa.string()), safe=False), evidence


def stored_numbers(cells: pa.Array, notation: Notation) -> pa.Array:
    """What `scan` makes of a column that is stored as numbers, with no look at its cells."""
    return pa.array(_without_codes(floats(cells), notation))


def settle(cells: pa.Array, reading: ColumnType) -> pa.Array:
    """A scanned column as float64, if that is what was decided."""
    if not (reading.numeric and pa.types.is_dictionary(cells.type)):
        return cells
    values = [meaning(text).values.get(reading.way, np.nan) for text in cells.dictionary.to_pylist()]
    return pa.array(np.array([*values, np.nan])[_codes(cells)])


def column(pieces: Sequence[pa.Array], reading: ColumnType) -> Column:
    """The settled pieces of a column, joined."""
    if reading.numeric:
        return _joined([piece.to_numpy(zero_copy_only=False) for piece in pieces])
    empty = pa.array([], pa.string())
    dictionaries = [piece.dictionary if pa.types.is_dictionary(piece.type) else empty for piece in pieces]
    texts = pa.concat_arrays(dictionaries)
    boolean = reading.kind == "boolean"
    if len(texts) < 100:
        dtype, recode = _remembered_coding(tuple(texts.to_pylist()), reading.order, boolean)
    else:
        dtype, recode = _coding(texts, reading.order, boolean)
    codes, start = [], 0
    for piece, size in zip(pieces, map(len, dictionaries), strict=True):
        own = np.concatenate([recode[start : start + size], recode[-1:]])
        codes.append(own[_codes(piece)] if size else own.repeat(len(piece)))
        start += size
    return pd.Categorical.from_codes(_joined(codes), dtype=dtype, validate=False)


def integer_levels(values: Array) -> pd.Categorical:
    """What `scan` and `column` make of whole numbers taken as written, with no look at each level.

    >>> integer_levels(np.array([10, 9, 10])).categories.tolist()
    ['9', '10']
    """
    numbers, codes = distinct_integers(values)
    levels = pd.Index(pa.array(numbers).cast(pa.string()).to_numpy(zero_copy_only=False), dtype=object)
    return pd.Categorical.from_codes(codes, levels, validate=False)


def _coding(texts: pa.Array, order: tuple[str, ...], boolean: bool) -> tuple[pd.CategoricalDtype, Array]:
    """The levels, and the code of each text followed by the code for missing."""
    texts = pc.utf8_capitalize(texts) if boolean else texts
    levels = pa.array(order) if order else _sorted(texts.filter(pc.not_equal(texts, "")).unique())
    codes = np.append(pc.index_in(texts, levels).fill_null(-1).to_numpy(), -1)
    dtype = pd.CategoricalDtype(pd.Index(pd.array(levels, dtype="str")), ordered=bool(order))
    return dtype, codes.astype(np.min_scalar_type(-len(levels) - 2))


@lru_cache(maxsize=64)
def _remembered_coding(
    texts: tuple[str, ...], order: tuple[str, ...], boolean: bool
) -> tuple[pd.CategoricalDtype, Array]:
    """Working out a few levels takes longer than the rest of reading a small table."""
    return _coding(pa.array(texts, pa.string()), order, boolean)


def in_order(levels: list[str]) -> list[str]:
    """Sort levels, as numbers where they all are numbers.

    >>> in_order(["10", "2"]), in_order(["10", "2", "b"])
    (['2', '10'], ['10', '2', 'b'])
    """
    return _sorted(pa.array(levels, pa.string())).to_pylist()


def _sorted(levels: pa.Array) -> pa.Array:
    levels = levels.sort()
    numbers = cast(levels, pa.float64())
    return levels if numbers is None else levels.take(pc.sort_indices(numbers))


def _require_few_levels(name: str, values: pa.Array, written: bool) -> None:
    """Refuse an id column before a million cells are read one by one, with room for rows to be dropped."""
    if len(values) > 5 * LEVELS and (written or not any(meaning(x).values for x in _as_text(values[:100]))):
        raise too_many_levels(name, len(values))


def too_many_levels(label: str, count: int) -> DataError:
    """The error for a factor past the limit."""
    return DataError(
        f"{label} has at least {count:,} levels, and the limit for a factor is {LEVELS:,}. "
        f"To absorb its fixed effects in ols or a Poisson glm, put it after a bar: y ~ x | {label}. "
        "If it labels the rows, leave it out of the formula, or give it as id or cluster."
    )


def _without_codes(values: Array, notation: Notation) -> Array:
    codes = notation.missing_numbers
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _codes(cells: pa.DictionaryArray) -> Array:
    """Each cell's place in the dictionary, or -1."""
    indices = cells.indices
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(-1)
    return indices.to_numpy().astype(np.intp)


def _forms(texts: list[str], notation: Notation, level: Form | None) -> list[Form]:
    missing, word, codes = Form("missing"), Form("word"), notation.missing_numbers
    if level and not codes:
        return [missing if text in notation.missing else level for text in texts]

    def form(text: str) -> Form:
        if text in notation.missing or is_plainly_word(text):
            return missing if text in notation.missing else level or word
        kind, values, unit = read = meaning(text)
        number = notation.number(text)
        if number in codes:
            return missing
        if level or not values:
            return level or Form("word" if kind == "gap" and not notation.gaps else kind)
        doubt = ((kind == "number" and notation.preferred(text)) or "") if read.doubtful else None
        return Form(kind, tuple(values), doubt, "any" if number == 0 and not unit else unit)

    return [form(text) for text in texts]


def _as_text(values: pa.Array) -> list[str]:
    """Each value as a person would write it, and "" for a missing one."""
    if pa.types.is_floating(values.type):
        # NumPy's scalars know how many digits a float32 has, and Python's floats are faster.
        numbers = values.to_numpy(zero_copy_only=False)
        numbers = numbers.tolist() if numbers.dtype == np.float64 else numbers
        return ["" if x != x else str(int(x) if x.is_integer() else x) for x in numbers]
    if pa.types.is_boolean(values.type):
        return [str(value) for value in values.to_pylist()]
    if is_text(values.type):
        return [tidy(text or "") for text in values.to_pylist()]
    texts = values.cast(pa.string()).fill_null("").to_numpy(zero_copy_only=False).tolist()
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
        values = _written_out(values)
    try:
        cells = pa.array(values.array, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
        cells = pa.array(_written_out(values).array, from_pandas=True)
    return whole(cells)


def _written_out(values: pd.Series) -> pd.Series:
    return values.astype(str).where(values.notna())  # pandas 2 would make the word "nan" of a missing value


def whole(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, with no copy if it is one already."""
    if isinstance(cells, pa.ChunkedArray):
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def undeclared(cells: pa.Array) -> pa.Array:
    """Arrow lists an unordered dictionary by first appearance, which must not pass for a declared order."""
    if not pa.types.is_dictionary(cells.type) or cells.type.ordered:
        return cells
    levels = cells.dictionary.cast(pa.large_string()) if is_text(cells.dictionary.type) else cells.dictionary
    order = pc.sort_indices(levels)
    return pa.DictionaryArray.from_arrays(
        pc.sort_indices(order).cast(pa.int32()).take(cells.indices), levels.take(order)
    )
