"""Seeded folds for cross-validation, the same however the table is split into parts."""

from dataclasses import replace

import numpy as np

from linstat.core.block import Block
from linstat.core.rows import Rows
from linstat.core.types import Array


def uniform(keys: Array, seed: int) -> Array:
    """A number in [0, 1) for each integer key, which depends on that key and the seed alone (SplitMix64)."""
    state = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


def with_folds(rows: Rows, folds: int, seed: int, classes: int = 1) -> Rows:
    """The rows with `fold` set: balanced, with clusters whole, and else even within each of the classes."""

    def strata(part: Block) -> Array:
        return part.y.astype(int) if classes > 1 else np.zeros(len(part), dtype=int)

    counts = rows.parts.sum(
        lambda part: (
            {int(part.position[0]): np.bincount(strata(part), minlength=classes)} if len(part) else {}
        )
    )
    # Number the rows class by class across all parts; each part starts where those before it stopped.
    table = np.array(list(counts.values()))
    totals = table.sum(axis=0)
    starts = dict(zip(counts, np.cumsum(totals) - totals + np.cumsum(table, axis=0) - table, strict=True))

    def assign(part: Block) -> Block:
        if part.cluster is not None:
            return replace(part, fold=_deal(part.cluster, folds, seed))
        rank, stratum = np.empty(len(part), dtype=int), strata(part)
        for code, start in enumerate(starts[int(part.position[0])] if len(part) else ()):
            members = stratum == code
            rank[members] = start + np.arange(np.count_nonzero(members))
        return replace(part, fold=_deal(rank, folds, seed))

    return rows.map(assign)


def _deal(rank: Array, folds: int, seed: int) -> Array:
    """Deal each run of `folds` consecutive ranks to the folds, in a shuffled order of its own."""
    if not len(rank):
        return rank
    first, last = rank.min() // folds * folds, (rank.max() // folds + 1) * folds
    if last - first > 4 * len(rank) + folds:  # far-apart ranks: shuffle only the runs that occur
        runs, run = np.unique(rank // folds, return_inverse=True)
    else:
        runs, run = np.arange(first // folds, last // folds), (rank - first) // folds
    orders = uniform(runs[:, None] * folds + np.arange(folds), seed).argsort(axis=1)
    return orders[run, rank % folds]
