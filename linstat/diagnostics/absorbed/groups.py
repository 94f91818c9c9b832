"""Which groups the slopes rest on: how many, whether one decides, and whether errors go together in them."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError, listing
from linstat.core.types import Array
from linstat.design.absorbed import AbsorbedFactor
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    once,
    refit_without,
    require_residuals,
    rows_of,
)
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import Move, counted, evidence, percent, ratio_size
from linstat.inference.covariances.sandwich import covariance_of
from linstat.inference.estimate import spelt
from linstat.models.absorbed.fit import AbsorbedFit
from linstat.solvers.absorbed.levels import sum_by_level

MOST_SLOPES = 40
ENOUGH_GROUPS = 10
FEW_GROUPS, FEW_SHARE = 4, 0.2
"""A slope that rests on fewer, and on less of all, describes those groups."""
LITTLE_WITHIN = 0.05
_PERIOD = re.compile(r"(?<![a-z])(f?year|yr|quarter|month|week|day|date|time|period|wave|t)(?![a-z])", re.I)


class ByGroup(NamedTuple):
    """A row for each level of the panel's unit, and a column for each slope that is examined."""

    factor: AbsorbedFactor
    size: int
    columns: Array
    shares: Array
    """Of the information about the slope."""
    pulls: Array
    """What the group adds to the slope, to first order."""

    @property
    def effective(self) -> Array:
        """How many groups with equal shares they are worth."""
        return np.asarray(1 / (self.shares**2).sum(axis=0))


@once
def by_group(fit: AbsorbedFit) -> ByGroup:
    require_residuals(fit, 2)
    solution, columns = fit.solution, np.flatnonzero(fit.estimate.determined)[:MOST_SLOPES]
    if not len(columns):
        raise Unanswerable("no slope has an estimate")
    model, gamma, levers = solution.model, solution.gamma, solution.bread @ fit.estimate.contrasts[columns].T

    def of(block: Block) -> tuple[Array, None]:
        matrix, eta = model.predictor(block, gamma)
        own, (_, score, weight) = matrix.times(levers), model.expand(block, eta)
        return scaled(np.hstack([scaled(own**2, weight), scaled(own, score)]), block.mass), None

    sizes = [each.size for each in fit.groupings[: len(fit.design.absorbed)]]
    place = _unit(fit, sizes)
    shares, pulls = np.hsplit(sum_by_level(rows_of(fit), of, 2 * len(columns))[0][place], 2)
    return ByGroup(fit.design.absorbed[place], sizes[place], columns, shares / shares.sum(axis=0), pulls)


def _unit(fit: AbsorbedFit, sizes: list[int]) -> int:
    """The place of the factor whose levels are the units. Size comes last, as periods may outnumber them."""
    roles = fit.design.roles

    def claim(place: int) -> tuple[bool, ...]:
        factor = fit.design.absorbed[place]
        is_time = roles.time in factor.columns or bool(_PERIOD.search(factor.label))
        return factor.label == roles.id, not is_time, factor.label in roles.clusters

    return max(range(len(sizes)), key=lambda place: (claim(place), sizes[place]))


def _within_shares(fit: AbsorbedFit, columns: Array) -> Array:
    """Of each column's variation, what the effects leave."""
    solution, first = fit.solution, rows_of(fit).glimpse(1).matrix()[0, columns]
    model, gamma, coordinates = solution.model, solution.gamma, solution.model.basis.from_design[:, columns]

    def of(block: Block) -> Array:
        weight = scaled(model.information(block, model.predictor(block, gamma)[1]), block.mass)
        values = block.matrix()[:, columns] - first
        return np.array([weight @ values**power for power in (0, 1, 2)])

    mass, sums, squares = rows_of(fit).sum(of, cells=len(fit.design.names))
    return np.asarray(
        (coordinates * (solution.information @ coordinates)).sum(axis=0) / (squares - sums**2 / mass)
    )


def variation(fit: AbsorbedFit) -> Finding:
    found = by_group(fit)
    names, effective = np.array(fit.design.names)[found.columns], found.effective
    within, label = _within_shares(fit, found.columns), found.factor.label
    table = pd.DataFrame(
        {"within_share": within, "effective_groups": effective}, pd.Index(names, name="term")
    )
    least, fewest = int(within.argmin()), int(effective.argmin())
    message = f"The fixed effects leave {percent(within[least])} of the variation in {names[least]}"
    message += ", the least of any term." if len(names) > 1 else "."
    message += (
        f" The estimate for {names[fewest]} rests on the equivalent of {effective[fewest]:,.1f} of the "
        f"{found.size:,} groups of {label}."
    )
    if effective[fewest] < min(FEW_GROUPS, FEW_SHARE * found.size):
        advice = (
            "Report which groups it varies in: it describes only those, and its interval is likely to be too "
            "narrow."
        )
        return Finding("concern", message, Remedy(advice), FEW_GROUPS / effective[fewest], table=table)
    if within[least] < LITTLE_WITHIN:
        message += f" As so little of {names[least]} is left, noise in it may pull its slope towards zero."
        return Finding("note", message, consequence=0.5, table=table)
    return Finding("ok", message, table=table)


