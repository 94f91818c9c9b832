"""One contract over the catalogue: a model that lacks its findings, checks, report or saved form fails."""

import inspect
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linstat
from linstat.diagnostics.diagnose import QUESTIONS
from linstat.diagnostics.remedies.commands import Call
from linstat.models import catalogue
from linstat.reporting import outline
from linstat.reporting.study import Study
from tests.models.simulated import simulate


def typed_normal(formula, data, **options):
    return linstat.mle(f"mu {formula[2:]}; log(s) ~ 1", data, logdensity="dnorm(y, mu, s)", **options)


def with_groups(formula, data, **options):
    return linstat.mixed(f"{formula} + (1 | z)", data, **options)


def with_effects(model, formula, data, **options):
    return model(formula.replace("+ z", "| z"), data, **options)


MODELS = {
    "ols": (linstat.ols, "ols"),
    "logistic": (linstat.logistic, "logistic"),
    "binomial": (partial(linstat.glm, family="binomial", link="probit"), "logistic"),
    "counts": (partial(linstat.glm, family="negative_binomial"), "negative_binomial-log"),
    "gamma": (partial(linstat.glm, family="gamma"), "gamma-log"),
    "multinomial": (linstat.multinomial, "multinomial"),
    "ridge": (linstat.ridge, "ols"),
    "poisson ridge": (partial(linstat.ridge, family="poisson"), "poisson-log"),
    "lasso": (linstat.lasso, "ols"),
    "logistic elastic net": (partial(linstat.elastic_net, family="binomial"), "logistic"),
    "lda": (linstat.lda, "multinomial"),
    "local": (linstat.local, "ols"),
    "ordinal": (partial(linstat.ordinal, link="probit"), "poisson-log"),
    "zero-inflated": (partial(linstat.glm, family="poisson", zero="~ 1"), "negative_binomial-log"),
    "hurdle": (partial(linstat.glm, family="negative_binomial", hurdle="~ z"), "negative_binomial-log"),
    "mle": (typed_normal, "ols"),
    "tobit": (partial(linstat.tobit, lower=0), "ols"),
    "mixed": (with_groups, "ols"),
    "binomial mixed": (partial(with_groups, family="binomial"), "logistic"),
    "absorbed": (partial(with_effects, linstat.ols), "ols"),
    "absorbed counts": (partial(with_effects, linstat.glm, family="poisson"), "poisson-log"),
}
FORMULA = "y ~ x + z"


@cache
def fitted(name):
    model, kind = MODELS[name]
    data = simulate(kind, 0)[["y", "x", "z"]].set_axis([f"row {number}" for number in range(150)])
    data.iloc[[3, 9], 1] = np.nan
    if "mixed" in name:
        data["z"] = (4 * data["z"]).round().astype(int)
    if "absorbed" in name:
        data["z"] = np.arange(150) % 10
    return model(FORMULA, data), data


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def outcome(fit, data):
    return (fit.probabilities(data) if hasattr(fit, "probabilities") else fit.predict(data)).to_numpy()


def test_the_contract_covers_the_catalogue():
    covered = [fitted(name)[0].spec for name in MODELS]
    assert [name for name, spec in catalogue.MODELS.items() if spec not in covered] == []


def test_its_entry_names_what_every_layer_needs(name):
    spec = fitted(name)[0].spec
    assert set(spec.questions) <= set(QUESTIONS)
    assert len(spec.questions) >= 3
    assert {"summary", "estimates"} <= set(spec.pieces) <= set(outline.SECTIONS)
    pieces = [piece for section in spec.pieces.values() for piece in section]
    for piece in [*pieces, spec.estimation, spec.r_code]:
        assert callable(catalogue.located("reporting", piece))
    assert "absorbed" in spec.name or callable(catalogue.located("verification", spec.experiment))


def test_its_report_has_every_section_and_a_checked_derivation(name):
    fit, _ = fitted(name)
    study = Study(fit, verify=True)
    assert [section for section in outline.SECTIONS if not any(outline.contents(study, section))] == []
    assert any(check.step for check in study.checks)


def test_criteria_follow_from_the_likelihood(name):
    fit, _ = fitted(name)
    assert fit.nobs == 148
    assert fit.aic == pytest.approx(-2 * fit.loglik + 2 * fit.parameters)
    assert fit.bic == pytest.approx(-2 * fit.loglik + np.log(148) * fit.parameters)
    assert fit.statistics()[["loglik", "aic", "bic"]].tolist() == [fit.loglik, fit.aic, fit.bic]


def test_every_output_counts_the_dropped_rows(name):
    fit, _ = fitted(name)
    for shown in (str(fit), fit._repr_html_()):
        assert "148 of 150 rows used (dropped: 2 missing x)" in shown


def test_rows_keep_their_labels_and_columns_are_matched_by_name(name):
    fit, data = fitted(name)
    used = data.dropna()
    assert fit.observations().index.equals(used.index)
    predicted = fit.predict(data[["z", "x"]])
    assert predicted.index.equals(data.index)
    assert predicted.isna().tolist() == data["x"].isna().tolist()
    np.testing.assert_allclose(outcome(fit, used), outcome(fit, None), rtol=1e-10)
    assert fit.score(data)["nobs"] == 148


def test_coefficient_tables_share_their_columns(name):
    fit, _ = fitted(name)
    if name == "local":
        assert not hasattr(fit, "coef")
        return
    table, standard = fit.coefficients(), ["estimate", "se", "statistic", "p", "lower", "upper"]
    assert table["estimate"].tolist() == fit.coef.tolist()
    if fit.model in ("ridge", "lasso", "elastic_net"):  # they are biased, so they show no tests or intervals
        assert not {"statistic", "p", "lower", "upper"} & set(table)
    else:
        assert table.columns.drop("df", errors="ignore").tolist() == standard


def test_every_kind_of_table_gives_the_same_fit(name, tmp_path):
    (fit, data), model = fitted(name), MODELS[name][0]
    data.to_csv(tmp_path / "data.csv", index=False)
    before = data.copy()
    for other in (tmp_path / "data.csv", pl.from_pandas(data), {key: data[key].to_numpy() for key in data}):
        assert model(FORMULA, other).loglik == pytest.approx(fit.loglik, rel=1e-12)
    pd.testing.assert_frame_equal(data, before)


def test_options_fit_it_again_and_a_misspelt_one_fails(name):
    fit, data = fitted(name)
    model = getattr(linstat, fit.model)
    assert model(fit.formula, data, **fit.options).loglik == fit.loglik
    assert Call.of(fit).python().startswith(f"linstat.{fit.model}(")
    assert {"id", "memory"} <= set(inspect.signature(model).parameters)
    with pytest.raises(TypeError, match="wieghts"):
        model(FORMULA, data, wieghts="z")


def test_it_is_frozen_saved_checked_and_diagnosed(name, tmp_path):
    fit, data = fitted(name)
    with pytest.raises(AttributeError):
        fit.design = None
    linstat.save(fit, tmp_path / "fit.json")
    loaded = linstat.load(tmp_path / "fit.json")
    np.testing.assert_array_equal(outcome(loaded, data), outcome(fit, data))
    assert str(loaded) == str(fit)
    with pytest.raises(linstat.DataError, match="loaded fit"):
        linstat.diagnose(loaded)
    statuses = {check.status for check in linstat.verify(fit)}
    assert "agrees" in statuses
    assert "disagrees" not in statuses
    assert {finding.severity for finding in linstat.diagnose(fit)} - {"concern", "note"} == {"ok"}
