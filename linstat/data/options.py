"""What a user can say about how to read a file, and how much memory to use."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from linstat.core.errors import DataError, listing, require_choice
from linstat.data.columns.spelling import COMMA, MISSING, POINT, Notation, decimal_marks

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_LARGEST_DEFAULT = 4 * 10**9


@dataclass(frozen=True)
class Options:
    """The reading options, each None unless it was given."""

    sep: str | None = None
    decimal: str | None = None
    header: int | None = None
    encoding: str | None = None
    na: tuple[str, ...] | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and (len(self.separator or "") != 1 or self.sep in '"\r\n'):
            names = listing(SEPARATORS.values(), "or")
            raise DataError(f"sep cannot be {self.sep!r}. Give one character, or write {names}.")
        if self.decimal is not None:
            require_choice("decimal", self.decimal, (POINT, COMMA))
        if self.header is not None and (not isinstance(self.header, int) or self.header < 0):
            raise DataError(f"header cannot be {self.header!r}. Give its line's number, or 0 for no header.")

    @property
    def separator(self) -> str | None:
        """The character that `sep` names."""
        named = {name: sep for sep, name in SEPARATORS.items()} | {r"\t": "\t", r"\s+": " "}
        return self.sep and named.get(self.sep, self.sep)

    def given(self) -> dict[str, str | int | list[str]]:
        """The options that were given."""
        options = {name: value for name, value in vars(self).items() if value is not None}
        return {name: list(value) if name == "na" else value for name, value in options.items()}

    def allow(self, what: str, *names: str) -> None:
        """Refuse the options that mean nothing for a kind of source, rather than ignore them."""
        if unused := [name for name in self.given() if name not in names]:
            raise DataError(f"{listing(unused)} cannot be used with {what}. Leave it out.")

    def notation(
        self,
        sample: Iterable[str] = (),
        sep: str | None = None,
        typed: bool = False,
        guessed_encoding: str | None = None,
    ) -> Notation:
        """The habits that a sample of cells shows. A `typed` source marks missing cells its own way."""
        marks = decimal_marks(sample)
        point: str | None = POINT if sep != ";" or marks == {POINT} else None
        comma = POINT if marks == {POINT} or (not marks and sep == ",") else None
        if marks == {COMMA}:
            # Between commas, "1,2" may as well be a list, so it says nothing about 1.234.
            point, comma = None if sep == "," else COMMA, COMMA
        na = frozenset(self.na or ())
        usual = "" not in na
        missing = na | MISSING if usual and not typed else na
        point, comma = self.decimal or point, self.decimal or comma
        return Notation(point, comma, self.decimal, missing | {""}, usual, guessed_encoding)


def budget(memory: str | float | None) -> int:
    """The bytes that a fit may use: by default a quarter of the machine's, and at most 4 GB.

    >>> budget("500MB"), budget("1.5 GiB")
    (500000000, 1610612736)
    """
    if memory is None:
        return min(_installed() // 4, _LARGEST_DEFAULT)
    found = re.fullmatch(r"(\d+\.?\d*) ?([kmgt]i?|)b?", str(memory).strip().lower())
    size = int(float(found[1]) * _UNITS[found[2]]) if found else 0
    if size < 1000:
        raise DataError(f"memory cannot be {memory!r}. Give a size with its unit, such as '500MB' or '2GB'.")
    return size


def _installed() -> int:
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 8 * 10**9
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    return min(size, int(limit)) if limit.isdigit() else size
