"""A balanced k-d tree held in arrays. With one coordinate it is the sorted order."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linstat.core.types import Array

LEAF = 64
"""A leaf has up to this many points, and at least half as many unless it is the root."""


class Tree(NamedTuple):
    """Node 1 is the root, node i has the children 2i and 2i + 1, and the later half are the leaves."""

    points: Array
    """A row a coordinate, and a column a distinct point. Each node's points are consecutive."""
    start: Array
    stop: Array
    low: Array
    """The corners of each node's box, a row a node."""
    high: Array


def build_tree(points: Array, leaf: int = LEAF) -> tuple[Tree, Array]:
    """The tree of the distinct rows of `points`, and the place of each row in it.

    >>> tree, places = build_tree(np.array([[3.0], [1.0], [3.0], [2.0]]))
    >>> tree.points.tolist(), places.tolist()
    ([[1.0, 2.0, 3.0]], [2, 0, 2, 1])
    """
    order = np.argsort(points[:, 0]) if points.shape[1] == 1 else np.lexsort(points.T)
    ordered = points[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    distinct, places = ordered[is_new], np.empty(len(points), dtype=np.intp)
    places[order] = np.cumsum(is_new) - 1
    depth = ((len(distinct) - 1) // leaf).bit_length()
    edges = [np.arange(2**level + 1) * len(distinct) >> level for level in range(depth + 1)]
    if points.shape[1] > 1:
        order = _split(distinct, edges)
        distinct, places = distinct[order], np.argsort(order)[places]
    start, stop = (np.concatenate([[0], *(level[part] for level in edges)]) for part in np.s_[:-1, 1:])
    low, high = (_corners(extreme, distinct, edges[-1][:-1]) for extreme in (np.minimum, np.maximum))
    return Tree(np.ascontiguousarray(distinct.T), start, stop, low, high), places


def _split(points: Array, edges: list[Array]) -> Array:
    """The order in which every node is halved across its widest coordinate."""
    order, columns = np.arange(len(points)), np.ascontiguousarray(points.T)
    for parents, children in pairwise(edges):
        for (start, stop), middle in zip(pairwise(parents), children[1::2], strict=True):
            members = columns.take(order[start:stop], axis=1)
            widest = (members.max(axis=1) - members.min(axis=1)).argmax()
            order[start:stop] = order[start:stop][members[widest].argpartition(middle - start)]
    return order


def _corners(extreme: np.ufunc, points: Array, leaves: Array) -> Array:
    levels = [extreme.reduceat(points, leaves)]
    while len(levels[0]) > 1:
        levels.insert(0, extreme(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])
