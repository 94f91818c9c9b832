"""From a local regression's options and table to its fit's fields, and what it refuses on the way."""

from dataclasses import replace
from math import comb
from typing import Any

import numpy as np

from linstat.core import limits
from linstat.core.errors import DataError, FormulaError, is_number, listing
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.data.sources import open_table
from linstat.design.dataset import Dataset, prepare
from linstat.design.formula import read_formula
from linstat.design.roles import Roles
from linstat.models.fit import holding
from linstat.solvers.local.bandwidth import Criterion
from linstat.solvers.local.points import Smoother, Window
from linstat.solvers.local.rows import summarise


def prepare_local(formula: str, data: Any, id: str | None, memory: int | str | None) -> Dataset:
    """The rows, which must be in memory."""
    table, roles = open_table(data, memory=memory), Roles(id=id)
    if not table.fits_in_memory(read_formula(formula, table, roles).columns):
        raise DataError(
            "Local regression needs its rows in memory, and these are streamed or on Dask. "
            "Raise memory (--memory), use a sample, or fit a spline with ols: y ~ ns(x, 5)."
        )
    dataset = prepare(formula, table, roles)
    if not dataset.design.layout.intercept or not dataset.design.terms:
        raise FormulaError(
            "local needs at least one predictor, and fits a level at every point. "
            "Write the formula as y ~ x + z, without 0 or -1."
        )
    return dataset


def solve_local(
    dataset: Dataset,
    options: dict[str, Any],
    window: Window,
    standardize: bool,
    plain: Smoother | None = None,
) -> dict[str, Any]:
    """A fit's fields."""
    _require_size(dataset, window)
    block, robust, search = dataset.rows.whole(), bool(options.get("robust")), None
    x, y = np.array(block.matrix()[:, 1:]), np.array(block.y, dtype=float)
    _require_values(dataset, x, y, robust)
    plain = plain or Smoother.of(x, y, standardize)
    if not (window.bandwidth or window.span):
        criterion = Criterion(plain, window)
        window = window.sized(criterion.best())
        if robust:  # outliers have swayed that choice, so choose again with their weights
            criterion = Criterion(replace(plain, robustness=summarise(plain, window, robust)[2]), window)
            window = window.sized(criterion.best())
        search = criterion.table
    announce("Fitting")
    smooth, row_fits, robustness = summarise(plain, window, robust)
    x.flags.writeable = y.flags.writeable = False
    fields = {
        "x": x,
        "y": y,
        "robustness": robustness,
        "window": window,
        "standardize": standardize,
        "smooth": smooth,
    }
    return (
        holding(dataset, options)
        | fields
        | {"search": search, "cache": {"plain": plain, "row_fits": row_fits}}
    )


def positive(name: str, value: Any) -> float:
    """An option as a finite number above zero."""
    if not is_number(value) or not 0 < value < np.inf:
        raise DataError(f"{name} cannot be {value!r}. It is a number above zero.")
    return float(value)


def require_rows(window: Window, rows: int) -> None:
    """Refuse a span that holds next to no rows."""
    if window.span and window.neighbours(rows) < 2:
        raise DataError(f"A span of {window.span:g} takes in under 2 of the {rows:,} rows. Widen it.")


def _require_size(dataset: Dataset, window: Window) -> None:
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
            f"{width:,} predictor{'s' if width > 1 else ''}, and a variance. "
            "Use fewer predictors or a lower degree."
        )
    if width > 3 and rows**2 * (terms + width) > limits.LOCAL_WORK:
        raise DataError(
            f"With over three predictors every row is weighed against every other, and the limit is "
            f"{int((limits.LOCAL_WORK / (terms + width)) ** 0.5):,} rows, not {rows:,}. Use a sample, or "
            "fewer predictors."
        )
    if width == 3 and (window.span or window.kernel == "tricube") and rows > limits.LOCAL_SPAN_ROWS:
        raise DataError(
            f"With three predictors and a span or a tricube, the limit is {limits.LOCAL_SPAN_ROWS:,} rows, "
            f"not {rows:,}. Use a sample, or a Gaussian bandwidth."
        )
    require_rows(window, rows)


def _require_values(dataset: Dataset, x: Array, y: Array, robust: bool) -> None:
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
