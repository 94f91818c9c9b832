"""Weights in a binomial or count model are a sample's, and their scale changes nothing."""

import numpy as np
import pandas as pd
import pytest

import linstat

FAMILIES = [("b", "binomial", False), ("b", "binomial", True), ("k", "poisson", False)]
FAMILIES += [("k", "negative_binomial", False)]


@pytest.fixture
def sample():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.normal(size=80), "g": list("abcd") * 20, "w": rng.uniform(1, 9, 80)})
    return data.assign(
        b=(rng.logistic(size=80) < data["x"]) * 1, k=rng.poisson(rng.gamma(2, np.exp(data["x"] / 2)))
    )


def test_the_default_is_svyglm(small):
    """summary(svyglm(..., svydesign(~1, weights = ~w, data = small))), with epsilon = 1e-14."""
    logit = linstat.glm("b ~ x", small, family="binomial", weights="w").coefficients()
    counts = linstat.glm("k ~ x", small, family="poisson", weights="w").coefficients()
    np.testing.assert_allclose(
        logit.loc["x", ["estimate", "se", "p"]], [0.835088094, 0.496574892, 0.143621982], rtol=1e-6
    )
    np.testing.assert_allclose(
        counts.loc["x", ["estimate", "se", "p"]], [0.343526128, 0.0858760888, 0.00711692227], rtol=1e-6
    )


@pytest.mark.parametrize(("response", "family", "firth"), FAMILIES)
@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "g"}])
def test_nothing_depends_on_their_scale(sample, response, family, firth, options):
    def results(scale):
        data = sample.assign(w=sample["w"] * scale)
        line, curve = (
            linstat.glm(f"{response} ~ {terms}", data, family=family, weights="w", firth=firth, **options)
            for terms in ("x", "x + I(x^2)")
        )
        both = linstat.compare(line, curve)
        tables = [curve.coefficients(), curve.anova(), curve.observations(), curve.dfbetas(), curve.effects()]
        return [*tables, curve.statistics().to_frame(), both.statistics(), both.tests()]

    for one, other in zip(results(1e-14), results(1000), strict=True):
        pd.testing.assert_frame_equal(one, other, rtol=1e-6)


def test_classical_takes_each_weight_as_it_stands(small):
    fit = linstat.glm("k ~ x", small, family="poisson", weights="w", cov="classical")
    counted = linstat.glm("k ~ x", small, family="poisson", frequencies="w")
    pd.testing.assert_frame_equal(fit.coefficients(), counted.coefficients())
    assert fit.loglik == pytest.approx(counted.loglik)
    pd.testing.assert_series_equal(linstat.glm(fit.formula, small, **fit.options).se, fit.se)


def test_effects_average_over_the_population(small):
    weighted = linstat.glm("b ~ x", small, family="binomial", weights="w")
    counted = linstat.glm("b ~ x", small, family="binomial", frequencies="w")
    pd.testing.assert_series_equal(weighted.effects()["estimate"], counted.effects()["estimate"])


def test_a_new_rows_weight_does_not_narrow_its_prediction(small):
    fit = linstat.glm("k ~ x", small, family="poisson", weights="w")
    light, heavy = fit.intervals({"x": [4, 4], "w": [1, 100]}, kind="prediction").to_numpy()
    np.testing.assert_allclose(light, heavy)


def test_it_is_verified_and_saved(sample, tmp_path):
    fit = linstat.glm("k ~ x + g", sample, family="poisson", weights="w")
    assert {check.status for check in linstat.verify(fit)} == {"agrees"}
    linstat.save(fit, tmp_path / "fit.json")
    assert str(linstat.load(tmp_path / "fit.json")) == str(fit)
