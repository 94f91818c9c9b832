"""The encoding and the separator of a text file, and whether R wrote row names into it."""

import codecs
import re
from collections import Counter
from itertools import islice, pairwise

from linstat.core.errors import DataError
from linstat.data.columns.spelling import COMMA, POINT, is_value, is_word, tidy
from linstat.data.formats.lines import split
from linstat.data.formats.stored import Stored
from linstat.data.options import SEPARATORS, Options

_SAMPLE = 200_000
_SAMPLES = 500
_UNSPLIT = re.compile(r"\d[,;|\t]|[,;|\t]-?\d|[;|\t].*[;|\t]|^[,;|]|[,;|]$|\" \"")
_ID_NAME = re.compile(r"(.*[_. ])?(id|no|nr|num|number|index|name|case|subject|row|obs)", re.I)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}(\.\d+)?")


def find_encoding(stored: Stored, given: str | None) -> str:
    """The codec that the user named, or that chardet sees in the first stretch that is not plain ASCII."""
    if given:
        try:
            "".encode(given), b" ".decode(given, "ignore")
        except LookupError as error:
            raise DataError(f"encoding cannot be {given!r}. Try utf-8, cp1252, gbk or the like.") from error
        return codecs.lookup(given).name
    with stored.open() as stream:
        stretches = islice(iter(lambda: stream.read(_SAMPLE) + stream.readline(_SAMPLE), b""), _SAMPLES)
        sample = next((each for each in stretches if not each.isascii() or b"\0" in each), None)
    if sample is None:
        return "utf-8"
    import chardet

    if b"\0" not in sample:  # lines of figures drown the few letters that tell encodings apart
        sample = b"\n".join(line for line in sample.splitlines() if not line.isascii()) + b"\n"
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, max_bytes=len(sample), prefer_superset=True)["encoding"]
    if not found:
        raise DataError(
            f"{stored.name} is not text, nor in a format that linstat reads. "
            "Save it as CSV, Excel or Parquet; or, if it is text, give its --encoding."
        )
    return codecs.lookup(found).name


def find_separator(lines: list[str], options: Options) -> str | None:
    """The separator that cuts the lines most evenly into the cleanest cells, or None for a single column."""
    commas_are_decimal = options.decimal == COMMA and not any('"' in line for line in lines)
    table = lines[max((options.header or 0) - 1, 0) :]
    scores = {sep: _score(table, sep) for sep in SEPARATORS if not (sep == COMMA and commas_are_decimal)}
    best = max(scores, key=lambda sep: scores[sep])
    if best == " " and scores["\t"] > 0.3 and "\t" not in table[0] and _has_tabbed_header(table):
        return "\t"  # spaces won only because a title has a word for each column
    return best if scores[best] > 0.3 else None


def _has_tabbed_header(lines: list[str]) -> bool:
    """Whether the first line with tabs holds only names, one for each cell of the last line."""
    first, *rest = [cells for _, cells in split([line for line in lines if "\t" in line], "\t")]
    names = [tidy(cell) for cell in first if cell]
    are_names = all(is_word(name) and not _is_unsplit(name) for name in names)
    return are_names and bool(rest) and len(first) == len(rest[-1])


def _score(lines: list[str], sep: str) -> float:
    if not any(sep in line or (sep == " " and "\t" in line) for line in lines):
        return 0
    rows = [cells for _, cells in split(lines, sep) if any(cells)][-40:]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    even = [cells for cells in rows if len(cells) == width]
    cells = [tidy(cell) for row in even[-10:] for cell in row[:50]]
    score = count / len(rows) * (1 - 0.6 * sum(map(_is_unsplit, cells)) / len(cells))
    if sep == " ":
        # Spaces are common inside cells. They separate only if every row agrees and a column has numbers.
        aligned = count >= max(2, 0.6 * len(rows)) and any(map(is_value, cells))
        return score * (0.9 if aligned else 0.31 if count == len(rows) else 0)
    return score


def _is_unsplit(cell: str) -> bool:
    """Whether a cell looks like several that the wrong separator left together."""
    if not is_word(cell):
        return False
    parts = cell.split()
    return bool(_UNSPLIT.search(cell)) or (len(parts) > 1 and not any(map(is_word, parts)))


def begins_with_row_names(header: list[str], rows: list[list[str]], sep: str, line: str) -> bool:
    """Whether rows with a cell more than their header are R's, of which `line` is one as written.

    A bare comma or space within a cell would look the same, and move every other cell.
    """
    names = [cells[0] for cells in rows]
    if len(set(names)) < len(names):
        return False
    if sep not in (COMMA, " ") or line.lstrip().startswith('"'):
        return True
    # Under a name such as id, the first cells may well be that column's own.
    may_be_own = bool(_ID_NAME.fullmatch(header[0]))
    number_follows = not any(is_word(cells[1]) for cells in rows)
    if sep == " ":
        return names[-1][:1].isdecimal() or (number_follows and not may_be_own)
    if len(rows) < 3 or ", " in re.sub(r'"[^"]*"', "", line):
        return False
    are_counted = any(names == [str(start + at) for at in range(len(rows))] for start in (0, 1))
    stand_apart = are_counted and not may_be_own and len(header) > 1
    if _may_group_thousands([cells[1:] for cells in rows] if stand_apart else rows):
        return False
    has_points = any(POINT in cell and is_value(cell) for cells in rows for cell in cells)
    return has_points and number_follows if may_be_own else has_points or are_counted


def _may_group_thousands(rows: list[list[str]]) -> bool:
    """Whether two neighbouring columns could be one number in every row, as in 1,200."""
    return any(
        all(_THOUSANDS.fullmatch(f"{left},{right}") for left, right in zip(*columns, strict=True))
        for columns in pairwise(zip(*rows, strict=True))
    )
