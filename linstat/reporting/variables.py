"""How each of a model's variables is distributed, from two passes over all rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block, product, scaled
from linstat.core.types import Array
from linstat.reporting.study import Study

BINS = 20
MOST_NUMBERS = 400
"""Columns past these, which only a very wide matrix has, are not summarised."""


class Location(NamedTuple):
    """Where a block holds a variable."""

    name: str
    role: str
    field: str
    """The name of the block's array or, for a predictor, "columns"."""
    key: str = ""
    column: int | None = None

    def values(self, block: Block) -> Array:
        values = block.columns[self.key] if self.field == "columns" else getattr(block, self.field)
        values = values if self.column is None else values[:, self.column]
        return np.exp(values) if self.role == "exposure" else values


@dataclass(frozen=True, eq=False)
class Spread:
    """A numeric variable."""

    source: Location
    mean: float
    sd: float
    low: float
    high: float
    counts: Array
    """Of equal bins from low to high or, for a few whole numbers, of each."""
    whole: bool
    inner: tuple[float, float]
    """The least and the greatest value but for `low` and `high`; infinite if there is no other."""

    @property
    def is_year(self) -> bool:
        """Whether it is best written without a comma."""
        return self.whole and self.low >= 1500 and self.high <= 2200

    @property
    def is_binary(self) -> bool:
        return self.inner[0] == np.inf and self.low < self.high


class Variables(NamedTuple):
    """By name: the response first, then the predictors and the columns that play a role."""

    numbers: dict[str, Spread]
    factors: dict[str, dict[str, int]]
    """Observations by level."""
    shares: dict[str, dict[str, float]]
    """Of each level. Like the means and SDs, they follow any sampling weights."""


def variables(study: Study[Any]) -> Variables:
    design, nobs = study.fit.design, study.fit.nobs
    sources = list({source.name: source for source in _numeric(study)}.values())[:MOST_NUMBERS]
    factors = {Location(design.response.label, "response", "y"): design.response.levels} | {
        Location(name, "predictor", "columns", name): variable.levels
        for name, variable in design.variables.items()
    }
    levels = {source: found for source, found in factors.items() if found}
    centres = [float(source.values(study.sample)[0]) for source in sources]
    first_pass = partial(_first_pass, sources, centres, levels, study.fit.has_sampling_weights)
    sums, extremes, tallies = study.rows.sum(first_pass, _joined)
    lows, highs, fractional = -extremes[0], extremes[1], extremes[2]
    bins = [
        int(high - low) + 1 if not broken and high - low < 2 * BINS else BINS
        for low, high, broken in zip(lows, highs, fractional, strict=True)
    ]
    _, inner, counts = study.rows.sum(partial(_second_pass, sources, lows, highs, bins), _joined)
    sds = np.sqrt(np.maximum(sums[1] - sums[0] ** 2 / nobs, 0) / max(nobs - 1, 1))
    means = centres + sums[0] / nobs
    return Variables(
        {
            source.name: Spread(
                source,
                means[j],
                sds[j],
                lows[j],
                highs[j],
                counts[j],
                not fractional[j],
                (-inner[0, j], inner[1, j]),
            )
            for j, source in enumerate(sources)
        },
        {
            source.name: dict(zip(found, map(round, tally[0]), strict=True))
            for (source, found), tally in zip(levels.items(), tallies, strict=True)
        },
        {
            source.name: dict(zip(found, tally[1] / tally[1].sum(), strict=True))
            for (source, found), tally in zip(levels.items(), tallies, strict=True)
        },
    )


def _numeric(study: Study[Any]) -> Iterator[Location]:
    design = study.fit.design
    roles = design.roles
    if design.response.levels is None:
        yield Location(design.response.label, "response", "y")
    for name, variable in design.variables.items():
        if variable.levels is None and study.sample.columns[name].ndim == 1:
            yield Location(name, "predictor", "columns", name)
        elif variable.levels is None:
            columns = range(min(variable.width, MOST_NUMBERS))
            yield from (Location(f"{name}[{j}]", "predictor", "columns", name, j) for j in columns)
    fields = {"weights": "weight", "trials": "trials"}
    if not (roles.offset and roles.exposure):  # a block holds only their sum
        fields |= {"offset": "offset", "exposure": "offset"}
    for role, field in fields.items():
        if (name := getattr(roles, role)) and name not in design.variables:
            yield Location(name, role, field)


Summary = tuple[Array, Array, list[Array]]
"""What adds up, what is a maximum, and counts."""


def _first_pass(
    sources: list[Location],
    centres: list[float],
    levels: dict[Location, tuple[str, ...]],
    sampled: bool,
    block: Block,
) -> Summary:
    sums, extremes = np.zeros((2, len(sources))), np.zeros((3, len(sources)))
    mass = product(block.count, block.weight) if sampled else block.count  # the weights average 1
    for j, source in enumerate(sources):
        values = source.values(block)
        away = values - centres[j]
        weighted = scaled(away, block.count if source.role == "weights" else mass)
        sums[:, j] = weighted.sum(), (weighted * away).sum()
        whole = all(np.array_equal(some, np.rint(some)) for some in (values[:16], values))
        extremes[:, j] = -values.min(), values.max(), not whole
    tallies = [
        np.array([np.bincount(s.values(block).astype(int), each, len(found)) for each in (block.count, mass)])
        for s, found in levels.items()
    ]
    return sums, extremes, tallies


def _second_pass(
    sources: list[Location], lows: Array, highs: Array, bins: list[int], block: Block
) -> Summary:
    inner, counts = np.zeros((2, len(sources))), []
    for j, source in enumerate(sources):
        values, low, high = source.values(block), lows[j], highs[j]
        between = values[(values > low) & (values < high)]
        inner[:, j] = -between.min(initial=np.inf), between.max(initial=-np.inf)
        places = ((values - low) * (bins[j] * (1 - 1e-12) / ((high - low) or 1))).astype(int)
        counts.append(np.bincount(places, block.count, bins[j]))
    return np.zeros(0), inner, counts


def _joined(left: Summary, right: Summary) -> Summary:
    counts = [a + b for a, b in zip(left[2], right[2], strict=True)]
    return left[0] + right[0], np.maximum(left[1], right[1]), counts
