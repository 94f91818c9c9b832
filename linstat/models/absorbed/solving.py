"""Leaving out the rows that say nothing about the slopes, and fitting the rest."""

from dataclasses import replace
from typing import Any

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import DataError, SeparationError, listing
from linstat.core.layout import Levels
from linstat.core.slices import only
from linstat.core.types import Array
from linstat.design.dataset import Dataset, prepare
from linstat.design.lags import PERIOD
from linstat.design.rows.signature import MODULUS, digest
from linstat.likelihood.family import Family
from linstat.models.absorbed.fit import AbsorbedGlmFit, AbsorbedOlsFit
from linstat.models.absorbed.notes import ALL_ZERO, SEPARATED, SINGLETON
from linstat.models.failures import require_support
from linstat.models.parametric import fit_likelihood
from linstat.solvers.absorbed.levels import LevelCodes, uninformative
from linstat.solvers.absorbed.within import SeparatedRows
from linstat.solvers.optimisers import Solver


def fit_absorbed(
    dataset: Dataset,
    family: Family,
    data: Any,
    memory: int | str | None,
    cov: str | None,
    lags: int | None,
    solver: str | Solver,
    *,
    firth: bool = False,
    own: dict[str, Any] | None = None,
) -> Any:
    """`fit_likelihood` on the rows that their own effects do not fit exactly. `own` are `glm`'s options."""
    if firth or solver not in ("newton", Solver()):
        raise DataError(
            f"{'firth' if firth else 'solver'} does not go with absorbed fixed effects. Leave it out."
        )
    if not (family.is_least_squares or (family.is_canonical and family.link == "log")):
        raise DataError(
            f"Fixed effects are absorbed for least squares and (quasi-)Poisson, not for the {family.title} "
            f"family with the {family.link} link. Write them as factors, as in y ~ x + C(firm)."
        )
    require_support(dataset, family)
    design, left_out = dataset.design, dict[str, Array]()
    leaving: dict[str, Array] = {}
    while True:
        leaving = leaving or _uninformative(dataset, family)
        if leaving:
            positions = dataset.rows.collect(lambda block: block.position)
            for cause, rows in leaving.items():
                left_out[cause] = np.append(left_out.get(cause, positions[:0]), positions[rows])
            was_separated, dataset = SEPARATED in leaving, _without(dataset, leaving, positions)
            leaving = {}
            del positions
            if design.learned.keys() - {PERIOD} or _has_lost_a_level(dataset):  # it learns from the rows used
                dataset = prepare(
                    design.formula, data, design.roles, memory=memory, absorb=True, left_out=left_out
                )
            if was_separated:
                continue
        try:
            return fit_likelihood(
                AbsorbedGlmFit if own else AbsorbedOlsFit, dataset, family, cov, lags, own=own
            )
        except SeparatedRows as found:
            if len(found.columns):
                raise _separation(dataset, found) from None
            leaving = {SEPARATED: found.rows}


def _uninformative(dataset: Dataset, family: Family) -> dict[str, Array]:
    rows = dataset.rows
    repeated = (
        rows.collect(lambda block: np.asarray(block.count) > 1) if dataset.design.roles.frequencies else None
    )
    positive = rows.collect(lambda block: block.y > 0) if not family.is_least_squares else None
    found = zip((ALL_ZERO, SINGLETON), uninformative(LevelCodes.of(rows), repeated, positive), strict=True)
    return {cause: leaving for cause, leaving in found if leaving.any()}


def _without(dataset: Dataset, leaving: dict[str, Array], positions: Array) -> Dataset:
    gone, account, roles = np.any(list(leaving.values()), axis=0), dataset.account, dataset.design.roles
    counts = {cause: account.dropped.get(cause, 0) + int(rows.sum()) for cause, rows in leaving.items()}
    if gone.all():
        factors = listing(factor.label for factor in dataset.design.absorbed)
        causes = listing(f"{count:,} {cause}" for cause, count in counts.items())
        raise DataError(
            f"The fixed effects of {factors} fit every row exactly ({causes}), so nothing is left to "
            "estimate the slopes from. Absorb coarser factors."
        )
    rows, nobs, clusters = only(dataset.rows, ~gone), account.used - int(gone.sum()), account.clusters
    rows.foreseen.update(dataset.rows.foreseen)  # the range of the response, which holds for fewer rows too
    if roles.frequencies:
        nobs = int(rows.sum(lambda block: np.asarray(block.count).sum()))
    if clusters:
        clusters = int(np.count_nonzero(np.bincount(dataset.rows.collect(_cluster)[~gone])))
    mark = digest("left out", positions[gone], np.zeros(int(gone.sum())))
    account = replace(
        account,
        used=rows.size,
        nobs=nobs,
        dropped=account.dropped | counts,
        clusters=clusters,
        signature=(account.signature + mark) % MODULUS,
        source_signature=(account.source_signature + mark) % MODULUS,
    )
    return replace(dataset, rows=rows, account=account)


def _cluster(block: Block) -> Array:
    return np.asarray(block.cluster, np.int32)


def _has_lost_a_level(dataset: Dataset) -> bool:
    """A factor must then be coded again, since the level may have been its reference."""
    factors = {f.key: f.count for term in dataset.design.layout.terms for f in term if isinstance(f, Levels)}
    if not factors:
        return False
    sizes = dataset.rows.sum(
        lambda block: {
            key: np.bincount(block.columns[key], minlength=count) for key, count in factors.items()
        }
    )
    return not all(each.all() for each in sizes.values())


def _separation(dataset: Dataset, found: SeparatedRows) -> SeparationError:
    design, count = dataset.design, int(found.rows.sum())
    names = [design.names[column] for column in found.columns]
    return SeparationError(
        f"Separation: with the fixed effects, {listing(names)} {'predict' if names[1:] else 'predicts'} the "
        f"zero counts of {design.response.label} perfectly in at least {count:,} "
        f"{'row' if count == 1 else 'rows'}, so the likelihood has no maximum and an estimate would be "
        "infinite. Drop the term, merge its levels, or leave out those rows."
    )
