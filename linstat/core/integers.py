"""Numbering the different values of a vector of integers."""

import numpy as np

from linstat.core.types import Array


def distinct_integers(values: Array) -> tuple[Array, Array]:
    """What `np.unique` gives with its inverse. Where the values lie close, a table takes the sort's place.

    >>> [part.tolist() for part in distinct_integers(np.array([7, 5, 7, 9]))]
    [[5, 7, 9], [1, 0, 1, 2]]
    """
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if high - low >= 16 * len(values):
        return np.unique(values, return_inverse=True)
    places = np.subtract(values, low, dtype=np.intp)
    present = np.zeros(high - low + 1, dtype=bool)
    present[places] = True
    found = np.flatnonzero(present)
    codes = np.zeros(len(present), dtype=np.int32)
    codes[found] = np.arange(len(found))
    return found + low, codes.take(places)
