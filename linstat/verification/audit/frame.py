"""The design's columns as the checks see them, built without the solver's basis.

Everything is measured from the reported coefficients, so it is those that are checked.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linstat.core import compensated
from linstat.core.block import Block
from linstat.core.compact import identity, scattered
from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.likelihood.family import Family, ScalarFamily
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import corner_of, root_of, whitening


def with_confounded(fit: RegressionFit) -> Array:
    """The reported coefficients, with the solver's where one is needed for fitted values but not reported."""
    withheld = fit.estimate.known & ~fit.estimate.determined
    return np.where(withheld, fit.solution.beta, fit.coef.to_numpy())


@dataclass(frozen=True, eq=False)
class Frame:
    """Columns Z that span the design's, and a point: the reported coefficients, moved by `step` along Z."""

    family: Family
    layout: Layout
    coef: Array
    """As reported, with a column for each predictor and zero where aliased."""
    kept: Array
    """The columns of a block's panel that have an estimate."""
    shift: Array
    unit: float
    """What the response is divided by, so that no power of it overflows."""
    mixing: Array | None = None
    """Z's dense columns as weights on the panel's, where those are too alike to be used as they are."""
    exact: bool = False
    """Whether products are compensated. Least squares then sees its residuals as the response."""
    step: Array | None = None

    @classmethod
    def of(cls, fit: RegressionFit) -> "Frame":
        family, layout, glimpse = fit.family, fit.design.layout, fit.rows.glimpse(200)
        coef = with_confounded(fit).reshape(family.predictors, -1).T
        known = ~np.isnan(coef[:, 0])
        kept = np.flatnonzero(np.append(layout.intercept, known[layout.order]))
        shift = np.append(0, np.median(glimpse.design_matrix().dense[:, 1:], axis=0)) * layout.intercept
        has_unit = family.has_dispersion and not family.is_quasi
        unit = float(compensated.power_of_two(np.abs(glimpse.y).max())) if has_unit else 1.0
        return cls(family, layout, np.nan_to_num(coef), kept, shift, unit)

    @property
    def stretch(self) -> float:
        """What dividing the response does to η, apart from the logarithm's shift."""
        return {"identity": 1 / self.unit, "inverse": self.unit}.get(self.family.link, 1.0)

    @property
    def dispersion_unit(self) -> float:
        """What dividing the response divides φ by, where the variance is φ times a power of the mean."""
        if not (isinstance(self.family, ScalarFamily) and self.family.has_dispersion) or self.unit == 1:
            return 1.0
        low, high = self.family.variance(np.array([1.0, 2.0]))
        return float(self.unit ** (2 - np.log2(high / low)))

    @cached_property
    def to_design(self) -> Array:
        """Turns coefficients of Z into the design's, for all predictors."""
        order, shape = self.layout.order, (self.layout.width, 1 + len(self.layout.order))
        back = scattered(shape, order, np.arange(1, shape[1]))
        if self.layout.intercept:
            back = back + scattered(shape, 0, np.arange(len(self.shift)), np.append(1, -self.shift[1:]))
        each = back @ self._weights / self.stretch
        return each if self.family.predictors == 1 else np.kron(np.eye(self.family.predictors), each)

    @cached_property
    def slopes(self) -> Array:
        """The reported coefficients, for the columns of the shifted panel."""
        slopes = np.vstack([self.coef[:1] * self.layout.intercept, self.coef[self.layout.order]])
        slopes[0] += self.shift @ slopes[: len(self.shift)]
        return slopes

    def view(self, block: Block) -> tuple[Block, DesignMatrix, Array]:
        """The block in the frame's unit, its rows of Z, and η with a column for each predictor."""
        panel, y = block.design_matrix(self.shift), block.y
        offset = np.zeros(len(block)) if block.offset is None else block.offset
        columns = panel if len(self.kept) == panel.width else panel.select(self.kept)
        if self.exact:
            high, low = self._exact_product(block)
            m = self.family.predictors
            columns, eta = DesignMatrix(high[:, m:], columns.sparse), high[:, :m] + offset[:, None]
            if self.family.is_least_squares:
                y = compensated.add_pairs(compensated.two_sum(y, -offset), (-high[:, 0], -low[:, 0]))[0]
                offset, eta = 0 * offset, 0 * eta
        else:
            eta = panel.times(self.slopes) + offset[:, None]
            if self.mixing is not None:
                columns = DesignMatrix(panel.times(self.mixing), columns.sparse)
        lowered = np.log(self.unit) * (self.family.link == "log")
        eta = eta * self.stretch - lowered
        if self.step is not None:
            eta += columns.times(self.step.reshape(self.family.predictors, -1).T)
        return replace(block, y=y / self.unit, offset=offset * self.stretch - lowered), columns, eta

    def whitened(self, gram: Array) -> "Frame":
        """With dense columns that are nearer to orthonormal, given Z's Gram matrix. Sparse ones stay sparse.

        A small ridge makes any Gram matrix safe to factor; a very poor one just takes another round.
        """
        scale, dense = np.sqrt(gram.diagonal()), int((self.kept < len(self.shift)).sum())
        safe = gram / scale / scale[:, None] + 1e-14 * len(gram) * identity(len(gram))
        # Either way the sparse columns come first.
        root = whitening(safe) if corner_of(safe) else None
        root = (root_of(safe[::-1, ::-1])[::-1, ::-1] if root is None else root) / scale[:, None]
        return replace(self, mixing=self._weights @ root[:, :dense])

    def compensated(self) -> "Frame":
        """The same in exact arithmetic, which needs no shift."""
        dense = self._weights[:, : int((self.kept < len(self.shift)).sum())]
        return replace(self, mixing=self._unshifted(dense), shift=0 * self.shift, exact=True)

    @property
    def _weights(self) -> Array:
        shape = 1 + len(self.layout.order), len(self.kept)
        mixing = np.zeros((shape[0], 0)) if self.mixing is None else self.mixing
        mixed, plain = np.split(np.arange(len(self.kept)), [mixing.shape[1]])
        mixtures = scattered(shape, np.arange(shape[0])[:, None], mixed, mixing)
        return mixtures + scattered(shape, self.kept[plain], plain)

    def _unshifted(self, weights: Array) -> Array:
        return np.vstack([weights[0] - self.shift @ weights[: len(self.shift)], weights[1:]])

    def _exact_product(self, block: Block) -> tuple[Array, Array]:
        assert self.mixing is not None
        high, low = self.layout.exact_matrix(block.columns, len(block), self.shift)
        scale = compensated.power_of_two(np.abs(high).max(axis=0)) * high.any(axis=0)
        right = np.hstack([self.slopes, self.mixing])
        product, lost = compensated.matmul(high / np.where(scale, scale, 1), right * scale[:, None])
        return compensated.two_sum(product, lost + low @ right)
