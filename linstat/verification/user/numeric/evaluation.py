"""A tree becomes a term: its shapes are checked once, and it can then be evaluated at any point."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from linstat.core.errors import suggestion
from linstat.design.language.expression import Node
from linstat.design.notation.trees import is_call, name, names_in, rewritten, subscripted
from linstat.design.notation.vocabulary import ELEMENTWISE, OF_MATRICES, REDUCTIONS
from linstat.verification.user.numeric import operations as op
from linstat.verification.user.numeric.arithmetic import Arithmetic, Assignment, Undefined, precise
from linstat.verification.user.numeric.calculus import Coordinate, Parameter, coordinates, partial
from linstat.verification.user.numeric.operations import Evaluator
from linstat.verification.user.numeric.shapes import (
    IDENTITY,
    SCALAR,
    UNNAMED_SIZE,
    Declared,
    Shape,
    dimensions_of,
)


@dataclass
class Namespace:
    """What the names of a problem stand for."""

    declared: dict[str, Declared]
    observed: set[str] = field(default_factory=set)
    """Names taken to have a value for each observation. Under a ∑ they need no subscript."""
    sample: str = ""
    """The dimension that counts the observations, if there is one."""
    expectation: Callable[[Evaluator, Assignment], Any] | None = None

    @property
    def dimensions(self) -> set[str]:
        return dimensions_of(self.declared) | ({self.sample} - {""})

    @property
    def has_matrices(self) -> bool:
        """Whether the user declared any name to be more than a number."""
        return any(each.shape != SCALAR for word, each in self.declared.items() if word not in self.observed)

    def array_of(self, word: str) -> tuple[str, str] | None:
        """The array and the subscripts of a name such as x_i or b_1, where x_i may be a row of X."""
        base, _, subscripts = word.rpartition("_")
        if word in self.declared or not re.fullmatch(r"[a-zA-Z1-9]{1,2}", subscripts):
            return None
        arrays = (each for each in (base, base.upper(), base.lower()) if each in self.declared)
        return next(((each, subscripts) for each in arrays if self.declared[each].shape != SCALAR), None)

    def base_names(self, *trees: Node) -> set[str]:
        return {(self.array_of(word) or [word])[0] for word in names_in(*trees)}

    def term(self, tree: Node) -> Evaluator:
        """Subscripts that no sum runs over become the axes of the result, in alphabetical order."""
        builder = _Builder(self)
        return builder.stacked(tree, sorted(builder.free(tree)))


@lru_cache(maxsize=4096)
def _number(digits: str, convert: Callable[[str], Any], precision: int) -> Any:
    return convert(digits)


def _constant(digits: str, arithmetic: Arithmetic) -> Any:
    return _number(digits, arithmetic.number, precise.prec)


class _Builder:
    def __init__(self, scope: Namespace) -> None:
        self.scope = scope
        self.ranges: dict[str, str] = {}
        """The dimension that each running index covers; "" until a use shows it."""
        self.observation = ""
        """The index that an observed name without a subscript takes."""

    def term(self, node: Node) -> Evaluator:
        term = self._built(node)
        if not self.ranges or not node.args or self._varies(node):
            return term

        def once(point: Assignment) -> Any:
            if once not in point.kept:
                point.kept[once] = term.run(point)
            return point.kept[once]

        return Evaluator(term.shape, once)

    def _varies(self, node: Node) -> bool:
        """Whether it may change as the running indices do."""
        words = set(names_in(node))
        is_own_loop = is_call(node, *REDUCTIONS) and len(node.args) == 1
        return bool(
            self.free(node) or words & set(self.ranges) or (words & self.scope.observed and not is_own_loop)
        )

    def _built(self, node: Node) -> Evaluator:
        if node.kind == "number":
            if len(node.value) > 100 or len(node.value.lower().partition("e")[2].lstrip("+-0")) > 2:
                raise node.error("This number is too long, too large or too small. Put a name in its place.")
            return Evaluator(SCALAR, lambda point: _constant(node.value, point.arithmetic))
        if node.kind == "name":
            return self._name(node)
        if node.kind == "call":
            return self._call(node)
        if node.kind != "operator":
            raise node.error("This function takes no named argument.")
        terms = [self.term(arg) for arg in node.args]
        return (
            op.combined(node, *terms) if len(terms) == 2 else op.mapped(terms[0].shape, operator.neg, *terms)
        )

    def _name(self, node: Node) -> Evaluator:
        word, scope = node.value, self.scope
        if word in scope.declared or word in scope.dimensions:
            term = Evaluator(scope.declared.get(word, Declared(SCALAR)).shape, operator.itemgetter(word))
            return (
                self._entry(node, term, self.observation)
                if word in scope.observed and self.observation
                else term
            )
        if word in self.ranges:
            return Evaluator(SCALAR, lambda point: point.arithmetic.number(point[f"#{word}"] + 1))
        if array := scope.array_of(word):
            return self._entry(
                node, Evaluator(scope.declared[array[0]].shape, operator.itemgetter(array[0])), array[1]
            )
        if word == "I":
            return Evaluator(IDENTITY, lambda point: point.arithmetic.number(1))
        if word.startswith("I_") and word[2:] in scope.dimensions:
            return op.eye(word[2:])
        known = sorted({*scope.declared, *scope.dimensions} - {UNNAMED_SIZE})
        raise node.error(f"The log-density has no {word!r}. {suggestion(word, known)}")

    def _entry(self, node: Node, array: Evaluator, subscripts: str) -> Evaluator:
        """One subscript of a matrix picks a row, as a column; or a column, if it is the k of n x K."""
        if array.shape == SCALAR:
            return array
        by_column = len(subscripts) == 1 and (
            array.shape.rows == "1"
            or (not array.shape.is_square and array.shape.columns.lower() == subscripts)
            or (not array.shape.is_square and self.ranges.get(subscripts) == array.shape.columns)
        )
        array = op.transposed(array) if by_column else array
        if len(subscripts) == 2 and array.shape.is_vector:
            raise node.error(f"This is {array.shape}, and takes one subscript.")
        for letter, size in zip(subscripts, array.shape, strict=False):
            if letter.isalpha() and (self.ranges.get(letter) or size) != size:
                raise op.ShapeError(
                    str(node.error(f"{letter} runs to {self.ranges[letter]}, but here to {size}."))
                )
            if letter.isalpha():
                self.ranges[letter] = size
        shape = SCALAR if len(subscripts) == 2 else Shape(array.shape.columns)

        def run(point: Assignment) -> Any:
            try:
                picked = array.run(point)[_place(subscripts, point)]
            except IndexError as error:
                raise Undefined from error
            return picked if len(subscripts) == 2 else picked[0] if shape == SCALAR else picked.reshape(-1, 1)

        return Evaluator(shape, run)

    def _call(self, node: Node) -> Evaluator:
        function = node.value
        if function == "pi":
            return op.elementwise(SCALAR, "pi")
        if function in REDUCTIONS and (len(node.args) == 1 or node.args[-1].kind == "keyword"):
            return self._reduction(node)
        if function == "diff":
            return self._derivative(node)
        if function in ("entry", "each"):
            letters = subscripted(node.args[1].value)[1]
            if function == "each":
                return self.stacked(
                    node.args[0], [each for each in letters if each in self.free(node.args[0])]
                )
            with self._running(observation=""):
                whole = self.term(node.args[0])
            return self._entry(node, whole, letters)
        if function in ("eye", "ones", "diag") and (size := node.args[0].value) in {
            *self.scope.dimensions,
            *"2345678",
        }:
            return op.of_matrix(node, "diag", op.eye(size)) if function == "ones" else op.eye(size)
        return self._function(node, [self.term(arg) for arg in node.args])

    def _function(self, node: Node, terms: list[Evaluator]) -> Evaluator:
        function, first = node.value, terms[0]
        if function == "bars":
            function = "det" if first.shape.is_square else "abs"
        if function in ELEMENTWISE:
            return op.elementwise(op.common_shape(node, function, first), function, first)
        if function in ("max", "min"):
            return op.mapped(
                op.common_shape(node, function, *terms), max if function == "max" else min, *terms
            )
        if function == "transpose":
            if not self.scope.has_matrices and first.shape == SCALAR:
                raise node.error('A transpose needs shapes, as in "X: n x p, y: n, b: p".')
            return op.transposed(first)
        if function == "kron":
            return op.kronecker(node, *terms)
        if function in OF_MATRICES and function not in ("eye", "ones"):
            return op.of_matrix(node, function, first)
        if function == "E" and (expectation := self.scope.expectation):
            return Evaluator(first.shape, lambda point: expectation(first, point))
        raise node.error(f"{function} cannot be used in this way.")

    def free(self, node: Node) -> list[str]:
        """The subscripts that no sum within the tree runs over."""
        if node.kind == "name":
            array = ("", subscripted(node.value)[1]) if node.value.startswith("entry_") else None
            return list(filter(str.isalpha, (array or self.scope.array_of(node.value) or ("", ""))[1]))
        found = list(dict.fromkeys(letter for arg in node.args for letter in self.free(arg)))
        if is_call(node, "each"):
            return [letter for letter in found if letter not in subscripted(node.args[1].value)[1]]
        if is_call(node, *REDUCTIONS) and node.args[-1].kind == "keyword":
            return [letter for letter in found if letter != node.args[-1].value]
        return found[1:] if is_call(node, *REDUCTIONS) and len(node.args) == 1 else found

    @contextmanager
    def _running(self, observation: str, **ranges: str) -> Iterator[None]:
        earlier, outer = self.observation, {k: v for k, v in self.ranges.items() if k in ranges}
        self.observation, self.ranges = observation, self.ranges | ranges
        yield
        self.observation = earlier
        self.ranges = {letter: size for letter, size in self.ranges.items() if letter not in ranges} | outer

    def _looped(
        self, body: Node, letter: str, size: str = ""
    ) -> tuple[Shape, str, Callable[[Assignment], list[Any]]]:
        """The body's shape, the index's range, and the body's values over that range."""
        is_sample = size == self.scope.sample or (not size and not self.scope.has_matrices)
        with self._running(letter if is_sample else self.observation, **{letter: size}):
            term = self.term(body)
            size = self.ranges[letter] or self.scope.sample
        if not size:
            raise body.error(f"Nothing shows how far {letter} runs. Give shapes, or an upper limit.")

        def values(point: Assignment) -> list[Any]:
            inner, found = point.moved({}), []
            for inner[f"#{letter}"] in range(point.size(size)):
                found.append(term.run(inner))
            return found

        return term.shape, size, values

    def stacked(self, body: Node, letters: list[str]) -> Evaluator:
        if not letters:
            return self.term(body)
        if len(letters) > 2:
            raise body.error(f"The subscripts {', '.join(letters)} are too many to leave without a sum.")
        if len(letters) == 2:
            body = Node("call", "each", (body, name(f"entry_{letters[1]}")))
        shape, size, values = self._looped(body, letters[0])
        if "1" not in shape:
            raise body.error(f"This is a matrix for each {letters[0]}. Is a sum over {letters[0]} missing?")
        width = shape.rows if shape.columns == "1" else shape.columns
        return Evaluator(
            Shape(size, width), lambda p: np.array([np.ravel(row) for row in values(p)], dtype=object)
        )

    def _reduction(self, node: Node) -> Evaluator:
        body, reducer = node.args[0], op.REDUCERS[node.value]
        over = node.args[-1] if node.args[-1].kind == "keyword" else None
        if over and len(over.value) > 1:
            raise over.error(f"{node.value} takes no named argument. For a matrix, see rowSums and colSums.")
        letter = over.value if over else next(iter(self.free(body)), "")
        if letter:
            size = over.args[0].value if over and over.args else ""
            if over and over.args and not (size in self.scope.dimensions or size in tuple("2345678")):
                raise over.args[0].error("An upper limit is the name of a dimension, such as n.")
            shape, _, values = self._looped(body, letter, size)
            if shape != SCALAR and node.value not in ("sum", "mean"):
                raise op.mismatch(node, node.value, Evaluator(shape, values))
            return Evaluator(shape, lambda point: reducer(values(point)))
        with self._running(observation=""):
            term = self.term(body)
        if term.shape != SCALAR:
            op.common_shape(node, node.value, term)
            return Evaluator(SCALAR, lambda point: reducer(list(term.run(point).flat)))
        if self.scope.has_matrices or not (sample := self.scope.sample):
            return term
        return Evaluator(SCALAR, lambda point: reducer([term.run(point)] * point.size(sample)))

    def _derivative(self, node: Node) -> Evaluator:
        """In a vector, that of a number is a column, and that of a vector has a column for each entry."""
        if len(node.args) < 2:
            raise node.error("A derivative is written diff(f, theta).")
        *earlier, variable = node.args[1:]
        body = Node("call", "diff", (node.args[0], *earlier)) if earlier else node.args[0]
        squared = (
            variable.is_operator("^") and variable.args[1].value == "2" and variable.args[0].kind == "name"
        )
        word = (variable.args[0] if squared else variable).value
        if variable.kind != "name" and not squared:
            return self._chain_rule(body, variable)
        inner, along = self.term(body), self.term(variable).shape
        base, subscripts = self.scope.array_of(word) or (word, "")
        parameter = Parameter(base, squared)
        if base not in self.scope.declared or (subscripts and along != SCALAR):
            raise variable.error("A derivative is in a whole parameter, or in one of its numbers.")
        if along == SCALAR:

            def run(point: Assignment) -> Any:
                place = _place(subscripts, point)
                return partial(inner.run, point, Coordinate(parameter, (*place, 0)[:2] if place else ()))

            return Evaluator(inner.shape, run)
        shape = along if inner.shape == SCALAR else Shape(op.times(*inner.shape), op.times(*along))

        def run_all(point: Assignment) -> Any:
            parts = [partial(inner.run, point, each) for each in coordinates([parameter], point)]
            columns = np.array([np.ravel(part, order="F") for part in parts], dtype=object).T
            return columns.reshape(point[base].shape, order="F") if inner.shape == SCALAR else columns

        return Evaluator(shape, run_all)

    def _chain_rule(self, body: Node, variable: Node) -> Evaluator:
        """The derivative in a defined quantity, such as p = expit(z), with all else held still."""
        between, key = self.term(variable), f"between{variable.depth}"
        body = rewritten(
            body, lambda n: name(key) if n.depth == variable.depth and n.text == variable.text else n
        )
        if set(names_in(variable)) <= set(names_in(body)) or between.shape == IDENTITY:
            raise variable.error(
                "A derivative is in a name, in its square, or in a quantity that was defined."
            )
        scope = self.scope
        self.scope = Namespace(scope.declared | {key: Declared(between.shape)}, scope.observed, scope.sample)
        term = self._derivative(Node("call", "diff", (body, name(key))))
        self.scope = scope
        return Evaluator(term.shape, lambda point: term.run(point.moved({key: between.run(point)})))


def _place(subscripts: str, point: Assignment) -> tuple[int, ...]:
    return tuple(int(each) - 1 if each.isdigit() else point[f"#{each}"] for each in subscripts)
