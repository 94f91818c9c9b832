"""What a column is, decided from evidence that adds up over any number of chunks."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from linstat.core.errors import listing
from linstat.core.limits import LEVELS
from linstat.data.columns.spelling import COMMA, DAY_FIRST, MONTH_FIRST, POINT, Notation

WAYS: dict[str, tuple[str, ...]] = {"number": (POINT, COMMA), "date": (DAY_FIRST, MONTH_FIRST)}
MANY = 20
"""More different values than a factor typed by hand is likely to have."""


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

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "date", "empty")


def decide(name: str, evidence: Evidence, notation: Notation, place: Callable[[Cell], str]) -> ColumnType:
    """Decide what a column holds. `place` says where a cell is, as in "row 7"."""
    if other := evidence.get(Form("other")):
        return _mixed(f"{name!r} holds {other.first.text}, which is neither numbers nor text.")
    counts: dict[str, int] = defaultdict(int)
    for form, seen in evidence.items():
        counts[form.kind] += seen.count
    kind = "date" if counts["date"] > counts["number"] else "number"
    words = counts["word"] + counts["measure"]
    if not (counts[kind] or words or counts["gap"] or counts["level"]):
        return ColumnType("empty")
    if not counts["level"]:
        if counts[kind] and counts[kind] >= words:
            return _quantity(name, kind, evidence, notation, place)
        values, others = _texts(evidence, kind), _texts(evidence, "word", "measure")
        if min(len(values), MANY) > min(len(others), MANY):
            return _quantity(name, kind, evidence, notation, place)
        measures = len(_texts(evidence, "measure"))
        if counts["measure"] > counts["word"] and measures > min(MANY, max(5, counts["measure"] // 2)):
            cell = next(seen.first for form, seen in evidence.items() if form.kind == "measure")
            return _mixed(
                f"{name!r} holds numbers with text beside them, such as {cell.text!r} in {place(cell)}. "
                f"Remove the text to use them as numbers, or {_as_factor(name)}."
            )
    return replace(_factor(name, evidence), needs_text=any(form.converted for form in evidence))


def _quantity(
    name: str, kind: str, evidence: Evidence, notation: Notation, place: Callable[[Cell], str]
) -> ColumnType:
    own = {form: seen for form, seen in evidence.items() if form.kind == kind}
    ways = (notation.decimal,) if notation.decimal and kind == "number" else WAYS[kind]
    fits = {way: sum(seen.count for form, seen in own.items() if way in form.ways) for way in ways}
    best = [way for way in ways if fits[way] == max(fits.values())]
    doubts = {form.doubt: seen.first for form, seen in own.items() if form.doubt is not None}
    way = next((way for way in best if set(doubts) == {way}), best[0])
    # A chunk converted at once may have held nothing but cells that fit either way.
    hasty = {mark for form in own if form.converted and len(form.ways) == 1 for mark in form.ways}
    needs_text = any(not hasty <= set(form.ways) for form in own)
    strays = [
        (form, seen)
        for form, seen in evidence.items()
        if form.kind not in ("missing", "gap") and not (form.kind == kind and way in form.ways)
    ]
    units = {form.unit: seen.first for form, seen in own.items() if form.unit != "any"}
    if strays:
        (form, seen), total = strays[0], sum(seen.count for _, seen in strays)
        more = f", one of {total:,} such cells" if total > 1 else ""
        problem = f"{name!r} holds {kind}s, but {place(seen.first)} has {seen.first.text!r}{more}. "
        if form.kind == kind == "number":
            problem += (
                f"The column is read with {way!r} as its decimal mark. Correct the cell, or set --decimal."
            )
        else:
            problem += f"Correct it, declare it missing with --na, or {_as_factor(name)}."
    elif len(best) > 1 and doubts and set(doubts) != {way}:
        cell = doubts.get("") or next(iter(doubts.values()))
        problem = f"{name!r} has {cell.text!r} in {place(cell)}, and nothing shows whether " + (
            "the mark is a decimal one or groups thousands. Say which with --decimal . or --decimal ,"
            if kind == "number"
            else f"the day or the month comes first. Write dates as 2024-01-31, or {_as_factor(name)}."
        )
    elif len(set(units) - {""}) > 1 or {"", "%"} <= set(units):
        first, second = (f"{cell.text!r} in {place(cell)}" for cell in islice(units.values(), 2))
        problem = f"{name!r} mixes units: it has {first} and {second}. Write them all in one."
        needs_text = needs_text or any(form.converted for form in own)
    else:
        notes = list(_remarks(name, kind, way, evidence, units))
        if way == COMMA != notation.comma and any(form.ways == (COMMA,) for form in own):
            notes.append(f"In {name!r}, a comma is read as a decimal mark. For lists, {_as_factor(name)}.")
        return ColumnType(kind, way, notes=tuple(notes), needs_text=needs_text)
    return replace(_mixed(problem), needs_text=needs_text)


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


def _factor(name: str, evidence: Evidence) -> ColumnType:
    levels = _texts(evidence, "word", "measure", "number", "date", "gap", "level")
    orders = {form.order: form.firm for form in evidence if form.order}
    longest = max(orders, key=len, default=())
    agreed = levels <= set(longest) and all(_is_within(order, longest) for order in orders)
    if not (agreed and orders) and levels and all(level.lower() in ("false", "true") for level in levels):
        return ColumnType("boolean")
    notes = list(_missing_remark(name, _texts(evidence, "missing")))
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
    return ColumnType("text", order=longest if agreed else (), notes=tuple(notes))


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
