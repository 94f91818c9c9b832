"""The least-squares path with more rows than columns. One pass gives every fold's Gram matrix."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.design_matrix import DesignMatrix
from linstat.core.types import Array
from linstat.solvers.newton import Stalled
from linstat.solvers.penalised.lasso.path import NullFit, PathSolution, PathSolver, ladder
from linstat.solvers.penalised.lasso.proximal import EXACT, Quadratic, effective_df
from linstat.solvers.penalised.passes import Ask, readings
from linstat.solvers.penalised.scaling import Centre, Scaled, bordered_gram, rows_of

CLOSE_FIT = 1e-5
"""A fit that leaves less than this share of the response needs the rows for its residual sum of squares."""


class _Sums(NamedTuple):
    """Means over some folds, with the response u centred where there is an intercept."""

    columns: Scaled
    gram: Array
    cross: Array
    square: float
    mean: float
    """What was taken from the response."""
    total: float

    @property
    def spread(self) -> float:
        return float(np.sqrt(self.square)) or 1.0


@dataclass(frozen=True, eq=False)
class GramSolver(PathSolver):
    @cached_property
    def _origin(self) -> Centre:
        return Centre.of(self.rows)

    @cached_property
    def _moments(self) -> Array:
        """A matrix for each fold."""
        rows, origin, width = self.rows, self._origin, self.rows.layout.width
        with np.errstate(over="ignore", invalid="ignore"):
            if self.folds == 1:
                return rows.sum(origin.moments)[None]
            if rows.parts.in_memory and self.folds * width**2 > max(250_000, rows.size * width / 20):
                # Each of a pass's runs would hold all the folds' matrices: more memory than the table takes.
                return np.array([rows.sum(partial(_of_fold, origin, fold)) for fold in range(self.folds)])
            return rows.sum(partial(_by_fold, origin, self.folds))

    def _sums(self, kept: Array | None) -> _Sums:
        moments = self._moments.sum(axis=0, where=True if kept is None else kept[:, None, None])
        if not (total := moments[0, 0]):
            raise Stalled("there are no rows to fit", [])
        columns = self._origin.scaled(self.rows.layout, moments, self.standardize)
        moments /= total
        level = moments[0, -1] if columns.scaling.intercept else -self._origin.response
        cross = columns.sums(moments[:-1, -1] - level * moments[:-1, 0])
        square = max(moments[-1, -1] - level * (2 * moments[0, -1] - level), 0)
        return _Sums(
            columns, columns.gram(moments[:-1, :-1]), cross, square, self._origin.response + level, total
        )

    def null(self) -> NullFit:
        sums = self._sums(None)
        return NullFit(sums.columns.scaling, sums.cross, sums.square / 2)

    def _path(self, sums: _Sums, penalties: Array) -> Array:
        scaling = sums.columns.scaling
        rungs, places = ladder(self.top(scaling, sums.cross), penalties)
        penalty = self.unit_penalty(scaling, sums.spread).times(rungs)
        start = np.zeros(len(sums.cross))
        return Quadratic(sums.gram).minimise(start, sums.cross, penalty, EXACT * sums.spread)[places]

    def solve(self, kept: Array | None, penalties: Array, exact: float | None = None) -> PathSolution:
        sums = self._sums(kept)
        scaling, gamma, df = sums.columns.scaling, self._path(sums, penalties), None
        score = sums.cross - gamma @ sums.gram
        loss = np.maximum(sums.square - ((sums.cross + score) * gamma).sum(axis=1), 0) / 2
        gamma[:, 0] += sums.mean
        if kept is None and (close := loss < CLOSE_FIT * sums.square).any():
            found = readings(self.rows, self.family, Ask(sums.columns, sums.total, list(gamma[close])))
            loss[close] = [point.loss for point in found]
        if kept is None and self.ratio < 1:
            l2 = self.unit_penalty(scaling, sums.spread).times(penalties).l2
            used = [1 + np.flatnonzero(row[1:]) for row in gamma]
            df = scaling.intercept + np.array(
                [effective_df(sums.gram[at][:, at], row[at]) for at, row in zip(used, l2, strict=True)]
            )
        return PathSolution(scaling, sums.spread, np.arange(gamma.shape[1]), gamma, score, loss, 2 * loss, df)

    def held_out(self, fold: int, penalties: Array) -> tuple[float, Array]:
        sums, moments = self._sums(self.others(fold)), self._moments[fold]
        # The residual is this mixture of the shifted panel and response.
        mixtures = np.vstack([sums.columns.weights(self._path(sums, penalties).T), -np.ones(len(penalties))])
        mixtures[0] += sums.mean - self._origin.response
        squares = np.maximum(np.einsum("ij,ij->j", moments @ mixtures, mixtures), 0)
        return moments[0, 0], squares / (moments[0, 0] or 1)

    @property
    def heavy(self) -> bool:
        return len(self._moments[0]) > 100


def _of_fold(origin: Centre, fold: int, block: Block) -> Array:
    return origin.moments(block[np.flatnonzero(block.fold == fold)])


def _by_fold(origin: Centre, folds: int, block: Block) -> Array:
    assert block.fold is not None
    (panel, response), mass = origin.shifted(block), block.mass
    order = np.argsort(block.fold.astype(np.uint16), kind="stable")
    edges = np.searchsorted(block.fold[order], np.arange(folds + 1))
    panel, response = rows_of(panel, order), response[order]
    moments = np.empty((folds, panel.width + 1, panel.width + 1))
    for fold in range(folds):
        run = slice(edges[fold], edges[fold + 1])
        part = DesignMatrix(panel.dense[run], None if panel.sparse is None else panel.sparse[run])
        moments[fold] = bordered_gram(part, response[run], None if mass is None else mass[order[run]])
    return moments
