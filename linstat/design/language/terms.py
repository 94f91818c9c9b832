"""R's algebra of terms: what `+ - : * / ^ %in% . 0 1` make of the right side of a formula."""

from collections.abc import Iterable, Sequence

from linstat.core import limits
from linstat.design.language.expression import Node

Terms = dict[frozenset[int], None]
"""An ordered set of terms, each a set of factors numbered by their first appearance."""


def is_bar(node: Node) -> bool:
    """Whether it is a random term, such as `(1 | g)`."""
    return node.is_operator("|", "||") and node.bracketed


class ExpandedTerms:
    """The terms of one right side, in R's order: by degree, and then as written."""

    def __init__(self, right: Node, dot: Sequence[str]) -> None:
        self.intercept = True
        self.factors: list[Node] = []
        """Every factor mentioned, even if it is then removed."""
        self._dot = dot
        self._numbers: dict[str, int] = {}
        self._steps = 0
        terms = sorted(self._expand(right, adding=True), key=len)
        self.terms = [tuple(self.factors[number] for number in sorted(term)) for term in terms]

    def _expand(self, node: Node, adding: bool | None) -> Terms:
        """`adding` is False inside a removal, and None inside a product, where no number may stand."""
        # A loop down the left side, because a sum of thousands of names is too deep for recursion.
        chain = []
        while node.kind == "operator" and len(node.args) == 2 and not is_bar(node):
            adding = adding if node.value in ("+", "-") else None
            chain.append((node, adding))
            node = node.args[0]
        terms = self._operand(node, adding)
        for operator, adds in reversed(chain):
            terms = self._apply(operator, terms, adds)
        return terms

    def _operand(self, node: Node, adding: bool | None) -> Terms:
        if is_bar(node):  # it is no fixed term, and `bars` reads it
            if not adding:
                raise node.error("A random term can only be added, as in y ~ x + (1 | g).")
            return {}
        if node.is_operator("+"):
            return self._expand(node.args[0], adding)
        if node.is_operator("-") and adding is not None:
            self._expand(node.args[0], not adding)
            return {}
        if node.kind == "number" and node.value in ("0", "1") and adding is not None:
            self.intercept = (node.value == "1") == adding
            return {}
        if node.kind == "dot":
            self._spend(len(self._dot), node)
            return {self._term(Node("name", name)): None for name in self._dot}
        if node.kind in ("name", "call"):
            return {self._term(node): None}
        if node.kind == "text":
            raise node.error("A column's name goes in backticks, not in quotes.")
        raise node.error("Outside I(), operators combine terms. Put arithmetic inside it, as in I(2 * x).")

    def _apply(self, node: Node, left: Terms, adding: bool | None) -> Terms:
        symbol, second = node.value, node.args[1]
        if symbol == "^":
            return self._power(node, left)
        if symbol == "+":
            left |= self._expand(second, adding)
            return left
        if symbol == "-":
            for term in self._expand(second, None if adding is None else not adding):
                left.pop(term, None)
            return left
        if symbol not in (":", "*", "/", "%in%"):
            raise node.error(f"A condition is a term only inside I(), as in I(x {symbol} z).")
        right = self._expand(second, None)
        if symbol == "%in%":
            return self._product(node, left, [frozenset().union(*right)])
        if symbol == "/":
            return left | self._product(node, [frozenset().union(*left)], right)
        crossed = self._product(node, left, right)
        return crossed if symbol == ":" else left | right | crossed

    def _power(self, node: Node, base: Terms) -> Terms:
        written, exponent = node.args
        if len(base) == 1 and not any(part.kind == "dot" for part in written.walk()):
            raise node.error(f"In a formula ^ makes interactions, not powers. Write I({node.text}).")
        if exponent.kind != "number" or exponent.number < 1 or not exponent.number.is_integer():
            raise exponent.error("The order of interactions is a whole number from 1, as in (a + b + c)^2.")
        terms = base
        for _ in range(min(int(exponent.number), len(base)) - 1):
            terms = self._product(node, base, terms)
        return terms

    def _product(self, node: Node, left: Iterable[frozenset[int]], right: Iterable[frozenset[int]]) -> Terms:
        terms: Terms = {}
        others = list(right)
        for first in left:
            self._spend(len(others) * (1 + len(first) // 16), node)
            terms |= dict.fromkeys(first | second for second in others)
            if len(terms) > limits.INTERACTIONS:
                raise node.error(
                    f"This gives more than {limits.INTERACTIONS:,} terms, which is the limit. "
                    "Cross fewer variables, or to a lower order."
                )
        return terms

    def _term(self, factor: Node) -> frozenset[int]:
        number = self._numbers.setdefault(factor.text, len(self.factors))
        if number == len(self.factors):
            self.factors.append(factor)
        return frozenset([number])

    def _spend(self, steps: int, node: Node) -> None:
        self._steps += steps
        if self._steps > limits.EXPANSION_STEPS:
            raise node.error(
                f"The formula expands in more than {limits.EXPANSION_STEPS:,} steps, which is the limit. "
                "Cross fewer variables, or to a lower order."
            )
