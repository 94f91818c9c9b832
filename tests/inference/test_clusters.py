"""Two-way clusters, CR2 and the wild bootstrap, against fixest, clubSandwich and refitting."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.cli.app import run
from linstat.inference.clusters import wild
from linstat.reporting.content import words
from tests.reference.clusters import DATA, FIXEST, R
from tests.reporting import printed
from tests.reporting.auditor import audit
from tests.reporting.pages import named, section

PANEL = DATA[DATA.groupby("firm")["y"].transform("size") > 1]
CR2 = {"cluster": "region", "cov": "CR2"}
KINDS = [CR2, {"cluster": ["firm", "year"]}, {"cluster": "firm", "sampling_weights": "w"}]


@pytest.mark.parametrize("cluster", [["firm", "year"], ("year", "firm")])
def test_two_way_is_fixest(cluster):
    fit = linstat.ols("y ~ x + z + C(firm) + C(year)", PANEL, cluster=cluster)
    table, expected = fit.coefficients(), FIXEST["two"]["both"]
    assert_allclose(table.loc[["x", "z"], ["se", "p"]].T, [expected["se"], expected["p"]], rtol=1e-7)
    assert table["se"].notna().sum() == 2 and "8 clusters of year" in str(fit)
    assert fit.options["cluster"] == list(cluster)


def test_a_negative_two_way_variance_gives_no_error():
    data = pd.DataFrame({"a": np.arange(16) // 4, "b": np.arange(16) % 4})
    fit = linstat.ols("y ~ 1", data.assign(y=(data.a + data.b) % 2), cluster=["a", "b"])
    assert fit.se.isna().all() and "variance is negative" in fit.notes[0]
    assert fit.intervals()["lower"].isna().all()


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("plain", "y ~ x + z + shift", {}),
        ("effects", "y ~ x + z + C(firm) + C(year)", {}),
        ("weighted", "y ~ x + z", {"weights": "w"}),
        ("weighted", "y ~ x + z", {"sampling_weights": "w"}),
        ("by_cluster", "y ~ x + z", {"weights": "size"}),
        ("logit", "b ~ x + z", {"family": "binomial"}),
    ],
)
def test_cr2_is_clubsandwich(name, formula, options):
    fit, expected = linstat.glm(formula, DATA, **options, **CR2), R["CR2"][name]
    columns = ["se", "df", "p"]
    assert_allclose(
        fit.coefficients().loc[["x", "z"], columns].T, [expected[key] for key in columns], rtol=1e-6
    )
    joint = fit.test("z = 0, shift[evening] = 0, shift[night] = 0" if name == "plain" else "x = 0, z = 0")
    assert_allclose(joint[["statistic", "denominator_df", "p"]], expected["joint"], rtol=1e-6)


def test_cr2_of_single_rows_is_hc2_and_frequencies_are_repeats():
    data = DATA.assign(row=range(len(DATA)))
    for model, formula in ((linstat.ols, "y ~ x"), (linstat.multinomial, "shift ~ x")):
        assert_allclose(model(formula, data, cluster="row", cov="CR2").se, model(formula, data, cov="HC2").se)
    counted = linstat.ols("y ~ x", DATA, frequencies="size", **CR2)
    repeated = linstat.ols("y ~ x", DATA.loc[DATA.index.repeat(DATA["size"])], **CR2)
    for method in ("wald", "wild"):
        assert_allclose(counted.coefficients(method=method), repeated.coefficients(method=method), rtol=1e-6)


def refitted_p(data, clusters, null, resamples):
    """The wild bootstrap of x's t as the textbook has it: new responses under the null, fitted again."""
    root = np.sqrt(data["w"].to_numpy())
    x, y = (
        np.column_stack([data["x"], data["z"], np.ones(len(data))]) * root[:, None],
        data["y"].to_numpy() * root,
    )
    codes = [np.unique(data[name], return_inverse=True)[1] for name in clusters]
    signed = [(1, own) for own in codes] + [(-1, codes[0] * 100 + other) for other in codes[1:]]
    count, solve = codes[0].max() + 1, np.linalg.pinv(x)

    def squared_t(y):
        pieces = solve[0] * (y - x @ (solve @ y))
        variance = sum(sign * (np.bincount(own, pieces) ** 2).sum() for sign, own in signed)
        return (solve[0] @ y - null) ** 2 / variance if variance > 0 else np.inf

    rest = y - null * x[:, 0]
    residuals = rest - x[:, 1:] @ np.linalg.lstsq(x[:, 1:], rest)[0]
    values = wild._WEBB if count <= 12 else np.array([-1, 1])
    draws = values[(np.random.default_rng(0).random((resamples, count)) * len(values)).astype(int)]
    found = np.array([squared_t(y + residuals * (draw[codes[0]] - 1)) for draw in draws])
    return ((found >= squared_t(y) * (1 - 1e-9)).sum() + 1) / (resamples + 1)


