import inspect
import json
import math
import re
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import linstat
from linstat.models import storage
from linstat.models.records import format1
from linstat.models.records.format1 import migrate
from linstat.models.records.forms import COUNT, Record, RecordError
from tests.models.stored.make import CALLS, DATA, FITS, FOLDER, NEW, plain, predictions, stored

FIGURE = re.compile(r"\w*\d(?:[\d.,]*\d)?")
REWORDED = {"·": "*", "all but one": "nearly one"}
"""What the pinned sentences said, and what is said now on purpose."""


def reworded(pinned):
    if isinstance(pinned, list):
        return [reworded(item) for item in pinned]
    for old, new in REWORDED.items() if isinstance(pinned, str) and pinned.endswith(".") else ():
        pinned = pinned.replace(old, new)
    return pinned


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def reloaded(fit, folder):
    linstat.save(fit, folder / "fit.json")
    strict((folder / "fit.json").read_text())
    return linstat.load(folder / "fit.json")


def from_format_1(name, folder):
    (folder / "old.json").write_text(stored()[name]["file"])
    return linstat.load(folder / "old.json")


def signed(record, folder):
    document = {"format": storage.FORMAT, "sha256": storage._checksum(record), "fit": record}
    (folder / "fit.json").write_text(json.dumps(document))
    return folder / "fit.json"


def assert_holds(found, pinned, where):
    """All that was pinned is still there. A table may have gained rows or columns."""
    if isinstance(pinned, dict):
        for key, value in pinned.items():
            assert key in found, (*where, key)
            assert_holds(found[key], value, (*where, key))
    elif isinstance(pinned, float):
        both_nan = math.isnan(pinned) and math.isnan(found)
        assert both_nan or math.isclose(found, pinned, rel_tol=1e-9, abs_tol=1e-12), (*where, found, pinned)
    else:
        assert found == reworded(pinned), where


def assert_gives_what_was_pinned(fit, name):
    for call, pinned in stored()[name]["gives"].items():
        found = plain(CALLS[call](fit))
        if call == "printed":  # its wording may improve, but no figure may go
            assert set(FIGURE.findall(pinned)) <= set(FIGURE.findall(found)), found
        else:
            assert_holds(found, pinned, (call,))


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_is_the_same_fit(name, tmp_path):
    fit = FITS[name]()
    loaded = reloaded(fit, tmp_path)
    assert type(loaded) is type(fit)
    assert (loaded.design, loaded.account, loaded.options) == (fit.design, fit.account, fit.options)
    assert repr(loaded) == repr(fit)
    assert_array_equal(predictions(loaded), predictions(fit))
    pd.testing.assert_series_equal(loaded.statistics(), fit.statistics(), check_exact=True)
    linstat.save(loaded, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "fit.json").read_bytes()


@pytest.mark.parametrize("name", stored())
def test_a_file_of_format_1_opens_whole(name, tmp_path):
    assert_gives_what_was_pinned(reloaded(from_format_1(name, tmp_path), tmp_path), name)


def test_weights_of_format_1_are_not_said_to_be_rescaled(tmp_path):
    record = migrate(strict(stored()["poisson offset"]["file"])["fit"])
    record["covariance"] |= {"kind": "HC0", "meat": record["solution"]["information"]}
    (note,) = linstat.load(signed(record, tmp_path)).notes
    assert note.startswith("The fit maximises a pseudo-likelihood")
    assert "scaled to average 1" in FITS["poisson offset"]().notes[0]


def test_the_pins_notice_a_value_that_is_lost(tmp_path):
    record = migrate(strict(stored()["ols HC3"]["file"])["fit"])
    record["covariance"]["meat"] = None
    with pytest.raises(AssertionError):
        assert_gives_what_was_pinned(linstat.load(signed(record, tmp_path)), "ols HC3")


@pytest.fixture(scope="module")
def records():
    """Each record of the format, with one object of the stored files that it reads."""
    found, read = {}, Record.from_record

    def noting(record, fields):
        found.setdefault(record, dict(fields))
        return read(record, fields)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Record, "from_record", noting)
        for each in stored().values():
            storage._fit_of(migrate(strict(each["file"])["fit"]))
    assert len(found) > 25
    return found


def test_a_renamed_or_dropped_key_is_refused(records):
    for record, fields in records.items():
        for key in fields:
            rest = {other: value for other, value in fields.items() if other != key}
            with pytest.raises(RecordError, match=f"lacks the key '{key}'"):
                record.from_record(rest)
            with pytest.raises(RecordError, match="unknown key 'renamed'"):
                record.from_record(rest | {"renamed": fields[key]})


def test_every_key_is_documented(records):
    page = (FOLDER.parents[2] / "docs" / "saved-fits.md").read_text(encoding="utf-8")
    assert {key for record in records for key in record.keys} - set(re.findall(r"`(\w+)`", page)) == set()


def test_a_field_with_no_key_is_not_lost_in_silence():
    grown = make_dataclass("Grown", [("kept", int), ("added", int, 0)])
    with pytest.raises(TypeError, match="added has no key"):
        Record(grown, kept=COUNT).to_record(grown(1, 2))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": "quantile"}, "unknown model 'quantile'"),
        ({"extra": 1}, "unknown key 'extra'"),
        ({"covariance": []}, "a list where a dict belongs"),
    ],
)
def test_a_record_from_elsewhere_is_refused(tmp_path, change, words):
    with pytest.raises(linstat.DataError, match=words):
        linstat.load(signed(migrate(strict(stored()["ols"]["file"])["fit"]) | change, tmp_path))


def test_the_migration_stands_apart():
    assert not re.search(r"^(from|import) linstat", inspect.getsource(format1), re.MULTILINE)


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
    document = strict(stored()["ols"]["file"])
    (tmp_path / "fit.json").write_text(
        json.dumps(document, indent=4, ensure_ascii=False), encoding="utf-8-sig"
    )
    assert repr(linstat.load(tmp_path / "fit.json")) == repr(from_format_1("ols", tmp_path))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "damaged"),
        ("[1, 2]", "damaged"),
        ("[" * 100_000, "damaged"),
        ("x,y\n1,2\n", "damaged"),
        ('{"format": 3, "fit": {}}', "format 3, from a newer linstat"),
        ('{"format": 1, "coefficients": []}', "Use --save"),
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
    whole = stored()["glm"]["file"].encode()
    place = int(share * len(whole))
    rest = b"" if replacement is None else replacement + whole[place + 1 :]
    (tmp_path / "fit.json").write_bytes(whole[:place] + rest)
    try:
        fit = linstat.load(tmp_path / "fit.json")
    except linstat.DataError:
        return
    assert_array_equal(predictions(fit), predictions(from_format_1("glm", tmp_path)))
