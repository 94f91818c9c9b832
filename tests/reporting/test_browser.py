import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.reporting.pages import FITS, report_of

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
