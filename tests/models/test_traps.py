"""Small inputs that other tools get wrong. The right values are R's."""

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat import DataError, SeparationError


def near(expected):
    return pytest.approx(expected, abs=6e-8)


def test_ols(small):
    fit = linstat.ols("y ~ x", small)
    assert [*fit.coef, *fit.se] == near([1.53571429, 1.38095238, 1.07426872, 0.21273691])
    assert [fit.loglik, fit.aic] == near([-12.76986602, 31.53973203])


@pytest.mark.parametrize("values", [(0, 1), (False, True), ("no", "yes")])
def test_the_event_is_the_same_however_it_is_written(small, values):
    fit = linstat.logistic("b ~ x", small.assign(b=[values[b] for b in small["b"]]))
    assert [fit.coef["x"], fit.se["x"]] == near([0.59408436, 0.43224156])
    assert f"The event is b = {values[1]}" in str(fit)


@pytest.mark.parametrize("unit", [1e6, 1e-4, 1e100, 1e-100])
def test_logistic_in_other_units(small, unit):
    assert linstat.logistic("b ~ x", small.assign(x=small["x"] * unit)).coef["x"] * unit == near(0.59408436)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
@pytest.mark.parametrize("column", ["x", "y"])
def test_values_that_cannot_be_squared_are_refused(small, unit, column):
    with pytest.raises(DataError, match=f"values of {column} are too large or too small"):
        linstat.ols("y ~ x", small.assign(**{column: small[column] * unit}))


def test_separation_is_named_and_firth_mends_it(small):
    with pytest.raises(SeparationError, match=r"^Separation: q predicts .* in at least 2 rows.*firth=True"):
        linstat.logistic("b ~ q", small)
    with pytest.raises(SeparationError, match="q predicts the zero counts"):
        linstat.glm("k ~ x + q", small.assign(k=small["k"] * (1 - small["q"])), family="poisson")
    assert linstat.logistic("b ~ q", small, firth=True).coef.tolist() == near([-0.58778666, 2.19722458])


def test_the_later_of_two_complementary_columns_is_aliased(small):
    fit = linstat.ols("I(y + 100) ~ b + I(1 - b)", small)
    assert np.isnan(fit.coef.iloc[2])
    assert fit.coefficients().loc["b", ["estimate", "p"]].tolist() == near([3.5, 0.18905182])
    assert "I(1 - b) = 1 - b" in str(fit)


def test_no_intercept_keeps_every_level(small):
    assert linstat.ols("y ~ 0 + g", small).coef.tolist() == [4, 6, 8.5, 12.5]


def test_a_distant_origin_and_mixed_units_alias_nothing(small):
    fit = linstat.ols("y ~ t", small.assign(t=1.7e12 + 8.64e7 * small["x"]))
    assert fit.statistics()["r2"] == near(0.87535779)
    assert linstat.ols("I(y + 20*b) ~ I(1e6*x) + b", small).coef["b"] == pytest.approx(20.067797, abs=1e-6)


def test_a_column_that_varies_only_by_rounding_is_aliased(small):
    fit = linstat.ols("y ~ one + x", small.assign(one=[0.1 + 0.2, 0.3] * 4))
    assert np.isnan(fit.coef["one"])
    assert fit.coef["x"] == near(1.38095238)


def test_weights(small):
    fit = linstat.ols("y ~ x", small.assign(w=[0, 0, 1, 1, 1, 1, 1, 1]), weights="w")
    assert [fit.nobs, fit.se["x"], fit.loglik] == near([6, 0.38438926, -10.14724124])
    fit = linstat.ols("y ~ x", small, weights="w")
    assert [*fit.coef, fit.observations()["cooks_d"][6]] == near([1.5295276, 1.4665354, 1.8264037])


def test_clusters(small):
    row = linstat.ols("y ~ x", small, cluster="g").coefficients().loc["x"]
    assert [row["se"], row["p"]] == near([0.13417010, 0.00195586])
    assert linstat.ols("y ~ x", small.assign(g=[None, *"abbccdd"]), cluster="g").nobs == 7


@pytest.mark.parametrize(("cov", "se"), [("HC0", 0.05276568), ("HC1", 0.06092856), ("HC3", 0.06804705)])
def test_poisson_sandwiches(small, cov, se):
    assert linstat.glm("k ~ x", small, family="poisson", cov=cov).se["x"] == near(se)


def test_exposure_is_applied_in_predictions(small):
    data = small.assign(e=100 * small["w"])
    fit = linstat.glm("k ~ x", data, family="poisson", exposure="e")
    assert [fit.predict(data)[0], fit.predict()[0], fit.intervals(data)["estimate"][0]] == near(
        [0.41673864] * 3
    )


@pytest.mark.parametrize("order", [("pq", "uv"), ("qp", "uv"), ("pq", "vu")])
def test_type_three_ignores_the_reference_levels(order):
    a, c = (pd.Categorical(list(v), list(o)) for v, o in zip(("ppppqqqqq", "uuvvuuuvv"), order, strict=True))
    data = pd.DataFrame({"a": a, "c": c, "y": [1, 2, 5, 6, 1, 2, 3, 12, 13]})
    assert linstat.ols("y ~ a*c", data).anova(3).loc["a", "p"] == near(0.0011834)


def test_a_variable_has_one_marginal_effect(small):
    effects = linstat.logistic("b ~ x + I(x^2)", small.assign(b=[0, 1, 0, 1, 1, 1, 0, 0])).effects()
    assert effects["estimate"].to_dict() == near({"x": -0.00083848})


@pytest.mark.parametrize("labels", ["abc", (1, 2, 3)])
def test_classes_keep_their_labels(small, labels):
    data, names = (
        small.assign(c=[labels[i] for i in (0, 1, 2, 0, 1, 2, 1, 0)]),
        [str(label) for label in labels],
    )
    fit = linstat.multinomial("c ~ x", data)
    assert fit.coef.index.unique("class").tolist() == names[1:]
    assert fit.probabilities(data).columns.tolist() == fit.effects().index.unique("class").tolist() == names
    assert set(map(str, fit.predict(data))) <= set(names)


def test_names_stay_text_when_printed(small):
    fit = linstat.ols("y ~ g", small.assign(g=["<b>", "a\x1b[2J", "$x$", "=1+1"] * 2))
    assert "\x1b" not in str(fit)
    assert "g[&lt;b&gt;]" in fit._repr_html_()
