"""An index reaches a report only when `id` asks for it, and its levels can play the roles that name rows."""

import numpy as np
import pandas as pd
import pytest

import linstat


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=30), "ward": list("abcde") * 6})
    data["y"] = data["x"] + rng.normal(size=30)
    data["day"] = pd.date_range("2020-01-01", periods=30)[rng.permutation(30)]
    data.loc[4, ["x", "y"]] = 6, -20
    return data.set_axis(pd.Index([f"MRN{7000 + row}" for row in range(30)], name="patient"))


def said(fit):
    return "\n".join(map(str, linstat.diagnose(fit)))


def test_a_page_names_rows_by_number(patients, tmp_path):
    for fit in (linstat.ols("y ~ x", patients), linstat.local("y ~ x", patients, span=0.9)):
        linstat.report(fit, tmp_path / "page.html")
        assert "MRN7" not in (tmp_path / "page.html").read_text(encoding="utf-8")
        assert fit.observations().index.equals(patients.index)
    assert "row 5" in said(linstat.ols("y ~ x", patients))


@pytest.mark.parametrize("name", ["patient", "index"])
def test_id_may_name_the_index(patients, name):
    assert "MRN7004" in said(linstat.ols("y ~ x", patients, id=name))


def test_id_may_name_a_files_row_names(patients, tmp_path):
    patients.rename_axis(None).to_csv(path := tmp_path / "t.csv")
    assert "MRN7" not in said(linstat.ols("y ~ x", path))
    assert "MRN7004" in said(linstat.ols("y ~ x", path, id="index"))


def test_a_missing_id_is_not_filled_from_the_index(patients):
    named = patients.assign(name=[None if row == 4 else f"n{row}" for row in range(30)])
    assert "MRN7" not in said(linstat.ols("y ~ x", named, id="name"))


@pytest.mark.parametrize("options", [{"cluster": "ward"}, {"cov": "HAC", "time": "day"}])
def test_levels_may_be_clusters_and_times(patients, options):
    fit = linstat.ols("y ~ .", patients.set_index(["ward", "day"]), **options)
    pd.testing.assert_series_equal(fit.se, linstat.ols("y ~ x", patients, **options).se)
    assert not linstat.verify(fit).disagreeing


def test_other_roles_need_a_column(patients):
    with pytest.raises(linstat.DataError, match="no column 'x' for weights"):
        linstat.ols("y ~ 1", patients.set_index("x"), weights="x")
