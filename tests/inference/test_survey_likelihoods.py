"""Sampling weights beyond GLMs, against svyolr, svymle, and survey's variance of pscl's scores."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linstat
from tests.reference.clusters import DATA

R = json.loads((Path(__file__).parents[1] / "reference" / "survey.json").read_text())
TABLE = DATA.assign(
    grade=np.digitize(DATA["y"], [-1, 0, 1], right=True),
    events=DATA["k"] * ((DATA["firm"] + DATA["year"]) % 3 > 0),
)
CALLS = {
    "ordinal_logit": (linstat.ordinal, "grade ~ x + z", {}),
    "ordinal_probit": (linstat.ordinal, "grade ~ x + z", {"link": "probit"}),
    "multinomial": (linstat.multinomial, "shift ~ x + z", {}),
    "mle": (linstat.mle, "a ~ x + z; log(b) ~ x", {"logdensity": "dlogis(y, a, b)"}),
} | {
    f"{part}_{family}": (linstat.glm, "events ~ x + z", {"family": family, part: "~ x"})
    for part in ("zero", "hurdle")
    for family in ("poisson", "negative_binomial")
}


@pytest.mark.parametrize(("design", "cluster"), [("rows", None), ("clusters", "firm")])
@pytest.mark.parametrize("name", CALLS)
def test_estimates_and_errors_are_those_of_survey(name, design, cluster):
    model, formula, options = CALLS[name]
    fit, expected = model(formula, TABLE, sampling_weights="w", cluster=cluster, **options), R[design][name]
    ours = fit.coefficients()[["estimate", "se"]].to_numpy()
    if model is linstat.ordinal:
        ours = np.vstack([ours, fit.constants()[["estimate", "se"]]])
    elif "negative_binomial" in name:  # R's last parameter is log α
        alpha = fit.constants().loc["alpha"]
        ours = np.vstack([ours, [np.log(alpha["estimate"]), alpha["se"] / alpha["estimate"]]])
    # R's searches and Hessians are numerical.
    assert_allclose(ours[:, 0] / ours[:, 1], expected["estimate"] / ours[:, 1], atol=1e-4)
    assert_allclose(ours[:, 1], expected["se"], rtol=1e-4)
    assert np.isnan(fit.loglik)
