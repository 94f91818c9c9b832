"""A place among the tokens, and the reading of names with their accents and subscripts."""

from collections.abc import Collection

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.language.tokens import Token, pointing
from linstat.design.notation.lexer import is_latex, tokens_of
from linstat.design.notation.trees import with_args

ACCENTS = ("hat", "bar", "tilde")


class Cursor:
    def __init__(self, text: str, known: Collection[str] = (), latex: bool = False) -> None:
        self.text, self.known, self.latex = text, known, latex or is_latex(text)
        self.tokens = tokens_of(text, known, self.latex)
        self.place = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.place]

    @property
    def is_spaced(self) -> bool:
        """Whether a space comes before the next token."""
        return self.text[self.token.start - 1 : self.token.start].isspace()

    def at(self, *symbols: str, ahead: int = 0) -> bool:
        token = self.tokens[min(self.place + ahead, len(self.tokens) - 1)]
        return token.kind == "symbol" and token.value in symbols

    def take(self) -> Token:
        if self.token.kind == "end":
            raise self.error("A name or a number is missing at the end.")
        self.place += 1
        return self.tokens[self.place - 1]

    def skip(self, *symbols: str) -> bool:
        """Pass one of these symbols, if it is next."""
        found = self.at(*symbols)
        self.place += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.skip(symbol):
            at_end = self.token.kind == "end"
            raise self.error(f"A {symbol} is missing." if at_end else f"A {symbol} is expected here.")

    def finish(self) -> None:
        if self.token.kind != "end":
            raise self.error(f"Unexpected {self.text[self.token.start : self.token.stop]}.")

    def split_digit(self) -> None:
        r"""LaTeX takes one digit as an argument, as in \frac12."""
        kind, value, start, stop = self.token
        if kind == "number" and len(value) > 1 and value.isdigit():
            halves = [Token(kind, value[0], start, start + 1), Token(kind, value[1:], start + 1, stop)]
            self.tokens[self.place : self.place + 1] = halves

    def marks(self) -> str:
        """The accents and subscripts after a name, as the ending of that name: "_hat_1"."""
        accents, subscript = "", ""
        while self.at("_") or self.token.kind == "accent":
            if self.token.kind == "accent":
                accents += f"_{self.take().value}"
                continue
            self.take()
            part = self.subscript()
            if part in ACCENTS:
                accents += f"_{part}"
            else:  # the j of x_j^{(i)} comes second
                subscript = part + subscript
        return accents + (f"_{subscript}" if subscript else "")

    def subscript(self) -> str:
        """One token, or all those in brackets, run together."""
        if self.at("("):
            return "".join(iter(lambda: self.take().value, ")")) + ")"
        if not self.skip("{"):
            return self.take().value
        parts = []
        while not self.skip("}"):
            parts.append(self.take().value)
        return "".join(part for part in parts if part not in ",{")

    def node(self, kind: str, value: str, token: Token, *args: Node) -> Node:
        node = Node(kind, value, source=self.text, start=token.start, stop=token.stop)
        node = with_args(node, *args) if args else node
        node.require_shallow()
        return node

    def error(self, message: str) -> FormulaError:
        return FormulaError(pointing(message, self.text, self.token.start, self.token.stop))
