"""Rows in memory, a slice at a time, so that leaving some out copies no more than a slice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, TypeVar

import numpy as np

from linstat.core.block import Block, stack
from linstat.core.parts import InMemory, Parts, add
from linstat.core.rows import Rows
from linstat.core.system.threads import stream_on_threads
from linstat.core.types import Array

U = TypeVar("U")

SLICE = 32_768


@dataclass(frozen=True, eq=False)
class Slices(Parts[Any]):
    """Threads work on the slices, and their results are combined in order as they come."""

    block: Block
    spans: tuple[slice, ...]
    keep: Array | None = None
    """Which of the block's rows count, unless all within the spans do."""
    changes: tuple[Callable[[Any], Any], ...] = ()
    in_memory: ClassVar[bool] = True

    def map(self, function: Callable[[Any], U]) -> "Slices":
        return replace(self, changes=(*self.changes, function))

    def sum(self, function: Callable[[Any], U], combine: Callable[[U, U], U] = add) -> U:
        return reduce(combine, stream_on_threads(self.map(function)._part, self.spans))

    def first(self, function: Callable[[Any], U | None]) -> U | None:
        found = map(self.map(function)._part, self.spans)
        return next((each for each in found if each is not None), None)

    def __reduce__(self) -> tuple[Any, ...]:
        return InMemory, ((stack(self.sum(lambda part: [part])),),)

    def _part(self, span: slice) -> Any:
        part = self.block[span]
        if self.keep is not None:
            part = part[np.flatnonzero(self.keep[span])]
        return reduce(lambda value, change: change(value), self.changes, part)


def sliced(rows: Rows) -> Rows:
    """The same rows, in slices if they are one large block."""
    parts = rows.parts
    if isinstance(parts, InMemory) and len(parts.items) == 1 and rows.size > 4 * SLICE:
        return replace(rows, parts=Slices(parts.items[0], _spans([0], [rows.size])))
    return rows


def only(rows: Rows, keep: Array) -> Rows:
    """The rows for which `keep`, with an entry for each of them, is True.

    >>> import linstat
    >>> rows = linstat.ols("y ~ 1", {"y": [1, 2, 4, 8]}).rows
    >>> only(rows, np.array([True, False, True, True])).whole().y.tolist()
    [1.0, 4.0, 8.0]
    """
    parts = sliced(rows).parts
    if isinstance(parts, Slices) and len(parts.block) == rows.size:
        edges = np.flatnonzero(np.diff(keep, prepend=False, append=False))
        if len(edges) <= 4 * len(parts.spans):  # so few runs that views of them are cheaper than copies
            parts = replace(parts, spans=_spans(edges[::2].tolist(), edges[1::2].tolist()))
        else:
            parts = replace(parts, keep=keep)
        return replace(rows, parts=parts, size=int(np.count_nonzero(keep)))
    kept = np.zeros(rows.span, dtype=bool)
    kept[rows.collect(lambda block: block.position)] = keep
    return rows.where(lambda block: kept[block.position])


def stored(rows: Rows, pick: Callable[[Block], list[Array]]) -> list[Array]:
    """Some of the blocks' own arrays, or functions of them, for every row. Slices copy no others for it."""
    parts = rows.parts
    if isinstance(parts, Slices) and parts.keep is not None and not parts.changes:
        return [values[parts.keep] for values in pick(parts.block)]
    pieces = parts.sum(lambda part: [pick(part)])
    return [np.concatenate(each) if each[1:] else each[0] for each in zip(*pieces, strict=True)]


def _spans(starts: list[int], stops: list[int]) -> tuple[slice, ...]:
    runs = zip(starts, stops, strict=True)
    return tuple(slice(at, min(at + SLICE, stop)) for start, stop in runs for at in range(start, stop, SLICE))
