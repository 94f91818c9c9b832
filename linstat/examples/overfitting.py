"""Polynomials of too high a degree."""

from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import Lesson, chart, dots, line, mark, run, say
from linstat.reporting.content import Figure


def fit_degrees() -> tuple[pd.DataFrame, dict[int, Any]]:
    x = np.arange(500) / 500
    y = x**2 + np.random.default_rng(0).normal(0, 0.1, 500)
    data = pd.DataFrame({"x": x, "y": y})

    fits = {d: linstat.ols(f"y ~ poly(x, {d})", data) for d in (1, 2, 100)}
    scores = pd.DataFrame({d: fit.score(data) for d, fit in fits.items()})
    print(scores.loc[["rmse", "r2"]].round(4))
    return data, fits


def hold_back(data: pd.DataFrame) -> dict[int, Any]:
    refits = {d: linstat.ols(f"y ~ poly(x, {d})", data[:-2]) for d in (1, 2, 100)}
    for degree, refit in refits.items():
        print(f"Degree {degree}: RMSE {refit.score(data)['rmse']:,.4f}")
    return refits


def rescue(data: pd.DataFrame) -> tuple[Any, Any]:
    formula = "y ~ poly(x, 100, raw=True)"
    raw = linstat.ridge(formula, data[:400], k=1 / 400, standardize=False)
    scaled = linstat.ridge(formula, data[:400], k=1 / 400)
    print(f"Raw powers: RMSE {raw.score(data)['rmse']:.4f}")
    print(f"Standardised powers: RMSE {scaled.score(data)['rmse']:.2g}")
    return raw, scaled


def polynomials() -> Lesson:
    yield "More terms always fit better"
    yield say("""
        The truth is $y = x^2$, with noise of standard deviation 0.1. `poly` gives orthogonal polynomials,
        which keep their digits even at degree 100, and `score` gives the errors on any rows.""")
    data, fits = yield from run(fit_degrees)
    yield say("Degree 100 scores best. It beats the true degree only by fitting the noise.")
    x, points, limits = data["x"], dots(data["x"], data["y"]), (-0.4, 1.4)
    curves = [line(x, fit.predict(), place, f"Degree {d}") for place, (d, fit) in enumerate(fits.items())]
    panel = chart("x", "y", points, *curves[::-1], wide=True, ylim=limits)
    yield Figure(
        "degrees", "Three degrees", "The line is too stiff, and degree 100 chases single points.", [panel]
    )
    yield "Hold back two points"
    yield say("Fit the first 498 points, and score all 500.")
    yield from run(hold_back, data)
    yield say("""
        The low degrees barely notice. Degree 100 is ruined, because its huge terms cancel only where there
        are data to hold them.""")
    yield "Ridge rescues it"
    yield say("""
        A penalty on the squared coefficients forbids those huge terms. This fit sees only the first 400
        points. Its $k = 1/400$ is the usual $\\lambda = 1$, since linstat penalises the mean loss.""")
    raw, scaled = yield from run(rescue, data)
    yield say("""
        The rescue needs raw powers. Below 0.8, $x^{100}$ is almost nothing, so it would need a vast
        coefficient to matter, and the penalty shuts it out. Standardising blows it up to the size of the
        others, and past the data it explodes.""")
    curves = [
        line(x, fit.predict(data).clip(-3, 3), place, label)
        for place, (label, fit) in enumerate({"Raw powers": raw, "Standardised powers": scaled}.items())
    ]
    panel = chart("x", "y", points, *curves, mark(x=0.8, label="held back"), wide=True, ylim=limits)
    yield Figure(
        "ridge", "Ridge at degree 100", "Both fit what they saw. Only one survives beyond it.", [panel]
    )
