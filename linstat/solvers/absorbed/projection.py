"""The normal equations of the fixed effects alone, D′WD a = t, which involve levels and no rows.

The factor with most levels has a diagonal block, and is eliminated exactly. What is left is a Laplacian of
the other levels. Conjugate gradients solve it in a few steps where those levels are well linked. Where they
are not, as when few workers change firms, it is sparse and so is its factor, and it is solved directly.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.absorbed.levels import LevelCodes, Tables
from linstat.solvers.newton import Stalled

PATIENCE = 20
"""Steps of conjugate gradients after which it is worth preparing something better."""
DENSE_LEVELS = 1_500
"""Up to this many, a dense Cholesky factor is the quickest."""
MOST_PRODUCTS, MOST_FILL_WORK = 5e7, 5e9
"""In forming the Laplacian, and in factoring it."""
MOST_STEPS = 100_000
STRETCH_PAIRS = 200_000
"""Pairs of levels that are worth a thread of their own."""
RIDGE = 1e-12
"""The Laplacian is singular. This share of each level's weight lets it be factored; refinement undoes it."""
ROUNDING = 1e-14
"""As a share of a column's norm, a residual that its sums by level cannot resolve."""


class Projection:
    """For one set of weights on the rows.

    >>> levels = LevelCodes((np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])), (2, 2))
    >>> y = np.array([1.0, 2.0, 4.0, 9.0])
    >>> sums = tuple(total[:, None] for total in levels.totals(y))
    >>> firm, year = Projection(levels).solve(sums, np.array([y @ y]), tolerance=1e-12)
    >>> (y - (firm[levels.codes[0]] + year[levels.codes[1]]).ravel()).round(6).tolist()
    [1.0, -1.0, -1.0, 1.0]
    """

    def __init__(self, levels: LevelCodes, weights: Array | None = None) -> None:
        self.levels = levels
        self.largest = int(np.argmax(levels.counts))
        self.others = [factor for factor in range(len(levels.counts)) if factor != self.largest]
        if not self.others:
            self.masses = levels.totals(weights)
            self.inverse = _reciprocal(self.masses[0])[:, None]
            return
        crossed = [levels.crossed(self.largest, factor, weights) for factor in self.others]
        self.cross = sparse.hstack(crossed, format="csr") if crossed[1:] else crossed[0]
        self.mass = self.cross.T @ np.ones(self.cross.shape[0])
        masses = self.split(self.mass) | {self.largest: crossed[0] @ np.ones(crossed[0].shape[1])}
        self.masses = tuple(masses[factor] for factor in range(len(masses)))
        self.inverse = _reciprocal(masses[self.largest])[:, None]
        pairs = {(a, b): levels.crossed(a, b, weights) for a in self.others for b in self.others if a < b}
        pairs |= {(b, a): pair.T for (a, b), pair in pairs.items()}
        pairs |= {(a, a): sparse.diags_array(self.masses[a]) for a in self.others}
        self.own = sparse.block_array([[pairs[a, b] for b in self.others] for a in self.others], format="csr")

    def solve(self, sums: Tables, squares: Array, tolerance: float) -> Tables:
        """Effects that give these weighted sums by level, for columns with these weighted sums of squares.

        `tolerance` is the share of the sums that may be left over.
        """
        if not self.others:
            return (sums[self.largest] * self.inverse,)
        target = np.concatenate([sums[factor] for factor in self.others])
        target -= self._spread(lambda stretch: sums[self.largest][stretch.span])
        goal = np.maximum(tolerance**2 * self._size(target), ROUNDING**2 * squares)
        rest = self.solve_rest(target, goal)
        means = self.cross @ -rest  # built in place, since it may have millions of rows
        means += sums[self.largest]
        means *= self.inverse
        found = self.split(rest) | {self.largest: means}
        return tuple(found[factor] for factor in range(len(sums)))

    def split(self, rest: Array) -> dict[int, Array]:
        """The other factors' rows of one array, by factor."""
        ends = np.cumsum([self.levels.counts[factor] for factor in self.others])
        return dict(zip(self.others, np.split(rest, ends[:-1]), strict=True))

    def times(self, rest: Array) -> Array:
        """The Laplacian times some columns."""
        if vars(self).get("laplacian") is not None:
            return np.asarray(self.laplacian @ rest)
        return np.asarray(self.own @ rest - self._spread(lambda stretch: stretch.cross @ rest))

    def solve_rest(self, target: Array, goal: Array) -> Array:
        """Solve the Laplacian's equations, until each column's squared residual is within its goal."""
        rest = np.zeros_like(target)
        is_sparse = self._products <= max(3 * self.cross.nnz, 1e5)
        is_quick = is_sparse and self.laplacian is not None and len(rest) <= DENSE_LEVELS
        if not is_quick and "direct" not in vars(self) and self._descend(rest, target, goal, PATIENCE):
            return rest
        if direct := self.direct:
            for _ in range(PATIENCE):
                if (self._size(residual := target - self.times(rest)) <= goal).all():
                    return rest
                rest += direct(residual)
        if not self._descend(rest, target, goal, MOST_STEPS):
            raise Stalled(f"the fixed effects were still moving after {MOST_STEPS:,} steps", [])
        return rest

    @cached_property
    def laplacian(self) -> Any:
        """As a sparse matrix, or None if that would be too large."""
        return None if self._products > MOST_PRODUCTS else self.schur_complement()

    def schur_complement(self) -> Any:
        """The Laplacian, whatever it costs."""
        return (self.own - self.cross.T @ (sparse.diags_array(self.inverse[:, 0]) @ self.cross)).tocsr()

    @cached_property
    def direct(self) -> Callable[[Array], Array] | None:
        """A solver from a factorisation, or None if that would take too long."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        if self.laplacian is None:
            return None
        matrix = self.laplacian + sparse.diags_array(np.where(self.mass > 0, RIDGE * self.mass, 1))
        if len(self.mass) <= DENSE_LEVELS and matrix.nnz > 20 * len(self.mass):
            factor = cho_factor(matrix.toarray(), overwrite_a=True, check_finite=False)
            return lambda residual: cho_solve(factor, residual, check_finite=False)
        # The band that one ordering leaves is a bound on the fill that a better one does.
        place = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
        widths = place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1])
        if np.square(widths, dtype=float).sum() > MOST_FILL_WORK:
            return None
        options = {"SymmetricMode": True}
        return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve

    def _spread(self, sums: Callable[["_Stretch"], Array]) -> Array:
        """The other levels' sums of the largest factor's means, given that factor's own sums."""
        each = map_on_threads(lambda own: own.back @ (sums(own) * self.inverse[own.span]), self._stretches)
        return np.asarray(sum(each))

    @cached_property
    def _stretches(self) -> list["_Stretch"]:
        """Their number does not depend on the cores, and so no result does."""
        count = np.clip(self.cross.nnz // max(STRETCH_PAIRS, 16 * len(self.mass)), 1, 8)
        edges = np.linspace(0, len(self.inverse), count + 1).astype(int)
        return [_Stretch.of(self.cross, slice(*ends)) for ends in pairwise(edges)]

    def _descend(self, rest: Array, target: Array, goal: Array, steps: int) -> bool:
        """Conjugate gradients on all columns at once, in place. Says whether they met the goal."""
        residual = target - self.times(rest) if rest.any() else target.copy()
        direction, before = np.zeros_like(rest), np.ones(len(goal))
        for _ in range(steps):
            if not (moving := self._size(residual) > goal).any():
                return True
            scaled = residual * self._jacobi
            now = np.einsum("ij,ij->j", residual, scaled)
            direction *= now * _reciprocal(before)
            direction += scaled
            change = self.times(direction)
            length = moving * now * _reciprocal(np.einsum("ij,ij->j", direction, change))
            if not length.any():  # rounding has the last word
                return True
            rest += direction * length
            residual -= change * length
            before = now
        return False

    @cached_property
    def _jacobi(self) -> Array:
        """One over the Laplacian's diagonal; zero for a level that is linked to no other."""
        diagonal = self.mass if vars(self).get("laplacian") is None else self.laplacian.diagonal()
        return _reciprocal(diagonal * (diagonal > RIDGE * self.mass))[:, None]

    @cached_property
    def _products(self) -> float:
        return float(np.square(np.diff(self.cross.indptr), dtype=float).sum())

    def _size(self, residual: Array) -> Array:
        return np.asarray(_reciprocal(self.mass) @ residual**2)


class _Stretch(NamedTuple):
    """Some of the largest factor's levels, with their rows of the crossed table and its transpose."""

    span: slice
    cross: Any
    back: Any

    @classmethod
    def of(cls, table: Any, span: slice) -> "_Stretch":
        starts = table.indptr[span.start : span.stop + 1]
        own, shape = slice(starts[0], starts[-1]), (len(starts) - 1, table.shape[1])
        both = sparse.csr_array(shape), sparse.csc_array(shape[::-1])
        for each in both:  # slicing or transposing would copy the arrays
            each.data, each.indices, each.indptr = table.data[own], table.indices[own], starts - starts[0]
        return cls(span, *both)


def _reciprocal(values: Array) -> Array:
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 1e-300)
