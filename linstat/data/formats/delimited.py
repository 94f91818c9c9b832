"""Text files. Arrow parses each block of regular lines; a block with any odd line is read row by row."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, islice, pairwise
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from linstat.core.errors import DataError
from linstat.data.columns.cells import whole
from linstat.data.columns.spelling import COMMA, tidy
from linstat.data.formats.body import TOTAL, Body
from linstat.data.formats.dialect import find_encoding, find_separator, split
from linstat.data.formats.heading import HEAD_ROWS, Row, find_heading
from linstat.data.formats.reader import Reader, Size, Task
from linstat.data.formats.stored import Stored
from linstat.data.options import SEPARATORS, Options
from linstat.data.pieces import Piece

_HEAD_SIZE = 200_000
_BLOCK = 4 * 2**20
_SMALL = 50_000
"""A block this short is read row by row in any case."""
_LONGEST_CELL = 2**20
_NO_SEPARATOR = "\x1f"
_UNNUMBERED = -(2**62)
"""Where a worker counts lines from, since it does not know how many come before its range."""


class Delimited(Reader):
    advice = "If the header was misread, set --header, --sep or --encoding."

    def __init__(self, stored: Stored, options: Options) -> None:
        options.allow("a text file", "sep", "decimal", "header", "encoding", "na")
        self.stored, self.encoding = stored, find_encoding(stored, options.encoding)
        with self._text() as text:
            lines = list(islice(text, 5))
            more = max(5, min(HEAD_ROWS, _HEAD_SIZE * 5 // (1 + sum(map(len, lines)))))
            lines += islice(text, more + (options.header or 0))
            is_all = not text.read(1)
        self.line_size = max(1, sum(map(len, lines[-5:])) // 5)
        sep = options.separator
        if lines and (stated := re.fullmatch(r'\ufeff?"?sep=(.)"?\1*\n', lines[0], re.I)):
            sep, lines[0] = sep or stated[1], "\n"
        bare_commas = options.decimal == COMMA and not any('"' in line for line in lines)
        candidates = [each for each in SEPARATORS if not (each == COMMA and bare_commas)]
        self.sep = (
            sep or find_separator(lines[max((options.header or 0) - 1, 0) :], candidates) or _NO_SEPARATOR
        )
        head = self._head(lines)
        # A bare comma or space in the first cell would look like row names too, and move every other cell.
        starts = {COMMA: '"', " ": '"0123456789'}.get(self.sep)
        may_be_short = not starts or bool(head and lines[head[-1][0] - 1].lstrip()[0] in starts)
        heading = find_heading(stored.name, head, options.header, is_all, may_be_short)
        data = [cells for line, cells in head if line >= heading.start]
        notation = options.notation((cell for cells in data for cell in cells[:200]), self.sep)
        self.body, self.names = Body(stored.name, heading, notation), list(heading.places)
        self.has_row_names = heading.row_names is not None
        self.notes = [*self._dialect_notes(), *heading.notes]

    def rows(self) -> int:
        return self.stored.size * (5 if self.stored.compressed else 1) // self.line_size

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        line = self.body.heading.start
        # Each column of a block has a fixed cost, so a wide table needs longer blocks.
        length = min(size.bytes, max(_BLOCK, 1000 * self.line_size))
        with self._text() as text:
            for _ in range(line - 1):
                text.readline()
            block = self._block(text, length, line)
            for place in count():
                next_line = line + block.count("\n")
                following = self._block(text, length, next_line)
                if 0 < len(following) < length // 2:  # a total is known only beside some rows above it
                    block, next_line, following = block + following, next_line + following.count("\n"), ""
                lines = range(line, next_line + (not block.endswith("\n")))
                yield partial(self._piece, names, place, block, lines, last=not following)
                if not following:
                    return
                block, line = following, next_line

    def remote_tasks(self, names: Sequence[str], size: Size) -> list[Callable[[], list[Piece]]]:
        with self.stored.open() as stream:
            skipped = sum(len(stream.readline(_HEAD_SIZE)) for _ in range(self.body.heading.start - 1))
            by_lines = b"\n" in (sample := stream.read(_HEAD_SIZE)) and b"\0" not in sample
        if self.stored.compressed or not by_lines or self.stored.size - skipped <= size.bytes:
            return super().remote_tasks(names, size)
        edges = [*range(skipped, self.stored.size - size.bytes // 2, size.bytes), self.stored.size]
        return [partial(self._range, names, place, *ends) for place, ends in enumerate(pairwise(edges))]

    def _range(self, names: Sequence[str], place: int, start: int, end: int) -> list[Piece]:
        """The lines that begin within a range of bytes."""
        with self.stored.open() as stream:
            stream.seek(start - bool(place))
            if place:
                stream.readline()
            raw = stream.read(max(0, end - stream.tell()))
            raw += stream.readline() if raw and not raw.endswith(b"\n") else b""
            last = not stream.read(1)
        with self._decoding():
            block = io.TextIOWrapper(io.BytesIO(raw), self.encoding).read()
        if self._is_open(block):
            raise DataError(
                f"{self.stored.name} has cells that span lines, so it cannot be divided among workers. "
                "Save it as Parquet, or run without --scheduler."
            )
        lines = range(_UNNUMBERED, _UNNUMBERED + block.count("\n") + (not block.endswith("\n")))
        return [self._piece(names, place, block, lines, last)]

    def _piece(self, names: Sequence[str], place: int, block: str, lines: range, last: bool) -> Piece:
        plain = len(block) > _SMALL and not (last and TOTAL.search(_last_line(block)))
        if plain and (columns := self._regular(names, block, len(lines))):
            piece = self.body.regular(place, len(lines), columns, names)
            return replace(piece, lines=lines if lines.start > 0 else None)
        return self.body.piece(place, self._rows(block, lines.start), names, first=not place, last=last)

    def _regular(self, names: Sequence[str], block: str, size: int) -> dict[int, pa.Array] | None:
        """The cells of a block in which each line is a row of data, or None."""
        heading = self.body.heading
        content = block.encode()
        if '"' not in block and self.sep == " ":
            content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
        elif '"' in block and " " in block and self._padding.search(block):
            return None
        # A title or a blank row leaves some column empty that data fills; two columns are enough to see it.
        wanted = self.body.places(names)
        witnesses = [heading.fullest, min(heading.places.values())]
        places = [str(place) for place in dict.fromkeys(wanted + witnesses)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(content) + 1,
                    column_names=list(map(str, range(heading.width))),
                ),
                pyarrow.csv.ParseOptions(delimiter=self.sep, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(places, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    include_columns=places,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {int(place): whole(table[place]) for place in places}
        if table.num_rows != size:
            return None
        witness = pc.ascii_trim_whitespace(columns[heading.fullest])
        named = heading.header[heading.fullest :][:1]
        odd = pc.is_in(witness, pa.array([None, "", *named], pa.string()))
        suspects = pc.indices_nonzero(odd).to_pylist()
        return columns if not suspects or self._are_data(block, suspects) else None

    @property
    def _padding(self) -> re.Pattern[str]:
        """What would hide a quote from Arrow, or give it a cell that is not there."""
        if self.sep == " ":
            return re.compile(r"  |\t|^ | $", re.M)
        return re.compile(rf' "(?<![^\n {re.escape(self.sep)}] ")')

    def _are_data(self, block: str, rows: list[int]) -> bool:
        lines = block.split("\n")
        suspects = split((lines[row] for row in rows), self.sep)
        return self.body.piece(0, suspects, [], first=False, last=False).size == len(rows)

    def _rows(self, block: str, first: int) -> Iterator[Row]:
        lines = io.StringIO(block).readlines()
        line = first
        try:
            for line, cells in split(lines, self.sep, first):
                spans = sum(cell.count("\n") for cell in cells) if '"' in lines[line - first] else 0
                if spans:
                    # A stray quote swallows the rows up to the next one. A real cell ends at its quote.
                    record = lines[line - first : line - first + spans + 1]
                    list(
                        csv.reader(record, delimiter=self.sep, skipinitialspace=True, strict=self.sep != " ")
                    )
                yield line, cells
        except csv.Error as error:
            raise self._unclosed(line) from error

    def _head(self, lines: list[str]) -> list[Row]:
        if self.sep == " " and lines:
            # NumPy writes the header as a comment.
            last = max((at for at, line in enumerate(lines[:-1]) if line.startswith("# ")), default=None)
            if last is not None and len(lines[last].split()) == len(lines[last + 1].split()) + 1:
                lines[last] = lines[last][2:]
        try:
            rows = [
                (line, list(map(tidy, cells)))
                for line, cells in split([x.lstrip("\ufeff") for x in lines], self.sep)
            ]
        except csv.Error as error:
            raise self._unclosed(1) from error
        return [(line, cells) for line, cells in rows if any(cells)]

    def _block(self, text: IO[str], size: int, line: int) -> str:
        """Whole lines, going on to the end of a quoted cell."""
        block = text.read(size) + text.readline()
        limit = len(block) + _LONGEST_CELL
        while opening := self._is_open(block):
            more = text.read(4096) + text.readline()
            if not more or len(block) > limit:
                raise self._unclosed(line + block.count("\n", 0, opening.start()))
            block += more
        return block

    def _is_open(self, block: str) -> re.Match[str] | None:
        """The quoted cell that a block ends in the middle of, if any."""
        if '"' not in block or block.count('"') % 2 == 0:
            return None
        quoted = re.finditer(rf'(?<![^\n\t {re.escape(self.sep)}])"(?:[^"]|"")*+("?)', block)
        return next((cell for cell in quoted if not cell[1] and self._begins_cell(block, cell.start())), None)

    def _begins_cell(self, block: str, at: int) -> bool:
        before = block[block.rfind("\n", 0, at) + 1 : at].rstrip(" ")
        return self.sep == " " or not before or before.endswith(self.sep)

    def _unclosed(self, line: int) -> DataError:
        where = f"on line {line}" if line > 0 else "on a line"
        return DataError(
            f"A quote {where} of {self.stored.name} is not closed, so the rows after it would be lost. "
            "Close or remove it; the file may also be cut short."
        )

    def _dialect_notes(self) -> Iterator[str]:
        if not self.encoding.startswith("utf-8"):
            yield f"The text is encoded as {self.encoding}."
        if self.sep not in (COMMA, _NO_SEPARATOR):
            name = SEPARATORS.get(self.sep)
            yield f"Cells are separated by {f'{name}s' if name else repr(self.sep)}."
        if self.body.notation.comma == COMMA:
            yield "Numbers have a decimal comma."

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        with self.stored.open() as stream, self._decoding(), io.TextIOWrapper(stream, self.encoding) as text:
            yield text

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise DataError(
                f"{self.stored.name} is not {self.encoding} text throughout. "
                "Give its encoding with --encoding, such as cp1252, or save it as UTF-8."
            ) from error


def _last_line(block: str) -> str:
    return block[-_SMALL:].rstrip("\n\t ,;|").rpartition("\n")[2]
