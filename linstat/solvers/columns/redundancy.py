"""Which columns give way where a design's columns depend on one another.

Any choice gives the same fitted values, but not the same meanings. Leaving out one person's indicator to
keep a column for sex puts the difference between two people under the label of sex. So whole terms give
way, the narrowest first, and what only an arbitrary choice of a level would pin down has no estimate.
"""

from dataclasses import replace

import numpy as np

from linstat.core.compact import scattered
from linstat.core.layout import Layout, Levels
from linstat.core.types import Array
from linstat.solvers.columns.basis import Basis

NEGLIGIBLE = 1e-9
"""A column's part in a dependency, as a share of the largest part."""


def resolved(basis: Basis, layout: Layout, spreads: Array) -> Basis:
    """The same working columns, read back as the coefficients that mean what their labels say.

    `basis` has each dependency's last column aliased, and `spreads` gives the size of each design column.
    """
    involved = basis.dependencies[int(layout.intercept) :] != 0
    tied = involved.sum(axis=0) > 1  # the rest are constant columns, which involve no other
    if not tied.any():
        return basis
    parts = basis.dependencies[:, tied] * spreads[:, None]
    parts /= np.abs(parts).max(axis=0)
    aliased = _giving_way(parts, layout, constant=basis.aliased[~tied])
    # Among columns that are all nearly alike, as high powers are, no other choice can be solved for.
    solvable = len(aliased) == tied.sum() and np.linalg.cond(parts[aliased]) < 1 / NEGLIGIBLE
    if solvable and set(aliased) != set(basis.aliased[tied]):
        basis = _with_aliased(basis, tied, np.array(aliased), spreads)
    return replace(basis, arbitrary=_arbitrary(basis, layout))


def _giving_way(parts: Array, layout: Layout, constant: Array) -> list[int]:
    """A column for each dependency: whole terms that the rest span, then numbers, then levels."""
    involved = np.flatnonzero(parts.any(axis=1))
    terms = [np.setdiff1d(np.arange(span.start, span.stop), constant) for span in layout.spans]
    whole = sorted((term for term in reversed(terms) if len(term) and np.isin(term, involved).all()), key=len)
    has_levels = _has_levels(layout)
    single = sorted(involved[::-1, None], key=lambda column: bool(has_levels[column[0]]))
    free, aliased = np.linalg.qr(parts[involved])[0], list[int]()
    for columns in (*whole, *single):
        if len(columns) > free.shape[1]:
            continue
        _, sizes, axes = np.linalg.svd(free[np.searchsorted(involved, columns)])
        if sizes[-1] > NEGLIGIBLE:
            aliased += columns.tolist()
            free = free @ axes[len(columns) :].T  # the dependencies among the columns that remain
    return sorted(aliased)


def _has_levels(layout: Layout) -> Array:
    """For each design column, whether its term has a factor in it."""
    found = np.zeros(layout.width, dtype=bool)
    for span, term in zip(layout.spans, layout.terms, strict=True):
        found[span] = any(isinstance(factor, Levels) for factor in term)
    return found


def _with_aliased(basis: Basis, tied: Array, aliased: Array, spreads: Array) -> Basis:
    """Solve the `tied` dependencies for other columns, and move those columns' coefficients to the rest."""
    old = basis.dependencies[:, tied]
    turn = np.linalg.inv(old[aliased])
    ties = old @ turn
    parts = np.abs(ties) * spreads[:, None]
    # The intercept has no spread, so its rounding is judged by the terms that cancelled in it.
    rounding = np.where(
        spreads[:, None] > 0,
        parts <= NEGLIGIBLE * spreads[aliased],
        np.abs(ties) <= NEGLIGIBLE * (np.abs(old) @ np.abs(turn)),
    )
    ties[rounding] = 0
    ties[aliased] = np.eye(len(aliased))
    columns, dependencies, slack = basis.aliased.copy(), basis.dependencies.copy(), basis.slack.copy()
    columns[tied], dependencies[:, tied], slack[tied] = aliased, ties, slack[tied] @ np.abs(turn)
    order = np.argsort(columns)
    moved = scattered((len(ties), len(ties)), np.arange(len(ties))[:, None], aliased, ties)
    return replace(
        basis,
        unshift=basis.unshift - moved @ basis.unshift,
        aliased=columns[order],
        dependencies=dependencies[:, order],
        slack=slack[order],
    )


def _arbitrary(basis: Basis, layout: Layout) -> tuple[int, ...]:
    """The dependencies that tie part of a factor, but not all of it, to another term.

    A level that is tied only within its term just serves as that term's reference.
    """
    has_levels, is_aliased = _has_levels(layout), np.isin(np.arange(layout.width), basis.aliased)
    found = []
    for span in layout.spans:
        if has_levels[span.start] and not is_aliased[span].all():
            own = np.flatnonzero((basis.aliased >= span.start) & (basis.aliased < span.stop))
            others = np.r_[int(layout.intercept) : span.start, span.stop : layout.width]
            found += own[basis.dependencies[:, own][others].any(axis=0)].tolist()
    return tuple(found)
