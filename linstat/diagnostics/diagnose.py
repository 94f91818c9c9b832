"""The questions that are asked of a fit. A new one is a file with an `ask` function, and a line here."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linstat.core.errors import listing
from linstat.core.system.progress import announce
from linstat.core.system.threads import single_threaded_blas
from linstat.diagnostics.evidence.examination import Unanswerable, once
from linstat.diagnostics.evidence.holdout import Holdout
from linstat.diagnostics.finding import NO_REMEDY, Finding, Findings
from linstat.models.adoption.subject import as_fit
from linstat.models.catalogue import located
from linstat.models.fit import Fit


class Question(NamedTuple):
    name: str
    """Of its finding."""
    function: str
    """Given a fit, it gives a finding, or None if the question means nothing for the fit."""
    text: str


_OUTLIERS = "Do a few rows drive the predictions?"
QUESTIONS = {
    "nonlinearity": Question(
        "nonlinearity", "questions.nonlinearity:ask", "Does the formula miss a curve or an interaction?"
    ),
    "influence": Question("influence", "questions.influence:ask", "Do a few rows drive the estimates?"),
    "unequal_variance": Question(
        "unequal_variance", "questions.variance:ask", "Is the residuals' spread the same everywhere?"
    ),
    "non_normality": Question(
        "non_normality", "questions.normality:ask", "Are the errors close enough to normal?"
    ),
    "overdispersion": Question(
        "overdispersion", "questions.dispersion:ask", "Do the counts vary as much as the model says?"
    ),
    "excess_zeros": Question(
        "excess_zeros", "questions.zeros:ask", "Are there as many zeros as the model expects?"
    ),
    "censoring": Question("censoring", "questions.limits:censoring", "Does the response pile up at a limit?"),
    "ratings": Question("ordered_response", "questions.limits:ratings", "Is the response ordinal?"),
    "autocorrelation": Question(
        "autocorrelation", "questions.autocorrelation:ask", "Are neighbouring errors correlated?"
    ),
    "collinearity": Question("collinearity", "collinearity:ask", "Are the predictors collinear?"),
    "few_events": Question(
        "few_events", "questions.events:ask", "Are there enough events for the coefficients?"
    ),
    "extreme_weights": Question(
        "extreme_weights", "questions.weights:ask", "Do a few large sampling weights drive the estimates?"
    ),
    "few_clusters": Question("few_clusters", "questions.clusters:ask", "Are there enough clusters?"),
    "normalisation": Question(
        "normalisation", "likelihood.normalisation:ask", "Does the density integrate to 1?"
    ),
    "distribution": Question(
        "distribution", "likelihood.distribution:ask", "Does the response follow the model's distribution?"
    ),
    "proportional_odds": Question(
        "proportional_odds", "likelihood.proportional_odds:ask", "Are the slopes the same at every cutpoint?"
    ),
    "count_frequencies": Question(
        "count_frequencies", "likelihood.frequencies:ask", "Is each count as frequent as the model expects?"
    ),
    "likelihood_influence": Question(
        "influence", "likelihood.influence:ask", "Do a few rows drive the estimates?"
    ),
    "within_variation": Question(
        "within_variation", "absorbed.groups:variation", "Do the terms vary within enough groups?"
    ),
    "dependent_errors": Question(
        "dependent_errors", "absorbed.groups:dependence", "Do the standard errors need clustering?"
    ),
    "influential_group": Question(
        "influential_group", "absorbed.groups:influence", "Does one group drive the estimates?"
    ),
    "curvature": Question("curvature", "absorbed.specification:curvature", "Does the formula miss a curve?"),
    "lagged_response": Question(
        "lagged_response", "absorbed.specification:lagged_response", "Is the lagged response's slope biased?"
    ),
    "linked_effects": Question(
        "linked_effects", "absorbed.specification:links", "Can the fixed effects be compared?"
    ),
    "unpenalised_curves": Question(
        "nonlinearity", "penalised.unpenalised:curves", "Does the formula miss a curve?"
    ),
    "unpenalised_counts": Question(
        "overdispersion", "penalised.unpenalised:counts", "Do the counts vary as a Poisson's do?"
    ),
    "shrinkage": Question(
        "collinearity", "penalised.shrinkage:ask", "Has the penalty stabilised the estimates?"
    ),
    "selection": Question(
        "unstable_selection", "penalised.selection:ask", "Would the same terms be selected?"
    ),
    "unequal_covariances": Question(
        "unequal_covariances", "questions.covariances:ask", "Do the classes share one covariance?"
    ),
    "smoothing": Question("smoothing", "questions.bandwidth:ask", "Is the neighbourhood the right size?"),
    "local_spread": Question(
        "unequal_variance", "questions.bandwidth:spread", "Is the residuals' spread the same everywhere?"
    ),
    "penalised_outliers": Question("influence", "questions.outliers:of_penalised", _OUTLIERS),
    "class_outliers": Question("influence", "questions.outliers:of_discriminant", _OUTLIERS),
    "local_outliers": Question("influence", "questions.outliers:of_local", _OUTLIERS),
    "overfitting": Question(
        "overfitting", "accuracy.overfitting:ask", "Does the fit predict new rows as well as its own?"
    ),
    "calibration": Question(
        "calibration", "accuracy.calibration:ask", "Do outcomes happen as often as predicted?"
    ),
    "repeated_ids": Question("repeated_ids", "questions.ids:ask", "Are rows that share an id independent?"),
    "missing_data": Question(
        "missing_data", "questions.missing:ask", "Could the dropped rows change the answer?"
    ),
    "missing_random_slope": Question(
        "missing_random_slope", "mixed.formula:slopes", "Does a slope differ between groups?"
    ),
    "within_between": Question(
        "within_between",
        "mixed.formula:within_and_between",
        "Is a slope the same within groups as between them?",
    ),
    "influential_groups": Question(
        "influential_groups", "mixed.influence:groups", "Does one group drive the estimates?"
    ),
    "few_groups": Question("few_groups", "mixed.groups:few", "Are there enough groups?"),
    "non_normal_effects": Question(
        "non_normal_effects", "mixed.groups:normality", "Are the groups' effects close enough to normal?"
    ),
    "singular_fit": Question(
        "singular_fit", "mixed.groups:singular", "Do the data support every random term?"
    ),
    "approximation": Question(
        "approximation", "mixed.groups:approximation", "Is the likelihood integrated accurately?"
    ),
}
QUESTIONS |= {
    f"mixed_{key}": QUESTIONS[usual]._replace(function=f"mixed.{function}")
    for key, usual, function in (
        ("curves", "nonlinearity", "formula:curves"),
        ("influence", "influence", "influence:rows"),
        ("spread", "unequal_variance", "residuals:spread"),
        ("normality", "non_normality", "residuals:normality"),
        ("dispersion", "overdispersion", "residuals:dispersion"),
        ("zeros", "excess_zeros", "residuals:zeros"),
        ("autocorrelation", "autocorrelation", "residuals:autocorrelation"),
    )
}
"""A model's entry in `models.catalogue` says which are asked of it."""

