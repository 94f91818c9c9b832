"""`lag` and `diff`, against fixest and against a join on unit and time."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat import DataError, FormulaError

REFERENCE = Path(__file__).parents[1] / "reference"
PANEL = pd.read_csv(REFERENCE / "panels.csv")  # its rows are shuffled, and its years have gaps
KEYS = {"id": "firm", "time": "year"}


def earlier(column, steps=1):
    moved = PANEL.assign(year=PANEL["year"] + steps)[["firm", "year", column]]
    return PANEL[["firm", "year"]].merge(moved, how="left")[column]


def test_against_fixest():
    theirs = json.loads((REFERENCE / "panels.json").read_text())["lags"]["firm"]
    fit = linstat.ols("y ~ lag(x) + lag(x, 2) + diff(z) | firm", PANEL, cluster="firm", **KEYS)
    assert fit.coef.index.tolist() == ["lag(x)", "lag(x, 2)", "diff(z)"]
    assert fit.nobs == theirs["nobs"]
    assert [*fit.coef, *fit.se] == pytest.approx(theirs["estimate"] + theirs["se"])
    assert fit.test("lag(x) = lag(x, 2)")["df"] == 1


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("lag(x, -1)", earlier("x", -1)),
        ("lag(log(w), k=2)", np.log(earlier("w", 2))),
        ("log(lag(w))", np.log(earlier("w"))),
        ("diff(x, 2)", PANEL["x"] - earlier("x", 2)),
        ("lag(diff(y))", earlier("y") - earlier("y", 2)),
        ("lag(shift)", earlier("shift")),
        ("lag(x > 0)", (earlier("x") > 0).astype(float).mask(earlier("x").isna())),
    ],
)
def test_each_form_is_the_joined_column(term, values):
    fit, joined = linstat.ols(f"y ~ {term}", PANEL, **KEYS), linstat.ols("y ~ v", PANEL.assign(v=values))
    assert fit.coef.tolist() == pytest.approx(joined.coef.tolist())
    assert all(name.startswith(term) for name in fit.coef.index[1:])
    assert fit.predict(PANEL).dropna().tolist() == pytest.approx(joined.predict().tolist())


def test_a_row_that_is_dropped_still_gives_its_lag():
    data = {"t": [1, 2, 3, 4, 6, 7], "x": [1, 3, 2, 5, 4, 9], "y": [2, None, 4, 1, 5, 3]}
    fit = linstat.ols("y ~ lag(x)", data, time="t")
    assert fit.model_frame()["lag(x)"].tolist() == [3, 2, 4]
    assert fit.account.dropped == {"missing y": 1, "missing lag(x)": 2}


@pytest.mark.parametrize(
    ("frequency", "name"), [("YE", "year"), ("QS", "quarter"), ("ME", "month"), ("W", "week"), ("D", "day")]
)
def test_dates_step_by_the_calendar(frequency, name, tmp_path):
    dates = pd.date_range("2000-01-01", periods=30, freq=frequency)
    data = pd.DataFrame({"t": dates, "x": np.arange(30.0) ** 2, "y": np.sin(np.arange(30))}).drop(9)
    fit = linstat.ols("y ~ diff(x)", data, time="t")
    assert fit.model_frame()["diff(x)"].tolist() == [2 * t - 1 for t in range(1, 30) if t not in (9, 10)]
    assert f"one {name}" in fit.account.origin.notes[-1]
    linstat.save(fit, tmp_path / "fit.json")
    with pytest.raises(DataError, match="missing in every row"):  # the step is the fit's, not the new rows'
        linstat.load(tmp_path / "fit.json").predict(data.loc[[0, 12, 24]])


def test_an_index_a_stream_and_dask(tmp_path):
    import dask.dataframe as dd

    formula = "diff(y) ~ lag(x) + lag(shift)"
    data = pd.concat([PANEL.assign(firm=PANEL["firm"] + 40 * copy) for copy in range(30)]).sort_values("x")
    data.to_csv(tmp_path / "panel.csv", index=False)
    streamed = linstat.ols(formula, tmp_path / "panel.csv", memory="100kB", **KEYS)
    assert not streamed.rows.parts.in_memory
    for other in (
        data.set_index(["firm", "year"]),
        dd.from_pandas(data.reset_index(drop=True), npartitions=3),
    ):
        assert linstat.ols(formula, other, **KEYS).coef.to_dict() == pytest.approx(streamed.coef.to_dict())


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("y ~ lag(x)", {}, FormulaError, "as the option time"),
        ("y ~ lag(x)", {"time": "year"}, DataError, "give the column of units as id"),
        ("y ~ lag(x)", {"time": "year", "id": "region"}, DataError, "same region and year"),
        ("y ~ lag(x)", {"time": "w", "id": "firm"}, DataError, "whole steps"),
        ("y ~ lag(x, 20)", KEYS, DataError, "missing in every row"),
        ("y ~ lag(x, 1:3)", KEYS, FormulaError, "one whole number"),
        ("y ~ lag(xx)", KEYS, FormulaError, "no column 'xx'"),
        ("y ~ lag(scale(x))", KEYS, FormulaError, "outside"),
        ("y ~ lag(log(x))", KEYS, DataError, "undefined in row"),
        ("y ~ diff(shift)", KEYS, DataError, "needs numbers"),
    ],
)
def test_refusals(formula, options, error, message):
    with pytest.raises(error, match=message):
        linstat.ols(formula, PANEL, **options)
