"""Is what was typed a density? Its text does not say what range the response has, or which rows are censored.

So the readings that the data allow are tried in turn, and one under which the total is free of the
parameters is kept. Only if there is none are the estimates in doubt.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Any

import numpy as np
from scipy import special

from linstat.core.types import Array
from linstat.design.notation.trees import is_call, names_in
from linstat.likelihood.links import LINKS
from linstat.likelihood.typed.function import LogDensity
from linstat.likelihood.typed.quadrature import FINE, Limit, Masses, Support, masses

ROWS = 6
TOLERANCE = 0.003
"""In the logarithm of a total. It allows for a corner in the density, which costs the rule its accuracy."""
MOVES = (1.0, -0.3)
"""How far each predictor is moved, in its unit."""

OMISSIONS: dict[str, tuple[bool, Callable[[Array, Array], Any]]] = {
    # The terms in the response alone that people leave out, and whether each is for whole numbers.
    "- lfactorial({y})": (True, lambda y, n: -special.gammaln(y + 1)),
    "+ lchoose({n}, {y})": (True, lambda y, n: -np.log1p(n) - special.betaln(n - y + 1, y + 1)),
    "- log({y})": (False, lambda y, n: -np.log(y)),
    "+ log({y})": (False, lambda y, n: np.log(y)),
    "- log({y})/2": (False, lambda y, n: -np.log(y) / 2),
    "- 3*log({y})/2": (False, lambda y, n: -1.5 * np.log(y)),
    "- log({y}) - log(1 - {y})": (False, lambda y, n: -np.log(y) - np.log1p(-y)),
}


@dataclass(frozen=True)
class Censoring:
    """A column that says whether the response was seen, or is only a bound."""

    column: int
    seen: float
    other: float
    side: int = 0
    """1 if the other rows have the chance of a greater response, -1 of a lesser, and 0 if of neither."""

    def setting(self, y: Array, value: float) -> Array:
        return np.where(np.arange(y.shape[1]) == self.column, value, y)


@dataclass(frozen=True)
class Integral:
    """What integrating over the response showed."""

    support: Support | None = None
    """None if the density is the chance of an interval, or no reading frees the total of the parameters."""
    censoring: Censoring | None = None
    omission: str | None = None
    """A key of `OMISSIONS`."""
    log_total: float = 0.0
    """With the omission made good."""
    depends_on: tuple[str, ...] = ()
    """The parameters that change the total."""
    first_is_mean: bool = False
    """Whether the first parameter is the response's expected value."""

    @property
    def is_sound(self) -> bool:
        """Whether maximising it is maximum likelihood."""
        return not self.depends_on and (self.censoring is None or self.censoring.side != 0)

    @property
    def is_complete(self) -> bool:
        """Whether it has all its constants too."""
        return self.is_sound and not self.omission and self.log_total == 0

    def masses(self, density: LogDensity, y: Array, eta: Array, spacing: float) -> Masses:
        """Of the response as if it were seen."""
        assert self.support is not None
        if self.censoring:
            y = self.censoring.setting(y, self.censoring.seen)
        upper = self.support.upper.at(y)[:, None]

        def logdensity(nodes: Array) -> Array:
            values = density([nodes, *y.T[1:, :, None]], eta.T[:, :, None])
            if self.omission:
                values = values + OMISSIONS[self.omission][1](nodes, upper)
            return np.where(values < np.inf, values, -np.inf)

        return masses(logdensity, self.support, y, spacing)


def integrate(density: LogDensity, y: Array, eta: Array, units: Array) -> Integral:
    """The best reading, judged in a few of these rows, at η and with each predictor moved in turn."""
    chosen = _representatives(y)
    moves = _moves(density, y, eta, units)
    few, moved = np.tile(y[chosen], (len(moves), 1)), np.vstack([eta[chosen] + move for move in moves])
    found = []
    with np.errstate(all="ignore"):
        if _is_of_an_interval(density, y, few, moved):
            return Integral()
        for support, censoring in product(_supports(density, y, eta), [*_censorings(y), None]):
            usual = [
                text
                for text, (discrete, term) in OMISSIONS.items()
                if discrete == support.discrete and np.isfinite(term(y[:, 0], support.upper.at(y))).all()
            ]
            for omission in (None, *usual):
                found.append(_judged(Integral(support, censoring, omission), density, few, moved))
                if found[-1].is_complete:
                    return found[-1]
                if not found[-1].depends_on:
                    break
    if free := [each for each in found if not each.depends_on]:
        return min(free, key=lambda each: (not each.is_sound, each.omission is not None))
    fewest = min((each.depends_on for each in found if not each.omission), key=len)
    return Integral(depends_on=fewest)


