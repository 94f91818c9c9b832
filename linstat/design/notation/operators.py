"""The grammar of operators: sums, products, juxtaposition and powers."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from linstat.core import limits
from linstat.design.language.expression import Node
from linstat.design.language.tokens import Token
from linstat.design.notation.cursor import ACCENTS, Cursor
from linstat.design.notation.trees import (
    is_call,
    operation,
    subscripted,
    with_args,
)
from linstat.design.notation.vocabulary import REDUCTIONS, SPELLINGS

RELATIONS = ("=", "<", "<=", ">", ">=", "!=")
CLOSING = {"(": ")", "[": "]", "{": "}"}
_OPENERS = (*CLOSING, *ACCENTS, "frac", "binom", "√", "∑", "∏", "∂", "∇")


def indices_in(node: Node) -> list[str]:
    """The letters of subscripts that no sum within the tree runs over."""
    if node.kind == "name":
        return list(subscripted(node.value)[1])
    found = list(dict.fromkeys(letter for arg in node.args for letter in indices_in(arg)))
    if is_call(node, *REDUCTIONS) and node.args and node.args[-1].kind == "keyword":
        return [letter for letter in found if letter != node.args[-1].value]
    return found[1:] if is_call(node, *REDUCTIONS) and len(node.args) == 1 else found


class OperatorParser(Cursor):
    """Recursive descent, from the loosest binding to the tightest."""

    def __init__(
        self, text: str, known: Collection[str] = (), functions: Collection[str] = (), latex: bool = False
    ) -> None:
        super().__init__(text, {*known, *functions}, latex)
        self.functions = functions
        self.closers: list[str] = []
        """What ends each bracket that is open."""

    def primary(self, takes_bracket: bool = True) -> Node:
        """A number, a name, a call or anything in brackets."""
        raise NotImplementedError

    def comparison(self) -> Node:
        """Within brackets, a comparison counts as 1 or 0."""
        left, parts = self.sum(), []
        while self.at(*RELATIONS):
            token, right = self.take(), self.sum()
            parts.append(
                self.node("operator", "==" if token.value == "=" else token.value, token, left, right)
            )
            left = right
        for part in parts[1:]:
            parts[0] = operation("*", replace(parts[0], bracketed=True), replace(part, bracketed=True))
        return parts[0] if parts else left

    def sum(self) -> Node:
        terms: list[tuple[Token, Node]] = [(self.token, self.product())]
        while self.at("+", "-", ".+"):
            terms.append((self.take(), self.product()))
        return self._added(terms)

    def _added(self, terms: list[tuple[Token, Node]]) -> Node:
        """A ∑ without brackets reaches as far as the last term that uses its index."""
        total = terms[0][1]
        for place, (sign, term) in enumerate(terms):
            if is_call(term, "sum") and term.args[-1].kind == "keyword" and not term.bracketed:
                body, over = term.args
                reached = [
                    later
                    for later in range(place + 1, len(terms))
                    if over.value in indices_in(terms[later][1])
                ]
                if reached and (place == 0 or sign.value == "+"):
                    whole = self._added([(sign, body), *terms[place + 1 : reached[-1] + 1]])
                    summed = replace(with_args(term, whole, over), bracketed=True)
                    return self._added([*terms[:place], (sign, summed), *terms[reached[-1] + 1 :]])
            if place:
                total = self.node("operator", sign.value, sign, total, term)
        return total

    def product(self) -> Node:
        left, divisor = self.signed(), None
        while self.at("*", "/", "@", ".*", "./", "⊗") or self.starts_factor():
            token = self.token
            if self.starts_factor():
                self._require_plain_product(divisor)
                token = token._replace(value="*")
            else:
                self.take()
            right = self.signed()
            divisor = right if token.value == "/" else None
            kind, value = ("call", "kron") if token.value == "⊗" else ("operator", token.value)
            left = self.node(kind, value, token, left, right)
        return left

    def _require_plain_product(self, divisor: Node | None) -> None:
        if self.token.kind == "number" and self.tokens[self.place - 1].kind == "number":
            raise self.error("An operator is missing before this number.")
        if divisor is None:
            return
        function = SPELLINGS.get(self.token.value, self.token.value)
        apart = function in ("log", "exp", "trace", "sum", "prod", "∑", "∏", "logdet")
        if not apart and not (divisor.kind == "number" and self.is_spaced and self.at("(", "[", "‖")):
            raise self.error("It is unclear whether this is part of the divisor. Write a/(b*c) or a/b*c.")

    def starts_factor(self) -> bool:
        if self.at("|", "‖"):
            return self.closers[-1:] not in ([self.token.value], ["arguments"])
        return self.token.kind in ("number", "word", "quoted") or self.at(*_OPENERS)

    def signed(self) -> Node:
        if self.at("+", "-"):
            token = self.take()
            with self.inside(self.closers[-1] if self.closers else ""):
                operand = self.signed()
            return operand if token.value == "+" else self.node("operator", "-", token, operand)
        left = self.power()
        while self.at("%*%"):
            left = self.node("operator", "@", self.take(), left, self.power())
        return left

    def power(self) -> Node:
        base = self.primary()
        while self.at("^", "'", "!"):
            token = self.take()
            if token.value == "^":
                base = self.node("operator", "^", token, base, self.exponent())
            else:
                base = self.node("call", "transpose" if token.value == "'" else "factorial", token, base)
            if self.at("_") and base.args[0].kind == "name":  # x^2_i
                marked = replace(base.args[0], value=base.args[0].value + self.marks())
                base = with_args(base, marked, *base.args[1:])
        return base

    def exponent(self) -> Node:
        with self.inside(self.closers[-1] if self.closers else ""):
            if self.at("-", "+"):
                token, size = self.take(), self.exponent()
                if size.kind == "name" and not size.bracketed and self.starts_factor() and not self.is_spaced:
                    raise self.error("It is unclear whether this is part of the power. Use brackets.")
                return size if token.value == "+" else self.node("operator", "-", token, size)
            power = self.primary(takes_bracket=False)
            if self.at("^"):
                return self.node("operator", "^", self.take(), power, self.exponent())
            return power

    @contextmanager
    def inside(self, closer: str) -> Iterator[None]:
        if len(self.closers) >= limits.NESTING:
            raise self.error(f"This is nested more than {limits.NESTING} deep, which is the limit.")
        self.closers.append(closer)
        yield
        self.closers.pop()
