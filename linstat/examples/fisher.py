"""Fisher's discriminant, for two classes and for several."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import PENGUINS, Lesson, aside, from_report, run, say
from linstat.models.lda.fit import LdaFit
from linstat.reporting.content import Formula


def rows_with_moments() -> pd.DataFrame:
    scatter = [[0.8217816, -0.20948899], [-0.20948899, 0.38598196]]
    means = np.array([[10.54752722, 10.58633559], [2.70746802, 2.6094565]])
    noise = np.random.default_rng(0).normal(size=(2, 5, 2))
    noise -= noise.mean(axis=1, keepdims=True)
    unit = np.linalg.qr(noise.reshape(10, 2))[0]
    rows = means.repeat(5, axis=0) + unit @ np.linalg.cholesky(scatter).T
    data = pd.DataFrame(rows, columns=["x1", "x2"]).assign(group=[1] * 5 + [2] * 5)
    return data


def two_classes(data: pd.DataFrame) -> tuple[LdaFit, Any]:
    fit = linstat.lda("group ~ x1 + x2", data)
    mu1, mu2 = fit.class_means.to_numpy()
    w = np.linalg.solve(fit.within_scatter, mu1 - mu2)
    print("w:", w.round(6))
    print("w over linstat's direction:", w / fit.directions["LD1"].to_numpy())
    return fit, w


def thresholds(fit: LdaFit) -> pd.DataFrame:
    mu1, mu2 = fit.class_means.to_numpy()
    points = pd.DataFrame([(mu1 + mu2) / 2, (mu1 - mu2) / 2], columns=["x1", "x2"])
    chances = fit.probabilities(points.set_axis(["(μ1 + μ2)/2", "(μ1 − μ2)/2"]))
    print(chances.round(6))
    return chances


def several_classes() -> tuple[LdaFit, Any]:
    penguins = linstat.read(str(files("linstat.examples") / "penguins.csv"))
    terms = "bill_length_mm + bill_depth_mm + flipper_length_mm + body_mass_g"
    species = linstat.lda(f"species ~ {terms}", penguins)
    ratio = np.linalg.solve(species.within_scatter, species.between_scatter)
    values = np.sort(np.linalg.eigvals(ratio).real)[::-1]
    print("Eigenvalues by hand:", abs(values).round(4))
    print(species.dimensions()[["eigenvalue", "share"]].round(4))
    return species, values


def classify(species: LdaFit) -> None:
    print(species.confusion())


def discriminant() -> Lesson:
    yield "Two classes"
    yield say("""
        Fisher looked for the direction $w$ along which the class means lie furthest apart, measured against
        the scatter $S_w$ within the classes. It is""")
    yield Formula(r"w = S_w^{-1}(\mu_1 - \mu_2)")
    yield say("""
        Only the means and the scatter matter, so these ten rows are built to have given ones.""")
    data = yield from run(rows_with_moments)
    fit, _ = yield from run(two_classes, data)
    yield say("""
        Only the direction of $w$ matters. linstat scales it so that the scores have variance 1 within
        classes. With equal priors the threshold is at the midpoint of the means, $(\\mu_1 + \\mu_2)/2$. Half
        their difference, which some notes print, ignores where the classes lie. Here it falls deep inside the
        second.""")
    yield from run(thresholds, fit)
    yield from_report(fit, "boundary")
    yield "Several classes"
    yield say("""
        With $K$ classes the directions are the leading eigenvectors of $S_w^{-1} S_b$, where $S_b$ is the
        scatter of the class means. Three means span a plane, so only two eigenvalues are above zero.""")
    species, _ = yield from run(several_classes)
    yield from_report(species, "scores")
    yield say("""
        `transform` gives that projection. `predict` picks the nearest mean in this plane, with a nudge
        towards the commoner classes. Here each penguin is classified by the fit to all the others.""")
    yield from run(classify, species)
    yield aside(PENGUINS)
