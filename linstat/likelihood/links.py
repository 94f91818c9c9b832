"""Links between the mean μ and the linear predictor η."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from linstat.core.types import Array

Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Link:
    """A link, as functions of η except for `forward`."""

    name: str
    forward: Function
    inverse: Function
    slope: Function
    """dμ/dη."""
    bend: Function
    """The second derivative of μ over its first."""
    tails: Callable[[Array], tuple[Array, Array, Array, Array]] | None = None
    """For a probability: log μ, log(1 - μ), and the slope over μ and over 1 - μ, exact far into the tails."""


def _logit_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    odds = np.exp(-np.abs(eta))  # of the less likely outcome
    shared, likelier = np.log1p(odds), 1 / (1 + odds)
    # Each maximum picks 1 or the odds, several times faster than `where` would.
    p, q = likelier * np.maximum(odds, eta > 0), likelier * np.maximum(odds, eta < 0)
    return np.minimum(eta, 0) - shared, np.minimum(-eta, 0) - shared, q, p


def _normal_log_density(eta: Array) -> Array:
    return -0.5 * (eta**2 + np.log(2 * np.pi))


def _probit_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    log_p, log_q, log_slope = special.log_ndtr(eta), special.log_ndtr(-eta), _normal_log_density(eta)
    return log_p, log_q, np.exp(log_slope - log_p), np.exp(log_slope - log_q)


def _hazard(eta: Array) -> Array:
    return np.exp(np.minimum(eta, 300))  # past 300 the probability has long been 1, and squares overflow


def _cloglog_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    hazard = _hazard(eta)
    per_hazard = special.exprel(-hazard)  # μ over the hazard, which stays exact when both vanish
    return np.minimum(eta, 300) + np.log(per_hazard), -hazard, np.exp(-hazard) / per_hazard, hazard


def _log_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    rest = -np.expm1(eta)
    return eta, np.log(rest), np.ones_like(eta), np.exp(eta) / rest


def _identity_tails(eta: Array) -> tuple[Array, Array, Array, Array]:
    return np.log(eta), np.log1p(-eta), 1 / eta, 1 / (1 - eta)


LINKS = {
    link.name: link
    for link in (
        Link("identity", np.asarray, np.asarray, np.ones_like, np.zeros_like, _identity_tails),
        Link("log", np.log, np.exp, np.exp, np.ones_like, _log_tails),
        Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta: -(eta**-2), lambda eta: -2 / eta),
        Link(
            "logit",
            special.logit,
            special.expit,
            lambda eta: special.expit(eta) * special.expit(-eta),
            lambda eta: -np.tanh(eta / 2),
            _logit_tails,
        ),
        Link(
            "probit",
            special.ndtri,
            special.ndtr,
            lambda eta: np.exp(_normal_log_density(eta)),
            np.negative,
            _probit_tails,
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: -np.expm1(-_hazard(eta)),
            lambda eta: np.exp(eta - _hazard(eta)),
            lambda eta: 1 - _hazard(eta),
            _cloglog_tails,
        ),
    )
}
