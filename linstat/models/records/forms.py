"""The forms that a saved value can take. Each codec turns a value into plain JSON, and plain JSON back."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from linstat.core.compact import Compact
from linstat.core.types import Array


class RecordError(ValueError):
    """Saved JSON that is not of the form expected. Its message follows "it" in a sentence."""


class Codec(NamedTuple):
    to_record: Callable[[Any], Any]
    from_record: Callable[[Any], Any]


class Attribute(NamedTuple):
    """The attribute behind a key, where their names differ."""

    name: str
    form: "Codec | Record"
    absent: Any = ...
    """What a record implies that was written before the key existed."""


class Record:
    """A JSON object with exactly these keys, each read from an attribute and passed back to `build`.

    The keys are the format. To rename an attribute, keep its key and give it an `Attribute`.

    >>> from fractions import Fraction
    >>> record = Record(Fraction, top=Attribute("numerator", COUNT), denominator=COUNT)
    >>> record.to_record(Fraction(1, 3)), record.from_record({"top": 2, "denominator": 5})
    ({'top': 1, 'denominator': 3}, Fraction(2, 5))
    """

    def __init__(self, build: Callable[..., Any], /, **keys: "Codec | Record | Attribute") -> None:
        self.build = build
        self.keys = {
            key: held if isinstance(held, Attribute) else Attribute(key, held) for key, held in keys.items()
        }

    def to_record(self, value: Any) -> dict[str, Any]:
        self._require_complete(value)
        return {key: form.to_record(getattr(value, name)) for key, (name, form, _) in self.keys.items()}

    def from_record(self, record: Any) -> Any:
        if unknown := _checked(record, dict).keys() - self.keys.keys():
            raise RecordError(f"has the unknown key {min(unknown)!r}")
        record = {key: held.absent for key, held in self.keys.items() if held.absent is not ...} | record
        if missing := self.keys.keys() - record.keys():
            raise RecordError(f"lacks the key {min(missing)!r}")
        return self.build(
            **{held.name: held.form.from_record(record[key]) for key, held in self.keys.items()}
        )

    def _require_complete(self, value: Any) -> None:
        """A field with no key would come back as its default, in silence."""
        kept = {held.name for held in self.keys.values()}
        for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
            if field.name not in kept and field.metadata.get("saved", True):
                raise TypeError(
                    f"{type(value).__name__}.{field.name} has no key in its record. See docs/saved-fits.md."
                )


def optional(form: Codec | Record) -> Codec:
    """The form, or null."""
    return Codec(
        lambda value: None if value is None else form.to_record(value),
        lambda record: None if record is None else form.from_record(record),
    )


def tuple_of(form: Codec | Record) -> Codec:
    """A JSON list."""
    return Codec(
        lambda values: [form.to_record(value) for value in values],
        lambda records: tuple(form.from_record(record) for record in _checked(records, list)),
    )


def dict_of(form: Codec | Record) -> Codec:
    """A JSON object whose keys are data, such as the names of columns."""
    return Codec(
        lambda values: {key: form.to_record(value) for key, value in values.items()},
        lambda records: {key: form.from_record(record) for key, record in _checked(records, dict).items()},
    )


def one_of(key: str, records: Mapping[str, Record]) -> Codec:
    """One of several records, each built by its own class, and told apart by the text under `key`."""
    tags = {record.build: tag for tag, record in records.items()}

    def to_record(value: Any) -> dict[str, Any]:
        tag = tags[type(value)]
        return {key: tag} | records[tag].to_record(value)

    def from_record(record: Any) -> Any:
        rest = dict(_checked(record, dict))
        if (tag := _checked(rest.pop(key, None), str)) not in records:
            raise RecordError(f"has the unknown {key} {tag!r}")
        return records[tag].from_record(rest)

    return Codec(to_record, from_record)


def _checked(record: Any, *kinds: type) -> Any:
    if type(record) not in kinds:
        raise RecordError(f"has a {type(record).__name__} where a {kinds[0].__name__} belongs")
    return record


def _plain(value: Any) -> Any:
    """Nested numbers, text and sequences as strict JSON holds them, with "inf" and "nan" as text."""
    if hasattr(value, "items"):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    exact = math.isfinite(value) if isinstance(value, float) else isinstance(value, int | None)
    return value if exact else str(value)


def _to_number(record: Any) -> float:
    return float(record) if record in ("inf", "-inf", "nan") else _checked(record, float, int)


_ELEMENTS = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


def _from_array(array: Array) -> dict[str, Any]:
    if isinstance(array, Compact):
        parts = array.sparse.data, array.sparse.indices, array.sparse.indptr, array.left, array.right
        return {"compact": list(map(_from_array, parts))}
    array = np.asarray(array)
    # BLAS rounds differently for the two orders, and a loaded fit is to predict the very same floats.
    order: Any = "F" if np.isfortran(array) else "C"
    values = array.ravel(order).tolist()
    return {
        "type": _ELEMENTS[array.dtype.kind],
        "shape": list(array.shape),
        "order": order,
        "values": values if np.isfinite(array).all() else _plain(values),
    }


def _to_compact(compact: tuple[Array, ...]) -> Compact:
    from scipy.sparse import csr_array

    *entries, left, right = compact
    sparse = csr_array(tuple(entries), (len(left), right.shape[1]))
    sparse.check_format(full_check=True)
    return Compact(sparse, left, right)


def _to_array(type: str, shape: tuple[int, ...], order: Any, values: list[Any]) -> Array:
    if type not in _ELEMENTS.values() or order not in ("C", "F") or len(values) != math.prod(shape):
        raise RecordError("has a malformed array")
    return np.array(values, type).reshape(shape, order=order)


TEXT = Codec(str, lambda record: _checked(record, str))
FLAG = Codec(bool, lambda record: _checked(record, bool))
COUNT = Codec(int, lambda record: _checked(record, int))
NUMBER = Codec(_plain, _to_number)
PLAIN = Codec(_plain, lambda record: record)
TEXTS = tuple_of(TEXT)
_DENSE = Record(_to_array, type=TEXT, shape=tuple_of(COUNT), order=TEXT, values=PLAIN)
_COMPACT = Record(_to_compact, compact=tuple_of(_DENSE))
ARRAY = Codec(
    _from_array,
    lambda record: (_COMPACT if "compact" in _checked(record, dict) else _DENSE).from_record(record),
)
