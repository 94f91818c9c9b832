"""One sweep over arrays that stay the caller's: a digest to notice changes, and which of them are finite."""

from collections.abc import Mapping

import numpy as np
from xxhash import xxh3_64_intdigest

from linstat.core.system.threads import map_on_threads, single_threaded_blas
from linstat.core.types import Array

_BLOCK = 65_536
"""Cells looked at together, so that the second look finds them in cache."""
_RUNS = 16


def is_finite(values: Array) -> bool:
    """True only if a vector has no NaN or infinity. Numbers too large to square give False as well."""
    return bool(np.vdot(values, values) < np.inf)


def sweep(arrays: Mapping[str, Array]) -> tuple[dict[str, list[int]], frozenset[str]]:
    """The digests of each float64 array, and the names of those seen to be finite."""
    # Strided columns are often views of one matrix: taking the same rows of each in turn reads it once.
    strided = sum(values[:1].size for values in arrays.values() if not values.flags.forc)
    blocks = []
    for name, values in arrays.items():
        if values.flags.forc:
            values, step = values.ravel(order="K"), _BLOCK
        else:
            step = max(1, 4 * _BLOCK // max(strided, 4))
        blocks += [(start, name, values[start : start + step]) for start in range(0, len(values), step)]
    blocks.sort(key=lambda block: block[0])

    def look(run: list[tuple[int, str, Array]]) -> list[tuple[str, int, bool]]:
        packed = ((name, values.ravel(order="K")) for _, name, values in run)
        return [(name, xxh3_64_intdigest(values.data), is_finite(values)) for name, values in packed]

    runs = min(_RUNS, 1 + sum(values.size for values in arrays.values()) // (16 * _BLOCK))
    step = len(blocks) // runs + 1
    digests: dict[str, list[int]] = {name: [] for name in arrays}
    finite = set(arrays)
    with single_threaded_blas():
        looked = map_on_threads(look, [blocks[at : at + step] for at in range(0, len(blocks), step)])
    for looks in looked:
        for name, digest, clean in looks:
            digests[name].append(digest)
            if not clean:
                finite.discard(name)
    return digests, frozenset(finite)
