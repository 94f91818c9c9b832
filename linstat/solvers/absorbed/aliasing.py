"""The working columns of a model with fixed effects: no constant, and none that the effects determine."""

from dataclasses import replace

import numpy as np

from linstat.core.layout import Layout, Levels
from linstat.core.types import Array
from linstat.solvers.columns.basis import Basis
from linstat.solvers.linear import EPSILON, inverse_root

CLEAR = 1e-4
"""A column that keeps this share of its squares, after the effects and the others, needs no second look."""
ABSORBED = 1e-9
"""A column whose within part is this share of its norm is taken to have none."""
ALIASED = 1e-5
"""So is one that leaves this share of its within part after earlier columns: a Gram matrix's limit."""


def plain_basis(layout: Layout, shift: Array) -> Basis:
    """Every column as it stands, less its shift, for a layout with no intercept."""
    width, none = layout.width, np.zeros(0, dtype=int)
    unshift = np.zeros((width, width + 1))
    unshift[layout.order, np.arange(1, width + 1)] = 1
    return Basis(
        shift,
        plain=np.arange(1, width + 1),
        mixed=np.zeros((width + 1, 0)),
        exact=False,
        unshift=unshift,
        aliased=none,
        dependencies=np.zeros((width, 0)),
        slack=np.zeros(0),
    )


def without_constant(basis: Basis) -> Basis:
    """The basis of a design with an intercept, for the same design with none."""
    return replace(
        basis,
        plain=basis.plain[1:],
        unshift=basis.unshift[1:],
        aliased=basis.aliased - 1,
        dependencies=basis.dependencies[1:],
    )


def is_clear(within: Array, squares: Array) -> bool:
    """Whether a within Gram matrix is far from singular, beside the columns' own sums of squares."""
    root = inverse_root(within)
    return root is not None and bool((squares * (root**2).sum(axis=1) < 1 / CLEAR).all())


def without_determined(basis: Basis, layout: Layout, within: Array, squares: Array, norms: Array) -> Basis:
    """The basis less each column that the effects and earlier columns determine; itself if there is none.

    `norms` are those of the matrix's columns, unshifted, with the weights of `within` and `squares`.
    """
    columns, is_plain = _design_columns(basis, layout)
    floors = np.maximum(ABSORBED * np.sqrt(squares), 4 * EPSILON * (norms @ np.abs(basis.weights))) ** 2
    directions, null = np.zeros((basis.rank, 0)), {}
    for place in np.argsort(columns):
        vector = np.eye(1, basis.rank, place)[0]
        if within[place, place] > floors[place]:
            vector -= directions @ (within[place] @ directions)
        left = vector @ within @ vector
        if left <= max(vector**2 @ floors, ALIASED**2 * (vector**2 @ within.diagonal())):
            matters = vector**2 * within.diagonal() > ALIASED**2 * within[place, place]
            null[place] = np.where(matters | (columns == columns[place]), vector, 0)
        else:
            directions = np.column_stack([directions, vector / np.sqrt(left)])
    if not null:
        return basis
    aliased = np.concatenate([basis.aliased, columns[list(null)]])
    dependencies = np.column_stack([basis.dependencies, *(basis.to_design @ each for each in null.values())])
    dependencies = dependencies @ np.linalg.inv(dependencies[aliased])
    kept = ~np.isin(np.arange(basis.rank), list(null))
    mixed = basis.mixed[:, kept[~is_plain]]
    mixed = mixed - basis.unshift.T @ dependencies @ (basis.unshift @ mixed)[aliased]
    new = range(len(basis.aliased), len(aliased))
    return replace(
        basis,
        plain=basis.plain[kept[is_plain]],
        mixed=mixed,
        aliased=aliased,
        dependencies=dependencies,
        slack=np.zeros(len(aliased)),
        arbitrary=(
            *basis.arbitrary,
            *(n for n in new if _ties_levels(layout, dependencies[:, n], aliased[n])),
        ),
    )


def _design_columns(basis: Basis, layout: Layout) -> tuple[Array, Array]:
    """The design column that each working column stands for, and whether it does so unmixed."""
    plain = layout.order[basis.plain - 1]
    mixed = np.setdiff1d(np.arange(layout.width), np.concatenate([plain, basis.aliased]))
    split = int(np.searchsorted(basis.plain, len(basis.shift)))
    columns = np.concatenate([plain[:split], mixed, plain[split:]])
    return columns, ~np.isin(columns, mixed)


def _ties_levels(layout: Layout, dependency: Array, column: int) -> bool:
    """Whether the aliased column is one of several levels of its term that could have been chosen."""
    for span, term in zip(layout.spans, layout.terms, strict=True):
        if span.start <= column < span.stop and any(isinstance(factor, Levels) for factor in term):
            return bool(np.count_nonzero(dependency[span]) > 1)
    return False
