"""Writes the stored fits of format 1, and all that each gives once it is loaded.

They stand for files that users have saved, so only the release that wrote format 1 may make them:
PYTHONPATH=<a checkout of 3fa4f0c> python tests/models/stored/make.py
"""

import json
import lzma
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import linstat

FOLDER = Path(__file__).parent
_ROW = np.arange(72)
_WIDE = {f"v{j}": np.sin((_ROW + 1) * (j + 1.5) ** 2).round(3) for j in range(14)}
LONG = pd.DataFrame(
    {
        "x": 1 + _ROW * 7 % 40 / 4,
        "z": _ROW * 11 % 13 - 6.5,
        "g": np.array(["a", "b", "ü"])[_ROW % 3],
        "w": 1 + _ROW % 4,
        "site": _ROW // 5,
        "y": 5 + _ROW * 7 % 40 / 8 + _ROW * _ROW % 7 / 3,
        "k": _ROW**3 % 17,
        "b": np.where(_ROW * _ROW % 11 < 4, "yes", "no"),
        "n": 17 + _ROW % 5,
        "t": _ROW,
        "many": [f"m{i % 34}" for i in _ROW],
        "one": 1.0,
        "gap": np.where(_ROW % 9 == 0, np.nan, _ROW % 5),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(_ROW * 5 % 37, "D"),
    }
    | _WIDE
)
DATA = LONG[:40]
NEW = DATA.iloc[[3, 17, 22]].assign(x=[0.5, 4.25, 12.0])
FEW, WIDE = LONG[:12], " + ".join(_WIDE)


def _from_a_file():
    with tempfile.TemporaryDirectory() as folder:
        DATA.fillna({"gap": -99}).to_csv(path := Path(folder, "plots.csv"), sep=";", decimal=",", index=False)
        return linstat.ols("y ~ x + gap", linstat.read(path, sep=";", na=["-99"]))


def _labelled():
    with tempfile.TemporaryDirectory() as folder:
        labels = {"x": "Dose, mg", "y": "Yield"}
        DATA[["x", "y"]].to_stata(path := Path(folder, "plots.dta"), variable_labels=labels)
        return linstat.ols("y ~ x", path)


def _fit(model, formula, data=DATA, **options):
    return lambda: getattr(linstat, model)(formula, data, **options)


