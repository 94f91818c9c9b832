import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.reporting.content import words


def table(rows=60):
    rng = np.random.default_rng(0)
    x, k = rng.uniform(0.1, 6, rows), np.arange(rows)
    columns = {"x": x, "z": rng.normal(k % 3), "y": np.sin(x) + rng.normal(0, 0.3, rows), "b": k % 2}
    return pd.DataFrame(columns | {"g": np.array(["<b>", "$x$", "=1+1"])[k % 3], "many": k % 10})


def cells(report, name):
    rows = [getattr(row, "cells", row) for row in report.tables[name].rows]
    return {words(row[0]): [getattr(cell, "value", cell) for cell in row[1:]] for row in rows}


def test_a_discriminants_report_has_its_numbers():
    fit = linstat.lda("g ~ x + z", table())
    report = linstat.report(fit, verify=False)
    assert {"scores", "boundary"} <= set(report.figures)
    assert cells(report, "class-means")["z"][:3] == fit.class_means["z"].tolist()
    assert cells(report, "directions")["x"][:2] == fit.directions.loc["x"].tolist()
    assert cells(report, "dimensions")["LD1"][2:4] == [
        fit.canonical_correlations["LD1"],
        pytest.approx(fit.wilks_lambda),
    ]
    assert cells(report, "scatter")["(2) z"] == fit.between_scatter.loc["z"].tolist()
    assert "&lt;b&gt;<" in report.html


def test_a_local_report_has_its_numbers():
    fit = linstat.local("y ~ x", data := table())
    report = linstat.report(fit, verify=False)
    assert {"curve", "weights", "bandwidth"} <= set(report.figures)
    wide, shown = fit.widened(2), cells(report, "bandwidths")
    assert shown["Twice"][1:] == pytest.approx([wide.effective_df, wide.statistics()["loo_rmse"]])
    held_out = [linstat.ols("y ~ x", data.drop(i)).score(data.loc[[i]])["rmse"] for i in data.index]
    assert shown["Straight line"][1:] == pytest.approx([2, np.sqrt(np.mean(np.square(held_out)))])
    curve = linstat.plot(fit, "curve").axes[0].lines[1]
    assert curve.get_ydata() == pytest.approx(fit.predict({"x": curve.get_xdata()}))


@pytest.mark.parametrize(
    ("model", "formula", "options", "rows"),
    [
        (linstat.lda, "b ~ x + I(2 * x) + g", {"priors": [0.9, 0.1]}, 60),
        (linstat.lda, "many ~ poly(x, 9) + z + y + g", {"shrinkage": "auto"}, 15),
        (linstat.local, "y ~ log(x) + g", {"span": 0.8, "robust": True}, 60),
        (linstat.local, "y ~ b", {}, 60),
        (linstat.local, "y ~ x", {"bandwidth": 1e-9}, 6),
    ],
)
def test_awkward_fits_are_reported_and_verified(model, formula, options, rows):
    report = linstat.report(model(formula, table(rows), **options))
    assert not report.disagreeing
    assert "estimates" in report.tables
    assert ">nan<" not in report.html
