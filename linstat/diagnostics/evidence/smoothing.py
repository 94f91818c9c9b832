"""Curves through points: spline columns for tests, and local lines for plots."""

import numpy as np

from linstat.core.types import Array


def standardized(values: Array) -> Array:
    """Centred, with unit variance unless they are constant."""
    centred = values - values.mean()
    return centred / (np.sqrt(centred @ centred / len(centred)) or 1)


def spline_columns(x: Array, df: int) -> Array | None:
    """Columns that span what `ns(x, df)` does, x first; None if ties would make two knots one."""
    knots = np.quantile(x, np.linspace(0, 1, df + 1))
    if not (np.diff(knots) > 0).all():
        return None
    beyond = np.maximum(x - knots[:-1, None], 0)
    cubes = beyond * beyond * beyond / (knots[-1] - knots[:-1, None])
    return np.array([x, *map(standardized, cubes[:-1] - cubes[-1])]).T


def local_line(x: Array, y: Array, weight: Array | None = None, span: float = 0.6) -> dict[str, Array]:
    """A tricube-weighted line at each of 50 points across x, with its standard error.

    It makes no robustness passes, which would bias a curve through zeros and ones.
    """
    grid = np.unique(np.quantile(x, np.linspace(0.01, 0.99, 50), method="nearest"))
    away = x - grid[:, None]
    distance, nearest = np.abs(away), min(int(span * len(x)) + 1, len(x) - 1)
    reach = np.partition(distance, nearest, axis=1)[:, [nearest]] * 1.001
    near = np.maximum(1 - (distance / np.where(reach > 0, reach, 1e-9 * np.ptp(x) or 1)) ** 3, 0) ** 3
    near *= 1 if weight is None else weight
    near /= near.sum(axis=1, keepdims=True)
    middle = (near * away).sum(axis=1, keepdims=True)
    spread = (near * (away - middle) ** 2).sum(axis=1, keepdims=True)
    shares = near * (1 - middle * (away - middle) / np.where(spread > 1e-12 * reach**2, spread, np.inf))
    curve = shares @ y
    return {"x": grid, "y": curve, "se": np.sqrt(shares**2 @ (y - np.interp(x, grid, curve)) ** 2)}
