"""The lasso and the elastic net: optimality, folds, resamples, and what they share with ridge."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linstat
from linstat.core.rows import Rows
from linstat.solvers.newton import Stalled
from linstat.solvers.penalised.lasso import least_squares as lasso_gram
from linstat.solvers.penalised.lasso import likelihood as lasso_passes
from linstat.solvers.penalised.lasso import selection as lasso_selection
from linstat.solvers.penalised.lasso import wide as lasso_wide

FAMILIES = ["gaussian", "binomial", "poisson"]
MODELS = [linstat.ridge, linstat.lasso, linstat.elastic_net]


def table(n, p, family="gaussian", seed=0, shared=1.0):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))) / np.hypot(1, shared)
    eta = x[:, 0] - x[:, 1] / 2
    y = {"gaussian": eta + rng.normal(size=n), "binomial": 1 * (2 * eta > rng.logistic(size=n))}.get(family)
    return {"y": rng.poisson(np.exp(eta)) if y is None else y, "X": x * 10 ** rng.uniform(-3, 3, p)}


def frame(n, family):
    data = table(n, 4, family)
    levels = np.random.default_rng(1).integers(40, size=n)
    levels[-3:] = 40  # a level that only the last chunk has
    columns = pd.DataFrame(data["X"], columns=list("abcd"))
    return columns.assign(y=data["y"], g=[f"g{level:02}" for level in levels]).sort_values(
        "y", ignore_index=True
    )


@given(
    st.sampled_from(FAMILIES),
    st.sampled_from([(40, 5), (30, 28), (20, 300)]),
    st.sampled_from([1.0, 0.3]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([0.0, 30.0]),
    st.integers(0, 99),
)
def test_the_whole_path_is_optimal(family, shape, ratio, intercept, standardize, shared, seed):
    data = table(*shape, family, seed, shared)
    options = {"l1_ratio": ratio, "family": family, "standardize": standardize}
    fit = linstat.elastic_net(f"y ~ {int(intercept)} + X", data, penalty=0.05, grid=8, **options)
    x, y, path = data["X"], data["y"], fit.path
    beta, sizes = path["coef"].to_numpy()[:, -shape[1] :], path.index.to_numpy()[:, None]
    eta = beta @ x.T + intercept * path["coef"].to_numpy()[:, :1]
    scale = x.std(axis=0) if standardize else 1
    spread = np.sqrt(np.mean((y - intercept * y.mean()) ** 2)) if family == "gaussian" else 1
    pull = (y - fit.family.mean(eta)) @ x / len(y) - sizes * (1 - ratio) / spread * beta * scale**2
    bound = sizes * ratio * scale
    allowed = np.where(beta == 0, np.clip(pull, -bound, bound), bound * np.sign(beta))
    assert_allclose(pull / x.std(axis=0), allowed / x.std(axis=0), atol=1e-8)
    assert list(path["nonzero"] > 0) == [False] + [True] * 7
    assert_allclose(path["deviance"], fit.family.deviance(y, eta).sum(axis=1), rtol=1e-9)
    assert fit.gap < 1e-7 and fit.observations()["leverage"].sum() == pytest.approx(fit.effective_df)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("ratio", [1.0, 0.5])
def test_the_gap_bounds_how_far_other_coefficients_fall_short(family, ratio):
    data = table(50, 6, family)
    fit = linstat.elastic_net("y ~ X", data, penalty=0.05, l1_ratio=ratio, family=family, grid=[0.05])
    other = linstat.elastic_net("y ~ X", data, penalty=0.04, l1_ratio=ratio, family=family, grid=[0.04])
    z, y, b = data["X"] / fit.scale.to_numpy(), data["y"], (other.coef[1:] * fit.scale).to_numpy()
    eta, loss = fit.family.predictor_of(other.predict().to_numpy()), other.deviance / 100
    curvature = loss if family == "gaussian" else np.mean(fit.family.pearson(y, eta) ** 2)
    gap = fit._penalty.gap(b, (y - other.predict()) @ z / 50, loss, curvature)
    assert 1e-6 < loss + fit._penalty.value(b) - fit.objective <= gap < 0.05


@pytest.mark.parametrize("family", FAMILIES)
def test_the_wide_solver_agrees_with_the_tall_ones(family, monkeypatch):
    data = frame(200, family)

    def fitted():
        fit = linstat.elastic_net(
            "y ~ a + b + c + d + g", data, family=family, grid=[0.1, 0.03, 0.01], folds=3
        )
        return fit.path.drop(columns="gap", level=0), fit.selection(4)

    tall = fitted()
    for name in ("LeastSquaresSolver", "LikelihoodSolver"):
        monkeypatch.setattr(lasso_selection, name, lasso_wide.WideSolver)
    for ours, theirs in zip(fitted(), tall, strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("shape", [(60, 5), (30, 80), (2000, 190)])
def test_cross_validation_scales_inside_each_fold(shape):
    data = table(*shape)
    data["X"][0] *= 30  # so that the scaling depends on which rows are in
    fit = linstat.elastic_net("y ~ X", data, penalty="1se", grid=[0.5, 0.2, 0.05])
    folds, errors = fit.fold_ids().to_numpy(), []
    for fold in range(1, 11):
        rest = {name: values[folds != fold] for name, values in data.items()}
        coef = linstat.elastic_net("y ~ X", rest, penalty=0.5, grid=[0.5, 0.2, 0.05]).path["coef"].to_numpy()
        predicted = coef[:, :1] + coef[:, 1:] @ data["X"][folds == fold].T
        errors.append(np.mean((data["y"][folds == fold] - predicted) ** 2, axis=1))
    mean, se = np.mean(errors, axis=0), np.std(errors, axis=0, ddof=1) / np.sqrt(10)
    assert_allclose(fit.path[["cv", "cv_se"]].T, [mean, se], rtol=1e-9)
    assert fit.penalty == fit.path.index[mean <= mean.min() + se[mean.argmin()]].max()


def test_folds_are_even_in_each_class_and_keep_clusters_whole():
    data = table(100, 3) | {"y": 1 * (np.arange(100) < 10), "site": np.arange(100) // 4}
    folds = linstat.lasso("y ~ X", data, family="binomial", grid=3).fold_ids()
    assert sorted(folds[:10]) == list(range(1, 11))
    folds = linstat.lasso("y ~ X", data, cluster="site", grid=3).fold_ids()
    assert (folds.groupby(data["site"]).nunique() == 1).all() and folds.nunique() == 10


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("columns", [3, 50])
def test_a_fold_without_the_one_event_is_counted(family, columns):
    data = table(30, columns) | {"y": 1 * (np.arange(30) == 4)}
    fit = linstat.lasso("y ~ X", data, family=family, grid=5)
    assert fit.failed_folds == 1 and "1 of 10 folds was left out" in fit.notes[0]
    shares = fit.selection(6)
    assert shares.attrs["failed"] == 3 and shares.notna().all()


def test_with_no_fold_left_bic_chooses(monkeypatch):
    def stall(*_):
        raise Stalled("no fit", [])

    monkeypatch.setattr(lasso_gram.LeastSquaresSolver, "held_out", stall)
    fit = linstat.lasso("y ~ X", table(50, 4))
    assert fit.chosen_by == "BIC" and fit.penalty == fit.path["bic"].idxmin() and fit.failed_folds == 10


def test_selection_is_the_share_of_half_samples():
    data = table(100, 8, shared=0)
    fit = linstat.lasso("y ~ X", data, penalty=0.15)
    groups, rng, supports = (
        lasso_selection.with_even_folds(fit.rows, fit.family, 50, 3).whole(),
        np.random.default_rng(3),
        [],
    )
    for _ in range(5):
        half = (rng.permutation(50) < 25)[groups.fold]
        supports += [fit.refit(Rows.of(groups[rows])).coef[1:] != 0 for rows in (half, ~half)]
    shares = fit.selection(10, seed=3)
    assert_allclose(shares, np.mean(supports, axis=0))
    assert shares.iloc[0] == 1 and 0 < shares[2:].mean() < 0.6


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("columns", [4, 80])
def test_copies_and_constants(family, columns):
    data = table(40, columns, family)
    extra = data | {"copy": -3 * data["X"][:, 0], "flat": np.full(40, 0.1)}
    options = {"penalty": 0.1, "family": family, "grid": 5}
    plain, fit = (
        linstat.lasso("y ~ X", data, **options),
        linstat.lasso("y ~ X + copy + flat", extra, **options),
    )
    assert_allclose(fit.coef, [*plain.coef, 0, 0], rtol=1e-8)
    assert fit.tied == ("copy",) and not plain.tied and "flat has one value" in fit.notes[0]
    shared = linstat.elastic_net("y ~ X + copy + flat", extra, **options).coef
    assert shared["X[0]"] == pytest.approx(-3 * shared["copy"], rel=1e-7) and shared["copy"]


def test_the_default_grid_reaches_down_as_far_as_it_must():
    rng = np.random.default_rng(0)
    big, little = rng.normal(size=(2, 200))
    fit = linstat.lasso(
        "y ~ big + little", {"y": big + little, "big": 1e6 * big, "little": little}, standardize=False
    )
    assert fit.coef["little"] == pytest.approx(1, abs=0.01)


def test_a_close_fit_keeps_its_residual_sum_of_squares():
    x = np.random.default_rng(0).normal(size=(50, 2))
    fit = linstat.lasso("y ~ X", {"y": x @ [1.0, 2.0], "X": x}, penalty=1e-8)
    assert fit.deviance == pytest.approx(np.sum(fit.observations()["residual"] ** 2), rel=1e-5, abs=0)


def test_a_large_logistic_path_shares_its_passes(monkeypatch):
    curvatures, original = [], lasso_passes.evaluate_together

    def counted(rows, family, asks):
        curvatures.append(sum(len(ask.with_curvature) for ask in asks))
        return original(rows, family, asks)

    monkeypatch.setattr(lasso_passes, "evaluate_together", counted)
    fit = linstat.lasso("y ~ X", table(5000, 10, "binomial"), family="binomial", penalty=0.01)
    assert len(fit.path) == 100 and len(curvatures) < 30 and sum(curvatures) < 40
    assert fit.path["gap"].max() < 1e-5 and fit.optimality()["violation"].max() < 1e-10
    curvatures.clear()
    linstat.lasso("y ~ X", table(5000, 10, "binomial"), family="binomial")
    assert len(curvatures) < 60  # and so do its ten folds


@pytest.mark.parametrize("model", MODELS)
def test_units_and_origin_do_not_matter(model, small):
    plain = model("y ~ x + z", small)
    moved = model("I(y + 1e6) ~ I(1.7e12 + 8.64e7 * x) + I(z / 1e9)", small)
    assert_allclose(moved.coefficients()["standardized"], plain.coefficients()["standardized"], rtol=1e-7)
    assert not {"p", "lower", "upper"} & set(plain.coefficients()) and not hasattr(plain, "intervals")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("model", [linstat.ridge, linstat.elastic_net])
def test_rows_in_chunks_give_the_same_fit(model, family, tmp_path):
    data = frame(700, family)
    data.to_parquet(tmp_path / "rows.parquet", row_group_size=400)
    options = {"family": family, "grid": None if family == "gaussian" else [0.03, 0.02]} | (
        {} if model is linstat.ridge else {"folds": 2}
    )
    whole = model("y ~ a + b + c + d + g", data, **options)
    streamed = model("y ~ a + b + c + d + g", tmp_path / "rows.parquet", memory="100KB", **options)
    assert not streamed.rows.parts.in_memory
    assert_allclose(streamed.coef, whole.coef, rtol=1e-9, atol=1e-13)
    assert_allclose(streamed.path, whole.path, rtol=1e-9, atol=1e-11)
    assert_allclose(streamed.observations(), whole.observations(), rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("model", MODELS)
def test_dask_frames(model):
    import dask.dataframe as dd

    data = frame(300, "gaussian")
    spread = dd.from_pandas(data, npartitions=3)
    assert_allclose(model("y ~ a + b + g", spread).coef, model("y ~ a + b + g", data).coef, rtol=1e-9)
    with pytest.raises(linstat.DataError, match="needs the table in memory"):
        model("y ~ a * b * c * d", dd.from_pandas(data[-10:], npartitions=2))


@pytest.mark.parametrize(
    ("model", "formula", "options", "message"),
    [
        (linstat.ridge, "y ~ x", {"k": -1}, "k is a finite number"),
        (linstat.ridge, "y ~ x", {"k": [1, 2]}, "use grid"),
        (linstat.ridge, "y ~ x", {"k": "gvc"}, "Did you mean 'gcv'"),
        (linstat.ridge, "y ~ 1", {}, "nothing to penalise"),
        (linstat.ridge, "y ~ I(0 * x)", {}, "No predictor varies"),
        (linstat.ridge, "y ~ I(1e200 * x)", {}, "too large or too small"),
        (linstat.lasso, "y ~ I(1e-200 * x)", {}, "too large or too small"),
        (linstat.lasso, "y ~ x", {"penalty": float("nan")}, "penalty is a finite number"),
        (linstat.lasso, "y ~ x", {"grid": [1, -1]}, "grid is a list"),
        (linstat.lasso, "y ~ x", {"grid": "fine"}, "grid is a list"),
        (linstat.lasso, "y ~ x", {"folds": 1}, "folds is a whole number from 2"),
        (linstat.lasso, "y ~ x", {"family": "gamma"}, "family cannot be 'gamma'"),
        (linstat.lasso, "y ~ x", {"event": 3}, "event goes with"),
        (linstat.lasso, "y ~ x", {"exposure": "w"}, "exposure goes with"),
        (linstat.lasso, "I(y / 2) ~ x", {"family": "poisson"}, "takes counts"),
        (linstat.lasso, "I(b + 1) ~ x", {"family": "binomial"}, "event="),
        (linstat.lasso, "y ~ x + I(-x)", {"penalty": 0}, "unpenalised fit, which is undefined"),
        (linstat.elastic_net, "y ~ x", {"l1_ratio": 0}, "use ridge"),
    ],
)
def test_bad_input(small, model, formula, options, message):
    with pytest.raises(linstat.DataError, match=message):
        model(formula, small, **options)


def test_an_empty_fit_without_an_intercept_has_observations():
    data = table(30, 3)
    seen = linstat.lasso("y ~ 0 + X", data, penalty=1e6).observations()
    assert_allclose(seen["residual"], data["y"])
    assert not seen["leverage"].any()


def test_a_steep_poisson_path_needs_few_curvatures(monkeypatch):
    curvatures = []

    def counted(rows, family, asks, serve=lasso_passes.evaluate_together):
        curvatures.extend(len(ask.with_curvature) for ask in asks)
        return serve(rows, family, asks)

    monkeypatch.setattr(lasso_passes, "evaluate_together", counted)
    x = np.random.default_rng(0).lognormal(size=(3000, 8)).clip(0, 6)
    y = np.random.default_rng(1).poisson(np.exp(x[:, 0]))
    fit = linstat.lasso("y ~ X", {"X": x, "y": y}, family="poisson", penalty=0.01)
    assert fit.optimality()["violation"].max() < 1e-8
    assert sum(curvatures) < len(fit.path)
