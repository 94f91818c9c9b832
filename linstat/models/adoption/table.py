"""The table to refit: the user's own frame where there is one, and the model's arrays beside it."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.data.omitted import omit


class AdoptedTable:
    """It has the rows that statsmodels dropped too, so that a report can account for them."""

    def __init__(self, model: Any) -> None:
        used, dropped = len(model.exog), getattr(model.data, "missing_row_idx", [])
        frame = _frame_of(getattr(model.data, "frame", None))
        if frame is None or len(frame) != used + len(dropped):
            frame = pd.DataFrame(index=pd.RangeIndex(used) if (i := model.data.row_labels) is None else i)
            self.unseen_rows, dropped = len(dropped), []
        else:
            self.unseen_rows = 0
        self.index = frame.index
        self.kept = np.delete(np.arange(len(frame)), dropped)
        """The positions of the rows that statsmodels used."""
        self.columns: dict[str, pd.Series] = {
            name: column for name, column in frame.items() if isinstance(name, str)
        }
        self.added: set[str] = set()

    def add(self, name: str, values: Any) -> str:
        """Take a value for each row used as a column, and give its name, which is new."""
        numbered = (f"{name}.{copy}" for copy in count(1))
        while name in self.columns or not name:
            name = next(numbered)
        # A dropped row repeats the first, so that this column is never blamed for the loss.
        places = np.zeros(len(self.index), dtype=int)
        places[self.kept] = np.arange(len(self.kept))
        self.columns[name] = pd.Series(np.asarray(values)[places], self.index)
        self.added.add(name)
        return name

    def holds(self, name: str, values: Array) -> bool:
        """Whether a column has these values in the rows used."""
        column = self.columns[name].iloc[self.kept]
        if values.dtype.kind not in "fiu":
            return not column.isna().any() and bool((column.to_numpy(object) == values).all())
        if not pd.api.types.is_numeric_dtype(column):
            return False
        numbers = column.to_numpy(float, na_value=np.nan)
        return bool(np.allclose(numbers, values, rtol=1e-14, atol=0))

    def find(self, values: Array) -> str | None:
        """The user's own column with these values, if there is one."""
        return next(
            (name for name in self.columns if name not in self.added and self.holds(name, values)), None
        )

    def named(self, values: Any, otherwise: str) -> str:
        """The name of the user's column with these values, or else of a new one."""
        return self.find(np.asarray(values)) or self.add(otherwise, values)

    def data(self, names: list[str]) -> Any:
        """These columns for a model. A dropped row that lacks none of them is marked as omitted."""
        frame = pd.DataFrame({name: self.columns[name].array for name in names}, self.index, copy=False)
        unexplained = np.setdiff1d(np.flatnonzero(frame.notna().all(axis=1)), self.kept)
        return omit(frame, (unexplained + 1).tolist()) if len(unexplained) else frame


def _frame_of(data: Any) -> pd.DataFrame | None:
    if isinstance(data, Mapping):
        vectors = {name: values for name, values in data.items() if np.ndim(values) == 1}
        return pd.DataFrame(vectors) if len({len(values) for values in vectors.values()}) == 1 else None
    if hasattr(data, "to_pandas"):  # polars or Arrow
        return data.to_pandas()
    return data if isinstance(data, pd.DataFrame) else None
