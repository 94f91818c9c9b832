import re
from dataclasses import replace
from xml.etree import ElementTree

import docx
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import linstat
from linstat.models.text import plain
from linstat.reporting.content import Column, Page, Panel, Section, Table
from linstat.reporting.exports.document import Document
from linstat.reporting.exports.latex import OTHER_SCRIPTS
from linstat.reporting.figures import marks
from linstat.reporting.figures.drawing import compose, image
from tests.reporting.pages import LEVELS, fit_of, report_of


def test_csv_keeps_every_digit_and_names_every_row(tmp_path):
    paths = report_of("multinomial").save_tables(tmp_path / "out.csv")
    assert len(paths) == len(report_of("multinomial").tables)
    table = pd.read_csv(tmp_path / "out-estimates.csv", index_col=0, engine="pyarrow")
    assert table.index[-1] == "Gentoo against Adelie: bill_length_mm"
    assert table["Estimate"].tolist() == fit_of("multinomial").coef.tolist()
    report_of("comparison").save_tables(tmp_path / "both.csv", "estimates")
    both = pd.read_csv(tmp_path / "both.csv", index_col=0)
    assert both.loc["species: Gentoo (SE)", "Model 2"] == pytest.approx(fit_of("ols").se.iloc[-1])


def test_no_csv_cell_is_a_spreadsheet_formula(tmp_path):
    for path in report_of("awkward").save_tables(tmp_path / "out.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
        texts = cells[pd.to_numeric(cells, errors="coerce").isna()]
        assert not texts.str.startswith(("=", "+", "-", "@")).any()
    assert "'@time" in (tmp_path / "out-numbers.csv").read_text("utf-8")


def test_markdown_and_word_give_back_the_names(tmp_path):
    report = report_of("awkward")
    (path,) = report.save_tables(tmp_path / "out.md", "estimates")
    tokens = MarkdownIt().enable("table").parse(path.read_text("utf-8"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline[1:] for child in children} == {"text"}
    assert set(map(plain, LEVELS)) <= {"".join(child.content for child in each).strip() for each in inline}
    (path,) = report.save_tables(tmp_path / "out.docx")
    tables = dict(zip(report.tables, docx.Document(str(path)).tables, strict=True))
    assert set(map(plain, LEVELS)) <= {row.cells[0].text.strip() for row in tables["estimates"].rows}


def test_latex_has_rules_and_runs_no_name(tmp_path):
    (path,) = report_of("awkward").save_tables(tmp_path / "out.tex", "estimates")
    latex = path.read_text("utf-8").removeprefix(OTHER_SCRIPTS)
    assert all(part in latex for part in (r"\toprule", r"\multicolumn{2}{c}{95\% CI}", r"\$x\$ 50\%\_a"))
    assert "\\input" not in latex and not re.search(r"(?<!\\)[%_$]|−", latex)
    assert {line.count("&") for line in latex.split("\\midrule")[1].splitlines() if "&" in line} == {6}


def test_a_long_table_is_cut_on_the_page_and_whole_in_a_file(tmp_path):
    table = Table(
        "long", "Long", [Column("Row", "text"), Column("Value")], [(f"r{i}", i) for i in range(450)]
    )
    document = Document(Page("Page", [Section("only", "Only", [table])]))
    assert "r399" in document.html and "r400" not in document.html and "Another 50 rows" in document.html
    assert "r449" in document.save_tables(tmp_path / "long.tex")[0].read_text()
    with pytest.raises(linstat.DataError, match="Did you mean 'long'"):
        document.save_tables(tmp_path / "long.md", "lung")


@pytest.mark.parametrize(("format", "start"), [("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_figures_are_saved_the_same_each_time(tmp_path, format, start):
    report = report_of("comparison")
    (first,), (second,) = (replace(report).save_figures(tmp_path / name, format) for name in "ab")
    assert first.name == f"forest.{format}" and first.read_bytes().startswith(start)
    assert first.read_bytes() == second.read_bytes()


def test_names_in_a_figure_are_its_text():
    svg = image(report_of("awkward").figures["predictions"].panels, "svg")
    texts = " ".join(ElementTree.fromstring(svg).itertext())
    assert all(name in texts for name in ("里程", "$x$ 50%_a", "<script>", "_a\\x1b"))


def test_a_large_scatter_is_small_and_keeps_its_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    x[7], y[7] = 9, -12
    panel = Panel(lambda axes: marks.cloud(axes, x, y), "")
    axes = compose([panel]).axes[0]
    assert [9, -12] in axes.lines[0].get_xydata().tolist() and axes.get_ylim()[0] < -12
    assert len(image([panel], "svg")) < 30_000


@pytest.mark.parametrize("name", ["awkward", "logistic"])
@pytest.mark.filterwarnings("ignore:Glyph")
def test_no_label_leaves_its_figure(name):
    figures = report_of(name).figures
    for panel in (panel for key in ("forest", "predictions") for panel in figures[key].panels):
        figure = compose([panel])
        box = figure.get_tightbbox()
        assert min(box.x0, box.y0, panel.width - box.x1, panel.height - box.y1) > -0.01
