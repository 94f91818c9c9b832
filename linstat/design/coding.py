"""From terms to design columns: R's choice between contrasts and indicators, and each column's label."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import NamedTuple

from linstat.core import limits
from linstat.core.errors import DataError
from linstat.core.layout import Factor, Layout, Levels, Numbers, Powers
from linstat.design.formula import ParsedFormula, unwrapped
from linstat.design.language.expression import Node
from linstat.design.language.functions import BASES, read_call
from linstat.design.levels import Coded, find_level
from linstat.design.rows.scan import require_few_levels
from linstat.design.scope import Scope


@dataclass(frozen=True)
class Term:
    label: str
    start: int
    stop: int
    factors: tuple[str, ...]
    """The labels of what it multiplies."""
    variables: tuple[str, ...]

    @property
    def span(self) -> slice:
        """Its design columns."""
        return slice(self.start, self.stop)


class Coding(NamedTuple):
    layout: Layout
    names: tuple[str, ...]
    terms: tuple[Term, ...]
    computed: dict[str, str]
    references: dict[str, str]


class _Piece(NamedTuple):
    """One factor of a term."""

    label: str
    columns: Factor
    suffixes: tuple[str, ...] | range | None = None
    """What tells its columns apart, or None for a lone number."""

    def names(self) -> list[str]:
        if self.suffixes is None:
            return [self.label]
        omit, note = None, ""
        if isinstance(self.columns, Levels):
            omit, note = self.columns.omit, " vs mean" if self.columns.sum_to_zero else ""
        return [f"{self.label}[{suffix}{note}]" for code, suffix in enumerate(self.suffixes) if code != omit]

    def in_full(self) -> "_Piece":
        return self._replace(columns=Levels(self.columns.key, self.columns.width + 1))


def _crossed(left: list[str], right: list[str]) -> list[str]:
    return [f"{first}:{second}" for second in right for first in left]


def code_terms(formula: ParsedFormula, scope: Scope, lone: int | None) -> Coding:
    """Lay out the terms. `scope` has no rows, only shapes and levels; `lone` levels would be one a row."""
    pieces, computed = {}, {}
    for node, label in zip(formula.factors, _labels(formula), strict=True):
        inner = unwrapped(node)
        if node.kind == "name" or (inner.kind == "name" and isinstance(scope.value(inner), Coded)):
            key = inner.value
        else:
            key = node.text
            while key in scope.variables:
                key += "'"
            computed[key] = node.text
        pieces[node] = _piece(node, key, label, scope, lone)

    coded = list(_contrasted(formula, pieces))
    _require_size(coded)
    layout = Layout(formula.intercept, tuple(tuple(piece.columns for piece in term) for term in coded))
    names, terms, references = ["Intercept"] if formula.intercept else [], [], {}
    for nodes, term in zip(formula.terms, coded, strict=True):
        start, labels = len(names), tuple(piece.label for piece in term)
        names += reduce(_crossed, (piece.names() for piece in term))
        variables = tuple(dict.fromkeys(name for node in nodes for name in formula.uses[node]))
        terms.append(Term(":".join(labels), start, len(names), labels, variables))
        for label, columns, levels in term:
            if isinstance(columns, Levels) and columns.omit is not None and not columns.sum_to_zero:
                assert isinstance(levels, tuple)
                references[label] = levels[columns.omit]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise DataError(
            f"Two columns of the design would both be called {twice}. Rename a variable or a level."
        )
    return Coding(layout, tuple(names), tuple(terms), computed, references)


def _labels(formula: ParsedFormula) -> list[str]:
    """A variable goes by its bare name, inside `C()` too, unless that could be taken for something else."""
    inner = [unwrapped(node) for node in formula.factors]
    short = [node.value if node.kind == "name" else node.text for node in inner]
    uses = Counter(short)
    labels = []
    for node, label in zip(formula.factors, short, strict=True):
        if label == "Intercept" and formula.intercept:
            label = "`Intercept`"
        elif uses[label] > 1 or (":" in label and any(part in uses for part in label.split(":"))):
            label = node.text
        labels.append(label)
    return labels


def _piece(node: Node, key: str, label: str, scope: Scope, lone: int | None) -> _Piece:
    value = scope.value(node)
    call = read_call(node) if node.kind == "call" else None
    options = call.options if call else {}
    if not isinstance(value, Coded):
        if options.get("raw"):
            return _Piece(label, Powers(key, options["degree"]), range(1, options["degree"] + 1))
        if value.ndim == 1:
            return _Piece(label, Numbers(key))
        if not (width := value.shape[1]):
            raise DataError(f"The matrix {label} has no columns. Remove it from the formula.")
        first = int(call is not None and call.function in BASES)
        return _Piece(label, Numbers(key, width), range(first, first + width))
    levels, reference, summed = value.levels, options.get("reference"), options.get("coding") == "sum"
    _require_levels(label, levels, lone)
    omit = len(levels) - 1 if summed else 0
    if reference is not None:
        omit = levels.index(find_level(reference, levels, "reference", label))
    return _Piece(label, Levels(key, len(levels), omit, summed), levels)


def _require_levels(label: str, levels: tuple[str, ...], lone: int | None) -> None:
    if len(levels) == 1:
        raise DataError(
            f"{label} is {levels[0]!r} in every row used, and a factor needs two levels. "
            "Remove it from the formula."
        )
    require_few_levels(label, len(levels))
    if len(levels) == lone and lone > limits.LONE_LEVELS:
        raise DataError(
            f"{label} has a different level in each of the {lone:,} rows, so it labels them and can explain "
            "nothing. Leave it out of the formula, or give it as id."
        )


def _contrasted(formula: ParsedFormula, pieces: dict[Node, _Piece]) -> Iterator[list[_Piece]]:
    """A factor gets contrasts if an earlier term holds the rest of its term, and else every level.

    Without an intercept, the first factor gets every level too.
    """
    holding: dict[Node, set[int]] = {node: set() for node in pieces}
    constant = formula.intercept
    for number, term in enumerate(formula.terms):
        coded = []
        for node in term:
            piece = pieces[node]
            if isinstance(piece.columns, Levels):
                rest = sorted((holding[other] for other in term if other is not node), key=len)
                if not constant or (rest and not set.intersection(*rest)):
                    piece = piece.in_full()
                constant = True
            coded.append(piece)
        for node in term:
            holding[node].add(number)
        yield coded


def _require_size(coded: list[list[_Piece]]) -> None:
    widths = [prod(piece.columns.width for piece in term) for term in coded]
    of_factors = [
        width * any(isinstance(piece.columns, Levels) for piece in term)
        for width, term in zip(widths, coded, strict=True)
    ]
    for sizes, most, what in (
        (of_factors, limits.FACTOR_COLUMNS, "factors"),
        (widths, limits.COLUMNS, "terms"),
    ):
        if sum(sizes) > most:
            largest = ":".join(piece.label for piece in coded[sizes.index(max(sizes))])
            raise DataError(
                f"The formula's {what} make {sum(sizes):,} columns, and the limit is {most:,}. "
                f"The largest term is {largest}, with {max(sizes):,}. Remove terms, or merge levels."
            )
