"""`lag(x, k)` and `diff(x)`: columns that are made from the whole table, before any row is dropped.

To everything after that, they are columns with those names.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from linstat.core.errors import DataError, FormulaError
from linstat.core.types import Array
from linstat.data.columns.cells import in_order
from linstat.data.index import load_with_index
from linstat.data.table import Chunk, Column, DataTable, Loaded
from linstat.design.labelled import codes_where_computed
from linstat.design.language.shifts import Shift, shift_named
from linstat.design.levels import Coded, as_value, select
from linstat.design.roles import Roles
from linstat.design.scope import Scope, as_numbers, as_vector

PERIOD = "period of lags"
"""The key of a design's `learned` that holds its `Period`."""


class Period(NamedTuple):
    """One step in time: some calendar months or, if none, some units of the column (days, of dates)."""

    months: float
    units: float

    @classmethod
    def of(cls, days: Array) -> "Period":
        """The longest of a year, a quarter, a month, a week and a day on whose multiples all dates fall."""
        dates = pd.to_datetime(np.unique(days), unit="D")
        if dates.is_month_end.all() or dates.day.nunique() == 1:
            return cls(next(months for months in (12, 3, 1) if (dates.month % months).nunique() == 1), 0)
        return cls(0, 7 if dates.day_of_week.nunique() == 1 else 1)

    @property
    def name(self) -> str:
        return {12: "year", 3: "quarter", 1: "month"}.get(
            int(self.months), "week" if self.units == 7 else "day"
        )

    def clock(self, times: Array) -> tuple[Array, int]:
        """Whole numbers for the times, and how many of them a step is."""
        if not self.months:
            return times.astype(np.int64), int(self.units)
        return times.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64), int(self.months)


def load_with_lags(
    table: DataTable,
    names: Sequence[str],
    roles: Roles,
    as_written: Collection[str] = (),
    lenient: bool = False,
    factors: Collection[str] = (),
    period: Period | None = None,
) -> tuple[Loaded, Period | None]:
    """As `load_with_index`, where a name may be a lag or a difference. New data takes the fit's `period`."""
    known = set(table.names)
    shifts = {name: shift for name in names if name not in known and (shift := shift_named(name))}
    if not shifts:
        return load_with_index(table, names, as_written, lenient, factors), None
    if not roles.time:
        raise FormulaError(
            f"{next(iter(shifts))} needs the column that orders the rows, as the option time, and in a panel "
            "the column of units, as id. For a model without these options, compute it as a column."
        )
    sources = [name for shift in shifts.values() for name in shift.sources(known)]
    keys = [roles.time, *([roles.id] if roles.id else [])]
    for name in (*sources, *keys):
        if name not in known and not (name in keys and name in table.index_names):
            raise DataError(
                f"The data has no column {name!r}, which {next(iter(shifts))} needs. {table.unknown(name)}"
            )
    wanted = list(dict.fromkeys([*(name for name in names if name not in shifts), *sources, *keys]))
    written = {name for name in as_written if name not in (*shifts, *sources, roles.time)} | set(keys[1:])
    loaded = load_with_index(
        table, wanted, written - set(sources), lenient, [f for f in factors if f in wanted]
    )
    loaded = codes_where_computed(
        loaded, [shift.argument for shift in shifts.values()], Roles(time=roles.time), ()
    )
    panel = _Panel.of(loaded, list(dict.fromkeys([*sources, *keys])), roles, period)
    made = {name: panel.shifted(shift, name) for name, shift in shifts.items()}
    origin = loaded.origin
    if roles.time in origin.dates:
        note = f"A lag of 1 is one {panel.period.name} of {roles.time!r}."
        origin = replace(origin, notes=tuple(dict.fromkeys([*origin.notes, note])))
    return replace(
        loaded, chunks=loaded.chunks.map(partial(_with_columns, made)), origin=origin
    ), panel.period


def _with_columns(made: dict[str, Column], chunk: Chunk) -> Chunk:
    rows = slice(chunk.start, chunk.start + len(chunk.index))
    return replace(chunk, columns=chunk.columns | {name: column[rows] for name, column in made.items()})


