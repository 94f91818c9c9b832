"""Building and rewriting trees."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from linstat.design.language.expression import Node


def number(value: int | str) -> Node:
    return Node("number", str(value))


def name(text: str) -> Node:
    return Node("name", text)


def call(function: str, *args: Node) -> Node:
    return with_args(Node("call", function), *args)


def operation(symbol: str, *args: Node) -> Node:
    return with_args(Node("operator", symbol), *args)


def with_args(node: Node, *args: Node) -> Node:
    return replace(node, args=args, depth=1 + max((arg.depth for arg in args), default=0))


def is_call(node: Node, *functions: str) -> bool:
    return node.kind == "call" and node.value in functions


def names_in(*trees: Node) -> list[str]:
    """In the order of their first use."""
    return list(dict.fromkeys(node.value for tree in trees for node in tree.walk() if node.kind == "name"))


def rewritten(tree: Node, change: Callable[[Node], Node]) -> Node:
    """The tree with `change` applied to every node, from the leaves up."""
    return change(with_args(tree, *(rewritten(arg, change) for arg in tree.args)) if tree.args else tree)


def substituted(tree: Node, values: Mapping[str, Node]) -> Node:
    """The tree with other trees in place of some names."""
    return rewritten(tree, lambda node: values.get(node.value, node) if node.kind == "name" else node)


def subscripted(text: str) -> tuple[str, str]:
    """A name's base, and the one or two letters that may be its indices.

    >>> subscripted("x_ij"), subscripted("beta_0"), subscripted("x_bar")
    (('x', 'ij'), ('beta_0', ''), ('x_bar', ''))
    """
    base, _, letters = text.rpartition("_")
    return (base, letters) if base and letters.isalpha() and len(letters) <= 2 else (text, "")