def dependence(fit: AbsorbedFit) -> Finding | None:
    """Clustered and HAC errors have their own account of it."""
    if fit.covariance.clusters or fit.covariance.kind == "HAC":
        return None
    found = by_group(fit)
    label, df = found.factor.label, found.effective - 1
    if found.size < ENOUGH_GROUPS:
        raise Unanswerable(f"it takes {ENOUGH_GROUPS} groups of {label} to judge, and there are {found.size}")
    rows = rows_of(fit).map(lambda part: replace(part, cluster=part.groups[label], clustered_by=(label,)))
    clustered = replace(fit.estimate, covariance=covariance_of(fit.solution, rows, "cluster"))
    ratios = np.nan_to_num(clustered.se / fit.estimate.se)[found.columns]
    if not ratios.any():
        raise Unanswerable(f"every estimate rests on a single group of {label}")
    # A clustered variance is itself uncertain, on about as many df as there are effective groups.
    chances = np.minimum(special.chdtrc(df.clip(0.5), df.clip(0.5) * ratios**2) * len(ratios), 1)
    worst = int(np.lexsort((ratios, chances < EVIDENCE))[-1])
    message = (
        f"Clustered by {label}, the standard error of {fit.design.names[found.columns[worst]]} is "
        f"{ratios[worst]:,.2f} times the present one ({evidence(chances[worst])})."
    )
    size = ratio_size(max(ratios[worst], 1))
    if chances[worst] >= EVIDENCE and size < 1:
        return Finding("ok", message)
    message += " Fixed effects remove a group's mean, but not unequal variance or serial correlation."
    call = Call.of(fit).changed({"cluster": found.factor.columns[0], "cov": None})
    consequence = size if chances[worst] < EVIDENCE else 0.9
    return Finding(
        severity(consequence), message, Remedy(f"Cluster by {found.factor.columns[0]}.", call), consequence
    )


def influence(fit: AbsorbedFit) -> Finding:
    """One step chooses the group, and a refit without it judges."""
    found, estimate = by_group(fit), fit.estimate
    label = found.factor.label
    if found.size < ENOUGH_GROUPS:
        raise Unanswerable(f"it takes {ENOUGH_GROUPS} groups of {label} to judge, and there are {found.size}")
    with np.errstate(all="ignore"):
        guesses = np.abs(found.pulls) / (1 - found.shares).clip(0.01) / estimate.se[found.columns]
    level = int(np.nan_to_num(guesses).max(axis=1).argmax())
    positions = rows_of(fit).collect(lambda block: block.position[block.groups[label] == level])
    # A group's label is often a person's id, so it is shown only on request.
    if fit.design.roles.id:
        group = f"{label} {spelt(found.factor.index[level])}"
    else:
        group = f"the {label} of row {positions.min() + 1}"
    group += f" ({counted(len(positions), 'row')})"
    try:
        refit = refit_without(fit, positions)
    except LinstatError as error:
        raise Unanswerable(f"the refit without {group} failed. {error}") from None
    after = refit.estimate
    moves = np.abs(after.coef - estimate.coef)
    # A gross error widens the fit's own standard errors, and so hides in them.
    shifts = np.nan_to_num(moves / estimate.se)
    sizes = np.minimum(np.fmax(shifts / 1.5, moves / after.se / 3), moves / np.abs(estimate.coef) / 0.1)
    worst = int(np.nan_to_num(sizes, nan=-1).argmax())
    if np.isnan(sizes[worst]):
        raise Unanswerable(f"without {group}, the slopes have no standard errors")
    move = Move.of(estimate, worst, after.coef[worst], "goes")
    message = f"Without the most influential group, {group}, {move}: "
    message += f"a shift of {shifts[worst]:,.2f} standard errors."
    if lost := np.array(fit.design.names)[estimate.determined & ~after.determined].tolist():
        message += f" There is then no estimate for {listing(lost)}."
    if (size := float(sizes[worst])) < 0.7:
        return Finding("ok", message, NO_REMEDY, refit=refit, moves=(move,))
    # By chance alone, a move's variance is the refit's times the group's share of the information.
    share = dict(zip(found.columns, found.shares[level], strict=True)).get(worst, 1)
    tail = special.ndtr(-moves[worst] / after.se[worst] / np.sqrt(max(share, 1 / found.size)))
    if 2 * tail * found.shares.size >= EVIDENCE:
        message, size = f"{message} That is within chance.", min(size, 0.9)
    call = Call.of(fit).without_group(positions)
    remedy = Remedy("Check this group's rows for errors. If there are none, report both fits.", call)
    return Finding(severity(size), message, remedy, size, refit=refit, moves=(move,))
