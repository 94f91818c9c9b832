"""What a column is, decided from evidence that adds up over any number of chunks."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from linstat.core.errors import listing
from linstat.core.limits import LEVELS
from linstat.data.columns.spelling import COMMA, DAY_FIRST, MISSING, MONTH_FIRST, POINT, Notation

WAYS: dict[str, tuple[str, ...]] = {"number": (POINT, COMMA), "date": (DAY_FIRST, MONTH_FIRST)}
MANY = 20
"""More different values than a factor typed by hand is likely to have."""
_SIGNED = re.compile(r"-?([^\0-\x7f]{1,3}) ?-?\d[\d.,]*|-?\d[\d.,]* ?([^\0-\x7f]{1,3})", re.A)
"""A number beside a sign that is not ASCII."""


class Form(NamedTuple):
    """What cells of one sort have in common."""

    kind: str
    """A `Meaning`'s kind; "missing"; "level", whatever it looks like; or "other", such as a list."""
    ways: tuple[str, ...] = ()
    """The ways of reading that fit them."""
    doubt: str | None = None
    """If the ways disagree: the one that the source's habits favour, or "" for none."""
    unit: str = ""
    converted: bool = False
    """Whether they are numbers already, and their text is not at hand."""
    order: tuple[str, ...] = ()
    """The levels, if their order is declared."""
    firm: bool = False
    """Whether that order is meant as one, and not just how the levels happen to be listed."""


class Cell(NamedTuple):
    """A cell to show in a message."""

    piece: tuple[str, int]
    row: int
    text: str
    line: int | None = None


@dataclass(frozen=True)
class CellsSeen:
    """The cells of one form."""

    count: int
    first: Cell
    texts: frozenset[str] = frozenset()

    def __add__(self, later: "CellsSeen") -> "CellsSeen":
        texts = self.texts if len(self.texts) > LEVELS else self.texts | later.texts
        return CellsSeen(self.count + later.count, self.first, texts)


Evidence = dict[Form, CellsSeen]
Place = Callable[[Cell], str]
"""Says where a cell is, as in "row 7"."""


@dataclass(frozen=True)
class ColumnType:
    """The decision about a column."""

    kind: str
    """"number", "date", "text", "boolean", "empty", "codes" (as 007), or "mixed" if it has a problem."""
    way: str = POINT
    order: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problem: str | None = None
    needs_text: bool = False
    """Whether some chunks were converted too soon, and the decision must wait for their text."""
    ranked: bool = False
    """Whether its `order` is meant as one, from lowest to highest."""

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "date", "empty")


