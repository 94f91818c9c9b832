"""A fit beside what pandas and statsmodels make of the table and the formula by themselves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.models.fit import Fit
from linstat.models.regression.fit import RegressionFit
from linstat.verification.check import Check, compared, not_comparable
from linstat.verification.crosscheck.peer_regression import NoReference, peer_fit, quietly, their_family
from linstat.verification.crosscheck.sample import sample_of
from linstat.verification.table.coding import Recoding
from linstat.verification.table.selection import Selection, selected

AGAINST = "the table"
ROWS, VALUES = "Rows used", "Response and options from the table"
COLUMNS, ESTIMATES, FITTED = (f"{name} from the table" for name in ("Columns", "Estimates", "Fitted values"))

SAMPLE_ROWS = 5_000
SAMPLE_CELLS, MOST_CELLS = 3e6, 2e7
MOST_WORK = 2e9
"""Rows times squared coefficients, past which the columns are compared and not fitted again."""
SAME_CELL, SAME_FIT = 1e-10, 1e-6
WORST_CONDITION = 1e8
"""Past this, plain arithmetic on the raw columns cannot give the digits that are compared."""

_compared = partial(compared, against=AGAINST)
_unmatched = partial(not_comparable, against=AGAINST)


@dataclass(frozen=True, eq=False)
class BothSides:
    """The same rows as linstat prepared them, and as pandas and patsy did."""

    ours: Block
    theirs: Block
    matrix: pd.DataFrame
    """Their design."""
    scope: str
    """What a reason adds, if the rows are a sample."""


def checks(fit: Fit) -> list[Check]:
    """The rows, the response and the columns of any model."""
    return _prepared(fit)[0]


def with_refit(fit: RegressionFit) -> list[Check]:
    """Those, and statsmodels' own fit to them."""
    found, sides = _prepared(fit)
    if sides is None or not len(fit.solution.gamma):
        return found  # a check above says why, or there is nothing to estimate
    try:
        with quietly():
            return [*found, *_refitted(fit, sides)]
    except NoReference as failure:
        return [*found, _unmatched(ESTIMATES, str(failure))]
    except LinstatError as failure:
        return [
            *found,
            _unmatched(ESTIMATES, f"The rows that are checked have no fit of their own. {failure}"),
        ]


def _prepared(fit: Fit) -> tuple[list[Check], BothSides | None]:
    dataset, width = fit.dataset_of(fit.rows), len(fit.design.names)
    ours = sample_of(fit, int(np.clip(SAMPLE_CELLS / width, 50, SAMPLE_ROWS)))
    table = selected(dataset, list(dataset.formula.needed), ours.position)
    rows = _rows(fit, table)
    if rows.status != "agrees":
        return [rows], None
    if len(ours) * width > MOST_CELLS:
        reason = f"With {width:,} columns, the design is too large to write out."
        return [rows, _unmatched(COLUMNS, reason)], None
    recoding = Recoding(fit.design, dataset.formula, table)
    theirs, matrix = recoding.block(relative_weights=fit.has_sampling_weights), recoding.matrix()
    scope = "" if table.is_whole else f" On a seeded sample of {len(ours):,} rows."
    values = _values(ours, theirs, scope)
    if matrix is None:
        reason = "patsy has no such sum coding of a term that lacks a margin."
        return [rows, values, _unmatched(COLUMNS, reason)], None
    if fit.design.absorbed:
        matrix = matrix.drop(columns="Intercept", errors="ignore")
    sides = BothSides(ours, theirs, matrix, scope)
    return [rows, values, _columns(fit, sides)], sides


def _rows(fit: Fit, table: Selection) -> Check:
    places = fit.rows.parts.sum(lambda part: int(part.position.sum()))
    ours = {"rows": fit.account.used, "observations": fit.nobs, "the sum of their row numbers": places}
    reason = "pandas' choice among all rows: none missing, omitted, or of zero weight, frequency or trials."
    return _compared(ROWS, pd.Series(ours), table.tally[:3], 0.0, reason, scale=1)


