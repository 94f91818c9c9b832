"""Penalties that set coefficients to zero."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import PENGUINS, Lesson, aside, chart, line, lines, mark, run, say
from linstat.reporting.content import Figure, Formula
from linstat.reporting.figures.style import FAINT


def patients() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(442, 10)) + 0.7 * rng.normal(size=(442, 1))
    y = 150 + X[:, :4] @ [25, 20, -15, 10] + rng.normal(0, 45, 442)
    data = pd.DataFrame(X, columns=[f"x{j}" for j in range(1, 11)]).assign(y=y)
    return data


def across_penalties(data: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    test = data.sample(frac=0.25, random_state=0)
    train = data.drop(test.index)
    grid = np.geomspace(0.01, 1000, 51)
    fits = [linstat.lasso("y ~ .", train, penalty=penalty) for penalty in grid]
    slopes = pd.DataFrame([fit.coef.iloc[1:] for fit in fits], grid)
    scores = pd.DataFrame({"kept": (slopes != 0).sum(axis=1)})
    scores["test R²"] = [fit.score(test)["r2"] for fit in fits]
    print(scores.iloc[::10].round(3).rename(index="{:g}".format))
    return train, test, slopes, scores


def choose_penalty(train: pd.DataFrame, test: pd.DataFrame) -> Any:
    for rule in ("cv", "1se"):
        chosen = linstat.lasso("y ~ .", train, penalty=rule)
        r2 = chosen.score(test)["r2"]
        print(f"{rule}: penalty {chosen.penalty:.2f}, test R² {r2:.3f}")
        print("  keeps", *chosen.selected)
    return chosen


def lasso() -> Lesson:
    yield "Across the penalties"
    yield say("""
        The lasso penalises the sum of the coefficients' sizes. That sum has a corner at zero, so a weak
        predictor gets exactly zero and leaves the model.""")
    yield Formula(r"\frac{\mathrm{RSS}}{2n} + \lambda \|\beta\|_1")
    yield say("""
        The classic example has 442 diabetes patients and ten measurements. These rows are simulated in that
        shape, so the truth is known: only `x1` to `x4` matter.""")
    data = yield from run(patients)
    yield say("Hold out a quarter, and score each penalty on it.")
    train, test, slopes, scores = yield from run(across_penalties, data)

    def noise(axes: Any) -> None:
        axes.plot(slopes.iloc[:, 4:], color=FAINT, lw=0.8)

    panels = [
        chart("Penalty λ", "Coefficient", noise, lines(slopes.iloc[:, :4]), xscale="log"),
        chart("Penalty λ", "Test R²", mark(y=0), line(scores.index, scores["test R²"]), xscale="log"),
    ]
    caption = (
        "The six idle predictors, in grey, reach zero at no cost. Past the last real one, only the "
        "mean is left."
    )
    yield Figure("path", "The path, and its score", caption, panels)
    yield "Let cross-validation choose"
    yield say("""
        Picking the penalty by its test score would spend the test rows. `"cv"` takes the least
        cross-validated error within the training rows, and `"1se"` the simplest model within one standard
        error of that.""")
    yield from run(choose_penalty, train, test)
    yield say("""
        A zero is a choice made for prediction, and no proof of no effect. Among correlated predictors the
        choice changes from sample to sample, and `selection()` shows how often.""")


def measurements() -> pd.DataFrame:
    penguins = linstat.read(str(files("linstat.examples") / "penguins.csv"))
    names = ["flipper_length_mm", "bill_length_mm", "bill_depth_mm", "body_mass_g"]
    data = penguins[names].dropna()
    return data


def fit_net(data: pd.DataFrame) -> Any:
    formula = f"{data.columns[0]} ~ ."
    fit = linstat.elastic_net(formula, data, penalty=1, l1_ratio=0.5)
    print(pd.DataFrame({"net": fit.coef, "ols": linstat.ols(formula, data).coef}))
    print(f"Objective: {fit.objective:.8f}")
    return fit


def descend(data: pd.DataFrame) -> tuple[pd.DataFrame, list[float]]:
    centred = (data - data.mean()).to_numpy()
    y, Z = centred[:, 0], centred[:, 1:] / centred[:, 1:].std(axis=0)
    l1, l2 = 0.5, 0.5 / y.std()
    beta, steps, objective = np.zeros(3), [], []
    for _ in range(16):
        loss = np.mean((y - Z @ beta) ** 2) / 2
        objective.append(loss + l1 * abs(beta).sum() + l2 / 2 * beta @ beta)
        steps.append(beta.copy())
        for j in range(3):
            pull = beta[j] + Z[:, j] @ (y - Z @ beta) / len(y)
            beta[j] = np.sign(pull) * max(abs(pull) - l1, 0) / (1 + l2)
    print(f"Objective after 15 sweeps: {objective[-1]:.8f}")
    return pd.DataFrame(steps, columns=data.columns[1:]), objective


def elastic_net() -> Lesson:
    yield "Both penalties at once"
    yield say("""
        The lasso's penalty selects, and ridge's makes correlated predictors share their weight. The elastic
        net mixes them by `l1_ratio`, here $r$. It acts on standardised columns, and $c$ is the response's
        standard deviation, which keeps the mixture the same in any units.""")
    yield Formula(r"\frac{\mathrm{RSS}}{2n} + \lambda r \|\beta\|_1 + \lambda \frac{1 - r}{2c} \|\beta\|^2")
    yield say("""
        Predict one measurement of a penguin from the other three: flipper length from the bill's length and
        depth, and body mass.""")
    data = yield from run(measurements)
    fit = yield from run(fit_net, data)
    yield aside(PENGUINS)
    yield "Watch the objective fall"
    yield say("""
        The objective has corners, so it has no gradient to follow there. But in one coefficient, with the
        rest held, its minimum has a closed form: take the least-squares value, move it towards zero by
        $\\lambda r$, and shrink what is left. Sweeping through the coefficients reaches the fit above.""")
    steps, objective = yield from run(descend, data)
    gaps = np.maximum(np.array(objective) - fit.objective, 1e-13)
    panels = [
        chart("Sweep", "Objective above its minimum", line(steps.index, gaps), yscale="log"),
        chart("Sweep", "Standardised coefficient", mark(y=0), lines(steps)),
    ]
    caption = (
        "No sweep can raise the objective. A straight line here means that each removes a fixed share of "
        "the gap."
    )
    yield Figure("descent", "Coordinate descent", caption, panels)
