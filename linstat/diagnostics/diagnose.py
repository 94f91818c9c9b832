"""The questions that are asked of a fit. A new one is a file with an `ask` function, and a line here."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import NamedTuple

from linstat.core.errors import listing
from linstat.core.progress import announce
from linstat.core.threads import single_threaded_blas
from linstat.diagnostics.evidence.examination import Unanswerable, once
from linstat.diagnostics.finding import NO_REMEDY, Finding, Findings
from linstat.models.fit import Fit


class Question(NamedTuple):
    name: str
    function: str
    """Given a fit, it gives a finding, or None if the question means nothing for the fit."""
    models: str
    text: str


_LIKELIHOOD = "ols logistic glm multinomial"
_PENALISED = "ridge lasso elastic_net"
_ALL = f"{_LIKELIHOOD} {_PENALISED} lda local"

QUESTIONS = (
    Question(
        "nonlinearity",
        "questions.nonlinearity:ask",
        _LIKELIHOOD,
        "Does the formula miss a curve or an interaction?",
    ),
    Question("influence", "questions.influence:ask", _LIKELIHOOD, "Do a few rows decide the estimates?"),
    Question(
        "unequal_variance",
        "questions.variance:ask",
        _LIKELIHOOD,
        "Is the residuals' spread the same everywhere?",
    ),
    Question(
        "non_normality", "questions.normality:ask", _LIKELIHOOD, "Are the errors close enough to normal?"
    ),
    Question(
        "overdispersion",
        "questions.dispersion:ask",
        _LIKELIHOOD,
        "Do the counts vary as much as the model says?",
    ),
    Question(
        "excess_zeros", "questions.zeros:ask", _LIKELIHOOD, "Are there as many zeros as the model expects?"
    ),
    Question(
        "autocorrelation", "questions.autocorrelation:ask", _LIKELIHOOD, "Are neighbouring errors correlated?"
    ),
    Question("collinearity", "collinearity:ask", _LIKELIHOOD, "Can the predictors be told apart?"),
    Question(
        "few_events", "questions.events:ask", _LIKELIHOOD, "Are there enough events for the coefficients?"
    ),
    Question("few_clusters", "questions.clusters:ask", _LIKELIHOOD, "Are there enough clusters?"),
    Question("nonlinearity", "questions.unpenalised:curves", _PENALISED, "Does the formula miss a curve?"),
    Question(
        "overdispersion", "questions.unpenalised:counts", _PENALISED, "Do the counts vary as a Poisson's do?"
    ),
    Question("collinearity", "questions.shrinkage:ask", "ridge", "Has the penalty steadied the estimates?"),
    Question(
        "unstable_selection",
        "questions.selection:ask",
        "lasso elastic_net",
        "Would the same terms be selected?",
    ),
    Question(
        "unequal_covariances", "questions.covariances:ask", "lda", "Do the classes share one covariance?"
    ),
    Question("smoothing", "questions.bandwidth:ask", "local", "Is the neighbourhood the right size?"),
    Question(
        "unequal_variance",
        "questions.bandwidth:spread",
        "local",
        "Is the residuals' spread the same everywhere?",
    ),
    Question(
        "influence",
        "questions.outliers:ask",
        f"{_PENALISED} lda local",
        "Do a few rows decide the predictions?",
    ),
    Question(
        "overfitting", "questions.overfitting:ask", _ALL, "Does the fit hold up on rows that it has not seen?"
    ),
    Question("calibration", "questions.calibration:ask", _ALL, "Do outcomes happen as often as predicted?"),
    Question("missing_data", "questions.missing:ask", _ALL, "Could the dropped rows change the answer?"),
)

SYMPTOMS = {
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
    "smoothing": ("unequal_variance", "influence"),
    "overfitting": ("calibration",),
    "unequal_covariances": ("calibration",),
}
"""The findings that each fault can cause by itself."""
SWAYED_BY_ROWS = ("nonlinearity", "unequal_variance", "non_normality", "overdispersion", "excess_zeros")


def diagnose(fit: Fit) -> Findings:
    """Which problems matter for this fit, how much, and what to run next, the most consequential first.

    >>> import linstat
    >>> x = list(range(1, 13))
    >>> finding = diagnose(linstat.ols("y ~ x", {"x": x, "y": [v * v + v % 2 for v in x]}))[0]
    >>> finding.name, finding.severity, finding.remedy.python
    ('nonlinearity', 'concern', 'linstat.ols("y ~ x + I(x^2)", data)')
    """
    _ = fit.rows  # they must be there and unchanged, even if the findings are remembered
    with single_threaded_blas():  # the products are small, and a pass has threads of its own
        return Findings(_findings(fit))


@once
def _findings(fit: Fit) -> tuple[Finding, ...]:
    announce("Diagnosing")
    asked = {question.name: question for question in QUESTIONS if fit.model in question.models.split()}
    found = {name: finding for name, question in asked.items() if (finding := _answer(question, fit))}
    if (rows := found.get("influence")) and rows.severity == "concern" and rows.refit:
        for name in SWAYED_BY_ROWS:
            if name in found and found[name].severity == "concern":
                without = _answer(asked[name], rows.refit)
                found[name] = _unless_swayed(found[name], without, len(rows.plot["positions"]))
    for name, finding in found.items():
        causes = [found[cause] for cause in SYMPTOMS if name in SYMPTOMS[cause] and cause in found]
        found[name] = _as_symptom(finding, [cause for cause in causes if cause.severity == "concern"])
    ranks = {"concern": 0, "note": 1, "ok": 2}
    return tuple(sorted(found.values(), key=lambda finding: (ranks[finding.severity], -finding.consequence)))


def _answer(question: Question, fit: Fit) -> Finding | None:
    try:
        finding = resolve_name(f"linstat.diagnostics.{question.function}")(fit)
    except Unanswerable as reason:
        finding = Finding("note", f"Not checked: {str(reason).rstrip('.')}.", computed=False)
    return finding and replace(
        finding, name=question.name, question=question.text, consequence=float(finding.consequence)
    )


def _unless_swayed(finding: Finding, without: Finding | None, rows: int) -> Finding:
    """A concern is the influential rows' own if little of it is left without them."""
    # Heavy tails and a fan are made of extreme rows, so what is left of them is bound to look milder.
    trimmed = finding.name == "non_normality" or (finding.name == "unequal_variance" and rows > 2)
    if without and without.consequence >= (0.5 if trimmed else 1):
        return finding
    message = f"{finding.message} It is no concern once the influential rows are left out."
    return replace(finding, severity="note", message=message, remedy=NO_REMEDY, consequence=0.9)


def _as_symptom(finding: Finding, causes: list[Finding]) -> Finding:
    """A concern that another may have caused comes after it."""
    if finding.severity != "concern" or not causes:
        return finding
    names = listing((cause.name.replace("_", " ") for cause in causes), "or")
    ceiling = min(cause.consequence for cause in causes)
    return replace(
        finding,
        message=f"{finding.message} It may be a symptom of the {names}, so mend that first.",
        consequence=min(finding.consequence, 1 + 0.99 * (ceiling - 1)),
    )
