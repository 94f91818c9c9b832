"""A fitted statsmodels result is refitted as the same model, or refused by name."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import linstat
from linstat.models.adoption.subject import as_fit

families, links = sm.families, sm.families.links
rng = np.random.default_rng(0)
N = 120
D = pd.DataFrame(
    {
        "x": rng.uniform(1, 3, N),
        "z": rng.normal(size=N),
        "my x": rng.normal(size=N),
        "g": rng.choice(list("abc"), N),
        "code": rng.choice(["9", "10", "11"], N),
        "year": rng.choice([2007, 2008, 2009], N),
        "flag": rng.random(N) < 0.5,
        "firm": rng.integers(0, 15, N),
        "w": rng.uniform(0.5, 2, N),
        "f": rng.integers(1, 4, N),
        "n": rng.integers(5, 12, N),
    },
    index=np.arange(N) // 2,
)
D["y"] = np.exp(0.5 * D.x + rng.normal(size=N) / 3)
D["b"] = (D.z + rng.normal(size=N) > 0).astype(int)
D["k"] = rng.poisson(D.x * D.w)
D["s"] = rng.binomial(D.n, 0.4)
D["fail"], D["share"], D["answer"] = D.n - D.s, D.s / D.n, np.where(D.b, "yes", "no")
D["dose"] = pd.Categorical(rng.choice(["low", "high"], N), ["low", "high", "never given"])
GAPS = D.assign(x=D.x.mask(np.arange(N) < 3), g=D.g.mask(np.arange(N) == 7))
CALLS = []


def own(values):
    CALLS.append(1)
    return np.tanh(values)


def quietly(make):
    with warnings.catch_warnings(action="ignore"):
        return make()


def adopted(make):
    result = quietly(make)
    return as_fit(result, "report"), result


def notes(fit):
    return " ".join(fit.account.origin.notes)


def assert_same(fit, result, errors=True):
    used = result.model.exog.any(axis=0)
    assert_allclose(
        np.sort(fit.coef.dropna()), np.sort(np.asarray(result.params)[used]), rtol=1e-4, atol=1e-6
    )
    if errors:
        assert_allclose(np.sort(fit.se.dropna()), np.sort(np.asarray(result.bse)[used]), rtol=1e-3)
        assert "standard errors are those of statsmodels" in notes(fit)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("y ~ 1", "y ~ 1"),
        ("np.log(y) ~ x * g + flag", "log(y) ~ x + g + flag + x:g"),
        ("y ~ g + x - 1", "y ~ 0 + g + x"),
        ("y ~ C(g, Treatment('b')) + C(year)", 'y ~ C(g, reference="b") + C(year)'),
        ("y ~ C(g, levels=['c', 'b', 'a'])", 'y ~ C(g, reference="c")'),
        ("y ~ C(g, Sum) * z", 'y ~ C(g, coding="sum") + z + C(g, coding="sum"):z'),
        ("y ~ code", 'y ~ C(code, reference="10")'),
        ("y ~ dose", "y ~ dose"),
        ("y ~ I(x ** 2) + Q('my x') + I(z > 0)", "y ~ I(x^2) + `my x` + I(z > 0)"),
        ("y ~ np.power(x, 3) + center(z)", "y ~ I(x^3) + center(z)"),
        ("y ~ bs(x, df=4)", "y ~ bs(x, df=4)"),
        ("y ~ g / x", "y ~ g + g:x"),
        ("y ~ standardize(x) * g", "y ~ `standardize(x)` + g + `standardize(x)`:g"),
        ("own(y) ~ own(z)", "`own(y)` ~ `own(z)`"),
        ("y ~ x + C(g, Helmert)", "y ~ x + `C(g, Helmert)[H.b]` + `C(g, Helmert)[H.c]`"),
        ("y ~ g:flag", None),
        ("y ~ 0 + C(year, Poly) + g", None),
        ("y ~ cr(x, df=4, constraints='center') + own(z):g", None),
        ("y ~ I(f ^ n) + I(n // 2)", "y ~ `I(f ^ n)` + `I(n // 2)`"),
    ],
)
def test_formulas(theirs, ours):
    result = quietly(lambda: smf.ols(theirs, D, eval_env=1).fit())
    CALLS.clear()
    fit = as_fit(result, "report")
    assert_same(fit, result)
    assert not CALLS and fit.formula == (ours or fit.formula)
    is_copied = not set(fit.design.variables) <= set(D.columns)
    assert ("taken from statsmodels' own arrays" in notes(fit)) == is_copied


def test_a_function_that_only_has_a_familiar_name_is_not_taken_for_it():
    def log(values):
        return np.log10(values)

    result = smf.ols("y ~ log(x)", D).fit()
    assert_same(fit := as_fit(result, "report"), result)
    assert fit.formula == "y ~ `log(x)`"


def clustered(groups):
    return {"cov_type": "cluster", "cov_kwds": {"groups": groups}}


BINOMIAL, POISSON = {"family": families.Binomial()}, {"family": families.Poisson()}
CASES = {
    "weights": (lambda: smf.wls("y ~ x", D, weights=D.w).fit(), {"weights": "w"}),
    "computed weights": (lambda: smf.wls("y ~ x", D, weights=1 / D.w).fit(), {"weights": "weights"}),
    "HC3": (lambda: smf.wls("y ~ x", D, weights=D.w).fit(cov_type="HC3"), {"cov": "HC3"}),
    "later HC1": (lambda: smf.ols("y ~ x", D).fit().get_robustcov_results("HC1"), {"cov": "HC1"}),
    "cluster": (lambda: smf.ols("y ~ x", D).fit(**clustered(D.firm)), {"cluster": "firm"}),
    "text cluster": (lambda: smf.logit("b ~ z", D).fit(disp=0, **clustered(D.g)), {"cluster": "g"}),
    "HAC": (lambda: smf.ols("y ~ x", D).fit(cov_type="HAC", cov_kwds={"maxlags": 3}), {"lags": 3}),
    "HC1 that is HC0": (lambda: smf.logit("b ~ z", D).fit(disp=0, cov_type="HC1"), {"cov": "HC0"}),
    "exposure": (lambda: smf.poisson("k ~ x", D, exposure=D.w).fit(disp=0), {"exposure": "w"}),
    "logged offset": (lambda: smf.glm("k ~ x", D, offset=np.log(D.w), **POISSON).fit(), {"exposure": "w"}),
    "both": (lambda: smf.glm("k ~ x", D, offset=D.z, exposure=D.w, **POISSON).fit(), {"offset": "z"}),
    "logit offset": (lambda: smf.logit("b ~ x", D, offset=D.z).fit(disp=0), {"offset": "z"}),
    "gaussian offset": (lambda: smf.glm("y ~ x", D, offset=D.z).fit(), {"offset": "z"}),
    "frequencies": (lambda: smf.glm("b ~ z", D, freq_weights=D.f, **BINOMIAL).fit(), {"frequencies": "f"}),
    "var_weights": (lambda: smf.glm("k ~ x", D, var_weights=D.w, **POISSON).fit(), {"weights": "w"}),
    "two columns": (lambda: smf.glm("s + fail ~ z", D, **BINOMIAL).fit(), {"trials": "n"}),
    "no column of trials": (
        lambda: smf.glm("s + fail ~ z", D.drop(columns="n"), **BINOMIAL).fit(),
        {"trials": "I(s + fail)"},
    ),
    "shares": (lambda: smf.glm("share ~ z", D, var_weights=D.n, **BINOMIAL).fit(), {"trials": "n"}),
    "text response": (lambda: smf.glm("answer ~ z", D, **BINOMIAL).fit(), {}),
    "gamma": (lambda: smf.glm("y ~ x", D, family=families.Gamma()).fit(), {"link": "inverse"}),
    "cloglog": (lambda: smf.glm("b ~ z", D, family=families.Binomial(links.CLogLog())).fit(), {}),
    "subset": (lambda: smf.ols("y ~ x", D.reset_index(), subset=D.z.to_numpy() > 0).fit(), {}),
    "dict": (lambda: smf.ols("y ~ x", {"x": list(D.x), "y": D.y.to_numpy()}).fit(), {}),
    "gaps": (lambda: smf.wls("y ~ x + center(z) + g", GAPS, weights=GAPS.w).fit(), {"weights": "w"}),
}


@pytest.mark.parametrize("name", CASES)
def test_options(name):
    make, options = CASES[name]
    fit, result = adopted(make)
    assert_same(fit, result)
    assert options.items() <= fit.options.items()


@pytest.mark.parametrize(
    ("exog", "formula"),
    [
        (sm.add_constant(D[["x", "my x"]]), "y ~ x + `my x`"),
        (sm.add_constant(D[["x", "z"]].to_numpy(), prepend=False), "y ~ x1 + x2"),
        (D[["x", "z"]], "y ~ 0 + x + z"),
        (pd.get_dummies(D.g, dtype=float), "y ~ 0 + a + b + c"),
        (D[["x", "z"]].set_axis([0, "y"], axis=1), "y.1 ~ 0 + `0` + y"),
    ],
)
def test_arrays(exog, formula):
    fit, result = adopted(sm.OLS(D.y, exog).fit)
    assert_same(fit, result)
    assert fit.formula == formula
    assert fit.statistics()["r2"] == pytest.approx(result.rsquared)


def test_dropped_rows_are_accounted_for():
    fit, result = adopted(lambda: smf.ols("y ~ x + g + np.log(z + 1.5)", GAPS).fit())
    assert_same(fit, result)
    assert fit.nobs == result.nobs and fit.account.read == N
    assert {"missing x": 3, "missing g": 1}.items() < fit.account.dropped.items()
    fit, _ = adopted(sm.OLS(GAPS.y, sm.add_constant(GAPS[["x"]]), missing="drop").fit)
    assert "dropped for missing values: 3" in notes(fit)


def test_a_frame_that_has_changed_since_is_not_trusted():
    data = D.copy()
    result = smf.ols("y ~ x + g", data).fit()
    data["x"], data["y"], data["g"] = data.x * 2, data.y + 1, data.g.to_numpy()[::-1]
    assert_same(as_fit(result, "report"), result)


def test_differences_of_convention_are_told():
    fit, result = adopted(lambda: smf.probit("b ~ z + x", D).fit(disp=0))
    assert_same(fit, result, errors=False)
    assert "observed information" in notes(fit)
    assert "use t here, where the statsmodels result used z" in notes(adopted(CASES["cluster"][0])[0])
    fit, result = adopted(smf.ols("y ~ x + I(2 * x)", D).fit)
    assert_allclose(fit.predict(), result.fittedvalues)
    assert "splits their effect" in notes(fit)


def test_an_exact_fit_differs_by_rounding_alone():
    fit, _ = adopted(smf.ols("year ~ I(2 * year)", D).fit)
    assert fit.coef.tolist() == pytest.approx([0, 0.5])


def forgetful():
    result = smf.ols("y ~ x", D).fit()
    result.remove_data()
    return result


REFUSED = {
    "not a fitted result": lambda: smf.ols("y ~ x", D),
    "RLM": lambda: smf.rlm("y ~ x", D).fit(),
    "GEE": lambda: smf.gee("y ~ x", "firm", D).fit(),
    "GLS": lambda: smf.gls("y ~ x", D).fit(),
    "fit_regularized": lambda: smf.ols("y ~ x", D).fit_regularized(alpha=0.1),
    "penalty": lambda: smf.logit("b ~ z", D).fit_regularized(alpha=1, disp=0),
    "fit_constrained": lambda: smf.glm("k ~ x + z", D, **POISSON).fit_constrained("x = z"),
    "remove_data": forgetful,
    "several responses": lambda: sm.OLS(D[["y", "z"]].to_numpy(), D.x.to_numpy()).fit(),
    "Tweedie": lambda: smf.glm("y ~ x", D, family=families.Tweedie(var_power=1.5)).fit(),
    "alpha is fixed": lambda: smf.glm("k ~ x", D, family=families.NegativeBinomial(alpha=1)).fit(),
    "Cauchy link": lambda: smf.glm("b ~ z", D, family=families.Binomial(links.Cauchy())).fit(),
    "scale of 2": lambda: smf.glm("k ~ x", D, **POISSON).fit(scale=2.0),
    "standard errors": lambda: smf.glm("y ~ x", D).fit(scale=2.0),
    "freq_weights": lambda: smf.glm("y ~ x", D, freq_weights=D.w).fit(),
    "use_correction=False": lambda: smf.ols("y ~ x", D).fit(
        cov_type="cluster", cov_kwds={"groups": D.firm, "use_correction": False}
    ),
    "weights_uniform": lambda: smf.ols("y ~ x", D).fit(
        cov_type="HAC", cov_kwds={"maxlags": 2, "kernel": "uniform"}
    ),
    "fixed scale": lambda: smf.ols("y ~ x", D).fit(cov_type="fixed scale"),
    "has not converged": lambda: smf.logit("b ~ z", D).fit(disp=0, maxiter=1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_carried_over_is_named(cause):
    with pytest.raises(linstat.DataError, match=cause):
        adopted(REFUSED[cause])


def test_report_diagnose_and_verify_take_it():
    result = smf.ols("y ~ x + g", GAPS).fit()
    assert repr(linstat.diagnose(result)) == repr(linstat.diagnose(linstat.ols("y ~ x + g", GAPS)))
    assert {check.status for check in linstat.verify(result)} == {"agrees"}
    assert "the estimates are the same" in linstat.report(result, verify=False).html


@pytest.mark.parametrize("function", ["report", "diagnose", "verify"])
def test_anything_else_is_refused(function):
    with pytest.raises(linstat.DataError, match=f"{function} takes a fit.*not a object"):
        getattr(linstat, function)(object())
