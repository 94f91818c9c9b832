"""Fixed effects that are nested in the clusters, and so cost a clustered covariance nothing.

Such an effect takes one degree of freedom from a cluster whose scores are summed anyway. Counting it in
(n - 1)/(n - p) would double the variance in a panel of two periods.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from linstat.core.block import Block
from linstat.core.layout import Layout, Levels
from linstat.core.rows import Rows
from linstat.core.slices import stored
from linstat.core.types import Array
from linstat.solvers.absorbed.levels import LevelCodes
from linstat.solvers.columns.basis import Basis
from linstat.solvers.model import RegressionModel

Clustering = Callable[[Block], Array]


def nested_parameters(model: RegressionModel, rows: Rows, clusterings: Sequence[Clustering]) -> int:
    """How many parameters, besides the constant, are effects that lie within the clusters of any of these.

    >>> import linstat
    >>> data = {"y": [1, 2, 4, 8, 3, 1], "x": [0, 1, 0, 2, 1, 5], "g": list("aabbcc")}
    >>> linstat.ols("y ~ x + g", data, cluster="g").covariance.nested
    2
    """
    layouts = getattr(model, "layouts", (rows.layout,))
    counts = [_among_dummies(*each, rows, clusterings) for each in zip(layouts, model.bases, strict=True)]
    return sum(counts[part] for part in model.owners) + _among_absorbed(rows, clusterings)


def nested_factors(levels: LevelCodes, rows: Rows, clusterings: Sequence[Clustering]) -> list[int]:
    """Which absorbed factors lie within the clusters of any of these."""
    clusters = stored(rows, lambda block: [np.asarray(each(block), np.int32) for each in clusterings])
    return [f for f in range(len(levels.counts)) if any(levels.lies_within(f, each) for each in clusters)]


def _among_absorbed(rows: Rows, clusterings: Sequence[Clustering]) -> int:
    if not rows.layout.absorbed:
        return 0
    from linstat.solvers.absorbed.redundancy import redundancy

    levels = LevelCodes.of(rows)
    nested = nested_factors(levels, rows, clusterings)
    return redundancy(levels.of_factors(nested)).rank - 1 if nested else 0


def _among_dummies(layout: Layout, basis: Basis, rows: Rows, clusterings: Sequence[Clustering]) -> int:
    factors = {
        place: [factor for factor in term if isinstance(factor, Levels)]
        for place, term in enumerate(layout.terms)
        if all(isinstance(factor, Levels) for factor in term)
    }
    keys = {place: {factor.key for factor in term} for place, term in factors.items()}
    nested = [
        keys[place]
        for place, term in factors.items()
        if any(_lies_within(term, rows, clustering) for clustering in clusterings)
    ]
    # The cells of firm:period are spanned by its own columns together with those of its margins.
    spanning = [place for place in factors if any(keys[place] <= term for term in nested)]
    if not spanning:
        return 0
    inside = np.zeros(layout.width, dtype=bool)
    inside[: int(layout.intercept)] = True
    for place in spanning:
        inside[layout.spans[place]] = True
    outside = basis.dependencies[~inside]
    ties_outside = np.linalg.matrix_rank(outside) if outside.size else 0
    rank = int(inside.sum()) - (len(basis.aliased) - int(ties_outside))
    has_constant = layout.intercept or any(all(f.omit is None for f in factors[place]) for place in spanning)
    return rank - has_constant


def _lies_within(term: list[Levels], rows: Rows, clustering: Clustering) -> bool:
    """Whether each cell of these factors is found in one cluster only."""
    shape = tuple(factor.count for factor in term)

    def clusters_seen(block: Block) -> Array | None:
        """Each cell's cluster, -1 for a cell with no rows, or None if a cell has several."""
        cell = np.ravel_multi_index([block.columns[factor.key] for factor in term], shape)
        seen = np.full(math.prod(shape), -1)
        seen[cell] = clustering(block)
        return seen if (seen[cell] == clustering(block)).all() else None

    def merged(left: list[Array | None], right: list[Array | None]) -> list[Array | None]:
        (first,), (second,) = left, right
        if first is None or second is None or ((first != second) & (first >= 0) & (second >= 0)).any():
            return [None]
        return [np.maximum(first, second)]

    if clusters_seen(rows.glimpse(1000)) is None:
        return False
    return rows.sum(lambda block: [clusters_seen(block)], merged)[0] is not None