@pytest.mark.parametrize("clusters", [["region"], ["firm"], ["year", "firm"]])
def test_the_wild_bootstrap_is_refitting_under_each_null(clusters):
    first = linstat.ols("y ~ x + z", DATA, weights="w", cluster=clusters)
    data = DATA.assign(y=DATA["y"] - (first.coef - 1.5 * first.se)["x"] * DATA["x"])
    fit = linstat.ols("y ~ x + z", data, weights="w", cluster=clusters[::-1])
    row = fit.coefficients(0.9, "wild", resamples=199).loc["x"]
    assert 0.01 < row["p"] == refitted_p(data, clusters, 0, 199)
    for end, outward in ((row["lower"], -1e-6), (row["upper"], 1e-6)):
        assert (
            refitted_p(data, clusters, end + outward, 199)
            < 0.1
            <= refitted_p(data, clusters, end - outward, 199)
        )


def test_a_wild_interval_agrees_with_its_p_and_is_named():
    fit = linstat.logistic("b ~ x + z + shift", DATA, cluster="region")
    for level in (0.5, 0.8, 0.95):
        table = fit.coefficients(level, "wild", resamples=399)
        assert ((table["p"] < round(1 - level, 9)) == (table["lower"] * table["upper"] > 0)).all()
    assert "bootstrap of region (9,999 resamples, Webb's weights" in " ".join(
        fit.summary(method="wild").split()
    )


def test_two_clusters_can_reject_nothing():
    table = linstat.ols("y ~ 1", DATA.assign(g=DATA.firm < 9), cluster="g").coefficients(method="wild")
    assert np.isinf(table[["lower", "upper"]]).all(axis=None) and "no end" in table.attrs["notes"][0]


@pytest.mark.parametrize("options", KINDS)
def test_they_are_verified_saved_streamed_and_translated(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([DATA] * 12).to_csv("large.csv", index=False)
    whole, parts = (
        linstat.ols("y ~ x + shift", "large.csv", memory=size, **options) for size in (None, "40kB")
    )
    assert not parts.rows.parts.in_memory
    for method in ("wald", "wild"):
        assert_allclose(*(fit.coefficients(method=method, resamples=99) for fit in (whole, parts)), rtol=1e-6)
    linstat.save(whole, "fit.json")
    assert str(linstat.load("fit.json")) == str(whole)
    assert not printed.statsmodels_faults(whole)
    for fit in (linstat.logistic("b ~ x", DATA, **options), linstat.tobit("y ~ x", DATA, lower=0, **options)):
        assert not linstat.verify(fit).disagreeing


def test_a_page_names_its_clusters_and_gives_each_terms_df():
    page = linstat.report(linstat.ols("y ~ x", DATA, **CR2)).html
    assert not list(audit(page)) and "CR2 cluster-robust (8 clusters of region)" in page and ">df<" in page


def test_every_table_of_tests_names_the_clusters():
    fit = linstat.logistic("b ~ x + shift", DATA, cluster=["firm", "year"])
    blocks = section(fit, "estimates") + section(fit, "effects")
    for name in ("estimates", "ratios", "effects", "means"):
        assert words(named(blocks, name).note).count("40 clusters of firm and 8 clusters of year") == 1


def test_the_command_line(tmp_path, capsys):
    DATA.to_csv(path := tmp_path / "panel.csv", index=False)
    options = "--cluster firm,year --sampling-weights w --method wild --resamples 99"
    with pytest.raises(SystemExit) as stop:
        run(["fit", str(path), "y ~ x", *options.split()])
    fit = linstat.ols("y ~ x", path, cluster=["firm", "year"], sampling_weights="w")
    assert not stop.value.code and fit.summary(method="wild", resamples=99) in capsys.readouterr().out


def test_few_clusters_leads_to_cr2():
    finding = linstat.diagnose(linstat.ols("y ~ x + z + shift", DATA, cluster="region")).named("few_clusters")
    assert finding.severity == "concern" and 'cov="CR2"' in finding.remedy.python
    assert_allclose(finding.table.loc[["x", "z"], "df"], R["CR2"]["plain"]["df"])
    assert linstat.diagnose(linstat.ols("y ~ x + z", DATA, **CR2)).named("few_clusters").severity == "ok"
    two_way = linstat.diagnose(linstat.ols("y ~ x", DATA, cluster=["firm", "year"])).named("few_clusters")
    assert "8 clusters of year" in two_way.message and 'method="wild"' in two_way.remedy.python


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linstat.ols("y ~ x", DATA, cov="CR2"), "needs one column"),
        (lambda: linstat.ols("y ~ x", DATA, cov="CR2", cluster=["firm", "year"]), "needs one column"),
        (lambda: linstat.ols("y ~ x", DATA, cluster=["firm", "year", "shift"]), "two different"),
        (lambda: linstat.ols("y ~ x", DATA, cluster=["firm", "firm"]), "two different"),
        (lambda: linstat.ols("y ~ x", DATA, cluster=["firm", "yaer"]), "'yaer' for cluster"),
        (lambda: linstat.ols("y ~ x", DATA, cluster="firm + year"), "list the columns"),
        (lambda: linstat.lasso("y ~ x", DATA, cluster=["firm", "year"]), "one column"),
        (lambda: linstat.ols("y ~ x", DATA).coefficients(method="wild"), "needs cluster"),
        (
            lambda: linstat.ols("y ~ x", DATA, cluster=["firm", "year"]).coefficients(method="bootstrap"),
            "wild",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(linstat.DataError, match=message):
        call()
