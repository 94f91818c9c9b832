"""What a fit prints says which model it is, and calls each number what it is."""

import pytest

import linstat


def test_print_names_the_columns_outside_the_formula(small):
    counts = linstat.glm("k ~ x", small, family="poisson", weights="w", offset="b", exposure="z")
    assert "With sampling weights w, offset b and exposure z." in str(counts)
    assert "With weights w and frequencies z." in str(
        linstat.ols("y ~ x", small, weights="w", frequencies="z")
    )
    assert "With trials y." in str(linstat.glm("k ~ x", small, family="binomial", trials="y"))
    assert "With exposure z." in str(linstat.ridge("k ~ x", small, family="poisson", exposure="z", k=1))


def test_r2_about_zero_says_so(small):
    assert "uncentred R-squared" in str(linstat.ols("y ~ 0 + x", small))
    assert "uncentred R-squared" in str(linstat.ridge("y ~ 0 + x", small, k=1))
    assert "uncentred" not in str(linstat.ols("y ~ 0 + g", small))


@pytest.mark.parametrize("options", [{}, {"offset": "q"}, {"weights": "w", "cov": "classical"}])
def test_mcfaddens_r2_is_the_same_with_a_row_a_trial(small, options):
    trials = small.loc[small.index.repeat(small["y"])]
    trials = trials.assign(event=(trials.groupby(level=0).cumcount() < trials["k"]).to_numpy())
    grouped = linstat.glm("k ~ x", small, family="binomial", trials="y", **options)
    single = linstat.glm("event ~ x", trials, family="binomial", **options)
    assert grouped.statistics()["pseudo_r2"] == pytest.approx(single.statistics()["pseudo_r2"])


def test_a_poisson_fit_of_an_event_gives_risk_ratios(small):
    assert linstat.glm("b ~ x", small, family="poisson").ratio_kind == "risk ratio"
    assert linstat.glm("b ~ x", small, family="poisson", exposure="z").ratio_kind == "rate ratio"
    assert linstat.glm("k ~ x", small, family="poisson").ratio_kind == "rate ratio"
