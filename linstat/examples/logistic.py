"""Two classes and a boundary, then several classes."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import PENGUINS, Lesson, aside, chart, dots, from_report, line, mark, run, say
from linstat.reporting.content import Figure, Formula


def two_classes() -> pd.DataFrame:
    rng = np.random.default_rng(3)
    y = np.arange(100) % 2
    x1, x2 = rng.normal(0, 1.2, 100), rng.normal(10 - 7 * y, 2.2)
    data = pd.DataFrame({"x1": x1, "x2": x2 + 0.6 * x1, "y": y})
    return data


def fit_logistic(data: pd.DataFrame) -> Any:
    fit = linstat.logistic("y ~ x1 + x2", data)
    print(fit)
    return fit


def textbook_steps(data: pd.DataFrame, fit: Any) -> Any:
    step = 0.001 * len(data)
    solver = linstat.Solver("gradient", step, start=1, iterations=500, scale=False)
    path = linstat.climb("y ~ x1 + x2", data, solver, family="binomial")
    print(pd.DataFrame({"500 steps": path.coef.iloc[-1], "maximum": fit.coef}))
    print(f"Log-likelihood: {path.loglik.iloc[-1]:.4f} against {fit.loglik:.4f}")
    return path


def fit_species() -> Any:
    penguins = linstat.read(str(files("linstat.examples") / "penguins.csv"))
    formula = "species ~ bill_length_mm"
    species = linstat.multinomial(formula, penguins, reference="Adelie")
    print(species.coefficients()[["estimate", "se"]].round(3))
    print(species.probabilities({"bill_length_mm": [38, 44, 52]}).round(3))
    return species


def boundary() -> Lesson:
    yield "The maximum"
    yield say("""
        Logistic regression makes the log-odds linear, so the two classes are equally likely on a line. Here
        it is fitted to a hundred simulated points.""")
    yield Formula(r"\ln \frac{P(y = 1)}{P(y = 0)} = b + w_1 x_1 + w_2 x_2")
    data = yield from run(two_classes)
    fit = yield from run(fit_logistic, data)
    yield "Five hundred steps are not enough"
    yield say("""
        A common recipe starts from all ones and takes 500 steps of 0.001 times the summed gradient. A
        `Solver`'s step multiplies the mean gradient, so the same step is $0.001n$.""")
    path = yield from run(textbook_steps, data, fit)
    across = np.array([data["x1"].min(), data["x1"].max()])
    classes = [dots(rows["x1"], rows["x2"], code, f"y = {code}") for code, rows in data.groupby("y")]
    edges = [
        line(across, -(b + w1 * across) / w2, place, label, dashed=place == 2)
        for place, label, (b, w1, w2) in ((6, "Maximum", fit.coef), (2, "500 steps", path.coef.iloc[-1]))
    ]
    climbed = line(path.loglik.index, path.loglik, 2), mark(y=fit.loglik, label="maximum")
    panels = [
        chart("x1", "x2", *classes, *edges),
        chart("Step", "Log-likelihood", *climbed, ylim=(5 * fit.loglik, 0)),
    ]
    caption = "The boundaries are alike, but the log-likelihood is still climbing when the steps stop."
    yield Figure("boundary", "The decision boundary, and convergence", caption, panels)
    yield say("""
        A boundary depends only on the ratios of the coefficients, which settle early. Their size, which sets
        every probability, is still far too small. A picture that looks right does not show convergence.""")
    yield "Several classes"
    yield say("With $K$ classes, each of $K - 1$ has its own linear log-odds against a reference class.")
    species = yield from run(fit_species)
    yield from_report(species, "predictions")
    yield aside(PENGUINS)
