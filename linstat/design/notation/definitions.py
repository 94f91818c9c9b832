"""The user's own definitions, as in "p = expit(a + b*x), h(z) = z^2", and writing them out."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.conditions import clauses
from linstat.design.notation.cursor import ACCENTS
from linstat.design.notation.grammar import Parser, parse
from linstat.design.notation.trees import call, name, names_in, rewritten, subscripted, substituted

MOST_PARTS = 5_000
"""Names, numbers and operations in an expression, once its definitions are written out."""


class DefinedName(NamedTuple):
    """The left side of a definition."""

    name: str
    arguments: tuple[Node, ...] | None
    """None where it has no brackets."""


def read_head(text: str, known: Collection[str] = (), latex: bool = False) -> DefinedName | None:
    """The name, or the name with arguments, that `text` consists of; None if it is anything else.

    >>> read_head("f(x; theta)").name, read_head("n*(1 - p)")
    ('f', None)
    """
    word = re.match(r"\s*([A-Za-z]{2,}\w*)\s*(?:\(|$)", text)
    parser = Parser(text, {*known, *(word.groups() if word else ())}, latex=latex)
    if parser.at(*ACCENTS):
        title = parser.primary()
    elif parser.token.kind in ("word", "quoted"):
        title = name(parser.take().value + parser.marks())
    else:
        return None
    arguments = None
    if parser.at("("):
        listed = parser.arguments((",", ";", "|"))
        arguments = tuple(each.args[0] if each.kind == "keyword" else each for each in listed)
        plain = (each.args[0] if each.is_operator("^") else each for each in arguments)
        if any(each.kind != "name" for each in plain):
            return None
    return (
        DefinedName(title.value, arguments) if title.kind == "name" and parser.token.kind == "end" else None
    )


@dataclass
class Definitions:
    """Each body is kept with the earlier definitions written out."""

    bodies: dict[str, Node] = field(default_factory=dict)
    arguments: dict[str, tuple[Node, ...]] = field(default_factory=dict)
    as_written: list[tuple[DefinedName, Node]] = field(default_factory=list)

    @classmethod
    def read(cls, text: str, known: Collection[str] = ()) -> "Definitions":
        """From clauses in any order.

        >>> Definitions.read("p = expit(z), z = a + b*x").bodies["p"].text
        'expit(a + b * x)'
        """
        heads = []
        for clause in clauses(text):
            left, *right = clauses(clause.replace(":=", "=").replace("<-", "="), "=")
            if len(right) != 1 or not (head := read_head(left, known)):
                raise FormulaError(f"where cannot use {clause!r}. Write as in: p = expit(a + b*x).")
            heads.append((head, right[0]))
        functions = [head.name for head, _ in heads if head.arguments is not None]
        known = {*known, *(head.name for head, _ in heads)}
        pending = [(head, parse(body, known, functions)) for head, body in heads]
        found = cls()
        while pending:
            later = {subscripted(head.name)[0] for head, _ in pending} | {head.name for head, _ in pending}
            for head, body in pending:
                own = names_in(*head.arguments or ())
                uses = {node.value for node in body.walk() if node.kind in ("name", "call")} - set(own)
                if not uses & later:
                    found.add(head, body)
                    pending.remove((head, body))
                    break
            else:
                raise FormulaError(f"where defines {pending[0][0].name} in terms of itself.")
        return found

    def add(self, head: DefinedName, body: Node) -> None:
        if head.name in self.bodies:
            raise body.error(f"{head.name} is defined twice.")
        self.bodies[head.name] = self.written_out(body, hidden=names_in(*head.arguments or ()))
        self.as_written.append((head, body))
        if head.arguments is not None:
            self.arguments[head.name] = head.arguments

    def write_into_earlier(self, word: str) -> None:
        """For a name that was used before it was defined."""
        for earlier, body in self.bodies.items():
            own = names_in(*self.arguments.get(earlier, ()))
            if word in names_in(body) and word not in own:
                self.bodies[earlier] = self.written_out(body, hidden=own)

    def written_out(self, tree: Node, hidden: Collection[str] = ()) -> Node:
        """The tree with no defined name left in it. It may gain `entry(body, i)` and `each(body, i)`."""
        return within_limit(
            rewritten(tree, lambda node: node if node.value in hidden else self._meaning(node))
        )

    def _meaning(self, node: Node) -> Node:
        if node.kind == "call" and node.value in self.arguments:
            return self._applied(node)
        if node.kind != "name":
            return node
        if node.value in self.bodies:
            return self.bodies[node.value]
        base, letters = subscripted(node.value)
        if letters and base in self.bodies:
            return call("entry", self.bodies[base], name(f"entry_{letters}"))
        for defined, body in self.bodies.items():
            its_base, its_letters = subscripted(defined)
            if its_base == base and len(its_letters) == len(letters):
                return _reindexed(body, dict(zip(its_letters + letters, letters + its_letters, strict=True)))
            if its_base == base and its_letters and not letters:
                return call("each", body, name(f"entry_{its_letters}"))
        return node

    def _applied(self, node: Node) -> Node:
        formal, body = self.arguments[node.value], self.bodies[node.value]
        if (
            set(names_in(*node.args)) <= set(names_in(*formal))
            and all(any(given.text == each.text for each in formal) for given in node.args)
            and (len(node.args) != len(formal) or [a.text for a in node.args] == [a.text for a in formal])
        ):
            return body
        if len(node.args) > len(formal):
            raise node.error(f"{node.value} was defined with {len(formal)} arguments.")
        values = {}
        for each, given in zip(formal, node.args, strict=False):
            if each.text != given.text:  # a definition in sigma^2 takes the square
                values[names_in(each)[0]] = given if each.kind == "name" else call("sqrt", given)
        return within_limit(substituted(body, values))


def within_limit(tree: Node) -> Node:
    tree.require_shallow()
    if next(islice(tree.walk(), MOST_PARTS, None), None):
        raise FormulaError(
            f"An expression has more than {MOST_PARTS:,} parts, which is the limit. Take it term by term."
        )
    return tree


def _reindexed(tree: Node, letters: dict[str, str]) -> Node:
    def change(node: Node) -> Node:
        base, own = subscripted(node.value)
        if node.kind == "name" and own:
            return replace(node, value=f"{base}_{own.translate(str.maketrans(letters))}")
        return replace(node, value=letters.get(node.value, node.value)) if node.kind == "keyword" else node

    return rewritten(tree, change)
