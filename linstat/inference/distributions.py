"""Reference distributions: t and F with `df` degrees of freedom, or z and chi-square where it is infinite."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.errors import DataError
from linstat.core.types import Array


def require_level(level: float) -> None:
    """Refuse a confidence level outside (0, 1)."""
    if not 0 < level < 1:
        raise DataError(f"level is {level}, but must lie between 0 and 1, as in 0.95.")


def critical_value(level: float, df: Array | float) -> Any:
    """The multiple of a standard error that gives a two-sided interval.

    >>> round(critical_value(0.95, np.inf), 4)
    1.96
    """
    require_level(level)
    if np.ndim(df):
        return -special.stdtrit(df, (1 - level) / 2)
    return -float(special.ndtri((1 - level) / 2) if df == np.inf else special.stdtrit(df, (1 - level) / 2))


def two_sided_p(statistic: Array, df: Array | float) -> Array:
    """The p-value of a t or z statistic."""
    below = -np.abs(statistic)
    return 2 * (special.ndtr(below) if np.all(df == np.inf) else special.stdtr(df, below))


def joint_test(chi_square: float, constraints: int, df: float) -> tuple[float, float]:
    """The statistic and its p-value: chi-square itself, or F where `df` is finite."""
    if not constraints:
        return np.nan, np.nan
    if df == np.inf:
        return chi_square, float(special.chdtrc(constraints, chi_square))
    return chi_square / constraints, float(special.fdtrc(constraints, df, chi_square / constraints))


def wald_table(estimate: Array, se: Array, df: Array | float, level: float, index: pd.Index) -> pd.DataFrame:
    """Estimates with their tests against zero and their intervals. A zero standard error gives no test."""
    statistic = estimate / np.where(se > 0, se, np.nan)
    margin = critical_value(level, df) * se
    table = estimate_table(
        estimate, se, statistic, two_sided_p(statistic, df), estimate - margin, estimate + margin, index
    )
    return table.assign(df=np.where(np.isnan(se), np.nan, df)) if np.ndim(df) else table


def estimate_table(
    estimate: Array, se: Array, statistic: Array, p: Array, lower: Array, upper: Array, index: pd.Index
) -> pd.DataFrame:
    """The columns that every table of estimates has."""
    return pd.DataFrame(np.column_stack([estimate, se, statistic, p, lower, upper]), index, _COLUMNS.copy())


_COLUMNS = pd.Index(["estimate", "se", "statistic", "p", "lower", "upper"])
