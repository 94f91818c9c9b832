"""That the within columns and the effects are what they should be, in all rows.

Given that, the fit is an ordinary one on those columns, with the effects in its offset.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
import sympy as sp

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout, Numbers
from linstat.core.types import Array
from linstat.models.absorbed.fit import AbsorbedFit
from linstat.models.regression.glm import GlmFit
from linstat.solvers.absorbed.aliasing import plain_basis
from linstat.solvers.absorbed.levels import looked_up
from linstat.solvers.model import GlmModel
from linstat.solvers.solution import GlmSolution
from linstat.verification.check import Check, compared
from linstat.verification.derivation.family import X
from linstat.verification.derivation.sheet import Sheet, result_check
from linstat.verification.derivation.symbolic import T, matrices

ORTHOGONAL = 1e-6
"""An error of this size in the within columns is one of its square in the slopes and their information."""


@dataclass(frozen=True, eq=False)
class _Counting(GlmModel):
    absorbed: int = 0


def on_within_columns(fit: AbsorbedFit) -> GlmFit:
    """The same slopes and covariance, as a fit that absorbs nothing."""
    solution, known = fit.solution, fit.estimate.known
    model, gamma, to_design = solution.model, solution.gamma, solution.model.to_design[known]
    layout, back = Layout(False, ((Numbers("within", len(gamma)),),)), np.linalg.inv(to_design)

    def within(part: Block) -> Block:
        matrix, eta = model.predictor(part, gamma)
        return replace(part, columns={"within": matrix.times(back)}, offset=eta - matrix.times(gamma))

    basis = plain_basis(layout, np.zeros(len(gamma) + 1))
    basis = replace(basis, plain=basis.plain[:0], mixed=basis.unshift.T @ to_design)
    same = {field.name: getattr(solution, field.name) for field in fields(GlmSolution)}
    same |= {"model": _Counting(fit.family, basis, absorbed=model.absorbed), "beta": solution.beta[known]}
    names = tuple(np.array(fit.design.names)[known].tolist())
    design = replace(fit.design, layout=layout, names=names, terms=(), absorbed=())
    return GlmFit(
        design=design,
        account=fit.account,
        options=fit.options,
        dataset=replace(fit.dataset_of(fit.rows.map(within, layout)), design=design),
        solution=GlmSolution(**same),
        covariance=fit.covariance,
    )


def absorbing_step(fit: AbsorbedFit) -> list[Check]:
    """The within columns are the design less some effects, and are orthogonal to all of them."""
    from scipy import sparse

    model, gamma, block = fit.solution.model, fit.solution.gamma, fit.rows.glimpse(1000)
    D, A, W, raw = matrices("D", "M", "W", r"X_0")
    place = np.arange(len(block) + 1)
    dummies = [
        sparse.csr_array((np.ones(len(block)), block.groups[f.key], place), (len(block), f.count))
        for f in fit.design.layout.absorbed
    ]
    sheet = Sheet({raw: model.basis.design_matrix(block).array(), D: sparse.hstack(dummies, format="csr")})
    sheet.values[A] = np.vstack(model.means)
    found = sheet.let(X, raw - D * A)
    reason = f"The solver's own columns against the displayed formula, in {len(block):,} rows."
    size = np.abs(sheet.values[raw]).max(axis=0)
    columns = result_check("Within columns", model.design_matrix(block).array(), found, reason, scale=size)

    sums, squares = _sums_by_level(fit)
    sheet.values[T(D) * W * X] = sums[:, :-1]
    left = sheet.let(sp.Symbol("0"), T(D) * W * X)
    reason = (
        f"Each level's weighted sum of each column over all {fit.account.used:,} rows, against the root of "
        "the level's weight times the column's sum of squares."
    )
    share = np.abs(left / np.sqrt(squares[:-1])).max()
    orthogonal = compared(
        "Within columns sum to zero", share, 0, ORTHOGONAL, reason, against="derivation", scale=1
    )
    weights = "weights" if fit.family.is_least_squares else "weights times their fitted means"
    text = (
        r"The design $\bm{X}_0$ is fitted with a dummy for each level, $\bm{D}$. Regressing it on those "
        rf"dummies, with the rows' {weights} in $\bm{{W}}$, gives $\bm{{M}}$ and leaves the within columns "
        r"$\bm{X}$. As they are orthogonal to $\bm{D}$, the information splits in two, so the slopes "
        "have the score and the covariance of a model of these columns alone (Frisch, Waugh and Lovell). "
        f"Below, the effects are part of the offset, and $p$ counts the {model.absorbed:,} that are free."
    )
    return sheet.step(
        "Absorbing the fixed effects", text, columns, orthogonal, _reported_effects(fit, block, gamma)
    )


def effects_are_at_maximum(fit: AbsorbedFit) -> Check:
    """Each effect's own score, which the slopes' does not show."""
    sums, squares = _sums_by_level(fit)
    reason = (
        f"Each level's weighted residuals summed over all {fit.account.used:,} rows, against the root of the "
        "level's weight times the response's sum of squares."
    )
    share = np.abs(sums[:, -1]).max() / np.sqrt(squares[-1])
    return compared(
        "Each fixed effect's score is zero", share, 0, 1e-8, reason, against="derivation", scale=1
    )


def _sums_by_level(fit: AbsorbedFit) -> tuple[Array, Array]:
    """D′W[X, working residual] over the roots of the levels' weights, and the sums of squares."""
    model, gamma, factors = fit.solution.model, fit.solution.gamma, fit.design.layout.absorbed
    is_linear = fit.family.is_least_squares

    def of(block: Block) -> tuple[Array, Array]:
        matrix, eta = model.predictor(block, gamma)
        mean, columns = eta if is_linear else np.exp(eta), matrix.array()
        weight = scaled(np.ones(len(block)) if is_linear else mean, block.mass)
        values = [weight, *(weight * columns.T), scaled(block.y - mean, block.mass)]
        sums = [[np.bincount(block.groups[f.key], each, f.count) for each in values] for f in factors]
        return np.hstack(sums).T, np.append(weight @ columns**2, weight @ (mean**2 if is_linear else mean**0))

    sums, squares = fit.rows.sum(of, cells=len(gamma))
    sums = sums[sums[:, 0] > 0]
    return sums[:, 1:] / np.sqrt(sums[:, :1]), squares


def _reported_effects(fit: AbsorbedFit, block: Block, gamma: Array) -> Check:
    tables = tuple(
        np.append(fit.fixed_effects(factor.label).reindex(factor.index).to_numpy(), np.nan)
        for factor in fit.design.absorbed
    )
    columns, effects, beta = block.matrix(), looked_up(tables, block), fit.solution.beta
    theirs = columns @ beta + effects + (0 if block.offset is None else block.offset)
    sizes = np.abs(columns) @ np.abs(beta) + np.abs(effects)
    reason = f"Against the design times the slopes, plus fixed_effects(), in {len(block):,} rows."
    ours = fit.solution.model.predictor(block, gamma)[1]
    return result_check("Linear predictor with the effects", ours, theirs, reason, scale=sizes + sizes.mean())
