"""Races of ordinal, zero-inflated and typed likelihoods, with standard errors."""

from functools import partial

import numpy as np
from harness import Race, in_r
from scipy.special import expit

import linstat

ROWS, COLUMNS = 200_000, 20


def predictors():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, COLUMNS))
    return rng, x, x @ rng.normal(size=COLUMNS) / np.sqrt(COLUMNS)


def ordinal():
    rng, x, eta = predictors()
    y = np.digitize(eta + rng.logistic(size=ROWS), [-1.5, -0.5, 0.5, 1.5])

    def ours():
        fit = linstat.ordinal("y ~ X", {"X": x, "y": y})
        return np.concatenate([fit.cutpoints, fit.coef, fit.constants()["se"], fit.se])

    return Race(ours, {"clm": partial(in_r, "clm", x=x, y=y)}, {"clm": 15}, input_bytes=x.nbytes)


def zero_inflated(zero_columns):
    rng, x, eta = predictors()
    y = rng.poisson(np.exp(0.5 + eta / 2)) * (rng.random(ROWS) > expit(x[:, 0] / 2 - 1))
    z = np.ascontiguousarray(x[:, :zero_columns])

    def ours():
        fit = linstat.glm("y ~ X", {"X": x, "Z": z, "y": y}, family="poisson", zero="~ Z")
        return np.append(fit.coef, fit.se)

    def statsmodels():
        import statsmodels.api as sm

        model = sm.ZeroInflatedPoisson(y, sm.add_constant(x), sm.add_constant(z))
        fit = model.fit(maxiter=500, disp=0)
        # Its errors are timed but not compared: they differ from pscl's and linstat's by a few percent.
        assert np.isfinite(fit.bse).all()
        return np.roll(fit.params, -1 - zero_columns)  # it puts the zeros' part first

    # Its default optimiser stops at about the fourth digit.
    return Race(ours, {"statsmodels": statsmodels}, {"statsmodels": 5}, tolerance=1e-3, input_bytes=x.nbytes)


def typed_weibull():
    rng, x, eta = predictors()
    life, end = np.exp(1 + eta) * rng.weibull(1.5, ROWS), rng.exponential(8, ROWS)
    columns = {"time": np.minimum(life, end), "died": 1.0 * (life < end)}
    logdensity = "died*(log(shape/scale) + (shape - 1)*log(time/scale)) - (time/scale)^shape"

    def ours():
        fit = linstat.mle("log(scale) ~ X; log(shape) ~ 1", {"X": x, **columns}, logdensity=logdensity)
        return np.append(fit.coef, fit.se)

    peers = {"survreg": partial(in_r, "survreg", x=x, **columns)}
    return Race(ours, peers, {"survreg": 3}, input_bytes=x.nbytes)


RACES = {
    "mle, a censored Weibull, 200,000 × 20": typed_weibull,
    "ordinal, 200,000 × 20, 5 classes": ordinal,
    "zero-inflated Poisson, 200,000 × 20, 2 for the zeros": partial(zero_inflated, 2),
    "zero-inflated Poisson, 200,000 × 20 in both parts": partial(zero_inflated, COLUMNS),
}
