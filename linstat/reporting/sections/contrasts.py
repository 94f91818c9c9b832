"""Ratios that no single coefficient gives: along a curve, and within the strata of an interaction."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.content import Cell, Column, Content, Row, Table, emphasis
from linstat.reporting.figures.estimates import as_ratios, bases, interval_columns
from linstat.reporting.predictions import Input, predictor
from linstat.reporting.prose.numbers import exact
from linstat.reporting.sections.coefficients import NO_ERROR
from linstat.reporting.steps import steps
from linstat.reporting.study import Study

MOST_VARIABLES = 4


def ratios(study: Study[RegressionFit]) -> Iterator[Content]:
    fit, design = study.fit, study.fit.design
    kind, curves = fit.ratio_kind, bases(study)
    if kind is None or fit.family.has_classes:
        return
    partners: dict[str, str | None] = {}
    for term in design.terms:
        plain = all(design.variables[name].width == 1 for name in term.variables)
        if plain and (len(term.variables) > 1 or design.names[term.start] in curves):
            for name in term.variables:
                partners[name] = partners.get(name) or next((n for n in term.variables if n != name), None)
    names = list(partners)
    rows = [row for name in names[:MOST_VARIABLES] for row in _rows(study, name, partners[name])]
    if not rows:
        return
    note = (
        "Each is from a combination of coefficients, with its Wald interval. A number is shown at its 10th, "
        "50th and 90th percentiles, and a factor at up to five of its commonest levels. Other variables are "
        "at their median or commonest level."
    )
    if rest := names[MOST_VARIABLES:]:
        note += f" There is no room for {listing(map(study.label, rest), most=4)}."
    columns = [
        Column("Change", "text"),
        Column(kind.capitalize()),
        *interval_columns(study),
        Column("p", "p"),
    ]
    title = f"{kind.capitalize()}s along curves and within strata"
    yield Table("contrasts", title, columns, rows, note).explaining(NO_ERROR)


def _rows(study: Study[RegressionFit], name: str, partner: str | None) -> Iterator[Row]:
    """Some values of a variable against its first level or its median, at each of its partner's."""
    typical, moved = study.once(predictor), Input(name)
    stops = typical.stops(moved)
    base = stops[0] if typical.is_discrete(moved) else typical.typical[name]
    changes = {
        f"{typical.spell(moved, to)} vs {typical.spell(moved, base)}": to for to in stops[stops != base]
    }
    if not typical.is_discrete(moved) and _is_straight(study, name):
        step = study.once(steps).numbers.get(name, 1)
        changes = {f"per {'unit' if step == 1 else exact(step)}": base + step}
    strata = [{Input(partner): value} for value in typical.stops(Input(partner))] if partner else [{}]
    for held in strata if len(stops) > 1 else ():
        where = "".join(f", where {study.label(by.name)} is {typical.spell(by, held[by])}" for by in held)
        yield Row([study.label(name) + where], "heading")
        for change, value in changes.items():
            pair = {moved: np.array([base, value])} | {by: np.repeat(held[by], 2) for by in held}
            yield Row([change, *_ratio(study, pair)], "member")


def _is_straight(study: Study[RegressionFit], name: str) -> bool:
    """Whether a step has the same effect wherever it starts."""
    design = study.fit.design
    terms = [term for term in design.terms if name in term.variables]
    return all(name in term.factors and len(term.factors) == len(term.variables) for term in terms)


def _ratio(study: Study[RegressionFit], pair: dict[Input, np.ndarray]) -> list[Cell]:
    """Of the second of two rows to the first."""
    solution, signs = study.fit.solution, np.array([-1.0, 1.0])
    with np.errstate(all="ignore"):  # a combination that no row has may be outside a function's domain
        block = study.once(predictor).block(pair)
        panel, eta = solution.model.predictor(block, solution.gamma)
        if not (np.isfinite(eta).all() and solution.model.basis.estimable(block).all()):
            return [emphasis("not estimable")]
    table = study.fit.estimate.table(
        np.atleast_1d(signs @ eta), panel.back(signs)[None], study.level, pd.RangeIndex(1)
    )
    record = table.iloc[0]
    return [*as_ratios(record, "estimate", "lower", "upper"), record["p"]]
