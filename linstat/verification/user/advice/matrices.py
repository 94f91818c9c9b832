"""Gradients, Hessians and least-squares solutions in matrix notation.

The derivative is carried from the top of the tree down to each use of the parameter. Between matrix products,
entries are independent, so that stretch is differentiated and simplified as if its vectors were numbers.
"""

from collections.abc import Iterator
from functools import reduce

import sympy as sp

from linstat.design.language.expression import Node
from linstat.design.notation.spelling import spelled
from linstat.design.notation.trees import (
    call,
    is_call,
    name,
    names_in,
    number,
    operation,
    rewritten,
    substituted,
)
from linstat.design.notation.vocabulary import ELEMENTWISE
from linstat.verification.user.advice.algebra import NotSymbolic, derivative, to_sympy
from linstat.verification.user.advice.forms import Forms
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.numeric.evaluation import Namespace
from linstat.verification.user.numeric.shapes import IDENTITY, SCALAR, Declared, Shape
from linstat.verification.user.problem import Problem

MOST_PRODUCTS = 24
Product = tuple[sp.Expr, tuple[Node, ...]]
"""A number times a product of matrices. A list of them is their sum."""


class MatrixForms:
    """Its methods raise `NotSymbolic` where its rules do not reach."""

    def __init__(self, problem: Problem, scope: Namespace) -> None:
        self.problem, self.scope, self.forms = problem, scope, Forms(problem, set())
        self.atoms: dict[str, Node] = {}
        """What each stand-in name stands for."""
        self.forms.defined = {}
        for word, body in problem.definitions.bodies.items():
            if word not in problem.definitions.arguments and not set(word) & {"_"}:
                self.forms.defined[sp.Symbol(word)] = self._scalar(problem.plain(body))

    def _shape(self, node: Node) -> Shape:
        return self.scope.term(self.problem.plain(node)).shape

    def _is_entrywise(self, node: Node) -> bool:
        if node.kind != "operator":
            return is_call(node, *ELEMENTWISE, "pi") and not (node.args and self._shape(node).is_square)
        shapes = {self._shape(arg) for arg in (node, *node.args)} - {SCALAR}
        return node.value in "+-*/^" and len(shapes) <= 1 and all(shape.is_vector for shape in shapes)

    def _scalar(self, node: Node) -> sp.Expr:
        """With a stand-in for each part that is not worked out entry by entry."""

        def reduced(node: Node) -> Node:
            if not node.args and node.kind != "call":
                return node
            if self._is_entrywise(node):
                return Node(node.kind, node.value, tuple(map(reduced, node.args)))
            key = f"part {spelled(node)}"
            self.atoms[key] = node
            return name(key)

        return to_sympy(reduced(node))

    def _tree(self, expr: sp.Expr) -> Node:
        return substituted(self.forms.simplest(expr), self.atoms)

    def products(self, node: Node) -> list[Product]:
        """Multiplied out, except for brackets that add vectors, which read better whole."""
        shape = self._shape(node)
        if shape == SCALAR:
            return [(self._scalar(node), ())]
        if shape == IDENTITY:
            return [(self._scalar(substituted(node, {"I": number(1)})), ())]
        if node.is_operator("-") and len(node.args) == 1:
            return _scaled(-1, self.products(node.args[0]))
        if node.is_operator("+", "-") and not shape.is_vector:
            return self.products(node.args[0]) + _scaled(
                1 if node.value == "+" else -1, self.products(node.args[1])
            )
        if node.is_operator("/") and self._shape(node.args[1]) == SCALAR:
            return _scaled(1 / self._scalar(node.args[1]), self.products(node.args[0]))
        if self._is_product(node):
            return _times(*map(self.products, node.args))
        if is_call(node, "transpose"):
            return self._turned(self.products(node.args[0]))
        if is_call(node, "diag") and shape.is_square and node.args[0].kind != "name":
            entries = self._scalar(self.problem.plain(node.args[0]))
            if spelled(node.args[0]).startswith("-"):
                return [(-sp.S.One, (call("diag", self._tree(-entries)),))]
        if is_call(node, "inv") or (
            node.is_operator("^") and shape.is_square and spelled(node.args[1]) == "-1"
        ):
            (c, factors), *others = self.products(node.args[0])
            is_scaled = not others and len(factors) == 1
            return [
                (1 / c, (call("inv", *factors),)) if is_scaled else (sp.S.One, (call("inv", node.args[0]),))
            ]
        return [(sp.S.One, (node,))]

    def _is_product(self, node: Node) -> bool:
        if not node.is_operator("*", "@"):
            return False
        left, right = map(self._shape, node.args)
        return bool({left, right} & {SCALAR, IDENTITY}) or left.columns == right.rows

    def _turned(self, products: list[Product]) -> list[Product]:
        def turned(node: Node) -> Node:
            inner = node.args[0] if is_call(node, "inv") else node
            kind = self.scope.declared.get(inner.value, Declared(SCALAR)).kind
            if kind in ("positive definite", "symmetric", "diagonal") or (
                is_call(node, "diag") and self._shape(node).is_square
            ):
                return node
            return node.args[0] if is_call(node, "transpose") else call("transpose", node)

        return [(c, tuple(map(turned, reversed(factors)))) for c, factors in products]

    def _pulled_back(self, node: Node, above: list[Product], word: str) -> Iterator[Product]:
        """The parts of the gradient in `word` that pass through `node`, given the gradient in `node`."""
        if word not in names_in(node):
            return
        if node.kind == "name":
            yield from above
        elif is_call(node, "sum") and len(node.args) == 1 and self._shape(node.args[0]).is_vector:
            yield from self._through_entries(node.args[0], self._number(above), word)
        elif self._shape(node) == SCALAR and self._is_entrywise(node):
            yield from self._through_entries(node, self._number(above), word)
        elif node.is_operator("+", "-"):
            yield from self._pulled_back(
                node.args[0], above if len(node.args) == 2 else _scaled(-1, above), word
            )
            for right in node.args[1:]:
                yield from self._pulled_back(right, _scaled(1 if node.value == "+" else -1, above), word)
        elif (
            node.is_operator("/")
            and self._shape(node.args[1]) == SCALAR
            and word not in names_in(node.args[1])
        ):
            yield from self._pulled_back(node.args[0], _scaled(1 / self._scalar(node.args[1]), above), word)
        elif self._is_product(node):
            left, right = node.args
            yield from self._pulled_back(left, _times(above, self._turned(self.products(right))), word)
            yield from self._pulled_back(right, _times(self._turned(self.products(left)), above), word)
        elif is_call(node, "transpose"):
            yield from self._pulled_back(node.args[0], self._turned(above), word)
        elif is_call(node, "trace"):
            yield from self._pulled_back(node.args[0], above, word)
        elif is_call(node, "det", "bars"):
            undo = self._turned(_scaled(self._scalar(node), self.products(call("inv", node.args[0]))))
            yield from self._pulled_back(node.args[0], _times(above, undo), word)
        elif self._shape(node).is_square and (undo := self.products(node)) and is_call(undo[0][1][0], "inv"):
            undo = self._turned(undo)
            yield from self._pulled_back(node.args[0], _scaled(-1, _times(_times(undo, above), undo)), word)
        elif self._is_entrywise(node):
            for atom, slope in self._slopes(self._scalar(node), word):
                weight = self._tree(slope)
                if self._shape(weight) != SCALAR:
                    weight = call("diag", weight)
                yield from self._pulled_back(atom, _times(self.products(weight), above), word)
        else:
            raise NotSymbolic

    def _number(self, products: list[Product]) -> sp.Expr:
        return sp.Add(*(c * self._scalar(_chain(factors)) if factors else c for c, factors in products))

    def _slopes(self, expr: sp.Expr, word: str) -> Iterator[tuple[Node, sp.Expr]]:
        for symbol in sorted(expr.free_symbols, key=str):
            atom = self.atoms.get(symbol.name, name(symbol.name))
            if word in names_in(atom):
                yield atom, expr.diff(symbol)

    def _through_entries(self, node: Node, above: sp.Expr, word: str) -> Iterator[Product]:
        for atom, slope in self._slopes(self._scalar(node), word):
            yield from self._pulled_back(atom, self.products(self._tree(above * slope)), word)

    def _written(self, products: list[Product]) -> Node:
        """Like products are added, and those that differ only in a last vector are merged."""
        groups: dict[tuple[str, ...], tuple[tuple[Node, ...], sp.Expr]] = {}
        for c, factors in products:
            if factors and self._shape(factors[-1]).columns == "1":
                c, factors = c * self._scalar(self.problem.plain(factors[-1])), factors[:-1]
            key = tuple(map(spelled, factors))
            groups[key] = factors, c + groups.get(key, ((), 0))[1]
        terms = [self._term(self._tree(c), factors) for factors, c in groups.values() if c != 0]
        return reduce(_added, terms) if terms else number(0)

    def _term(self, rest: Node, factors: tuple[Node, ...]) -> Node:
        ((c, last),) = self.products(rest)
        if len(last) == 1 and last[0].is_operator("*") and factors:
            last = (Node("operator", "*", last[0].args, bracketed=True),)
        if not factors and not last:
            return rest
        top, bottom = sp.factor(c).as_numer_denom()
        is_negative = top.could_extract_minus_sign()
        top = -top if is_negative else top
        tree = _chain(((self._tree(top),) if top != 1 else ()) + factors + last)
        tree = tree if bottom == 1 else operation("/", tree, self._tree(bottom))
        return operation("-", tree) if is_negative else tree

    def derivative(self, tree: Node, parameters: list[Parameter]) -> Node:
        """A first or a second, of a number."""
        tree = rewritten(tree, self._in_vectors)
        first, *rest = sorted(parameters, key=lambda each: self._shape(name(each.name)) == SCALAR)
        if self._shape(name(first.name)) == SCALAR:
            parts = self._scalar(tree)
            if any(
                each.name in names_in(self.atoms.get(s.name, number(0)))
                for s in parts.free_symbols
                for each in parameters
            ):
                raise NotSymbolic
            return self._tree(derivative(parts, parameters))
        gradient = list(self._pulled_back(tree, [(sp.S.One, ())], first.name))
        if not rest:
            return self._written(gradient)
        if self._shape(name(rest[0].name)) == SCALAR:
            return self._written([(derivative(c, rest), factors) for c, factors in gradient])
        whole = self.problem.plain(self._written(gradient))
        second = self._turned(list(self._pulled_back(whole, [(sp.S.One, ())], rest[0].name)))
        return self._written([(c, factors or (name("I"),)) for c, factors in second])

    def _in_vectors(self, node: Node) -> Node:
        """A squared norm is a sum of squares, and a sum of x_i'*b over rows is one of X*b's entries."""
        if node.is_operator("^") and is_call(node.args[0], "sqrt") and node.args[1].value == "2":
            return node.args[0].args[0]
        if node.is_operator(".*") and node.args[0].text == node.args[1].text:
            return operation("^", node.args[0], number(2))
        if is_call(node, "entry") or (is_call(node, "sum") and len(node.args) == 2):
            return node.args[0] if node.value == "entry" else call("sum", node.args[0])
        if node.kind == "name" and (array := self.scope.array_of(node.value)):
            return name(array[0]) if self.scope.declared[array[0]].shape.is_vector else node
        if node.is_operator("*"):
            (left, right), scale = node.args, []
            if left.is_operator("*"):
                *scale, left = left.args
            pair = [left.args[0], right] if is_call(left, "transpose") else []
            for row, vector in zip(pair, pair[::-1], strict=True):
                if row.kind == "name" and (array := self.scope.array_of(row.value)):
                    return _chain((*scale, operation("*", name(array[0]), vector)))
        return node

    def solution(self, loglik: Node, parameter: Parameter) -> Node:
        """For a vector, the maximum of a quadratic: one Newton step from zero."""
        if self._shape(name(parameter.name)) == SCALAR:
            roots = self.forms.estimators(self._scalar(rewritten(loglik, self._in_vectors)), parameter)
            return substituted(next(roots, number(0)), self.atoms)
        curvature = self.products(self.problem.plain(self.derivative(loglik, [parameter, parameter])))
        gradient = self.problem.plain(self.derivative(loglik, [parameter]))
        at_zero = self.products(_at_zero(gradient, parameter.name) or number(0))
        if parameter.name in names_in(*(factor for _, factors in curvature for factor in factors)):
            raise NotSymbolic
        common = -max(curvature, key=lambda product: len(product[1]))[0]
        matrix = self._written(
            [(sp.cancel(-c / common), factors or (name("I"),)) for c, factors in curvature]
        )
        (c, factors), *others = _scaled(1 / common, at_zero)
        if others:
            return operation("*", call("inv", matrix), self._written([(c, factors), *others]))
        return self._written([(sp.cancel(c), (call("inv", matrix), *factors))])


def _at_zero(node: Node, word: str) -> Node | None:
    """A linear expression with that name at zero; None stands for zero."""
    if word not in names_in(node):
        return node
    parts = [_at_zero(arg, word) for arg in node.args]
    if node.is_operator("+", "-") and len(parts) == 2 and None in parts:
        return parts[0] or (parts[1] if node.value == "+" or parts[1] is None else operation("-", parts[1]))
    return None if not parts or None in parts else Node(node.kind, node.value, tuple(filter(None, parts)))


def _scaled(factor: sp.Expr | int, products: list[Product]) -> list[Product]:
    return [(factor * c, factors) for c, factors in products]


def _times(left: list[Product], right: list[Product]) -> list[Product]:
    if len(left) * len(right) > MOST_PRODUCTS:
        raise NotSymbolic
    return [(a * b, first + second) for a, first in left for b, second in right]


def _chain(factors: tuple[Node, ...]) -> Node:
    return reduce(lambda a, b: operation("*", a, b), factors)


def _added(total: Node, term: Node) -> Node:
    is_negative = term.is_operator("-") and len(term.args) == 1
    return operation("-", total, term.args[0]) if is_negative else operation("+", total, term)
