"""A digest of rows that is a sum over them, and so is the same however they are split."""

import numpy as np
import xxhash

from linstat.core.types import Array
from linstat.design.levels import Coded, Value

MODULUS = 2**63
_RUN = 32_768  # short enough to stay in cache


def digest(role: str, position: Array, value: Value | None) -> int:
    """The sum of a hash of each row's position and value."""
    if value is None:
        return 0
    if isinstance(value, Coded):
        bits = np.array([_hash(level) for level in value.levels], dtype=np.uint64)[value.codes]
    else:
        bits = value.view(np.uint64)
    total = 0
    for start in range(0, len(bits), _RUN):
        state = position[start : start + _RUN].astype(np.uint64)
        state *= 0x9E3779B97F4A7C15
        state += bits[start : start + _RUN]
        state ^= state >> 31
        state *= _hash(role) | 1
        total += int(state @ (state >> 32))
    return total


def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass"))
