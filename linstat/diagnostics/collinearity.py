"""Do the predictors overlap so much that their coefficients cannot be told apart?

Of a likelihood with several parts, it is asked of the first.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import linalg

from linstat.core.errors import listing
from linstat.core.layout import Levels
from linstat.core.types import Array
from linstat.design.design import Term
from linstat.diagnostics.evidence.examination import Unanswerable, once
from linstat.diagnostics.finding import Finding, Remedy
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call, as_ridge
from linstat.diagnostics.wording import ratio_size
from linstat.models.parametric import ParametricFit
from linstat.models.regression.notes import alias_notes
from linstat.models.text import number

MATERIAL_INFLATION = 10**0.5
"""Of a standard error: a variance inflation factor of 10."""
NOTABLE_INFLATION = 5**0.5
PRECISE = 10
"""An estimate this many standard errors from zero is known to within a fifth, however it is inflated."""
MOST_COLUMNS = 2_000


def ask(fit: ParametricFit) -> Finding | None:
    groups = _variables(fit)
    tied = " ".join(alias_notes(fit.design, fit.solution.model.bases[0], "estimate"))
    if len(groups) < 2:
        return Finding("note", tied, consequence=0.5) if tied else None
    factors, partners = _by_term(fit) if groups == _terms(fit) else _inflation(_centred(fit)[0], groups)
    table, vague = _table(groups, factors), _imprecise(fit, groups)
    hurt = [name for name in vague if factors[name] >= MATERIAL_INFLATION]
    worst = max(hurt or factors, key=factors.__getitem__)
    size = _size(table.loc[worst])
    if factors[worst] < NOTABLE_INFLATION:
        message = f"The largest inflation is for {worst}, whose standard error is {size}."
        if tied:
            return Finding("note", f"{tied} {message}", consequence=0.5, table=table)
        return Finding("ok", message, table=table)
    sentences = [f"{worst} overlaps with {listing(partners[worst])}: its standard error is {size}."]
    if others := [name for name in hurt if name != worst]:
        sentences.append(f"That factor is above 3 for {listing(others, most=5)} too.")
    sentences.append(
        "Predictions are not harmed." if worst in vague else "It is precisely estimated even so."
    )
    message = " ".join([*sentences, tied]).strip()
    consequence = ratio_size(factors[worst], MATERIAL_INFLATION)
    if not hurt:
        return Finding("note", message, consequence=min(consequence, 0.9), table=table)
    remedy = _remedy(fit, groups, worst, partners[worst])
    sparing = {
        name: _remedy(fit, groups, worst, partners[worst], kept=name)
        for name in (worst, partners[worst][0])
        if remedy.call and not remedy.call.mentions(name)
    }
    return Finding("concern", message, remedy, consequence, table=table, sparing=sparing)


def _imprecise(fit: ParametricFit, groups: dict[str, list[int]]) -> list[str]:
    strength = np.abs(fit.estimate.coef) / np.where(fit.estimate.se > 0, fit.estimate.se, np.nan)
    shape = fit.family.parts[0].predictors, len(fit.design.names)
    strength = np.pad(strength, (fit.estimate.places.start, 0))
    strength = np.resize(np.nan_to_num(strength, nan=np.inf), shape).max(axis=0)
    return [name for name, columns in groups.items() if strength[columns].max() < PRECISE]


def _size(row: pd.Series) -> str:
    """A row of the finding's table in words, with the digits that the report's table has."""
    factor, gvif = (number(float(row[key]), 3) for key in ("se_factor", "gvif"))
    measure = f"VIF {gvif}" if row["df"] == 1 else f"GVIF {gvif} on {row['df']:,.0f} df"
    return f"{factor} times what it would be if the predictors were unrelated ({measure})"


@once
def inflation(fit: ParametricFit) -> pd.DataFrame:
    """Fox and Monette's generalised variance inflation factor of each term, as R's `car::vif` gives it.

    `se_factor` is GVIF^(1/(2·df)): how much wider the term's intervals are than with unrelated columns.

    >>> import linstat
    >>> data = {"y": [3, 5, 4, 8, 9, 8], "x": [1, 2, 3, 4, 5, 6], "z": [2, 1, 4, 3, 7, 5]}
    >>> inflation(linstat.ols("y ~ x + z", data)).round(2).loc["x"].to_dict()
    {'gvif': 2.68, 'df': 1.0, 'se_factor': 1.64}
    """
    return _table(_terms(fit), _by_term(fit)[0])


def _table(groups: dict[str, list[int]], factors: dict[str, float]) -> pd.DataFrame:
    df, each = np.array([len(columns) for columns in groups.values()]), np.array(list(factors.values()))
    with np.errstate(over="ignore"):
        table = {"gvif": each ** (2 * df), "df": df, "se_factor": each}
    return pd.DataFrame(table, pd.Index(list(groups), name="term"))


def condition_indices(fit: ParametricFit) -> pd.DataFrame:
    """Belsley's indices of the columns scaled to unit length, with each coefficient's variance shared out.

    No change of units alters them. An index above 30 on which two coefficients load marks a near dependency.
    """
    known = fit.solution.model.bases[0].kept
    root = _root(fit)[:, known]
    _, sizes, axes = np.linalg.svd(root / np.linalg.norm(root, axis=0))
    parts = (axes / sizes[:, None]) ** 2
    index = pd.Index(sizes[0] / sizes, name="condition_index")
    return pd.DataFrame(parts / parts.sum(axis=0), index, np.array(fit.design.names)[known])


def _root(fit: ParametricFit) -> Array:
    """F with F′F = X′WX. Where the model spans a constant, the first row alone holds the columns' means."""
    model = fit.solution.model
    basis, spans = model.bases[0], model.spans[: fit.family.parts[0].predictors]
    if basis.rank > MOST_COLUMNS:
        raise Unanswerable(f"the design has {basis.rank:,} columns, and the limit is {MOST_COLUMNS:,}")
    information = sum(fit.solution.information[span, span] for span in spans)
    return linalg.cholesky(information, check_finite=False) @ basis.from_design


