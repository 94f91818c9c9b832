"""Each cluster's score and information, which are all that CR2 and the wild bootstrap need of the rows."""

from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import DataError, listing
from linstat.core.groups import RowGroups, sum_by_group
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.clusters.nested_effects import Clustering, nested_factors
from linstat.solvers.absorbed.levels import LevelCodes
from linstat.solvers.solution import Solution

MOST_CELLS = 20_000_000
"""In all the clusters' information matrices."""
_PAIR = 2**32


def first_cluster(block: Block) -> Array:
    """The rows' codes in the only clustering, or in the first of two."""
    return np.asarray(block.cluster)


def second_cluster(block: Block) -> Array:
    """Their codes in the second."""
    return block.groups[block.clustered_by[1]]


def both_clusters(block: Block) -> Array:
    """A code for each pair of the two."""
    return first_cluster(block).astype(np.int64) * _PAIR + second_cluster(block)


def split_pairs(codes: Array) -> tuple[Array, Array]:
    """The two clusters of each pair."""
    return np.divmod(codes, _PAIR)


class ClusterSums(NamedTuple):
    """In whitened coordinates, so the clusters' shares of the information add up to the identity."""

    keys: Array
    scores: Array
    shares: Array


def cluster_sums(
    solution: Solution, rows: Rows, key: Clustering, count: int, outer: Clustering | None = None
) -> ClusterSums:
    """One pass, for `count` clusters. Absorbed effects that cross the `outer` ones come last, as columns."""
    if rows.layout.absorbed:
        solution = _with_crossing_effects(solution, rows, outer or key, count)
    model, gamma, root, size = solution.model, solution.gamma, solution.root, len(solution.gamma)
    if count * size**2 > MOST_CELLS:
        raise DataError(
            f"CR2 and the wild bootstrap are limited to {MOST_CELLS:,} for the clusters times the square of "
            f"the coefficients, and there are {count:,} and {size:,}. Absorb fixed effects, as in "
            "y ~ x | firm, or use the plain clustered errors, which serve where clusters are many."
        )

    def total(block: Block, grouping: RowGroups) -> Array:
        matrix, eta = model.predictor(block, gamma)
        each = model.each(matrix)

        def back(values: Array) -> Array:
            """Each cluster's Z′ values, which have a column for each predictor."""
            pairs = zip(each, values.T, strict=True)
            return np.hstack([own.totals(grouping.weighing(column)) for own, column in pairs])

        scores = scaled(model.expand(block, eta).score, block.mass).reshape(len(block), -1)
        weights = scaled(model.information(block, eta), block.mass).reshape(len(block), len(each), -1)
        columns = [
            back(weights[:, place] * column[:, None])
            for place, own in enumerate(each)
            for column in own.array().T
        ]
        return np.hstack([back(scores), *columns])

    keys, sums = sum_by_group(rows, key, total, cells=max(model.cells, size))
    return ClusterSums(keys, sums[:, :size] @ root, root.T @ sums[:, size:].reshape(-1, size, size) @ root)


def _with_crossing_effects(solution: Solution, rows: Rows, clustering: Clustering, count: int) -> Solution:
    """An effect within one cluster moves no other's residuals, and so may stay absorbed."""
    from linstat.solvers.absorbed.hat import with_effects_as_columns

    levels = LevelCodes.of(rows)
    nested = nested_factors(levels, rows, [clustering])
    crossing = [factor for place, factor in enumerate(rows.layout.absorbed) if place not in nested]
    if not crossing:
        return solution
    size = len(solution.gamma) + sum(factor.count for factor in crossing)
    if max(count * size, sum(levels.counts)) * size > MOST_CELLS:
        raise DataError(
            "CR2 and the wild bootstrap need a column for each fixed effect that is not nested in the "
            f"clusters, and those of {listing(factor.key for factor in crossing)} are too many. Use the "
            "plain clustered errors, or cluster by something that they lie within."
        )
    return with_effects_as_columns(solution, rows, levels, nested)
