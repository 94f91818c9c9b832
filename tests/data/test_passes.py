"""A streamed fit takes few passes, and the shortcuts that save them change no result."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.data.streamed import Streamed
from linstat.solvers.glm import solve


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100_000)
    amount = rng.gamma(2, np.exp(0.5 + 0.3 * x) / 2)
    table = pd.DataFrame({"x": x, "amount": amount, "count": rng.poisson(amount)})
    table["even"] = rng.binomial(200, np.exp(0.3 * x) / 100)  # a little less varied than a Poisson's
    table["w"] = rng.integers(1, 4, len(x))
    table["time"] = np.exp(0.2 * x + rng.normal(0, 0.3, len(x)))
    table.to_parquet(path := tmp_path_factory.mktemp("passes") / "rows.parquet")
    return path


@pytest.fixture
def passes(monkeypatch):
    """An entry for each pass. The first, which counts a Parquet file's rows, reads no column of numbers."""
    seen, results = [], Streamed.results
    monkeypatch.setattr(Streamed, "results", lambda parts: seen.append(None) or results(parts))
    return seen


@pytest.mark.parametrize(
    ("response", "options", "most"),
    [
        ("amount", {"family": "gamma"}, 7),
        ("amount", {"family": "gamma", "exposure": "time"}, 9),
        ("count", {"family": "poisson", "exposure": "time", "frequencies": "w"}, 8),
        ("count", {"family": "negative_binomial", "exposure": "time"}, 10),
        ("count", {"family": "negative_binomial", "frequencies": "w"}, 8),
        ("even", {"family": "negative_binomial"}, 100),
    ],
)
def test_a_streamed_glm_takes_few_passes(path, passes, monkeypatch, response, options, most):
    fit = linstat.glm(f"{response} ~ x", path, memory="1MB", **options)
    assert 1 < len(passes) <= 1 + most
    monkeypatch.setattr(solve, "WARM_START_ROWS", 10**9)
    for module in ("maximum", "glm.null"):
        monkeypatch.setattr(f"linstat.solvers.{module}.MANY_ROWS", 10**9)
    # An offset makes it iterate the null model too.
    plain = linstat.glm(f"{response} ~ x", pd.read_parquet(path).assign(zero=0.0), offset="zero", **options)
    assert_allclose(
        fit.coefficients()[["estimate", "se"]], plain.coefficients()[["estimate", "se"]], rtol=1e-8
    )
    assert_allclose(fit.statistics(), plain.statistics(), rtol=1e-7)
    null, expected = fit.solution.null, plain.solution.null
    assert null.loglik == pytest.approx(expected.loglik, rel=1e-12)
    assert null.deviance == pytest.approx(expected.deviance, rel=1e-9)  # as the α that it is taken at
    assert fit.history.loglik.iloc[-1] == pytest.approx(fit.loglik, rel=1e-11)


@pytest.mark.parametrize(("family", "stray"), [("poisson", 2.5), ("poisson", -1), ("gamma", 0)])
def test_a_late_response_outside_the_family_is_named(tmp_path, family, stray):
    table = pd.DataFrame({"x": np.arange(3000.0), "y": 1.0 + np.arange(3000) % 7})
    table.loc[2900, "y"] = stray
    table.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(linstat.DataError, match=f"y is {stray} in row 2901"):
        linstat.glm("y ~ x", tmp_path / "rows.parquet", family=family, memory="20kB")


@pytest.mark.parametrize(
    ("formula", "options", "count"),
    [
        ("amount ~ x * early + log(w)", {}, 1),
        ("amount ~ x", {"frequencies": "w"}, 1),
        ("amount ~ x", {"weights": "w"}, 1),
        ("amount ~ x", {"cluster": "late"}, 2),
        ("amount ~ x + late", {}, 2),
        ("amount ~ x + reordered", {}, 2),
        ("amount ~ scale(x)", {}, 2),
    ],
)
def test_least_squares_takes_one_pass_if_the_first_chunk_shows_its_design(
    path, passes, monkeypatch, tmp_path, formula, options, count
):
    monkeypatch.setattr("linstat.solvers.glm.least_squares.ALWAYS_REFINE", 0)
    table = pd.read_parquet(path).head(3000)
    table["early"] = np.where(table["w"] > 1, "b", "c")
    table["late"] = table["early"].where(table.index < 2900, "d")
    table["reordered"] = table["early"].where(table.index < 2900, "a")
    table.loc[::7, "x"] = np.nan
    table.to_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr("linstat.solvers.glm.least_squares.ALWAYS_POLISH", 0)
    fit = linstat.ols(formula, tmp_path / "rows.parquet", memory="20kB", **options)
    assert len(passes) == 1 + count
    whole = linstat.ols(formula, table, **options)
    assert_allclose(fit.coefficients(), whole.coefficients(), rtol=1e-8)
    assert_allclose(fit.statistics(), whole.statistics(), rtol=1e-8)
