"""The random effects' columns Z, which are never built: a row has a group and a few values for each factor.

A vector of effects runs factor by factor, and within a factor column by column. Small matrices, one for
each group, are shaped (k, k, groups), so that NumPy's inner loops run over the groups.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.block import product as weighted
from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.solvers.columns.basis import Basis

DENSE_CELLS, DENSE_SHARE = 20_000, 0.25
"""Cross-products of two factors are held dense up to this size, or where this share of them may be filled."""


@dataclass(frozen=True, eq=False)
class TermColumns:
    """One term's working columns. They are orthonormal, so no fit depends on a slope's units or origin."""

    grouping: str
    """Its key in `Block.groups`."""
    groups: int
    layout: Layout
    basis: Basis | None
    """None for a term of one column."""
    whiten: Array
    column: int = 0
    """Which of the layout's columns such a term has."""

    @property
    def width(self) -> int:
        return len(self.whiten)

    @property
    def is_intercept(self) -> bool:
        """Whether its first column is constant."""
        return self.layout.intercept and self.column == 0

    @cached_property
    def to_design(self) -> Array:
        """Turns effects of the working columns into those of the formula's."""
        return self.whiten if self.basis is None else self.basis.to_design @ self.whiten

    def values(self, block: Block) -> Array:
        """The block's working columns, shaped (width, rows)."""
        if self.basis is None and self.is_intercept:
            return np.broadcast_to(self.whiten, (1, len(block)))
        if self.basis is None:
            return self.whiten * self.layout.matrix(block.columns, len(block))[:, self.column]
        view = block if block.layout == self.layout else replace(block, layout=self.layout)
        return np.asarray(self.whiten.T @ self.basis.design_matrix(view).array().T)


class GroupingFactor(NamedTuple):
    """The terms that share a grouping."""

    name: str
    groups: int
    width: int
    terms: dict[int, slice]
    """Each term's number, and its place among the factor's columns."""
    span: slice
    """Its place in a vector of effects."""

    def of(self, effects: Array) -> Array:
        """Its part of some effects, shaped (..., width, groups)."""
        return effects[..., self.span].reshape(*effects.shape[:-1], self.width, self.groups)


@dataclass(frozen=True, eq=False)
class Structure:
    """All the terms. It holds no rows, so passes may carry it anywhere."""

    terms: tuple[TermColumns, ...]

    @cached_property
    def factors(self) -> list[GroupingFactor]:
        """The one with the most effects comes first, since it is eliminated group by group."""
        shared: dict[str, dict[int, TermColumns]] = {}
        for number, term in enumerate(self.terms):
            shared.setdefault(term.grouping, {})[number] = term
        factors, start = [], 0
        for own in sorted(shared.values(), key=lambda own: -sum(t.groups * t.width for t in own.values())):
            term, edges = self.terms[min(own)], [0, *accumulate(term.width for term in own.values())]
            places = {number: slice(*ends) for number, ends in zip(own, pairwise(edges), strict=True)}
            span = slice(start, start := start + edges[-1] * term.groups)
            factors.append(GroupingFactor(term.grouping, term.groups, edges[-1], places, span))
        return factors

    @property
    def size(self) -> int:
        """The number of random effects."""
        return self.factors[-1].span.stop

    @property
    def dense_size(self) -> int:
        """Those that are left once the first factor is eliminated."""
        return self.size - self.factors[0].span.stop

    def by_factor(self, matrices: list[Array]) -> list[Array]:
        """A block-diagonal matrix for each factor, from a matrix for each term."""
        joined = [np.zeros((factor.width, factor.width)) for factor in self.factors]
        for factor, matrix in zip(self.factors, joined, strict=True):
            for number, place in factor.terms.items():
                matrix[place, place] = matrices[number]
        return joined

    def matrix(self, block: Block) -> "EffectsMatrix":
        """The block's rows of Z. A row of an unknown group, coded -1, has zeros for that factor."""
        codes, values = [], []
        for factor in self.factors:
            own, each = block.groups[factor.name], [self.terms[term].values(block) for term in factor.terms]
            columns = each[0] if len(each) == 1 else np.concatenate(each)
            if own.min(initial=0) < 0:
                own, columns = np.maximum(own, 0), columns * (own >= 0)
            codes.append(own)
            values.append(columns)
        return EffectsMatrix(self.factors, codes, values)


