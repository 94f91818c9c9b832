import re
import runpy
from html import unescape

import pandas as pd
import pytest

import linstat
from linstat.examples import catalogue, gallery
from linstat.models.catalogue import DERIVED


def code_blocks(html, label):
    return [
        unescape(text) for text in re.findall(rf">{label}</span><pre[^>]*><code>(.*?)</code>", html, re.S)
    ]


def linked_files(path):
    return set(re.findall(r'<a href="([^#"]+)"', path.read_text(encoding="utf-8")))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples") / "new"
    assert len(catalogue.write(None, folder)) == 14
    return folder


def test_the_index_links_every_page(folder):
    assert linked_files(folder / "textbook.html") == {f"lesson-{name}.html" for name in catalogue.LESSONS}


@pytest.mark.parametrize("name", catalogue.LESSONS)
def test_the_code_on_a_page_runs_alone_and_prints_what_the_page_shows(folder, name, tmp_path, capsys):
    html = (folder / f"lesson-{name}.html").read_text(encoding="utf-8")
    assert 'href="textbook.html"' in html
    script = "\n".join(code_blocks(html, "Python"))
    assert set(re.findall(r"\blinstat\.(\w+)", script)) <= {*linstat.__all__, "examples"}
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    with pd.option_context("display.width", 200, "display.max_columns", 20):
        runpy.run_path(tmp_path / "page.py")
    assert capsys.readouterr().out.split() == "\n".join(code_blocks(html, "Output")).split()
    assert "<img" in html


def test_the_gallery_has_a_verified_report_for_every_model(tmp_path, monkeypatch):
    assert {name.replace("-", "_") for name in gallery.EXHIBITS} >= set(DERIVED)
    monkeypatch.setattr(gallery, "FUNCTIONS", ["ols"])  # each derivation takes a thousand fits
    monkeypatch.setattr(catalogue, "LESSONS", {"logistic": catalogue.LESSONS["logistic"]})
    written = catalogue.write("gallery", tmp_path)
    assert sorted(path.name for path in written) == sorted(
        {"index.html", *linked_files(tmp_path / "index.html")}
    )
    assert {"logistic.html", "lesson-logistic.html", "ols-derivation.html"} < {path.name for path in written}
    for page in set(tmp_path.glob("*.html")) - {tmp_path / "index.html"}:
        assert linked_files(page) == {"index.html"} and page.stat().st_size < 6e5, page.name
    for name in gallery.EXHIBITS:
        html = (tmp_path / f"{name}.html").read_text(encoding="utf-8")
        assert 'class="notice agrees"' in html, name
        assert 'role="alert"' not in html, name
        assert str(tmp_path) not in html


def test_bad_names_and_folders_are_refused(tmp_path):
    with pytest.raises(linstat.DataError, match="Did you mean 'ridge'"):
        catalogue.write("rigde", tmp_path / "never")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(linstat.DataError, match="cannot go in"):
        catalogue.write("ridge", tmp_path / "file")
