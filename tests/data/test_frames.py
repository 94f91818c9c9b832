"""Tables in memory: read rightly, borrowed without a copy, never changed, and watched for changes."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from linstat.core.errors import DataError
from linstat.data.sources import open_table

TABLE = {"x": [1.0, None, 3.0], "g": ["b", None, "a"], "t": ["1.5", "NA", " 2 "], "ok": [True, None, False]}
EXPECTED = {"x": [1, None, 3], "g": ["b", None, "a"], "t": [1.5, None, 2], "ok": ["True", None, "False"]}


def chunk(data, names, as_written=()):
    return open_table(data).load(names, as_written).chunks.items[0]


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda table: pd.DataFrame(table, dtype=object, index=[7, 7, 7]),
        lambda table: pd.DataFrame(table).convert_dtypes(),
        lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
        lambda table: {name: pd.Series(cells) for name, cells in table.items()},
        lambda table: {name: pl.Series(cells) for name, cells in table.items()},
        lambda table: {name: [np.nan if x is None else x for x in cells] for name, cells in table.items()},
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        lambda table: pa.concat_tables([pa.table(table)[:1], pa.table(table)[1:]]),
    ],
)
def test_every_kind_of_frame(columns, make):
    assert columns(make(TABLE)) == EXPECTED
    assert len(chunk(make(TABLE), []).index) == 3


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([50000, 1], dtype=np.int32), [50000, 1]),
        (np.array([1.5, 2], dtype=">f8"), [1.5, 2]),
        (np.array(["b", "a"]), ["b", "a"]),
        (np.array([b"b", b"a"]), ["b", "a"]),
        (np.ma.array([1, 2], mask=[True, False]), [None, 2]),
        (range(2), [0, 1]),
        ([1, "2.5", None], [1, 2.5, None]),
        ([10**30, 1], [1e30, 1]),
        (["NA", "EU"], ["NA", "EU"]),
        (pd.arrays.SparseArray([0.0, 2.0]), [0, 2]),
        (pd.Categorical([10, 2]), ["10", "2"]),
        (pd.cut([1, 3], [0, 2, 4]), ["(0, 2]", "(2, 4]"]),
        (pd.to_datetime(["1970-01-02 06:00", None]).tz_localize("Asia/Dhaka"), [1, None]),
        (pd.period_range("1970-01", periods=2, freq="M"), [0, 31]),
        ([datetime.date(1969, 12, 31), None], [-1, None]),
    ],
)
def test_column_types(columns, values, expected):
    assert columns({"v": values})["v"] == expected


@pytest.mark.parametrize(
    ("data", "levels", "declared"),
    [
        ({"g": pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"])}, ["lo", "mid", "hi"], True),
        ({"g": pd.Categorical(["a", "b"], ordered=True)}, ["a", "b"], True),
        ({"g": pd.Categorical(["control", "case"])}, ["case", "control"], False),
        ({"g": pd.Categorical(["10", "2"])}, ["2", "10"], False),
        (pl.DataFrame({"g": pl.Series(["hi", "lo"], dtype=pl.Enum(["lo", "hi"]))}), ["lo", "hi"], True),
        (pl.DataFrame({"g": pl.Series(["lo", "hi"], dtype=pl.Categorical)}), ["hi", "lo"], False),
        (pa.table({"g": pa.array(["lo", None, "hi"]).dictionary_encode()}), ["hi", "lo"], False),
    ],
)
def test_order_of_levels(data, levels, declared):
    found = chunk(data, ["g"]).columns["g"]
    assert (list(found.categories), found.ordered) == (levels, declared)


def test_numbers_as_written(columns):
    data = {"x": [1.0, 2.5, np.nan, -0.0, 0.0], "t": ["01", "1", "1", "1", "1"]}
    assert columns(data, as_written=["x", "t"]) == {"x": ["1", "2.5", None, "0", "0"], "t": data["t"]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"x": [1, 2, "two"]}, index=list("abc")), "row c has 'two'"),
        ({"x": [1, 2], "y": [1]}, "'y' has 1 rows and 'x' has 2"),
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], index=[1, 0])}, "different indexes"),
        ({"x": 3}, "vector or a dense matrix"),
        ({"x": np.zeros((2, 2, 2))}, "vector or a dense matrix"),
        ({"x": [["a", 1]]}, "numbers only"),
        ({"x": np.ones((2, 2), complex)}, "numbers only"),
        ({"x": np.array([1j, 2j])}, "neither numbers nor text"),
        (np.zeros((2, 2)), "dict of arrays"),
    ],
)
def test_refusals(columns, data, message):
    with pytest.raises(DataError, match=message):
        columns(data)


def test_an_id_column_is_refused_as_a_factor_only():
    table = open_table({"s": [f"id{n}" for n in range(30_000)], "n": range(30_000)})
    assert len(table.load(["s", "n"], ["s"], factors=["n"]).chunks.items[0].columns["s"].categories) == 30_000
    for name, written in (("s", ()), ("n", ["n"])):
        with pytest.raises(DataError, match=f"{name} has at least 30,000 levels"):
            table.load([name], written, factors=[name])


def test_names_become_distinct_text():
    assert open_table(pd.DataFrame([[1, 2, 3]], columns=[0, "y", "y"])).names == ("0", "y.1", "y.2")
    assert chunk(pd.DataFrame([[1, 2, 3]], columns=[0, "y", "y"]), ["y.2"]).columns["y.2"] == [3]


@pytest.mark.parametrize("rows", [5, 300_000])
@pytest.mark.parametrize("view", [lambda x: x, np.asfortranarray, lambda x: x[::-2, 1:], lambda x: x[:, 2]])
def test_arrays_are_borrowed_and_watched(rows, view):
    x = view(np.random.default_rng(0).normal(size=(rows, 4)))
    loaded = open_table({"x": x}).load(["x"])
    assert loaded.chunks.items[0].columns["x"] is x
    assert loaded.chunks.items[0].finite == {"x"}
    loaded.check_unchanged()
    x[[-1, -2]] = x[[-2, -1]]
    with pytest.raises(DataError, match="has changed since"):
        loaded.check_unchanged()
    for value in (np.nan, -np.inf):
        x[-1] = value
        assert not chunk({"x": x}, ["x"]).finite


def test_a_frame_is_borrowed_left_alone_and_watched():
    frame = pd.DataFrame({"x": [1.0, -99.0], "g": [" a", "b"]})
    before = frame.copy()
    open_table(frame, na=-99).load(["x", "g"])
    pd.testing.assert_frame_equal(frame, before)
    loaded = open_table(frame).load(["x"])
    assert np.shares_memory(loaded.chunks.items[0].columns["x"], frame.x.to_numpy())
    frame.loc[0, "x"] = 5
    with pytest.raises(DataError, match="has changed since"):
        loaded.check_unchanged()
