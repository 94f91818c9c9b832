"""How a block's variables are laid out as design columns. The whole matrix is never built."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise

import numpy as np

from linstat.core.compensated import Pair, two_product, two_sum
from linstat.core.design_matrix import DesignMatrix
from linstat.core.types import Array

Columns = Mapping[str, Array]

SPARSE_FROM = 32
"""A factor with this many indicator columns is cheaper to hold sparse."""


@dataclass(frozen=True)
class Numbers:
    """A float64 vector or matrix, as it is."""

    key: str
    width: int = 1

    def expand(self, columns: Columns) -> Array:
        values = columns[self.key]
        return values[:, None] if values.ndim == 1 else values


@dataclass(frozen=True)
class Powers:
    """x, x², ... up to `width`, of a float64 vector."""

    key: str
    width: int

    def expand(self, columns: Columns) -> Array:
        return np.vander(columns[self.key], self.width + 1, increasing=True)[:, 1:]

    def remainder(self, columns: Columns) -> Array:
        """What rounding took from each power. High-degree fits lose half their digits without it."""
        x, powers = columns[self.key], self.expand(columns)
        lost = np.zeros_like(powers)
        for degree in range(1, self.width):
            lost[:, degree] = two_product(powers[:, degree - 1], x)[1] + lost[:, degree - 1] * x
        return lost


@dataclass(frozen=True)
class Levels:
    """Indicators of integer codes 0 to count - 1, less the level `omit`, which sum coding marks -1."""

    key: str
    count: int
    omit: int | None = None
    sum_to_zero: bool = False

    @property
    def width(self) -> int:
        return self.count - (self.omit is not None)

    @cached_property
    def shown(self) -> Array:
        """The code of each column."""
        return np.array([code for code in range(self.count) if code != self.omit], dtype=np.int32)

    def expand(self, columns: Columns) -> Array:
        codes = columns[self.key]
        indicators = (self.shown[:, None] == codes).T.astype(float)
        if self.sum_to_zero and self.omit is not None:
            indicators[codes == self.omit] = -1
        return indicators


Factor = Numbers | Powers | Levels
Product = tuple[Factor, ...]


@dataclass(frozen=True)
class Layout:
    """An optional intercept, then each term's product of factors, its first factor varying fastest."""

    intercept: bool
    terms: tuple[Product, ...]
    absorbed: tuple[Levels, ...] = ()
    """Factors whose effects are fitted and get no columns. Their keys are those of `Block.groups`."""

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """The design columns of each term."""
        edges = accumulate([int(self.intercept), *(math.prod(f.width for f in term) for term in self.terms)])
        return tuple(slice(int(start), int(stop)) for start, stop in pairwise(edges))

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.terms else int(self.intercept)

    @cached_property
    def dense_width(self) -> int:
        """The number of dense columns in a matrix, its leading ones included."""
        return 1 + sum(span.stop - span.start for span, _ in self._storage[0])

    @cached_property
    def order(self) -> Array:
        """The design column behind each of a matrix's columns after the first."""
        dense, sparse = self._storage
        return np.concatenate([np.arange(0), *(np.arange(at.start, at.stop) for at, _ in dense + sparse)])

    def sum_coded(self) -> "Layout":
        """The same with every contrast summing to zero, as type III tests need."""
        terms = tuple(
            tuple(replace(f, sum_to_zero=f.omit is not None) if isinstance(f, Levels) else f for f in term)
            for term in self.terms
        )
        return replace(self, terms=terms)

    def matrix(self, columns: Columns, size: int) -> Array:
        """The design matrix of `size` rows, dense and in the formula's order."""
        ones = np.ones((size, int(self.intercept)))
        return np.concatenate([ones, *(_expand(term, columns) for term in self.terms)], axis=1)

    def design_matrix(self, columns: Columns, size: int, shift: Array | None = None) -> DesignMatrix:
        """Ones (with an intercept or not), then the columns of `order`, the dense ones less `shift`.

        `shift` has `dense_width` entries, the first of them zero.
        """
        dense_terms, sparse_terms = self._storage
        pieces = [_expand(term, columns) for _, term in dense_terms]
        # Follow the memory order of a wide matrix term: transposing it costs as much as the rest of a pass.
        wide = max(self.dense_width // 2, 24)
        by_rows = any(p.shape[1] > wide and p.strides[1] < p.strides[0] for p in pieces)
        dense = np.empty((size, self.dense_width), order="C" if by_rows else "F")
        dense[:, 0] = 1
        if pieces:
            np.concatenate(pieces, axis=1, out=dense[:, 1:])
        if shift is not None:
            # NumPy loops along a row, so a few dozen rows at a time are much quicker than one.
            together = math.gcd(size, 64) if by_rows else 1
            lines = dense.reshape(size // together, together * len(shift))
            lines -= np.tile(shift, together) if together > 1 else shift
        return DesignMatrix(dense, _indicators([term[0] for _, term in sparse_terms], columns))

    def exact_matrix(self, columns: Columns, size: int, shift: Array) -> Pair:
        """The matrix as a dense pair, with nothing lost to the shift or to rounded powers."""
        unshifted = self.design_matrix(columns, size).array()
        high, low = two_sum(unshifted, -np.pad(shift, (0, unshifted.shape[1] - len(shift))))
        for span, (factor, *others) in zip(self.spans, self.terms, strict=True):
            if isinstance(factor, Powers) and not others:
                start = 1 + int(np.flatnonzero(self.order == span.start)[0])
                low[:, start : start + factor.width] += factor.remainder(columns)
        return high, low

    @cached_property
    def _storage(self) -> tuple[list[tuple[slice, Product]], list[tuple[slice, Product]]]:
        """The terms held dense, and those held sparse."""
        dense: list[tuple[slice, Product]] = []
        sparse: list[tuple[slice, Product]] = []
        for span, term in zip(self.spans, self.terms, strict=True):
            first = term[0]
            indicators = len(term) == 1 and isinstance(first, Levels) and not first.sum_to_zero
            (sparse if indicators and first.width >= SPARSE_FROM else dense).append((span, term))
        return dense, sparse


def _expand(term: Product, columns: Columns) -> Array:
    first = term[0].expand(columns)
    return first if len(term) == 1 else reduce(_interact, [f.expand(columns) for f in term[1:]], first)


def _interact(left: Array, right: Array) -> Array:
    return (right[:, :, None] * left[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _indicators(factors: list[Factor], columns: Columns) -> object:
    if not factors:
        return None
    from scipy import sparse

    blocks = []
    for factor in factors:
        assert isinstance(factor, Levels)
        codes = columns[factor.key]
        omit = factor.count if factor.omit is None else factor.omit
        shown = codes != omit
        places = (codes - (codes > omit))[shown]
        starts = np.concatenate([[0], np.cumsum(shown)])
        blocks.append(sparse.csr_array((np.ones(len(places)), places, starts), (len(codes), factor.width)))
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
