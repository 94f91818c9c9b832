"""A file, a folder or a glob as one table: in memory if it fits, else streamed, or on a cluster."""

import re
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from operator import methodcaller
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from linstat.core.errors import DataError, suggestion
from linstat.core.parts import InMemory, Parts
from linstat.core.system.files import STANDARD_INPUT
from linstat.core.system.progress import announce
from linstat.data import pieces, value_labels
from linstat.data.formats.reader import Reader, Size, Task
from linstat.data.formats.stored import Stored
from linstat.data.index import WHOLE_INDEX
from linstat.data.options import Options
from linstat.data.pieces import Piece, Source
from linstat.data.streamed import WORKERS, Streamed, spilled
from linstat.data.table import DataTable, Loaded, Origin, changed

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "feather",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_SIGNATURES |= {b"$FL2": "sav", b"$FL3": "sav", b"<stata_dta>": "dta", b"HEADER RECORD*": "xport"}
_SIGNATURES |= {bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat"}
_SUFFIXES = {".dta": "dta", ".por": "por", ".parquet": "parquet", ".xlsx": "workbook", ".ods": "workbook"}
_FOREIGN = {
    ".json",
    ".jsonl",
    ".xml",
    ".html",
    ".rds",
    ".rda",
    ".rdata",
    ".pkl",
    ".npy",
    ".npz",
    ".h5",
    ".docx",
}
_IN_FOLDERS = ({".parquet", ".pq"}, {".feather", ".arrow"}, {".csv", ".tsv"}, {".txt", ".dat"})

_COPIES = 3
"""Loading and fitting hold about this many copies of the columns at their peak."""
_PIECE = 12 * 2**20
_REMOTE_PIECE = 64 * 2**20
_HASHED_UP_TO = 2**30


class FileTable(DataTable):
    def __init__(self, path: str, options: Options, budget: int, scheduler: str | None = None) -> None:
        self.options, self.budget, self.client = options, budget, None
        self.name, self.files = _find(path)
        files = self.files
        self.paths = (STANDARD_INPUT,) if path == "-" else tuple(each.path for each in files if each.path)
        self.stamps = [stored.stamp() for stored in files]
        self.readers = [_reader(stored, options) for stored in files]
        self.folder_columns = [_partition(reader) for reader in self.readers]
        self.known = [
            {*reader.names, *own} for reader, own in zip(self.readers, self.folder_columns, strict=True)
        ]
        self._names = list(
            dict.fromkeys([x for reader in self.readers for x in reader.names] + [*self.folder_columns[0]])
        )
        self.has_row_names = all(reader.has_row_names for reader in self.readers)
        if scheduler is not None:
            from linstat.data import dask

            self.client = dask.connect(scheduler)

    @property
    def names(self) -> Sequence[str]:
        return self._names

    @property
    def index_names(self) -> Sequence[str]:
        return (WHOLE_INDEX,) if self.has_row_names else ()

    def unknown(self, name: str) -> str:
        reader = self.readers[0]
        how = [note for note in reader.notes if "header" in note or "sheet" in note]
        nearest = super().unknown(name)
        return (
            nearest
            if nearest.startswith("Did") and not how
            else " ".join([nearest, *how, reader.advice]).strip()
        )

    def fits_in_memory(self, names: Sequence[str]) -> bool:
        cells = max(len(names), 1) * sum(reader.rows() for reader in self.readers)
        return not self.client and _COPIES * 8 * cells <= self.budget

    def close(self) -> None:
        if self.client:
            self.client.close()

    def load(
        self,
        names: Sequence[str],
        as_written: Collection[str] = (),
        lenient: bool = False,
        factors: Collection[str] = (),
    ) -> Loaded:
        self.require(names)
        for stored, known in zip(self.files, self.known, strict=True):
            if absent := [name for name in names if name not in known]:
                raise DataError(
                    f"{stored.name} has no column {absent[0]!r}, which other files of {self.name} have."
                )
        announce(f"Reading {self.name}")
        row_bytes, fits = 8 * max(len(names), 1), self.fits_in_memory(names)
        keep: Callable[[Parts[Piece]], Parts[Piece]] | None
        if self.client:
            read = partial(self._on_cluster, Size(_REMOTE_PIECE, _REMOTE_PIECE // row_bytes))
            keep = methodcaller("kept")
        elif fits:
            read = partial(self._here, Size(self.budget // 16, max(_PIECE // row_bytes, 1000)))
            keep = _gathered
        else:
            # A piece is held as text, as columns and as a design, by each worker and by the reader.
            share = min(self.budget // (8 * (WORKERS + 2)), _PIECE)
            read = partial(self._here, Size(share, max(share // row_bytes, 1)))
            keep = None if all(reader.rereadable for reader in self.readers) else spilled
        numbers = [name for name in names if all(name in reader.numbers for reader in self.readers)]
        origin = self._origin(names)
        lettered = (
            name for name, own in origin.value_labels.items() if not value_labels.has_numeric_codes(own)
        )
        written = {*as_written, *lettered}
        with ThreadPoolExecutor(1) as aside:
            digest = aside.submit(lambda: self._sha256 if fits else None)
            loaded = pieces.load(Source(read, origin, keep, numbers), names, written, lenient, factors)
        loaded = value_labels.labelled_where_complete(loaded)
        loaded = replace(loaded, origin=replace(loaded.origin, sha256=digest.result()))
        return replace(
            loaded, paths=self.paths, unchanged=None if keep in (_gathered, spilled) else self._unchanged
        )

    def _here(self, size: Size, names: Sequence[str]) -> Parts[Piece]:
        def tasks() -> Generator[Task, None, None]:
            self._check()
            for reader, own in zip(self.readers, self.folder_columns, strict=True):
                for task in reader.tasks([name for name in names if name not in own], size):
                    yield partial(_completed, task, names, own, self.has_row_names)
            self._check()

        return Streamed(tasks)

    def _on_cluster(self, size: Size, names: Sequence[str]) -> Parts[Piece]:
        from linstat.data import dask

        self._check()
        tasks = [
            partial(_all_completed, task, names, own, self.has_row_names)
            for reader, own in zip(self.readers, self.folder_columns, strict=True)
            for task in reader.remote_tasks([name for name in names if name not in own], size)
        ]
        return dask.of_tasks(tasks, self.client)

    def _unchanged(self) -> bool:
        return self.stamps == [stored.stamp() for stored in self.files]

    def _check(self) -> None:
        if not self._unchanged():
            raise changed(self.name)

    @cached_property
    def _sha256(self) -> str | None:
        first, *rest = self.files
        return None if rest or first.size > _HASHED_UP_TO else first.sha256()

    def _origin(self, names: Sequence[str]) -> Origin:
        notes = [f"The table is {len(self.files):,} files, one after another."] if len(self.files) > 1 else []
        notes += dict.fromkeys(note for reader in self.readers for note in reader.notes)
        labels = self.readers[0].labels
        return Origin(
            name=self.name,
            notes=tuple(notes),
            labels={name: labels[name] for name in names if name in labels},
            options=self.options.given(),
            numbered=not self.has_row_names,
            value_labels={name: own for name in names if (own := self._value_labels(name))},
        )

    def _value_labels(self, name: str) -> dict[str, str]:
        """The labels of a column's codes, on which all files must agree."""
        first, *others = self.readers
        joined = dict(first.value_labels.get(name, {}))
        for reader in others:
            taken = set(joined.values())
            for code, label in reader.value_labels.get(name, {}).items():
                if joined.get(code, label) != label or (code not in joined and label in taken):
                    raise DataError(
                        f"In {reader.stored.name}, code {code} of {name!r} is {label!r}, which other files "
                        f"of {self.name} label or code differently. Recode them alike."
                    )
                joined[code] = label
        return joined


def _gathered(parts: Parts[Piece]) -> Parts[Piece]:
    return InMemory(tuple(parts.sum(lambda piece: [piece])))


def _completed(task: Task, names: Sequence[str], own: dict[str, str], has_row_names: bool) -> Piece:
    """A file's piece, with the columns that its folders' names give."""
    piece = task()
    extra = {name: pa.repeat(own[name], piece.size) for name in names if name not in piece.cells}
    return replace(piece, cells=piece.cells | extra, index=piece.index if has_row_names else None)


def _all_completed(task: Callable[[], list[Piece]], *details: Any) -> list[Piece]:
    return [_completed(partial(replace, piece), *details) for piece in task()]


def _partition(reader: Reader) -> dict[str, str]:
    """The columns in a path such as year=2024/part-0.parquet."""
    pairs = (unquote(folder).partition("=") for folder in Path(reader.stored.name).parent.parts)
    return {
        key: value.replace("__HIVE_DEFAULT_PARTITION__", "")
        for key, equals, value in pairs
        if equals and key not in reader.names
    }


def _find(text: str) -> tuple[str, list[Stored]]:
    """What to call the table, and its files."""
    if text == "-":
        return "standard input", [Stored.standard_input()]
    if re.match(r"\w\w+://", text):
        raise DataError(f"linstat reads local files only. Download {text} first.")
    path = Path(text).expanduser()
    try:
        if path.is_dir():
            inside = [
                x for x in path.rglob("*") if not any(part[0] in "._" for part in x.relative_to(path).parts)
            ]
            kinds = ([x for x in inside if Stored(x.name).suffix in suffixes] for suffixes in _IN_FOLDERS)
            root, found = path, next(filter(None, ([x for x in kind if x.is_file()] for kind in kinds)), [])
            if not found:
                raise DataError(
                    f"The folder {text} holds no Parquet, Feather or CSV file. Name the file to read."
                )
        elif path.exists():
            return path.name, [Stored.of(path, path.name)]
        else:
            root = next((folder for folder in path.parents if folder.is_dir()), Path())
            pattern = str(path.relative_to(root))
            found = [x for x in root.glob(pattern) if x.is_file() and not x.name.startswith(".")]
            if not found:
                if re.search(r"\s~\s", text):
                    raise DataError(f"{text!r} is a formula, where the data should be. Swap the two.")
                near = suggestion(path.name, (x.name for x in root.iterdir()))
                raise DataError(f"There is no file {text}." + (f" {near}" if near.startswith("Did") else ""))
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {text[:200]!r}: {getattr(error, 'strerror', error)}.") from error
    # Part 2 comes before part 10.
    found.sort(key=lambda x: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(x)))
    found = [x for x in found if x.stat().st_size] or found
    return path.resolve().name, [Stored.of(x, x.relative_to(root).as_posix()) for x in found]


def _reader(stored: Stored, options: Options) -> Reader:
    """The reader for a file's first bytes or, failing them, its extension."""
    if stored.suffix in _FOREIGN:
        raise DataError(f"linstat does not read {stored.suffix} files. Save {stored.name} as CSV or Parquet.")
    with stored.open() as stream:
        first = stream.read(16)
    if not first:
        raise DataError(f"{stored.name} is empty.")
    kind = next((kind for start, kind in _SIGNATURES.items() if first.startswith(start)), None)
    match kind or _SUFFIXES.get(stored.suffix):
        case None:
            from linstat.data.formats.delimited import Delimited

            return Delimited(stored, options)
        case "workbook":
            from linstat.data.formats.workbook import Workbook

            return Workbook(stored.unpacked(), options)
        case "parquet" | "feather" as kind:
            from linstat.data.formats.columnar import Feather, Parquet

            return (Parquet if kind == "parquet" else Feather)(stored.unpacked(), options)
        case kind:
            from linstat.data.formats.labelled import Labelled

            return Labelled(stored.unpacked(), options, kind)
