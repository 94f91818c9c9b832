"""The shapes of names: "X: n x p, y: n, S: p x p positive definite"."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from linstat.core.errors import FormulaError, listing
from linstat.design.notation.conditions import clauses
from linstat.design.notation.definitions import read_head

LARGEST_DIMENSION = 8
KINDS = {
    "positive definite": r"(symmetric )?(positive[ -](semi-?)?definite|s?pd|psd)|covariance",
    "symmetric": "symmetric",
    "diagonal": "(positive )?diagonal",
    "one-hot": "one[ -]?hot",
    "probabilities": "probabilit(y|ies)|simplex",
    "positive": "positive",
    "binary": "binary",
}
_SQUARE = ("positive definite", "symmetric", "diagonal")


class Shape(NamedTuple):
    """Each dimension is a name or digits. A vector is a column."""

    rows: str
    columns: str = "1"

    @property
    def T(self) -> "Shape":
        return Shape(self.columns, self.rows)

    @property
    def is_vector(self) -> bool:
        return "1" in self and self != SCALAR

    @property
    def is_square(self) -> bool:
        return self.rows == self.columns != "1"

    def __str__(self) -> str:
        return {SCALAR: "a number", IDENTITY: "an identity matrix"}.get(self) or " x ".join(self).replace(
            "#", ""
        )


UNNAMED_SIZE = "#n"
"""The sample's size, where the log-density has an n of its own."""
SCALAR = Shape("1")
IDENTITY = Shape("?", "?")
"""Of a multiple of I, whose size follows from its use. Its value is that multiple."""


class ShapeError(FormulaError):
    """Two shapes do not fit together."""


@dataclass(frozen=True)
class Declared:
    shape: Shape
    kind: str = ""

    def __str__(self) -> str:
        return "scalar" if self.shape == SCALAR else f"{self.shape} {self.kind}".strip()


def read_shapes(given: str | Mapping[str, object]) -> dict[str, Declared]:
    """In "x, y: n", the shape holds for both.

    >>> {name: str(each) for name, each in read_shapes("x, y: n, S: n x n spd").items()}
    {'x': 'n x 1', 'y': 'n x 1', 'S': 'n x n positive definite'}
    """
    text = given if isinstance(given, str) else ", ".join(f"{name}: {shape}" for name, shape in given.items())
    found: dict[str, Declared] = {}
    waiting: list[str] = []
    for clause in clauses(text.replace("$", "")):
        label, *shape = re.split(r":|\\in\b|∈|\bis\b|\bin\b", clause, maxsplit=1)
        head = read_head(label) if label.strip() else None
        if head is None or head.arguments is not None:
            raise _unreadable(clause)
        waiting.append(head.name)
        if shape:
            found |= dict.fromkeys(waiting, _declared(shape[0], clause))
            waiting = []
    if waiting:
        raise _unreadable(waiting[0])
    if both := set(found) & dimensions_of(found):
        raise FormulaError(
            f"shapes uses {listing(sorted(both))} both as a name and as a dimension. Rename one."
        )
    return found


def dimensions_of(declared: Mapping[str, Declared]) -> set[str]:
    return {size for each in declared.values() for size in each.shape if not size.isdigit()}


def _declared(text: str, clause: str) -> Declared:
    text = re.sub(r"(\\mathbb\{R\}|ℝ|\bR)\^|[{}()\[\]'\"]|\b(matrix|vector|column)\b", " ", text)
    text = re.sub(r"\\times|×|\*|,(?=\s*\w)|\bby\b", " x ", text).replace(",", " ")
    text = " ".join(re.sub(r"\b([a-zA-Z]|\d+)x([a-zA-Z]|\d+)\b", r"\1 x \2", text).split())
    if text in ("scalar", "constant", ""):
        return Declared(SCALAR)
    match = re.fullmatch(r"(\w+)(?: x (\w+))?(?: (.+))?", text)
    kind = next(
        (k for k, pattern in KINDS.items() if match and re.fullmatch(pattern, match[3] or "", re.I)), ""
    )
    if not match or (match[3] and not kind):
        raise _unreadable(clause)
    shape = Shape(match[1], match[2] or "1")
    if any(size.isdigit() and not 1 <= int(size) <= LARGEST_DIMENSION for size in shape):
        raise FormulaError(
            f"In {clause!r}, a size is from 1 to {LARGEST_DIMENSION}. A name stands for any size."
        )
    if kind in _SQUARE and not shape.is_square:
        raise FormulaError(f"In {clause!r}, a {kind} matrix must be square.")
    return Declared(shape, kind)


def _unreadable(clause: str) -> FormulaError:
    return FormulaError(
        f"shapes cannot use {clause!r}. Write as in: X: n x p, y: n, S: p x p positive definite. "
        f"The kinds are {listing(KINDS)}."
    )
