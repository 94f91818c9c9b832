"""Numbers such as -99 and 998 that probably stand for missing values."""

import re
from functools import partial
from typing import Any

import numpy as np

from linstat.core.block import Block
from linstat.reporting.study import Study
from linstat.reporting.variables import Spread, variables

_CODE = re.compile(r"-9|-?9+[789]|-?(88+|77+)")
_COMPANIONS = (-8, -7)
"""Codes only beside -9."""
_MOST_CODES = 6


def likely_codes(study: Study[Any]) -> dict[str, list[float]]:
    """For each variable, its extremes that look like codes and stand well apart from its other values."""
    suspects = {
        name: spread
        for name, spread in study.once(variables).numbers.items()
        if spread.source.role in ("response", "predictor") and (_is_code(spread.low) or _is_code(spread.high))
    }
    ends = study.rows.sum(partial(_ends, suspects)) if suspects else {}
    found = {name: _codes_among(sorted(values)) for name, values in ends.items()}
    return {name: codes for name, codes in found.items() if codes}


def _ends(spreads: dict[str, Spread], block: Block) -> dict[str, dict[float, None]]:
    """The few least and greatest different values of each variable."""
    most = _MOST_CODES + 1
    values = {name: np.unique(spread.source.values(block)).tolist() for name, spread in spreads.items()}
    return {name: dict.fromkeys(own[:most] + own[-most:]) for name, own in values.items()}


def _codes_among(values: list[float]) -> list[float]:
    """The codes at either end of ascending values.

    >>> _codes_among([-99, -98, 36, 37, 38, 999]), _codes_among([20, 50, 77, 88, 99])
    ([-99, -98, 999], [])
    """
    lows, highs = _leading_codes(values), _leading_codes(values[::-1])
    low = _apart(values[: len(values) - highs], lows)
    high = _apart(values[len(low) :][::-1], highs)
    return [*low, *reversed(high)]


def _leading_codes(values: list[float]) -> int:
    """How many of the first values look like codes, leaving at least two others."""
    companions = _COMPANIONS if -9 in values else ()
    looks = [_is_code(value) or value in companions for value in values[:-2][:_MOST_CODES]]
    return [*looks, False].index(False)


def _apart(values: list[float], most: int) -> list[float]:
    """The most leading values that are further from the rest than those are wide, or alone are negative."""
    for count in range(min(most, len(values) - 2), 0, -1):
        code, first, *rest = values[count - 1 :]
        # The farthest value may be an outlier itself.
        width = max(abs(rest[-2 if len(rest) > 1 else -1] - first), 1)
        if abs(first - code) > width or code < 0 <= first:
            return values[:count]
    return []


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.10g}"))
