"""Gaussian classes with one covariance: their moments, Fisher's directions, and exact leave-one-out.

Everything is worked in whitened coordinates, where the pooled covariance is the identity and the grand
mean is the origin. One pass finds them, unless the scatter is so near singular that it needs repair.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.layout import Layout, Levels
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.columns.aliasing import MAX_GROWTH, survey
from linstat.solvers.columns.basis import Basis
from linstat.solvers.columns.centring import LARGEST_SQUARE, Medians, require_range
from linstat.solvers.linear import EPSILON, inverse_root, root_of

LEAST_SHRINKAGE = 1e-8
"""Less than this would not lift a singular scatter clear of its rounding errors."""
_CLASS = "\0class"


class SingularScatter(Exception):
    """These design columns, alone or together, are constant within each class but differ between classes."""

    def __init__(self, columns: Array) -> None:
        self.columns = columns


class Scatter(NamedTuple):
    """The moments of the predictors, in the order of a matrix's columns and less its shift."""

    shift: Array
    counts: Array
    means: Array
    within: Array


@dataclass(frozen=True, eq=False)
class Discriminant:
    """The fitted classes. Predictors are in the order of a matrix's columns, without its leading ones."""

    shift: Array
    counts: Array
    priors: Array
    means: Array
    """A row a class, less the shift."""
    within: Array
    """The sums of squares and products about the class means."""
    whitening: Array
    """A, with AA′ the inverse of the pooled covariance, shrunk if asked. An aliased column's row is zero."""
    centres: Array
    """The class means, whitened."""
    shrinkage: float
    target: Array
    """The variances that the covariance is shrunk towards."""
    basis: Basis | None = None
    """Kept only where columns are aliased."""

    @property
    def df(self) -> int:
        """The divisor of the pooled covariance, n - K."""
        return int(self.counts.sum()) - len(self.counts)

    @cached_property
    def kept(self) -> Array:
        """Which predictors are not aliased."""
        return np.asarray(self.whitening.any(axis=1))

    @cached_property
    def grand_mean(self) -> Array:
        return self.counts @ self.means / self.counts.sum()

    @cached_property
    def axes(self) -> tuple[Array, Array]:
        """The leading eigenvalues of S_w⁻¹S_b, and their whitened eigenvectors as columns."""
        _, sizes, axes = np.linalg.svd(np.sqrt(self.counts)[:, None] * self.centres, full_matrices=False)
        axes = axes[: len(self.counts) - 1].T
        # Each axis points to the first class that lies off its origin, whatever the units.
        scores = self.centres @ axes
        leader = (np.abs(scores) >= 1e-6 * np.abs(scores).max(axis=0)).argmax(axis=0)
        flipped = scores[leader, np.arange(len(leader))] < 0
        return sizes[: len(leader)] ** 2 / self.df, np.where(flipped, -axes, axes)

    @property
    def loglik(self) -> float:
        """Of the classes and the predictors jointly, with the covariance's divisor n."""
        nobs, width = self.counts.sum(), self.whitening.shape[1]
        log_det = width * np.log(self.df / nobs) - 2 * np.linalg.slogdet(self.whitening[self.kept])[1]
        misfit = np.sum(self.within @ self.whitening * self.whitening) / self.df if self.shrinkage else width
        return float(
            self.counts @ np.log(self.priors) - nobs / 2 * (width * np.log(2 * np.pi) + log_det + misfit)
        )

    def project(self, block: Block, onto: Array | None = None) -> Array:
        """The block's rows, whitened and then multiplied by `onto`."""
        weights = self.whitening if onto is None else self.whitening @ onto
        return block.design_matrix(self.shift).times(np.vstack([-self.grand_mean @ weights, weights]))

    def posteriors(self, block: Block) -> Array:
        """Each class's probability, given each row's predictors."""
        nearness = self.project(block, self.centres.T) - (self.centres**2).sum(axis=1) / 2
        return _softmax(nearness + np.log(self.priors))

    def distances(self, block: Block) -> Array:
        """Each row's squared Mahalanobis distance from its own class's mean."""
        residuals = self.project(block) - self.centres[block.y]
        return np.einsum("ij,ij->i", residuals, residuals)

    def held_out(self, block: Block) -> Array:
        """Each row's posteriors from the means and scatter of the others; the priors and the target stay.

        Leaving a row out takes a rank-one term from the scatter, so Sherman and Morrison's formula gives
        the new distances. A row without which the scatter is singular gets NaN.
        """
        own, everyone = block.y, np.arange(len(block))
        centres, rescale = self._one_row_fewer
        residuals = self.project(block) - self.centres[own]
        alone = self.counts[own] == 1  # then the class goes too, and the divisor stays
        stretch = self.counts[own] / np.maximum(self.counts[own] - 1, 1)
        residuals = residuals @ rescale if self.shrinkage else residuals * rescale
        length = np.einsum("ij,ij->i", residuals, residuals)[:, None]
        along = residuals @ centres.T
        along = along[everyone, own, None] - along  # the residual times the gap to each class
        squares, cross = length + 2 * along + _squared_gaps(centres)[own], length + along
        squares[everyone, own], cross[everyone, own] = stretch**2 * length[:, 0], stretch * length[:, 0]
        share = (stretch * (1 - self.shrinkage) / max(self.df - 1, 1))[:, None]
        left = 1 - share * length
        squares += share * cross**2 / np.where(left > 1e-9, left, np.nan)
        if alone.any():
            squares[alone] = _squared_gaps(self.centres)[own[alone]]
            squares[alone, own[alone]] = np.inf
        return _softmax(np.log(self.priors) - squares / 2)

    @cached_property
    def _one_row_fewer(self) -> tuple[Array, Array]:
        """The centres when the scatter's divisor is one less, and what takes whitened rows there."""
        gain = self.df / max(self.df - 1, 1)
        if not self.shrinkage:
            return self.centres / np.sqrt(gain), np.asarray(1 / np.sqrt(gain))
        prior = self.shrinkage * (self.whitening.T * self.target) @ self.whitening
        rescale = root_of(gain * np.eye(len(prior)) - (gain - 1) * prior)
        return self.centres @ rescale, rescale


