"""An interval excludes zero exactly when the p-value beside it is below one less the level."""

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.inference.marginal.means import ADJUSTMENTS


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    group = np.arange(80) % 4
    y = group / 3 + rng.normal(size=80)
    return pd.DataFrame(
        {"g": np.array(list("abcd"))[group], "y": y, "b": y > 0.5, "c": np.digitize(y, [0, 1])}
    )


def require_agreement(table_at, beside=1e-3):
    """Try the levels just either side of each p-value, where a disagreement would show."""
    for p in table_at(0.95)["p"].unique():
        for alpha in (p * (1 - beside), p * (1 + beside)) if 0.03 < p < 0.9 else ():
            table = table_at(1 - alpha)
            assert ((table["lower"] > 0) | (table["upper"] < 0)).tolist() == (table["p"] < alpha).tolist()


@pytest.mark.parametrize("adjust", ADJUSTMENTS)
def test_contrasts(data, adjust):
    fit = linstat.ols("y ~ g", data)
    assert fit.means("g", adjust).contrasts["p"].between(0.03, 0.9).any()
    require_agreement(lambda level: fit.means("g", adjust, level).contrasts)


def test_holm_within_each_class(data):
    fit = linstat.multinomial("c ~ g", data, firth=True)
    require_agreement(lambda level: fit.means("g", "holm", level).contrasts)


@pytest.mark.parametrize("method", ["wald", "profile"])
def test_coefficients(data, method):
    fit = linstat.logistic("b ~ g", data)
    require_agreement(lambda level: fit.coefficients(level, method))


@pytest.mark.parametrize("resamples", [79, 90])
def test_the_bootstrap(data, resamples):
    fit = linstat.ols("y ~ g", data)
    require_agreement(lambda level: fit.coefficients(level, "bootstrap", resamples=resamples))
