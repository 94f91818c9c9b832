"""A design's formula, spelt so that another program builds the fit's own columns.

Names and levels are quoted, so that pasted code runs none of them.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product

from linstat.core.layout import Factor, Levels, Product
from linstat.design.design import Design
from linstat.design.formula import unwrapped
from linstat.design.language.expression import COMPARISONS, Node, parse_expression
from linstat.design.language.functions import FunctionCall, read_call
from linstat.design.language.tokens import TRUTHS
from linstat.design.scope import written_level

_CONDITIONS = (*COMPARISONS, "&", "|", "!")


def literal(text: object) -> str:
    """A string literal that R and Python read alike."""
    if "\\" not in str(text) and '"' in str(text) and "'" not in str(text) and str(text).isprintable():
        return f"'{text}'"
    quoted = json.dumps(str(text), ensure_ascii=False)
    return "".join(c if c.isprintable() else _code_point(c) for c in quoted)


def _code_point(character: str) -> str:
    return f"\\u{ord(character):04x}" if character <= "\uffff" else f"\\U{ord(character):08x}"


def are_numbers(levels: tuple[str, ...]) -> bool:
    """Whether they can be read as numbers, and stay distinct."""
    numbers = {float(level) for level in levels if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", level, re.A)}
    return len(numbers) == len(levels)


@dataclass(frozen=True)
class Dialect(ABC):
    """It expects each factor's column to hold text, with the levels in the design's order."""

    design: Design
    aliased: Collection[int] = ()
    """The design columns to leave out, since each program has its own way to choose among them."""

    @abstractmethod
    def name(self, column: str) -> str: ...

    @abstractmethod
    def constant(self, value: str | bool) -> str: ...

    @abstractmethod
    def response(self) -> str: ...

    @abstractmethod
    def factor(self, values: str, coding: Levels, levels: list[str], declared: bool) -> str:
        """A categorical variable with its coding. `declared` says whether the table has it as a factor."""

    @abstractmethod
    def call(self, call: FunctionCall, node: Node) -> str: ...

    @abstractmethod
    def operation(self, symbol: str, operands: list[str]) -> str: ...

    @abstractmethod
    def column(self, matrix: str, place: int) -> str: ...

    def formula(self, *extra: str) -> str:
        return f"{self.response()} ~ {self.right_side(*extra)}"

    def right_side(self, *extra: str) -> str:
        layout = self.design.layout
        kept = {
            term: span
            for term, span in zip(layout.terms, layout.spans, strict=True)
            if any(place not in self.aliased for place in range(span.start, span.stop))
        }
        whole = not any(span.start <= place < span.stop for span in kept.values() for place in self.aliased)
        if whole and self.codes_alike(list(kept)):
            terms = [":".join(map(self._piece, term)) for term in kept]
        else:
            terms = [
                column
                for term, span in kept.items()
                for place, column in enumerate(self.columns(term), span.start)
                if place not in self.aliased
            ]
        terms = [*terms, *extra] if layout.intercept else ["0", *terms, *extra]
        return " + ".join(terms) or "1"

    def codes_alike(self, terms: list[Product]) -> bool:
        """Whether each term spans just those of its margins that no earlier term does, as patsy has it."""
        spanned: set[frozenset[str]] = {frozenset()} if self.design.layout.intercept else set()
        for term in terms:
            factors = [factor.key for factor in term if isinstance(factor, Levels)]
            full = [factor.key for factor in term if isinstance(factor, Levels) and factor.omit is None]
            own, margins = _margins(term, full), _margins(term, factors)
            if own != margins - spanned:
                return False
            spanned |= own
        return True

    def expression(self, node: Node) -> str:
        if node.kind == "name":
            return self.name(node.value)
        if node.kind == "call":
            return self.call(read_call(node), node)
        if node.kind == "operator":
            return self.operation(node.value, [self._operand(operand, node) for operand in node.args])
        if node.kind == "text":
            return self.constant(node.value)
        return self.constant(bool(node.number)) if node.value in TRUTHS else node.value

    def number(self, node: Node) -> str:
        """An expression to compute with, in which false and true are 0 and 1."""
        text = f"({self.expression(node)})" if node.kind == "operator" else self.expression(node)
        return f"(1 * {text})" if self._is_condition(node) else text

    def role(self, role: str) -> str:
        """The column that plays a role, or the expression that does."""
        tree = self.design.roles.expression(role)
        if tree is None:
            return self.name(getattr(self.design.roles, role))
        return self.number(tree.args[0] if tree.kind == "call" else tree)

    def outcome(self) -> Node:
        return unwrapped(parse_expression(self.design.response.expression))

    def event(self) -> str:
        """The condition that a row has the event."""
        node, response = self.outcome(), self.design.response
        left = f"({self.expression(node)})" if node.kind == "operator" else self.expression(node)
        if set(response.levels or ()) == {"False", "True"}:
            return f"{left} == {self.constant(response.event == 'True')}"
        return f"{left} == {self.classes()[1]}"

    def classes(self) -> list[str]:
        """A constant for each level of the response."""
        levels = self.design.response.levels or ()
        if set(levels) == {"False", "True"}:
            return [self.constant(level == "True") for level in levels]
        return (
            [repr(float(level)).removesuffix(".0") for level in levels]
            if are_numbers(levels)
            else list(map(self.constant, levels))
        )

    def _operand(self, node: Node, operator: Node) -> str:
        if operator.value not in _CONDITIONS:
            return self.number(node)
        if node.kind == "number" and any(map(self._is_text, operator.args)):
            return self.constant(written_level(node))
        text = f"({self.expression(node)})" if node.kind == "operator" else self.expression(node)
        return text if operator.value in COMPARISONS or self._is_condition(node) else f"({text} != 0)"

    def _is_text(self, node: Node) -> bool:
        variable = self.design.variables.get(node.value) if node.kind == "name" else None
        return variable is not None and variable.levels is not None and not variable.logical

    def _is_condition(self, node: Node) -> bool:
        if (node.kind, node.value) == ("call", "I"):
            return self._is_condition(node.args[0])
        variable = self.design.variables.get(node.value) if node.kind == "name" else None
        return node.is_operator(*_CONDITIONS) or (variable is not None and variable.logical)

    def _levels(self, coding: Levels) -> tuple[str, list[str]]:
        """The expression for a factor's values, and a constant for each of its levels."""
        truths = [self.constant(False), self.constant(True)]
        if coding.key not in self.design.computed:
            variable = self.design.variables[coding.key]
            levels = truths if variable.logical else list(map(self.constant, variable.levels or ()))
            return self.name(coding.key), levels
        node = parse_expression(self.design.computed[coding.key])
        inner = unwrapped(node)
        values = f"I({self.expression(inner)})" if inner.kind == "operator" else self.expression(inner)
        if self._is_condition(inner):
            return values, truths
        return values, [repr(float(level)) for level in self.design.learned[node.text]]

    def _piece(self, factor: Factor) -> str:
        if isinstance(factor, Levels):
            values, levels = self._levels(factor)
            declared = (
                factor.key not in self.design.computed and not self.design.variables[factor.key].logical
            )
            return self.factor(values, factor, levels, declared)
        if factor.key in self.design.computed:
            return self.expression(parse_expression(self.design.computed[factor.key]))
        return self.name(factor.key)

    def columns(self, term: Product) -> Iterator[str]:
        """A term's columns one by one, as numbers that no program will code in its own way."""
        for parts in product(*map(self._parts, reversed(term))):
            lone = len(term) == 1 and not isinstance(term[0], Levels) and term[0].width == 1
            yield parts[0] if lone else f"I(1 * {' * '.join(reversed(parts))})"

    def _parts(self, factor: Factor) -> list[str]:
        if not isinstance(factor, Levels):
            piece = self._piece(factor)
            return [piece] if factor.width == 1 else [self.column(piece, j) for j in range(factor.width)]
        values, levels = self._levels(factor)
        indicators = [f"({values} == {level})" for level in levels]
        if factor.sum_to_zero and factor.omit is not None:
            return [f"(1 * {indicators[code]} - {indicators[factor.omit]})" for code in factor.shown]
        return [indicators[code] for code in factor.shown]

    def _knots(self, node: Node) -> list[str]:
        return [repr(float(knot)) for knot in self.design.learned[node.text]]


def _margins(term: Product, optional: list[str]) -> set[frozenset[str]]:
    """A term's sets of factors, with any of the optional ones left out."""
    choices = [(factor.key, None) if factor.key in optional else (factor.key,) for factor in term]
    return {frozenset(filter(None, keys)) for keys in product(*choices)}
