"""Public files as their authors saved them."""

import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.core.errors import DataError
from linstat.data.sources import open_table, read
from linstat.data.summary import summarise_columns

CASES = [
    (
        "winequality-red_decimal_comma.csv",
        "quality ~ alcohol + `volatile acidity` + sulphates",
        1599,
        [2.61083, 0.30922, -1.22140, 0.67903],
    ),
    ("airquality.csv", "Ozone ~ Solar.R + Wind + Temp", 111, [-64.34208, 0.05982, -3.33359, 1.65209]),
    ("binary.csv", "admit ~ gre + gpa", 400, [-0.53896, 0.00053, 0.15964]),
    ("auto-mpg.data", "x1 ~ x4 + x5 + x7", 392, [-13.71936, -0.00500, -0.00645, 0.74871]),
    ("income_2018_gbk.csv", "Y ~ X", 31, [2372.62293, 0.62324]),
    ("econometrics_sheets.xlsx", "Y ~ X1 + X2", 31, [1873.31011, 0.71364, 0.48369]),
    (
        "Algerian_forest_fires.csv",
        "FWI ~ Temperature + RH + Ws + Rain",
        243,
        [-12.12815, 0.67010, -0.19599, 0.66288, -0.64574],
    ),
    (
        "electric.sav",
        "DBP58 ~ AGE + WT58 + CHOL58 + CGT58",
        238,
        [64.70104, 0.02607, 0.12047, 0.00776, -0.00542],
    ),
    ("auto8.dta", "price ~ mpg + weight + foreign", 74, [-5853.69566, 21.85360, 3.46471, 3673.06038]),
    ("detroit.sas7bdat", "hom ~ uemp + lic + we", 13, [-40.69967, 1.43400, 0.02593, 0.25642]),
]


@pytest.mark.parametrize("route", [open_table, read])
@pytest.mark.parametrize(("name", "formula", "nobs", "expected"), CASES)
def test_least_squares_on_each_file(shared, route, name, formula, nobs, expected):
    fit = linstat.ols(formula, route(shared / "as-saved" / name, sheet="3.2.2" if "sheets" in name else None))
    assert fit.nobs == nobs
    assert_allclose(fit.coef, expected, rtol=0, atol=5.1e-6)


def test_labels_and_user_missing_codes(shared):
    found = {c.name: c for c in summarise_columns(open_table(shared / "as-saved/electric.sav")).columns}
    assert (found["DAYOFWK"].kind, found["DAYOFWK"].missing) == ("text", 130)
    assert found["DAYOFWK"].detail.startswith("7 levels: SUNDAY, MONDAY")
    assert (found["AGE"].label, found["AGE"].detail) == ("AGE AT ENTRY", "40 to 54")


def test_a_damaged_cell_is_named_only_where_it_is_used(shared):
    with pytest.raises(DataError, match=r"'DC' holds numbers, but row 166 \(line 171\) has '14.6 9'"):
        linstat.ols("FWI ~ DC", shared / "as-saved/Algerian_forest_fires.csv")


def test_a_workbook_of_many_tables_asks_which(shared):
    path = shared / "as-saved/econometrics_sheets.xlsx"
    with pytest.raises(DataError, match=r"'2\.6\.1', '3\.2\.2'.*--sheet"):
        read(path)
    assert read(path, sheet="3.6.1").shape == (31, 8)  # its last row is the mean of the others
    assert list(read(path, sheet="4.2.1")) == ["Y", "X1", "X2"]
