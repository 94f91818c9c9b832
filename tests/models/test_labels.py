"""What a fit prints says which model it is, and calls each number what it is."""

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
    assert "uncentred R²" in str(linstat.ols("y ~ 0 + x", small))
    assert "uncentred R²" in str(linstat.ridge("y ~ 0 + x", small, k=1))
    assert "uncentred" not in str(linstat.ols("y ~ 0 + g", small))
