"""Files in forms that other tools have been reported to misread."""

import sys
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.core.errors import DataError
from linstat.data.sources import open_table, read
from linstat.reporting.content import words
from linstat.reporting.sections.data import missing_codes
from linstat.reporting.study import Study


@pytest.mark.parametrize("route", [open_table, read])
@pytest.mark.parametrize(
    ("name", "options", "formula", "nobs", "expected"),
    [
        ("merged_dose.xlsx", {}, "yield ~ dose", 18, [4.86095, 0.09490]),
        ("merged_group.xlsx", {}, "y ~ x + g", 24, [8.57418, 0.26052, 1.64866, -0.39848]),
        ("question_breaks.csv", {}, "happy ~ age", 12, [1.44506, 0.08149]),
        ("question_breaks.csv", {"header": 1}, "happy ~ age", 12, [1.44506, 0.08149]),
        ("short_labels.csv", {}, "WB02 ~ SD01", 24, [8.99080, 0.26054]),
        ("three_headers.xlsx", {}, "Out0101 ~ Out0113", 10, [16.51831, 0.28171]),
        ("rownames_unquoted.csv", {}, "y ~ x", 24, [8.99080, 0.26054]),
        ("pounds_cp1252.csv", {"encoding": "cp1252"}, "y ~ price", 60, [0.10567, -0.00163]),
        ("likert.sav", {}, "sat ~ x", 120, [-1.20346, 0.41379]),
        ("refused.sav", {"na": 9}, "y ~ q", 71, [0.02847, -0.31099, -0.03784]),
        ("stay.sav", {}, "y ~ stay", 90, [-0.14212, 2.39000]),
        ("codes.csv", {"na": [-99, -98]}, "temp ~ x", 57, [36.12016, 0.00805]),
    ],
)
def test_least_squares_on_each_file(shared, route, name, options, formula, nobs, expected):
    fit = linstat.ols(formula, route(shared / "misread" / name, **options))
    assert fit.nobs == nobs
    assert_allclose(fit.coef, expected, rtol=0, atol=5.1e-6)


def test_what_cannot_be_told_is_asked(shared):
    with pytest.raises(DataError, match=r"all carry one sign.*--encoding"):
        linstat.ols("y ~ price", shared / "misread/pounds_cp1252.csv")
    with pytest.raises(DataError, match="event='Ja'"):
        linstat.logistic("o ~ x", shared / "misread/ja.sav")
    fit = linstat.logistic("o ~ x", shared / "misread/ja.sav", event="Ja")
    assert_allclose(fit.coef, [-4.13558, 0.42630], rtol=0, atol=5.1e-6)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([36.2, 37.1, 36.6, 38, -99, -98], "--na=-99 --na=-98"),
        ([1, 2, 3, 4, 5, 97, 98, 99], "--na=97 --na=98 --na=99"),
        ([0, 20, 45, 70, -9, -8, 999], "--na=-9 --na=-8 --na=999"),
        ([20, 41, 60, 77, 88, 999], "--na=999"),
        ([20, 41, 60, 77, 88, 99], None),
        ([-99, -98, -60, 3, 50, 80], None),
    ],
)
def test_every_likely_code_for_missing_is_named(values, options):
    fit = linstat.ols("y ~ x", {"x": values, "y": [at % 3 for at in range(len(values))]})
    said = [words(notice.text) for notice in missing_codes(Study(fit))]
    assert [text.partition("with ")[2] for text in said] == ([f"{options}."] if options else [])


def test_integers_of_128_bits(tmp_path, columns):
    frame = pl.DataFrame(
        {"id": [2**70, 2**70 + 1, None], "n": [1, 2, 3]}, schema=dict.fromkeys(["id", "n"], pl.Int128)
    )
    for data in (frame, frame.lazy(), frame.to_dict()):
        assert columns(data, as_written=["id"]) == {"id": [str(2**70), str(2**70 + 1), None], "n": [1, 2, 3]}
    frame.write_parquet(tmp_path / "a.parquet")
    with pytest.raises(DataError, match="Int128, as text"):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_periods_and_intervals_are_read_as_from_a_frame(tmp_path, columns, kind):
    frame = pd.DataFrame(
        {"month": pd.period_range("1970-01", periods=3, freq="M"), "bin": pd.interval_range(0, 3)}
    )
    getattr(frame, f"to_{kind}")(path := tmp_path / "table")
    assert columns(path) == columns(frame)
    assert columns(path)["month"] == [0, 31, 59]


def test_long_decimal_ids_stay_apart(tmp_path):
    pq.write_table(pa.table({"id": [Decimal(2**53), Decimal(2**53 + 1)]}), tmp_path / "a.parquet")
    assert list(read(tmp_path / "a.parquet").id) == [str(2**53), str(2**53 + 1)]


def test_a_file_given_as_standard_input_is_never_overwritten(saved, monkeypatch):
    path = saved(text := "x,y\n1,2\n2,5\n3,5\n4,9\n")
    with path.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        with pytest.raises(DataError, match="never overwritten"):
            linstat.save(linstat.ols("y ~ x", "-"), path)
    assert path.read_text() == text
