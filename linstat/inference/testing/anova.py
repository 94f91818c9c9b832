"""Tests of whole formula terms: analysis of variance and of deviance."""

from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.core.compact import identity
from linstat.core.errors import DataError
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.design.design import Design, Term
from linstat.inference.covariances.sandwich import covariance_of
from linstat.inference.estimate import Estimate, spelt
from linstat.inference.testing.restriction import Restriction, Test, test
from linstat.solvers.parts import solve
from linstat.solvers.solution import GlmSolution


def depends_on_coding(design: Design) -> bool:
    """Whether type III tests need the fit again with sum-to-zero contrasts."""
    return any(
        any(len(term.factors) > 1 for term in part.terms) and part.layout.sum_coded() != part.layout
        for part in design.parts
    )


def anova(estimate: Estimate, rows: Rows | None, type: int, method: str) -> pd.DataFrame:
    """A test of each term. Type 1 is sequential, 2 respects marginality, and 3 allows for all others."""
    if type not in (1, 2, 3):
        raise DataError(f"type is {type!r}, but must be 1, 2 or 3.")
    design = estimate.design
    if type == 3 and rows is not None and depends_on_coding(design):
        estimate, rows = _sum_coded(estimate, rows)
    solution, tests = estimate.solution, []
    for owner, part in enumerate(design.parts):
        for place, term in enumerate(part.terms):
            announce(f"Testing {term.label}")
            if type == 1:
                absent = list(part.terms[place + 1 :])
            else:
                absent = [
                    other for other in part.terms if type == 2 and set(other.factors) > set(term.factors)
                ]
            held = Restriction.without(solution, _columns([*absent, term]), owner)
            given = Restriction.without(solution, _columns(absent), owner) if absent else None
            tests.append(test(estimate, held, given, rows, method))
    return _table(estimate, tests, method)


def overall_test(estimate: Estimate) -> Test:
    """The Wald test of everything but the constant."""
    slopes = estimate.solution.model.diagonal(lambda basis: identity(basis.rank)[int(basis.has_constant) :])
    return test(estimate, Restriction.of(estimate.solution, slopes), None, None, "wald")


def _columns(terms: list[Term]) -> Array:
    return np.concatenate([np.arange(term.span.start, term.span.stop) for term in terms])


def _sum_coded(estimate: Estimate, rows: Rows) -> tuple[Estimate, Rows]:
    old, covariance = estimate.solution, estimate.covariance
    layouts = [part.layout.sum_coded() for part in estimate.design.parts]
    rows = rows.map(lambda part: part, layouts[0])
    solution = solve(rows, old.model.family, layouts, old.nobs, old.model.firth)
    robust = covariance_of(solution, rows, covariance.kind, covariance.lags)
    return replace(estimate, solution=solution, covariance=robust), rows


def _table(estimate: Estimate, tests: list[Test], method: str) -> pd.DataFrame:
    solution = estimate.solution
    named = zip(solution.model.family.parts, estimate.design.parts, strict=True)
    labels = [(part.name, term.label) for part, own in named for term in own.terms]
    index = pd.MultiIndex.from_tuples(labels, names=["part", "term"])
    table = pd.DataFrame(tests, index if "part" in estimate.index.names else index.droplevel(), Test._fields)
    gain, notes = table.pop("gain").astype(float), table.pop("note").dropna()
    if estimate.covariance.small_sample is None:
        del table["denominator_df"]
    if solution.is_least_squares:
        table.insert(1, "sum_sq", gain)
    if isinstance(solution, GlmSolution) and (solution.is_least_squares or method == "lr"):
        table["effect_size"] = gain / (gain + solution.deviance)  # partial eta squared, or its counterpart
    table.attrs = {
        "method": describe_test(estimate, method),
        "notes": [f"No test of {spelt(label)}: {note}." for label, note in notes.items()],
    }
    return table


def describe_test(estimate: Estimate, method: str) -> str:
    """The name of a joint test, for a caption."""
    covariance, model = estimate.covariance, estimate.solution.model
    reference = "chi-square" if covariance.df == np.inf else f"F with {covariance.df:,.0f} denominator df"
    if covariance.small_sample is not None:
        reference = "F with Satterthwaite's denominator df"
    if covariance.is_robust:
        return f"Wald {reference}, from the {covariance.description} covariance"
    if estimate.solution.is_least_squares:
        return reference
    name = {"wald": "Wald", "lr": "likelihood-ratio", "score": "score"}[method]
    return f"penalised {name} {reference}" if model.firth and method != "wald" else f"{name} {reference}"
