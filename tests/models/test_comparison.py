import numpy as np
import pytest
from scipy import stats

import linstat
from linstat import DataError
from tests.models.simulated import MODELS, simulate


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("options", [{}, {"cluster": "cluster"}], ids=str)
def test_a_nested_test_is_the_added_terms_test(name, options):
    data = simulate(name, 0)
    small, large = (MODELS[name][0](formula, data, **options) for formula in ("y ~ x", "y ~ x + g"))
    row = linstat.compare(large, small).tests().iloc[0]
    assert (row["smaller"], row["larger"]) == ("Model 2", "Model 1")
    assert row[["df", "statistic", "p"]].tolist() == pytest.approx(
        large.anova().loc["g", ["df", "statistic", "p"]].tolist()
    )
    assert ("Wald" in row["method"]) == bool(options)


def test_nesting_is_judged_by_span_not_by_name(small):
    fits = [
        linstat.ols(formula, small)
        for formula in ("y ~ I(x + z)", "y ~ x + z", "y ~ poly(x, 2) + z", "y ~ w")
    ]
    tests = linstat.compare(*fits, names="abcd").tests()
    assert (tests["smaller"] + tests["larger"]).tolist() == ["ab", "bc"]
    assert tests["p"][0] == pytest.approx(fits[1].test("x = z")["p"])


def test_another_offset_or_link_is_not_nested(small):
    plain = linstat.glm("k ~ x", small, family="poisson")
    assert (
        linstat.compare(plain, linstat.glm("k ~ x + z", small, family="poisson", exposure="w")).tests().empty
    )
    probit = linstat.glm("b ~ x", small, family="binomial", link="probit")
    assert "No model is nested" in str(linstat.compare(linstat.logistic("b ~ 1", small), probit))


def test_a_poisson_within_its_negative_binomial_gets_the_boundary_test():
    data = simulate("negative_binomial-log", 0, 30)
    fits = [linstat.glm("y ~ x", data, family=family) for family in ("poisson", "negative_binomial")]
    expected = stats.chi2.sf(2 * (fits[1].loglik - fits[0].loglik), 1) / 2
    assert linstat.compare(*fits).tests()["p"].tolist() == pytest.approx([expected])


def test_different_rows_are_refused(small):
    data = small.assign(z=small["z"].mask(small["x"] < 3))
    with pytest.raises(DataError, match=r"8 rows and Model 2 6.*missing z"):
        linstat.compare(linstat.ols("y ~ x", data), linstat.ols("y ~ x + z", data))
    with pytest.raises(DataError, match="differ in their rows"):
        linstat.compare(linstat.ols("y ~ x", small[:6]), linstat.ols("y ~ x", small[2:]))


def test_a_transformed_response_compares_only_with_its_jacobian(small):
    plain, logged = linstat.ols("y ~ x", small), linstat.ols("log(y) ~ x", small)
    with pytest.raises(DataError, match="jacobian=True"):
        linstat.compare(plain, logged)
    found = linstat.compare(plain, logged, jacobian=True).statistics()["loglik"]
    assert found.tolist() == pytest.approx([plain.loglik, logged.loglik - np.log(small["y"]).sum()])


def test_a_density_and_a_probability_get_no_aic(small):
    both = linstat.compare(linstat.ols("b ~ x", small), linstat.logistic("b ~ x", small))
    assert "aic" not in both.statistics()
    assert both.coefficients().loc[("Model 2", "x"), "estimate"] == pytest.approx(0.59408436)
    assert "not comparable" in both._repr_html_()


def test_every_kind_of_model_stands_in_a_comparison():
    data = simulate("ols", 0)
    fits = [model("y ~ x + z", data) for model in (linstat.ols, linstat.ridge, linstat.lasso, linstat.local)]
    both = linstat.compare(*fits, linstat.ols("y ~ x + z + C(cluster)", data))
    assert both.statistics()["aic"].tolist()[:4] == [fit.aic for fit in fits]
    assert both.coefficients().loc[("Model 3", "x"), "estimate"] == fits[2].coef["x"]
    assert "(39 coefficients)" in str(both)
    assert "Model 4" in linstat.report(both, verify=False).html
