"""Fits side by side, their files, and a report's subgroups."""

import docx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.cli.app import run
from linstat.reporting.sections.subgroups import subgroups
from linstat.reporting.study import Study


def cells(table):
    """By the first cell of each row that has one."""
    rows = table.content.rows
    return {
        row.cells[0]: [getattr(cell, "text", cell) for cell in row.cells[1:]] for row in rows if row.cells[0]
    }


def test_each_kind_of_fit_gives_its_own_numbers(trial):
    fits = {
        "ols": linstat.ols("y ~ age + gappy", trial),
        "logit": linstat.logistic("died ~ age + sex", trial, cluster="clinic"),
        "lasso": linstat.lasso("y ~ age + x", trial, penalty=0.1),
        "classes": linstat.multinomial("arm ~ age", trial),
        "local": linstat.local("y ~ age", trial, span=0.8),
    }
    table = linstat.table(fits, level=0.9, p=True)
    assert_allclose(table.numbers.loc["ols"], fits["ols"].coefficients(0.9)[1:])
    assert_allclose(table.numbers.loc["logit"], fits["logit"].ratios(0.9)[1:])
    assert_allclose(table.numbers.loc[("classes", "c:age")], fits["classes"].ratios(0.9).loc[("c", "age")])
    shown = cells(table)
    assert shown["Observations"][::3] == ["272", "300", "300", "300", "300"]
    assert shown["Response"][::3] == ["y", "died", "y", "arm", "y"]
    assert shown["Clusters: clinic"][::3] == [None, "25", None, None, None]
    odds = fits["logit"].ratios(0.9).loc["sex[m]"]
    assert shown["m"][3:6] == [
        f"{odds.estimate:.2f}",
        f"{odds.lower:.2f} to {odds.upper:.2f}",
        f"{odds.p:.3f}",
    ]
    assert not {"AIC", "Intercept"} & set(shown)
    assert {len(row) for row in shown.values()} == {0, 15}


def test_terms_meet_however_they_are_written(trial):
    first, second = (
        linstat.ols("y ~ sex*age + arm", trial),
        linstat.ols("y ~ age*C(sex) + C(arm, reference='c')", trial),
    )
    shown = cells(linstat.table(first, second, digits=3))
    assert shown["sex (m) × age"] == [f"{first.coef['sex[m]:age']:.3f}".replace("-", "−")] * 2
    assert (shown["a"][0], shown["c"][1]) == ("reference", "reference")
    assert shown["a"][1].lstrip("−") == shown["c"][0].lstrip("−")
    assert shown["AIC"][0] == shown["AIC"][1]


def test_keeping_hiding_renaming_and_stars(trial):
    fits = linstat.ols("y ~ x + arm + age", trial), linstat.ols("y ~ x + arm + age + sex + site", trial)
    table = linstat.table(
        *fits,
        keep=["age", "arm[b]"],
        indicate={"Controls": ["sex"], "site": "site"},
        labels={"age": "Age", "arm[b]": "Drug"},
        stars=(0.5, 1e-12),
        statistics="nobs",
        rows={"Sample": ["All", 3]},
    )
    shown = cells(table)
    assert list(shown) == [
        "Age",
        "arm",
        "a",
        "Drug",
        "Controls",
        "Fixed effects: site",
        "Sample",
        "Observations",
    ]
    assert [shown[name][0].count("*") for name in ("Age", "Drug")] == [2, 1]
    assert shown["Controls"] == shown["Fixed effects: site"] == ["No", "Yes"]
    assert "Fitted but not shown: x and arm: c. * p < 0.5, ** p < 1e-12." in table.content.note
    plain = linstat.table(*fits, hide="site")
    assert "*" not in str(plain)
    assert "Fitted in (2) but not shown: site." in plain.content.note