OF_TEST_DATA = (
    Question(
        "test_data", "accuracy.transfer:ask", "Does the fit predict the test data as well as it should?"
    ),
    QUESTIONS["calibration"],
)
"""Asked of any model that has test data. Their functions take that too."""

SYMPTOMS = {
    "censoring": ("nonlinearity", "influence", "unequal_variance", "non_normality"),
    "count_frequencies": ("distribution", "influence"),
    "proportional_odds": ("distribution", "calibration"),
    "nonlinearity": (
        "influence",
        "unequal_variance",
        "non_normality",
        "overdispersion",
        "excess_zeros",
        "autocorrelation",
        "calibration",
    ),
    "unequal_variance": ("non_normality", "influence"),
    "overdispersion": ("influence",),
    "excess_zeros": ("influence",),
    "distribution": ("influence",),
    "missing_random_slope": ("influential_groups", "unequal_variance", "autocorrelation", "overdispersion"),
    "smoothing": ("unequal_variance", "influence"),
    "overfitting": ("calibration",),
    "unequal_covariances": ("calibration",),
    "test_data": ("calibration",),
}
"""The findings that each fault can cause by itself."""
_AS_CAUSE = {"test_data": "poor fit to the test data"}
SWAYED_BY_ROWS = (
    "distribution",
    "nonlinearity",
    "unequal_variance",
    "non_normality",
    "overdispersion",
    "excess_zeros",
)


