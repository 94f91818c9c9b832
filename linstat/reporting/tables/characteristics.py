"""The rows, the note and the numbers of a Table 1, from its tallies."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.core.parts import add
from linstat.core.types import Array
from linstat.design.formula import unwrapped
from linstat.design.language.expression import Node
from linstat.design.levels import LOGICAL
from linstat.inference.marginal.strata import nested_index
from linstat.models.text import MISSING
from linstat.reporting.content import Cell, Column, Number, Row, Table
from linstat.reporting.prose.naming import lowered, reworded
from linstat.reporting.prose.numbers import counted, day, fixed, percent, significant
from linstat.reporting.tables import differences
from linstat.reporting.tables.tallies import Amounts, GroupTotals, Sample, Tally

OVERALL = "Overall"
Group = str | None
"""None is all groups together."""

_NUMBERS = ["n", "missing", "percent", "mean", "sd", "q1", "median", "q3", "smd", "p"]


@dataclass(frozen=True)
class Style:
    summaries: Mapping[str, str]
    labels: Mapping[str, str]
    overall: bool
    differences: bool
    tests: bool
    digits: int | None


@dataclass(frozen=True, eq=False)
class Characteristics:
    nodes: Mapping[str, Node]
    sample: Sample
    totals: GroupTotals
    style: Style
    quartiles: Mapping[tuple[str, Group], tuple[float, ...]]
    ranks: Mapping[str, Tally]
    """Of the numbers that are tested and shown without a mean."""

    @cached_property
    def groups(self) -> tuple[str, ...]:
        assert self.totals.groups.seen is not None
        return self.sample.levels(self.sample.by, self.totals.groups.seen)

    @cached_property
    def shown_groups(self) -> list[Group]:
        return [*([None] if self.style.overall else []), *(() if self.sample.by is None else self.groups)]

    def has_quartiles(self, name: str) -> bool:
        return self._is_amount(name) and (self.style.summaries[name] != "mean" or self._is_date(name))

    def is_ranked(self, name: str) -> bool:
        shows_no_mean = self.style.summaries[name] == "median" or self._is_date(name)
        return self.style.tests and self._is_amount(name) and shows_no_mean

    def table(self, title: str | None) -> Table:
        columns = [Column("Characteristic", "text")]
        columns += [
            Column(f"N = {self._size(group):,}", group=self._heading(group)) for group in self.shown_groups
        ]
        columns += [Column("SMD", decimals=2)] if self.style.differences else []
        columns += [Column("p", "p")] if self.style.tests else []
        by = ""
        if (node := self.sample.by) is not None:
            by = f", by {node.text if self._label(node) == node.text else lowered(self._label(node))}"
        rows = [row for name in self.nodes for row in self._rows(name)]
        return Table(
            "characteristics", title or f"Characteristics of the sample{by}", columns, rows, self._note()
        )

    def numbers(self) -> pd.DataFrame:
        """A row for each group under each number, and under each level as in "sex[m]"."""
        records = {}
        for name in self.nodes:
            between = {"smd": self._difference(name)} if self.style.differences else {}
            between |= {"p": self._tests[name].p} if self.style.tests else {}
            for level in self._levels(name) or [""]:
                for group in self.shown_groups:
                    own = self._record(name, level, group) | {"missing": self._missing(name, group)}
                    key = f"{name}[{level}]" if self._levels(name) else name
                    records[key, self._heading(group, bare=True)] = own | between
        index = nested_index(list(records), ["characteristic", "group"])
        return pd.DataFrame(list(records.values()), index, _NUMBERS, dtype=float)

    def _record(self, name: str, level: str, group: Group) -> dict[str, float]:
        if levels := self._levels(name):
            counts, mass, _ = self._cells(name, group).T
            place = levels.index(level)
            return {"n": counts[place], "percent": 100 * mass[place] / mass.sum() if mass.any() else np.nan}
        if (own := self._amounts(name, group)) is None:
            return {"n": 0}
        ends = dict(zip(("q1", "median", "q3"), self.quartiles.get((name, group), ()), strict=False))
        return {"n": own.n, "mean": own.moments.mean, "sd": math.sqrt(own.variance)} | ends

    def _rows(self, name: str) -> Iterator[Row]:
        label = self.style.labels.get(name) or self._label(self.nodes[name])
        between: list[Cell] = [self._difference(name)] if self.style.differences else []
        between += [self._tests[name].p] if self.style.tests else []
        lines = self._amount_lines(name) if self._is_amount(name) else self._level_lines(name)
        if len(lines) == 1 and (self._is_amount(name) or self._is_indicator(name)):
            ((kind, cells),) = lines.items()
            what = kind[0].lower() + kind[1:] if self._is_amount(name) else "n (%)"
            yield Row([f"{label}, {what}", *cells, *between])
        else:
            heading = f"{label}, n (%)" if self._levels(name) else label
            yield Row([heading, *[None] * len(self.shown_groups), *between], "heading")
            yield from (Row([kind, *cells], "member") for kind, cells in lines.items())
        if self._missing(name, None):
            gaps = [self._missing(name, group) for group in self.shown_groups]
            word = "Missing value" if "Missing" in lines else "Missing"
            yield Row([word, *(Number(gap, f"{gap:,}") for gap in gaps)], "member")

    def _level_lines(self, name: str) -> dict[str, list[Cell]]:
        def cell(level: str, group: Group) -> str:
            if level not in levels:
                return "0 (0.0%)" if self._cells(name, group).any() else MISSING
            record = self._record(name, level, group)
            known = np.isfinite(record["percent"])
            return f"{record['n']:,.0f} ({percent(record['percent'] / 100)})" if known else MISSING

        levels = shown = self._levels(name)
        if self._is_indicator(name):
            shown = ("True",) if levels[0] in LOGICAL else ("1",)
        return {level: [cell(level, group) for group in self.shown_groups] for level in shown}

    def _amount_lines(self, name: str) -> dict[str, list[Cell]]:
        everyone = self._amounts(name, None)
        assert everyone is not None
        spread = math.sqrt(everyone.variance) if everyone.variance > 0 else abs(everyone.moments.mean) or 1
        # Three digits of the SD or, where a long tail inflates it, two of the interquartile range.
        ranges = [ends[2] - ends[0] for (own, _), ends in self.quartiles.items() if own == name and ends]
        spread = min(spread, 10 * max(ranges, default=0) or spread)
        decimals = (
            max(2 - math.floor(math.log10(spread)), 0) if self.style.digits is None else self.style.digits
        )

        is_year = 1800 < everyone.moments.mean < 2100 and spread < 60

        def spelt(value: float, places: int) -> str:
            if self._is_date(name):
                return day(value)
            text = significant(value) if places > 6 and self.style.digits is None else fixed(value, places)
            return text.replace(",", "") if is_year else text

        records = [self._record(name, "", group) for group in self.shown_groups]
        lines: dict[str, list[Cell]] = {}
        if self.style.summaries[name] != "median" and not self._is_date(name):
            lines["Mean (SD)"] = [
                f"{spelt(own['mean'], decimals)} ({spelt(own['sd'], decimals)})" if own["n"] else MISSING
                for own in records
            ]
        if self.has_quartiles(name):
            ends = [[own[key] for key in ("median", "q1", "q3")] if own["n"] else [] for own in records]
            if self.style.digits is None and not any(value % 1 for own in ends for value in own):
                decimals = 0
            lines["Median (Q1, Q3)"] = [
                "{} ({}, {})".format(*(spelt(value, decimals) for value in own)) if own else MISSING
                for own in ends
            ]
        return lines

    def _note(self) -> str:
        notes = []
        if any(map(self.has_quartiles, self.nodes)):
            notes.append("Q1 and Q3 are the quartiles.")
        if any(self._missing(name, None) for name in self.nodes):
            notes.append("Summaries and percentages are of the values that are not missing.")
        if self.sample.weighted:
            notes.append(f"Counts are unweighted, and all else is weighted by {self.sample.roles.weights}.")
        if self.style.differences:
            which = (
                "between the groups" if len(self.groups) < 3 else "between the two groups that differ most"
            )
            notes.append(
                f"SMD is the absolute standardised difference {which}, and is blank in indented rows."
            )
            gaps = [self._difference(name) for name in self.nodes]
            if np.isinf(gaps).any():
                notes.append("It is ∞ where a column tells two groups apart perfectly.")
            if np.isnan(gaps).any():
                notes.append("There is none where fewer than two groups have enough values.")
        if self.style.tests:
            methods = dict.fromkeys(test.method for test in self._tests.values() if np.isfinite(test.p))
            notes += [f"P-values are from {listing(methods, 'or')}."] if methods else []
            notes += [
                f"{self._label(self.nodes[name])} has no test, as {test.method}."
                for name, test in self._tests.items()
                if np.isnan(test.p)
            ]
        if dropped := self.totals.dropped:
            causes = listing(f"{counted(rows, 'row')} ({cause})" for cause, rows in dropped.items())
            notes.append(f"Left out: {causes}.")
        return " ".join(notes)

    @cached_property
    def _tests(self) -> dict[str, differences.Tested]:
        return {name: self._test(name) for name in self.nodes}

    def _test(self, name: str) -> differences.Tested:
        weighted = self.sample.weighted
        if self._levels(name):
            return differences.compare_shares(self._crossed(name), weighted)
        if name in self.ranks:
            return differences.compare_ranks(list(self.ranks[name].amounts.values()), weighted)
        return differences.compare_means(list(self.totals.columns[name].amounts.values()), weighted)

    def _difference(self, name: str) -> float:
        if self._levels(name):
            return differences.difference_of_shares(self._crossed(name)[:, :, 1])
        return differences.difference_of_means(list(self.totals.columns[name].amounts.values()))

    def _is_date(self, name: str) -> bool:
        return self.nodes[name].kind == "name" and self.nodes[name].value in self.sample.origin.dates

    def _is_amount(self, name: str) -> bool:
        return self.totals.columns[name].beyond_0_and_1 > 0

    def _is_indicator(self, name: str) -> bool:
        """Whether it holds truths, or the numbers 0 and 1, so that one row says all."""
        levels = self._levels(name)
        return bool(levels) and (bool(self.totals.columns[name].amounts) or set(levels) <= set(LOGICAL))

    def _levels(self, name: str) -> tuple[str, ...]:
        seen = self.totals.columns[name].seen
        return () if seen is None or self._is_amount(name) else self.sample.levels(self.nodes[name], seen)

    def _amounts(self, name: str, group: Group) -> Amounts | None:
        amounts = self.totals.columns[name].amounts
        return reduce(add, amounts.values(), None) if group is None else amounts.get(group)

    def _cells(self, name: str, group: Group) -> Array:
        """A row a level."""
        if group is None:
            return self._crossed(name).sum(axis=0)
        cells = self.totals.columns[name].cells
        return np.array([cells.get((group, level), np.zeros(3)) for level in self._levels(name)])

    def _crossed(self, name: str) -> Array:
        """The cells of each group that has any."""
        crossed = np.array([self._cells(name, group) for group in self.groups])
        return crossed[crossed.any(axis=(1, 2))]

    def _size(self, group: Group) -> int:
        return int(
            sum(sums[0] for (own, _), sums in self.totals.groups.cells.items() if group in (own, None))
        )

    def _missing(self, name: str, group: Group) -> int:
        known = (
            self._cells(name, group)[:, 0].sum() if self._levels(name) else self._record(name, "", group)["n"]
        )
        return self._size(group) - int(known)

    def _heading(self, group: Group, bare: bool = False) -> str:
        if group is None:
            return "All groups" if OVERALL in self.groups else OVERALL
        says_little = group in LOGICAL or group.replace(".", "").removeprefix("-").isdigit()
        return (
            f"{self._label(self.sample.by)} = {group}"
            if self.sample.by and says_little and not bare
            else group
        )

    def _label(self, node: Node) -> str:
        labels = self.style.labels
        inner = unwrapped(node)
        inner = inner.args[0] if (inner.kind, inner.value) == ("call", "I") else inner
        return labels.get(node.text) or reworded(inner, lambda name: labels.get(name, name))
