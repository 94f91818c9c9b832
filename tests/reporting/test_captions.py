"""A caption or a finding says only what holds of the fit at hand."""

import numpy as np
import pandas as pd

import linstat
from linstat.reporting.figures import curves
from linstat.reporting.study import Study

ROWS = np.arange(24)
DATA = pd.DataFrame({"y": np.sin(ROWS), "x": np.cos(2 * ROWS), "a": ROWS % 2 > 0, "b": ROWS % 3 > 0})


def test_a_variable_that_every_panel_varies_is_not_said_to_be_held():
    *_, figure = curves.adjusted(Study(linstat.ols("y ~ a*b", DATA)))
    assert "stay at" not in figure.caption


def test_missing_rows_are_counted_among_all_that_were_read():
    data = DATA.assign(x=DATA["x"].where(ROWS > 5), group=np.where(ROWS < 23, ROWS % 3, 9))
    assert "6 rows of 24 (25%)" in str(linstat.diagnose(linstat.ols("y ~ x | group", data)))


def test_no_shift_is_quoted_in_standard_errors_that_do_not_exist():
    data = DATA.assign(y=ROWS * 7 % 5, level=np.minimum(ROWS // 4, 2), group=ROWS // 4)
    fit = linstat.glm("y ~ C(level)", data, family="poisson", hurdle="~ 1", cluster="group")
    said = str(linstat.diagnose(fit))
    assert fit.se["count"].isna().all() and "a shift of" not in said and "to measure a shift by" in said