class EffectsGram(NamedTuple):
    """Z′WZ in three pieces, which add up over blocks of rows."""

    first: Array
    """The first factor's, group by group."""
    coupling: Any
    """The first factor's with the others', dense or sparse; None if there are no others."""
    rest: Array | None


class EffectsMatrix(NamedTuple):
    """Some rows of Z."""

    factors: list[GroupingFactor]
    codes: list[Array]
    values: list[Array]

    def times(self, effects: Array) -> Array:
        """Zb."""
        total: Any = 0.0
        for factor, codes, values in zip(*self, strict=True):
            for own, column in zip(factor.of(effects), values, strict=True):
                total = total + own.take(codes) * column
        return total

    def back(self, right: Array) -> Array:
        """Z′ times a vector."""
        return np.concatenate(
            [
                np.bincount(codes, column * right, factor.groups)
                for factor, codes, values in zip(*self, strict=True)
                for column in values
            ]
        )

    def gram(self, weight: Array | None) -> EffectsGram:
        """Z′ diag(weight) Z."""
        first, *others = self.factors
        if not others:
            return EffectsGram(self._within(0, weight), None, None)
        skipped = first.span.stop
        places = [slice(other.span.start - skipped, other.span.stop - skipped) for other in others]
        rest = np.zeros((places[-1].stop, places[-1].stop))
        for a, place in enumerate(places, 1):
            diagonal_blocks(rest[place, place], self.factors[a])[...] = self._within(a, weight)
            for b, later in enumerate(places[a:], a + 1):
                rest[place, later] = self._between(a, b, weight)
                rest[later, place] = rest[place, later].T
        return EffectsGram(self._within(0, weight), self._coupling(weight), rest)

    def _within(self, which: int, weight: Array | None) -> Array:
        factor, values = self.factors[which], self.values[which]
        sums = np.empty((factor.width, factor.width, factor.groups))
        for j in range(factor.width):
            left = weighted(values[j], weight)
            for k in range(j + 1):
                sums[j, k] = sums[k, j] = np.bincount(self.codes[which], left * values[k], factor.groups)
        return sums

    def _between(self, a: int, b: int, weight: Array | None) -> Array:
        left, right = self.factors[a], self.factors[b]
        cells = self.codes[a] * right.groups + self.codes[b]
        sums = np.empty((left.width, left.groups, right.width, right.groups))
        for j, k in product(range(left.width), range(right.width)):
            each = weighted(self.values[a][j] * self.values[b][k], weight)
            sums[j, :, k] = np.bincount(cells, each, left.groups * right.groups).reshape(left.groups, -1)
        return sums.reshape(left.width * left.groups, -1)

    def _coupling(self, weight: Array | None) -> Any:
        first, others = self.factors[0], range(1, len(self.factors))
        cells = first.groups * sum(self.factors[other].groups for other in others)
        if cells <= max(DENSE_CELLS, len(self.codes[0]) / DENSE_SHARE):
            return np.concatenate([self._between(0, other, weight) for other in others], axis=1)
        from scipy.sparse import csr_array

        lefts, rights = self.entries([0]), self.entries(others)
        rows, columns, products = zip(
            *[(i, j, weighted(x * z, weight)) for (i, x), (j, z) in product(lefts, rights)], strict=True
        )
        where = np.concatenate(rows), np.concatenate(columns) - first.span.stop
        shape = first.span.stop, self.factors[-1].span.stop - first.span.stop
        return csr_array((np.concatenate(products), where), shape)

    def entries(self, factors: Any) -> list[tuple[Array, Array]]:
        """For each column of some factors, every row's place in a vector of effects, and its value."""
        return [
            (self.factors[which].span.start + k * self.factors[which].groups + self.codes[which], column)
            for which in factors
            for k, column in enumerate(self.values[which])
        ]


def diagonal_blocks(square: Array, factor: GroupingFactor) -> Array:
    """A view of each group's own block in a factor's square matrix, shaped (width, width, groups)."""
    down, across = square.strides
    strides = down * factor.groups, across * factor.groups, down + across
    return np.lib.stride_tricks.as_strided(square, (factor.width, factor.width, factor.groups), strides)
