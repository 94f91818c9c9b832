"""`combine`, `means(by=)` and `effects(by=, at=)`, against car, emmeans and numerical derivatives in R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linstat
from linstat.cli.app import run

OLS, LOGIT = "y ~ arm*sex + arm*age + x + I(x^2)", "died ~ arm*sex + age + x"
WITH_ERROR, WITH_INTERVAL = ["estimate", "se"], ["estimate", "se", "lower", "upper"]


@pytest.fixture
def r(in_r):
    return in_r["inference"]


def test_functions_of_coefficients(trial, r):
    fit = linstat.ols(OLS, trial)
    texts = ["arm[b] + arm[b]:sex[m]", "-x / (2 * I(x^2))", "exp(age)^2 * sqrt(arm[c]^2 + 1)"]
    table = fit.combine(", ".join(texts))
    assert_allclose(table[WITH_ERROR], r["combine"], rtol=1e-9)
    assert list(table.index) == texts
    pd.testing.assert_frame_equal(
        fit.combine({"age": "age"}), fit.coefficients().loc[["age"]], check_names=False
    )


@pytest.mark.parametrize(
    "function",
    ["log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "expit", "plogis", "pnorm", "2^"],
)
def test_each_derivative(trial, function):
    fit = linstat.ols("y ~ age", trial, cluster="clinic")
    up, here, down = (fit.combine(f"{function}(9*age + {step})").iloc[0] for step in (1e-6, 0, -1e-6))
    assert_allclose(here["se"], abs(up["estimate"] - down["estimate"]) / 2e-6 * 9 * fit.se["age"], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exp(agee)", "no coefficient 'agee'. Did you mean 'age'"),
        ("age = 1", "not an expression"),
        ("age > 1", "not an expression"),
        ("age, ", "not an expression"),
        ("log(-age)", "undefined"),
        ("2 + 2", "does not depend"),
        ("__import__('os')", "no coefficient"),
        ("age + region[west]", "no estimate"),
        ("age + region[west] * region[north]", "no estimate"),
        (3, "takes expressions"),
    ],
)
def test_what_cannot_be_combined(trial, text, message):
    with pytest.raises(linstat.LinstatError, match=message):
        linstat.ols("y ~ age + region + site", trial).combine(text)


def test_means_in_subgroups(trial, r):
    fit = linstat.ols(OLS, trial)
    found = fit.means("arm", by="sex")
    assert_allclose(found.means, r["means"], rtol=1e-9)
    assert_allclose(
        found.contrasts[["estimate", "se", "p", "lower", "upper"]], r["contrasts"], rtol=1e-5, atol=1e-7
    )
    assert_allclose(found.test, r["interaction"], rtol=1e-8)
    assert found.contrasts.index[3] == ("m", "a - b")
    assert f"F(2, 289) = {r['interaction'][1]:.2f}" in str(found)
    assert_allclose(fit.means("arm", at={"age": [40, 60]}).means[WITH_ERROR], r["means_at"], rtol=1e-9)
    logit = linstat.logistic(LOGIT, trial).means("arm", by="sex")
    assert_allclose(logit.means, r["probabilities"], rtol=1e-8)
    assert_allclose(logit.test, r["logit_interaction"], rtol=1e-8)


def test_nested_means(trial, r):
    fit = linstat.ols("y ~ region + site + arm", trial)
    for name in ("region", "arm", "site"):
        assert_allclose(fit.means(name).means[WITH_ERROR], r["nested"][name], rtol=1e-9)
    within = fit.means("site", by="region")
    assert_allclose(within.means[WITH_ERROR], r["nested"]["site"], rtol=1e-9)
    assert len(within.contrasts) == 6 + 0 + 1
    assert "site lies within region" in str(within)
    gappy = trial.query("region != 'west' or arm != 'c'")
    assert_allclose(
        linstat.ols("y ~ region/arm", gappy).means("region").means[WITH_ERROR], r["nested"]["slash"]
    )
    crossed = linstat.ols("y ~ region*arm", gappy).means("region").means["estimate"]
    assert crossed.isna().tolist() == [False, False, True]


def test_the_shared_nested_file(shared):
    means = linstat.ols("y ~ g + site", shared / "misread" / "nested.csv").means("g").means
    assert means["estimate"].round(1).tolist() == [11.6, 13.1, 11.6]


def test_simple_effects(trial, r):
    slopes = linstat.ols(OLS, trial).effects("age", by="arm")
    assert_allclose(slopes[WITH_ERROR], r["slopes"], rtol=1e-7)
    assert_allclose(list(slopes.attrs["tests"]["age"].values()), r["slopes_differ"], rtol=1e-6)
    fit = linstat.logistic(LOGIT, trial)
    assert_allclose(fit.effects(by="sex").loc["arm[b]", WITH_ERROR], r["risks"], rtol=1e-6)
    assert_allclose(
        fit.effects(at={"age": [40, 60]}).loc[("arm[b]", 40), WITH_ERROR], r["risk_at_40"], rtol=1e-6
    )
    linked = fit.effects("arm", by="sex", scale="link")
    assert_allclose(linked.swaplevel().sort_index()[WITH_ERROR], r["log_odds"], rtol=1e-8)
    assert_allclose(linked["p_differ"], r["logit_interaction"][2], rtol=1e-8)


def test_two_risk_differences_are_tested_by_their_difference(trial):
    fit = linstat.logistic("died ~ sex * C(old)", trial.assign(old=trial["age"] > 55))
    cells = trial.groupby([trial["age"] > 55, "sex"])["died"].agg(["mean", "size"])
    z = cells["mean"] @ [1, -1, -1, 1] / np.sqrt((cells["mean"] * (1 - cells["mean"]) / cells["size"]).sum())
    assert_allclose(fit.effects("sex", by="old")["p_differ"], 2 * stats.norm.sf(abs(z)), rtol=1e-7)


def test_effects_that_cannot_differ_get_no_test(trial):
    table = linstat.ols("y ~ arm + sex + log(age)", trial).effects(by="sex", at={"age": 50})
    assert table["p_differ"].isna().all()
    assert "No test that the effects of age differ: the formula has no term" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    "model",
    [
        lambda data: linstat.multinomial("region ~ arm * sex + age", data),
        lambda data: linstat.tobit("x ~ arm * sex + age", data.assign(x=data["x"].clip(0.3)), lower=0.3),
        lambda data: linstat.glm("died ~ arm * sex + age", data, family="poisson", cluster="clinic"),
    ],
)
def test_subgroups_average_to_the_whole_in_any_model(trial, model):
    fit = model(trial)
    parts = fit.effects(["arm", "age"], by="sex")["estimate"].unstack("sex")
    whole = fit.effects(["arm", "age"])["estimate"]
    shares = trial["sex"].value_counts(normalize=True)
    assert_allclose((parts @ shares)[whole.index], whole, rtol=1e-8)
    found = fit.means("arm", by="sex", at={"age": [40, 60]})
    assert 0 < found.test["p"] < 1
    assert found.contrasts["p"].notna().all()


def test_streamed_rows_give_the_same(trial, tmp_path):
    pd.concat([trial] * 3).sort_values("site").to_csv(path := tmp_path / "trial.csv", index=False)
    whole, streamed = (
        linstat.logistic(f"{LOGIT} + region + site", path, memory=size) for size in (None, "30kB")
    )
    assert not streamed.rows.parts.in_memory
    pd.testing.assert_frame_equal(
        *(fit.effects("arm", by="site", at={"age": 50}) for fit in (whole, streamed))
    )
    pd.testing.assert_frame_equal(*(fit.means("region", by="sex").means for fit in (whole, streamed)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "sx"}, "Did you mean 'sex'"),
        ({"by": "age"}, "more than 20 values"),
        ({"at": {"age": ["old"]}}, "must be a number"),
        ({"at": {"age": []}}, "no values"),
        ({"at": {"sex": "x"}}, "no row used has that"),
        ({"at": [40]}, "as in"),
        ({"at": {"age": range(100), "x": range(100)}}, "limit is 500"),
    ],
)
def test_bad_strata(trial, options, message):
    with pytest.raises(linstat.DataError, match=message):
        linstat.ols(OLS, trial).effects(**options)


def test_on_the_command_line(trial, r, tmp_path, capsys):
    trial.to_csv(path := tmp_path / "trial.csv", index=False)
    asked = ["--combine", "arm[b] + arm[b]:sex[m]", "--means", "arm", "--effects", "--by", "sex"]
    with pytest.raises(SystemExit, match="0"):
        run(["fit", str(path), OLS, *asked, "--json"])
    found = json.loads(capsys.readouterr().out)
    assert_allclose(found["combinations"][0]["se"], r["combine"][0][1])
    assert_allclose(found["contrasts"][0]["p_differ"], r["interaction"][2])
    with pytest.raises(SystemExit, match="0"):
        run(["fit", str(path), OLS, *asked, "--at", "age=40,60", "--no-diagnose"])
    assert "arm[b]: m: 60" in capsys.readouterr().out


def test_a_number_that_is_0_or_1_changes_from_one_to_the_other():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=300), np.arange(300) % 2
    data = {"x": x, "arm": arm, "X": np.c_[x, arm], "y": rng.poisson(np.exp(2 * arm + x / 4))}
    number, matrix, factor = (
        linstat.glm(f"y ~ {terms}", data, family="poisson").effects()[["estimate", "se"]]
        for terms in ("x + arm", "X", "x + C(arm)")
    )
    assert list(number.index) == ["x", "arm"]
    np.testing.assert_allclose([number, matrix], [factor, factor], rtol=1e-7)
    fit = linstat.glm("y ~ arm", data | {"arm": np.append(arm[1:], 2)}, family="poisson")
    assert fit.effects()["estimate"].item() == pytest.approx(fit.coef["arm"] * data["y"].mean())
