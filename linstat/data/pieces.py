"""The one route from cells to chunks, for a frame, a file in memory, a stream and a cluster alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from linstat.core.errors import DataError
from linstat.core.parts import InMemory, Parts
from linstat.core.types import Array
from linstat.data.array_digest import is_finite
from linstat.data.columns import cells
from linstat.data.columns.decision import Cell, ColumnType, Evidence, decide
from linstat.data.columns.spelling import Notation
from linstat.data.table import Chunk, Loaded, Origin, changed

NUMBERS = ColumnType("number")


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows of a source, before anything is known of the others."""

    key: tuple[str, int]
    """The name of its file, and its place there."""
    size: int
    cells: dict[str, pa.Array]
    notation: Notation
    index: pd.Index | None = None
    lines: Sequence[int] | Array | None = None
    """Each row's line in a text file or a sheet."""
    notes: tuple[str, ...] = ()
    evidence: dict[str, Evidence] = field(default_factory=dict)
    codes: tuple[str, ...] = ()
    """Columns that would lose digits as numbers."""

    def locate(self, row: int, text: str) -> Cell:
        return Cell(self.key, row, text, None if self.lines is None else int(self.lines[row]))


@dataclass(frozen=True)
class Source:
    """Where pieces come from."""

    pieces: Callable[[Sequence[str]], Parts[Piece]]
    """The pieces that hold these columns."""
    origin: Origin
    keep: Callable[[Parts[Piece]], Parts[Piece]] | None = None
    """Stores pieces, if reading them again on each pass would cost more."""
    numbers: Collection[str] = ()
    """Columns stored as numbers throughout, which need no look before the first pass."""


class _Found(NamedTuple):
    """What some scanned pieces hold. Those of two pieces add up."""

    sizes: dict[tuple[str, int], int]
    evidence: dict[str, Evidence]
    notes: list[str]
    codes: list[str]
    notations: list[Notation]

    @classmethod
    def of(cls, piece: Piece) -> "_Found":
        return cls({piece.key: piece.size}, piece.evidence, [*piece.notes], [*piece.codes], [piece.notation])

    @property
    def starts(self) -> dict[tuple[str, int], int]:
        """The position of each piece's first row."""
        return dict(zip(self.sizes, accumulate(self.sizes.values(), initial=0), strict=False))


class _Survey(NamedTuple):
    scan: Callable[..., Piece]
    scanned: Parts[Piece]
    found: _Found
    types: dict[str, ColumnType]
    set_aside: dict[str, ColumnType]
    """What is wrong with each column that a lenient load took as written."""


def load(
    source: Source, names: Sequence[str], as_written: Collection[str], lenient: bool, factors: Collection[str]
) -> Loaded:
    """Survey the columns, decide what each is, and turn the pieces into chunks."""
    known = set() if source.keep or lenient else set(source.numbers) - set(as_written)
    survey = _survey(source, [name for name in names if name not in known], as_written, lenient, factors)
    types = {name: survey.types.get(name, NUMBERS) for name in names}
    pieces = _settled_pieces(source, survey, types)
    chunks: Parts[Chunk]
    if isinstance(pieces, InMemory):
        chunks = InMemory((_chunk(pieces.items, types, 0),))
    else:
        found = survey.found
        chunks = pieces.map(partial(_chunk_of_piece, types, found.starts, found.sizes, source.origin.name))
    readings = survey.types | survey.set_aside
    column_notes = (note for reading in readings.values() for note in reading.notes)
    origin = replace(
        source.origin,
        notes=(*source.origin.notes, *_brief(survey.found.notes), *column_notes),
        dates=tuple(name for name, reading in readings.items() if reading.kind == "date"),
    )
    return Loaded(chunks, origin, readings=readings)


def _survey(
    source: Source, names: list[str], as_written: Collection[str], lenient: bool, factors: Collection[str]
) -> _Survey:
    """One pass, and another whenever a column proves to need the text of cells already converted."""
    keep_text = frozenset[str]()
    set_aside: dict[str, ColumnType] = {}
    while True:
        written = frozenset(as_written).union(set_aside)
        scan = partial(
            _scanned, written=written, keep_text=keep_text, factors=frozenset(factors), find_codes=lenient
        )
        pieces = source.pieces(names).map(scan)
        pieces = source.keep(pieces) if source.keep else pieces
        found = pieces.sum(_Found.of)
        place = partial(_place, pieces, found.starts, source.origin)
        types = {
            name: decide(name, found.evidence.get(name, {}), found.notations[0], place) for name in names
        }
        undecided = {name for name in names if types[name].needs_text} - keep_text
        unreadable = _unreadable({name: types[name] for name in names if name not in undecided}, found.codes)
        if unreadable and not lenient:
            raise DataError(next(iter(unreadable.values())).problem)
        set_aside |= unreadable
        if not undecided and written.issuperset(set_aside):
            return _Survey(scan, pieces, found, types, set_aside)
        keep_text |= undecided


