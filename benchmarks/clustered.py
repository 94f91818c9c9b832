"""Races of two-way clusters, CR2, the wild bootstrap and quasi-Poisson."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Race

import linstat

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4"


def table(rows, clusters):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 5))).add_prefix("x")
    g = rng.integers(clusters, size=rows)
    y = np.exp(data["x0"] / 4 + rng.normal(size=clusters)[g] / 4 + rng.normal(size=rows) / 2)
    return data.assign(g=g, t=rng.integers(clusters, size=rows), y=y)


def two_way():
    import statsmodels.formula.api as smf

    data = table(1_000_000, 500)
    groups = {"groups": data[["g", "t"]].to_numpy()}
    return Race(
        lambda: linstat.ols(FORMULA, data, cluster=["g", "t"]).se,
        {"statsmodels": lambda: smf.ols(FORMULA, data).fit(cov_type="cluster", cov_kwds=groups).bse},
        tolerance=2e-3,  # it gives the pairs of clusters a factor of their own
    )


def few(clusters, method, **options):
    """With the fit. The goal for the wild bootstrap is a second."""
    data = table(100_000, clusters)
    return Race(
        lambda: linstat.ols(FORMULA, data, cluster="g", **options).coefficients(method=method)["p"],
        yardsticks={"plain clustered errors": lambda: linstat.ols(FORMULA, data, cluster="g").se},
    )


def quasi_poisson():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    data = table(1_000_000, 50)
    return Race(
        lambda: linstat.glm(FORMULA, data, family="quasipoisson").se,
        {"statsmodels": lambda: smf.glm(FORMULA, data, family=sm.families.Poisson()).fit(scale="X2").bse},
        tolerance=1e-5,
    )


RACES = {
    "two-way clusters, 1e6 × 5": two_way,
    "CR2, 100,000 rows in 50 clusters": partial(few, 50, "wald", cov="CR2"),
    "9,999 wild resamples, 100,000 rows in 12 clusters": partial(few, 12, "wild"),
    "9,999 wild resamples, 100,000 rows in 1,000 clusters": partial(few, 1000, "wild"),
    "quasi-Poisson, 1e6 × 5": quasi_poisson,
}
