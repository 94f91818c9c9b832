"""A formula's bars: lme4's random terms, such as `(x | g)` and `(1 | a/b)`, and absorbed factors."""

from collections.abc import Iterable
from typing import NamedTuple

from linstat.design.language.expression import Node, parse
from linstat.design.language.functions import read_call
from linstat.design.language.terms import ExpandedTerms, is_bar
from linstat.design.language.tokens import quote


class Bar(NamedTuple):
    """Effects that vary from group to group."""

    effects: Node
    grouping: tuple[str, ...]
    """The columns whose combinations are the groups."""
    correlated: bool

    @property
    def text(self) -> str:
        return bar_text(self.effects.text, self.grouping, self.correlated)


def bar_text(effects: str, grouping: tuple[str, ...], correlated: bool = True) -> str:
    return f"({effects} {'|' if correlated else '||'} {':'.join(map(quote, grouping))})"


def bars_in(right: Node) -> list[Node]:
    """The bracketed bars among a right side's operators, from left to right."""
    found, pending = [], [right]
    while pending:
        if is_bar(node := pending.pop()):
            found.append(node)
        elif node.kind == "operator":
            pending.extend(reversed(node.args))
    return found


def has_bars(formula: str) -> bool:
    """Whether a formula has random terms.

    >>> has_bars("y ~ x + (1 | g)"), has_bars("y ~ I(a | b)")
    (True, False)
    """
    return "|" in formula and bool(bars_in(parse(formula)))


def read_bar(node: Node) -> list[Bar]:
    """A term for each grouping that its right side expands to.

    >>> [bar.text for bar in read_bar(parse("(x | a/b)"))]
    ['(x | a)', '(x | a:b)']
    """
    effects, groups = node.args
    if inner := [
        part for side in node.args for part in (side, *bars_in(side)) if part.is_operator("|", "||")
    ]:
        raise inner[0].error("A random term has one bar. For groups within groups, write (1 | a/b).")
    terms = ExpandedTerms(groups, ()).terms
    if not terms:
        raise groups.error("After the bar comes the column that names the groups, as in (1 | subject).")
    return [Bar(effects, tuple(map(_column, term)), node.value == "|") for term in terms]


def split_absorbed(right: Node) -> tuple[Node, Node | None]:
    """A right side's terms, and the factors after its own bar if it has one."""
    if not right.is_operator("|") or right.bracketed:
        return right, None
    terms, factors = right.args
    if terms.is_operator("|") and not terms.bracketed:
        raise right.error("A formula has one bar before its fixed effects. Instruments are not offered.")
    return terms, factors


def read_absorbed(factors: Node) -> tuple[tuple[str, ...], ...]:
    """The columns of each absorbed factor, in the order written.

    >>> read_absorbed(parse("firm + region:year"))
    (('firm',), ('region', 'year'))
    """
    for node in factors.walk():
        if node.is_operator("^"):
            raise node.error("Combinations of factors are written with a colon, as in region:year.")
        if node.is_operator("|", "||") or node.kind in ("dot", "number"):
            raise node.error("After the bar come the factors to absorb, as in y ~ x | firm + year.")
    if factors.is_operator("+") and len(factors.args) == 2:
        return tuple(dict.fromkeys(factor for side in factors.args for factor in read_absorbed(side)))
    return tuple(tuple(map(_column, term)) for term in ExpandedTerms(factors, ()).terms)


def with_terms(formula: str, terms: str) -> str:
    """The formula with more terms, before any bar.

    >>> with_terms("y ~ x | firm", "I(x^2)")
    'y ~ x + I(x^2) | firm'
    """
    right = parse(formula).args[1]
    if split_absorbed(right)[1] is None:
        return f"{formula} + {terms}"
    return f"{formula[: right.start].rstrip()} + {terms} {formula[right.start :]}"


def _column(factor: Node) -> str:
    inner = (
        read_call(factor).argument if factor.kind == "call" and read_call(factor).function == "C" else factor
    )
    if inner.kind != "name":
        raise factor.error(f"Groups are named by columns. Compute {factor.text} as a column.")
    return inner.value


def with_bars(formula: str, bars: Iterable[str]) -> str:
    """A formula with these random terms in place of its own.

    >>> with_bars("y ~ (x | g) + x - 1", ["(1 | g)"]), with_bars("y ~ (1 | g)", [])
    ('y ~ x - 1 + (1 | g)', 'y ~ 1')
    """
    tree = parse(formula)
    fixed = _without_bars(tree.args[1]).removeprefix("+ ") or "1"
    return " + ".join([f"{formula[: tree.start].strip()} ~ {fixed}", *bars])


def _without_bars(right: Node) -> str:
    """Its other summands, each after its sign."""
    kept = []
    while right.is_operator("+", "-") and len(right.args) == 2:
        kept.append(_summand(right.value, right.args[1]))
        right = right.args[0]
    return " ".join(filter(None, [_summand("+", right), *reversed(kept)]))


def _summand(sign: str, node: Node) -> str:
    if bars_in(node):
        return "" if is_bar(node) else _without_bars(node)
    return f"{sign} ({node.text})" if node.bracketed else f"{sign} {node.text}"
