"""Finding a model's basis: which columns are aliased, and which need repair.

A Gram matrix shows which columns earlier ones nearly determine, but has lost the digits that say how
nearly. So each such column is replaced by its residual, computed from the data in a further pass, until
the Gram matrix is well conditioned or the residual proves to be rounding error. This is Gram-Schmidt with
reorthogonalisation on the few columns that need it: as accurate as a QR factorisation, it costs one pass
for most designs and leaves sparse columns sparse.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.compact import LARGE, Compact, in_strips, scattered
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.columns.basis import Basis
from linstat.solvers.columns.centring import LARGEST_SQUARE, Medians, OutOfRange, require_range, response_of
from linstat.solvers.columns.redundancy import resolved
from linstat.solvers.linear import EPSILON, corner_of, inflation_of, inverse_root, lengths

MAX_GROWTH = 100.0
"""A column is repaired if its residual is this much smaller than its parts: Cholesky then keeps 12 digits."""
EXACT_GROWTH = 1e4
"""Past this, computing the residual itself takes compensated arithmetic."""
ALIASED = 1e-11
"""A column is aliased if its residual is this share of its spread, or is within its own rounding."""
FORESEEN_WIDTH = 200
"""With more columns, reading is little of a pass, and a wrong guess at the design would cost more."""


class CrossProducts(NamedTuple):
    """Z′WZ, Z′Wu and u′Wu, where u is the response less its offset and a central value."""

    gram: Array
    cross: Array
    square: float
    log_weights: float
    """For a Gaussian likelihood, which then needs no pass of its own."""


class Survey(NamedTuple):
    """A basis, with the moments that its last pass gathered."""

    basis: Basis
    moments: CrossProducts
    centre: float
    """What was taken from the response."""
    norms: Array
    """The weighted norm of each of the matrix's columns, unshifted."""

    @property
    def sizes(self) -> Array:
        """The root mean square of each working column."""
        return np.sqrt(self.moments.gram.diagonal()) / self.norms[0]


def survey(rows: Rows) -> Survey:
    """The basis of these rows' design, found in one pass unless columns need repair."""
    products, moments = rows.foreseen.get(first_products, (None, None))
    shift, centre = (products.basis.shift, products.centre) if products else Medians.of(rows)
    found = _search(rows, shift, centre, with_ones=True, moments=moments)
    found = found or _search(rows, np.zeros_like(shift), 0.0, with_ones=False)
    assert found is not None
    return found


def survey_without(basis: Basis, gram: Array, rows: Rows, gone: Block) -> Survey | None:
    """`survey` of the rows that are left, from the Gram matrix of all. None if that would lose digits."""
    if len(basis.plain) < len(basis.mixed):
        return None
    left = gram - basis.design_matrix(gone).gram(gone.mass)
    if (left.diagonal() < gram.diagonal() / 4).any():
        return None
    centre = Medians.of(rows)[1]
    moments = rows.sum(_Products(basis, centre, with_gram=False))._replace(gram=left)
    return _search(rows, basis.shift, centre, with_ones=True, moments=moments)


@dataclass(frozen=True)
class _Products:
    """The function of a block that gives its cross-products."""

    basis: Basis
    centre: float
    with_gram: bool = True

    def __call__(self, block: Block) -> CrossProducts:
        matrix, mass, response = self.basis.design_matrix(block), block.mass, response_of(block) - self.centre
        weighted = scaled(response, mass)
        with np.errstate(all="ignore"):
            square = float(response @ weighted)
            gram = matrix.gram(mass) if self.with_gram else np.zeros(0)
            return CrossProducts(gram, matrix.back(weighted), square, log_weights_in(block))


def log_weights_in(block: Block) -> float:
    """The sum of the logarithms of the observations' weights."""
    return 0.0 if block.weight is None else float(scaled(np.log(block.weight), block.count).sum())


def first_products(start: Rows) -> _Products | None:
    """What `survey` sums first on any table that starts with these rows."""
    with suppress(OutOfRange):
        if start.layout.width <= FORESEEN_WIDTH:
            shift, centre = Medians.of(start)
            return _Products(_shifted(start.layout, shift), centre)
    return None


