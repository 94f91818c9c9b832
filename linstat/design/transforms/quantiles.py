"""Exact quantiles of any number of rows in bounded memory, by narrowing a histogram of their bits."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from linstat.core.types import Array

Summarise: TypeAlias = Callable[[Any, Array | None], Any]
"""Takes a chunk's values and frequencies, and gives a summary that adds to other chunks'."""
Learner: TypeAlias = Generator[Summarise, Any, tuple[float, ...]]
"""Yields what it wants from a pass, is sent the total, and in the end returns what it has learned."""

BINS = 1 << 17
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Histogram:
    """Counts by the leading bits of keys that sort as the values do. With no shift it is exact."""

    bins: Array
    counts: Array
    shift: int

    @classmethod
    def of(cls, bins: Array, counts: Array | None, shift: int) -> "Histogram":
        """Tally unsorted bins, dropping trailing bits until few enough are left."""
        if counts is None:
            bins, counts = np.sort(bins), np.ones(len(bins))
        else:
            order = np.argsort(bins)
            bins, counts = bins[order], counts[order]
        changes, more = bins[1:] ^ bins[:-1], 0
        if len(changes) >= BINS:
            more = int(np.partition(changes, -BINS)[-BINS]).bit_length()
        starts = np.flatnonzero(np.concatenate([[len(bins) > 0], changes >> more > 0]))
        return cls(bins[starts] >> more, np.add.reduceat(counts, starts), shift + more)

    def __add__(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        bins = np.concatenate([part.bins >> (shift - part.shift) for part in (self, other)])
        return Histogram.of(bins, np.concatenate([self.counts, other.counts]), shift)


def quantiles(shares: Array, within: tuple[float, float] | None = None) -> Learner:
    """Learn R's default quantiles of the values `within` a range, or nothing if there are none."""
    histogram = yield partial(_tally, within, None)
    if not len(histogram.bins):
        return ()
    places = shares * (histogram.counts.sum() - 1)
    ranks = np.concatenate([np.floor(places), np.ceil(places)])
    while True:
        ends = np.cumsum(histogram.counts)
        found = np.searchsorted(ends, ranks, side="right")
        if not histogram.shift:
            break
        # Look again at only the bins that hold a wanted rank, and count the ranks among those.
        chosen, which = np.unique(found, return_inverse=True)
        ranks += np.cumsum(histogram.counts[chosen])[which] - ends[found]
        histogram = yield partial(_tally, within, (histogram.bins[chosen], histogram.shift))
    keys = histogram.bins[found]
    below, above = np.split(np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64), 2)
    return tuple((below + (places - np.floor(places)) * (above - below)).tolist())


def _tally(
    within: tuple[float, float] | None, only: tuple[Array, int] | None, x: Array, counts: Array | None
) -> Histogram:
    bits = (x + 0.0).view(np.uint64)
    keys = np.where(bits & _SIGN, ~bits, bits | _SIGN)
    keep = np.ones(len(x), dtype=bool) if within is None else (within[0] <= x) & (x <= within[1])
    if only is not None:
        keep &= np.isin(keys >> only[1], only[0])
    return Histogram.of(keys[keep], None if counts is None else counts[keep], 0)