def scatter_of(rows: Rows, classes: int) -> Scatter:
    """The class counts, class means and within-class scatter, from one pass."""
    shift = Medians.of(rows).columns

    def of(block: Block) -> tuple[Array, Array]:
        matrix = block.design_matrix(shift)
        with np.errstate(over="ignore", invalid="ignore"):
            return matrix.gram(), matrix.back(_class_indicators(block, classes))

    gram, sums = rows.sum(of, cells=classes)
    require_range(np.append(gram.diagonal() < LARGEST_SQUARE, True), rows.layout)
    means = sums[1:].T / np.maximum(sums[0], 1)[:, None]
    within = gram[1:, 1:] - sums[1:] @ means
    return Scatter(shift, sums[0].round().astype(int), means, (within + within.T) / 2)


def discriminate(rows: Rows, scatter: Scatter, priors: Array, shrinkage: float | None) -> Discriminant:
    """Whiten the scatter, shrunk by this much or, for None, by Ledoit and Wolf's estimate."""
    shift, counts, means, within = scatter
    nobs, df = counts.sum(), counts.sum() - len(counts)
    squares = within.diagonal() + counts @ means**2
    variances = squares / nobs - (counts @ means / nobs) ** 2
    origin = np.pad(shift[1:], (0, len(within) + 1 - len(shift)))
    varies = variances > (4 * EPSILON * origin) ** 2
    nothing = np.zeros(len(within))
    found = Discriminant(shift, counts, priors, means, within, nothing, nothing, 0.0, nothing)
    if shrinkage == 0 or not varies.any():
        root = inverse_root(within) if varies.all() else None
        if root is None or (squares @ root**2).max() > MAX_GROWTH**2:
            return _with_repaired_columns(rows, scatter, found)
        return _with_whitening(found, root * np.sqrt(df))
    # On columns scaled by their overall spread, so that units do not matter and none has a zero target.
    scale = np.where(varies, 1 / np.sqrt(np.where(varies, variances, 1)), 0)
    covariance = (within * np.outer(scale, scale))[np.ix_(varies, varies)] / df
    level = float(np.trace(covariance)) / len(covariance)
    if level < 1e-6:  # too near the rounding of a single pass
        _, _, means, within = scatter = _refined(rows, scatter)
        covariance = (within * np.outer(scale, scale))[np.ix_(varies, varies)] / df
        level = float(np.trace(covariance)) / len(covariance)
    level = level if level > 1e-24 else 1.0
    if shrinkage is None:
        shrinkage = _ledoit_wolf(rows, scatter, scale, covariance * df / nobs)
    shrinkage = max(shrinkage, LEAST_SHRINKAGE)
    whitening = np.zeros((len(within), len(covariance)))
    whitening[varies] = root_of((1 - shrinkage) * covariance + shrinkage * level * np.eye(len(covariance)))
    target = level * variances * varies
    return _with_whitening(
        replace(found, means=means, within=within, shrinkage=shrinkage, target=target),
        whitening * scale[:, None],
    )


