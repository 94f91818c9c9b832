"""Locally weighted regression: at each point, a polynomial fitted to the rows near it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError, listing, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import critical_value
from linstat.models.fit import Fit, options_of, spread
from linstat.models.local.solving import positive, prepare_local, require_rows, solve_local
from linstat.solvers.glm.least_squares import gaussian_loglik
from linstat.solvers.local.bandwidth import Criterion, scored_rows
from linstat.solvers.local.points import KERNELS, LocalFits, Smoother, Window
from linstat.solvers.local.rows import RowFits, SmoothStatistics, fit_tree_points
from linstat.solvers.local.tree import build_tree


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LocalFit(Fit):
    """What `local` gives. It predicts from its rows, so it holds them, and so does its saved file.

    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 8, 13, 12]}
    >>> fit = local("y ~ x", data, bandwidth=1.5)
    >>> fit.intervals({"x": [4.5]}).round(2).iloc[0].tolist()
    [7.72, 0.72, 5.74, 9.7]
    >>> fit.weights({"x": [4.5]})["effective"].round(2).tolist()
    [0.02, 0.07, 0.16, 0.25, 0.25, 0.16, 0.07, 0.02]
    >>> fit.criterion([1, 2, 4])["loo_rmse"].round(2).tolist()
    [2.65, 1.74, 1.58]
    """

    model = "local"
    headline = ("r2", "sigma", "effective_df", "loo_rmse", *Fit.headline)

    x: Array
    """The predictors of the rows used, a column each."""
    y: Array
    robustness: Array | None
    """Each row's robustness weight."""
    window: Window
    standardize: bool
    smooth: SmoothStatistics
    search: Array | None
    """A row of (bandwidth, leave-one-out RMSE, effective df) for each one tried, if one was chosen."""
    cache: dict[str, Any] = field(default_factory=dict, metadata={"saved": False})
    """The smoother and its fits at the rows, which a loaded fit makes again when it needs them."""

    @property
    def is_tuned(self) -> bool:
        return self.search is not None

    @property
    def title(self) -> str:
        return "Robust local regression" if self.robust else "Local regression"

    @property
    def bandwidth(self) -> float | None:
        """τ, as given or as chosen; None with a span."""
        return self.window.bandwidth

    @property
    def span(self) -> float | None:
        return self.window.span

    @property
    def degree(self) -> int:
        return self.window.degree

    @property
    def kernel(self) -> str:
        return self.window.kernel

    @property
    def robust(self) -> bool:
        return self.robustness is not None

    @property
    def effective_df(self) -> float:
        """The trace of the matrix that takes the response to the fitted values."""
        return self.smooth.effective_df

    @property
    def sigma(self) -> float:
        """The standard deviation of the errors."""
        return self.smooth.sigma

    @property
    def interval_df(self) -> float:
        """The degrees of freedom of the t distribution that its intervals use."""
        return self.nobs - 1 if self.smooth.interpolates else self.smooth.residual_df

    @property
    def loglik(self) -> float:
        """Of Gaussian errors about the fitted curve, which maximises a weighted likelihood at each point."""
        return gaussian_loglik(self.smooth.rss, self.nobs)

    @property
    def parameters(self) -> float:
        return self.effective_df + 1

    @property
    def description(self) -> str:
        """A sentence on the neighbourhood and the polynomial."""
        shape = ("constant", "linear", "quadratic")[self.degree]
        if self.span:
            size = f"span {self.span:.12g} (the nearest {self.window.neighbours(self.nobs):,} rows)"
        else:
            units = " standard deviations" if self.standardize else ""
            size = f"bandwidth {self.bandwidth:.12g}{units}"
            if self.search is not None:
                size = f"bandwidth {self.bandwidth:.4g}{units}, chosen by leave-one-out"
        return f"Locally {shape}, with a {self.kernel.replace('gauss', 'Gauss')} kernel of {size}."

    @property
    def notes(self) -> list[str]:
        smooth, names = self.smooth, np.array(self.design.names[1:])
        notes = _notes_on_fits(smooth.reduced, smooth.empty, smooth.interpolation_error, "rows")
        if len(idle := names[np.isinf(self._unweighted.units)]):
            notes.append(f"Constant, and so without effect: {listing(idle)}.")
        if self.search is not None and self.bandwidth == self.search[-1, 0]:
            notes.append("The widest bandwidth tried is the best, so this is nearly one global polynomial.")
        if smooth.interpolates:
            notes.append(
                "The curve passes through every row, so sigma is the leave-one-out RMSE, and the "
                "log-likelihood, AIC and BIC mean nothing. Widen the neighbourhood."
            )
        elif not smooth.rss:
            notes.append("The fit is exact: every residual is zero, so the likelihood is unbounded.")
        if self.robustness is not None:
            rejected = np.count_nonzero(self.robustness < 1e-20)
            notes.append(f"The robustness passes left {rejected:,} of the rows without weight.")
        return notes

    def expected(self, block: Block) -> Array:
        return self._at(block)[0].value

    def refit(self, rows: Rows) -> Self:
        """The same window on other rows. A bandwidth that was chosen is not chosen again."""
        found = solve_local(self.dataset_of(rows), self.options, self.window, self.standardize)
        return replace(replace(self, **found), search=self.search)

    def widened(self, factor: float) -> Self:
        """The fit with the bandwidth or span times `factor`."""
        window = self.window.sized(positive("factor", factor) * self.window.size)
        options = self.options | {"span" if self.span else "bandwidth": window.size}
        return replace(
            self,
            **solve_local(self.dataset_of(self.rows), options, window, self.standardize, self._unweighted),
        )

    def intervals(self, data: Any = None, kind: str = "confidence", level: float = 0.95) -> pd.DataFrame:
        """Pointwise intervals for the curve or, with kind="prediction", for a new observation.

        They allow for noise, but not for the bias that smoothing makes at peaks and troughs.
        """
        require_choice("kind", kind, ("confidence", "prediction"))
        cutoff = critical_value(level, self.interval_df)

        def table(fits: LocalFits) -> pd.DataFrame:
            se = self.sigma * np.sqrt(np.maximum(fits.variance, 0) + (kind == "prediction"))
            ends = {"lower": fits.value - cutoff * se, "upper": fits.value + cutoff * se}
            return pd.DataFrame({"estimate": fits.value, "se": se} | ends)

        if data is None:
            return _noted(table(self._row_fits.fits).set_axis(self.rows.labels()), self.notes)
        block, index = self._encode(data)
        fits, notes = self._at(block)
        return _noted(spread(table(fits), block, index), notes)

    def predict(self, data: Any = None) -> pd.Series:
        """The curve at `data`, or else at the rows used. Its `attrs["notes"]` names any special cases."""
        name = self.design.response.label
        if data is None:
            return _noted(
                pd.Series(self._row_fits.fits.value, self.rows.labels(), name=name, copy=True), self.notes
            )
        block, index = self._encode(data)
        fits, notes = self._at(block)
        return _noted(spread(pd.DataFrame({name: fits.value}), block, index)[name], notes)

    def observations(self) -> pd.DataFrame:
        """Each observation's fit, leave-one-out residual (`held_out`) and robustness `weight`."""
        labels, (fits, held_out, _) = self.rows.labels(), self._row_fits
        residual = self.y - fits.value
        left = 1 - 2 * fits.leverage + fits.variance
        scale = self.sigma * np.sqrt(np.where((left > 1e-10) & (self.sigma > 0), left, np.nan))
        columns = {"fitted": fits.value, "residual": residual, "leverage": fits.leverage}
        columns |= {"studentized": residual / scale, "held_out": held_out}
        table = pd.DataFrame(columns, labels).assign(
            weight=1.0 if self.robustness is None else self.robustness
        )
        note = "A row that the curve must pass through has no studentized residual."
        return _noted(table, [note] if np.isnan(scale).any() else [])

    def criterion(self, grid: Sequence[float] | None = None) -> pd.DataFrame:
        """The leave-one-out RMSE and effective df at each bandwidth or span of a grid.

        By default it is those that were tried, or else some around the fit's own. For a robust fit, the RMSE
        is weighted by the robustness weights.
        """
        table = self.search
        if grid is not None or table is None:
            criterion = Criterion(self._smoother, self.window)
            around = self.window.size * 2 ** np.arange(-3, 3.5, 0.5 if self.nobs <= 20_000 else 1)
            if self.span:
                around = around[(around * self.nobs >= 2) & (around <= max(2, self.span))]
            for size in around if grid is None else grid:
                require_rows(self.window.sized(positive("Each entry of grid", size)), self.nobs)
                criterion(float(size))
            table = criterion.table
        index = pd.Index(table[:, 0], name="span" if self.span else "bandwidth")
        scored = scored_rows(self._unweighted, self.window)
        notes = [
            f"The error is estimated at {scored:,} rows across the data, each fitted from all the others."
        ]
        frame = pd.DataFrame(table[:, 1:], index, ["loo_rmse", "effective_df"], copy=True)
        return _noted(frame, notes if scored < self.nobs else [])

    def weights(self, data: Any) -> pd.DataFrame:
        """At one point, each row's `kernel` weight in the least squares, and its `effective` share."""
        block, _ = self._encode(data)
        if len(block) != 1:
            raise DataError(f"weights takes one complete row, but the data has {len(block):,}.")
        kernel, effective = self._smoother.weights(
            self.window, self._unweighted.scaled(block.matrix()[0, 1:])
        )
        labels = None if self.dataset is None else self.rows.labels()
        return pd.DataFrame({"kernel": kernel, "effective": effective}, labels)

    @property
    def _unweighted(self) -> Smoother:
        if "plain" not in self.cache:
            self.cache["plain"] = Smoother.of(self.x, self.y, self.standardize)
        return self.cache["plain"]

    @property
    def _smoother(self) -> Smoother:
        if self.robustness is not None and "robust" not in self.cache:
            self.cache["robust"] = replace(self._unweighted, robustness=self.robustness)
        return self.cache.get("robust") or self._unweighted

    @property
    def _row_fits(self) -> RowFits:
        _ = self.rows  # a loaded fit has none, and says so
        return self.cache["row_fits"]

    def _encode(self, data: Any, response: bool = False) -> tuple[Block, pd.Index]:
        return (data, data.label) if isinstance(data, Block) else super()._encode(data, response)

    def _at(self, block: Block) -> tuple[LocalFits, list[str]]:
        """The fits at a block's rows, and what to say about them."""
        if not len(block):
            return LocalFits(*np.empty((5, 0))), []
        smoother = self._smoother
        points = smoother.scaled(block.matrix()[:, 1:])
        tree, places = build_tree(points)
        fits, error = fit_tree_points(smoother, self.window, tree)
        fits = LocalFits(*(part[places] for part in fits))
        notes = _notes_on_fits(
            int(fits.reduced.sum()), int(fits.empty.sum()), error / (self.sigma or 1), "points"
        )
        outside = np.count_nonzero(
            ((points < smoother.tree.low[1]) | (points > smoother.tree.high[1])).any(axis=1)
        )
        if outside:
            notes.append(f"The fit is extrapolated beyond the data's range at {outside:,} of the points.")
        return fits, notes

    def _statistics(self) -> dict[str, float]:
        smooth = self.smooth
        return {
            "span" if self.span else "bandwidth": self.window.size,
            "effective_df": smooth.effective_df,
            "residual_df": smooth.residual_df,
            "sigma": smooth.sigma,
            "r2": 1 - smooth.rss / self.nobs / (self.y.var() or np.nan),
            "loo_rmse": smooth.loo_rmse,
        }

    def _heading(self) -> list[str]:
        return [*super()._heading(), self.description]


