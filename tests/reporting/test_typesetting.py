"""Exports hold any name, and LaTeX's really compile where it is installed."""

import shutil
import subprocess
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest

import linstat
from linstat.diagnostics.remedies.commands import Call
from linstat.reporting.code.dialects.dialect import literal
from linstat.reporting.content import Column, Page, Section, Table
from linstat.reporting.exports.document import Document
from linstat.reporting.exports.latex import OTHER_SCRIPTS, escaped, needs_fonts
from tests.reporting.pages import report_of
from tests.reporting.printed import statsmodels_faults


def latex_of(folder, names, note=""):
    table = Table("t", "Names", [Column("Name", "text"), Column("Value")], [(n, 1.5) for n in names], note)
    (path,) = Document(Page("Page", [Section("s", "S", [table])])).save_tables(folder / "tables.tex")
    return path.read_text("utf-8")


def compile_in(folder, engine="pdflatex", preamble=""):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not installed")
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{array,booktabs,longtable}}{preamble}"
        r"\begin{document}\input{tables}\end{document}"
    )
    subprocess.run(
        [engine, "-interaction=batchmode", "-halt-on-error", "paper"], cwd=folder, capture_output=True
    )
    log = (folder / "paper.log").read_text(errors="replace")
    assert "Output written" in log and "Missing character" not in log, log[-1500:]


def test_every_character_that_is_spelt_compiles_with_no_package(tmp_path):
    spelt = [c for c in map(chr, range(0x2300)) if not needs_fonts(escaped(c))]
    assert set("ęÞĐ«ßłőșσΔ≤−×²₂€") <= set(spelt)
    latex = latex_of(tmp_path, ["".join(spelt[at : at + 8]) for at in range(0, len(spelt), 8)])
    assert not latex.startswith("%") and r"\endhead" in latex
    compile_in(tmp_path)


def test_a_reports_tables_compile(tmp_path):
    (path,) = report_of("ols").save_tables(tmp_path / "tables.tex")
    assert path.read_text("utf-8").isascii()
    compile_in(tmp_path)


def test_another_script_is_kept_and_the_file_says_what_it_needs(tmp_path):
    latex = latex_of(tmp_path, ["Возраст", "Đà Nẵng"])
    assert latex.startswith(OTHER_SCRIPTS) and "Возраст" in latex
    compile_in(tmp_path, "xelatex", r"\usepackage{fontspec}\setmainfont{DejaVu Serif}")


def test_a_long_name_breaks_at_its_punctuation(tmp_path):
    name = "systolic_blood_pressure_at_baseline"
    assert escaped(name).replace(r"\_\allowbreak{}", "_") == name
    assert "Donaudampfschifffahrtsgesellschaft" in latex_of(
        tmp_path, ["a"], "Donaudampfschifffahrtsgesellschaft"
    )


def test_characters_that_xml_forbids_are_spelt_out(small, tmp_path):
    odd = "\ufffe\uffff\x01"
    data = pd.concat([small] * 3).assign(g=lambda d: d.g + odd + "!").rename(columns={"x": f"x{odd}x"})
    report = linstat.report(linstat.ols(f"y ~ `x{odd}x` + g", data), verify=False)
    assert not set(odd) & set(report.html)
    for path in report.save_figures(tmp_path):
        ElementTree.parse(path)
    (path,) = report.save_tables(tmp_path / "tables.docx")
    cells = [cell.text for table in docx.Document(str(path)).tables for cell in table.columns[0].cells]
    assert r"x\ufffe\uffff\x01x" in cells


def test_printed_code_names_a_control_character_and_still_runs(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "x\x1b\x9b\u202ex"
    data = small.assign(g=small.g + name + small.g).rename(columns={"x": name})
    fit = linstat.ols(f"y ~ `{name}` + g", data)
    assert not statsmodels_faults(fit)
    assert all(text.isprintable() for text in (Call.of(fit).command(), Call.of(fit).python(), literal(name)))


@pytest.mark.parametrize("count", [1, 3])
def test_intervals_go_below_where_they_would_wrap(count, small, tmp_path):
    fits = [linstat.ols("I(-y / 30) ~ x + g", small)] * count
    text = linstat.table(fits, uncertainty="interval", p=True).save(tmp_path / "tables.tex").read_text()
    assert "p{" not in text.replace("smallskip{", "") and (r"In brackets are 95\%" in text) == (count == 3)
    compile_in(tmp_path)
    assert "Overfull" not in (tmp_path / "paper.log").read_text()
