"""The findings whose remedy is another model: each fires on its own case, and not on its neighbours'."""

import numpy as np
import pandas as pd
import pytest

import linstat

N = 400


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, N))
    mean = np.exp(1 + x / 4)
    return pd.DataFrame(
        {
            "x": x,
            "both": np.clip(x + noise, -1, 1.25),
            "rounded": np.round(10 + 2 * x + 2 * noise),
            "counts": rng.poisson(np.exp(x / 2)),
            "rating": 1 + np.digitize(x / 2 + noise, [-1.5, -1, -0.5, 0]),
            "inflated": rng.poisson(mean) * (rng.random(N) > 0.3),
            "spread": rng.poisson(mean * rng.gamma(0.7, 1 / 0.7, N)),
            "deflated": rng.poisson(np.exp(x / 4) / 2) + (rng.random(N) < 0.8),
        }
    )


def found(fit):
    return {finding.name: finding for finding in linstat.diagnose(fit)}


def test_tobit_is_offered_with_both_limits(data):
    finding = found(linstat.ols("both ~ x", data))["censoring"]
    assert finding.remedy.python == 'linstat.tobit("both ~ x", data, lower=-1.0, upper=1.25)'
    assert f"{(data['both'] == -1).mean():.0%} at its least value" in finding.message


@pytest.mark.parametrize("response", ["rounded", "counts", "rating"])
def test_ties_alone_are_no_censoring(data, response):
    assert "censoring" not in found(linstat.ols(f"{response} ~ x", data))


def test_a_rating_that_stays_on_its_scale_is_a_note(data):
    finding = found(linstat.ols("rating ~ x", data))["ordered_response"]
    assert (finding.severity, finding.remedy.python) == ("note", 'linstat.ordinal("rating ~ x", data)')


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("inflated", {"family": "poisson", "zero": "~ 1"}),
        ("spread", {"family": "negative_binomial"}),
        ("deflated", {"family": "poisson", "hurdle": "~ x"}),
    ],
)
def test_the_zeros_get_the_model_that_made_them(data, response, options):
    finding = found(linstat.glm(f"{response} ~ x", data, family="poisson"))["excess_zeros"]
    assert finding.remedy.call.options == options


def test_the_test_of_proportional_odds_allows_for_clusters(data):
    """Each row given four times is four times the evidence, unless the copies are a cluster."""
    copies = data.assign(row=data.index).loc[data.index.repeat(4)].reset_index(drop=True)

    def statistic(table, **options):
        fit = linstat.ordinal("rating ~ x", table, **options)
        return found(fit)["proportional_odds"].table.loc["x", "statistic"]

    assert statistic(copies) == pytest.approx(4 * statistic(data))
    assert statistic(copies, cluster="row") == pytest.approx(statistic(data, cov="HC0"))
