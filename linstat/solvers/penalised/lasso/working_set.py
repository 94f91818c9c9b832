"""The few columns of a wide design that one fit works on, and the minimum over them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from linstat.core.block import scaled
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.penalty import Penalty
from linstat.solvers.columns.centring import response_of
from linstat.solvers.newton import Point
from linstat.solvers.penalised.lasso.path import null_intercept
from linstat.solvers.penalised.passes import in_lockstep
from linstat.solvers.penalised.proximal import proximal_newton
from linstat.solvers.penalised.quadratic import EXACT, Quadratic, effective_df
from linstat.solvers.penalised.scaling import Scaling, with_offset
from linstat.solvers.penalised.wide import WideDesign


class SetMinimum(NamedTuple):
    """The minimum over some members. Later members only ever come after these, until the set is pruned."""

    members: Array
    gamma: Array
    eta: Array
    """Of every row, fitted or not."""
    residual: Array
    """Each row's score, times its share."""


class WorkingSet(ABC):
    """It begins at the null fit, with the intercept's column alone. A row with no `share` is not fitted."""

    response_scale = 1.0
    idle_share = 0.0
    """The share of idle members that is not worth removing."""
    latest: SetMinimum

    def __init__(self, wide: WideDesign, family: Family, share: Array, scaling: Scaling) -> None:
        self.wide, self.family, self.share, self.scaling = wide, family, share, scaling
        self.members, self.gamma = np.zeros(1, dtype=int), np.zeros(1)
        self._store = np.full((1, len(share)), float(scaling.intercept))

    @property
    def columns(self) -> Array:
        """A row for each member."""
        return self._store[: len(self.members)]

    @abstractmethod
    def minimise(self, penalty: Penalty, tolerance: float) -> SetMinimum:
        """From the last minimum."""

    def prune(self, near: Array) -> Array | None:
        """Let go of the members that are zero and not `near` their bound, if enough are. Gives those kept."""
        keep = near | (self.gamma != 0)
        keep[0] = True
        if keep.mean() >= 1 - self.idle_share:
            return None
        self._store[: np.count_nonzero(keep)] = self.columns[keep]
        self.members, self.gamma = self.members[keep], self.gamma[keep]
        return keep

    def add(self, new: Array) -> None:
        size = len(self.members)
        if (needed := size + len(new)) > len(self._store):
            room = min(max(needed * 9 // 8, 64), len(self.scaling.inverse))
            self._store, old = np.empty((room, len(self.share))), self.columns
            self._store[:size] = old
        self._store[size:needed] = self.wide.columns(self.scaling, new - 1).T
        self.members, self.gamma = np.append(self.members, new), np.append(self.gamma, np.zeros(len(new)))

    def df(self, found: SetMinimum, l2: Array) -> float:
        """The effective df, from the smaller of the two Gram matrices."""
        used = 1 + np.flatnonzero(found.gamma[1:])
        weight, columns = self.share * self.family.information(found.eta), self.columns[used]
        if not l2[used].all():
            return self.scaling.intercept + len(used)
        if self.scaling.intercept:
            columns -= (columns @ weight / weight.sum())[:, None]
        whitened = scaled(columns, l2[used] ** -0.5) * np.sqrt(weight)
        gram = whitened @ whitened.T if len(used) < len(weight) else whitened.T @ whitened
        if gram.diagonal().max(initial=0) > 1e6:  # squaring has lost the small axes
            squares = np.linalg.svdvals(whitened) ** 2
            return self.scaling.intercept + float(np.sum(squares / (1 + squares)))
        return self.scaling.intercept + effective_df(gram, np.ones(len(gram)))


class LeastSquaresSet(WorkingSet):
    """The Gram matrix and its factor grow with the set, and serve the whole path."""

    idle_share = 0.08

    def __init__(self, wide: WideDesign, family: Family, share: Array, scaling: Scaling) -> None:
        super().__init__(wide, family, share, scaling)
        response = response_of(wide.block)
        self._mean = float(share @ response) * scaling.intercept
        self._response = response - self._mean
        self.response_scale = float(np.sqrt(share @ self._response**2)) or 1.0
        self._quadratic = Quadratic(np.full((1, 1), float(scaling.intercept)))
        self._record()

    def minimise(self, penalty: Penalty, tolerance: float) -> SetMinimum:
        score = self.columns @ self.latest.residual
        self.gamma = self._quadratic.minimise(self.gamma, score, penalty, EXACT * self.response_scale)
        return self._record()

    def prune(self, near: Array) -> Array | None:
        if (keep := super().prune(near)) is not None:
            self._quadratic.narrow(keep)
        return keep

    def add(self, new: Array) -> None:
        first = len(self.members)
        super().add(new)
        size, gram = len(self.members), self._quadratic.enlarged(len(self._store))
        gram[:size, first:size] = self.columns @ (self.columns[first:] * self.share).T
        gram[first:size, :first] = gram[:first, first:size].T

    def _record(self) -> SetMinimum:
        fitted, gamma = self.gamma @ self.columns, self.gamma.copy()
        gamma[0] += self._mean
        eta = with_offset(fitted + self._mean, self.wide.block)
        self.latest = SetMinimum(self.members, gamma, eta, self.share * (self._response - fitted))
        return self.latest


class LikelihoodSet(WorkingSet):
    """The curvature changes along the path, so the set is kept as small as it can be."""

    def __init__(self, wide: WideDesign, family: Family, share: Array, scaling: Scaling) -> None:
        super().__init__(wide, family, share, scaling)
        y, offset, self._fitted = wide.block.y, wide.block.offset, share > 0
        self._size, self._saturated = float(np.sqrt(share @ y**2)) or 1.0, share @ family.saturated(y)
        if scaling.intercept:
            mean = float(np.average(y, weights=share))
            self.gamma[0] = null_intercept(family, mean, 0.0 if offset is None else float(share @ offset))
        self._last: tuple[Point, Quadratic] | None = None
        self.minimise(Penalty(np.zeros(1), np.zeros(1)), 10 * EXACT)

    def minimise(self, penalty: Penalty, tolerance: float) -> SetMinimum:
        if self._last is None or self.latest.members is not self.members:
            first = self._evaluate(self.gamma, True)
            self._last = first, Quadratic(np.asarray(first.curvature))
        point, quadratic = self._last
        steps = proximal_newton((self.gamma, point), penalty, tolerance * self._size, quadratic)
        [(self.gamma, point)] = in_lockstep([steps], lambda asked: [self._evaluate(*asked[0])])
        self._last = point, quadratic
        if self.latest.gamma is not self.gamma:
            self._evaluate(self.gamma, False)
        return self.latest

    def _evaluate(self, gamma: Array, curved: bool) -> Point:
        columns, share, block = self.columns, self.share, self.wide.block
        eta = with_offset(gamma @ columns, block)
        with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
            loss, score, weight = self.family.expand(block.y, np.where(self._fitted, eta, 0))
            self.latest, total = (
                SetMinimum(self.members, gamma, eta, share * score),
                float(share @ loss - self._saturated),
            )
            rooted = columns * np.sqrt(share * weight) if curved else None
            curvature = None if rooted is None else rooted @ rooted.T
            return Point(total if np.isfinite(total) else np.inf, columns @ self.latest.residual, curvature)
