"""A local regression beside statsmodels' weighted least squares, run afresh at each point."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations_with_replacement

import numpy as np

from linstat.core.types import Array
from linstat.models.local.fit import LocalFit
from linstat.solvers.local.rows import SETTLED
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.crosscheck.peer_regression import quietly
from linstat.verification.crosscheck.sample import OutOfReach, on_sample, refitted

EVERY_ROW = 400
"""Up to this many rows, the whole smoother matrix is built."""
TOTALS = "Effective df, sigma and log-likelihood"
MOST_POINTS, MOST_WORK = 20, 3e7
UNCLEAR = (1e-15, 3e-4)
"""Between these ratios of singular values, whether a term is determined is a matter of convention."""
OF_ERROR = 0.01
"""What an approximate fit may be off by, as a share of the pointwise standard error."""


@dataclass(frozen=True, eq=False)
class LocalPeer:
    fit: LocalFit

    @cached_property
    def x(self) -> Array:
        """The predictors that vary, in the bandwidth's units."""
        x = self.fit.x[:, np.ptp(self.fit.x, axis=0) > 0]
        x = x - np.median(x, axis=0)
        return x / x.std(axis=0, ddof=1) if self.fit.standardize else x

    def weights(self, row: int, robustness: Array | None, without: bool = False) -> Array | None:
        """What takes the response to the fit at a row. None where that fit is a special case."""
        from statsmodels.regression.linear_model import WLS

        fit, gaps = self.fit, self.x - self.x[row]
        distances, radius = np.sqrt((gaps**2).sum(axis=1)), fit.window.size
        if fit.span:
            last = min(int(fit.span * len(gaps) + 1e-5), len(gaps)) - 1
            radius = np.partition(distances, last)[last] * np.sqrt(max(fit.span, 1))
        u = distances / radius if radius else np.where(distances, np.inf, 0)
        kernel = np.exp(-(u**2) / 2) if fit.kernel == "gaussian" else np.maximum(1 - u**3, 0) ** 3
        kernel *= 1 if robustness is None else robustness
        kernel[row] *= not without
        near = np.flatnonzero(kernel > 1e-26)
        gaps = gaps[near] / np.minimum(radius or np.inf, self._spreads)
        terms = [
            c for d in range(fit.degree + 1) for c in combinations_with_replacement(range(gaps.shape[1]), d)
        ]
        design, roots = np.column_stack([gaps[:, list(c)].prod(axis=1) for c in terms]), np.sqrt(kernel[near])
        if roots.max(initial=0) < 1e-4:
            return None
        _, sizes, axes = np.linalg.svd(design * roots[:, None], full_matrices=False)
        axes = axes[sizes > UNCLEAR[0] * sizes[0]]
        if sizes[len(axes) - 1] < UNCLEAR[1] * sizes[0] or axes[:, 0] @ axes[:, 0] < 1 - 1e-12:
            return None
        model = WLS(fit.y[near], design @ axes.T, kernel[near], hasconst=False)
        model.fit()
        shares = np.zeros(len(kernel))
        shares[near] = axes[:, 0] @ model.pinv_wexog * roots
        return shares

    def matrix(self, robustness: Array | None) -> Array | None:
        rows = [self.weights(row, robustness) for row in range(len(self.x))]
        return None if any(row is None for row in rows) else np.array(rows)

    @cached_property
    def _spreads(self) -> Array:
        return self.x.std(axis=0)


def checks(fit: LocalFit) -> list[Check]:
    """The fit at some rows, then what it comes to over all of them."""
    with quietly():
        return [*_at_rows(LocalPeer(fit)), *_sums(fit), *_on_few_rows(fit)]


def _on_few_rows(fit: LocalFit) -> list[Check]:
    """The totals need a fit at every row, so a larger table gives way to a sample."""
    if fit.nobs <= EVERY_ROW:
        return list(_totals(LocalPeer(fit)))
    # Fewer rows need a wider window.
    factor = (fit.nobs / EVERY_ROW) ** (1 / (2 + fit.x.shape[1]))
    size = max(fit.span, 0.2) if fit.span else factor * fit.window.size
    try:
        small = refitted(replace(fit, window=fit.window.sized(size)), EVERY_ROW)
    except OutOfReach as failure:
        return [not_comparable(TOTALS, str(failure))]
    return on_sample(_totals(LocalPeer(small)), small, fit, f", with a window of {size:.3g}")


def _sums(fit: LocalFit) -> Iterator[Check]:
    """A sample's totals say nothing of the reported ones, so add those up again."""
    if fit.smooth.interpolates or not fit.smooth.rss:
        return  # `_totals` says why
    seen, shares = fit.observations(), fit.intervals()["se"] / fit.sigma
    rss, left = (seen["residual"] ** 2).sum(), (1 - 2 * seen["leverage"] + shares**2).sum()
    pairs = {
        "RSS": (fit.smooth.rss, rss),
        "leave-one-out RMSE": (fit.smooth.loo_rmse, np.sqrt((seen["held_out"] ** 2).mean(skipna=False))),
    }
    if not fit.robust:  # the rest of a robust fit's come from passes that it does not keep
        pairs["effective df"] = fit.effective_df, seen["leverage"].sum()
        pairs["residual df"] = fit.smooth.residual_df, left
        pairs["sigma"] = fit.sigma, np.sqrt(rss / left)
    ours, theirs = np.transpose(list(pairs.values()))
    reason = "Against sums of linstat's own values at every row, of which the checks above try some."
    yield compared(
        "Totals over all rows", ours, theirs, TOLERANCE, reason, against="a second pass", labels=list(pairs)
    )