def _shifted(layout: Layout, shift: Array) -> Basis:
    width, nothing = 1 + len(layout.order), np.zeros((0, 0))
    return Basis(shift, np.arange(width), np.zeros((width, 0)), False, nothing, nothing, nothing, nothing)


def _search(
    rows: Rows, shift: Array, centre: float, with_ones: bool, moments: CrossProducts | None = None
) -> Survey | None:
    """Repair columns until none needs it. Gives None if the ones prove not to be in the design's span."""
    layout = rows.layout
    width = 1 + len(layout.order)
    mixtures: dict[int, Array] = {}
    null: dict[int, Array] = {}
    basis = _shifted(layout, shift)
    moments = moments or rows.sum(_Products(basis, centre))
    squares, sums, total = moments.gram.diagonal(), moments.gram[0], moments.gram[0, 0]
    require_range(np.append(squares, moments.square) < LARGEST_SQUARE, layout)
    origin = np.concatenate([shift, np.zeros(width - len(shift))])
    norms = np.sqrt(np.maximum(squares + origin * (2 * sums + origin * total), 0))
    spreads = np.sqrt(np.maximum(squares - with_ones * sums * (sums / total), 0))
    rounding = 4 * EPSILON * norms
    alive = [0] * with_ones + (1 + np.argsort(layout.order)).tolist()  # in the formula's order
    held = list(range(width))  # the matrix column behind each of the moments' columns
    for column in (1 + np.flatnonzero(squares[1:] == 0)).tolist():  # such as levels that have no rows
        null[column] = np.eye(1, width, column)[0]
    alive = [column for column in alive if column not in null]
    while True:
        places = np.argsort(held)[np.searchsorted(sorted(held), alive)]
        gram, weights = moments.gram[np.ix_(places, places)], basis.weights[:, places]
        exact, changed = basis.exact, len(alive) < len(held)
        doubtful = _residuals(gram, weights, rounding, ALIASED * spreads[alive], places)
        for j, mixture, residual, settled in doubtful:
            column = alive[j]
            if residual <= max(ALIASED * spreads[column], np.abs(mixture) @ rounding):
                null[column] = np.where(np.abs(mixture) * spreads > 1e-9 * spreads[column], mixture, 0)
                null[column][[0, column]] = mixture[[0, column]]
                changed = True
            elif not settled:
                mixtures[column], changed = mixture, True
            elif column in mixtures:
                dense, levels = np.split(np.abs(mixture) * np.sqrt(squares), [len(shift)])
                # A row is in one level of each factor, so those parts add in squares.
                parts = dense.sum() + min(levels.sum(), np.sqrt(len(layout.terms) * levels @ levels))
                exact |= bool(parts > EXACT_GROWTH * residual)
        if not changed and exact == basis.exact:
            named = _in_design_terms(basis, layout, origin, norms, spreads, null)
            return None if named is None else Survey(named, moments, centre, norms)
        alive = [column for column in alive if column not in null]
        repaired = [column for column in alive if column in mixtures]
        plain = sorted(set(alive) - set(repaired))
        mixed = np.array([mixtures[column] for column in repaired]).reshape(-1, width).T
        basis = replace(basis, plain=np.array(plain, dtype=int), mixed=mixed, exact=exact)
        held = [c for c in plain if c < len(shift)] + repaired + [c for c in plain if c >= len(shift)]
        moments = rows.sum(_Products(basis, centre))


def _residuals(
    gram: Array, weights: Array, rounding: Array, floors: Array, places: Array
) -> Iterator[tuple[int, Array, float, bool]]:
    """What is left of each column after those before it, from the first that may need attention.

    Gives its place, its weights on the matrix's columns, a bound on its norm, and whether the Gram matrix
    resolves it well.
    """
    scale = np.sqrt(gram.diagonal())
    sound, order = _sound_start(gram, weights, rounding, places)
    first, unit = len(sound), np.where(scale > 0, scale, 1)
    later = np.zeros((len(gram) - first, len(gram)))
    for j in range(first, len(gram)):
        correlation = gram[j, : j + 1] / (unit[j] * unit[: j + 1])
        earlier = later[: j - first, :j]
        leading, shares = sound @ correlation[order], earlier @ correlation[:j]
        vector = np.append(-shares @ earlier, 1.0)
        vector[order] -= leading @ sound
        left, parts = correlation[j] - leading @ leading - shares @ shares, vector @ vector
        mixture = weights @ np.pad(vector * (unit[j] / unit[: j + 1]), (0, len(gram) - j - 1))
        residual = scale[j] * np.sqrt(max(left, 1e-12 * parts))
        if left > 1e-12 * parts and residual > max(floors[j], np.abs(mixture) @ rounding):
            later[j - first, : j + 1] = vector / np.sqrt(left)
        yield j, mixture, residual, parts <= MAX_GROWTH**2 * left


