"""What each coefficient of a regression says, as a sentence that could stand in a paper."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.core.layout import Factor, Levels
from linstat.design.language.expression import parse_expression
from linstat.design.language.functions import BASES, read_call
from linstat.inference import restriction
from linstat.models.parametric import ParametricFit
from linstat.reporting.prose.naming import ColumnFactor, expression_name, parts_of
from linstat.reporting.prose.numbers import brief, counted, p_clause, ratio, to_precision
from linstat.reporting.prose.wording import LOGARITHMS, scale
from linstat.reporting.study import Study
from linstat.reporting.variables import variables

MOST_CANDIDATES = 40
OUTSIDE = " (outside the data)"


class Statement(NamedTuple):
    text: str
    strength: float
    """The size of its test statistic, by which the few that are shown are chosen."""


def statements(study: Study[ParametricFit]) -> list[Statement]:
    """In the formula's order; of a large model, only for the coefficients that are furthest from zero."""
    if "part" in study.fit.coef.index.names:
        return []  # a variable may act through several parts, so that no one coefficient describes it
    return list(_Reader(study).statements())


def strongest(study: Study[ParametricFit], most: int) -> list[str]:
    found = study.once(statements)
    chosen = sorted(sorted(range(len(found)), key=lambda place: -found[place].strength)[:most])
    return [found[place].text for place in chosen]


