"""The cross-checks and report pieces of the penalised models."""

from dataclasses import replace

import numpy as np
import pytest

import linstat
from linstat.reporting import outline
from linstat.reporting.content import Figure, Table, walk
from linstat.reporting.study import Study
from linstat.verification.crosscheck import penalised as cross_penalised
from linstat.verification.crosscheck import sample


def fitted(model, family="gaussian", shape=(50, 4), **options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = rng.poisson(np.exp(x[:, 0] / 2))
    data = {"y": y > 1 if family == "binomial" else y, "X": x * 10 ** rng.uniform(-2, 2, shape[1])}
    folds = {} if model is linstat.ridge else {"folds": 3}
    return model("y ~ X", data, family=family, **({"grid": 12} | folds | options))


@pytest.mark.parametrize("model", [linstat.ridge, linstat.lasso, linstat.elastic_net])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("shape", [(50, 2), (30, 70)])
def test_right_fits_agree_and_nudged_ones_do_not(model, family, shape):
    fit = fitted(model, family, shape)
    doubtful = {check.name for check in cross_penalised.checks(fit) if check.status != "agrees"}
    assert doubtful <= ({"No better minimum"} if shape[1] > 60 else set())
    nudged = cross_penalised.checks(replace(fit, beta=fit.beta * (1 + 1e-4)))
    assert "Estimates" in {check.name for check in nudged if check.status == "disagrees"}


def disagreeing(fit):
    return {check.name for check in cross_penalised.checks(fit) if check.status == "disagrees"}


def test_each_check_can_fail():
    ridge, lasso = fitted(linstat.ridge), fitted(linstat.lasso)
    assert disagreeing(replace(ridge, unit_errors=ridge.unit_errors * 1.0001)) == {"Standard errors"}
    assert disagreeing(replace(ridge, effective_df=3.0)) == {"Effective df"}
    assert disagreeing(replace(ridge, criteria=ridge.criteria | {"loo": 1.0})) == {"Criteria for k"}
    net = fitted(linstat.elastic_net, "binomial", penalty=0.02)
    assert disagreeing(replace(net, effective_df=net.effective_df * 1.00001)) == {"Effective df"}
    assert "Leave-one-out residuals" in disagreeing(replace(ridge, beta=ridge.beta * 1.001))
    stronger = replace(lasso.refit(lasso.rows), penalty=lasso.penalty * 3)
    assert {"Optimality conditions", "Duality gap", "No better minimum"} <= disagreeing(stronger)
    measures = lasso.trace.measures | {"cv": lasso.trace.measures["cv"] * 1.0001}
    assert disagreeing(replace(lasso, trace=replace(lasso.trace, measures=measures))) == {
        "Cross-validated deviance"
    }


@pytest.mark.parametrize("model", [linstat.ridge, linstat.lasso])
def test_a_large_table_is_checked_on_a_sample(model, monkeypatch):
    monkeypatch.setattr(cross_penalised, "SAMPLE_ROWS", 200)
    checks = cross_penalised.checks(fitted(model, shape=(900, 3)))
    assert all(check.status == "agrees" and "seeded sample" in check.reason for check in checks)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    ("model", "field"),
    [
        *(
            (linstat.ridge, field)
            for field in ("unit_errors", "covariance_root", "effective_df", "residual_df")
        ),
        (linstat.lasso, "effective_df"),
    ],
)
def test_a_sample_hides_no_error_in_the_reported_fit(model, field, family, monkeypatch):
    for module in (cross_penalised, sample):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 200)
    fit = fitted(model, family, (900, 3))
    assert {check.status for check in linstat.verify(fit)} == {"agrees"}
    assert linstat.verify(replace(fit, **{field: getattr(fit, field) * 1.00001})).disagreeing


@pytest.mark.parametrize(
    ("model", "options", "figures"),
    [
        (linstat.ridge, {}, {"ridge-trace", "vif-trace", "criteria", "shrinkage"}),
        (linstat.ridge, {"k": 0, "grid": [0]}, set()),
        (linstat.lasso, {"shape": (30, 70)}, {"path", "selection", "cross-validation", "optimality"}),
        (linstat.elastic_net, {"family": "binomial", "penalty": 50.0}, {"path", "optimality"}),
    ],
)
def test_report_pieces(model, options, figures):
    from linstat.reporting.figures.drawing import image

    fit = fitted(model, **options)
    blocks = list(
        walk([block for name in ("estimates", "fit") for block in outline.contents(Study(fit), name)])
    )
    of_any_classifier = ("roc", "calibration-curve", "decision-curve")
    drawn = [block for block in blocks if isinstance(block, Figure) and block.name not in of_any_classifier]
    assert {figure.name for figure in drawn} == figures
    assert all(b"<svg" in image(figure.panels, "svg") for figure in drawn)
    estimates = next(block for block in blocks if isinstance(block, Table) and block.name == "estimates")
    first = estimates.rows[0].cells[1]
    assert getattr(first, "value", first) == fit.coef["Intercept"]
    assert not {"p", "Lower"} & {column.header for column in estimates.columns}


@pytest.mark.parametrize("seed", [1, 3, 10])
def test_the_dual_bound_stays_close_for_a_vast_unscaled_column(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60)
    data = {"x": 1e10 * x, "y": rng.logistic(size=60) < x}
    fit = linstat.elastic_net("y ~ x", data, family="binomial", standardize=False, penalty=1e4, grid=[1e4])
    assert [check.status for check in linstat.verify(fit) if check.name == "Duality gap"] == ["agrees"]
