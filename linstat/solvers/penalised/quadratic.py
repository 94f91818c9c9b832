"""The minimum of a quadratic plus an elastic-net penalty, and its effective degrees of freedom."""

import numpy as np

from linstat.core.types import Array
from linstat.likelihood.penalty import Penalty
from linstat.solvers.linear import inverse_root, root_of
from linstat.solvers.newton import Stalled

EXACT = 1e-12
"""What may be left of an optimality condition, as a share of the response's spread."""


class Quadratic:
    """A curvature, with the Cholesky factor that successive solves share. It may be larger than they use."""

    def __init__(self, gram: Array) -> None:
        self.reset(gram)

    def reset(self, gram: Array) -> None:
        self.gram = np.ascontiguousarray(gram)
        self._factor, self._order = np.empty_like(self.gram), np.empty(len(gram), dtype=np.int64)
        self._count = 0
        self._l2: Array | None = None

    def enlarged(self, size: int) -> Array:
        """The curvature, with room for this many columns."""
        if size > (old := len(self.gram)):
            self.gram, self._order = np.pad(self.gram, (0, size - old)), np.resize(self._order, size)
        return self.gram

    def narrow(self, keep: Array) -> None:
        """Keep only these columns, among which are all that are not zero."""
        places = np.flatnonzero(keep)
        for start in range(0, len(places), 64):  # a few rows at a time, to need no second copy
            some = places[start : start + 64]
            self.gram[start : start + len(some), : len(places)] = self.gram[some].take(places, axis=1)
        self._order[: self._count] = np.searchsorted(places, self._order[: self._count])

    def minimise(self, beta: Array, score: Array, penalty: Penalty, tolerance: float) -> Array:
        """From `beta`, whose score is given: the minimum for a penalty, or a row for each of its rows."""
        has_ridge = np.count_nonzero(penalty.l2)
        if penalty.l1.ndim == 1 and has_ridge and not penalty.l1.any():
            # Ridge takes one solve, and need not load Numba.
            empty = self.gram.diagonal() == 0
            if (root := inverse_root(self.gram + np.diag(penalty.l2 + empty))) is None:
                raise Stalled("the information matrix became singular", [])
            return beta + root @ ((score - penalty.l2 * beta) @ root)
        from linstat.solvers.penalised.descent import coordinate_descent

        l1, l2 = penalty.l1.reshape(-1, len(beta)), penalty.l2.reshape(-1, len(beta))
        if has_ridge and not np.array_equal(l2[0], self._l2):  # type: ignore[arg-type]
            self._count = 0
        path, score, beta, done, self._l2 = np.empty_like(l1), score.copy(), beta.copy(), 0, l2[-1]
        while True:
            state = self._factor, self._order, self._count
            self._count, more = coordinate_descent(
                self.gram, score, beta, l1[done:], l2[done:], tolerance, *state, path[done:]
            )
            if (done := done + more) == len(path) or self._count < 0:
                break
            # The factor holds only coefficients that are not zero, so it grows when it must.
            self._factor = np.pad(self._factor, (0, 16 + len(self._factor) // 8))
        if self._count < 0 or np.count_nonzero(np.isfinite(path)) < path.size:
            raise Stalled("coordinate descent did not meet the optimality conditions", [])
        return path.reshape(penalty.l1.shape)


def effective_df(curvature: Array, l2: Array) -> float:
    """tr H for the columns that are not zero, given their curvature."""
    root = root_of(curvature + np.diag(l2 + 1e-13 * curvature.diagonal()))
    return len(l2) - float(l2 @ np.einsum("ij,ij->i", root, root))
