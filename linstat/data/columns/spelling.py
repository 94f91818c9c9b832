"""How people write a number, a date or a missing value in one cell."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

POINT, COMMA = ".", ","
DAY_FIRST, MONTH_FIRST = "day first", "month first"

MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?", "."})
"""Missing in any column of a file."""
_GAPS = re.compile(
    r"#?n[./]?a\.?|<na>|-?nan|nat|null|#null!|none|missing|\\n|\?+|\.+|[-–—…]+|\.[a-z]"
    r"|:(?: ?[bcdenpuz]{1,3})?",
    re.I,
)
"""Missing among numbers and dates. Among words, each may be a level. A colon with flags is Eurostat's."""

_PADDING = " \t\r\n\0\xa0\ufeff\u200b\u202f\u3000"
_PLAIN = re.compile(r"[-+]?(?:\d+|inf|infinity)", re.I | re.A)
_FRACTION = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})", re.A)
_CURRENCIES = "$¢£¥฿\u20a0-\u20c0"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<before>[{_CURRENCIES}])? ?(?P<inner>-)?"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)(?P<power>[eE][-+]?\d+)?"
    rf" ?(?P<after>[%{_CURRENCIES}])?(?P<last>-)?(?(open)\))",
    re.A,
)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d+|[1-9]\d{{0,2}}([{group}' ])\d{{3}}(?:\1\d{{3}})*{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+"
    )
    for mark, group, lakhs in ((POINT, COMMA, r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (COMMA, POINT, ""))
}
_BARE = {
    POINT: str.maketrans("", "", ",' "),
    COMMA: str.maketrans(",", ".", ".' "),
}
_SIGNS = str.maketrans("−–’", "--'")
_MEASURE = re.compile(r"[<>≤≥~=]* ?[-+]?[\d.,]*\d(?: ?[^\d_]{1,8})?")

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_TIME = (
    r"(?:[T ,]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_DATES = [
    re.compile(day + _TIME, re.I | re.A)
    for day in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)(?P<either>[-/])(?P<month>\d\d?)(?P=either)(?P<year>\d{4}|(?<=/)\d\d)",
        rf"(?P<day>\d\d?)[- ]?(?P<month>{_MONTHS})[a-z]*\.?[- ]?(?P<year>\d{{4}}|\d\d)",
        rf"(?P<month>{_MONTHS})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_WORD = re.compile(rf"(?!{_MONTHS}|inf|missing|n[./]?a|null|none)[a-z]", re.I | re.A)
_EPOCH = date(1970, 1, 1)


class Meaning(NamedTuple):
    """What a cell may stand for."""

    kind: str
    """"number", "date", "gap" (missing unless among words), "measure" (as "<5" or "3 kg") or "word"."""
    values: dict[str, float]
    """Its value in each way of reading that fits it: by decimal mark, or by the order of day and month."""
    unit: str = ""

    @property
    def doubtful(self) -> bool:
        """Whether two ways fit and disagree, as they do on 1,234 and on 01/02/2024."""
        return len(set(self.values.values())) > 1


def tidy(text: str) -> str:
    """A cell or a name without its padding, and with each accented letter in one form."""
    return unicodedata.normalize("NFC", text.strip(_PADDING))


@lru_cache(maxsize=4096)
def meaning(text: str) -> Meaning:
    """Read one tidy cell in every way that fits.

    >>> meaning("1,234").values
    {'.': 1234.0, ',': 1.234}
    >>> meaning("(1 234,5 €)")
    Meaning(kind='number', values={',': -1234.5}, unit='€')
    >>> meaning("31/01/1970").values
    {'day first': 30.0}
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS) if _has_plain_digits(text) else text
    if _PLAIN.fullmatch(text):
        return Meaning("number", dict.fromkeys((POINT, COMMA), float(text)))
    if _FRACTION.fullmatch(text):
        return Meaning("number", {POINT: float(text)})
    if not text or _GAPS.fullmatch(text):
        return Meaning("gap", {})
    return _number(text) or _date(text) or Meaning("measure" if _MEASURE.fullmatch(text) else "word", {})


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return bool(meaning(cell).values)


def is_word(cell: str) -> bool:
    """Whether a cell is neither a value nor missing."""
    return meaning(cell).kind in ("word", "measure")


def is_plainly_word(text: str) -> bool:
    """A quick look that spares most words a reading. False says nothing."""
    return bool(_WORD.match(text))


def _has_plain_digits(text: str) -> bool:
    """Whether no digit is raised, lowered or ringed: 10² must not be flattened to 102."""
    return all(letter.isdecimal() for letter in text if letter.isnumeric())


def _number(text: str) -> Meaning | None:
    if not (found := _DRESSED.fullmatch(text)):
        return None
    signs = "".join(filter(None, found.group("open", "sign", "inner", "last")))
    if len(signs) > 1 or (found["before"] and found["after"]):
        return None
    sign, power = "" if signs in "+" else "-", found["power"] or ""
    values = {
        mark: float(sign + found["digits"].translate(_BARE[mark]) + power)
        for mark, digits in _DIGITS.items()
        if digits.fullmatch(found["digits"]) and not (power and set(found["digits"]) - {mark, *"0123456789"})
    }
    return Meaning("number", values, found["before"] or found["after"] or "") if values else None


def _date(text: str) -> Meaning | None:
    if not (found := next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)):
        return None
    day, year = int(found["day"]), int(found["year"])
    month = (
        int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) // 4 + 1
    )
    if len(found["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX and R have it
    swapped = (day, month) if "either" in found.groupdict() else (month, day)
    values = {}
    for way, order in ((DAY_FIRST, (month, day)), (MONTH_FIRST, swapped)):
        try:
            values[way] = (date(year, *order) - _EPOCH).days + _seconds(found) / 86400
        except ValueError:
            continue
    return Meaning("date", values) if values else None


def _seconds(found: re.Match[str]) -> float:
    hour, minute = int(found["hour"] or 0), int(found["minute"] or 0)
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    if zone := found["zone"]:
        hour, minute = hour - int(zone), minute - int(zone[0] + (found["zone_minute"] or "0"))
    return 3600 * hour + 60 * minute + float(found["second"] or 0)


@dataclass(frozen=True)
class Notation:
    """The habits of one source. They settle what a column's own cells leave in doubt."""

    point: str | None = POINT
    """The decimal mark by which to read 1.234, or None where that cannot be told."""
    comma: str | None = None
    """The same for 1,234."""
    decimal: str | None = None
    """The mark that the user gave, which no cell overrules."""
    missing: frozenset[str] = frozenset()
    """Cells that are missing in every column."""
    gaps: bool = True
    """Whether the usual spellings of missing count among numbers."""
    guessed_encoding: str | None = None
    """A legacy encoding that was detected and not given, so that signs may be garbled."""

    def preferred(self, text: str) -> str | None:
        """The decimal mark of a number that both fit."""
        return self.point if POINT in unicodedata.normalize("NFKC", text) else self.comma

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The missing values that are numbers, so that -99 also covers -99.0."""
        return [number for number in map(self.number, self.missing) if number is not None]

    def number(self, text: str) -> float | None:
        """The likeliest value of one cell, judged without the rest of its column."""
        values = meaning(text).values
        return values.get(self.preferred(text) or POINT, values.get(POINT, values.get(COMMA)))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell proves to be decimal ones."""
    meanings = (meaning(cell) for cell in cells if POINT in cell or COMMA in cell)
    return {
        mark for each in meanings if each.kind == "number" and len(each.values) == 1 for mark in each.values
    }
