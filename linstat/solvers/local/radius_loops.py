"""Compiled loops that find a span's exact radii on several predictors. All distances here are squared.

The leaves' boxes tell roughly where a point's radius lies. Only the leaves that reach into a thin shell about
that guess are opened, and only the shell's rows are ranked. If the guess proves wrong, the shell is moved.
"""

from typing import Any

import numpy as np

from linstat.core.types import Array
from linstat.solvers.local.loops import compiled, unsigned
from linstat.solvers.local.tree import LEAF

_ZERO: Any = np.intp(0)  # a literal would have each callee compiled twice
_PLACE_OF_BIT = np.zeros(67, dtype=np.intp)
_PLACE_OF_BIT[[2**bit % 67 for bit in range(LEAF)]] = range(LEAF)  # no two leave the same remainder


@compiled
def box_distances(boxes: Array, count: int, low: Array, high: Array, ends: Array) -> None:
    """The least and greatest distance from one box to each of `count` others, which have a column each."""
    for i in range(count):
        ends[0, i] = ends[1, i] = 0.0
    for j in range(len(low)):
        left, right = low[j], high[j]
        for i in range(count):
            ends[0, i] += max(boxes[0, j, i] - right, left - boxes[1, j, i], 0.0) ** 2
            ends[1, i] += max(boxes[1, j, i] - left, right - boxes[0, j, i]) ** 2