def _values(ours: Block, theirs: Block, scope: str) -> Check:
    """Each row's response, and whatever else of it is not a column of the design."""
    fields = {"y": "response", "weight": "weights", "count": "frequencies"}
    fields |= {name: name for name in ("trials", "offset", "time")}
    frames = (
        pd.DataFrame({name: v for key, name in fields.items() if (v := getattr(block, key)) is not None})
        # Of a cluster, only which rows go together matters.
        .assign(**{f"cluster {name}": pd.factorize(block.groups[name])[0] for name in theirs.clustered_by})
        for block in (ours, theirs)
    )
    reason = "Each row's response, and any weight, trials, offset, log exposure, cluster and time, by pandas."
    return _cells(VALUES, *frames, reason=reason + scope)


def _columns(fit: Fit, sides: BothSides) -> Check:
    reason = "The design that patsy, statsmodels' formula engine, codes from pandas' columns, by name."
    if any(text.startswith(("poly(", "bs(", "ns(")) for text in fit.design.learned):
        reason += " Splines and orthogonal polynomials use linstat's bases."
    ours = pd.DataFrame(sides.ours.matrix(), columns=fit.design.names)
    return _cells(COLUMNS, ours, sides.matrix, reason=reason + sides.scope)


def _cells(name: str, ours: pd.DataFrame, theirs: pd.DataFrame, *, reason: str) -> Check:
    """Two tables, by the worst cell of each column. A column that one side lacks disagrees."""
    aligned = ours.align(theirs, axis=1)
    left, right = (side.to_numpy(dtype=float) for side in aligned)
    worst = np.abs(left - right).argmax(axis=0), np.arange(left.shape[1])
    sizes, labels = np.abs(right).max(axis=0), aligned[0].columns
    return _compared(name, left[worst], right[worst], SAME_CELL, reason, scale=sizes, labels=labels)


def _refitted(fit: RegressionFit, sides: BothSides) -> Iterator[Check]:
    block, family, size = sides.theirs, fit.family, len(fit.solution.gamma)
    if fit.solution.model.firth:
        raise NoReference("statsmodels has no Firth penalty.")
    if len(block) * size**2 > MOST_WORK:
        raise NoReference(f"With {size:,} coefficients, a second fit by statsmodels would be too slow.")
    if sides.scope and len(block) < 4 * size:
        raise NoReference(f"A sample of {len(block):,} rows is too few for {size:,} coefficients.")
    if sides.scope:
        fit = fit.refit(Rows.of(sides.ours))
    names = [name for name, known in zip(fit.design.names, fit.estimate.known, strict=False) if known]
    if not set(names) <= set(sides.matrix):
        return  # the columns' check has said so
    columns, to_design = _orthonormal(sides.matrix[names].to_numpy())
    offset = np.zeros(len(block)) if block.offset is None else block.offset
    eta = fit.solution.model.predictor(sides.ours, fit.solution.gamma)[1].reshape(len(block), -1)
    peer = peer_fit(family, replace(block, offset=offset), columns, eta)
    params = peer.params.reshape(family.predictors, -1).T
    reason = f"statsmodels' {peer.how}, on the rows and columns that pandas and patsy made.{sides.scope}"
    if family.has_classes:
        fitted = peer.model.predict(params, columns)
    else:
        fitted = their_family(family).fitted(columns @ params[:, 0] + offset)
    scale = np.abs(fitted) + np.abs(fitted).mean()
    yield _compared(FITTED, fit.expected(sides.ours), fitted, SAME_FIT, reason, scale=scale)
    ours, coef = fit.coef[fit.estimate.known], (to_design @ params).ravel("F")
    # Beside its own size, a coefficient is judged by one that would move η as much as all of them do.
    reach = np.linalg.norm(params) + (0 if family.link in ("identity", "inverse") else 1)
    scale = np.abs(coef) + np.tile(np.linalg.norm(to_design, axis=1), family.predictors) * reach / 100
    shown = fit.estimate.determined[fit.estimate.known]
    yield _compared(ESTIMATES, ours[shown], coef[shown], SAME_FIT, reason, scale=scale[shown])


def _orthonormal(matrix: Array) -> tuple[Array, Array]:
    """Columns of unit mean square that span the matrix's, and what turns their coefficients into its own."""
    lengths = np.abs(matrix).max(axis=0)
    lengths[lengths == 0] = 1
    columns, sizes, axes = np.linalg.svd(matrix / lengths, full_matrices=False)
    if not sizes[-1] > sizes[0] / WORST_CONDITION:
        raise NoReference("These columns are too nearly dependent for statsmodels to fit as they stand.")
    root = np.sqrt(len(matrix))
    return columns * root, axes.T / sizes / lengths[:, None] * root