COVARIANCES = {kind: {"cov": kind} for kind in ("HC0", "HC1", "HC2", "HC3")} | {
    "HAC": {"cov": "HAC", "time": "t", "lags": 2},
    "cluster": {"cluster": "site"},
}
LINKS = {
    ("gaussian", "y"): ("identity", "log"),
    ("binomial", "b"): ("logit", "probit", "cloglog"),
    ("poisson", "k"): ("log",),
    ("negative_binomial", "k"): ("log",),
    ("gamma", "y"): ("log", "inverse", "identity"),
}
FITS = {
    "ols": _fit(
        "ols", "log(y) ~ ns(x, 3) + poly(z, 2) + C(g, coding='sum') + w + C(w)", weights="w", cluster="site"
    ),
    "logistic": _fit("logistic", "b ~ poly(x, 2, raw=True) + I(g == 'a')", firth=True),
    "glm": _fit("glm", "k ~ scale(x) + g", family="negative_binomial", exposure="w"),
    "binomial": _fit("glm", "b ~ bs(z) + x", family="binomial", link="probit", cov="HC3"),
    "multinomial": _fit("multinomial", "g ~ x + z", reference="b"),
    "ridge": _fit("ridge", "y ~ x + z + g", grid=np.array([0.01, 0.1, 1])),
    "binomial_ridge": _fit("ridge", "b ~ x + z", family="binomial", k=0.1, grid=3),
    "lasso": _fit("lasso", "y ~ x + z + g", folds=4, grid=5),
    "binomial_lasso": _fit("lasso", "b ~ x + z", family="binomial", penalty=0.01, grid=3),
    "elastic_net": _fit("elastic_net", "k ~ x + z", family="poisson", exposure="w", grid=3),
    "binomial_elastic_net": _fit("elastic_net", "b ~ x + g", family="binomial", grid=3),
    "lda": _fit("lda", "g ~ x + z + I(x - z)", priors="equal"),
    "local": _fit("local", "y ~ x + z", robust=True),
    **{f"ols {kind}": _fit("ols", "y ~ x + z", **options) for kind, options in COVARIANCES.items()},
    **{
        f"poisson {kind}": _fit("glm", "k ~ x", family="poisson", **options)
        for kind, options in COVARIANCES.items()
    },
    **{
        f"{family} {link}": _fit("glm", f"{response} ~ x + z", family=family, link=link)
        for (family, response), links in LINKS.items()
        for link in links
    },
    **{f"ols {method}": _fit("ols", "y ~ x", solver=method) for method in ("lbfgs", "gradient")},
    **{f"logistic {method}": _fit("logistic", "b ~ x", solver=method) for method in ("sgd", "minibatch")},
    "ols frequencies": _fit("ols", "y ~ x * g", frequencies="w", id="t"),
    "ols no intercept": _fit("ols", "sqrt(y) ~ 0 + center(x) + log(w)"),
    "ols intercept alone": _fit("ols", "y ~ 1"),
    "ols aliased": _fit("ols", "y ~ x + z + I(x - z) + one"),
    "ols ill-conditioned": _fit("ols", "y ~ poly(I(x + 100), 5, raw=True)"),
    "ols exact": _fit("ols", "I(2 * x) ~ x"),
    "ols a row of leverage one": _fit("ols", "y ~ x + I(t == 0)", cov="HC1"),
    "ols sparse": _fit("ols", "y ~ many + x", LONG),
    "ols dates and gaps": _fit("ols", "y ~ day + gap + C(g, reference='b')"),
    "ols from a file": _from_a_file,
    "ols omitted": lambda: linstat.ols("y ~ x", linstat.omit(DATA, [6, 16])),
    "ols labelled": _labelled,
    "logistic event": _fit("logistic", "b ~ x + g", event="no", frequencies="w", cluster="site"),
    "binomial trials": _fit("glm", "k ~ x", family="binomial", trials="n"),
    "binomial firth": _fit("glm", "b ~ x", family="binomial", link="cloglog", firth=True),
    "poisson offset": _fit("glm", "k ~ x", family="poisson", offset="v0", weights="w"),
    "negative_binomial at zero": _fit("glm", "w ~ x", family="negative_binomial"),
    "multinomial firth": _fit("multinomial", "g ~ x", firth=True),
    "multinomial cluster": _fit("multinomial", "g ~ x + I(2 * x)", cluster="site", frequencies="w"),
    **{f"ridge {rule}": _fit("ridge", "y ~ x + z", k=rule, grid=4) for rule in ("gcv", "loo", "hkb", "lw")},
    "ridge unscaled": _fit("ridge", "y ~ 0 + x + z", k=0, grid=3, standardize=False),
    "ridge poisson": _fit("ridge", "k ~ x + one", family="poisson", exposure="w", grid=4),
    "ridge wide": _fit("ridge", f"y ~ {WIDE}", FEW, grid=3),
    "ridge sparse": _fit("ridge", "y ~ many + x", LONG, k=1, grid=[1]),
    "ridge with no covariance held": _fit("ridge", "y ~ many:C(site)", LONG, k=1, grid=[1]),
    "lasso 1se": _fit("lasso", "y ~ x + z", penalty="1se", cluster="site", seed=3, grid=5),
    "lasso tied": _fit("lasso", "y ~ x + I(2 * x)", penalty=0.1, grid=[0.1, 1], offset="v0"),
    "lasso empty": _fit("lasso", "y ~ 0 + z + v0", penalty=100, grid=3, standardize=False),
    "lasso wide": _fit("lasso", f"y ~ {WIDE}", FEW, folds=3, grid=4),
    "lasso failed folds": _fit("lasso", "I(t == 0) ~ x + z", family="binomial", folds=4, grid=3),
    "elastic_net sparse": _fit("elastic_net", "y ~ many + x", LONG, l1_ratio=0.2, penalty=0.1, grid=3),
    "lda priors": _fit("lda", "b ~ x + g", priors=[0.3, 0.7]),
    "lda by share": _fit("lda", "g ~ x + z"),
    "lda shrunk": _fit("lda", "g ~ x + z + one", shrinkage=0.3),
    "lda wide": _fit("lda", f"g ~ {WIDE}", FEW, shrinkage="auto"),
    "local span": _fit("local", "y ~ x", span=0.5, degree=2),
    "local bandwidth": _fit("local", "y ~ x + z", bandwidth=4, kernel="tricube", degree=0, standardize=False),
    "local interpolating": _fit("local", "y ~ x", bandwidth=0.001),
}

