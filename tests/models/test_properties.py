"""What must hold for every likelihood model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import linstat
from tests.models.simulated import MODELS, SLOPE, simulate

every_model = pytest.mark.parametrize("name", MODELS)
seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=5)


def close(found, expected, rel=1e-7):
    found, expected = np.asarray(found, dtype=float), np.asarray(expected, dtype=float)
    np.testing.assert_allclose(found, expected, rtol=rel, atol=1e-10)


@every_model
@pytest.mark.parametrize("options", [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"cluster": "cluster"}], ids=str)
def test_frequencies_equal_repeated_rows(name, options):
    model, data = MODELS[name][0], simulate(name, 1)
    counted = model("y ~ x * g", data, frequencies="times", **options)
    repeated = model("y ~ x * g", data.loc[data.index.repeat(data["times"])], **options)
    for ask in ("coefficients", "statistics", "anova", "effects", "standardized"):
        close(getattr(counted, ask)(), getattr(repeated, ask)())
    close(counted.means("g", "holm").contrasts, repeated.means("g", "holm").contrasts)
    close(counted.observations(), repeated.observations().groupby(level=0).first())


@every_model
@few
@given(seed=seeds, unit=st.sampled_from([1e-9, 1e-3, 1e7]), origin=st.sampled_from([0, -40, 1e5]))
def test_order_units_and_origin_do_not_matter(name, seed, unit, origin):
    model, data = MODELS[name][0], simulate(name, seed)
    moved = data.assign(x=(data["x"] + origin) * unit).sample(frac=1, random_state=0)
    first, second = model("y ~ x * g + z", data), model("y ~ x * g + z", moved)
    close(second.loglik, first.loglik, 1e-9)
    close(second.observations().sort_index(), first.observations(), 1e-6)
    close(second.anova()["statistic"], first.anova()["statistic"], 1e-6)
    close(second.effects("x")[["estimate", "se"]] * unit, first.effects("x")[["estimate", "se"]], 1e-5)


@every_model
def test_an_aliased_column_changes_nothing_else(name):
    model, data = MODELS[name][0], simulate(name, 2)
    full, plain = model("y ~ x + z + I(x - 2*z + 3) + g", data), model("y ~ x + z + g", data)
    close(full.coefficients().dropna(), plain.coefficients())
    assert "I(x - 2 * z + 3) = 3 + x - 2*z" in str(full)
    assert full.anova()["df"].tolist() == [0, 0, 0, 2 * full.family.predictors]
    close(full.anova(1).loc[["x", "z", "g"], "p"], plain.anova(1)["p"])
    close(full.effects(), plain.effects(), 1e-6)


@every_model
def test_dropping_the_intercept_of_a_factor_model_only_renames(name):
    model, data = MODELS[name][0], simulate(name, 3)
    cells, contrasts = model("y ~ 0 + g + x", data), model("y ~ g + x", data)
    close(cells.statistics(), contrasts.statistics())
    close(cells.means("g", "none").contrasts, contrasts.means("g", "none").contrasts)


@every_model
def test_effects_are_the_derivatives_of_average_predictions(name):
    model, data = MODELS[name][0], simulate(name, 4)
    fit = model("y ~ x * g + I(x^2) + log(z + 2)", data)

    def average(fit, **changes):
        rows = data.assign(**changes)
        return np.atleast_1d((fit.probabilities(rows) if name == "multinomial" else fit.predict(rows)).mean())

    def by_hand(fit):
        slopes = [
            (average(fit, **{v: data[v] + 1e-4}) - average(fit, **{v: data[v] - 1e-4})) / 2e-4 for v in "xz"
        ]
        changes = [average(fit, g=level) - average(fit, g="a") for level in "bc"]
        return np.column_stack([slopes[0], *changes, slopes[1]]).ravel()

    def nudged(step):
        return by_hand(replace(fit, solution=replace(fit.solution, gamma=fit.solution.gamma + step)))

    effects = fit.effects()
    close(effects["estimate"], by_hand(fit), 1e-6)
    axes = fit.solution.root.T * np.sqrt(fit.solution.dispersion)
    spreads = [(nudged(1e-3 * axis) - nudged(-1e-3 * axis)) / 2e-3 for axis in axes]
    close(effects["se"], np.linalg.norm(spreads, axis=0), 1e-5)


@every_model
def test_profile_bounds_are_where_the_likelihood_ratio_test_turns(name):
    fit = MODELS[name][0]("y ~ x + z", simulate(name, 5))
    row, label = fit.coefficients(0.9, "profile").iloc[1], fit.estimate.labels[1]
    for bound in ("lower", "upper"):
        close(fit.test(f"{label} = {row[bound]:.17f}", method="lr")["p"], 0.1, 1e-6)
    close(fit.test(label, method="lr")["p"], row["p"])


@few
@given(seed=seeds)
@pytest.mark.parametrize(
    "options", [{}, {"cov": "HC2"}, {"cov": "HC3"}, {"cluster": "cluster"}, {"firth": True}], ids=str
)
def test_two_classes_are_logistic(options, seed):
    data = simulate("logistic", seed)
    classes, events = (
        model("y ~ x + g", data, **options) for model in (linstat.multinomial, linstat.logistic)
    )
    for ask in ("coefficients", "statistics", "anova", "dfbetas", "probabilities"):
        close(getattr(classes, ask)(), getattr(events, ask)(), 1e-6)
    close(classes.effects().loc["1"], events.effects(), 1e-6)
    close(classes.intervals(data)["1"][["estimate", "se"]], events.intervals(data)[["estimate", "se"]])
    close(classes.observations()[["leverage", "cooks_d"]], events.observations()[["leverage", "cooks_d"]])


def test_grouped_trials_equal_their_single_outcomes():
    data = simulate("logistic", 6).assign(x=lambda rows: rows["x"].round())
    groups = data.groupby(["x", "g"], as_index=False).agg(y=("y", "sum"), n=("y", "size"))
    grouped, single = (
        linstat.glm("y ~ x + g", groups, family="binomial", trials="n"),
        linstat.logistic("y ~ x + g", data),
    )
    close(grouped.coefficients(), single.coefficients())
    close(grouped.effects(), single.effects())


@pytest.mark.parametrize("name", ["ols", "logistic", "poisson-log", "multinomial"])
@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "cluster"}], ids=str)
def test_a_sparse_factor_equals_its_dense_indicators(name, options):
    data = simulate(name, 7, 2500).assign(h=np.random.default_rng(0).integers(35, size=2500))
    data["shared"] = data["h"] % 3 * 1.5  # constant within a level, so it is aliased
    indicators = pd.get_dummies(data["h"], drop_first=True).to_numpy(float)
    model = MODELS[name][0]
    sparse = model("y ~ x + C(h) + shared + z", data, **options)
    dense = model("y ~ x + H + shared + z", {**data, "H": indicators}, **options)
    assert sparse.coef.isna().sum() == sparse.family.predictors
    for ask in ("coefficients", "anova", "observations", "dfbetas"):
        close(getattr(sparse, ask)(), getattr(dense, ask)(), 1e-6)
    close(sparse.effects("x"), dense.effects("x"))


@pytest.mark.parametrize(
    "name", ["logistic", "poisson-log", "gamma-log", "negative_binomial-log", "multinomial"]
)
def test_a_large_sorted_table_started_from_a_sample_reaches_the_same_maximum(name, monkeypatch):
    model, data = MODELS[name][0], simulate(name, 8, 6000).sort_values(["y", "x"])
    cold = model("y ~ x * g + z", data)
    monkeypatch.setattr("linstat.solvers.glm.solve.WARM_START_ROWS", 1000)
    warm = model("y ~ x * g + z", data)
    assert not np.allclose(warm.history.coef.iloc[0], cold.history.coef.iloc[0])
    close(warm.coefficients(), cold.coefficients(), 1e-8)
    close(warm.statistics(), cold.statistics(), 1e-8)


@pytest.mark.parametrize("options", [{}, {"frequencies": "times"}], ids=str)
def test_a_logistic_fit_starts_from_the_discriminant_and_reaches_the_same_maximum(options, monkeypatch):
    data = simulate("logistic", 8, 500)
    cold = linstat.logistic("y ~ x * g + z", data, **options)
    monkeypatch.setattr("linstat.solvers.starts.DISCRIMINANT_ROWS", 0)
    warm = linstat.logistic("y ~ x * g + z", data, **options)
    assert (np.abs(warm.history.coef.iloc[0] - cold.coef) < cold.se).all()
    assert len(warm.history.loglik) < len(cold.history.loglik)
    close(warm.coefficients(), cold.coefficients(), 1e-9)


def covered(table, truth):
    return table["lower"].iloc[0] <= truth <= table["upper"].iloc[0]


@pytest.mark.parametrize("name", ["ols", "logistic", "poisson-log", "gamma-log", "multinomial"])
def test_intervals_cover_95_percent(name):
    tables = (MODELS[name][0]("y ~ x + g", simulate(name, seed)).coefficients() for seed in range(400))
    assert np.mean([covered(table.iloc[[1]], SLOPE) for table in tables]) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("name", ["ols", "logistic"])
def test_clustered_intervals_cover_where_classical_ones_fail(name):
    samples = [simulate(name, seed, 800, cluster_sd=1.0) for seed in range(300)]

    def coverage(**options):
        return np.mean(
            [
                covered(MODELS[name][0]("y ~ x + z", rows, **options).coefficients().iloc[[2]], 0)
                for rows in samples
            ]
        )

    assert coverage(cluster="cluster") == pytest.approx(0.95, abs=0.035)
    assert coverage() < 0.85


@pytest.mark.parametrize("name", ["ols", "gamma-log", "gaussian-log", "poisson-log", "negative_binomial-log"])
def test_prediction_intervals_cover_new_rows(name):
    fit, fresh = MODELS[name][0]("y ~ x + g", simulate(name, 0, 3000)), simulate(name, 1, 2000)
    bounds = fit.intervals(fresh, kind="prediction", level=0.9)
    within = fresh["y"].between(bounds["lower"], bounds["upper"]).mean()
    strictly = fresh["y"].between(bounds["lower"], bounds["upper"], inclusive="neither").mean()
    assert strictly - 0.025 <= 0.9 <= within + 0.025  # counts cannot hit 90% exactly


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_start_from_oversampled_rare_events_reaches_the_same_maximum(family, monkeypatch):
    data = simulate("ols", 9, 20_000).assign(y=lambda rows: 1.0 * (rows["y"] > 2.5))
    cold = linstat.glm("y ~ x + z + g", data, family=family, frequencies="times")
    monkeypatch.setattr("linstat.solvers.glm.solve.WARM_START_ROWS", 1000)
    warm = linstat.glm("y ~ x + z + g", data, family=family, frequencies="times")
    assert (np.abs(warm.history.coef.iloc[0] - cold.coef) < 3 * cold.se).all()
    close(warm.coefficients(), cold.coefficients(), 1e-8)
