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
_ROUNDING = 1e-11
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Histogram:
    """Counts by the leading bits of keys that sort as the values do. With no shift it is exact."""

    bins: Array
    counts: Array
    shift: int
    most: int
    """The number of bins that it keeps to."""

    @classmethod
    def of(cls, bins: Array, counts: Array | None, shift: int, most: int) -> "Histogram":
        """Tally unsorted bins, dropping trailing bits until few enough are left."""
        if counts is None:
            bins, counts = np.sort(bins), np.ones(len(bins))
        else:
            order = np.argsort(bins)
            bins, counts = bins[order], counts[order]
        changes, more = bins[1:] ^ bins[:-1], 0
        if len(changes) >= most:
            more = int(np.partition(changes, -most)[-most]).bit_length()
        starts = np.flatnonzero(np.concatenate([[len(bins) > 0], changes >> more > 0]))
        return cls(bins[starts] >> more, np.add.reduceat(counts, starts), shift + more, most)

    def __add__(self, other: "Histogram") -> "Histogram":
        shift = max(self.shift, other.shift)
        bins = np.concatenate([part.bins >> (shift - part.shift) for part in (self, other)])
        return Histogram.of(bins, np.concatenate([self.counts, other.counts]), shift, self.most)


def quantiles(
    shares: Array,
    within: tuple[float, float] | None = None,
    *,
    weighted: bool = False,
    bins: int | None = None,
) -> Learner:
    """Learn R's default quantiles of the values `within` a range, or nothing if there are none.

    If `weighted`, the counts have no unit: a quantile is then the value at which their running share passes
    its own, or the midpoint of two values between which it is met exactly.
    """
    bins = bins or BINS
    histogram = yield partial(tally_values, bins, within, None)
    if not len(histogram.bins):
        return ()
    total = histogram.counts.sum()
    if weighted:
        ranks, between = np.outer([1 - _ROUNDING, 1 + _ROUNDING], shares * total).ravel(), 0.5
    else:
        places = shares * (total - 1)
        ranks, between = np.concatenate([np.floor(places), np.ceil(places)]), places - np.floor(places)
    while True:
        ends = np.cumsum(histogram.counts)
        found = np.searchsorted(ends, ranks, side="right").clip(max=len(ends) - 1)
        if not histogram.shift:
            break
        # Look again at only the bins that hold a wanted rank, and count the ranks among those.
        chosen, which = np.unique(found, return_inverse=True)
        ranks += np.cumsum(histogram.counts[chosen])[which] - ends[found]
        histogram = yield partial(tally_values, bins, within, (histogram.bins[chosen], histogram.shift))
    keys = histogram.bins[found]
    below, above = np.split(np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64), 2)
    return tuple((below + between * (above - below)).tolist())


def sort_keys(x: Array) -> Array:
    """Whole numbers in the order of these floats."""
    bits = (x + 0.0).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def tally_values(
    bins: int,
    within: tuple[float, float] | None,
    only: tuple[Array, int] | None,
    x: Array,
    counts: Array | None,
) -> Histogram:
    keys = sort_keys(x)
    keep = np.ones(len(x), dtype=bool) if within is None else (within[0] <= x) & (x <= within[1])
    if only is not None:
        keep &= np.isin(keys >> only[1], only[0])
    return Histogram.of(keys[keep], None if counts is None else counts[keep], 0, bins)
