"""offset(...) and cbind(...) mean what they do in R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linstat
from tests.reporting.printed import statsmodels_faults

POISSON, BINOMIAL = {"family": "poisson"}, {"family": "binomial"}


@pytest.fixture
def data(small):
    data = small.assign(n=small.k + small.z, logged=np.log(small.w), half=small.w / 2)
    return data.assign(both=data.logged + data.q - data.b)


@pytest.mark.parametrize(
    ("model", "written", "given", "formula", "options"),
    [
        ("glm", "k ~ x + offset(log(w))", POISSON, "k ~ x", {"exposure": "w"}),
        ("glm", "k ~ offset(log(w / 2)) + x - 1", POISSON, "k ~ x - 1", {"exposure": "half"}),
        ("glm", "k ~ offset(logged)", POISSON, "k ~ 1", {"offset": "logged"}),
        ("glm", "k ~ offset(log(w)) + x + offset(q - b)", POISSON, "k ~ x", {"offset": "both"}),
        ("glm", "cbind(k, z) ~ x", BINOMIAL, "k ~ x", {"trials": "n"}),
        ("glm", "cbind(k, n - k) ~ (x + q)^2 - x:q", BINOMIAL, "k ~ (x + q)^2 - x:q", {"trials": "n"}),
        ("logistic", "cbind(k, z) ~ x", {}, "k ~ x", BINOMIAL | {"trials": "n"}),
        ("logistic", "b ~ x + offset(log(w))", {}, "b ~ x", BINOMIAL | {"offset": "logged"}),
        ("ols", "y ~ x + offset(w / 2)", {}, "y ~ x", {"offset": "half"}),
        ("ridge", "k ~ x + offset(log(w))", POISSON | {"k": 0.1}, "k ~ x", {"exposure": "w"}),
    ],
)
def test_it_is_the_fit_with_options(data, model, written, given, formula, options, tmp_path, monkeypatch):
    fit = getattr(linstat, model)(written, data, **given)
    again = getattr(linstat, fit.model)
    expected = again(formula, data, **given, **options)
    assert fit.formula == formula
    linstat.save(fit, tmp_path / "fit.json")
    for same in (fit, again(fit.formula, data, **fit.options), linstat.load(tmp_path / "fit.json")):
        assert_allclose(same.coef, expected.coef, rtol=1e-9)
        assert same.loglik == pytest.approx(expected.loglik)
        assert_allclose(same.predict(data.iloc[::-1]), expected.predict()[::-1], rtol=1e-9)
    if model != "ridge":
        monkeypatch.chdir(tmp_path)
        assert not statsmodels_faults(fit)


def test_rows_and_columns(data):
    data = data.assign(z=data.z.mask(data.x == 1).mask(data.x == 2, 0))
    fit = linstat.logistic("cbind(k, z) ~ .", data[["k", "z", "x"]])
    assert (list(fit.coef.index), fit.account.dropped) == (
        ["Intercept", "x"],
        {"missing z": 1, "zero trials": 1},
    )
    assert len(fit.predict({"x": [1.5]})) == 1
    assert not linstat.report(fit).disagreeing


@pytest.mark.parametrize(
    ("model", "formula", "options", "message"),
    [
        ("glm", "k ~ x + offset(log(q))", POISSON, "q is 0 in row 0"),
        ("ols", "y ~ x + offset(log(q))", {}, "in row 0. The offset must be finite"),
        ("ols", "y ~ x + offset(ww)", {}, "no column 'ww'"),
        ("ols", "y ~ x + offset(scale(w))", {}, "depends on the other rows"),
        ("ols", "y ~ x - offset(w)", {}, "term of its own"),
        ("ols", "cbind(k, z) ~ x", {}, "binomial"),
        ("lda", "b ~ x + offset(w)", {}, "a model that takes one"),
        ("glm", "k ~ x + offset(w)", {"offset": "z"}, "Leave one of them out"),
        ("logistic", "cbind(k, z, w) ~ x", {}, "successes and then the failures"),
        ("logistic", "cbind(k, 3 - k) ~ x", {}, "whole number from 0"),
    ],
)
def test_refusals(data, model, formula, options, message):
    with pytest.raises(linstat.LinstatError, match=message):
        getattr(linstat, model)(formula, data, **options)
