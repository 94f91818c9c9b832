"""What a frame from `read` remembers of its file, in `DataFrame.attrs`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from xxhash import xxh3_64

from linstat.data.table import Loaded, Origin

_KEY = "linstat"


def remember(frame: pd.DataFrame, loaded: Loaded) -> None:
    """Attach the origin, as plain values that survive a trip through Parquet."""
    notes = {name: reading.notes for name, reading in loaded.readings.items() if reading.notes}
    own = {note for some in notes.values() for note in some}
    origin = replace(loaded.origin, notes=tuple(note for note in loaded.origin.notes if note not in own))
    digests = {name: digest(column) for name, column in frame.items()}
    record = {"origin": asdict(origin), "notes": notes, "digests": digests, "index": digest(frame.index)}
    frame.attrs[_KEY] = record
    _paths[origin.sha256] = loaded.paths


_paths: dict[str | None, tuple[Path, ...]] = {}
"""The files behind each digest. They stay out of `attrs`, which a saved frame would give away."""


def paths(data: Any) -> tuple[Path, ...]:
    """The files that a frame was read from."""
    record = data.attrs.get(_KEY) if isinstance(data, pd.DataFrame) else None
    return _paths.get(record["origin"]["sha256"], ()) if record else ()


def recall(frame: pd.DataFrame, names: Sequence[str]) -> Origin:
    """The origin of these columns. The file is named as their source only while they still equal it."""
    if not (record := frame.attrs.get(_KEY)):
        return Origin()
    stored = record["origin"]
    labels = {name: stored["labels"][name] for name in names if name in stored["labels"]}
    value_labels = {name: own for name, own in stored.get("value_labels", {}).items() if name in names}
    digests = record["digests"]
    if record["index"] != digest(frame.index) or any(
        name not in digests or name not in frame or digests[name] != digest(frame[name]) for name in names
    ):
        note = f"The table was read from {stored['name']} and changed afterwards."
        return Origin(notes=(note,), labels=labels, value_labels=value_labels)
    # Each later load finds dates for itself, and says so.
    own = [note for name in names if name not in stored["dates"] for note in record["notes"].get(name, ())]
    notes = (*stored["notes"], *own)
    return replace(Origin(**stored), notes=notes, labels=labels, dates=(), value_labels=value_labels)


def digest(values: pd.Series | pd.Index | pa.Array) -> str:
    """A fingerprint of a column's values and their order."""
    if isinstance(values, pa.Array):
        values = values.to_pandas()
    if isinstance(values, pd.RangeIndex):
        return repr(values)
    if values.dtype == np.float64:
        return xxh3_64(np.ascontiguousarray(values).data).hexdigest()
    return xxh3_64(pd.util.hash_pandas_object(values, index=False).to_numpy().data).hexdigest()
