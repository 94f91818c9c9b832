"""Every Python example in the README and the docs runs, page by page."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

import linstat

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    for table in (ROOT / "linstat" / "examples").rglob("*.csv"):
        shutil.copy(table, tmp_path)
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.S)))
    assert "linstat" in runpy.run_path(str(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:)([^)#\s]+)[^)]*\)", re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_lists_every_public_name():
    """`python docs/make_api.py` remakes it."""
    made = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    for page in (made, (ROOT / "docs" / "api.md").read_text("utf-8")):
        assert [name for name in linstat.__all__ if not re.search(rf"(### |`){name}\b", page)] == []
