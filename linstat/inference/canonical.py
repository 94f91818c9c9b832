"""Tests and standard errors for a discriminant, which rest on its classes being Gaussian."""

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.types import Array
from linstat.solvers.lda import Discriminant


def wilks_test(log_lambda: float, variables: int, df: int, error_df: int) -> dict[str, float]:
    """Rao's F for Wilks' lambda. It is exact with up to two variables or up to three classes.

    >>> round(wilks_test(np.log(0.5), 1, 1, 10)["statistic"], 6)
    10.0
    """
    both = variables**2 + df**2 - 5
    power = np.sqrt(((variables * df) ** 2 - 4) / both) if both > 0 and variables * df > 2 else 1.0
    top = variables * df
    bottom = power * (error_df - (variables - df + 1) / 2) - top / 2 + 1
    statistic = np.expm1(min(-log_lambda / power, 700)) * bottom / top if top and bottom > 0 else np.nan
    values = (np.exp(log_lambda), top, bottom, statistic, special.fdtrc(top, bottom, max(statistic, 0)))
    return dict(zip(("wilks_lambda", "df", "residual_df", "statistic", "p"), map(float, values), strict=True))


def dimension_tests(found: Discriminant) -> pd.DataFrame:
    """A row a direction. Its test is of whether it and those after it separate the classes at all."""
    values, width, classes = found.axes[0], found.whitening.shape[1], len(found.counts)
    rest = np.cumsum(-np.log1p(values[::-1]))[::-1]
    tests = pd.DataFrame(
        [wilks_test(log, width - k, classes - 1 - k, found.df) for k, log in enumerate(rest)]
    )
    if found.shrinkage:
        tests[["df", "residual_df", "statistic", "p"]] = np.nan
    sizes = {
        "eigenvalue": values,
        "share": values / (values.sum() or 1),
        "canonical_correlation": np.sqrt(values / (1 + values)),
    }
    return pd.concat([pd.DataFrame(sizes), tests], axis=1)


def partial_test(found: Discriminant, predictors: Array) -> dict[str, float]:
    """Whether these predictors (a mask) separate the classes any further than the others do."""
    inside = np.linalg.qr(found.whitening[predictors & found.kept].T)[0]
    between = np.sqrt(found.counts / found.df)[:, None] * found.centres
    # Without them, the whitened space loses the directions in which their own coefficients lie.
    whole, reduced = (
        np.log1p(np.linalg.svd(part, compute_uv=False) ** 2).sum()
        for part in (between, between - between @ inside @ inside.T)
    )
    others = found.whitening.shape[1] - inside.shape[1]
    return wilks_test(reduced - whole, inside.shape[1], len(found.counts) - 1, found.df - others)


def log_odds(found: Discriminant, fixed_priors: bool) -> tuple[Array, Array]:
    """The intercept and slopes of each later class's log-odds against the first, and their standard errors.

    The errors come by the delta method from Gaussian means and a Wishart covariance.
    """
    origin = np.pad(found.shift[1:], (0, len(found.within) + 1 - len(found.shift))) + found.grand_mean
    first, later, zero = found.centres[0], found.centres[1:], -origin @ found.whitening
    gaps, middles = later - first, (later + first) / 2 - zero
    slopes, along, apart = gaps @ found.whitening.T, (gaps * middles).sum(axis=1), (gaps**2).sum(axis=1)
    estimates = np.column_stack([np.log(found.priors[1:] / found.priors[0]) - along, slopes])
    rarity = 1 / found.counts[1:] + 1 / found.counts[0]
    of_slopes = np.outer(rarity + apart / found.df, (found.whitening**2).sum(axis=1)) + slopes**2 / found.df
    of_means = ((found.centres - zero) ** 2).sum(axis=1) / found.counts
    of_intercepts = of_means[1:] + of_means[0] + (apart * (middles**2).sum(axis=1) + along**2) / found.df
    errors = np.sqrt(np.column_stack([of_intercepts + rarity * (not fixed_priors), of_slopes]))
    known = np.append(True, found.kept)
    return np.where(known, estimates, np.nan), np.where(known & (not found.shrinkage), errors, np.nan)
