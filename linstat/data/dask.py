"""Parts on Dask. Functions go to the data, and only their sums come back."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import call, methodcaller
from typing import Any, TypeVar

import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError
from linstat.core.parts import Parts, add
from linstat.core.system.threads import stay_on_this_thread
from linstat.data import pieces
from linstat.data.allocator import reusing_memory
from linstat.data.columns.cells import as_arrow
from linstat.data.columns.spelling import Notation
from linstat.data.index import names_of_index
from linstat.data.options import Options
from linstat.data.pieces import Piece, Source
from linstat.data.provenance import digest
from linstat.data.table import DataTable, Loaded, Origin

try:
    import dask
    import distributed
    from dask.sizeof import sizeof
except ImportError as error:
    raise DataError('A cluster needs Dask. Install it with: pip install "linstat[dask]"') from error

T = TypeVar("T")
U = TypeVar("U")

_FAN_IN = 16
_CONNECT_SECONDS = 5


def connect(address: str) -> distributed.Client:
    """A client of an existing scheduler, which the rest of the process does not see."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(
            f"No Dask scheduler answers at {address}. Check that it is running, and give its address "
            "as in tcp://host:8786."
        ) from error
    try:
        client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
    except TimeoutError as error:
        client.close()
        raise DataError(f"The scheduler at {address} has no workers. Start some, and try again.") from error
    return client


@dataclass(frozen=True, eq=False)
class Clustered(Parts[T]):
    partitions: Sequence[Any]
    """A delayed list of parts each. Dask computes one again if the worker that held it is lost."""
    client: distributed.Client | None
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, function: Callable[[T], U]) -> "Clustered[U]":
        return Clustered(self.partitions, self.client, (*self.steps, function))

    def sum(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        sums = _each(partial(_summed, (*self.steps, function), combine), self.partitions)
        while len(sums) > 1:
            sums = _each(
                partial(reduce, combine), [sums[at : at + _FAN_IN] for at in range(0, len(sums), _FAN_IN)]
            )
        if self.client and self.client.status != "running":
            raise DataError("The connection to the cluster is closed. Fit the model again on a running one.")
        try:
            return dask.compute(sums[0], scheduler=self.client, optimize_graph=False)[0]
        except distributed.KilledWorker as error:
            raise DataError(
                "One partition has ended several workers in turn, most likely by filling their memory. "
                "Use smaller partitions or larger workers."
            ) from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise DataError(
                "The connection to the cluster was lost. Check the scheduler, and try again."
            ) from error

    def first(self, function: Callable[[T], U | None]) -> U | None:
        found: U | None = replace(self, partitions=self.partitions[:1]).sum(function, _either)
        rest = replace(self, partitions=self.partitions[1:])
        return rest.sum(function, _either) if found is None and rest.partitions else found

    def kept(self) -> "Clustered[T]":
        if not self.client:
            return self  # Dask's local schedulers would keep everything in this process's memory
        partitions = _each(partial(_mapped, self.steps), self.partitions)
        return Clustered(self.client.persist(partitions, optimize_graph=False), self.client)


def of_tasks(
    tasks: Sequence[Callable[[], list[Piece]]], client: distributed.Client | None
) -> Clustered[Piece]:
    """The pieces that workers read for themselves."""
    return Clustered([dask.delayed(call)(partial(_on_worker, task)) for task in tasks], client)


class DaskTable(DataTable):
    def __init__(self, frame: Any, options: Options) -> None:
        options.allow("a Dask frame", "decimal", "na")
        self.frame, self.notation = frame, options.notation(typed=True)
        self.keys = {str(key): key for key in frame.columns}

    @property
    def names(self) -> Sequence[str]:
        return list(self.keys)

    @property
    def index_names(self) -> Sequence[str]:
        return names_of_index([self.frame.index.name])

    def fits_in_memory(self, names: Sequence[str]) -> bool:
        return False

    def load(
        self,
        names: Sequence[str],
        as_written: Collection[str] = (),
        lenient: bool = False,
        factors: Collection[str] = (),
    ) -> Loaded:
        self.require(names)
        try:
            client = distributed.default_client()
        except ValueError:
            client = None
        frames = self.frame[[self.keys[name] for name in names]].to_delayed()
        convert = dask.delayed(partial(_pieces, names, self.notation), name="pieces")
        cells: Clustered[Piece] = Clustered([convert(frame, at) for at, frame in enumerate(frames)], client)
        loaded = pieces.load(
            Source(lambda _: cells, Origin(), methodcaller("kept")), names, as_written, lenient, factors
        )
        if client:
            return loaded
        digests = cells.sum(_digests)
        return replace(loaded, unchanged=lambda: cells.sum(_digests) == digests)


def _pieces(names: Sequence[str], notation: Notation, frame: pd.DataFrame, place: int) -> list[Piece]:
    columns = {name: as_arrow(frame.iloc[:, at]) for at, name in enumerate(names)}
    return [Piece(("", place), len(frame), columns, notation, frame.index)]


def _digests(piece: Piece) -> list[str]:
    return [digest(values) for values in piece.cells.values()]


def _each(function: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
    # As a task of its own, the function and the arrays in it travel once, not once a partition.
    shared = dask.delayed(function, traverse=False)
    return [dask.delayed(call)(shared, each) for each in inputs]


def _on_worker(task: Callable[[], list[Piece]]) -> list[Piece]:
    try:
        return task()
    except DataError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            raise DataError(f"{error} Every worker must see the file at the same path.") from error
        raise


def _mapped(steps: Sequence[Callable[[Any], Any]], parts: list[Any]) -> list[Any]:
    with stay_on_this_thread(), reusing_memory():
        return [reduce(lambda value, step: step(value), steps, part) for part in parts]


def _summed(steps: Sequence[Callable[[Any], Any]], combine: Callable[[U, U], U], parts: list[Any]) -> U:
    return reduce(combine, _mapped(steps, parts))


def _either(left: Any, right: Any) -> Any:
    return right if left is None else left


# Workers weigh what they hold, to balance it and to spill it to disk in time.
sizeof.register(Piece)(lambda piece: sum(values.nbytes for values in piece.cells.values()))
sizeof.register(Block)(
    lambda block: sum(x.nbytes for x in (block.y, block.position, *block.columns.values()))
)
