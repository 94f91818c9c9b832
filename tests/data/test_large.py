"""Streamed files and Dask give the answers of a table in memory, however the rows are divided."""

import gzip
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import linstat
from linstat.core.errors import DataError
from linstat.data import dask as cluster
from linstat.data import files
from linstat.data.formats import delimited
from linstat.data.formats.stored import Stored
from linstat.data.sources import open_table
from linstat.data.summary import summarise_columns

LINSTAT = [sys.executable, "-c", "from linstat.cli import main; main()"]
SIZE = 3000
MEMORY = "200kB"
EDGES = [0, 0, 1, 2990, 2990, SIZE]
"""Uneven parts: two are empty, one has a single row, and the last level is only in the last."""

MODELS = {
    "ols": ("ols", "y ~ x + z*g", {}),
    "learned": ("ols", "y ~ poly(x, 3) + ns(z, 4) + scale(w) + C(k > 2)", {}),
    "weights": ("ols", "y ~ x + g", {"weights": "w", "frequencies": "k", "cov": "HC1"}),
    "HC3": ("ols", "y ~ x + z", {"cov": "HC3"}),
    "cluster": ("ols", "y ~ x + g", {"cluster": "school"}),
    "logistic": ("logistic", "b ~ x + z + g", {"cov": "HC0"}),
    "firth": ("logistic", "b ~ x + z", {"firth": True}),
    "poisson": ("glm", "k ~ x + z", {"family": "poisson", "exposure": "w", "cluster": "school"}),
    "negative binomial": ("glm", "k ~ x + z", {"family": "negative_binomial", "cov": "HC2"}),
    "gamma": ("glm", "w ~ x + z", {"family": "gamma"}),
    "multinomial": ("multinomial", "c ~ x + z", {"cluster": "school"}),
    "ridge": ("ridge", "y ~ x + z + g", {}),
    "ridge loo": ("ridge", "y ~ x + z + g", {"k": "loo"}),
    "lasso": ("lasso", "y ~ x + z + w + g", {"folds": 4}),
    "elastic net": ("elastic_net", "y ~ x + z + w + g", {"folds": 4, "penalty": "1se"}),
    "logistic lasso": ("lasso", "b ~ x + z", {"family": "binomial", "folds": 2, "grid": [0.2, 0.01]}),
    "lda": ("lda", "c ~ x + z", {}),
}


@pytest.fixture(scope="module")
def frame():
    """Sorted by x, with missing cells and a level that comes late."""
    random = np.random.default_rng(0)
    x, z = np.sort(random.normal(size=SIZE)), random.normal(100, 5, SIZE)
    table = pd.DataFrame(
        {
            "x": x,
            "z": np.where(random.random(SIZE) < 0.02, np.nan, z),
            "g": [*random.choice(["m", "n", "o"], SIZE - 10), *["a"] * 10],
            "w": random.gamma(4, 0.25, SIZE),
            "y": x + 0.1 * z + random.normal(size=SIZE),
            "b": np.where(random.logistic(size=SIZE) < 0.3 * x, "yes", "no"),
            "k": random.poisson(np.exp(0.5 + 0.3 * x) * random.gamma(2, 0.5, SIZE)),
            "c": np.array(["p", "q", "r"])[np.digitize(x + 2 * random.normal(size=SIZE), [-1, 1])],
            "school": [f"s{number}" for number in random.integers(0, 40, SIZE)],
        }
    )
    table.loc[SIZE - 2 :, "b"] = ["yes", "no"]
    return table


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    frame.to_csv(folder / "whole.csv", index=False)
    frame.to_parquet(folder / "whole.parquet", row_group_size=1300)
    frame.to_feather(folder / "whole.feather")
    (folder / "parts").mkdir()
    (folder / "parts/_SUCCESS").touch()
    for number, part in enumerate(parts(frame), 7):
        part.to_parquet(folder / f"parts/part-{number}.parquet", index=False)
        part.to_csv(folder / f"part-{number}.csv.gz", index=False)
    return folder


@pytest.fixture(scope="module")
def workers():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=100,
    ) as running:
        yield running


@pytest.fixture
def client(workers):
    with Client(workers) as client:
        yield client


def parts(frame):
    return [frame.iloc[start:end] for start, end in pairwise(EDGES)]


def partitioned(frame):
    return dd.from_delayed([dask.delayed(part) for part in parts(frame)], meta=frame.iloc[:0])


def fit(case, data):
    model, formula, options = MODELS[case]
    return getattr(linstat, model)(formula, data, **options)


def assert_same(found, expected):
    assert found.nobs == expected.nobs
    assert found.account.dropped == expected.account.dropped
    assert list(found.coef.index) == list(expected.coef.index)
    for name in ("coef", "se", "loglik"):
        if hasattr(expected, name):
            assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-9, err_msg=name)
    if hasattr(expected, "path"):  # its cross-validated errors are equal only if the folds are
        pd.testing.assert_frame_equal(found.path, expected.path, rtol=1e-9, atol=1e-12)


