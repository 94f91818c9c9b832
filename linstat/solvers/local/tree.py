"""A balanced k-d tree held in arrays. With one coordinate it is the sorted order."""

from typing import NamedTuple

import numpy as np

from linstat.core.types import Array

LEAF = 64
"""The points in a leaf. The last two share what is left."""


class Leaves(NamedTuple):
    """Some values of a tree's points, arranged for loops that take a leaf at a time."""

    blocks: Array
    """By leaf, value and point. A leaf of fewer than LEAF points is filled up with zeros."""
    totals: Array
    """By value and leaf."""
    boxes: Array
    """The low and the high corners, by coordinate and leaf."""


class Tree(NamedTuple):
    """Node 1 is the root, node i has the children 2i and 2i + 1, and the later half are the leaves."""

    points: Array
    """A row a coordinate, and a column a distinct point. Each node's points are consecutive."""
    start: Array
    stop: Array
    low: Array
    """The corners of each node's box, a row a node."""
    high: Array

    def leaves(self, values: Array) -> Leaves:
        """Arrange values that have a column a point."""
        count = len(self.start) // 2
        places = self.start[count:, None] + np.arange(LEAF)
        blocks = np.where(places < self.stop[count:, None], values.take(places, axis=1, mode="clip"), 0.0)
        boxes = np.array([self.low[count:].T, self.high[count:].T], order="C")
        return Leaves(blocks.transpose(1, 0, 2).copy(), blocks.sum(axis=2), boxes)


def build_tree(points: Array) -> tuple[Tree, Array]:
    """The tree of the distinct rows of `points`, and the place of each row in it.

    >>> tree, places = build_tree(np.array([[3.0], [1.0], [3.0], [2.0]]))
    >>> tree.points.tolist(), places.tolist()
    ([[1.0, 2.0, 3.0]], [2, 0, 2, 1])
    """
    order = np.argsort(points[:, 0])
    if points.shape[1] > 1 and not np.diff(points[order, 0]).all():
        order = np.lexsort(points.T[::-1])
    ordered = points[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    distinct, places = ordered[is_new], np.empty(len(points), dtype=np.intp)
    places[order] = np.cumsum(is_new) - 1
    leaves = -(-len(distinct) // LEAF)
    edges = np.minimum(np.arange(leaves + 1) * LEAF, len(distinct))
    if leaves > 1:
        edges[-2] = (edges[-3] + edges[-1]) // 2
    turn = 2 ** (leaves - 1).bit_length() - leaves  # the deepest leaves lie leftmost, but are numbered last
    start, stop = _nodes(np.minimum, edges[:-1], turn), _nodes(np.maximum, edges[1:], turn)
    if points.shape[1] > 1:
        order = _split(distinct, start, stop)
        distinct, places = distinct[order], np.argsort(order)[places]
    low, high = (_nodes(end, end.reduceat(distinct, edges[:-1]), turn) for end in (np.minimum, np.maximum))
    return Tree(np.ascontiguousarray(distinct.T), start, stop, low, high), places


def _split(points: Array, start: Array, stop: Array) -> Array:
    """The order in which every node is divided across its widest coordinate."""
    order, columns = np.arange(len(points)), np.ascontiguousarray(points.T)
    for node in range(1, len(start) // 2):
        own = order[start[node] : stop[node]]
        members = columns.take(own, axis=1)
        widest = (members.max(axis=1) - members.min(axis=1)).argmax()
        own[:] = own[members[widest].argpartition(stop[2 * node] - start[node])]
    return order


def _nodes(extreme: np.ufunc, leaves: Array, turn: int) -> Array:
    """For every node, the extreme of the values that its leaves have. Those are given from left to right."""
    nodes, last = np.concatenate([leaves, np.roll(leaves, turn, axis=0)]), len(leaves)
    while last > 1:
        first = (last + 1) // 2
        nodes[first:last] = extreme(nodes[2 * first : 2 * last : 2], nodes[2 * first + 1 : 2 * last : 2])
        last = first
    return nodes
