"""Results come back whole from another process."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import linstat
from tests.reporting.pages import FITS, fit_of, report_of


def returned(result):
    return pickle.loads(pickle.dumps(result))


@pytest.mark.parametrize("name", sorted(FITS.keys() - {"comparison"}))
def test_a_fit_comes_back_with_its_rows(name):
    fit = fit_of(name)
    back = returned(fit)
    assert repr(back) == repr(fit)
    pd.testing.assert_series_equal(back.predict(), fit.predict())


@pytest.mark.parametrize("model", ["ridge", "lasso", "local", "lda"])
def test_so_does_one_that_has_been_diagnosed(small, model):
    fit = getattr(linstat, model)("b ~ x" if model == "lda" else "y ~ x", pd.concat([small] * 4))
    findings = linstat.diagnose(fit)
    assert repr(linstat.diagnose(returned(fit))) == repr(returned(findings)) == repr(findings)


def test_a_report_comes_back_and_saves_everything(tmp_path):
    report = report_of("ols")
    back = returned(returned(report))
    assert (back.html, repr(back.checks)) == (report.html, repr(report.checks))
    files = [each.save_figures(tmp_path / name, "svg") for name, each in (("a", report), ("b", back))]
    assert [path.read_text("utf-8") for path in files[0]] == [path.read_text("utf-8") for path in files[1]]
    assert back.save_tables(tmp_path / "b.md")[0].read_bytes() == (
        report.save_tables(tmp_path / "a.md")[0].read_bytes()
    )


def test_comparisons_and_errors_come_back(small):
    comparison = linstat.compare(linstat.ols("y ~ x", small), linstat.ols("y ~ x + z", small))
    assert repr(copy.deepcopy(comparison)) == repr(returned(comparison)) == repr(comparison)
    with pytest.raises(linstat.ConvergenceError) as raised:
        linstat.logistic("b ~ x", small, solver=linstat.Solver("gradient", iterations=1))
    assert returned(raised.value).history.loglik.equals(raised.value.history.loglik)


def test_rows_that_are_streamed_or_changed_stay_behind(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    pd.DataFrame({"x": x, "y": y}).to_parquet(tmp_path / "large.parquet")
    streamed = linstat.ols("y ~ x", tmp_path / "large.parquet", memory="1MB")
    changed = linstat.ols("y ~ x", {"x": x, "y": y})
    x[0] += 1
    for fit in (streamed, changed):
        back = returned(fit)
        assert back.coefficients().equals(fit.coefficients())
        with pytest.raises(linstat.DataError, match="needs the fitted rows"):
            back.predict()


def test_a_remedy_comes_back():
    x = list(range(1, 13))
    remedy = linstat.diagnose(linstat.ols("y ~ x", {"x": x, "y": [v * v + v % 2 for v in x]}))[0].remedy
    assert "\n" in remedy and (returned(remedy), returned(remedy).command) == (remedy, remedy.command)
