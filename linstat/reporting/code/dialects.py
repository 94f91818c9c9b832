"""A design's formula as R and as patsy spell it, so that each builds the fit's own columns.

Names and levels are quoted, so that pasted code runs none of them.
"""

import json
import keyword
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product

from linstat.core.layout import Factor, Levels, Product
from linstat.design.design import Design
from linstat.design.formula import unwrapped
from linstat.design.language.expression import COMPARISONS, Node, parse_expression
from linstat.design.language.functions import BASES, FunctionCall, read_call
from linstat.design.language.tokens import TRUTHS
from linstat.design.scope import written_level

_CONDITIONS = (*COMPARISONS, "&", "|", "!")
_R_RESERVED = {"if", "else", "repeat", "while", "function", "for", "next", "break", "in"}
_R_RESERVED |= {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"}
_PATSY_RESERVED = {"C", "I", "Q", "np", "pd", "center", "standardize", "Treatment", "Sum", "powers", *BASES}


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
                for place, column in enumerate(self._columns(term), span.start)
                if place not in self.aliased
            ]
        terms = [*terms, *extra] if layout.intercept else ["0", *terms, *extra]
        return f"{self.response()} ~ {' + '.join(terms) or '1'}"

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

    def _columns(self, term: Product) -> Iterator[str]:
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


class R(Dialect):
    def name(self, column: str) -> str:
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", column) and column not in _R_RESERVED:
            return column
        # Inside backticks R reads bytes, but no code points.
        letters = (
            c if c.isprintable() else "".join(f"\\x{byte:02x}" for byte in c.encode(errors="replace"))
            for c in re.sub(r"([\\`])", r"\\\1", column)
        )
        return f"`{''.join(letters)}`"

    def constant(self, value: str | bool) -> str:
        return str(value).upper() if isinstance(value, bool) else literal(value)

    def codes_alike(self, terms: list[Product]) -> bool:
        """linstat codes terms as R does, unless leaving one out changes the others."""
        return not len(self.aliased) or super().codes_alike(terms)

    def formula(self, *extra: str) -> str:
        roles = self.design.roles
        offsets = [self.role("offset")] if roles.offset else []
        offsets += [f"log({self.role('exposure')})"] if roles.exposure else []
        return super().formula(*(f"offset({offset})" for offset in offsets), *extra)

    def response(self) -> str:
        response, trials, node = self.design.response, self.design.roles.trials, self.outcome()
        left = self.expression(node)
        if trials:
            return f"cbind({left}, {self.role('trials')} - {self.number(node)})"
        if response.event and response.levels != ("0", "1"):
            return f"I({self.event()})"
        if response.kind == "classes":
            return f"factor({left}, c({', '.join(self.classes())}))"
        return f"I({left})" if node.kind == "operator" else left

    def factor(self, values: str, coding: Levels, levels: list[str], declared: bool) -> str:
        factor = values if declared else f"factor({values})"
        if coding.omit is None:
            return factor
        if not coding.sum_to_zero:
            return (
                f"relevel({factor}, {levels[coding.omit] if declared else coding.omit + 1})"
                if coding.omit
                else factor
            )
        if coding.omit != coding.count - 1:
            factor = (
                f"factor({values}, c({', '.join(levels[code] for code in (*coding.shown, coding.omit))}))"
            )
        return f"C({factor}, contr.sum)"

    def call(self, call: FunctionCall, node: Node) -> str:
        arguments, options = [self.expression(call.argument)], call.options
        if call.function == "center":
            return f"scale({arguments[0]}, scale = FALSE)"
        if call.function == "poly":
            arguments += (
                [str(options["degree"]), "raw = TRUE"] if options["raw"] else [str(options["degree"])]
            )
        if call.function not in ("bs", "ns"):
            return f"{call.function}({', '.join(arguments)})"
        low, *inner, high = self._knots(node)
        if options["df"] is not None and options["knots"] is None and options["Boundary.knots"] is None:
            arguments.append(f"df = {options['df']}")
        else:
            arguments.append(f"knots = c({', '.join(inner)}), Boundary.knots = c({low}, {high})")
        if options.get("degree", 3) != 3:
            arguments.append(f"degree = {options['degree']}")
        if options["intercept"]:
            arguments.append("intercept = TRUE")
        return f"splines::{call.function}({', '.join(arguments)})"

    def operation(self, symbol: str, operands: list[str]) -> str:
        if len(operands) == 1:
            return symbol + operands[0]
        return (symbol if symbol == "^" else f" {symbol} ").join(operands)

    def column(self, matrix: str, place: int) -> str:
        return f"{matrix}[, {place + 1}]"


class Patsy(Dialect):
    """Its bases are the functions in `python.BASIS_FUNCTIONS`, since patsy's own are not R's."""

    def name(self, column: str) -> str:
        bare = column.isascii() and column.isidentifier() and not keyword.iskeyword(column)
        return column if bare and column not in _PATSY_RESERVED else f"Q({column!r})"

    def constant(self, value: str | bool) -> str:
        return repr(value)

    def response(self) -> str:
        response, trials, node = self.design.response, self.design.roles.trials, self.outcome()
        left = self.number(node)
        if trials:
            return f"I({left}) + I({self.role('trials')} - {left})"
        if response.kind == "classes":  # as codes, whose order statsmodels cannot change
            return f"pd.Categorical({self.expression(node)}, [{', '.join(self.classes())}]).codes"
        if response.event and response.levels != ("0", "1"):
            return f"I(1 * ({self.event()}))"
        return f"I{left}" if left.startswith("(") else left

    def factor(self, values: str, coding: Levels, levels: list[str], declared: bool) -> str:
        if coding.omit is None or not (coding.omit or coding.sum_to_zero):
            return values if declared else f"C({values})"
        # A whole number would be read as a position.
        omitted = levels[coding.omit] if declared else coding.omit
        return f"C({values}, {'Sum' if coding.sum_to_zero else 'Treatment'}({omitted}))"

    def call(self, call: FunctionCall, node: Node) -> str:
        argument, options = call.argument, call.options
        if call.function == "I":
            return f"I({self.expression(argument)})"
        inner = self.number(argument) if self._is_condition(argument) else self.expression(argument)
        if call.function == "poly":
            return f"{'powers' if options['raw'] else 'poly'}({inner}, {options['degree']})"
        if call.function in ("bs", "ns"):
            arguments = [inner, f"[{', '.join(self._knots(node))}]"]
            if options.get("degree", 3) != 3:
                arguments.append(f"degree={options['degree']}")
            if options["intercept"]:
                arguments.append("intercept=True")
            return f"{call.function}({', '.join(arguments)})"
        if call.function == "scale":
            return f"standardize({inner}, ddof=1)"
        return f"center({inner})" if call.function == "center" else f"np.{call.function}({inner})"

    def operation(self, symbol: str, operands: list[str]) -> str:
        symbol = {"^": "**", "!": "~"}.get(symbol, symbol)
        return f" {symbol} ".join(operands) if len(operands) == 2 else symbol + operands[0]

    def column(self, matrix: str, place: int) -> str:
        return f"{matrix}[:, {place}]"


class Pandas(Patsy):
    """Python outside a formula, where the table is `d`."""

    def name(self, column: str) -> str:
        return f"d[{literal(column)}]"

    def call(self, call: FunctionCall, node: Node) -> str:
        return self.number(call.argument) if call.function == "I" else super().call(call, node)
