"""The optimisers, raced."""

from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import Lesson, chart, lines, mark, run, say
from linstat.reporting.content import Figure


def mini_batches() -> Any:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    data = {"X": X, "y": X @ [2, -3.4] + 4.2 + rng.normal(0, 0.01, 1000)}

    solver = linstat.Solver("minibatch", step=0.03, batch=10, iterations=5)
    path = linstat.climb("y ~ X", data, solver)
    print(path.coef.round(4))
    print(linstat.ols("y ~ X", data).coef.round(4).to_dict())
    return path


def houses_sold() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    area, rooms = rng.uniform(0, 2000, 200), rng.integers(1, 6, 200)
    odds = np.exp(-4 + 0.003 * area + 0.5 * rooms)
    sold = rng.random(200) < odds / (1 + odds)
    houses = pd.DataFrame({"area": area, "rooms": rooms, "sold": sold})
    return houses


def race(houses: pd.DataFrame) -> pd.DataFrame:
    settings: dict = {
        "Batch": {"method": "gradient"},
        "Stochastic": {"method": "sgd", "step": 0.01, "shuffle": False},
        "Shuffled": {"method": "sgd", "step": lambda epoch, i: 4 / (1 + epoch + i) + 0.0001},
        "Mini-batch": {"method": "minibatch", "step": 0.1, "batch": 10},
        "Quasi-Newton": {"method": "lbfgs"},
        "Newton": {"method": "newton"},
    }
    formula, logliks = "sold ~ area + rooms", {}
    for features in ("Scaled", "Raw"):
        for name, own in settings.items():
            solver = linstat.Solver(**own, scale=features == "Scaled", iterations=30)
            path = linstat.climb(formula, houses, solver, family="binomial")
            logliks[features, name] = path.loglik
    gaps = (linstat.logistic(formula, houses).loglik - pd.DataFrame(logliks)).abs().ffill()
    print(gaps.iloc[-1].unstack(0, sort=False).round(4))
    return gaps


def stop_short(houses: pd.DataFrame) -> None:
    solver = linstat.Solver("gradient", scale=False, iterations=30)
    try:
        linstat.logistic("sold ~ area + rooms", houses, solver=solver)
    except linstat.ConvergenceError as error:
        print(error)


def methods() -> Lesson:
    yield "Small steps find the line"
    yield say("""
        The truth is $w = (2, -3.4)$ and $b = 4.2$. Each step looks at ten rows and moves 0.03 times their
        mean gradient. `climb` runs a fixed number of epochs, or passes over the data, and keeps the path.""")
    path = yield from run(mini_batches)
    truths = [mark(y=value) for value in (4.2, 2, -3.4)]
    panel = chart("Epoch", "Coefficient", *truths, lines(path.coef, at_ends=True), wide=True)
    yield Figure(
        "path", "Mini-batch descent", "Two epochs all but reach the true values, which are dashed.", [panel]
    )
    yield "Six methods, with and without scaling"
    yield say("Whether a simulated house sold depends on its area, up to 2,000, and its rooms, from 1 to 5.")
    houses = yield from run(houses_sold)
    yield say("""
        Batch descent uses every row in a step, and here finds its own step size. Stochastic descent uses one
        row, in order. The shuffled kind visits each row once an epoch, in a new order, with a falling step.
        The two Newton methods use curvature too. The table is the log-likelihood still to gain after 30
        epochs.""")
    gaps = yield from run(race, houses)
    axes = "Epoch", "Log-likelihood still to gain"
    panels = [
        chart(
            *axes,
            lines(gaps[kind].clip(1e-7)),
            title=f"{kind} features",
            wide=True,
            yscale="log",
            ylim=(1e-5, top),
        )
        for kind, top in (("Scaled", 1e3), ("Raw", 1e8))
    ]
    caption = (
        "Lower is better. A line that leaves the bottom has arrived. A stochastic method that levels off "
        "is held up by its own noise."
    )
    yield Figure("race", "The loss curves", caption, panels)
    yield say("""
        On raw features the loss is a long, narrow valley. A step that is safe across it crawls along it, and
        a step that suited the scaled features leaps from wall to wall. Newton's method takes the same path
        either way, because the curvature undoes any change of units.""")
    yield "A path is not a fit"
    yield say("Standard errors hold only at the maximum, so a solver that stops short of it gives no fit.")
    yield from run(stop_short, houses)
