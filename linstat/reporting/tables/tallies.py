"""Each column's counts, moments and quartiles by group: sums over chunks, so a table may be of any size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import product
from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.data.table import Chunk, Loaded, Origin
from linstat.design.formula import unwrapped
from linstat.design.language.expression import Node
from linstat.design.language.functions import data_nodes
from linstat.design.levels import Coded, LevelsSeen, Value, as_coded, select
from linstat.design.roles import Roles
from linstat.design.rows.complete import Complete, complete
from linstat.design.scope import as_vector
from linstat.design.transforms.quantiles import Histogram, Summarise, quantiles, sort_keys, tally_values

MOST_GROUPS = 50
MOST_LEVELS = 200
BINS = 4096
"""Of each histogram that finds quartiles. There is one for every column in every group."""
EVERYONE = ""
"""The one group of a table that has no `by`."""


@dataclass(frozen=True)
class WeightedMoments:
    """Weighted. Those of two chunks add up with no loss of digits."""

    mass: float = 0.0
    mean: float = 0.0
    squares: float = 0.0
    """About the mean."""

    @classmethod
    def of(cls, x: Array, weights: Array | None) -> "WeightedMoments":
        mean = x[0] + np.average(x - x[0], weights=weights)
        mass = len(x) if weights is None else weights.sum()
        return cls(float(mass), float(mean), float(mass * np.average((x - mean) ** 2, weights=weights)))

    def __add__(self, other: "WeightedMoments") -> "WeightedMoments":
        if not (self.mass and other.mass):
            return self if self.mass else other
        mass, gap = self.mass + other.mass, other.mean - self.mean
        between = gap**2 * self.mass * other.mass / mass
        return WeightedMoments(
            mass, self.mean + gap * other.mass / mass, self.squares + other.squares + between
        )


class Amounts(NamedTuple):
    """A number's values in one group."""

    n: float
    moments: WeightedMoments
    by_squared_weight: WeightedMoments
    """What the sampling variance of a weighted mean is made of."""

    @property
    def variance(self) -> float:
        if self.n < 2:
            return np.nan
        return self.moments.squares / self.moments.mass * self.n / (self.n - 1)


class Tally(NamedTuple):
    """A column by group. A number has `amounts`, a factor has `cells`, and a column of 0 and 1 has both."""

    amounts: dict[str, Amounts]
    seen: LevelsSeen | None
    cells: dict[tuple[str, str], Array]
    """By group and level: the observations, their weights, and their squared weights."""
    beyond_0_and_1: int = 0
    """The chunks that hold any other number."""


class Observed(NamedTuple):
    """The rows of a chunk that have a value of one column."""

    value: Value
    group: Coded
    frequency: Array | None
    weight: Array | None

    def by_group(self) -> Iterator[tuple[str, Array]]:
        """Each group that has rows here, and which they are."""
        for code in np.flatnonzero(np.bincount(self.group.codes)):
            yield self.group.levels[code], self.group.codes == code


@dataclass(frozen=True)
class Sample:
    """Which rows of a table are described, and how they are grouped and weighted."""

    roles: Roles
    by: Node | None
    needed: tuple[str, ...]
    """The columns that a row must have, besides those of `by`."""
    origin: Origin
    weighted: bool
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The classes of an ordered response, by its column."""

    def levels(self, node: Node | None, seen: LevelsSeen) -> tuple[str, ...]:
        order = () if node is None else self.orders.get(unwrapped(node).value, ())
        return tuple(sorted(seen.levels, key=order.index)) if set(seen.levels) <= set(order) else seen.levels

    def rows(self, chunk: Chunk, node: Node | None) -> Complete:
        needed = tuple(dict.fromkeys([*self.needed, *variables_of(self.by), *variables_of(node)]))
        narrow = replace(chunk, columns={name: chunk.columns[name] for name in needed})
        return complete(narrow, needed, self.roles, self.origin)

    def observed(self, rows: Complete, node: Node | None) -> Observed:
        everyone = Coded(np.zeros(len(rows), dtype=np.int8), (EVERYONE,))
        group = everyone if self.by is None else _levels(rows, self.by, MOST_GROUPS, "groups")
        value: Value = group
        if node is not None:
            value = _value(rows, node)
            if isinstance(value, Coded) or unwrapped(node) is not node:
                value = _levels(rows, node, MOST_LEVELS, "levels")
        count = product(rows.role("frequencies"), rows.role("trials"))
        return Observed(value, group, count, rows.role("weights") if self.weighted else None)


class GroupTotals(NamedTuple):
    groups: Tally
    """The rows that are described, with each group as its own level."""
    dropped: dict[str, int]
    columns: dict[str, Tally]


def variables_of(node: Node | None) -> list[str]:
    return [] if node is None else [part.value for part in data_nodes(node) if part.kind == "name"]


def tally(loaded: Loaded, sample: Sample, columns: Mapping[str, Node]) -> GroupTotals:
    """One pass."""
    totals = loaded.chunks.sum(partial(_totals, sample, columns))
    for name, own in totals.columns.items():
        _require_few(name, len(own.seen.levels) if own.seen else 0, MOST_LEVELS, "levels")
    if sample.by is not None and totals.groups.seen:
        _require_few(sample.by.text, len(totals.groups.seen.levels), MOST_GROUPS, "groups")
    return totals


def quartiles(
    loaded: Loaded, sample: Sample, columns: Mapping[str, Node], groups: list[str | None]
) -> dict[tuple[str, str | None], tuple[float, ...]]:
    """Exact, by column and group, where None is all groups. All of them share each of a few passes."""
    shares = np.array([0.25, 0.5, 0.75])
    learners = {
        (name, group): quantiles(shares, weighted=sample.weighted, bins=BINS)
        for name in columns
        for group in groups
    }
    wanted, found = {key: next(learner) for key, learner in learners.items()}, {}
    while wanted:
        for key, total in loaded.chunks.sum(partial(_histograms, sample, columns, dict(wanted))).items():
            try:
                wanted[key] = learners[key].send(total)
            except StopIteration as done:
                found[key] = done.value
                del wanted[key]
    return found


def ranks(loaded: Loaded, sample: Sample, columns: Mapping[str, Node]) -> dict[str, Tally]:
    """The tallies of each column's mid-ranks, in two passes. Past 131,072 values, the closest tie."""
    every_value = partial(tally_values, 1 << 17, None, None)
    wanted: dict[tuple[str, str | None], Summarise] = {(name, None): every_value for name in columns}
    pooled = loaded.chunks.sum(partial(_histograms, sample, columns, wanted))
    return loaded.chunks.sum(partial(_ranks, sample, columns, pooled))


