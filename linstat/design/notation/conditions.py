"""Lists of clauses, and what they assume: "sigma > 0, 0 < p < 1, y in {0, 1}, sum(y) = 1"."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.grammar import Parser
from linstat.design.notation.operators import RELATIONS
from linstat.design.notation.trees import call, number

_IN_WORDS = {
    r"(?:is |are )?positive|(?:\\in|∈| in) *(?:\\mathbb\{R\}|ℝ|R)[_^]\{?\+\}?": " > 0",
    r"(?:is |are )?non-?negative": " >= 0",
    r"(?:is |are )?binary": " in {0, 1}",
    r"(?:is |are )?(?:an? )?(?:integers?|whole)|(?:\\in|∈| in) *(?:\\mathbb\{Z\}|ℤ|Z)": " in {...}",
    r"(?:\\in|∈| in) *(?:\\mathbb\{N\}|ℕ|N)(?:_0)?": " in {0, 1, ...}",
    r"(?:is |are )?real|(?:\\in|∈| in) *(?:\\mathbb\{R\}|ℝ|R)": " < ∞",
}


class Condition(NamedTuple):
    left: Node
    relation: str
    """A comparison, "=", "in" with `c(...)` on the right, or "integer" with nothing of note there."""
    right: Node


def clauses(text: str, separators: str = ",;\n") -> list[str]:
    """The stretches between separators that stand outside all brackets.

    >>> clauses("f(a, b), c")
    ['f(a, b)', 'c']
    """
    found, start, depth = [], 0, 0
    for match in re.finditer(r"`[^`]*`|\\[,;]|.", text, re.DOTALL):
        depth += (match[0] in ("(", "[", "{")) - (match[0] in (")", "]", "}"))
        if depth <= 0 and match[0] in set(separators):
            found.append(text[start : match.start()])
            start = match.end()
    return [clause.strip() for clause in [*found, text[start:]] if clause.strip()]


def read_conditions(
    text: str, known: Collection[str] = (), functions: Collection[str] = ()
) -> list[Condition]:
    """In "a, b > 0", the condition holds for both.

    >>> [(c.left.text, c.relation, c.right.text) for c in read_conditions("a, b > 0, p in (0, 1]")]
    [('a', '>', '0'), ('b', '>', '0'), ('0', '<', 'p'), ('p', '<=', '1')]
    """
    found: list[Condition] = []
    waiting: list[Node] = []
    for clause in clauses(text.replace(" and ", ", "), ",;\n&"):
        for words, symbols in _IN_WORDS.items():
            clause = re.sub(rf"(?<=[\w}}` ])(?<![a-z-])(?:{words})\$?$", symbols, clause)
        parser = Parser(clause, known, functions)
        if parser.at("-") and parser.at("∞", ahead=1):
            parser.place += 3
        subject, start = parser.sum(), parser.place
        if parser.token.kind == "end":
            waiting.append(subject)
            continue
        for each in [*waiting, subject]:
            parser.place = start
            found += _membership(parser, each) if parser.skip("in") else _chain(parser, each)
            parser.finish()
        waiting = []
    if waiting:
        raise FormulaError(
            f"assume cannot use {waiting[0].source!r}. Write as in: sigma > 0, 0 < p < 1, y in {{0, 1}}."
        )
    return found


def _chain(parser: Parser, left: Node) -> Iterator[Condition]:
    while parser.at(*RELATIONS):
        relation = parser.take().value
        if not parser.skip("∞"):
            yield Condition(left, relation, left := parser.sum())


def _membership(parser: Parser, subject: Node) -> Iterator[Condition]:
    is_list = parser.token.value == "c" and bool(parser.take())
    opening, values, endless = parser.take().value, [], False
    while not parser.at(")", "]", "}"):
        if parser.skip("..."):
            endless = True
        elif parser.at("∞") or (parser.at("-") and parser.at("∞", ahead=1)):
            parser.skip("-")
            parser.take()
            values.append(call("infinity"))
        else:
            values.append(parser.sum())
            if parser.skip("..."):
                endless = True
        if not parser.skip(","):
            break
    has_last = not parser.at("...", ahead=-1)
    closing = parser.take().value
    if endless:
        yield Condition(subject, "integer", number(0))
        yield from (Condition(subject, ">=", value) for value in values[:1])
        if values and has_last:
            yield Condition(subject, "<=", values[-1])
            if values[-1].kind == "name":
                yield Condition(values[-1], "integer", number(0))
                yield Condition(values[-1], ">=", number(1))
    elif is_list or opening == "{" or len(values) != 2:
        yield Condition(subject, "in", call("c", *values))
    else:
        if values[0].value != "infinity":
            yield Condition(values[0], "<" if opening == "(" else "<=", subject)
        if values[1].value != "infinity":
            yield Condition(subject, "<" if closing == ")" else "<=", values[1])
