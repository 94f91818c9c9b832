"""What the assumed errors make of a fit: least squares, and the two log-linear models."""

from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import Lesson, chart, dots, line, lines, mark, run, say
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.content import Figure, Formula
from linstat.reporting.figures.style import BLUE


def fit_both_logs() -> tuple[pd.DataFrame, RegressionFit, Any]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 150)
    y = np.exp(0.5 + 0.8 * x + rng.normal(0, 0.6, 150))
    data = pd.DataFrame({"x": x, "y": y})

    logged = linstat.ols("log(y) ~ x", data)
    linked = linstat.glm("y ~ x", data, family="gaussian", link="log")
    print(pd.DataFrame({"logged": logged.coef, "linked": linked.coef}))
    return data, logged, linked


def predict_both(logged: RegressionFit, linked: Any) -> pd.DataFrame:
    grid = {"x": np.linspace(0, 3, 61)}
    median = np.exp(logged.predict(grid))
    mean = median * np.exp(logged.statistics()["sigma"] ** 2 / 2)
    curves = pd.DataFrame({"logged: median": median, "logged: mean": mean})
    curves["linked: mean"] = linked.predict(grid)
    curves.index = pd.Index(grid["x"], name="x")
    print(curves.iloc[::20].round(2))
    return curves


def compare_both(data: pd.DataFrame, logged: RegressionFit, linked: Any) -> pd.DataFrame:
    print(f"As fitted: logged {logged.aic:.1f}, linked {linked.aic:.1f}")
    print(f"With the Jacobian: {logged.aic + 2 * np.log(data['y']).sum():.1f}")
    both = linstat.compare(logged, linked, names=["logged", "linked"], jacobian=True)
    table = both.statistics()
    print(table[["loglik", "aic"]].round(1))
    return table


def log_linear() -> Lesson:
    yield "Two models with one name"
    yield say("""
        “The logarithm of $y$ is linear in $x$” can mean two things. Logging the response says that the errors
        multiply. A Gaussian model with a log link says that the mean is exponential and the errors add.""")
    yield Formula([r"\ln\, y = wx + b + \varepsilon", r"y = e^{wx + b} + \varepsilon"])
    yield say("""
        These simulated errors multiply, so the first model is the true one, with $b = 0.5$ and $w = 0.8$.""")
    data, logged, linked = yield from run(fit_both_logs)
    yield "They predict different things"
    yield say("""
        Undoing the logarithm gives the median of $y$. Its mean is larger by $e^{\\sigma^2/2}$, and that mean
        is what the log link aims at. The link also counts every row's error alike, so the few large values
        steer it.""")
    curves = yield from run(predict_both, logged, linked)
    panels = [
        chart("x", "y", dots(data["x"], data["y"]), lines(curves), yscale=scale, title=title)
        for scale, title in (("linear", "As measured"), ("log", "On a logarithmic scale"))
    ]
    caption = "The spread grows with the mean on the left and is even on the right, as when errors multiply."
    yield Figure("curves", "The two fits", caption, panels)
    yield "Keep their AICs apart"
    yield say("""
        One likelihood is a density of $\\ln\\, y$ and the other of $y$, so their AICs say nothing about each
        other. The change of variable multiplies each density by $1/y$. With that Jacobian counted they
        compare, and `compare` sets them side by side only when told to count it.""")
    yield from run(compare_both, data, logged, linked)
    yield say("The true model still wins, but most of its apparent lead was only the change of scale.")


def fit_gaussian() -> tuple[Any, Any, RegressionFit]:
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, 12)
    y = 1 + 2 * x + rng.normal(0, 1, 12)
    fit = linstat.ols("y ~ x", {"x": x, "y": y})
    print(f"Least squares slope: {fit.coef['x']:.3f}")
    return x, y, fit


def scan_slopes(x: Any, y: Any, fit: RegressionFit) -> tuple[pd.Series, pd.DataFrame]:
    slopes = np.linspace(-1, 4, 5001)
    errors = y - fit.coef["Intercept"] - np.outer(slopes, x)
    rss = pd.Series((errors**2).sum(axis=1), slopes)
    logliks = pd.DataFrame()
    for sigma in (0.7, 1, 2):
        constant = -len(y) / 2 * np.log(2 * np.pi * sigma**2)
        logliks[f"σ = {sigma}"] = constant - rss / (2 * sigma**2)
    print(logliks.idxmax())
    return rss, logliks


def two_variances(x: Any) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    draws = 1 + 2 * x + rng.normal(0, 1, (500, 12))
    fits = [linstat.ols("y ~ x", {"x": x, "y": draw}) for draw in draws]
    sums = np.array([each.statistics()["deviance"] for each in fits])
    variances = pd.DataFrame({"RSS/n": sums / 12, "RSS/(n − p)": sums / 10})
    print(variances.mean().round(3))
    return variances


def gaussian_errors() -> Lesson:
    yield "One maximum for every σ"
    yield say("""
        Let $y = \\theta^\\top x + \\varepsilon$, where the errors are independent and Gaussian with variance
        $\\sigma^2$. The log-likelihood of $n$ rows is""")
    yield Formula(
        r"\ell = -\frac{n}{2}\ln(2\pi\sigma^2) - \frac{1}{2\sigma^2}\sum_i (y_i - \theta^\top x_i)^2"
    )
    yield say("""
        Only the last sum, the residual sum of squares (RSS), holds $\\theta$. So the $\\theta$ that maximises
        $\\ell$ is the one that minimises RSS, whatever $\\sigma$ is.""")
    x, y, fit = yield from run(fit_gaussian)
    yield say("Now try every slope on a fine grid, at three values of $\\sigma$, and see where each peaks.")
    rss, logliks = yield from run(scan_slopes, x, y, fit)
    best = mark(x=fit.coef["x"])
    panels = [
        chart("Slope", "Residual sum of squares", line(rss.index[::50], rss.iloc[::50]), best),
        chart("Slope", "Log-likelihood", lines(logliks.iloc[::50]), best),
    ]
    yield Figure(
        "peak",
        "The same slope wins",
        "σ changes the height and sharpness of the peak, not its place.",
        panels,
    )
    yield "Two estimates of the variance"
    yield say("""
        Maximising over $\\sigma^2$ gives RSS/$n$. That is too small on average, because the $p$ coefficients
        were chosen to make RSS small. Here are 500 samples of 12 rows, with $p = 2$ and a true variance of
        1.""")
    variances = yield from run(two_variances, x)
    edges = np.linspace(0, 2.8, 29)
    panels = [
        chart(
            name,
            "Samples",
            lambda axes, values=values: axes.hist(values, edges, color=BLUE, alpha=0.45),  # type: ignore[misc]
            mark(x=1, label="truth"),
            dots([values.mean()], [4], 1, f"Mean {values.mean():.2f}"),
            ylim=(0, 62),
        )
        for name, values in variances.items()
    ]
    caption = (
        "Dividing by n − p removes the bias. linstat uses RSS/n in the log-likelihood, and RSS/(n − p) in "
        "standard errors."
    )
    yield Figure("variances", "The variance, estimated 500 times", caption, panels)
