"""Every property, over every family and link."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from linstat.likelihood.catalogue import FAMILIES
from linstat.likelihood.counts import NegativeBinomial
from linstat.likelihood.multinomial import Multinomial

SCALAR = [kind(link) for kind in FAMILIES.values() for link in kind.links] + [NegativeBinomial(alpha=0.7)]
ALL = [*SCALAR, Multinomial(classes=4)]
seeds = st.integers(0, 2**32 - 1)


def rows(family, seed, size=20):
    rng = np.random.default_rng(seed)
    shape = (size, 3) if family.name == "multinomial" else size
    eta = rng.uniform(0.5, 2, shape) if family.name == "gamma" else rng.uniform(-2, 1.5, shape)
    if family.has_edge:
        eta = family.predictor_of(rng.uniform(0.1, 0.9, shape))
    return family.draw(eta, rng, 1.0, 0.5), eta


def derivative(function, eta, step=1e-5):
    if eta.ndim == 1:
        return (function(eta + step) - function(eta - step)) / (2 * step)
    return np.stack([(function(eta + d) - function(eta - d)) / (2 * step) for d in step * np.eye(3)], axis=-1)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("family", ALL, ids=repr)
@given(seed=seeds)
def test_derivatives_match_numerical_ones(family, seed):
    y, eta = rows(family, seed)
    _, score, curvature = family.expand(y, eta)
    close(score, derivative(lambda at: family.logdensity(y, at), eta))
    close(curvature, -derivative(lambda at: family.expand(y, at).score, eta))
    close(family.slope(eta), derivative(family.mean, eta))
    close(family.predictor_of(family.mean(eta)), eta)
    variance = family.information(eta[::-1])  # any symmetric weights will do
    trace = lambda at: (family.information(at) * variance).reshape(len(y), -1).sum(axis=1)  # noqa: E731
    close(family.information_trend(eta, variance), derivative(trace, eta))


@pytest.mark.parametrize("family", SCALAR, ids=repr)
@given(seed=seeds)
def test_information_is_the_curvature_at_the_mean_and_deviance_vanishes_there(family, seed):
    y, eta = rows(family, seed)
    mu = family.mean(eta)
    close(family.information(eta), family.expand(mu, eta).curvature)
    close(family.deviance(mu, eta), 0)
    close(family.pearson(y, eta), (y - mu) / np.sqrt(family.variance(mu)))


@pytest.mark.parametrize("family", [each for each in SCALAR if not each.is_quasi], ids=repr)
def test_density_and_distribution_are_scipys(family):
    _, eta = rows(family, 0)
    mu, rng, three = family.mean(eta), np.random.default_rng(1), np.full(len(eta), 3.0)
    precision = 1.0 if family.name in ("poisson", "negative_binomial") else three
    y = family.draw(eta, rng, precision, 0.5)
    if family.has_dispersion:
        law = stats.norm(mu, np.sqrt(0.5 / 3)) if family.name == "gaussian" else stats.gamma(6, scale=mu / 6)
        close(family.logdensity(y, eta, weight=three, dispersion=0.5), law.logpdf(y))
        close(family.cdf(y, eta, three, 0.5), law.cdf(y))
        return
    alpha, trials = getattr(family, "alpha", 0), three if family.name == "binomial" else None
    counts = stats.nbinom(1 / alpha, 1 / (1 + alpha * mu)) if alpha else stats.poisson(mu)
    law, seen = (counts, y) if trials is None else (stats.binom(3, mu), np.round(3 * y))
    close(family.logdensity(y, eta, trials=trials), law.logpmf(seen))
    close(family.cdf(y, eta, precision, 1.0), law.cdf(seen))


@pytest.mark.parametrize("name", ["quasipoisson", "quasibinomial"])
def test_a_quasi_family_draws_with_its_mean_and_variance(name):
    family, eta = FAMILIES[name](), np.full(40_000, 0.4)
    y, mu = family.draw(eta, np.random.default_rng(0), 2.0, 0.5), family.mean(eta[0])
    assert [y.mean(), y.var()] == pytest.approx([mu, family.variance(mu) / 4], rel=0.03)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_binomial_tails_stay_finite(link):
    family, eta = FAMILIES["binomial"](link), np.array([-900.0, -40, 40, 900])
    for y in (np.zeros(4), np.ones(4)):
        assert np.isfinite(family.expand(y, eta)).all()
        assert np.isfinite([family.pearson(y, eta), family.information(eta)]).all()


def test_the_score_in_alpha_is_smooth_down_to_the_poisson():
    y, eta = rows(NegativeBinomial(alpha=0.7), 0)
    at = lambda alpha: NegativeBinomial(alpha=alpha).logdensity(y, eta)  # noqa: E731
    close(NegativeBinomial(alpha=0.7).alpha_score(y, eta), (at(0.7 + 1e-5) - at(0.7 - 1e-5)) / 2e-5)
    near, limit = (NegativeBinomial(alpha=alpha).alpha_score(y, eta) for alpha in (1e-7, 0))
    np.testing.assert_allclose(near, limit, rtol=1e-4, atol=1e-5)