@compiled
def _ranked(values: Array, weights: Array, count: int, rank: float, work: Array) -> float:
    """The least of the first `count` values at which their weights add up to `rank`, by quickselect."""
    for i in range(count):
        work[0, i], work[1, i] = values[i], weights[i]
    while True:
        pivot, below, up_to = work[0, count // 2], 0.0, 0.0
        for i in range(count):
            below += work[1, i] * (work[0, i] < pivot)
            up_to += work[1, i] * (work[0, i] <= pivot)
        if below < rank <= up_to:
            return float(pivot)
        side, rank, kept = (-1.0, rank, 0) if rank <= below else (1.0, rank - up_to, 0)
        for i in range(count):
            value = work[0, i]
            work[0, unsigned(kept)], work[1, unsigned(kept)] = value, work[1, i]
            kept += side * value > side * pivot
        count = kept


@compiled
def _guess(
    ends: Array, sizes: Array, count: int, rank: float, guess: float, least: float, most: float
) -> tuple[float, float]:
    """Where `rank` would lie if each box's rows were spread smoothly, and the rows per unit there."""
    slope = 0.0
    for _ in range(12):
        guess = guess if least < guess < most else (least + most) / 2
        short, slope = rank, 0.0
        for i in range(count):
            rate = 1 / max(ends[1, i] - ends[0, i], 1e-150)
            share = min(max((guess - ends[0, i]) * rate, 0.0), 1.0)
            short -= sizes[i] * share * share * (3 - 2 * share)
            slope += sizes[i] * share * (1 - share) * 6 * rate
        least, most = (guess, most) if short > 0 else (least, guess)
        guess += short / max(slope, 1e-150)
        if abs(short) < 0.03 * slope * guess and least <= guess <= most:
            break
    return min(max(guess, least), most), slope


@compiled
def _shell(
    blocks: Array, leaves: Array, at: Array, inner: float, outer: float, shell: Array
) -> tuple[float, float, int]:
    """Count these leaves' rows inside the shell, and in it, and the points in it.

    Each of those points leaves its distance and its number of rows in a column of `shell`.
    """
    inside, held, kept, squares = 0.0, 0.0, 0, np.empty(LEAF)
    for k in range(len(leaves)):
        leaf, bits, one, other = unsigned(leaves[k]), unsigned(0), at[0], at[1]
        for i in range(LEAF):
            squares[i] = (blocks[leaf, 1, i] - one) ** 2 + (blocks[leaf, 2, i] - other) ** 2
        for j in range(2, len(at)):
            other = at[j]
            for i in range(LEAF):
                squares[i] += (blocks[leaf, 1 + j, i] - other) ** 2
        for i in range(LEAF):  # marking a row with a bit is vectorised, as copying it is not
            inside += blocks[leaf, 0, i] * (squares[i] < inner)
            bits |= unsigned((squares[i] >= inner) & (squares[i] <= outer)) << unsigned(i)
        while bits:
            rest = bits & (bits - unsigned(1))
            place, bits = unsigned(_PLACE_OF_BIT[(bits - rest) % unsigned(67)]), rest
            shell[0, unsigned(kept)], shell[1, unsigned(kept)] = squares[place], blocks[leaf, 0, place]
            held, kept = held + blocks[leaf, 0, place], kept + 1
    return inside, held, kept


@compiled
def span_radii(blocks: Array, sums: Array, boxes: Array, points: Array, rank: int) -> Array:
    """Each point's distance to its `rank`-th nearest row. It is fastest if consecutive points are close.

    The first three are the `Leaves` of the number of rows at each of the tree's points, and its coordinates.
    """
    (_, width, leaves), totals, radii = boxes.shape, sums[0], np.empty(len(points))
    ends, sizes, near_boxes = np.empty((2, leaves)), np.empty(leaves), np.empty((2, width, leaves))
    near, opened = np.empty(leaves, dtype=np.intp), np.empty(leaves, dtype=np.intp)
    shell, work = np.empty((2, leaves * LEAF)), np.empty((2, leaves * LEAF))
    low, high, found, offset, miss = np.empty(width), np.empty(width), 0.0, 0.0, 10.0
    for first in range(0, len(points), LEAF):
        # Some points share bounds on their radii, and the leaves that those bounds leave in doubt.
        last, count, left = min(first + LEAF, len(points)), _ZERO, float(rank)
        for j in range(width):
            low[j] = high[j] = points[first, j]
            for p in range(first, last):
                low[j], high[j] = min(low[j], points[p, j]), max(high[j], points[p, j])
        box_distances(boxes, leaves, low, high, ends)
        least = _ranked(ends[0], totals, leaves, left, work) * (1 - 1e-9)
        most = _ranked(ends[1], totals, leaves, left, work) * (1 + 1e-9)
        for leaf in range(leaves):
            if ends[1, leaf] < least:
                left -= totals[leaf]
            elif ends[0, leaf] <= most:
                for j in range(width):
                    near_boxes[0, j, count], near_boxes[1, j, count] = boxes[0, j, leaf], boxes[1, j, leaf]
                near[count], sizes[count], count = leaf, totals[leaf], count + 1
        for p in range(first, last):
            box_distances(near_boxes, count, points[p], points[p], ends)
            guess, slope = _guess(ends, sizes, count, left + offset, found, least, most)
            reach = (3 * miss + 4) / max(slope, 1e-150) + 1e-9 * guess
            inner, outer = guess - reach, guess + reach
            while True:
                wanted, doubtful = left, 0
                for i in range(count):
                    wanted -= sizes[i] * (ends[1, i] < inner)
                for i in range(count):
                    opened[unsigned(doubtful)] = near[i]
                    doubtful += (ends[1, i] >= inner) & (ends[0, i] <= outer)
                inside, held, kept = _shell(blocks, opened[:doubtful], points[p], inner, outer, shell)
                wanted -= inside
                if 0 < wanted <= held:
                    break
                reach = 3 * reach + 1e-6 * (most - least) + 1e-300
                inner, outer = (inner - reach, inner) if wanted <= 0 else (outer, outer + reach)
            found = _ranked(shell[0], shell[1], kept, wanted, work)
            radii[p] = np.sqrt(found)
            # The next guess learns from this one's miss, in rows.
            missed = min(max((found - guess) * slope, -4 * miss - 4), 4 * miss + 4)
            offset, miss = offset + missed / 2, miss + (abs(missed) - miss) / 8
    return radii
