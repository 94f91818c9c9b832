"""Streamed and Dask rows get the findings of rows in memory, in few passes, and are never collected."""

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.core.rows import Rows
from linstat.reporting import outline
from linstat.reporting.study import Study

N = 21_000
FITS = [
    ("ols", "y ~ x + z + g", {}),
    ("ols", "y ~ x + gap", {"cluster": "g"}),
    ("logistic", "b ~ x + z", {}),
    ("glm", "k ~ x", {"family": "poisson", "frequencies": "f"}),
    ("ridge", "y ~ x + z", {"k": 0.1, "grid": [0.1]}),
    ("lda", "g ~ x + z", {}),
]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, N))
    y = x + z**2 / 2 + noise
    x[-3:], y[-3:] = 40, -100
    columns = {"x": x, "z": z, "y": y, "b": y > 0.5, "k": rng.poisson(np.exp(z)), "f": rng.integers(1, 4, N)}
    return pd.DataFrame(
        columns | {"g": np.repeat(list("abc"), N // 3), "gap": np.where(y > 2, np.nan, z), "t": range(N)}
    )


@pytest.fixture(scope="module")
def path(table, tmp_path_factory):
    table.to_parquet(path := tmp_path_factory.mktemp("streams") / "rows.parquet", row_group_size=4000)
    return path


def said(fit):
    return [(finding.name, finding.severity, finding.message) for finding in linstat.diagnose(fit)]


@pytest.mark.parametrize(("model", "formula", "options"), FITS, ids=[model for model, *_ in FITS])
def test_a_stream_gives_the_same_findings(path, model, formula, options, monkeypatch):
    expected = said(getattr(linstat, model)(formula, path, **options))
    fit = getattr(linstat, model)(formula, path, memory="1MB", **options)
    assert not fit.rows.parts.in_memory
    whole = Rows.whole
    monkeypatch.delattr(Rows, "collect")
    monkeypatch.setattr(
        Rows, "whole", lambda rows: whole(rows) if rows.size < N / 2 else pytest.fail("collected")
    )
    assert said(fit) == expected
    assert list(outline.contents(Study(fit), "diagnostics"))


def test_influential_rows_come_from_all_rows(path):
    finding = linstat.diagnose(linstat.ols("y ~ x + z + I(z^2)", path, memory="1MB"))[0]
    assert (finding.name, finding.remedy.call.omit) == ("influence", (N - 2, N - 1, N))


def test_a_quiet_fit_takes_three_passes_and_one_refit(path, monkeypatch):
    fit, passes = linstat.ols("z ~ t", path, memory="1MB"), []
    kind = type(fit.rows.parts)
    original = kind.sum
    monkeypatch.setattr(kind, "sum", lambda *arguments: passes.append(1) or original(*arguments))
    fit.refit(fit.rows.without(np.array([0])))
    refit = len(passes)
    passes.clear()
    assert not linstat.diagnose(fit).concerns
    assert len(passes) == 3 + refit == 5


def test_a_long_series_is_judged_by_a_stretch(monkeypatch):
    from linstat.diagnostics.questions import autocorrelation

    monkeypatch.setattr(autocorrelation, "STRETCH", 2000)
    y = np.convolve(np.random.default_rng(0).normal(size=N), 0.7 ** np.arange(30))[:N]
    finding = linstat.diagnose(linstat.ols("y ~ 1", {"y": y, "t": np.arange(N)}, time="t"))[0]
    assert (finding.name, finding.severity) == ("autocorrelation", "concern") and "stretch" in finding.message
    assert finding.plot["acf"][0] == pytest.approx(0.7, abs=0.05)


def test_dask_gives_the_same_findings(table):
    frames, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    settings |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster):
        for model, formula, options in FITS[1:3]:
            fit = getattr(linstat, model)
            assert said(fit(formula, frames.from_pandas(table, npartitions=3), **options)) == said(
                fit(formula, table, **options)
            )
