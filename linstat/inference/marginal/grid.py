"""The combinations of levels over which adjusted means are averaged."""

from itertools import combinations
from math import prod

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.estimate import Estimate

MAX_GRID = 2_000_000
ABSENT = -1


def balanced_grid(estimate: Estimate, rows: Rows) -> tuple[dict[str, Array], Array, dict[str, list[str]]]:
    """The factors' codes in each combination, its share of the average, and what each nested factor is in.

    Factors are crossed, with equal shares. One that is nested divides a share among the levels that occur
    there, and has the code `ABSENT` where none does.
    """
    sizes = {name: len(v.levels) for name, v in estimate.design.variables.items() if v.levels}
    has_gaps = any(len(basis.aliased) for basis in estimate.solution.model.bases)
    nests = _nests(estimate, rows, sizes) if has_gaps and len(sizes) > 1 else {}
    crossed = [name for name in sizes if name not in nests]
    _require_room(prod(sizes[name] for name in crossed))
    grid = pd.MultiIndex.from_product([range(sizes[name]) for name in crossed], names=crossed).to_frame(False)
    share = np.ones(len(grid))
    for (name, outer), seen in zip(
        nests.items(), _occurring(rows, [[*o, n] for n, o in nests.items()]), strict=True
    ):
        counts = grid[outer].merge(seen.groupby(outer).size().rename(0).reset_index(), "left", outer)[0]
        counts = counts.fillna(1).to_numpy(int)
        _require_room(int(counts.sum()))
        grid, share = grid.merge(seen, "left", outer), np.repeat(share / counts, counts)
        grid[name] = grid[name].fillna(ABSENT).astype(int)
    return {name: grid[name].to_numpy() for name in sizes}, share, nests


def _nests(estimate: Estimate, rows: Rows, sizes: dict[str, int]) -> dict[str, list[str]]:
    """What each nested factor lies within, by its rows or by the formula. Outer factors come first."""
    pairs = [list(pair) for pair in combinations(sorted(sizes, key=sizes.__getitem__), 2)]
    by_rows = {
        (inner, outer)
        for (outer, inner), seen in zip(pairs, _occurring(rows, pairs), strict=True)
        if len(seen) == sizes[inner]
    }
    terms = [set(term.variables) for part in estimate.design.parts for term in part.terms]
    having = {name: {place for place, term in enumerate(terms) if name in term} for name in sizes}
    within = {
        inner: [
            outer
            for outer in sizes
            if (inner, outer) in by_rows or (having[inner] < having[outer] and (outer, inner) not in by_rows)
        ]
        for inner in sizes
    }
    nests: dict[str, list[str]] = {}
    placed = [name for name in sizes if not within[name]]
    while len(placed) < len(sizes):
        name = min((n for n in sizes if n not in placed), key=lambda n: len(set(within[n]) - set(placed)))
        if outer := [each for each in within[name] if each in placed]:
            nests[name] = outer
        placed.append(name)
    return nests


def _occurring(rows: Rows, sets: list[list[str]]) -> list[pd.DataFrame]:
    """For each set of factors, the combinations of their codes that some row has."""

    def of(block: Block) -> list[pd.DataFrame]:
        return [
            pd.DataFrame({name: block.columns[name] for name in names}).drop_duplicates() for names in sets
        ]

    def join(left: list[pd.DataFrame], right: list[pd.DataFrame]) -> list[pd.DataFrame]:
        return [pd.concat(pair).drop_duplicates() for pair in zip(left, right, strict=True)]

    return rows.sum(of, join) if sets else []


def _require_room(cells: int) -> None:
    if cells > MAX_GRID:
        raise DataError(
            f"Adjusted means take up to {MAX_GRID:,} combinations of all factors, and here there are "
            f"{cells:,}. Use effects() instead."
        )
