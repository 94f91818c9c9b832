"""A report as a paper in Word, and an author's own words in either form."""

import re

import docx
import numpy as np
import pytest

import linstat
from linstat.reporting.content import Figure, Paragraph, Table
from tests.reporting.pages import FITS, awkward, fit_of, report_of

NOTES = """First words, with **weight**. <script>alert(1)</script> {{ 7 * 7 }} ![x](https://example.org/x.png)

# Methods
Birds were [weighed](https://example.org) at the nest.

## Eligibility
1. Adults
2. Complete records

# 3. Cross check
Seen by a colleague.
"""


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes.md").write_text(NOTES, encoding="utf-8-sig")
    return tmp_path / "notes.md"


def styled(document, style):
    return [paragraph.text for paragraph in document.paragraphs if paragraph.style.name == style]


def test_a_paper_has_real_styles_and_captions(tmp_path, notes):
    fit = fit_of("ols")
    linstat.report(fit, tmp_path / "paper.docx", focus="species", text=notes, verify=False)
    document = docx.Document(str(tmp_path / "paper.docx"))
    assert styled(document, "Heading 1") == ["Summary", "Methods", "Results", "Appendix"]
    assert styled(document, "Heading 2")[:3] == ["Eligibility", "Statistical analysis", "Diagnostics"]
    assert styled(document, "List Number") == ["Adults", "Complete records"]
    captions = [text.partition(". ")[0] for text in styled(document, "Caption")]
    assert captions == ["Table 1", "Table 2", "Table 3", "Figure 1", "Figure 2", "Figure A1"]
    assert len(document.tables) == 3 and len(document.inline_shapes) == 3
    body, fields = " ".join(styled(document, "Body Text")), document.element.xpath("//w:instrText/text()")
    assert all(f"{caption} " in body for caption in captions[:-1])
    marks = document.element.xpath("//w:bookmarkStart/@w:name")
    assert [field.split()[1] for field in fields if "REF" in field] == marks[:-1]
    assert sum("SEQ" in field for field in fields) == len(captions)
    assert all(words in body for words in ("<script>alert(1)</script> {{ 7 * 7 }}", "Seen by a colleague."))
    assert "Not verified" in body and all(document.element.xpath("//wp:docPr/@descr"))
    assert f"{fit.coef['species[Gentoo]']:.1f}" in [cell.text for cell in document.tables[2].columns[1].cells]


@pytest.mark.parametrize("name", FITS)
def test_every_model_has_a_paper(name):
    sections = {section.name: section for section in report_of(name).paper.sections}
    assert {"methods", "results", "appendix"} <= sections.keys()
    assert {Table, Figure} <= {type(block) for block in sections["results"].blocks}
    assert any(isinstance(block, Table) for part in sections["appendix"].blocks for block in part.blocks)


@pytest.mark.filterwarnings("ignore:Glyph")  # where no font has Chinese
def test_hostile_names_stay_text_in_word(tmp_path):
    fit = linstat.ols("`@time` ~ `$x$ 50%_a` + 里程", awkward())
    linstat.report(fit, tmp_path / "a.docx", title="a\x1b<b>", verify=False)
    cells = [
        cell.text
        for table in docx.Document(str(tmp_path / "a.docx")).tables
        for cell in table.columns[0].cells
    ]
    assert cells.count("<script>alert(1)</script>") == 2  # in the sample's table, and among the estimates


def test_an_authors_words_stay_text_in_their_sections(notes):
    html = linstat.report(
        linstat.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}), text=notes, verify=False
    ).html
    for section, words in [
        (
            "summary",
            "First words, with <strong>weight</strong>. &lt;script&gt;alert(1)&lt;/script&gt; {{ 7 * 7 }}",
        ),
        ("methods", "Birds were weighed (https://example.org) at the nest."),
        ("cross-check", "Seen by a colleague."),
    ]:
        assert re.search(rf'<section id="{section}">\s*<h\d>.*</h\d>\s*<p>{re.escape(words)}', html), section
    assert '="https://' not in html and "<li>Adults</li>" in html and "<span>--text notes.md</span>" in html
    assert str(notes.parent) not in html


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# Mehtods\nWords.", "'Mehtods' in notes.md names no section"),
        ("é".encode("utf-16"), "UTF-8"),
        (None, "cannot be read"),
    ],
)
def test_bad_text_is_refused_before_anything_is_written(tmp_path, content, message):
    if content:
        (tmp_path / "notes.md").write_bytes(content)
    with pytest.raises(linstat.DataError, match=message):
        linstat.report(fit_of("ols"), tmp_path / "paper.docx", text=tmp_path / "notes.md")
    assert not (tmp_path / "paper.docx").exists()


def test_the_text_is_never_overwritten(notes):
    with pytest.raises(linstat.DataError, match="never overwritten"):
        linstat.report(fit_of("local"), text=notes, tables=notes, verify=False)
    assert notes.read_text(encoding="utf-8-sig") == NOTES


def test_a_cohort_paper_has_what_a_referee_asks_for(tmp_path):
    rng = np.random.default_rng(0)
    data = {name: rng.choice(["no", "yes"], 300) for name in ("quit", "male")}
    data |= {"age": rng.normal(50, 9, 300), "died": np.arange(300) < 70}
    fits = [linstat.logistic(f"died ~ quit{more}", data) for more in ("", " + male", " * male + age")]

    def words(paper):
        return " ".join(str(block.text) for block in paper.walk() if isinstance(block, Paragraph))

    nested = linstat.report(linstat.compare(*fits), focus="quit", verify=False).paper
    first = next(block for block in nested.walk() if isinstance(block, Table))
    assert first.title == "Characteristics of the sample, by quit"
    assert words(nested).count("maximum likelihood") == 1

    said = words(linstat.report(fits[-1], focus="quit", verify=False).paper)
    assert "300 observations, with 70 events" in said
    p = fits[-1].coefficients().loc["quit[yes]:male[yes]", "p"]
    assert f"between subgroups gave p = {p:.3f} for male." in said

    modified = linstat.glm(
        "died ~ quit + age", data | {"died": 1 * data["died"]}, family="poisson", cov="HC0"
    )
    said = words(linstat.report(modified, focus="quit", verify=False).paper)
    assert all(part in said for part in ("70 events", "the risk of having died", "risk difference"))
    assert not any(part in said for part in ("zeros", "counts vary", "mean difference"))

    for shown, is_turned in ((fits, True), (fits[:1], False)):
        linstat.table(shown, p=True).save(tmp_path / "table.docx")
        (page,) = docx.Document(tmp_path / "table.docx").sections
        assert (page.page_width > page.page_height) == is_turned