@once
def _centred(fit: ParametricFit) -> tuple[Array, Array]:
    """A root of the columns' correlations, and which columns have a part in them."""
    basis = fit.solution.model.bases[0]
    usable = basis.kept
    if basis.has_constant:  # without an intercept, one of the columns that add up to it has to go
        usable[np.abs(basis.to_design[:, 0]).argmax()] = False
    root = _root(fit)[int(basis.has_constant) :]
    return root / np.linalg.norm(root, axis=0).clip(1e-300), usable


def _groups(fit: ParametricFit, key: Callable[[Term], str | None]) -> dict[str, list[int]]:
    """The usable columns of the terms that share a key. Each column of a matrix stands alone."""
    design, usable = fit.design, _centred(fit)[1]
    groups: dict[str, list[int]] = {}
    for term in design.terms:
        matrix = term.label in design.variables and design.variables[term.label].width > 1
        for column in range(term.start, term.stop):
            if usable[column] and (name := design.names[column] if matrix else key(term)):
                groups.setdefault(name, []).append(column)
    return groups


def _terms(fit: ParametricFit) -> dict[str, list[int]]:
    return _groups(fit, lambda term: term.label)


@once
def _by_term(fit: ParametricFit) -> tuple[dict[str, float], dict[str, list[str]]]:
    return _inflation(_centred(fit)[0], _terms(fit))


def _variables(fit: ParametricFit) -> dict[str, list[int]]:
    """The overlap of x with x² or x:z changes with x's origin and harms nothing, so only variables count."""

    def key(term: Term) -> str | None:
        if len(term.factors) > 1:
            return None
        return term.variables[0] if len(term.variables) == 1 else term.label

    return _groups(fit, key)


def _inflation(root: Array, groups: dict[str, list[int]]) -> tuple[dict[str, float], dict[str, list[str]]]:
    """Each group's GVIF^(1/(2·df)) among these groups, and those that it overlaps most."""
    if not groups:
        return {}, {}
    upper = _triangle(root[:, np.concatenate(list(groups.values()))])
    inverse = linalg.solve_triangular(upper, np.eye(len(upper)), check_finite=False)
    starts = np.cumsum([0, *map(len, groups.values())])
    factors = {
        name: float(
            np.exp((_log_volume(upper[:, start:stop]) + _log_volume(inverse[start:stop].T)) / (stop - start))
        )
        for name, start, stop in zip(groups, starts[:-1], starts[1:], strict=True)
    }
    inverse /= np.linalg.norm(inverse, axis=1, keepdims=True)
    ties = np.maximum.reduceat(
        np.maximum.reduceat(np.abs(inverse @ inverse.T), starts[:-1]), starts[:-1], axis=1
    )
    np.fill_diagonal(ties, 0)
    names = list(groups)
    partners = {
        name: [names[j] for j in np.argsort(-row)[:3] if row[j] > 0.6 * row.max()]
        for name, row in zip(names, ties, strict=True)
    }
    return factors, partners


def _triangle(columns: Array) -> Array:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _log_volume(columns: Array) -> float:
    sides = np.linalg.norm(columns) if columns.shape[1] == 1 else _triangle(columns).diagonal()
    return float(np.log(np.abs(sides)).sum())


def _remedy(
    fit: ParametricFit, groups: dict[str, list[int]], worst: str, partners: list[str], kept: str | None = None
) -> Remedy:
    """No term is dropped unless an earlier one, or the one that is to be `kept`, duplicates it."""
    involved = [name for name in groups if name in (worst, *partners)]
    if factors := [name for name in involved if _is_factor(fit, name)]:
        return Remedy(
            f"Keep them all: the wide interval is the price of allowing for {listing(factors)}, and an "
            "estimate without that would answer another question. Only data in which they vary independently "
            "can narrow it."
        )
    advice = "Test the overlapping terms jointly, and do not read their coefficients one by one."
    first, second = (name for name in groups if name in (worst, partners[0]))
    if second == kept:
        first, second = second, first
    pair, _ = _inflation(_centred(fit)[0], {name: groups[name] for name in (first, second)})
    duplicates = len(involved) == 2 and pair[worst] >= MATERIAL_INFLATION and second in fit.design.variables
    # An aliased term might only step into the place of the one that is dropped.
    if duplicates and fit.estimate.known.all() and (formula := formulas.without_variable(fit.design, second)):
        advice += (
            f" If {first} and {second} measure the same thing, keep one: the call keeps {first}, which "
            f"{'the study is about' if kept else 'comes first'}. "
            "If one is a control for the other, keep both."
        )
        return Remedy(advice, Call.of(fit).changed(formula=formula))
    if ridge := as_ridge(fit):
        return Remedy(f"{advice} Ridge keeps them all and stabilises them, at the price of some bias.", ridge)
    return Remedy(advice)


def _is_factor(fit: ParametricFit, name: str) -> bool:
    """Whether a variable enters as a set of dummies."""
    design = fit.design
    return any(
        term.variables == (name,) and isinstance(factor, Levels)
        for term, factors in zip(design.terms, design.layout.terms, strict=True)
        for factor in factors
    )
