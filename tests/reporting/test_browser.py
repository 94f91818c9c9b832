import re
import shutil

import docx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

import linstat
from linstat.reporting.figures.drawing import image
from tests.reporting.pages import FITS, report_of, simulated

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, and afterwards requires that it fetched nothing and raised nothing."""
    page, trouble = browser.new_page(), []
    path = tmp_path / "report.html"
    page.on(
        "request", lambda request: request.url.startswith((path.as_uri(), "data:")) or trouble.append(request)
    )
    page.on("console", lambda message: message.type != "error" or trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))

    def show(name):
        page.goto(report_of(name).save(path).as_uri())
        return page

    yield show
    page.close()
    assert not trouble


@pytest.mark.parametrize("name", FITS)
def test_the_page_fits_a_phone_and_a_desk(visit, name):
    page = visit(name)
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")


@pytest.mark.parametrize("name", ["awkward", "comparison"])
def test_axe_finds_nothing_serious(visit, name):
    page = visit(name)
    page.set_viewport_size({"width": 390, "height": 800})
    violations = Axe().run(page).response["violations"]
    assert [each["id"] for each in violations if each["impact"] in ("serious", "critical")] == []


def test_hostile_names_are_text(visit):
    page = visit("awkward")
    assert page.inner_text("h1") == "<i>运输</i>" and page.locator("script, i").count() == 0
    assert all(
        name in page.inner_text("#table-estimates") for name in ("<script>alert(1)</script>", '<b>"x"</b>')
    )


LEFT_EDGES = """(element, letters) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), edges = {};
    while (walker.nextNode()) for (const letter of letters) {
        const at = walker.currentNode.data.indexOf(letter), range = document.createRange();
        if (at < 0) continue;
        range.setStart(walker.currentNode, at);
        range.setEnd(walker.currentNode, at + 1);
        edges[letter] = range.getBoundingClientRect().left;
    }
    return letters.map(letter => edges[letter]);
}"""


def test_right_to_left_names_keep_their_order(browser, tmp_path):
    data = simulated().replace({"low": "אא 1", "Mid": "בב 2", "top": "גג"}).rename(columns={"g": "דד"})
    report = linstat.report(linstat.ols("y ~ דד", data), verify=False)
    page = browser.new_page()

    def reads(selector, letters, shown):
        element = page.locator(selector).filter(has_text=re.compile(f"{letters[0]}.*{letters[-1]}")).first
        edges = element.evaluate(LEFT_EDGES, list(letters))
        return "".join(letter for _, letter in sorted(zip(edges, letters, strict=True))) == shown

    page.set_content(report.html)
    assert reads("#table-means th", "א1−ב", "1א−ב") and reads("#table-main th", "דב", "דב")
    page.set_content(image(report.figures["forest"], "svg").decode())
    assert reads("text", "דב", "דב")
    for suffix in ("csv", "md", "docx"):
        (path,) = report.save_tables(tmp_path / f"means.{suffix}", "means")
        if suffix == "docx":
            lines = [row.cells[0].text for row in docx.Document(str(path)).tables[0].rows]
        else:
            lines = path.read_text("utf-8").splitlines()
        page.set_content("".join(f'<p dir="auto">{line}</p>' for line in lines))
        assert reads("p", "א−ב", "א−ב")
    page.close()
