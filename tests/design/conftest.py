from dataclasses import replace

import numpy as np
import pytest

from linstat.core.parts import InMemory, add
from linstat.data.sources import open_table
from linstat.data.table import Chunk, DataTable


class Counted(InMemory):
    """Parts that count the passes made over them and over all that is mapped from them."""

    def __init__(self, items, passes):
        super().__init__(items)
        self.passes = passes

    def map(self, function):
        return Counted(super().map(function).items, self.passes)

    def sum(self, function, combine=add):
        self.passes.append(function)
        return super().sum(function, combine)


class Split(DataTable):
    """A frame cut at these rows. Each chunk knows only its own levels, as those of a large file do."""

    def __init__(self, frame, cuts):
        self.whole = open_table(frame)
        self.edges = [0, *cuts, len(frame)]
        self.passes = []

    @property
    def names(self):
        return self.whole.names

    def load(self, names, as_written=(), lenient=False, factors=()):
        loaded = self.whole.load(names, as_written)
        (chunk,) = loaded.chunks.items

        def cut(start, stop):
            columns = {name: column[start:stop] for name, column in chunk.columns.items()}
            for name, column in columns.items():
                if not isinstance(column, np.ndarray) and not column.ordered:
                    columns[name] = column.remove_unused_categories()
            return Chunk(columns, chunk.index[start:stop], start)

        return replace(loaded, chunks=Counted(tuple(map(cut, self.edges, self.edges[1:])), self.passes))


@pytest.fixture(scope="session")
def split():
    return Split
