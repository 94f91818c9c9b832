"""Awkward fits get findings, or the reason for having none, and never an error or a warning."""

import re

import numpy as np
import pytest

import linstat
from linstat.reporting import outline
from linstat.reporting.content import Figure, walk
from linstat.reporting.study import Study


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z, steps = rng.normal(size=n), rng.uniform(1, 3, n), np.arange(n)
    return {
        "x": x,
        "z": z,
        "twice": 2 * x,
        "far": 1e9 + x,
        "tiny": 1e-30 * z,
        "X": rng.normal(size=(n, 3)),
        "g": np.array(list("abc"))[steps % 3],
        "rare": np.where(steps == 0, "lone", np.where(steps % 2, "p", "q")),
        "pair": steps // 2,
        "d": steps % 2,
        "t": steps,
        "w": rng.uniform(0.5, 2, n),
        "f": 1 + steps % 3,
        "y": 1 + x + z + rng.normal(size=n),
        "exact": 1 + 2 * x,
        "positive": rng.gamma(4, np.exp(x / 3)),
        "b": (steps % 4 < 2) * 1,
        "k": rng.poisson(np.exp(1 + x / 3)),
        "m": np.full(n, 9),
        "s": rng.binomial(9, 0.4, n),
        "c": np.array(list("uvw"))[steps // 2 % 3],
        "gap": np.where(steps % 5 == 1, np.nan, z),
        "名前 x": x**3,
    }


FITS = [
    ("ols", "y ~ 1", {}),
    ("ols", "y ~ 0 + x", {}),
    ("ols", "y ~ 0 + g + x", {}),
    ("ols", "y ~ d", {}),
    ("ols", "y ~ x + twice + z", {}),
    ("ols", "y ~ x + twice", {}),
    ("ols", "exact ~ x + z", {"cluster": "g", "time": "t"}),
    ("ols", "y ~ far + tiny", {}),
    ("ols", "y ~ X + x", {}),
    ("ols", "y ~ x + rare", {"cov": "HC3"}),
    ("ols", "y ~ x + C(pair)", {}),
    ("ols", "y ~ x * g", {"weights": "w"}),
    ("ols", "y ~ x:z", {"frequencies": "f", "time": "t"}),
    ("ols", "y ~ poly(x, 2) + log(z)", {"cov": "HAC", "time": "t"}),
    ("ols", "log(positive) ~ ns(x, 3) + `名前 x`", {}),
    ("ols", "y ~ x + g", {"cluster": "g"}),
    ("ols", "y ~ I(x > 0) + gap", {"cluster": "pair", "id": "t"}),
    ("ols", "b ~ x", {"time": "d"}),
    ("logistic", "b ~ 1", {}),
    ("logistic", "b ~ z", {"time": "t"}),
    ("logistic", "I(x > 0) ~ x + g", {"firth": True}),
    ("logistic", "b ~ z + gap", {"frequencies": "f", "cluster": "g"}),
    ("glm", "s ~ x", {"family": "binomial", "trials": "m", "link": "probit"}),
    ("glm", "b ~ z", {"family": "binomial", "link": "cloglog", "weights": "w"}),
    ("glm", "k ~ x + g", {"family": "poisson", "exposure": "z", "weights": "w"}),
    ("glm", "k ~ 1", {"family": "poisson"}),
    ("glm", "k ~ x", {"family": "negative_binomial", "cluster": "pair"}),
    ("glm", "positive ~ x + z", {"family": "gamma", "link": "inverse"}),
    ("glm", "positive ~ x", {"family": "gaussian", "link": "log", "offset": "w"}),
    ("multinomial", "c ~ z", {"time": "t"}),
    ("multinomial", "c ~ x + twice + rare", {"firth": True, "cluster": "pair"}),
    ("multinomial", "b ~ z", {}),
    ("ridge", "y ~ x + twice + X", {}),
    ("ridge", "exact ~ x", {"k": 0}),
    ("ridge", "b ~ x + z", {"family": "binomial", "grid": 5}),
    ("lasso", "y ~ x + z + X", {"grid": 5}),
    ("lasso", "y ~ x + z", {"penalty": 100, "grid": [100]}),
    ("elastic_net", "k ~ x + g", {"family": "poisson", "grid": 5, "cluster": "pair"}),
    ("lda", "c ~ x + z", {}),
    ("lda", "b ~ g + X", {"shrinkage": "auto"}),
    ("local", "y ~ x", {}),
    ("local", "y ~ x + z", {"span": 0.8, "robust": True}),
    ("local", "exact ~ x", {"bandwidth": 1}),
]


@pytest.mark.parametrize("n", [10, 90])
@pytest.mark.parametrize(("model", "formula", "options"), FITS, ids=[f"{m}:{f}" for m, f, _ in FITS])
def test_every_fit_gets_findings_and_a_section(model, formula, options, n):
    fit = getattr(linstat, model)(formula, table(n), **options)
    findings = linstat.diagnose(fit)
    assert len({finding.name for finding in findings}) == len(findings) > 0
    ranks = [(("concern", "note", "ok").index(f.severity), -f.consequence) for f in findings]
    assert ranks == sorted(ranks)
    for finding in findings:
        assert finding.message.endswith(".") and finding.question.endswith("?")
        assert not re.search(r"\b(nan|inf|None)\b|–|\d{13}", finding.message), finding.message
        assert (finding.severity == "concern") == (finding.consequence >= 1)
        assert finding.remedy or finding.severity != "concern"
    blocks = list(walk(list(outline.contents(Study(fit), "diagnostics"))))
    assert all(block.panels for block in blocks if isinstance(block, Figure))


def test_an_exact_fit_says_why_its_residuals_are_not_checked():
    findings = linstat.diagnose(linstat.ols("exact ~ x + z", table(30)))
    assert not findings.concerns
    for name in ("nonlinearity", "influence", "unequal_variance", "non_normality"):
        assert not findings.named(name).computed and "exact" in findings.named(name).message


def test_too_few_rows_are_given_as_the_reason():
    finding = linstat.diagnose(linstat.ols("y ~ x + z", table(5))).named("non_normality")
    assert (finding.severity, finding.computed) == ("note", False)
    assert "the fit leaves 2" in finding.message


def test_an_aliased_column_is_a_note():
    finding = linstat.diagnose(linstat.ols("y ~ x + twice + z", table(60))).named("collinearity")
    assert finding.severity == "note" and "twice" in finding.message


def test_a_level_with_one_row_is_no_concern():
    finding = linstat.diagnose(linstat.ols("y ~ x + rare", table(90))).named("influence")
    assert finding.severity == "note" and "leverage 1" in finding.message


def test_a_curve_is_found_among_200_columns_of_a_matrix():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1500, 200))
    fit = linstat.ols("y ~ X", {"X": X, "y": X.sum(axis=1) + X[:, 137] ** 2 + rng.normal(size=1500)})
    assert "X[137] is curved" in linstat.diagnose(fit)[0].message


def test_a_loaded_fit_has_no_rows_to_diagnose(tmp_path):
    linstat.save(linstat.ols("y ~ x", table(20)), tmp_path / "fit.json")
    with pytest.raises(linstat.DataError, match="loaded fit"):
        linstat.diagnose(linstat.load(tmp_path / "fit.json"))


def test_held_out_rows_with_no_deviance_leave_overfitting_unchecked():
    # Each level's count is the same in all of its rows, so every one is predicted exactly.
    data = {"g": list("abcd"), "k": [1, 2, 4, 8], "n": [3, 3, 3, 3]}
    findings = linstat.diagnose(linstat.glm("k ~ g", data, family="poisson", frequencies="n"))
    assert [each.message[:11] for each in findings if each.name == "overfitting"] == ["Not checked"]


def test_a_single_count_among_zeros_gives_no_warning():
    fit = linstat.ridge("y ~ x", {"x": np.arange(12.0), "y": np.eye(12)[1]}, family="poisson")
    assert "influence" in [finding.name for finding in linstat.diagnose(fit)]