def _ranks(
    sample: Sample, columns: Mapping[str, Node], pooled: dict[Any, Histogram], chunk: Chunk
) -> dict[str, Tally]:
    found = {}
    for name, node in columns.items():
        rows, own = sample.observed(sample.rows(chunk, node), node), pooled[name, None]
        place = np.searchsorted(own.bins, sort_keys(np.asarray(rows.value)) >> own.shift)
        found[name] = _tally(rows._replace(value=(own.counts.cumsum() - own.counts / 2)[place]))
    return found


def _totals(sample: Sample, columns: Mapping[str, Node], chunk: Chunk) -> GroupTotals:
    rows = sample.rows(chunk, None)
    tallies = {
        name: _tally(sample.observed(sample.rows(chunk, node), node)) for name, node in columns.items()
    }
    return GroupTotals(_tally(sample.observed(rows, None)), rows.dropped, tallies)


def _tally(rows: Observed) -> Tally:
    value, mass = rows.value, product(rows.frequency, rows.weight)
    squared = product(mass, rows.weight)
    if isinstance(value, Coded):
        cells: dict[tuple[str, str], Array] = {}
        for group, own in rows.by_group():
            codes = value.codes[own]
            sums = np.array(
                [np.bincount(codes, _among(each, own)) for each in (rows.frequency, mass, squared)]
            )
            cells |= {(group, value.levels[code]): sums[:, code] for code in np.flatnonzero(sums[0])}
        return Tally({}, LevelsSeen.of(value), cells)
    amounts = {}
    for group, own in rows.by_group():
        x, count = value[own], _among(rows.frequency, own)
        moments = WeightedMoments.of(x, _among(mass, own))
        amounts[group] = Amounts(
            len(x) if count is None else count.sum(),
            moments,
            moments if rows.weight is None else WeightedMoments.of(x, _among(squared, own)),
        )
    if ((value == 0) | (value == 1)).all():
        return _tally(rows._replace(value=Coded(value.astype(np.int8), ("0", "1"))))._replace(amounts=amounts)
    return Tally(amounts, None, {}, beyond_0_and_1=1)


def _histograms(
    sample: Sample, columns: Mapping[str, Node], wanted: dict[tuple[str, str | None], Summarise], chunk: Chunk
) -> dict[tuple[str, str | None], Any]:
    found = {}
    for name in dict.fromkeys(name for name, _ in wanted):
        rows = sample.observed(sample.rows(chunk, columns[name]), columns[name])
        mass = product(rows.frequency, rows.weight)
        for (column, group), summarise in wanted.items():
            if column == name:
                own = (
                    np.ones(len(rows.group.codes), bool)
                    if group is None
                    else rows.group.recode((group,)) == 0
                )
                found[name, group] = summarise(select(rows.value, own), _among(mass, own))
    return found


def _among(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]


def _value(rows: Complete, node: Node) -> Value:
    value = rows.scope({}).value(unwrapped(node))
    return value if isinstance(value, Coded) else as_vector(value, node.text, "describe")


def _levels(rows: Complete, node: Node, most: int, noun: str) -> Coded:
    coded = as_coded(_value(rows, node))
    if len(coded.levels) > most:
        _require_few(node.text, int(np.count_nonzero(np.bincount(coded.codes))), most, noun)
    return coded


def _require_few(name: str, count: int, most: int, noun: str) -> None:
    if count > most:
        raise DataError(
            f"{name} has {count:,} values or more, and a table shows up to {most} {noun}. "
            "Merge some, or leave the column out."
        )
