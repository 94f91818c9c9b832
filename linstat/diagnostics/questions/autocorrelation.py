"""Are neighbouring errors correlated along the declared time column? Unordered rows are never asked."""

from dataclasses import replace

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    pearson,
    require_residuals,
    rows_of,
    sample_of,
)
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import counted, evidence, ratio_size, worst_ratio
from linstat.inference.covariances.sandwich import covariance_of
from linstat.models.regression.fit import RegressionFit

STRETCH = 200_000
"""Rows. A longer series is judged by a stretch from its middle, since a sample would have no neighbours."""
FEWEST_TIMES = 8


def ask(fit: RegressionFit) -> Finding | None:
    if not (time := fit.design.roles.time):
        return None
    require_residuals(fit, 4)
    block = _stretch(fit)
    series = _series(fit, block)
    if (length := len(series)) < FEWEST_TIMES:
        raise Unanswerable(f"{time} has {counted(length, 'distinct value')}, and it takes {FEWEST_TIMES}")
    lags = np.arange(1, min(length // 4, 24) + 1)
    each = np.array([(series[lag:] * series[:-lag]).sum(axis=0) for lag in lags])
    each /= (series**2).sum(axis=0).clip(1e-300)
    acf = each[:, np.abs(each[0]).argmax()]
    terms = length * (length + 2) * acf**2 / (length - lags)  # of Ljung and Box's statistic
    p = min(special.chdtrc(1, terms[0]), special.chdtrc(len(lags), terms.sum())) * 2 * series.shape[1]
    plot = {"lags": lags, "acf": acf, "limit": 1.96 / np.sqrt(length)}
    pooled = " (pooled over the rows at each time)" if length < len(block) else ""
    message = f"Along {time}, neighbouring residuals{pooled} have a correlation of {acf[0]:z.2f}"
    if (peak := np.abs(acf).argmax()) and p < EVIDENCE:
        message += f", and those {lags[peak]} steps apart {acf[peak]:z.2f}"
    message += f" ({evidence(p)})."
    part = f" This rests on a stretch of {len(block):,} rows." if len(block) < rows_of(fit).size else ""
    if p >= EVIDENCE:
        return Finding("ok", message + part, plot=plot)
    if fit.covariance.clusters:
        message += " Clustered errors allow for this within a cluster, but not from one cluster to another."
        return Finding("note", message + part, consequence=0.5, plot=plot)
    needed = min(max(_bandwidth(acf[0], length), int(lags[peak])), max(length // 4, 1))
    term, ratio = worst_ratio(fit, _ratios(fit, block, needed))
    remedy = Remedy("Use Newey-West standard errors.", Call.of(fit).changed({"cov": "HAC", "lags": needed}))
    errors = (
        f"With {counted(needed, 'lag')}, the Newey-West standard error of {term} is {ratio:.2f} times the "
        "present one."
    )
    if fit.covariance.kind != "HAC":
        return Finding(
            severity(ratio_size(ratio)), f"{message} {errors}{part}", remedy, ratio_size(ratio), plot=plot
        )
    if needed > (fit.covariance.lags or 0) and ratio > 1 and ratio_size(ratio) >= 1:
        message += f" The fit's {counted(fit.covariance.lags or 0, 'lag')} may be too few."
        return Finding("note", f"{message} {errors}{part}", remedy, 0.9, plot=plot)
    return Finding("ok", f"{message} The Newey-West standard errors allow for this.{part}", plot=plot)


def _stretch(fit: RegressionFit) -> Block:
    rows = rows_of(fit)
    if rows.size <= STRETCH:
        return rows.whole()
    half = STRETCH / rows.size / 2
    start, stop = np.quantile(np.asarray(sample_of(fit).time), [0.5 - half, 0.5 + half])
    inside = rows.where(lambda part: (np.asarray(part.time) >= start) & (np.asarray(part.time) <= stop))
    if inside.size < FEWEST_TIMES:
        raise Unanswerable("no stretch of its times could be found")
    return inside.sample(2 * STRETCH)


def _series(fit: RegressionFit, block: Block) -> Array:
    """A centred residual for each distinct time, in order, with a column for each linear predictor."""
    eta = Rows.of(block).collect(lambda part: fit.solution.model.predictor(part, fit.solution.gamma)[1])
    residuals = pearson(fit, block, eta)[:, None] if eta.ndim == 1 else fit.family.expand(block.y, eta).score
    _, step = np.unique(np.asarray(block.time), return_inverse=True)
    sums = np.column_stack([np.bincount(step, column) for column in scaled(residuals, block.count).T])
    series = sums / np.sqrt(np.bincount(step, block.count))[:, None]
    return series - series.mean(axis=0)


def _bandwidth(correlation: float, length: int) -> int:
    """Andrews' lags for Bartlett's weights under a first-order autoregression."""
    rho = min(abs(correlation), 0.97)
    return max(int(1.1447 * (4 * rho**2 * length / (1 - rho**2) ** 2) ** (1 / 3)), 1)


def _ratios(fit: RegressionFit, block: Block, lags: int) -> Array:
    """Newey-West standard errors over the present ones. On a stretch, both come from that stretch."""
    rows, covariance = Rows.of(block), fit.covariance

    def errors(kind: str, lags: int | None) -> Array:
        return replace(fit.estimate, covariance=covariance_of(fit.solution, rows, kind, lags)).se

    if len(block) == rows_of(fit).size:
        return errors("HAC", lags) / fit.estimate.se
    return errors("HAC", lags) / errors("HAC" if covariance.kind == "HAC" else "HC0", covariance.lags)