@dataclass
class _Reader:
    study: Study[ParametricFit]

    def __post_init__(self) -> None:
        self.design, self.scale = self.study.fit.design, scale(self.study)
        self.codings = {
            factor: coding
            for term, codings in zip(self.design.terms, self.design.layout.terms, strict=True)
            for factor, coding in zip(term.factors, codings, strict=True)
        }
        self.sources = {factor: self._variables_of(coding) for factor, coding in self.codings.items()}
        self.curved = self._curved()

    def statements(self) -> Iterator[Statement]:
        fit, design = self.study.fit, self.design
        table, width = fit.coefficients(self.study.level), len(design.names)
        # A coefficient tied to an aliased column stands in for that one too, so it has no reading of its own.
        tied = fit.solution.model.dependencies[: len(table)].any(axis=1)
        sizes = np.where(tied, np.nan, table["statistic"].abs())
        wanted = {int(row) for row in np.argsort(-sizes)[:MOST_CANDIDATES] if np.isfinite(sizes[row])}
        told: set[str] = set()
        for place, term in enumerate(design.terms):
            if curved := [name for name in term.variables if name in self.curved]:
                yield from (self._curve(name) for name in curved if name not in told and len(told) < 12)
                told.update(curved)
                continue
            for column, parts in enumerate(parts_of(design, place), term.start):
                for row in sorted(wanted.intersection(range(column, len(table), width))):
                    if text := self._sentence(parts, table.iloc[row]):
                        yield Statement(text, 0 if OUTSIDE in text else sizes[row])

    def _variables_of(self, coding: Factor) -> set[str]:
        if coding.key not in self.design.computed:
            return {coding.key}
        nodes = parse_expression(self.design.computed[coding.key]).walk()
        return {node.value for node in nodes if node.kind == "name" and node.value in self.design.variables}

    def _curved(self) -> set[str]:
        """The variables that no one coefficient describes, since they enter by a basis or in several ways."""
        seen: set[str] = set()
        curved: set[str] = set()
        for factor, coding in self.codings.items():
            basis = not isinstance(coding, Levels) and coding.key in self.design.computed and coding.width > 1
            orthogonal = self._function(factor)[0] in BASES
            curved |= self.sources[factor] if basis or orthogonal else self.sources[factor] & seen
            seen |= self.sources[factor]
        return curved

    def _function(self, factor: str) -> tuple[str, str]:
        """The outermost function of a factor, and what to call its argument."""
        expression = self.design.computed.get(self.codings[factor].key)
        if expression is None or (node := parse_expression(expression)).kind != "call":
            return "", ""
        call = read_call(node)
        inner = call.argument.value if call.argument.kind == "name" else call.argument.text
        return call.function, expression_name(self.design, inner, self.study.label)

    def _curve(self, name: str) -> Statement:
        estimate = self.study.fit.estimate
        columns = np.r_[tuple(term.span for term in self.design.terms if name in term.variables)]
        held = restriction.Restriction.without(estimate.solution, columns)
        test = restriction.test(estimate, held, None, None, "wald")
        text = f"The association with {self.study.label(name)} is not a single slope or difference, so its "
        text += "coefficients are read together"
        if np.isnan(test.p):
            return Statement(f"{text}.", 0.0)
        chi_square = test.statistic * (1 if estimate.covariance.df == np.inf else test.df)
        joint = f"joint Wald test of {counted(test.df, 'coefficient')}, {p_clause(test.p)}"
        return Statement(f"{text} ({joint}).", np.sqrt(max(chi_square - test.df + 1, 0)))

    def _sentence(self, parts: tuple[ColumnFactor, ...], row: pd.Series) -> str:
        within = [part for part in parts if isinstance(part.coding, Levels) and part.coding.omit is None]
        moving = [part for part in parts if part not in within]
        if not 1 <= len(moving) <= 2:
            return ""
        where = [f"{self.study.term(part.factor)} = {part.suffix}" for part in within]
        where += self._held(parts, moving)
        if "" in where:
            return ""
        outcome = self.scale.outcome
        if isinstance(row.name, tuple):
            outcome += f" = {row.name[0]} rather than {(self.design.response.levels or ())[0]}"
        clear = row["lower"] > 0 or row["upper"] < 0
        if len(moving) == 2:
            text, figures = self._interaction(moving, row, outcome, clear)
        else:
            subject, step = self._change(moving[0])
            direction = "higher" if (row["estimate"] > 0) == self.scale.rises else "lower"
            article = "" if outcome.startswith("odds") else "a "
            verb = (
                f"is associated with {article}{direction}" if clear else "shows no clear association with the"
            )
            text, figures = f"{subject} {verb} {outcome}", self._figures(self.scale.measure, row, step)
        text = f"where {listing(where, most=4)}, {text}" if where else text
        return f"{text[0].upper()}{text[1:]} ({figures})."

    def _interaction(
        self, pair: list[ColumnFactor], row: pd.Series, outcome: str, clear: bool
    ) -> tuple[str, str]:
        first, second = sorted(pair, key=lambda part: isinstance(part.coding, Levels))
        is_ratio = self.scale.log_base is not None
        if isinstance(first.coding, Levels):
            what = (
                f"for {self.study.term(first.factor)} = {self._level(first)} against {self._baseline(first)}"
            )
            measure = self.scale.measure
        else:
            what, measure = f"per unit of {self._name(first)}", self.scale.measure if is_ratio else "slope"
        if isinstance(second.coding, Levels):
            when = f"for {self.study.term(second.factor)} = {self._level(second)}"
            when += f" {'than for' if clear else 'from that for'} {self._baseline(second)}"
            verb = (
                ("is higher" if row["estimate"] > 0 else "is lower") if clear else "is not clearly different"
            )
        else:
            when = f"with each unit of {self._name(second)}"
            verb = ("rises" if row["estimate"] > 0 else "falls") if clear else "does not clearly change"
        subject = (
            f"the {measure} {what}" if is_ratio or measure != "slope" else f"the slope in {self._name(first)}"
        )
        if isinstance(row.name, tuple):
            subject += f" for the {outcome}"
        if measure == "slope" and self.scale.measure != "difference":
            subject += f", in {self.scale.units},"
        return f"{subject} {verb} {when}", self._figures("by a factor of" if is_ratio else "by", row, 1.0)

    def _change(self, part: ColumnFactor) -> tuple[str, float]:
        """The change that a coefficient speaks of, and how many units of its column that is."""
        if isinstance(part.coding, Levels):
            name = self.study.term(part.factor)
            if part.suffix == "True" and self._function(part.factor)[0]:
                return f"having {name}", 1.0
            return f"having {name} = {self._level(part)} rather than {self._baseline(part)}", 1.0
        function, inner = self._function(part.factor)
        if function == "log10":
            return f"a tenfold increase in {inner}", 1.0
        if function in LOGARITHMS:
            return f"a doubling of {inner}", np.log(2) / LOGARITHMS[function]
        if function == "scale":
            return f"an increase of one standard deviation in {inner}", 1.0
        name = self._name(part)
        column = part.factor if part.suffix is None else f"{part.factor}[{part.suffix}]"
        spread = self.study.once(variables).numbers.get(column)
        if spread and spread.is_binary and spread.high - spread.low == 1:
            return f"having {name} = {brief(spread.high)} rather than {brief(spread.low)}", 1.0
        unit = "day" if column in self.study.fit.account.origin.dates else "unit"
        # A ratio per unit is 1.000 or astronomical where the unit is far from the variable's spread.
        if spread and spread.sd and self.scale.log_base and not 0.2 <= spread.sd <= 50:
            step = 10.0 ** np.floor(np.log10(spread.sd))
            return f"an increase of {brief(step)}{' days' if unit == 'day' else ''} in {name}", step
        return f"a one-{unit} increase in {name}", 1.0

    def _held(self, parts: tuple[ColumnFactor, ...], moving: list[ColumnFactor]) -> list[str]:
        """The conditions under which the interactions that involve these parts drop out."""
        own, changed = {part.factor for part in parts}, {part.factor for part in moving}
        others = {
            factor: coding
            for term, codings in zip(self.design.terms, self.design.layout.terms, strict=True)
            if changed <= set(term.factors)
            for factor, coding in zip(term.factors, codings, strict=True)
            if factor not in own
        }
        return [self._at_zero(factor, coding) for factor, coding in others.items()]

    def _at_zero(self, factor: str, coding: Factor) -> str:
        name, (function, inner) = self.study.term(factor), self._function(factor)
        if isinstance(coding, Levels):
            summed = coding.sum_to_zero or factor not in self.design.references
            return (
                f"the levels of {name} are averaged"
                if summed
                else f"{name} = {self.design.references[factor]}"
            )
        if function in BASES:
            return ""  # where a basis is zero means nothing to a reader
        if function in ("center", "scale"):
            return f"{inner} is at its mean"
        name, value = (inner, 1) if function in LOGARITHMS else (name, 0)
        numbers, sources = self.study.once(variables).numbers, self.sources[factor]
        spread = numbers.get(min(sources)) if {name} == set(map(self.study.label, sources)) else None
        outside = OUTSIDE if spread and not spread.low <= value <= spread.high else ""
        return f"{name} = {value}{outside}"

    def _name(self, part: ColumnFactor) -> str:
        function, inner = self._function(part.factor)
        if function == "center":
            return inner
        return self.study.term(part.factor if part.suffix is None else f"{part.factor}[{part.suffix}]")

    def _level(self, part: ColumnFactor) -> str:
        summed = isinstance(part.coding, Levels) and part.coding.sum_to_zero
        return str(part.suffix).removesuffix(" vs mean") if summed else part.suffix or ""

    def _baseline(self, part: ColumnFactor) -> str:
        if isinstance(part.coding, Levels) and part.coding.sum_to_zero:
            return "the average of the levels"
        return self.design.references[part.factor]

    def _figures(self, measure: str, row: pd.Series, step: float) -> str:
        ends, error = step * row[["estimate", "lower", "upper"]].to_numpy(), step * row["se"]
        base, clear = self.scale.log_base, row["lower"] > 0 or row["upper"] < 0
        for finer in (1, 0.1, 0.01):  # an interval that excludes no association must not seem to reach it
            value, lower, upper = (
                (
                    ratio(base * end, base * error * finer) if base else to_precision(end, error * finer, 2)
                ).text
                for end in ends
            )
            if not (
                clear
                and (ratio(0, base * error * finer) if base else to_precision(0, error * finer, 2)).text
                in (lower, upper)
            ):
                break
        return f"{measure} {value}, {self.study.confidence} CI {lower} to {upper}, {p_clause(row['p'])}"
