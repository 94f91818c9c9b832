"""The pages' own code gives the textbook's figures, on its files where a page must use other data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.examples import (
    fisher,
    gradients,
    least_squares,
    likelihood,
    local,
    logistic,
    overfitting,
    ridge,
    sparse,
)


def printed(values, expected):
    """To the eight decimals that are printed."""
    assert_allclose(values, expected, rtol=0, atol=1e-8)


@pytest.fixture
def textbook(shared):
    return lambda name, columns: linstat.read(shared / "textbook" / name, header=0).set_axis(columns, axis=1)


def test_straight_line(textbook):
    printed(least_squares.fit_line(textbook("ex0.txt", ["ones", "x", "y"])).coef, [3.00774324, 1.69532264])


def test_delivery_times():
    fit = least_squares.fit_deliveries()
    printed(fit.coef, [-0.86870147, 0.0611346, 0.92342537])
    printed(least_squares.predict_deliveries(fit)["estimate"], [10.90757981, 8.93845988])


def test_vehicle_types():
    _, fit = least_squares.fit_vehicles()
    printed(fit.coef[:3], [0.19899590, 0.05452507, 0.70930079])
    printed(least_squares.type_effects(fit), [-0.18019642, 0.60821607, -0.42801964])


def test_log_linear_models_differ_and_compare_only_with_the_jacobian():
    data, logged, linked = likelihood.fit_both_logs()
    assert linked.coef["Intercept"] - logged.coef["Intercept"] > 2 * logged.se["Intercept"]
    table = likelihood.compare_both(data, logged, linked)
    assert_allclose(table["aic"], [logged.aic + 2 * np.log(data["y"]).sum(), linked.aic])
    assert 0 < np.diff(table["aic"])[0] < (linked.aic - logged.aic) / 2
    with pytest.raises(linstat.DataError, match="jacobian"):
        linstat.compare(logged, linked)


def test_overfitting_and_its_rescue():
    data, fits = overfitting.fit_degrees()
    errors = [fit.score(data)["rmse"] for fit in fits.values()]
    assert errors[0] > errors[1] > 0.1 > errors[2]
    refits = overfitting.hold_back(data)
    assert refits[100].score(data)["rmse"] > 1000 * refits[2].score(data)["rmse"]
    raw, scaled = overfitting.rescue(data)
    assert raw.score(data)["rmse"] == pytest.approx(0.12, abs=0.005)
    assert scaled.score(data)["rmse"] > 1e6


def test_gaussian_errors_give_least_squares():
    x, y, fit = likelihood.fit_gaussian()
    _, logliks = likelihood.scan_slopes(x, y, fit)
    assert_allclose(logliks.idxmax(), fit.coef["x"], atol=5e-4)
    assert_allclose(likelihood.two_variances(x).mean(), [10 / 12, 1], atol=0.06)  # 3 Monte Carlo errors


def test_gradient_methods():
    assert_allclose(gradients.mini_batches().coef.iloc[-1], [4.2, 2, -3.4], atol=0.002)
    gaps = gradients.race(gradients.houses_sold())
    assert (gaps["Scaled"].iloc[-1] < 0.1).all()
    assert (gaps["Raw"].iloc[-1].drop(["Newton", "Quasi-Newton"]) > 10).all()
    assert_allclose(gaps["Raw", "Newton"], gaps["Scaled", "Newton"], atol=1e-7)


def test_logistic_regression_and_the_steps_that_stop_short(textbook):
    data = textbook("testSet.txt", ["x1", "x2", "y"])
    fit = logistic.fit_logistic(data)
    printed([*fit.coef, fit.loglik], [14.75214744, 1.25358296, -2.00267269, -9.31576057])
    path = logistic.textbook_steps(data, fit)
    printed(path.coef.iloc[-1], [4.12414349, 0.48007329, -0.6168482])
    assert path.loglik.iloc[-1] == pytest.approx(-18.6222, abs=5e-5)


def test_ridge_is_the_textbooks_solve():
    fit, trace = ridge.ridge_trace()
    x, y = fit.rows.whole().matrix()[:, 1:], fit.rows.whole().y
    assert_allclose(trace.iloc[20], np.linalg.solve(x.T @ x / 15 + trace.index[20] * np.eye(6), x.T @ y / 15))
    x, truth, curves, errors = ridge.resample_sines()
    powers = np.vander(x, 8, increasing=True)
    samples = truth + np.random.default_rng(0).normal(0, 0.3, (100, 25))
    for power, fitted in curves.items():
        hat = powers @ np.linalg.solve(powers.T @ powers + np.exp(power) * np.eye(8), powers.T)
        assert_allclose(fitted, samples @ hat, atol=1e-8)
    assert errors["bias²"].is_monotonic_decreasing
    assert errors["variance"].is_monotonic_increasing


def test_lasso_on_the_diabetes_data():
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import Lasso

    data = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "y"})
    train, test, slopes, scores = sparse.across_penalties(data)
    x, spreads = train.drop(columns="y"), train.drop(columns="y").std(ddof=0)
    for penalty in scores.index[::10]:
        theirs = Lasso(penalty, tol=1e-14, max_iter=100_000).fit(x / spreads, train["y"])
        assert_allclose(slopes.loc[penalty] * spreads, theirs.coef_, rtol=1e-6)
        r2 = theirs.score(test.drop(columns="y") / spreads, test["y"])
        assert scores.loc[penalty, "test R²"] == pytest.approx(r2, abs=1e-7)
    assert (len(test), scores["kept"].iloc[0], scores["kept"].iloc[-1]) == (110, 10, 0)


def test_elastic_net_on_iris_is_where_the_descent_ends():
    from sklearn.datasets import load_iris

    data = pd.DataFrame(
        load_iris().data, columns=["sepal_length", "sepal_width", "petal_length", "petal_width"]
    )
    fit, (steps, objective) = sparse.fit_net(data), sparse.descend(data)
    assert (np.diff(objective) <= 1e-15).all()
    assert objective[-1] == pytest.approx(fit.objective, rel=1e-8)
    assert_allclose(steps.iloc[-1], (fit.coef * fit.scale)[steps.columns], atol=1e-5)


def test_fishers_discriminant():
    fit, w = fisher.two_classes(fisher.rows_with_moments())
    printed(fit.within_scatter, [[0.8217816, -0.20948899], [-0.20948899, 0.38598196]])
    printed(fit.class_means, [[10.54752722, 10.58633559], [2.70746802, 2.6094565]])
    assert_allclose(w, [17.186481, 29.994297], rtol=0, atol=1e-6)
    assert_allclose(fit.directions["LD1"] / np.linalg.norm(fit.directions), w / np.linalg.norm(w))
    assert_allclose(fisher.thresholds(fit)["1"], [0.5, 0], atol=1e-12)
    species, values = fisher.several_classes()
    assert_allclose(values, [*species.dimensions()["eigenvalue"], 0, 0], atol=1e-9)


def test_local_regression(textbook):
    fits = local.three_bandwidths(textbook("ex0.txt", ["ones", "x", "y"]))
    printed(
        [fit.predict({"x": [0.5]}).iloc[0] for fit in fits.values()], [3.85537195, 3.92740242, 3.91286761]
    )


def test_local_regression_on_abalone(textbook):
    data = textbook("abalone.txt", list("abcdefghy"))[:1000]
    errors, chosen = local.across_bandwidths(data)
    assert errors["training"].is_monotonic_increasing
    assert errors["test"].iloc[0] > 2 * errors["test"].min()
    assert chosen.score(data[500:])["rmse"] < 1.05 * errors["test"].min()
    # The textbook's own loop, in the data's units.
    x, y = np.column_stack([np.ones(500), data.iloc[:500, :8]]), data["y"][:500]
    points = np.column_stack([np.ones(20), data.iloc[500:520, :8]])
    weighted = [x.T * np.exp(-((x - point) ** 2).sum(axis=1) / 2) for point in points]
    expected = [point @ np.linalg.solve(w @ x, w @ y) for point, w in zip(points, weighted, strict=True)]
    fit = linstat.local("y ~ .", data[:500], bandwidth=1, standardize=False)
    assert_allclose(fit.predict(data[500:520]), expected, rtol=1e-9)