def _at_rows(peer: LocalPeer) -> Iterator[Check]:
    fit, level = peer.fit, np.median(peer.fit.y)
    points = int(np.clip(MOST_WORK / fit.x.size / (1 + fit.degree) ** 2, 3, MOST_POINTS))
    tried = np.argsort(peer.x[:, 0], kind="stable")[
        np.unique(np.linspace(0, fit.nobs - 1, points).astype(int))
    ]
    found = {}
    for row in tried:
        if (shares := peer.weights(row, fit.robustness)) is not None:
            others = peer.weights(row, fit.robustness, without=True)
            held_out = np.nan if others is None else fit.y[row] - level - others @ (fit.y - level)
            found[row] = level + shares @ (fit.y - level), np.linalg.norm(shares), shares[row], held_out
    if not found:
        reason = (
            "At each row tried the local design is nearly singular, and statsmodels treats that otherwise."
        )
        yield not_comparable("Fitted values", reason)
        return
    value, size, leverage, held_out = np.array(list(found.values())).T
    seen, se = fit.observations().iloc[list(found)], fit.intervals()["se"].iloc[list(found)]
    labels = [f"row {place + 1}" for place in fit.rows.whole().position[list(found)]]
    tolerance, scale = TOLERANCE, fit.y.std() + 1e-7 * abs(level)
    how = f"Its WLS with the kernel's weights, at {len(found)} rows across the data"
    if len(found) < len(tried):
        how += f" ({len(tried) - len(found)} more are nearly singular)"
    if fit.robust:
        how += ", times linstat's robustness weights"
    unit = "the response's standard deviation"
    if fit.smooth.interpolation_error:
        tolerance, scale, unit = (
            OF_ERROR,
            fit.sigma * size,
            "the standard error, since the fit is approximate",
        )
    check = partial(compared, tolerance=tolerance, labels=labels)
    yield check(
        "Fitted values",
        seen["fitted"],
        value,
        reason=f"{how}. Differences are relative to {unit}.",
        scale=scale,
    )
    yield check(
        "Standard errors",
        se,
        fit.sigma * size,
        reason="linstat's sigma times the length of its weights on y.",
    )
    reason = "The weight that each row has in its own fit."
    yield check("Leverages", seen["leverage"], leverage, reason=reason, scale=np.maximum(leverage, size**2))
    ours = seen["held_out"].where(~np.isnan(held_out))
    reason = "The closed form, against its WLS without the row."
    yield check("Leave-one-out residuals", ours, held_out, reason=reason, scale=scale / (1 - leverage))


def _totals(peer: LocalPeer) -> Iterator[Check]:
    fit, y = peer.fit, peer.fit.y - np.median(peer.fit.y)
    plain = peer.matrix(None)
    if plain is None or fit.smooth.interpolates or not fit.smooth.rss:
        why = "the residuals are nearly zero" if plain is not None else "some of those are nearly singular"
        reason = f"These take its WLS at every row, and {why}. Single rows are checked instead."
        yield not_comparable(TOTALS, reason)
        return
    rest = np.eye(len(y)) - plain
    residuals = spread = rest @ y
    check = partial(compared, tolerance=TOLERANCE, noise=1e-14 * abs(fit.y).max() / fit.sigma)
    yield check(
        "Effective df", fit.effective_df, np.trace(plain), reason="The trace of L, from its WLS at every row."
    )
    if fit.robustness is not None:
        for _ in range(3):
            robustness = np.maximum(1 - (residuals / (6 * np.median(abs(residuals)))) ** 2, 0) ** 2
            if (matrix := peer.matrix(robustness)) is None or np.median(abs(residuals)) < 1e-9 * np.ptp(y):
                yield not_comparable("Robustness weights", "They leave a local design nearly singular.")
                return
            residuals = y - matrix @ y
        reason = "Three rounds of bisquare weights on its residuals. The difference is absolute."
        yield check("Robustness weights", fit.robustness, robustness, reason=reason, scale=1)
        squares = (residuals / (6 * np.median(abs(residuals)))) ** 2
        roots = np.sqrt(robustness), np.maximum(1 - squares, 0)
        slope, fresh = (np.mean(root * (1 - 5 * squares)) for root in roots)
        if slope < SETTLED * fresh:
            robustness, slope = roots[1] ** 2, fresh
        spread = rest @ (y - residuals + robustness * residuals / slope)
    reason = f"The root of RSS over tr (I − L)′(I − L){', for pseudo-values' if fit.robust else ''}."
    yield check("Sigma", fit.sigma, np.sqrt(spread @ spread / np.sum(rest**2)), reason=reason)
    logs = -(np.log(2 * np.pi * np.mean(residuals**2)) + residuals**2 / np.mean(residuals**2)) / 2
    reason = "Gaussian log-densities of those residuals, with variance RSS/n."
    yield check("Log-likelihood", fit.loglik, logs.sum(), reason=reason, scale=abs(logs).sum())
