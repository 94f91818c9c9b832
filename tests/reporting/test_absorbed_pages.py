"""The findings, checks, printed code and page of a fit with absorbed effects."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.verification.absorbed import dummies
from tests.models.test_absorbed import PANEL, REFERENCE, fitted
from tests.reporting import printed
from tests.reporting.auditor import audit

FITS = {
    "clustered": (
        "y ~ x * shift + region + lag(z) | firm + year",
        {"cluster": "firm", "id": "firm", "time": "year"},
    ),
    "counts": ("k ~ x + z | firm + shift:year", {"family": "poisson", "exposure": "w"}),
    "weighted": ("y ~ poly(x, 2) + z | firm + region + year", {"weights": "w", "cov": "HC1"}),
    "two-way": ("k ~ x + z | firm", {"family": "poisson", "cluster": ["firm", "year"]}),
    "leverages": ("y ~ x | firm + year", {"cov": "HC3"}),
}


def fit_of(name):
    return fitted(FITS[name][0], **FITS[name][1])


def simulated(firms=80, years=6):
    rng, size = np.random.default_rng(4), firms * years
    data = pd.DataFrame({"firm": np.arange(size) // years, "year": np.arange(size) % years})
    data["x"] = rng.normal(size=size) + data["firm"] % 3
    return data.assign(y=data["x"] + data["firm"] % 5 + rng.normal(size=size), noise=rng.normal(size=size))


@pytest.mark.parametrize("name", FITS)
def test_every_check_agrees(name):
    checks = linstat.verify(fit_of(name))
    assert {check.status for check in checks} == {"agrees"}, checks


def test_a_large_fit_is_refitted_on_whole_groups(monkeypatch):
    monkeypatch.setattr(dummies, "MOST_DUMMIES", 30)
    checks = dummies.against_dummies(fit_of("weighted"))
    assert all(check.status == "agrees" and "of whole groups" in check.reason for check in checks)


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        (lambda model: {"absorbed": model.absorbed + 1}, "Degrees of freedom"),
        (lambda model: {"intercepts": (model.intercepts[0] + 1e-4,)}, "Each fixed effect's score is zero"),
        (lambda model: {"means": (model.means[0] * 1.001,)}, "Within columns sum to zero"),
    ],
)
def test_the_checks_can_fail(change, noticed):
    fit = fitted("y ~ x | firm")
    model = replace(fit.solution.model, **change(fit.solution.model))
    wrong = replace(fit, solution=replace(fit.solution, model=model))
    assert noticed in [check.name for check in linstat.verify(wrong).disagreeing]


@pytest.mark.parametrize("name", ["clustered", "counts"])
def test_the_page_passes_the_audit(name):
    html = linstat.report(fit_of(name)).html
    assert not audit(html)
    assert "Residuals against fitted values" in html
    assert "with fixed effects for firm and" in html and "without an intercept" not in html


def test_a_sound_panel_raises_nothing():
    assert {finding.severity for finding in linstat.diagnose(fitted("y ~ x | firm + year", simulated()))} == {
        "ok"
    }


def trending(data):
    slopes = np.random.default_rng(1).normal(size=(2, 80))[:, data["firm"]] * (data["year"].to_numpy() - 2.5)
    return data.assign(x=data["x"] + 3 * slopes[0], y=data["y"] + 3 * slopes[0] + 3 * slopes[1])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("dependent_errors", trending),
        ("curvature", lambda data: data.assign(y=data["y"] + data["x"] ** 2)),
        ("influential_group", lambda data: data.assign(x=data["x"].mask(data.index == 40, 90))),
    ],
)
def test_a_fault_is_found_and_its_remedy_mends_it(name, spoil):
    data = spoil(simulated())
    finding = linstat.diagnose(fitted("y ~ x | firm + year", data)).named(name)
    assert finding.severity == "concern"
    mended = eval(finding.remedy.python, {"linstat": linstat, "data": data})
    assert len(mended.design.absorbed) == 2
    assert name not in [each.name for each in linstat.diagnose(mended).concerns]


def test_groups_are_not_named_unasked():
    data = simulated().assign(firm=lambda d: "patient-" + d["firm"].astype(str))
    data.loc[40, "x"] = 90
    assert "patient-" not in linstat.report(fitted("y ~ x | firm + year", data)).html
    named = linstat.diagnose(fitted("y ~ x | firm + year", data, id="firm")).named("influential_group")
    assert f"firm {data['firm'][40]} (" in named.message


def test_a_slope_from_two_groups_and_a_lagged_response():
    data = simulated().eval("treated = 1.0 * (firm < 2) * (year > 2)")
    finding = linstat.diagnose(fitted("y ~ treated | firm", data)).named("within_variation")
    assert finding.severity == "concern"
    assert "equivalent of 2.0 of the 80 groups" in finding.message
    fit = fitted("noise ~ lag(noise) | firm", simulated(400), id="firm", time="year")
    assert fit.coef.iloc[0] == pytest.approx(-0.2, abs=0.05)  # the truth is 0
    (concern,) = linstat.diagnose(fit).concerns  # the first year's rows are no missing data
    assert "by roughly 0.2" in concern.message
    assert linstat.diagnose(fit).named("missing_data").severity == "ok"


def test_a_long_panel_with_few_clusters_is_judged_by_its_units_and_offered_cr2():
    data = simulated(firms=12, years=30)
    found = linstat.diagnose(fitted("y ~ x | year + firm", data))
    assert "Clustered by firm" in found.named("dependent_errors").message
    finding = linstat.diagnose(fitted("y ~ x | year + firm", data, cluster="firm")).named("few_clusters")
    assert eval(finding.remedy.python, {"linstat": linstat, "data": data}).covariance.kind == "CR2"


def test_models_compare_within_the_same_effects():
    small, large = (fitted(f"k ~ {terms} | firm + year", family="poisson") for terms in ("x", "x + z"))
    assert linstat.compare(small, large).tests()["p"].tolist() == pytest.approx(
        [large.coefficients()["p"]["z"]]
    )
    assert "different fixed effects" in repr(
        linstat.compare(fitted("y ~ x | firm"), fitted("y ~ x + z | firm + year"))
    )


def test_the_command_line(capsys):
    from linstat.cli.app import run

    formula, file = "y ~ lag(x) + lag(x, 2) + diff(z) | firm", str(REFERENCE / "panels.csv")
    with pytest.raises(SystemExit, match="0"):
        run(["fit", file, formula, "--id", "firm", "--time", "year", "--cluster", "firm"])
    assert "within R-squared" in capsys.readouterr().out


@pytest.mark.skipif("FIXEST_RSCRIPT" not in os.environ, reason="needs an Rscript that has fixest")
@pytest.mark.parametrize("name", FITS)
def test_the_printed_code_gives_the_same_numbers(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fit_of(name)
    script = printed.script_for(fit, "R")
    Path("printed.R").write_text(
        f"{script.text}\njsonlite::write_json(unname(fit$coeftable), 'out', digits = NA)"
    )
    subprocess.run([os.environ["FIXEST_RSCRIPT"], "printed.R"], check=True, capture_output=True)
    theirs = np.array(json.loads(Path("out").read_text()))
    ours = fit.coefficients().dropna().sort_values("estimate")
    theirs = theirs[theirs[:, 0].argsort()]
    assert ours["estimate"].tolist() == pytest.approx(theirs[:, 0])
    assert np.allclose(ours[["se", "p"]], theirs[:, [1, 3]], rtol=1e-5, atol=0) == (
        "errors" not in script.differences
    )


@pytest.mark.parametrize("name", ["counts", "weighted", "leverages"])
def test_the_printed_code_gives_cr2(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = fitted(FITS[name][0], **FITS[name][1] | {"cluster": "firm", "cov": "CR2"})
    script = printed.script_for(fit, "R")
    assert 'vcov = "CR2"' in script.text and not script.differences
    assert not (os.environ.get("LINSTAT_RUN_R") and printed.r_faults(fit))


def test_table_has_rows_for_the_effects():
    text = repr(linstat.table(fitted("y ~ x | firm"), linstat.ols("y ~ x", PANEL)))
    assert "firm" in text and "Yes" in text


def test_test_data_may_have_new_groups(tmp_path):
    data = simulated()
    fit, test = linstat.ols("y ~ x | firm", data.query("year < 5 and firm < 70")), data.query("year == 5")
    sentence = (
        "The scores leave out 10 of its 80 rows, for being incomplete or having no fitted fixed effect."
    )
    assert sentence in " ".join(each.message for each in linstat.diagnose(fit, test=test))
    linstat.report(fit, page := tmp_path / "report.html", test=test, verify=False)
    assert sentence in page.read_text("utf-8")


@pytest.mark.parametrize(("shift", "severity"), [(0, "ok"), (2, "concern")])
def test_a_short_panel_is_not_held_to_its_own_close_fit(shift, severity):
    data = simulated(firms=200, years=3)
    fit, test = linstat.ols("y ~ x | firm", data.query("year < 2")), data.query("year == 2")
    findings = linstat.diagnose(fit, test=test.assign(y=test["y"] + shift))
    assert [each.severity for each in findings if "allowing for" in each.message] == [severity]
