"""What a finding says is what its table and its refit hold."""

import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import linstat

EXAMPLES = files("linstat.examples")
PENGUINS = str(EXAMPLES / "penguins.csv")


def test_influence_quotes_the_refit_and_a_test_that_it_overturns():
    fit = linstat.multinomial("species ~ bill_length_mm + flipper_length_mm", PENGUINS)
    finding = linstat.diagnose(fit).named("influence")
    assert finding.severity == "note"
    assert "1.70 standard errors" in finding.message and "from 0.024 to 0.199" in finding.message


@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        ("ols", "body_mass_g ~ flipper_length_mm + sex", {}),
        ("ols", "body_mass_g ~ 1", {}),
        ("ols", "body_mass_g ~ bill_depth_mm", {"cov": "HC3"}),
        ("logistic", "sex ~ body_mass_g + bill_depth_mm", {"event": "male"}),
        ("logistic", "sex ~ body_mass_g + bill_depth_mm", {"event": "male", "firth": True}),
        ("glm", "body_mass_g ~ flipper_length_mm", {"family": "gamma"}),
        ("glm", "body_mass_g ~ flipper_length_mm", {"family": "poisson"}),
        ("multinomial", "island ~ bill_length_mm", {}),
    ],
)
def test_the_quoted_shift_is_that_of_a_fit_without_the_rows(model, formula, options):
    function = getattr(linstat, model)
    fit = function(formula, PENGUINS, **options)
    finding = linstat.diagnose(fit).named("influence")
    without = function(formula, linstat.omit(PENGUINS, finding.plot["positions"] + 1), **options)
    assert finding.refit.coef.tolist() == pytest.approx(without.coef.tolist())
    shifts = ((without.coef - fit.coef).abs() / fit.se)[finding.table["quoted"]]
    assert f"{shifts.max():.2f} standard errors" in finding.message


def test_the_page_gives_the_rows_numbers_and_one_inflation_factor():
    fit = linstat.ols("body_mass_g ~ flipper_length_mm + species * sex", PENGUINS)
    findings, page = linstat.diagnose(fit), linstat.report(fit, verify=False)
    first, second = findings.named("influence").plot["positions"] + 1
    assert f"numbers {first} and {second}, counted from 1" in page.html
    collinearity = findings.named("collinearity")
    (quoted,) = re.findall(r"VIF ([\d.]+)", collinearity.message)
    assert quoted == f"{collinearity.table.loc['flipper_length_mm', 'gvif']:.2f}" and "6.24" not in page.html
    assert "At most" not in findings.named("unequal_variance").message


def test_standard_errors_that_are_too_small_are_a_concern():
    formula = "visits ~ coinsurance + deductible + diseases + health"
    fit = linstat.glm(formula, str(EXAMPLES / "visits.csv"), family="negative_binomial")
    finding = linstat.diagnose(fit).named("overdispersion")
    assert "too small" in finding.message and finding.severity == "concern"
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=500)
        data = {"x": x, "y": rng.poisson(np.exp(1 + x / 3) * rng.gamma(8, 1 / 8, 500))}
        finding = linstat.diagnose(linstat.glm("y ~ x", data, family="poisson")).named("overdispersion")
        assert finding.severity == "concern" or "too small" not in finding.message


def test_a_repeated_id_is_sent_to_clustering(real):
    data, options = real("MASS", "epil"), {"family": "negative_binomial", "id": "subject"}
    finding = linstat.diagnose(linstat.glm("y ~ trt + lbase", data, **options)).named("repeated_ids")
    assert finding.severity == "concern" and "236 rows have only 59 values of subject" in finding.message
    assert "goes from 0.010 to 0.109" in finding.message
    clustered = linstat.glm("y ~ trt + lbase", data, **finding.remedy.call.options)
    assert clustered.coefficients()["p"].iloc[1] == pytest.approx(0.109, abs=5e-4)
    assert "repeated_ids" not in [finding.name for finding in linstat.diagnose(clustered)]


