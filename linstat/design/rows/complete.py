"""The one row mask: which rows of a chunk a model uses, and why it drops the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.data.table import Chunk, Origin
from linstat.design.levels import Coded, Value, as_coded, as_value, select
from linstat.design.roles import Roles
from linstat.design.scope import Learned, Scope, as_numbers, as_vector, unseen_level

LeftOut = Mapping[str, Array]
"""The positions of rows that a model has chosen to drop, by cause."""

ZERO_CAUSES = {"weights": "zero weight", "frequencies": "zero frequency", "trials": "zero trials"}
_WHOLE = {
    "frequencies": "Frequencies count identical rows, so they are whole numbers up to 2^53. For rows that "
    "differ in precision, such as means of groups, use weights.",
    "trials": "Trials are counted in whole numbers up to 2^53.",
}


@dataclass(frozen=True, eq=False)
class Complete:
    """The used rows of a chunk."""

    variables: dict[str, Value]
    roles: Roles
    position: Array
    index: pd.Index
    origin: Origin
    read: int
    dropped: dict[str, int]

    def __len__(self) -> int:
        return len(self.position)

    def scope(self, learned: Learned) -> Scope:
        return Scope(self.variables, learned, self.row_name)

    def row_name(self, place: int) -> str:
        return self.origin.row_name(self.index[place])

    def role(self, role: str) -> Array | None:
        """The numbers of the column that plays a role, if one does."""
        name = getattr(self.roles, role)
        if tree := self.roles.expression(role):
            values = Scope(self.variables, {}).numbers(tree, tree)
            return as_vector(values, name, role) if values.ndim else np.full(len(self), values)
        return None if name is None else _numbers(self.variables[name], name, role)

    def numbers(self, name: str) -> Array:
        """A column that must hold numbers."""
        return _numbers(self.variables[name], name, "The density")

    def refuse(self, bad: Array, name: str, values: Array, remedy: str) -> None:
        """Raise for the first of the `bad` rows, if there is any."""
        if bad.any():
            place = int(bad.argmax())
            raise DataError(f"{name} is {values[place]:.12g} in row {self.row_name(place)}. {remedy}")

    def arrays(self) -> dict[str, Any]:
        """The fields of a block that need nothing from other chunks."""
        offset, exposure = self.role("offset"), self.role("exposure")
        if exposure is not None:
            offset = np.log(exposure) + (0 if offset is None else offset)
        return {
            "position": self.position,
            "label": self.index if self.roles.id is None else self._ids(self.roles.id),
            "weight": self.role("weights"),
            "count": self.role("frequencies"),
            "trials": self.role("trials"),
            "offset": offset,
            "time": self._times(),
        }

    def codes(self, value: Value, name: str, levels: tuple[str, ...]) -> Array:
        """Each row's place among the model's levels."""
        codes = _recoded(coded := as_coded(value), levels)
        if codes.min(initial=0) < 0:
            place = int(codes.argmin())
            raise unseen_level(name, coded.levels[coded.codes[place]], self.row_name(place), levels)
        return codes

    def having(self, levels: Mapping[str, tuple[str, ...]]) -> "Complete":
        """Without the rows in which one of these columns has some other level."""
        return _without(
            self, {name: _recoded(as_coded(self.variables[name]), own) < 0 for name, own in levels.items()}
        )

    def _ids(self, name: str) -> pd.Index:
        ids = self.variables[name]
        coded = as_coded(ids if isinstance(ids, Coded) else as_vector(ids, name, "id"))
        labels = np.array([*coded.levels, ""], dtype=object)[coded.codes]
        for place in np.flatnonzero(coded.codes < 0):
            labels[place] = f"row {self.position[place] + 1}"
        return pd.Index(labels, dtype="str", name=name)

    def _times(self) -> Array | None:
        times = self.variables.get(self.roles.time or "")
        return times.codes.astype(float) if isinstance(times, Coded) and times.declared else self.role("time")


def complete(
    chunk: Chunk, needed: tuple[str, ...], roles: Roles, origin: Origin, left_out: LeftOut | None = None
) -> Complete:
    """The rows that have all `needed` columns. Each other row is counted once, under its first cause."""
    variables = {name: as_value(column) for name, column in chunk.columns.items()}
    size = len(chunk.index)
    rows = Complete(
        variables, roles, np.arange(chunk.start, chunk.start + size), chunk.index, origin, size, {}
    )
    causes = {"omitted": np.isin(rows.position + 1, origin.omitted) if origin.omitted else None}
    causes |= {f"missing {name}": _missing(rows, name) for name in needed if name not in chunk.finite}
    for role, cause in ZERO_CAUSES.items():
        if (values := rows.role(role)) is not None:
            rows.refuse(values < 0, getattr(roles, role), values, f"{role.title()} cannot be negative.")
            if role in _WHOLE:
                uncountable = (values - np.floor(values) > 0) | (values > 2**53)
                rows.refuse(uncountable, getattr(roles, role), values, _WHOLE[role])
            if set(roles.columns(role)) <= set(needed):
                causes[cause] = values == 0
    causes |= {cause: np.isin(rows.position, places) for cause, places in (left_out or {}).items()}
    rows = _without(rows, causes)
    for role in filter(roles.expression, roles.given):
        if set(roles.columns(role)) <= set(needed) and (values := rows.role(role)) is not None:
            rows.refuse(~np.isfinite(values), getattr(roles, role), values, f"The {role} must be finite.")
    if (exposure := rows.role("exposure")) is not None:
        remedy = "An exposure must be positive, because its log is the offset."
        rows.refuse(exposure <= 0, str(roles.exposure), exposure, remedy)
    return rows


def _recoded(coded: Coded, levels: tuple[str, ...]) -> Array:
    codes = coded.recode(levels)
    return coded.respelt(levels).recode(levels) if codes.min(initial=0) < 0 else codes


def _missing(rows: Complete, name: str) -> Array | None:
    value = rows.variables[name]
    if isinstance(value, Coded):
        return value.codes < 0
    if np.isfinite(value).all():
        return None
    if (infinite := np.argwhere(np.isinf(value))).size:
        raise DataError(
            f"{name} is infinite in row {rows.row_name(infinite[0, 0])}. "
            "Correct the value, or make it missing."
        )
    return np.isnan(value) if value.ndim == 1 else np.isnan(value).sum(axis=1) > 0


def _without(rows: Complete, causes: Mapping[str, Array | None]) -> Complete:
    found = {cause: mask for cause, mask in causes.items() if mask is not None and mask.any()}
    if not found:
        return rows
    keep, dropped = np.ones(len(rows), dtype=bool), {}
    for cause, mask in found.items():
        if count := int(np.count_nonzero(mask & keep)):
            dropped[cause] = count
        keep &= ~mask
    variables = {name: select(value, keep) for name, value in rows.variables.items()}
    return replace(
        rows, variables=variables, position=rows.position[keep], index=rows.index[keep], dropped=dropped
    )


def _numbers(value: Value, name: str, role: str) -> Array:
    return as_vector(as_numbers(value, name, role), name, role)
