"""Labelled columns of SPSS and Stata files have codes and labels, and a model takes the one it needs."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.core.errors import DataError
from linstat.data.sources import open_table, read

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RANDOM.normal(size=60),
        "y": RANDOM.normal(size=60),
        "sat": np.tile([1.0, 2, 3, 4, 9], 12),
        "ends": np.repeat([1.0, 2, 3], 20),
        "ja": RANDOM.integers(1, 3, 60).astype(float),
        "dead": RANDOM.integers(0, 2, 60).astype(float),
    }
)
LABELS = {
    "sat": {1: "poor", 2: "fair", 3: "good", 4: "fine", 9: "Refused"},
    "ends": {1: "least", 3: "most"},
    "ja": {1: "Ja", 2: "Nein"},
    "dead": {0: "lebt", 1: "gestorben"},
}


@pytest.fixture(params=["sav", "dta"])
def write(request, tmp_path):
    def write(frame=FRAME, name="survey", labels=LABELS):
        path = tmp_path / f"{name}.{request.param}"
        getattr(pyreadstat, f"write_{request.param}")(frame, path, variable_value_labels=labels)
        return path

    return write


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("sat ~ x", {}),
        ("log(sat) ~ x", {}),
        ("y ~ scale(sat)", {}),
        ("y ~ I(sat > 3)", {}),
        ("y ~ I(sat == 3)", {}),
        ("y ~ sat + I(sat^2)", {}),
        ("y ~ x", {"weights": "sat"}),
    ],
)
def test_computing_with_a_labelled_column_uses_its_codes(write, formula, options):
    path, expected = write(), linstat.ols(formula, FRAME, **options)
    for data in (path, read(path), read(path).iloc[::-1]):
        fit = linstat.ols(formula, data, **options)
        assert_allclose(fit.coef, expected.coef)
        assert_allclose(fit.predict(path), expected.predict(FRAME))
        assert "'sat' is used by its codes: 1 is 'poor'" in " ".join(fit.account.origin.notes)
    assert_allclose(list(fit.score(path)), list(expected.score(FRAME)))


def test_a_labelled_predictor_is_a_factor_whose_codes_or_labels_can_be_missing(write):
    for na in (9, "Refused"):
        fit = linstat.ols('y ~ sat + I(ja == "Ja")', open_table(write(), na=na))
        assert (fit.nobs, list(fit.coef.index[1:4])) == (48, ["sat[fair]", "sat[good]", "sat[fine]"])
    assert linstat.ols("y ~ ends", open_table(write(), na="most")).nobs == 40


@pytest.mark.parametrize("formula", ["y ~ ends", "y ~ C(ends)", "ends ~ x"])
def test_new_rows_are_read_as_the_fitted_ones_were(write, formula):
    fit = linstat.ols(formula, write())
    subset = write(FRAME[:20], "subset")  # in which every value has a label
    for data in (subset, read(subset)):
        assert_allclose(fit.predict(data), fit.predict(FRAME[:20]))
        assert_allclose(list(fit.score(data)), list(fit.score(FRAME[:20])))


def test_a_new_code_without_a_label_is_named(write):
    fit = linstat.ols("y ~ sat", write())
    with pytest.raises(DataError, match="sat is '7' in row 2"):
        fit.predict(write(FRAME[:2].assign(sat=[1.0, 7.0]), "new"))


def test_only_0_and_1_say_which_label_is_the_event(write, tmp_path):
    path = write()
    for data in (path, read(path)):
        with pytest.raises(DataError, match="Choose with event='Ja' or event='Nein'"):
            linstat.logistic("ja ~ x", data)
    for event in ("Ja", 1):
        fit = linstat.logistic("ja ~ x", path, event=event)
        assert_allclose(fit.coef, linstat.logistic("ja ~ x", FRAME, event=1).coef)
    assert linstat.logistic("dead ~ x", path).design.response.event == "gestorben"
    linstat.save(fit, tmp_path / "fit.json")
    assert linstat.load(tmp_path / "fit.json").account.origin.value_labels == {"ja": {"1": "Ja", "2": "Nein"}}


def test_labels_that_are_other_numbers_than_their_codes(write):
    with pytest.raises(DataError, match="labels are other numbers than its codes"):
        linstat.ols("y ~ log(ja)", write(labels={"ja": {1: "10", 2: "40"}}))


def test_several_files_are_judged_together(write):
    write(FRAME[:20], "wave1")
    waves = str(write(FRAME[20:], "wave2")).replace("wave2", "wave*")
    assert list(read(waves).ends) == list(FRAME.ends)
    write(FRAME[20:], "wave2", {"ja": {1: "Nein", 2: "Ja"}})
    with pytest.raises(DataError, match="code 1 of 'ja' is 'Nein'"):
        read(waves)


@pytest.mark.parametrize("style", ["DTIME11", "TIME8"])
def test_durations_keep_their_days(tmp_path, columns, style):
    frame = pd.DataFrame({"stay": [43200.0, 216000, np.nan, -86400]})
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_format={"stay": style})
    assert columns(path) == {"stay": [0.5, 2.5, None, -1]}
