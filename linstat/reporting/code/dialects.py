"""A design's formula as R and as patsy spell it.

Names and levels are quoted, so that pasted code runs none of them.
"""

import json
import keyword
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from linstat.core.layout import Factor, Levels
from linstat.design.design import Design
from linstat.design.formula import unwrapped
from linstat.design.language.expression import Node, parse_expression
from linstat.design.language.functions import FunctionCall, read_call
from linstat.design.language.tokens import TRUTHS

_R_RESERVED = {"if", "else", "repeat", "while", "function", "for", "next", "break", "in"}
_R_RESERVED |= {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"}
_PATSY_RESERVED = {"C", "I", "Q", "np", "bs", "cr", "center", "standardize", "Treatment", "Sum"}


def literal(text: object) -> str:
    """A string literal that R and Python read alike."""
    if "\\" not in str(text) and '"' in str(text) and "'" not in str(text) and str(text).isprintable():
        return f"'{text}'"
    return json.dumps(str(text), ensure_ascii=False)


def _is_number(level: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", level) is not None


@dataclass(frozen=True)
class Dialect(ABC):
    design: Design

    @abstractmethod
    def name(self, column: str) -> str: ...

    @abstractmethod
    def response(self) -> str: ...

    @abstractmethod
    def factor(self, coding: Levels) -> str:
        """A categorical variable, with its coding."""

    @abstractmethod
    def call(self, call: FunctionCall, node: Node) -> str: ...

    @abstractmethod
    def operation(self, symbol: str, operands: list[str]) -> str: ...

    @abstractmethod
    def truth(self, value: bool) -> str: ...

    def offsets(self) -> list[str]:
        return []

    def formula(self) -> str:
        terms = [":".join(map(self._piece, term)) for term in self.design.layout.terms] + self.offsets()
        return f"{self.response()} ~ {' + '.join(['0'] * (not self.design.layout.intercept) + terms) or '1'}"

    def expression(self, node: Node) -> str:
        if node.kind == "name":
            return self.name(node.value)
        if node.kind == "call":
            return self.call(read_call(node), node)
        if node.kind == "operator":
            operands = [
                f"({self.expression(a)})" if a.kind == "operator" else self.expression(a) for a in node.args
            ]
            return self.operation(node.value, operands)
        if node.kind == "text":
            return literal(node.value)
        return self.truth(bool(node.number)) if node.value in TRUTHS else node.value

    def _piece(self, factor: Factor) -> str:
        if factor.key in self.design.computed:
            return self.expression(parse_expression(self.design.computed[factor.key]))
        return self.factor(factor) if isinstance(factor, Levels) else self.name(factor.key)

    def _knots(self, node: Node) -> tuple[str, str, str]:
        low, *inner, high = (repr(float(knot)) for knot in self.design.learned[node.text])
        return low, ", ".join(inner), high


class R(Dialect):
    def name(self, column: str) -> str:
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", column) and column not in _R_RESERVED:
            return column
        return f"`{json.dumps(column, ensure_ascii=False)[1:-1].replace('`', chr(92) + '`')}`"

    def preparation(self) -> list[str]:
        """Lines that make each factor one, with its reference."""
        design, lines = self.design, []
        references = {
            name: design.references.get(name)
            for name, v in design.variables.items()
            if v.levels and not v.logical
        }
        if design.response.kind == "classes" and not design.response.transformed:
            references[design.response.variables[0]] = (design.response.levels or ())[0]
        for name, reference in references.items():
            column = f"d${self.name(name)}"
            made = (
                f"factor({column})"
                if reference is None
                else f"relevel(factor({column}), {literal(reference)})"
            )
            lines.append(f"{column} <- {made}")
        return lines

    def response(self) -> str:
        response, trials = self.design.response, self.design.roles.trials
        node = unwrapped(parse_expression(response.expression))
        left = self.expression(node)
        if trials:
            return f"cbind({left}, {self.name(trials)} - {left})"
        if response.event and response.levels != ("0", "1") and node.kind == "name":
            return (
                f'I(toupper({left}) == "TRUE")'
                if response.event == "True"
                else f"I({left} == {literal(response.event)})"
            )
        return f"I({left})" if node.kind == "operator" else left

    def offsets(self) -> list[str]:
        roles = self.design.roles
        found = [self.name(roles.offset)] if roles.offset else []
        return [
            f"offset({each})"
            for each in found + ([f"log({self.name(roles.exposure)})"] if roles.exposure else [])
        ]

    def factor(self, coding: Levels) -> str:
        return f"C({self.name(coding.key)}, sum)" if coding.sum_to_zero else self.name(coding.key)

    def call(self, call: FunctionCall, node: Node) -> str:
        inner, options = self.expression(call.argument), call.options
        if call.function == "poly":
            return f"poly({inner}, {options['degree']}{', raw = TRUE' * bool(options['raw'])})"
        if call.function in ("bs", "ns"):
            low, inside, high = self._knots(node)
            more = f", degree = {options.get('degree')}" * (options.get("degree", 3) != 3)
            more += ", intercept = TRUE" * bool(options["intercept"])
            if options["df"] is not None and options["knots"] is None and options["Boundary.knots"] is None:
                return f"splines::{call.function}({inner}, df = {options['df']}{more})"
            knots = f"knots = c({inside}), Boundary.knots = c({low}, {high})"
            return f"splines::{call.function}({inner}, {knots}{more})"
        if call.function == "C":
            made = f"factor({inner})"
            if options["reference"] is not None:
                made = f"relevel({made}, {literal(options['reference'])})"
            return f"C({made}, sum)" if options["coding"] == "sum" else made
        return f"scale({inner}, scale = FALSE)" if call.function == "center" else f"{call.function}({inner})"

    def operation(self, symbol: str, operands: list[str]) -> str:
        return (
            (symbol if symbol == "^" else f" {symbol} ").join(operands)
            if len(operands) == 2
            else symbol + operands[0]
        )

    def truth(self, value: bool) -> str:
        return str(value).upper()


class Patsy(Dialect):
    def name(self, column: str) -> str:
        bare = column.isascii() and column.isidentifier() and not keyword.iskeyword(column)
        return column if bare and column not in _PATSY_RESERVED else f"Q({column!r})"

    def preparation(self) -> list[str]:
        """Lines that code classes or events as numbers, whose meaning statsmodels cannot flip."""
        response = self.design.response
        if response.levels in (None, ("0", "1")) or response.transformed:
            return []
        column, levels = f"d[{literal(response.variables[0])}]", response.levels or ()
        if response.event:
            return [f"{column} = ({column} == {self._level(response.event, levels)}).astype(int)"]
        order = ", ".join(self._level(each, levels) for each in levels)
        return [f"{column} = pd.Categorical({column}, [{order}]).codes"]

    def response(self) -> str:
        response, trials = self.design.response, self.design.roles.trials
        node = unwrapped(parse_expression(response.expression))
        left = self.expression(node)
        if trials:
            return f"{left} + I({self.name(trials)} - {left})"
        if response.event and response.transformed:
            return f"I(1 * (({left}) == {self._level(response.event, response.levels or ())}))"
        return f"I({left})" if node.kind == "operator" else left

    def factor(self, coding: Levels) -> str:
        name, levels = self.name(coding.key), self.design.variables[coding.key].levels or ()
        reference = self.design.references.get(coding.key)
        if coding.sum_to_zero or reference is None:
            return f"C({name}{', Sum' * coding.sum_to_zero})"
        if all(map(_is_number, levels)):  # patsy would read a whole number as a position
            return f"C({name}{f', Treatment({float(reference)!r})' * (reference != min(levels, key=float))})"
        return name if reference == min(levels) else f"C({name}, Treatment({self._level(reference, levels)}))"

    def call(self, call: FunctionCall, node: Node) -> str:
        inner, options = self.expression(call.argument), call.options
        if call.function == "poly":  # patsy has no orthogonal basis; these powers give the same fit
            base = inner if options["raw"] else f"standardize({inner})"
            base = f"({base})" if call.argument.kind == "operator" else base
            return f"({' + '.join(f'I({base} ** {power}.0)' for power in range(1, options['degree'] + 1))})"
        if call.function in ("bs", "ns"):
            low, inside, high = self._knots(node)
            bounds = f"knots=[{inside}], lower_bound={low}, upper_bound={high}"
            if call.function == "ns":
                return f"cr({inner}, {bounds}" + (")" if options["intercept"] else ", constraints='center')")
            more = ", include_intercept=True" * bool(options["intercept"])
            return f"bs({inner}, {bounds}, degree={options['degree']}{more})"
        if call.function == "C":
            return f"C({inner}{', Sum' * (options['coding'] == 'sum')})"
        if call.function == "scale":
            return f"standardize({inner}, ddof=1)"
        return f"{'' if call.function in ('I', 'center') else 'np.'}{call.function}({inner})"

    def operation(self, symbol: str, operands: list[str]) -> str:
        symbol = {"^": "**", "!": "~"}.get(symbol, symbol)
        return f" {symbol} ".join(operands) if len(operands) == 2 else symbol + operands[0]

    def truth(self, value: bool) -> str:
        return str(value)

    def _level(self, level: str, levels: tuple[str, ...]) -> str:
        bare = all(map(_is_number, levels)) or set(levels) <= {"False", "True"}
        return level if bare else repr(level)
