"""Which rows a model should use, as pandas finds them in the table as read."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.data.columns.cells import in_order
from linstat.data.table import Chunk, Column
from linstat.design.dataset import Dataset
from linstat.design.roles import Roles
from linstat.verification.table.cells import Cells


class RowSums(NamedTuple):
    """Sums over all the rows that should be used."""

    rows: int
    observations: float
    places: int
    """The sum of their places in the table, which tells one set of rows from another of its size."""
    weight: float


@dataclass(frozen=True, eq=False)
class Selection:
    """The tally of those rows, and the cells of some or all of them."""

    tally: RowSums
    position: Array
    columns: dict[str, Column]

    @property
    def is_whole(self) -> bool:
        return len(self.position) == self.tally.rows


def selected(dataset: Dataset, needed: list[str], wanted: Array) -> Selection:
    """One pass over the table. Of the rows that have all `needed` columns, it keeps those at `wanted`."""
    select = partial(_select, dataset.design.roles, needed, dataset.account.origin.omitted, wanted)
    tally, positions, pieces = dataset.loaded.chunks.sum(select)
    return Selection(tally, np.concatenate(positions), {name: _joined(each) for name, each in pieces.items()})


def _select(
    roles: Roles, needed: list[str], omitted: tuple[int, ...], wanted: Array, chunk: Chunk
) -> tuple[RowSums, list[Array], dict[str, list[Column]]]:
    position = chunk.start + np.arange(len(chunk.index))
    used = ~np.isin(position + 1, omitted)
    for name in needed:
        missing = pd.isna(chunk.columns[name])
        used &= ~(missing if missing.ndim == 1 else missing.any(axis=1))
    cells = Cells(chunk.columns)
    count, weight, trials = (
        np.ones(len(used)) if (values := cells.role(roles, role, len(used))) is None else values
        for role in ("frequencies", "weights", "trials")
    )
    used &= (count != 0) & (weight != 0) & (trials != 0)
    count, weight = count[used], weight[used]
    tally = RowSums(len(count), count.sum(), int(position[used].sum()), float(count @ weight))
    kept = np.flatnonzero(used & np.isin(position, wanted))
    return tally, [position[kept]], {name: [chunk.columns[name][kept]] for name in needed}


def _joined(pieces: list[Any]) -> Column:
    if not isinstance(pieces[0], pd.Categorical):
        return np.concatenate(pieces)
    levels = list(dict.fromkeys(level for piece in pieces for level in piece.categories))
    if len(pieces) > 1 and not pieces[0].ordered:
        levels = in_order(levels)
    return pd.Categorical(np.concatenate(pieces), levels, ordered=pieces[0].ordered)