def _with_whitening(found: Discriminant, whitening: Array) -> Discriminant:
    return replace(found, whitening=whitening, centres=(found.means - found.grand_mean) @ whitening)


def _residuals(block: Block, scatter: Scatter) -> Array:
    return block.design_matrix(scatter.shift).array()[:, 1:] - scatter.means[block.y]


def _refined(rows: Rows, scatter: Scatter) -> Scatter:
    """The same moments from residuals, which keeps their digits however far apart the classes lie."""

    def of(block: Block) -> tuple[Array, Array]:
        residuals = _residuals(block, scatter)
        return _class_indicators(block, len(scatter.counts)).T @ residuals, residuals.T @ residuals

    sums, products = rows.sum(of, cells=sum(scatter.means.shape))
    misses = sums / scatter.counts[:, None]
    return scatter._replace(means=scatter.means + misses, within=products - sums.T @ misses)


def _class_indicators(block: Block, classes: int) -> Array:
    return (np.arange(classes)[:, None] == block.y).T.astype(float)


def _ledoit_wolf(rows: Rows, scatter: Scatter, scale: Array, covariance: Array) -> float:
    """The covariance's sampling error as a share of its distance from the target."""
    nobs, square = scatter.counts.sum(), np.sum(covariance**2)
    fourth = rows.sum(
        lambda block: np.sum((_residuals(block, scatter) ** 2 @ scale**2) ** 2), cells=len(scale)
    )
    error, distance = (fourth / nobs - square) / nobs, square - np.trace(covariance) ** 2 / len(covariance)
    return float(error / distance) if error < distance > 1e-12 * square else 1.0


def _with_repaired_columns(rows: Rows, scatter: Scatter, found: Discriminant) -> Discriminant:
    """Whiten by the careful route of least squares, with class indicators put before the predictors."""
    classes, layout = len(found.counts), rows.layout
    wider = Layout(True, ((Levels(_CLASS, classes, 0),), *layout.terms))
    basis, moments, *_ = survey(rows.map(lambda b: replace(b, columns=b.columns | {_CLASS: b.y}), wider))
    for tie in basis.dependencies.T:
        if tie[1:classes].any():
            raise SingularScatter(1 + np.flatnonzero(tie[classes:]))
    weights, is_class = basis.to_design[wider.order], wider.order < classes
    order = np.argsort(weights[~is_class].any(axis=0), kind="stable")
    # Past the classes' own, the orthonormal columns are the whitened predictors less their class means.
    root = root_of(moments.gram[np.ix_(order, order)])[:, classes:] * np.sqrt(found.df)
    whitening, centres = weights[~is_class][:, order] @ root, -weights[is_class][:, order] @ root
    centres = np.pad(centres, ((1, 0), (0, 0)))
    refined = _refined(rows, scatter)
    return replace(
        found,
        means=refined.means,
        within=refined.within,
        whitening=whitening,
        centres=centres - found.counts @ centres / found.counts.sum(),
        basis=survey(rows).basis if len(basis.aliased) else None,
    )


def _squared_gaps(centres: Array) -> Array:
    """The squared distance between each pair of centres."""
    products = centres @ centres.T
    return products.diagonal()[:, None] + products.diagonal() - 2 * products


def _softmax(logs: Array) -> Array:
    chances = np.array(logs.T, order="C")  # NumPy is far quicker along the long axis
    chances = np.exp(chances - chances.max(axis=0))
    return (chances / chances.sum(axis=0)).T
