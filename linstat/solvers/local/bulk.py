"""Local fits at many nearby points at once, each as cheaply as a bound on its error allows."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from linstat.core.types import Array
from linstat.solvers.local.points import KERNELS, Smoother, Window

TOLERANCE = 0.003
"""The error allowed, as a share of the pointwise standard error."""
PRECISIONS = ((np.float32, 3e-4), (np.float64, 1e-8))
"""The floats that are tried in turn, and what a leaf left out of a Gaussian's tail may cost of that error."""
DOUBT = 5
"""After the rows that `LocalFits` names comes each fit's estimated error, as a share of that allowed."""


@dataclass(frozen=True, eq=False)
class Bulk:
    """Points that need their fits only to within a share of the standard error."""

    smoother: Smoother
    window: Window
    points: Array
    radii: Array
    sigma: float
    slack: float = 1.0
    """What `TOLERANCE` is multiplied by."""
    least_variance: float = 0.0
    """A value is allowed the error of a fit of this variance, if that is more than its own."""

    def doubt(self, gaps: Array, fits: Array) -> Array:
        """The largest of each point's gaps in value, leverage and variance, as a share of that allowed."""
        leverage, variance = fits[1], np.abs(fits[2])
        with np.errstate(all="ignore"):  # leaving a row out divides by 1 - leverage
            se = self.sigma * np.sqrt(np.maximum(variance, self.least_variance))
            scales = np.array([se * (1 - leverage), np.minimum(leverage, 1 - leverage), 2 * variance]).clip(0)
            return np.asarray(np.abs(gaps[:3] / scales).max(axis=0)) / (self.slack * TOLERANCE)

    def fit(self, members: Array) -> Array:
        """The fits at some of the points, which are best close together, and their `DOUBT`."""
        fits, left = np.zeros((DOUBT + 1, len(members))), np.arange(len(members))
        at, radii = self.points[members].T, self.radii[members]
        low, high = at.min(axis=1)[:, None], at.max(axis=1)[:, None]
        is_factor = ((at == low) | (at == high)).all(axis=1) & ((high - low)[:, 0] > radii.max() / 2)
        if is_factor.any():  # each level needs an origin of its own
            is_low = (at == low)[is_factor.argmax()]
            fits[:, is_low], fits[:, ~is_low] = self.fit(members[is_low]), self.fit(members[~is_low])
            return fits
        for dtype, share in PRECISIONS if radii.min() > 1e-50 else ():
            with np.errstate(over="ignore", invalid="ignore"):
                found = self._from_sums(members[left], dtype, share)
            fits[:4, left], fits[DOUBT, left] = found[[0, 1, 2, 6]], self.doubt(found[3:], found)
            if not len(left := left[~(fits[DOUBT, left] <= 1)]):
                return fits
        fits[:DOUBT, left], fits[DOUBT, left] = self.exact(members[left]), 0.0
        return fits

    def exact(self, members: Array) -> Array:
        return np.array(self.smoother.fit(self.window, self.points[members], radii=self.radii[members]))

    def _from_sums(self, members: Array, dtype: type[np.floating], share: float) -> Array:
        """The values, leverages and variances, bounds on their errors, and whether terms were dropped."""
        from linstat.solvers.local.bulk_loops import FAR, FURTHEST, kernel_sums, solve_sums
        from linstat.solvers.local.loops import GAUSSIAN, MASS, TOTAL
        from linstat.solvers.local.radius_loops import box_distances

        (blocks, totals, boxes), kernel = self.smoother.leaves, KERNELS.index(self.window.kernel)
        points, radii = self.points[members].T.copy(), self.radii[members]
        low, high, radius = points.min(axis=1), points.max(axis=1), radii.max()
        box_distances(boxes, len(blocks), low, high, ends := np.empty((2, len(blocks))))
        near = np.flatnonzero(ends[0] < radius**2 * (FURTHEST if kernel == GAUSSIAN else 1))
        mass, total = totals[[MASS, TOTAL]] @ (1 + ends[1] / (8 * radius**2)) ** -4  # roughly the kernel's
        negligible = share * self.slack * TOLERANCE * max(mass, 1) ** 0.5 if kernel == GAUSSIAN else 0.0

        origin = np.append(total / (mass + 1e-200), (low + high) / 2)
        units = np.array([self.sigma, min(radius, self.smoother.spreads.max())])
        points = (points - origin[1:, None]) / units[1]
        boxes = (boxes[..., near].transpose(0, 2, 1) - origin[1:]) / units[1]
        at = np.vstack([points, units[1] / radii])
        boxes, at = (each.clip(-FAR, FAR).astype(dtype, order="C") for each in (boxes, at))
        parents, places = monomials(len(low), self.window.degree)
        sums, omitted = kernel_sums(
            blocks, near, boxes, at, origin, units, parents, len(places), kernel, negligible
        )
        fits = solve_sums(sums, points, parents, places, rounding := float(np.finfo(dtype).eps))

        # A far row weighs on a line or a quadratic more than on a mean.
        pull, offset = fits[1] * (1 + 2 * self.window.degree), np.abs(at).max(axis=0)
        blurred = rounding * offset * at[-1] * np.sqrt(sums[:, 0])  # by the rounding of the distances
        lost = np.where(offset < FAR, omitted + blurred, np.nan)
        fits[3] += lost * pull
        fits[4:6] += lost * pull**2
        fits[[0, 3]] *= self.sigma
        fits[0] += origin[0] + self.smoother.level
        return np.asarray(fits)


@cache
def monomials(width: int, degree: int) -> tuple[Array, Array]:
    """Those up to twice the degree, each as an earlier one and a predictor; and each two terms' product.

    >>> [each.tolist() for each in monomials(1, 1)]
    [[[0, 0], [0, 0], [1, 0]], [[0, 1], [1, 2]]]
    """
    factors = [
        each for size in range(2 * degree + 1) for each in combinations_with_replacement(range(width), size)
    ]
    place = {each: a for a, each in enumerate(factors)}
    terms = [each for each in factors if len(each) <= degree]
    parents = [(0, 0), *((place[each[:-1]], each[-1]) for each in factors[1:])]
    return np.array(parents), np.array([[place[tuple(sorted(a + b))] for a in terms] for b in terms])
