"""A mixed model's groups and random terms, as the reader names them and as the solver numbers them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.data.table import Chunk, DataTable
from linstat.design.dataset import Dataset
from linstat.design.design import Design, RandomDesign
from linstat.design.labelled import levels_as_fitted
from linstat.design.levels import as_coded, as_value
from linstat.solvers.mixed.solve import WantedTerm


@dataclass(frozen=True, eq=False)
class Groups:
    """Those of one column, or the combinations of several that occur."""

    columns: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    """Of each column."""
    cells: Array | None = None
    """For several columns, each group's place in the table of all their combinations."""

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    def __len__(self) -> int:
        return len(self.levels[0] if self.cells is None else self.cells)

    @cached_property
    def labels(self) -> pd.Index:
        if self.cells is None:
            return pd.Index(self.levels[0], name=self.name)
        codes = np.unravel_index(self.cells, [len(own) for own in self.levels])
        parts = [np.array(own, dtype=object)[code] for own, code in zip(self.levels, codes, strict=True)]
        return pd.Index([":".join(each) for each in zip(*parts, strict=True)], name=self.name)

    def cell_of(self, block: Block) -> Array:
        codes = [block.groups[column] for column in self.columns]
        cells = np.ravel_multi_index(codes, [len(own) for own in self.levels], mode="clip")
        return np.where(np.min(codes, axis=0) < 0, -1, cells)

    def codes(self, block: Block) -> Array:
        """Each row's group, or -1 for a new one."""
        return (
            block.groups[self.name]
            if self.cells is None
            else pd.Index(self.cells).get_indexer(self.cell_of(block))
        )


class Component(NamedTuple):
    """Effects that may be correlated with each other: a random term, or one column of a term with `||`."""

    term: RandomDesign
    grouping: str
    column: int | None

    @property
    def names(self) -> tuple[str, ...]:
        return self.term.names if self.column is None else (self.term.names[self.column],)


def components_of(design: Design) -> list[Component]:
    """In the solver's order. `a:b` and `b:a` are one grouping, under the first spelling."""
    spellings: dict[frozenset[str], str] = {}
    return [
        Component(term, spellings.setdefault(frozenset(term.grouping), ":".join(term.grouping)), column)
        for term in design.random
        for column in ([None] if term.correlated else range(len(term.names)))
    ]


def wanted_terms(design: Design, groups: dict[str, Groups]) -> list[WantedTerm]:
    return [
        WantedTerm(each.grouping, len(groups[each.grouping]), each.term.layout, each.column)
        for each in components_of(design)
    ]


def find_groups(dataset: Dataset) -> tuple[Dataset, dict[str, Groups]]:
    """The groups of each random term, and the dataset with their codes in its blocks."""
    found: dict[str, Groups] = {}
    for component in components_of(dataset.design):
        if component.grouping not in found:
            columns = component.term.grouping
            groups = Groups(columns, tuple(dataset.groups[column] for column in columns))
            found[groups.name] = groups if len(columns) == 1 else _combined(groups, dataset)
    if all(groups.cells is None for groups in found.values()):
        return dataset, found
    return replace(dataset, rows=dataset.rows.map(partial(with_codes, found))), found


def with_codes(groups: dict[str, Groups], block: Block) -> Block:
    """A block that has the codes of the grouping columns, with those of their combinations too."""
    return replace(block, groups=block.groups | {name: own.codes(block) for name, own in groups.items()})


def with_new_codes(groups: dict[str, Groups], block: Block, table: DataTable) -> Block:
    """A block of some other table's rows, with their groups: -1 for one that is new or missing."""
    levels = {
        name: own for each in groups.values() for name, own in zip(each.columns, each.levels, strict=True)
    }
    for name in levels:
        if name not in table.names:
            raise DataError(
                f"The data has no column {name!r}, which names the groups. {table.unknown(name)} To predict "
                "without their effects, give conditional=False."
            )

    def of(chunk: Chunk) -> list[Array]:
        coded = {name: as_coded(as_value(chunk.columns[name])) for name in levels}
        return [np.array([coded[name].respelt(own).recode(own) for name, own in levels.items()])]

    loaded = levels_as_fitted(table.load(list(levels), set(levels)), levels)
    codes = np.concatenate(loaded.chunks.sum(of), axis=1)[:, block.position]
    return with_codes(groups, replace(block, groups=dict(zip(levels, codes, strict=True))))


def _combined(groups: Groups, dataset: Dataset) -> Groups:
    if math.prod(map(len, groups.levels)) >= 2**63:
        raise DataError(
            f"{groups.name} has too many combinations to number. Give its groups a column of ids."
        )
    cells = dataset.rows.parts.sum(lambda part: np.sort(pd.unique(groups.cell_of(part))), np.union1d)
    return replace(groups, cells=cells)
