"""Round values for an axis, and how they are written."""

import numpy as np

from linstat.core.types import Array
from linstat.reporting.prose.numbers import brief, fixed, typeset


def round_ticks(low: float, high: float, most: int) -> Array:
    """Round values in a range, with at most so many steps between them.

    >>> round_ticks(-0.3, 4.4, 4).tolist()
    [0.0, 2.0, 4.0]
    """
    from matplotlib.ticker import MaxNLocator

    ticks, slack = (
        np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=min(most, 3)).tick_values(low, high)),
        1e-9 * (high - low),
    )
    return ticks[(ticks >= low - slack) & (ticks <= high + slack)]


def log_ticks(low: float, high: float, most: int) -> Array:
    """Up to about `most` round values on a logarithmic axis, with 1 among them where it is in range.

    >>> log_ticks(0.4, 12, 5).tolist()
    [0.5, 1.0, 2.0, 5.0, 10.0]
    """
    if high / low < 4:
        return round_ticks(low, high, most - 1)
    powers = np.arange(np.floor(np.log10(low)), min(np.ceil(np.log10(high)), 307) + 1)
    for steps in ((1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)):
        ticks = np.outer(10.0**powers, steps).ravel()
        if len(ticks := ticks[(ticks >= low) & (ticks <= high)]) <= most:
            return ticks
    return ticks[np.round(np.log10(ticks)) % -(-len(ticks) // most) == 0]


def tick_labels(ticks: Array, logarithmic: bool = False) -> list[str]:
    """
    >>> tick_labels(np.array([0, 0.5, 1])), tick_labels(np.array([1990, 2000]))
    (['0.0', '0.5', '1.0'], ['1990', '2000'])
    >>> tick_labels(np.array([0, 2e7]))
    ['0', '2×10⁷']
    """
    largest = np.abs(ticks).max(initial=0)
    if logarithmic or len(ticks) < 2:
        return [brief(t) if 1e-3 <= abs(t) < 1e5 or not t else _power(t, 2) for t in ticks]
    step = np.diff(np.sort(ticks)).min()
    if largest >= 1e7 or largest < 1e-3:
        digits = int(np.floor(np.log10(largest)) - np.floor(np.log10(step) + 1e-9))
        return [_power(tick, digits) if abs(tick) > step / 1e6 else "0" for tick in ticks]
    decimals = next((d for d in range(12) if np.allclose(ticks.round(d), ticks, 0, step / 1e3)), 12)
    labels = [fixed(tick, decimals) for tick in ticks]
    return labels if largest >= 1e4 else [label.replace(",", "") for label in labels]


def _power(value: float, decimals: int) -> str:
    mantissa, exponent = f"{value:.{decimals}e}".split("e")
    return typeset(f"{float(mantissa):.12g}e{exponent}").removeprefix("1×")