def streamed(path):
    table = open_table(path, memory=MEMORY)
    assert not table.load(["x", "y", "z"]).chunks.in_memory
    return table


@pytest.mark.parametrize("case", MODELS)
def test_every_model_streamed_and_on_a_cluster(frame, folder, client, case):
    expected = fit(case, frame)
    assert_same(found := fit(case, streamed(folder / "parts")), expected)
    assert not found.rows.parts.in_memory
    assert_same(fit(case, partitioned(frame)), expected)


@pytest.mark.parametrize("name", ["whole.csv", "whole.parquet", "whole.feather", "part-*.csv.gz"])
@pytest.mark.parametrize("memory", [MEMORY, None])
def test_every_kind_of_file(frame, folder, name, memory):
    found, expected = linstat.ols("y ~ x + z*g", folder / name, memory=memory), fit("ols", frame)
    assert found.rows.parts.in_memory == (memory is None)
    assert_same(found, expected)
    pd.testing.assert_frame_equal(found.observations(), expected.observations(), rtol=1e-8)


def test_dask_without_a_cluster_notices_changed_files(frame, tmp_path):
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    found = fit("ols", dd.read_csv(path))
    assert_same(found, fit("ols", frame))
    frame[::-1].to_csv(path, index=False)
    with pytest.raises(DataError, match="changed since"):
        found.observations()


@pytest.mark.parametrize("name", ["whole.csv", "whole.parquet", "part-*.csv.gz"])
def test_a_file_on_an_existing_cluster(frame, folder, workers, monkeypatch, name):
    monkeypatch.setattr(files, "_REMOTE_PIECE", 40_000)
    with open_table(folder / name, scheduler=workers.scheduler_address) as table:
        found = fit("ols", table)
        assert len(found.rows.parts.partitions) > 2
    assert_same(found, fit("ols", frame))
    with pytest.raises(DataError, match="cluster is closed"):
        found.observations()


def test_the_command_line_on_a_cluster(frame, folder, workers):
    command = ["fit", folder / "parts", "y ~ x + z*g", "--json", "--scheduler", workers.scheduler_address]
    done = subprocess.run([*LINSTAT, *command], capture_output=True, text=True, check=True)
    estimates = [row["estimate"] for row in json.loads(done.stdout)["coefficients"]]
    assert_allclose(estimates, fit("ols", frame).coef, rtol=1e-9)


@pytest.mark.parametrize("where", ["streamed", "cluster"])
def test_the_report_uses_all_rows_and_says_what_is_a_sample(client, tmp_path, where):
    x, noise = np.random.default_rng(1).normal(size=(2, 30_000))
    x[-2], noise[-2] = 9, -60  # a row that a sample would most likely miss
    table = pd.DataFrame({"x": x, "y": x + noise}, index=[f"case{n}" for n in range(len(x))])
    table.to_parquet(path := tmp_path / "t.parquet")
    data = open_table(path, memory="1MB") if where == "streamed" else dd.from_pandas(table, 3, sort=False)
    linstat.report(linstat.ols("y ~ x", data), page := tmp_path / "report.html", verify=False)
    text = page.read_text("utf-8")
    assert "case29998" not in text  # an index often holds patients' numbers
    for part in ("30,000", "29999", "read in parts", "sample"):
        assert part in text


def test_only_summaries_leave_the_workers(frame, client, monkeypatch):
    """Ten times the rows bring back no more bytes."""
    returned, compute = [], dask.compute

    def weighed(*tasks, **options):
        returned.append(len(cloudpickle.dumps(result := compute(*tasks, **options))))
        return result

    monkeypatch.setattr(cluster.dask, "compute", weighed)
    totals = []
    for copies in (2, 20):
        returned.clear()
        linstat.ols(
            "y ~ x + w", dd.from_pandas(pd.concat([frame] * copies, ignore_index=True), npartitions=3)
        )
        totals.append(sum(returned))
    assert 0 < totals[1] < 1.1 * totals[0]


