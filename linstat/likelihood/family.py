"""The families of generalised linear models: row likelihoods with one design, and an expected information."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from linstat.core.block import product, scaled
from linstat.core.types import Array
from linstat.likelihood.links import LINKS, Link
from linstat.likelihood.row import Expansion, Part, RowLikelihood


@dataclass(frozen=True)
class Family(RowLikelihood):
    """A distribution of the response given its mean, with what deviances, Firth's penalty and starts need."""

    link: str

    links: ClassVar[tuple[str, ...]]
    """The links that it takes, the default first."""
    is_normal: ClassVar[bool] = False
    """Whether its errors are Gaussian."""
    is_count: ClassVar[bool] = False
    """Whether its response is a count with no upper limit."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Part("mean", self.link, self.predictors),)

    @property
    def title(self) -> str:
        """Its name as a sentence has it."""
        return (
            self.name.replace("_", " ")
            .replace("quasi", "quasi-")
            .replace("poisson", "Poisson")
            .replace("gaussian", "Gaussian")
        )

    @property
    def predictors(self) -> int:
        return 1

    @property
    def is_least_squares(self) -> bool:
        return (self.name, self.link) == ("gaussian", "identity")

    @property
    def overdispersion(self) -> float | None:
        """α, where the variance is μ + αμ² and α is estimated."""
        return None

    @property
    def is_canonical(self) -> bool:
        """Whether the curvature is free of the response, and so is the information."""
        return self.link == "logit" or (self.name.endswith("poisson") and self.link == "log")

    @property
    def has_edge(self) -> bool:
        """Whether a finite η can give a probability of 0 or 1, beyond which there is no likelihood."""
        return self.is_binary and self.link in ("log", "identity")

    @property
    def has_rival_peaks(self) -> bool:
        """Whether the likelihood is so far from concave that one climb may end on a lower maximum."""
        return False

    @abstractmethod
    def information(self, eta: Array) -> Array:
        """The expected curvature."""

    @abstractmethod
    def information_trend(self, eta: Array, variance: Array) -> Array:
        """The derivative in η of trace(information · variance), which Firth's penalty needs."""

    @abstractmethod
    def predictor_of(self, mean: Array) -> Array:
        """The η that gives this mean."""

    @abstractmethod
    def pearson(self, y: Array, eta: Array) -> Array:
        """The residual in standard deviations, at unit precision and dispersion."""

    @abstractmethod
    def saturated(self, y: Array) -> Array:
        """The least loss that any η gives."""

    @abstractmethod
    def start(self, y: Array, average: Array) -> Array:
        """A rough η for each row, given the average of `outcome`."""

    @abstractmethod
    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        """A simulated response."""

    def outcome(self, y: Array) -> Array:
        """The response on the scale of `mean`."""
        return y

    def escapes(self, y: Array) -> Array | None:
        """The ways in which η can run to infinity while no row's likelihood falls, or None if it can't.

        A move d of a row's predictors qualifies when `escapes[row] @ d >= 0`; the shape is (n, rules, m).
        """
        return None

    def expected_excess(self, precision: Array) -> Array:
        """Half the mean deviance of a row with this weight over φ. Matching it to the data estimates φ."""
        raise NotImplementedError(f"the {self.name} family has a dispersion, and must say how to estimate it")

    def common_loss(self, average: Array) -> float:
        """The mean loss when all rows share the best η, for a loss that is linear in the outcome."""
        return float(self.saturated(np.atleast_1d(average))[0])

    def deviance(self, y: Array, eta: Array) -> Array:
        """Twice the loss beyond the least possible, at unit precision."""
        return 2 * np.maximum(self.expand(y, eta).loss - self.saturated(y), 0)

    def logdensity(
        self,
        y: Array,
        eta: Array,
        weight: Array | None = None,
        trials: Array | None = None,
        dispersion: float = 1.0,
    ) -> Array:
        """Each row's log-density, constants included."""
        loss = scaled(self.expand(y, eta).loss, product(weight, trials))
        return self.constant(y, weight, trials, dispersion) - loss / dispersion


@dataclass(frozen=True)
class ScalarFamily(Family):
    """An exponential family with one predictor, whose derivatives follow from its link and variance."""

    @property
    def curve(self) -> Link:
        return LINKS[self.link]

    @abstractmethod
    def loss(self, y: Array, mu: Array) -> Array:
        """The loss as a function of the mean."""

    @abstractmethod
    def variance(self, mu: Array) -> Array:
        """V(μ), at unit precision and dispersion."""

    @abstractmethod
    def variance_slope(self, mu: Array) -> Array:
        """dV/dμ."""

    @abstractmethod
    def cdf(self, y: Array, eta: Array, precision: Array | float, dispersion: float) -> Array:
        """The probability of a response of `y` or less. Precision is a binomial's number of trials."""

    def expand(self, y: Array, eta: Array) -> Expansion:
        mu, slope = self.mean(eta), self.slope(eta)
        pull = slope / self.variance(mu)
        score = (y - mu) * pull
        curvature = slope * pull - score * (self.curve.bend(eta) - pull * self.variance_slope(mu))
        return Expansion(self.loss(y, mu), score, curvature)

    def information(self, eta: Array) -> Array:
        return self.slope(eta) ** 2 / self.variance(self.mean(eta))

    def information_trend(self, eta: Array, variance: Array) -> Array:
        return variance * self.information(eta) * (2 * self.curve.bend(eta) - self.variance_trend(eta))

    def curvature_slope(self, y: Array, eta: Array) -> Array:
        """The derivative in η of the observed curvature, which the gradient of a mixed model needs."""
        raise NotImplementedError(f"the {self.name} family has no mixed model")

    def variance_trend(self, eta: Array) -> Array:
        """The derivative of log V in η."""
        mu = self.mean(eta)
        return self.slope(eta) * self.variance_slope(mu) / self.variance(mu)

    def mean(self, eta: Array) -> Array:
        return self.curve.inverse(eta)

    def predictor_of(self, mean: Array) -> Array:
        return self.curve.forward(mean)

    def slope(self, eta: Array) -> Array:
        return self.curve.slope(eta)

    def pearson(self, y: Array, eta: Array) -> Array:
        mu = self.mean(eta)
        return (y - mu) / np.sqrt(self.variance(mu))

    def saturated(self, y: Array) -> Array:
        return self.loss(y, y)
