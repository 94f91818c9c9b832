"""Counts whose zeros have a model of their own: zero-inflated and hurdle, Poisson and negative binomial."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.likelihood.counts import NegativeBinomial, Poisson
from linstat.likelihood.links import LINKS
from linstat.likelihood.row import Expansion, Part, RowLikelihood

COUNT_PLACES = (0, 2)
"""The columns of η that the count's own distribution reads: log μ and log α."""
_NO_INFLATION = (
    "The inflation vanishes: the counts alone account for all the zeros, so the probability of an excess "
    "zero goes to 0, where standard errors are invalid. Leave zero out, or use hurdle, which also allows too "
    "few zeros."
)


@dataclass(frozen=True)
class TwoPartCounts(RowLikelihood):
    """η is log μ, the log-odds of the zeros' part and, if it is `overdispersed`, log α, which rows share."""

    overdispersed: bool = False
    alpha_is_zero: bool = False
    """Whether α was free, and its estimate is on the edge where the counts are a Poisson's."""

    zero_part: ClassVar[Part]
    underlying: ClassVar[str]
    """Which counts have the mean μ."""
    discrete = True
    support = Poisson.support

    @property
    def parts(self) -> tuple[Part, ...]:
        both = (Part("count", "log", meaning="underlying mean"), self.zero_part)
        return (*both, Part("alpha", "log")) if self.overdispersed else both

    @property
    def nuisance(self) -> int:
        return int(self.alpha_is_zero)

    @property
    def title(self) -> str:
        """As in "zero-inflated Poisson"."""
        counts = "negative binomial" if self.overdispersed or self.alpha_is_zero else "Poisson"
        return f"{self.name.replace('_', '-')} {counts}"

    @abstractmethod
    def positive_scale(self, eta: Array) -> Array:
        """What multiplies the count's own probability of any value above zero."""

    def counts(self, eta: Array) -> Poisson:
        """The count's own distribution."""
        return NegativeBinomial(alpha=np.exp(eta[0, 2])) if self.overdispersed and len(eta) else Poisson()

    def in_support(self, y: Array) -> Array:
        return Poisson().in_support(y)

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        return np.zeros(len(y)) if self.overdispersed else Poisson().constant(y, weight, trials, dispersion)

    def mean(self, eta: Array) -> Array:
        """Of the response, zeros and all."""
        return self.positive_scale(eta) * np.exp(eta[:, 0])

    def tallies(self, y: Array) -> dict[str, Array]:
        return {"zero": y == 0, "positive": y > 0}

    def cdf(self, y: Array, eta: Array, precision: float = 1.0, dispersion: float = 1.0) -> Array:
        """P(Y ≤ y). It is called as a family's is."""
        beyond = 1 - self.counts(eta).cdf(y, eta[:, 0], precision, dispersion)
        return np.where(y < 0, 0, np.clip(1 - self.positive_scale(eta) * beyond, 0, 1))

    def chances(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return self.cdf(y - 1, eta), self.cdf(y, eta)

    def draw(self, eta: Array, rng: np.random.Generator) -> Array:
        """A count for each row, by bisection on `cdf`."""
        share, low, high = rng.random(len(eta)), np.full(len(eta), -1.0), np.ceil(self.mean(eta))
        while (short := self.cdf(high, eta) < share).any():
            high = np.where(short, 2 * high + 1, high)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            reached = self.cdf(middle, eta) >= share
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high

    @abstractmethod
    def alpha_score(self, y: Array, eta: Array) -> Array:
        """The log-density's derivative in α where that is zero, for a Poisson's η."""

    def _guess(self, y: Array, smooth: Callable[[Array], Array], log_odds: float) -> Array:
        logs, positive = np.log(np.maximum(y, 1)), y > 0
        fitted = np.full(len(y), logs.sum() / max(positive.sum(), 1))
        for _ in range(3):  # a zero says little of the count's mean, so it takes the fitted value
            fitted = smooth(np.where(positive, logs, fitted))
        fitted += np.log((y.sum() + 1) / (np.exp(fitted[positive]).sum() + 1))
        return np.column_stack([fitted, np.full(len(y), log_odds), np.full(len(y), -1.0)])[
            :, : self.predictors
        ]

    def _count(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """The count's own loss, score and curvature, in log μ and any log α, with rows on the last axis."""
        counts = self.counts(eta)
        loss, score, curvature = counts.expand(y, eta[:, 0])
        if not isinstance(counts, NegativeBinomial):
            return loss, score[None], curvature[None, None]
        alpha = counts.alpha
        own, mixed = alpha * counts.alpha_score(y, eta[:, 0]), -alpha * counts.alpha_slopes(y, eta[:, 0])[0]
        return (
            loss - counts.constant(y, None, None, 1.0),
            np.array([score, own]),
            np.array([[curvature, mixed], [mixed, own + counts.size_curvature(y, eta[:, 0])]]),
        )

    def _joined(
        self, loss: Array, count: tuple[Array, Array], zero: tuple[Array, Array], mixed: Array
    ) -> Expansion:
        """From the score and the curvature of each part, and the curvature between them."""
        m, places = self.predictors, list(COUNT_PLACES[: len(mixed)])
        score, curvature = np.empty((m, len(loss))), np.empty((m, m, len(loss)))
        score[places], curvature[np.ix_(places, places)] = count
        score[1], curvature[1, 1] = zero
        curvature[1, places] = curvature[places, 1] = mixed
        return Expansion(loss, score.T, curvature.transpose(2, 0, 1))


@dataclass(frozen=True)
class ZeroInflated(TwoPartCounts):
    """With probability π the response is an excess zero, and otherwise a count, which may be zero too."""

    name = "zero_inflated"
    zero_part = Part("zero", "logit", event="an excess zero", vanishing=_NO_INFLATION)
    underlying = "that are not excess zeros"

    def expand(self, y: Array, eta: Array) -> Expansion:
        loss, score, curvature = self._count(y, eta)
        _, log_ordinary, ordinary, excess = _logit_tails(eta[:, 1])
        zero_score, zero_curvature, mixed = -excess, excess * ordinary, np.zeros_like(score)
        # Only a zero leaves any doubt of which part it came from.
        zeros = np.flatnonzero(y == 0)
        _, _, counted, inflated = _logit_tails(eta[zeros, 1] + loss[zeros])
        doubt, own = counted * inflated, score[:, zeros]
        loss[zeros] = -np.logaddexp(eta[zeros, 1], -loss[zeros])
        score[:, zeros] = counted * own
        curvature[:, :, zeros] = counted * curvature[:, :, zeros] - (doubt * own)[:, None] * own
        zero_score[zeros] += inflated
        zero_curvature[zeros] -= doubt
        mixed[:, zeros] = doubt * own
        return self._joined(loss - log_ordinary, (score, curvature), (zero_score, zero_curvature), mixed)

    def positive_scale(self, eta: Array) -> Array:
        return special.expit(-eta[:, 1])

    def slope(self, eta: Array) -> Array:
        slopes = np.zeros_like(eta)
        slopes[:, 0] = self.mean(eta)
        slopes[:, 1] = -slopes[:, 0] * special.expit(eta[:, 1])
        return slopes

    def guess(self, y: Array, smooth: Callable[[Array], Array]) -> Array:
        return self._guess(y, smooth, special.logit((np.sum(y == 0) / 2 + 0.5) / (len(y) + 1)))

    def guesses(self, y: Array, smooths: Sequence[Callable[[Array], Array]]) -> list[Array]:
        """There may be another peak, where the excess zeros are all at one end of a predictor."""
        usual = self.guess(y, smooths[0])
        if np.ptp(lean := smooths[1]((y == 0).astype(float))) < 1e-9:
            return [usual]
        steep = [usual.copy(), usual.copy()]
        for eta, way in zip(steep, (lean, -lean), strict=True):
            eta[:, 1] = 4 * (way - np.quantile(way, 0.9)) / way.std()
        return [usual, *steep]

    def alpha_score(self, y: Array, eta: Array) -> Array:
        counted = np.where(y > 0, 1, special.expit(-eta[:, 1] - np.exp(eta[:, 0])))
        return counted * NegativeBinomial().alpha_score(y, eta[:, 0])


@dataclass(frozen=True)
class Hurdle(TwoPartCounts):
    """With probability π the response is positive, and it is then a count that is truncated at zero."""

    name = "hurdle"
    zero_part = Part("hurdle", "logit", event="a positive count")
    underlying = "before their truncation at zero"

    def expand(self, y: Array, eta: Array) -> Expansion:
        positive = y > 0
        log_over, log_under, under, over = _logit_tails(eta[:, 1])
        loss, score, curvature = self._count(y, eta)
        zero_loss, zero_score, zero_curvature = self._count(np.zeros(len(y)), eta)
        odds = np.exp(-zero_loss) / -np.expm1(-zero_loss)  # of the zero that is cut off
        pull = odds * zero_score
        loss = np.where(positive, loss + np.log(-np.expm1(-zero_loss)) - log_over, -log_under)
        curvature = curvature + odds * zero_curvature - pull[:, None] * (pull + zero_score)
        count = np.where(positive, score + pull, 0), np.where(positive, curvature, 0)
        return self._joined(
            loss, count, (np.where(positive, under, -over), over * under), np.zeros_like(score)
        )

    def positive_scale(self, eta: Array) -> Array:
        zero_loss = self.counts(eta).expand(np.zeros(len(eta)), np.maximum(eta[:, 0], -700)).loss
        return special.expit(eta[:, 1]) / -np.expm1(-zero_loss)

    def mean(self, eta: Array) -> Array:
        return self.positive_scale(eta) * np.exp(np.maximum(eta[:, 0], -700))

    def slope(self, eta: Array) -> Array:
        zero_loss, zero_score, _ = self._count(np.zeros(len(eta)), np.maximum(eta, -700))
        slopes = np.empty((self.predictors, len(eta)))
        with np.errstate(over="ignore"):
            slopes[list(COUNT_PLACES[: len(zero_score)])] = zero_score / np.expm1(zero_loss)
        slopes[0] += 1
        slopes[1] = special.expit(-eta[:, 1])
        return (slopes * self.mean(eta)).T

    def guess(self, y: Array, smooth: Callable[[Array], Array]) -> Array:
        return self._guess(y, smooth, special.logit((np.sum(y > 0) + 0.5) / (len(y) + 1)))

    def alpha_score(self, y: Array, eta: Array) -> Array:
        mu = np.exp(eta[:, 0])
        truncated = NegativeBinomial().alpha_score(y, eta[:, 0]) + mu / special.exprel(mu) / 2
        return np.where(y > 0, truncated, 0)


def _logit_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    """log p, log(1 - p), 1 - p and p."""
    tails = LINKS["logit"].tails
    assert tails is not None
    return tails(eta)