def local(
    formula: str,
    data: Any,
    *,
    bandwidth: float | None = None,
    span: float | None = None,
    degree: int = 1,
    kernel: str | None = None,
    robust: bool = False,
    standardize: bool | None = None,
    id: str | None = None,
    memory: int | str | None = None,
) -> LocalFit:
    """Fit a smooth curve or surface by weighted least squares at each point.

    Args:
        bandwidth: τ in the weights exp(-d²/(2τ²)). With neither it nor a span, leave-one-out chooses it.
        span: The share of the rows in each neighbourhood, as in loess.
        degree: Of the local polynomial: 0, 1 or 2.
        kernel: "gaussian" (the default with a bandwidth) or "tricube" (the default with a span).
        robust: Whether to refit three times with less weight on large residuals.
        standardize: Whether distance is in standard deviations. By default it is, with several predictors.

    >>> fit = local("y ~ x", {"x": [1] * 9 + [2, 3, 4], "y": range(1, 13)}, span=2 / 3)
    >>> fit.predict({"x": [1]}).tolist()
    [5.0]
    """
    if bandwidth is not None and span is not None:
        raise DataError("Give a bandwidth or a span, not both: each sets the size of the neighbourhood.")
    if degree not in (0, 1, 2) or isinstance(degree, bool):
        raise DataError(f"degree cannot be {degree!r}. Choose 0, 1 or 2.")
    usual = "gaussian" if span is None else "tricube"
    require_choice("kernel", kernel or usual, KERNELS)
    sizes = {"bandwidth": bandwidth, "span": span}
    sizes = {name: positive(name, size) for name, size in sizes.items() if size is not None}
    window = Window(kernel or usual, int(degree), **sizes)
    dataset = prepare_local(formula, data, id, memory)
    own = {"degree": None if degree == 1 else degree, "kernel": None if kernel == usual else kernel}
    options = options_of(dataset, sizes | own | {"robust": robust or None, "standardize": standardize})
    scaled = len(dataset.design.names) > 2 if standardize is None else bool(standardize)
    return LocalFit(**solve_local(dataset, options, window, scaled))


def _notes_on_fits(reduced: int, empty: int, error: float, what: str) -> list[str]:
    notes = {
        f"At {empty:,} of the {what} the kernel weighs no row, or only ties, so the nearest rows count "
        "equally.": empty,
        f"At {reduced:,} of the {what} the neighbours do not determine the whole polynomial, so its "
        "undetermined terms are dropped there.": reduced,
        f"Fits at this many {what} are approximate. The largest error measured against exact fits is "
        f"{100 * error:.2g}% of the pointwise standard error.": error,
    }
    return [note for note, applies in notes.items() if applies]


def _noted(table: Any, notes: list[str]) -> Any:
    table.attrs["notes"] = notes
    return table
