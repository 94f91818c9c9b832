"""A formula matched to a table's header: all that is known of a design before any row is read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import TypeVar

from linstat.core import limits
from linstat.core.errors import DataError, FormulaError
from linstat.data.table import DataTable
from linstat.design.language.bars import Bar, bars_in, read_absorbed, read_bar, split_absorbed
from linstat.design.language.expression import Node, parse
from linstat.design.language.functions import BASES, data_nodes, read_call
from linstat.design.language.shifts import Shift, shift_named
from linstat.design.language.terms import ExpandedTerms
from linstat.design.language.tokens import quote
from linstat.design.roles import OF_INDEX, Roles

T = TypeVar("T")


class UnknownColumnError(FormulaError, DataError):
    """The formula names a column that the table lacks. Either may be at fault."""


class _UnknownName(Exception):
    """Carries the node out of the cached work, which knows the header but not the table."""


@dataclass(frozen=True, eq=False)
class ParsedFormula:
    text: str
    response: Node
    intercept: bool
    terms: tuple[tuple[Node, ...], ...]
    factors: tuple[Node, ...]
    """What the terms multiply, each once: names and calls."""
    uses: dict[Node, tuple[str, ...]]
    """The variables in the response and in each factor."""
    predictors: tuple[str, ...]
    columns: tuple[str, ...]
    """Every column to be read, the roles' included."""
    needed: tuple[str, ...]
    """Those that a row must have to be used: all but its id."""
    as_written: frozenset[str]
    """The columns used only as labels, in which 01 is not 1."""
    whole: frozenset[str]
    """The columns that are the response or a factor by themselves, so that each level needs coefficients."""
    groups: tuple[str, ...] = ()
    """The columns that sort rows into groups, the cluster among them."""
    random: tuple[tuple[Bar, "ParsedFormula"], ...] = ()
    """Each random term, with its effects as a formula. `columns`, `needed` and `groups` cover them too."""
    absorbed: tuple[tuple[str, ...], ...] = ()
    """The columns of each factor after the bar, which they cover as well."""

    def along_with(
        self, others: Sequence["ParsedFormula"], groups: Sequence[str], measured: Sequence[str]
    ) -> "ParsedFormula":
        """All that must be read and learned for these formulas of one response, and these further columns."""
        plans = [self, *others, *(effects for _, effects in self.random)]
        if len(plans) == 1 and not (groups or measured):
            return self

        def union(of: Callable[[ParsedFormula], Iterable[T]], *more: T) -> tuple[T, ...]:
            return tuple(dict.fromkeys([*(item for plan in plans for item in of(plan)), *more]))

        computed_with = union(lambda plan: set(plan.columns) - plan.as_written, *measured)
        return replace(
            self,
            factors=union(lambda plan: plan.factors),
            uses=dict(union(lambda plan: plan.uses.items())),
            predictors=union(lambda plan: plan.predictors),
            columns=union(lambda plan: plan.columns, *groups, *measured),
            needed=union(lambda plan: plan.needed, *groups, *measured),
            as_written=frozenset(union(lambda plan: plan.as_written, *groups)).difference(computed_with),
            whole=frozenset(union(lambda plan: plan.whole)),
            groups=union(lambda plan: plan.groups, *groups),
        )


def read_formula(text: str, table: DataTable, roles: Roles) -> ParsedFormula:
    """Expand `text` for the columns of this table."""
    names = tuple(table.names)
    if not isinstance(text, str):
        raise FormulaError(f'The formula comes first, as text like "y ~ x", not a {type(text).__name__}.')
    for role, name in roles.given.items():
        if role == "cluster" and _names_several(name, names):
            raise DataError(
                'For two-way clusters, list the columns, as in ["firm", "year"] or --cluster firm,year.'
            )
        if not isinstance(name, str):
            raise DataError(f"{role} is the name of a column, not a {type(name).__name__}.")
        for column in roles.columns(role):
            if column not in names and not (role in OF_INDEX and column in table.index_names):
                option = role.removeprefix("second_")
                raise DataError(f"There is no column {column!r} for {option}. {table.unknown(column)}")
    try:
        return _read(text, names, roles)
    except _UnknownName as unknown:
        (node,) = unknown.args
        error = node.error(
            f"There is no column {node.value!r}. {table.unknown(node.value)}", UnknownColumnError
        )
    except FormulaError as problem:
        error = problem
    odd = [name for name in names if name and quote(name) != name and not name.isdecimal()]
    if bare := [name for name in odd if name in text and quote(name) not in text]:
        raise type(error)(f"{error}\nWrite {quote(max(bare, key=len))} with its backticks.")
    raise error


def _names_several(given: object, names: tuple[str, ...]) -> bool:
    """Whether it is text such as "firm, year"."""
    parts = re.split(r"[\s,+]+", given) if isinstance(given, str) and given not in names else []
    return len(parts) > 1 and all(part in names for part in parts)


def unwrapped(node: Node) -> Node:
    """What is inside `C()`, or else the node itself."""
    is_factor = node.kind == "call" and read_call(node).function == "C"
    return read_call(node).argument if is_factor else node


