r"""The grammar of written mathematics. What could be read in two ways is refused, and nothing is run.

Besides the functions of `vocabulary`, a tree may hold these calls:

- `bars(x)` for |x|, which is a size or a determinant
- `sum(body, over)`, and the other reductions, where the keyword `over` has the index as its value and the
  upper limit, if there is one, as its argument
- `diff(body, variable, ...)`, a derivative, and `E(body)`, an expectation
"""

from collections.abc import Collection
from dataclasses import replace

from linstat.core.errors import suggestion
from linstat.design.language.expression import Node
from linstat.design.language.tokens import Token
from linstat.design.notation.constructs import ConstructParser
from linstat.design.notation.cursor import ACCENTS
from linstat.design.notation.operators import CLOSING, RELATIONS, indices_in
from linstat.design.notation.trees import (
    call,
    name,
    subscripted,
)
from linstat.design.notation.vocabulary import FUNCTIONS, GREEK, REDUCTIONS, SPELLINGS

_BARE = {"log", "exp", "det", "trace", "sin", "cos", "tan", "tanh", "sqrt", "logit", "sign", *REDUCTIONS}
"""Functions that need no brackets."""
_USUALLY_FUNCTIONS = {"f", "g", "h", "F", "L", "l", "P", "S", "sigma"}


def parse(
    text: str, known: Collection[str] = (), functions: Collection[str] = (), latex: bool = False
) -> Node:
    r"""The tree of one expression.

    Args:
        known: Names that are sure to be names. They are kept whole, and `Xb` is a product of two of them.
        functions: Names that the user has defined with arguments.

    >>> from linstat.design.notation.spelling import spelled
    >>> spelled(parse(r"\frac{1}{2\sigma^2} (y - \mu)^2"))
    '1/(2*sigma^2)*(y - mu)^2'
    """
    parser = Parser(text, known, functions, latex)
    tree = parser.sum()
    parser.finish()
    return tree


