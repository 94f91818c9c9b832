"""A local regression at its own rows: residuals, degrees of freedom and robustness."""

from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

import numpy as np

from linstat.core.types import Array
from linstat.solvers.local.bulk import DOUBT, Bulk
from linstat.solvers.local.interpolation import interpolate, interpolate_line, measured_error
from linstat.solvers.local.points import LocalFits, Smoother, Window
from linstat.solvers.local.tree import Tree

EXACT_PAIRS = 400_000_000
"""Past this many pairs of a row and a point, fits on several predictors are approximated."""
BULK_TERMS = 100
"""Past this many terms they never are, since the terms' products would take too much memory."""
EXACT_SEARCH = 2_000
"""Past this many distinct rows, the criterion is taken from rougher fits where there can be any."""
NEARLY_FULL = 1e-4
"""A row with a leverage this near to 1 is left out by fitting again."""
ROBUST_PASSES = 3
SETTLED = 0.8
"""The passes have settled if their last weights give at least this share of the slope that new ones would."""
REJECTED = 1e-30
"""The weight of a rejected row. It is not zero, so that a neighbourhood of such rows still has a fit."""


class RowFits(NamedTuple):
    """The local fits at the rows themselves, an entry a row."""

    fits: LocalFits
    held_out: Array
    """The residual from the same neighbourhood without the row."""
    error: float
    """The largest that interpolation was measured to make, in standard errors for a sigma of 1."""


@dataclass(frozen=True)
class SmoothStatistics:
    """What a local regression comes to over all its rows. The matrix L takes y to the fitted values."""

    rss: float
    sigma: float
    effective_df: float
    """tr L."""
    residual_df: float
    """tr (I - L)′(I - L)."""
    loo_rmse: float
    reduced: int
    """Rows whose local polynomial lost terms."""
    empty: int
    """Rows whose span reaches no further than their own ties."""
    interpolation_error: float
    """The largest that was measured, as a share of the pointwise standard error."""

    @property
    def interpolates(self) -> bool:
        """Whether it leaves too little of the residuals to estimate sigma, which is then `loo_rmse`."""
        return self.residual_df < 0.5


def fit_tree_points(
    smoother: Smoother, window: Window, tree: Tree, radii: Array | None = None, rough: bool = False
) -> tuple[LocalFits, float]:
    """The fits at a tree's points, and the error measured if they were too many to be exact."""
    (width, size), points = tree.points.shape, tree.points.T
    rough &= size > EXACT_SEARCH
    if width == 1 and rough and not window.span:
        return interpolate_line(smoother, window, tree.points[0], _pilot_sigma(smoother, window)), 0.0
    radii = smoother.radii(window, points) if radii is None else radii
    is_large = rough or size * len(smoother.y) > EXACT_PAIRS
    if width == 1 or not is_large or comb(width + window.degree, width) > BULK_TERMS:
        return smoother.fit(window, points, radii=radii), 0.0
    bulk = Bulk(smoother, window, points.copy(), radii, _pilot_sigma(smoother, window))
    if rough:  # a search needs only a mean error
        return LocalFits(*interpolate(replace(bulk, slack=10, least_variance=0.01), tree)[:DOUBT]), 0.0
    fits = interpolate(bulk, tree)
    return LocalFits(*fits[:DOUBT]), measured_error(bulk, fits)


def fit_rows(smoother: Smoother, window: Window, radii: Array) -> RowFits:
    """Fit at every row, given the radii at the tree's points."""
    fits, error = fit_tree_points(smoother, window, smoother.tree, radii)
    return spread_to_rows(smoother, window, fits, smoother.places, slice(None), error)