def test_a_killed_worker_changes_nothing(frame, client, monkeypatch):
    passes, summed, before = [], cluster.Clustered.sum, set(client.run(os.getpid).values())

    def kill_during_the_fifth_pass(self, *arguments):
        passes.append(None)
        if len(passes) == 5:
            holder = next(address for address, keys in client.has_what().items() if keys)
            os.kill(client.run(os.getpid)[holder], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return summed(self, *arguments)

    monkeypatch.setattr(cluster.Clustered, "sum", kill_during_the_fifth_pass)
    assert_same(fit("logistic", partitioned(frame)), fit("logistic", frame))
    client.wait_for_workers(2)
    assert len(passes) > 5
    assert set(client.run(os.getpid).values()) != before


def test_a_worker_names_a_stray_cell(frame, client):
    spoilt = frame.astype({"w": str})
    spoilt.loc[2000, "w"] = "oops"
    with pytest.raises(DataError, match="'w' holds numbers, but row 2000 has 'oops'"):
        linstat.ols("y ~ w", partitioned(spoilt))


def test_an_unreachable_scheduler(folder, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(DataError, match=f"No Dask scheduler answers at {address}"):
            open_table(folder / "whole.csv", scheduler=address)


def test_an_iterative_fit_parses_a_csv_once(folder, monkeypatch):
    lines, parse = [], delimited.Delimited._piece

    def counted(self, names, size, place, block):
        lines.append(len(block.numbers))
        return parse(self, names, size, place, block)

    monkeypatch.setattr(delimited.Delimited, "_piece", counted)
    assert not linstat.logistic("b ~ x + z + g", folder / "whole.csv", memory=MEMORY).rows.parts.in_memory
    assert sum(lines) == SIZE


@pytest.mark.parametrize(
    "cells",
    [
        ["01"] * 300 + ["1", "a", "b"] * 400,
        ["NA"] * 900 + ["a"],
        ["1.234"] * 900 + ["1.234,5"],
        ["5"] * 900 + ["1,234.5", "-"],
        ["01/02/2024"] * 900 + ["13/02/2024"],
        ["2024-01-31"] * 900 + ["1 Feb 2024"],
        ["TRUE"] * 900 + ["false"],
    ],
)
def test_the_last_chunk_can_decide_a_type(saved, columns, cells):
    path = saved("n\tv\n" + "".join(f"{at}\t{cell}\n" for at, cell in enumerate(cells)))
    assert columns(path, memory="20kB") == columns(path)
    assert (
        summarise_columns(open_table(path, memory="20kB")).columns
        == summarise_columns(open_table(path)).columns
    )


@pytest.mark.parametrize("memory", [None, 1000])
def test_types_and_columns_that_differ_between_files(tmp_path, columns, memory):
    def write(name, **table):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({key: cells * 50 for key, cells in table.items()}), tmp_path / name)

    write("year=1/a.parquet", x=[1], g=[None], bad=[1.5], only=[1])
    write("year=2/b.parquet", x=["2.5"], g=["u"], bad=["?!"])
    found = columns(tmp_path, ["x", "g", "year"], memory=memory)
    assert {name: cells[::50] for name, cells in found.items()} == {
        "x": [1, 2.5],
        "g": [None, "u"],
        "year": [1, 2],
    }
    with pytest.raises(DataError, match=r"row 1 of year=2/b\.parquet has '\?!'"):
        columns(tmp_path, ["bad"], memory=memory)
    with pytest.raises(DataError, match=r"b\.parquet has no column 'only'"):
        columns(tmp_path, ["only"], memory=memory)


def test_a_streamed_file_that_changes_or_is_cut(frame, tmp_path):
    frame.to_parquet(path := tmp_path / "t.parquet")
    found = fit("ols", streamed(path))
    frame[::-1].to_parquet(path)
    with pytest.raises(DataError, match=r"t\.parquet has changed since"):
        found.observations()
    (path := tmp_path / "t.csv").write_text(frame.to_csv(index=False)[:-40])
    with pytest.raises(DataError, match=f"Line {SIZE + 1} .* cut short"):
        linstat.ols("y ~ x + z", path, memory=MEMORY)


def test_a_full_disk(folder, monkeypatch):
    if not (full := Path("/dev/full")).exists():
        pytest.skip("this system has no device that is always full")
    monkeypatch.setattr(tempfile, "TemporaryFile", partial(full.open, "r+b"))
    with pytest.raises(DataError, match=r"No space left.*TMPDIR"):
        linstat.ols("y ~ x + z", folder / "whole.csv", memory=MEMORY)


@pytest.mark.skipif(sys.platform != "linux", reason="it watches the process's open files in /proc")
def test_ctrl_c_leaves_nothing_behind(frame, tmp_path):
    pd.concat([frame[["x", "z", "b"]]] * 30).to_csv(data := tmp_path / "t.csv", index=False)
    (scratch := tmp_path / "scratch").mkdir()
    command = ["fit", data, "b ~ x + z", "--memory", "50kB", "--save", tmp_path / "fit.json"]
    with subprocess.Popen(
        [*LINSTAT, *command],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        opened = Path(f"/proc/{process.pid}/fd")
        while not any(str(scratch) in os.path.realpath(link) for link in opened.iterdir()):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        printed, said = process.communicate(timeout=30)
    assert (process.returncode, printed) == (130, "")
    assert len(said.splitlines()) == 1, said
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["scratch", "t.csv"]


def test_the_size_of_a_compressed_file_is_measured(tmp_path):
    text = b"y,x\n" + b"0,1\n1,0\n0,0\n" * 50_000
    (path := tmp_path / "dummies.csv.gz").write_bytes(gzip.compress(text))
    assert Stored(path.name, path).plain_size == len(text) > 100 * path.stat().st_size
