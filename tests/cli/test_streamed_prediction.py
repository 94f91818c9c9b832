"""New data that is read a chunk at a time gives what it gives when read whole."""

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.data.sources import open_table
from linstat.design.design import Design

FITS = {
    "ols": lambda data: linstat.ols("y ~ x + g", data),
    "absorbed": lambda data: linstat.ols("y ~ x | g", data),
    "multinomial": lambda data: linstat.multinomial("g ~ x", data),
    "lda": lambda data: linstat.lda("g ~ x + y", data),
    "mixed": lambda data: linstat.mixed("y ~ x + (1 | school)", data),
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, school = rng.normal(size=600), rng.integers(12, size=600)
    table = pd.DataFrame({"x": x, "g": np.sort(rng.choice(["a", "b", "c"], 600)), "school": school})
    table = table.assign(y=x + school / 4 + rng.normal(size=600), id=[f"{row:04}" for row in range(600)])
    table.loc[:250, "x"] = table["x"].where(table.index % 251 < 100)  # whole chunks have no complete row
    return table


@pytest.fixture
def path(data, tmp_path):
    data.to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


@pytest.mark.parametrize("name", FITS)
def test_streamed_predictions_and_scores_are_the_whole_table_s(name, data, path, monkeypatch):
    fit, sizes, encode = FITS[name](data), [], Design.encode
    methods = {"lda": ["transform", "probabilities"], "ols": ["intervals"]}.get(name, [])
    whole = {method: getattr(fit, method)(path) for method in ["predict", "score", *methods]}

    def counted(*arguments):
        block, index = encode(*arguments)
        sizes.append(len(index))
        return block, index

    monkeypatch.setattr(Design, "encode", counted)
    for method, expected in whole.items():
        found = getattr(fit, method)(open_table(path, memory="2kB"))
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-12)
    assert max(sizes) < 150


@pytest.mark.parametrize(("name", "output"), [("ols", "out.csv"), ("multinomial", "out.parquet")])
def test_the_command_writes_the_same_file_when_it_streams(name, output, data, path, command):
    linstat.save(FITS[name](data), "fit.json")
    tables = []
    for memory in ("1GB", "4kB"):
        result = command(
            f"predict fit.json new.csv -o {output} --id id --memory {memory} --intervals confidence"
        )
        assert "151 of 600 rows lack a predictor" in result.err
        tables.append(pd.read_csv(output, dtype={"id": str}) if name == "ols" else pd.read_parquet(output))
    pd.testing.assert_frame_equal(*tables, rtol=1e-12)
    assert tables[1]["id"].tolist() == data["id"].tolist()


def test_a_bad_row_late_in_a_stream_leaves_the_earlier_output(data, path, tmp_path, command):
    linstat.save(FITS["ols"](data), "fit.json")
    data.assign(g=data["g"].where(data.index < 599, "new")).to_csv(path, index=False)
    (output := tmp_path / "out.csv").write_text("earlier")
    assert "'new'" in command("predict fit.json new.csv -o out.csv --memory 4kB").err
    assert output.read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))
