"""statsmodels' formulas, and expressions on a pandas table."""

import keyword

from linstat.core.layout import Levels
from linstat.design.language.expression import Node
from linstat.design.language.functions import BASES, FunctionCall
from linstat.reporting.code.dialects.dialect import Dialect, literal

_PATSY_RESERVED = {"C", "I", "Q", "np", "pd", "center", "standardize", "Treatment", "Sum", "powers", *BASES}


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
