"""NIST's Statistical Reference Datasets, under default settings."""

import re

import numpy as np
import pandas as pd
import pytest

import linstat

REGRESSIONS = {
    "Norris": "y ~ x1",
    "Pontius": "y ~ poly(x1, 2, raw=True)",
    "NoInt1": "y ~ 0 + x1",
    "NoInt2": "y ~ 0 + x1",
    "Filip": "y ~ poly(x1, 10, raw=True)",
    "Longley": "y ~ .",
    **{f"Wampler{number}": "y ~ poly(x1, 5, raw=True)" for number in range(1, 6)},
}
# The digits of F that exact arithmetic gives on the float64 data.
ANOVAS = {"SiRstv": 13, "AtmWtAg": 10} | {f"SmLs0{n}": (15, 10, 4)[(n - 1) // 3] for n in range(1, 10)}


def read(path):
    text = path.read_text()
    rows = text[text.rindex("Data:") :].splitlines()[1:]
    return text, np.array([[float(cell) for cell in row.split()] for row in rows if row.strip()])


def digits(found, certified):
    error = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(np.max(error), 1e-15))


def regression(shared, name):
    text, values = read(shared / "nist" / f"{name}.dat")
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)", text, re.M), dtype=float)
    data = pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(1, values.shape[1]))])
    return data, certified, float(re.search(r"R-Squared\s+(\S+)", text)[1])


@pytest.mark.parametrize("name", REGRESSIONS)
def test_regression(shared, name):
    data, certified, r2 = regression(shared, name)
    fit = linstat.ols(REGRESSIONS[name], data)
    assert digits(fit.coef.to_numpy(), certified[:, 0]) >= 13
    assert digits(fit.se.to_numpy(), certified[:, 1]) >= 11
    assert fit.statistics()["r2"] == pytest.approx(r2, rel=1e-11)


def test_polishing_adds_up_over_blocks(shared):
    data, certified, _ = regression(shared, "Filip")
    repeated = data.loc[data.index.repeat(700)]
    assert digits(linstat.ols(REGRESSIONS["Filip"], repeated).coef.to_numpy(), certified[:, 0]) >= 13


@pytest.mark.parametrize("name", ["Longley", "Wampler3", "Wampler5"])
def test_a_table_too_large_to_polish_errs_by_no_visible_share_of_a_standard_error(shared, name):
    data, certified, _ = regression(shared, name)
    fit = linstat.ols(REGRESSIONS[name], data.loc[data.index.repeat(3000)])
    assert (np.abs(fit.coef - certified[:, 0]) < 1e-8 * fit.se).all()


@pytest.mark.parametrize("name", ANOVAS)
def test_anova(shared, name):
    text, values = read(shared / "nist-anova" / f"{name}.dat")
    certified = float(re.search(r"^Between.*\s(\S+)\s*$", text, re.M)[1])
    table = linstat.ols("y ~ C(g)", {"g": values[:, 0], "y": values[:, 1]}).anova()
    assert digits(table["statistic"].to_numpy(), certified) >= ANOVAS[name] - 1
