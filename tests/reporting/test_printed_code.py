"""The printed code gives the report's numbers, or the page says what differs."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import linstat
from linstat.reporting.code.translations import elsewhere, translate
from linstat.reporting.content import Code, Paragraph
from linstat.reporting.study import Study
from tests.reporting import printed
from tests.reporting.pages import awkward, simulated

CALLS = [
    ("ols", "log(y) ~ poly(x, 2) * g + bs(z, 4) + C(t, reference=5)", {"weights": "w"}),
    ("ols", 'y ~ ns(x, 3) + C(g, coding="sum") + I(z > 4) + scale(t) + center(z)', {"cluster": "person"}),
    ("ols", 'y ~ C(g, coding="sum", reference="low") + poly(z, 3, raw=TRUE) + flag', {"cov": "HC3"}),
    ("ols", "y ~ ns(x, knots=c(0), Boundary.knots=c(-1, 1)) + I(big * big) + gappy", {"cov": "HC1"}),
    ("ols", 'y ~ I((x > 0) + flag) + I(g == "top" | z > 8) + C(t) + t:x', {}),
    ("ols", "flag ~ x + h", {"frequencies": "w"}),
    ("ols", "y ~ g:h", {}),
    ("ols", "y ~ 0 + x:g + z + h", {}),
    ("ols", "y ~ x + twice + side + C(person)", {}),
    ("ols", "y ~ x", {"cov": "HAC", "time": "day"}),
    ("ols", "y ~ x", {"cov": "HAC", "time": "hour", "lags": 2}),
    ("logistic", 'sick ~ x + C(g, reference="top")', {"event": "ill", "frequencies": "t"}),
    ("logistic", "flag ~ x + twice", {"cluster": "person"}),
    ("logistic", "y > 6 ~ x", {"cov": "HC3"}),
    ("logistic", "flag ~ x", {"firth": True}),
    ("glm", "k ~ x", {"family": "binomial", "link": "probit", "trials": "t", "cov": "HC1"}),
    ("glm", "flag ~ x", {"family": "binomial", "link": "cloglog", "weights": "z", "exposure": "t"}),
    ("glm", "count ~ x", {"family": "poisson", "exposure": "t", "cov": "HAC", "time": "day"}),
    ("glm", "count ~ x", {"family": "poisson", "weights": "z"}),
    ("glm", "count ~ x + g", {"family": "negative_binomial"}),
    ("glm", "count ~ x", {"family": "negative_binomial", "cluster": "person", "weights": "t"}),
    ("glm", "k ~ x", {"family": "negative_binomial"}),
    ("glm", "y ~ x", {"family": "gamma", "weights": "t"}),
    ("glm", "y ~ x", {"family": "gamma", "link": "inverse", "cov": "HC0"}),
    ("glm", "y ~ x", {"link": "log"}),
    ("glm", "y ~ x", {"offset": "z"}),
    ("multinomial", "g ~ x + h", {"reference": "top"}),
    ("multinomial", "t ~ x", {"cluster": "person"}),
    ("multinomial", "g ~ x", {"cov": "HC1"}),
    ("multinomial", "g ~ x", {"firth": True}),
    ("ridge", "y ~ x + g", {"k": 0.3, "offset": "z"}),
    ("ridge", "y ~ 0 + x + z", {"k": 0.3}),
    ("ridge", "sick ~ x", {"family": "binomial", "event": "well", "k": 0.1}),
    ("lasso", "count ~ x + g * z", {"family": "poisson", "penalty": 0.05, "exposure": "t"}),
    ("elastic_net", "y ~ x + z", {"penalty": 0.1, "standardize": False}),
    ("lda", "g ~ x + z", {"priors": [0.2, 0.3, 0.5]}),
    ("ordinal", "g ~ x + h", {"order": ["low", "Mid", "top"], "offset": "z"}),
    ("ordinal", "k ~ x * g", {"link": "cloglog", "weights": "t"}),
    ("glm", "count ~ x + g", {"family": "poisson", "zero": "~ z", "exposure": "t"}),
    ("glm", "count ~ x", {"family": "negative_binomial", "hurdle": "~ x + g", "frequencies": "t"}),
    ("mixed", "y ~ x + g + (1 | person) + (1 | day)", {"weights": "t", "offset": "z"}),
    ("mixed", "y ~ x + (h || person) + (1 | side:g)", {"reml": False, "frequencies": "t"}),
    ("mixed", "count ~ x + (1 | person)", {"family": "poisson", "exposure": "t", "quadrature": 5}),
    ("mixed", "count ~ x + (1 | day)", {"family": "negative_binomial"}),
    ("mixed", "sick ~ x + (1 | day)", {"family": "binomial", "link": "probit", "event": "ill"}),
    ("tobit", "y ~ x + g", {"lower": 5, "offset": "z"}),
    ("tobit", "y ~ x", {"lower": 4, "upper": 8, "weights": "t"}),
    ("tobit", "y ~ x", {"upper": 8, "frequencies": "t"}),
    ("ols", "y ~ x + g", {"sampling_weights": "z", "cluster": "day", "cov": "CR2"}),
    ("glm", "flag ~ x", {"family": "binomial", "weights": "t", "cluster": "day", "cov": "CR2"}),
    ("mle", "mu ~ x * g + twice; log(sigma) ~ poly(z, 2)", {"logdensity": "dlogis(y, mu, sigma)"}),
    ("mle", "log(rate) ~ x; log(shape) ~ 1", {"logdensity": "dgamma(y, shape, rate)", "offset": "x"}),
    ("mle", "logit(p) ~ x + h", {"logdensity": "dbinom(k, t, p)", "frequencies": "w"}),
    ("mle", "b ~ x", {"logdensity": "flag*log(p) + (1-flag)*log(1-p)", "where": "p = Phi(b)"}),
    ("mle", "log(d) ~ gappy", {"logdensity": "dpois(count, d * t)", "sampling_weights": "z"}),
    ("mle", "c ~ x; log(loss) ~ 1", {"logdensity": "dlnorm(y, c, loss)", "cluster": "day"}),
    ("mle", "log(m) ~ x; logit(p) ~ 1", {"logdensity": "log(p*(count == 0) + (1-p)*exp(-m)*m^count/count!)"}),
    ("mle", "log(k1) ~ 1; log(s) ~ x", {"logdensity": "dweibull(y, k1, s)", "weights": "t"}),
    ("local", "y ~ x + z", {"span": 0.5, "degree": 2}),
    ("local", "y ~ z", {"span": 0.5, "robust": True}),
    ("local", "y ~ x + z", {"bandwidth": 0.8}),
    ("local", "y ~ z", {"span": 0.3, "kernel": "gaussian", "degree": 0}),
    ("local", "y ~ z", {"bandwidth": 2, "kernel": "tricube", "degree": 2}),
]


def saved(d, **options):
    return d[["g", "y", "x", "big"]].to_csv(index=False, **options)


MESSY = {
    "total": lambda d: saved(d) + f"Total,{d['y'].sum():.3f},{d['x'].sum():.3f},{d['big'].sum()}\n",
    "percent": lambda d: saved(d.assign(x=d["x"].astype(str) + "%")),
    "thousands": lambda d: saved(d.assign(big=d["big"].map("{:,}".format))),
    "dots": lambda d: saved(d.assign(x=d["gappy"]), na_rep="."),
    "padded": lambda d: saved(d.assign(g=d["g"].where(d.index % 3 > 0, d["g"] + " "))),
    "semicolons": lambda d: saved(d, sep=";", decimal=","),
    "title": lambda d: "The survey of 2020\n\n" + saved(d),
    "null": lambda d: saved(d.assign(g=d["g"].mask(d.index < 9, "NULL"))),
    "dates": lambda d: saved(d.assign(big=pd.Timestamp("2020-01-01") + pd.to_timedelta(d["day"], "D"))),
}

PROGRAMS = [
    printed.statsmodels_faults,
    pytest.param(
        printed.r_faults,
        marks=pytest.mark.skipif(
            not (os.environ.get("LINSTAT_RUN_R") and shutil.which("Rscript")), reason="set LINSTAT_RUN_R=1"
        ),
    ),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated().to_csv("data.csv", index=False)


@pytest.mark.parametrize("faults", PROGRAMS)
@pytest.mark.parametrize(("model", "formula", "options"), CALLS)
def test_each_model_has_the_same_numbers(faults, model, formula, options):
    fit = getattr(linstat, model)(formula, "data.csv", **options)
    assert not translate(fit).export
    assert faults(fit) == []


@pytest.mark.parametrize("faults", PROGRAMS)
@pytest.mark.parametrize("mess", MESSY)
def test_a_messy_file_gives_the_same_numbers(faults, mess):
    Path("messy.csv").write_text(MESSY[mess](simulated()))
    fit = linstat.ols("y ~ x + g + big", "messy.csv")
    assert translate(fit).export == 'fit.model_frame().to_csv("messy-rows.csv", index=False)'
    assert faults(fit) == []


@pytest.mark.parametrize("faults", PROGRAMS)
def test_other_sources_give_the_same_numbers(faults):
    awkward().to_csv("awkward.csv", index=False)
    frame = simulated().assign(g=lambda d: pd.Categorical(d["g"].replace("top", "NA"), ["low", "NA", "Mid"]))
    for fit in (
        linstat.ols("`@time` ~ .", "awkward.csv"),
        linstat.multinomial("t ~ x", frame, reference=3),
        linstat.multinomial("flag ~ x", frame),
        linstat.logistic("two ~ x", frame.assign(two=1.0 + frame["flag"]), event=2),
        linstat.ols("y ~ gappy", linstat.omit("data.csv", [2, 5]), weights="w", id="person"),
        linstat.ols("y ~ gappy + g + flag", linstat.omit(frame, [2, 5]), frequencies="w"),
    ):
        assert faults(fit) == []


def test_a_stated_difference_is_on_the_page_and_is_real(monkeypatch):
    fit = linstat.logistic("flag ~ x", "data.csv", cov="HC3")
    blocks = list(elsewhere(Study(fit)))
    assert [type(block) for block in blocks] == [Code, Code, Paragraph] and "are HC0" in blocks[2].text
    silent = replace(translate(fit).scripts["statsmodels"], differences={})
    monkeypatch.setattr(printed, "script_for", lambda *_: silent)
    assert printed.statsmodels_faults(fit)[0].startswith("errors")


def test_the_page_warns_of_numbers_that_it_withholds():
    fit = linstat.ols("y ~ x + C(person)", "data.csv", cluster="person")
    assert printed.statsmodels_faults(fit) == []
    assert all(
        "no standard error for Intercept" in each.differences["withheld"]
        for each in translate(fit).scripts.values()
    )


def test_the_model_frame_is_the_rows_used_as_they_were_read():
    fit = linstat.ols("y ~ gappy + g", linstat.omit("data.csv", [1]), weights="w")
    expected = simulated()[1:].dropna().query("w > 0")[["y", "gappy", "g", "w"]]
    pd.testing.assert_frame_equal(
        fit.model_frame().astype({"g": str}), expected, check_dtype=False, check_like=True
    )
