"""A slip in a solver's mathematics, or in a formula on the page, is caught."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import linstat
from linstat.likelihood.catalogue import FAMILIES
from linstat.models.catalogue import located
from linstat.verification import regression
from linstat.verification.derivation import densities
from linstat.verification.derivation.sheet import Sheet
from linstat.verification.derivation.simulation import experiment_for
from linstat.verification.derivation.symbolic import evaluate

EVERY_FAMILY = [("glm", name, link) for name, family in FAMILIES.items() for link in family.links]
EVERY_FAMILY = [each for each in EVERY_FAMILY if each[1] != "quasibinomial" or each[2] == "logit"]
EVERY_FAMILY.append(("multinomial", None, None))
SLIPS = {"sign": lambda v: -v, "half": lambda v: v / 2, "constant": lambda v: v + 0.1}


def steps_of(fit):
    derivations = [name for name in fit.spec.checks if not name.startswith(("crosscheck.", "table."))]
    return [check for name in derivations for check in located("verification", name)(fit) if check.step]


def failing(fit):
    return {check.name for check in steps_of(fit) if check.status == "disagrees"}


@pytest.fixture
def no_statsmodels(monkeypatch):
    monkeypatch.setattr(regression, "cross_checks", lambda fit, found: [])


@pytest.mark.parametrize("subject", EVERY_FAMILY)
def test_a_slip_in_any_family_is_caught(subject, monkeypatch, no_statsmodels):
    fit = experiment_for(*subject).fit
    kind = type(fit.family)
    expand, constant, information = kind.expand, kind.constant, kind.information
    assert not linstat.verify(fit).disagreeing
    for slip in SLIPS.values():
        for part, caught in [
            ("loss", "Log-density"),
            ("score", "Score of a row"),
            ("curvature", "nformation"),
        ]:

            def slipped(self, y, eta, part=part, slip=slip):
                right = expand(self, y, eta)
                return right._replace(**{part: slip(getattr(right, part))})

            with monkeypatch.context() as patch:
                patch.setattr(kind, "expand", slipped)
                assert any(caught in check.name for check in linstat.verify(fit).disagreeing)
    with monkeypatch.context() as patch:
        patch.setattr(kind, "information", lambda self, eta: information(self, eta) / 2)
        assert any("nformation" in name for name in failing(fit))
    monkeypatch.setattr(kind, "constant", lambda *given: constant(*given) + 0.1)
    assert "Log-density" in failing(fit)


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson", "negative_binomial", "binomial"])
def test_a_fit_made_without_its_constants_is_caught_twice(family, monkeypatch, small):
    monkeypatch.setattr(FAMILIES[family], "constant", lambda self, y, *rest: np.zeros(len(y)))
    monkeypatch.setattr(
        "linstat.solvers.glm.least_squares.gaussian_loglik", lambda rss, n, _: -n * np.log(rss / n) / 2
    )
    trials = {"trials": "m"} if family == "binomial" else {}
    fit = linstat.glm("y ~ x", small.assign(m=20), family=family, **trials)
    wrong = {(check.name, check.against) for check in linstat.verify(fit).disagreeing}
    assert {("Log-likelihood", "statsmodels"), ("Maximised log-likelihood", "derivation")} <= wrong


def other_fits(small):
    yield linstat.logistic("q ~ x", small, firth=True, cov="HC1")
    yield linstat.ols("y ~ x", small, weights="w", cluster="g")
    yield linstat.glm("y ~ x", small, family="negative_binomial", frequencies="w")
    for model in ("ols", "multinomial", "ridge", "lda", "local"):
        yield experiment_for(model).fit
    yield linstat.elastic_net("y ~ x + b", small, penalty=2.5)
    yield experiment_for("glm", "gamma").fit


def test_no_displayed_formula_can_be_wrong_and_pass(small, monkeypatch, no_statsmodels):
    """Each equation in turn is halved as it is written down."""
    let = Sheet.let
    for fit in other_fits(small):
        lines = [
            line for step in dict.fromkeys(check.step for check in steps_of(fit)) for line in step.formulas
        ]
        assert len(lines) > 5 and not failing(fit)
        for line in lines:

            def halving(self, symbol, right, *rest, line=line, **named):
                value = let(self, symbol, right, *rest, **named)
                if self.lines[-1] == line:
                    self.values[symbol] = value = np.divide(value, 2)
                return value

            monkeypatch.setattr(Sheet, "let", halving)
            assert failing(fit), (fit.model, line)
        monkeypatch.setattr(Sheet, "let", let)


@pytest.mark.parametrize(
    ("family", "y", "known"),
    [
        ("gaussian", 1.5, stats.norm(0.4, np.sqrt(0.3 / 2)).logpdf(1.5)),
        ("gamma", 1.5, stats.gamma(2 / 0.3, scale=0.4 * 0.3 / 2).logpdf(1.5)),
        ("binomial", 0.6, 2 * stats.binom(5, 0.4).logpmf(3)),
        ("poisson", 3.0, 2 * stats.poisson(0.4).logpmf(3)),
        ("negative_binomial", 3.0, 2 * stats.nbinom(1 / 0.3, 1 / (1 + 0.3 * 0.4)).logpmf(3)),
    ],
)
def test_the_densities_are_scipys(family, y, known):
    derived = densities.derive(family, FAMILIES[family].links[0], True, True)
    values = {
        densities.y: y,
        densities.mu: 0.4,
        densities.weight: 2,
        densities.trials: 5,
        derived.nuisance: 0.3,
    }
    assert evaluate(derived.logdensity, values) == pytest.approx(known, rel=1e-13)
    assert np.log(evaluate(derived.density, values)) == pytest.approx(known, rel=1e-13)


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(3)
    x, z = rng.normal(size=(2, 90))
    data = pd.DataFrame({"x": 1e6 + x, "z": 1e-5 * (z + x), "g": rng.choice(list("abc"), 90), "o": z / 9})
    return data.assign(y=x + rng.normal(size=90), b=x + rng.normal(size=90) > 0, n=rng.poisson(np.exp(x / 2)))


@pytest.mark.parametrize("model", [linstat.ridge, linstat.lasso, linstat.elastic_net])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z + g", {}),
        ("y ~ 0 + z + g", {"standardize": False, "offset": "o"}),
        ("b ~ x + z + g", {"family": "binomial"}),
        ("n ~ x + z", {"family": "poisson", "offset": "o"}),
    ],
)
def test_penalised_derivations_hold_and_can_fail(awkward, model, formula, options):
    fit = model(formula, awkward, **options, **{"k" if model is linstat.ridge else "penalty": 0.02})
    assert {check.status for check in steps_of(fit)} == {"agrees"}
    assert failing(replace(fit, beta=fit.beta * 1.001))


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.3}, {"priors": "equal"}])
def test_fishers_directions_give_the_gaussian_rule(awkward, options):
    fit = linstat.lda("g ~ x + z + y + I(2 * y)", awkward, **options)
    assert {check.status for check in steps_of(fit)} == {"agrees"}
    wrong = replace(fit, solution=replace(fit.solution, whitening=fit.solution.whitening * 1.001))
    assert "They give the Gaussian rule" in failing(wrong)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {"span": 0.5, "degree": 2}),
        ("y ~ x", {"span": 1.5, "kernel": "gaussian", "robust": True}),
        ("y ~ x + z + g", {"bandwidth": 3.0}),
        ("y ~ log(x)", {"bandwidth": 1e-6, "kernel": "tricube", "degree": 0}),
    ],
)
def test_a_local_fit_maximises_its_weighted_likelihood(awkward, formula, options):
    assert {check.status for check in steps_of(linstat.local(formula, awkward, **options))} == {"agrees"}
