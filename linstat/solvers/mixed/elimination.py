"""The random effects' equations, solved for one Σ = ΛΛ′ at a cost that is free of the number of rows.

The largest factor is eliminated group by group, and what is left is factorised densely. Nothing needs the
inverse of Σ, so a variance may be zero. V is the marginal covariance, W⁻¹ + ZΣZ′.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linstat.core.types import Array
from linstat.solvers.mixed.coupling import Coupling
from linstat.solvers.mixed.structure import EffectsGram, EffectsMatrix, GroupingFactor, diagonal_blocks

INVERTIBLE = 1e-3
"""A root with no smaller singular value may be inverted, which spares a product of two dense matrices."""


class Elimination:
    """Raises `LinAlgError` where Σ is so large that rounding has spoilt the equations."""

    def __init__(
        self,
        factors: list[GroupingFactor],
        gram: EffectsGram,
        roots: list[Array],
        coupling: Coupling | None = None,
    ) -> None:
        self.first, self.gram, self.roots = factors[0], gram, roots
        split = self.first.span.stop
        self.others = [f._replace(span=slice(f.span.start - split, f.span.stop - split)) for f in factors[1:]]
        inner = _between_roots(roots[0].T, gram.first)
        for k in range(self.first.width):
            inner[k, k] += 1
        self.log_determinant = _invert_each(inner)
        """Of I + Λ′Z′WZΛ."""
        self.own = _between_roots(roots[0], inner)
        """The covariance of each first-factor group's effects, given the data and all other effects."""
        if not self.others:
            return
        self.coupling = coupling or Coupling(gram.coupling, self.first)
        self.reduced = self.coupling.inner(self.own)
        assert gram.rest is not None
        np.subtract(gram.rest, self.reduced, out=self.reduced)
        system = self._sandwich(self.reduced, transpose=True)
        system.flat[:: len(system) + 1] += 1
        self.cholesky, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the random effects' equations are not positive definite")
        self.log_determinant += 2 * np.log(self.cholesky.diagonal()).sum()

    def solve(self, right: Array) -> tuple[Array, Array]:
        """For each row Z′Wv of `right`: the effects ΣZ′V⁻¹v that best predict v, and Z′V⁻¹v."""
        first = self.first.of(right)
        if self.others:
            rest = right[:, self.first.span.stop :]
            rest = rest - (self.coupling.transposed @ _apply(self.own, first).reshape(len(right), -1).T).T
            spherical = lapack.dpotrs(self.cholesky, self._rooted(rest.T, transpose=True), lower=True)[0]
            later = self._rooted(spherical, transpose=False)
            first = first - (self.coupling.matrix @ later).T.reshape(first.shape)
        own = _apply(self.own, first)
        effects, left = (x.reshape(len(right), -1) for x in (own, first - _apply(self.gram.first, own)))
        if not self.others:
            return effects, left
        return np.hstack([effects, later.T]), np.hstack([left, rest - later.T @ self.reduced])

    def precisions(self) -> list[Array]:
        """For each factor, every group's own block of Z′V⁻¹Z."""
        gram = self.gram.first
        blocks = [gram - _product(_product(gram, self._first_covariances), gram)]
        if not self.others:
            return blocks
        # A − AMA − R(BNB′)R′ with R = I − AM, of which the line above has all but these terms.
        mixed = _product(_product(gram, self.own), self._shared)
        blocks[0] += mixed + mixed.transpose(1, 0, 2) - self._shared
        for factor, root in zip(self.others, self.roots[1:], strict=True):
            span = factor.span
            if np.linalg.svd(root, compute_uv=False)[-1] > INVERTIBLE:
                kept = np.eye(factor.width)[:, :, None] - diagonal_blocks(self._inverse[span, span], factor)
                blocks.append(_between_roots(np.linalg.inv(root).T, kept))
            else:
                rows, shape = self.reduced[span], (factor.width, factor.groups, -1)
                lost = np.einsum("jgm,kgm->jkg", (rows @ self._later).reshape(shape), rows.reshape(shape))
                blocks.append(diagonal_blocks(self.reduced[span, span], factor) - lost)
        return blocks

    def covariances(self) -> list[Array]:
        """For each factor, the covariance of every group's effects given the data and the coefficients."""
        later = [diagonal_blocks(self._later[factor.span, factor.span], factor) for factor in self.others]
        return [self._first_covariances, *later]

    def row_variances(self, matrix: EffectsMatrix) -> Array:
        """The variance of each row's z′b, given the same."""
        codes, values = matrix.codes[0], matrix.values[0]
        total = np.einsum("jkn,jn,kn->n", self._first_covariances.take(codes, axis=2), values, values)
        if not self.others:
            return np.asarray(total)
        entries = matrix.entries(range(1, len(matrix.factors)))
        entries = [(place - self.first.span.stop, value) for place, value in entries]
        for i, x in entries:
            for j, z in entries:
                total += x * z * self._later[i, j]
        pulls = np.einsum("jkn,kn->jn", self.own.take(codes, axis=2), values)
        for start, _, product in self.coupling.products(self._later):
            whole = product.shape[1] == self.first.groups
            rows = (
                slice(None)
                if whole
                else np.flatnonzero((codes >= start) & (codes < start + product.shape[1]))
            )
            for place, value in entries:
                shared = product[:, codes[rows] - start, place[rows]]
                total[rows] -= 2 * value[rows] * (pulls[:, rows] * shared).sum(axis=0)
        return np.asarray(total)

    @cached_property
    def _inverse(self) -> Array:
        lower = lapack.dpotri(self.cholesky, lower=True)[0]
        full = lower.T + lower
        np.fill_diagonal(full, lower.diagonal())
        return np.asarray(full)

    @cached_property
    def _later(self) -> Array:
        """N, the covariance of the other factors' effects."""
        return self._sandwich(self._inverse, transpose=False)

    @cached_property
    def _shared(self) -> Array:
        return self.coupling.outer(self._later)

    @cached_property
    def _first_covariances(self) -> Array:
        return self.own + _product(_product(self.own, self._shared), self.own) if self.others else self.own

    def _rooted(self, matrix: Array, transpose: bool) -> Array:
        """Λ, or its transpose, times a matrix with a row for each of the other factors' effects."""
        result = np.empty(matrix.shape)
        for factor, root in zip(self.others, self.roots[1:], strict=True):
            rows, target = (x[factor.span].reshape(factor.width, -1) for x in (matrix, result))
            np.matmul(root.T if transpose else root, rows, out=target)
        return result

    def _sandwich(self, symmetric: Array, transpose: bool) -> Array:
        if any(factor.width > 1 for factor in self.others):
            return self._rooted(self._rooted(symmetric, transpose).T, transpose)
        scales = np.repeat([root[0, 0] for root in self.roots[1:]], [factor.groups for factor in self.others])
        result = symmetric * scales
        result *= scales[:, None]
        return np.asarray(result)


def _product(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ijg,jkg->ikg", left, right))


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("jkg,ckg->cjg", matrices, vectors))


def _between_roots(root: Array, matrices: Array) -> Array:
    """root @ M @ root′ for each group's M."""
    width = len(root)
    if width == 1:
        return matrices * root[0, 0] ** 2
    return np.asarray(root @ (root @ matrices.reshape(width, -1)).reshape(matrices.shape))


def _invert_each(matrices: Array) -> float:
    """Invert each group's positive definite matrix in place, and give the sum of their log determinants."""
    total = 0.0
    for k in range(len(matrices)):
        pivot, column = matrices[k, k].copy(), matrices[:, k].copy()
        total += np.log(pivot).sum()
        matrices[:, k] = 0
        matrices[k, k] = 1
        matrices[k] /= pivot
        for j in range(len(matrices)):
            if j != k:
                matrices[j] -= column[j] * matrices[k]
    return float(total)
