import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import linstat
from linstat.models import storage
from tests.models.stored.make import DATA, FITS, FOLDER, NEW, predictions


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def reloaded(fit, folder):
    linstat.save(fit, folder / "fit.json")
    strict((folder / "fit.json").read_text())
    return linstat.load(folder / "fit.json")


@pytest.mark.parametrize("name", storage.FITS)
def test_a_loaded_fit_is_the_same_fit(name, tmp_path):
    fit = FITS[name]()
    loaded = reloaded(fit, tmp_path)
    assert type(loaded) is type(fit) is storage.FITS[name]
    assert (loaded.design, loaded.account, loaded.options) == (fit.design, fit.account, fit.options)
    assert repr(loaded) == repr(fit)
    assert_array_equal(predictions(loaded), predictions(fit))
    pd.testing.assert_series_equal(loaded.statistics(), fit.statistics(), check_exact=True)
    linstat.save(loaded, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "fit.json").read_bytes()


@pytest.mark.parametrize("name", storage.FITS)
def test_a_file_of_format_1_still_predicts(name):
    fit, expected = (
        linstat.load(FOLDER / f"{name}-1.json"),
        strict((FOLDER / "expected.json").read_text())[name],
    )
    assert_allclose(predictions(fit), expected["new"], rtol=1e-11)
    assert_allclose(fit.loglik, expected["loglik"], rtol=1e-12)


def test_inference_needs_no_rows_but_diagnostics_do(tmp_path):
    fit = FITS["ols"]()
    loaded = reloaded(fit, tmp_path)
    pd.testing.assert_frame_equal(loaded.intervals(NEW), fit.intervals(NEW), check_exact=True)
    with pytest.raises(linstat.DataError, match="loaded fit"):
        loaded.observations()


def test_infinities_are_strict_json(tmp_path):
    exact = reloaded(linstat.ols("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 6]}), tmp_path)
    assert exact.loglik == np.inf


def test_the_file_holds_no_rows(tmp_path):
    rng = np.random.default_rng(0)
    data = {
        "x": rng.normal(size=5000),
        "y": rng.normal(size=5000),
        "who": [f"person{i}" for i in range(5000)],
    }
    linstat.save(linstat.ols("y ~ x", data, id="who", cluster="who"), path := tmp_path / "fit.json")
    assert path.stat().st_size < 5000
    assert "person" not in path.read_text()


def test_the_data_is_never_overwritten(tmp_path):
    DATA.to_csv(path := tmp_path / "data.csv", index=False)
    before = path.read_bytes()
    with pytest.raises(linstat.DataError, match="never overwritten"):
        linstat.save(linstat.ols("y ~ x", path), path)
    assert path.read_bytes() == before


def test_a_file_may_be_reformatted(tmp_path):
    document = strict((FOLDER / "ols-1.json").read_text())
    (tmp_path / "fit.json").write_text(
        json.dumps(document, indent=4, ensure_ascii=False), encoding="utf-8-sig"
    )
    assert repr(linstat.load(tmp_path / "fit.json")) == repr(linstat.load(FOLDER / "ols-1.json"))


UNKNOWN = {"class": "quantile"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "damaged"),
        ("[1, 2]", "damaged"),
        ("[" * 100_000, "damaged"),
        ("x,y\n1,2\n", "damaged"),
        ('{"format": 2, "fit": {}}', "format 2, from a newer linstat"),
        ('{"format": 1, "coefficients": []}', "Use --save"),
        (json.dumps({"format": 1, "sha256": storage._checksum(UNKNOWN), "fit": UNKNOWN}), "does not know"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_is_no_fit(tmp_path, content, words):
    (tmp_path / "fit.json").write_text(content)
    with pytest.raises(linstat.DataError, match=words):
        linstat.load(tmp_path / "fit.json")


def test_a_missing_file(tmp_path):
    with pytest.raises(linstat.DataError, match="Cannot read"):
        linstat.load(tmp_path / "absent.json")


@given(st.floats(0, 0.999), st.sampled_from([b"", b"7", b"\xff", b'"', None]))
def test_damage_is_refused_or_changes_nothing(tmp_path, share, replacement):
    whole = (FOLDER / "glm-1.json").read_bytes()
    place = int(share * len(whole))
    rest = b"" if replacement is None else replacement + whole[place + 1 :]
    (tmp_path / "fit.json").write_bytes(whole[:place] + rest)
    try:
        fit = linstat.load(tmp_path / "fit.json")
    except linstat.DataError:
        return
    assert_array_equal(predictions(fit), predictions(linstat.load(FOLDER / "glm-1.json")))