def diagnose(fit: Any, test: Any = None) -> Findings:
    """Which problems matter for this fit, how much, and what to run next, the most consequential first.

    With `test` data, the predictions are judged on it too. A fitted statsmodels result is fitted again first.

    >>> import linstat
    >>> x = list(range(1, 13))
    >>> finding = diagnose(linstat.ols("y ~ x", {"x": x, "y": [v * v + v % 2 for v in x]}))[0]
    >>> finding.name, finding.severity, finding.remedy.python
    ('nonlinearity', 'concern', 'linstat.ols("y ~ x + I(x^2)", data)')
    """
    fit = as_fit(fit, "diagnose")
    _ = fit.rows  # they must be there and unchanged, even if the findings are remembered
    if test is not None and not isinstance(test, Holdout):
        test = Holdout.of(fit, test)
    with single_threaded_blas():  # the products are small, and a pass has threads of its own
        found = dict(_own_findings(fit))
        for question in OF_TEST_DATA if test else ():
            if finding := _answer(question, fit, test):
                found[question.name] = finding
    for name, finding in found.items():
        causes = [found[cause] for cause in SYMPTOMS if name in SYMPTOMS[cause] and cause in found]
        found[name] = _as_symptom(finding, [cause for cause in causes if cause.severity == "concern"])
    ranks = {"concern": 0, "note": 1, "ok": 2}
    return Findings(
        sorted(found.values(), key=lambda finding: (ranks[finding.severity], -finding.consequence))
    )


@once
def _own_findings(fit: Fit) -> dict[str, Finding]:
    """Those that rest on the fitted rows alone."""
    announce("Diagnosing")
    asked = {question.name: question for question in (QUESTIONS[key] for key in fit.spec.questions)}
    found = {name: finding for name, question in asked.items() if (finding := _answer(question, fit))}
    if (rows := found.get("influence")) and rows.severity == "concern" and rows.refit:
        for name in SWAYED_BY_ROWS:
            # Zeros that are in excess are bound to look like outliers.
            own = name == "excess_zeros" and not fit.rows.take(np.sort(rows.plot["positions"])).y.any()
            if name in found and found[name].severity == "concern" and not own:
                without = _answer(asked[name], rows.refit)
                found[name] = _unless_swayed(found[name], without, len(rows.plot["positions"]))
    return found


def _answer(question: Question, fit: Fit, *more: Any) -> Finding | None:
    try:
        finding = located("diagnostics", question.function)(fit, *more)
    except Unanswerable as reason:
        finding = Finding("note", f"Not checked: {str(reason).rstrip('.')}.", computed=False)
    if finding is None:
        return None
    return replace(
        finding,
        name=question.name,
        question=question.text,
        consequence=float(finding.consequence),
        remedy=finding.remedy.changed(purpose=question.name),
    )


def _unless_swayed(finding: Finding, without: Finding | None, rows: int) -> Finding:
    """A concern is the influential rows' own if little of it is left without them."""
    # Heavy tails and a fan are made of extreme rows, so what is left of them is bound to look milder.
    trimmed = finding.name == "non_normality" or (finding.name == "unequal_variance" and rows > 2)
    if without and without.consequence >= (0.5 if trimmed else 1):
        return finding
    message = f"{finding.message} It is not a concern once the influential rows are left out."
    return replace(finding, severity="note", message=message, remedy=NO_REMEDY, consequence=0.9)


def _as_symptom(finding: Finding, causes: list[Finding]) -> Finding:
    """A concern that another may have caused comes after it."""
    if finding.severity != "concern" or not causes:
        return finding
    names = listing((_AS_CAUSE.get(cause.name, cause.name.replace("_", " ")) for cause in causes), "or")
    ceiling = min(cause.consequence for cause in causes)
    return replace(
        finding,
        message=f"{finding.message} It may be a symptom of the {names}, so address that first.",
        consequence=min(finding.consequence, 1 + 0.99 * (ceiling - 1)),
    )