def decide(name: str, evidence: Evidence, notation: Notation, place: Place) -> ColumnType:
    """Decide what a column holds."""
    if other := evidence.get(Form("other")):
        return _mixed(f"{name!r} holds {other.first.text}, which is neither numbers nor text.")
    counts: dict[str, int] = defaultdict(int)
    for form, seen in evidence.items():
        counts[form.kind] += seen.count
    kind = "date" if counts["date"] > counts["number"] else "number"
    words = counts["word"] + counts["measure"]
    if not (counts[kind] or words or counts["gap"] or counts["level"]):
        return ColumnType("empty")
    notes = []
    if not counts["level"]:
        values, others = _texts(evidence, kind), _texts(evidence, "word", "measure")
        if counts[kind] >= max(words, 1) or min(len(values), MANY) > min(len(others), MANY):
            return _Quantity(name, kind, evidence, notation, place).decide()
        if example := _with_one_sign(evidence):
            signed = f"{name!r} holds numbers that all carry one sign, as {example.text!r} does"
            # Two bytes for a letter, as in 2018年, cannot be one byte's sign misread.
            if notation.guessed_encoding and "W" not in map(unicodedata.east_asian_width, example.text):
                return _mixed(
                    f"{signed} in {place(example)}. The sign may be garbled, since the encoding was "
                    f"guessed to be {notation.guessed_encoding}. "
                    f"Give it with --encoding, such as cp1252, or {_as_factor(name)}."
                )
            notes.append(f"{signed}, and is a factor. For numbers, remove the sign or check --encoding.")
        measures = len(_texts(evidence, "measure"))
        if counts["measure"] > counts["word"] and measures > min(MANY, max(5, counts["measure"] // 2)):
            cell = next(seen.first for form, seen in evidence.items() if form.kind == "measure")
            return _mixed(
                f"{name!r} holds numbers with text beside them, such as {cell.text!r} in {place(cell)}. "
                f"Remove the text to use them as numbers, or {_as_factor(name)}."
            )
    factor = _factor(name, evidence, notation)
    converted = any(form.converted for form in evidence)
    return replace(factor, notes=(*notes, *factor.notes), needs_text=converted)


def _with_one_sign(evidence: Evidence) -> Cell | None:
    """A cell of a column whose every word is a number with the same sign, as a garbled £15 is."""
    texts, signs = _texts(evidence, "word", "measure"), set()
    for text in texts:
        if not (found := _SIGNED.fullmatch(text)):
            return None
        signs.add(found[1] or found[2])
    if len(signs) != 1 or len(texts) < 2:
        return None
    return next(seen.first for form, seen in evidence.items() if form.kind in ("word", "measure"))


class _Quantity:
    """A column that is mostly of one `kind`, numbers or dates, and the way of reading that fits it best."""

    def __init__(self, name: str, kind: str, evidence: Evidence, notation: Notation, place: Place) -> None:
        self.name, self.kind, self.evidence, self.notation, self.place = name, kind, evidence, notation, place
        self.own = own = {form: seen for form, seen in evidence.items() if form.kind == kind}
        ways = (notation.decimal,) if notation.decimal and kind == "number" else WAYS[kind]
        fits = {way: sum(seen.count for form, seen in own.items() if way in form.ways) for way in ways}
        self.best = [way for way in ways if fits[way] == max(fits.values())]
        self.doubts = {form.doubt: seen.first for form, seen in own.items() if form.doubt is not None}
        self.way = next((way for way in self.best if set(self.doubts) == {way}), self.best[0])
        self.units = {form.unit: seen.first for form, seen in own.items() if form.unit != "any"}

    def decide(self) -> ColumnType:
        # A chunk converted at once may have held nothing but cells that fit either way.
        assumed = {form.ways[0] for form in self.own if form.converted and len(form.ways) == 1}
        needs_text = any(not assumed <= set(form.ways) for form in self.own)
        if problem := self._stray_cell() or self._ambiguity():
            return replace(_mixed(problem), needs_text=needs_text)
        if problem := self._mixed_units():
            return replace(_mixed(problem), needs_text=any(form.converted for form in self.own))
        notes = list(_remarks(self.name, self.kind, self.way, self.evidence, self.units))
        if self.way == COMMA != self.notation.comma and any(form.ways == (COMMA,) for form in self.own):
            remedy = f"For lists, {_as_factor(self.name)}."
            notes.append(f"In {self.name!r}, a comma is read as a decimal mark. {remedy}")
        return ColumnType(self.kind, self.way, notes=tuple(notes), needs_text=needs_text)

    def _stray_cell(self) -> str | None:
        strays = {
            form: seen
            for form, seen in self.evidence.items()
            if form.kind not in ("missing", "gap") and not (form in self.own and self.way in form.ways)
        }
        if not strays:
            return None
        form, total = next(iter(strays)), sum(seen.count for seen in strays.values())
        cell = strays[form].first
        more = f", one of {total:,} such cells" if total > 1 else ""
        if form.kind == self.kind == "number":
            remedy = (
                f"The column is read with {self.way!r} as its decimal mark. "
                "Correct the cell, or set --decimal."
            )
        else:
            remedy = f"Correct it, declare it missing with --na, or {_as_factor(self.name)}."
        return f"{self.name!r} holds {self.kind}s, but {self.place(cell)} has {cell.text!r}{more}. {remedy}"

    def _ambiguity(self) -> str | None:
        if len(self.best) == 1 or set(self.doubts) <= {self.way}:
            return None
        cell = self.doubts.get("") or next(iter(self.doubts.values()))
        if self.kind == "number":
            doubt = "the mark is a decimal one or groups thousands. Say which with --decimal . or --decimal ,"
        else:
            doubt = (
                f"the day or the month comes first. Write dates as 2024-01-31, or {_as_factor(self.name)}."
            )
        return f"{self.name!r} has {cell.text!r} in {self.place(cell)}, and nothing shows whether {doubt}"

    def _mixed_units(self) -> str | None:
        if len(set(self.units) - {""}) < 2 and not {"", "%"} <= set(self.units):
            return None
        first, second = (f"{cell.text!r} in {self.place(cell)}" for cell in islice(self.units.values(), 2))
        return f"{self.name!r} mixes units: it has {first} and {second}. Write them all in one."


def _remarks(name: str, kind: str, way: str, evidence: Evidence, units: Iterable[str]) -> Iterable[str]:
    if kind == "date":
        order = f", written {way}" if any(len(form.ways) == 1 for form in evidence) else ""
        yield f"{name!r} holds dates{order}. As a number, a date counts days since 1970-01-01."
    elif way == POINT and any(COMMA in text for text in _texts(evidence, "number")):
        yield f"In {name!r}, commas group thousands."
    elif way == COMMA and any(POINT in text for text in _texts(evidence, "number")):
        yield f"In {name!r}, points group thousands."
    if "%" in units:
        yield f"{name!r} holds percentages, read as written: 12% is 12."
    if "days" in units:
        yield f"{name!r} holds durations, counted in days."
    yield from _missing_remark(name, _texts(evidence, "gap"))


def _factor(name: str, evidence: Evidence, notation: Notation) -> ColumnType:
    levels = _texts(evidence, "word", "measure", "number", "date", "gap", "level")
    orders = {form.order: form.firm for form in evidence if form.order}
    longest = max(orders, key=len, default=())
    agreed = levels <= set(longest) and all(_is_within(order, longest) for order in orders)
    if not (agreed and orders) and levels and all(level.lower() in ("false", "true") for level in levels):
        return ColumnType("boolean")
    notes = list(_missing_remark(name, _texts(evidence, "missing")))
    if notation.gaps and (marks := sorted(levels & {*MISSING, "#NULL!"})):
        notes.append(
            f"In {name!r}, the text {listing(map(repr, marks), 'or')} is a level. "
            "If it stands for a missing value, say so with --na."
        )
    if not agreed and any(orders.values()):
        notes.append(f"The parts of the table order the levels of {name!r} differently, so they are sorted.")
    alike = defaultdict(list)
    for level in sorted(levels) if len(levels) <= LEVELS else ():
        alike[unicodedata.normalize("NFKC", level).casefold().rstrip(".")].append(level)
    if twins := [listing(map(repr, group)) for group in alike.values() if len(group) > 1]:
        pairs = "; ".join(twins[:5])
        notes.append(f"{name!r} has levels that differ only in case or typing, and are kept apart: {pairs}.")
    if len(levels) > 5 * MANY and not any(form.kind == "level" for form in evidence):
        notes.append(f"{name!r} is text with more than {5 * MANY} different values.")
    return ColumnType(
        "text", order=longest if agreed else (), notes=tuple(notes), ranked=agreed and any(orders.values())
    )


def _is_within(order: tuple[str, ...], longer: tuple[str, ...]) -> bool:
    rest = iter(longer)
    return all(level in rest for level in order)


def _missing_remark(name: str, texts: set[str]) -> Iterable[str]:
    if spellings := sorted(texts - {""}):
        yield f"In {name!r}, {listing(map(repr, spellings), 'or')} is read as missing."


def _texts(evidence: Evidence, *kinds: str) -> set[str]:
    return set().union(*(seen.texts for form, seen in evidence.items() if form.kind in kinds))


def _mixed(problem: str) -> ColumnType:
    return ColumnType("mixed", problem=problem)


def _as_factor(name: str) -> str:
    return f"write C({name if name.isidentifier() else f'`{name}`'}) to use the column as a factor"
