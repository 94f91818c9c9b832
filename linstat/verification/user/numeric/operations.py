"""Arithmetic and functions on terms, each of which knows its shape and how to find its value."""

import operator
import statistics
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from linstat.design.language.expression import Node
from linstat.design.notation.spelling import spelled
from linstat.verification.user.numeric.arithmetic import (
    Assignment,
    TooLarge,
    Undefined,
    eliminated,
    identity,
    inverse,
)
from linstat.verification.user.numeric.shapes import IDENTITY, SCALAR, Shape, ShapeError

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
COMPARISONS["=="] = operator.eq
REDUCERS: dict[str, Callable[[list[Any]], Any]] = {
    "sum": lambda values: reduce(operator.add, values),
    "prod": lambda values: reduce(operator.mul, values),
    "mean": lambda values: reduce(operator.add, values) / len(values),
    "median": statistics.median,
    "max": max,
    "min": min,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class Evaluator(NamedTuple):
    shape: Shape
    run: Callable[[Assignment], Any]

    def at(self, point: Assignment) -> Any:
        """Its value. Raises `Undefined` where it has none."""
        try:
            return self.run(point)
        except OverflowError as error:
            raise TooLarge from error
        except (ZeroDivisionError, ValueError) as error:
            raise Undefined from error


def mismatch(node: Node, verb: str, *terms: Evaluator, advice: str = "") -> ShapeError:
    described = [f"{spelled(arg)} is {term.shape}" for arg, term in zip(node.args, terms, strict=False)]
    return ShapeError(str(node.error(f"The shapes do not allow {verb}: {', and '.join(described)}.{advice}")))


def mapped(shape: Shape, function: Callable[..., Any], *terms: Evaluator) -> Evaluator:
    """`function` of the terms' entries, in turn."""
    apply = function if shape in (SCALAR, IDENTITY) else np.frompyfunc(function, len(terms), 1)
    if len(terms) == 2:
        left, right = (term.run for term in terms)
        return Evaluator(shape, lambda point: apply(left(point), right(point)))
    return Evaluator(shape, lambda point: apply(*[term.run(point) for term in terms]))


def elementwise(shape: Shape, function: str, *terms: Evaluator) -> Evaluator:
    """One of the point's own arithmetic's functions."""

    def run(point: Assignment) -> Any:
        apply = point.arithmetic.functions[function]
        if shape not in (SCALAR, IDENTITY):
            apply = np.frompyfunc(apply, len(terms), 1)
        return apply(*[term.run(point) for term in terms])

    return Evaluator(shape, run)


def sized(term: Evaluator, shape: Shape) -> Evaluator:
    """A multiple of I, as a matrix of this shape if that is square."""
    if term.shape != IDENTITY or not shape.is_square or shape == IDENTITY:
        return term
    return mapped(shape, operator.mul, term, eye(shape.rows))


def eye(size: str) -> Evaluator:
    return Evaluator(Shape(size, size), lambda point: identity(point.size(size), point.arithmetic))


def transposed(term: Evaluator) -> Evaluator:
    return (
        term if term.shape in (SCALAR, IDENTITY) else Evaluator(term.shape.T, lambda point: term.run(point).T)
    )


def common_shape(node: Node, verb: str, *terms: Evaluator, stretch: bool = False) -> Shape:
    """That of all the terms that are not numbers. With `stretch`, a row or column may be repeated."""
    shapes = {term.shape for term in terms} - {SCALAR}
    sizes = [{shape[axis] for shape in shapes} - {"1"} for axis in (0, 1)]
    if IDENTITY in shapes or (len(shapes) > 1 and not (stretch and max(map(len, sizes)) == 1)):
        raise mismatch(node, verb, *terms)
    return Shape(*(min(each, default="1") for each in sizes))


def combined(node: Node, left: Evaluator, right: Evaluator) -> Evaluator:
    symbol = node.value
    if symbol in ("*", "@"):
        return _product(node, left, right)
    if symbol == "^":
        return _power(node, left, right)
    if symbol in COMPARISONS:
        holds = COMPARISONS[symbol]
        return mapped(
            common_shape(node, "a comparison", left, right), lambda a, b: a * 0 + holds(a, b), left, right
        )
    if symbol in (".+", ".*", "./"):
        shape = common_shape(node, symbol, left, right, stretch=True)
        return mapped(shape, _ARITHMETIC[symbol[1]], left, right)
    if symbol == "/":
        if right.shape.is_square:
            raise mismatch(node, "a division", left, right, advice=" Multiply by the inverse.")
        shape = left.shape if right.shape == SCALAR else common_shape(node, "a division", left, right)
        return mapped(shape, operator.truediv, left, right)
    left, right = sized(left, right.shape), sized(right, left.shape)
    if SCALAR in (left.shape, right.shape) and (left.shape.is_square or right.shape.is_square):
        raise mismatch(node, "a sum", left, right, advice=" A number is added to the diagonal as k*I.")
    shape = left.shape if left.shape == right.shape else common_shape(node, "a sum", left, right)
    return mapped(shape, _ARITHMETIC[symbol], left, right)


def _product(node: Node, left: Evaluator, right: Evaluator) -> Evaluator:
    if left.shape in (SCALAR, IDENTITY) or right.shape in (SCALAR, IDENTITY):
        arrays = [term.shape for term in (left, right) if term.shape not in (SCALAR, IDENTITY)]
        shape = arrays[0] if arrays else left.shape if right.shape == SCALAR else right.shape
        return mapped(shape, operator.mul, left, right)
    if left.shape.columns == right.shape.rows:
        return matrix_product(left, right)
    if node.value == "*" and left.shape == right.shape and left.shape.is_vector:
        return mapped(left.shape, operator.mul, left, right)
    if node.value == "@" and left.shape == Shape(right.shape.rows):  # as NumPy and R take a vector
        return transposed(matrix_product(transposed(left), right))
    raise mismatch(node, "a product", left, right)


def matrix_product(left: Evaluator, right: Evaluator) -> Evaluator:
    shape = Shape(left.shape.rows, right.shape.columns)
    if shape == SCALAR:
        return Evaluator(shape, lambda point: (left.run(point) @ right.run(point))[0, 0])
    return Evaluator(shape, lambda point: left.run(point) @ right.run(point))


def _power(node: Node, base: Evaluator, exponent: Evaluator) -> Evaluator:
    if base.shape == IDENTITY and exponent.shape == SCALAR:
        return elementwise(IDENTITY, "^", base, exponent)
    if not base.shape.is_square:
        return elementwise(common_shape(node, "a power", base, exponent), "^", base, exponent)
    power = spelled(node.args[1])
    if power.lstrip("-") not in ("1", "2", "3", "4"):
        raise mismatch(node, "this power", base, advice=" A matrix takes small whole powers.")
    factor = of_matrix(node, "inv", base) if power.startswith("-") else base
    return reduce(matrix_product, [factor] * abs(int(power)))


def of_matrix(node: Node, function: str, term: Evaluator) -> Evaluator:
    shape, run = term
    if function == "inv" and shape in (SCALAR, IDENTITY):
        return Evaluator(shape, lambda point: 1 / run(point))
    if shape == SCALAR:
        return term
    if shape == IDENTITY:
        raise mismatch(node, function, term, advice=" Give its size, as in I_n.")
    if function == "diag" and shape.is_vector:
        size = shape.rows if shape.columns == "1" else shape.columns
        return mapped(Shape(size, size), operator.mul, term, eye(size))
    if function == "rowSums":
        return Evaluator(Shape(shape.rows), lambda p: unwrapped(run(p).sum(axis=1, keepdims=True)))
    if function == "vec":
        return Evaluator(Shape(times(*shape)), lambda point: run(point).reshape(-1, 1, order="F"))
    if not shape.is_square:
        raise mismatch(node, f"{function}, which needs a square matrix", term)
    return {
        "inv": Evaluator(shape, lambda point: inverse(run(point), point.arithmetic)),
        "det": Evaluator(SCALAR, lambda point: eliminated(run(point), point.arithmetic)[1]),
        "trace": Evaluator(SCALAR, lambda point: run(point).trace()),
        "diag": Evaluator(Shape(shape.rows), lambda point: run(point).diagonal().reshape(-1, 1)),
    }[function]


def kronecker(node: Node, left: Evaluator, right: Evaluator) -> Evaluator:
    if {left.shape, right.shape} & {SCALAR, IDENTITY}:
        raise mismatch(node, "a Kronecker product", left, right, advice=" Give I its size, as in I_n.")
    shape = Shape(*map(times, left.shape, right.shape))
    return Evaluator(shape, lambda point: np.kron(left.run(point), right.run(point)))


def times(*sizes: str) -> str:
    """The dimension that is the product of others."""
    return "·".join(sorted(size for size in sizes if size != "1")) or "1"


def unwrapped(array: np.ndarray) -> Any:
    return array[0, 0] if array.size == 1 else array
