"""What each coefficient of a regression says, as a sentence that could stand in a paper."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.core.layout import Factor, Levels
from linstat.design.language.expression import parse_expression
from linstat.design.language.functions import BASES, read_call
from linstat.inference.estimate import Estimate
from linstat.inference.testing import restriction
from linstat.models.parametric import ParametricFit
from linstat.models.steps import powers
from linstat.reporting.order import in_order
from linstat.reporting.parts import by_part
from linstat.reporting.prose.naming import ColumnFactor, expression_name, parts_of, with_and_without
from linstat.reporting.prose.numbers import brief, counted, p_clause, ratio, to_precision
from linstat.reporting.prose.wording import LOGARITHMS, Scale, amount
from linstat.reporting.steps import in_steps, is_elasticity, steps
from linstat.reporting.study import Study
from linstat.reporting.variables import variables

MOST_STATEMENTS = 40
OUTSIDE = " (outside the data)"


def statements(study: Study[ParametricFit]) -> list[str]:
    """In the formula's order, never by their p-values. Of a large model, only the first."""
    fit, estimate = study.fit, study.fit.estimate
    table = in_steps(study, fit.coefficients(study.level))
    # A coefficient tied to an aliased column stands in for that one too, so it has no reading of its own.
    table.loc[fit.solution.model.dependencies[estimate.places].any(axis=1), "statistic"] = np.nan
    found = chain.from_iterable(
        _Reader(own.study, estimate, own.scale, own.place).statements(own.frame)
        for own in by_part(study, table)
    )
    return list(islice(found, MOST_STATEMENTS))


def spelt_estimate(row: Any, base: float | None = None) -> tuple[str, str, str]:
    """An estimate and the ends of its interval. With a `base`, the row holds logarithms of ratios."""

    def spelt(value: float, error: float) -> str:
        return (ratio(base * value, base * error) if base else to_precision(value, error, 2)).text

    clear = row["lower"] > 0 or row["upper"] < 0
    for error in row["se"] * np.array([1, 0.1, 0.01]):
        value, lower, upper = (spelt(row[key], error) for key in ("estimate", "lower", "upper"))
        # An interval that excludes no association must not seem to reach it.
        if not clear or spelt(0, error) not in (lower, upper):
            break
    return value, lower, upper


def clauses(name: str, level: str, base: str | None) -> tuple[str, str]:
    """Two groups to compare, such as "when sex is male" and "when it is female"."""
    is_flag = (level.lower(), str(base).lower()) in (("1", "0"), ("yes", "no"), ("true", "false"))
    if is_flag and (groups := with_and_without(name)):
        return groups
    return f"when {name} is {level}", f"when it is {base}" if base else "on average"


def claim(change: str | tuple[str, str], outcome: str, sign: int) -> str:
    """What an increase, or two groups, say of an outcome. `sign` is zero where the interval holds none."""
    is_plural = outcome.startswith("odds")
    if isinstance(change, tuple):
        return f"the {outcome} {'are' if is_plural else 'is'} {_compared(sign, *change)}"
    if not sign:
        return f"{change} shows no clear association with the {outcome}"
    direction = "higher" if sign > 0 else "lower"
    return f"{change} is associated with {'' if is_plural else 'a '}{direction} {outcome}"


def figures(study: Study[Any], measure: str, row: Any, base: float | None = None, unit: str = "") -> str:
    """As in "odds ratio 1.69, 95% CI 1.52 to 1.88, p < 0.001"."""
    value, lower, upper = spelt_estimate(row, base)
    text = f"{measure} {value} {'percentage points' if unit == '%' else unit}".strip()
    if np.isnan(row["se"]):
        return text
    text += f", {study.confidence} CI {lower} to {upper}"
    return text if np.isnan(row["p"]) else f"{text}, {p_clause(row['p'])}"


def increase(study: Study[Any], name: str, step: float) -> str:
    """As in "an increase of 100 g in body mass"."""
    if step == 1 and not study.unit(name):
        return f"a one-unit increase in {study.phrase(name)}"
    return f"an increase of {amount(step, study.unit(name))} in {study.phrase(name)}"


