"""Quasi-likelihoods, and the binomial's log and identity links. The values are R's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import stdtr

import linstat
from linstat.models.adoption.subject import as_fit
from tests.reference.clusters import DATA, R
from tests.reporting import printed

MODELS = {
    "flows": ("flow", {"family": "quasipoisson"}),
    "rates": ("k", {"family": "quasipoisson", "exposure": "size", "weights": "w"}),
    "shares": ("share", {"family": "quasibinomial"}),
    "probit": ("share", {"family": "quasibinomial", "link": "probit"}),
    "trials": ("k", {"family": "quasibinomial", "trials": "trials"}),
    "ratio": ("risk", {"family": "binomial", "link": "log"}),
    "difference": ("risk", {"family": "binomial", "link": "identity"}),
}


def fit_of(name, data=DATA, **more):
    response, options = MODELS[name]
    return linstat.glm(f"{response} ~ x + z + shift", data, **options, **more)


@pytest.mark.parametrize("name", MODELS)
def test_against_r(name):
    fit, expected = fit_of(name), R["glm"][name]
    columns, values = ["estimate", "se", "p"], fit.statistics()
    assert_allclose(fit.coefficients()[columns].T, [expected[key] for key in columns], rtol=2e-6)
    assert_allclose(values[["deviance", "null_deviance"]], expected["deviance"])
    assert_allclose(fit_of(name, cov="HC0").se, expected["HC0"], rtol=1e-6)
    if not fit.family.is_quasi:
        assert fit.loglik == pytest.approx(expected["loglik"])
        return
    assert values["dispersion"] == pytest.approx(expected["dispersion"])
    assert_allclose(fit.anova()["p"], expected["terms"], rtol=1e-6)
    assert values[["loglik", "aic", "bic", "null_loglik"]].isna().all() and "AIC nan" not in str(fit)
    # R's profile is cut at z, and interpolated.
    level = 2 * stdtr(245, 1.959964) - 1
    assert_allclose(
        fit.coefficients(level, "profile").loc["x", ["lower", "upper"]], expected["profile"], rtol=2e-4
    )


@pytest.mark.parametrize("name", ["rates", "trials", "ratio", "difference"])
def test_they_are_verified_saved_and_translated(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fit_of(name)
    assert {check.status for check in linstat.verify(fit)} == {"agrees"}
    linstat.save(fit, "fit.json")
    assert str(linstat.load("fit.json")) == str(fit)
    assert not printed.statsmodels_faults(fit)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_an_amount_moves_only_the_intercept(unit):
    plain, other = fit_of("flows"), fit_of("flows", DATA.assign(flow=DATA["flow"] * unit))
    assert_allclose(other.coefficients()[1:], plain.coefficients()[1:], rtol=1e-7)
    assert_allclose(other.anova(), plain.anova(), rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"cluster": ["firm", "year"]}, {"sampling_weights": "w"}])
def test_flows_take_absorbed_effects(options):
    by_firm = DATA.groupby("firm")["flow"]
    data = DATA[(by_firm.transform("size") > 1) & (by_firm.transform("sum") > 0)]
    absorbed = linstat.glm("flow ~ x + z | firm + year", DATA, family="quasipoisson", **options)
    dummies = linstat.glm("flow ~ x + z + C(firm) + C(year)", data, family="quasipoisson", **options)
    assert_allclose(absorbed.coefficients(), dummies.coefficients().loc[["x", "z"]], rtol=1e-6)
    assert not linstat.verify(absorbed).disagreeing


def test_a_named_event_may_be_quasibinomial():
    data = DATA.assign(b=np.where(DATA["b"], "up", "down"))
    fit = linstat.glm("b ~ x", data, family="quasibinomial", event="up")
    assert_allclose(fit.probabilities(), linstat.logistic("b ~ x", data, event="up").probabilities())
    assert all(finding.computed for finding in linstat.diagnose(fit))


def test_refusals_point_the_way():
    for formula, family, words in (
        ("flow ~ x", "poisson", "quasipoisson"),
        ("share ~ x", "binomial", "quasibinomial"),
        ("y ~ x", "quasipoisson", "numbers from zero"),
        ("I(100 * share) ~ x", "quasibinomial", "percentage"),
    ):
        with pytest.raises(linstat.DataError, match=words):
            linstat.glm(formula, DATA, family=family)
    with pytest.raises(linstat.DataError, match="no distribution"):
        fit_of("flows").intervals(kind="prediction")
    with pytest.raises(linstat.SeparationError, match=r"shift\[night\].*infinite. Drop"):
        fit_of("flows", DATA.assign(flow=DATA["flow"] * (DATA["shift"] != "night")))


@pytest.mark.parametrize(
    ("link", "y", "words"),
    [
        ("log", [0, 1, 0, 0, 1, 1, 1, 1], "is 1 in row 7,"),
        ("identity", [0, 0, 0, 1, 0, 1, 1, 1], "is 0 or 1 in rows 0 and 7,"),
        ("identity", [0, 0, 0, 0, 1, 0, 1, 0], "is 0 in row 0,"),
    ],
)
def test_a_maximum_on_the_edge_is_named(link, y, words):
    with pytest.raises(linstat.SeparationError, match=f"on the boundary.*{words}"):
        linstat.glm("y ~ x", pd.DataFrame({"x": range(8), "y": y}), family="binomial", link=link)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_maximum_beside_the_edge_is_found(link):
    data = {"g": list("abc"), "k": [1, 500, 999_999], "n": [10**7, 1000, 10**6]}
    fit = linstat.glm("k ~ g", data, family="binomial", link=link, trials="n")
    assert_allclose([fit.predict()[0], 1 - fit.predict()[2]], [1e-7, 1e-6], rtol=1e-5)
    assert fit.ratio_kind == {"log": "risk ratio", "identity": None}[link]


def test_statsmodels_results_carry_over():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    for formula, family in (
        ("flow ~ x + z", sm.families.Poisson()),
        ("share ~ x + z", sm.families.Binomial()),
    ):
        theirs = smf.glm(formula, DATA, family=family).fit(scale="X2")
        ours = as_fit(theirs, "verify")
        assert ours.family.is_quasi
        assert_allclose(ours.se, theirs.bse, rtol=1e-5)
    groups = {"groups": DATA[["firm", "year"]].to_numpy()}
    robust = smf.glm("flow ~ x", DATA, family=sm.families.Poisson()).fit(cov_type="cluster", cov_kwds=groups)
    for theirs in (smf.ols("y ~ x + z", DATA).fit(cov_type="cluster", cov_kwds=groups), robust):
        ours = as_fit(theirs, "verify")
        assert ours.options["cluster"] == ["firm", "year"] and "two-way" in " ".join(
            ours.account.origin.notes
        )
        assert_allclose(ours.se, theirs.bse, rtol=0.1)
    assert ours.family.is_quasi and np.isnan(ours.aic)
