"""The ridge trace, and what a penalty does to bias and variance."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import Layer, Lesson, aside, chart, dots, line, lines, mark, run, say
from linstat.reporting.content import Figure
from linstat.reporting.figures.style import FAINT


def ridge_trace() -> tuple[Any, pd.DataFrame]:
    longley = linstat.read(str(files("linstat.examples") / "longley.csv"))
    standard = (longley - longley.mean()) / longley.std()
    fit = linstat.ridge("TOTEMP ~ .", standard, grid=np.geomspace(1e-5, 100, 71))
    trace = fit.path["coef"].drop(columns="Intercept").sort_index()
    print(trace.iloc[::14].round(2).rename(index="{:.2g}".format))
    print(f"Generalised cross-validation chooses k = {fit.k:.2g}")
    return fit, trace


def resample_sines() -> tuple[Any, Any, dict[int, Any], pd.DataFrame]:
    x = 0.041 * np.arange(25)
    truth = np.sin(2 * np.pi * x)
    samples = truth + np.random.default_rng(0).normal(0, 0.3, (100, 25))
    formula = "y ~ 0 + ones + poly(x, 7, raw=True)"

    curves, errors = {}, pd.DataFrame(columns=["bias²", "variance"], dtype=float)
    for power in (1, 0, -5, -10):
        k = np.exp(power) / 25
        tables = [{"ones": np.ones(25), "x": x, "y": y} for y in samples]
        fits = [linstat.ridge(formula, t, k=k, standardize=False) for t in tables]
        curves[power] = np.array([each.predict() for each in fits])
        bias = curves[power].mean(axis=0) - truth
        errors.loc[power] = np.mean(bias**2), curves[power].var(axis=0).mean()
    print(errors.assign(total=errors.sum(axis=1)).rename_axis("ln λ").round(4))
    return x, truth, curves, errors


def expected_errors(x: Any, truth: Any) -> pd.DataFrame:
    powers = x[:, None] ** np.arange(8)
    expected = pd.DataFrame(columns=["Bias²", "Variance"], dtype=float)
    for log_penalty in np.arange(-20, 2.1, 0.25):
        gram = powers.T @ powers + np.exp(log_penalty) * np.eye(8)
        hat = powers @ np.linalg.solve(gram, powers.T)
        expected.loc[log_penalty] = np.mean((hat @ truth - truth) ** 2), 0.3**2 * np.sum(hat**2) / 25
    expected["Total"] = expected.sum(axis=1)
    print(f"The total is least at ln λ = {expected['Total'].idxmin():g}")
    return expected


def trade_off() -> Lesson:
    yield "The ridge trace"
    yield say("""
        Most of Longley's six economic series rise together, so least squares can hardly tell their effects on
        employment apart. Ridge adds $k$ to the diagonal of their correlation matrix before solving.""")
    fit, trace = yield from run(ridge_trace)
    layers: tuple[Layer, ...] = mark(y=0), lines(trace), mark(x=fit.k, label="GCV")
    panel = chart(
        "k (more shrinkage to the right)", "Standardised coefficient", *layers, xscale="log", wide=True
    )
    caption = (
        "At the left is least squares. Large coefficients that cancelled settle first; then all shrink to "
        "zero."
    )
    yield Figure("trace", "The coefficients across k", caption, [panel])
    yield aside("The data are from Longley (1967), and are in the public domain.")
    yield "Bias against variance"
    yield say("""
        Fit a polynomial of degree 7 to each of 100 noisy samples of a sine, solving with
        $X^\\top X + \\lambda I$. For unscaled columns, $k = \\lambda/n$. That sum penalises the constant
        too, so here it is an ordinary column of ones.""")
    x, truth, curves, _ = yield from run(resample_sines)
    panels = [
        chart(
            "x",
            "y",
            lambda axes, fitted=fitted: axes.plot(x, fitted[:20].T, color=FAINT, lw=0.5),  # type: ignore[misc]
            line(x, fitted.mean(axis=0), 0, "Mean fit"),
            line(x, truth, 1, "Truth", dashed=True),
            title=f"ln λ = {power}".replace("-", "−"),
            ylim=(-1.5, 1.5),
        )
        for power, fitted in curves.items()
    ]
    caption = (
        "Grey lines are 20 of the fits, and their spread is the variance. The mean's gap from the truth is "
        "the bias."
    )
    yield Figure("samples", "A hundred fits at each penalty", caption, panels)
    yield say("""
        A heavy penalty gives nearly the same wrong curve every time. A light one is right on average and
        varies more. The expected squared error is the squared bias plus the variance. A ridge fit is linear
        in $y$, so both can be worked out exactly.""")
    expected = yield from run(expected_errors, x, truth)
    best, least = expected["Total"].idxmin(), expected["Total"].min()
    layers = lines(expected), mark(x=best, label="least"), dots([best], [least], 2)
    panel = chart("ln λ", "Mean squared error", *layers, wide=True, ylim=(0, 2.5 * least))
    caption = "Cross-validation looks for this minimum. Under heavy penalties the bias runs off the top."
    yield Figure("errors", "The expected error across λ", caption, [panel])
