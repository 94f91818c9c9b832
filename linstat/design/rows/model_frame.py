"""The table behind a fit, as it was read: the columns that it uses, in the rows that it uses."""

from functools import partial

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.data.table import Chunk
from linstat.design.dataset import Dataset


def model_frame(dataset: Dataset) -> pd.DataFrame:
    positions = dataset.rows.collect(lambda block: block.position)
    return pd.concat(dataset.loaded.chunks.sum(partial(_rows_among, positions)))


def _rows_among(positions: Array, chunk: Chunk) -> list[pd.DataFrame]:
    columns = {}
    for name, values in chunk.columns.items():
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}[{place}]": column for place, column in enumerate(values.T)}
    used = np.isin(chunk.start + np.arange(len(chunk.index)), positions)
    return [pd.DataFrame(columns, chunk.index)[used]]
