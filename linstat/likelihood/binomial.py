"""The binomial family. Its response is 0/1, or the share of a row's trials that were events."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from linstat.core.block import scaled
from linstat.core.types import Array
from linstat.likelihood.family import ScalarFamily
from linstat.likelihood.row import Expansion


@dataclass(frozen=True)
class Binomial(ScalarFamily):
    """Events among trials. It works from the link's tails, because 1 - μ rounds to zero long before it is."""

    link: str = "logit"

    name = "binomial"
    is_binary = True
    links = ("logit", "probit", "cloglog", "log", "identity")
    support = "events, or counts of events among trials"
    discrete = True

    def expand(self, y: Array, eta: Array) -> Expansion:
        if self.link == "logit":  # measured from the likelier outcome, in half the operations
            odds, miss = np.exp(-np.abs(eta)), y - ~np.signbit(eta)
            likelier = 1 / (1 + odds)
            rarer = odds * likelier
            return Expansion(np.log1p(odds) - miss * eta, miss + np.copysign(rarer, eta), rarer * likelier)
        (log_p, log_q, rise, fall), bend, rest = self._tails(eta), self.curve.bend(eta), 1 - y
        curvature = y * rise * (rise - bend) + rest * fall * (fall + bend)
        return Expansion(-(y * log_p + rest * log_q), y * rise - rest * fall, curvature)

    def curvature_slope(self, y: Array, eta: Array) -> Array:
        if self.has_edge:
            return super().curvature_slope(y, eta)
        if self.link == "logit":
            lean = np.tanh(eta / 2)
            return lean * (lean**2 - 1) / 4
        (_, _, rise, fall), bend = self._tails(eta), self.curve.bend(eta)
        turn = -1 if self.link == "probit" else bend - 1  # the bend's own derivative
        of_event = rise * ((bend - rise) * (2 * rise - bend) - turn)
        return y * of_event + (1 - y) * fall * ((fall + bend) * (2 * fall + bend) + turn)

    def information(self, eta: Array) -> Array:
        if self.link == "logit":
            return (odds := np.exp(-np.abs(eta))) / (1 + odds) ** 2
        _, _, rise, fall = self._tails(eta)
        return rise * fall

    def predictor_of(self, mean: Array) -> Array:
        return self.curve.forward(np.clip(mean, 1e-15, 1 - 1e-15))

    def variance_trend(self, eta: Array) -> Array:
        _, _, rise, fall = self._tails(eta)
        return rise - fall

    def pearson(self, y: Array, eta: Array) -> Array:
        log_odds = eta if self.link == "logit" else np.subtract(*self._tails(eta)[:2])
        root_odds = np.exp(np.clip(log_odds / 2, -300, 300))
        return y / root_odds - (1 - y) * root_odds

    def loss(self, y: Array, mu: Array) -> Array:
        return -(special.xlogy(y, mu) + special.xlogy(1 - y, 1 - mu))

    def saturated(self, y: Array) -> Array:
        return super().saturated(y) if (y * (1 - y)).any() else np.zeros_like(y)

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu)

    def variance_slope(self, mu: Array) -> Array:
        return 1 - 2 * mu

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        if trials is None:
            return np.zeros_like(y)
        events = np.round(y * trials)
        return scaled(-np.log1p(trials) - special.betaln(events + 1, trials - events + 1), weight)

    def in_support(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)

    def escapes(self, y: Array) -> Array | None:
        if self.link == "identity":
            return None
        if self.link == "log":  # a probability can fall for ever, but not rise
            return np.stack([1.0 * (y > 0), -np.ones_like(y)], axis=1)[:, :, None]
        # An event resists a fall, and a non-event resists a rise.
        return np.stack([1.0 * (y > 0), -1.0 * (y < 1)], axis=1)[:, :, None]

    def start(self, y: Array, average: Array) -> Array:
        return np.full(len(y), self.predictor_of(average))

    def cdf(self, y: Array, eta: Array, precision: Array | float, dispersion: float) -> Array:
        trials = np.round(precision)
        events = np.floor(y * trials + 1e-9)
        inside = np.clip(events, 0, trials - 1)
        below = special.betaincc(inside + 1, trials - inside, self.mean(eta))
        return np.where(events < 0, 0, np.where(events >= trials, 1, below))

    def draw(
        self, eta: Array, rng: np.random.Generator, precision: Array | float, dispersion: float
    ) -> Array:
        trials = np.round(precision).astype(int)
        return rng.binomial(trials, self.mean(eta)) / trials

    def _tails(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        assert self.curve.tails is not None
        return self.curve.tails(eta)