def _unreadable(types: dict[str, ColumnType], codes: Collection[str]) -> dict[str, ColumnType]:
    """The columns that have a problem, or that would lose digits as numbers."""
    found = {}
    for name, reading in types.items():
        if reading.problem:
            found[name] = reading
        elif name in codes and reading.kind == "number":
            note = f"{name!r} has leading zeros or long codes; C(), cluster and id keep them."
            found[name] = ColumnType("codes", notes=(note,))
    return found


def _settled_pieces(source: Source, survey: _Survey, types: dict[str, ColumnType]) -> Parts[Piece]:
    """The pieces of all columns, surveyed or not, with numbers as float64."""
    is_partial = len(survey.types) < len(types)
    pieces = survey.scanned
    if is_partial:
        pieces = source.pieces(list(types)).map(partial(survey.scan, known=types.keys() - survey.types))
    numeric = (name for name in survey.types if types[name].numeric)
    texts = [form for name in numeric for form in survey.found.evidence.get(name, {}) if not form.converted]
    if not (texts or is_partial):
        return pieces
    pieces = pieces.map(partial(_settled, types))
    # Reading numbers from text is too slow to do on every pass.
    return source.keep(pieces) if source.keep and any(form.ways for form in texts) else pieces


def _scanned(
    piece: Piece,
    written: frozenset[str],
    keep_text: frozenset[str],
    factors: frozenset[str],
    find_codes: bool,
    known: Collection[str] = (),
) -> Piece:
    scanned = {
        name: (cells.stored_numbers(values, piece.notation), {})
        if name in known
        else cells.scan(
            values,
            piece.notation,
            piece.locate,
            written=name in written,
            keep_text=name in keep_text,
            factor=name if name in factors else None,
        )
        for name, values in piece.cells.items()
    }
    return replace(
        piece,
        cells={name: values for name, (values, _) in scanned.items()},
        evidence={name: evidence for name, (_, evidence) in scanned.items()},
        codes=tuple(name for name, values in piece.cells.items() if find_codes and cells.has_codes(values)),
        lines=None,
    )


def _brief(notes: list[str], most: int = 8) -> list[str]:
    return (
        notes
        if len(notes) <= most + 1
        else [*notes[:most], f"{len(notes) - most:,} more lines are left out."]
    )


def _place(pieces: Parts[Piece], starts: dict[Any, int], origin: Origin, cell: Cell) -> str:
    """Where a cell is, in the words of someone looking at the source."""
    file = cell.piece[0]
    label = pieces.first(
        lambda p: [p.index[cell.row]] if p.key == cell.piece and p.index is not None else None
    )
    first = min(start for key, start in starts.items() if key[0] == file)
    position = starts[cell.piece] - first + cell.row
    row = origin.row_name(label[0]) if label else position + 1 if origin.name else position
    line = f" (line {cell.line})" if cell.line else ""
    return f"row {row}{line}" + (f" of {file}" if any(key[0] != file for key in starts) else "")


def _settled(readings: dict[str, ColumnType], piece: Piece) -> Piece:
    return replace(piece, cells={name: cells.settle(piece.cells[name], readings[name]) for name in readings})


def _chunk_of_piece(
    readings: dict[str, ColumnType],
    starts: dict[Any, int],
    sizes: dict[Any, int],
    name: str | None,
    piece: Piece,
) -> Chunk:
    if sizes.get(piece.key) != piece.size:
        raise changed(name)
    return _chunk([piece], readings, starts[piece.key])


def _chunk(pieces: Sequence[Piece], readings: dict[str, ColumnType], start: int) -> Chunk:
    columns = {
        name: cells.column([piece.cells[name] for piece in pieces], readings[name]) for name in readings
    }
    ends = list(accumulate((piece.size for piece in pieces), initial=start))
    first, *rest = (
        pd.RangeIndex(ends[at], ends[at + 1]) if piece.index is None else piece.index
        for at, piece in enumerate(pieces)
    )
    finite = frozenset(name for name, x in columns.items() if isinstance(x, np.ndarray) and is_finite(x))
    return Chunk(columns, first.append(rest) if rest else first, start, finite)
