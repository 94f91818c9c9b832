"""Sampling weights, declared or implied by the family: svyglm's results, whatever their scale."""

import numpy as np
import pandas as pd
import pytest

import linstat
from tests.reference.clusters import DATA, R
from tests.reporting.pages import named, section, shown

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


SURVEYED = {
    "linear": (linstat.ols, "y", {}),
    "logit": (linstat.logistic, "b", {}),
    "counts": (linstat.glm, "k", {"family": "quasipoisson"}),
    "gamma": (linstat.glm, "size", {"family": "gamma"}),
}


@pytest.mark.parametrize("name", SURVEYED)
@pytest.mark.parametrize(("units", "cluster"), [("rows", None), ("clusters", "firm")])
def test_declared_weights_give_svyglm(name, units, cluster):
    (model, response, options), expected = SURVEYED[name], R["survey"][units][name]
    fit = model(f"{response} ~ x + z + shift", DATA, sampling_weights="w", cluster=cluster, **options)
    columns = ["estimate", "se", "p"]
    np.testing.assert_allclose(fit.coefficients()[columns].T, [expected[key] for key in columns], rtol=2e-6)
    assert fit.anova().loc["shift", "p"] == pytest.approx(expected["shift"], rel=1e-6)
    assert fit.statistics()[["loglik", "aic", "bic"]].isna().all() and "nan" not in str(fit)
    assert fit.statistics()["effective_nobs"] == pytest.approx(DATA.w.sum() ** 2 / (DATA.w**2).sum())
    pd.testing.assert_series_equal(model(fit.formula, DATA, **fit.options).se, fit.se)


def test_tobit_is_svysurvreg():
    fit = linstat.tobit("seen ~ x + z", DATA, lower=0, sampling_weights="w", cluster="firm")
    np.testing.assert_allclose([fit.coef, fit.se], [R["tobit"]["estimate"], R["tobit"]["se"]], rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "formula"), [("ols", "y ~ x * shift"), ("multinomial", "shift ~ x + region")]
)
def test_summaries_are_of_the_population(model, formula):
    weighted, counted = (
        getattr(linstat, model)(formula, DATA, **{role: "size"})
        for role in ("sampling_weights", "frequencies")
    )
    factor = "shift" if model == "ols" else "region"
    for table in (lambda fit: fit.effects(), lambda fit: fit.means(factor).means):
        pd.testing.assert_series_equal(table(weighted)["estimate"], table(counted)["estimate"])
    ours, theirs = (section(fit, "data") for fit in (weighted, counted))
    assert shown(named(ours, "numbers"))[0][:3] == shown(named(theirs, "numbers"))[0][:3]
    assert [row[-1] for row in shown(named(ours, "categories"))] == [
        row[-1] for row in shown(named(theirs, "categories"))
    ]


@pytest.mark.parametrize("cluster", [None, "firm"])
def test_a_weighted_multinomial_is_verified(cluster):
    fit = linstat.multinomial("shift ~ x", DATA, sampling_weights="w", frequencies="size", cluster=cluster)
    assert {check.status for check in linstat.verify(fit)} == {"agrees"}


def test_they_are_not_taken_for_precisions():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=1000), "w": np.exp(rng.uniform(0, 3, 1000))})
    findings = linstat.diagnose(
        linstat.ols("y ~ x", data.assign(y=rng.normal(size=1000)), sampling_weights="w")
    )
    assert {
        findings.named(name).severity for name in ("unequal_variance", "non_normality", "extreme_weights")
    } == {"ok"}


def test_an_extreme_weight_is_found():
    w = DATA.w.mask(DATA.index == 3, 400)
    fit = linstat.ols("y ~ x", DATA.assign(w=w), sampling_weights="w")
    finding, size = linstat.diagnose(fit).named("extreme_weights"), f"{w.sum() ** 2 / (w**2).sum():.0f}"
    assert (
        finding.severity == "concern" and f"1 observation {400 / w.sum():.0%} of the total" in finding.message
    )
    assert f"effective sample size of {size} " in finding.message and f"sample size is {size}." in str(fit)


def test_they_exclude_precisions_and_classical_errors():
    for options, words in (({"weights": "size"}, "not both"), ({"cov": "classical"}, "wrong for sampling")):
        with pytest.raises(linstat.DataError, match=words):
            linstat.ols("y ~ x", DATA, sampling_weights="w", **options)
