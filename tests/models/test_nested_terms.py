"""No number stands under a label that it does not estimate."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linstat


def panel(people=12, seed=0):
    """People seen in four years. Sex and schooling never change, and experience rises with the year."""
    rng = np.random.default_rng(seed)
    who, year = np.divmod(np.arange(4 * people), 4)
    data = pd.DataFrame({"person": [f"p{i:02}" for i in who], "year": [f"y{i}" for i in year]})
    data["sex"] = np.where(who % 2, "m", "f")
    data["region"] = np.array(list("nse"))[who % 3]
    data["school"] = rng.integers(8, 18, people)[who] + 1990.5
    data["experience"] = rng.integers(0, 9, people)[who] + year
    data["x"] = rng.normal(size=len(who))
    data["y"] = data["x"] + rng.normal(size=people)[who] + rng.normal(size=len(who))
    data["k"] = rng.poisson(np.exp(2 + data["x"] / 3))
    data["c"] = np.array(list("abc"))[(year + who * (year == 3)) % 3]
    # Two services share the level "none", so the factors overlap in that alone.
    data["line"] = np.array(["dsl", "fibre", "none"])[rng.permutation(len(who)) % 3]
    data["backup"] = np.where(data["line"] == "none", "none", rng.choice(["no", "yes"], len(who)))
    return data


def agrees(checks):
    assert not checks.disagreeing, checks


@pytest.mark.parametrize("people", [12, 40])
def test_a_term_within_another_has_no_estimate_in_any_order(people):
    data = panel(people)
    reduced = linstat.ols("y ~ x + person", data)
    for terms in list(permutations(["sex", "school", "region", "person"]))[::5]:
        fit = linstat.ols(f"y ~ x + {' + '.join(terms)}", data)
        assert set(fit.coef.index[fit.coef.isna()]) == {"sex[m]", "school", "region[n]", "region[s]"}
        pd.testing.assert_frame_equal(fit.coefficients().loc[reduced.coef.index], reduced.coefficients())
        assert "sex is aliased, and has no estimate: it lies wholly within person," in str(fit)
    np.testing.assert_allclose(fit.predict(data), reduced.predict())
    assert fit.anova().loc["sex", "df"] == 0
    with pytest.raises(linstat.DataError, match="cannot predict"):
        fit.predict(data.assign(sex="m"))
    agrees(linstat.verify(fit))


def test_a_term_within_two_others_together():
    fit = linstat.ols("y ~ experience + year + person", panel())
    assert fit.coef.index[fit.coef.isna()].tolist() == ["experience"]
    assert "within year and person together" in fit.notes[0]


def test_a_line_within_its_own_curve():
    fit = linstat.ols("y ~ x + ns(x, 3)", panel())
    assert fit.coef.index[fit.coef.isna()].tolist() == ["x"]


@pytest.mark.parametrize(
    ("model", "response", "options"),
    [("glm", "k", {"family": "poisson"}), ("multinomial", "c", {}), ("lda", "c", {})],
)
def test_every_model_leaves_out_the_inner_term(model, response, options):
    fit, reduced = (
        getattr(linstat, model)(f"{response} ~ {terms}", panel(), **options)
        for terms in ("sex + x + person", "x + person")
    )
    pd.testing.assert_series_equal(fit.coef.dropna(), reduced.coef, atol=1e-7)
    assert "lies wholly within person" in str(fit)
    agrees(linstat.verify(fit))


def test_factors_that_overlap_in_part_give_only_what_the_data_determine(tmp_path):
    data = panel()
    fit = linstat.ols("y ~ x + line + backup", data)
    assert fit.coef.index[fit.coef.isna()].tolist() == ["line[none]", "backup[none]"]
    assert "line and backup overlap in part" in fit.notes[0]
    merged = linstat.ols("y ~ x + line + I(backup == 'yes')", data)
    assert fit.test("line[none] + backup[none]")["p"] == pytest.approx(merged.test("line[none]")["p"])
    with pytest.raises(linstat.DataError, match="confounded"):
        fit.test("line[none]")
    agrees(linstat.verify(fit))
    linstat.save(fit, tmp_path / "fit.json")
    assert str(linstat.load(tmp_path / "fit.json")) == str(fit)


def test_a_discriminant_withholds_them_too():
    fit = linstat.lda("c ~ x + line + backup", panel())
    assert fit.coef["b"].index[fit.coef["b"].isna()].tolist() == ["line[none]", "backup[none]"]
    agrees(linstat.verify(fit))


TERMS = ["person", "year", "sex", "region", "school", "experience", "x", "line", "backup"]


@given(st.lists(st.sampled_from(TERMS), min_size=3, unique=True), st.data())
def test_renaming_levels_moves_no_other_terms_estimate(terms, draw):
    data, formula = panel(), f"y ~ {' + '.join(terms)}"
    before = linstat.ols(formula, data).coefficients()
    for factor in (term for term in terms if term in ("person", "year", "region", "line", "backup")):
        levels = sorted(set(data[factor]))
        names = dict(zip(levels, draw.draw(st.permutations(levels)), strict=True))
        after = linstat.ols(formula, data.assign(**{factor: data[factor].map(names)})).coefficients()
        others = [name for name in before.index[1:] if not name.startswith(factor)]
        pd.testing.assert_frame_equal(after.loc[others], before.loc[others], atol=1e-9)
