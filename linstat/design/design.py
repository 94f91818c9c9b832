"""A formula with all that it has learned: enough to turn any rows into the same design columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.block import Block, stack
from linstat.core.errors import DataError
from linstat.core.layout import Layout
from linstat.core.parts import InMemory, Parts
from linstat.core.types import Array
from linstat.data.index import load_with_index
from linstat.data.sources import open_table
from linstat.data.table import Chunk, DataTable, Loaded, Origin
from linstat.data.value_labels import as_labels
from linstat.design.absorbed import AbsorbedFactor
from linstat.design.coding import Term
from linstat.design.formula import unwrapped
from linstat.design.labelled import codes_where_computed, levels_as_fitted
from linstat.design.lags import PERIOD, Period, load_with_lags
from linstat.design.language.expression import parse_expression
from linstat.design.language.shifts import shift_named
from linstat.design.levels import LOGICAL, Coded, IndexedLevels, Value
from linstat.design.response import Response
from linstat.design.roles import Roles
from linstat.design.rows.complete import Complete, complete
from linstat.design.rows.shared import LoadedTable
from linstat.design.scope import Scope, as_numbers

__all__ = ["Design", "PartDesign", "RandomDesign", "Response", "Term", "Variable"]


@dataclass(frozen=True)
class Variable:
    """A column of the table among the predictors."""

    name: str
    levels: tuple[str, ...] | None = None
    """Those of the rows used, by code, or None for numbers."""
    width: int = 1
    label: str | None = None
    """What its file says of it."""
    date: bool = False
    """Whether its numbers are dates, in days."""

    @property
    def logical(self) -> bool:
        return self.levels is not None and set(self.levels) <= set(LOGICAL)

    def conform(self, rows: Complete) -> Array:
        """Its numbers in these rows, or the codes of its levels."""
        value = rows.variables[self.name]
        if self.levels is not None:
            if self.logical and not isinstance(value, Coded) and np.isin(value, (0, 1)).all():
                value = Coded(value.astype(np.int8), LOGICAL)
            return rows.codes(value, self.name, self.levels)
        numbers = (
            as_numbers(value, self.name, "The model")
            if len(rows) or not isinstance(value, Coded)
            else np.empty(0)
        )
        if (width := 1 if numbers.ndim == 1 else numbers.shape[1]) != self.width:
            raise DataError(f"{self.name} has {width:,} columns, but the model was fitted to {self.width:,}.")
        return numbers


@dataclass(frozen=True)
class PartDesign:
    """The columns of one part of a likelihood."""

    formula: str | None
    """None for a constant, such as σ, that is no part of `coef`."""
    layout: Layout
    names: tuple[str, ...]
    terms: tuple[Term, ...]


CONSTANT = PartDesign(None, Layout(True, ()), ("Intercept",), ())


@dataclass(frozen=True)
class RandomDesign:
    """The columns of one random term."""

    text: str
    """As in "(x | g)"."""
    grouping: tuple[str, ...]
    correlated: bool
    layout: Layout
    names: tuple[str, ...]
    terms: tuple[Term, ...]
    written: tuple[str, ...]
    """Each of `terms` as a formula spells it."""


@dataclass(frozen=True)
class Design:
    """It holds no rows, and only values that JSON can hold."""

    formula: str
    roles: Roles
    response: Response
    layout: Layout
    names: tuple[str, ...]
    """The label of each design column."""
    terms: tuple[Term, ...]
    """Parallel to the layout's, so without the intercept."""
    variables: dict[str, Variable]
    references: dict[str, str]
    """The level that each factor's other levels are compared with."""
    computed: dict[str, str]
    """The expression behind each of a block's columns that is not a variable."""
    learned: dict[str, tuple[float, ...]]
    """The centres, recurrences, knots and levels of each call that has any."""
    na: tuple[str, ...] | None = None
    """The spellings of missing that the fitted table was read with, and so new data is."""
    others: tuple[PartDesign, ...] = ()
    """The parts after the first. `variables`, `references`, `computed` and `learned` serve them all."""
    measured: tuple[str, ...] = ()
    """The columns that the density reads besides the response."""
    random: tuple[RandomDesign, ...] = ()
    absorbed: tuple[AbsorbedFactor, ...] = ()
    """The factors after the bar. They take the place of the intercept."""

    def absorbing(self, factors: list[AbsorbedFactor]) -> "Design":
        """With these in place of its intercept. Its factors keep their contrasts."""
        return replace(
            self,
            layout=Layout(False, self.layout.terms, tuple(factor.coding for factor in factors)),
            names=self.names[1:],
            terms=tuple(replace(term, start=term.start - 1, stop=term.stop - 1) for term in self.terms),
            absorbed=tuple(factors),
        )

    @cached_property
    def absorbed_levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each column that an absorbed factor uses."""
        pairs = (pair for each in self.absorbed for pair in zip(each.columns, each.levels, strict=True))
        return {name: IndexedLevels(levels) for name, levels in pairs}

    @property
    def parts(self) -> tuple[PartDesign, ...]:
        return PartDesign(self.formula, self.layout, self.names, self.terms), *self.others

    def evaluate(self, variables: dict[str, Array]) -> dict[str, Array]:
        """A block's columns, from its variables. A value outside a function's domain gives NaN."""
        return self._columns(variables, None)

    def block(
        self, rows: Complete, response: bool = True, groups: Mapping[str, tuple[str, ...]] | None = None
    ) -> Block:
        """Complete rows as the solvers take them. `groups` has the levels of each grouping column."""
        codes = {
            name: rows.codes(rows.variables[name], name, found) for name, found in (groups or {}).items()
        }
        for factor in self.absorbed:  # its codes are many, and are kept narrow
            own = rows.variables.get(factor.label)
            if isinstance(own, Coded) and (own.levels,) == factor.levels:
                codes[factor.label] = own.codes  # the table's own, and no copy
            codes[factor.label] = factor.codes(codes).astype(np.int32, copy=False)
        return Block(
            self.layout,
            self._columns({name: variable.conform(rows) for name, variable in self.variables.items()}, rows),
            y=self.response.encode(rows, self.learned) if response else np.zeros(len(rows)),
            cluster=codes.get(self.roles.cluster or ""),
            clustered_by=tuple(name for name in self.roles.clusters if name in codes),
            groups=codes,
            measured={name: rows.numbers(name) for name in self.measured if response},
            **rows.arrays(),
        )

    def encode(self, data: Any, response: bool = False) -> tuple[Block, pd.Index]:
        """The complete rows of new data, in memory, and the index of all its rows.

        Weights and trials apply where the data has them. A prediction needs neither, so unless the
        `response` is wanted too, a row that lacks one is kept, with NaN for it.
        """
        table = open_table(data, na=self.na)
        needed, roles = self._wanted(table, response)
        wanted = list(dict.fromkeys([*needed, *roles.columns()]))
        period = Period(*self.learned[PERIOD]) if PERIOD in self.learned else None
        loaded, _ = load_with_lags(table, wanted, self.roles, self._as_written(response), period=period)
        loaded = self._labelled_as_fitted(loaded, roles, response)
        pairs = loaded.chunks.sum(partial(self._encode, needed, roles, loaded.origin, response))
        block, (first, *rest) = stack([block for block, _ in pairs]), (index for _, index in pairs)
        for name, variable in self.variables.items() if len(block) else ():
            if variable.levels is None and variable.date != (name in loaded.origin.dates):
                now, then = ("numbers", "dates") if variable.date else ("dates", "numbers")
                raise DataError(f"{name} holds {now}, but the model was fitted to {then}. Give it {then}.")
        return block, first.append(rest) if rest else first

    def pieces(self, data: Any, response: bool = False, label: str | None = None) -> Parts[DataTable]:
        """New data as tables that each fit in memory, with what `encode` reads and the column `label`."""
        table = open_table(data, na=self.na)
        needed, roles = self._wanted(table, response)
        names, columns = list(dict.fromkeys([*needed, *roles.columns()])), set(table.names)
        groups = [name for term in self.random for name in term.grouping if name in columns]
        extra = [name for name in dict.fromkeys([*groups, label]) if name and name not in names]
        has_lags = not columns.issuperset(names)  # which reach across chunks
        if has_lags or table.fits_in_memory([name for name in names + extra if name in columns]):
            return InMemory((table,))
        loaded = load_with_index(table, names + extra, self._as_written(response).union(extra))
        return LoadedTable(loaded, [*table.names, *extra]).by_chunk()

    def _wanted(self, table: DataTable, response: bool) -> tuple[tuple[str, ...], Roles]:
        """The columns that a row of new data must have, and the roles that apply to it."""
        names, fitted = dict.fromkeys(table.names), self.roles
        roles = Roles(
            weights=fitted.weights if fitted.weights in names else None,
            frequencies=fitted.frequencies if response and fitted.frequencies in names else None,
            trials=fitted.trials if response or names.keys() >= set(fitted.columns("trials")) else None,
            offset=fitted.offset,
            exposure=fitted.exposure,
        )
        applied = roles.columns() if response else roles.columns("offset", "exposure")
        applied += list(self.absorbed_levels)
        needed = tuple(
            dict.fromkeys(
                [*(self.response.variables + self.measured if response else ()), *self.variables, *applied]
            )
        )
        for name in needed:
            if name not in names and not shift_named(name):
                raise DataError(
                    f"The data has no column {name!r}, which the model uses. {table.unknown(name)}"
                )
        return needed, roles

    def _labelled_as_fitted(self, loaded: Loaded, roles: Roles, response: bool) -> Loaded:
        """New data from SPSS or Stata, by codes or by labels as the fit was, whichever rows it has."""
        if not loaded.origin.value_labels:
            return loaded
        factors = {name: variable.levels for name, variable in self.variables.items() if variable.levels}
        numbers = [name for name in self.variables if name not in factors]
        factors = self.absorbed_levels | factors
        left = self.response
        nodes = [parse_expression(left.expression)] if response else []
        if response and left.transformed:
            if any(part.kind == "text" for part in nodes[0].walk()):  # as in I(mood == "glad")
                loaded = as_labels(loaded, [name for name in left.variables if name not in self.variables])
        elif response and left.levels:
            factors[left.variables[0]] = left.levels
        elif response:
            numbers.append(left.variables[0])
        return levels_as_fitted(codes_where_computed(loaded, nodes, roles, numbers), factors)

    def _as_written(self, response: bool) -> set[str]:
        """The factors, whose levels in a few new rows may all look like numbers."""
        names = {
            name for name, variable in self.variables.items() if variable.levels and not variable.logical
        }
        names |= self.absorbed_levels.keys() - self.variables.keys()
        left = parse_expression(self.response.expression)
        wrapped = response and unwrapped(left) is not left and not self.response.transformed
        return names.union(self.response.variables if wrapped else ())

    def _encode(
        self, needed: tuple[str, ...], roles: Roles, origin: Origin, response: bool, chunk: Chunk
    ) -> list[tuple[Block, pd.Index]]:
        rows = complete(chunk, needed, roles, origin).having(self.absorbed_levels)
        block = self.block(rows, response, self.absorbed_levels)
        unknown: dict[str, Any] = {
            name: np.where(values > 0, values, np.nan)
            for name in ("weight", "trials")
            if (values := getattr(block, name)) is not None
        }
        return [(replace(block, **unknown), chunk.index)]

    def _columns(self, variables: dict[str, Array], rows: Complete | None) -> dict[str, Array]:
        if not self.computed:
            return dict(variables)
        values: dict[str, Value] = {
            name: variables[name] if variable.levels is None else Coded(variables[name], variable.levels)
            for name, variable in self.variables.items()
        }
        scope = Scope(values, self.learned, None if rows is None else rows.row_name)
        computed = {key: scope.value(parse_expression(text)) for key, text in self.computed.items()}
        return variables | {key: v.codes if isinstance(v, Coded) else v for key, v in computed.items()}
