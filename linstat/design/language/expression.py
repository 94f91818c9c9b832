"""The parser of formulas and arithmetic. It builds a small tree, and nothing in the text is ever run.

Operators bind as in R. What a name or a function means is left to whoever walks the tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from linstat.core import limits
from linstat.core.errors import FormulaError
from linstat.design.language.tokens import TRUTHS, Token, pointing, quote, tokenize

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {"~": 1, "|": 2, "||": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, ":": 9, "^": 11}
_BINDING |= dict.fromkeys(COMPARISONS, 5)
_PREFIX_BINDING = {"!": 4, "+": 10, "-": 10}
SHIFTS = ("lag", "diff")
_CLOSING = {"(": ")", "[": "]"}


@dataclass(frozen=True, eq=False)
class Node:
    """One of these kinds, with this `value` and these `args`:

    - "number": its digits, or True or False; "name" and "text": the name or the text; "dot": a lone `.`
    - "operator": its symbol (`^` for both kinds of power), and one or two operands
    - "call": the function's name (`c` for a list in square brackets), and the arguments
    - "keyword": the name of a named argument, and its one value
    """

    kind: str
    value: str
    args: tuple["Node", ...] = field(default=(), repr=False)
    source: str = field(default="", repr=False)
    start: int = 0
    stop: int = 0
    """`start` and `stop` bound the node's own token in `source`."""
    bracketed: bool = False
    depth: int = 0
    call: "Node | None" = field(default=None, repr=False)
    """Of a name that was written as a lag or a difference, which is a column in its own right."""

    @property
    def number(self) -> float:
        return TRUTHS[self.value] if self.value in TRUTHS else float(self.value)

    @cached_property
    def text(self) -> str:
        """The expression in a standard spelling, which parses back to the same tree."""
        self.require_shallow()
        parts = [f"({arg.text})" if arg.bracketed else arg.text for arg in self.args]
        match self.kind:
            case "name":
                return self.value if self.call else quote(self.value)
            case "text":
                return f"'{self.value}'" if '"' in self.value else f'"{self.value}"'
            case "call":
                return f"{self.value}({', '.join(parts)})"
            case "keyword":
                return f"{self.value}={parts[0]}"
            case "operator" if len(parts) == 2:
                return (self.value if self.value in "^:" else f" {self.value} ").join(parts)
        return self.value + "".join(parts)

    def is_operator(self, *symbols: str) -> bool:
        return self.kind == "operator" and self.value in symbols

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, from left to right."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(reversed(node.args))

    def error(self, message: str, kind: type[FormulaError] = FormulaError) -> FormulaError:
        """An error that points at this node's token."""
        return kind(pointing(message, self.source, self.start, self.stop) if self.source else message)

    def require_shallow(self) -> None:
        if self.depth > limits.EXPRESSION_DEPTH:
            raise self.error(
                f"The expression chains more than {limits.EXPRESSION_DEPTH} operations, which is the limit. "
                "Compute it as a column."
            )


@lru_cache(maxsize=1024)
def parse_expression(source: str) -> Node:
    """The tree of an arithmetic expression, shallow enough to walk by recursion.

    >>> tree = parse_expression("-x**2+log(`my z`)")
    >>> tree.value, tree.text
    ('+', '-x^2 + log(`my z`)')
    """
    tree = parse(source)
    tree.require_shallow()
    return tree


def parse(source: str) -> Node:
    """The tree of a formula or an expression. A long sum makes it deep on its left side."""
    parser = _Parser(source)
    tree = parser.expression(0, 0)
    parser.expect("")
    return tree


class _Parser:
    """Precedence climbing."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.pending = tokenize(source)[::-1]

    def expression(self, binding: int, nesting: int) -> Node:
        """Everything ahead that binds more tightly than `binding`."""
        if nesting > limits.NESTING:
            raise self._error(f"This is nested more than {limits.NESTING} deep, which is the limit.")
        left = self._operand(nesting)
        while _BINDING.get(symbol := self._symbol(), 0) > binding:
            if symbol in COMPARISONS and left.is_operator(*COMPARISONS) and not left.bracketed:
                raise self._error("Comparisons do not chain. Join them with &, as in 1 < x & x < 3.")
            token = self.pending.pop()
            right = self.expression(_BINDING[symbol] - (symbol == "^"), nesting + 1)
            left = self._node("operator", token, left, right)
        return left

    def expect(self, symbol: str) -> None:
        """Pass a closing bracket or, for "", the end."""
        token = self.pending[-1]
        if self._symbol() == symbol and (symbol or token.kind == "end"):
            self.pending.pop()
        elif token.kind == "end":
            raise self._error(f"A closing {symbol} is missing.")
        elif token.kind != "symbol":
            raise self._error("An operator is missing before this. A name with spaces goes in backticks.")
        elif token.value == "=":
            raise self._error("Unexpected =. A formula is written y ~ x, and a comparison x == 1.")
        else:
            raise self._error(f"Unexpected {token.value}.")

    def _operand(self, nesting: int) -> Node:
        symbol = self._symbol()
        if self.pending[-1].kind == "end":
            raise self._error("A name or a number is missing at the end.")
        if symbol and symbol not in _PREFIX_BINDING and symbol not in _CLOSING:
            raise self._error(f"A name or a number is missing before {symbol}.")
        token = self.pending.pop()
        if symbol in _PREFIX_BINDING:
            return self._node("operator", token, self.expression(_PREFIX_BINDING[symbol], nesting + 1))
        if symbol == "(":
            inner = self.expression(0, nesting + 1)
            self.expect(")")
            return replace(inner, bracketed=True)
        if symbol == "[":
            return self._node("call", token._replace(value="c"), *self._arguments("]", nesting + 1))
        if token.kind == "word" and self._symbol() == "(":
            self.pending.pop()
            call = self._node("call", token, *self._arguments(")", nesting + 1))
            if token.value in SHIFTS:
                return replace(call, kind="name", value=call.text, args=(), call=call)
            return call
        if token.kind == "word" and token.value == ".":
            return self._node("dot", token)
        return self._node("name" if token.kind in ("word", "quoted") else token.kind, token)

    def _arguments(self, closing: str, nesting: int) -> list[Node]:
        arguments = []
        while self._symbol() != closing:
            if self.pending[-1].kind == "word" and self.pending[-2][:2] == ("symbol", "="):
                name, _ = self.pending.pop(), self.pending.pop()
                arguments.append(self._node("keyword", name, self.expression(0, nesting)))
            else:
                arguments.append(self.expression(0, nesting))
            if self._symbol() != ",":
                break
            self.pending.pop()
        self.expect(closing)
        return arguments

    def _symbol(self) -> str:
        token = self.pending[-1]
        return token.value if token.kind == "symbol" else ""

    def _node(self, kind: str, token: Token, *args: Node) -> Node:
        depth = 1 + max((arg.depth for arg in args), default=0)
        return Node(kind, token.value, args, self.source, token.start, token.stop, depth=depth)

    def _error(self, message: str) -> FormulaError:
        token = self.pending[-1]
        return FormulaError(pointing(message, self.source, token.start, token.stop))
