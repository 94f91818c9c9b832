r"""The grammar of written mathematics. What could be read in two ways is refused, and nothing is run.

Besides the functions of `vocabulary`, a tree may hold these calls:

- `bars(x)` for |x|, which is a size or a determinant
- `sum(body, over)`, and the other reductions, where the keyword `over` has the index as its value and the
  upper limit, if there is one, as its argument
- `diff(body, variable, ...)`, a derivative, and `E(body)`, an expectation
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from linstat.core import limits
from linstat.core.errors import suggestion
from linstat.design.language.expression import Node
from linstat.design.language.tokens import Token
from linstat.design.notation.cursor import ACCENTS, Cursor
from linstat.design.notation.trees import (
    call,
    is_call,
    name,
    number,
    operation,
    rewritten,
    subscripted,
    with_args,
)
from linstat.design.notation.vocabulary import FUNCTIONS, GREEK, REDUCTIONS, SPELLINGS

RELATIONS = ("=", "<", "<=", ">", ">=", "!=")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_OPENERS = (*_CLOSING, *ACCENTS, "frac", "binom", "√", "∑", "∏", "∂", "∇")
_BARE = {"log", "exp", "det", "trace", "sin", "cos", "tan", "tanh", "sqrt", "logit", "sign", *REDUCTIONS}
"""Functions that need no brackets."""
_LABEL = re.compile(r"_(?:n|mle?|map|[ogw]?ls|ridge)$", re.IGNORECASE)
"""A subscript that only labels a mean or an estimator."""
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


def indices_in(node: Node) -> list[str]:
    """The letters of subscripts that no sum within the tree runs over."""
    if node.kind == "name":
        return list(subscripted(node.value)[1])
    found = list(dict.fromkeys(letter for arg in node.args for letter in indices_in(arg)))
    if is_call(node, *REDUCTIONS) and node.args and node.args[-1].kind == "keyword":
        return [letter for letter in found if letter != node.args[-1].value]
    return found[1:] if is_call(node, *REDUCTIONS) and len(node.args) == 1 else found


class Parser(Cursor):
    """Recursive descent, from the loosest binding to the tightest."""

    def __init__(
        self, text: str, known: Collection[str] = (), functions: Collection[str] = (), latex: bool = False
    ) -> None:
        super().__init__(text, {*known, *functions}, latex)
        self.functions = functions
        self.closers: list[str] = []
        """What ends each bracket that is open."""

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
        while self.at("*", "/", "@", ".*", "./", "⊗") or self._starts_factor():
            token = self.token
            if self._starts_factor():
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

    def _starts_factor(self) -> bool:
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
                if (
                    size.kind == "name"
                    and not size.bracketed
                    and self._starts_factor()
                    and not self.is_spaced
                ):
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

    def primary(self, takes_bracket: bool = True) -> Node:
        token = self.take()
        if token.kind == "number":
            return self.node("number", token.value, token)
        if token.kind == "quoted":
            return self.node("name", token.value, token)
        with self.inside(self.closers[-1] if self.closers and token.value not in _CLOSING else ""):
            return self._word(token, takes_bracket) if token.kind == "word" else self._construct(token)

    def _construct(self, token: Token) -> Node:
        match token.value:
            case "(" | "[" | "{":
                inner = self.comparison()
                if self.skip("choose"):
                    inner = self.node("call", "choose", token, inner, self.sum())
                self.expect(_CLOSING[token.value])
                if token.value == "{" and inner.kind == "name":  # {\beta}_1
                    return replace(inner, value=inner.value + self.marks(), bracketed=True)
                return replace(inner, bracketed=True)
            case "|" | "‖":
                return self._between_bars(token)
            case "frac" if self.at("{") and self.at("∂", ahead=1):
                self.place += 2
                return self._derivative(token, in_fraction=True)
            case "frac":
                return replace(
                    self.node("operator", "/", token, self._group(), self._group()), bracketed=True
                )
            case "binom":
                return self.node("call", "choose", token, self._group(), self._group())
            case "√" if self.at("["):
                degree = self.primary()
                return self.node("operator", "^", token, self._group(), operation("/", number(1), degree))
            case "√":
                return self.node("call", "sqrt", token, self.primary(takes_bracket=False))
            case "hat" | "bar" | "tilde":
                return self._accented(token, self._group(marked=False))
            case "∑" | "∏":
                return self._reduction("sum" if token.value == "∑" else "prod", token)
            case "∂":
                return self._derivative(token, in_fraction=False)
            case "∇":
                return self._gradient(token)
        self.place -= 1
        raise self.error(f"A name or a number is missing before {self.text[token.start : token.stop]}.")

    def _group(self, marked: bool = True) -> Node:
        """An argument of a LaTeX command."""
        self.split_digit()
        if not marked and self.token.kind == "word":
            return self.node("name", self.token.value, self.take())
        return self.primary(takes_bracket=False)

    def _between_bars(self, token: Token) -> Node:
        with self.inside(token.value):
            inner = self.sum()
        self.expect(token.value)
        if token.value == "|":
            return self.node("call", "bars", token, inner)
        raised = [self.exponent()] if self.at("_", ahead=2) and self.skip("^") else []
        kind = self.subscript() if self.skip("_") else "2"
        if kind not in ("1", "2", "F"):
            raise self.error("The norms are those with the subscripts 1, 2 and F.")
        norm = self.node("call", "norm1" if kind == "1" else "norm", token, inner)
        return operation("^", norm, *raised) if raised else norm

    def _accented(self, token: Token, inner: Node) -> Node:
        if token.value == "bar" and inner.kind != "name":
            return self.node("call", "mean", token, inner)
        marks = self.marks()

        def accented(node: Node) -> Node:
            base, joint, subscript = node.value.partition("_")
            marked = _LABEL.sub("", f"{base}_{token.value}{joint}{subscript}{marks}")
            return replace(node, value=marked, bracketed=False) if node.kind == "name" else node

        return rewritten(inner, accented)

    def _word(self, token: Token, takes_bracket: bool) -> Node:
        word = token.value
        function = SPELLINGS.get(word, word)
        if word in ACCENTS and self.at("("):
            return self._accented(token, self.primary())
        if word == "E" and word not in self.known and self.at("[", "("):
            return self.node("call", "E", token, self.primary())
        if (
            self.text[token.start] in "ΣΠ"
            and word not in self.known
            and (self.at("_") or self._starts_factor())
        ):
            return self._reduction("sum" if word == "Sigma" else "prod", token)
        stem, index = subscripted(word)
        if stem in REDUCTIONS and len(index) == 1 and word not in self.known:
            return self._reduction(stem, token, index)
        if word in FUNCTIONS and word not in self.functions and (found := self._function(function, token)):
            return found
        return self._named(token, takes_bracket)

    def _function(self, function: str, token: Token) -> Node | None:
        """The call that starts with this word, or None if the word is a name here."""
        is_letter = token.value in GREEK.values() or len(token.value) == 1
        if token.value in self.known and (is_letter or not self.at("(")):
            if function == "gamma" and self.at("(") and not self.latex:  # as in gamma(gamma)
                return self.node("call", function, token, *self.arguments())
            return None
        if function == "digamma" and self.at("'") and self.at("(", ahead=1) and self.take():
            function = "trigamma"
        if function in REDUCTIONS and (self.at("_") or (self._starts_factor() and not self.at("(", "{"))):
            return self._reduction(function, token)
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
        elif function in _BARE and not is_letter and self._starts_factor():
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
        closing, arguments = _CLOSING[self.take().value], []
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

    def _reduction(self, function: str, token: Token, index: str = "") -> Node:
        r"""As in \sum_{i=1}^n x_i^2, which takes in the product that follows it."""
        upper = []
        while self.at("_", "^"):
            if self.take().value == "^":
                self.split_digit()
                limit = self.primary(takes_bracket=False)
                if limit.args:
                    raise limit.error("An upper limit is the name of a dimension, such as n.")
                upper = [replace(limit, kind="text")]
                continue
            lower = self.subscript().strip("()")
            index = lower[2:-2].strip("=<") if lower.startswith("1<=") else lower.removesuffix("=1")
            if len(index) != 1 or not index.isalpha():
                raise self.node("call", function, token).error("An index is one letter, and runs from 1.")
        body = self.product()
        index = index or next(iter(indices_in(body)), "")
        over = [self.node("keyword", index, token, *upper)] if index else []
        return self.node("call", function, token, body, *over)

    def _derivative(self, token: Token, in_fraction: bool) -> Node:
        """What follows the first ∂ of ∂²f/∂a∂b, or of ∂/∂a f."""
        order = 1
        if self.skip("^") or self.token.value == "2":
            order = 2 if self._group().value == "2" else 0
        body = None if self.at("/", "}") else self.sum() if in_fraction else self.power()
        for symbol in ("}", "{") if in_fraction else ("/",):
            self.expect(symbol)
        bracket = not in_fraction and self.skip("(")
        variables = []
        while self.skip("∂"):
            variables.append(self.primary(takes_bracket=False))
            if self.skip("^") or (self.token.value == "2" and not self.is_spaced):
                variables[-1] = operation("^", variables[-1], self._group())
            self.skip("'")
            self.place += self.at("*") and self.at("∂", ahead=1)
            if len(variables) == order:
                break
        if in_fraction or bracket:
            self.expect("}" if in_fraction else ")")
        if order == 2 and len(variables) == 1:
            variables = [_twice(variables[0])] * 2
        if len(variables) != order:
            raise self.node("call", "diff", token).error(
                "A derivative is a first or a second, as in d2l/da db."
            )
        return self.node("call", "diff", token, body or self.product(), *variables)

    def _gradient(self, token: Token) -> Node:
        order, variables = 1, []
        while self.at("_", "^"):
            if self.take().value == "^":
                order = 2 if self._group().value == "2" else 0
            else:
                variables = [self._group(marked=False)]
        body = self.product()
        variables = variables or [arg for arg in body.args[:1] if body.value in self.functions]
        if not variables or not order:
            raise body.error("Say what the gradient is in, as in ∇_b f.")
        return self.node("call", "diff", token, body, *variables * order)


def _twice(variable: Node) -> Node:
    """The a of the a² or a2 under a second derivative."""
    if variable.kind == "name":
        return replace(variable, value=variable.value.removesuffix("2"))
    return variable.args[0] if variable.is_operator("^") else variable
