"""Table 1, against base R and survey."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linstat
from linstat.cli.app import run

QUARTILES = ["q1", "median", "q3"]


def lines(table):
    return [" ".join(line.split()) for line in str(table).splitlines()]


def test_against_r(trial, in_r):
    r = in_r["described"]
    numbers = linstat.describe(trial, ["gappy", "region"], "arm", tests=True, overall=False).numbers
    gappy = numbers.loc["gappy"]
    assert_allclose(gappy[["mean", "sd"]].T, [r["mean"], r["sd"]])
    assert_allclose(gappy[QUARTILES].T, r["quartiles"])
    assert gappy["missing"].tolist() == trial["gappy"].isna().groupby(trial["arm"]).sum().tolist()
    assert_allclose(gappy["p"], r["welch"], rtol=1e-9)
    assert_allclose(numbers.loc["region[east]", "p"], r["chisq"])
    assert_allclose(linstat.describe(trial, "age", "sex", tests=True).numbers["p"], r["t"])
    assert_allclose(linstat.describe(trial[:14], "died", "sex", tests=True).numbers["p"], r["fisher"])
    simulated = linstat.describe(trial[:40], "region", "arm", tests=True)
    assert_allclose(simulated.numbers["p"], r["sparse"], atol=3 * 0.5 / 20_000**0.5)
    assert "simulated" in simulated.content.note


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_weighted_against_survey(trial, in_r, unit):
    r, data = in_r["weighted"], trial.assign(w=unit * trial["w"])
    numbers = linstat.describe(
        data, ["age", "x", "region"], "arm", weights="w", tests=True, overall=False
    ).numbers
    assert_allclose(numbers.loc["age", "mean"], r["mean"])
    assert_allclose(numbers.loc["age", "sd"] ** 2, r["variance"])
    assert_allclose(numbers.loc["x", QUARTILES].T, r["quartiles"])
    assert_allclose(numbers["percent"].dropna(), np.ravel(r["percent"]))
    assert_allclose(numbers.loc["age", "p"], r["wald"])
    assert_allclose(numbers.loc["region[east]", "p"], r["rao_scott"])


def test_standardised_differences():
    data = {"g": list("aaaabbbb"), "x": [1, 2, 3, 6, 3, 4, 5, 8], "b": [1, 0, 0, 0, 1, 1, 0, 0]}
    data |= {"f": list("uuvwuvww"), "apart": list("uuuuvvww")}
    smd = (
        linstat.describe(data, by="g")
        .numbers["smd"]
        .xs("a", level="group")[["x", "b[1]", "f[u]", "apart[u]"]]
    )
    # By hand: the shares of u and v differ by (1/4, 0), with covariance [[7, -3], [-3, 6]] / 32.
    expected = {"x": 2 / (14 / 3) ** 0.5, "b": 0.25 / (7 / 32) ** 0.5, "f": (4 / 11) ** 0.5, "apart": np.inf}
    assert smd.tolist() == pytest.approx(list(expected.values()))


def test_what_it_prints():
    data = pd.DataFrame({"treated": [0, 0, 0, 1, 1, 1, None], "age": [50, 60, 70, 55, None, 75, 1]})
    data["race"], data["smokes"], data["blank"] = [1, 2, 10, 1, 1, None, 1], False, np.nan
    data["seen"] = pd.date_range("2020-01-01", periods=7)
    columns = ["age", "C(race)", "smokes", "blank", "seen", "I(age > 58)"]
    shown = lines(linstat.describe(data, columns, "treated", labels={"age": "Age"}, overall=False))
    assert shown[2:4] == ["treated = 0 treated = 1", "Characteristic N = 3 N = 3 SMD"]
    assert shown[5:14] == [
        "Age 0.41",
        "Mean (SD) 60.0 (10.0) 65.0 (14.1)",
        "Median (Q1, Q3) 60 (55, 65) 65 (60, 70)",
        "Missing 0 1",
        "race, n (%) 2.00",
        "1 1 (33.3%) 2 (100.0%)",
        "2 1 (33.3%) 0 (0.0%)",
        "10 1 (33.3%) 0 (0.0%)",
        "Missing 0 1",
    ]
    assert shown[14:17] == ["smokes, n (%) 0 (0.0%) 0 (0.0%) 0.00", "blank –", "Missing 3 3"]
    assert shown[17].startswith("seen, median (Q1, Q3) 2020-01-02 (2020-01-01, 2020-01-02) 2020-01-05")
    assert shown[18].startswith("Age > 58, n (%) 2 (66.7%) 1 (50.0%)")
    assert "Left out: 1 row (missing treated)." in " ".join(shown)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from("ab"), st.integers(1, 3)), min_size=1, max_size=8)
)
def test_frequencies_are_their_rows(rows):
    data = pd.DataFrame(rows, columns=["x", "g", "k"])
    tallied = linstat.describe(data, ["x", "C(k)"], "g", frequencies="k", tests=True)
    repeated = linstat.describe(data.loc[data.index.repeat(data["k"])], ["x", "C(k)"], "g", tests=True)
    pd.testing.assert_frame_equal(tallied.numbers, repeated.numbers, atol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
def test_streamed_and_dask(tmp_path, weights):
    dd = pytest.importorskip("dask.dataframe")

    rng, n = np.random.default_rng(0), 12_000
    data = pd.DataFrame(
        {"x": 1e9 + rng.normal(size=n), "w": rng.uniform(size=n), "g": np.repeat(list("cab"), n // 3)}
    )
    data["late"] = np.where(data.index < n - 5, data.index % 2, 7)  # only the last chunk is not all 0 and 1
    data["f"] = np.where(data.index < n // 2, None, rng.choice(list("uv"), n))
    data.to_parquet(path := tmp_path / "large.parquet", row_group_size=2000)
    options = {"columns": ["x", "late", "f"], "by": "g", "weights": weights, "tests": True}
    whole = linstat.describe(data, **options).numbers
    for other in (
        linstat.describe(path, memory="100kB", **options),
        linstat.describe(dd.from_pandas(data, 3), **options),
    ):
        pd.testing.assert_frame_equal(other.numbers, whole, rtol=1e-4)
        pd.testing.assert_frame_equal(other.numbers[QUARTILES], whole[QUARTILES], check_exact=True)
    if not weights:
        assert_allclose(
            whole.loc["x", QUARTILES].iloc[0] - 1e9,
            np.quantile(data["x"] - 1e9, [0.25, 0.5, 0.75]),
            atol=1e-6,
        )


def test_a_fit_is_described_by_its_rows(trial):
    fit = linstat.glm("died ~ arm + log(age) + gappy", trial, family="binomial", weights="w")
    own = linstat.describe(trial.dropna(), ["age", "gappy", "died"], "arm", weights="w")
    assert str(linstat.describe(fit, by="arm")) == str(own)
    precise = linstat.ols("y ~ age", trial, weights="w")
    assert str(linstat.describe(precise)) == str(linstat.describe(trial, ["age", "y"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "agee"}, "Did you mean 'age'"),
        ({"columns": "body mass"}, "no column 'body mass'"),
        ({"columns": "ns(age, 3)"}, "Describe the column itself"),
        ({"columns": []}, "no columns"),
        ({"columns": [1]}, "list of names"),
        ({"columns": "C(y)"}, "up to 200 levels"),
        ({"by": "x"}, "up to 50 groups"),
        ({"by": ["arm", "sex"]}, "one column"),
        ({"weights": "y"}, "cannot be negative"),
        ({"frequencies": "w"}, "whole numbers"),
        ({"tests": True}, "need by"),
        ({"summary": "mode"}, "summary cannot be"),
        ({"labels": {"agee": "Age"}}, "not used here"),
        ({"digits": -1}, "whole number"),
    ],
)
def test_refusals(trial, options, message):
    with pytest.raises(linstat.LinstatError, match=message):
        linstat.describe(trial, **{"columns": "age"} | options)


def test_no_rows(trial):
    with pytest.raises(linstat.DataError, match="no rows"):
        linstat.describe(trial[:0], "age")
    with pytest.raises(linstat.DataError, match="300 missing arm"):
        linstat.describe(trial.assign(arm=np.nan), "age", "arm")


def test_the_command(trial, tmp_path, capsys):
    trial.to_csv(path := tmp_path / "trial.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        run(["describe", str(path), "age", "x", "--by", "arm", "--summary", "x=mean", "--json"])
    found = json.loads(capsys.readouterr().out)["numbers"]
    assert (found[0]["median"], found[-1]["median"]) == (trial["age"].median(), None)
    before = path.read_bytes()
    with pytest.raises(SystemExit, match="2"):
        run(["describe", str(path), "age", "-o", str(path)])
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("by", "weights", "in_r"),  # kruskal.test and survey::svyranktest
    [
        ("two", None, 0.177740051833),
        ("three", None, 0.546068589216),
        ("two", "w", 0.084420687474),
        ("three", "w", 0.224335341919),
    ],
)
def test_medians_get_a_rank_test(by, weights, in_r):
    row = np.arange(60)
    x = np.exp(3 * np.sin(row) + row % 2 + row % 3 / 2)
    data = {"x": x if weights else x.round(), "two": row % 2, "three": row % 3, "w": 1 + row % 5}
    table = linstat.describe(data, "x", by, weights=weights, summary="median", tests=True)
    assert_allclose(table.numbers["p"], in_r, rtol=1e-8)
