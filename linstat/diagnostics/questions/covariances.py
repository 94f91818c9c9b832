"""Do the classes share one covariance, as linear discriminants assume?"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.types import Array
from linstat.design.language.tokens import quote
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    numeric_columns,
    sample_of,
    sampling,
)
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, percent
from linstat.models.lda.fit import LdaFit

POOLED_ROWS = 2
"""Each class's covariance borrows this many rows' worth of the pooled one, which keeps it regular."""
MATERIAL_ACCURACY = 0.03
MOST_COLUMNS = 300
MOST_SQUARES = 4


def ask(fit: LdaFit) -> Finding:
    block, found = sample_of(fit), fit.solution
    counts, width = np.bincount(block.y, minlength=len(fit.classes)), found.whitening.shape[1]
    if width > MOST_COLUMNS:
        raise Unanswerable(f"there are {width:,} columns, and the limit is {MOST_COLUMNS}")
    if counts.min() < width + 2:
        raise Unanswerable(
            f"a covariance of its own takes {width + 2} rows in each class, and "
            f"{fit.classes[counts.argmin()]} has {counts.min()}"
        )
    sphered = found.project(block)
    means = np.array([sphered[block.y == code].mean(axis=0) for code in range(len(counts))])
    residuals = sphered - means[block.y]
    scatters = np.array([(own := residuals[block.y == code]).T @ own for code in range(len(counts))])
    p = box_test(scatters, counts)[1]
    linear = np.nan_to_num(found.held_out(block)).argmax(axis=1) == block.y
    quadratic = _quadratic(sphered, block.y, means, scatters, found.priors) == block.y
    columns = numeric_columns(fit, block)
    table = (
        pd.DataFrame(columns).groupby(block.y).std().set_axis(fit.classes).T.rename_axis("term")
        if columns
        else None
    )
    if p >= EVIDENCE:
        message = f"The classes' covariances show no clear difference (Box's M, {evidence(p)})."
        return Finding("ok", message + sampling(fit), table=table)
    message, names = f"The classes' covariances differ (Box's M, {evidence(p)})", []
    if table is not None:
        ratios = (table.max(axis=1) / table.min(axis=1).clip(lower=table.max(axis=1) / 1000)).fillna(1)
        names = list(ratios.nlargest(MOST_SQUARES).index)
        widest = table.loc[names[0]]
        message += (
            f": {names[0]} is {ratios.max():,.1f} times as spread in {widest.idxmax()} as in "
            f"{widest.idxmin()}"
        )
    gain, disagreeing = quadratic.mean() - linear.mean(), np.count_nonzero(linear != quadratic)
    # The gain must also be more than the rows on which the two disagree would give by chance.
    consequence = max(min(gain / MATERIAL_ACCURACY, gain * len(block) / np.sqrt(disagreeing + 1) / 2), 0)
    message += (
        f". Left out one at a time, {percent(1 - linear.mean())} of rows are misclassified; with a "
        f"covariance for each class, {percent(1 - quadratic.mean())} are."
    )
    if consequence < 1:
        return Finding(
            "note",
            f"{message} So the straight boundaries cost little.{sampling(fit)}",
            consequence=consequence,
            table=table,
        )
    return Finding(
        severity(consequence), message + sampling(fit), _remedy(fit, names), consequence, table=table
    )


def box_test(scatters: Array, counts: Array) -> tuple[float, float]:
    """Box's M as a chi-square, and its p-value. A class with a singular scatter differs beyond doubt."""
    df, (classes, width, _) = counts - 1, scatters.shape
    volumes = np.log(np.linalg.eigvalsh(scatters / df[:, None, None]).clip(1e-12)).sum(axis=1)
    pooled = np.log(np.linalg.eigvalsh(scatters.sum(axis=0) / df.sum()).clip(1e-12)).sum()
    excess = (
        ((1 / df).sum() - 1 / df.sum()) * (2 * width**2 + 3 * width - 1) / (6 * (width + 1) * (classes - 1))
    )
    statistic = max(float((1 - excess) * (df.sum() * pooled - df @ volumes)), 0)
    return statistic, float(special.chdtrc((classes - 1) * width * (width + 1) / 2, statistic))


def _quadratic(rows: Array, codes: Array, means: Array, scatters: Array, priors: Array) -> Array:
    """The class that quadratic discriminants give each row when it is left out, by a rank-one update."""
    width, logs = rows.shape[1], []
    for code, (mean, scatter) in enumerate(zip(means, scatters, strict=True)):
        own, count = codes == code, np.count_nonzero(codes == code)
        lower = np.linalg.cholesky(scatter + POOLED_ROWS * np.eye(width))
        square = (np.linalg.solve(lower, (rows - mean).T) ** 2).sum(axis=0)
        stretch, df = np.where(own, count / (count - 1), 1), count - 1 - own + POOLED_ROWS
        left = np.where(own, 1 - stretch * square, 1).clip(1e-12)
        volume = 2 * np.log(lower.diagonal()).sum() + np.log(left) - width * np.log(df)
        logs.append(np.log(priors[code]) - (volume + df * stretch**2 * square / left) / 2)
    return np.argmax(logs, axis=0)


def _remedy(fit: LdaFit, names: list[str]) -> Remedy:
    advice = "Let the boundaries curve, in a multinomial model with squares and products."
    texts = [quote(name) for name in names if name in fit.design.variables]
    if not texts:
        return Remedy(advice)
    terms = [*(f"I({text}^2)" for text in texts), *map(":".join, combinations(texts, 2))]
    options = {"priors": None, "shrinkage": None, "firth": True}
    formula = formulas.with_term(fit.design, " + ".join(terms))
    return Remedy(advice, Call.of(fit).changed(options, model="multinomial", formula=formula))
