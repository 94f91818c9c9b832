"""Locally weighted regression."""

from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.least_squares import rippled_line
from linstat.examples.lesson import Lesson, chart, dots, line, lines, mark, run, say
from linstat.reporting.content import Figure, Formula


def three_bandwidths(data: pd.DataFrame) -> dict[float, Any]:
    fits = {}
    for tau in (1, 0.01, 0.003):
        fits[tau] = linstat.local("y ~ x", data, bandwidth=tau)
        value = fits[tau].predict({"x": [0.5]}).iloc[0]
        print(f"τ = {tau}: {value:.8f} at 0.5, with {fits[tau].effective_df:.1f} df")
    return fits


def one_point_by_hand(data: pd.DataFrame) -> None:
    weight = np.exp(-((data["x"] - 0.5) ** 2) / (2 * 0.01**2))
    near = linstat.ols("y ~ x", data.assign(weight=weight), weights="weight")
    print(f"{near.predict({'x': [0.5]}).iloc[0]:.8f}")


def surface() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (1200, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + rng.normal(0, 0.5, 1200)
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y)
    return table


def across_bandwidths(table: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    train, test = table[: len(table) // 2], table[len(table) // 2 :]
    errors = pd.DataFrame(columns=["training", "test"], dtype=float)
    for tau in 10 ** np.linspace(-1, 1, 13):
        fit = linstat.local("y ~ .", train, bandwidth=tau)
        errors.loc[tau] = fit.score(train)["rmse"], fit.score(test)["rmse"]
    print(errors.iloc[::3].round(3).rename(index="τ = {:.2g}".format))

    chosen = linstat.local("y ~ .", train)
    print(f"Leave-one-out chooses τ = {chosen.bandwidth:.2f}:", end=" ")
    print(f"test RMSE {chosen.score(test)['rmse']:.3f}")
    return errors, chosen


def bandwidths() -> Lesson:
    yield "A line at every point"
    yield say("To predict at $x$, fit a line in which each row counts by its nearness to $x$:")
    yield Formula(r"w_i = \exp\left(-\frac{\|x_i - x\|^2}{2\tau^2}\right)")
    yield say(
        "A larger bandwidth $\\tau$ flattens the weights, until every row counts alike and the fit is one "
        "line."
    )
    data = yield from run(rippled_line)
    fits = yield from run(three_bandwidths, data)
    grid, order = np.linspace(0, 1, 501), data["x"].argsort()
    points = dots(data["x"], data["y"])
    panels = [
        chart(
            "x", "y", points, line(grid, fit.predict({"x": grid}), place), title=f"τ = {tau}", ylim=(2.8, 4.9)
        )
        for place, (tau, fit) in enumerate(fits.items())
    ]
    weights = pd.DataFrame({f"τ = {tau}": fit.weights({"x": [0.5]})["kernel"] for tau, fit in fits.items()})
    panels.append(
        chart("x", "Weight at x = 0.5", lines(weights.set_axis(data["x"]).iloc[order]), xlim=(0.4, 0.6))
    )
    caption = (
        "The widest misses the ripple, and the narrowest follows the noise. Weights are relative to the "
        "nearest row's."
    )
    yield Figure("bandwidths", "Three bandwidths, and their weights", caption, panels)
    yield say("Each point of a curve is a weighted least-squares fit, which `ols` can make too.")
    yield from run(one_point_by_hand, data)
    yield say("""
        In a gap, a narrow kernel may see too few rows to fix a line. That point still needs an answer, so
        linstat drops the slope there and gives the local mean, and the fit's notes count such points.""")
    yield "Several predictors"
    yield say("""
        Distance is now in standard deviations, so that no predictor's units decide it. A k-d tree finds the
        rows that have any weight, so a large table needs no matrix of all distances.""")
    table = yield from run(surface)
    errors, chosen = yield from run(across_bandwidths, table)
    layers = lines(errors), mark(x=chosen.bandwidth, label="leave-one-out")
    panel = chart("Bandwidth τ", "RMSE", *layers, xscale="log", wide=True)
    caption = (
        "Training error always favours a narrower kernel. Leave-one-out finds the dip without seeing the "
        "test rows."
    )
    yield Figure("errors", "The error across τ", caption, [panel])
