"""Text files, read a block of lines at a time."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from linstat.core.errors import DataError
from linstat.data.columns.spelling import COMMA, tidy
from linstat.data.formats.body import Body, DataRows
from linstat.data.formats.dialect import begins_with_row_names, find_encoding, find_separator
from linstat.data.formats.heading import HEAD_ROWS, Row, find_heading
from linstat.data.formats.lines import Splitter, split
from linstat.data.formats.reader import Reader, Size, Task
from linstat.data.formats.stored import Stored
from linstat.data.formats.totals import TAIL_ROWS
from linstat.data.options import SEPARATORS, Options
from linstat.data.pieces import Piece

_HEAD_SIZE = 200_000
_BLOCK = 4 * 2**20
_SMALL = 50_000
"""A block this short is read row by row in any case."""
_NO_SEPARATOR = "\x1f"
_UNNUMBERED = -(2**62)
"""Where a worker counts lines from, since it does not know how many come before its range."""


class _Lines(NamedTuple):
    """A block of whole rows."""

    text: str
    numbers: range
    is_last: bool

    @classmethod
    def of(cls, text: str, first: int, is_last: bool) -> "_Lines":
        return cls(text, range(first, first + text.count("\n") + (not text.endswith("\n"))), is_last)


class Delimited(Reader):
    advice = "If the header was misread, set --header, --sep or --encoding."

    def __init__(self, stored: Stored, options: Options) -> None:
        options.allow("a text file", "sep", "decimal", "header", "encoding", "na")
        self.stored, self.encoding = stored, find_encoding(stored, options.encoding)
        with self._text() as text:
            lines = [*islice(text, options.header or 0), *_first_lines(text)]
            is_all = not text.read(1)
        self.line_size = max(1, sum(map(len, lines[-5:])) // 5)
        sep = options.separator
        if lines and (stated := re.fullmatch(r'\ufeff?"?sep=(.)"?\1*\n', lines[0], re.I)):
            sep, lines[0] = sep or stated[1], "\n"
        self.sep = sep or find_separator(lines, options) or _NO_SEPARATOR
        self.splitter = Splitter(stored.name, self.sep)
        head = self._head(lines)
        last_line = next((lines[line - 1] for line, cells in reversed(head) if any(cells)), "")
        has_row_names = partial(begins_with_row_names, sep=self.sep, line=last_line)
        heading = find_heading(stored.name, head, options.header, is_all=is_all, has_row_names=has_row_names)
        data = [cells for line, cells in head if line >= heading.start]
        guessed = None if options.encoding or self.encoding.startswith("utf") else self.encoding
        sample = (cell for cells in data for cell in cells[:200])
        notation = options.notation(sample, self.sep, guessed_encoding=guessed)
        self.body, self.names = Body(stored.name, heading, notation), list(heading.places)
        self.has_row_names = heading.row_names is not None
        self.notes = [*self._dialect_notes(), *heading.notes]

    def rows(self) -> int:
        return self.stored.plain_size // self.line_size

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        for place, block in enumerate(self._blocks(size)):
            yield partial(self._piece, names, size, place, block)

    def remote_tasks(self, names: Sequence[str], size: Size) -> list[Callable[[], list[Piece]]]:
        with self.stored.open() as stream:
            skipped = sum(len(stream.readline(_HEAD_SIZE)) for _ in range(self.body.heading.start - 1))
            by_lines = b"\n" in (sample := stream.read(_HEAD_SIZE)) and b"\0" not in sample
        if self.stored.compressed or not by_lines or self.stored.size - skipped <= size.bytes:
            return super().remote_tasks(names, size)
        edges = [*range(skipped, self.stored.size - size.bytes // 2, size.bytes), self.stored.size]
        return [partial(self._range, names, size, place, *ends) for place, ends in enumerate(pairwise(edges))]

    def _blocks(self, size: Size) -> Iterator[_Lines]:
        line = self.body.heading.start
        # Each column of a block has a fixed cost, so a wide table needs longer blocks.
        length = min(size.bytes, max(_BLOCK, 1000 * self.line_size))
        with self._text() as text:
            for _ in range(line - 1):
                text.readline()
            block = self.splitter.block(text, length, line)
            while True:
                next_line = line + block.count("\n")
                following = self.splitter.block(text, length, next_line)
                # The last block must hold the last rows of data, and not just what trails them.
                if following and (len(following) < length // 2 or not following.strip(f"\n {self.sep}")):
                    block += following
                    continue
                yield _Lines.of(block, line, is_last=not following)
                if not following:
                    return
                block, line = following, next_line

    def _range(self, names: Sequence[str], size: Size, place: int, start: int, end: int) -> list[Piece]:
        """The lines that begin within a range of bytes."""
        with self.stored.open() as stream:
            stream.seek(start - 1 if place else start)
            if place:
                stream.readline()
            raw = stream.read(max(0, end - stream.tell()))
            if raw and not raw.endswith(b"\n"):
                raw += stream.readline()
            is_last = not stream.read(1)
        with self._decoding():
            text = io.TextIOWrapper(io.BytesIO(raw), self.encoding).read()
        if self.splitter.open_quote(text):
            raise DataError(
                f"{self.stored.name} has cells that span lines, so it cannot be divided among workers. "
                "Save it as Parquet, or run without --scheduler."
            )
        return [self._piece(names, size, place, _Lines.of(text, _UNNUMBERED, is_last))]

    def _piece(self, names: Sequence[str], size: Size, place: int, block: _Lines) -> Piece:
        rows = self._data_rows(block, self.body.places(names))
        if block.is_last and len(rows.lines):
            tail = self._tail(block, rows)
            above = partial(self._above_last, size)
            rows = self.body.without_totals(rows, tail, above, is_short=self.stored.size <= _SMALL)
        return self.body.piece(place, rows, names)

    def _tail(self, block: _Lines, rows: DataRows) -> list[Row]:
        """All cells of a block's last rows of data."""
        first = int(rows.lines[-TAIL_ROWS:][0])
        count = block.numbers.start + block.text.count("\n") - first + 1
        text = "\n".join(block.text.rsplit("\n", count)[-count:])
        return self.body.sift(self.splitter.rows(text, first))[0]

    def _above_last(self, size: Size, places: Sequence[int], count: int) -> Iterator[dict[int, pa.Array]]:
        """Another pass over the file, without its last `count` rows."""
        for block in self._blocks(size):
            yield self._data_rows(block, places).without_last(count if block.is_last else 0).cells

    def _data_rows(self, block: _Lines, places: Sequence[int]) -> DataRows:
        if len(block.text) > _SMALL and (columns := self._regular(block, places)):
            return DataRows(columns, block.numbers)
        return self.body.data_rows(
            *self.body.sift(self.splitter.rows(block.text, block.numbers.start)), places
        )

    def _regular(self, block: _Lines, places: Sequence[int]) -> dict[int, pa.Array] | None:
        """The cells of a block in which each line is a row of data, or None."""
        heading = self.body.heading
        columns = self.splitter.columns(block.text, heading.width, [*places, heading.fullest])
        if not columns or len(columns[heading.fullest]) != len(block.numbers):
            return None
        # A title or a blank row leaves empty the column that data fills most, and a header names it.
        name = heading.header[heading.fullest : heading.fullest + 1]
        fullest = pc.ascii_trim_whitespace(columns[heading.fullest])
        suspects = pc.indices_nonzero(pc.is_in(fullest, pa.array([None, "", *name], pa.string()))).to_pylist()
        if suspects:
            lines = block.text.split("\n")
            data, _ = self.body.sift(split((lines[row] for row in suspects), self.sep))
            if len(data) < len(suspects):
                return None
        return columns

    def _head(self, lines: list[str]) -> list[Row]:
        """The first lines as tidy rows, with a blank one after them."""
        if self.sep == " " and lines:
            # NumPy writes the header as a comment.
            last = max((at for at, line in enumerate(lines[:-1]) if line.startswith("# ")), default=None)
            if last is not None and len(lines[last].split()) == len(lines[last + 1].split()) + 1:
                lines[last] = lines[last][2:]
        rows = split([line.lstrip("\ufeff") for line in lines], self.sep)
        return [*((line, list(map(tidy, cells))) for line, cells in rows), (len(lines) + 1, [])]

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


def _first_lines(text: IO[str]) -> Iterator[str]:
    """The lines of the first rows: fewer if they are long, and not ending within a quoted cell."""
    rows = size = quotes = 0
    for line in text:
        yield line
        size, quotes = size + len(line), quotes + line.count('"')
        if quotes % 2 == 0:
            rows += 1
            if rows > HEAD_ROWS or (rows >= 10 and size > _HEAD_SIZE):
                return
        elif size > 5 * _HEAD_SIZE and rows >= 10:
            return
        elif size > 25 * _HEAD_SIZE:
            return  # the quote may be a stray one, or stand for inches
