"""Tests of whole formula terms: analysis of variance and of deviance."""

from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.core.progress import announce
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.design import Design, Term
from linstat.inference.estimate import Estimate
from linstat.inference.restriction import Restriction, Test, test
from linstat.inference.sandwich import covariance_of
from linstat.solvers.glm import solve_glm


def depends_on_coding(design: Design) -> bool:
    """Whether type III tests need the fit again with sum-to-zero contrasts."""
    return any(len(term.factors) > 1 for term in design.terms) and design.sum_coded() != design.layout


def anova(estimate: Estimate, rows: Rows | None, type: int, method: str) -> pd.DataFrame:
    """A row a term. Type 1 is sequential, 2 respects marginality, and 3 tests each term given all others."""
    if type not in (1, 2, 3):
        raise DataError(f"type is {type!r}, but must be 1, 2 or 3.")
    design = estimate.design
    if type == 3 and rows is not None and depends_on_coding(design):
        estimate, rows = _sum_coded(estimate, rows)
    solution, tests = estimate.solution, []
    for place, term in enumerate(design.terms):
        announce(f"Testing {term.label}")
        if type == 1:
            absent = list(design.terms[place + 1 :])
        else:
            absent = [other for other in design.terms if type == 2 and set(other.factors) > set(term.factors)]
        held = Restriction.without(solution, _columns([*absent, term]))
        given = Restriction.without(solution, _columns(absent)) if absent else None
        tests.append(test(estimate, held, given, rows, method))
    return _table(estimate, tests, method)


def overall_test(estimate: Estimate) -> Test:
    """The Wald test of everything but the constant."""
    model = estimate.solution.model
    slopes = np.eye(model.basis.rank)[int(model.basis.has_constant) :]
    return test(
        estimate, Restriction.of(estimate.solution, model.for_each_predictor(slopes)), None, None, "wald"
    )


def _columns(terms: list[Term]) -> Array:
    return np.concatenate([np.arange(term.span.start, term.span.stop) for term in terms])


def _sum_coded(estimate: Estimate, rows: Rows) -> tuple[Estimate, Rows]:
    old, covariance = estimate.solution, estimate.covariance
    rows = rows.map(lambda part: part, estimate.design.sum_coded())
    solution = solve_glm(rows, old.model.family, old.nobs, old.model.firth)
    robust = covariance_of(solution, rows, covariance.kind, covariance.lags)
    return replace(estimate, solution=solution, covariance=robust), rows


def _table(estimate: Estimate, tests: list[Test], method: str) -> pd.DataFrame:
    labels = [term.label for term in estimate.design.terms]
    table = pd.DataFrame(tests, pd.Index(labels, name="term"), Test._fields)
    gain, notes = table.pop("gain").astype(float), table.pop("note").dropna()
    least_squares = estimate.solution.model.family.is_least_squares
    if least_squares:
        table.insert(1, "sum_sq", gain)
    if least_squares or method == "lr":  # partial eta squared, and its counterpart in deviance
        table["effect_size"] = gain / (gain + estimate.solution.deviance)
    table.attrs = {
        "method": describe_test(estimate, method),
        "notes": [f"No test of {label}: {note}." for label, note in notes.items()],
    }
    return table


def describe_test(estimate: Estimate, method: str) -> str:
    """The name of a joint test, for a caption."""
    covariance, model = estimate.covariance, estimate.solution.model
    reference = "chi-square" if covariance.df == np.inf else f"F with {covariance.df:,.0f} denominator df"
    if covariance.is_robust:
        return f"Wald {reference}, from the {covariance.description} covariance"
    if model.family.is_least_squares:
        return reference
    name = {"wald": "Wald", "lr": "likelihood-ratio", "score": "score"}[method]
    return f"{'penalised ' * (model.firth and method != 'wald')}{name} {reference}"
