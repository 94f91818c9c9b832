"""What pandas 2 does differently. CI runs these on the lowest versions too."""

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.cli.app import run


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_value_among_mixed_objects_is_no_level(small, missing):
    fit = linstat.ols(
        "y ~ g", small.assign(g=pd.Series(["a", 1.5j, missing, "a", 1.5j, "a", "b", "b"], dtype=object))
    )
    assert fit.account.dropped == {"missing g": 1} and len(fit.coef) == 3


def test_nor_is_one_among_intervals(small):
    bands = pd.cut(small.x, [1, 4, 8]).astype("interval[float64]")
    assert linstat.ols("y ~ band", small.assign(band=bands)).account.dropped == {"missing band": 1}


def test_missing_text_stays_missing_in_what_is_read_and_written(small, tmp_path, capsys):
    small.assign(g=small.g.mask(small.x == 1)).to_csv(data := tmp_path / "data.csv", index=False)
    assert linstat.read(data).g.isna().tolist() == [True, *[False] * 7]
    linstat.save(linstat.ols("y ~ x", data), saved := tmp_path / "fit.json")
    with pytest.raises(SystemExit):
        run(["predict", str(saved), str(data), "--id", "g"])
    assert capsys.readouterr().out.splitlines()[1].startswith(",")
