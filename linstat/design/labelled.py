"""Whether a model takes a labelled column of an SPSS or Stata file by its labels or by its codes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from linstat.data import value_labels
from linstat.data.table import Loaded
from linstat.data.value_labels import Labels
from linstat.design.formula import unwrapped
from linstat.design.language.expression import Node
from linstat.design.language.functions import data_nodes, operands
from linstat.design.levels import level_text
from linstat.design.roles import Roles
from linstat.design.scope import written_level


def codes_where_computed(
    loaded: Loaded, nodes: Iterable[Node], roles: Roles, numbers: Iterable[str]
) -> Loaded:
    """With codes for the columns that these expressions or roles compute with, and for `numbers`."""
    if not loaded.origin.value_labels:
        return loaded
    amounts = replace(roles, cluster=None, second_cluster=None, id=None).columns()
    computed = _computed_with([unwrapped(node) for node in nodes], loaded.origin.value_labels)
    return value_labels.as_numeric_codes(loaded, dict.fromkeys([*numbers, *computed, *amounts]))


def levels_as_fitted(loaded: Loaded, fitted: Mapping[str, tuple[str, ...]]) -> Loaded:
    """New data with each factor by its labels or by its codes, whichever the `fitted` levels are."""
    known = loaded.origin.value_labels
    names = [name for name in fitted if name in known]
    by_label = [name for name in names if set(fitted[name]) <= set(known[name].values())]
    by_code = [name for name in names if name not in by_label and set(fitted[name]) & set(known[name])]
    return value_labels.as_written_codes(value_labels.as_labels(loaded, by_label), by_code)


def label_of(level: object, labels: Labels) -> object:
    """The label that an option gives, or whose code it gives."""
    return level if level is None or level in labels.values() else labels.get(level_text(level), level)


def is_coded_0_and_1(levels: Iterable[str], labels: Labels) -> bool:
    """Only such codes say which of two labels is the event: 1 and 2 are used either way round."""
    return set(levels) == {labels.get("0"), labels.get("1")}


def _computed_with(nodes: list[Node], labels: Mapping[str, Labels]) -> Iterator[str]:
    factors = {node.value for node in nodes if node.kind == "name"}
    for part in (part for node in nodes for part in data_nodes(node)):
        for operand in operands(part):
            if operand.kind != "name" or operand.value not in labels:
                continue
            if part.is_operator("==", "!="):
                other = part.args[1] if operand is part.args[0] else part.args[0]
                is_label = other.kind == "number" and written_level(other) in labels[operand.value].values()
                if is_label or other.kind in ("text", "name") or operand.value in factors:
                    continue
            yield operand.value