def _representatives(y: Array) -> Array:
    """Rows from across the response's range: half of each kind, if a column sorts them into two."""
    order, kinds = np.argsort(y[:, 0], kind="stable"), []
    if censoring := next(_censorings(y), None):
        kinds = [order[y[order, censoring.column] == value] for value in (censoring.seen, censoring.other)]
    kinds = [rows for rows in kinds if len(rows)] or [order]
    places = (np.arange(ROWS // len(kinds)) + 0.5) / (ROWS // len(kinds))
    return np.concatenate([rows[(places * len(rows)).astype(int)] for rows in kinds])


def _moves(density: LogDensity, y: Array, eta: Array, units: Array) -> Array:
    """None, and then for each predictor one up and one down, as far as leaves every row possible."""
    moves = [np.zeros(len(units))]
    for axis, size in product(np.diag(units), MOVES):
        trials = (size * axis / 3**shortened for shortened in range(4))
        moves.append(next((t for t in trials if np.isfinite(density(y.T, (eta + t).T)).all()), moves[0]))
    return np.array(moves)


def _judged(reading: Integral, density: LogDensity, y: Array, eta: Array) -> Integral:
    found = reading.masses(density, y, eta, FINE)
    totals, censoring = found.log_total(), reading.censoring
    if censoring:
        bound = density(censoring.setting(y, censoring.other).T, eta.T)
        # Some may never have the event, so the chance of a later one is not always the rest of the integral.
        with_earlier = special.logsumexp([found.log_total(-1), found.log_total(0), bound], axis=0)
        if _is_nil(with_earlier):
            return replace(reading, censoring=replace(censoring, side=1))
        for side in (1, -1):
            for tail in (found.log_total(side), np.logaddexp(found.log_total(side), found.log_total(0))):
                if _is_nil(tail - totals - bound):
                    reading = replace(reading, censoring=replace(censoring, side=side))
    at_estimate, moved = totals[:ROWS], totals[ROWS:].reshape(-1, ROWS)
    farthest = found.logs[:, np.flatnonzero(np.diff(found.sides))]
    if not _is_nil(np.exp(farthest.max(axis=1) - totals)):  # the integral is infinite
        return replace(reading, depends_on=density.names)
    changes = np.reshape(moved - at_estimate, (len(density.names), len(MOVES), ROWS))
    if changing := [
        name for name, own in zip(density.names, changes, strict=True) if not all(map(_is_nil, own))
    ]:
        return replace(reading, depends_on=tuple(changing))
    first = LINKS[density.parameters[0].link].inverse(eta[:, :1])
    gaps = found.shares() * (found.nodes - first)
    return replace(
        reading,
        log_total=0.0 if _is_nil(at_estimate) else float(np.median(at_estimate)),
        first_is_mean=not censoring and _is_nil(gaps.sum(axis=1) / abs(gaps).sum(axis=1)),
    )


def _is_nil(gaps: Array) -> bool:
    """In most rows: in one that lies far out, the rule may miss a narrow peak."""
    return bool(np.mean(abs(gaps) < TOLERANCE) > 0.7)


def _supports(density: LogDensity, y: Array, eta: Array) -> Iterator[Support]:
    response = y[:, 0]
    lowers, uppers = (list(_limits(density, y, eta, side)) for side in (-1, 1))
    # A wide density also sums to 1 over the whole numbers, and a count's integrates to 1. The form decides.
    gammas = [node for node in density.tree.walk() if is_call(node, "gamma", "lgamma")]
    is_count = density.columns[0] in names_in(*gammas) or len(np.unique(response)) <= 2
    for discrete in (is_count, not is_count) if (response == np.round(response)).all() else (False,):
        for lower, upper in product(lowers, uppers):
            if not (discrete and (lower.atom or upper.atom)):
                yield Support(lower, upper, discrete)


def _limits(density: LogDensity, y: Array, eta: Array, side: int) -> Iterator[Limit]:
    """Those that no response passes on one side, the likeliest first."""
    response = side * y[:, 0]
    numbers = [0.0, 1.0, *(node.number for node in density.tree.walk() if node.kind == "number")]
    beyond = sorted({number for number in numbers if side * number >= response.max()}, key=lambda x: side * x)
    ends = list(dict.fromkeys([side * np.inf, *(number for number in beyond if number == 0), *beyond[:2]]))

    def goes_on(end: float) -> bool:
        return np.isinf(end) or bool(np.isfinite(density([end + side * 1e-6, *y.T[1:]], eta.T)).any())

    limits = [Limit(end) for end in sorted(ends, key=goes_on)]
    limits += [Limit(column=j) for j in range(1, y.shape[1]) if (side * y[:, j] >= response).all()]
    yield from limits
    yield from (replace(limit, atom=True) for limit in limits if (limit.at(y) == y[:, 0]).any())


def _censorings(y: Array) -> Iterator[Censoring]:
    for column in range(1, y.shape[1]):
        values = set(np.unique(y[:, column]).tolist())
        pair = {0.0, 1.0} if values <= {0, 1} else values
        if len(pair) == 2:
            yield from (
                Censoring(column, seen, other) for seen, other in permutations(sorted(pair, reverse=True))
            )


def _is_of_an_interval(density: LogDensity, y: Array, few: Array, eta: Array) -> bool:
    """Whether two columns bound the response, so that the widest bounds give a chance of 1."""
    for (low, high), least in product(permutations(range(y.shape[1]), 2), (-np.inf, 0)):
        if (y[:, low] < y[:, high]).all():
            widest = few.copy()
            widest[:, [low, high]] = least, np.inf
            if _is_nil(density(widest.T, eta.T)):
                return True
    return False
