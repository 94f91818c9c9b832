"""How far local regression's approximate fits are from exact ones: python benchmarks/local_accuracy.py [ROWS]

Each line gives the largest error in the fitted value, as a share of its standard error, and the largest
relative errors in that standard error and in 1 - leverage, over a sample of the rows and of other points.
Last comes the same for loess's default interpolation, from scikit-misc.
"""

import sys
import time
from dataclasses import replace
from itertools import product

import numpy as np

import linstat
from linstat.solvers.local.points import Smoother, Window

SAMPLE = 1000


def clumps(rng, shape):
    centres, sizes = 3 * rng.normal(size=(6, shape[1])), np.array([1, 0.3, 0.1, 0.01, 1e-4, 0])
    which = rng.integers(6, size=shape[0])
    return centres[which] + sizes[which, None] * rng.normal(size=shape)


def hollow(rng, shape):
    x = rng.normal(size=shape)
    return x + 1.5 * x / np.linalg.norm(x, axis=1)[:, None]


PREDICTORS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(0, 4, shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "clumps": clumps,
    "hollow": hollow,
    "many zeros": lambda rng, shape: np.maximum(rng.normal(size=shape), 0),
    "one in steps": lambda rng, shape: np.c_[rng.integers(5, size=shape[0]), rng.normal(size=shape)[:, 1:]],
    "a factor": lambda rng, shape: np.c_[rng.random(shape[0]) < 0.3, rng.normal(size=shape)[:, 1:]],
    "nearly a line": lambda rng, shape: rng.normal(size=(shape[0], 1)) + 0.02 * rng.normal(size=shape),
}
RESPONSES = {
    "waves": lambda rng, x: np.sin(x).sum(axis=1) + rng.normal(0, 0.3, len(x)),
    "steep plane": lambda rng, x: x.sum(axis=1) + rng.normal(0, 1e-4, len(x)),
    "cliff": lambda rng, x: (x[:, 0] > 0.5) + rng.normal(0, 0.01, len(x)),
    "outliers": lambda rng, x: np.sin(x).sum(axis=1) + 0.3 * rng.standard_cauchy(len(x)),
    "rare event": lambda rng, x: 1.0 * (rng.random(len(x)) < 0.01),
}
WINDOWS = [
    {"bandwidth": 0.05},
    {"bandwidth": 0.3},
    {"bandwidth": 2},
    {"bandwidth": 1.5, "kernel": "tricube"},
    {"span": 0.02},
    {"span": 0.2},
    {"span": 0.75},
    {"span": 0.1, "kernel": "gaussian"},
]


def errors(fit, rng):
    """At rows drawn at random and those of most leverage, and then at points moved off the rows."""
    smoother = replace(Smoother.of(fit.x, fit.y, fit.standardize), robustness=fit.robustness)
    seen, moved = fit.observations(), fit.x + 0.2 * fit.x.std(axis=0) * rng.normal(size=fit.x.shape)
    worst = []
    for x, table in ((fit.x, fit.intervals()), (moved, fit.intervals({"X": moved}))):
        rows = np.r_[rng.choice(len(x), SAMPLE), np.argsort(table["se"].to_numpy())[-SAMPLE // 10 :]]
        exact = smoother.fit(fit.window, smoother.scaled(x[rows]))
        se, found = fit.sigma * np.sqrt(exact.variance), table.iloc[rows]
        worst.append(
            [np.max(abs(found["estimate"] - exact.value) / se), np.max(abs(found["se"] / se - 1)), 0]
        )
        if x is fit.x:
            left = 1 - exact.leverage * seen["weight"].iloc[rows]
            worst[0][2] = np.max(abs(1 - seen["leverage"].iloc[rows] - left) / np.maximum(left, 1e-4))
    return np.max(worst, axis=0)


def loess_errors(width, rng, rows=100_000, span=0.2):
    """The median and the largest, in standard errors. The exact fits are those of its direct surface."""
    from skmisc.loess import loess

    x = rng.normal(size=(rows, width))
    y = RESPONSES["waves"](rng, x)
    model = loess(x.T.reshape(x.shape), y, degree=1, span=span, normalize=False)  # it reads down the columns
    model.fit()
    smoother = Smoother.of(x, y, standardize=False)
    exact = smoother.fit(Window("tricube", 1, span=span), smoother.scaled(x[:SAMPLE]))
    gaps = abs(model.outputs.fitted_values[:SAMPLE] - exact.value)
    return np.quantile(gaps / (model.outputs.residual_scale * np.sqrt(exact.variance)), [0.5, 1])


def main(rows=50_000, seed=0):
    """Every table of predictors meets every window, with the rest drawn at random."""
    rng, worst = np.random.default_rng(seed), np.zeros(3)
    for predictors, window in product(PREDICTORS, WINDOWS):
        width, response = int(rng.integers(2, 4)), rng.choice(list(RESPONSES))
        options = window | {"degree": int(rng.choice([0, 1, 1, 2]))}
        options["robust"] = bool(response == "outliers" and rng.random() < 0.5)
        x = PREDICTORS[predictors](rng, (rows, width))
        start = time.process_time()
        fit = linstat.local("y ~ X", {"X": x, "y": RESPONSES[response](rng, x)}, **options)
        spent, found = time.process_time() - start, errors(fit, rng)
        worst = np.maximum(worst, found)
        stated = fit.smooth.interpolation_error
        print(
            f"{found.round(4)} stated {stated:.4f} {spent:5.1f} s",
            width,
            predictors,
            response,
            options,
            flush=True,
        )
    print("largest", worst.round(4))
    for width in (2, 3):
        print(f"loess on {width} predictors, median and largest:", loess_errors(width, rng).round(1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
