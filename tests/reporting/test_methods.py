"""Two analyses that differ in anything that changes a number have different Methods."""

from inspect import signature

import pytest

import linstat
from linstat.models.catalogue import FUNCTIONS
from linstat.reporting.prose.methods import methods
from linstat.reporting.study import Study
from tests.reporting.pages import simulated

DATA = simulated()

USUAL = {"ordinal": "t", "logistic": "flag", "multinomial": "g", "lda": "g"}
"""Each model's response, where it is not y."""
REQUIRED = {"tobit": {"lower": 4}, "mle": {"logdensity": "dnorm(y, mu, s)"}}
RANDOM = {"mixed": " + (1 | person)"}
REFUSED = {
    "mixed": [{"cov": "HC1"}, {"cov": "HC3"}, {"cov": "CR2"}, {"cluster": "day"}, {"link": "log"}]
    + [{"family": family, "weights": "t", "cov": None} for family in ("binomial", "poisson")]
    + [{"family": family} for family in ("quasipoisson", "quasibinomial")]
}
BINOMIAL, COUNTS = {"family": "binomial", "response": "flag"}, {"family": "poisson", "response": "count"}
VARIATIONS = {
    "weights": [{"weights": "t"}, {"weights": "z"}, BINOMIAL | {"weights": "t"}, COUNTS | {"weights": "t"}],
    "frequencies": [{"frequencies": "t"}, {"frequencies": "w"}],
    "trials": [{"family": "binomial", "response": "k", "trials": trials} for trials in ("t", "big")],
    "offset": [{"offset": "x"}, {"offset": "z"}],
    "exposure": [COUNTS | {"exposure": "t"}, COUNTS | {"exposure": "z"}],
    "cov": [
        {"cov": "CR2", "cluster": "day"},
        {"cov": "HC1"},
        {"cov": "HC3"},
        COUNTS | {"weights": "t", "cov": "classical"},
    ],
    "cluster": [{"cluster": "person"}, {"cluster": "day"}, {"cluster": ["person", "day"]}],
    "sampling_weights": [{"sampling_weights": "w"}, {"sampling_weights": "z", "cluster": "day"}],
    "time": [
        {"time": "day"},
        {"cov": "HAC", "time": "day", "lags": 2},
        {"cov": "HAC", "time": "hour", "lags": 2},
    ],
    "lags": [{"cov": "HAC", "time": "day", "lags": 1}],
    "solver": [{"solver": "lbfgs"}],
    "event": [{"event": False}, BINOMIAL | {"event": False}],
    "reference": [{"reference": "top"}],
    "firth": [{"firth": True}, BINOMIAL | {"firth": True}],
    "family": [BINOMIAL, COUNTS, {"response": "count"}],
    "link": [{"link": "log"}, {"link": "probit", "order": [1, 2, 3, 4, 5]}, BINOMIAL | {"link": "probit"}],
    "k": [{"k": 0.12341}, {"k": 0.12342}, {"k": "loo"}],
    "penalty": [{"penalty": 0.12341}, {"penalty": 0.12342}, {"penalty": "1se"}],
    "l1_ratio": [{"l1_ratio": 0.25}, {"l1_ratio": 0.2500001}],
    "grid": [{"grid": 7}, {"grid": 8}, {"grid": [0.1, 0.5, 1]}, {"grid": [0.1, 0.6, 1]}],
    "folds": [{"folds": 5}],
    "seed": [{"seed": 1}, {"seed": 1, "penalty": "1se"}],
    "standardize": [{"standardize": False}],
    "priors": [{"priors": [0.2, 0.3, 0.5]}, {"priors": [0.3, 0.2, 0.5]}],
    "shrinkage": [{"shrinkage": 0.12341}, {"shrinkage": 0.12342}, {"shrinkage": "auto"}],
    "bandwidth": [{"bandwidth": 1.23451}, {"bandwidth": 1.23452}],
    "span": [{"span": 0.5}, {"span": 0.6}],
    "degree": [{"degree": 0}, {"degree": 2}],
    "kernel": [{"kernel": "tricube"}],
    "robust": [{"robust": True}],
    "order": [{"order": [2, 1, 3, 4, 5]}],
    "zero": [COUNTS | {"zero": "~ 1"}, COUNTS | {"zero": "~ x"}],
    "hurdle": [COUNTS | {"hurdle": "~ x"}, COUNTS | {"hurdle": "~ x", "family": "negative_binomial"}],
    "lower": [{"lower": 4.5}],
    "upper": [{"upper": 8}],
    "logdensity": [{"logdensity": "dlogis(y, mu, s)"}],
    "where": [{"logdensity": "dnorm(y, mu, u)", "where": f"u = {u}"} for u in ("s", "2*s")],
    "response": [],
    "reml": [{"reml": False}],
    "quadrature": [BINOMIAL | {"quadrature": 3}, BINOMIAL | {"quadrature": 5}],
    "id": [],
    "memory": [],
}
"""For every option of every model, ways to set it. Those with none change no number."""
RIGHT_SIDES = [
    *("x", "log(z)", "z", "I(z^2)", "scale(z)", "center(z)", "0 + z", "t", "C(t)", "C(t, reference=3)"),
    *("ns(z, 2)", "ns(z, knots=c(3))", "bs(z, 4)", "poly(z, 2)", "poly(z, 2, raw=TRUE)"),
    *("0 + t", "0 + C(t)", 'C(g, coding="sum")', 'C(g, coding="sum", reference="low")', "g"),
    *("x * g", "x:g", "x + x:g", "g + x:g", "x + g", "x:t", "x:C(t)", "1"),
]


