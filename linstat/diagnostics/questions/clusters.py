"""Are there enough clusters for clustered standard errors?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import require_residuals, rows_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import ratio_size, slopes
from linstat.models.regression.fit import RegressionFit

AMPLE = 40
FEW = 20
"""With fewer clusters, 95% intervals commonly cover nearer 90%."""
FEW_EFFECTIVE = 5
MOST_CLUSTERS = 300
MOST_CELLS = 20_000_000
"""In all the clusters' information matrices."""


def ask(fit: RegressionFit) -> Finding | None:
    if not (name := fit.design.roles.cluster):
        return None
    require_residuals(fit, 1)
    count, codes = fit.covariance.groups or 0, fit.account.clusters or 0
    sizes = rows_of(fit).sum(lambda block: np.bincount(np.asarray(block.cluster), block.mass, codes))
    effective, table = sizes.sum() ** 2 / (sizes @ sizes), None
    message = f"There are {count:,} clusters of {name}"
    message += (
        f", so unequal in size that they count as about {effective:,.0f}." if effective < 0.7 * count else "."
    )
    consequence, doubtful = (
        max(FEW / (count + 0.5), FEW_EFFECTIVE / effective),
        min(count, 2 * effective) < AMPLE,
    )
    if codes <= MOST_CLUSTERS and codes * len(fit.solution.gamma) ** 2 <= MOST_CELLS:
        table = _jackknife(fit)
        ratios = (table["jackknife_se"] / table["se"]).fillna(0).to_numpy() * slopes(fit)
        if (ratio := ratios.max()) > 0:
            message += (
                f" Leaving out one cluster at a time gives {fit.estimate.labels[ratios.argmax()]} a "
                f"standard error {ratio:.2f} times the present one."
            )
            size = ratio_size(max(ratio, 1))
            consequence, doubtful = max(consequence, size), doubtful or size >= 1
    if not doubtful:
        return Finding("ok", message, table=table)
    message += " With few clusters, or a few that dominate, clustered intervals tend to be too narrow."
    advice = (
        "Treat p-values near the threshold as undecided, and report the widest of the intervals that you "
        "find."
    )
    remedy = Remedy(advice)
    if rows_of(fit).parts.in_memory:
        remedy = Remedy(
            f"{advice} The bootstrap resamples whole clusters.", Call.of(fit).changed(method="bootstrap")
        )
    return Finding(severity(consequence), message, remedy, consequence, table=table)


def _jackknife(fit: RegressionFit) -> pd.DataFrame:
    """Standard errors from leaving out each cluster (CR3): exact for least squares, one step otherwise."""
    model, gamma, root = fit.solution.model, fit.solution.gamma, fit.solution.root

    def of(block: Block) -> dict[int, tuple[Array, Array]]:
        order = np.argsort(np.asarray(block.cluster), kind="stable")
        keys, starts = np.unique(np.asarray(block.cluster)[order], return_index=True)
        found = {}
        for key, members in zip(keys.tolist(), np.split(order, starts[1:]), strict=True):
            part = block[members]
            panel, eta = model.predictor(part, gamma)
            score = panel.back(scaled(model.family.expand(part.y, eta).score, part.mass)).ravel("F")
            found[key] = score, panel.gram(scaled(model.family.information(eta), part.mass))
        return found

    # The trace of identity keeps the solve regular where a term is fitted within one cluster.
    sums, rest = rows_of(fit).sum(of, cells=model.cells).values(), (1 + 1e-8) * np.eye(len(gamma))
    steps = np.array([np.linalg.solve(rest - root.T @ own @ root, score @ root) for score, own in sums])
    filling = steps.T @ steps * (len(steps) - 1) / len(steps)
    jackknife = replace(fit.estimate, covariance=replace(fit.covariance, filling=filling)).se
    return pd.DataFrame({"se": fit.estimate.se, "jackknife_se": jackknife}, fit.estimate.index)
