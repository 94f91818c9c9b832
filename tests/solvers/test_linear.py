"""The shortcuts for a factor of many levels give what the plain arithmetic gives."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import linstat
from linstat.core.compact import Compact
from linstat.core.design_matrix import DesignMatrix
from linstat.core.system.threads import single_threaded_blas
from linstat.diagnostics.evidence.groups import Pool
from linstat.diagnostics.evidence.totals import hc3_ratios
from linstat.inference.influence import Deletion, deleted_scores
from linstat.models.regression.record import SOLUTION
from linstat.solvers import linear
from linstat.verification.audit.sandwich import sandwich_meat
from linstat.verification.audit.sums import audit
from linstat.verification.derivation.maximum import _least_eigenvalue


def gram_with(levels):
    rng = np.random.default_rng(0)
    codes = rng.permutation(5 * levels) % levels
    numbers = rng.normal(size=(len(codes), 3)) * [1e-6, 1, 1e6]
    indicators = sparse.eye_array(levels, format="csr")[codes][:, 1:]
    matrix = DesignMatrix(np.column_stack([np.ones(len(codes)), numbers]), indicators)
    return matrix.gram(rng.uniform(0.1, 2, len(codes)))


def test_a_diagonal_corner_has_the_usual_root_and_inverse():
    gram = gram_with(600)
    assert linear.corner_of(gram) == 599
    units, root = np.sqrt(gram.diagonal())[:, None], np.linalg.inv(np.linalg.cholesky(gram)).T
    assert_allclose(linear.inverse_root(gram) * units, root * units, atol=1e-9)
    assert_allclose(linear.inverse_of(gram) * units * units.T, root @ root.T * units * units.T, atol=1e-8)
    gram = np.asarray(gram)
    gram[0, 0] *= 0.99
    assert linear.inverse_root(gram) is None
    assert linear.whitening(gram) is None


def test_a_large_factor_leaves_one_dense_matrix_in_a_fit():
    rng, levels = np.random.default_rng(5), 1500
    data = pd.DataFrame(rng.normal(size=(3 * levels, 2)), columns=["x", "y"])
    data["g"] = [f"g{code % levels}" for code in range(len(data))]
    with single_threaded_blas():  # whose first use primes the allocator with a large array
        pass
    tracemalloc.start()
    try:
        fit = linstat.ols("y ~ g + x", data)
        fit.coefficients(), fit.anova(), fit.statistics(), hc3_ratios(fit)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * 8 * levels**2


def test_a_wide_fit_without_a_few_rows_is_their_refit():
    rng = np.random.default_rng(6)
    data = pd.DataFrame(rng.normal(size=(700, 300))).add_prefix("x").assign(w=rng.uniform(1, 2, 700))
    fit = linstat.ols("x0 ~ . - w", data, weights="w")
    block = fit.rows.whole()
    deletion = Deletion.of(fit.solution, block)
    columns = np.linalg.qr(block.matrix() * np.sqrt(block.weight)[:, None])[0]
    assert_allclose(deletion.leverage, (columns**2).sum(axis=1), rtol=1e-10)
    without = Pool(fit, block, deletion).without(np.arange(700) < 20)
    refit = linstat.ols("x0 ~ . - w", data[20:], weights="w")
    assert_allclose(without.model.to_design @ without.gamma, refit.coef, atol=1e-8)
    assert_allclose(without.bread @ without.information, np.eye(300), atol=1e-10)
    exact = fit.refit_without(fit.rows, np.arange(20))
    assert exact.solution.model.basis.shift is fit.solution.model.basis.shift
    assert_allclose(
        exact.coefficients()[["estimate", "se"]], refit.coefficients()[["estimate", "se"]], rtol=1e-9
    )
    assert_allclose([exact.loglik, exact.solution.null.loglik], [refit.loglik, refit.solution.null.loglik])


def test_slight_leverages_of_many_classes_inflate_scores_exactly():
    rng = np.random.default_rng(10)
    roots, score = rng.normal(size=(2, 5, 40, 40)) / 150, rng.normal(size=(5, 40))
    weight, variance = roots @ roots.transpose(0, 1, 3, 2) * 40
    expected = np.linalg.solve(np.eye(40) - weight @ variance, score[:, :, None])[:, :, 0]
    assert_allclose(deleted_scores(score, weight, variance, 1.0), expected, rtol=0, atol=1e-14)


def test_the_least_eigenvalue_of_a_large_matrix():
    gram = gram_with(1000)
    gram = gram / np.sqrt(gram.diagonal()) / np.sqrt(gram.diagonal())[:, None]
    least = _least_eigenvalue(gram, linear.whitening(gram))
    assert least == pytest.approx(np.linalg.eigvalsh(gram)[0], rel=1e-6)


def test_many_levels_are_tested_as_their_dummies_are():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=1200), "h": rng.integers(40, size=1200).astype(str)})
    data["g"] = [f"g{code}" for code in rng.permutation(1200) % 300]
    data["y"] = data["x"] + rng.normal(size=1200)
    for rest in ("x", "x + h"):
        fit = linstat.ols(f"y ~ {rest} + g", data)
        columns = fit.rows.whole().matrix()
        q, r = np.linalg.qr(columns)
        leverage, residual = (q**2).sum(axis=1), data["y"].to_numpy() - q @ (q.T @ data["y"])
        hc3 = np.linalg.norm(np.linalg.solve(r, q.T) * residual / (1 - leverage), axis=1)
        gain = linstat.ols(f"y ~ {rest}", data).solution.deviance - residual @ residual
        assert_allclose(fit.observations()["leverage"], leverage, rtol=1e-9)
        assert_allclose(hc3_ratios(fit) * fit.se, hc3, rtol=1e-9)
        assert fit.anova().loc["g", "sum_sq"] == pytest.approx(gain, rel=1e-9)


def panel(levels=400):
    rng = np.random.default_rng(9)
    codes = rng.permutation(4 * levels) % levels
    data = pd.DataFrame({"g": [f"g{code:03}" for code in codes], "x": rng.normal(size=len(codes))})
    data["z"], data["state"], data["year"] = rng.normal(size=levels)[codes], codes // 8, data.index % 12
    data["pair"], data["row"] = data.index // 2, data.index
    return data.assign(y=data["x"] + rng.normal(size=len(codes)) * rng.uniform(0.2, 3, levels)[codes])


@pytest.mark.parametrize("cluster", ["row", "pair", "year", "state", "g"])
def test_a_sandwich_among_many_levels_is_compact_and_the_usual_one(cluster):
    data = panel()
    fit = linstat.ols("y ~ x + g", data, **({"cov": "HC1"} if cluster == "row" else {"cluster": cluster}))
    assert isinstance(fit.covariance.meat, Compact)
    q, r = np.linalg.qr(fit.rows.whole().matrix())
    pulls = pd.DataFrame(q * (data["y"].to_numpy() - q @ (q.T @ data["y"]))[:, None])
    pulls = np.linalg.solve(r, pulls.groupby(data[cluster]).sum().T)
    (p, groups), n, is_nested = pulls.shape, len(data), cluster in ("state", "g")
    covariance = pulls @ pulls.T * groups / (groups - 1) * (n - 1) / (n - (2 if is_nested else p))
    seen = fit.se.index == "x" if is_nested else np.ones(p, dtype=bool)
    assert_allclose(fit.se, np.where(seen, np.sqrt(covariance.diagonal()), np.nan), rtol=1e-9)
    slopes, can_test = fit.coef.to_numpy()[2:], groups > p
    wald = slopes @ np.linalg.solve(covariance[2:, 2:], slopes) / len(slopes) if can_test else np.nan
    assert_allclose(fit.anova().loc["g", "statistic"], wald, rtol=1e-8)
    assert fit.intervals(data[:3])["se"].isna().all() == is_nested
    outer = sandwich_meat(audit(fit), fit.rows, fit.covariance)
    assert isinstance(outer[0], Compact)
    assert outer[1] == groups


def test_only_lone_levels_lose_their_robust_errors():
    data = panel()
    data.loc[:1, "g"] = ["lone", "only"]
    fit = linstat.ols("y ~ x + g", data, cov="HC3")
    assert list(fit.se.index[fit.se.isna()]) == ["g[lone]", "g[only]"]
    assert np.isnan(fit.anova().loc["g", "statistic"])


@pytest.mark.parametrize("terms", ["z + g + x", "x + g + z"])
def test_many_levels_are_tested_beyond_a_column_that_they_determine(terms):
    data = panel()
    fit, small = linstat.ols(f"y ~ {terms}", data), linstat.ols("y ~ x + z", data)
    assert isinstance(fit.solution.model.to_design, Compact)
    found = fit.anova().loc["g"]
    assert found["df"] == 398
    assert found["sum_sq"] == pytest.approx(small.solution.deviance - fit.solution.deviance, rel=1e-10)


def test_a_sandwich_saved_with_no_corner_is_in_the_triangles_coordinates(tmp_path):
    fit = linstat.ols("y ~ x + g", panel(280), cov="HC1")
    record = SOLUTION.to_record(fit.solution)
    linstat.save(fit, tmp_path / "fit.json")
    assert linstat.load(tmp_path / "fit.json").se.equals(fit.se)
    assert (tmp_path / "fit.json").stat().st_size < 8 * 280**2
    del record["corner"]
    turn = np.linalg.solve(linear.root_of(fit.solution.information), fit.solution.root)
    covariance = replace(fit.covariance, meat=turn @ fit.covariance.meat @ turn.T)
    older = replace(fit, solution=SOLUTION.from_record(record), covariance=covariance)
    assert_allclose(older.se, fit.se, rtol=1e-9)


def test_likelihood_ratio_tests_among_many_levels_are_those_of_refits():
    rng = np.random.default_rng(7)
    data = pd.DataFrame({"x": rng.normal(size=1500), "g": [f"g{row % 300}" for row in range(1500)]})
    data["k"] = rng.poisson(np.exp(2 + data["x"] / 10))
    fit, *smaller = (linstat.glm(f"k ~ {terms}", data, family="poisson") for terms in ("g + x", "x", "g"))
    gains = [each.solution.deviance - fit.solution.deviance for each in smaller]
    assert_allclose(fit.anova(method="lr")["statistic"], gains, rtol=1e-8)


def test_levels_left_with_no_rows_are_aliased():
    rng = np.random.default_rng(8)
    data = pd.DataFrame({"x": rng.normal(size=1200), "g": [f"g{row % 400:03}" for row in range(1200)]})
    data["y"], gone = data["x"] + rng.normal(size=1200), data["g"].isin(["g007", "g350"])
    fit = linstat.ols("y ~ g + x", data)
    refit = fit.refit_without(fit.rows, np.flatnonzero(gone))
    assert list(refit.coef.index[refit.coef.isna()]) == ["g[g007]", "g[g350]"]
    assert_allclose(refit.se.dropna(), linstat.ols("y ~ g + x", data[~gone]).se, rtol=1e-10)


def test_a_late_dependency_among_many_levels_is_found():
    rng = np.random.default_rng(3)
    codes = rng.permutation(1200) % 300
    data = pd.DataFrame({"g": [f"g{code}" for code in codes], "y": rng.normal(size=1200)})
    data["z"] = rng.normal(size=300)[codes]
    fit = linstat.ols("y ~ g + z", data)
    assert list(fit.coef.index[fit.coef.isna()]) == ["z"]
    assert_allclose(fit.predict(data), data.groupby("g")["y"].transform("mean"), atol=1e-11)


def test_statsmodels_still_checks_many_classes():
    rng = np.random.default_rng(4)
    x = rng.normal(size=600)
    kind = (np.outer(x, np.linspace(-2, 2, 12)) + rng.gumbel(size=(600, 12))).argmax(axis=1)
    checks = linstat.verify(linstat.multinomial("kind ~ x", {"x": x, "kind": kind.astype(str)}))
    assert {check.status for check in checks} == {"agrees"}


def test_thin_designs_give_the_same_class_blocks():
    rng = np.random.default_rng(2)
    columns, roots = rng.normal(size=(50, 3)), rng.normal(size=(50, 4, 4))
    weight = roots @ roots.transpose(0, 2, 1)
    blocks = np.einsum("nab,ni,nj->aibj", weight, columns, columns).reshape(12, 12)
    assert_allclose(DesignMatrix(columns).gram(weight), blocks, atol=1e-10)
