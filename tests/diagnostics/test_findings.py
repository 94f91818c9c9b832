"""What the findings say of famous data, and what they must not say."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import linstat
from linstat.diagnostics.collinearity import inflation


def concerns(fit):
    return [finding.name for finding in linstat.diagnose(fit).concerns]


def summary(fit):
    return {
        f.name: (f.severity, pytest.approx(f.consequence, rel=1e-5, abs=1e-9)) for f in linstat.diagnose(fit)
    }


def test_duncans_minister_and_conductor(real):
    fit = linstat.ols("prestige ~ income + education", real("carData", "Duncan"), id="index")
    (finding,) = linstat.diagnose(fit).concerns
    assert finding.message.startswith("Without rows minister and conductor, income goes from 0.60 to 0.87")
    page = linstat.report(fit, verify=False).html
    assert finding.message in page and "linstat.omit(data, [6, 16])" in page and "0.867" in page


@pytest.mark.parametrize(
    ("which", "expected"), [(1, []), (2, ["nonlinearity"]), (3, ["influence"]), (4, ["influence"])]
)
def test_anscombes_quartet(real, which, expected):
    fit = linstat.ols(f"y{which} ~ x{which}", real("datasets", "anscombe"))
    assert concerns(fit) == expected
    first = linstat.diagnose(fit)[0]
    assert {
        1: first.severity == "ok",
        2: "x2^2" in first.message,
        3: "row 3" in first.message,
        4: "row 8" in first.message,
    }[which]


@pytest.mark.parametrize(
    ("item", "formula", "rows"),
    [("starsCYG", "log.light ~ log.Te", [11, 20, 30, 34]), ("hbk", "Y ~ .", [*range(1, 11)])],
)
def test_masked_groups_are_found_whole(real, item, formula, rows):
    fit = linstat.ols(formula, real("robustbase", item))
    first = linstat.diagnose(fit)[0]
    assert (first.name, list(first.remedy.call.omit)) == ("influence", rows)
    assert (fit.observations()["cooks_d"].loc[rows] < 1).all()


def test_a_logarithm_is_offered_where_it_fits_best(real):
    fit = linstat.ols("prestige ~ income + education + type", real("carData", "Prestige"))
    assert linstat.diagnose(fit)[0].remedy.call.formula == "prestige ~ log(income) + education + type"


def test_slight_faults_are_no_concern_however_clear():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000)
    y = x + 0.05 * x**2 + rng.standard_t(12, len(x)) * np.exp(0.08 * x)
    findings = linstat.diagnose(linstat.ols("y ~ x", {"x": x, "y": y}))
    assert {f.name for f in findings if f.severity == "note"} == {
        "nonlinearity",
        "unequal_variance",
        "non_normality",
    }
    assert not findings.concerns and "random sample of 10,000" in findings.named("nonlinearity").message


def test_what_a_fit_corrects_is_no_concern():
    rng = np.random.default_rng(1)
    x, g = rng.normal(size=400), np.arange(400) % 80
    data = {"x": x, "g": g, "w": np.exp(-1.2 * x), "y": x + rng.normal(size=400) * np.exp(0.6 * x)}
    data["k"] = rng.poisson(np.exp(2 + x / 3) * rng.gamma(4, 0.25, 400))
    assert "unequal_variance" in concerns(linstat.ols("y ~ x", data))
    assert concerns(linstat.glm("k ~ x", data, family="poisson"))[0] == "overdispersion"
    for options in ({"cov": "HC1"}, {"cluster": "g"}, {"weights": "w"}):
        assert concerns(linstat.ols("y ~ x", data, **options)) == []
    for options in ({"family": "poisson", "cov": "HC0"}, {"family": "negative_binomial"}):
        assert concerns(linstat.glm("k ~ x", data, **options)) == []


def test_robust_errors_do_not_hide_a_gross_error(real):
    fit = linstat.ols("weight ~ height + sex", real("carData", "Davis"), cov="HC3")
    assert concerns(fit) == ["influence"] and 12 in linstat.diagnose(fit)[0].remedy.call.omit


@pytest.mark.parametrize("noise", [1, 0])
@pytest.mark.parametrize("error", [40, 1e9])
def test_a_gross_error_amid_the_predictors_is_named(error, noise):
    x, y = np.linspace(-1, 1, 201), noise * np.random.default_rng(0).normal(size=201)
    y[100] = error
    (finding,) = linstat.diagnose(linstat.ols("y ~ x", {"x": x, "y": x + y})).concerns
    assert (finding.name, finding.remedy.call.omit) == ("influence", (101,))


def test_an_exposure_is_respected():
    rng = np.random.default_rng(2)
    x, years = rng.normal(size=300), rng.lognormal(size=300)
    data = {"x": x, "years": years, "y": rng.poisson(years * np.exp(1 + x / 2))}
    assert concerns(linstat.glm("y ~ x", data, family="poisson", exposure="years")) == []
    assert "overdispersion" in concerns(linstat.glm("y ~ x", data, family="poisson"))


def test_clustered_errors_are_not_taken_for_a_curve():
    found = 0
    for seed in range(10):
        rng, g = np.random.default_rng(seed), np.arange(1000) % 50
        x = rng.normal(size=50)[g]
        data = {"x": x, "g": g, "y": x + 2 * rng.normal(size=50)[g] + rng.normal(size=1000)}
        found += "nonlinearity" in concerns(linstat.ols("y ~ x", data, cluster="g"))
    assert found <= 1


def test_a_power_or_an_interaction_is_not_collinearity():
    rng = np.random.default_rng(3)
    x, z = rng.uniform(1990, 2020, (2, 200))
    fit = linstat.ols("y ~ x * z + I(x^2)", {"x": x, "z": z, "y": rng.normal(size=200)})
    finding = linstat.diagnose(fit).named("collinearity")
    assert finding.severity == "ok" and inflation(fit)["gvif"].min() > 1000
    assert list(finding.table.index) == ["x", "z"] and finding.table["gvif"].max() < 1.1


def test_a_multinomial_curve_is_found():
    rng = np.random.default_rng(4)
    x = rng.normal(size=500)
    y = (np.column_stack([0 * x, x, x**2 - 1]) + rng.gumbel(size=(500, 3))).argmax(axis=1)
    assert concerns(linstat.multinomial("y ~ x", {"x": x, "y": y}))[0] == "nonlinearity"
    assert concerns(linstat.multinomial("y ~ x + I(x^2)", {"x": x, "y": y})) == []


@pytest.mark.parametrize(
    ("model", "response", "options"),
    [("ols", "y", {}), ("logistic", "b", {}), ("glm", "k", {"family": "poisson"})],
)
def test_frequencies_are_repeated_rows(model, response, options):
    rng = np.random.default_rng(5)
    x, z = rng.normal(size=(2, 150))
    data = pd.DataFrame({"x": x, "z": z + 3 * x, "f": rng.integers(1, 4, 150)})
    data = data.assign(y=x**2 + rng.exponential(size=150), b=rng.random(150) < 0.3, k=rng.poisson(np.exp(z)))
    fit = getattr(linstat, model)
    short = summary(fit(f"{response} ~ x + z", data, frequencies="f", **options))
    long = summary(fit(f"{response} ~ x + z", data.loc[data.index.repeat(data["f"])], **options))
    del short["influence"], long["influence"]  # a row can only be left out with all its copies
    assert short == long


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([1e-6, 1.0, 1e7]), st.sampled_from([1e-5, -1.0, 1e8]))
def test_units_and_the_order_of_rows_do_not_matter(seed, x_unit, y_unit):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 120))
    y, order = x + z**2 / 2 + rng.standard_t(3, 120) * np.exp(x / 3), rng.permutation(120)
    other = {"x": x[order] * x_unit, "z": z[order], "y": y[order] * y_unit}
    assert summary(linstat.ols("y ~ x + z", {"x": x, "z": z, "y": y})) == summary(
        linstat.ols("y ~ x + z", other)
    )


def test_diagnosing_imports_nothing_slow():
    script = """
import sys, numpy as np, linstat
x = np.linspace(-2, 2, 99)
linstat.diagnose(linstat.ols("y ~ x", {"x": x, "y": x * x + np.sin(99 * x)}))
linstat.diagnose(linstat.logistic("y ~ x", {"x": x, "y": np.sin(99 * x) > x / 3}))
print([name for name in ("scipy.stats", "numba", "statsmodels", "matplotlib") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(("model", "has_errors"), [("ols", True), ("ridge", True), ("lasso", False)])
def test_missing_rows_are_said_to_cost_standard_errors_only_where_there_are_some(model, has_errors):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    fit = getattr(linstat, model)("y ~ x", {"x": np.where(noise > 1, np.nan, x), "y": x + noise})
    assert ("standard errors" in linstat.diagnose(fit).named("missing_data").message) == has_errors
