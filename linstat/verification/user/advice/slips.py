"""The likely slip: one small change to the user's own expression that makes it right."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from linstat.design.language.expression import Node
from linstat.design.notation.spelling import spelled
from linstat.design.notation.trees import call, is_call, name, names_in, number, operation, with_args
from linstat.verification.user.numeric.arithmetic import as_floats

MOST_TRIED = 300
_CONFUSED = {"sum": ["mean", "prod"], "mean": ["sum", "median"], "median": ["mean"], "prod": ["sum"]}
_CONFUSED |= {"max": ["min"], "min": ["max"], "digamma": ["trigamma"], "trigamma": ["digamma"]}
_CONFUSED |= {"det": ["trace"], "trace": ["det"], "log": ["exp"], "exp": ["log"]}


class Repair(NamedTuple):
    tree: Node
    slip: str


Edit = Callable[[Node], Iterator[tuple[Node, str]]]


def overall_slip(pairs: Sequence[tuple[Any, Any]]) -> str:
    """A sign, a factor, a constant, a transpose or an inverse, from the two values at several points."""
    arrays = [(as_floats(ours), as_floats(theirs)) for ours, theirs in pairs]
    if len(arrays) < 2 or any(a.shape != b.shape for a, b in arrays):
        return ""
    ours, theirs = (np.concatenate([np.ravel(pair[side]) for pair in arrays]) for side in (0, 1))
    largest, smallest = np.abs(theirs).argmax(), np.abs(theirs).argmin()
    factor = ours[largest] / theirs[largest] if abs(theirs[largest]) > 1e-20 else 0
    if factor and abs(factor - 1) > 1e-5 and np.allclose(ours, factor * theirs, rtol=1e-6, atol=1e-20):
        return (
            "Yours has the opposite sign."
            if np.isclose(factor, -1)
            else f"Yours is {factor:.6g} times the right value."
        )
    shift = ours[smallest] - theirs[smallest]
    if np.ptp(theirs) > 1e-9 and np.all(
        np.abs(ours - theirs - shift) <= 1e-9 * abs(shift) + 1e-14 * np.abs(theirs)
    ):
        return f"Yours is the right value {'plus' if shift > 0 else 'less'} {abs(shift):.6g}."
    if all(a.ndim == 2 and a.shape[0] == a.shape[1] and np.allclose(a.T, b) for a, b in arrays):
        return "Yours is the transpose of the right value."
    if all(a.ndim == 0 or a.shape[0] == a.shape[1] for a, _ in arrays) and all(
        np.allclose(np.dot(a, b), np.eye(len(np.atleast_1d(a))), atol=1e-5) for a, b in arrays
    ):
        return "Yours is the inverse of the right value."
    return ""


def repair(
    tree: Node, works: Callable[[Node], bool], factors: Sequence[str], matrices: bool
) -> Repair | None:
    """The first change that `works`, the commonest kinds first. `factors` may have been lost."""
    edits: list[Edit] = [_signs, _transposes] if matrices else [_signs]
    edits += [_numbers, _confusions, _extras, lambda node: _missing(node, ["2"])]
    edits += [_powers, lambda node: _missing(node, factors), lambda node: _names(node, factors)]
    candidates = (Repair(*found) for edit in edits for found in _everywhere(tree, edit))
    return next((each for each in islice(candidates, MOST_TRIED) if works(each.tree)), None)


def _everywhere(tree: Node, edit: Edit) -> Iterator[tuple[Node, str]]:
    if tree.kind in ("keyword", "text") or is_call(tree, "diff"):
        return
    yield from edit(tree)
    for place, arg in enumerate(tree.args):
        for changed, slip in _everywhere(arg, edit):
            yield with_args(tree, *tree.args[:place], changed, *tree.args[place + 1 :]), slip


def _is_sum(node: Node) -> bool:
    return node.is_operator("+", "-") and len(node.args) == 2


def _signs(node: Node) -> Iterator[tuple[Node, str]]:
    if _is_sum(node):
        left, right = node.args
        yield (
            replace(node, value="+" if node.value == "-" else "-"),
            f"The sign of {spelled(right)} is wrong.",
        )
        if not _is_sum(left):
            yield with_args(node, negated(left), right), f"The sign of {spelled(left)} is wrong."
        if node.value == "-" and node.bracketed:
            yield with_args(node, right, left), f"The difference {spelled(node)} is the wrong way round."
    elif node.is_operator("-"):
        yield node.args[0], f"The minus sign of {spelled(node)} does not belong."
    elif is_call(node, "exp", "expit"):
        yield with_args(node, negated(node.args[0])), f"The sign within {spelled(node)} is wrong."


def negated(node: Node) -> Node:
    if node.is_operator("*", "/", "@"):
        return with_args(node, negated(node.args[0]), node.args[1])
    return node.args[0] if node.is_operator("-") and len(node.args) == 1 else operation("-", node)


def _transposes(node: Node) -> Iterator[tuple[Node, str]]:
    if is_call(node, "transpose"):
        yield node.args[0], f"The transpose of {spelled(node.args[0])} does not belong."
    elif node.kind == "name" or node.bracketed:
        yield call("transpose", node), f"A transpose is missing from {spelled(node)}."
        yield call("inv", node), f"An inverse is missing from {spelled(node)}."
    if node.is_operator("*", "@"):
        left, right = node.args
        yield with_args(node, right, left), f"The factors of {spelled(node)} are in the wrong order."
        if is_call(right, "transpose") or is_call(left, "transpose"):
            turned = [
                arg.args[0] if is_call(arg, "transpose") else call("transpose", arg) for arg in node.args
            ]
            yield with_args(node, *turned), f"In {spelled(node)}, the transpose is on the wrong factor."
    if _is_sum(node):
        yield (
            with_args(node, node.args[0], operation("*", node.args[1], name("I"))),
            "The identity matrix is missing.",
        )


def _numbers(node: Node) -> Iterator[tuple[Node, str]]:
    if node.kind == "number" and node.value.isdigit():
        value = int(node.value)
        for other in dict.fromkeys((value + 1, value - 1, 2 * value, value // 2)):
            if other > 0 and other != value:
                yield number(other), f"Yours has {value} in place of {other}."


def _confusions(node: Node) -> Iterator[tuple[Node, str]]:
    for other in _CONFUSED.get(node.value, []) if node.kind == "call" else []:
        yield replace(node, value=other), f"Yours has {node.value} in place of {other}."
    if node.is_operator("/"):
        yield with_args(node, *node.args[::-1]), f"The fraction {spelled(node)} is upside down."
    if node.is_operator("*", "/"):
        other, verb = ("/", "divide") if node.value == "*" else ("*", "multiply")
        yield replace(node, value=other), f"It should {verb} by {spelled(node.args[1])}."


def _extras(node: Node) -> Iterator[tuple[Node, str]]:
    if _is_sum(node):
        left, right = node.args
        yield left, f"Yours has {spelled(node)} in place of {spelled(left)}."
        yield (right if node.value == "+" else negated(right)), f"The term {spelled(left)} does not belong."
    elif node.is_operator("*", "@", "/"):
        left, right = node.args
        yield left, f"The {'divisor' if node.value == '/' else 'factor'} {spelled(right)} does not belong."
        yield (
            (with_args(node, number(1), right) if node.value == "/" else right),
            f"The factor {spelled(left)} does not belong.",
        )
    elif node.is_operator("^") or is_call(node, "sqrt", "inv", "log", "abs"):
        yield node.args[0], f"Yours has {spelled(node)} in place of {spelled(node.args[0])}."


def _powers(node: Node) -> Iterator[tuple[Node, str]]:
    if node.kind == "name" or node.bracketed:
        yield operation("^", node, number(2)), f"The square of {spelled(node)} is missing."
    if node.is_operator("/") or is_call(node, "mean"):
        yield call("sqrt", node), f"The square root of {spelled(node)} is missing."


def _missing(node: Node, factors: Sequence[str]) -> Iterator[tuple[Node, str]]:
    """A factor lost from a term, as the chain rule or a sum over n rows would have given it."""
    if not _is_sum(node):
        return
    for place, term in enumerate(node.args):
        for word in factors if not _is_sum(term) else ():
            factor = number(word) if word.isdigit() else name(word)
            for changed, what in (
                (factor if term.value == "1" else operation("*", factor, term), "factor"),
                (operation("/", term, factor), "divisor"),
            ):
                args = (changed, node.args[1]) if place == 0 else (node.args[0], changed)
                yield with_args(node, *args), f"The {what} {word} is missing from {spelled(term)}."


def _names(node: Node, factors: Sequence[str]) -> Iterator[tuple[Node, str]]:
    if node.kind == "name":
        yield from (
            (name(word), f"Yours has {node.value} in place of {word}.")
            for word in factors
            if word != node.value
        )


def whole_repairs(tree: Node, factors: Sequence[str]) -> Iterator[Repair]:
    """Changes to the expression as a whole."""
    flipped = negated(tree)
    yield Repair(flipped, "Yours has the opposite sign.")
    for word in ["2", *factors]:
        factor = number(word) if word.isdigit() else name(word)
        there = word in names_in(tree)
        yield Repair(
            operation("*", factor, tree), f"{'Another' if there else 'The'} factor {word} is missing."
        )
        yield Repair(operation("/", tree, factor), f"It should be divided by {word}.")