@dataclass(frozen=True, eq=False)
class _Panel:
    """The columns that are shifted, whole and in memory, with each dated row's unit and time."""

    columns: dict[str, Column]
    row_name: Any
    dated: Array
    """The rows that have a time and a unit."""
    units: Array
    clock: Array
    step: int
    period: Period

    @classmethod
    def of(cls, loaded: Loaded, names: list[str], roles: Roles, period: Period | None) -> "_Panel":
        pieces, (first, *rest) = loaded.chunks.sum(
            lambda c: ({name: [c.columns[name]] for name in names}, [c.index])
        )
        columns, index = {name: _joined(each) for name, each in pieces.items()}, first.append(rest)

        def row_name(place: int) -> str:
            return loaded.origin.row_name(index[place])

        name, time = str(roles.time), as_value(columns[str(roles.time)])
        if isinstance(time, Coded) and time.declared:
            time = np.where(time.codes < 0, np.nan, time.codes)
        times = as_vector(as_numbers(time, name, "A lag"), name, "time")
        units = pd.factorize(columns[roles.id].ravel())[0] if roles.id else np.zeros(len(times), dtype=int)
        dated = np.flatnonzero(np.isfinite(times) & (units >= 0))
        if (uneven := dated[(times[dated] % 1 != 0) | (np.abs(times[dated]) > 2**53)]).size:
            raise DataError(
                f"Lags count whole steps, but {name} is between two in row {row_name(uneven[0])}. "
                "Number the periods 1, 2, 3 and so on, or give dates with no time of day."
            )
        period = period or (Period.of(times[dated]) if name in loaded.origin.dates else Period(0, 1))
        clock, step = period.clock(times[dated])
        repeats = np.flatnonzero(pd.MultiIndex.from_arrays([units[dated], clock]).duplicated())
        if repeats.size:
            same = f"{roles.id} and {name}" if roles.id else name
            remedy = "Keep one row for each." if roles.id else "In a panel, give the column of units as id."
            raise DataError(
                f"Row {row_name(dated[repeats[0]])} has the same {same} as an earlier one, so its lag is "
                f"ambiguous. {remedy}"
            )
        return cls(columns, row_name, dated, units[dated], clock, step, period)

    def shifted(self, shift: Shift, label: str) -> Column:
        wanted = pd.MultiIndex.from_arrays([self.units, self.clock - shift.steps * self.step])
        found = pd.MultiIndex.from_arrays([self.units, self.clock]).get_indexer(wanted)
        values = self._values(shift, label)
        if (found < 0).all() and len(found) > 1:
            raise DataError(
                f"{label} is missing in every row, since none has another {abs(shift.steps)} away in time. "
                "If the times go in larger steps, lag by those, as in lag(x, 5), or number the periods."
            )
        source = np.full(len(values), -1)
        source[self.dated] = np.where(found < 0, -1, self.dated[found])
        if shift.is_difference:
            values = as_numbers(as_value(values), shift.argument.text, label)
        earlier = pd.api.extensions.take(values, source, allow_fill=True)
        return values - earlier if shift.is_difference else earlier

    def _values(self, shift: Shift, label: str) -> Column:
        """What is shifted, in every row that has its variables."""
        inner = {name: None if name in self.columns else shift_named(name) for name in shift.variables}
        columns = {
            name: self.shifted(own, name) if own else self.columns[name] for name, own in inner.items()
        }
        if any(column.ndim > 1 for column in columns.values()):
            raise DataError(f"{label} needs one column, not a matrix.")
        if shift.argument.kind == "name":
            return columns[shift.argument.value]
        known = np.flatnonzero(~np.any([pd.isna(column) for column in columns.values()], axis=0))
        variables = {name: select(as_value(column), known) for name, column in columns.items()}
        scope = Scope(variables, {}, lambda place: self.row_name(known[place]))
        values = np.full(len(next(iter(columns.values()))), np.nan)
        values[known] = scope.numbers(shift.argument, shift.argument)
        return values


def _joined(pieces: list[Any]) -> Column:
    if not isinstance(pieces[0], pd.Categorical):
        return np.concatenate(pieces)
    joined = union_categoricals(pieces)
    return (
        joined
        if joined.ordered or not pieces[1:]
        else joined.reorder_categories(in_order(list(joined.categories)))
    )
