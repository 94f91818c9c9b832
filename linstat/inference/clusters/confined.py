"""Beside absorbed effects, the slopes that rest on one cluster, as that of a single treated state does.

Among dummies such a direction leaves the meat singular. Here the effects that cross the clusters spread its
within column over them all and hide that, so it is sought with only the nested effects taken out.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linstat.core.block import Block
from linstat.core.design_matrix import DesignMatrix
from linstat.core.folds import uniform
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.clusters.nested_effects import Clustering, nested_factors
from linstat.solvers.absorbed.levels import LevelCodes, looked_up, sum_by_level
from linstat.solvers.absorbed.projection import Projection
from linstat.solvers.solution import Solution

GLIMPSE = 8_192


def confined_directions(solution: Solution, rows: Rows, key: Clustering) -> Array | None:
    """They are orthonormal, in whitened coordinates. Most fits are cleared by a few of their rows."""
    if not len(solution.gamma):
        return None
    if rows.size > 4 * GLIMPSE and any(
        not _confined(solution, Rows.of(few), key).size for few in _few_rows(rows, key)
    ):
        return None
    found = _confined(solution, rows, key)
    return np.linalg.qr(solution.whitened(found))[0] if found.size else None


def _few_rows(rows: Rows, key: Clustering) -> Iterator[Block]:
    """Some from all over; then, since a panel's may each be alone in its level, some whole clusters."""
    yield rows.glimpse(GLIMPSE)
    chosen = rows.where(lambda part: key(part) % (rows.size // GLIMPSE) == 0)
    if 0 < chosen.size <= 4 * GLIMPSE:
        yield chosen.whole()


def _confined(solution: Solution, rows: Rows, key: Clustering) -> Array:
    """The mixtures of working columns that stay in their span when each cluster is scaled at random."""
    basis, levels = solution.model.bases[0], LevelCodes.of(rows)
    nested = nested_factors(levels, rows, [key])
    layout = replace(rows.layout, absorbed=tuple(rows.layout.absorbed[factor] for factor in nested))
    rows = rows.map(lambda part: part, layout)

    def columns(block: Block) -> tuple[Array, Array]:
        matrix = basis.design_matrix(block).array()
        return matrix, (matrix**2).sum(axis=0)

    if nested:
        means = Projection(levels.of_factors(nested)).solve(*sum_by_level(rows, columns, basis.rank), 1e-11)

    def grams(block: Block) -> Array:
        matrix = basis.design_matrix(block).array()
        own = matrix - looked_up(means, block) if nested else np.column_stack([matrix, np.ones(len(block))])
        u = uniform(np.asarray(key(block)).astype(float).view(np.uint64), seed=0)
        return np.array([DesignMatrix(own).gram(weight) for weight in (None, u, u**2)])

    sums = rows.sum(grams, cells=basis.rank)
    unit = np.sqrt(sums[0].diagonal()).clip(1e-150)
    plain, first, second = sums / np.outer(unit, unit)
    sizes, axes = np.linalg.eigh(plain)
    if sizes[0] < 1e-13:  # a sample may not vary at all in some direction
        return (axes[:, :1] / unit[:, None])[: basis.rank]
    root = axes / np.sqrt(sizes)
    first = root.T @ first @ root
    remains, directions = np.linalg.eigh(root.T @ second @ root - first @ first)
    return (root @ directions[:, remains < 1e-10] / unit[:, None])[: basis.rank]