@pytest.fixture(scope="module")
def panel():
    rng, who = np.random.default_rng(0), np.arange(600) // 6
    x, own = rng.normal(size=(2, 100))[:, who]
    noise, z = rng.normal(size=(2, 600))
    columns = {
        "who": who,
        "site": who % 50,
        "ward": np.arange(600) % 50,
        "row": np.arange(600),
        "x": x,
        "z": z,
    }
    return pd.DataFrame(columns).assign(
        alike=x + own + noise, apart=x + noise, kind=np.digitize(own, [-1, 0])
    )


@pytest.mark.parametrize(
    ("model", "formula", "options", "expected"),
    [
        ("ols", "alike ~ x", {"id": "row"}, "ok"),
        ("ols", "alike ~ x", {"id": "who"}, "concern"),
        ("ols", "apart ~ x", {"id": "who"}, "note"),
        ("ols", "alike ~ z + C(who)", {"id": "who"}, "note"),
        ("ols", "alike ~ x", {"id": "who", "cluster": "site"}, "ok"),
        ("ols", "alike ~ x", {"id": "who", "cluster": "ward"}, "note"),
        ("multinomial", "kind ~ x", {"id": "who"}, "concern"),
        ("lda", "kind ~ x", {"id": "who"}, "concern"),
        ("ridge", "alike ~ x + z", {"id": "who"}, "concern"),
        ("ridge", "apart ~ x + z", {"id": "who"}, "note"),
    ],
)
def test_ids_are_judged_in_every_model(panel, model, formula, options, expected):
    finding = linstat.diagnose(getattr(linstat, model)(formula, panel, **options)).named("repeated_ids")
    assert finding.severity == expected, finding


def test_a_large_table_is_judged_by_a_sample_of_whole_ids(panel, monkeypatch):
    monkeypatch.setattr("linstat.diagnostics.questions.ids.MOST_ROWS", 300)
    finding = linstat.diagnose(linstat.ols("alike ~ x", panel, id="who")).named("repeated_ids")
    rows, ids = map(int, re.findall(r"\d+", finding.message)[:2])
    assert finding.severity == "concern" and rows == 6 * ids < 600 and "sample of the ids" in finding.message


@pytest.mark.parametrize(
    ("formula", "family"), [("type ~ bmi + glu", "binomial"), ("npreg ~ age + bmi", "poisson")]
)
def test_no_finding_depends_on_the_scale_of_sampling_weights(real, formula, family):
    def findings(scale):
        data, test = (
            table.assign(w=scale * (1 + table["skin"] / 20), who=table.index // 2)
            for table in (real("MASS", "Pima.tr"), real("MASS", "Pima.te"))
        )
        fit = linstat.glm(formula, data, family=family, weights="w", id="who")
        return [repr(finding) for finding in linstat.diagnose(fit, test=test)]

    assert findings(1) == findings(1000) == findings(0.001)


@pytest.mark.parametrize(
    ("model", "response", "options"),
    [("ols", "y", {"cov": "HC1"}), ("logistic", "b", {}), ("ridge", "y", {"k": 0.1}), ("lda", "b", {})],
)
def test_a_large_table_is_refitted_around_the_rows_without_a_copy(model, response, options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(21_000, 20))
    y = x[:, 0] + rng.normal(size=len(x))
    data, gone = {"X": x, "y": y, "b": 1 * (y > 0)}, np.array([0, 7, 8, len(x) - 1])
    fit = getattr(linstat, model)(f"{response} ~ X", data, **options)
    refit = fit.refit_without(fit.rows, gone)
    afresh = getattr(linstat, model)(fit.formula, linstat.omit(data, gone + 1), **options)
    assert refit.statistics().to_dict() == pytest.approx(afresh.statistics().to_dict(), nan_ok=True)
    assert all(np.shares_memory(part.columns["X"], x) for part in refit.rows.parts.items)