PROPERTIES = """
    title formula nobs loglik aic bic parameters options notes rows_used coef se cov ratio_kind history
    scale deviations path chosen_by choices rule effective_df k penalty l1_ratio selected objective gap
    counts priors shrinkage class_means within_scatter between_scatter pooled_covariance directions structure
    canonical_correlations wilks_lambda bandwidth span degree kernel robust sigma description
"""
CALLS = {
    "statistics": lambda fit: fit.statistics(),
    "coefficients": lambda fit: fit.coefficients(),
    "ratios": lambda fit: fit.ratios(0.9),
    "anova": lambda fit: fit.anova(method="wald") if hasattr(fit, "test") else fit.anova(),
    "test": lambda fit: fit.test("Intercept = 1"),
    "dimensions": lambda fit: fit.dimensions(),
    "criterion": lambda fit: fit.criterion(),
    "predict": lambda fit: fit.predict(NEW),
    "probabilities": lambda fit: fit.probabilities(NEW),
    "confidence": lambda fit: fit.intervals(NEW),
    "prediction": lambda fit: fit.intervals(NEW, "prediction", 0.8),
    "transform": lambda fit: fit.transform(NEW),
    "weights": lambda fit: fit.weights(NEW[1:2]),
    "score": lambda fit: fit.score(NEW),
    "printed": repr,
} | {name: lambda fit, name=name: getattr(fit, name) for name in PROPERTIES.split()}


def plain(value):
    """As JSON holds it, with tables by their labels."""
    if isinstance(value, pd.DataFrame | pd.Series):
        notes = {"(notes)": list(value.attrs["notes"])} if "notes" in value.attrs else {}
        return plain(value.to_dict()) | notes
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "loglik"):
        return {"coef": plain(value.coef), "loglik": plain(value.loglik)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def predictions(fit):
    return (fit.probabilities(NEW) if hasattr(fit, "probabilities") else fit.predict(NEW)).to_numpy()


@cache
def stored():
    """For each of `FITS`, the text of its `file` and what it `gives`."""
    return json.loads(lzma.decompress((FOLDER / "format-1.json.xz").read_bytes()))


def _store(make):
    with tempfile.TemporaryDirectory() as folder:
        linstat.save(make(), path := Path(folder, "fit.json"))
        text, fit, gives = path.read_text(), linstat.load(path), {}
    assert json.loads(text)["format"] == 1
    for name, call in CALLS.items():
        try:
            gives[name] = plain(call(fit))
        except (AttributeError, linstat.DataError, linstat.FormulaError):
            continue
    return {"file": text, "gives": gives}


if __name__ == "__main__":
    text = json.dumps({name: _store(make) for name, make in FITS.items()})
    (FOLDER / "format-1.json.xz").write_bytes(lzma.compress(text.encode()))
