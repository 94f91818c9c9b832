"""How many of the fixed effects are free, which is what the degrees of freedom lose.

A constant can pass between two factors within each connected set of their levels. With three or more there
can be further ways, and these are counted from random vectors that are projected onto the null space.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.solvers.absorbed.levels import LevelCodes, Tables
from linstat.solvers.absorbed.projection import Projection

MOST_PROBE_CELLS = 50_000_000


class ConnectedSets(NamedTuple):
    """The set of each level of two factors, which are linked wherever a row has both."""

    left: Array
    right: Array
    firsts: Array
    """For each set, the first of its levels of the right factor that has rows; else its first."""

    @classmethod
    def of(cls, levels: LevelCodes, left: int, right: int) -> "ConnectedSets":
        from scipy.sparse.csgraph import connected_components

        size, codes = levels.counts[right], levels.codes[right]
        anchor = np.zeros(levels.counts[left], codes.dtype)
        anchor[levels.codes[left]] = codes
        sets = np.arange(size, dtype=codes.dtype)
        # A few rows join most levels, and then few of the others join anything new.
        for step in (max(len(codes) // (20 * size), 1), 1):
            one, other = sets[anchor].take(levels.codes[left][::step]), sets.take(codes[::step])
            apart = one != other
            links = sparse.coo_array((apart[apart], (one[apart], other[apart])), (size, size))
            count, joined = connected_components(links, directed=False)
            sets = joined[sets]
            if count == 1:
                break
        return cls(sets[anchor], sets, np.unique(sets, return_index=True)[1])


class Redundancy(NamedTuple):
    rank: int
    drift: Tables
    """Random effects that add up to zero in every fitted row, and in no row that the fit cannot predict."""


def redundancy(levels: LevelCodes) -> Redundancy:
    """
    >>> workers, firms = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 0, 1, 2, 2])
    >>> redundancy(LevelCodes((workers, firms), (3, 3))).rank
    4
    """
    rng, largest = np.random.default_rng(0), int(np.argmax(levels.counts))
    present = levels.present
    drift = [np.zeros(count) for count in levels.counts]
    rank, sets = sum(int(each.sum()) for each in present), {}
    for factor in range(len(drift)):
        if factor != largest:
            sets[factor] = own = ConnectedSets.of(levels, largest, factor)
            rank -= int(present[factor][own.firsts].sum())
            amounts = rng.normal(size=len(own.firsts))
            drift[factor] += amounts[own.right]
            drift[largest] -= amounts[own.left]
    if len(drift) > 2:
        further, tables = _further(levels, sets, present, rng)
        rank -= further
        drift = [one + other for one, other in zip(drift, tables, strict=True)]
    return Redundancy(rank, tuple(drift))


def _further(
    levels: LevelCodes, sets: dict[int, ConnectedSets], present: Tables, rng: np.random.Generator
) -> tuple[int, Tables]:
    """The redundancies that no pair with the largest factor shows, and a random mixture of them."""
    projection, probes = Projection(levels), 4
    while probes * max(levels.counts) <= MOST_PROBE_CELLS:
        start = rng.normal(size=(len(projection.mass), probes))
        target = projection.times(start)
        null = start - projection.solve_rest(target, 1e-24 * (projection.mass @ start**2))
        tables = projection.split(null)
        for factor, table in tables.items():
            table -= table[sets[factor].firsts[sets[factor].right]]
            table[~present[factor]] = 0
        found = int((np.linalg.svd(null, compute_uv=False) > 1e-3).sum())
        if found <= probes - 2:
            tables = projection.split(null[:, 0])
            tables[projection.largest] = -(projection.cross @ null[:, 0]) * projection.inverse[:, 0]
            return found, tuple(tables[factor] for factor in range(len(tables)))
        probes *= 4
    raise DataError(
        f"These fixed effects overlap in more than {probes // 4 - 2:,} ways, which is too many to count the "
        "degrees of freedom at this size. Leave out a factor that lies within another."
    )


def normalised(values: Tables, levels: LevelCodes) -> Tables:
    """The same sums, with the first factor carrying the constant of each set that it shares with another."""
    first, *rest = values
    for factor, table in enumerate(rest, start=1):
        sets = ConnectedSets.of(levels, 0, factor)
        reference = table[sets.firsts]
        first, rest[factor - 1] = first + reference[sets.left], table - reference[sets.right]
    return first, *rest
