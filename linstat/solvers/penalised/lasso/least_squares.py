"""The least-squares path with more rows than columns. One pass gives every fold's Gram matrix."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.design_matrix import DesignMatrix
from linstat.core.types import Array
from linstat.solvers.columns.centring import Medians, response_of
from linstat.solvers.newton import Point, Stalled
from linstat.solvers.penalised.lasso.path import PathSolution, PathSolver, with_warm_starts
from linstat.solvers.penalised.passes import Trials, evaluate_together, take_rows
from linstat.solvers.penalised.quadratic import EXACT, Quadratic, effective_df
from linstat.solvers.penalised.scaling import ScaledColumns, Scaling, bordered_gram, cross_products

CLOSE_FIT = 1e-5
"""A fit that leaves less than this share of the response needs the rows for its residual sum of squares."""


class _Moments(NamedTuple):
    """Z′Z, Z′u and u′u over the number of rows, where u is the response less `mean`."""

    columns: ScaledColumns
    gram: Array
    cross: Array
    square: float
    mean: float
    """Zero without an intercept."""
    nobs: float

    @property
    def response_scale(self) -> float:
        return float(np.sqrt(self.square)) or 1.0


@dataclass(frozen=True, eq=False)
class LeastSquaresSolver(PathSolver):
    @cached_property
    def _medians(self) -> Medians:
        return Medians.of(self.rows)

    @cached_property
    def _products(self) -> Array:
        """The `cross_products` of each fold."""
        rows, medians, width = self.rows, self._medians, self.rows.layout.width
        with np.errstate(over="ignore", invalid="ignore"):
            if self.folds == 1:
                return rows.sum(partial(cross_products, medians))[None]
            if rows.parts.in_memory and self.folds * width**2 > max(250_000, rows.size * width / 20):
                # Each of a pass's runs would hold all the folds' matrices: more memory than the table takes.
                return np.array([rows.sum(partial(_of_fold, medians, fold)) for fold in range(self.folds)])
            return rows.sum(partial(_by_fold, medians, self.folds))

    def _moments(self, kept: Array | None) -> _Moments:
        products, medians = (
            self._products.sum(axis=0, where=True if kept is None else kept[:, None, None]),
            self._medians,
        )
        if not (nobs := products[0, 0]):
            raise Stalled("there are no rows to fit", [])
        columns = ScaledColumns.from_sums(
            self.rows.layout, medians.columns, products[0, :-1], products.diagonal(), self.standardize
        )
        products /= nobs
        level = products[0, -1] if columns.scaling.intercept else -medians.response
        cross = columns.sums(products[:-1, -1] - level * products[:-1, 0])
        square = max(products[-1, -1] - level * (2 * products[0, -1] - level), 0)
        return _Moments(
            columns, columns.gram(products[:-1, :-1]), cross, square, medians.response + level, nobs
        )

    def _path(self, moments: _Moments, penalties: Array) -> Array:
        scaling, scale = moments.columns.scaling, moments.response_scale
        sizes, places = with_warm_starts(self.largest_penalty(scaling, moments.cross), penalties)
        penalty, start = self.unit_penalty(scaling, scale).times(sizes), np.zeros(len(moments.cross))
        return Quadratic(moments.gram).minimise(start, moments.cross, penalty, EXACT * scale)[places]

    def null(self) -> tuple[Scaling, Point]:
        moments = self._moments(None)
        return moments.columns.scaling, Point(moments.square / 2, moments.cross, None)

    def solve(self, penalties: Array, exact: float) -> PathSolution:
        moments = self._moments(None)
        columns, gram, cross, square, mean, nobs = moments
        scaling, scale, gamma, df = (
            columns.scaling,
            moments.response_scale,
            self._path(moments, penalties),
            None,
        )
        score = cross - gamma @ gram
        loss = np.maximum(square - ((cross + score) * gamma).sum(axis=1), 0) / 2
        gamma[:, 0] += mean
        if (close := loss < CLOSE_FIT * square).any():
            (points,) = evaluate_together(
                self.rows, self.family, [Trials(columns, nobs, None, list(gamma[close]))]
            )
            loss[close] = [point.loss for point in points]
        if self.l1_ratio < 1:
            l2 = self.unit_penalty(scaling, scale).times(penalties).l2
            used = [1 + np.flatnonzero(row[1:]) for row in gamma]
            df = scaling.intercept + np.array(
                [effective_df(gram[at][:, at], row[at]) for at, row in zip(used, l2, strict=True)]
            )
        return PathSolution(scaling, scale, np.arange(gamma.shape[1]), gamma, score, loss, 2 * loss, df)

    def held_out(self, fold: int, penalties: Array) -> tuple[float, Array]:
        moments, products = self._moments(self.other_folds(fold)), self._products[fold]
        # The residual is this mixture of the shifted design matrix and response.
        mixtures = np.vstack(
            [moments.columns.weights(self._path(moments, penalties).T), -np.ones(len(penalties))]
        )
        mixtures[0] += moments.mean - self._medians.response
        squares = np.maximum(np.einsum("ij,ij->j", products @ mixtures, mixtures), 0)
        return products[0, 0], squares / (products[0, 0] or 1)

    def selected(self, kept: Array, penalty: float, near: Array) -> Array:
        moments = self._moments(kept)
        return moments.columns.scaling.to_design(self._path(moments, np.array([penalty]))[0]) != 0

    @property
    def is_worth_threads(self) -> bool:
        return len(self._products[0]) > 100


def _of_fold(medians: Medians, fold: int, block: Block) -> Array:
    return cross_products(medians, block[np.flatnonzero(block.fold == fold)])


def _by_fold(medians: Medians, folds: int, block: Block) -> Array:
    assert block.fold is not None
    order, mass = np.argsort(block.fold.astype(np.uint16), kind="stable"), block.mass
    edges = np.searchsorted(block.fold[order], np.arange(folds + 1))
    matrix = take_rows(block.design_matrix(medians.columns), order)
    response = response_of(block)[order] - medians.response
    products = np.empty((folds, matrix.width + 1, matrix.width + 1))
    for fold in range(folds):
        run = slice(edges[fold], edges[fold + 1])
        part = DesignMatrix(matrix.dense[run], None if matrix.sparse is None else matrix.sparse[run])
        products[fold] = bordered_gram(part, response[run], None if mass is None else mass[order[run]])
    return products
