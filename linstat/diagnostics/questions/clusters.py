"""Are there enough clusters for clustered standard errors?"""

import numpy as np
import pandas as pd

from linstat.diagnostics.evidence.examination import require_residuals, rows_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import ratio_size, slopes
from linstat.inference.jackknife import can_jackknife, jackknife_se
from linstat.models.parametric import ParametricFit

AMPLE = 40
FEW = 20
"""With fewer clusters, 95% intervals commonly cover nearer 90%."""
FEW_EFFECTIVE = 5
MOST_CLUSTERS = 300
"""For the jackknife to be run unasked."""


def ask(fit: ParametricFit) -> Finding | None:
    if not (name := fit.design.roles.cluster):
        return None
    require_residuals(fit, 1)
    count, effective = fit.covariance.groups or 0, _effective_clusters(fit)
    message = f"There are {count:,} clusters of {name}"
    if effective < 0.7 * count:
        message += f", so unequal in size that they count as about {effective:,.0f}"
    message += "."
    consequence = max(FEW / (count + 0.5), FEW_EFFECTIVE / effective)
    doubtful = min(count, 2 * effective) < AMPLE
    table, widens = None, can_jackknife(fit.estimate)
    if widens and count <= MOST_CLUSTERS:
        table = _beside_jackknife(fit)
        ratios = table["ratio"].fillna(0).to_numpy() * slopes(fit)
        if (ratio := ratios.max()) > 0:
            message += (
                f" The jackknife, which leaves out one cluster at a time, gives "
                f"{fit.estimate.labels[ratios.argmax()]} a standard error {ratio:,.2f} times the present one."
            )
        size = ratio_size(max(ratio, 1))
        consequence, doubtful, widens = max(consequence, size), doubtful or size >= 1, ratio > 1
    if not doubtful:
        return Finding("ok", message, table=table)
    message += " With few clusters, or a few that dominate, clustered intervals tend to be too narrow."
    remedy = Remedy("Treat p-values near the threshold as undecided.")
    if widens:
        advice = "Report the jackknife's intervals, which are never the narrower."
        remedy = Remedy(f"{advice} {remedy.advice}", Call.of(fit).changed(method="jackknife"))
    return Finding(severity(consequence), message, remedy, consequence, table=table)


def _effective_clusters(fit: ParametricFit) -> float:
    """How many clusters of equal size they are worth."""
    codes = fit.account.clusters or 0
    sizes = rows_of(fit).sum(lambda block: np.bincount(np.asarray(block.cluster), block.mass, codes))
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _beside_jackknife(fit: ParametricFit) -> pd.DataFrame:
    estimate = fit.estimate
    table = pd.DataFrame({"se": estimate.se, "jackknife_se": jackknife_se(estimate, rows_of(fit))})
    return table.assign(ratio=table["jackknife_se"] / table["se"]).set_axis(estimate.index)