def test_absorbed_effects_meet_their_dummies(trial):
    fits = [
        linstat.glm(f"died ~ sex*age {sign} site", trial, family="poisson", cluster="clinic") for sign in "+|"
    ]
    shown = cells(
        linstat.table(linstat.logistic("died ~ age", trial), *fits, indicate="site", uncertainty="se")
    )
    assert shown["Fixed effects: site"] == ["No", "Yes", "Yes"]
    assert shown["Clusters: clinic"] == [None, "25", "25"]
    assert shown["age"][1] == shown["age"][2]
    assert_allclose(*(fit.effects("age", by="sex", scale="link") for fit in fits), rtol=1e-6)


def test_parts_and_cutpoints(trial):
    data = trial.assign(k=(3 * trial["x"]).round() * trial["died"], grade=np.digitize(trial["y"], [-1, 1]))
    fits = (
        linstat.ordinal("grade ~ age", data),
        linstat.glm("k ~ age", data, family="poisson", hurdle="~ sex"),
    )
    table = linstat.table(fits, digits=2)
    shown = cells(table)
    assert shown["age"][::2] == [f"{np.exp(b):.2f}" for b in (fits[0].coef["age"], fits[1].coef.iloc[1])]
    assert shown["m"][::2] == [None, f"{np.exp(fits[1].coef.iloc[-1]):.2f}"]
    assert shown["Cutpoint 0|1"][0] == f"{fits[0].cutpoints.iloc[0]:.2f}"
    assert "The first rows of (2) are its count part." in table.content.note
    assert_allclose(fits[0].combine("age"), fits[0].coefficients())


def test_many_levels_are_fixed_effects(trial):
    fit = linstat.ols("y ~ x + C(age)", trial)
    assert cells(linstat.table(linstat.ols("y ~ x", trial), fit))["Fixed effects: age"] == ["No", "Yes"]
    assert len(linstat.table(fit, keep="age").numbers) == trial["age"].nunique() - 1


@pytest.mark.parametrize("ratios", [True, False])
def test_a_step_is_a_change_of_unit(trial, ratios):
    stepped = linstat.table(linstat.logistic("died ~ age*sex", trial), per={"age": 10}, ratios=ratios)
    rescaled = linstat.table(
        linstat.logistic("died ~ age*sex", trial.assign(age=trial["age"] / 10)), ratios=ratios
    )
    assert_allclose(stepped.numbers, rescaled.numbers, rtol=1e-7)


def test_compare_shows_ratios(trial):
    fits = linstat.logistic("died ~ sex", trial), linstat.logistic("died ~ sex + age", trial)
    both = linstat.compare(*fits)
    assert_allclose(both.ratios().loc["Model 2"], fits[1].ratios())
    assert f"{fits[0].ratios().loc['sex[m]', 'estimate']:.3f} (" in str(both)
    assert list(linstat.table(both).numbers.index.unique("model")) == ["Model 1", "Model 2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "agee"}, "Did you mean 'age'"),
        ({"hide": "z"}, "hide cannot be"),
        ({"ratios": True}, "log ratios"),
        ({"names": ["a", "b"]}, "name of its own"),
        ({"stars": [5]}, "between 0 and 1"),
        ({"per": {"age": 0}}, "positive"),
        ({"per": {"sex": 2}}, "not a numeric predictor"),
        ({"rows": {"Sample": "All"}}, "a cell for each"),
        ({"statistics": "r3"}, "statistics cannot be"),
        ({"uncertainty": "sd"}, "Did you mean|Choose from"),
    ],
)
def test_refusals(trial, options, message):
    with pytest.raises(linstat.DataError, match=message):
        linstat.table(linstat.ols("y ~ age + sex", trial), **options)


