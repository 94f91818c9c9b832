"""A line, a plane, and a category."""

import numpy as np
import pandas as pd

import linstat
from linstat.examples.lesson import Lesson, chart, dots, from_report, line, run, say
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.content import Figure, Formula


def rippled_line() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 200)
    y = 3 + 1.7 * x + 0.1 * np.sin(30 * x) + rng.normal(0, 0.03, 200)
    data = pd.DataFrame({"x": x, "y": y})
    return data


def fit_line(data: pd.DataFrame) -> RegressionFit:
    fit = linstat.ols("y ~ x", data)
    print(fit)
    return fit


def normal_equations(data: pd.DataFrame) -> None:
    X = np.column_stack([np.ones(len(data)), data["x"]])
    print(np.linalg.solve(X.T @ X, X.T @ data["y"]))


def straight_line() -> Lesson:
    yield "Fit the line"
    yield say("Two hundred simulated points rise along a line, with a ripple and a little noise.")
    data = yield from run(rippled_line)
    yield say("""
        The formula `y ~ x` asks for $y = b + wx$. Least squares picks the $b$ and $w$ that make the squared
        vertical distances from the points to the line add up to the least.""")
    fit = yield from run(fit_line, data)
    yield from_report(fit, "fitted-line")
    yield "The same by hand"
    yield say("With a first column of ones in $X$ for the intercept, the gradient is zero where")
    yield Formula(r"X^\top X \theta = X^\top y")
    yield from run(normal_equations, data)
    yield say("""
        A formula adds those ones for you. If a file already has such a column, leave it out of the formula.
        Do not test $X^\\top X$ for singularity by `det == 0`: a determinant changes with the units, and
        rounding seldom leaves it at zero. linstat looks at what is left of each scaled column after the
        others, and names any that has nothing left.""")
    yield "Look at what is left"
    seen = fit.observations()
    panel = chart("x", "Residual", dots(data["x"], seen["residual"]), line([0, 1], [0, 0]), wide=True)
    caption = "The line has a high R², yet it misses the ripple. Locally weighted regression can follow it."
    yield Figure("residuals", "The residuals", caption, [panel])


def fit_deliveries() -> RegressionFit:
    trips = {
        "miles": [100, 50, 100, 100, 50, 80, 75, 65, 90, 90],
        "deliveries": [4, 3, 4, 2, 2, 2, 3, 4, 3, 2],
        "hours": [9.3, 4.8, 8.9, 6.5, 4.2, 6.2, 7.4, 6.0, 7.6, 6.1],
    }
    fit = linstat.ols("hours ~ miles + deliveries", trips)
    print(fit.coefficients()[["estimate", "se", "lower", "upper"]])
    return fit


def predict_deliveries(fit: RegressionFit) -> pd.DataFrame:
    planned = {"miles": [102, 100], "deliveries": [6, 4]}
    forecast = fit.intervals(planned, kind="prediction")
    print(forecast)
    return forecast


def delivery_times() -> Lesson:
    yield "Fit the plane"
    yield say("A haulier has timed ten trips, and wants to know how long a new one will take.")
    fit = yield from run(fit_deliveries)
    yield say(f"""
        Each slope compares trips that agree in the other predictor. A further mile goes with
        {60 * fit.coef["miles"]:.1f} more minutes, and a further delivery with
        {60 * fit.coef["deliveries"]:.0f}. The intercept is a trip of no miles and no deliveries, far from any
        that was timed, so its sign means little.""")
    yield from_report(fit, "plane")
    yield "Predict two trips"
    yield from run(predict_deliveries, fit)
    yield say("""
        A prediction interval is for one new trip, so it holds that trip's own noise as well as the doubt
        about the plane. The first is the wider because no timed trip had more than four deliveries.""")


def fit_vehicles() -> tuple[pd.DataFrame, RegressionFit]:
    rows = [(100, 4, 1, 9.3), (50, 3, 0, 4.8), (100, 4, 1, 8.9)]
    rows += [(100, 2, 2, 6.5), (50, 2, 2, 4.2), (80, 2, 1, 6.2)]
    rows += [(75, 3, 1, 7.4), (65, 4, 0, 6.0), (90, 3, 0, 7.6)]
    columns = ["miles", "deliveries", "type", "hours"]
    trips = pd.DataFrame(rows + rows[:4], columns=columns)

    formula = 'hours ~ miles + deliveries + C(type, coding="sum")'
    fit = linstat.ols(formula, trips)
    print(fit.coef)
    return trips, fit


def type_effects(fit: RegressionFit) -> list[float]:
    first, second = fit.coef.iloc[-2:]
    effects = [first, second, -first - second]
    print(np.round(effects, 8))
    return effects


def against_reference(trips: pd.DataFrame, fit: RegressionFit) -> None:
    usual = linstat.ols("hours ~ miles + deliveries + C(type)", trips)
    print(usual.coef)
    print("Same fitted values:", np.allclose(usual.predict(), fit.predict()))


def vehicle_types() -> Lesson:
    yield "Code a category"
    yield say("""
        Each trip now has a vehicle type, numbered 0, 1 or 2. The numbers are only names, so `C(type)` gives
        each type a level of its own. An intercept and three indicators would be one column too many, since
        the indicators add up to the intercept. Sum coding settles that by making the three effects add up to
        zero.""")
    trips, fit = yield from run(fit_vehicles)
    yield say("""
        Each effect is a type's distance from the average of the three, and two of them fix the third.""")
    yield from run(type_effects, fit)
    yield from_report(fit, "predictions")
    yield "Or compare with a reference"
    yield say("""
        The default coding drops the first indicator, so that each coefficient is a difference from type 0.
        The coefficients change, and the model does not.""")
    yield from run(against_reference, trips, fit)
    yield say("""
        The first four trips are entered twice, as this exercise is usually set. Repeated rows
        are no new evidence, so the standard errors and bands here are too narrow.""")
