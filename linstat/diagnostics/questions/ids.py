"""Are rows that share an id independent, as the standard errors and the folds take them to be?"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.folds import uniform
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.language.tokens import quote
from linstat.diagnostics.evidence.examination import EVIDENCE, require_residuals, rows_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.remedies.formulas import with_term
from linstat.diagnostics.wording import (
    counted,
    crosses_threshold,
    evidence,
    p_change,
    ratio_size,
    slopes,
    worst_ratio,
)
from linstat.inference.covariances.sandwich import covariance_of
from linstat.inference.estimate import Estimate
from linstat.models.abilities import has_estimate, has_glm_residuals
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit

MOST_ROWS = 200_000
"""A larger table is judged by all the rows of a sample of its ids."""


def ask(fit: Fit) -> Finding | None:
    roles = fit.design.roles
    if not roles.id or roles.id in roles.clusters:
        return None
    block = _rows_of_whole_ids(fit)
    ids, distinct = pd.factorize(block.label)
    part = ""
    if len(block) < rows_of(fit).size:
        part = f" This rests on a sample of the ids, which has {len(block):,} rows."
    if len(distinct) == len(block):
        return Finding("ok", f"No value of {roles.id} is repeated.{part}")
    message = f"The {len(block):,} rows have only {counted(len(distinct), 'value')} of {roles.id}"
    if len(distinct) == 1:
        return Finding("note", f"{message}, so they say nothing of any other.{part}", consequence=0.5)
    if block.cluster is not None:
        return _among_clusters(fit, block, ids, message, part)
    correlation, p = _correlation(fit, block, ids)
    message += f", and residuals that share one have a correlation of {correlation:z.2f} ({evidence(p)})."
    if has_estimate(fit):
        finding = _of_standard_errors(fit, replace(block, cluster=ids, clustered_by=(roles.id,)), p)
    else:
        finding = _of_predictions(roles.id, ids, correlation, p)
    return replace(finding, message=f"{message} {finding.message}{part}")


def _rows_of_whole_ids(fit: Fit) -> Block:
    rows = rows_of(fit)
    if rows.size <= MOST_ROWS:
        return rows.whole()

    def draw(part: Block) -> Array:
        return uniform(pd.util.hash_array(part.label.to_numpy(object)), 0)

    share = MOST_ROWS / rows.size
    chosen = rows.where(lambda part: draw(part) < share)
    # A few large ids may all be passed over, or one of them be too large to hold.
    return (chosen if chosen.size >= MOST_ROWS / 2 else rows).sample(2 * MOST_ROWS)


def _among_clusters(fit: Fit, block: Block, ids: Array, message: str, part: str) -> Finding:
    spread, cluster = min(
        (int((pd.Series(block.groups[name]).groupby(ids).nunique() > 1).sum()), name)
        for name in block.clustered_by
    )
    if not spread:
        return Finding("ok", f"{message}, but each lies within one cluster of {cluster}.{part}")
    message += (
        f", with {spread:,} found in more than one cluster of {cluster}. The standard errors take rows in "
        f"different clusters to be independent.{part}"
    )
    advice = "Unless ids are numbered afresh in each cluster, see whether clustering by them matters more."
    remedy = Remedy(advice, Call.of(fit).changed({"cluster": fit.design.roles.id}))
    return Finding("note", message, remedy, 0.5)


def _correlation(fit: Fit, block: Block, ids: Array) -> tuple[float, float]:
    """Of residuals that share an id, and its p-value. For classes, it is that of the clearest class."""
    expected = Rows.of(block).collect(fit.expected)
    if expected.ndim == 2:
        residuals = (np.eye(expected.shape[1])[block.y] - expected)[:, 1:]
    else:
        residuals = (block.y - expected)[:, None]
    residuals = scaled(residuals, None if block.precision is None else np.sqrt(block.precision))
    sizes, found = np.bincount(ids), []
    for column in residuals.T:
        unit = column / (np.sqrt(np.mean(column**2)) or 1)
        total, squares, fourths = (np.bincount(ids, unit**power) for power in (1, 2, 4))
        products = (total**2 - squares).sum()
        # Its variance if each residual's sign were a toss of a coin, whatever its size.
        variance = 2 * (squares**2 - fourths).sum()
        z = abs(products) / np.sqrt(variance) if variance > 0 else 0.0
        found.append((z, products / ((sizes - 1) @ squares or 1)))
    z, correlation = max(found)
    return float(correlation), min(2 * float(special.ndtr(-z)) * len(found), 1)


def _of_standard_errors(fit: ParametricFit, block: Block, p: float) -> Finding:
    require_residuals(fit, 2)
    name, estimate, rows = fit.design.roles.id, fit.estimate, Rows.of(block)

    def with_errors(kind: str) -> Estimate:
        return replace(estimate, covariance=covariance_of(fit.solution, rows, kind))

    # A sample's errors compare only with those of the same sample.
    whole, clustered = len(block) == rows_of(fit).size, with_errors("cluster")
    ratios = clustered.se / (estimate if whole else with_errors("HC0")).se
    if not np.isfinite(ratios[slopes(fit)]).any():
        return Finding("note", "Every estimate rests on single ids, so clustering cannot judge it.")
    understated = np.nan_to_num(ratios, nan=1).clip(min=1)
    too_small = ratio_size((understated * slopes(fit)).max().clip(min=1)) >= 1
    term, ratio = worst_ratio(fit, understated if too_small else ratios)
    message = f"Clustered by {name}, the standard error of {term} is {ratio:,.2f} times the present one."
    if whole:
        message += _overturned(fit, replace(fit, covariance=clustered.covariance))
    call = Call.of(fit).changed({"cluster": name, "cov": None, "lags": None})
    remedy = Remedy(f"Unless the repeats are a coincidence, cluster by {name}.{_mixed_offer(fit)}", call)
    consequence = ratio_size(ratio) if p < EVIDENCE else min(ratio_size(ratio), 0.9)
    return Finding(severity(consequence), message, remedy, consequence)


def _mixed_offer(fit: ParametricFit) -> str:
    """A sentence with the mixed model that gives each id an effect, if that takes the fit's options."""
    name, family = str(fit.design.roles.id), fit.family
    if not has_glm_residuals(fit) or name == "index" or name in fit.design.variables:
        return ""
    from linstat.models.mixed.mixed import has_mixed_model

    call = Call.of(fit).changed({"cov": None, "lags": None, "solver": None, "id": None}, model="mixed")
    options = {"family": None if family.is_least_squares else family.name}
    call = call.changed(options, formula=with_term(fit.design, f"(1 | {quote(name)})"))
    suits = family.is_least_squares or (has_mixed_model(family) and "weights" not in call.options)
    if not suits or "|" in fit.formula or not all(map(call.takes, call.options)):
        return ""
    return f" Or give each {name} an effect of its own, by {call.python()}."


def _overturned(fit: ParametricFit, clustered: ParametricFit) -> str:
    """A sentence on the first slope whose test has another verdict once it is clustered."""
    before, after = (each.coefficients()["p"].to_numpy() for each in (fit, clustered))
    changed = np.flatnonzero(crosses_threshold(before, after) & slopes(fit))
    if not len(changed):
        return ""
    return f" {p_change(fit.estimate.labels[changed[0]], before[changed[0]], after[changed[0]])}"


def _of_predictions(name: str, ids: Array, correlation: float, p: float) -> Finding:
    """For a fit that cannot be clustered. The design effect says how much the rows overstate their number."""
    sizes = np.bincount(ids)
    design_effect = 1 + (sizes @ sizes / len(ids) - 1) * max(correlation, 0)
    consequence = ratio_size(design_effect**0.5) if p < EVIDENCE else 0.0
    message = (
        "Rows are held out without regard to it, so where they are alike the out-of-sample figures are "
        f"optimistic for a new {name}."
    )
    remedy = Remedy(f"Judge the fit on test data that has other values of {name}.")
    return Finding(severity(consequence), message, remedy, consequence)
