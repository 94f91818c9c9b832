"""Races of the likelihood models. linstat's time includes its standard errors and all its checks."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Race
from tables import FAMILY, survey, table

import linstat


def estimates(fit):
    return np.append(fit.coef.to_numpy(), fit.se.to_numpy())


def glum(response, x, y, weights=None, **options):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family=FAMILY[response], alpha=0, gradient_tol=1e-8, **options)
    model.fit(x, y, sample_weight=weights)
    model.std_errors(x, y, sample_weight=weights, robust=False)
    return np.append(model.intercept_, model.coef_)


def statsmodels(response, data):
    import statsmodels.api as sm

    x = sm.add_constant(data.given)
    if response == "number":
        fit = (sm.OLS(data.y, x) if data.weights is None else sm.WLS(data.y, x, data.weights)).fit()
    else:
        fit = {"event": sm.Logit, "count": sm.Poisson, "classes": sm.MNLogit}[response](data.y, x).fit(disp=0)
    return np.concatenate([np.asarray(fit.params).ravel("F"), np.asarray(fit.bse).ravel("F")])


def scikit_learn(response, data):
    from sklearn import linear_model

    options = {"solver": "newton-cholesky", "tol": 1e-8}
    if response == "count":
        model = linear_model.PoissonRegressor(alpha=0, **options)
    else:
        model = linear_model.LogisticRegression(C=np.inf, **options)
    model.fit(data.given, data.y)
    coef = np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])
    return coef[1:] - coef[0] if response == "classes" else coef


def regression(response, rows, columns, goals=None, sort=False, **shape):
    data = table(response, rows, columns, **shape)
    data = data.sorted() if sort else data
    model = {"number": linstat.ols, "event": linstat.logistic, "classes": linstat.multinomial}.get(
        response, partial(linstat.glm, family="poisson")
    )
    peers = {"statsmodels": partial(statsmodels, response, data)}
    if response != "classes":
        peers["glum"] = partial(glum, response, data.given, data.y, data.weights)
    if response != "number":
        peers["scikit-learn"] = partial(scikit_learn, response, data)
    yardsticks = {"X′X": lambda: data.x.T @ data.x} if "X′X" in (goals or {}) else {}
    ours = partial(model, data.formula, data.data, **data.options)
    return Race(lambda: estimates(ours()), peers, goals or {}, 1e-5, yardsticks, data.x.nbytes)


def many_levels():
    data, rng = table("count", 1_000_000, 10, as_frame=True), np.random.default_rng(2)
    x = data.given.assign(g=pd.Categorical(rng.integers(500, size=len(data.y))))
    y = rng.poisson(np.exp(0.3 * data.x[:, 0] + rng.normal(0, 0.3, 500)[x["g"]]))
    frame = x.assign(y=y)
    return Race(
        lambda: estimates(linstat.glm("y ~ .", frame, family="poisson")),
        {"glum": partial(glum, "count", x, y, drop_first=True)},
        tolerance=1e-5,
        input_bytes=frame.memory_usage().sum(),
    )


def influence(rows):
    import statsmodels.api as sm

    data = table("number", rows, 10)
    ours, theirs = linstat.ols(data.formula, data.data), sm.OLS(data.y, sm.add_constant(data.x)).fit()

    def peer():
        return theirs.get_influence().summary_frame().to_numpy()[:, [*range(11), 11, 13, 15, 16]]

    def measures():
        rows = ours.observations()[["cooks_d", "leverage", "studentized", "dffits"]]
        return np.column_stack([ours.dfbetas(), rows])

    return Race(measures, {"statsmodels": peer}, {"statsmodels": 1000})


def formula_loop(rows, response):
    import statsmodels.formula.api as smf

    frame, formula = survey(rows), f"{response} ~ a + b + c + g"
    ours, theirs = (linstat.ols, smf.ols) if response == "y" else (linstat.logistic, smf.logit)

    def peer():
        fit = theirs(formula, frame).fit(**({} if response == "y" else {"disp": 0}))
        return fit.params, fit.bse

    def hundred(fit):
        return np.sort([fit() for _ in range(100)][-1], axis=None)  # the two order their terms differently

    return Race(
        lambda: hundred(lambda: estimates(ours(formula, frame))), {"statsmodels": partial(hundred, peer)}
    )


def on_survey(rows, response, model, options, peer, peer_options):
    """A formula with a factor on a frame."""
    import statsmodels.formula.api as smf

    frame, formula = survey(rows), f"{response} ~ g + b + c + d + e + f"
    if "cluster" in options:
        peer_options = {"cov_type": "cluster", "cov_kwds": {"groups": frame["site"]}}

    def theirs():
        fit = getattr(smf, peer)(formula, frame).fit(**peer_options)
        return np.append(fit.params, fit.bse) if peer == "ols" else fit.params.iloc[:-1]

    return Race(lambda: estimates(model(formula, frame, **options)), {"statsmodels": theirs})


M = 1_000_000
RACES = {
    "OLS, 1,000,000 × 50": partial(regression, "number", M, 50, {"glum": 8, "statsmodels": 20, "X′X": 0.5}),
    "OLS, the same as a frame": partial(regression, "number", M, 50, as_frame=True),
    "OLS, by columns in memory, weighted": partial(regression, "number", M, 50, order="F", weighted=True),
    "OLS, correlated and badly scaled": partial(regression, "number", M, 50, correlation=0.99),
    "OLS, 50,000 × 500": partial(regression, "number", 50_000, 500),
    "OLS, 10,000 × 10": partial(regression, "number", 10_000, 10),
    "logistic, 1,000,000 × 50": partial(regression, "event", M, 50, {"scikit-learn": 4, "statsmodels": 8}),
    "logistic, a sorted frame": partial(regression, "event", M, 50, as_frame=True, sort=True),
    "logistic, correlated and badly scaled": partial(regression, "event", M, 50, correlation=0.9),
    "logistic, 1 event in 1,000": partial(regression, "event", M, 50, base=-7.4),
    "logistic, 50,000 × 500": partial(regression, "event", 50_000, 500),
    "logistic, 10,000 × 10": partial(regression, "event", 10_000, 10),
    "Poisson, 1,000,000 × 50": partial(regression, "count", M, 50, {"scikit-learn": 2.5}),
    "Poisson, 1,000,000 rows, 10 numbers and 500 levels": many_levels,
    "multinomial, 200,000 × 20, 5 classes": partial(regression, "classes", 200_000, 20),
    "clustered OLS, 200,000 rows": partial(
        on_survey, 200_000, "y", linstat.ols, {"cluster": "site"}, "ols", {}
    ),
    "negative binomial, 200,000 rows": partial(
        on_survey,
        200_000,
        "count",
        linstat.glm,
        {"family": "negative_binomial"},
        "negativebinomial",
        {"disp": 0, "method": "newton"},
    ),
    "all influence measures, 5,000 × 10": partial(influence, 5000),
    "100 OLS formula fits of 200 rows": partial(formula_loop, 200, "y"),
    "100 OLS formula fits of 20 rows": partial(formula_loop, 20, "y"),
    "100 logistic formula fits of 200 rows": partial(formula_loop, 200, "event"),
}
