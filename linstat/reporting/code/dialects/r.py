"""R's formulas."""

import re

from linstat.core.layout import Levels, Product
from linstat.design.language.expression import Node
from linstat.design.language.functions import FunctionCall
from linstat.reporting.code.dialects.dialect import Dialect, literal

_R_RESERVED = {"if", "else", "repeat", "while", "function", "for", "next", "break", "in"}
_R_RESERVED |= {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"}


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
