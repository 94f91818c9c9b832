"""Lines of text as rows of cells. Arrow parses a block of regular lines, and Python any other."""

import importlib.util
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from linstat.core.errors import DataError
from linstat.data.columns.cells import whole
from linstat.data.formats.heading import Row

LONGEST_CELL = 2**24
"""A quoted cell that spans lines may be this long. Past it, the quote is taken to be a stray one."""


def _own_csv_module() -> Any:
    """The csv module's limit on a cell's length is the whole process's, so it is lifted in a copy."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


_csv = _own_csv_module()


def split(lines: Iterable[str], sep: str, first: int = 1) -> Iterator[Row]:
    """Lines as rows of cells, numbered from `first`. A space as separator stands for any run of blanks."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = _csv.reader(lines, delimiter=sep, skipinitialspace=True)
    done = 0
    for cells in reader:
        yield first + done, cells
        done = reader.line_num


@dataclass(frozen=True)
class Splitter:
    """Cuts the text of one file into blocks of whole rows, and blocks into cells."""

    name: str
    sep: str

    def block(self, text: IO[str], size: int, line: int) -> str:
        """Whole lines, going on to the end of a quoted cell."""
        block = text.read(size) + text.readline()
        while opening := self.open_quote(block):
            length = len(block) - opening.start()
            more = text.read(length) + text.readline()
            if not more or length > LONGEST_CELL:
                raise self._unclosed(line + block.count("\n", 0, opening.start()))
            block += more
        return block

    def open_quote(self, block: str) -> re.Match[str] | None:
        """The quoted cell that a block ends in the middle of, if any."""
        if '"' not in block or block.count('"') % 2 == 0:
            return None
        quoted = re.finditer(rf'(?<![^\n\t {re.escape(self.sep)}])"(?:[^"]|"")*+("?)', block)
        return next((cell for cell in quoted if not cell[1] and self._begins_cell(block, cell.start())), None)

    def rows(self, block: str, first: int) -> Iterator[Row]:
        """Every row of a block whose lines are numbered from `first`."""
        lines = io.StringIO(block).readlines()
        for line, cells in split(lines, self.sep, first):
            at = line - first
            if '"' in lines[at] and (breaks := sum(cell.count("\n") for cell in cells)):
                self._require_closed(lines[at : at + breaks + 1], line)
            yield line, cells

    def columns(self, block: str, width: int, places: Sequence[int]) -> dict[int, pa.Array] | None:
        """The cells at these places, or None unless every row plainly has `width` of them."""
        content = block.encode()
        if '"' not in block and self.sep == " ":
            content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
        elif '"' in block and " " in block and self._padding.search(block):
            return None
        names = [str(place) for place in dict.fromkeys(places)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(content) + 1, column_names=list(map(str, range(width)))
                ),
                pyarrow.csv.ParseOptions(delimiter=self.sep, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    include_columns=names,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return {int(name): whole(table[name]) for name in names}

    @property
    def _padding(self) -> re.Pattern[str]:
        """What would hide a quote from Arrow, or give it a cell that is not there."""
        if self.sep == " ":
            return re.compile(r"  |\t|^ | $", re.M)
        return re.compile(rf' "(?<![^\n {re.escape(self.sep)}] ")')

    def _begins_cell(self, block: str, at: int) -> bool:
        before = block[block.rfind("\n", 0, at) + 1 : at].rstrip(" ")
        return self.sep == " " or not before or before.endswith(self.sep)

    def _require_closed(self, record: list[str], line: int) -> None:
        """A stray quote swallows the rows up to the next one. A real cell ends at its quote."""
        try:
            list(_csv.reader(record, delimiter=self.sep, skipinitialspace=True, strict=self.sep != " "))
        except _csv.Error as error:
            raise self._unclosed(line) from error

    def _unclosed(self, line: int) -> DataError:
        where = f"on line {line}" if line > 0 else "on a line"
        return DataError(
            f"A quote {where} of {self.name} is not closed, so the rows after it would be lost. "
            "Close or remove it; the file may also be cut short."
        )
