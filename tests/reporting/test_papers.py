"""What reaches a paper: tables that fit their page, and hold only numbers that can be read."""

import shutil
import subprocess

import docx
import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.reporting.content import words
from linstat.reporting.exports.grid import full_rows

LABELS = {"x": "Systolic blood pressure at the first examination, seated and at rest (mmHg)"}
LABELS["person"] = "identifier_of_the_respondent_within_the_household_and_the_primary_sampling_unit"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, age, noise = rng.normal(size=(3, 400))
    event = rng.random(400) < 1 / (1 + np.exp(-x - age))
    columns = {"x": 100 * x, "age": age, "person": np.arange(400) % 40}
    return pd.DataFrame(columns | {"y": x + 2 * x**2 + noise, "event": event})


@pytest.fixture(scope="module")
def cohort(data):
    return linstat.report(linstat.logistic("event ~ x + ns(age, 3)", data), labels=LABELS, verify=False)


@pytest.fixture(scope="module")
def panel(data):
    fits = [linstat.ols(formula, data, cluster="person") for formula in ("y ~ x", "y ~ x + C(person)")]
    return linstat.report(linstat.compare(*fits), labels=LABELS, verify=False)


def first_cells(table):
    return [row.cells[0] for row in full_rows(table)]


def test_a_spline_has_no_odds_ratios(cohort, data):
    for name in ("main", "ratios", "profiles"):
        assert first_cells(cohort.tables[name]) == [LABELS["x"] + ", per 10"]
    assert "also has ns(age, 3)" in words(cohort.tables["ratios"].note)
    assert "ns(age, 3)[2]" in first_cells(cohort.tables["estimates"])
    assert "main" not in linstat.report(linstat.logistic("event ~ ns(age, 3)", data), verify=False).tables


def test_adjusted_ratios_have_their_p_values(cohort, data):
    expected = linstat.logistic("event ~ x + ns(age, 3)", data).coefficients()["p"]["x"]
    assert full_rows(cohort.tables["ratios"])[0].cells[4] == expected


def test_fixed_effects_take_one_row(panel):
    rows = [row.cells for row in full_rows(panel.tables["estimates"])]
    assert [f"{LABELS['person']} (fixed effects)", "No", "Yes"] in rows and len(rows) < 15
    assert "on the scale of y" in panel.tables["estimates"].note


def test_a_concern_gives_the_labels_of_its_names(data):
    page = linstat.report(linstat.ols("y ~ x + age", data), labels=LABELS, verify=False)
    assert all(f"x is “{LABELS['x']}”" in part for part in page.html.split('id="diagnostics"'))


def test_word_columns_hold_their_numbers(cohort, tmp_path):
    document = docx.Document(str(cohort.save_tables(tmp_path / "t.docx")[0]))
    placed = [
        (page, block)
        for page in document.sections
        for block in page.iter_inner_content()
        if isinstance(block, docx.table.Table)
    ]
    assert len(placed) == len(document.tables)
    for page, table in placed:  # a wide table's page is in landscape
        line = page.page_width.inches - page.left_margin.inches - page.right_margin.inches
        assert sum(column.width.inches for column in table.columns) < line + 0.01
        assert all(len(cell.paragraphs) == 1 for cell in table.rows[0].cells)
        for column, cell in zip(table.columns, table.rows[-1].cells, strict=True):
            digit = cell.paragraphs[0].runs[0].font.size.pt / 2
            assert column.width.pt - 10.8 > digit * max(map(len, cell.text.split()), default=0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_stays_within_its_margins(cohort, panel, tmp_path):
    cohort.save_tables(tmp_path / "a.tex")
    panel.save_tables(tmp_path / "b.tex")
    paper = r"\documentclass{article}\usepackage{array,booktabs,longtable}"
    paper += r"\begin{document}\input{a}\clearpage\input{b}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    run = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0 and b"Overfull" not in run.stdout, run.stdout.decode()


def test_ratios_along_a_curve_and_within_strata_are_those_of_other_codings(data):
    data = data.assign(treated=np.where(data["person"] < 20, "no", "yes"), sex=["f", "m"] * 200)
    fit = linstat.logistic("event ~ treated * sex + ns(age, 3)", data)
    rows = [row.cells for row in full_rows(linstat.report(fit, verify=False).tables["contrasts"])]
    place = [row[0] for row in rows].index
    men = linstat.logistic('event ~ treated * C(sex, reference="m") + ns(age, 3)', data).ratios()
    found = [cell.value for cell in rows[place("treated, where sex is m") + 1][1:4]]
    assert found == pytest.approx(men.loc["treated[yes]", ["estimate", "lower", "upper"]].tolist())
    ages = np.quantile(data["age"], [0.5, 0.9], method="inverted_cdf")
    chance = fit.predict({"age": ages, "sex": ["f", "f"], "treated": ["no", "no"]}).to_numpy()
    middle, high = chance / (1 - chance)
    assert rows[place("age") + 2][1].value == pytest.approx(high / middle)
