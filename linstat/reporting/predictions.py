"""What a fit predicts as one or two variables move and the others stay at typical values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block, stack
from linstat.core.types import Array
from linstat.inference.prediction import intervals
from linstat.models.abilities import has_estimate
from linstat.reporting.prose.numbers import brief, day
from linstat.reporting.prose.wording import event, undoing
from linstat.reporting.study import Study
from linstat.reporting.variables import variables

STEPS = 60
EXTREMES = 10
MOST_LEVELS = 10
MOST_LINES = 5


class Input(NamedTuple):
    """A variable, or one column of a matrix variable."""

    variable: str
    column: int | None = None

    @property
    def name(self) -> str:
        return self.variable if self.column is None else f"{self.variable}[{self.column}]"

    def of(self, columns: dict[str, Array]) -> Array:
        return columns[self.variable] if self.column is None else columns[self.variable][:, self.column]


class Predicted(NamedTuple):
    """Each has a row a point and a column a class, or one column. Without an interval its ends are NaN."""

    estimate: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class Predictor:
    study: Study[Any]

    @cached_property
    def inputs(self) -> list[Input]:
        return [
            Input(name, column if values.ndim == 2 else None)
            for name, variable in self.study.fit.design.variables.items()
            for values in [self.study.sample.columns[name]]
            for column in range(variable.width)
        ]

    @cached_property
    def typical(self) -> dict[str, Any]:
        """Each factor's commonest level and each number's median, which is a value that occurs."""
        sample, factors = self.study.sample, self.study.once(variables).factors
        return {
            name: np.argmax(list(factors[name].values())) if name in factors else self._quantile(values, 0.5)
            for name in self.study.fit.design.variables
            for values in [sample.columns[name]]
        }

    @cached_property
    def offset(self) -> float | None:
        """One unit of exposure, or else the median offset."""
        offsets = self.study.sample.offset
        if offsets is None:
            return None
        return float(self._quantile(offsets, 0.5)) if self.study.fit.design.roles.offset else 0.0

    @property
    def outcome(self) -> str:
        """What is predicted, for an axis."""
        study, design = self.study, self.study.fit.design
        if design.response.kind != "number":
            return "Probability" if design.response.kind == "classes" else f"Probability of {event(study)}"
        if undone := undoing(study):
            return undone[1]
        per_unit = design.roles.exposure and not design.roles.offset
        return study.response + (f" per unit of {study.label(design.roles.exposure)}" if per_unit else "")

    def levels(self, input: Input) -> tuple[str, ...] | None:
        return self.study.fit.design.variables[input.variable].levels

    def spell(self, input: Input, value: Any) -> str:
        if levels := self.levels(input):
            return levels[int(value)]
        if input.variable in self.study.fit.account.origin.dates:
            return day(value)
        spread = self.study.once(variables).numbers.get(input.name)
        return f"{value:.0f}" if spread and spread.is_year else brief(value)

    def path(self, input: Input, steps: int = STEPS) -> Array:
        """Values across its range: a factor's commonest levels, or even steps of a number."""
        if self.levels(input):
            counts = np.array(list(self.study.once(variables).factors[input.variable].values()))
            return np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
        values = input.of(self.study.sample.columns)
        return (
            np.unique(values) if self.is_discrete(input) else np.linspace(values.min(), values.max(), steps)
        )

    def path_within(self, input: Input, group: Input, value: float) -> Array:
        """A number's path over its range in one group of rows, so that no line extrapolates."""
        columns = self.study.sample.columns
        values = input.of(columns)[group.of(columns) == value]
        if self.is_discrete(input) or not self.is_discrete(group) or len(values) < 2 or not np.ptp(values):
            return self.path(input)
        return np.linspace(values.min(), values.max(), STEPS)

    def is_discrete(self, input: Input) -> bool:
        """Whether it is a factor, has two values, or is a number that the formula makes a factor of."""
        spread = self.study.once(variables).numbers.get(input.name)
        made = {f"C({input.variable})"} & set(self.study.fit.design.references)
        return bool(self.levels(input) or made or (spread and spread.is_binary))

    def stops(self, input: Input) -> Array:
        """The few values at which a variable that modifies another is shown."""
        if self.is_discrete(input):
            return self.path(input)[:MOST_LINES]
        return np.unique(self._quantile(input.of(self.study.sample.columns), np.array([0.1, 0.5, 0.9])))

    def block(self, moved: dict[Input, Array]) -> Block:
        """Rows with these values, which are all of one length, and the rest typical."""
        design, size = self.study.fit.design, len(next(iter(moved.values())))
        columns = {name: np.repeat(np.asarray(value)[None], size, 0) for name, value in self.typical.items()}
        for input, values in moved.items():
            input.of(columns)[:] = values
        offset = None if self.offset is None else np.full(size, self.offset)
        place = np.arange(size)
        return Block(
            design.layout, design.evaluate(columns), place, pd.Index(place), 0.0 * place, offset=offset
        )

    def at(self, moved: dict[Input, Array], banded: bool = True) -> Predicted:
        fit, block = self.study.fit, self.block(moved)
        with np.errstate(all="ignore"):  # a combination that no row has may be outside a function's domain
            estimate = np.array(fit.expected(block), float).reshape(len(block), -1)
            lower = upper = np.full_like(estimate, np.nan)
            if has_estimate(fit):
                valid = fit.solution.model.estimable(block)
                if fit.family.is_positive:
                    valid &= estimate[:, 0] > 0
                if banded:
                    cells = intervals(fit.estimate, block, "confidence", self.study.level).to_numpy()
                    lower, upper = cells[:, 2::4], cells[:, 3::4]
                estimate, lower, upper = (
                    np.where(valid[:, None], v, np.nan) for v in (estimate, lower, upper)
                )
            shown = (self.on_own_scale(values) for values in (estimate, lower, upper))
            return Predicted(*(np.where(np.abs(values) < 1e150, values, np.nan) for values in shown))

    def on_own_scale(self, values: Array) -> Array:
        """Values of a response such as log(y) as values of y."""
        undone = undoing(self.study)
        return undone[2](values) if undone else values

    def observed(self, block: Block) -> Array:
        """Some rows' responses on the scale of the predictions."""
        return self.on_own_scale(block.y) / (1 if block.offset is None else np.exp(block.offset))

    def points(self, input: Input) -> Block:
        """The rows to draw against an input: the sample, with the most extreme of all rows added to it."""
        sample = self.study.sample
        if not self.study.sampling:
            return sample

        def extremes(block: Block) -> Block:
            ends = [
                np.argpartition(values, [min(EXTREMES, len(block)) - 1])[:EXTREMES]
                for each in (input.of(block.columns), block.y)
                for values in (each, -each)
            ]
            return block[np.unique(ends)]

        found = self.study.rows.sum(extremes, lambda left, right: extremes(stack([left, right])))
        return stack([sample, found[~np.isin(found.position, sample.position)]])

    def _quantile(self, values: Array, shares: Any) -> Array:
        return np.quantile(values, shares, axis=0, weights=self.study.sample.count, method="inverted_cdf")


def predictor(study: Study[Any]) -> Predictor:
    return Predictor(study)