@dataclass
class _Reader:
    study: Study[ParametricFit]
    """Its design is that of the part which is read."""
    estimate: Estimate
    scale: Scale
    part: int = 0

    def __post_init__(self) -> None:
        self.design = self.study.fit.design
        self.codings = {
            factor: coding
            for term, codings in zip(self.design.terms, self.design.layout.terms, strict=True)
            for factor, coding in zip(term.factors, codings, strict=True)
        }
        self.sources = {factor: self._variables_of(coding) for factor, coding in self.codings.items()}
        self.curved = self._curved()

    def statements(self, table: pd.DataFrame) -> Iterator[str]:
        design, width = self.design, len(self.design.names)
        has_reading = np.isfinite(table["statistic"].to_numpy())
        told: set[str] = set()
        for place in in_order(self.study):
            term = design.terms[place]
            if curved := [name for name in term.variables if name in self.curved]:
                yield from (self._curve(name) for name in curved if name not in told)
                told.update(curved)
                continue
            for column, parts in enumerate(parts_of(design, place), term.start - self.estimate.places.start):
                for row in range(column, len(table), width):
                    if has_reading[row] and (text := self._sentence(parts, table.iloc[row])):
                        yield text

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
        return call.function, expression_name(self.design, inner, self.study.phrase)

    def _curve(self, name: str) -> str:
        estimate = self.estimate
        columns = np.r_[tuple(term.span for term in self.design.terms if name in term.variables)]
        held = restriction.Restriction.without(estimate.solution, columns, self.part)
        test = restriction.test(estimate, held, None, None, "wald")
        subject = f" of the {self.scale.outcome}" if "part" in estimate.index.names else ""
        text = f"The association{subject} with {self.study.phrase(name)} is not a single slope or "
        text += "difference, so its coefficients are read together"
        if np.isnan(test.p):
            return f"{text}."
        return f"{text} (joint Wald test of {counted(test.df, 'coefficient')}, {p_clause(test.p)})."

    def _sentence(self, parts: tuple[ColumnFactor, ...], row: pd.Series) -> str:
        within = [part for part in parts if isinstance(part.coding, Levels) and part.coding.omit is None]
        moving = [part for part in parts if part not in within]
        if not 1 <= len(moving) <= 2:
            return ""
        where = [f"{self.study.phrase(part.factor)} is {part.suffix}" for part in within]
        where += self._held(parts, moving)
        if "" in where:
            return ""
        outcome = self.scale.outcome
        if isinstance(row.name, tuple):
            outcome += f" being {row.name[0]} rather than {(self.design.response.levels or ())[0]}"
        sign = int(row["lower"] > 0) - int(row["upper"] < 0)
        if len(moving) == 2:
            text, numbers = self._interaction(moving, row, outcome, sign)
        else:
            text, numbers = self._main_effect(moving[0], row, outcome, sign if self.scale.rises else -sign)
        text = f"where {listing(where, most=4)}, {text}" if where else text
        return f"{text[0].upper()}{text[1:]} ({numbers})."

    def _main_effect(self, part: ColumnFactor, row: pd.Series, outcome: str, sign: int) -> tuple[str, str]:
        if is_elasticity(self.study, self._function(part.factor)[0]):
            return claim(f"an increase in {self._name(part)}", outcome, sign), figures(
                self.study, "elasticity", row
            )
        change = self._groups(part) or self._change(part)
        return claim(change, outcome, sign), self._figures(self.scale.measure, row)

    def _interaction(
        self, pair: list[ColumnFactor], row: pd.Series, outcome: str, sign: int
    ) -> tuple[str, str]:
        first, second = sorted(pair, key=lambda part: self._groups(part) is not None)
        is_ratio, measure = self.scale.log_base is not None, self.scale.measure
        if self._groups(first):
            subject = f"the {measure} for {self._contrast(first)}"
        else:
            subject = f"the {measure} for {self._change(first)}"
        if isinstance(row.name, tuple):
            subject = f"for the {outcome}, {subject}"
        if groups := self._groups(second):
            text = f"{subject} is {_compared(sign, *groups)}"
        else:
            verb = ("does not clearly change", "rises", "falls")[sign]
            text = f"{subject} {verb} with {self._change(second)}"
        return text, self._figures("by a factor of" if is_ratio else "a change of", row)

    def _levels(self, part: ColumnFactor) -> tuple[str, str | None] | None:
        """The level that a coefficient speaks of and the one that it is set against, if it has them."""
        if isinstance(part.coding, Levels):
            if part.coding.sum_to_zero:
                return str(part.suffix).removesuffix(" vs mean"), None
            return str(part.suffix), self.design.references[part.factor]
        spread = self.study.once(variables).numbers.get(self._column(part))
        is_stepped = part.factor in self.study.once(steps).numbers
        if spread and spread.is_binary and spread.high - spread.low == 1 and not is_stepped:
            return brief(spread.high), brief(spread.low)
        return None

    def _groups(self, part: ColumnFactor) -> tuple[str, str] | None:
        """The same as two clauses, such as "when sex is male" and "when it is female"."""
        if (levels := self._levels(part)) is None:
            return None
        name = self.study.phrase(self._column(part))
        if self._is_condition(part):
            return f"when {name}", "otherwise"
        return clauses(name, *levels)

    def _contrast(self, part: ColumnFactor) -> str:
        """The same as a noun, such as "sex (male against female)"."""
        name, (level, base) = self.study.phrase(self._column(part)), self._levels(part) or ("", "")
        return name if self._is_condition(part) else f"{name} ({level} against {base or 'the average'})"

    def _is_condition(self, part: ColumnFactor) -> bool:
        return part.suffix == "True" and self._function(part.factor)[0] == "I"

    def _change(self, part: ColumnFactor) -> str:
        """The increase that a number's coefficient speaks of."""
        chosen, (function, inner) = self.study.once(steps), self._function(part.factor)
        if times := chosen.multiples.get(part.factor):
            return f"a doubling of {inner}" if times == 2 else f"a tenfold increase in {inner}"
        name, degree = powers(self.design).get(part.factor, (part.factor, 1))
        if function == "scale" and name not in chosen.numbers:
            return f"an increase of one standard deviation in {inner}"
        column = name if degree == 1 and part.suffix is None else self._column(part)
        return increase(self.study, column, chosen.numbers.get(name, 1) ** degree)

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
        name, (function, inner) = self.study.phrase(factor), self._function(factor)
        if isinstance(coding, Levels):
            summed = coding.sum_to_zero or factor not in self.design.references
            return (
                f"the levels of {name} are averaged"
                if summed
                else f"{name} is {self.design.references[factor]}"
            )
        if function in BASES:
            return ""  # where a basis is zero means nothing to a reader
        if function in ("center", "scale"):
            return f"{inner} is at its mean"
        name, value = (inner, 1) if function in LOGARITHMS else (name, 0)
        numbers, sources = self.study.once(variables).numbers, self.sources[factor]
        spread = numbers.get(min(sources)) if {name} == set(map(self.study.phrase, sources)) else None
        outside = OUTSIDE if spread and not spread.low <= value <= spread.high else ""
        return f"{name} is {value}{outside}"

    def _name(self, part: ColumnFactor) -> str:
        return self._function(part.factor)[1] or self.study.phrase(self._column(part))

    def _column(self, part: ColumnFactor) -> str:
        is_whole = part.suffix is None or isinstance(part.coding, Levels)
        return part.factor if is_whole else f"{part.factor}[{part.suffix}]"

    def _figures(self, measure: str, row: pd.Series) -> str:
        return figures(self.study, measure, row, self.scale.log_base, self.scale.unit)


def _compared(sign: int, first: str, second: str) -> str:
    """As in "higher when sex is male than when it is female"."""
    return f"{('not clearly higher or lower', 'higher', 'lower')[sign]} {first} than {second}"
