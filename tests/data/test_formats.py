"""Workbooks, Parquet, Feather and the files of statistical packages; `read` and `describe`."""

import datetime
import hashlib
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from linstat.core.errors import DataError
from linstat.data.sources import open_table, read
from linstat.data.summary import summarise_columns

ROWS = [["x", "y"], [1.234, 1], [2.5, 2], [3, 4]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_choosing_a_sheet(tmp_path, columns):
    expected = {"x": [1.234, 2.5, 3], "y": [1, 2, 4]}
    assert columns(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=ROWS)) == expected
    path = workbook(tmp_path / "b.xlsx", first=[["z", "w"], *ROWS[1:]], second=ROWS)
    assert columns(path, sheet="second") == columns(path, sheet=2) == columns(path, sheet="2") == expected
    for sheet, message in [(None, "'first' or 'second' with --sheet"), ("secnd", "'second'"), (0, "from 1")]:
        with pytest.raises(DataError, match=message):
            columns(path, sheet=sheet)


def test_true_numbers_in_a_sheet_are_never_reread_by_the_habits_of_its_text(tmp_path, columns):
    path = workbook(tmp_path / "a.xlsx", data=[["x", "y"], [1.234, "1,5"], [2.125, "1.234"], [3, 2.125]])
    assert columns(path) == {"x": [1.234, 2.125, 3], "y": [1.5, 1234, 2.125]}


def test_a_formula_error_is_a_stray_cell(tmp_path, columns):
    path = workbook(tmp_path / "a.xlsx", data=[*ROWS, ["#DIV/0!", "#N/A"]])
    assert columns(path, ["y"])["y"] == [1, 2, 4, None]
    with pytest.raises(DataError, match=r"row 4 \(line 5\) has '#DIV/0!'"):
        columns(path)


def test_stored_types(tmp_path, columns):
    table = {
        "money": [Decimal("0.10"), Decimal("1234567.89")],
        "day": [datetime.date(1970, 1, 3), None],
        "wait": [datetime.timedelta(hours=36), None],
        "flag": [True, None],
        "code": ["NA", ""],
        "id": [2**60, 2**60 + 1],
        "list": [[1], [2]],
    }
    pq.write_table(pa.table(table), path := tmp_path / "a.parquet")
    assert columns(path, list(table)[:-1], ["id"]) == {
        "money": [0.1, 1234567.89],
        "day": [2, None],
        "wait": [1.5, None],
        "flag": ["True", None],
        "code": ["NA", None],
        "id": [str(2**60), str(2**60 + 1)],
    }
    with pytest.raises(DataError, match="'list' holds list"):
        columns(path)
    assert summarise_columns(open_table(path)).columns[-1].kind == "mixed"


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_row_names_and_declared_order_survive(tmp_path, kind):
    frame = pd.DataFrame({"g": pd.Categorical(["lo", "hi"], ["lo", "hi"])}, index=["p", "q"])
    getattr(frame, f"to_{kind}")(path := tmp_path / "unknown.extension")
    found = read(path)
    assert (list(found), list(found.index), list(found.g.cat.categories)) == (["g"], ["p", "q"], ["lo", "hi"])


@pytest.fixture(params=["sav", "dta"])
def survey(request, tmp_path):
    frame = pd.DataFrame({"mood": [2.0, 1.0, 2.0], "age": [30.0, 90.0, 41.0]})
    getattr(pyreadstat, f"write_{request.param}")(
        frame,
        path := tmp_path / f"survey.{request.param}",
        column_labels=["Mood today", "Age in years"],
        variable_value_labels={"mood": {1: "sad", 2: "glad"}, "age": {90: "90 or over"}},
    )
    return path


def test_only_a_fully_labelled_column_is_a_factor(survey):
    frame = read(survey)
    assert list(frame.mood.cat.categories) == ["sad", "glad"]
    assert list(frame.age) == [30, 90, 41]


def test_a_frame_from_read_keeps_its_origin_while_it_equals_the_file(survey):
    frame = read(survey)
    frame["other"] = 1.0
    loaded = open_table(frame).load(["age"])
    assert loaded.origin == open_table(survey).load(["age"]).origin
    assert loaded.origin.sha256 == hashlib.sha256(survey.read_bytes()).hexdigest()
    assert (loaded.origin.labels, loaded.paths) == ({"age": "Age in years"}, (survey,))
    for changed in (frame.iloc[1:], frame.assign(age=frame.age + 1)):
        origin = open_table(changed).load(["age"]).origin
        assert (origin.sha256, origin.labels) == (None, {"age": "Age in years"})
        assert "changed afterwards" in origin.notes[0]


def test_a_cut_file_is_refused(tmp_path, survey):
    pd.DataFrame({"x": range(99)}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"x": range(99)}).to_feather(tmp_path / "a.feather")
    workbook(tmp_path / "a.xlsx", data=ROWS)
    for path in (*tmp_path.glob("a.*"), survey):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(DataError, match=f"{path.name} is damaged or cut short"):
            read(path)


MIXED = "x,k,zip,g,ok,day,none\n1.5,0,01234,b,TRUE,2024-01-31,\nNA,3+,1234,a,FALSE,2024-02-01,\n-2,1,NA,,,,\n"


def test_read_gives_what_a_model_sees(saved, columns):
    text = str(pd.Series(["a"]).dtype)  # "object" before pandas 3
    frame = read(path := saved(MIXED))
    assert [str(kind) for kind in frame.dtypes] == [
        "float64",
        text,
        text,
        text,
        "boolean",
        "datetime64[us]",
        "float64",
    ]
    assert frame.day[0] == pd.Timestamp("2024-01-31")
    for written in (["k"], ["k", "zip"]):
        assert columns(frame, as_written=written) == columns(path, as_written=written)
    with pytest.raises(DataError, match=r"row 2 has '3\+'"):
        columns(frame)
    frame.loc[0, "x"] = 7
    assert frame.x[0] == 7


def test_describe(saved):
    found = summarise_columns(open_table(saved(MIXED)))
    assert found.rows == 3
    assert [(c.name, c.kind, c.missing, c.detail) for c in found.columns] == [
        ("x", "number", 1, "-2 to 1.5"),
        ("k", "mixed", 0, "3 values: 0, 1 and 3+"),
        ("zip", "number", 1, "2 values: 01234 and 1234"),
        ("g", "text", 1, "2 levels: a and b"),
        ("ok", "text", 1, "2 levels: False and True"),
        ("day", "date", 1, "2024-01-31 to 2024-02-01"),
        ("none", "empty", 3, ""),
    ]
    assert "'3+'" in found.columns[1].problem
