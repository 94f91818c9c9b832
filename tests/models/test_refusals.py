"""Mistakes that are easily made get a clear answer, and quickly."""

import numpy as np
import pytest

import linstat


@pytest.mark.parametrize(("model", "columns"), [("ols", 4000), ("ols", 400), ("logistic", 4000)])
def test_too_few_rows_are_seen_before_any_column_is_searched(model, columns, monkeypatch):
    monkeypatch.setattr("linstat.solvers.glm.solve.survey", None)
    rng = np.random.default_rng(0)
    data = {"y": rng.integers(0, 2, 300), "X": rng.normal(size=(300, columns))}
    with pytest.raises(linstat.DataError, match=f"too few rows: 300 for {columns + 1:,} coefficients"):
        getattr(linstat, model)("y ~ X", data)


def test_more_columns_than_rows_are_fitted_if_most_are_aliased(small):
    fit = linstat.ols("y ~ X", {"y": small.y, "X": np.outer(small.x, np.arange(1.0, 21))})
    assert fit.coef.dropna().tolist() == pytest.approx(linstat.ols("y ~ x", small).coef.tolist())


def test_a_logit_link_is_not_taken_for_a_misspelt_log(small):
    with pytest.raises(linstat.DataError, match="link cannot be 'logit'") as raised:
        linstat.glm("k ~ x", small, family="poisson", link="logit")
    assert "Did you mean" not in str(raised.value)


def test_a_hypothesis_is_text_or_a_list_of_it(small):
    fit = linstat.ols("y ~ x + z", small)
    assert fit.test(["x = 1", "z"]).equals(fit.test("x = 1, z"))
    for wrong in ([0, 1, 0], np.eye(3), [], None):
        with pytest.raises(linstat.DataError, match="takes equations"):
            fit.test(wrong)


@pytest.mark.parametrize("method", ["bootstrap", "wild"])
@pytest.mark.parametrize("option", [{"seed": -1}, {"seed": 1.5}, {"resamples": 99.5}, {"resamples": "99"}])
def test_seeds_and_resamples_are_whole_numbers(method, option):
    data = {"x": np.arange(12), "y": np.arange(12) % 5, "g": np.arange(12) % 6}
    with pytest.raises(linstat.DataError, match=f"{next(iter(option))} is a whole number"):
        linstat.ols("y ~ x", data, cluster="g").coefficients(method=method, **option)
