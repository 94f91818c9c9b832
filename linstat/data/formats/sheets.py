"""What calamine does not do for a workbook: keep far-off cells out of a sheet, and find an ODS's merges."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from xml.etree import ElementTree

from linstat.core.errors import DataError

Span = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last cell of a merge, each as a row and a column from zero."""

_COLUMN_GAP, _ROW_GAP = 200, 10_000
_MOST_FAR_CELLS = 100
_MOST_EMPTY_CELLS = 20_000_000
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?</c>', re.S)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def without_far_cells(content: bytes, name: str) -> tuple[bytes, list[str]]:
    """An xlsx file less the few cells that lie far from all others, and their addresses.

    calamine holds the whole rectangle around a sheet's cells: a gigabyte for one note in XFD2000.
    """
    if not content.startswith(b"PK"):
        return content, []
    archive = zipfile.ZipFile(io.BytesIO(content))
    sheets = {
        member: archive.read(member) for member in archive.namelist() if _may_be_sparse(archive, member)
    }
    far = {member: _far_cells(xml, name) for member, xml in sheets.items()}
    if not any(far.values()):
        return content, []
    with zipfile.ZipFile(trimmed := io.BytesIO(), "w") as copy:
        for member in archive.namelist():
            xml = archive.read(member)
            for cell in far.get(member, ()):
                xml = xml.replace(cell[0], b"")
            copy.writestr(member, xml)
    return trimmed.getvalue(), [(cell[1] + cell[2]).decode() for cells in far.values() for cell in cells]


def _may_be_sparse(archive: zipfile.ZipFile, member: str) -> bool:
    """Whether a member is a sheet that does not state its size, or states more cells than it has bytes."""
    if not _SHEET.fullmatch(member):
        return False
    with archive.open(member) as xml:
        stated = _DIMENSION.search(xml.read(4096))
    return not stated or _column(stated[1]) * int(stated[2]) > archive.getinfo(member).file_size


def _far_cells(xml: bytes, name: str) -> list[re.Match[bytes]]:
    cells = [(int(cell[2]), _column(cell[1]), cell) for cell in _CELL.finditer(xml)]
    in_row = Counter(row for row, _, _ in cells)
    last_row = _before_gap(in_row, _ROW_GAP)
    last_column = _before_gap((column for _, column, _ in cells), _COLUMN_GAP)
    far = {
        cell for row, column, cell in cells if column > last_column or (row > last_row and in_row[row] == 1)
    }
    if len(far) > min(_MOST_FAR_CELLS, len(cells) // 10):
        far = set()  # so many are data
    if kept := [(row, column) for row, column, cell in cells if cell not in far]:
        rows, columns = map(max, zip(*kept, strict=True))
        if rows * columns - len(kept) > _MOST_EMPTY_CELLS:
            raise DataError(
                f"A sheet of {name} scatters {len(kept):,} cells over {rows:,} rows and {columns:,} columns, "
                f"and the limit is {_MOST_EMPTY_CELLS:,} empty cells. Copy the table to a new workbook."
            )
    return sorted(far, key=lambda cell: cell.start())


def _before_gap(places: Iterable[int], gap: int) -> int:
    """The last of these rows or columns before the first wide gap."""
    used = sorted(set(places)) or [0]
    return next((here for here, following in pairwise(used) if following - here > gap), used[-1])


def _column(letters: bytes) -> int:
    """A column's number from one.

    >>> _column(b"A"), _column(b"XFD")
    (1, 16384)
    """
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def ods_merges(content: bytes, sheet: str) -> Iterator[Span]:
    """The merged cells of one sheet of an OpenDocument file."""
    xml = zipfile.ZipFile(io.BytesIO(content)).read("content.xml")
    if b"-spanned" not in xml:
        return
    tables = ElementTree.fromstring(xml).iter(f"{_TABLE}table")
    table = next(each for each in tables if each.get(f"{_TABLE}name") == sheet)
    top = 0
    for row in table.iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            height, width = _number(cell, "rows-spanned"), _number(cell, "columns-spanned")
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += _number(cell, "columns-repeated")
        top += _number(row, "rows-repeated")


def _number(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
