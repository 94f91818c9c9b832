"""Are there enough clusters for clustered standard errors?"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.diagnostics.evidence.examination import require_residuals, rows_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import ratio_size, slopes
from linstat.inference.covariances.sandwich import covariance_of
from linstat.inference.distributions import critical_value
from linstat.models.abilities import has_fixed_effects
from linstat.models.parametric import ParametricFit

AMPLE = 40
FEW = 20
"""With fewer clusters, 95% intervals commonly cover nearer 90%."""
FEW_EFFECTIVE = 5
FEW_DF = 4
"""Below it, Satterthwaite's approximation is itself rough (Tipton, 2015)."""
MOST_CLUSTERS = 300
"""For CR2 to be tried unasked."""
_UNDECIDED = "Treat p-values near the threshold as inconclusive."


def ask(fit: ParametricFit) -> Finding | None:
    if not (counts := fit.covariance.clusters):
        return None
    require_residuals(fit, 1)
    name = min(counts, key=counts.__getitem__)
    count, effective = counts[name], _effective_clusters(fit, name)
    message = f"There are {count:,} clusters of {name}"
    if effective < 0.7 * count:
        message += f", so unequal in size that they count as about {effective:,.0f}"
    message += "."
    if fit.covariance.kind == "CR2":
        return _of_bias_reduced(fit, message)
    consequence = max(FEW / (count + 0.5), FEW_EFFECTIVE / effective)
    doubtful = min(count, 2 * effective) < AMPLE
    if (table := _beside_bias_reduced(fit)) is not None:
        ratios = table["ratio"].fillna(0).to_numpy() * slopes(fit)
        if (ratio := ratios.max()) > 0:
            message += (
                f" CR2, which allows for few and unequal clusters, gives "
                f"{fit.estimate.labels[ratios.argmax()]} an interval {ratio:,.2f} times as wide."
            )
        size = ratio_size(max(ratio, 1))
        consequence, doubtful = max(consequence, size), doubtful or size >= 1
    if not doubtful:
        return Finding("ok", message, table=table)
    message += " With few clusters, or a few that dominate, clustered intervals tend to be too narrow."
    remedy = _wild(fit)
    if table is not None:
        advice = 'Use CR2, and confirm what matters with the wild bootstrap, method="wild".'
        remedy = Remedy(advice, Call.of(fit).changed({"cov": "CR2"}))
    return Finding(severity(consequence), message, remedy, consequence, table=table)


def _of_bias_reduced(fit: ParametricFit, message: str) -> Finding:
    estimate = fit.estimate
    df = np.where(slopes(fit) & np.isfinite(estimate.se), estimate.df(estimate.contrasts), np.inf)
    message += " CR2 and Satterthwaite's df allow for their number and their sizes."
    if df.min() >= FEW_DF:
        return Finding("ok", message)
    message += (
        f" But {estimate.labels[df.argmin()]} has only {df.min():.1f} df, where that allowance is rough."
    )
    return Finding("note", message, _wild(fit), 0.5)


def _has_cluster_sums(fit: ParametricFit) -> bool:
    """Whether CR2 and the wild bootstrap apply. They refit nothing, so absorbed effects are no obstacle."""
    return has_fixed_effects(fit) or not fit.estimate.wald_only


def _wild(fit: ParametricFit) -> Remedy:
    if not _has_cluster_sums(fit):
        return Remedy(_UNDECIDED)
    advice = f"Report the wild cluster bootstrap's intervals. {_UNDECIDED}"
    return Remedy(advice, Call.of(fit).changed(method="wild"))


def _effective_clusters(fit: ParametricFit, name: str) -> float:
    """How many clusters of equal size they are worth."""
    assert fit.dataset is not None
    codes = len(fit.dataset.groups[name])
    sizes = rows_of(fit).sum(lambda block: np.bincount(block.groups[name], block.mass, codes))
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _beside_bias_reduced(fit: ParametricFit) -> pd.DataFrame | None:
    """Each term's CR2 standard error and df, and what they do to its interval. None where there is no CR2."""
    estimate, covariance = fit.estimate, fit.covariance
    if len(covariance.clusters) > 1 or (covariance.groups or 0) > MOST_CLUSTERS or not _has_cluster_sums(fit):
        return None
    with suppress(DataError):
        other = replace(estimate, covariance=covariance_of(fit.solution, rows_of(fit), "CR2"))
        df = other.df(other.contrasts)
        ratio = other.se * critical_value(0.95, df) / (estimate.se * critical_value(0.95, covariance.df))
        return pd.DataFrame({"se": estimate.se, "cr2_se": other.se, "df": df, "ratio": ratio}, estimate.index)
    return None
