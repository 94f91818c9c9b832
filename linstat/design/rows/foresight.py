"""A solver's first pass, taken along with the census of a streamed file, so that the file is read once less.

The design is guessed from the first chunk. If a later one changes it, the sums are dropped.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from linstat.core.block import Block
from linstat.core.errors import LinstatError
from linstat.core.parts import InMemory
from linstat.core.rows import Rows
from linstat.data.streamed import Streamed
from linstat.data.table import Loaded
from linstat.design.design import Design
from linstat.design.rows.complete import Complete

FirstPass: TypeAlias = Callable[[Rows], Callable[[Block], Any] | None]
"""From a table's first rows, what a solver will want summed over all its blocks."""


@dataclass(frozen=True)
class Foresight:
    design: Design
    function: Callable[[Block], Any]

    @classmethod
    def of(
        cls, loaded: Loaded, prepare: Callable[[Loaded], Any], first_pass: FirstPass
    ) -> "Foresight | None":
        """`prepare` makes a dataset. None where the table is not streamed, or no guess can be right."""
        if isinstance(loaded.chunks, Streamed) and (chunk := loaded.chunks.first(lambda chunk: chunk)):
            with suppress(LinstatError):  # the whole table gives the right message, if any is due
                guess = prepare(replace(loaded, chunks=InMemory((chunk,))))
                if not guess.design.learned and (function := first_pass(guess.rows)):
                    return cls(guess.design, function)
        return None

    def __call__(self, rows: Complete) -> tuple[int, Any]:
        """How many rows were summed, and their sum."""
        with suppress(LinstatError):
            return len(rows), Rows.of(self.design.block(rows)).sum(self.function)
        return 0, None
