"""The likelihood and cross-check sections, and the page of `derive`."""

from dataclasses import replace

import numpy as np
import pytest

import linstat
from linstat.reporting import derivation
from linstat.reporting.content import Formula, Notice, Page, Section, Table, walk
from linstat.reporting.exports.html import render
from linstat.reporting.figures.profile import Curve
from linstat.reporting.sections.checks import cross_check
from linstat.reporting.sections.likelihood import derivation as steps
from linstat.reporting.study import Study
from linstat.verification.derivation.simulation import experiment_for, simulate

MODELS = ["ols", "logistic", "glm", "multinomial", "ridge", "lasso", "elastic_net", "lda", "local", "tobit"]
MODELS += ["ordinal", "zero_inflated", "hurdle", "mixed"]


def blocks_of(fit, verified=True):
    study = Study(fit, verify=verified)
    return [*steps(study), *cross_check(study)]


@pytest.mark.parametrize("model", MODELS)
def test_each_model_has_a_page(model, tmp_path, monkeypatch):
    monkeypatch.setattr(derivation, "simulate", lambda experiment: simulate(experiment, 20))
    page = linstat.derive(model, tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text()
    assert {check.status for check in page.checks if check.step} == {"agrees"} and not page.disagreeing
    assert html.count("<math") > 10 and "sampling" in page.figures
    assert "\\" not in "".join(part.partition("</math>")[0] for part in html.split("<math")[1:])


@pytest.mark.parametrize("model", ["ols", "ridge", "elastic_net", "lda"])
def test_the_simulation_bears_out_the_theory(model):
    found = simulate(experiment_for(model), 200)
    predicted = found.experiment.theory.quantiles(np.linspace(0.0005, 0.9995, 1000))
    assert abs(found.estimates.mean() - predicted.mean()) < 3 * predicted.std() / np.sqrt(200)
    assert found.estimates.std() == pytest.approx(predicted.std(), rel=0.15)
    assert model == "elastic_net" or found.coverage(predicted.mean()) == pytest.approx(0.95, abs=0.045)


def test_a_seed_fixes_the_simulation():
    first, again, other = (simulate(experiment_for("logistic", seed=seed), 3).estimates for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("logit", {}, "logistic"),
        ("ols", {"family": "poisson"}, "family goes with"),
        ("ridge", {"family": "gamma"}, "family cannot be"),
        ("glm", {"family": "poisson", "link": "probit"}, "link cannot be"),
    ],
)
def test_derive_refuses_what_it_does_not_have(model, options, message):
    with pytest.raises(linstat.DataError, match=message):
        linstat.derive(model, **options)


def test_the_curve_passes_through_the_tests_drawn_on_it(small):
    fit = linstat.logistic("b ~ x", small)
    curve = Curve.of(fit)
    order = np.argsort(curve.distances)
    drop = np.interp(-curve.estimate / curve.se, curve.distances[order], curve.drops[order])
    assert (curve.column, curve.null) == (1, 0)
    assert drop == pytest.approx(fit.loglik - linstat.logistic("b ~ 1", small).loglik, rel=1e-3)
    assert curve.tests["score"].statistic == pytest.approx(8 * small.b.corr(small.x) ** 2)
    assert curve.slope == pytest.approx(curve.se * small.x @ (small.b - 0.5), rel=1e-4)


def test_a_disagreement_is_shown_with_both_values_and_names_stay_text(small):
    fit = linstat.ols("y ~ `<b>$x$`", small.assign(**{"<b>$x$": small.x}))
    blocks = blocks_of(replace(fit, solution=replace(fit.solution, beta=fit.solution.beta * [1, 1.01])))
    notices = [block.text for block in walk(blocks) if isinstance(block, Notice)]
    assert any("1.394761905" in text and "1.380952381" in text for text in notices)
    html = render(Page("A page", [Section("all", "All", blocks)]))
    assert "&lt;b&gt;$x$" in html and "<b>$x$" not in html


def test_unchecked_formulas_are_not_shown(small):
    blocks = list(walk(blocks_of(linstat.ols("y ~ x", small), verified=False)))
    assert not any(isinstance(block, Formula | Table) for block in blocks)
    assert all("skipped" in block.text for block in blocks)
