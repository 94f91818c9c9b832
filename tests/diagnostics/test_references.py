"""The numbers behind the findings, against R, statsmodels, scikit-learn and plain refitting."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.core.folds import with_folds
from linstat.diagnostics.classical import classical_tests
from linstat.diagnostics.collinearity import condition_indices, inflation
from linstat.diagnostics.evidence import views
from linstat.diagnostics.evidence.additions import Working
from linstat.diagnostics.evidence.totals import hc3_ratios
from linstat.diagnostics.questions.covariances import box_test
from linstat.diagnostics.validation import validate

R = json.loads((Path(__file__).parents[1] / "reference" / "diagnostics.json").read_text())
LOW = "low ~ age + lwt + C(race) + smoke"


@pytest.fixture(scope="module")
def cars(real):
    return linstat.ols("mpg ~ wt + hp", real("datasets", "mtcars"))


def test_gvif_is_cars(real):
    prestige = real("carData", "Prestige").assign(w=lambda data: data["women"] + 1)
    fits = {
        "prestige": linstat.ols("prestige ~ income + education + type", prestige),
        "weighted": linstat.ols("prestige ~ income * education + type", prestige, weights="w"),
        "low": linstat.logistic(LOW, real("MASS", "birthwt")),
    }
    for name, fit in fits.items():
        assert_allclose(inflation(fit)["gvif"], R["gvif"][name], rtol=1e-6)
    means = linstat.ols("prestige ~ 0 + income + education + type", prestige)
    assert_allclose(inflation(means)["gvif"], R["gvif"]["prestige"])


def test_condition_indices_ignore_units(real):
    data = real("carData", "Duncan")
    for unit in (1, 1e4):
        fit = linstat.ols("prestige ~ income + education", data.assign(income=data["income"] * unit))
        table = condition_indices(fit)
        assert_allclose(table.index, R["condition_indices"])
        assert_allclose(table.sum(), 1)


def test_classical_tests(cars):
    from statsmodels.stats.stattools import jarque_bera

    table = classical_tests(cars)
    expected = R["tests"] | {"Jarque-Bera": jarque_bera(cars.observations()["residual"])[:2]}
    assert set(table.index) == set(expected)
    for name, values in expected.items():
        assert_allclose(table.loc[name, ["statistic", "p"]].astype(float), values, rtol=1e-6, err_msg=name)


def test_robust_ratios(cars):
    assert_allclose(hc3_ratios(cars), R["hc3_ratios"])


def test_duncans_refit(real):
    fit = linstat.ols("prestige ~ income + education", real("carData", "Duncan"))
    table = linstat.diagnose(fit).named("influence").table
    assert_allclose(table[["estimate_without", "se_without"]], R["without"])


def test_autocorrelation_follows_time_and_not_the_rows(real):
    shuffled = real("datasets", "LakeHuron").sample(frac=1, random_state=0)
    finding = linstat.diagnose(linstat.ols("value ~ time", shuffled, time="time")).named("autocorrelation")
    assert_allclose(finding.plot["acf"][:5], R["acf"])
    assert "autocorrelation" not in {f.name for f in linstat.diagnose(linstat.ols("value ~ time", shuffled))}


def test_added_columns_give_the_f_and_score_tests(cars, real):
    weight, births = real("datasets", "mtcars")[["wt"]].to_numpy(), real("MASS", "birthwt")
    assert Working.of(cars).add_each([weight**2])[0].p == pytest.approx(R["square_p"])
    squares = [births[[name]].to_numpy() ** 2.0 for name in ("lwt", "age")]
    _, added = Working.of(linstat.logistic(LOW, births)).add_each(squares)
    assert added.gain == pytest.approx(R["square_score"], rel=1e-5)


def test_box_m_of_iris_is_statsmodels(real):
    from statsmodels.stats.multivariate import test_cov_oneway as box_m

    covariances = [
        rows.cov(numeric_only=True).to_numpy() for _, rows in real("datasets", "iris").groupby("Species")
    ]
    expected = box_m(covariances, [50] * 3)
    assert_allclose(
        box_test(49 * np.array(covariances), np.full(3, 50)), [expected.statistic_chi2, expected.pvalue_chi2]
    )


def test_leave_one_out_is_refitting(cars, real):
    data = real("datasets", "mtcars")
    errors = [
        data.loc[row, "mpg"] - linstat.ols(cars.formula, data.drop(row)).predict(data.loc[[row]]).iloc[0]
        for row in data.index
    ]
    scores = validate(cars).scores["out_of_sample"]
    assert_allclose(scores[["rmse", "mae"]], [np.sqrt(np.mean(np.square(errors))), np.abs(errors).mean()])


def test_folds_are_refitting_and_scores_are_scikit_learns(real):
    from sklearn import metrics

    data = real("MASS", "birthwt")
    fit = linstat.logistic(LOW, data)
    found, folds = validate(fit), with_folds(fit.rows, 10, 0, 2).whole().fold
    chance = found.forecast.chances[:, 1]
    refit = linstat.logistic(LOW, data[folds != 3]).predict(data[folds == 3])
    assert_allclose(chance[folds == 3], refit, atol=1e-4)
    expected = [f(data["low"], chance) for f in (metrics.brier_score_loss, metrics.log_loss)]
    expected.append(metrics.roc_auc_score(data["low"], found.forecast.ranking[:, 1].round(12)))
    assert_allclose(found.scores.loc[["brier", "log_loss", "auc"], "out_of_sample"], expected)
    counts = metrics.confusion_matrix(data["low"], chance > 0.5)
    assert found.forecast.confusion().to_numpy().tolist() == counts.tolist()
    assert found.scores.loc["auc", "out_of_sample"] < found.scores.loc["auc", "in_sample"] - 0.02


def test_an_added_variable_plot_has_the_coefficient_as_its_slope(cars):
    x, y = views.added_variable(cars, 1)
    assert x @ y / (x @ x) == pytest.approx(cars.coef["wt"])
    assert cars.statistics()["sigma"] / np.linalg.norm(x) == pytest.approx(cars.se["wt"])


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma", "binomial"])
def test_quantile_residuals_of_a_right_model_are_normal(family):
    from scipy.stats import kstest

    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    draws = {
        "poisson": rng.poisson(np.exp(x / 2)),
        "negative_binomial": rng.poisson(np.exp(x / 2) * rng.gamma(2, 0.5, 3000)),
        "gamma": rng.gamma(3, np.exp(x / 2)),
        "binomial": rng.binomial(4, 1 / (1 + np.exp(-x))),
    }
    data = {"x": x, "y": draws[family], "m": np.full(3000, 4)}
    fit = linstat.glm("y ~ x", data, family=family, trials="m" if family == "binomial" else None)
    assert kstest(views.quantile_residuals(fit), "norm").pvalue > 0.01
