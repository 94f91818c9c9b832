"""The table of a mixed model's standard deviations and correlations, and the shares of variance."""

from contextlib import nullcontext
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.system.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.inference.distributions import critical_value
from linstat.models.mixed.groups import Component
from linstat.solvers.mixed import profile
from linstat.solvers.mixed.solution import MixedSolution
from linstat.solvers.mixed.solve import THREADED_FROM, marginal_of

RESIDUAL = "Residual"
_LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}


class VarianceRow(NamedTuple):
    """One row of the table."""

    group: str
    label: str
    term: int | None
    """None for the residual standard deviation, or a negative binomial's α."""
    columns: tuple[int, ...] = ()
    """One for a standard deviation, and two for a correlation."""


def entries_of(components: list[Component], solution: MixedSolution) -> list[VarianceRow]:
    entries = []
    for term, component in enumerate(components):
        names, group = component.names, component.grouping
        entries += [VarianceRow(group, f"sd({name})", term, (j,)) for j, name in enumerate(names)]
        pairs = combinations(range(len(names)), 2)
        entries += [VarianceRow(group, f"cor({names[j]}, {names[k]})", term, (j, k)) for j, k in pairs]
    family = solution.model.family
    return (
        entries + [VarianceRow(RESIDUAL, "sd" if family.has_dispersion else "alpha", None)] * family.nuisance
    )


def index_of(entries: list[VarianceRow]) -> pd.Index:
    return pd.MultiIndex.from_tuples([entry[:2] for entry in entries], names=["group", "term"])


def estimates(entries: list[VarianceRow], solution: MixedSolution) -> Array:
    """A correlation with an effect that does not vary is NaN."""

    def of(entry: VarianceRow) -> float:
        if entry.term is None:
            return np.sqrt(solution.variance) if solution.model.family.has_dispersion else solution.point[-1]
        covariance = solution.covariances[entry.term][np.ix_(entry.columns, entry.columns)]
        if len(entry.columns) == 1:
            return np.sqrt(covariance[0, 0])
        if not covariance.diagonal().all():
            return np.nan
        value = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
        return np.sign(value) if solution.ranks[entry.term] == 1 else np.clip(value, -1, 1)

    return np.array([of(entry) for entry in entries])


def profile_ends(entries: list[VarianceRow], solution: MixedSolution, rows: Rows, level: float) -> Array:
    """The two ends of each entry's interval."""
    cutoff, has_sigma = critical_value(level, np.inf), solution.model.family.has_dispersion
    with single_threaded_blas() if solution.structure.dense_size < THREADED_FROM else nullcontext():
        profiler = profile.Profiler(*marginal_of(solution, rows))
        space, ends = profiler.marginal.space, {}
        for entry in entries:
            announce(f"Profiling {entry.label} of {entry.group}")
            term, key = entry.term, (entry.term, entry.columns)
            if term is None and has_sigma:
                ends[key] = profiler.interval(profile.residual_deviation(space), cutoff)
            elif term is None:
                root = profile.standard_deviation(space, len(space.widths) - 1, np.ones(1), False)
                ends[key] = tuple(np.square(profiler.interval(root, cutoff)))
            elif len(weights := solution.structure.terms[term].to_design[list(entry.columns)]) == 1:
                ends[key] = profiler.interval(
                    profile.standard_deviation(space, term, weights[0], has_sigma), cutoff
                )
            elif any(ends[term, (column,)][0] == 0 for column in entry.columns):
                ends[key] = -1.0, 1.0  # an effect that may not vary at all may have any correlation
            else:
                ends[key] = profiler.interval(profile.correlation(profiler, term, *weights), cutoff)
    return np.array(list(ends.values()))


def variance_table(entries: list[VarianceRow], values: Array, ends: Array, method: str) -> pd.DataFrame:
    table = pd.DataFrame(np.column_stack([values, ends]), index_of(entries), ["estimate", "lower", "upper"])
    names = np.array([f"{entry.label} of {entry.group}" for entry in entries])
    notes = []
    if len(undefined := names[np.isnan(values)]):
        notes.append(f"No estimate of {listing(undefined)}: an effect that does not vary has no correlation.")
    if len(unfound := names[np.isnan(ends).any(axis=1) & ~np.isnan(values)]):
        notes.append(f"An end of the interval for {listing(unfound)} could not be found.")
    table.attrs = {"method": method, "notes": notes}
    return table


def row_variance(solution: MixedSolution) -> float:
    """What a single observation adds to the variance of η: σ², or its counterpart on the link's scale."""
    family = solution.model.family
    if family.has_dispersion:
        return solution.variance
    if family.link in _LATENT_VARIANCES:
        return _LATENT_VARIANCES[family.link]
    return float(np.log1p(family.variance(np.array(solution.mean)) / solution.mean**2))  # type: ignore[attr-defined]


def group_variances(solution: MixedSolution) -> dict[str, float]:
    """What each grouping's effects add to the variance of η, averaged over the rows."""
    found: dict[str, float] = {}
    for term, root in zip(solution.structure.terms, solution.roots, strict=True):
        found[term.grouping] = found.get(term.grouping, 0.0) + float((root**2).sum())
    return found


def shares(solution: MixedSolution, explained: float) -> dict[str, float]:
    """The intraclass correlation, and Nakagawa and Schielzeth's two R²."""
    between, within = sum(group_variances(solution).values()), row_variance(solution)
    total = explained + between + within
    return {
        "icc": between / (between + within),
        "marginal_r2": explained / total,
        "conditional_r2": (explained + between) / total,
    }
