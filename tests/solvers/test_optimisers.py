import numpy as np
import pytest

import linstat
from linstat import ConvergenceError, Solver
from tests.models.simulated import MODELS, simulate


@pytest.mark.parametrize("name", ["ols", "logistic", "poisson-log", "gamma-log", "multinomial"])
@pytest.mark.parametrize("method", ["lbfgs", "gradient", "sgd", "minibatch"])
def test_every_solver_arrives_and_keeps_its_path(name, method):
    model, data = MODELS[name][0], simulate(name, 0, 80)
    fit, exact = model("y ~ x + g", data, solver=method), model("y ~ x + g", data)
    path = fit.history
    assert path.solver == fit.options["solver"] == method
    assert (path.coef.iloc[0] == 0).all()
    assert (np.abs(path.coef.iloc[-1] - exact.coef) <= 0.01 * exact.se).all()
    assert path.loglik.iloc[-1] == pytest.approx(exact.loglik, abs=1e-4)


def test_stopping_short_gives_no_standard_errors(small):
    with pytest.raises(ConvergenceError, match=r"after 3 iterations, [\d.]+ standard errors from") as caught:
        linstat.logistic("b ~ x", small, solver=Solver("gradient", step=0.01, iterations=3))
    assert caught.value.history.coef.shape == (4, 2)
    assert caught.value.history.loglik.is_monotonic_increasing


def test_too_long_a_step_diverges_with_a_message(small):
    with pytest.raises(ConvergenceError, match="stopped after"):
        linstat.ols("y ~ x", small, solver=Solver("gradient", step=10, scale=False))


def test_fixed_steps_follow_the_textbook_update(small):
    x, y, beta = np.column_stack([np.ones(8), small["x"]]), small["y"].to_numpy(), np.ones(2)
    for epoch in range(2):
        for i in range(8):
            beta += 0.01 / (1 + epoch + i) * (y[i] - x[i] @ beta) * x[i]
    solver = Solver(
        "sgd", lambda epoch, i: 0.01 / (1 + epoch + i), start=1, iterations=2, scale=False, shuffle=False
    )
    assert linstat.climb("y ~ x", small, solver).coef.iloc[-1].tolist() == pytest.approx(beta)


def test_newton_solves_least_squares_in_one_step(small):
    path = linstat.climb("y ~ x", small, Solver(start=[9, -9], iterations=1))
    assert path.coef.to_numpy().ravel() == pytest.approx([9, -9, 1.53571429, 1.38095238])
