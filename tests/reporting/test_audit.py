"""The auditor finds nothing on any model's report, and each of its rules can fail."""

import re

import pytest

import linstat
from linstat.models.catalogue import DERIVED
from tests.reporting import auditor, phrases
from tests.reporting.pages import FITS, fit_of, report_of, simulated
from tests.reporting.reader import Range, number


@pytest.mark.parametrize("name", FITS)
def test_a_report_does_not_contradict_itself(name):
    assert auditor.audit(report_of(name).html) == []


def test_every_model_is_audited():
    """Those with absorbed effects are audited with their own pages."""
    assert {fit_of(name).spec.name for name in FITS if name != "comparison"} == set(DERIVED)


def test_the_auditor_knows_the_words_that_pages_use():
    """Else a sentence that is reworded would escape it in silence."""
    pages = [auditor.Page(report_of(name).html) for name in FITS]
    sentences = [sentence for sentences, _ in phrases.QUANTITIES for sentence in sentences]
    sentences += [sentence for sentence, *_ in (*phrases.SUPERLATIVES, *phrases.QUOTATIONS)]
    cells = [cell for _, cells in phrases.QUANTITIES for cell in cells]
    assert [each for each in sentences if not any(page.find(each) for page in pages)] == []
    assert [each for each in cells if not any(page.table(each[0]).cell(*each[1:]) for page in pages)] == []


def test_nor_does_one_at_another_level_with_no_checks():
    report = linstat.report(fit_of("counts"), level=0.8, verify=False)
    assert auditor.audit(report.html) == []


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("twice ~ x", {}),
        ("y ~ x + C(person)", {"cluster": "person"}),
        ("y ~ x + I(hour == 0)", {"cov": "HC3"}),
    ],
)
def test_nor_does_one_that_lacks_some_tests(formula, options):
    report = linstat.report(linstat.ols(formula, simulated(), **options), verify=False)
    assert auditor.audit(report.html) == []


def test_a_number_stands_for_all_that_round_to_it():
    assert number("−1,234.5") == pytest.approx(Range(-1234.55, -1234.45))
    assert number("1.2×10⁻⁵") == pytest.approx(Range(1.15e-5, 1.25e-5))
    assert number("78.3%") == pytest.approx(Range(0.7825, 0.7835))
    assert number("<0.001") == (0, 0.001) and number("reference") is None


def cell(table, text):
    """A pattern for the first cell of a table that holds this text."""
    return rf'(id="table-{table}".*?>){text}(?=</t)'


MUTATIONS = {
    auditor.one_value_for_a_quantity: [
        ("ols", "(accounts for )78.3", "78.9"),
        ("ols", r"(\(VIF )4.5", "4.2"),
        ("ols", r"(a shift of )0\.37", "0.31"),
        ("ols", "(included )342", "344"),
        ("ols", "(squared error goes from )373", "363"),
        ("logistic", r"(ROC curve is )0\.9", "0.8"),
        ("ridge", r"(At k = )0\.01", "0.02"),
        ("lda", r"(it classifies )95\.9", "96.2"),
    ],
    auditor.estimates_are_restated_as_they_are: [
        ("ols", r"(\(difference )267", "276"),
        ("ols", r"(79 to 454, p = )0\.005", "0.015"),
        ("ols", cell("main", "266.8"), "276.8"),
        ("ols", cell("without-influential-rows", "57.7"), "75.7"),
        ("logistic", r"(odds ratio )1\.69", "1.59"),
        ("logistic", cell("ratios", "7.58"), "7.85"),
    ],
    auditor.a_number_has_one_step: [
        ("logistic", "(increase of )100 in body", "1,000 in body"),
        ("logistic", '(id="table-ratios".*?body_mass_g), per 100', ""),
        ("logistic", '(id="table-effects".*?)per 100', "per unit"),
        ("logistic", "(Forest plot.*?per )100", "500"),
    ],
    auditor.arithmetic_holds: [
        ("ols", cell("estimates", "95.3"), "59.3"),
        ("ols", cell("fit", "5,031.5"), "5,029.5"),
    ],
    auditor.intervals_agree_with_p_values: [
        ("ols", cell("means", "77"), "−18"),
        ("ols", cell("estimates", "0.005"), "0.055"),
        ("ols", cell("estimates", "46.75"), "36.75"),
        ("ols", "(body_mass_g is )lower when", "not clearly higher or lower when"),
        ("ols", "(The model )fits better than", "is not clearly better than"),
        ("ols", "(40.7, )95%", "90%"),
        ("logistic", cell("ratios", "4.76"), "0.76"),
    ],
    auditor.superlatives_are_so: [
        ("ols", "()For comparison,", "At most,"),
        ("ols", cell("robust", "1.01"), "1.21"),
        ("ols", cell("variance-inflation", "1.46"), "2.46"),
        ("ols", r"()a shift of 0\.37", "none moves by more, at most 0.30"),
        ("ridge", r"(inflation factor is )1\.0", "0.9"),
        ("comparison", "()Model 2 has the lowest", "Model 1 has the lowest"),
    ],
    auditor.no_blank_without_a_reason: [
        ("ols", cell("prediction", "0.778"), ""),
        ("ols", cell("robust", "0.95"), "–"),
        ("ols", "() A mean is not tested, so its p is blank.", ""),
    ],
    auditor.verdict_matches_the_findings: [
        ("ols", '(<h3>[^<]*<span class="status )ok">ok', 'concern">concern'),
        ("ols", "(None of the <a[^>]*>)7", "8"),
        ("ols", "(which raised )1 note", "nothing"),
        ("ridge", '(<p class="notice )concern', "ok"),
        ("ridge", "(raised concerns about )nonlinearity", "outliers"),
    ],
    auditor.verdict_matches_the_checks: [
        ("ols", '(checks agree. )The <a href="#likelihood">derivation</a>', "The derivation"),
        ("ols", '(<td><span class="status )agrees">agrees', 'disagrees">disagrees'),
        ("ols", "(<strong>)Verified", "Not verified"),
        ("comparison", r"(All )\d+ checks", "7 checks"),
    ],
    auditor.nothing_is_raw_or_broken: [
        ("ols", cell("fit", "375.5"), "nan"),
        ("ols", "(diagnostics asked )7 questions", "1 checks"),
        ("ols", '(href="#)estimates', "nowhere"),
        ("ols", '(id=")results', "methods"),
    ],
}


@pytest.mark.parametrize("rule", auditor.RULES, ids=lambda rule: rule.__name__)
def test_each_rule_can_fail(rule):
    for name, pattern, wrong in MUTATIONS[rule]:
        html, changes = re.subn(pattern, rf"\g<1>{wrong}", report_of(name).html, count=1, flags=re.S)
        assert changes and list(rule(auditor.Page(html))), pattern