def summarise(
    plain: Smoother, window: Window, robust: bool
) -> tuple[SmoothStatistics, RowFits, Array | None]:
    """Fit every row, with loess's robustness passes if asked. Gives the rows' robustness weights last.

    As in loess, a robust fit's sigma is that of the plain smoother applied to Cleveland's pseudo-values.
    """
    y, robustness, radii = plain.y, None, plain.radii(window, plain.tree.points.T)
    first = last = fit_rows(plain, window, radii)
    residuals = y - first.fits.value
    if robust:
        for _ in range(ROBUST_PASSES):
            robustness = _bisquare(_outlyingness(y, last.fits.value))
            last = fit_rows(replace(plain, robustness=robustness), window, radii)
        assert robustness is not None
        pseudo = _pseudo_values(y, last.fits.value, robustness)
        residuals = pseudo - fit_rows(replace(plain, y=pseudo), window, radii).fits.value
    residual_df = max(float(np.sum(1 - 2 * first.fits.leverage + first.fits.variance)), 0.0)
    rounding = (1e-13 * np.ptp(y) + 1e-15 * np.abs(y).max()) ** 2 * len(y)
    rss, spread = (float(r @ r) * bool(r @ r > rounding) for r in (y - last.fits.value, residuals))
    loo_rmse = root_mean_square(last.held_out, None)
    counts = int(last.fits.reduced.sum()), int(last.fits.empty.sum())
    smooth = SmoothStatistics(
        rss, loo_rmse, float(first.fits.leverage.sum()), residual_df, loo_rmse, *counts, 0.0
    )
    sigma = loo_rmse if smooth.interpolates else (spread / residual_df) ** 0.5
    return (
        replace(smooth, sigma=sigma, interpolation_error=last.error / sigma if sigma else 0.0),
        last,
        robustness,
    )


def spread_to_rows(
    smoother: Smoother, window: Window, fits: LocalFits, places: Array, rows: slice | Array, error: float
) -> RowFits:
    """Spread the fits at distinct points to these rows, and leave each row out of its own."""
    fits, y = LocalFits(*(part[places] for part in fits)), smoother.y[rows]
    if smoother.robustness is not None:
        fits = fits._replace(leverage=fits.leverage * smoother.robustness[rows])
    held_out = (y - fits.value) / np.maximum(1 - fits.leverage, NEARLY_FULL)
    # Where a row all but makes its own fit, that ratio is 0/0, and the fit is made again without it.
    if len(lone := np.flatnonzero(fits.leverage > 1 - NEARLY_FULL)):
        own = smoother.places[rows][lone]
        held_out[lone] = y[lone] - smoother.fit(window, smoother.tree.points.T[own], own).value
    return RowFits(fits, held_out, error)


def _pilot_sigma(smoother: Smoother, window: Window) -> float:
    """The errors' spread, from fits at a few rows. Outliers do not raise it."""
    rows = np.arange(64) * len(smoother.y) // 64
    points, least = smoother.tree.points.T[smoother.places[rows]], 1e-10 * float(np.ptp(smoother.y)) + 1e-100
    bulk = Bulk(smoother, window, points, smoother.radii(window, points), 1e7 * least, slack=100)
    fits = bulk.fit if points.shape[1] > 1 else bulk.exact
    sizes = np.abs(smoother.y[rows] - fits(np.arange(len(rows)))[0])
    return min(1.48 * float(np.median(sizes)), root_mean_square(sizes, None)) + least


def _pseudo_values(y: Array, fitted: Array, robustness: Array) -> Array:
    """The fit plus each weighted residual, over the mean slope of the bisquare's influence function.

    loess takes the last pass's weights. If that pass moved the fit far, they no longer suit the residuals,
    and the slope can be zero or negative. Weights from the residuals themselves always give a positive one.
    """
    outlyingness = _outlyingness(y, fitted)
    fresh = _bisquare(outlyingness)
    slope, fresh_slope = (np.mean((1 - 5 * outlyingness) * np.sqrt(each)) for each in (robustness, fresh))
    if slope < SETTLED * fresh_slope:
        robustness, slope = fresh, fresh_slope
    return fitted + robustness * (y - fitted) / slope


def _bisquare(outlyingness: Array) -> Array:
    return np.maximum(np.maximum(1 - outlyingness, 0) ** 2, REJECTED)


def _outlyingness(y: Array, fitted: Array) -> Array:
    """The square of each residual over six times their median size."""
    sizes = np.abs(y - fitted)
    return (sizes / max(6 * np.median(sizes), 1e-10 * np.ptp(y), 1e-100)) ** 2


def root_mean_square(values: Array, weights: Array | None) -> float:
    """Weighted, if there are weights."""
    return float(
        np.sqrt(values @ values / len(values) if weights is None else np.average(values**2, weights=weights))
    )
