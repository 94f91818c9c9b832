"""The one route from cells to chunks, for a frame, a file in memory, a stream and a cluster alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Any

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


def load(
    source: Source, names: Sequence[str], as_written: Collection[str], lenient: bool, factors: Collection[str]
) -> Loaded:
    """Survey the columns in one pass, decide what each is, and turn the pieces into chunks."""
    written, doubted = frozenset(as_written), frozenset[str]()
    problems: dict[str, ColumnType] = {}
    surveyed = [
        name for name in names if source.keep or lenient or name in written or name not in source.numbers
    ]
    while True:
        scan = partial(
            _scanned, written=written, doubted=doubted, factors=frozenset(factors), find_codes=lenient
        )
        pieces = source.pieces(surveyed).map(scan)
        pieces = source.keep(pieces) if source.keep else pieces
        sizes, evidence, notes, codes, notations = pieces.sum(_survey)
        starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
        place = partial(_place, pieces, starts, source.origin)
        readings = {name: decide(name, evidence.get(name, {}), notations[0], place) for name in surveyed}
        again = {name for name, reading in readings.items() if reading.needs_text} - doubted
        for name, reading in readings.items():
            if name not in again and (reading.problem or (name in codes and reading.kind == "number")):
                if not lenient:
                    raise DataError(reading.problem)
                problems[name] = reading if reading.problem else _codes(name)
        if not again and written >= set(problems):
            break
        written, doubted = written | set(problems), doubted | again

    if len(surveyed) < len(names):
        pieces = source.pieces(names).map(scan)
    decided = {name: readings.get(name, NUMBERS) for name in names}
    if spelled := [name for name in surveyed if _has_text(evidence.get(name, {})) and decided[name].numeric]:
        pieces = pieces.map(partial(_settled, {name: decided[name] for name in names}))
        pieces = source.keep(pieces) if source.keep and _has_values(evidence, spelled) else pieces
    elif len(surveyed) < len(names):
        pieces = pieces.map(partial(_settled, decided))
    chunks: Parts[Chunk]
    if isinstance(pieces, InMemory):
        chunks = InMemory((_chunk(pieces.items, decided, 0),))
    else:
        chunks = pieces.map(partial(_chunk_of_piece, decided, starts, sizes, source.origin.name))
    readings |= problems
    remarks = (
        *source.origin.notes,
        *_brief(notes),
        *(note for each in readings.values() for note in each.notes),
    )
    dates = tuple(name for name, reading in readings.items() if reading.kind == "date")
    return Loaded(chunks, replace(source.origin, notes=remarks, dates=dates), readings=readings)


def _scanned(
    piece: Piece, written: frozenset[str], doubted: frozenset[str], factors: frozenset[str], find_codes: bool
) -> Piece:
    scanned = {
        name: cells.scan(
            values,
            piece.notation,
            piece.locate,
            name in written,
            name in doubted,
            name if name in factors else None,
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


def _survey(piece: Piece) -> tuple[Any, ...]:
    return (
        {piece.key: piece.size},
        piece.evidence,
        list(piece.notes),
        list(piece.codes),
        [piece.notation],
    )


def _has_text(evidence: Evidence) -> bool:
    return any(not form.converted for form in evidence)


def _has_values(evidence: dict[str, Evidence], names: list[str]) -> bool:
    """Whether settling these columns reads numbers from text, which is too slow to do on every pass."""
    return any(form.ways and not form.converted for name in names for form in evidence[name])


def _codes(name: str) -> ColumnType:
    return ColumnType(
        "codes", notes=(f"{name!r} has leading zeros or long codes; C(), cluster and id keep them.",)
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
    row = origin.row_name(label[0]) if label else position + (origin.name is not None)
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
