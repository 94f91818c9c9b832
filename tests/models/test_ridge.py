"""Ridge against its definitions and brute force."""

import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.core.rows import Rows
from linstat.solvers.penalised.ridge.likelihood import LikelihoodRidge


def table(n, p, family="gaussian", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    eta = (x[:, 0] - x[:, 1] / 2) * 0.7
    y = {"gaussian": eta + rng.normal(size=n), "binomial": 1 * (eta > rng.logistic(size=n))}.get(family)
    return {"y": rng.poisson(np.exp(eta)) if y is None else y, "X": x * 10 ** rng.uniform(-2, 2, p) + 3}


def definition(x, y, pull):
    """Coefficients, their covariance at unit dispersion, the hat matrix and s², for a penalty on the sum."""
    solver = np.linalg.solve(x.T @ x + np.diag(pull), x.T)
    hat = x @ solver
    return (
        solver @ y,
        solver @ solver.T,
        hat,
        np.sum((y - hat @ y) ** 2) / (len(y) - np.trace(2 * hat - hat @ hat)),
    )


@pytest.mark.parametrize("shape", [(25, 4), (12, 11), (12, 30)])
@pytest.mark.parametrize(("intercept", "standardize"), [(1, True), (1, False), (0, True)])
def test_every_closed_form_against_refits(shape, intercept, standardize):
    data, (n, p), k = table(*shape), shape, 0.3
    fit = linstat.ridge(f"y ~ {intercept} + X", data, k=k, standardize=standardize)
    x, y = np.column_stack([np.ones((n, intercept)), data["X"]]), data["y"]
    pull = np.append(np.zeros(intercept), n * k * (data["X"].var(axis=0) if standardize else np.ones(p)))
    beta, cov, hat, s2 = definition(x, y, pull)
    assert_allclose(fit.coef, beta, rtol=1e-7)
    assert_allclose(fit.se, np.sqrt(s2 * cov.diagonal()), rtol=1e-7)
    assert_allclose(fit.cov / np.outer(fit.se, fit.se), s2 * cov / np.outer(fit.se, fit.se), atol=1e-7)
    spread = np.sum((data["X"] - intercept * data["X"].mean(axis=0)) ** 2, axis=0)
    assert_allclose(fit.coefficients()["vif"][intercept:], cov.diagonal()[intercept:] * spread, rtol=1e-7)
    assert_allclose(fit.effective_df, np.trace(hat))

    without = [definition(np.delete(x, row, axis=0), np.delete(y, row), pull) for row in range(n)]
    change, scale = beta - np.array([each[0] for each in without]), np.sqrt([each[3] for each in without])
    moved, residual = np.einsum("ij,ij->i", x, change), y - x @ beta
    expected = {
        "fitted": x @ beta,
        "residual": residual,
        "leverage": hat.diagonal(),
        "studentized": residual / (scale * np.sqrt(1 - hat.diagonal())),
        "cooks_d": np.sum((change @ x.T) ** 2, axis=1) / (np.trace(hat) * s2),
        "dffits": moved / (scale * np.sqrt((hat @ hat).diagonal())),
    }
    pd.testing.assert_frame_equal(fit.observations(), pd.DataFrame(expected), rtol=1e-6)
    assert_allclose(fit.dfbetas(), change / np.outer(scale, np.sqrt(cov.diagonal())), atol=1e-6)
    assert_allclose(fit.criteria["loo"], np.mean((residual + moved) ** 2), rtol=1e-7)
    assert_allclose(fit.criteria["gcv"], np.mean(residual**2) / (1 - np.trace(hat) / n) ** 2, rtol=1e-7)


@pytest.mark.parametrize("rule", ["gcv", "loo"])
def test_a_rule_finds_its_criterion_s_minimum(rule):
    data = table(40, 6)
    fit = linstat.ridge("y ~ X", data, k=rule)
    fine = linstat.ridge("y ~ X", data, k=rule, grid=fit.k * np.geomspace(0.5, 2, 1401))
    assert fit.k == pytest.approx(fine.k, rel=2e-3)
    assert (
        fit.k == fit.path[rule].idxmin() and fit.path.index.is_monotonic_increasing and len(fit.path) == 100
    )
    assert fit.choices == pytest.approx(linstat.ridge("y ~ X", data, k=1).choices)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_plug_in_rules(family):
    data = table(60, 4, family)
    plain, sd = linstat.glm("y ~ X", data, family=family), data["X"].std(axis=0)
    slopes, dispersion = plain.coef[1:].to_numpy(), plain.solution.dispersion
    hkb, lw = (linstat.ridge("y ~ X", data, k=rule, family=family, grid=3).k for rule in ("hkb", "lw"))
    assert hkb == pytest.approx(4 * dispersion / (60 * np.sum((slopes * sd) ** 2)))
    information = np.linalg.inv(plain.cov.iloc[1:, 1:]) * dispersion
    assert lw == pytest.approx(
        dispersion * np.sum(information.diagonal() / sd**2) / 60 / (slopes @ information @ slopes)
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("shape", [(40, 4), (20, 30)])
def test_one_step_leave_one_out_is_near_the_refits(family, shape):
    data, n = table(*shape, family), shape[0]
    data["X"] = data["X"] / data["X"].std(axis=0)

    def fitted(rows, k):
        part = {name: values[rows] for name, values in data.items()}
        return linstat.ridge("y ~ X", part, k=k, grid=[k], family=family, standardize=False)

    fit = fitted(np.arange(n), 1.0)
    means = [fitted(np.arange(n) != row, n / (n - 1)).predict({"X": data["X"][[row]]})[0] for row in range(n)]
    exact = fit.family.deviance(data["y"], fit.family.predictor_of(np.array(means))).mean()
    assert abs(fit.criteria["loo"] - exact) < 0.1 * (exact - fit.deviance / n)


def test_separable_noise_is_not_interpolated():
    data = table(40, 200, "binomial") | {"y": np.arange(40) % 2}
    fit = linstat.ridge("y ~ X", data, family="binomial")
    assert fit.rule == "loo" and fit.effective_df < 10


def test_copies_share_and_a_constant_gets_nothing(small):
    fit = linstat.ridge("y ~ x + I(1000 * x) + I(0 * z + 7) + z", small, k=0.1)
    assert fit.coef["x"] == pytest.approx(1000 * fit.coef.iloc[2], rel=1e-12)
    assert (fit.coef.iloc[3], fit.se.iloc[3]) == (0, 0) and "one value" in fit.notes[0]


def test_unscaled_columns_far_apart_keep_their_digits():
    data = table(50, 5)
    units = np.array([1e-9, 1e9, 1, 1e-4, 1e6])
    fit = linstat.ridge("y ~ X", data | {"X": data["X"] * units}, k=1e-18, standardize=False)
    beta = definition(np.column_stack([np.ones(50), data["X"]]), data["y"], np.append(0, 50e-18 / units**2))[
        0
    ]
    assert_allclose(fit.coef[1:] * units, beta[1:], rtol=1e-9)


@pytest.mark.parametrize("k", [1e-3, 1e9])
@pytest.mark.parametrize("seed", range(8))
def test_a_small_unscaled_column_keeps_its_digits_beside_a_large_one(seed, k):
    rng, rows = np.random.default_rng(seed), 8
    x = (rng.normal(size=(rows, 12)) + rng.uniform(0, 1000, 12)) * 10 ** rng.uniform(-6, 6, 12)
    y = rng.normal(size=rows)
    fit = linstat.ridge("y ~ 0 + X", {"X": x, "y": y}, k=k, grid=[k], standardize=False)
    with mpmath.workdps(70):
        exact = mpmath.matrix(x)
        solver = np.array(((exact.T * exact + mpmath.eye(12) * rows * k) ** -1 * exact.T).tolist(), float)
    errors = np.linalg.norm(solver, axis=1)
    assert_allclose(fit.unit_errors, errors, rtol=1e-9)
    assert_allclose(fit.coef / errors, solver @ y / errors, rtol=0, atol=1e-9)


def test_a_wide_table_with_repeated_rows_and_a_far_origin():
    data = table(10, 600)
    x, y = np.tile(data["X"], (2, 1)), np.append(data["y"], data["y"] + 1)
    twice = linstat.ridge("y ~ X", {"X": x, "y": y + 1e7}, k=2)
    once = linstat.ridge("y ~ X", {"X": data["X"], "y": data["y"] + 1e7 + 0.5}, k=2)
    assert_allclose(twice.coefficients()["standardized"], once.coefficients()["standardized"], atol=1e-10)
    assert_allclose(np.sqrt(once.cov.to_numpy().diagonal()), once.se)


@pytest.mark.parametrize("k", [0, "hkb", "lw"])
def test_what_needs_ols_is_refused_without_it(small, k):
    with pytest.raises(linstat.DataError, match=r"other columns determine I\(2"):
        linstat.ridge("y ~ x + I(2 * x)", small, k=k)
    with pytest.raises(linstat.DataError, match="10 rows are too few for 31"):
        linstat.ridge("y ~ X", table(10, 30), k=k)
    with pytest.raises(linstat.SeparationError):
        linstat.ridge("b ~ q", small, k=k, family="binomial")


def test_a_ridge_report_never_loads_numba():
    script = (
        "import linstat, sys; data = {'x': [1, 2, 3, 4, 5, 6], 'y': [0, 1, 0, 1, 1, 1]};"
        "linstat.ridge('y ~ x', data, family='binomial', grid=3);"
        "linstat.report(linstat.ridge('y ~ x', data), verify=False); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_wide_fit_keeps_its_digits_when_the_response_is_far_from_zero():
    data = table(20, 25)
    far = linstat.ridge("y ~ X", data | {"y": data["y"] + 1e6}, k=1e-6)
    near = linstat.ridge("y ~ X", data | {"y": data["y"] + 1e6 - 1e6}, k=1e-6)
    assert_allclose(far.coef[1:], near.coef[1:], rtol=1e-10)
    assert_allclose([far.deviance, far.criteria["loo"]], [near.deviance, near.criteria["loo"]], rtol=1e-10)
    assert_allclose(far.observations()["residual"], near.observations()["residual"], rtol=1e-5)
    assert_allclose(far.observations()["fitted"], far.predict(), rtol=1e-14)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_path_shares_its_passes(family, monkeypatch):
    data, passes, original = table(3000, 8, family), [], Rows.sum
    monkeypatch.setattr(Rows, "sum", lambda *given, **named: passes.append(1) or original(*given, **named))
    fit = linstat.ridge("y ~ X", data, family=family)
    assert len(passes) < 35
    # Each k is then left to Newton's method.
    monkeypatch.setattr(LikelihoodRidge, "_guesses", lambda _, ks, start: [None] * len(ks))
    alone = linstat.ridge("y ~ X", data, family=family)
    assert_allclose(fit.path, alone.path, rtol=1e-7, atol=1e-9)


def test_of_equally_good_values_the_largest_k_is_chosen():
    fit = linstat.ridge("y ~ 0 + x", {"x": [0, 0, 0, 1, 0, 0], "y": [0, 1, 0, 1, 1, 0]}, family="binomial")
    assert_allclose(fit.path["loo"], 2 * np.log(2))
    assert fit.k == fit.path.index[-1]


def test_a_wide_path_waits_to_be_asked_for_and_is_then_that_of_the_fitted_rows(tmp_path):
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(size=(20, 600)), "y": rng.normal(size=20)}
    asked, saved = (linstat.ridge("y ~ X", data, k=0.5, grid=[0.5, 2]) for _ in range(2))
    path, table = asked.path, asked.coefficients()
    assert_allclose(path["coef"].loc[0.5], asked.coef, rtol=1e-9)
    assert "tables" not in vars(saved.vif.by_term)
    data["X"][:] = 0
    linstat.save(saved, tmp_path / "fit.json")
    loaded = linstat.load(tmp_path / "fit.json")
    assert_allclose(loaded.path, path)
    assert_allclose(loaded.coefficients(), table)


def test_the_default_does_not_interpolate_noise_with_as_many_columns_as_rows():
    rng, errors = np.random.default_rng(1), []
    for _ in range(40):
        fit = linstat.ridge("y ~ X", {"X": rng.normal(size=(30, 28)), "y": rng.normal(size=30)})
        errors.append(1 + (fit.coef[1:] ** 2).sum())  # on new rows, where the best possible is 1
    assert max(errors) < 10 and np.mean(errors) < 1.5
