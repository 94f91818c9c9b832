"""Ordered classes, as a latent variable cut at thresholds: the likelihood of `ordinal`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linstat.core.types import Array
from linstat.likelihood.links import LINKS
from linstat.likelihood.row import Expansion, Part, RowLikelihood


@dataclass(frozen=True)
class Cumulative(RowLikelihood):
    """P(Y ≤ k) = F(θk - x′β), where F is the link's inverse.

    The first predictor is x′β - θ1, and the others are θk - θ1. With an intercept the design is centred and
    searched for aliases as any other is, and in these terms the log-likelihood stays concave.
    """

    link: str = "logit"
    classes: int = 2

    name = "ordinal"
    links = ("logit", "probit", "cloglog")
    has_classes = True
    has_cutpoints = True

    @property
    def parts(self) -> tuple[Part, ...]:
        location = Part("location", meaning="latent value")
        if self.link == "logit":
            location = Part("location", "logit", event="a higher class")
        return (location, Part("spacing", predictors=self.classes - 2)) if self.classes > 2 else (location,)

    def expand(self, y: Array, eta: Array) -> Expansion:
        y, link, last = y.astype(np.intp), LINKS[self.link], self.classes - 1
        rows, has_low, has_high = np.arange(len(y)), y > 0, y < last
        cuts = self.cuts(eta)
        low, high = cuts[np.maximum(y - 1, 0), rows], cuts[np.minimum(y, last - 1), rows]
        log_chance, below, above = self._between(low, high, has_low, has_high)
        # The loss's second derivatives in the two cuts.
        lows, highs, both = (
            below * (below + link.bend(low)),
            above * (above - link.bend(high)),
            -below * above,
        )

        # A row touches the location and the two spacings around its class. The first cut has no spacing.
        score, curvature = np.empty((last, len(y))), np.zeros((last, last, len(y)))
        score[0], curvature[0, 0] = below - above, lows + 2 * both + highs
        for k in range(1, last):
            under, over = y == k, y == k + 1
            score[k] = above * under - below * over
            curvature[k, k] = highs * under + lows * over
            curvature[0, k] = curvature[k, 0] = -(highs + both) * under - (lows + both) * over
            if k > 1:
                curvature[k - 1, k] = curvature[k, k - 1] = both * under
        return Expansion(-log_chance, score.T, curvature.transpose(2, 0, 1))

    def cuts(self, eta: Array) -> Array:
        """θk - x′β, with a row for each cut."""
        cuts = eta.T - eta[:, 0]
        cuts[0] = -eta[:, 0]
        return cuts

    def guess(self, y: Array, smooth: Callable[[Array], Array]) -> Array:
        counts = np.bincount(y.astype(np.intp), minlength=self.classes) + 0.5  # a sample may miss a class
        cutpoints = LINKS[self.link].forward(counts.cumsum()[:-1] / counts.sum())
        return np.tile([-cutpoints[0], *(cutpoints[1:] - cutpoints[0])], (len(y), 1))

    def mean(self, eta: Array) -> Array:
        """The probability of every class."""
        cuts, last = self.cuts(eta), self.classes - 1
        k = np.arange(self.classes)[:, None]
        low, high = cuts[np.maximum(k[:, 0] - 1, 0)], cuts[np.minimum(k[:, 0], last - 1)]
        with np.errstate(all="ignore"):
            return np.exp(self._between(low, high, k > 0, k < last)[0]).T

    def slope(self, eta: Array) -> Array:
        densities, k = LINKS[self.link].slope(self.cuts(eta)), np.arange(1, self.classes - 1)
        slopes = np.zeros((self.classes, self.classes - 1, len(eta)))
        slopes[:, 0] = -np.diff(densities, axis=0, prepend=0, append=0)
        slopes[k, k], slopes[k + 1, k] = densities[1:], -densities[1:]
        return slopes.transpose(2, 0, 1)

    def chances(self, y: Array, eta: Array) -> tuple[Array, Array]:
        up_to = np.pad(LINKS[self.link].inverse(self.cuts(eta)), ((1, 1), (0, 0)), constant_values=(0, 1))
        y, rows = y.astype(np.intp), np.arange(len(y))
        return up_to[y, rows], up_to[y + 1, rows]

    def draw(self, eta: Array, rng: np.random.Generator) -> Array:
        """A class for each row."""
        return (rng.random(len(eta)) > LINKS[self.link].inverse(self.cuts(eta))).sum(axis=0)

    def _between(
        self, low: Array, high: Array, has_low: Array, has_high: Array
    ) -> tuple[Array, Array, Array]:
        """log(F(high) - F(low)), and F's density at each end over that probability, exact in the tails."""
        tails = LINKS[self.link].tails
        assert tails is not None
        under_low, over_low, per_under_low, per_over_low = tails(low)
        under_high, over_high, per_under_high, per_over_high = tails(high)
        # The class is a tail less the next tail, on whichever side those are small.
        from_below = has_high & (~has_low | (under_high < over_low))
        log_ratio = np.where(from_below, under_low - under_high, over_high - over_low)
        log_ratio[~np.broadcast_to(has_low & has_high, low.shape)] = -np.inf
        ratio, share = np.exp(log_ratio), -np.expm1(log_ratio)
        below = np.where(from_below, per_under_low * ratio, per_over_low) / share
        above = np.where(from_below, per_under_high, per_over_high * ratio) / share
        return np.where(from_below, under_high, over_low) + np.log(share), below, above