class Parser(ConstructParser):
    """The grammar of what starts with a word: names and calls."""

    def primary(self, takes_bracket: bool = True) -> Node:
        token = self.take()
        if token.kind == "number":
            return self.node("number", token.value, token)
        if token.kind == "quoted":
            return self.node("name", token.value, token)
        with self.inside(self.closers[-1] if self.closers and token.value not in CLOSING else ""):
            return self._word(token, takes_bracket) if token.kind == "word" else self.construct(token)

    def _word(self, token: Token, takes_bracket: bool) -> Node:
        word = token.value
        function = SPELLINGS.get(word, word)
        if word in ACCENTS and self.at("("):
            return self.accented(token, self.primary())
        if word == "E" and word not in self.known and self.at("[", "("):
            return self.node("call", "E", token, self.primary())
        if (
            self.text[token.start] in "ΣΠ"
            and word not in self.known
            and (self.at("_") or self.starts_factor())
        ):
            return self.reduction("sum" if word == "Sigma" else "prod", token)
        stem, index = subscripted(word)
        if stem in REDUCTIONS and len(index) == 1 and word not in self.known:
            return self.reduction(stem, token, index)
        if word in FUNCTIONS and word not in self.functions and (found := self._function(function, token)):
            return found
        return self._named(token, takes_bracket)

    def _function(self, function: str, token: Token) -> Node | None:
        """The call that starts with this word, or None if the word is a name here."""
        is_letter = token.value in GREEK.values() or len(token.value) == 1
        # A parameter may share its name with a function, as in gamma(gamma) and beta(alpha, beta).
        may_be_called = self.at("(") and (not is_letter or function in ("gamma", "beta", "Phi"))
        if token.value in self.known and not may_be_called:
            return None
        if function == "digamma" and self.at("'") and self.at("(", ahead=1) and self.take():
            function = "trigamma"
        if function in REDUCTIONS and (self.at("_") or (self.starts_factor() and not self.at("(", "{"))):
            return self.reduction(function, token)
        if function == "log" and self.skip("_"):
            function += self.subscript().replace("e", "")
        raised = [self.exponent()] if function in _BARE and self.skip("^") else []
        if self.at("(") or (self.at("{", "[") and not is_letter):
            start, spaced, arguments = self.place, self.is_spaced, self.arguments()
            if is_letter and (
                (function == "beta" and len(arguments) != 2) or (self.latex and token.value == "gamma")
            ):
                self.place = start
                return None
            found = self.node("call", function, token, *arguments)
            if (
                function in ("sum", "mean")
                and self.at("^")
                and (spaced or "i" in indices_in(call("", *arguments)))
            ):
                raise self.error(
                    f"It is unclear what is raised. Write {function}((a)^2) or ({function}(a))^2."
                )
        elif function in _BARE and not is_letter and self.starts_factor():
            found = self.node("call", function, token, self._bare_argument())
        elif function == "ones":
            return self.node("call", "ones", token, name(self.subscript() if self.skip("_") else "n"))
        else:
            return None
        return self.node("operator", "^", token, found, *raised) if raised else found

    def _bare_argument(self) -> Node:
        """That of `log 2πσ²` runs on through plain names and numbers."""
        argument = self.power()
        plain = argument.kind != "call" and not argument.bracketed
        while (
            plain
            and self.token.kind == "word"
            and (self.token.value not in FUNCTIONS or self.token.value in self.known)
        ):
            if self.text[self.token.start] in "ΣΠ":
                break
            argument = self.node("operator", "*", self.token, argument, self.power())
        if plain and self.at("("):
            raise self.error("It is unclear whether this bracket is inside the function. Use brackets.")
        return argument

    def arguments(self, separators: tuple[str, ...] = (",",)) -> list[Node]:
        closing = CLOSING[self.take().value]
        arguments: list[Node] = []
        with self.inside("arguments" if "|" in separators else ""):
            while not self.at(closing):
                if self.token.kind == "word" and self.at("=", ahead=1) and (arguments or "|" in separators):
                    keyword, _ = self.take(), self.take()
                    arguments.append(self.node("keyword", keyword.value, keyword, self.sum()))
                elif not self.skip("..."):
                    arguments.append(self.comparison())
                if not self.skip(*separators):
                    break
        self.expect(closing)
        return arguments

    def _named(self, token: Token, takes_bracket: bool) -> Node:
        word = token.value + self.marks()
        if self.at("[") and self.at("]", ahead=2) and not self.is_spaced:  # x[i]
            word += f"_{self.tokens[self.place + 1].value}"
            self.place += 3
        node = self.node("name", word, token)
        if word in self.functions or token.value in self.functions:
            return self._defined(node, token)
        if not takes_bracket or not self.at("("):
            return node
        start, spaced, arguments = self.place, self.is_spaced, self.arguments((",", ";"))
        if word in ("I", "indicator") and any(
            part.is_operator(*RELATIONS) for a in arguments for part in a.walk()
        ):
            return replace(arguments[0], bracketed=True)
        is_letter = (
            len(token.value.partition("_")[0].rstrip("0123456789")) == 1 or token.value in GREEK.values()
        )
        adds = len(arguments) == 1 and (arguments[0].kind != "name" or spaced)
        likely = word in self.known or ((is_letter or spaced) and word not in _USUALLY_FUNCTIONS)
        if not adds or not likely:
            advice = (
                f"For a product, write {word}*(...). A function is defined as in {word}(z) = expit(z)."
                if is_letter or word in self.known
                else f"A product needs its *. {suggestion(word, sorted(FUNCTIONS))}"
            )
            raise node.error(f"There is no function {word!r}. {advice}")
        self.place = start
        return node

    def _defined(self, node: Node, token: Token) -> Node:
        """A function of the user's, with primes for its derivatives."""
        primes = 0
        while self.at("'", ahead=primes):
            primes += 1
        if not self.at("(", ahead=primes):
            return node
        self.place += primes
        arguments = [a.args[0] if a.kind == "keyword" else a for a in self.arguments((",", ";", "|"))]
        found = self.node("call", node.value, token, *arguments)
        return self.node("call", "diff", token, found, *arguments[:1] * primes) if primes else found
