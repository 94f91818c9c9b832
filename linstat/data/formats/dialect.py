"""The encoding and the separator of a text file, and its lines as cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from linstat.core.errors import DataError
from linstat.data.columns.spelling import tidy
from linstat.data.formats.heading import Row, is_value, is_word
from linstat.data.formats.stored import Stored
from linstat.data.options import SEPARATORS

_SAMPLE = 200_000
_SAMPLES = 500
_UNSPLIT = re.compile(r"\d[,;|\t]|[,;|\t]-?\d|[;|\t].*[;|\t]|^[,;|]|[,;|]$")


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


def split(lines: Iterable[str], sep: str, first: int = 1) -> Iterator[Row]:
    """Lines as rows of cells, numbered from `first`. A space as separator stands for any run of blanks."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    done = 0
    for cells in reader:
        yield first + done, cells
        done = reader.line_num


def find_separator(lines: list[str], candidates: Iterable[str] = SEPARATORS) -> str | None:
    """The separator that cuts the lines most evenly into the cleanest cells, or None for a single column."""
    scores = {sep: _score(lines, sep) for sep in candidates}
    best = max(scores, key=lambda sep: scores[sep])
    return best if scores[best] > 0.3 else None


def _score(lines: list[str], sep: str) -> float:
    if not any(sep in line or (sep == " " and "\t" in line) for line in lines):
        return 0
    try:
        rows = [cells for _, cells in split(lines, sep) if any(cells)][-40:]
    except csv.Error:
        return 0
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
