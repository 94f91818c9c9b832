"""The multinomial family: a softmax over classes, where class 0 is the reference and has η = 0."""

from dataclasses import dataclass

import numpy as np

from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.likelihood.row import Expansion


@dataclass(frozen=True)
class Multinomial(Family):
    """One of `classes` unordered outcomes, given by its code."""

    link: str = "logit"
    classes: int = 2

    name = "multinomial"
    links = ("logit",)
    has_classes = True
    support = "classes"

    @property
    def predictors(self) -> int:
        return self.classes - 1

    def expand(self, y: Array, eta: Array) -> Expansion:
        logs = self._log_chances(eta)
        chances, seen = np.exp(logs), self.outcome(y).T
        return Expansion(-(seen * logs).sum(axis=0), (seen - chances)[1:].T, _covariance(chances[1:]))

    def information(self, eta: Array) -> Array:
        return _covariance(np.exp(self._log_chances(eta))[1:])

    def information_trend(self, eta: Array, variance: Array) -> Array:
        pull = np.einsum("nii->ni", variance) - 2 * np.einsum("nij,nj->ni", variance, self.mean(eta)[:, 1:])
        return np.einsum("nij,nj->ni", self.information(eta), pull)

    def mean(self, eta: Array) -> Array:
        """The probability of every class, the reference first."""
        return np.exp(self._log_chances(eta)).T

    def predictor_of(self, mean: Array) -> Array:
        logs = np.log(np.maximum(mean, 1e-300))
        return logs[:, 1:] - logs[:, :1]

    def slope(self, eta: Array) -> Array:
        return _covariance(self.mean(eta).T)[:, :, 1:]

    def slope_sums(self, eta: Array, columns: Array) -> Array:
        chances = self.mean(eta).T
        sums = np.array([-(chances * column) @ chances.T for column in columns.T])
        np.einsum("jkk->jk", sums)[...] = 0
        np.einsum("jkk->jk", sums)[...] = -sums.sum(axis=2)  # since the probabilities add up to one
        return sums[:, :, 1:]

    def pearson(self, y: Array, eta: Array) -> Array:
        """The root of the row's chi-square, which has no sign."""
        return np.sqrt(np.expm1(np.minimum(self.expand(y, eta).loss, 600)))

    def saturated(self, y: Array) -> Array:
        return np.zeros(len(y))

    def common_loss(self, average: Array) -> float:
        return -float(average @ np.log(np.maximum(average, 1e-300)))

    def outcome(self, y: Array) -> Array:
        return (np.arange(self.classes)[:, None] == y).T.astype(float)

    def escapes(self, y: Array) -> Array:
        # The class that was seen must not lose ground to any other.
        corners = np.eye(self.classes)[:, 1:]
        return corners[y.astype(int), None, :] - corners

    def start(self, y: Array, average: Array) -> Array:
        return self.predictor_of(average[None]).repeat(len(y), axis=0)

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        return (rng.random((len(eta), 1)) > self.mean(eta).cumsum(axis=1)[:, :-1]).sum(axis=1)

    def _log_chances(self, eta: Array) -> Array:
        """Classes by rows: NumPy is far quicker along the long axis."""
        logs = np.zeros((self.classes, len(eta)))
        logs[1:] = eta.T
        logs -= logs.max(axis=0)
        return logs - np.log(np.exp(logs).sum(axis=0))


def _covariance(chances: Array) -> Array:
    """diag(p) - pp′ for each column p, with the rows of the data first."""
    blocks = -chances[:, None] * chances
    np.einsum("iin->in", blocks)[...] += chances
    return blocks.transpose(2, 0, 1)