def text(fit, **settings):
    return methods(Study(fit, **settings))


def assert_distinct(texts):
    first = {}
    for label, each in texts:
        assert first.setdefault(each, label) == label, each


@pytest.mark.parametrize("model", FUNCTIONS)
def test_every_option_shows(model):
    function = getattr(linstat, model)
    options = [name for name in signature(function).parameters if name not in ("formula", "data")]
    texts, shown = [], set()
    for option, variation in [("", {}), *((name, each) for name in options for each in VARIATIONS[name])]:
        given = REQUIRED.get(model, {}) | variation
        response = given.pop("response", USUAL.get(model, "y"))
        needs_classes = response == "y" and {"event", "firth"} & set(given)
        one_way_only = isinstance(given.get("cluster"), list) and "sampling_weights" not in options
        lacks_link = given.get("link") == "log" and "family" not in options
        if any(
            all(given.get(key) == value for key, value in each.items()) for each in REFUSED.get(model, ())
        ):
            continue
        if set(given) <= set(options) and not lacks_link and not needs_classes and not one_way_only:
            formula = (
                "mu ~ x + z; log(s) ~ 1"
                if "logdensity" in given
                else f"{response} ~ x + z{RANDOM.get(model, '')}"
            )
            texts.append((variation, text(function(formula, DATA, **given))))
            shown.add(option)
    assert shown >= {name for name in options if VARIATIONS[name]}
    assert_distinct(texts)


def test_every_formula_shows():
    formulas = [*(f"y ~ {right}" for right in RIGHT_SIDES), "log(y) ~ x", "I(y > 6) ~ x"]
    assert_distinct((formula, text(linstat.ols(formula, DATA))) for formula in formulas)


def test_the_rows_and_the_reports_own_settings_show(tmp_path):
    DATA.to_csv(path := tmp_path / "data.csv", index=False)
    tables = [DATA, DATA[1:], linstat.omit(DATA, [3]), linstat.omit(DATA, [4]), linstat.read(path, na=["5"])]
    texts = [text(linstat.ols("y ~ t", table)) for table in tables]
    texts += [text(linstat.ols("y ~ t", DATA), **settings) for settings in ({"level": 0.9}, {"seed": 2})]
    assert_distinct(enumerate(texts))


def test_it_reads_as_a_paragraph_of_a_paper():
    fit = linstat.glm(
        "flag ~ ns(t, 2) + g + gappy",
        linstat.omit(DATA, [1, 2]),
        family="binomial",
        frequencies="t",
        cluster="day",
    )
    assert text(fit, labels={"gappy": "dose"}).startswith(
        "We fitted a binomial regression of flag (True against False) on ns(t, 2), g and dose. "
        "The term ns(t, 2) was a natural cubic spline, with a knot at 4 and boundaries at 1 and 5. "
        "The reference level was Mid for g. "
        "Each row stood for the number of observations in t. Clusters were defined by day. "
        "Of 120 rows, we left out 2 by choice (rows 1 and 2) and 7 for a missing value of dose."
    )
