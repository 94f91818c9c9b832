"""Scores out of sample are those of fresh rows, and test data reaches the verdict."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

import linstat
from linstat.cli.app import run
from linstat.diagnostics.accuracy import calibration
from linstat.diagnostics.evidence import views
from linstat.diagnostics.validation import validate

CLASSIFIERS = {
    "logistic": ("logistic", {}),
    "firth": ("logistic", {"firth": True}),
    "probit": ("glm", {"family": "binomial", "link": "probit"}),
    "clustered": ("logistic", {"cluster": "c"}),
    "multinomial": ("multinomial", {}),
    "lda": ("lda", {}),
    "ridge": ("ridge", {"family": "binomial", "k": 0.01}),
    "lasso": ("lasso", {"family": "binomial", "penalty": 0.001}),
}


def drawn(rows, seed, slope=0.0):
    rng = np.random.default_rng(seed)
    g, x = rng.choice(3, rows, p=[0.2, 0.3, 0.5]), rng.normal(size=rows)
    y = rng.random(rows) < special.expit(0.9 * g - 1.3 + slope * x)
    return pd.DataFrame({"y": 1 * y, "g": np.array(list("abc"))[g], "x": x, "c": np.arange(rows) % 60})


FRESH = drawn(30_000, 2)


def test_rotterdams_grade_ranks_as_well_out_of_sample(real):
    fit = linstat.logistic("death ~ C(grade)", real("survival", "rotterdam"))
    assert validate(fit).scores.loc["auc"].tolist() == pytest.approx([0.553, 0.553], abs=5e-4)


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ g + x"], ids=["ties", "near ties"])
@pytest.mark.parametrize(
    ("name", "rows"), [*((name, 1000) for name in CLASSIFIERS), ("logistic", 3000), ("multinomial", 3000)]
)
def test_pooled_scores_and_curves_are_those_of_a_fresh_sample(name, rows, formula):
    model, options = CLASSIFIERS[name]
    fit = getattr(linstat, model)(formula, drawn(rows, 1), **options)
    found, fresh = validate(fit), fit.score(FRESH)
    scores, noise = found.scores["out_of_sample"], 2.5 * 0.55 / rows**0.5
    for key in ("auc", "accuracy", "brier", "log_loss"):
        assert scores[key] == pytest.approx(fresh[key], abs=noise), key
    if formula == "y ~ g":  # every fold puts the three levels in one order, so holding out changes nothing
        assert scores["auc"] == pytest.approx(found.scores.loc["auc", "in_sample"])
    curve = views.calibration_curve(found.forecast, 1)
    assert np.abs(curve.y - curve.x).max() < 3 * curve.se.max()


@pytest.mark.parametrize("model", ["logistic", "lda"])
def test_noise_ranks_by_chance_and_is_calibrated(model):
    areas, alarms = [], 0
    for seed in range(40):
        data = drawn(200, seed).assign(g=drawn(200, 100 + seed)["g"])
        fit = getattr(linstat, model)("y ~ g", data)
        areas.append(validate(fit).scores.loc["auc", "out_of_sample"])
        alarms += calibration.ask(fit).severity != "ok"
    assert np.mean(areas) == pytest.approx(0.5, abs=0.025) and alarms <= 2


def test_a_matched_factor_is_no_worse_than_a_coin():
    data = {"y": np.arange(4000) % 2, "g": np.arange(4000) // 2 % 2}
    scores = validate(linstat.logistic("y ~ C(g)", data)).scores["out_of_sample"]
    assert scores[["auc", "accuracy"]].tolist() == pytest.approx([0.5, 0.5], abs=0.04)


def test_a_score_is_the_same_wherever_it_is_asked_for():
    data = drawn(300, 3, slope=1)
    fit = linstat.logistic("y ~ g + x", data)
    scores = fit.score(data).drop("nobs")
    assert scores.to_dict() == pytest.approx(validate(fit).scores["in_sample"].to_dict())
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(data["y"], fit.predict()))
    for outcome, x in ((0, 1e3), (1, -1e3)):  # a certain prediction that fails, either way round
        wrong = {"y": [outcome], "g": ["a"], "x": [x]}
        assert fit.score(wrong)["log_loss"] == pytest.approx(36.04, abs=0.01)


MODELS = [
    ("logistic", "y ~ g + x", {}),
    ("multinomial", "k ~ x", {}),
    ("lda", "k ~ x", {}),
    ("lasso", "y ~ g + x", {"family": "binomial", "penalty": 0.001}),
    ("ols", "z ~ g + x", {}),
    ("glm", "n ~ x", {"family": "poisson"}),
    ("ridge", "z ~ g + x", {}),
]


def varied(rows, seed):
    data, rng = drawn(rows, seed, slope=1), np.random.default_rng(seed + 50)
    x = data["x"].to_numpy()
    k = (np.outer(x, [-1, 0, 1]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    return data.assign(z=x + rng.normal(size=rows), n=rng.poisson(np.exp(1 + x / 2)), k=k, x=10 + x)


@pytest.mark.parametrize(("model", "formula", "options"), MODELS)
def test_test_data_in_other_units_is_a_concern_and_like_data_is_not(model, formula, options):
    fit, test = getattr(linstat, model)(formula, varied(400, 0), **options), varied(200, 1)
    assert linstat.diagnose(fit, test=test).named("test_data").severity == "ok"
    findings = linstat.diagnose(fit, test=test.assign(x=test["x"] / 2.54))
    assert findings[0].name == "test_data" and findings[0].severity == "concern"
    assert "There x averages 3.9" in findings[0].message
    if formula[0] in "yk":
        assert findings.named("calibration").severity == "concern"
    assert not linstat.diagnose(fit).concerns


def test_like_test_data_is_seldom_a_concern():
    alarms = 0
    for model, formula, options in (MODELS[0], MODELS[4], MODELS[5]):
        for seed in range(4):
            fit = getattr(linstat, model)(formula, varied(150, seed), **options)
            for rows in (3, 10, 30, 100, 1000):
                alarms += linstat.diagnose(fit, varied(rows, rows + seed)).named("test_data").severity != "ok"
    assert alarms <= 2


def test_the_page_and_the_terminal_speak_of_test_data(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    varied(400, 0).to_csv("train.csv", index=False)
    test = varied(200, 1)
    test.assign(x=test["x"] / 2.54).to_csv("later.csv", index=False)
    fit = linstat.logistic("y ~ g + x", "train.csv")
    page = linstat.report(fit, test="later.csv", verify=False)
    area = f"{fit.score('later.csv')['auc']:.3f}"
    assert f"On later.csv, the area under its ROC curve is {area}" in page.html
    assert "ROC curve, out of sample and held out" in page.html and "The orange curve" in page.html
    assert "No concerns" not in page.html and page.concerns[0].name == "test_data"
    with pytest.raises(SystemExit):
        run(["fit", "train.csv", "y ~ g + x", "--test", "later.csv"])
    assert "concern: test_data. On 200 observations of later.csv" in capsys.readouterr().out


def test_a_score_that_test_data_cannot_give_is_explained():
    test = varied(60, 1)
    page = linstat.report(linstat.logistic("y ~ x", varied(200, 0)), test=test[test["y"] == 1], verify=False)
    assert "Rows that all have one outcome have no ROC curve." in page.html


def test_predictions_that_the_family_cannot_have_are_a_concern():
    test = varied(30, 1)
    fit = linstat.glm("n ~ x", varied(200, 0), family="poisson")
    finding = linstat.diagnose(fit, test.assign(x=1000 * test["x"])).named("test_data")
    assert finding.severity == "concern" and "outside the range that the model allows" in finding.message
