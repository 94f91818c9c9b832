"""The reported fit against all its rows, by a general sparse solver."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from linstat.core.block import Block
from linstat.core.rows import Rows
from linstat.design.rows.model_frame import model_frame
from linstat.models.mixed.fit import MixedFit
from linstat.solvers.mixed.solution import MixedSolution
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.mixed.matrices import (
    effect_columns,
    reported_effects,
    restricted_constant,
    rows_expanded,
)

AGAINST = "a sparse solver"
MOST_DENSE = 3_000
ARRIVED = 1e-5


def tables(fit: MixedFit) -> Iterator[Check]:
    """The other checks use working columns and codes, so these tie them to the tables and to the data."""
    solution, block = fit.solution, fit.rows.sample(2_000)
    columns, spreads = block.matrix(), fit.variances(method=None)["estimate"].fillna(0)
    beta = np.where(np.isnan(fit.estimate.coef), solution.beta, fit.estimate.coef)
    eta, size = columns @ beta + (0 if block.offset is None else block.offset), abs(columns) @ abs(beta)
    variance, reach = np.zeros(len(block)), np.zeros(len(block))
    for component in fit.components:
        name, names, term = component.grouping, component.names, component.term
        columns = term.layout.matrix(block.columns, len(block))[:, list(map(term.names.index, names))]
        table = fit.random_effects(name)["estimate"]
        parts = columns * np.column_stack([table[each].to_numpy()[block.groups[name]] for each in names])
        eta, size = eta + parts.sum(axis=1), size + abs(parts).sum(axis=1)
        scaled = columns * [spreads[name, f"sd({each})"] for each in names]
        pairs = [[spreads.get((name, f"cor({a}, {b})"), 0.0) for a in names] for b in names]
        variance += (scaled @ (np.eye(len(names)) + pairs + np.transpose(pairs)) * scaled).sum(axis=1)
        reach += abs(scaled).sum(axis=1) ** 2
    check = partial(compared, against="the design")
    reason = f"What predictions use, against the design and the reported tables, in {len(block):,} rows."
    ours = solution.predictor(block)
    yield check(
        "Fitted linear predictors", ours, eta, TOLERANCE, reason, scale=size + abs(eta).mean() + 1e-300
    )
    ours = solution.unseen_variance(block, all_new=True)
    yield check("Variances between groups", ours, variance, TOLERANCE, reason, scale=reach + 1e-300)

    frame = model_frame(fit.dataset_of(Rows.of(block)))
    for name, groups in fit.groups.items():
        theirs = frame.groupby(list(groups.columns), sort=False, observed=True).ngroup()
        reason = "Which rows go together, against pandas' grouping of the columns as read."
        ours = pd.factorize(block.groups[name])[0]
        yield compared(
            f"Groups of {name}", ours, pd.factorize(theirs)[0], 0.0, reason, against="the table", scale=1
        )


def equations(fit: MixedFit) -> Iterator[Check]:
    """Henderson's equations at the reported values. Laplace's formula is exact for a Gaussian model."""
    solution, structure = fit.solution, fit.solution.structure
    if structure.dense_size > MOST_DENSE:
        reason = f"With {structure.dense_size:,} crossed effects, a second factorisation would take too long."
        yield not_comparable("Log-likelihood on all rows", reason, against=AGAINST)
        return
    order = [term for factor in structure.factors for term in factor.terms]
    modes = reported_effects(solution)
    spherical = np.concatenate(
        [modes[term] @ np.linalg.pinv(solution.roots[term]).T for term in order], axis=None
    )
    logdensity, pull, score, gram, cross, fixed = fit.rows.parts.sum(partial(_sums, solution, order))
    system = splu(sparse.csc_array(gram + sparse.eye_array(len(pull))), "NATURAL", diag_pivot_thresh=0)
    loglik = logdensity - spherical @ spherical / 2 - np.log(abs(system.U.diagonal())).sum() / 2
    reason = f"The random effects' equations over all {fit.rows.size:,} rows, factorised by SuperLU."
    check, gap = partial(compared, against=AGAINST, reason=reason), pull - spherical
    noise = (
        1e-15 * max(solution.point.max(), 1) * fit.nobs / min(solution.counts)
        if solution.slopes is not None
        else 0
    )
    yield check("Conditional modes on all rows", 0, system.solve(gap), ARRIVED, scale=1, noise=noise)
    if fit.family.is_least_squares:
        information, contrasts = fixed - cross.T @ system.solve(cross), fit.estimate.contrasts
        covariance, shown = np.linalg.inv(information), np.where(fit.estimate.determined, 1, np.nan)
        errors = np.sqrt((contrasts @ covariance * contrasts).sum(axis=1)) * shown
        moves = contrasts @ covariance @ (score - cross.T @ system.solve(gap))
        yield check("Estimates on all rows", fit.coef, fit.coef + moves, ARRIVED, scale=errors, noise=noise)
        if not fit.covariance.is_robust:
            yield check("Standard errors on all rows", fit.se, errors, TOLERANCE, noise=noise)
        if solution.reml:
            loglik += restricted_constant(solution) - np.linalg.slogdet(information / (2 * np.pi))[1] / 2
    if solution.nodes == 1:
        yield check(
            "Log-likelihood on all rows",
            fit.loglik,
            loglik,
            TOLERANCE,
            scale=abs(loglik) + fit.nobs,
            noise=noise,
        )


def _sums(solution: MixedSolution, order: list[int], block: Block) -> tuple[Any, ...]:
    each = effect_columns(solution, block, solution.roots)
    effects, fixed = (
        sparse.hstack([each[term] for term in order], "csr"),
        solution.model.design_matrix(block).array(),
    )
    logdensity, score, weight = rows_expanded(
        solution.model.family, block, solution.predictor(block), solution.variance
    )
    weighted = fixed * weight[:, None]
    gram = effects.T @ (sparse.diags_array(weight) @ effects)
    return logdensity.sum(), score @ effects, score @ fixed, gram, effects.T @ weighted, fixed.T @ weighted