@lru_cache(maxsize=64)
def _read(text: str, names: tuple[str, ...], roles: Roles) -> ParsedFormula:
    response, right, after_bar = _sides(text)
    absorbed = read_absorbed(after_bar) if after_bar else ()
    outcome = _variables(response)
    bars = [bar for node in bars_in(right) for bar in read_bar(node)]
    grouping = tuple(dict.fromkeys(chain(*(bar.grouping for bar in bars), *absorbed)))
    behind = [name for each in outcome if (shift := shift_named(each)) for name in shift.sources(names)]
    taken = {*outcome, *behind, *roles.columns(), *grouping}
    expansion = ExpandedTerms(right, [name for name in names if name not in taken])
    uses = {node: _variables(node) for node in (response, *expansion.factors)}
    in_bars = [
        node for bar in bars_in(right) for side in bar.args for node in ExpandedTerms(side, ()).factors
    ]
    in_bars += ExpandedTerms(after_bar, ()).factors if after_bar else ()
    if respelt := _match_names(text, [*uses, *in_bars], dict.fromkeys(names)):
        return _read(respelt, names, roles)
    if named_twice := set(grouping) & set(outcome):
        raise right.error(f"{min(named_twice)} is the response, and cannot also name the groups.")
    random = tuple((bar, _read(f"{response.text} ~ {bar.effects.text}", names, roles)) for bar in bars)

    factors = tuple(dict.fromkeys(factor for term in expansion.terms for factor in term))
    if not factors and absorbed:
        raise right.error(
            "The formula has no terms before its bar. For the effects alone, write y ~ C(firm)."
        )
    if not factors and not expansion.intercept and bars:
        raise right.error("A mixed model needs a fixed term or an intercept, beside its random terms.")
    if not factors and not expansion.intercept:
        raise right.error("The formula has no terms and no intercept, so there is nothing to estimate.")
    if len(factors) > limits.COLUMNS:
        raise right.error(f"The formula has {len(factors):,} variables, and the limit is {limits.COLUMNS:,}.")
    for factor in factors:
        if unwrapped(factor).text == unwrapped(response).text:
            raise factor.error(f"{unwrapped(response).text} is the response, and cannot also be a predictor.")

    used = (response, *factors)
    slopes = {node: effects.uses[node] for _, effects in random for node in effects.factors}
    read = {node: uses[node] for node in used} | slopes
    mentions = Counter([*(name for own in read.values() for name in own), *roles.columns(), *grouping])
    inside = [inner.value for node in read if (inner := unwrapped(node)) is not node and inner.kind == "name"]
    labels = Counter([*inside, *roles.clusters, roles.id, *grouping])
    return ParsedFormula(
        text,
        response,
        expansion.intercept or bool(absorbed),
        tuple(expansion.terms),
        factors,
        {node: uses[node] for node in used},
        predictors=tuple(dict.fromkeys(name for factor in factors for name in uses[factor])),
        columns=tuple(mentions),
        needed=tuple(name for name, count in mentions.items() if name != roles.id or count > 1),
        whole=frozenset(node.value for node in map(unwrapped, used) if node.kind == "name"),
        as_written=frozenset(name for name, count in mentions.items() if labels[name] == count),
        groups=tuple(dict.fromkeys([*roles.clusters, *grouping])),
        random=random,
        absorbed=absorbed,
    )


def _sides(text: str) -> tuple[Node, Node, Node | None]:
    """The response, the terms, and any absorbed factors."""
    if "~" not in text or text.lstrip().startswith("~"):
        raise FormulaError("A formula is a response, a ~ and then the predictors, as in y ~ x + z.")
    tree = parse(text)
    if not tree.is_operator("~"):
        raise tree.error("A formula is a response, a ~ and then the predictors, as in y ~ x + z.")
    response, right = tree.args
    if response.is_operator("~"):
        raise tree.error("A formula has only one ~.")
    if response.is_operator("+") and len(response.args) == 2 and not response.bracketed:
        raise response.error(f"A model has one response. For a sum, write I({response.text}).")
    if response.kind == "call" and read_call(response).function in BASES:
        raise response.error(f"{response.value} makes predictors, not a response.")
    right, after_bar = split_absorbed(right)
    pending = [right]
    while pending:
        if (node := pending.pop()).is_operator("|", "||") and not node.bracketed:
            raise node.error("A random term goes in brackets, as in y ~ x + (1 | g).")
        pending.extend(node.args if node.kind == "operator" and not node.is_operator("|", "||") else ())
    return response, right, after_bar


def _variables(node: Node) -> tuple[str, ...]:
    if node.kind == "name":
        return (node.value,)
    names = tuple(dict.fromkeys(part.value for part in data_nodes(node) if part.kind == "name"))
    if not names:
        raise node.error(f"{node.text} is a constant: it uses no column. A column's name may need backticks.")
    return names


def _unknown(node: Node, names: Collection[str]) -> Iterator[Node]:
    for part in data_nodes(node):
        if part.kind != "name" or part.value in names:
            continue
        if part.call:
            yield from _unknown(Shift.of(part.call).argument, names)
        elif not shift_named(part.value):
            yield part


def _match_names(text: str, nodes: list[Node], names: Collection[str]) -> str | None:
    """Refuse unknown columns. Where a name only looks like a column's, as μ does µ, respell the text."""
    unknown = [part for node in nodes for part in _unknown(node, names)]
    if not unknown:
        return None
    twins: dict[str, list[str]] = {}
    for name in names:
        twins.setdefault(unicodedata.normalize("NFKC", name), []).append(name)
    spellings = {}
    for part in unknown:
        found = twins.get(unicodedata.normalize("NFKC", part.value), [])
        if len(found) != 1 or all(part.start != each.start for each in parse(text).walk()):  # or is in a lag
            raise _UnknownName(part)
        spellings[part.value] = quote(found[0])
    for part in sorted(parse(text).walk(), key=lambda part: -part.start):
        if part.kind == "name" and part.value in spellings:
            text = text[: part.start] + spellings[part.value] + text[part.stop :]
    return text
