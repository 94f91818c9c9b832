"""The grammar of what starts with a symbol: brackets, fractions, bars, accents, sums and derivatives."""

import re
from dataclasses import replace

from linstat.design.language.expression import Node
from linstat.design.language.tokens import Token
from linstat.design.notation.operators import CLOSING, OperatorParser, indices_in
from linstat.design.notation.trees import (
    number,
    operation,
    rewritten,
)

_LABEL = re.compile(r"_(?:n|mle?|map|[ogw]?ls|ridge)$", re.IGNORECASE)
"""A subscript that only labels a mean or an estimator."""


class ConstructParser(OperatorParser):
    def construct(self, token: Token) -> Node:
        match token.value:
            case "(" | "[" | "{":
                inner = self.comparison()
                if self.skip("choose"):
                    inner = self.node("call", "choose", token, inner, self.sum())
                elif self.skip("over"):
                    inner = self.node("operator", "/", token, inner, self.sum())
                self.expect(CLOSING[token.value])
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
                return self.accented(token, self._group(marked=False))
            case "∑" | "∏":
                return self.reduction("sum" if token.value == "∑" else "prod", token)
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

    def accented(self, token: Token, inner: Node) -> Node:
        if token.value == "bar" and inner.kind != "name":
            return self.node("call", "mean", token, inner)
        marks = self.marks()

        def accented(node: Node) -> Node:
            base, joint, subscript = node.value.partition("_")
            marked = _LABEL.sub("", f"{base}_{token.value}{joint}{subscript}{marks}")
            return replace(node, value=marked, bracketed=False) if node.kind == "name" else node

        return rewritten(inner, accented)

    def reduction(self, function: str, token: Token, index: str = "") -> Node:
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