def _sound_start(gram: Array, weights: Array, rounding: Array, places: Array) -> tuple[Array, Array]:
    """`_sound_directions`, and the leading columns in the order in which those weigh them.

    The formula's order may hide a large factor's diagonal corner. That order only decides which columns give
    way, so a stretch in which none must is taken as it is stored, at these `places`.
    """
    size, step = int(np.append(_are_plain(weights), False).argmin()), 1
    while isinstance(gram, Compact) and size > max(len(gram) - LARGE, LARGE):
        order = np.argsort(places[:size])
        if not corner_of(stored := gram[np.ix_(order, order)]):
            break
        if inflation_of(stored) < 1e10:  # which spares a large triangle where there is a dependency
            if len(sound := _sound_directions(stored, weights[:, order], rounding)) == size:
                return sound, order
            del sound
        size, step = size - step, 2 * step
    sound = np.ascontiguousarray(_sound_directions(gram, weights, rounding))
    return sound, np.arange(len(sound))


def _sound_directions(gram: Array, weights: Array, rounding: Array) -> Array:
    """Orthonormal rows of weights on unit columns, for the leading ones that plainly need no attention."""
    size = len(gram)
    while (root := inverse_root(gram[:size, :size])) is None:
        size = max(2 * size - len(gram) - 1, 0)
    weights = weights[:, :size]
    reach = rounding @ abs(weights)
    directions = root.T
    sound = _are_plain(weights) & (in_strips(lambda strip: np.abs(strip) @ reach, directions) < 1)
    directions *= np.sqrt(gram.diagonal()[:size])
    first = int(np.append(sound & (lengths(directions) <= MAX_GROWTH), False).argmin())
    return directions[:first, :first]


def _are_plain(weights: Array) -> Array:
    return np.bincount(weights.nonzero()[1], minlength=weights.shape[1]) == 1


def _in_design_terms(
    basis: Basis, layout: Layout, origin: Array, norms: Array, spreads: Array, null: dict[int, Array]
) -> Basis | None:
    """Complete a basis with its way back to the design's columns."""
    shape = layout.width, len(origin)
    unshift = scattered(shape, layout.order, np.arange(1, len(origin)))
    level = np.concatenate([[1], -origin[1:]])  # how much of the constant each matrix column holds
    columns = sorted(null, key=lambda column: layout.order[column - 1])

    def constant_in(vector: Array) -> float:
        amount = level @ vector
        return amount if abs(amount) * norms[0] > 1e-13 * (np.abs(vector) @ norms) else 0.0

    ones = np.zeros(layout.width)  # the design's columns that add up to the constant
    if layout.intercept:
        ones[0] = 1
    elif basis.has_constant:
        carrier = next((column for column in columns if constant_in(null[column])), None)
        if carrier is None:
            return None
        columns.remove(carrier)
        ones = -(unshift @ null[carrier]) / constant_in(null[carrier])
        ones = np.where(np.abs(ones - np.round(ones)) < 1e-10 * np.abs(ones), np.round(ones), ones)
    dependencies = [unshift @ null[column] + ones * constant_in(null[column]) for column in columns]
    holders, shifted = np.ix_(np.flatnonzero(ones), np.flatnonzero(level))
    named = replace(
        basis,
        unshift=unshift + scattered(shape, holders, shifted, ones[holders] * level[shifted]),
        aliased=layout.order[np.array(columns, dtype=int) - 1],
        dependencies=np.array(dependencies).reshape(len(columns), layout.width).T,
        slack=np.array([1e-6 * spreads[c] + 1e-12 * np.abs(null[c]) @ norms for c in columns]) / norms[0],
    )
    sizes = np.zeros(layout.width)
    sizes[layout.order] = spreads[1:]
    return resolved(named, layout, sizes)
