"""One table for several formulas, so that their likelihoods are of the same rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from linstat.core.parts import InMemory, Parts
from linstat.data.table import DataTable, Loaded
from linstat.design.formula import read_formula
from linstat.design.lags import load_with_lags
from linstat.design.lifting import lift
from linstat.design.roles import Roles


class LoadedTable(DataTable):
    """The columns that a fit has read, for another model of them."""

    def __init__(self, loaded: Loaded, names: Sequence[str]) -> None:
        self._loaded, self._names = loaded, names

    @property
    def names(self) -> Sequence[str]:
        return self._names

    def load(
        self,
        names: Sequence[str],
        as_written: Collection[str] = (),
        lenient: bool = False,
        factors: Collection[str] = (),
    ) -> Loaded:
        self.require(names)
        return self._loaded

    def by_chunk(self) -> Parts[DataTable]:
        """Each chunk as a table of its own, in memory."""
        bare, names = replace(self._loaded, chunks=InMemory(()), unchanged=None), self._names
        return self._loaded.chunks.map(
            lambda chunk: LoadedTable(replace(bare, chunks=InMemory((replace(chunk, start=0),))), names)
        )


class SharedTable(DataTable):
    """A model of it uses only the rows that are complete for all `formulas` and in the columns `needed`.

    No load is done twice.
    """

    def __init__(
        self,
        table: DataTable,
        formulas: Sequence[str] = (),
        roles: Roles | None = None,
        needed: Sequence[str] = (),
    ) -> None:
        roles = roles or Roles()
        lifted = [lift(formula, roles, rates=not roles.exposure, trials=True) for formula in formulas]
        plans = [read_formula(formula, table, own) for formula, own in lifted]
        self.needed = tuple(dict.fromkeys([*needed, *(name for plan in plans for name in plan.needed)]))
        self._labels = {name for plan in plans for name in plan.as_written}
        self._table, self._roles = table, roles
        self._loads: dict[tuple[frozenset[str], frozenset[str], bool], Loaded] = {}

    @property
    def names(self) -> Sequence[str]:
        return self._table.names

    @property
    def index_names(self) -> Sequence[str]:
        return self._table.index_names

    @property
    def paths(self) -> set[Path]:
        """The files that have been read."""
        return {path for loaded in self._loads.values() for path in loaded.paths}

    def fits_in_memory(self, names: Sequence[str]) -> bool:
        columns = set(self.names)
        return self._table.fits_in_memory([n for n in dict.fromkeys([*names, *self.needed]) if n in columns])

    def close(self) -> None:
        self._table.close()

    def unknown(self, name: str) -> str:
        return self._table.unknown(name)

    def load(
        self,
        names: Sequence[str],
        as_written: Collection[str] = (),
        lenient: bool = False,
        factors: Collection[str] = (),
    ) -> Loaded:
        wanted = list(dict.fromkeys([*names, *self.needed]))
        written = frozenset(as_written) | self._labels.difference(names)
        if (key := (frozenset(wanted), written, lenient)) not in self._loads:
            self._loads[key] = load_with_lags(self._table, wanted, self._roles, written, lenient, factors)[0]
        return self._loads[key]
