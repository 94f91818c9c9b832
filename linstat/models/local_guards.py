"""What a local regression refuses, each with its remedy."""

from math import comb
from numbers import Real
from typing import Any

import numpy as np

from linstat.core import limits
from linstat.core.errors import DataError, listing
from linstat.core.types import Array
from linstat.design.dataset import Dataset
from linstat.solvers.local_points import Window


def positive(name: str, value: Any) -> float:
    """An option as a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise DataError(f"{name} cannot be {value!r}. It is a number above zero.")
    return float(value)


def require_rows(window: Window, rows: int) -> None:
    """Refuse a span that holds next to no rows."""
    if window.span and window.neighbours(rows) < 2:
        raise DataError(f"A span of {window.span:g} takes in under 2 of the {rows:,} rows. Widen it.")


def require_size(dataset: Dataset, window: Window) -> None:
    """Refuse too few rows for the polynomial, or more work than the limits allow."""
    rows, width = dataset.rows.size, len(dataset.design.names) - 1
    terms = max(comb(width + window.degree, window.degree), width)
    if terms > limits.LOCAL_TERMS:
        raise DataError(
            f"A local fit would have {terms:,} terms, and the limit is {limits.LOCAL_TERMS:,}. "
            "Use fewer predictors or a lower degree."
        )
    if rows <= comb(width + window.degree, window.degree):
        raise DataError(
            f"There are too few rows: {rows:,} for a local polynomial of degree {window.degree} in "
            f"{width:,} predictor{'s' * (width > 1)}, and a variance. Use fewer predictors or a lower degree."
        )
    is_linear = width == 1 or (width == 2 and window.kernel == "gaussian" and not window.span)
    if not is_linear and rows**2 * (terms + width) > limits.LOCAL_WORK:
        raise DataError(
            f"With these predictors every row is weighed against every other, and the limit is "
            f"{int((limits.LOCAL_WORK / (terms + width)) ** 0.5):,} rows, not {rows:,}. Use a sample, or one "
            "predictor, or two with a Gaussian bandwidth."
        )
    require_rows(window, rows)


def require_values(dataset: Dataset, x: Array, y: Array, robust: bool) -> None:
    """Refuse values that give no distances, or a response that robustness would spoil."""
    names, label = dataset.design.names[1:], dataset.design.response.label
    with np.errstate(over="ignore"):
        ranges = np.append(np.ptp(x, axis=0), np.ptp(y))
    if not (fine := (ranges == 0) | ((ranges > 1e-90) & (ranges < 1e90))).all():
        name = [*names, label][fine.argmin()]
        raise DataError(f"The values of {name} are too large or too small to be squared. Change its units.")
    if not ranges[:-1].any():
        raise DataError(f"No row is nearer than another: {listing(names)} never varies.")
    if robust and np.isin(y, (y.min(), y.max())).all():
        raise DataError(
            f"{label} has two values, and robustness passes would treat the rarer as outliers. "
            "Leave robust out."
        )
