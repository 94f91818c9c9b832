"""A prediction model's measures, against pROC and a bootstrap written in R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.cli.app import run
from linstat.diagnostics.evidence.holdout import Holdout
from linstat.reporting.sections.performance import as_a_prediction_model
from linstat.reporting.study import Study

FORMULA = "died ~ arm*sex + age + x + region"
ENDS = ["lower", "estimate", "upper"]


@pytest.fixture(scope="module")
def judged(in_r):
    trial = pd.DataFrame(in_r["data"])
    return linstat.performance(linstat.logistic(FORMULA, trial[:150]), trial[150:])


def scores(found, sample):
    return np.append(found.measures.loc[sample, "estimate"], found.decisions.loc[(sample, 0.3), "model"])


def test_against_r(judged, trial, in_r):
    r, measures = in_r["prediction"], judged.measures
    for sample in ("apparent", "test"):
        assert_allclose(scores(judged, sample), r[sample], atol=1e-7)
    assert_allclose(measures.loc[("apparent", "auc"), ENDS], r["auc"])
    assert_allclose(measures.loc[("test", "auc"), ENDS], r["test_auc"])
    for name in ("slope", "intercept"):
        assert_allclose(measures.loc[("test", f"calibration_{name}"), ["lower", "upper"]], r[name], rtol=1e-6)
    tied = linstat.performance(linstat.logistic("died ~ arm + sex", trial), resamples=0)
    assert_allclose(tied.measures.loc[("apparent", "auc"), ENDS], r["tied_auc"])


def test_optimism_is_within_the_bootstraps_noise_of_rs(judged, in_r):
    r = in_r["prediction"]
    noise = np.array(r["optimism_sd"]) * np.sqrt(1 / 200 + 1 / 2000)
    assert (
        np.abs(scores(judged, "apparent") - scores(judged, "corrected") - r["optimism"]) < 3 * noise
    ).all()
    apparent, corrected = (judged.calibration.loc[name, "observed"] for name in ("apparent", "corrected"))
    assert np.ptp(corrected) < np.ptp(apparent)


def test_noise_is_corrected_toward_chance():
    rng = np.random.default_rng(0)
    fit = linstat.logistic("y ~ X", {"y": rng.integers(2, size=300), "X": rng.normal(size=(300, 15))})
    found = linstat.performance(fit, resamples=40).measures["estimate"]
    assert found["apparent", "auc"] - found["corrected", "auc"] > 0.06
    assert found["corrected", "calibration_slope"] < 0.7


def test_trials_and_frequencies_are_their_rows(trial):
    groups = trial.groupby(["arm", "sex"], as_index=False).agg(s=("died", "sum"), m=("died", "size"))
    tallied = trial.value_counts(["arm", "sex", "died"]).reset_index()
    whole, *others = (
        linstat.performance(fit, resamples=5)
        for fit in (
            linstat.logistic("died ~ arm + sex", trial),
            linstat.glm("s ~ arm + sex", groups, family="binomial", trials="m"),
            linstat.logistic("died ~ arm + sex", tallied, frequencies="count"),
        )
    )
    for other in others:
        for table in ("measures", "decisions", "calibration"):
            assert_allclose(*(getattr(each, table).loc["apparent"] for each in (whole, other)), atol=1e-7)
        assert other.measures.loc["corrected"].notna().all(axis=None)


def test_copies_within_clusters_add_no_precision(trial):
    once = linstat.logistic("died ~ age", trial)
    thrice = linstat.logistic("died ~ age", pd.concat([trial] * 3).reset_index(), cluster="index")
    plain, clustered = (linstat.performance(fit, resamples=0).measures for fit in (once, thrice))
    exact = [("apparent", "auc"), ("apparent", "brier")]
    assert_allclose(clustered.loc[exact], plain.loc[exact], rtol=3e-3)


def test_weights_count_as_copies_in_the_estimates(trial):
    trial["k"] = trial["w"].round() + 1
    weighted, copied = (
        linstat.performance(
            linstat.glm("died ~ age", trial, family="binomial", **{role: "k"}), resamples=0
        ).measures
        for role in ("weights", "frequencies")
    )
    assert_allclose(weighted["estimate"], copied["estimate"], atol=1e-8)
    assert (weighted["se"] > 1.4 * copied["se"]).all()


@pytest.mark.parametrize(
    "model",
    [
        lambda data: linstat.lda("died ~ age + x", data),
        lambda data: linstat.ridge("died ~ age + x", data, family="binomial", k=0.1),
        lambda data: linstat.multinomial("died ~ age + x", data),
    ],
)
def test_any_model_of_two_classes(trial, model):
    fit = model(trial)
    found = linstat.performance(fit, trial[:50], resamples=4)
    assert_allclose(
        found.measures.loc[[("test", "auc"), ("test", "brier")], "estimate"],
        fit.score(trial[:50])[["auc", "brier"]],
    )
    assert found.measures.notna().all(axis=None)


def test_what_has_no_measure(trial):
    fit = linstat.logistic("died ~ age", trial)
    found = linstat.performance(fit, trial.query("died == 1")[:5], resamples=0)
    assert found.measures.loc["test", "estimate"].isna().tolist() == [True, True, True, False]
    assert "outcome is absent" in str(found)
    with pytest.raises(linstat.DataError, match="model of an event"):
        linstat.performance(linstat.ols("y ~ age", trial))
    with pytest.raises(linstat.DataError, match="whole number"):
        linstat.performance(fit, resamples=-1)


def test_in_the_report_and_on_the_command_line(judged, trial, tmp_path, capsys):
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    trial[:150].to_csv(train, index=False)
    trial[150:].to_csv(test, index=False)
    with pytest.raises(SystemExit, match="0"):
        run(["fit", str(train), FORMULA, "--performance", "--test", str(test), "--json"])
    printed = [row["estimate"] for row in json.loads(capsys.readouterr().out)["performance"]]
    assert_allclose(printed, judged.measures["estimate"])
    fit = linstat.logistic(FORMULA, train)
    (section,) = as_a_prediction_model(Study(fit, held_out=Holdout.of(fit, test)))
    shown = [row.cells[1].value for row in section.blocks[1].rows if row.style == "member"]
    assert_allclose(np.reshape(shown, (4, 3)).T.ravel(), printed)
