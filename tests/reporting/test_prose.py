import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linstat
from linstat.reporting.content import Notice, words
from linstat.reporting.figures.lettering import fitted, width_of
from linstat.reporting.predictions import Input, Predictor
from linstat.reporting.prose.interpretation import statements
from linstat.reporting.prose.numbers import to_precision
from linstat.reporting.study import Study
from tests.reporting.pages import PENGUINS, fit_of, named, section, shown


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, g = rng.uniform(1, 9, 400), rng.choice(["low", "mid", "top"], 400)
    frame = pd.DataFrame({"x": x, "g": g, "z": rng.normal(size=400), "t": rng.integers(3, 8, 400)})
    frame["y"] = 20 - x + (g == "top") * 3 * x + rng.normal(size=400) / 100
    frame["power"] = x**2 * np.exp(rng.normal(size=400) / 1000)
    frame["sick"] = np.where(rng.random(400) < 1 / (1 + np.exp(2 - x / 2)), "ill", "well")
    frame["k"] = rng.binomial(frame["t"], x / 10)
    return frame


def said(fit, **settings):
    return statements(Study(fit, **settings))


def test_an_interaction_is_read_at_the_reference_that_was_asked_for(data):
    slope, _, _, _, crossed = said(linstat.ols("y ~ x * g", data), labels={"x": "dose"})
    assert slope.startswith("Where g is low, a one-unit increase in dose is associated with a lower mean y")
    assert float(slope.split("(difference −")[1].split(",")[0]) == pytest.approx(1, abs=0.01)
    assert crossed.startswith(
        "The difference for a one-unit increase in dose is higher when g is top than when it is "
        "low (a change of 2.9999"
    )
    slope, level, *_, crossed = said(linstat.ols('y ~ x * C(g, reference="top")', data))
    assert slope.startswith("Where g is top, a one-unit increase in x is associated with a higher mean y")
    assert level.startswith(
        "Where x is 0 (outside the data), the mean y is not clearly higher or lower when g is low"
    )
    assert crossed.startswith(
        "The difference for a one-unit increase in x is lower when g is mid than when it is top"
    )


@pytest.mark.parametrize(
    ("formula", "change", "ratio"),
    [
        ("log(power) ~ log2(x)", "A doubling of x", 4),
        ("log10(power) ~ log2(x)", "A doubling of x", 4),
        ("log2(power) ~ log10(x)", "A tenfold increase in x", 100),
    ],
)
def test_logarithms_become_ratios_whatever_their_base(data, formula, change, ratio):
    (text,) = said(linstat.ols(formula, data))
    assert text.startswith(f"{change} is associated with a higher geometric mean power (ratio ")
    assert float(text.split("(ratio ")[1].split(",")[0]) == pytest.approx(ratio, rel=1e-3)


def test_the_direction_follows_the_event_and_the_link(data):
    assert "higher odds of sick being ill" in said(linstat.logistic("sick ~ x", data, event="ill"))[0]
    assert "lower odds of sick being well" in said(linstat.logistic("sick ~ x", data, event="well"))[0]
    inverse = linstat.glm("power ~ x", data, family="gamma", link="inverse")
    assert inverse.coef["x"] < 0 and "a higher mean power" in said(inverse)[0]
    assert "higher odds of species being Gentoo rather than Adelie" in said(fit_of("multinomial"))[1]


def test_no_slope_is_claimed_where_none_exists(data):
    for formula in ("y ~ x + I(x^2)", "y ~ poly(x, 2) * g", "y ~ ns(x, 3)"):
        (text,) = said(linstat.ols(formula, data))
        assert "not a single slope" in text
    assert said(linstat.ols("y ~ 0 + g", data)) == []
    assert said(linstat.ols("y ~ x + twice", data.assign(twice=2 * data["x"]))) == []


def test_the_table_of_estimates_has_reference_rows_and_known_digits():
    assert shown(named(section(fit_of("ols"), "estimates"), "estimates"))[1:] == [
        ["flipper_length_mm", "40.71", "3.07", "34.66", "46.75", "13.25", "<0.001"],
        ["species", "", "", "", "", "", ""],
        ["Adelie", "reference", "", "", "", "", ""],
        ["Chinstrap", "−206.5", "57.7", "−320.1", "−93.0", "−3.58", "<0.001"],
        ["Gentoo", "266.8", "95.3", "79.4", "454.2", "2.80", "0.005"],
    ]


def test_a_crude_ratio_is_that_of_the_variable_alone():
    row = named(section(fit_of("logistic"), "estimates"), "ratios").rows[0].cells
    alone = linstat.logistic("sex ~ bill_depth_mm", PENGUINS, event="male").ratios().iloc[1]
    assert [cell.value for cell in row[5:]] == pytest.approx(alone[["estimate", "lower", "upper"]].tolist())


def test_adjusted_predictions_are_the_fits_own_at_typical_values(data):
    fit = linstat.ols("log(power) ~ poly(x, 2) + g + z", data)
    typical = {"x": [2.0], "g": [data["g"].mode()[0]], "z": [data["z"].quantile(0.5, interpolation="lower")]}
    expected = np.exp(fit.intervals(typical)[["estimate", "lower", "upper"]].iloc[0])
    found = Predictor(Study(fit)).at({Input("x"): np.array([2.0])})
    assert np.ravel(found) == pytest.approx(expected.to_numpy())


def test_frequencies_count_in_the_summaries_of_variables(data):
    repeated = data.loc[data.index.repeat(data["t"])]
    fits = linstat.ols("y ~ x + g", data, frequencies="t"), linstat.ols("y ~ x + g", repeated)
    for name in ("numbers", "categories"):
        first, second = (shown(named(section(fit, "data"), name)) for fit in fits)
        assert first == second


def test_codes_among_numbers_are_pointed_out(data):
    def notices(frame):
        blocks = section(linstat.ols("y ~ x + t", frame), "data")
        return " ".join(words(block.text) for block in blocks if isinstance(block, Notice))

    assert "C(t)" in notices(data) and "missing" not in notices(data)
    assert "--na=-99" in notices(data.assign(x=np.where(data.index < 3, -99, data["x"])))
    assert "--na=999" in notices(data.assign(y=np.where(data.index < 3, 999, data["y"])))
    assert not notices(data.assign(t=np.arange(400) % 100))


@given(st.floats(-1e8, 1e8), st.floats(1e-4, 1e6))
def test_rounding_hides_under_a_hundredth_of_a_standard_error(value, error):
    text = to_precision(value, error).text
    assert abs(float(text.replace("−", "-").replace(",", "")) - value) <= error / 100


@given(st.text(max_size=80), st.floats(0.5, 3), st.integers(1, 2))
def test_any_label_fits_its_room(text, room, lines):
    label = fitted(text, room, lines)
    assert width_of(label) <= room + 1e-9 and label.count("\n") < lines
