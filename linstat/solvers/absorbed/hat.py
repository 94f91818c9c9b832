"""The fixed effects' own part of the hat matrix, which leverages, CR2 and the wild bootstrap need.

Within columns are orthogonal to every effect, so the two parts add.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.absorbed.levels import LevelCodes, Tables, looked_up
from linstat.solvers.absorbed.model import WithinModel
from linstat.solvers.absorbed.projection import Projection
from linstat.solvers.absorbed.within import TIGHT
from linstat.solvers.solution import Solution

MOST_LEVELS = 2_000
"""Outside the largest factor, for exact leverages."""
CHUNK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class _LeveragedModel(WithinModel):
    variances: Callable[[Block], Array]

    def absorbed_variance(self, block: Block) -> Array:
        return self.variances(block)


@dataclass(frozen=True, eq=False, kw_only=True)
class _WidenedModel(WithinModel):
    further: Tables
    """What each level adds to the further columns."""

    def design_matrix(self, block: Block) -> DesignMatrix:
        return DesignMatrix(np.hstack([super().design_matrix(block).array(), looked_up(self.further, block)]))


def has_exact_leverages(rows: Rows) -> bool:
    """Whether the factors besides the largest have few enough levels."""
    return sum(sorted(factor.count for factor in rows.layout.absorbed)[:-1]) <= MOST_LEVELS


def with_leverages(solution: Solution, rows: Rows, new_rows: bool = False) -> Solution:
    """The solution, with a model that knows the variance of the effects of these rows, or of any `new_rows`.

    Past `has_exact_leverages` it is that of the largest factor alone, which is a lower bound.
    """
    levels = LevelCodes.of(rows)
    if not has_exact_leverages(rows):
        levels = levels.of_factors([int(np.argmax(levels.counts))])
    projection = Projection(levels, weights_of(solution, rows))
    root = _whitening(projection.schur_complement().toarray(), projection.mass) if projection.others else None
    if new_rows:
        variances = partial(_of_new_rows, projection, root)
    else:  # taken all together, each level's part is worked out once
        positions = rows.collect(lambda block: block.position)
        variances = partial(_of_fitted_rows, positions, _variances(projection, root, levels))
    return replace(solution, model=_LeveragedModel(**_fields(solution), variances=variances))


def _of_new_rows(projection: Projection, root: Array | None, block: Block) -> Array:
    return _variances(projection, root, LevelCodes.of(Rows.of(block)))


def _of_fitted_rows(positions: Array, variances: Array, block: Block) -> Array:
    return variances[np.searchsorted(positions, block.position)]


def _variances(projection: Projection, root: Array | None, levels: LevelCodes) -> Array:
    """Of each row's sum of effects, at unit dispersion. `root` whitens the Laplacian, if there is one."""
    groups = levels.codes[projection.largest]
    variances = projection.inverse[groups, 0]
    if root is not None:
        order, step = np.argsort(groups, kind="stable"), max(CHUNK_CELLS // len(root), 1)
        for start in range(0, len(order), step):
            some = order[start : start + step]
            seen, places = np.unique(groups[some], return_inverse=True)
            means = (projection.cross[seen] @ root * projection.inverse[seen])[places]
            own = sum(table[levels.codes[factor][some]] for factor, table in projection.split(root).items())
            variances[some] += ((own - means) ** 2).sum(axis=1)
    return variances


def with_effects_as_columns(solution: Solution, rows: Rows, levels: LevelCodes, kept: list[int]) -> Solution:
    """The same maximum with only the `kept` factors absorbed. The others are last, as orthonormal columns."""
    weights, spelt = weights_of(solution, rows), [f for f in range(len(levels.counts)) if f not in kept]
    dummies = np.eye(sum(levels.counts[factor] for factor in spelt))
    tables = dict(zip(spelt, np.split(dummies, np.cumsum([levels.counts[f] for f in spelt])), strict=False))
    sums = [np.hstack([levels.crossed(a, b, weights).toarray() for b in spelt]) for a in (*spelt, *kept)]
    gram, shared = np.vstack(sums[: len(spelt)]), tuple(sums[len(spelt) :])
    mass = gram.diagonal().copy()
    if kept:
        means = Projection(levels.of_factors(kept), weights).solve(shared, mass, TIGHT)
        tables |= {factor: -own for factor, own in zip(kept, means, strict=True)}
        gram -= sum(total.T @ own for total, own in zip(shared, means, strict=True))
    root = _whitening(gram, mass)
    further = tuple(tables[factor] @ root for factor in range(len(tables)))
    return replace(
        solution,
        model=_WidenedModel(**_fields(solution), further=further),
        gamma=np.append(solution.gamma, np.zeros(root.shape[1])),
        information=block_diag(solution.information, np.eye(root.shape[1])),
    )


def _fields(solution: Solution) -> dict:
    return {name: getattr(solution.model, name) for name in WithinModel.__dataclass_fields__}


def weights_of(solution: Solution, rows: Rows) -> Array:
    """Each row's information."""
    model, gamma = solution.model, solution.gamma
    return rows.collect(lambda b: scaled(model.information(b, model.predictor(b, gamma)[1]), b.mass))


def _whitening(gram: Array, mass: Array) -> Array:
    """R with RR′ a generalised inverse of the Gram matrix of dummies that had these total weights."""
    unit = np.sqrt(np.where(mass > 0, mass, 1))
    sizes, axes = np.linalg.eigh(gram / np.outer(unit, unit))
    free = sizes > 1e-11
    return np.asarray(axes[:, free] / np.sqrt(sizes[free]) / unit[:, None])