def test_names_stay_text_in_every_format(trial, tmp_path):
    odd = "=<b>\\x_1 & $|\x1b"
    data = trial.assign(sex=trial["sex"].replace("m", odd))
    for table in (
        linstat.describe(data, "sex", "sex", title=odd),
        linstat.table(linstat.ols("y ~ sex", data), names=[odd]),
    ):
        texts = {
            suffix: table.save(tmp_path / f"t.{suffix}").read_text("utf-8")
            for suffix in ("csv", "md", "tex", "html")
        }
        assert "\x1b" not in "".join([*texts.values(), str(table), table._repr_html_()])
        assert "=<b>" not in texts["html"] + texts["md"] + table._repr_html_()
        assert "=&lt;b&gt;" in texts["html"]
        assert ",=" not in texts["csv"]
        assert r"x\_1 \& \$" in texts["tex"]
        (written,) = docx.Document(table.save(tmp_path / "t.docx")).tables
        assert any("=<b>" in cell.text for row in written.rows for cell in row.cells)
        with pytest.raises(linstat.DataError, match="must end in"):
            table.save(tmp_path / "t.xlsx")


def test_the_command_takes_formulas_or_saved_fits(trial, tmp_path, capsys):
    trial.to_csv(path := tmp_path / "trial.csv", index=False)
    fits = linstat.ols("y ~ gappy", path), linstat.logistic("died ~ age", path)
    saved = [tmp_path / f"{place}.json" for place in range(2)]
    for fit, place in zip(fits, saved, strict=True):
        linstat.save(fit, place)
    for sources in ([path, "y ~ gappy", "died ~ age"], saved):
        with pytest.raises(SystemExit, match="0"):
            run(["table", *map(str, sources), "--per", "age=10", "--stars", "-o", str(tmp_path / "t.tex")])
        assert capsys.readouterr().out.strip() == str(linstat.table(*fits, per={"age": 10}, stars=True))


def test_subgroups(trial):
    fit = linstat.logistic("died ~ sex * (region + age) + x", trial)
    figure, table = subgroups(Study(fit), "sex")
    rows = {row.cells[0]: row.cells[1:] for row in table.rows}
    tests = fit.anova(method="wald")["p"]
    assert_allclose([rows["region"][-1], rows["age"][-1]], tests[["sex:region", "sex:age"]], rtol=1e-7)
    west = fit.combine(f"sex[m] + sex[m]:region[west] + {trial['age'].mean():.17g} * sex[m]:age").iloc[0]
    assert_allclose([cell.value for cell in rows["west"][2:]], np.exp(west[["estimate", "lower", "upper"]]))
    for label, members in (("west", trial["region"] == "west"), ("up to 51", trial["age"] <= 51)):
        counts = trial[members].groupby("sex")["died"].agg(["sum", "size"])
        assert rows[label][:2] == [f"{events}/{n}" for events, n in counts.to_numpy()]
    assert len(figure.panels) == 1
    assert not list(subgroups(Study(fit), "x"))


def test_a_subgroup_with_one_arm_is_not_estimable(trial):
    data = pd.concat([trial.query("region != 'west'"), trial.query("region == 'west' and sex == 'f'")])
    _, table = subgroups(Study(linstat.ols("y ~ sex * region", data)), "sex")
    assert [cell if isinstance(cell, str) else cell.text for cell in table.rows[-1].cells[2:]] == [
        "0",
        "not estimable",
    ]


def test_a_panel_table_with_few_clusters(tmp_path):
    rng = np.random.default_rng(0)
    data = {"firm": np.arange(80) // 10, "year": np.arange(80) % 10, "x": rng.normal(size=80)}
    data["y"] = np.roll(data["x"], 1) + rng.normal(size=80)
    fit = linstat.ols("y ~ lag(x) | firm + year", data, id="firm", time="year", cluster="firm")
    made = linstat.table(fit, method="wild", stars=True, labels={"x": "Price"})
    assert made.numbers["p"].tolist() == fit.coefficients(method="wild")["p"].tolist()
    made.save(tmp_path / "table.tex")
    text = (tmp_path / "table.tex").read_text()
    assert "lag(Price)" in text and "Within R" in text and "Webb" in text and "\\midrule\nFixed" in text
    with pytest.raises(linstat.DataError, match="needs cluster in every fit"):
        linstat.table(fit, linstat.ols("y ~ x", data), method="wild")
